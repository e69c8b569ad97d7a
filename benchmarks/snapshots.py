"""What undo's snapshots add to a step that writes, in a workspace of 10,000 files.

The real command line runs against the scripted server. Run as `python -m benchmarks.snapshots`.
"""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from benchmarks.self_call import play
from tests.scripted import call

FOLDERS, FILES_A_FOLDER, STEPS = 100, 100, 30


def fill(workspace: Path) -> None:
    for folder in range(FOLDERS):
        (workspace / str(folder)).mkdir(parents=True)
        for file in range(FILES_A_FOLDER):
            (workspace / str(folder) / f"{file}.txt").write_text(f"{folder}-{file}\n" * 300)


def stat_all(workspace: Path) -> None:
    for folder, _, names in os.walk(workspace):
        for name in names:
            os.lstat(os.path.join(folder, name))


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        workspace = Path(top, "workspace")
        fill(workspace)
        steps = [call("append_to_file", file="log.txt", text=f"{n}\n") for n in range(STEPS)]
        events, _ = play(steps, str, "--workspace", str(workspace))
        replies = [event["time"] for event in events if event["type"] == "replied"]
        first, *later = (after - before for before, after in pairwise(replies))
        walk = statistics.median(seconds(lambda: stat_all(workspace)) for _ in range(5))
        rows = {
            "A bare stat walk": walk,
            "A copy": seconds(lambda: shutil.copytree(workspace, Path(top, "copy"))),
            "The first step that writes": first,
            "A later one": statistics.median(later),
        }
    print(f"| {FOLDERS * FILES_A_FOLDER:,} files | Time | In stat walks |\n|---|---|---|")
    for label, took in rows.items():
        print(f"| {label} | {took * 1000:,.0f} ms | {took / walk:.1f} |")


if __name__ == "__main__":
    main()
