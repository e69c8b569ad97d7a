"""Checking a user's command when it is loaded, so that it cannot fail later for its form."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from autoagent.core.commands import Command, Effect
from autoagent.core.errors import UsageError
from autoagent.core.text import one_line


def validated(command: Command, origin: str) -> Command:
    """The command as a run may use it. `origin` starts an error, as in "The plugin x.py"."""
    if problem := _problem(command):
        raise UsageError(f"{place(command, origin)}: {problem}")
    if inspect.iscoroutinefunction(command.function):
        command = replace(command, function=_waiting(command.function))
    if command.effect is Effect.EXECUTE:  # It runs in this process, where no sandbox holds it.
        command = replace(command, needs_allow=True, writes=True)
    return command


def place(command: Command, origin: str) -> str:
    code = getattr(inspect.unwrap(command.function), "__code__", None)
    line = f", line {code.co_firstlineno}" if code else ""
    return f'{origin}{line}, command "{command.name}"'


def _problem(command: Command) -> str | None:
    function = command.function
    if not re.fullmatch(r"[^\W\d][\w-]*", command.name) or command.name in tuple(Effect):
        return 'that cannot be a name. Use a Python name that is no effect\'s, as in name="add_up".'
    if not inspect.isroutine(function):
        return "only a function or method can be a command."
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "a command returns its result, and cannot yield. Return a list."
    try:
        for parameter in inspect.signature(function).parameters.values():
            is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if not is_named and command.foreign_schema is None:
                return (
                    f"the model passes each argument by name, which {parameter} does not allow. "
                    "Use plain parameters, with a list or dict for many values."
                )
        _ = command.signature
    except NameError as error:
        return f"a type cannot be found ({error}). Import it at the top of the file."
    except Exception as error:  # Pydantic has several errors for this, with no common base.
        cause = one_line(re.split(r"\. |\n", str(error))[0], 200)
        return (
            f"a parameter's type has no JSON form ({cause}). "
            "Use str, int, float, bool, list, dict, Literal, or a dataclass of those."
        )
    return None


def _waiting(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def wait(**arguments: Any) -> Any:
        from anyio.from_thread import start_blocking_portal

        # On a thread of its own, as this one may be running a notebook's loop.
        with start_blocking_portal() as portal:
            return portal.call(lambda: function(**arguments))

    return wait
