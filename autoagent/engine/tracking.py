"""The snapshots around an outermost changing call, which let undo take it back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.events import ROOT, HostRequested
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.engine.frame import Frame
from autoagent.engine.planted import disarm_after_stop, disarm_git, warn_of_git
from autoagent.engine.run import Run
from autoagent.engine.stray_placeholders import point_out_placeholders
from autoagent.journal.heartbeat import heartbeat
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.ranks import Rank, rank_of
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name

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
            disarm_after_stop(run)
            raise
        except Halt as halt:
            disarm_after_stop(run)
            # The call stays open, so no other frame may move the snapshot that will close it.
            run.threads.stop(halt)
            raise


def changes_made(run: Run) -> list[FileChange]:
    sandbox = run.services.get(Sandbox)
    sandbox.had_background()
    run.services.get(Workspace).secret_files.end_of_call()
    with halt_on_error():
        changes = run.tracker.changes(all_ended=sandbox.is_idle)
        if disarm_git(run, changes):
            changes = run.tracker.changes()
        return [*_without_users_secrets(run, changes), *sandbox.take_git_changes()]


def _without_users_secrets(run: Run, changes: list[FileChange]) -> list[FileChange]:
    """The guard keeps code from a `.env` of the user's, so a change to one is the user's too."""
    named = [c for c in changes if c.after and is_secret_name(c.path.rpartition("/")[2])]
    if not (named and run.services.get(Sandbox).has_guard):
        return changes
    workspace = run.services.get(Workspace)
    # One in a new folder may have come with a clone.
    new = {change.path for change in changes if not change.before}
    theirs = {
        change.path
        for change in named
        if change.path.rpartition("/")[0] not in new
        and workspace.secret_files.hides(workspace.root / unescape_name(change.path))
    }
    return [change for change in changes if change.path not in theirs]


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
            if disarm_git(run, changes):
                changes = [*changes, *run.tracker.before(claim=True)]
            return [*_without_users_secrets(run, changes), *sandbox.take_git_changes()]
    finally:
        run.changing.release()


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
        point_out_placeholders(frame, changes)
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
