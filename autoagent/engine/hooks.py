"""The three places at which the loop can be extended: around a call, and before the finish."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from autoagent.core.commands import Command, Output
from autoagent.core.events import CallStatus
from autoagent.core.profile import Profile, Situation
from autoagent.workplace.place import Workplace

Accept = Callable[[str], None]
"""Sees a frame's final answer; raises `CommandError` to send it back."""
Elsewhere = Callable[[], Workplace | None]
"""Gives the workplace in which a call is to act, just before it does. `None` is the frame's."""


@dataclass(frozen=True)
class Scene:
    """What a hook is told of the frame that it is called in."""

    profile: Profile
    situation: Situation
    workplace: Workplace


@dataclass(frozen=True)
class Attempted:
    """A call whose arguments are valid."""

    command: Command
    args: Mapping[str, Any]
    from_code: bool
    tracked: bool
    """It has a snapshot of its own, so its changes can be told and taken back."""


class Hook:
    """To refuse a call or a finish, raise `CommandError`. The model reads its message."""

    def before_call(self, scene: Scene, call: Attempted) -> Elsewhere | None:
        """Before the user is asked."""
        return None

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        """Before the result and the call's changes are recorded."""
        return status, output

    def before_finish(self, scene: Scene, answer: str, *, is_partial: bool) -> str:
        return answer


@dataclass(frozen=True)
class Judge(Hook):
    """Has a function accept each answer that claims to be whole."""

    accept: Accept

    def before_finish(self, scene: Scene, answer: str, *, is_partial: bool) -> str:
        if not is_partial:
            self.accept(answer)
        return answer
