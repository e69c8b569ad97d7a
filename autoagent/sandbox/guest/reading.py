"""The supervisor's side of `sandbox/only_reading.py`: all but reading ends the program."""

import ctypes
import errno
import os
import stat

from . import own_sockets
from .broker import _LONGEST_ADDRESS, Broker, _is_in_tree
from .callers import Caller, refusal
from .files import Files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
# null, zero, random, urandom, and the terminal that such a program does not have.
_HARMLESS_DEVICES = {os.makedev(*pair) for pair in ((1, 3), (1, 5), (1, 8), (1, 9), (5, 0))}


class _NeedsMore(Exception):
    pass


def _is_git_comparing(words: list[bytes]) -> bool:
    """These refresh the index in spite of GIT_OPTIONAL_LOCKS, and do as well without."""
    rest = [word for word in words[1:] if word != b"--no-pager"]
    rest = rest[2:] if rest[:1] == [b"-C"] else rest
    return os.path.basename(words[0]) == b"git" and rest[:1] in ([b"diff"], [b"describe"])


class _ReadingFiles(Files):
    def _create(self, caller: Caller, parent: int, name: bytes, flags: int, mode: int) -> int:
        if name == b"index.lock" and _is_git_comparing(caller.words):
            raise refusal(errno.EROFS)
        raise _NeedsMore

    def _open(self, caller: Caller, found: int, flags: int) -> int | None:
        """Reading a pipe or a terminal would take what is meant for a live process."""
        status = os.fstat(found)
        is_plain = stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
        is_harmless = stat.S_ISCHR(status.st_mode) and status.st_rdev in _HARMLESS_DEVICES
        if not (is_harmless or (is_plain and not flags & _WRITES)):
            raise _NeedsMore
        return super()._open(caller, found, flags)


class _AnyName(dict[int, str]):
    def __missing__(self, number: int) -> str:
        return ""


class ReadingBroker(Broker):
    files_class = _ReadingFiles

    def __init__(self, first_filter: bytes, end: "Callable[[], None]", **broker: "Any") -> None:
        super().__init__(**broker | {"program": first_filter + broker["program"]})
        self._names, self._end = _AnyName(self._names), end

    def _decide(self, key: int, caller: Caller, name: str, args: list[int]) -> None:
        is_signal = name in ("kill", "tkill", "tgkill")
        is_own = is_signal and _is_in_tree(ctypes.c_int(args[0]).value, self._tree)
        if name == "connect":
            # The C library tries nscd's socket for a user's name. That fails with a yes too.
            size = min(args[2] & 0xFFFFFFFF, _LONGEST_ADDRESS)
            own_sockets.find(caller.memory(args[1], size), caller, self.files)
        try:
            if not (is_own or name in ("open", "openat")):
                raise _NeedsMore
            super()._decide(key, caller, name, args)
        except _NeedsMore:
            self._end()
            raise refusal(errno.EPERM) from None
