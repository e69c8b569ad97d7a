"""The snapshots around an outermost changing call, which let undo take it back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autoagent.core.decoding import escape_name
from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.events import CHECK_CALL, ROOT, CallFinished, CallStarted, HostRequested
from autoagent.core.records import FileChange
from autoagent.engine.commits import commits_of, commits_of_user
from autoagent.engine.frame import Frame
from autoagent.engine.instructing import give_for_paths, paths_in
from autoagent.engine.recorder import Recorder
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.run import Run
from autoagent.engine.stray_placeholders import point_out_placeholders
from autoagent.journal.heartbeat import heartbeat
from autoagent.workplace.git_warnings import git_warnings
from autoagent.workplace.own_writes import OwnWrites
from autoagent.workplace.place import TrackedWorkplace
from autoagent.workspace.disk import SavedError

# The arguments that tell which folder the agent works in.
_IS_PATH, _NAMES_PATHS = ("file", "directory"), ("command_line", "code")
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
            place.services.get(OwnWrites).close()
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


def as_call(
    run: Run, name: str, args: dict[str, str | None], act: Callable[[], tuple[bool, str]]
) -> tuple[bool, str]:
    """Record as a call, for undo, what the run itself does to its files."""
    place, is_check = run.workplace, name == CHECK_CALL
    with tracking(run, place):
        guarded = is_check and place.guards_protected
        started = _start_own(run.recorder, name, args, guarded=guarded)
        if not is_check:
            place.workspace.own_paths.lose_sight()
        passed, output = act()
        with halt_on_error():
            changes = place.end_call(was_confined=is_check)
        _finish_own(
            run.recorder,
            place,
            started,
            output if not is_check else "It passed." if passed else "It failed.",
            changes,
        )
    for warning in git_warnings(place, changes):
        run.recorder.tell_user(warning)
    return passed, output


def close_workplace(run: Run) -> None:
    """At the end, however it came: record what the calls that were cut off have left."""
    place = run.workplace
    close_open_calls(run.recorder, place.tracker, place)
    # In a copy, what no event names would never reach the user.
    if place.copy:
        record_background(run.recorder, place, place.last_changes())
    else:
        place.abandon_background()


def record_background(
    recorder: Recorder, place: TrackedWorkplace, changes: Sequence[FileChange]
) -> None:
    if changes:
        started = _start_own(recorder, "background", {}, guarded=False)
        _finish_own(recorder, place, started, "Background processes have written these.", changes)


def _start_own(
    recorder: Recorder, name: str, args: dict[str, str | None], *, guarded: bool
) -> CallStarted:
    with recorder.lock:
        started = CallStarted(
            step=recorder.state.steps,
            call=recorder.state.last_call + 1,
            name=name,
            args=args,
            from_code=True,
            tracked=True,
            guarded=guarded,
        )
        recorder.record(started)
    return started


def _finish_own(
    recorder: Recorder,
    place: TrackedWorkplace,
    started: CallStarted,
    text: str,
    changes: Sequence[FileChange],
) -> None:
    recorder.record(
        CallFinished(
            **started.model_dump(include={"step", "call", "name", "from_code"}),
            status="ok",
            text=text,
            changes=tuple(changes),
            commits=commits_of(recorder.state, place.tracker, changes, place.services),
            users_commits=commits_of_user(place.tracker, changes, place.services),
        )
    )


def changes_seen(frame: Frame, *, tracked: bool, was_confined: bool) -> list[FileChange]:
    """After a call that takes no snapshot, that is what background processes have written."""
    if not (place := tracked_workplace(frame)):
        return []
    with halt_on_error():
        if tracked:
            return place.end_call(was_confined=was_confined)
        return place.background_changes(is_last_look=frame.id == ROOT and bool(frame.ending))


def saved_by_user(error: BaseException | None) -> list[str]:
    """The paths that a command which ended so has left alone, because the user saved them."""
    while error:
        if isinstance(error, SavedError):
            return [escape_name(str(path)) for path in error.paths]
        error = error.__cause__ or error.__context__
    return []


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
        named = (w for n in _NAMES_PATHS for w in paths_in(str(args.get(n, ""))[:_LOOKED_AT]))
        places = [*named, *(str(args[n]) for n in _IS_PATH if n in args), *files]
        give_for_paths(frame, places, written=files)
