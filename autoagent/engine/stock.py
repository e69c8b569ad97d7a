"""The contents that a workspace's files had while no run's code could have written them.

Code that rewrites a file and changes nothing leaves a new time on it, and no event.
"""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import MAX_READ_BYTES

_FILE = "stock-v1"
_MAX_SECONDS = 2


class Stock:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._file = root, folder / _FILE

    @cached_property
    def _words(self) -> set[str]:
        """Each line has a digest, and a stamp that spares reading that file again."""
        with suppress(OSError):
            return set(self._file.read_text(errors="replace").split())
        return set()

    def holds(self, digest: str) -> bool:
        return digest in self._words

    def add(self, files: Iterable[tuple[Path, os.stat_result]]) -> None:
        """What there is no time for is left to the next run."""
        lines, deadline = [], time.monotonic() + _MAX_SECONDS
        for path, info in files:
            if time.monotonic() > deadline:
                break
            stamp = f"{info.st_ino}:{info.st_ctime_ns}"
            if stamp not in self._words and info.st_size <= MAX_READ_BYTES:
                with suppress(OSError), open_regular(self._root, path) as file:
                    digest = hashlib.sha256(file.read(MAX_READ_BYTES)).hexdigest()
                    if os.fstat(file.fileno()).st_ctime_ns == info.st_ctime_ns:
                        self._words.update((digest, stamp))
                        lines.append(f"{digest} {stamp}\n")
        with suppress(OSError):
            self._file.touch(mode=0o600)
            with self._file.open("a") as kept:
                kept.write("".join(lines))
