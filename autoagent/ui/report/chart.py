"""Tokens and cost by step, as bars."""

from dataclasses import dataclass, field
from math import ceil

from autoagent.core.events import Event, Replied, Spent
from autoagent.core.records import Usage
from autoagent.ui.plain import cost_sum

MAX_BARS = 125


@dataclass
class _Bill:
    usage: Usage = field(default_factory=Usage)
    usd: float | None = 0.0
    undone: bool = False


@dataclass(frozen=True)
class Bar:
    """One step, or the mean of several."""

    first: int
    last: int
    cached: float
    fresh: float
    output: float
    usd: float | None
    undone: bool

    @property
    def tokens(self) -> float:
        return self.cached + self.fresh + self.output


class Chart:
    def __init__(self) -> None:
        self._bills: list[_Bill] = []
        self._newest: dict[int, _Bill] = {}

    def apply(self, event: Event, stands: bool) -> None:
        if isinstance(event, Replied):
            self._newest[event.frame] = _Bill(undone=not stands)
            self._bills.append(self._newest[event.frame])
        if isinstance(event, Replied | Spent) and self._bills:
            # A request that a command made counts with the step that chose the command.
            bill = self._newest.get(event.frame, self._bills[-1])
            bill.usage += event.usage
            bill.usd = cost_sum(bill.usd, event.cost_usd)

    def bars(self) -> list[Bar]:
        width = ceil(len(self._bills) / MAX_BARS) or 1
        return [_bar(n + 1, self._bills[n : n + width]) for n in range(0, len(self._bills), width)]


def _bar(first: int, bills: list[_Bill]) -> Bar:
    usage, count = sum((bill.usage for bill in bills), Usage()), len(bills)
    costs = [bill.usd for bill in bills if bill.usd is not None]
    cached = min(usage.cached_tokens, usage.input_tokens)
    return Bar(
        first,
        first + count - 1,
        cached / count,
        (usage.input_tokens - cached) / count,
        usage.output_tokens / count,
        sum(costs) / count if len(costs) == count else None,
        all(bill.undone for bill in bills),
    )
