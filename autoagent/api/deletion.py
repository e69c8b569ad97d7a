"""Deleting runs, and the snapshot contents that no other run needs."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.events import CallFinished, RunStarted
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.journal.runs import locked, run_folders
from autoagent.journal.snapshots import Snapshots
from autoagent.journal.store import Journal
from autoagent.memory.longterm import Memories


def delete(folders: Sequence[Path], environment: Environment, home: Home) -> int:
    """Returns the bytes freed."""
    freed = 0
    workspaces: dict[str, Settings] = {}
    for folder in folders:
        with locked(folder):
            # A damaged run cannot name its workspace, but must still be deletable.
            with suppress(AutoagentError), Journal(folder) as journal:
                if started := journal.last(RunStarted):
                    workspaces[started.settings.workspace] = started.settings
                    with closing(Memories(started.settings, home, environment)) as memories:
                        memories.forget_run(folder.name)
            freed += sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            shutil.rmtree(folder)
    return freed + sum(_collect(settings, home) for settings in workspaces.values())


def _collect(settings: Settings, home: Home) -> int:
    snapshots, needed = Snapshots(settings, home), set[str]()
    with ExitStack() as held:
        try:
            for folder in run_folders(home, Path(settings.workspace)):
                held.enter_context(locked(folder))
                with Journal(folder) as journal, closing(snapshots.tracker(folder)) as tracker:
                    changes = (c for event in journal.find(CallFinished) for c in event.changes)
                    needed |= {
                        state.digest for c in changes for state in (c.before, c.after) if state
                    }
                    needed |= tracker.digests()
        except AutoagentError:
            return 0  # A run is at work or unreadable, so what it needs is unknown.
        return snapshots.collect(needed)
