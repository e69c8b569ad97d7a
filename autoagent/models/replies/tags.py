"""Tool calls in tags: `<function=name><parameter=key>value</parameter></function>`."""

import re

from autoagent.core.records import Decision
from autoagent.models.replies.loose_json import members, read_json
from autoagent.models.replies.refusals import MAX_PARTS, refusal
from autoagent.models.replies.shapes import decision

_NAMED = r"""(?:=| name=)["']?(?P<name>[^<>"'\n]{0,200}+)["']?>"""
FUNCTION = rf"<(?:function|invoke){_NAMED}"
_PARAMETER = re.compile(rf"\s*+<parameter{_NAMED}")
_PARAMETER_END = re.compile(r"</parameter>(?=\s*+(?:<parameter[= ]|</function>|</invoke>))")
_FUNCTION_END = re.compile(r"\s*+</(?:function|invoke)>")
_NESTED = re.compile(r"<(?:function|invoke|parameter)(?:=| name=)")
_OBJECT = re.compile(r"\s*+(?=\{)")
_OWN_LINES = re.compile(r"\r?\n(.*?)\r?\n", re.DOTALL)


def read_function(text: str, name: str, start: int) -> tuple[Decision, int]:
    """The call whose opening tag ends at `start`, and where the call ends."""
    if brace := _OBJECT.match(text, start):
        args, position = read_json(text, brace.end())
    else:
        args, position = _parameters(text, start)
    if not (end := _FUNCTION_END.match(text, position)):
        raise refusal("bad_tags" if _FUNCTION_END.search(text[position:][-200:]) else "cut_off")
    return decision(name, args), end.end()


def _parameters(text: str, position: int) -> tuple[dict[str, str], int]:
    pairs = []
    while (opening := _PARAMETER.match(text, position)) and (
        closing := _PARAMETER_END.search(text, opening.end())
    ):
        value = text[opening.end() : closing.start()]
        if _NESTED.search(value):
            raise refusal("bad_tags")
        # Chat templates put each tag on a line of its own.
        lines = _OWN_LINES.fullmatch(value)
        pairs.append((opening["name"], lines[1] if lines else value))
        if len(pairs) > MAX_PARTS:
            raise refusal("too_many_parts", limit=MAX_PARTS)
        position = closing.end()
    return members(pairs), position
