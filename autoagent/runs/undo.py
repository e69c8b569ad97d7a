"""Putting the workspace back, and the run with it."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from posixpath import normpath

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.events import (
    CallFinished,
    CallStarted,
    FilesUndone,
    Redone,
    Replied,
    RunStarted,
    Undone,
)
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.text import listed, one_line
from autoagent.engine.recorder import Recorder
from autoagent.engine.recovery import close_open_calls
from autoagent.journal.runs import locked
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.runs import partial_undo, undo_marks
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.selection import is_within, select
from autoagent.runs.undo_marks import refuse_if_half_undone
from autoagent.snapshots.kept_commits import Keeper, KeptCommit, described
from autoagent.snapshots.repositories import is_git_folder, without_shared_moves
from autoagent.snapshots.restore import Restored, restore
from autoagent.snapshots.store import Snapshots


@dataclass
class Undo:
    to_step: int
    """The last step that stands."""
    inside: int | None = None
    """The step that is undone whole, because the one asked for lay inside its changing call."""
    restored: Restored = field(default_factory=Restored)
    rescue: Path | None = None
    """The folder that holds the copies, if any were made."""
    lasting: list[str] = field(default_factory=list)
    """Commands among the undone steps whose effects lie outside the workspace."""
    changed_later: list[str] = field(default_factory=list)
    """Paths that changed after the run was killed, and were left."""
    kept_commits: list[KeptCommit] = field(default_factory=list)
    """Those that the undo left on no branch."""
    only: list[str] = field(default_factory=list)
    """If there are any, just these files and folders went back, and every step stands."""

    def about_commits(self) -> list[str]:
        """Lines that say how to reach the commits that are no longer where they were."""
        moved = [self.rescue / name for name in self.restored.rescued] if self.rescue else []
        return [
            *described(self.kept_commits),
            *(
                "A repository that the run made is kept whole. To see its commits: "
                f"git --git-dir={shlex.quote(str(folder))} --work-tree=. log --all"
                for folder in moved
                if is_git_folder(folder)
            ),
        ]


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
        if state.has_begun:
            refuse_other_workspace(state.started, workspace)
        if only:
            return _undo_only(recorder, to_step, only, home, force)
        refuse_if_half_undone(folder, to_step)
        done, since = _cut(journal, to_step)
        if since is not None and with_message:
            starts = (p for p, event, _ in journal.history() if isinstance(event, RunStarted))
            since = max(position for position in starts if position < since) + 1
        if since is not None:
            with _retry_advised():
                mark = partial(undo_marks.mark, folder, done.to_step, ())
                _revert(recorder, done, since, home, force=force, mark=mark)
        undo_marks.unmark(folder)
        if state.has_begun:  # Also with nothing to revert: an earlier undo may have died here.
            with closing(Memories(state.started.settings, home, environment)) as memories:
                memories.forget_run(folder.name, after_step=done.to_step)
        return done


def _undo_only(
    recorder: Recorder, to_step: int, only: Sequence[str], home: Home, force: bool
) -> Undo:
    journal, folder = recorder.journal, recorder.journal.folder
    if not recorder.state.has_begun:
        raise AutoagentError(f"Run {folder.name} has not begun.")
    snapshots = Snapshots(recorder.state.started.settings, home)
    done, since = _cut(journal, to_step)
    with _retry_advised():
        with closing(snapshots.tracker(folder)) as tracker:
            later = close_open_calls(
                recorder, tracker
            )  # Only then are a killed call's files known.
        done.only = select(only, snapshots.root, journal)
        refuse_if_half_undone(folder, to_step, done.only)
        if since is not None:
            mark = partial(undo_marks.mark, folder, done.to_step, done.only)
            _revert(recorder, done, since, home, force=force, mark=mark)
    done.changed_later = [path for path in later if is_within(path, done.only)]
    undo_marks.unmark(folder)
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


def undo_attempt(recorder: Recorder, to_step: int, home: Home) -> Undo:
    """Take back the steps of a run that is at work, and leave the user's own edits."""
    done, since = _cut(recorder.journal, to_step)
    if since is not None:
        _revert(recorder, done, since, home, force=True, keep_edits=True)
        recorder.reload()
    return done


def redo_attempt(recorder: Recorder, number: int, span: range, home: Home) -> None:
    """Put back an attempt that was undone, from the files that it began with."""
    events = ((at, event) for at, event, _ in recorder.journal.history() if at in span)
    changes = [change for _, change in partial_undo.changes_in_force(events)]
    mirrored = [FileChange(path=c.path, before=c.after, after=c.before) for c in reversed(changes)]
    snapshots = Snapshots(recorder.state.started.settings, home)
    rescue = _rescue_folder(recorder, home)
    keeper = Keeper(snapshots, mirrored)
    restored = restore(
        snapshots, mirrored, force=True, keep_edits=True, rescue=rescue, begin=keeper.hold
    )
    if lines := list(described(keeper.settle())):
        recorder.tell_user("\n".join(lines))
    if lost := restored.not_restored:
        raise AutoagentError(f"Attempt {number} cannot be put back whole: {listed(lost, 5)}.")
    later = (e for _, e, _ in recorder.journal.history(span.stop) if isinstance(e, FilesUndone))
    if back := sorted(
        {path for event in later for path in event.paths} & {c.path for c in changes}
    ):
        recorder.tell_user(f"You had undone {listed(back, 5)}, which attempt {number} brings back.")
    recorder.record(Redone(attempt=number, since=span.start))
    recorder.reload()


def _rescue_folder(recorder: Recorder, home: Home) -> Path:
    """Outside the run's folder, so that deleting the run keeps the user's edits."""
    run = recorder.journal.folder.name
    return home.folder("rescued") / f"{run}-at-{datetime.now():%Y%m%d-%H%M%S}"


def _revert(
    recorder: Recorder,
    done: Undo,
    since: int,
    home: Home,
    *,
    force: bool,
    keep_edits: bool = False,
    mark: Callable[[], None] = lambda: None,
) -> None:
    folder = recorder.journal.folder
    snapshots = Snapshots(recorder.state.started.settings, home)
    with closing(snapshots.tracker(folder)) as tracker:
        done.changed_later = close_open_calls(recorder, tracker)
        changes, later, done.lasting = _effects_since(recorder.journal, since)
        if done.only:
            changes, done.lasting = partial_undo.choose(changes, done.only, snapshots), []
            later = [change for change in later if is_within(change.path, done.only)]
        if any(".git" in change.path for change in changes):
            tracker.before(must_keep=False)  # Finds what git has pruned since the last step.
        pruned = tracker.pruned()
    rescue = _rescue_folder(recorder, home)
    changes = without_shared_moves(snapshots.root, changes) if keep_edits else changes
    began = next(event.time for at, event, _ in recorder.journal.history() if at >= since)
    keeper = Keeper(snapshots, changes, began)

    def begin() -> None:
        mark()
        keeper.hold()

    try:
        done.restored = restore(
            snapshots,
            changes,
            force=force,
            keep_edits=keep_edits,
            rescue=rescue,
            pruned=pruned,
            later=later,
            begin=begin,
        )
    except AutoagentError as error:
        if rescue.exists():
            raise AutoagentError(f"{error} The copies made so far are in {rescue}.") from error
        raise
    done.kept_commits = keeper.settle()
    done.rescue = rescue if done.restored.rescued else None
    journal = recorder.journal
    if done.only:
        lost = set(done.restored.not_restored)
        paths = {change.path for change in changes if not is_within(change.path, lost)}
        events = partial_undo.record_of(journal, recorder.state, paths, done.to_step, since)
    else:
        events = [
            Undone(to_step=done.to_step, since=since),
            *partial_undo.outlasting(journal, since),
        ]
    if events:
        recorder.record(*events)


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


def _effects_since(
    journal: Journal, since: int
) -> tuple[list[FileChange], list[FileChange], list[str]]:
    events = [(at, event) for at, event in partial_undo.standing(journal) if at >= since]
    changes = [change for _, change in partial_undo.changes_in_force(events)]
    later = [c for _, e in events if isinstance(e, CallFinished) for c in e.later_changes]
    lasting = {e.name for _, e in events if isinstance(e, CallStarted) and e.lasting}
    return changes, later, sorted(lasting)
