"""What all the frames of a run share. Each attempt has one of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Semaphore
from typing import Protocol

from autoagent.core.environment import Environment
from autoagent.core.model import Model, StandIn
from autoagent.core.profile import Profile
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.engine.budget import Reserved, check_time
from autoagent.engine.hooks import Hook
from autoagent.engine.policy import Approver, Policy
from autoagent.engine.privacy import Privacy
from autoagent.engine.recorder import Recorder
from autoagent.engine.registry import Registry
from autoagent.engine.state import RunState
from autoagent.engine.threads import MOST_AT_ONCE, Threads
from autoagent.window.tokens import Tokens
from autoagent.workplace.place import TrackedWorkplace


class Recall(Protocol):
    """Long-term memory, as compaction uses it."""

    def archive(self, run_id: str, steps: Sequence[tuple[int, str]]) -> None: ...

    def notes_of(self, run_id: str) -> list[str]: ...

    def reminders(self, query: str, limit: int) -> list[str]: ...


@dataclass(eq=False)
class Run:
    id: str
    settings: Settings
    environment: Environment
    recorder: Recorder
    workplace: TrackedWorkplace
    """The user's folder, or a copy of it. A frame may work in another."""
    registry: Registry
    policy: Policy
    approve: Approver
    tokens: Tokens
    threads: Threads
    model: Callable[[str | None], Model]
    """By name; `None` is the run's own."""
    profiles_in: Callable[[Services], Callable[[str | None], Profile]]
    recall: Callable[[], Recall]

    fallbacks: Sequence[StandIn] = ()
    hear: Callable[[int], None] = lambda frame: None
    """Passes on what the user has said, just before that frame thinks."""
    ask_user: Callable[[str, str], str | None] = lambda question, default: None
    is_retry: bool = False
    """An attempt has gone before, which this one should not copy."""
    way: str = ""
    """How a small model is to go about this attempt, as `Situation` has it."""
    is_conversation: bool = False
    """This is one turn of it: what is alive stays so, and a plain answer ends the work."""
    is_warm: bool = False
    """The processes and variables of the turn before are still there."""
    on_begin: Callable[["Run"], None] = lambda run: None
    """Called once the user's message is recorded, before the work."""
    reserved: Reserved = field(default_factory=Reserved)
    in_flight: Semaphore = field(default_factory=lambda: Semaphore(MOST_AT_ONCE))
    """Limits requests, not frames, so that nested maps cannot deadlock."""
    hooks: Sequence[Hook] = ()
    """For every frame."""
    briefed: set[int] = field(default_factory=set)
    """The frames whose preambles are known to fit this process's settings."""
    corrections: dict[str, float] = field(default_factory=dict)
    """By model that has answered: its tokens for each of ours."""
    privacy: Privacy = field(init=False)
    profile: Callable[[str | None], Profile] = field(init=False)
    """For a model, named as for `model`."""

    def __post_init__(self) -> None:
        self.profile = self.profiles_in(self.workplace.services)
        self.privacy = Privacy(self.recorder, self.workplace.services, self.workplace.tracker)

    @property
    def state(self) -> RunState:
        return self.recorder.state

    def chain(self, model: str | None) -> dict[str, str | None]:
        """Who may do that model's work, in order: each one's name, and what `model` takes."""
        return {self.model(model).name: model} | {each.name: each.key for each in self.fallbacks}

    def serving(self, model: str | None) -> str | None:
        """That model, or the fallback that stands in for it now."""
        chain = self.chain(model) if self.state.models.down else {}
        return chain.get(self.state.models.first_up(chain) or "", model)

    def is_step_down(self, name: str, model: str | None) -> bool:
        """Whether that name is a small fallback's, and `model` is not small."""
        for each in self.fallbacks:
            if each.name == name and (each.is_embedded or self.model(each.key).is_guided):
                return not self.model(model).is_guided
        return False

    def checkpoint(self) -> None:
        self.threads.checkpoint()
        check_time(self.state)
