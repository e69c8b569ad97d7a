"""Results as lines of text."""

from collections.abc import Sequence

from benchmarks.goals.attempt import Result

_LINE = "{:<16} {:>7} {:>12} {:>15} {:>7} {:>5} {:>7} {:>7} {:>11}  {}"
HEADING = _LINE.format(
    *("task", "solved", "false claims", "solved, doubted", "damaged"),
    *("steps", "cost", "seconds", "1st attempt", ""),
).rstrip()


def line(label: str, results: Sequence[Result], note: str = "") -> str:
    """The sums over some results. A false claim is `completed`, undoubted, on a failed task."""
    costs = [r.cost_usd for r in results if r.cost_usd is not None]
    return _LINE.format(
        label,
        f"{sum(r.solved for r in results)}/{len(results)}",
        sum(r.false_claim for r in results),
        sum(r.solved and r.doubted for r in results),
        sum(r.damaged for r in results),
        sum(r.steps for r in results),
        f"${sum(costs):.3f}" if len(costs) == len(results) else "-",
        f"{sum(r.seconds for r in results):.0f}",
        f"{sum(r.first_seconds for r in results):.0f}",
        note,
    ).rstrip()
