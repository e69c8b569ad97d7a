"""Measure start-up, time a step, billed input and memory beside other agent libraries (Linux)."""

import argparse
import json
import os
import platform
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median

from benchmarks.peers.figures import (
    ALL_STEPS,
    BILLED_STEPS,
    SHORT_STEPS,
    Bar,
    Figures,
    bars,
    figures_of,
)
from benchmarks.peers.measure import AGENTS, PEERS, Bench, version_of
from benchmarks.peers.server import Trace

_COLUMNS = {
    "steps": ("steps", ",.0f"),
    "start_seconds": ("start, s", ".2f"),
    "ms_at_100": ("ms at 100", ".1f"),
    "ms_at_150": ("ms at 150", ".1f"),
    "ms_at_1000": ("ms at 1,000", ".1f"),
    "billed_tokens": ("billed tokens", ",.0f"),
    "peak_megabytes": ("peak MB", ".0f"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--only", default=",".join(AGENTS), metavar="A,B", help="default: %(default)s")
    add("--steps", type=int, default=ALL_STEPS, help=f"peers stop at {BILLED_STEPS} at the latest")
    add("--rounds", type=int, default=15, help="runs of each agent, for the medians")
    add("--time-limit", type=float, default=300, metavar="SECONDS", help="for each run")
    add("--out", type=Path, metavar="DIR", help="where to write peers.json and peers.svg")
    options = parser.parse_args()
    chosen = options.only.split(",")
    if unknown := set(chosen) - set(AGENTS):
        parser.error(f"--only takes {', '.join(AGENTS)}; not {', '.join(sorted(unknown))}")
    if "floor" in chosen and "ours" not in chosen:
        parser.error("the floor sends our requests again, so --only needs ours too")
    if min(options.steps, options.rounds, options.time_limit) <= 0:
        parser.error("--steps, --rounds and --time-limit must be above 0")
    options.only = [agent for agent in AGENTS if agent in chosen]
    return options


def take_turns(
    bench: Bench, agents: Sequence[str], steps: int, rounds: int
) -> tuple[dict[str, list[Trace]], float, float]:
    """Each agent's short runs, and the median seconds of `--help` and of `import openai`.

    All take turns, so that a slow spell hits them alike.
    """
    for agent in agents:
        bench.run(agent, 1)  # Warms the caches.
    runs: dict[str, list[Trace]] = {agent: [] for agent in agents}
    helps, imports = [], []
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr, flush=True)
        for agent in agents:
            runs[agent].append(bench.run(agent, steps))
        helps.append(bench.help_seconds() if "ours" in agents else 0)
        imports.append(bench.import_seconds())
    return runs, median(helps), median(imports)


def show(figures: Mapping[str, Figures], verdicts: Sequence[Bar]) -> None:
    print(f"\n{'':<14}" + "".join(f"{title:>14}" for title, _ in _COLUMNS.values()))
    for agent, row in figures.items():
        values = asdict(row)
        cells = [format(values[k], form) if values[k] else "-" for k, (_, form) in _COLUMNS.items()]
        print(f"{agent:<14}" + "".join(f"{cell:>14}" for cell in cells))
    for agent, row in figures.items():
        if row.steps < BILLED_STEPS:
            short = f"{agent} did not reach step {BILLED_STEPS}"
            print(f"{short}: its bill and memory are those of {row.steps} steps.")
    print(f"\n{'':<48}{'ratio':>7}{'at most':>9}")
    for bar in verdicts:
        ratio = "-" if bar.ratio is None else f"{bar.ratio:.2f}"
        print(f"{bar.measure:<48}{ratio:>7}{bar.limit:>9.2f}  {bar.verdict}")


def main() -> int:
    options = parse_arguments()
    if sys.platform != "linux":
        sys.exit("This benchmark reads memory use from /proc, so it needs Linux.")
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
    versions = {agent: version_of(agent) for agent in options.only}
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}; {', '.join(versions.values())}", flush=True)
    long: dict[str, list[Trace]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.time_limit)
        short, help_seconds, import_seconds = take_turns(
            bench, options.only, min(options.steps, SHORT_STEPS), options.rounds
        )
        for agent in options.only:
            steps = min(options.steps, BILLED_STEPS) if agent in PEERS else options.steps
            print(f"{agent}: {steps:,} steps", file=sys.stderr, flush=True)
            # Only our later times are held to a bar, and the others' long runs are slow.
            times = options.rounds if agent == "ours" else 1
            long[agent] = [bench.run(agent, steps) for _ in range(times)]
    traces = {agent: runs[-1] for agent, runs in long.items()}
    figures = {agent: figures_of(runs, short[agent]) for agent, runs in long.items()}
    verdicts = bars(figures, help_seconds, import_seconds)
    show(figures, verdicts)
    if options.out:
        from benchmarks.peers.chart import draw

        result = {
            "format": 1,
            "machine": machine,
            "versions": versions,
            "help_seconds": help_seconds,
            "import_openai_seconds": import_seconds,
            "figures": {agent: asdict(row) for agent, row in figures.items()},
            "bars": [asdict(bar) for bar in verdicts],
            "traces": {agent: asdict(trace) for agent, trace in traces.items()},
        }
        (options.out / "peers.json").write_text(json.dumps(result) + "\n")
        draw(traces, options.out / "peers.svg")
    return int(any(bar.verdict == "missed" for bar in verdicts))


if __name__ == "__main__":
    sys.exit(main())
