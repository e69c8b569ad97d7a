"""The one gate: validate, policy, intent, act, bound the result, record."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from autoagent.core.commands import Command, Effect, Output
from autoagent.core.errors import (
    AutoagentError,
    CommandError,
    Halt,
    SilentFailureError,
    did_you_mean,
)
from autoagent.core.events import (
    CallFinished,
    CallStarted,
    CallStatus,
    Compared,
    Event,
    FrameEnded,
    Replied,
    Told,
)
from autoagent.core.links import addresses_in
from autoagent.core.prompts import render
from autoagent.core.secrets import in_texts
from autoagent.core.text import clip_middle, encodable, one_line
from autoagent.documents.bounds import watched_by
from autoagent.engine import results
from autoagent.engine.calls import FrameCall
from autoagent.engine.commits import GitWatch, commits_of, commits_of_user
from autoagent.engine.frame import Frame, Work
from autoagent.engine.hooks import Attempted, Elsewhere
from autoagent.engine.masking import masked
from autoagent.engine.outbound import Objection, given_by, objection_to
from autoagent.engine.policy import ALWAYS, Approval
from autoagent.engine.step_code import code_of, mark_of, put_back_before
from autoagent.engine.tracking import (
    after_call,
    changes_seen,
    saved_by_user,
    tracked_workplace,
    tracking,
)
from autoagent.sandbox.only_reading import NeedsMoreError

_RECORDED_ARGUMENT = 2_000
_FILES_WARNED_OF = 10


@dataclass
class _PendingCall:
    """One call on its way through the gate."""

    frame: Frame
    step: int
    name: str
    args: Mapping[str, Any]
    from_code: bool
    index: int = 0
    started: CallStarted | None = None
    call: FrameCall | None = None
    acted: Command | None = None
    """Its command, once that has run."""
    feedback: str | None = None
    seconds: float = 0.0
    drops_rest: str | None = None
    """Why the later calls of its reply must not run."""
    is_shown: bool = False
    """Code asked for it, but the result is for a model."""
    saved: Sequence[str] = ()
    """The paths that it left alone, because the user saved them meanwhile."""

    @property
    def for_code(self) -> bool:
        return self.from_code and not self.is_shown


def dispatch_next(work: Work, frame: Frame, replied: Replied) -> None:
    """Run the reply's first call that has no result, or go on with it after a resume."""
    step, earlier = replied.step, {result.status for result in frame.state.answered}
    index = len(frame.state.answered)
    # The recorded calls have their secrets masked. What runs is what was asked.
    call = frame.asked.get(step, replied.calls)[index]
    pending = _PendingCall(frame, step, call.name, call.args, from_code=False, index=index)
    waiting = [call.started for call in list(frame.run.state.calls.values())]
    pending.started = next((s for s in waiting if s.step == step), None)
    command = frame.run.registry.find(call.name)
    if call.problem:
        _finish(pending, "error", render("window.not_run", why=call.problem))
    elif frame.run.is_conversation and _has_new_task(frame):
        _finish(pending, "skipped", render("window.after_user"))
    elif "unknown" in earlier:
        _finish(pending, "skipped", render("window.after_unknown"))
    elif earlier - {"ok"} and command and command.finishes:
        _finish(pending, "skipped", render("window.after_failure"))
    else:
        _dispatch(work, pending)


def _has_new_task(frame: Frame) -> bool:
    """A message has come since the newest reply, with a resume."""
    return any(note.kind == "task" for note in frame.state.window.newest_notes)


def dispatch_for_code(
    work: Work, frame: Frame, step: int, name: str, args: Mapping[str, Any]
) -> object:
    status, output = _dispatch(work, _PendingCall(frame, step, name, args, from_code=True))
    if status != "ok":
        raise CommandError(frame.run.environment.redact(output.text))
    frame.warnings += output.warnings
    return next(v for v in (output.value, output.whole, output.text) if v is not None)


def dispatch_for_subtask(
    work: Work, frame: Frame, step: int, name: str, args: Mapping[str, Any]
) -> tuple[CallStatus, Output, int]:
    """The result as a model gets it, before masking, and the call's number."""
    pending = _PendingCall(frame, step, name, args, from_code=True, is_shown=True)
    return *_dispatch(work, pending), pending.started.call if pending.started else 0


def _dispatch(work: Work, pending: _PendingCall) -> tuple[CallStatus, Output]:
    frame, run = pending.frame, pending.frame.run
    run.checkpoint()
    if (command := run.registry.find(pending.name.strip())) is None:
        hint = did_you_mean(pending.name, (c.name for c in frame.commands), cutoff=0.3)
        name = one_line(pending.name, 80)
        return _finish(pending, "error", f'There is no command "{name}".{hint}')
    pending.name, command = command.name, command.called_with(pending.args)
    if reason := frame.refusal(command):
        return _finish(pending, "refused", f"{command.name} was refused. {reason}")
    try:
        arguments = command.bind(pending.args)
    except CommandError as error:
        return _finish(pending, "error", str(error))
    pending.args = command.spell(pending.args)
    acting = [value for name, value in pending.args.items() if name not in command.masked]
    if found := run.environment.secrets.placeholders_in(repr(acting)):
        return _finish(pending, "refused", render("notices.placeholder", placeholder=found[0]))
    is_outermost = command.changes_files and not (frame.tracked or frame.opened.read_only)
    place = tracked_workplace(frame) if is_outermost else None
    attempted = Attempted(command, pending.args, pending.from_code, tracked := bool(place))
    try:
        wishes = [hook.before_call(frame.scene, attempted) for hook in frame.hooks]
    except CommandError as error:
        return _finish(pending, "refused", str(error))

    pending.call = FrameCall(
        work, dispatch_for_code, dispatch_for_subtask, frame, pending.step, pending.for_code
    )
    run.privacy.catch_up()
    leak = None if pending.started else objection_to(pending.call, command, arguments)
    if leak and run.settings.continuous:
        run.recorder.tell_user(leak.notice)
        return _finish(pending, "refused", leak.refusal)
    if command.is_lasting:
        run.recorder.tell_user(f"Undo cannot take back what {command.name} does elsewhere.")
    read = None if pending.started else _if_only_reading(pending.call, command, arguments)
    if not (read or pending.started or _approved(pending, command, arguments, leak)):
        return _finish(pending, "skipped", _why_skipped(pending))

    with tracking(run, place) if place else nullcontext():
        run.privacy.before_call(command, tracked=tracked)
        if pending.started is None:
            with run.recorder.lock:
                pending.started = _intent(pending, command, tracked)
                run.recorder.record(pending.started)
        pending.call.id = pending.started.call
        outer, frame.tracked = frame.tracked, frame.tracked or tracked
        if place and command.name != "append_to_file":  # That loses nobody's work.
            place.workspace.watchers.files_of_peers = run.state.files_of_peers(frame.id)
        try:
            began = time.monotonic() - (read.seconds if read else 0)
            status, output, pending.saved = (
                read.result
                if read
                else _act(pending.call, command, arguments, next(filter(None, wishes), None))
            )
            pending.acted = command
            if place and (news := place.workspace.hard_links.take_news()):
                output = _with_lines(output, news)
            # Time that a model took, for a child or a question, was not spent waiting.
            pending.seconds = 0 if pending.call.asked_model else time.monotonic() - began
            for hook in frame.hooks:
                status, output = hook.after_call(frame.scene, attempted, status, output)
            if frame.warnings and not pending.for_code:
                notes = [f"[{warning}]" for warning in dict.fromkeys(frame.warnings)]
                output = replace(output, text="\n".join([output.text, *notes]))
                frame.warnings.clear()
            return _finish(pending, status, output)
        finally:
            frame.tracked = outer
            if place:
                place.workspace.watchers.files_of_peers = {}


def _with_lines(output: Output, lines: Sequence[str]) -> Output:
    said = "\n".join(["", *lines])
    return replace(output, text=output.text + said, whole=output.whole and output.whole + said)


class _Read(NamedTuple):
    result: tuple[CallStatus, Output, Sequence[str]]
    seconds: float


def _if_only_reading(
    call: FrameCall, command: Command, arguments: Mapping[str, Any]
) -> _Read | None:
    """Try the call, held to reading. That has no effect, so it needs no recorded intent."""
    if not call.frame.run.policy.may_try_reading(command, arguments):
        return None
    call.only_reads, began = True, time.monotonic()
    try:
        return _Read(_act(call, command, arguments, None), time.monotonic() - began)
    except NeedsMoreError:
        return None
    finally:
        call.only_reads = False


def _act(
    call: FrameCall, command: Command, arguments: Mapping[str, Any], elsewhere: Elsewhere | None
) -> tuple[CallStatus, Output, Sequence[str]]:
    own = call.frame.workplace
    if not command.is_built_in:  # Its git works out of the guard's sight.
        own.workspace.own_git.lose_sight()
    call.frame.workplace = (elsewhere and elsewhere()) or own
    if not command.is_built_in or call.frame.workplace is not own:
        own.workspace.own_paths.lose_sight()
    try:
        supplied = call.frame.workplace.services.arguments(command.function, call)
        with watched_by(call.checkpoint):
            return "ok", results.as_output(command.function(**supplied, **arguments)), ()
    except (CommandError, AutoagentError) as error:
        finding = error.finding if isinstance(error, CommandError) else ""
        output = Output(str(error), silent=isinstance(error, SilentFailureError), finding=finding)
        return "error", output, saved_by_user(error)
    except NeedsMoreError:
        raise
    except (Exception, SystemExit) as error:
        return "error", Output(f"{command.name} failed with {type(error).__name__}: {error}"), ()
    finally:
        call.frame.workplace = own


def _approved(
    pending: _PendingCall, command: Command, arguments: Mapping[str, Any], leak: Objection | None
) -> bool:
    run = pending.frame.run
    if not (leak or run.policy.needs_approval(command, pending.args)):
        return True
    harm = _harm_done_before(pending)
    warnings = [run.environment.redact(leak.warning) if leak else run.policy.warning(command)]
    warnings += [render("damage.warning", file=each.path, lost=each.lost) for each in harm]
    approval = Approval(
        command.name,
        in_texts(dict(pending.args), run.environment.redact),
        command.effect,
        "\n".join(each.diff for each in harm) or _preview(pending, command, arguments),
        "\n".join(filter(None, warnings)) or None,
        pending.from_code,
    )
    try:
        answer = run.threads.on_owner(lambda: run.approve(approval))
    except (Halt, KeyboardInterrupt):
        # Closed now, or `resume -c` would run the very command that was turned down.
        pending.drops_rest = render("window.after_user")
        _finish(pending, "skipped", render("notices.stopped_at_prompt"))
        raise
    except Exception as error:
        raise Halt("failed", f"Asking for approval failed: {error!r}") from error
    pending.feedback = answer if isinstance(answer, str) else None
    pending.drops_rest = render("window.after_user") if pending.feedback else None
    if answer is ALWAYS:
        run.policy.allow_always(command, pending.args)
    return answer is True or answer is ALWAYS


def _harm_done_before(pending: _PendingCall) -> list[Compared]:
    """What code will do is known only if the model is insisting on a step that was undone."""
    frame, state = pending.frame, pending.frame.run.state
    if not state.compared:
        return []
    mark = mark_of(code_of(frame.workplace.workspace, pending.args))
    found = {each.path: each for each in put_back_before(state, frame.id, pending.step, mark)}
    return list(found.values())[:_FILES_WARNED_OF]


def _preview(pending: _PendingCall, command: Command, arguments: Mapping[str, Any]) -> str | None:
    run, services = pending.frame.run, pending.frame.workplace.services
    if command.preview is None or pending.call is None:
        return None
    try:
        diff = command.preview(**services.arguments(command.preview, pending.call), **arguments)
    except Exception:
        return None  # The command itself will fail in the same way, and say why.
    return run.environment.redact(diff)


def _why_skipped(pending: _PendingCall) -> str:
    # The model reads feedback as a note of its own; code learns it from the exception.
    return render("notices.skipped", feedback=pending.feedback if pending.from_code else None)


def _intent(
    pending: _PendingCall, command: Command | None = None, tracked: bool = False
) -> CallStarted:
    run = pending.frame.run
    redact, place = run.environment.redact, run.workplace
    args = {
        name: clip_middle(redact(value), _RECORDED_ARGUMENT) if isinstance(value, str) else value
        for name, value in pending.args.items()
    }
    return CallStarted(
        frame=pending.frame.id,
        step=pending.step,
        call=pending.frame.run.state.last_call + 1,
        index=pending.index,
        name=one_line(pending.name, 200),
        args=args,
        from_code=pending.from_code,
        tracked=tracked,
        reentrant=bool(command and command.reentrant),
        executes=bool(command and command.effect is Effect.EXECUTE),
        lasting=bool(command and command.is_lasting),
        guarded=bool(tracked and command and command.is_built_in and place.guards_protected),
        private=pending.frame.run.privacy.seen,
        drafts=place.services.get(GitWatch).before_call(run.state, place.tracker)
        if tracked
        else {},
    )


def _skip_rest(pending: _PendingCall, why: str, last_call: int) -> Iterator[Event]:
    """Results for the calls that follow in the same reply, as each must have one."""
    replied = pending.frame.state.pending
    rest = replied.calls[pending.index + 1 :] if replied and not pending.from_code else ()
    for place, call in enumerate(rest, 1):
        later = replace(pending, name=call.name, args=call.args, index=pending.index + place)
        yield (started := _intent(later).model_copy(update={"call": last_call + place}))
        same = started.model_dump(include={"frame", "step", "call", "index", "name"})
        yield CallFinished(**same, status="skipped", text=why)


def _finish(
    pending: _PendingCall, status: CallStatus, said: Output | str
) -> tuple[CallStatus, Output]:
    frame, run = pending.frame, pending.frame.run
    output = Output(said) if isinstance(said, str) else said
    redact: Callable[[str], str] = run.environment.redact
    # A read can be done again. What any other command did must be recorded, however late.
    if pending.acted and pending.acted.effect is Effect.READ:
        redact = partial(masked, secrets=run.environment.secrets, checkpoint=run.checkpoint)
    if pending.from_code:
        whole = redact(encodable(output.text))
        shown = clip_middle(whole, results.RECORDED_FOR_CODE)
    else:
        shown, whole = results.bounded(frame, pending.step, output, redact)
    tracked = bool(pending.started and pending.started.tracked)
    was_confined = bool(pending.acted and pending.acted.is_built_in)
    changes = changes_seen(frame, tracked=tracked, was_confined=was_confined)
    changes = [change for change in changes if change.path not in pending.saved]
    place = run.workplace
    commits = (
        commits_of(run.state, place.tracker, changes, place.services) if tracked or changes else ()
    )
    users_commits = commits_of_user(place.tracker, changes, place.services)
    seen = pending.call.seen if pending.call else {}
    image = None if pending.for_code else output.image
    given: tuple[str, ...] = ()
    if pending.acted:
        workspace = frame.workplace.workspace
        run.privacy.after_call(pending.acted, pending.args, changes, output.recalled, workspace)
        given = given_by(pending.acted, pending.args, output) if status == "ok" else ()

    with run.recorder.lock:
        started = pending.started or _intent(pending)
        events: list[Event] = [] if pending.started else [started]
        events.append(
            CallFinished(
                frame=frame.id,
                step=pending.step,
                call=started.call,
                index=pending.index,
                name=started.name,
                from_code=pending.from_code,
                status=status,
                text=shown,
                digest=results.digest_of(whole),
                changes=tuple(changes),
                commits=commits,
                users_commits=users_commits,
                seen=tuple(seen),
                versions=seen,
                waited=round(pending.seconds, 3),
                sources=output.sources,
                title=one_line(output.title, 200),
                date=output.date,
                links=tuple(addresses_in(output.whole or whole)) if pending.from_code else (),
                private="" if run.state.footprint.private else run.privacy.seen,
                given=tuple(key for key in given if key not in run.state.given.keys),
                fetched=output.fetched,
                originals=run.privacy.files.originals_in(changes),
                has_image=image is not None,
                silent=output.silent,
                finding=output.finding,
                cure=output.cure,
            )
        )
        if why := render("window.after_end") if frame.ending else pending.drops_rest:
            events += _skip_rest(pending, why, max(run.state.last_call, started.call))
        if pending.feedback:
            text = render("notices.feedback", text=pending.feedback)
            events.append(Told(frame=frame.id, kind="feedback", text=text, by_user=True))
        if frame.ending and not pending.from_code:
            # A message that came after this decision, with a resume, has yet to be read.
            if not _has_new_task(frame):
                events.append(FrameEnded(frame=frame.id, outcome=frame.ending))
            frame.ending = None
        kept = None if pending.for_code or whole == shown else whole
        if pending.from_code and pending.acted and pending.acted.effect is Effect.WEB:
            kept = redact(encodable(output.whole)) if output.whole else whole  # To trace claims.
        run.recorder.record(*events, whole=kept, image=image)
    after_call(frame, pending.args, changes, from_code=pending.from_code)
    return status, output
