"""The user's `.env` files, which neither commands nor code may read, whenever they were saved."""

import io
import os
import stat
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from pathlib import Path

from autoagent.core.decoding import decode
from autoagent.core.secrets import Secrets
from autoagent.workspace.disk import open_regular

_SAMPLES = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist"})
_LARGEST_BYTES = 1_000_000
# After the run's own write, a change within this time is taken to be part of it, as a `chmod` is.
_WRITING_NANOSECONDS = 2_000_000_000


def is_secret_name(name: str) -> bool:
    """True for `.env`, `.env.local` and an editor's `.env~`, but not for `.env.example`."""
    name = name.lower().removesuffix("~")
    return name == ".env" or (name.startswith(".env.") and _SAMPLES.isdisjoint(name.split(".")))


class SecretFiles:
    """A `.env` that the run wrote is an ordinary file, until someone else changes it."""

    def __init__(self, root: Path, secrets: Secrets) -> None:
        self._root, self._secrets = root, secrets
        self._lock = threading.Lock()
        self._found: dict[Path, int] = {}
        """Links resolved, each with its time of change when its values were learnt."""
        self._own: dict[tuple[int, int], float] = {}
        """By device and inode: the latest time of change that is still the run's doing."""

    def paths(self) -> list[Path]:
        """Those that have been found so far."""
        with self._lock:
            return sorted(self._found)

    def look_at(self, paths: Iterable[Path]) -> None:
        """Note which of the files are the user's secrets, so that their values are masked."""
        for path in paths:
            with suppress(OSError):
                self.is_users(path, path.stat())

    def is_users(self, path: Path, status: os.stat_result) -> bool:
        # A virtual environment is often called .env too.
        if not (stat.S_ISREG(status.st_mode) and is_secret_name(path.name)):
            return False
        if self._is_own(status):
            return False
        target = Path(os.path.realpath(path))
        if target != path and os.path.islink(path) and self._is_own(path.lstat()):
            return False
        with self._lock, suppress(OSError):
            if self._root in target.parents and self._found.get(target) != status.st_ctime_ns:
                self._found[target] = status.st_ctime_ns
                with open_regular(self._root, target) as file:
                    self._secrets.learn(_values(file.read(_LARGEST_BYTES)))
        return True

    def hides(self, target: Path) -> bool:
        """For a path with its links resolved. Another name for such a file counts too."""
        known = self.paths()
        with suppress(OSError):
            status = target.stat()
            if self.is_users(target, status):
                return True
            if any(path.exists() and os.path.samestat(status, path.stat()) for path in known):
                return True
        return target in known

    def _is_own(self, status: os.stat_result) -> bool:
        return status.st_ctime_ns <= self._own.get((status.st_dev, status.st_ino), -1)

    def note_own(self, status: os.stat_result, *, is_open: bool = False) -> None:
        """The run is about to write this file, or has just done so, or has it open for that."""
        until = inf if is_open else time.time_ns() + _WRITING_NANOSECONDS
        with self._lock:
            self._own[status.st_dev, status.st_ino] = until

    def note_closed(self, status: os.stat_result) -> None:
        file = status.st_dev, status.st_ino
        with self._lock:
            self._own[file] = min(self._own[file], time.time_ns() + _WRITING_NANOSECONDS)

    def end_of_call(self) -> None:
        """From now on, a change to one of the run's own is the user's."""
        with self._lock:
            self._own = {file: min(until, time.time_ns()) for file, until in self._own.items()}


def _values(data: bytes) -> dict[str, str]:
    from dotenv.parser import parse_stream

    bindings = parse_stream(io.StringIO(decode(data).text))
    return {b.key: b.value for b in bindings if b.key and b.value}
