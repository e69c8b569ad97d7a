"""When a killed command was last at work, which tells its changes from the user's later ones."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FILE = "pulse"  # Stored runs have it under this name.
_BEAT_SECONDS = 0.1
_SLACK_SECONDS = 1.0


@contextmanager
def heartbeat(folder: Path) -> Iterator[None]:
    """Touch a file in the run's folder ten times a second."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(OSError):
                (folder / _FILE).touch(mode=0o600)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def last_alive(folder: Path, started: float) -> float:
    """The time past which an unfinished call that began at `started` cannot have acted."""
    with suppress(OSError):
        started = max(started, os.stat(folder / _FILE).st_mtime)
    return started + _SLACK_SECONDS
