"""The ReAct format: Thought, then Action and Action Input, or Final Answer."""

import json
import re

from autoagent.core.records import Decision
from autoagent.models.replies.loose_json import read_json
from autoagent.models.replies.refusals import refusal
from autoagent.models.replies.shapes import FINAL_ANSWERS, NO_NAMES, command_in, decision


def _label(words: str) -> str:
    """A pattern for `Word:`, `**Word:**`, `**Word**:`, `### Word 2:` and the like."""
    bare = rf"(?i:{words})(?: ?\d{{1,3}})? ?"
    return rf"(?:#{{1,4}} )?(?:\*\*{bare}(?:\*\*[:：]|[:：](?:\*\*)?)|{bare}[:：])"


THOUGHT = _label("thoughts?|思考")
ACTION = _label("action|行动")
INPUT = _label("action[ _]?input|行动输入")
ANSWER = _label("final[ _]answer|最终答案")
OBSERVATION = _label("observation|尝试结论|观察(?:结果)?")

_NAME = re.compile(
    r"""\s*+[`*"'\[]{0,4}+(?P<name>(?i:final answer|n/a)|\w[\w.-]{0,200}+)[`*"'\]]{0,4}+"""
    r"(?:\(\))?[`,，。]?"
)
_THEN_INPUT = re.compile(rf"\s*+{INPUT}")
_THEN_NOTHING = re.compile(rf"[\s`]*+\Z|\s*+(?:{OBSERVATION}|{THOUGHT}|{ANSWER}|</think>)")
_OBJECT = re.compile(r"\s*+(?:\(|`{3,}+(?i:json)?\s*+|`|\*\*)?(?=\{)")
_FENCE = re.compile(r"\s*+(?P<fence>`{3,}+)[\w+-]*+[ \t]*+\r?\n")
_BOUNDARY = re.compile(
    rf"^[ \t]{{0,16}}+(?=\S)(?:(?P<fence>```)|(?P<thought>{THOUGHT})|(?P<closer></think>)"
    rf"|{OBSERVATION}|{ANSWER}|{ACTION}[^\n]{{0,200}}+\s*+{INPUT})",
    re.MULTILINE,
)
_SECOND_OBJECT = re.compile(r"[\s,]*+\{")
_SECOND_ACTION = re.compile(rf"\n[ \t]*+{ACTION}")
_INLINE_CODE = re.compile(r"(`++)([^`\n]++)\1")


def read_action(text: str, start: int, finished: bool) -> tuple[Decision | None, int]:
    """The command whose Action label ends at `start`, and where it ends.

    None for `Action: None`, and for a line of prose that merely starts with the word.
    """
    if not (named := _NAME.match(text, start)):
        return None, start
    name, position = named["name"].removesuffix("."), named.end()
    label = _THEN_INPUT.match(text, position)
    if name.lower() in NO_NAMES:
        return None, label.end() if label else position
    if brace := _OBJECT.match(text, label.end() if label else position):
        args, end = read_json(text, brace.end())
        if _SECOND_OBJECT.match(text, end):
            raise refusal("several")
        # Unlabelled, the object may be a whole reply in JSON that repeats the name.
        whole = None if label or "command" not in args else command_in(args)
        return whole if whole and whole.name == name else decision(name, args), end
    if label:
        value, end = _plain_text(text, label.end(), finished)
        return decision(name, value if name.lower() in FINAL_ANSWERS else _input(value)), end
    if not (nothing := _THEN_NOTHING.match(text, position)):
        return None, start
    if nothing.end() == len(text) and not finished:
        raise refusal("cut_off")
    return decision(name, {}), position


def read_answer(text: str, start: int, finished: bool) -> tuple[Decision, int]:
    """The `task_complete` whose Final Answer label ends at `start`, and where it ends."""
    answer, end = _plain_text(text, start, finished)
    return decision("final answer", answer), end


def _plain_text(text: str, start: int, finished: bool) -> tuple[str, int]:
    """The text up to the next label that is outside a fence."""
    fence = _FENCE.match(text, start)
    in_fence, end = bool(fence), len(text)
    first_line_end = text.find("\n", end - len(text[start:].lstrip()))
    second_line = end - len(text[first_line_end:].lstrip())
    for boundary in _BOUNDARY.finditer(text, fence.end() if fence else start):
        if boundary["fence"]:
            in_fence = not in_fence
        elif in_fence or (boundary["thought"] and boundary.start() > second_line):
            continue
        elif boundary["closer"]:
            if text.find("<think>", start, boundary.start()) < 0:
                raise refusal("several")  # A draft and then a reply, or one text?
        else:
            end = boundary.start()
            break
    value = text[start:end].strip()
    if end == len(text) and not finished:
        raise refusal("cut_off")
    if in_fence:
        # A fence that opened before the label, round the whole reply, closes here.
        if not value.endswith("\n```") or text.count("```", 0, start) % 2 == 0:
            raise refusal("cut_off")
        value = value.removesuffix("```").rstrip()
    return value, end


def _input(value: str) -> object:
    """Arguments from an Action Input that is not an object."""
    if value.lower() in NO_NAMES:
        return {}
    if fence := _FENCE.match(value):
        if not value.endswith("\n" + fence["fence"]):
            raise refusal("bad_args")  # Is what follows the block a remark, or more input?
        value = value[fence.end() :].removesuffix(fence["fence"]).rstrip("\r\n")
    elif _SECOND_ACTION.search(value):
        raise refusal("several")
    elif value.startswith("[{"):
        raise refusal("bad_args")
    elif code := _INLINE_CODE.fullmatch(value):
        value = code[2]
    elif value.startswith("`") and "`" not in value.lstrip("`"):
        raise refusal("cut_off")
    elif value.startswith('"'):
        return _quoted_input(value)
    return {"": value}


def _quoted_input(value: str) -> object:
    if value.count('"') == 1:
        raise refusal("cut_off")
    try:
        inner = json.loads(value)
    except ValueError:
        if value[1:].lstrip().startswith("{"):
            raise refusal("bad_args") from None
        return {"": value}  # Such as a search for `"two words" more`.
    return inner if not inner or inner.lstrip().startswith("{") else {"": inner}
