"""Ending a run in this process as a kill would: at a chosen event, with nothing recorded after."""

import time
from contextlib import contextmanager
from unittest.mock import patch

from autoagent.journal.store import Journal


class Crash(BaseException):
    pass


@contextmanager
def crashing(is_due, *, stored=True):
    """With `stored`, the event reaches the journal first."""
    append, crashed = Journal.append, []

    def dying(journal, events, *rest):
        if not crashed and not is_due(events[0]):
            return append(journal, events, *rest)
        if stored and not crashed:
            append(journal, events, *rest)
        crashed.append(True)
        raise Crash

    with patch.object(Journal, "append", dying):
        yield


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
