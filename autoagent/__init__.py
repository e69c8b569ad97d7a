"""An autonomous agent that you can leave alone.

The names in `__all__` are the public API. Every module below this one is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoagent.app.agent import Agent
    from autoagent.core.commands import Effect, command
    from autoagent.core.errors import AutoagentError, CommandError
    from autoagent.core.events import Event
    from autoagent.engine.policy import Approval
    from autoagent.runs.result import Result

__all__ = [
    "Agent",
    "Approval",
    "AutoagentError",
    "CommandError",
    "Effect",
    "Event",
    "Result",
    "command",
]

# Loaded on first use, so that `autoagent --help` does not pay for them.
_MODULES = {
    "Agent": "app.agent",
    "Approval": "engine.policy",
    "AutoagentError": "core.errors",
    "CommandError": "core.errors",
    "Effect": "core.commands",
    "Event": "core.events",
    "Result": "runs.result",
    "command": "core.commands",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'autoagent' has no attribute {name!r}")
        return getattr(import_module(f"autoagent.{_MODULES[name]}"), name)
