"""From traces to the figures of the table, and the bars that those are held to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, median

from benchmarks.peers.lineup import LIBRARIES, PEERS, TRIMMING
from benchmarks.peers.server import Trace

# Some cycles of our compaction, so that no time depends on where in one a step falls.
WINDOW = 50
TRIMMED_STEPS = 500
SHORT_STEPS = 100 + WINDOW // 2
ALL_STEPS = 1000 + WINDOW // 2

Figures = dict[str, float | None]
"""By the titles of the table's rows. `None` where no run was long enough."""


@dataclass(frozen=True)
class Bar:
    measure: str
    limit: float | None
    """`None` for a ratio that is only reported."""
    ratio: float | None

    @property
    def verdict(self) -> str:
        if self.ratio is None:
            return "not measured"
        return "" if self.limit is None else "met" if self.ratio <= self.limit else "missed"


def around(trace: Sequence[float], step: int) -> Sequence[float]:
    """The window of steps around this one, if the run covers it."""
    first, last = step - WINDOW // 2, step + WINDOW // 2
    return trace[first:last] if first >= 0 and last <= len(trace) else ()


def figures_of(long_runs: Sequence[Trace], short_runs: Sequence[Trace]) -> Figures:
    """Each time is a median over runs: a machine's speed drifts by a third within seconds."""

    def ms(
        step: int, runs: Sequence[Trace], average: Callable[..., float] = median
    ) -> float | None:
        times = [average(window) for run in runs if (window := around(run.own_ms, step))]
        return median(times) if times else None

    trace = (long_runs or short_runs)[-1]
    bills = trace.billed_tokens
    return {
        "first request, bytes": trace.first_bytes,
        **{
            f"billed at {n}": sum(bills[:n]) if n < len(bills) else None for n in (10, 50, 100, 500)
        },
        "start, s": median(run.start_seconds or 0 for run in short_runs or long_runs),
        "ms at 100": ms(100, short_runs or long_runs),
        "mean ms at 100": ms(100, short_runs or long_runs, mean),
        "ms at 150": ms(150, long_runs),
        "ms at 1,000": ms(1000, long_runs),
        "peak MB at 100": trace.peak_megabytes.get(100),
    }


def bars(
    figures: Mapping[str, Figures], help_seconds: float, import_seconds: float, empty_bytes: int = 0
) -> list[Bar]:
    def best(row: str, agents: Sequence[str]) -> float | None:
        return min((x for a in agents if (x := figures.get(a, {}).get(row))), default=None)

    def against(row: str, limit: float | None, whom: str, agents: Sequence[str]) -> Bar:
        return _bar(f"{row} / {whom}", limit, best(row, ["ours"]), best(row, agents))

    documented, tuned = TRIMMING
    return [
        _bar("first request, with no files / 4,500 bytes", 1, empty_bytes, 4_500),
        against("billed at 10", 1.2, "the best peer's", PEERS),
        against("billed at 50", 0.95, "the best peer's", PEERS),
        against("billed at 100", 0.66, "the best peer's", PEERS),
        against("billed at 500", 1, "a peer that trims", [documented]),
        against("billed at 500", None, "one that is tuned to this job", [tuned]),
        against("start, s", 1.2, "the floor's", ["floor"]),
        against("start, s", 1, "the best library's", LIBRARIES),
        _bar("--help / import openai", 1 / 3, help_seconds, import_seconds),
        against("ms at 100", 1.2, "the floor's", ["floor"]),
        against("mean ms at 100", None, "the floor's", ["floor"]),
        against("ms at 100", 1 / 3, "the best library's", LIBRARIES),
        _bar(
            "ms at 1,000 / at 150", 1.3, *(best(f"ms at {n}", ["ours"]) for n in ("1,000", "150"))
        ),
        against("peak MB at 100", 1.1, "the best library's", LIBRARIES),
    ]


def _bar(measure: str, limit: float | None, ours: float | None, other: float | None) -> Bar:
    return Bar(measure, limit, ours / other if ours and other else None)
