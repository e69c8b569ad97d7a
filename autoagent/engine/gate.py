"""The one gate: validate, policy, intent, act, bound the result, record."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from autoagent.core.commands import Command, Effect, Output
from autoagent.core.errors import AutoagentError, CommandError, Halt, did_you_mean
from autoagent.core.events import CallFinished, CallStarted, CallStatus, Event, FrameEnded, Told
from autoagent.core.prompts import render
from autoagent.core.records import Decision
from autoagent.core.text import clip_middle, encodable, one_line
from autoagent.engine import calls, results
from autoagent.engine.frame import Frame
from autoagent.engine.policy import Approval
from autoagent.engine.recorder import redact_data
from autoagent.engine.tracking import changes_made, tracking, warn_of_git

_RECORDED_ARGUMENT = 2_000


@dataclass
class _Passage:
    """One call on its way through the gate."""

    frame: Frame
    step: int
    name: str
    args: Mapping[str, Any]
    from_code: bool
    started: CallStarted | None = None
    call: "calls.FrameCall | None" = None
    feedback: str | None = None


def dispatch_decision(frame: Frame, step: int, decision: Decision) -> None:
    """Run the command that the model chose, or go on with it after a resume."""
    passage = _Passage(frame, step, decision.name, decision.args, from_code=False)
    waiting = [call.started for call in list(frame.run.state.calls.values())]
    passage.started = next((s for s in waiting if s.step == step), None)
    _dispatch(passage)


def dispatch_for_code(frame: Frame, step: int, name: str, args: Mapping[str, Any]) -> object:
    status, output = _dispatch(_Passage(frame, step, name, args, from_code=True))
    if status != "ok":
        raise CommandError(frame.run.environment.redact(output.text))
    value = next(v for v in (output.value, output.whole, output.text) if v is not None)
    return redact_data(value, frame.run.environment)


def _dispatch(passage: _Passage) -> tuple[CallStatus, Output]:
    frame, run = passage.frame, passage.frame.run
    run.checkpoint()
    if (command := run.registry.find(passage.name.strip())) is None:
        hint = did_you_mean(passage.name, (c.name for c in frame.commands), cutoff=0.3)
        return _finish(
            passage, "error", f'There is no command "{one_line(passage.name, 80)}".{hint}'
        )
    passage.name = command.name
    if reason := frame.refusal(command):
        return _finish(passage, "refused", f"{command.name} was refused. {reason}")
    try:
        arguments = command.bind(passage.args)
    except CommandError as error:
        return _finish(passage, "error", str(error))
    passage.args = command.spell(passage.args)

    tracked = command.changes_files and not (frame.tracked or frame.opened.read_only)
    passage.call = calls.FrameCall(frame, passage.step, from_code=passage.from_code)
    if command.is_lasting:
        run.recorder.tell_user(f"Undo cannot take back what {command.name} does elsewhere.")
    if passage.started is None and not _approved(passage, command, arguments):
        return _finish(passage, "skipped", _why_skipped(passage))

    with tracking(run) if tracked else nullcontext():
        if passage.started is None:
            with run.recorder.lock:
                passage.started = _intent(passage, command, tracked)
                run.recorder.record(passage.started)
        passage.call.id = passage.started.call
        outer, frame.tracked = frame.tracked, frame.tracked or tracked
        try:
            return _finish(passage, *_act(passage.call, command, arguments))
        finally:
            frame.tracked = outer


def _act(
    call: "calls.FrameCall", command: Command, arguments: Mapping[str, Any]
) -> tuple[CallStatus, Output | str]:
    try:
        supplied = call.frame.run.services.arguments(command.function, call)
        return "ok", results.as_output(command.function(**supplied, **arguments))
    except (CommandError, AutoagentError) as error:
        return "error", str(error)
    except (Exception, SystemExit) as error:
        return "error", f"{command.name} failed with {type(error).__name__}: {error}"


def _approved(passage: _Passage, command: Command, arguments: Mapping[str, Any]) -> bool:
    run = passage.frame.run
    if not run.policy.needs_approval(command):
        return True
    approval = Approval(
        command.name,
        redact_data(dict(passage.args), run.environment),
        command.effect,
        _preview(passage, command, arguments),
        run.policy.warning(command),
        passage.from_code,
    )
    try:
        answer = run.threads.on_owner(lambda: run.approve(approval))
    except (Halt, KeyboardInterrupt):
        # Closed now, or `resume -c` would run the very command that was turned down.
        _finish(passage, "skipped", render("notices.stopped_at_prompt"))
        raise
    except Exception as error:
        raise Halt("failed", f"Asking for approval failed: {error!r}") from error
    passage.feedback = answer if isinstance(answer, str) else None
    return answer is True


def _preview(passage: _Passage, command: Command, arguments: Mapping[str, Any]) -> str | None:
    run = passage.frame.run
    if command.preview is None or passage.call is None:
        return None
    try:
        diff = command.preview(**run.services.arguments(command.preview, passage.call), **arguments)
    except Exception:
        return None  # The command itself will fail in the same way, and say why.
    return run.environment.redact(diff)


def _why_skipped(passage: _Passage) -> str:
    # The model reads feedback as a note of its own; code learns it from the exception.
    return render("notices.skipped", feedback=passage.feedback if passage.from_code else None)


def _intent(
    passage: _Passage, command: Command | None = None, tracked: bool = False
) -> CallStarted:
    redact = passage.frame.run.environment.redact
    args = {
        name: clip_middle(redact(value), _RECORDED_ARGUMENT) if isinstance(value, str) else value
        for name, value in passage.args.items()
    }
    return CallStarted(
        frame=passage.frame.id,
        step=passage.step,
        call=passage.frame.run.state.last_call + 1,
        name=one_line(passage.name, 200),
        args=args,
        from_code=passage.from_code,
        tracked=tracked,
        reentrant=bool(command and command.reentrant),
        executes=bool(command and command.effect is Effect.EXECUTE),
        lasting=bool(command and command.is_lasting),
    )


def _finish(passage: _Passage, status: CallStatus, said: Output | str) -> tuple[CallStatus, Output]:
    frame, run = passage.frame, passage.frame.run
    output = Output(said) if isinstance(said, str) else said
    if passage.from_code:
        whole = run.environment.redact(encodable(output.text))
        shown = clip_middle(whole, results.RECORDED_FOR_CODE)
    else:
        shown, whole = results.bounded(frame, passage.step, output)
    changes = changes_made(run) if passage.started and passage.started.tracked else []
    image = None if passage.from_code else output.image

    with run.recorder.lock:
        started = passage.started or _intent(passage)
        events: list[Event] = [] if passage.started else [started]
        events.append(
            CallFinished(
                frame=frame.id,
                step=passage.step,
                call=started.call,
                name=started.name,
                from_code=passage.from_code,
                status=status,
                text=shown,
                digest=results.digest_of(whole),
                changes=tuple(changes),
                seen=tuple(passage.call.seen) if passage.call else (),
                has_image=image is not None,
            )
        )
        if passage.feedback:
            text = render("notices.feedback", text=passage.feedback)
            events.append(Told(frame=frame.id, kind="feedback", text=text))
        if frame.ending and not passage.from_code:
            # A message that came after this decision, with a resume, has yet to be read.
            if all(note.kind != "task" for note in frame.state.window.newest_notes):
                events.append(FrameEnded(frame=frame.id, outcome=frame.ending))
            frame.ending = None
        kept = None if passage.from_code or whole == shown else whole
        run.recorder.record(*events, whole=kept, image=image)
    warn_of_git(run, changes)
    return status, output
