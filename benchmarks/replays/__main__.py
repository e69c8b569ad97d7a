"""Run as `python -m benchmarks.replays [tuning | held-out | speed] [NAME...]`."""

import sys
from collections import Counter
from importlib import import_module

from autoagent.core.text import one_line
from benchmarks.replays import speed
from benchmarks.replays.pair import play


def score(name: str, only: list[str]) -> None:
    pairs = import_module(f"benchmarks.replays.{name.replace('-', '_')}").PAIRS
    pairs, woken = [pair for pair in pairs if not only or pair.name in only], Counter[str]()
    for pair in pairs:
        for kind, wanted in (("stale", "woken"), ("sound", "right")):
            verdict, said = play(pair, getattr(pair, kind))
            woken[kind] += verdict == "woken"
            mark = "ok  " if verdict == wanted else "MISS"
            print(f"{mark} {pair.name}, {kind}: {verdict}. {one_line(said, 220)}", flush=True)
    print(
        f"{name}: of {len(pairs)} pairs, {woken['stale']} stale and {woken['sound']} sound woke it."
    )


for part in sys.argv[1:2] or ["tuning", "held-out", "speed"]:
    speed.main() if part == "speed" else score(part, sys.argv[2:])
