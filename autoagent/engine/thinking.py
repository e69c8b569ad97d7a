"""The first half of a step: fit the window, ask the model, and read its reply."""

import json

from autoagent.core.errors import CommandError, Halt, UnusableReplyError
from autoagent.core.events import Adapted, Replied, Spent
from autoagent.core.model import Request, WindowOverflowError
from autoagent.core.profile import Steering
from autoagent.core.prompts import render
from autoagent.core.records import Decision
from autoagent.core.text import clip_middle, encodable
from autoagent.engine.frame import Frame
from autoagent.engine.requests import Answer, request_reply
from autoagent.memory.compaction import compact, is_stale
from autoagent.models.replies import parse_reply

_REMINDERS = 3
_SHRINK = 0.7
_UNUSABLE_KEPT = 600
# Archived, their results would crowd out the memories that they repeat, and outlive deletion.
_ECHOES = ("remember", "recall")


def think(frame: Frame) -> None:
    """Record one `Replied`."""
    run, window = frame.run, frame.state.window
    steering = frame.profile.steer(frame.situation)
    if steering.guidance and not any(note.kind == "guidance" for note in window.newest_notes):
        frame.tell("guidance", steering.guidance)
    while True:
        size, cached = _fit(frame)
        request = _request(frame, steering)
        try:
            with request_reply(frame, request, size, is_step=True, cached=cached) as answer:
                run.recorder.record(replied := _read(frame, answer))
            frame.asked = {replied.step: replied.decision} if replied.decision else {}
            run.tokens.load()  # Only now, so that the first request does not wait for it.
            return
        except WindowOverflowError as overflow:
            _shrink(frame, overflow, size)


def ask(frame: Frame, prompt: str) -> str:
    """One plain question, outside any window."""
    run, settings = frame.run, frame.run.settings
    too_long = CommandError(f"That does not fit the model's {frame.context_tokens:,} tokens.")
    if run.tokens.fitting(prompt, frame.budget) < len(prompt):
        raise too_long
    request = Request(
        [{"role": "user", "content": run.environment.redact(encodable(prompt))}],
        temperature=settings.temperature,
        reasoning_effort=settings.reasoning_effort,
        max_tokens=settings.max_reply_tokens,
    )
    try:
        with request_reply(frame, request, run.tokens.count(prompt), is_step=False) as answer:
            name, usage = frame.model.name, answer.usage
            run.recorder.record(
                Spent(frame=frame.id, model=name, usage=usage, cost_usd=answer.cost_usd)
            )
    except WindowOverflowError:
        raise too_long from None
    if answer.finish_reason == "length":
        raise CommandError("The model's answer was cut off at its length limit. Ask for less.")
    return answer.text


def _request(frame: Frame, steering: Steering) -> Request:
    settings = frame.run.settings
    return Request(
        frame.state.window.messages(frame.run.recorder.journal.image_of),
        schema=steering.schema,
        grammar=steering.grammar,
        temperature=steering.temperature if settings.temperature is None else settings.temperature,
        reasoning_effort=settings.reasoning_effort,
        max_tokens=settings.max_reply_tokens or steering.max_tokens,
        shared_prefix=len(frame.state.window.preamble) * steering.shares_preamble,
    )


def _fit(frame: Frame) -> tuple[int, int]:
    """Compact the window if it is full. Returns its size, and what the server has seen of it."""
    run, window = frame.run, frame.state.window
    # Whoever sets the window wants all of it used.
    stale = run.settings.context_tokens is None and is_stale(window, run.tokens)
    if (size := window.size(run.tokens)) <= frame.budget and not stale:
        return size, window.turns[-1].replied.usage.input_tokens if window.turns else 0
    if window.fixed_size(run.tokens) + 2 > frame.budget:
        raise Halt(
            "failed",
            f"A window of {frame.context_tokens:,} tokens cannot hold the goals, the commands and "
            "a reply. Raise --context-tokens or the server's own limit, or shorten the goals.",
        )
    recall, journal = run.recall(), run.recorder.journal
    reminders = recall.reminders(f"{frame.state.task}\n{window.plan}", _REMINDERS)
    compacted = compact(window, frame.id, frame.budget, run.tokens, reminders)
    leaving = [t for t in window.turns[: len(window.turns) - compacted.whole] if not t.masked]
    recall.archive(
        run.id,
        [
            (t.replied.step, f"{t.call_line}\n{journal.result_of(t.replied.step)}")
            for t in leaving
            if t.result and t.result.frame == frame.id and t.result.name not in _ECHOES
        ],
    )
    run.recorder.record(compacted)
    return window.size(run.tokens), 0


def _shrink(frame: Frame, overflow: WindowOverflowError, size: int) -> None:
    """The server's window is smaller than we thought. Each call shrinks ours, so this ends."""
    before = frame.context_tokens
    fitting = int(before * size / frame.budget * _SHRINK)
    stated = overflow.limit if overflow.limit and overflow.limit < before else None
    tokens = max(stated or min(fitting, before - 1), 1)
    frame.run.recorder.record(
        Adapted(frame=frame.id, model=frame.model.name, context_tokens=tokens)
    )


def _read(frame: Frame, answer: Answer) -> Replied:
    decision, problem = None, None
    try:
        decision = parse_reply(answer.text, answer.finish_reason)
        text = _as_written_back(answer.text, decision, frame.run.settings.format)
    except UnusableReplyError as error:
        problem = str(error)
        text = clip_middle(answer.text, _UNUSABLE_KEPT).strip() or "…"
    return Replied(
        frame=frame.id,
        step=frame.run.state.steps + 1,
        text=encodable(text),
        decision=decision,
        problem=problem,
        model=frame.model.name,
        usage=answer.usage,
        cost_usd=answer.cost_usd,
    )


def _as_written_back(text: str, decision: Decision, reply_format: str | None) -> str:
    """The reply as the window keeps it. Models copy their earlier turns, slips included."""
    if reply_format == "react":
        args = decision.args.get("", None) or json.dumps(decision.args, ensure_ascii=False)
        return render("window.react", thought=decision.thoughts.text, name=decision.name, args=args)
    try:
        json.loads(text)
        return text  # Unchanged, it is already in a local server's cache.
    except (ValueError, RecursionError):
        thoughts = decision.thoughts.model_dump(exclude_defaults=True)
        command = {"command": {"name": decision.name, "args": decision.args}}
        return json.dumps(
            {"thoughts": thoughts} | command if thoughts else command, ensure_ascii=False
        )
