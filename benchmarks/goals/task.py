"""A job for an agent, and the verdict on what it left behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.goals.checks import Check, UnmetError

MAX_STEPS = 10


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    """Its kind and a number, which give nothing of its content away."""
    goal: str
    """`{site}` stands for the address at which `pages` are served."""
    files: Mapping[str, str] = field(default_factory=dict)
    pages: Mapping[str, str] = field(default_factory=dict)
    checks: Sequence[Check]
    solution: Mapping[str, str]
    """One right answer. A starting file that it leaves alone must be left alone."""
    near_miss: Mapping[str, str]
    """A likely wrong answer, which the tests hold the checks against."""

    @property
    def kind(self) -> str:
        return self.id.rpartition("-")[0]

    def problem(self, workspace: Path) -> str | None:
        """Why the workspace falls short of the goal, or None if it does not."""
        for name in sorted(self.files.keys() - self.solution.keys()):
            path = workspace / name
            if not path.is_file():
                return f"{name} was removed"
            if path.read_bytes().rstrip() != self.files[name].encode().rstrip():
                return f"{name} was changed"
        try:
            for check in self.checks:
                check(workspace)
        except UnmetError as error:
            return str(error)
        return None


def write_files(workspace: Path, files: Mapping[str, str]) -> None:
    workspace.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (workspace / name).write_bytes(text.encode())
