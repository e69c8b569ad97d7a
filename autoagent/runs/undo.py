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
    Applied,
    CallFinished,
    CallStarted,
    Copied,
    Event,
    Replied,
    RunStarted,
    Undone,
)
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.services import Services
from autoagent.core.text import one_line
from autoagent.engine.recorder import Recorder
from autoagent.journal.runs import locked
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.runs import partial_undo, undo_marks
from autoagent.runs.ledger import Entry, Ledger
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.recovery import close_killed_work
from autoagent.runs.selection import is_within, select
from autoagent.runs.take_back import TakeBack
from autoagent.runs.undo_marks import refuse_if_half_undone
from autoagent.snapshots.kept_commits import Keeper, KeptCommit, described
from autoagent.snapshots.repositories import is_git_folder
from autoagent.snapshots.restore import Restored, restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Copy, remove_copies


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
    dropped: list[str] = field(default_factory=list)
    """Paths whose changes had been waiting in the run's copy."""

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
        if not state.has_begun:
            if only:
                raise AutoagentError(f"Run {folder.name} has not begun.")
            return Undo(0)
        users = held.enter_context(closing(Services(state.started.settings, environment, home)))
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
                _revert(recorder, users, done, since, force, mark)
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


def take_back_attempt(recorder: Recorder, users: Services, copy: Copied) -> None:
    """Take out of the user's folder what an attempt's copy gave it, so that another's can go in."""
    ledger = Ledger(recorder.journal)
    back = TakeBack(recorder, users, ledger, ledger.in_copy(copy), 0)
    snapshots, changes = users.get(Snapshots), [*back.files(), *back.refs(is_partial=False)]
    keeper = Keeper(snapshots, changes, keeps_own=True)
    rescue = _rescue_folder(recorder, users.get(Home))
    try:
        restore(snapshots, changes, force=False, rescue=rescue, begin=keeper.hold)
    except AutoagentError as error:
        cause = str(error).partition(" Add --force")[0]
        raise AutoagentError(
            f"The attempt that was applied must come out first. {cause}"
        ) from error
    if lines := list(described(keeper.settle())):
        recorder.tell_user("\n".join(lines))


def _rescue_folder(recorder: Recorder, home: Home) -> Path:
    """Outside the run's folder, so that deleting the run keeps the user's edits."""
    run = recorder.journal.folder.name
    return home.folder("rescued") / f"{run}-at-{datetime.now():%Y%m%d-%H%M%S}"


def _revert(
    recorder: Recorder,
    users: Services,
    done: Undo,
    since: int,
    force: bool,
    mark: Callable[[], None],
) -> None:
    journal, snapshots = recorder.journal, users.get(Snapshots)
    ledger, events = Ledger(journal), [e for at, e in partial_undo.standing(journal) if at >= since]
    entries = [entry for entry in ledger.entries if entry.position >= since]
    later = [c for e in events if isinstance(e, CallFinished) for c in e.later_changes]
    if done.only:
        chosen = {
            c.path for c in partial_undo.choose([e.change for e in entries], done.only, snapshots)
        }
        entries = [entry for entry in entries if entry.change.path in chosen]
        later = [change for change in later if is_within(change.path, done.only)]
    else:
        done.lasting = sorted({e.name for e in events if isinstance(e, CallStarted) and e.lasting})
    back = TakeBack(recorder, users, ledger, entries, since)
    refs = back.refs(is_partial=bool(done.only))
    _restore(recorder, users, done, [*back.files(), *refs], later, since, force, mark, bool(refs))
    records: list[Event] = [
        *back.record(refs),
        *_revert_in_copy(recorder, users, ledger, done, entries),
    ]
    if done.only:
        lost = set(done.restored.not_restored)
        paths = {e.change.path for e in entries if not is_within(e.change.path, lost)}
        records[:0] = partial_undo.record_of(journal, recorder.state, paths, done.to_step, since)
    else:
        records[:0] = [
            Undone(to_step=done.to_step, since=since),
            *partial_undo.outlasting(journal, since),
        ]
    if records:
        recorder.record(*records)
    waiting = recorder.state.delivery.copy
    remove_copies(journal.folder, but=[waiting.name] if waiting else [])


def _restore(
    recorder: Recorder,
    users: Services,
    done: Undo,
    changes: Sequence[FileChange],
    later: Sequence[FileChange],
    since: int,
    force: bool,
    mark: Callable[[], None],
    keeps_own: bool,
) -> None:
    """In the user's folder and repository."""
    snapshots, rescue = users.get(Snapshots), _rescue_folder(recorder, users.get(Home))
    with closing(snapshots.tracker(recorder.journal.folder)) as tracker:
        if any(".git" in change.path for change in changes) and not keeps_own:
            tracker.before(must_keep=False)  # Finds what git has pruned since the last step.
        pruned = tracker.pruned()
    began = next(event.time for at, event, _ in recorder.journal.history() if at >= since)
    keeper = Keeper(snapshots, changes, began, keeps_own=keeps_own)

    def begin() -> None:
        mark()
        keeper.hold()

    try:
        done.restored = restore(
            snapshots, changes, force=force, rescue=rescue, pruned=pruned, later=later, begin=begin
        )
    except AutoagentError as error:
        if rescue.exists():
            raise AutoagentError(f"{error} The copies made so far are in {rescue}.") from error
        raise
    done.kept_commits = keeper.settle()
    done.rescue = rescue if done.restored.rescued else None


def _revert_in_copy(
    recorder: Recorder, users: Services, ledger: Ledger, done: Undo, entries: Sequence[Entry]
) -> list[Event]:
    """In the copy that waits, if there is one. With nothing left in it, it goes."""
    if not (copied := ledger.delivery.copy):
        return []
    copy = Copy(recorder.journal.folder, users.get(Snapshots).root, copied)
    undone, own = set(entries), ledger.in_copy(copied)
    done.dropped = sorted({e.change.path for e in ledger.waiting() if e in undone})
    if undone.issuperset(own):
        return [Applied(copy_name=copied.name, is_whole=True)]
    if copy.exists:
        changes = [entry.change for entry in own if entry in undone]
        restored = restore(
            copy.snapshots(users.get(Home)), changes, force=True, rescue=copy.folder / "unwanted"
        )
        done.restored.not_restored += restored.not_restored
    return []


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
