"""Deleting runs, and the snapshot contents that no other run needs."""

import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from autoagent.config.authorship import Authorship
from autoagent.config.provenance import keep_distrust
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Applying, CallFinished, Copied, RunStarted
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.engine.other_runs import forget_footprints
from autoagent.journal.held import strike_off
from autoagent.journal.runs import folders_in, idle, locked
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.runs.handover import keeping_place
from autoagent.runs.ledger import Ledger
from autoagent.snapshots.store import Snapshots, digests_of
from autoagent.workplace.copies import Copy, copy_folders, remove_copies
from autoagent.workplace.folder_merge import FolderMerge, unit_of


def is_waiting(folder: Path) -> bool:
    """Whether the run has work in a copy that it has not handed over."""
    with suppress(AutoagentError), Journal(folder) as journal:
        return bool(copy_folders(folder) and journal.last(Copied))
    return False


def keep_waiting_work(folder: Path, home: Home) -> Path | None:
    """Before the run is deleted. Returns the folder that then has its version of each file."""
    with locked(folder), Journal(folder) as journal:
        ledger, started = Ledger(journal), journal.last(RunStarted)
        kept = keeping_place(home, folder)
        if started and (copied := ledger.delivery.last_copy):
            copy = Copy(folder, Path(started.settings.workspace), copied)
            merge = FolderMerge(Snapshots(started.settings, home), copy.relocation)
            merge.keep_versions(
                (e.change for e in ledger.waiting() if unit_of(e.change.path) == e.change.path),
                kept,
            )
    return kept if kept.exists() else None


def delete(folders: Sequence[Path], environment: Environment, home: Home) -> int:
    """Returns the bytes freed."""
    freed = 0
    for folder in folders:
        with locked(folder):
            # On a full disk this may fail, and deleting is how the user makes room.
            with suppress(AutoagentError), closing(Authorship(home)) as authorship:
                authorship.keep(folder)
            # A damaged run cannot name its workspace, but must still be deletable.
            with suppress(AutoagentError), Journal(folder) as journal:
                if started := journal.last(RunStarted):
                    keep_distrust(journal, Path(started.settings.workspace), home)
                    with closing(Memories(started.settings, home, environment)) as memories:
                        memories.forget_run(folder.name)
            freed += _remove(folder)
        forget_footprints(folder.parent)
        strike_off(folder)
    return freed + sum(_collect(runs, home) for runs in {folder.parent for folder in folders})


def _remove(folder: Path) -> int:
    try:
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        remove_copies(folder)
        shutil.rmtree(folder)
    except OSError as error:
        raise AutoagentError(f"Cannot delete {folder}: {error.strerror}.") from error
    return size


def _collect(runs: Path, home: Home) -> int:
    """Frees nothing while a run of the workspace is at work or unreadable: it may need anything."""
    with suppress(AutoagentError), idle(runs):
        settings: Settings | None = None
        needed: set[str] = set()
        for folder in folders_in(runs):
            with Journal(folder) as journal:
                if started := journal.last(RunStarted):
                    settings = started.settings
                    needed |= _needed(journal, Snapshots(settings, home))
        if settings:
            return Snapshots(settings, home).collect(needed)
        if (snapshots := runs.with_name("snapshots")).exists():
            return _remove(snapshots)
    return 0


def _needed(journal: Journal, snapshots: Snapshots) -> set[str]:
    changes = [c for e in journal.find(CallFinished) for c in (*e.changes, *e.later_changes)]
    changes += [change for event in journal.find(Applying) for change in event.changes]
    digests = {d for c in changes for s in (c.before, c.after) if s for d in digests_of(s)}
    for folder in (journal.folder, *copy_folders(journal.folder)):
        with closing(snapshots.tracker(folder)) as tracker:
            digests |= tracker.digests()
    return digests
