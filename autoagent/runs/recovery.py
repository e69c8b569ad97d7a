"""Before a killed run's work is undone or applied: recording all that it had done."""

from contextlib import closing
from pathlib import Path

from autoagent.core import events as ev
from autoagent.core.home import Home
from autoagent.core.records import Outcome
from autoagent.engine.recorder import Recorder
from autoagent.engine.recovery import close_open_calls
from autoagent.runs.deliver import settle_interrupted
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.after_kill import disarm_if_killed
from autoagent.workplace.copies import Copy, remove_copies

_KILLED = Outcome(status="stopped", reason="The run was killed.")


def close_killed_work(recorder: Recorder, home: Home, attempt: int | None = None) -> list[str]:
    """Of attempts that were at work, `attempt` then stands, or else the one that got furthest.

    Returns the paths in the user's folder that changed only after a killed call had died.
    """
    settle_interrupted(recorder, home)
    delivery = recorder.state.delivery
    if started := delivery.attempts:
        for each in started:
            with recorder.for_attempt(each.in_attempt) as own:
                _close_calls(own, home, delivery.of_attempt[each.in_attempt])
        done = [each for each in delivery.ended.values() if each.findings]
        best = max(done, key=lambda each: each.outcome.verified, default=None)
        last = recorder.journal.last(ev.Replied)
        number = attempt or (
            best.number if best else max(last.in_attempt if last else 0, started[0].first)
        )
        outcome = ended.outcome if (ended := delivery.ended.get(number)) else _KILLED
        recorder.record(ev.Picked(number=number, first=started[0].first, outcome=outcome))
        recorder.reload()
    remove_spare_copies(recorder)
    return _close_calls(recorder, home, recorder.state.delivery.copy)


def remove_spare_copies(recorder: Recorder) -> None:
    """All but the one in which work waits; also those that a killed process left."""
    delivery = recorder.state.delivery
    if not delivery.attempts:
        remove_copies(recorder.journal.folder, but=[delivery.copy.name] if delivery.copy else [])


def _close_calls(recorder: Recorder, home: Home, copied: ev.Copied | None) -> list[str]:
    folder, settings = recorder.journal.folder, recorder.state.started.settings
    copy = copied and Copy(folder, Path(settings.workspace), copied)
    if copy and copy.exists:
        snapshots, folder = copy.snapshots(home), copy.folder
    else:
        snapshots = Snapshots(settings, home)
    disarm_if_killed(snapshots, folder)
    if not recorder.state.calls:
        return []
    with closing(snapshots.tracker(folder)) as tracker:
        return close_open_calls(recorder, tracker, is_gone=bool(copy and not copy.exists))
