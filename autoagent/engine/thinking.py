"""The first half of a step: fit the window, ask the model, and read its reply."""

from copy import copy
from functools import partial

from autoagent.core.errors import CommandError, Halt
from autoagent.core.events import Adapted, Declined, Notice, Replied
from autoagent.core.model import DeclinedError, Request, UserTurn, WindowOverflowError
from autoagent.core.profile import WARM, Steering
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.settings import Option
from autoagent.core.text import encodable
from autoagent.engine.fallback import Relay, TooLargeError
from autoagent.engine.frame import Frame
from autoagent.engine.handover import lasting
from autoagent.engine.parse_reply import read_answer, read_reply
from autoagent.engine.requests import Answer, request_reply
from autoagent.engine.server_notes import tell_of_servers
from autoagent.journal.store import Journal
from autoagent.window.compaction import compact, is_stale
from autoagent.window.cuts import window_if_cut
from autoagent.window.tokens import correction
from autoagent.window.turns import Audience, Turn
from autoagent.window.window import Window

_SHRINK = 0.7
_MARGIN = 1.25
_SUBTASKS = ("call", "map", "agent")


def think(frame: Frame) -> None:
    """Record one `Replied`, or end the frame if the model declines."""
    try:
        Relay(frame).ask(_think, is_step=True)
    except TooLargeError as error:
        # Only its own file is too large, and no compaction shortens that.
        if frame.opened.file and not frame.state.window.turns:
            frame.end(Outcome(status="failed", reason=render("notices.file_too_large")))
        elif frame.is_on_fallback and frame.opened.kind in (*_SUBTASKS, "review"):
            frame.end(Outcome(status="failed", reason=render("notices.task_too_large")))
        else:
            raise Halt("failed", str(error)) from None


def _think(frame: Frame) -> None:
    run, window = frame.run, frame.state.window
    tell_of_servers(frame)
    steering = frame.profile.steer(frame.situation)
    if steering.guidance and not any(note.kind == "guidance" for note in window.newest_notes):
        frame.tell("guidance", steering.guidance)
    overflow: WindowOverflowError | None = None
    while True:
        own, cached = _fit(frame, steering, overflow)
        request, size = _request(frame, steering, window), own + frame.tools_size
        try:
            with request_reply(frame, request, size, is_step=True, cached=cached) as answer:
                _refuse_if_cut(frame, request, answer)
                run.corrections[frame.model.name] = correction(size, answer.usage.input_tokens)
                run.recorder.record(replied := _read(frame, answer))
            frame.asked = {replied.step: replied.calls}
            run.tokens.load()  # Only now, so that the first request does not wait for it.
            return None
        except WindowOverflowError as error:
            if frame.opened.file and not window.turns:  # The other files may fit the window.
                raise TooLargeError(str(error)) from None
            _shrink(frame, overflow := error, own)
        except DeclinedError as declined:
            if frame.opened.kind not in _SUBTASKS:
                cure = f"Reword the goals, undo the last step, or use another {Option('model')}."
                run.recorder.record(Declined(frame=frame.id))
                raise Halt("failed", f"{declined} {cure}") from None
            return frame.end(Outcome(status="failed", reason=str(declined)))


def ask(frame: Frame, prompt: str) -> str:
    """One plain question, outside any window."""
    try:
        # A copy, so that the call that asks ends under the profile that it began with.
        return Relay(copy(frame)).ask(partial(_ask, prompt), is_step=False)
    except TooLargeError as error:
        raise CommandError(str(error)) from None


def _ask(prompt: str, frame: Frame) -> str:
    run, settings = frame.run, frame.run.settings
    too_long = TooLargeError(f"That does not fit the model's {frame.context_tokens:,} tokens.")
    if run.tokens.fitting(prompt, frame.budget) < len(prompt):
        raise too_long
    request = Request(
        "",
        [UserTurn(run.environment.redact(encodable(prompt)))],
        temperature=settings.temperature,
        reasoning_effort=settings.reasoning_effort,
        max_tokens=frame.max_reply_tokens,
    )
    try:
        with request_reply(frame, request, run.tokens.count(prompt), is_step=False) as answer:
            run.recorder.record(answer.as_spent(frame))
    except WindowOverflowError:
        raise too_long from None
    except DeclinedError as declined:
        raise CommandError(str(declined)) from None
    if answer.reply.stop == "length":
        raise CommandError("The model's answer was cut off at its length limit. Ask for less.")
    return answer.reply.text


def _request(frame: Frame, steering: Steering, window: Window) -> Request:
    settings, model = frame.run.settings, frame.model
    image_of = frame.run.recorder.journal.image_of if model.sees_images else None
    temperature = steering.temperature if settings.temperature is None else settings.temperature
    # Left cold, a model sends an unusable reply again, such as one that loops until it is cut off.
    was_unusable = frame.state.unusable and settings.temperature is None
    if (frame.run.is_retry or was_unusable) and temperature is not None:
        temperature = max(temperature, WARM)
    if limit := steering.max_tokens:  # Some servers refuse a limit that the window cannot hold.
        used = window.size(frame.run.tokens) + frame.tools_size
        room = frame.context_tokens - used * frame.run.corrections.get(model.name, 1.0) * _MARGIN
        limit = min(limit, max(int(room), frame.context_tokens // 5))
    return Request(
        window.preamble[0],
        window.spoken(Audience(model.maker, model.format == "tools", image_of)),
        tools=frame.tools,
        schema=steering.schema,
        grammar=steering.grammar,
        temperature=temperature,
        reasoning_effort=settings.reasoning_effort,
        max_tokens=frame.max_reply_tokens or limit,
        shared_turns=(len(window.preamble) - 1) * steering.shares_preamble,
    )


def _fit(frame: Frame, steering: Steering, overflow: WindowOverflowError | None) -> tuple[int, int]:
    """Compact the window if it is full. Returns its size, and what the server has seen of it."""
    run, window = frame.run, frame.state.window
    # Whoever sets the window wants all of it used.
    stale = run.settings.context_tokens is None and is_stale(window, run.tokens)
    if (size := window.size(run.tokens)) <= frame.budget and not stale:
        own = [turn.replied for turn in window.turns[-1:] if turn.replied.model == frame.model.name]
        return size, own[0].usage.input_tokens if own else 0
    if window.fixed_size(run.tokens) + 2 > frame.budget:
        limit = "its context=" if frame.is_on_fallback else "--context-tokens"
        raise TooLargeError(
            f"A window of {frame.context_tokens:,} tokens cannot hold the goals, the commands and "
            f"a reply. Raise {limit} or the server's own limit, or shorten the goals."
            + (f" {overflow}" if overflow else "")
        )
    recall, journal = run.recall(), run.recorder.journal
    # A schema is part of the cached prefix. A small model's leaves no room for a handover.
    steering = Steering(schema=None if frame.profile.guard else steering.schema)
    kept = lasting(frame, None if overflow else partial(_request, frame, steering))
    compacted = compact(window, frame.id, frame.budget, run.tokens, kept)
    leaving = [t for t in window.turns[: len(window.turns) - compacted.whole] if not t.masked]
    # Archived, their results would crowd out the memories that they repeat, and outlive deletion.
    echoes = {command.name for command in run.registry if command.echoes}
    recall.archive(
        run.id,
        [
            (t.replied.step, "\n\n".join(texts))
            for t in leaving
            if t.replied.frame == frame.id and (texts := _worth_keeping(t, journal, echoes))
        ],
    )
    run.recorder.record(compacted)
    tell_of_servers(frame)
    return window.size(run.tokens), 0


def _worth_keeping(turn: Turn, journal: Journal, echoes: set[str]) -> list[str]:
    results = zip(turn.results, journal.results_of(turn.replied.step), strict=False)
    return [f"{turn.call_line(r.index)}\n{whole}" for r, whole in results if r.name not in echoes]


def _shrink(frame: Frame, overflow: WindowOverflowError, size: int) -> None:
    """The server's window is smaller than we thought. Each call shrinks ours, so this ends."""
    before = frame.context_tokens
    fitting = int(before * size / frame.budget * _SHRINK)
    stated = overflow.limit if overflow.limit and overflow.limit < before else None
    tokens = max(stated or min(fitting, before - 1), 1)
    frame.run.recorder.record(
        Adapted(frame=frame.id, model=frame.model.name, context_tokens=tokens)
    )


def _refuse_if_cut(frame: Frame, request: Request, answer: Answer) -> None:
    """A reply to part of the prompt may not know the goals, so it runs nothing."""
    run, model, read = frame.run, frame.model, answer.usage.input_tokens
    # Some servers leave the cached part out of their count.
    if not (model.may_cut_prompts and answer.is_reported) or answer.usage.cached_tokens:
        return
    if limit := window_if_cut(frame.state.window, request, model.name, read, run.tokens):
        text = f"The server cut the prompt to {read:,} tokens, so its reply was not used."
        run.recorder.record(answer.as_spent(frame), Notice(frame=frame.id, text=text))
        raise WindowOverflowError(limit)


def _read(frame: Frame, answer: Answer) -> Replied:
    step = frame.run.state.steps + 1
    may_answer = frame.run.is_conversation and frame.opened.kind == "root"
    read = read_answer(answer.reply, frame.model.format) if may_answer else None
    read = read or read_reply(answer.reply, frame.model.format, step)
    replied = Replied(
        frame=frame.id,
        step=step,
        model=frame.model.name,
        usage=answer.usage,
        cost_usd=answer.cost_usd,
        assumed_usd=answer.assumed_usd,
        **read,
    )
    stores_note = any(frame.run.registry.stores_note(call.name) for call in replied.calls)
    return replied.model_copy(update={"stores_note": stores_note})
