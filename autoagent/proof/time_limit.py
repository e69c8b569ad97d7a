"""How long proof may take to open files, of which there can be hundreds."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from autoagent.core.errors import Halt
from autoagent.documents.bounds import time_limit, watched_by
from autoagent.documents.limits import UnfinishedError
from autoagent.engine.run import Run

MAX_SECONDS = 60
GRACE_SECONDS = 3
"""A run that has reached a cap or was stopped still gets its doubts, if they come this quickly."""


@contextmanager
def time_for_files(run: Run) -> Iterator[None]:
    """Files that are not read in time are not judged."""
    grace_ends = time.monotonic() + GRACE_SECONDS

    def checkpoint() -> None:
        try:
            run.checkpoint()
        except Halt as halt:
            if time.monotonic() >= grace_ends:
                raise UnfinishedError(halt.reason) from None

    with time_limit(MAX_SECONDS), watched_by(checkpoint):
        yield
