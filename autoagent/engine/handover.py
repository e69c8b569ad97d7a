"""What a compaction carries over: notes, changed files, the check's result and a handover."""

from collections.abc import Callable
from contextlib import suppress

from autoagent.core.errors import Halt, UnusableReplyError
from autoagent.core.events import Notice, Told
from autoagent.core.model import DeclinedError, Request, TransientError, WindowOverflowError
from autoagent.core.prompts import render
from autoagent.core.records import Usage
from autoagent.core.text import encodable, one_line
from autoagent.engine.frame import Frame
from autoagent.engine.requests import request_reply
from autoagent.models.replies import parse_reply
from autoagent.snapshots.ranks import is_clutter
from autoagent.window.compaction import RECENT_STEPS, Lasting
from autoagent.window.window import Window

_REMINDERS = 3
_CHECK_CHARACTERS = 600
_HANDOVER_TOKENS = 600
_HANDOVER_SHARE = 0.08


def lasting(frame: Frame, request_for: Callable[[Window], Request] | None) -> Lasting:
    """With no `request_for`, the earlier handover stands."""
    if frame.id in frame.run.state.reviewers:  # The worker's own account must not sway it.
        return Lasting()
    run, window, redact = frame.run, frame.state.window, frame.run.environment.redact
    recall, check = run.recall(), run.state.check
    files = [
        one_line(redact(path), 120) + ("" if change.after else " (deleted)")
        for path, change in list(run.state.changes.items())
        if change.before != change.after
        and not is_clutter(path)
        and any(state and state.kind != "folder" for state in (change.before, change.after))
    ]
    said = ""
    if check:
        output = check.text[-_CHECK_CHARACTERS:]
        said = render("window.last_check", passed=check.passed, step=check.claim, output=output)
    handover = _handover(frame, request_for) if request_for and _is_due(frame) else None
    reminders = recall.reminders(f"{frame.state.task}\n{window.plan}", _REMINDERS)
    return Lasting(reminders, recall.notes_of(run.id), files, said, handover or window.handover)


def _is_due(frame: Frame) -> bool:
    """After the first, only while handovers stay a small part of the bill."""
    state, size = frame.run.state, frame.state.window.size(frame.run.tokens)
    turns = frame.state.window.turns
    cached = min(turns[-1].replied.usage.cached_tokens, size) if turns else 0
    expected = Usage(input_tokens=size, cached_tokens=cached, output_tokens=_HANDOVER_TOKENS)
    cost, wanted = frame.model.price(expected), frame.run.settings.handover
    if not (bool(cost) if wanted is None else wanted) or frame.opened.kind in ("call", "map"):
        return False
    bill, more = (state.known_cost, cost) if cost else (state.usage.total, expected.total)
    return not state.handover_cost or state.handover_cost + more <= bill * _HANDOVER_SHARE


def _handover(frame: Frame, request_for: Callable[[Window], Request]) -> str | None:
    """It is asked at the end of the window that the server has in its cache."""
    run, window = frame.run, frame.state.window.fork()
    # The newest steps stay in the window anyway, and the very newest is in no cache yet.
    if len(window.turns) > RECENT_STEPS:
        window.turns.pop()
    while window.turns and window.size(run.tokens) > frame.budget:
        window.turns.pop()
    if not window.turns:
        return None
    in_json = request_for(window).schema is not None
    window.apply(Told(kind="guidance", text=render("window.handover", in_json=in_json)))
    size = window.size(run.tokens) + frame.tools_size
    try:
        with request_reply(
            frame, request_for(window), size, is_step=False, patient=False
        ) as answer:
            run.recorder.record(answer.as_spent(frame).model_copy(update={"is_handover": True}))
    except (Halt, TransientError, WindowOverflowError, DeclinedError):
        run.checkpoint()
        run.recorder.record(
            Notice(frame=frame.id, text="No handover could be had; the list of steps serves.")
        )
        return None
    text = answer.reply.text.rpartition("</think>")[2]
    with suppress(UnusableReplyError):
        thoughts = parse_reply(text, "stop").thoughts
        text = max(thoughts.text, thoughts.reasoning, thoughts.plan, key=len)
    return encodable(text).strip()
