"""The caps, which hold across all frames."""

import time
from copy import copy
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from autoagent.core.errors import Halt
from autoagent.core.settings import Option
from autoagent.core.text import count_of
from autoagent.engine.state import RunState
from autoagent.models.resets import clock

_WARN_AT_SHARE = 0.85
_WARN_AT_STEPS_LEFT = 3


@dataclass
class _InFlight:
    steps: int = 0
    tokens: int = 0
    cost: float = 0.0


class Reserved:
    """What the requests in flight are expected to take, so that parallel ones cannot overshoot."""

    def __init__(self) -> None:
        self.in_flight, self.held = _InFlight(), HeldBack()
        self.lacking: Option | None = None
        """The cap that the latest map needed, if it did not fit."""

    def add(self, steps: int, tokens: int, cost: float) -> None:
        self.in_flight.steps += steps
        self.in_flight.tokens += tokens
        self.in_flight.cost += cost

    def shared(self) -> "Reserved":
        """For an attempt, which counts the others' requests, and holds back its own share."""
        return copy(self)


@dataclass(frozen=True)
class HeldBack:
    """The part of each cap that is kept for a review, or for later attempts."""

    steps: int = 0
    share: float = 0.0
    """Of the caps on tokens, cost and time."""


def seconds_left(state: RunState) -> float | None:
    if (minutes := state.started.settings.max_minutes) is None:
        return None
    return minutes * 60 - state.seconds - max(time.time() - state.last_time, 0)


def check_time(state: RunState) -> None:
    if (cap := state.started.settings.max_minutes) and (seconds_left(state) or 0) <= 0:
        raise Halt("capped", f"Reached --max-minutes {cap:g}.", Option("max_minutes", cap * 2))


def check_wait(state: RunState, cause: str, wait: float) -> None:
    """A wait that would outlast the cap on time is not begun."""
    if (cap := state.started.settings.max_minutes) and wait > (seconds_left(state) or 0):
        reason = f"{cause} Waiting until {clock(wait)} would pass --max-minutes {cap:g}."
        raise Halt("capped", reason, Option("max_minutes", ceil(cap + wait / 60)))


def check_caps(state: RunState, reserved: Reserved, next_usd: float = 0.0) -> None:
    """Raise `Halt` if what is spent, what is reserved and `next_usd` would pass a cap."""
    settings, step_cap = state.started.settings, state.started.step_cap
    check_time(state)
    held, kept = reserved.held, " The rest is kept back for the review or for later attempts."
    if step_cap is not None and state.steps + reserved.in_flight.steps + held.steps > step_cap:
        cap_text = count_of(step_cap - held.steps, "step")
        raise Halt(
            "capped", f"Reached the cap of {cap_text} (--max-steps).{kept * bool(held.steps)}"
        )
    if (minutes := settings.max_minutes) and (seconds_left(state) or 0) < minutes * 60 * held.share:
        reason = f"Came close to --max-minutes {minutes:g}.{kept}"
        raise Halt("capped", reason, Option("max_minutes", minutes * 2))
    tokens = state.usage.total + reserved.in_flight.tokens
    cost = state.known_cost + state.assumed_cost + reserved.in_flight.cost + next_usd
    for name, used in (("max_tokens", tokens), ("max_cost", cost)):
        if (cap := getattr(settings, name)) and used >= cap * (1 - held.share):
            shown = used if isinstance(used, int) else float(f"{used:.3g}")
            guess = ", with a price assumed" if name == "max_cost" and state.assumed_cost else ""
            reason = f"The next request would pass {Option(name, cap)} ({shown} in all{guess})."
            # Not just twice the cap: a first request may be far larger than that.
            raise Halt("capped", reason + kept * (used < cap), Option(name, max(cap, shown) * 2))


class Need(NamedTuple):
    steps: int
    tokens: int = 0
    cost: float = 0.0


class Shortfall(NamedTuple):
    text: str
    cure: Option


def shortfalls(state: RunState, reserved: Reserved, least: Need, ample: Need) -> list[Shortfall]:
    """Each cap that has no room for `least`, with a value that has room for `ample`.

    The value serves a new run as well as a resume, and allows for what is kept back.
    """
    settings, held, found = state.started.settings, reserved.held, []
    if (steps := state.started.step_cap) is not None:
        usable = steps - held.steps
        if least.steps > (left := max(usable - state.steps - reserved.in_flight.steps, 0)):
            cure = Option("max_steps", ceil((state.steps + ample.steps) * steps / max(usable, 1)))
            found.append(Shortfall(f"{count_of(least.steps, 'step')} ({left:,} left)", cure))
    share, tokens, cost = 1 - held.share, state.usage.total, state.known_cost + state.assumed_cost
    if settings.max_tokens and least.tokens > (room := settings.max_tokens * share - tokens):
        cure = Option("max_tokens", ceil((tokens + ample.tokens) / share / 1000) * 1000)
        found.append(Shortfall(f"{least.tokens:,} tokens ({max(room, 0):,.0f} left)", cure))
    if settings.max_cost and least.cost > (room := settings.max_cost * share - cost):
        cure = Option("max_cost", ceil((cost + ample.cost) / share * 100) / 100)
        found.append(Shortfall(f"${least.cost:,.3f} (${max(room, 0):,.3f} left)", cure))
    return found


def near_cap(state: RunState, step_tokens: int, step_cost: float, held: HeldBack) -> str | None:
    """The cap that is close, judged by what the last step took."""
    settings, step_cap = state.started.settings, state.started.step_cap
    if not state.steps:
        return None
    if step_cap is not None and step_cap - held.steps - state.steps <= _WARN_AT_STEPS_LEFT:
        return "steps"
    for name, used, step, cap in (
        ("tokens", state.usage.total, step_tokens, settings.max_tokens),
        ("money", state.known_cost + state.assumed_cost, step_cost, settings.max_cost),
        ("time", state.seconds, state.seconds / state.steps, (settings.max_minutes or 0) * 60),
    ):
        room = (cap or 0) * (1 - held.share)
        # One step more, as the next warning could come only after it.
        soon = used + step * (_WARN_AT_STEPS_LEFT + 1)
        if room and (used >= room * _WARN_AT_SHARE or soon >= room):
            return name
    return None
