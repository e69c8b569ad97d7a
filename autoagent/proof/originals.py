"""Throwaway copies of the workspace, on which to try what holds without the run's changes."""

import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import CommandError
from autoagent.core.records import FileState
from autoagent.engine.run import Run
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import fits_unasked, plan_copy
from autoagent.workplace.place import Workplace
from autoagent.workspace.disk import parent_of, replacing

TRIAL_SECONDS = 120
_TRIAL_SHARE = 0.1


def trial_seconds(run: Run) -> float:
    """How long a run of the check or of tests may take, if the user did not ask for it."""
    minutes = run.settings.max_minutes
    return minutes * 60 * _TRIAL_SHARE if minutes else TRIAL_SECONDS


def copy_of(run: Run, purpose: str) -> AbstractContextManager[Workplace]:
    """Always a new one: what a kill has left may be half changed. Raises `CommandError`."""
    name = f"{purpose}-{os.urandom(4).hex()}"
    return run.workplace.throwaway(run.recorder.journal.folder, name, run.checkpoint)


def quick_copy_of(run: Run, purpose: str) -> AbstractContextManager[Workplace]:
    """As `copy_of`, but only if that is quick, and commands work there as they do here."""
    place = run.workplace
    if run.settings.allow_write:
        raise CommandError("a copy may not write outside the workspace")
    planned = plan_copy(place.users, run.recorder.journal.folder, purpose, place.copy)
    if not fits_unasked(place.users, planned, run.checkpoint, ""):
        raise CommandError("the workspace is too large to copy, or its scripts name its path")
    return copy_of(run, purpose)


def put_files(run: Run, copy: Workplace, states: Mapping[str, FileState | None]) -> None:
    """Give a copy's paths these contents. No link is followed, as code may have made it."""
    root, blobs = copy.workspace.root, run.workplace.services.get(Snapshots).blobs
    for path, state in states.items():
        target = root / unescape_name(path)
        try:
            with suppress(FileNotFoundError), parent_of(root, target) as folder:
                shutil.rmtree(target.name, ignore_errors=True, dir_fd=folder)
                os.unlink(target.name, dir_fd=folder)
            if state and state.kind == "file":
                with replacing(root, target, state.mode) as file:
                    file.writelines(blobs.parts(state.digest))
            elif state and state.kind == "link":
                with parent_of(root, target, make=True) as folder:
                    os.symlink(unescape_name(state.digest), target.name, dir_fd=folder)
        except OSError as error:
            raise CommandError(f"{path} could not be put back: {error.strerror}") from error
