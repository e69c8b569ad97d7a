"""A profile fits the prompt to the model. The loop is the same for all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from autoagent.core.commands import Command, Output
from autoagent.core.events import CallFinished
from autoagent.core.model import Format, Tool
from autoagent.core.records import FileChange, Thoughts, Version

WARM = 0.7
"""The temperature at which a model that would repeat itself tries something else."""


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
    thoughts: Thoughts = field(default_factory=Thoughts)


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
    is_root: bool = True
    way: str = ""
    """In an attempt that must differ in kind from others: `query`, `script` or `reading`."""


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


class Opening(NamedTuple):
    text: str
    seen: Mapping[str, Version] = {}
    """The files that it shows whole."""


class Guard(Protocol):
    """Watches over a model's own calls. A call that fails or does harm is taken back."""

    def objection(self, situation: Situation, name: str, args: Mapping[str, Any]) -> str | None:
        """Why the call must not run."""

    def harm(
        self, situation: Situation, args: Mapping[str, Any], changes: Sequence[FileChange]
    ) -> str | None:
        """Why these changes must not stay."""

    def report(
        self, name: str, output: Output, failed: bool, changes: Sequence[FileChange]
    ) -> Output:
        """The result, with what really changed."""


class Profile(Protocol):
    name: str
    guard: Guard | None

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        """A frame's system message, then any example turns, user and assistant in pairs."""

    def opening(self, persona: Persona, situation: Situation, task: str) -> Opening:
        """The first user turn. `task` is the situation's, with any framing."""

    def tools(self, situation: Situation) -> Sequence[Tool]:
        """For the `tools` format. They open the prompt, so they are the same at every step."""

    def steer(self, situation: Situation) -> Steering: ...
