"""The snapshots around an outermost changing call, which let undo take it back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from autoagent.core.errors import AutoagentError, Halt, halt_on_error
from autoagent.core.events import ROOT, HostRequested
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.engine.frame import Frame
from autoagent.engine.run import Run
from autoagent.journal.heartbeat import heartbeat
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.planted import disarm
from autoagent.snapshots.ranks import Rank, rank_of
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.git_files import is_run_by_git
from autoagent.workspace.git_state import is_git_state
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace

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
                _share_stock(run)
            with heartbeat(run.recorder.journal.folder):
                yield
        except KeyboardInterrupt:
            _disarm_after_stop(run)
            raise
        except Halt as halt:
            _disarm_after_stop(run)
            # The call stays open, so no other frame may move the snapshot that will close it.
            run.threads.stop(halt)
            raise


def changes_made(run: Run) -> list[FileChange]:
    sandbox = run.services.get(Sandbox)
    sandbox.had_background()
    run.services.get(Workspace).secret_files.end_of_call()
    with halt_on_error():
        changes = run.tracker.changes(all_ended=sandbox.is_idle)
        if _disarm(run, changes):
            changes = run.tracker.changes()
        return [*changes, *sandbox.take_git_changes()]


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
            changes = run.tracker.before(claim=True)
            if _disarm(run, changes):
                changes = [*changes, *run.tracker.before(claim=True)]
            return [*changes, *sandbox.take_git_changes()]
    finally:
        run.changing.release()


def warn_of_git(run: Run, changes: Sequence[FileChange]) -> None:
    """Only unconfined code can have planted them."""
    paths = [path for path in _files(changes) if is_run_by_git(path) and not is_git_state(path)]
    if paths and run.services.get(Sandbox).method is None:
        run.recorder.tell_user(f"Look at these before you use git here: {', '.join(paths[:10])}")


def _disarm(run: Run, changes: Sequence[FileChange]) -> bool:
    """Returns whether a file was changed."""
    sandbox, home = run.services.get(Sandbox), run.services.get(Home)
    if not (changes and sandbox.has_run_code and sandbox.method):
        return False
    snapshots, state = run.services.get(Snapshots), home.root.resolve()
    rescue = home.root / "rescued" / f"{run.id}-step-{run.state.steps}"
    try:
        names = disarm(snapshots, changes, sandbox.keeps_from_code, state, rescue)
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


def _disarm_after_stop(run: Run) -> None:
    with suppress(AutoagentError):
        if run.services.get(Sandbox).has_run_code:
            _disarm(run, run.tracker.changes())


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
        while run.news:
            frame.tell("guidance", run.news.pop(0))
        # A file that the call wrote is the agent's own words.
        written = {path for path in files if path.endswith(".md")}
        named = (w for n in _NAMES_PATHS for w in _WORD.findall(str(args.get(n, ""))[:_LOOKED_AT]))
        places = [*named, *(str(args[n]) for n in _IS_PATH if n in args), *files]
        guides = run.services.get(Instructions).new_guides(frame.id, places)
        if guides := [guide for guide in guides if guide.name not in written]:
            frame.tell("instructions", render("code.guides", guides=guides).strip())


def _share_stock(run: Run) -> None:
    """Give the workspace and the sandbox what the snapshot's walk has found."""
    workspace, large = run.services.get(Workspace), run.tracker.large_files
    workspace.keep_for_undo = large.keep
    workspace.secret_files.look_at(run.tracker.secret_files())
    own = (path for path in large.of_user() if rank_of(path) is Rank.OWN)
    run.services.get(Sandbox).large_files = [workspace.root / path for path in own]
    if run.tracker.is_short_of_room():
        run.recorder.tell_user(
            "The disk that holds the snapshots is nearly full, and the run will stop if they no "
            "longer fit. `autoagent delete --older-than DAYS` frees those of old runs."
        )
