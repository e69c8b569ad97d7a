"""The snapshots around an outermost changing call, which let undo take it back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.events import ROOT, HostRequested
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import one_line
from autoagent.engine.frame import Frame
from autoagent.engine.run import Run
from autoagent.journal.heartbeat import heartbeat
from autoagent.sandbox.confinement import Sandbox
from autoagent.workspace.git_files import is_run_by_git
from autoagent.workspace.git_state import is_git_state
from autoagent.workspace.instructions import Instructions

# The arguments that tell which folder the agent works in.
_IS_PATH, _NAMES_PATHS = ("file", "directory"), ("command_line", "code")
_WORD = re.compile(r"[\w./@-]+")
_LOOKED_AT = 2_000


@contextmanager
def tracking(run: Run) -> Iterator[None]:
    """Take the snapshot that `changes_made` compares with. Record the call inside the block."""
    with run.changing:
        run.checkpoint()
        try:
            with halt_on_error():
                run.tracker.before(claim=run.services.get(Sandbox).had_background())
                _warn_of_lost_files(run)
            with heartbeat(run.recorder.journal.folder):
                yield
        except Halt as halt:
            # The call stays open, so no other frame may move the snapshot that will close it.
            run.threads.stop(halt)
            raise


def changes_made(run: Run) -> list[FileChange]:
    sandbox = run.services.get(Sandbox)
    sandbox.had_background()
    with halt_on_error():
        return [*run.tracker.changes(all_ended=sandbox.is_idle), *sandbox.take_git_changes()]


def changes_seen(frame: Frame, *, tracked: bool) -> list[FileChange]:
    """After a call that takes no snapshot, that is what background processes have written."""
    run, sandbox = frame.run, frame.run.services.get(Sandbox)
    if tracked:
        return changes_made(run)
    # While another call holds the lock, the changes are that call's.
    if not run.changing.acquire(blocking=False):
        return []
    try:
        if frame.id == ROOT and frame.ending:
            sandbox.end_background()  # So that nothing is written after the last look.
        if not sandbox.had_background():
            return []
        with halt_on_error():
            return [*run.tracker.before(claim=True), *sandbox.take_git_changes()]
    finally:
        run.changing.release()


def warn_of_git(run: Run, changes: Sequence[FileChange]) -> None:
    risky = (path for path in _files(changes) if is_run_by_git(path) and not is_git_state(path))
    if paths := [path for path in risky if not path.endswith(".sample")]:
        run.recorder.tell_user(f"Look at these before you use git here: {', '.join(paths[:10])}")


def _files(changes: Sequence[FileChange]) -> list[str]:
    return [change.path for change in changes if change.after and change.after.kind != "folder"]


def after_call(
    frame: Frame, args: Mapping[str, Any], changes: Sequence[FileChange], *, from_code: bool
) -> None:
    """Say what a recorded call brought to light."""
    run, files = frame.run, _files(changes)
    warn_of_git(run, changes)
    for host, allowed in run.services.get(Sandbox).network.take_new_hosts():
        run.recorder.record(HostRequested(frame=frame.id, host=host, allowed=allowed))
    if not (from_code or frame.state.outcome):
        # A file that the call wrote is the agent's own words.
        written = {path for path in files if path.endswith(".md")}
        named = (w for n in _NAMES_PATHS for w in _WORD.findall(str(args.get(n, ""))[:_LOOKED_AT]))
        places = [*named, *(str(args[n]) for n in _IS_PATH if n in args), *files]
        guides = run.services.get(Instructions).new_guides(frame.id, places)
        if guides := [guide for guide in guides if guide.name not in written]:
            frame.tell("instructions", render("code.guides", guides=guides).strip())


def _warn_of_lost_files(run: Run) -> None:
    if run.tracker.is_short_of_room():
        run.recorder.tell_user(
            "The disk that holds the snapshots is nearly full, and the run will stop if they no "
            "longer fit. `autoagent delete --older-than DAYS` frees those of old runs."
        )
    if paths := run.tracker.not_undoable():
        names = one_line(", ".join(paths), 200)
        run.recorder.tell_user(f"Too large or unreadable, so undo cannot bring them back: {names}")
