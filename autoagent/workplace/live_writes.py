"""In a conversation, the user saves files while the agent's processes run. Whose change is it?

It is the agent's if the sandbox's guard saw code make it, or if one of our processes holds the file
open for writing. Any other is the user's, so that a doubt never lets undo take their work.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.records import FileChange
from autoagent.workspace.paths import Workspace


class LiveWrites:
    def __init__(self, workspace: Workspace, *, is_shared: bool) -> None:
        """Unless the folder `is_shared` with the user, every change is the agent's."""
        self._workspace, self._is_shared = workspace, is_shared
        self._touched: set[Path] = set()
        self._held: set[Path] = set()
        self.paths: set[str] = set()
        """All that processes are known to have written between commands."""

    def look(self, *, is_end_of_call: bool = False) -> None:
        """Call it before each scan of the folder."""
        if (touched := self._workspace.watchers.touched_by_code) is None:
            return
        self._workspace.watchers.touched_by_code = set()
        # What was open at the last look may have been written and closed since.
        held, self._held = self._held, set(_open_for_writing())
        self._touched = set() if is_end_of_call else touched | held | self._held

    def own(self, changes: Sequence[FileChange]) -> list[FileChange]:
        # A write may have come between the look and the scan.
        touched = self._touched | set(self._workspace.watchers.touched_by_code or ())
        own = [c for c in changes if not self._is_shared or self._is_among(c, touched)]
        self.paths.update(change.path for change in own)
        return own

    def within_reach(self) -> set[Path] | None:
        """What code can change without the guard's notice. `None` if every change is code's."""
        return self._held if self._is_shared else None

    def is_in_use(self, change: FileChange) -> bool:
        return change.path in self.paths or self._is_among(change, self._held)

    def _is_among(self, change: FileChange, touched: set[Path]) -> bool:
        return self._workspace.root / unescape_name(change.path) in touched


def _open_for_writing() -> Iterator[Path]:
    """By any descendant of this process. Only Linux tells."""
    pending = _children(os.getpid())
    for pid in pending:
        pending += _children(pid)
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
            for link in links:
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & 0o200:
                        yield Path(os.readlink(link))


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found
