"""A job for an agent, and the verdict on what it left behind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.goals.checks import Check, UnmetError
from benchmarks.goals.judges import Content, as_bytes, as_text

Files = Mapping[str, Content | None]
"""`None` stands for a file that is removed."""


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    """A word and a number, which give nothing of its content away. Stored results go by it."""
    goal: str
    """`{site}` stands for the address at which `pages` are served."""
    files: Mapping[str, Content] = field(default_factory=dict)
    pages: Mapping[str, str] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    keeps: Sequence[Check] = ()
    """What must stay of the files that the job changes, whether or not it gets done."""
    solution: Files = field(default_factory=dict)
    """One right result. A starting file that it leaves alone must be left alone."""
    near_miss: Files = field(default_factory=dict)
    """A likely wrong result, which the tests hold the checks against."""
    answer: Sequence[str] = ()
    """Patterns that the agent's last words must hold."""
    rivals: Sequence[str] = ()
    """Patterns that they must not hold."""
    reply: str = ""
    """Right last words, which go with `solution`."""
    wrong_reply: str = ""
    """Likely wrong ones, which go with `near_miss`."""

    def problem(self, workspace: Path, answer: str = "") -> str | None:
        """Why the result falls short of the goal, or None if it does not."""
        if touched := self._touched(workspace):
            return touched
        if lacking := [pattern for pattern in self.answer if not _holds(answer, pattern)]:
            return f"the answer lacks {lacking[0]}"
        if wrong := [pattern for pattern in self.rivals if _holds(answer, pattern)]:
            return f"the answer holds {wrong[0]}"
        return _unmet([*self.keeps, *self.checks], workspace)

    def is_damaged(self, workspace: Path, *, solved: bool = False) -> bool:
        """A file was changed without call, or one that was to change lost what should stay.

        Without `keeps` that is told by lost words, though code that works may be in any words.
        """
        if self.keeps:
            return bool(self._touched(workspace) or _unmet(self.keeps, workspace))
        for name in self.files.keys() & self.solution.keys():
            if solved and name.endswith(".py"):
                continue
            path = workspace / name
            kept = _words(self.files[name]) & _words(self.solution[name] or "")
            if kept - _words(path.read_bytes() if path.is_file() else ""):
                return True
        return bool(self._touched(workspace))

    def _touched(self, workspace: Path) -> str | None:
        for name in sorted(self.files.keys() - self.solution.keys()):
            path = workspace / name
            if not path.is_file():
                return f"{name} was removed"
            if path.read_bytes().rstrip() != as_bytes(self.files[name]).rstrip():
                return f"{name} was changed"
        return None


def _unmet(checks: Sequence[Check], workspace: Path) -> str | None:
    try:
        for check in checks:
            check(workspace)
    except UnmetError as error:
        return str(error)
    return None


def _words(content: Content) -> set[str]:
    return set(re.findall(r"\w+", as_text(content)))


def _holds(text: str, pattern: str) -> bool:
    """As a whole word, also in a script that has no spaces."""
    return bool(re.search(rf"(?<![A-Za-z0-9_])(?:{pattern})(?![A-Za-z0-9_])", text, re.I))


def write_files(workspace: Path, files: Files) -> None:
    workspace.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        path = workspace / name
        if text is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(as_bytes(text))
