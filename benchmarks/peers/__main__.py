"""Measure start-up, time a step, billed input and memory beside other agents (Linux)."""

import argparse
import json
import os
import platform
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.peers.environments import version_of
from benchmarks.peers.figures import (
    ALL_STEPS,
    SHORT_STEPS,
    TRIMMED_STEPS,
    Bar,
    Figures,
    bars,
    figures_of,
)
from benchmarks.peers.lineup import AGENTS, PEERS, TRIMMING
from benchmarks.peers.measure import Bench
from benchmarks.peers.server import Trace


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--only", default=",".join(AGENTS), metavar="A,B", help="default: %(default)s")
    add("--steps", type=int, default=ALL_STEPS, help="of the longest run")
    add("--rounds", type=int, default=5, help="runs of each agent, for the medians")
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
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:,.{2 if value < 100 else 0}f}"

    print(f"\n{'':<22}" + "".join(f"{agent:>15}" for agent in figures))
    for row in next(iter(figures.values())):
        print(f"{row:<22}" + "".join(f"{cell(each[row]):>15}" for each in figures.values()))
    print(f"\n{'':<48}{'ratio':>7}{'at most':>9}")
    for bar in verdicts:
        print(f"{bar.measure:<48}{cell(bar.ratio):>7}{cell(bar.limit):>9}  {bar.verdict}")


def main() -> int:
    options = parse_arguments()
    if sys.platform != "linux":
        sys.exit("This benchmark reads memory use from /proc, so it needs Linux.")
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
    versions = {agent: version_of(agent) for agent in options.only if agent in PEERS}
    versions["openai"] = version("openai")
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}; {', '.join(map(' '.join, versions.items()))}", flush=True)
    long: dict[str, list[Trace]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.time_limit)
        timed = [agent for agent in options.only if agent not in TRIMMING]
        short, help_seconds, import_seconds = take_turns(
            bench, timed, min(options.steps, SHORT_STEPS), options.rounds
        )
        empty_bytes = bench.run("ours", 0).first_bytes if "ours" in options.only else 0
        for agent in (agent for agent in options.only if agent not in PEERS):
            steps = min(options.steps, TRIMMED_STEPS) if agent in TRIMMING else options.steps
            print(f"{agent}: {steps:,} steps", file=sys.stderr, flush=True)
            # Only our later times are held to a bar, and the others' long runs are slow.
            times = options.rounds if agent == "ours" else 1
            long[agent] = [bench.run(agent, steps) for _ in range(times)]
    traces = {agent: (long.get(agent) or short[agent])[-1] for agent in options.only}
    figures = {a: figures_of(long.get(a, ()), short.get(a, ())) for a in options.only}
    verdicts = bars(figures, help_seconds, import_seconds, empty_bytes)
    show(figures, verdicts)
    if options.out:
        from benchmarks.peers.chart import draw

        result = {
            "format": 2,
            "machine": machine,
            "versions": versions,
            "empty_bytes": empty_bytes,
            "help_seconds": help_seconds,
            "import_openai_seconds": import_seconds,
            "figures": figures,
            "bars": [asdict(bar) for bar in verdicts],
            "traces": {agent: asdict(trace) for agent, trace in traces.items()},
        }
        (options.out / "peers.json").write_text(json.dumps(result) + "\n")
        draw(traces, options.out / "peers.svg")
    return int(any(bar.verdict == "missed" for bar in verdicts))


if __name__ == "__main__":
    sys.exit(main())
