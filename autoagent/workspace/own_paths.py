"""The paths that the run may have changed. What else changes while its code runs is the user's."""

import os
from pathlib import Path

from autoagent.core.spelling import folded
from autoagent.workspace.hard_links import is_installed


class OwnPaths:
    def __init__(self, root: Path) -> None:
        self._root = folded(os.path.join(root, ""))  # A disk may take one spelling for another.
        self._paths: set[str] = set()
        """They stay for good, since code may keep a file open. A folder stands for all in it."""
        self._is_blind = False

    def note(self, path: Path) -> None:
        """The sandbox's guard calls this before code changes a path."""
        if (name := folded(str(path))).startswith(self._root) and not self._holds(name):
            self._paths.add(name)

    def lose_sight(self) -> None:
        """The present call changes files out of the guard's sight."""
        self._is_blind = True

    def end_call(self) -> None:
        self._is_blind = False

    def may_hold(self, name: str) -> bool:
        """The guard is not told of installs. `OwnGit` knows more of `.git`."""
        path = self._root + folded(name)
        is_untold = is_installed(name) or "/node_modules/" in path or "/site-packages/" in path
        return self._is_blind or is_untold or self._holds(path)

    def _holds(self, path: str) -> bool:
        while len(path) >= len(self._root):
            if path in self._paths:
                return True
            path = path.rpartition("/")[0]
        return False
