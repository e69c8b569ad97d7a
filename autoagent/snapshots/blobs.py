"""File contents under their SHA-256. Large ones are kept in chunks, which their versions share.

Format 1 is `v1/blobs`: whole contents. Format 2 adds `v2/chunks`, and `v2/lists`, where each
content has a file of its chunks' digests, one a line. Format 3 adds `v3/aliases`, for a content
that was stored only when it was about to be lost: a file named by its `time_digest` has its digest.
"""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from autoagent.core.state_files import write_whole

CHUNKED_FROM_BYTES = 1_000_000
MAX_SPARE_BYTES = 250_000_000
_CHUNK_BYTES = 1 << 17
_DIGEST = re.compile(r"[0-9a-f]{64}")
_ALIAS = re.compile(r"mtime(:-?\d+)+")


class Blobs:
    def __init__(self, folder: Callable[[str, str], Path]) -> None:
        self._whole, self._chunks = folder("v1", "blobs"), folder("v2", "chunks")
        self._lists, self._aliases = folder("v2", "lists"), folder("v3", "aliases")
        self.added = 0
        """The bytes that this process has stored."""

    def put(self, file: BufferedReader, size: int) -> tuple[str, int]:
        """Store the file's content, and return its digest and size."""
        if size < CHUNKED_FROM_BYTES:
            return self._store(self._whole, data := file.read(size)), len(data)
        from pyfastcdc import FastCDC

        whole, names, spare = hashlib.sha256(), [], self.spare_bytes()
        start, size = self.added, 0
        for chunk in FastCDC(_CHUNK_BYTES).cut_stream(file):
            whole.update(data := bytes(chunk.data))
            names.append(self._store(self._chunks, data))
            size += len(data)
            if self.added - start > max(spare, 0):
                raise OSError(errno.ENOSPC, "the disk is nearly full")
        self._store(self._lists, "\n".join(names).encode(), whole.hexdigest())
        return whole.hexdigest(), size

    def alias(self, name: str, digest: str) -> None:
        """Have stored content answer to a `time_digest` too."""
        self._store(self._aliases, digest.encode(), name)
        self.flush([name])

    def has_alias(self, name: str) -> bool:
        return self._resolved(name) != name

    def _resolved(self, digest: str) -> str:
        if _ALIAS.fullmatch(digest):
            with suppress(FileNotFoundError):
                return (self._aliases / digest).read_text("latin-1")
        return digest

    def spare_bytes(self) -> int:
        """What large files may still take: the rest of the disk is left to other programs."""
        disk = shutil.disk_usage(self._whole)
        return disk.free - min(MAX_SPARE_BYTES, disk.total // 20)

    def parts(self, digest: str) -> Iterator[bytes]:
        """The content, piece by piece. Raises `OSError`, at the latest after the last piece."""
        whole = hashlib.sha256()
        for path in self._files_of(digest):
            whole.update(data := path.read_bytes())
            yield data
        if whole.hexdigest() != self._resolved(digest):
            raise OSError(0, "Its snapshot is missing or damaged")

    def read(self, digest: str) -> bytes | None:
        with suppress(OSError):
            return b"".join(self.parts(digest))
        return None

    def holds(self, digest: str) -> bool:
        with suppress(OSError):
            return sum(map(len, self.parts(digest))) >= 0
        return False

    def flush(self, digests: Iterable[str]) -> None:
        """Make these outlast a power cut. Doing so in `put` would slow the first snapshot."""
        for digest in digests:
            for path in self._all_of(digest):
                with suppress(FileNotFoundError), open(path, "rb") as file:
                    os.fsync(file.fileno())

    def digests(self) -> set[str]:
        return {*os.listdir(self._whole), *os.listdir(self._lists)}

    def keep_only(self, digests: set[str]) -> int:
        """Returns the bytes freed."""
        needed = {path for d in digests for path in self._all_of(d)}
        freed = 0
        for folder in (self._aliases, self._whole, self._lists, self._chunks):
            for path in set(folder.iterdir()) - needed:
                freed += path.stat().st_size
                path.unlink()
        return freed

    def _all_of(self, digest: str) -> list[Path]:
        names = [self._aliases / digest] if _ALIAS.fullmatch(digest) else []
        return [*names, self._lists / self._resolved(digest), *self._files_of(digest)]

    def _files_of(self, digest: str) -> list[Path]:
        if not _DIGEST.fullmatch(digest := self._resolved(digest)):
            return []
        with suppress(FileNotFoundError):
            names = _DIGEST.findall((self._lists / digest).read_text("latin-1"))
            return [self._chunks / name for name in names]
        return [self._whole / digest]

    def _store(self, folder: Path, data: bytes, name: str | None = None) -> str:
        name = name or hashlib.sha256(data).hexdigest()
        path = os.path.join(folder, name)
        with suppress(FileNotFoundError):
            if os.stat(path).st_size == len(data):
                return name
        write_whole(path, data)
        self.added += len(data)
        return name


def open_unfollowed(path: str | Path) -> BufferedReader:
    """Open a workspace file that may have become a link or a pipe since it was looked at."""
    return open(path, "rb", opener=lambda p, f: os.open(p, f | os.O_NOFOLLOW | os.O_NONBLOCK))
