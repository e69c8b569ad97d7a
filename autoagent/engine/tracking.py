"""The snapshots around an outermost changing call, which let undo take it back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.events import ROOT, HostRequested
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.engine.frame import Frame
from autoagent.engine.run import Run
from autoagent.engine.stray_placeholders import point_out_placeholders
from autoagent.journal.heartbeat import heartbeat
from autoagent.workplace.git_warnings import git_warnings
from autoagent.workplace.place import TrackedWorkplace
from autoagent.workspace.instructions import Instructions

# The arguments that tell which folder the agent works in.
_IS_PATH, _NAMES_PATHS = ("file", "directory"), ("command_line", "code")
_WORD = re.compile(r"[\w./@-]+")
_LOOKED_AT = 2_000


def tracked_workplace(frame: Frame) -> TrackedWorkplace | None:
    return frame.workplace if isinstance(frame.workplace, TrackedWorkplace) else None


@contextmanager
def tracking(run: Run, place: TrackedWorkplace) -> Iterator[None]:
    """Record the call, and what `place.end_call` says that it changed, inside the block."""
    with place.changing:
        run.checkpoint()
        try:
            with halt_on_error():
                place.begin_call()
            with heartbeat(run.recorder.journal.folder):
                yield
        except KeyboardInterrupt:
            place.abandon_call()
            raise
        except Halt as halt:
            place.abandon_call()
            # The call stays open, so no other frame may move the snapshot that will close it.
            run.threads.stop(halt)
            raise


def changes_seen(frame: Frame, *, tracked: bool, was_confined: bool) -> list[FileChange]:
    """After a call that takes no snapshot, that is what background processes have written."""
    if not (place := tracked_workplace(frame)):
        return []
    with halt_on_error():
        if tracked:
            return place.end_call(was_confined=was_confined)
        return place.background_changes(is_last_look=frame.id == ROOT and bool(frame.ending))


def _files(changes: Sequence[FileChange]) -> list[str]:
    return [change.path for change in changes if change.after and change.after.kind != "folder"]


def after_call(
    frame: Frame, args: Mapping[str, Any], changes: Sequence[FileChange], *, from_code: bool
) -> None:
    """Say what a recorded call brought to light."""
    run, place, files = frame.run, frame.workplace, _files(changes)
    for warning in git_warnings(place, changes):
        run.recorder.tell_user(warning)
    for host, allowed in place.sandbox.network.take_new_hosts():
        run.recorder.record(HostRequested(frame=frame.id, host=host, allowed=allowed))
    if not (from_code or frame.state.outcome):
        for news in place.take_news():
            frame.tell("guidance", news)
        point_out_placeholders(frame, changes)
        # A file that the call wrote is the agent's own words.
        written = {path for path in files if path.endswith(".md")}
        named = (w for n in _NAMES_PATHS for w in _WORD.findall(str(args.get(n, ""))[:_LOOKED_AT]))
        places = [*named, *(str(args[n]) for n in _IS_PATH if n in args), *files]
        guides = place.services.get(Instructions).new_guides(frame.id, places)
        if guides := [guide for guide in guides if guide.name not in written]:
            frame.tell("instructions", render("code.guides", guides=guides).strip())
