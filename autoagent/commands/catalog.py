"""The built-in commands, most needed first: a small window lists only the start."""

from collections.abc import Iterable
from importlib import import_module

from autoagent.core.commands import Command

_MODULES = (
    *("read", "files", "cells", "tables", "code", "processes", "web", "browser"),
    *("memory", "agents", "code_advice", "media", "social", "control"),
)


def builtin_commands() -> list[Command]:
    modules = (import_module(f"autoagent.commands.{name}") for name in _MODULES)
    return [command for module in modules for command in commands_in(vars(module).values())]


def commands_in(values: Iterable[object]) -> list[Command]:
    return list(dict.fromkeys(value for value in values if isinstance(value, Command)))
