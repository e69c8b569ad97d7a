"""A user who saves, stages and commits, and remembers how they left everything."""

import random
import subprocess
from collections import Counter
from itertools import count
from pathlib import Path

from benchmarks.features.draw import Features
from benchmarks.features.model import CLASH, GUARDED, LOG, SHARED


def git(folder: Path, *words: str) -> str:
    """Raises `CalledProcessError`."""
    command = ["git", "--no-optional-locks", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def text_of(file: Path) -> str | None:
    return file.read_text() if file.is_file() else None


class User:
    def __init__(self, top: Path, features: Features) -> None:
        self.has_git = features.checkout != "no-git"
        self.checkout = top / "project"
        self.workspace = self.checkout / ("app" if features.checkout == "subfolder" else "")
        self.files: dict[str, str | None] = {}
        """As they last saved each. `None` if they deleted it."""
        self.lines: dict[str, list[str]] = {SHARED: [], CLASH: [], LOG: []}
        """What they added to the files that the run writes too."""
        self.commits: list[str] = []
        self.index: dict[str, str] = {}
        self.done: Counter[str] = Counter()
        self._features, self._numbers = features, count()
        self._dice = random.Random(f"user {features.seed}")
        self._own = ["notes.txt", GUARDED]
        self._own += ["../beside.txt"] if features.checkout == "subfolder" else []
        self._furnish(top)

    def act(self) -> str:
        """Returns what they did."""
        ways = [self._save, self._save, self._create, self._delete, self._add_line, self._add_line]
        ways += [self._commit, self._commit, self._stage] if self.has_git else []
        try:
            return self._dice.choice(ways)()
        except subprocess.CalledProcessError as error:
            # The run's own git may hold a lock, or have been killed with one.
            self.done["refused by git"] += 1
            return f"is refused by git: {error.stderr.splitlines()[:1]}"

    def staged(self) -> dict[str, str]:
        rows = git(self.workspace, "ls-files", "-s", ":/").splitlines() if self.has_git else []
        return {row.split("\t")[1]: row.split()[1] for row in rows}

    def accept_undo(self) -> None:
        """Go on from what an undo has left, where it may take back their work too."""
        self.files = {name: text_of(self.workspace / name) for name in self.files}
        for name, lines in self.lines.items():
            lines[:] = [line for line in lines if line in (self.files[name] or "").split()]
        if self.has_git:
            history = git(self.workspace, "rev-list", "HEAD").split()
            self.commits = [commit for commit in self.commits if commit in history]
            self.index = {n: blob for n, blob in self.staged().items() if n in self.files}

    def _furnish(self, top: Path) -> None:
        for name in (*self._own, CLASH, LOG):
            self._write(name, "start\n")
        self._write(SHARED, "top\n" + "".join(f"line {number}\n" for number in range(8)))
        if self.has_git:
            git(self.checkout, "init", "-qb", "main")
            git(self.checkout, "add", "-A")
            git(self.checkout, "commit", "-qm", "First")
            if self._features.checkout == "worktree":
                first = self.checkout.rename(top / "first")
                git(first, "switch", "-qc", "other")
                git(first, "worktree", "add", "-q", str(self.checkout), "main")
            self.commits = git(self.checkout, "rev-list", "HEAD").split()
            self.index = self.staged()

    def _line(self) -> str:
        return f"user-{next(self._numbers):03}"

    def _write(self, name: str, text: str) -> None:
        file = self.workspace / name
        file.parent.mkdir(parents=True, exist_ok=True)
        self.workspace.mkdir(exist_ok=True)
        if self._dice.random() < 0.5:
            file.write_text(text)
        else:  # Many editors save by renaming.
            (draft := self.checkout.with_name("editor.tmp")).write_text(text)
            draft.replace(file)
        self.files[name] = text
        self.done["saves"] += 1

    def _save(self) -> str:
        self._write(name := self._dice.choice(self._own), f"{self._line()}\n")
        return f"saves {name}"

    def _create(self) -> str:
        self._write(name := f"{self._line()}.txt", f"{self._line()}\n")
        return f"creates {name}"

    def _delete(self) -> str:
        names = [name for name, text in self.files.items() if text and name.startswith("user-")]
        if not names:
            return self._create()
        (self.workspace / (name := self._dice.choice(names))).unlink(missing_ok=True)
        self.files[name] = None
        return f"deletes {name}"

    def _add_line(self) -> str:
        name = self._dice.choice([SHARED, CLASH]) if self._features.clash else SHARED
        self._write(name, f"{text_of(self.workspace / name) or ''}{(line := self._line())}\n")
        self.lines[name].append(line)
        return f"adds {line} to {name}"

    def _stage(self, name: str | None = None) -> str:
        name = name or self._dice.choice(self._own)
        self._write(name, f"{self._line()}\n")
        git(self.workspace, "add", name)
        self.index[name] = git(self.workspace, "hash-object", name).strip()
        return f"stages {name}"

    def _commit(self) -> str:
        self._stage(name := self._dice.choice(self._own))
        names = [name, SHARED] if self._dice.random() < 0.3 else [name]
        said = git(self.workspace, "-c", "core.abbrev=no", "commit", "-m", "Mine", "--", *names)
        self.commits.append(said.partition("]")[0].split()[-1])
        self.index |= {n: git(self.workspace, "hash-object", n).strip() for n in names}
        self.done["commits"] += 1
        return f"commits {', '.join(names)} as {self.commits[-1][:7]}"
