"""Telling a person's save from the other things that change a file's times."""

import ctypes
import hashlib
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoagent.workspace.git import ask_git

_SAVE_SECONDS, _GIT_SECONDS, _WRITE_SECONDS = 2.0, 1.0, 0.1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, _BTIME_OFFSET = -100, 0x100, 0x800, 80


def was_saved(path: Path, info: os.stat_result, data: bytes | None, since: float) -> bool:
    # Code can set the time of modification ahead, so it counts only if it is the last change.
    if info.st_mtime <= since or abs(info.st_ctime - info.st_mtime) > _SAVE_SECONDS:
        return False
    return not _git_may_have_written(path, info.st_mtime, data)


def blob_ids(data: bytes) -> Iterator[str]:
    """The names that git may have for this content. It can change line ends on checkout."""
    for content in {data, data.replace(b"\r\n", b"\n")}:
        for algorithm in ("sha1", "sha256"):
            yield hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()


def _git_may_have_written(path: Path, written: float, data: bytes | None) -> bool:
    """Git makes the file anew, from a content that it already has, and writes its index too."""
    if (born := _birth(path)) and written - born > _WRITE_SECONDS:
        return False
    places = ask_git(path.parent, "rev-parse", "--git-path", "index", "--git-path", "objects")
    try:
        index, objects = (path.parent / place for place in places.splitlines())
        if index.stat().st_mtime < written - _GIT_SECONDS:
            return False
        feed = "\n".join(blob_ids(path.read_bytes() if data is None else data)).encode()
    except (OSError, ValueError):
        return False
    lines = ask_git(path.parent, "cat-file", "--batch-check", feed=feed).splitlines()
    held = (line.split()[0] for line in lines if " blob " in line)
    return any(_birth(objects / name[:2] / name[2:]) <= written for name in held)


def _birth(path: Path) -> float:
    """When the file was made; 0 if that is not known."""
    with suppress(OSError, AttributeError):
        if born := getattr(path.lstat(), "st_birthtime", 0):
            return float(born)
        found = ctypes.create_string_buffer(256)
        name, statx = os.fsencode(path), ctypes.CDLL(None).statx
        statx(_AT_FDCWD, name, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, found)
        if struct.unpack_from("I", found)[0] & _STATX_BTIME:
            seconds, nanoseconds = struct.unpack_from("qI", found, _BTIME_OFFSET)
            return float(seconds + nanoseconds * 1e-9)
    return 0.0
