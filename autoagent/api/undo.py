"""Putting the workspace back, and the run with it."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.events import CallFinished, CallStarted, Replied, Undone
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.engine.recorder import Recorder
from autoagent.engine.recovery import close_open_calls
from autoagent.journal.restore import Restored, restore
from autoagent.journal.runs import locked
from autoagent.journal.snapshots import Snapshots
from autoagent.journal.store import Journal
from autoagent.memory.longterm import Memories

_LASTING = ("send_tweet", "install_package", "remember")


@dataclass(frozen=True)
class Undo:
    to_step: int
    """Lower than asked, if that step lay inside a call that changed files."""
    restored: Restored
    rescue: Path
    lasting: list[str]
    """Commands among the undone steps whose effects lie outside the workspace."""


@dataclass(frozen=True)
class _Cut:
    position: int
    """Of the first event that no longer stands."""
    to_step: int


def undo(folder: Path, to_step: int, force: bool, environment: Environment, home: Home) -> Undo:
    with ExitStack() as closing:
        closing.enter_context(locked(folder))
        journal = closing.enter_context(Journal(folder))
        recorder = Recorder(journal, environment, lambda _: None)
        if not 0 <= to_step <= recorder.state.steps:
            raise UsageError(
                f"--to-step must be from 0 to {recorder.state.steps}, the run's last step."
            )
        # Outside the run's folder, so that deleting the run keeps the user's edits.
        rescue = home.root / "rescued" / f"{folder.name}-at-{datetime.now():%Y%m%d-%H%M%S}"
        if (cut := _cut(journal, to_step)) is None:
            return Undo(to_step, Restored(), rescue, [])
        settings = recorder.state.started.settings
        snapshots = Snapshots(settings, home)
        tracker = snapshots.tracker(folder)
        closing.callback(tracker.close)
        try:
            close_open_calls(recorder, tracker)
            changes, lasting = _effects_since(journal, cut.position)
            if force:
                home.folder("rescued")
            restored = restore(snapshots, changes, force=force, rescue=rescue)
            recorder.record(Undone(to_step=cut.to_step, since=cut.position))
        except Halt as halt:
            raise AutoagentError(halt.reason) from halt
        memories = Memories(settings, home, environment)
        closing.callback(memories.close)
        memories.forget_run(folder.name, after_step=cut.to_step)
        return Undo(cut.to_step, restored, rescue, lasting)


def _cut(journal: Journal, to_step: int) -> _Cut | None:
    """Just before the first step past `to_step`, or before the changing call that holds it."""
    changing: dict[int, int] = {}
    for position, event, stands in journal.history():
        match event if stands else None:
            case Replied(step=step) if step > to_step:
                if changing:
                    return _cut(journal, min(changing.values()) - 1)
                return _Cut(position, to_step)
            case CallStarted(tracked=True, call=call, step=step):
                changing[call] = step
            case CallFinished(call=call):
                changing.pop(call, None)
    return None


def _effects_since(journal: Journal, since: int) -> tuple[list[FileChange], list[str]]:
    changes: list[FileChange] = []
    lasting = set()
    for position, event, stands in journal.history():
        if stands and position >= since and isinstance(event, CallFinished):
            changes += event.changes
            if event.name in _LASTING and event.status in ("ok", "unknown"):
                lasting.add(event.name)
    return changes, sorted(lasting)
