"""Which files of a folder are read, by whichever program."""

import ctypes
import os
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from autoagent.core.decoding import unescape_name

_READ, _OVERFLOW = 0x1 | 0x10, 0x4000  # Reading, and closing what was opened only to read.
_EVENT = struct.Struct("iIII")
_PROBE = ".autoagent-probe"


class Reads:
    """Asks Linux's inotify. Elsewhere it clears the files' access times, so give it a copy."""

    def __init__(self, root: Path, files: Collection[str]) -> None:
        self._paths = {root / unescape_name(name): name for name in files}
        self._folders: dict[int, Path] = {}
        self._events = self._listen() if sys.platform == "linux" else -1
        self._has_times = self._events < 0 and self._clear_times(root)

    def end(self) -> set[str] | None:
        """`None` if that cannot be known."""
        if self._events < 0:
            return set(self._accessed()) if self._has_times else None
        data = bytearray()
        with suppress(BlockingIOError):
            while True:
                data += os.read(self._events, 1 << 20)
        os.close(self._events)
        read, at = set(), 0
        while at < len(data):
            watch, mask, _, size = _EVENT.unpack_from(data, at)
            if mask & _OVERFLOW:
                return None
            at += _EVENT.size + size
            read.add(self._folders[watch] / os.fsdecode(bytes(data[at - size : at]).rstrip(b"\0")))
        return {name for path, name in self._paths.items() if path in read}

    def _listen(self) -> int:
        libc = ctypes.CDLL(None)
        events = int(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        for folder in {path.parent for path in self._paths} if events >= 0 else ():
            if (watch := libc.inotify_add_watch(events, os.fsencode(folder), _READ)) < 0:
                os.close(events)
                return -1
            self._folders[watch] = folder
        return events

    def _clear_times(self, root: Path) -> bool:
        """Whether the disk keeps access times at all."""
        try:
            (probe := root / _PROBE).write_bytes(b"?")
            for path in (probe, *self._paths):
                os.utime(path, ns=(0, path.stat().st_mtime_ns))
            probe.read_bytes()
            return probe.stat().st_atime > 0
        except OSError:
            return False
        finally:
            (root / _PROBE).unlink(missing_ok=True)

    def _accessed(self) -> Iterator[str]:
        for path, name in self._paths.items():
            with suppress(OSError):
                if path.stat().st_atime > 0:
                    yield name
