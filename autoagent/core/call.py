"""A command's view of the run that it is called in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from autoagent.core.commands import Command
from autoagent.core.records import Outcome, Usage, Version
from autoagent.core.services import Service


@dataclass(frozen=True)
class Subtask:
    """What a self-call asks of its child frame."""

    text: str
    answer_schema: str | None = None
    """The JSON schema that the answer must fit; `None` for plain text."""
    accept: Callable[[str], None] | None = None
    """Sees the child's `task_complete` answer; raises `CommandError` to send it back."""
    file: str | None = None
    """In a map: it starts with this file read, in place of its caller's context."""
    repeat: int = 0
    """How often its cell has asked for the same before. Each time gets an answer of its own."""


class Call(Service, ABC):
    """One call of one command. Any method may raise `Halt`: clean up and let it pass."""

    run_id: str
    step: int
    from_code: bool
    """Sandboxed code made the call, not the model."""
    frame_id: int
    is_root: bool
    kernel_scope: int
    """Frames with the same scope share a kernel: `agent.run` children have their parent's."""
    read_only: bool
    """The frame may not change the workspace, as in `agent.map`."""
    only_reads: bool = False
    """Nobody has approved the call. Raise `NeedsMoreError` unless it can be held to reading."""
    sees_images: bool
    result_tokens: int
    """How much of a result the model is shown."""

    @abstractmethod
    def checkpoint(self) -> None:
        """Raise `Halt` if the run was stopped or its time is up. Cheap: call it while waiting."""

    @abstractmethod
    def tell_user(self, text: str) -> None:
        """Show the person a notice, once a run for the same text. The model does not see it."""

    @abstractmethod
    def mark_seen(self, path: str, version: Version) -> None:
        """Record that the agent has been shown this workspace-relative file."""

    @abstractmethod
    def last_seen(self, path: str) -> Version | None:
        """The file as the run last read or wrote it, if it has."""

    @abstractmethod
    def result_of(self, step: int) -> str:
        """The whole result of an earlier step. Raises `CommandError` if there is none."""

    @abstractmethod
    def fitting(self, text: str, tokens: int) -> int:
        """How many characters from the start of `text` fit in that many tokens."""

    @abstractmethod
    def earlier_calls(self, name: str) -> list[tuple[Mapping[str, Any], bool | None]]:
        """The run's earlier calls of a command: arguments, and success (`None` if unknown)."""

    @abstractmethod
    def ask(self, prompt: str) -> str:
        """One plain question to the model, under the run's caps."""

    @abstractmethod
    def ask_user(self, question: str, default: str) -> str | None:
        """The user's answer; `None` if the default is taken."""

    @abstractmethod
    def before_spending(self, expected_usd: float = 0.0) -> None:
        """Raise `Halt` if a cap forbids another paid request."""

    @abstractmethod
    def spend(
        self, model: str, usage: Usage, cost_usd: float | None, assumed_usd: float = 0.0
    ) -> None:
        """Count a paid request that the command made itself. `None` is an unknown price."""

    @abstractmethod
    def commands(self) -> Sequence[Command]:
        """Every command that this frame may use."""

    @abstractmethod
    def dispatch(self, name: str, args: Mapping[str, Any]) -> object:
        """Call a command for code, through the gate. Returns JSON data or raises `CommandError`."""

    @abstractmethod
    def run_child(self, task: Subtask) -> Outcome:
        """Run a self-call in this thread. Raises `CommandError` past the depth limit."""

    @abstractmethod
    def map_children(self, tasks: Sequence[Subtask]) -> list[Outcome]:
        """Run read-only self-calls in parallel threads; outcomes come in input order."""

    @abstractmethod
    def start_agent(
        self, name: str, role: str, task: str, commands: Sequence[str] | None
    ) -> Outcome:
        """Open a sub-agent of this frame, and let it work until it answers."""

    @abstractmethod
    def message_agent(self, name: str, message: str) -> Outcome:
        """Wake one of this frame's sub-agents, and let it work until it answers."""

    @abstractmethod
    def agents(self) -> dict[str, str]:
        """This frame's sub-agents: each name, with its role."""

    @abstractmethod
    def delete_agent(self, name: str) -> None: ...

    @abstractmethod
    def complete(self, answer: str, unmet: Sequence[str] = ()) -> None:
        """End the frame as completed, or raise `CommandError` if its check refuses the answer."""

    @abstractmethod
    def end(self, outcome: Outcome) -> None:
        """End the frame, unchecked, once the current step's command has returned."""

    @abstractmethod
    def at_frame_end(self, action: Callable[[], None]) -> None:
        """Run `action` when this frame stops working, for whatever reason."""
