"""The snapshots around an outermost changing call, which let undo take it back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.records import FileChange
from autoagent.core.text import one_line
from autoagent.engine.frame import Frame
from autoagent.engine.run import Run
from autoagent.journal.heartbeat import heartbeat
from autoagent.workspace.git_files import is_run_by_git


@contextmanager
def tracking(run: Run) -> Iterator[None]:
    """Take the snapshot that `changes_made` compares with. Record the call inside the block."""
    with run.changing:
        run.checkpoint()
        try:
            with halt_on_error():
                run.tracker.before()
                _warn_of_lost_files(run)
            with heartbeat(run.recorder.journal.folder):
                yield
        except Halt as halt:
            # The call stays open, so no other frame may move the snapshot that will close it.
            run.threads.stop(halt)
            raise


def changes_made(run: Run) -> list[FileChange]:
    with halt_on_error():
        return run.tracker.changes()


def warn_of_git(run: Run, changes: Sequence[FileChange]) -> None:
    files = (change.path for change in changes if change.after and change.after.kind != "folder")
    if paths := [path for path in files if is_run_by_git(path) and not path.endswith(".sample")]:
        run.recorder.tell_user(f"Look at these before you use git here: {', '.join(paths[:10])}")


def _warn_of_lost_files(run: Run) -> None:
    if run.tracker.is_short_of_room():
        run.recorder.tell_user(
            "The disk that holds the snapshots is nearly full, and the run will stop if they no "
            "longer fit. `autoagent delete --older-than DAYS` frees those of old runs."
        )
    if paths := run.tracker.not_undoable():
        names = one_line(", ".join(paths), 200)
        run.recorder.tell_user(f"Too large or unreadable, so undo cannot bring them back: {names}")


def changes_between(frame: Frame) -> list[FileChange]:
    """What background processes wrote, as seen after a call that takes no snapshot."""
    return []


def changes_seen(frame: Frame, *, tracked: bool) -> list[FileChange]:
    return changes_made(frame.run) if tracked else changes_between(frame)


def after_call(
    frame: Frame, args: Mapping[str, Any], changes: Sequence[FileChange], *, from_code: bool
) -> None:
    """Say what a recorded call brought to light."""
    warn_of_git(frame.run, changes)
