"""Which of a workspace's runs can have changed, so that nobody must look through them all.

Whoever takes a run's lock lists it in a folder beside `runs`. A later start takes it off the list,
once it has cleared up after it.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from autoagent.journal.store import FILE_NAME

_FOLDER = "held-v1"


def note_held(folder: Path) -> None:
    """Call it with the run's lock."""
    with suppress(OSError):  # On a full disk, a run must still be deletable.
        (held := folder.parent.with_name(_FOLDER)).mkdir(0o700, exist_ok=True)
        (held / folder.name).touch(0o600)


def held_runs(runs: Path) -> list[Path]:
    """Those at work are among them. Some may have been deleted."""
    return [runs / name for name in sorted(_names_in(runs.with_name(_FOLDER)))]


def strike_off(folder: Path) -> None:
    """Unless it is at work."""
    entry = folder.parent.with_name(_FOLDER) / folder.name
    with suppress(OSError):
        try:
            with (folder / "lock").open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                entry.unlink()
        except FileNotFoundError:
            entry.unlink()


def stamp_of(folder: str | Path) -> str:
    """It changes whenever the run's journal does, and is empty if there is none."""
    stamps = []
    for name in (FILE_NAME, f"{FILE_NAME}-wal"):
        with suppress(OSError):
            if (info := os.stat(f"{folder}/{name}")).st_size:
                stamps.append(f"{info.st_size} {info.st_mtime_ns}")
    return " ".join(stamps)


class RunWatch:
    def __init__(self, runs: Path) -> None:
        self._runs, self._held = runs, runs.with_name(_FOLDER)
        self._times: list[int] | None = None
        self._names: set[str] = set()

    def stamps(self) -> list[tuple[str, str]]:
        """The name and stamp of each run that may have changed since the last time."""
        times, names = [], set(_names_in(self._held))
        for folder in (self._runs, self._held):
            with suppress(OSError):
                times.append(folder.stat().st_mtime_ns)
        if times != self._times:
            names |= self._names
            self._names = set(_names_in(self._runs))
            names |= self._names
        self._times = times
        return [(name, stamp_of(f"{self._runs}/{name}")) for name in sorted(names)]


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return os.listdir(folder)
    return []
