"""File contents, stored once each under their SHA-256."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

_DIGEST = re.compile(r"[0-9a-f]{64}")


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        path = os.path.join(self._folder, digest)
        with suppress(FileNotFoundError):
            if os.stat(path).st_size == len(data):
                return digest
        descriptor, draft = tempfile.mkstemp(dir=self._folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
            os.replace(draft, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(draft)
            raise
        return digest

    def read(self, digest: str) -> bytes | None:
        """The content, or `None` if it is missing or damaged."""
        with suppress(OSError):
            if _DIGEST.fullmatch(digest):
                data = (self._folder / digest).read_bytes()
                return data if hashlib.sha256(data).hexdigest() == digest else None
        return None

    def flush(self, digests: Iterable[str]) -> None:
        """Make these outlast a power cut. Doing so in `put` would slow the first snapshot."""
        for digest in digests:
            with suppress(FileNotFoundError), open(self._folder / digest, "rb") as file:
                os.fsync(file.fileno())

    def digests(self) -> set[str]:
        return set(os.listdir(self._folder))

    def delete(self, digests: Iterable[str]) -> int:
        freed = 0
        for digest in digests:
            with suppress(FileNotFoundError):
                size = (self._folder / digest).stat().st_size
                (self._folder / digest).unlink()
                freed += size
        return freed


def open_unfollowed(path: str | Path) -> BufferedReader:
    """Open a workspace file that may have become a link or a pipe since it was looked at."""
    return open(path, "rb", opener=lambda p, f: os.open(p, f | os.O_NOFOLLOW | os.O_NONBLOCK))
