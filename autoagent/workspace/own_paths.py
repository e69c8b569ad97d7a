"""The paths that the run may have changed. What else changes during a call is the user's."""

import os
from itertools import takewhile
from pathlib import Path

from autoagent.core.spelling import folded
from autoagent.workspace.hard_links import is_installed


class OwnPaths:
    def __init__(self, root: Path) -> None:
        self._root = folded(os.path.join(root, ""))  # A disk may take one spelling for another.
        self._paths: set[str] = set()
        self._trees: set[str] = set()
        self._is_blind = False

    def note(self, path: Path, *, with_contents: bool = False) -> None:
        """The sandbox's guard calls this before code changes a path."""
        (self._trees if with_contents else self._paths).add(folded(str(path)))

    def note_command(self, path: Path) -> None:
        """Call before a command writes the path, and makes the folders above it."""
        self.note(path, with_contents=True)
        for folder in takewhile(lambda each: not os.path.lexists(each), path.parents):
            self.note(folder)

    def lose_sight(self) -> None:
        """The present call changes files, and does not say which."""
        self._is_blind = True

    def end_call(self, *, all_ended: bool) -> None:
        """Code that lives on may have kept a file open."""
        self._is_blind = False
        if all_ended:
            self._paths, self._trees = set(), set()

    def may_hold(self, name: str) -> bool:
        """`OwnGit` knows more of `.git`."""
        path = self._root + folded(name)
        if self._is_blind or path in self._paths or is_installed(name) or is_untold(path):
            return True
        while len(path) >= len(self._root):
            if path in self._trees:
                return True
            path = path.rpartition("/")[0]
        return False


def is_untold(path: str) -> bool:
    """The guard hears of only some changes there, so that installs stay at full speed."""
    return "/node_modules/" in path or "/site-packages/" in path
