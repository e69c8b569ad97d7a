"""A fold from events to one row for each attempt."""

from dataclasses import dataclass, field

from autoagent.core import events as ev
from autoagent.core.records import Outcome
from autoagent.core.text import listed
from autoagent.snapshots.ranks import is_clutter
from autoagent.ui.plain import cost_sum

_FILES_NAMED = 10


@dataclass
class Attempt:
    number: int
    status: str = "interrupted"
    reason: str = ""
    lesson: str = ""
    is_shown: bool = False
    steps: int = 0
    cost: float | None = 0.0
    paths: dict[str, None] = field(default_factory=dict)

    @property
    def files(self) -> str:
        return listed(list(self.paths), _FILES_NAMED)


class Attempts:
    def __init__(self) -> None:
        self._rows: dict[int, Attempt] = {}
        self._in_place: int | None = None
        """In a run of an earlier release: the one that stands, of which no event may tell."""

    def apply(self, event: ev.Event, stands: bool) -> None:
        row = self._rows.get(event.in_attempt)
        match event:
            case ev.AttemptStarted():
                self._rows[event.in_attempt] = Attempt(event.in_attempt, is_shown=stands)
            case ev.Replied() | ev.Spent() if row:
                row.steps += isinstance(event, ev.Replied)
                row.cost = cost_sum(row.cost, event.cost_usd)
            case ev.CallFinished() if row:
                states = ((c.path, c.after or c.before) for c in event.changes)
                row.paths |= {
                    p: None for p, s in states if s and s.kind != "folder" and not is_clutter(p)
                }
            case ev.AttemptEnded():
                if event.number not in self._rows or self._in_place:
                    self._in_place = event.back_to or event.number + 1
                self._end(event.number, event.outcome).lesson = event.lesson
            case ev.Picked() if event.number:
                self._end(event.number, event.outcome)

    def listed(self, outcome: Outcome | None) -> list[Attempt]:
        if number := self._in_place:
            last = Attempt(number, outcome.status if outcome else "interrupted")
            self._rows.setdefault(number, last).is_shown = True
        return list(self._rows.values())

    def _end(self, number: int, outcome: Outcome) -> Attempt:
        row = self._rows.setdefault(number, Attempt(number))
        row.status, row.reason = outcome.status, outcome.reason
        return row
