"""After a call: what code may have left for the user's own git to run."""

from collections.abc import Sequence
from contextlib import suppress

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.engine.lfs_hook import warn_of_missing_lfs_hook
from autoagent.engine.run import Run
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.planted import disarm
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.git_files import is_run_by_git
from autoagent.workspace.git_state import is_git_state


def warn_of_git(run: Run, changes: Sequence[FileChange]) -> None:
    warn_of_missing_lfs_hook(run, changes)
    files = (c.path for c in changes if c.after and c.after.kind != "folder")
    paths = [path for path in files if is_run_by_git(path) and not is_git_state(path)]
    # Only unconfined code can have planted them.
    if paths and run.services.get(Sandbox).method is None:
        run.recorder.tell_user(f"Look at these before you use git here: {', '.join(paths[:10])}")


def disarm_git(run: Run, changes: Sequence[FileChange]) -> bool:
    """Returns whether a file was changed."""
    sandbox, home = run.services.get(Sandbox), run.services.get(Home)
    if not (changes and sandbox.has_run_code and sandbox.method):
        return False
    snapshots, state = run.services.get(Snapshots), home.root.resolve()
    rescue = home.root / "rescued" / f"{run.id}-step-{run.state.steps}"
    try:
        names = disarm(
            snapshots, changes, run.tracker.git_pointers, sandbox.keeps_from_code, state, rescue
        )
    except OSError as error:
        raise AutoagentError(
            f"Look at {error.filename} before you use git here. Git may run what it names, and "
            f"that could not be taken out: {error.strerror}."
        ) from error
    if names:
        said = (
            f"What git would run later, outside the sandbox, was taken out of {listed(names, 5)}."
        )
        run.recorder.tell_user(f"{said} It is kept in {rescue}.")
        run.news.append(said)
    return bool(names)


def disarm_after_stop(run: Run) -> None:
    with suppress(AutoagentError):
        if run.services.get(Sandbox).has_run_code:
            disarm_git(run, run.tracker.changes())
