"""The arguments of a native call. They are read exactly, or not at all."""

import json
from typing import Any

from autoagent.core.errors import UnusableReplyError
from autoagent.core.model import NativeCall
from autoagent.core.records import INDIRECT_TOOL, ToolCall
from autoagent.models.replies.refusals import MAX_DEPTH, near, refusal

MAX_CALLS = 64


def read_call(call: NativeCall) -> ToolCall:
    name = call.name.removeprefix("functions.")
    try:
        args = read_arguments(call.arguments)
        if name != INDIRECT_TOOL:
            return ToolCall(id=call.id, name=name, args=args)
        if not isinstance(meant := args.get("name"), str):
            raise refusal("bad_name", name=meant)
        if stray := args.keys() - {"name", "args"}:
            raise refusal("misplaced", key=min(stray))
        inner = read_arguments(json.dumps(args.get("args")))
        return ToolCall(id=call.id, name=meant, args=inner, indirect=True)
    except UnusableReplyError as error:
        return ToolCall(id=call.id, name=name, args={}, problem=str(error))


def read_arguments(text: str) -> dict[str, Any]:
    try:
        value = _loaded(text)
        if isinstance(value, str):  # Some servers encode them twice.
            value = _loaded(value)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise refusal("syntax", near=near(error.doc, error.pos)) from None
    except UnicodeEncodeError:
        raise refusal("surrogate") from None
    except ValueError:
        raise refusal("number") from None
    except RecursionError:
        raise refusal("too_deep", limit=MAX_DEPTH) from None
    if not isinstance(value, dict | None):
        raise refusal("bad_args")
    if _is_deeper(value, MAX_DEPTH):
        raise refusal("too_deep", limit=MAX_DEPTH)
    return value or {}


def _loaded(text: str) -> object:
    return json.loads(text.strip() or "{}", object_pairs_hook=_without_twins, strict=False)


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise refusal("duplicate", key=key)
    return found


def _is_deeper(value: object, limit: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return limit == 0 or any(_is_deeper(item, limit - 1) for item in inner)
