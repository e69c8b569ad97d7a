"""Reverting a run's changes wherever they are: in the user's folder, on a branch or in a copy."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from autoagent.core.errors import AutoagentError
from autoagent.core.events import (
    Applied,
    CallFinished,
    CallStarted,
    Copied,
    Event,
    Undone,
)
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.services import Services
from autoagent.core.text import listed
from autoagent.engine.recorder import Recorder
from autoagent.runs import partial_undo
from autoagent.runs.ledger import Entry, Ledger
from autoagent.runs.recovery import remove_spare_copies
from autoagent.runs.selection import is_within
from autoagent.runs.take_back import TakeBack
from autoagent.snapshots.kept_commits import Keeper, KeptCommit, described
from autoagent.snapshots.repositories import is_git_folder
from autoagent.snapshots.restore import EditedError, Restored, restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Copy
from autoagent.workspace.own_git import HEAD_LOG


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


def take_back_attempt(recorder: Recorder, users: Services, copy: Copied) -> None:
    """Take out of the user's folder what an attempt's copy gave it, so that another's can go in."""
    ledger = Ledger(recorder.journal)
    back = TakeBack(recorder, users, ledger, ledger.in_copy(copy), 0)
    snapshots, changes = users.get(Snapshots), [*back.files(), *back.refs(is_partial=False)]
    keeper = Keeper(snapshots, changes, keeps_own=True)
    rescue = _rescue_folder(recorder, users.get(Home))
    try:
        restore(snapshots, changes, force=False, rescue=rescue, begin=keeper.hold)
    except EditedError as error:
        raise AutoagentError(
            "Nothing was applied. The attempt that you have must come out first, and you have "
            f"edited its work since: {error.names}. Put those edits aside, and apply again."
        ) from error
    if lines := list(described(keeper.settle())):
        recorder.tell_user("\n".join(lines))


def _rescue_folder(recorder: Recorder, home: Home) -> Path:
    """Outside the run's folder, so that deleting the run keeps the user's edits."""
    run = recorder.journal.folder.name
    return home.folder("rescued") / f"{run}-at-{datetime.now():%Y%m%d-%H%M%S}"


def revert(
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
    if not force and any(entry.change.path == HEAD_LOG for entry in entries):
        _refuse_users_commits(events)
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
    remove_spare_copies(recorder)


def _refuse_users_commits(events: Sequence[Event]) -> None:
    results = (event for event in events if isinstance(event, CallFinished))
    if made := [f"{c[:10]} (step {e.step})" for e in results for c in e.users_commits]:
        raise AutoagentError(
            f"Nothing was undone, as you committed while the run used git: {listed(made, 5)}. "
            "Add --force to undo all the same; your commits are kept, and undo says where."
        )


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
            snapshots,
            changes,
            force=force,
            rescue=rescue,
            pruned=pruned,
            later=later,
            begin=begin,
            keeps_writers=True,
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
    done.dropped = sorted(
        {e.change.path for e in ledger.waiting() if e in undone and ".git/" not in e.change.path}
    )
    if undone.issuperset(own):
        return [Applied(copy_name=copied.name, is_whole=True)]
    if copy.exists:
        changes = [entry.change for entry in own if entry in undone]
        restored = restore(
            copy.snapshots(users.get(Home)), changes, force=True, rescue=copy.folder / "unwanted"
        )
        done.restored.not_restored += restored.not_restored
    return []
