"""Whether a table or a document in the user's folder was written by the run, and by nobody else.

Commands and the sandbox's guard say when they are about to write a file. From then on, Linux tells
of each write in its folder, and one that was not announced is someone else's.
"""

import ctypes
import hashlib
import os
import struct
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.records import FileChange
from autoagent.core.services import Service
from autoagent.documents.comparing import is_comparable
from autoagent.documents.limits import MAX_DOCUMENT_BYTES
from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import Workspace

_MODIFY, _CLOSE_WRITE, _MOVED_TO, _OVERFLOW = 0x2, 0x8, 0x80, 0x4000
_EVENT = struct.Struct("iIII")
_libc = ctypes.CDLL(None)


@dataclass
class _Written:
    found: str
    """The digest of what the run's first write replaced."""
    is_due: bool = True
    """A write has been announced, and has not ended."""
    is_open: bool = False
    is_shared: bool = False


class OwnWrites(Service):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._files: dict[str, _Written] = {}
        self._folders: dict[int, Path] = {}
        self._events = -1
        workspace.watchers.before_write = self._announce

    @property
    def has_any(self) -> bool:
        return bool(self._files)

    def has_written(self, change: FileChange) -> bool:
        return change.path in self._files

    def is_shared(self, change: FileChange) -> bool:
        """Someone else has saved the file too, before the run's write or after it."""
        with self._lock:
            self._catch_up()
            if not ((written := self._files.get(change.path)) and change.before):
                return False
            return written.is_shared or written.found != change.before.digest

    def close(self) -> None:
        """Also called before each changing call, to forget the last."""
        with self._lock:
            if self._events >= 0:
                os.close(self._events)
            self._files, self._folders, self._events = {}, {}, -1

    def _announce(self, path: Path) -> None:
        if not is_comparable(name := self._workspace.relative(path)):
            return
        with self._lock:
            self._watch(path.parent)
            self._catch_up()
            if name not in self._files:
                self._files[name] = _Written(self._digest(path))
            self._files[name].is_due = True

    def _digest(self, path: Path) -> str:
        with suppress(OSError), open_regular(self._workspace.root, path) as file:
            if os.fstat(file.fileno()).st_size <= MAX_DOCUMENT_BYTES:
                return hashlib.file_digest(file, "sha256").hexdigest()
        return ""

    def _watch(self, folder: Path) -> None:
        if sys.platform != "linux":
            return
        if self._events < 0:
            self._events = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        mask = _MODIFY | _CLOSE_WRITE | _MOVED_TO
        self._folders[_libc.inotify_add_watch(self._events, os.fsencode(folder), mask)] = folder

    def _catch_up(self) -> None:
        with suppress(BlockingIOError):
            while self._events >= 0 and (data := os.read(self._events, 1 << 16)):
                at = 0
                while at < len(data):
                    watch, mask, _, size = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + size
                    self._see(watch, mask, os.fsdecode(data[at - size : at].rstrip(b"\0")))

    def _see(self, watch: int, mask: int, name: str) -> None:
        if mask & _OVERFLOW:
            for each in self._files.values():
                each.is_shared = True
        elif watch in self._folders and (
            written := self._files.get(self._workspace.relative(self._folders[watch] / name))
        ):
            if mask & _MOVED_TO:
                written.is_shared |= written.is_open or not written.is_due
            elif mask & _MODIFY:
                written.is_shared |= not written.is_due
            written.is_open = bool(mask & _MODIFY)
            written.is_due &= written.is_open
