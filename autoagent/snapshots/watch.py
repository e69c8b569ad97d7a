"""Asking Linux whether anything has happened in a workspace, which can spare a walk of it."""

import ctypes
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Watches come out of an allowance that the user's editor needs too.
MAX_FOLDERS = 4_000
_EVERY_CHANGE = 0xFCE  # Content, attributes, creation, deletion, renaming; no reading.
# ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a network disk, others' writes go unseen.
_LOCAL_DISKS = {0xEF53, 0x58465342, 0x9123683E, 0x2FC12FC1, 0xF2F52010, 0x01021994, 0x794C7630}
_libc = ctypes.CDLL(None)


class Watch:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._events = -1
        if sys.platform == "linux" and _is_local(root):
            self._events = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders = 0
        self._watched: os.stat_result | None = None
        """The root, while every change beneath it would raise an event."""

    def is_quiet(self) -> bool:
        """Whether nothing has been written since the last walk began. Mapped memory goes unseen."""
        if self._watched and not self._drain():
            with suppress(OSError):
                return os.path.samestat(self._watched, self._root.stat())
        self._watched = None
        return False

    def begin_walk(self) -> None:
        self._watched, self._folders = None, 0
        self._drain()

    def add(self, folder: str) -> None:
        """Call just before the folder is listed."""
        self._folders += 1
        if self._events >= 0 and (
            self._folders > MAX_FOLDERS
            or _libc.inotify_add_watch(self._events, os.fsencode(folder), _EVERY_CHANGE) < 0
        ):
            self.close()

    def end_walk(self, found: Iterable[os.stat_result]) -> None:
        """A write through another hard link, or on another disk, would raise no event."""
        if self._events >= 0:
            root = self._root.stat()
            if all(
                info.st_dev == root.st_dev if stat.S_ISDIR(info.st_mode) else info.st_nlink == 1
                for info in found
            ):
                self._watched = root

    def _drain(self) -> bool:
        had_events = False
        with suppress(BlockingIOError):
            while self._events >= 0 and os.read(self._events, 1 << 16):
                had_events = True
        return had_events

    def close(self) -> None:
        if self._events >= 0:
            os.close(self._events)
        self._events, self._watched = -1, None


def _is_local(root: Path) -> bool:
    facts = (ctypes.c_uint64 * 32)()  # A `struct statfs`, whose first field is the type.
    return _libc.statfs(os.fsencode(root), facts) == 0 and facts[0] in _LOCAL_DISKS
