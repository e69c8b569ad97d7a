"""Whether a file that we are about to obey is the user's, or may be a run's own work."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import CallFinished, CallStarted, Event, RunEnded, RunStarted, Undone
from autoagent.core.home import Home
from autoagent.journal.runs import is_running, run_folders
from autoagent.journal.store import Journal

# File times come from a coarser clock than event times.
_CLOCK_SLACK = 0.02


def refuse_if_run_made(path: Path, what: str, home: Home) -> None:
    """For files that run outside the sandbox. Any change while a run was at work counts."""
    if run := next((folder.name for folder, _, _ in _suspects(path, home)), None):
        raise UsageError(
            f"Refusing to load {what} {path}: it changed while run {run} could write it, and it "
            "would run outside the sandbox. Read it over, then save it again or move it out of "
            "the workspace."
        )


def run_that_wrote(path: Path, home: Home) -> str | None:
    """The run in one of whose changing calls the file last changed, crashed calls included."""
    for folder, journal, changed in _suspects(path, home):
        finished = {event.call: event for event in journal.find(CallFinished)}
        for call in journal.find(CallStarted):
            end = finished.get(call.call)
            touched = call.tracked and (end is None or end.changes)
            if touched and call.time - _CLOCK_SLACK <= changed <= (end.time if end else inf):
                return folder.name
        if _put_back(path, changed, journal):
            return folder.name
    return None


def _suspects(path: Path, home: Home) -> Iterator[tuple[Path, Journal, float]]:
    """The runs that had the file in their workspace when it last changed."""
    try:
        # Unlike the time of modification, code cannot set this one back.
        times = {path.lstat().st_ctime, path.stat().st_ctime}
    except OSError:
        return  # Reading it will say what is wrong.
    for workspace in {*path.parents, *path.resolve().parents}:
        for folder in run_folders(home, workspace):
            with suppress(AutoagentError), Journal(folder) as journal:
                for changed in times:
                    if _was_at_work(journal, changed) or _put_back(path, changed, journal):
                        yield folder, journal, changed


def _was_at_work(journal: Journal, moment: float) -> bool:
    marks: list[Event] = [*journal.find(RunStarted), *journal.find(RunEnded)]
    before = [mark for mark in marks if mark.time - _CLOCK_SLACK <= moment]
    starts = [mark.time for mark in before if isinstance(mark, RunStarted)]
    if not starts:
        return False
    ends = [mark.time for mark in marks if mark.time > max(starts)]
    return moment <= (min(ends) if ends else _found_dead(journal.folder, max(starts)))


def _found_dead(folder: Path, started: float) -> float:
    """When a killed run was first seen not to be running: a file saved since is not its work."""
    mark = folder / "found-dead"
    with suppress(OSError):
        if not mark.exists() or mark.stat().st_mtime < started:
            if is_running(folder):
                return inf
            mark.touch()
        return mark.stat().st_mtime
    return inf


def _put_back(path: Path, changed: float, journal: Journal) -> bool:
    """Undoing to a step in the middle brings back what the run had written by then."""
    undone = journal.last(Undone)
    if undone is None or changed > undone.time or not path.is_file():
        return False
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    changes = [
        change
        for _, event, stands in journal.history()
        if stands and isinstance(event, CallFinished)
        for change in event.changes
    ]
    return any(change.after and change.after.digest == digest for change in changes)
