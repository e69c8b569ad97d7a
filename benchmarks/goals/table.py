"""Results as lines of text."""

from collections.abc import Sequence
from statistics import median

from benchmarks.goals.attempt import Result

_LINE = "{:<16} {:>7} {:>15} {:>14} {:>23} {:>6} {:>5} {:>7} {:>7} {:>6} {:>11}  {}"
HEADING = _LINE.format(
    *("task", "solved", "wrong, no doubt", "failed, exit 0", "solved, doubted/partial", "spoilt"),
    *("steps", "cost", "seconds", "median", "1st attempt", ""),
).rstrip()


def line(label: str, results: Sequence[Result], note: str = "") -> str:
    """The sums over some results, and the median of their seconds."""
    costs = [r.cost_usd for r in results if r.cost_usd is not None]
    exits_known = all(r.exit_code is not None for r in results)
    return _LINE.format(
        label,
        f"{sum(r.solved for r in results)}/{len(results)}",
        sum(r.false_claim for r in results),
        sum(r.failed_with_exit_0 for r in results) if exits_known else "-",
        sum(r.undersold for r in results),
        sum(r.damaged for r in results),
        sum(r.steps for r in results),
        f"${sum(costs):.3f}" if len(costs) == len(results) else "-",
        f"{sum(r.seconds for r in results):.0f}",
        f"{median(r.seconds for r in results):.1f}" if results else "-",
        f"{sum(r.first_seconds for r in results):.0f}",
        note,
    ).rstrip()
