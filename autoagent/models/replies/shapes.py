"""Find the command and the thoughts in a JSON value, wherever models put them."""

import json
import re
from typing import Any

from autoagent.core.records import Decision, Thoughts
from autoagent.core.text import encodable
from autoagent.models.replies.loose_json import CUT, Unclosed, members, read_json
from autoagent.models.replies.placeholders import is_placeholder
from autoagent.models.replies.refusals import refusal

_COMMAND_KEYS = (
    *("command", "commands", "action", "tool"),
    *("function", "function_call", "tool_call", "tool_calls"),
)
_NAME_KEYS = ("name", "command_name", "tool_name")
_ARGS_KEYS = ("args", "arguments", "parameters", "params", "action_input", "tool_input", "input")
_THOUGHTS_KEYS = ("thoughts", "thought")
KEYS = (*_COMMAND_KEYS, *_NAME_KEYS, *_ARGS_KEYS, *_THOUGHTS_KEYS)
_NOT_ARGUMENTS = {*KEYS, "id", "type", "index", *Thoughts.model_fields} - {"text"}

NO_NAMES = ("", "none", "null", "n/a", "无")
FINAL_ANSWERS = ("final answer", "最终答案")
_NAME = re.compile(r"[\w.:/-]{1,200}")


def decision(name: str, args: object) -> Decision:
    """A command, checked to be whole, real and storable."""
    name = name.strip()
    if name.lower() in FINAL_ANSWERS:
        is_answer = not isinstance(args, dict) or "reason" not in args
        name, args = "task_complete", {"reason": _answer(args)} if is_answer else args
    if not _NAME.fullmatch(name):
        raise refusal("bad_name", name=name)
    arguments = _arguments(args)
    for key, value in arguments.items():
        if isinstance(value, str) and is_placeholder(key, value):
            raise refusal("placeholder", key=key or "input", value=value)
    try:
        json.dumps(arguments, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise refusal("surrogate") from None
    return Decision(name=name, args=arguments)


def command_in(value: object) -> Decision | None:
    """The command that a value at the top of a reply holds. None if it is other data."""
    if isinstance(value, list):
        commands = [command for item in value if (command := command_in(item))]
        if len(commands) > 1:
            raise refusal("several")
        return commands[0] if commands else None
    if value is CUT:
        raise refusal("cut_off")
    if not isinstance(value, dict):
        return None
    if command := _command(value, is_nested=False):
        return command
    thoughts = _get(value, _THOUGHTS_KEYS)
    if isinstance(thoughts, dict) and isinstance(thoughts.get("command"), dict):
        # The brace that should have closed the thoughts is missing, or comes too late.
        return _command(thoughts, is_nested=False)
    if isinstance(value, Unclosed):
        raise refusal("cut_off")
    return None


def thoughts_in(value: object) -> dict[str, str]:
    """The fields of `Thoughts` that a value fills."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        return {}
    thoughts = _get(value, _THOUGHTS_KEYS)
    if thoughts is None and isinstance(_get(value, _COMMAND_KEYS), dict):
        thoughts = value
    if not isinstance(thoughts, dict):
        thoughts = {"text": thoughts}
    lines = {field: _lines(_get(thoughts, (field,))) for field in Thoughts.model_fields}
    return {field: encodable(text) for field, text in lines.items() if text}


def _command(holder: dict[str, Any], is_nested: bool) -> Decision | None:
    inner = _get(holder, _COMMAND_KEYS)
    if isinstance(inner, list):
        if len(inner) > 1:
            raise refusal("several")
        inner = inner[0]
    name = _get(holder, _NAME_KEYS)
    if inner is CUT or name is CUT:
        raise refusal("cut_off")
    args_keys = [key for key in holder if key.lower() in _ARGS_KEYS]
    if isinstance(inner, dict):
        # Arguments beside the command count as its own; unless they differ from its own.
        joined = members([*inner.items(), *((key, holder[key]) for key in args_keys)])
        is_open = isinstance(inner, Unclosed) or isinstance(holder, Unclosed)
        return _command(Unclosed(joined) if is_open else joined, is_nested=True)

    others = {key: value for key, value in holder.items() if key.lower() not in _NOT_ARGUMENTS}
    if inner is not None and name is not None and inner != name:
        raise refusal("duplicate", key="name")
    if inner is None and not is_nested and others and not args_keys:
        return None  # Data that happens to have a name.
    name = name if inner is None else inner
    if not isinstance(name, str) or name.strip().lower() in NO_NAMES:
        return None
    args = _get(holder, _ARGS_KEYS)
    if isinstance(holder, Unclosed) and (args is None or args_keys == ["input"]):
        raise refusal("cut_off")
    if args_keys == ["input"] and not isinstance(args, dict):
        return decision(name, {"input": args, **others})  # The name of an argument, too.
    if args_keys and others and (is_nested or args is None):
        raise refusal("misplaced", key=next(iter(others)))
    if isinstance(args, str) and "action_input" in holder and not args.lstrip().startswith("{"):
        return decision(name, args if name.lower() in FINAL_ANSWERS else {"": args})
    return decision(name, args if args_keys else others)


def _get(holder: dict[str, Any], spellings: tuple[str, ...]) -> Any:
    """The value under any of `spellings`; None if it is absent or empty."""
    given = [v for key, v in holder.items() if key.lower() in spellings and v not in (None, [])]
    return members((spellings[0], value) for value in given).get(spellings[0])


def _arguments(args: object) -> dict[str, Any]:
    if isinstance(args, str):
        text = args.strip()
        if text in ("", "null"):
            return {}
        if text.startswith("{"):
            args, end = read_json(text, 0)
            if end < len(text):
                raise refusal("bad_args")
    if args is CUT or isinstance(args, Unclosed):
        raise refusal("cut_off")
    if args is None:
        return {}
    if isinstance(args, list) and all(_is_pair(item) for item in args):
        return members((item["key"], item["value"]) for item in args)
    if not isinstance(args, dict):
        raise refusal("bad_args")
    return args


def _is_pair(item: object) -> bool:
    if item is CUT or isinstance(item, Unclosed):
        raise refusal("cut_off")
    return isinstance(item, dict) and item.keys() == {"key", "value"} and type(item["key"]) is str


def _answer(value: object) -> str:
    if value is CUT or isinstance(value, Unclosed):
        raise refusal("cut_off")
    if value in (None, "", {}):
        raise refusal("no_command")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _lines(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_lines(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(filter(None, map(_lines, value)))
    return "" if value is None or value is CUT else str(value)
