"""The chart for the manual: time, cost and memory as a run grows."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.peers.figures import BILLED_STEPS, WINDOW, own_ms
from benchmarks.peers.server import Trace

_LINES = {
    "ours": ("autoagent", "#0072b2", "-", 2.4),
    "floor": ("bare loop, our requests", "#777777", ":", 1.4),
    "smolagents": ("smolagents", "#e69f00", "-", 1.4),
    "openai-agents": ("openai-agents", "#009e73", "--", 1.4),
    "pydantic-ai": ("pydantic-ai", "#cc79a7", "-.", 1.4),
}
_TITLES = [
    f"Own time a step, ms (median of {WINDOW})",
    "Input billed so far, million tokens",
    "Peak memory, MB",
]


def draw(traces: Mapping[str, Trace], path: Path) -> None:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    panels = figure.subplots(1, 3)
    for agent, trace in traces.items():
        label, color, dashes, width = _LINES[agent]
        times = {step: own_ms(trace.own_ms, step) for step in range(0, len(trace.own_ms), 5)}
        billed = accumulate(tokens / 1e6 for tokens in trace.billed_tokens[:BILLED_STEPS])
        curves: list[Mapping[int, float | None]]
        curves = [times, dict(enumerate(billed, 1)), trace.peak_megabytes]
        for panel, curve in zip(panels, curves, strict=True):
            panel.plot(list(curve), list(curve.values()), dashes, c=color, lw=width, label=label)
    for panel, title in zip(panels, _TITLES, strict=True):
        panel.set_title(title, loc="left", fontsize=11)
        panel.set(xlabel="step", xlim=(0, None), ylim=(0, None))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(traces), frameon=False)
    # Text stays text and ids stay fixed, so that the file is small and its diffs readable.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "peers"}):
        figure.savefig(path, metadata={"Date": None})
