"""Whether a file that we are about to obey is the user's, or may be a run's own work."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import (
    CLOCK_SLACK,
    Applied,
    Applying,
    CallFinished,
    CallStarted,
    Event,
    FilesUndone,
    RunEnded,
    RunStarted,
    Undone,
)
from autoagent.core.home import Home
from autoagent.journal.heartbeat import last_alive
from autoagent.journal.runs import is_running, run_folders, runs_around
from autoagent.journal.store import Journal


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
    with suppress(OSError):
        return (home.root / "distrusted" / _version_of(path)).read_text()
    for folder, journal, changed in _suspects(path, home):
        finished = {event.call: event for event in journal.find(CallFinished)}
        for call in journal.find(CallStarted):
            end = finished.get(call.call)
            touched = call.tracked and (end is None or end.changes)
            if touched and call.time - CLOCK_SLACK <= changed <= (end.time if end else inf):
                return folder.name
        if _put_back(path, changed, journal) or _was_applied(path, changed, journal):
            return folder.name
    return None


def run_that_could_write(path: Path, home: Home) -> str | None:
    """Any run that was at work, and had the file within reach, when it last changed."""
    with suppress(OSError):
        return (home.root / "distrusted" / _version_of(path)).read_text()
    for folder, _, _ in _suspects(path, home):
        return folder.name
    changed = max(path.lstat().st_ctime, path.stat().st_ctime)
    for folder, journal in _runs_since(changed, home):
        if _reaches_outside(path, journal) and _was_at_work(journal, changed):
            return folder.name
    return None


def run_that_removed(path: Path, since: float, home: Home) -> str | None:
    """A run whose record shows the removal, or cannot show it: it was killed, or worked outside."""
    for folder, journal in _runs_since(since, home):
        if not (started := journal.last(RunStarted)):
            continue
        root, finished = Path(started.settings.workspace), journal.find(CallFinished)
        calls = {c.call for c in journal.find(CallStarted) if c.tracked and c.time >= since}
        if not path.is_relative_to(root):
            with suppress(OSError):
                if _reaches_outside(path, journal) and _was_at_work(
                    journal, path.parent.stat().st_mtime
                ):
                    return folder.name
            continue
        events: list[CallFinished | Applying] = [*finished, *journal.find(Applying)]
        changes = (change for event in events if event.time >= since for change in event.changes)
        if calls.difference(event.call for event in finished) or any(
            change.after is None and root / unescape_name(change.path) == path for change in changes
        ):
            return folder.name
    return None


def _runs_since(moment: float, home: Home) -> Iterator[tuple[Path, Journal]]:
    """Those that may have been at work at that time or later."""
    for folder in run_folders(home):
        with suppress(AutoagentError, OSError):
            newest = max(entry.lstat().st_mtime for entry in folder.iterdir())
            if last_alive(folder, newest) >= moment or is_running(folder):
                with Journal(folder) as journal:
                    yield folder, journal


def _reaches_outside(path: Path, journal: Journal) -> bool:
    places = (path.parent.resolve() / path.name, path.resolve())
    return any(
        start.settings.no_sandbox
        or any(
            place.is_relative_to(Path(opened).resolve())
            for opened in start.settings.allow_write
            for place in places
        )
        for start in journal.find(RunStarted)
    )


def note_if_killed(journal: Journal) -> None:
    """For a run that is not at work. A killed one has no time of ending, so give it one."""
    if isinstance(last := journal.last(RunStarted, RunEnded), RunStarted):
        with suppress(OSError):
            _death_mark(journal, last.time).touch(mode=0o600, exist_ok=False)


def _death_mark(journal: Journal, started: float) -> Path:
    return journal.folder / f"found-dead-{started:.3f}"


def keep_distrust(journal: Journal, workspace: Path, home: Home) -> None:
    """Before a run is deleted, note the settings files that only its journal shows it wrote."""
    changed = {c.path for event in journal.find(CallFinished) for c in event.changes}
    names = (".env", "autoagent.toml")
    for path in {workspace / p for p in (*names, *changed) if Path(p).name in names}:
        if run := run_that_wrote(path, home):
            with suppress(OSError):
                (home.folder("distrusted") / _version_of(path)).write_text(run)


def _version_of(path: Path) -> str:
    info = path.stat()
    return f"{info.st_ino}-{info.st_ctime_ns}"


def _suspects(path: Path, home: Home) -> Iterator[tuple[Path, Journal, float]]:
    """The runs that had the file in their workspace when it last changed."""
    try:
        # Unlike the time of modification, code cannot set this one back.
        times = {path.lstat().st_ctime, path.stat().st_ctime}
    except OSError:
        return  # Reading it will say what is wrong.
    for workspace in {*path.parents, *path.resolve().parents}:
        for folder in runs_around(
            home, workspace, min(times) - CLOCK_SLACK, max(times) + CLOCK_SLACK
        ):
            with suppress(AutoagentError), Journal(folder) as journal:
                for changed in times:
                    if (
                        _was_at_work(journal, changed)
                        or _put_back(path, changed, journal)
                        or _was_applied(path, changed, journal)
                    ):
                        yield folder, journal, changed


def _was_at_work(journal: Journal, moment: float) -> bool:
    marks: list[Event] = [*journal.find(RunStarted), *journal.find(RunEnded)]
    before = [mark for mark in marks if mark.time - CLOCK_SLACK <= moment]
    starts = [mark.time for mark in before if isinstance(mark, RunStarted)]
    if not starts:
        return False
    ends = [mark.time for mark in marks if mark.time > max(starts)]
    if not ends and not is_running(journal.folder):
        note_if_killed(journal)
    with suppress(OSError):
        ends.append(_death_mark(journal, max(starts)).stat().st_mtime)
    return moment <= min(ends, default=inf)


def _was_applied(path: Path, changed: float, journal: Journal) -> bool:
    """Work on a copy is written to the user's folder outside any call, perhaps days later."""
    ends = [event.time for event in journal.find(Applied)]
    for event in journal.find(Applying):
        end = min((time for time in ends if time >= event.time), default=inf)
        names = (Path(unescape_name(change.path)).name for change in event.changes)
        if event.time - CLOCK_SLACK <= changed <= end and {path.name, path.resolve().name} & {
            *names
        }:
            return True
    return False


def _put_back(path: Path, changed: float, journal: Journal) -> bool:
    """Undoing to a step in the middle brings back what the run had written by then."""
    undone = journal.last(Undone, FilesUndone)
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
