"""The cap on a whole batch. Each attempt takes its allowance with it, as its own `max_cost`."""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from typing import NamedTuple

from autoagent.batch.messages import CostReport


class Charge(NamedTuple):
    attempt: str
    usd: float
    """All that the attempt has cost so far."""
    dearest: float
    """The batch's dearest request so far."""


class BatchBudget:
    def __init__(
        self,
        total: float | None,
        job_cap: float | None,
        earlier: Sequence[Charge],
        record: Callable[[Charge], None],
    ) -> None:
        self.total = total
        self.job_cap = job_cap or inf
        self._by_attempt = {charge.attempt: charge.usd for charge in earlier}
        self.spent = sum(self._by_attempt.values())
        self.unpriced: set[str] = set()
        """Models whose requests were counted at an assumed price."""
        self._has_report = False
        self.ran_out = False
        """Some job ended for want of the batch's money."""
        self._record = record
        self._allowances: dict[str, float] = {}
        self._costliest_request = max((charge.dearest for charge in earlier), default=0.0)
        self._enough = 0.0
        """The least that a job should start with, going by those before it."""

    def offer(self, places: int, needed: float) -> float | None:
        """An allowance for the first of `places` jobs that could start now, or `None`."""
        if self.total is None:
            return self.job_cap
        if self._allowances and not (self._costliest_request or self._has_report):
            return None  # The first request shows how much to hold back for each of the others.
        unspent = sum(max(usd - self._by_attempt[a], 0) for a, usd in self._allowances.items())
        # A run can pass its cap by its last reply, whose length nobody knows beforehand.
        margin = self._costliest_request * (len(self._allowances) + 1)
        free = self.total - self.spent - unspent - margin
        share = min(max(free / places, self._enough, needed), self.job_cap)
        if share > free and self._allowances:
            return None
        allowance = min(share, free)
        return allowance if allowance > 0 and allowance >= min(needed, self.job_cap) else None

    def reserve(self, attempt: str, allowance: float) -> None:
        self._allowances[attempt] = allowance
        self._by_attempt[attempt] = 0.0

    def note(self, report: CostReport) -> None:
        if report.request_usd is None:
            self.unpriced.add(report.model)
        self._has_report, usd = True, report.request_usd or report.assumed_usd
        self._costliest_request = max(self._costliest_request, usd)
        self._charge(report.attempt, report.attempt_usd)

    def settle(self, attempt: str, usd: float, *, ran_short: bool = False) -> None:
        """Free what is left of an allowance."""
        self._charge(attempt, usd)
        allowance = self._allowances.pop(attempt)
        # Twice, since a model is told to wrap up when it comes near its cap.
        self._enough = max(self._enough, 2 * (allowance if ran_short else usd))

    def catch_up(self, run: str, attempts: Iterable[str], usd: float) -> None:
        """Count what a run spent beyond its attempts' reports: just before a kill, or by hand."""
        self._by_attempt.setdefault(run, 0.0)
        self._charge(run, round(usd - sum(self._by_attempt.get(a, 0.0) for a in attempts), 9))

    def _charge(self, attempt: str, usd: float) -> None:
        if usd > self._by_attempt.get(attempt, inf):
            self.spent += usd - self._by_attempt[attempt]
            self._by_attempt[attempt] = usd
            self._record(Charge(attempt, usd, self._costliest_request))
