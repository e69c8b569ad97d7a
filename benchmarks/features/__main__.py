"""Draw a run's features at random, and kill it while the user saves and commits.

Every content and commit of the user's must stay where they left it. A seed that breaks a promise
prints its story, and keeps its folder.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from autoagent.workplace.copy_files import remove_tree
from benchmarks.features.draw import draw
from benchmarks.features.processes import Processes
from benchmarks.features.trial import Report, trial

AT_ONCE = 2
# Starting `Processes` takes a second or two, so a few seeds share one.
BATCH = 5


def play(top: Path, seeds: range) -> list[Report]:
    reports = []
    os.chdir(top)  # Away from any `.env`.
    with closing(Processes()) as processes:
        for seed in seeds:
            reports.append(report := trial(draw(seed), processes, folder := top / str(seed)))
            if report.broken:
                print(f"{report}\n  Its files are in {folder}\n", flush=True)
            else:
                remove_tree(folder)
    return reports


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=200, help="how many (default: 200)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the one to start at")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    top = Path(tempfile.mkdtemp(prefix="features-")).resolve()
    with ProcessPoolExecutor(AT_ONCE) as pool:
        batches = (seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH))
        reports = [report for batch in pool.map(partial(play, top), batches) for report in batch]
    drawn = Counter(name for report in reports for name in report.features.names)
    broken = [report.features.seed for report in reports if report.broken]
    print(f"| Measure | Result |\n|---|---|\n| Seeds | {len(reports)} |")
    print(f"| Drawn | {', '.join(f'{times} {name}' for name, times in sorted(drawn.items()))} |")
    for name, times in sorted(sum((report.tally for report in reports), Counter[str]()).items()):
        print(f"| {name.capitalize()} | {times} |")
    print(f"| Seeds that broke a promise | {len(broken)} |")
    if broken:
        sys.exit(f"Broken: {', '.join(map(str, broken))}")
    remove_tree(top)


if __name__ == "__main__":
    main()
