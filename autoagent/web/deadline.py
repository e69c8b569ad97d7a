"""One limit on the whole of a job, however slowly its bytes arrive."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from autoagent.core.errors import CommandError
from autoagent.documents.bounds import watched_by

POLL_SECONDS = 0.05

T = TypeVar("T")


class Deadline:
    def __init__(self, job: str, seconds: float, checkpoint: Callable[[], None]) -> None:
        self._message = f"{job} took longer than the limit of {seconds:g} seconds."
        self._end = time.monotonic() + seconds
        self._checkpoint = checkpoint

    def check(self) -> None:
        """Raise `Halt` if the run is over, or `CommandError` if the job's time is up."""
        self._checkpoint()
        if time.monotonic() >= self._end:
            raise CommandError(self._message)

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.check()
            time.sleep(POLL_SECONDS)

    def wait_for(self, work: Callable[[], T], *, grace: float = 0) -> T:
        """Run blocking work in a thread, and stop waiting as soon as `check` raises.

        Abandoned work fails at its own next `check`, and gets `grace` seconds to clean up.
        """
        results: list[T] = []
        errors: list[BaseException] = []

        def run() -> None:
            try:
                with watched_by(self.check):
                    results.append(work())
            except BaseException as error:
                errors.append(error)

        self.check()
        thread = threading.Thread(target=run, name="web", daemon=True)
        thread.start()
        try:
            while thread.is_alive():
                self.check()
                thread.join(POLL_SECONDS)
        except BaseException:
            self._end = 0
            thread.join(grace)
            raise
        if errors:
            raise errors[0]
        return results[0]
