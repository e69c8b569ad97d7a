"""Results as lines of text."""

from collections.abc import Sequence

from benchmarks.goals.attempt import Result

_LINE = "{:<13} {:>6} {:>8} {:>11} {:>5} {:>9} {:>10} {:>7}  {}"
HEADING = _LINE.format(
    "task", "solved", "unusable", "false claim", "steps", "tokens in", "tokens out", "seconds", ""
).rstrip()


def line(label: str, results: Sequence[Result], note: str = "") -> str:
    """The sums over some results. A false claim is `completed` on a task that failed."""
    return _LINE.format(
        label,
        f"{sum(r.solved for r in results)}/{len(results)}",
        sum(r.unusable_replies for r in results),
        sum(r.false_claim for r in results),
        sum(r.steps for r in results),
        f"{sum(r.input_tokens for r in results):,}",
        f"{sum(r.output_tokens for r in results):,}",
        f"{sum(r.seconds for r in results):.0f}",
        note,
    ).rstrip()
