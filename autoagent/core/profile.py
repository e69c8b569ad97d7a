"""A profile fits the prompt to the model. The loop is the same for all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from autoagent.core.commands import Command
from autoagent.core.events import CallFinished
from autoagent.core.model import Format, Tool


@dataclass(frozen=True)
class Persona:
    """Who a frame is. Only the root has goals of its own; a child is told its task."""

    name: str
    role: str
    goals: Sequence[str] = ()


@dataclass(frozen=True)
class PastCall:
    args: Mapping[str, Any]
    result: CallFinished


@dataclass(frozen=True)
class Situation:
    task: str
    commands: Sequence[Command]
    history: Sequence[PastCall]
    """The frame's latest calls since it was given the task."""
    read_only: bool
    context_tokens: int
    format: Format = "json"
    model: str = ""


@dataclass(frozen=True)
class Offer:
    """A command that the reply may hold, with schemas that narrow some of its arguments."""

    command: Command
    narrowed: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Steering:
    """How to ask for the next step."""

    schema: Mapping[str, Any] | None = None
    grammar: str | None = None
    guidance: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    shares_preamble: bool = False
    """The preamble holds no goal, so a local model may keep it for later runs."""


class Profile(Protocol):
    name: str

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        """A frame's system message, then any example turns, user and assistant in pairs."""

    def opening(self, persona: Persona, situation: Situation, task: str) -> str:
        """The first user turn. `task` is the situation's, with any framing."""

    def tools(self, situation: Situation) -> Sequence[Tool]:
        """For the `tools` format. They open the prompt, so they are the same at every step."""

    def steer(self, situation: Situation) -> Steering: ...
