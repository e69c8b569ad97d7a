"""From traces to the figures of the table, and the bars that those are held to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.peers.measure import PEERS
from benchmarks.peers.server import Trace

# About one cycle of our compaction, so that no figure depends on where in it a step falls.
WINDOW = 50
BILLED_STEPS = 500
SHORT_STEPS = 100 + WINDOW // 2
ALL_STEPS = 1000 + WINDOW // 2


@dataclass(frozen=True)
class Figures:
    steps: int
    start_seconds: float
    ms_at_100: float | None
    ms_at_150: float | None
    ms_at_1000: float | None
    billed_tokens: float
    """This and `peak_megabytes` are at step 500, or at the last step of a shorter run."""
    peak_megabytes: float


@dataclass(frozen=True)
class Bar:
    measure: str
    limit: float
    ratio: float | None
    verdict: str


def own_ms(trace: Sequence[float], step: int) -> float | None:
    """The median over the window of steps around this one, if the run covers it."""
    first, last = step - WINDOW // 2, step + WINDOW // 2
    return median(trace[first:last]) if first >= 0 and last <= len(trace) else None


def _median_at(step: int, runs: Sequence[Trace]) -> float | None:
    times = [ms for run in runs if (ms := own_ms(run.own_ms, step))]
    return median(times) if times else None


def figures_of(long_runs: Sequence[Trace], short_runs: Sequence[Trace]) -> Figures:
    """Each time is a median over runs: a machine's speed drifts by a third within seconds."""
    trace = long_runs[-1]
    peaks = [size for step, size in trace.peak_megabytes.items() if step <= BILLED_STEPS]
    return Figures(
        steps=len(trace.own_ms),
        start_seconds=median(run.start_seconds or 0 for run in short_runs),
        ms_at_100=_median_at(100, short_runs),
        ms_at_150=_median_at(150, long_runs),
        ms_at_1000=_median_at(1000, long_runs),
        billed_tokens=round(sum(trace.billed_tokens[:BILLED_STEPS])),
        peak_megabytes=max(peaks, default=0),
    )


def bars(figures: Mapping[str, Figures], help_seconds: float, import_seconds: float) -> list[Bar]:
    def best(name: str, *agents: str) -> float | None:
        values = [getattr(figures[agent], name) if agent in figures else None for agent in agents]
        return None if None in values else min(filter(None, values), default=None)

    def against(measure: str, limit: float, name: str, *rivals: str) -> Bar:
        return _bar(measure, limit, best(name, "ours"), best(name, *rivals))

    def over_500_steps(measure: str, limit: float, name: str) -> Bar:
        if (best("steps", "ours") or 0) < BILLED_STEPS:
            return _bar(measure, limit, None, None)
        bar = against(measure, limit, name, *PEERS)
        # A peer that stopped short would only have grown: that can settle a win, not a loss.
        finished = [p for p in PEERS if p in figures and figures[p].steps >= BILLED_STEPS]
        if bar.verdict == "missed" and against(measure, limit, name, *finished).verdict != "missed":
            return Bar(measure, limit, bar.ratio, "undecided")
        return bar

    late, early = best("ms_at_1000", "ours"), best("ms_at_150", "ours")
    return [
        against("Start to the first request / the floor's", 1.4, "start_seconds", "floor"),
        against("Start to the first request / the best peer's", 1, "start_seconds", *PEERS),
        _bar("--help / import openai", 1 / 3, help_seconds, import_seconds),
        against("Own time at step 100 / the best peer's", 1 / 3, "ms_at_100", *PEERS),
        against("Own time at step 100 / the floor's", 2, "ms_at_100", "floor"),
        _bar("Own time at step 1,000 / at step 150", 1.3, late, early),
        over_500_steps("Input billed over 500 steps / the best peer's", 1 / 4, "billed_tokens"),
        over_500_steps("Peak memory at step 500 / the best peer's", 1, "peak_megabytes"),
    ]


def _bar(measure: str, limit: float, ours: float | None, other: float | None) -> Bar:
    if not ours or not other:
        return Bar(measure, limit, None, "not measured")
    return Bar(measure, limit, ours / other, "met" if ours / other <= limit else "missed")
