"""Fitting the index to the HEAD that stands after an undo.

If the user has moved HEAD, the index from before the run would stage the reverse of their commits.
"""

import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoagent.workspace.git import GitError
from autoagent.workspace.git_state import INDEX, State, moves_between, parse_state

_LOGGED = re.compile(rb"^([0-9a-f]+) ([0-9a-f]+) [^\t\n]*> (\d+) \S+(\tautoagent$)?", re.M)


def head_at(reflog: bytes, time: float) -> str | None:
    """All zeros before the first commit, and `None` if the log does not say."""
    head = None
    for old, new, second, is_ours in _LOGGED.findall(reflog):
        if int(second) + bool(is_ours) > time:
            return str(old.decode())
        head = new.decode()
    return head


class IndexFit:
    """Make one before the undo. `base` is the commit that HEAD was at before the undone steps."""

    def __init__(
        self, git: Callable[..., str], index: Path, head: str, base: str, *, is_undone: bool
    ) -> None:
        self._git, self.index, self._head, self._base = git, index, head, base
        self._is_undone = is_undone
        self._head_before, self._entries_before = self._commit(), self._entries()

    def fit(self, keep: Callable[[Path], None]) -> None:
        """`keep` is called before staged content is replaced."""
        head = self._commit()
        if head in (None, self._base) or (head == self._head_before and not self._is_undone):
            return
        entries, rows, is_staged = self._entries(), [], False
        for name, (old, new) in moves_between(self._tree(self._base), self._tree(head)).items():
            entry = entries.get(name)
            # What the user has staged, and the undo left, stays.
            if entry != new and (entry == old or entry != self._entries_before.get(name)):
                is_staged |= entry != old
                removal, path = "0 " + "0" * len(self._base), name.removeprefix(INDEX)
                rows += [f"{value}\t{path}\0" for value in (removal, new) if value]
        if is_staged:
            keep(self.index)
        if rows:
            # Among no files, so that git runs no filter.
            with tempfile.TemporaryDirectory(prefix="autoagent-") as empty:
                words = ("-C", empty, "update-index", "-z", "--index-info")
                self._git(*words, feed="".join(rows), GIT_INDEX_FILE=str(self.index))

    def _commit(self) -> str | None:
        with suppress(GitError):
            return self._git("rev-parse", "--verify", self._head).strip()
        return None

    def _entries(self) -> State:
        return parse_state("", "", self._git("ls-files", "-sz", GIT_INDEX_FILE=str(self.index)))

    def _tree(self, commit: str | None) -> State:
        rows = self._git("ls-tree", "-rz", commit) if commit and commit.strip("0") else ""
        return parse_state("", "", re.sub(r"(?<![^\0])(\d+) \w+ (\w+)", r"\1 \2 0", rows))
