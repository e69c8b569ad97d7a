"""What the run itself does in the workspace's `.git`, where the user may be at work too."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from autoagent.core.decoding import unescape_name

HEAD_LOG = ".git/logs/HEAD"
_HISTORY = re.compile(
    r"\.git/(logs|refs|worktrees|packed-refs|index|(\w+_)?HEAD|COMMIT_EDITMSG)(/|$)"
)
_OBJECTS = ".git/objects/"


class OwnGit:
    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / ".git"
        self._changed: set[Path] = set()
        """Since the last call ended."""
        self.reflog_starts: set[int] | None = set()
        """Where the run's entries begin in HEAD's reflog. `None` once it may have made others."""

    def before_changing(self, *paths: Path) -> None:
        self._changed.update(path for path in paths if path.is_relative_to(self._folder))

    def before_logging(self) -> None:
        """Call before the run's git adds to HEAD's reflog. Git's lock keeps others out."""
        if (starts := self.reflog_starts) is not None:
            with suppress(OSError):
                starts.add((self._root / HEAD_LOG).lstat().st_size)

    def lose_sight(self) -> None:
        """Something may use git out of the guard's sight, so any change may be the run's."""
        self.reflog_starts = None

    def end_call(self) -> None:
        self._changed = set()

    def users_among(self, names: Collection[str]) -> set[str]:
        """Of the paths that changed during a call, those that the user's own git changed."""
        if self.reflog_starts is None:
            return set()
        theirs = {name for name in names if _HISTORY.match(name) and not self._is_own(name)}
        if HEAD_LOG in theirs:  # Even `git status` writes the index, which must fit their commit.
            theirs |= {name for name in names if name == ".git/index" or name.startswith(_OBJECTS)}
        return theirs

    def _is_own(self, name: str) -> bool:
        path = self._root / unescape_name(name)
        return not self._changed.isdisjoint((path, *path.parents))
