"""Putting the workspace back, and the run with it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from posixpath import normpath

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.events import (
    CallFinished,
    CallStarted,
    Replied,
    RunStarted,
)
from autoagent.core.home import Home
from autoagent.core.services import Services
from autoagent.core.text import one_line
from autoagent.engine.recorder import Recorder
from autoagent.journal.runs import locked
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.runs import undo_marks
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.recovery import close_killed_work, remove_spare_copies
from autoagent.runs.revert import Undo, revert
from autoagent.runs.selection import is_within, select
from autoagent.runs.undo_marks import refuse_if_half_undone
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import remove_copies


def undo(
    folder: Path,
    to_step: int,
    force: bool,
    environment: Environment,
    home: Home,
    workspace: Path | None,
    *,
    with_message: bool = False,
    only: Sequence[str] = (),
) -> Undo:
    """With `with_message`, what the user said to start the first undone step goes too."""
    with ExitStack() as held:
        held.enter_context(locked(folder))
        journal = held.enter_context(Journal(folder))
        recorder = Recorder(journal, environment, lambda _: None)
        state = recorder.state
        if not 0 <= to_step <= state.steps:
            raise UsageError(f"--to-step must be from 0 to {state.steps}, the run's last step.")
        if not state.has_begun:
            remove_copies(folder)
            if only:
                raise AutoagentError(f"Run {folder.name} has not begun.")
            return Undo(0)
        refuse_other_workspace(state.started, workspace)
        users = held.enter_context(closing(Services(state.started.settings, environment, home)))
        remove_spare_copies(recorder)
        if not only:
            refuse_if_half_undone(folder, to_step)
        with _retry_advised():
            later = []
            if only or to_step < state.steps:
                later = close_killed_work(recorder, home)  # Only then are all its files known.
            done, since = _cut(recorder.journal, to_step)
            if only:
                done.only = select(only, users.get(Snapshots).root, journal)
                refuse_if_half_undone(folder, to_step, done.only)
            elif since is not None and with_message:
                starts = (p for p, event, _ in journal.history() if isinstance(event, RunStarted))
                since = max(position for position in starts if position < since) + 1
            done.changed_later = [path for path in later if not only or is_within(path, done.only)]
            if since is not None:
                mark = partial(undo_marks.mark, folder, done.to_step, done.only)
                revert(recorder, users, done, since, force, mark)
        undo_marks.unmark(folder)
        if not only:  # Also with nothing to revert: an earlier undo may have died here.
            users.get(Memories).forget_run(folder.name, after_step=done.to_step)
        return done


@contextmanager
def _retry_advised() -> Iterator[None]:
    try:
        yield
    except Halt as halt:
        raise AutoagentError(f"{halt.reason} Then undo again.") from halt


def recover(folder: Path, file: str, step: int, home: Home) -> Iterator[bytes]:
    """A file's content just before a step of the run changed it, even if that step was undone."""
    with Journal(folder) as journal:
        started, results = journal.last(RunStarted), journal.find(CallFinished)
    versions = {
        result.step: change.before
        for result in reversed(results)
        for change in (*result.changes, *result.later_changes)
        if change.path == normpath(file) and change.before and change.before.kind == "file"
    }
    if not started or step not in versions:
        steps = one_line(", ".join(map(str, sorted(versions))), 200) or "none"
        raise UsageError(f'Step {step} did not replace "{file}". The steps that did: {steps}.')
    blobs = Snapshots(started.settings, home).blobs
    if not blobs.holds(versions[step].digest):
        raise AutoagentError(f'No snapshot holds "{file}" as it was before step {step}.')
    return blobs.parts(versions[step].digest)


def _cut(journal: Journal, to_step: int) -> tuple[Undo, int | None]:
    """Where the run will stand, and the position of the first event that will not, if any.

    That is the first step past `to_step`, or the step whose changing call holds it.
    """
    changing: dict[int, int] = {}
    last = 0
    for position, event, stands in journal.history():
        match event if stands else None:
            case Replied(step=step) if step <= to_step:
                last = step
            case Replied() if changing:
                outer = min(changing.values())
                done, since = _cut(journal, outer - 1)
                return Undo(done.to_step, done.inside or outer), since
            case Replied():
                return Undo(last), position
            case CallStarted(tracked=True, call=call, step=step):
                changing[call] = step
            case CallFinished(call=call):
                changing.pop(call, None)
    return Undo(last), None
