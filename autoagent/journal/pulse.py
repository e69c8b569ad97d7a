"""When a killed command was last at work, which tells its changes from the user's later ones."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BEAT_SECONDS = 0.1
_SLACK_SECONDS = 1.0


@contextmanager
def beating(folder: Path) -> Iterator[None]:
    """Keep the time of the run's pulse file fresh."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            with suppress(OSError):
                (folder / "pulse").touch(mode=0o600)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def dead_by(folder: Path, started: float) -> float:
    """The time past which an unfinished call that began at `started` cannot have acted."""
    with suppress(OSError):
        started = max(started, os.stat(folder / "pulse").st_mtime)
    return started + _SLACK_SECONDS
