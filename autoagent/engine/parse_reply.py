"""From a model's reply to the step that is recorded: its calls, or why it has none."""

import json
import re
from contextlib import suppress
from typing import Any

from autoagent.core.errors import UnusableReplyError
from autoagent.core.model import Format, Reply
from autoagent.core.prompts import render
from autoagent.core.records import Decision, Thoughts, ToolCall
from autoagent.core.text import clip_middle, encodable
from autoagent.models.replies import parse_reply
from autoagent.models.replies.native import MAX_CALLS, read_call
from autoagent.models.replies.refusals import refusal
from autoagent.window.turns import spare_id

_UNUSABLE_KEPT = 600
_LOOP_TAIL, _LOOP_TURNS = 200, 3
_THOUGHTS_KEPT = 4_000
# A small model's server may fail to see a call in its text. Prose that quotes one is no call.
_ONLY_A_CALL = ("{", "<tool_call>", "<function", "[TOOL_CALLS]")
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>", re.S)
# How a command begins or is written, in any format. Text with one of these may be a broken one.
_MEANS_A_COMMAND = re.compile(
    r"""\A(?:\{|```(?:json)?\s*\{|<|\[TOOL_CALLS]|[*# ]*(?:Thought|Plan)\W{0,3}:)"""
    r"""|^[*# ]*(?:Action(?: Input)?|Final Answer|DONE)\W{0,3}:|^SAVE\b"""
    r"""|["'](?:command|action|tool)["']\s*:\s*\{|["'](?:args|arguments|thoughts)["']\s*:"""
    r"""|<tool_call>|<function|<invoke|\bto=functions\.""",
    re.M,
)


def read_answer(reply: Reply, reply_format: Format) -> dict[str, Any] | None:
    """In a conversation, plain text stands for `task_complete`, and so meets the same proof."""
    text = encodable(_THINKING.sub("", reply.text).strip())
    if reply.calls or reply.stop != "end" or not text:
        return None
    if reply_format == "tools":
        if _is_only_a_call(text):
            return None
    elif _MEANS_A_COMMAND.search(text) or (reply_format == "code" and "```" in text):
        return None
    thoughts = Thoughts(reasoning=_summary(reply))
    decision = Decision(thoughts=thoughts, name="task_complete", args={"reason": text})
    return {"text": text, "decision": decision, "only_text": True, "replay": reply.replay}


def read_reply(reply: Reply, reply_format: Format, step: int) -> dict[str, Any]:
    """The fields of `Replied` that come from what the model wrote."""
    try:
        if reply_format == "tools":
            return _native(reply, step)
        if reply_format == "code" and not reply.calls:
            return _move(reply)
        return _written(reply, reply_format)
    except UnusableReplyError as error:
        if _is_loop(reply):  # Shown its loop, a model takes it up again.
            return {"text": "…", "problem": str(refusal("looped"))}
        text = clip_middle(reply.text, _UNUSABLE_KEPT).strip() or "…"
        problem = str(refusal("bad_call") if reply.stop == "invalid" else error)
        return {"text": encodable(text), "problem": problem}


def _is_loop(reply: Reply) -> bool:
    tail = reply.text[-_LOOP_TAIL:]
    return reply.stop == "length" and bool(tail) and reply.text.count(tail) >= _LOOP_TURNS


def _move(reply: Reply) -> dict[str, Any]:
    """A model may also answer in a format that it was trained on."""
    from autoagent.models.replies.moves import find_move

    if move := find_move(encodable(reply.text), reply.stop == "end"):
        thoughts = move.decision.thoughts.model_copy(update={"reasoning": _summary(reply)})
        decision = move.decision.model_copy(update={"thoughts": thoughts})
        calls = [ToolCall(name=each.name, args=each.args) for each in (decision, move.then) if each]
        return {"text": move.text, "decision": decision, "calls": calls}
    try:
        return _written(reply, "json")
    except UnusableReplyError:
        raise refusal("no_move") from None


def _native(reply: Reply, step: int) -> dict[str, Any]:
    text = encodable(reply.text.strip())
    if reply.stop == "length":
        raise refusal("cut_off" if reply.calls or text else "only_thinking")
    if not reply.calls and _is_only_a_call(text):
        with suppress(UnusableReplyError):
            return _written(reply, "json")
    if reply.stop == "invalid":
        raise refusal("bad_call")
    if not reply.calls:
        return {
            "text": text or "…",
            "problem": render("replies.only_text"),
            "only_text": True,
            "replay": reply.replay if text else None,
        }
    if len(reply.calls) > MAX_CALLS:
        raise refusal("too_many_calls", limit=MAX_CALLS)
    calls: list[ToolCall] = []
    for index, call in enumerate(reply.calls):
        if not call.id or any(call.id == earlier.id for earlier in calls):
            call = call._replace(id=spare_id(step, index))
        calls.append(read_call(call))
    _refuse_another_in(text, calls)
    thoughts = Thoughts(text=clip_middle(text, _THOUGHTS_KEPT), reasoning=_summary(reply))
    decision = Decision(thoughts=thoughts, name=calls[0].name, args=calls[0].args)
    return {"text": text, "decision": decision, "calls": calls, "replay": reply.replay}


def _written(reply: Reply, reply_format: Format) -> dict[str, Any]:
    if reply.calls:  # Some models call a tool although none was declared.
        if reply.stop != "end" or len(reply.calls) > 1:
            raise refusal("several" if reply.stop == "end" else "cut_off")
        if (call := read_call(reply.calls[0])).problem:
            raise UnusableReplyError(call.problem)
        decision, text = Decision(name=call.name, args=call.args), ""
        _refuse_another_in(reply.text, [call])
    else:
        text = reply.text
        decision = parse_reply(text, "stop" if reply.stop == "end" else "length")
    kept = _as_written_back(text, decision, reply_format)
    if reply.thoughts and not decision.thoughts.reasoning:
        thoughts = decision.thoughts.model_copy(update={"reasoning": _summary(reply)})
        decision = decision.model_copy(update={"thoughts": thoughts})
    # A replay holds the text as it came, which in ReAct may go on with an invented result.
    is_faithful = not reply.calls and (reply_format == "json" or "Observation" not in text)
    replay = reply.replay if is_faithful and reply.replay and reply.replay.opaque else None
    return {"text": encodable(kept), "decision": decision, "replay": replay}


def _is_only_a_call(text: str) -> bool:
    return text.startswith(_ONLY_A_CALL) and text.endswith(("}", ">", "]"))


def _refuse_another_in(text: str, calls: list[ToolCall]) -> None:
    """A command that is written out beside the calls must not be dropped in silence."""
    if not text.lstrip().startswith(_ONLY_A_CALL):
        return
    try:
        written = parse_reply(text, "stop")
    except UnusableReplyError:
        return
    if all((written.name, written.args) != (call.name, call.args) for call in calls):
        raise refusal("several")


def _summary(reply: Reply) -> str:
    return encodable(clip_middle(reply.thoughts.strip(), _THOUGHTS_KEPT))


def _as_written_back(text: str, decision: Decision, reply_format: Format) -> str:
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
