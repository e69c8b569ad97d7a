"""When a killed command was last at work, which tells its changes from the user's later ones."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

_FILE = "pulse"  # Stored runs have it under this name.
BEAT_SECONDS = 0.1
_SLACK_SECONDS = 1.0


@contextmanager
def touching(file: Path, is_due: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """Touch the file ten times a second, whenever that is due."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(BEAT_SECONDS):
            if is_due():
                with suppress(OSError):
                    file.touch(mode=0o600)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def heartbeat(folder: Path) -> AbstractContextManager[None]:
    """Keep the last time that the run in this folder was at work."""
    return touching(folder / _FILE)


def last_alive(folder: Path, started: float) -> float:
    """The time past which an unfinished call that began at `started` cannot have acted."""
    with suppress(OSError):
        started = max(started, os.stat(folder / _FILE).st_mtime)
    return started + _SLACK_SECONDS
