"""Which model did which steps, what each cost, and which are down. An undo changes none of it."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from autoagent.core.events import Event, ModelDown, Replied, RunEnded, Spent
from autoagent.core.records import Usage


@dataclass
class _Use:
    steps: list[list[int]] = field(default_factory=list)
    """The first and the last of each stretch."""
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = 0.0


class ModelUse:
    def __init__(self) -> None:
        self.uses: dict[str, _Use] = {}
        self.down: dict[str, ModelDown] = {}
        """Those that have not answered since they failed."""
        self.has_failed = False

    def apply(self, event: Event) -> None:
        match event:
            case Replied() | Spent():
                self._count(event)
            case ModelDown():
                self.down[event.model], self.has_failed = event, True
                self.uses.setdefault(event.model, _Use())
            case RunEnded():  # Whoever resumes may have added credit. After a kill, nobody has.
                self.down = {}

    def has_answered(self, name: str) -> bool:
        return name in self.uses and self.uses[name].usage.total > 0

    def first_up(self, names: Iterable[str]) -> str | None:
        down, now = dict(self.down), time.time()
        return next((name for name in names if name not in down or down[name].until <= now), None)

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "model": name,
                "steps": [list(stretch) for stretch in use.steps],
                "total_tokens": use.usage.total,
                "cost_usd": use.cost_usd,
            }
            for name, use in self.uses.items()
        ]

    def _count(self, event: Replied | Spent) -> None:
        use = self.uses.setdefault(event.model, _Use())
        use.usage += event.usage
        cost = event.cost_usd
        use.cost_usd = None if use.cost_usd is None or cost is None else use.cost_usd + cost
        if not isinstance(event, Replied):
            return
        if use.steps and use.steps[-1][1] == event.step - 1:
            use.steps[-1][1] = event.step
        else:
            use.steps.append([event.step, event.step])
        # A reply that was already under way when another request failed shows nothing.
        if (down := self.down.get(event.model)) and event.time >= (down.back or down.until):
            del self.down[event.model]
