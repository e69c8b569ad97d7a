"""What a shell command costs beside `bash -c`, and a search beside `rg`.

Run as `python -m benchmarks.repository [FILES]`, where FILES is the size of the searched tree.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.workspace.paths import Workspace
from autoagent.workspace.search import Search
from benchmarks.self_call import play
from tests.scripted import call

COMMANDS = 60
SEARCHES = 7
SOURCE = "".join(f"def function_{n}(value):\n    return value + {n}\n\n" for n in range(25))


def fill(root: Path, files: int) -> None:
    for n in range(files):
        file = root / f"package{n // 2500}" / f"part{n // 50}" / f"file{n}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(SOURCE + f"needle_{n} = 1\n" * (n % 1000 == 0))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def shell(root: Path) -> None:
    """From the model's reply to the recorded result, so with both snapshots and the journal."""
    fill(root, 1_000)
    steps = [call("execute_shell", command_line=f"echo {n}") for n in range(COMMANDS)]
    events, _ = play(steps, str, "-w", str(root))
    asked = {e["step"]: e["time"] for e in events if e["type"] == "replied"}
    ours = [e["time"] - asked[e["step"]] for e in events if e["type"] == "call_finished"][1:-1]
    bash = partial(subprocess.run, ["bash", "-c", "echo 1"], capture_output=True)
    plain = statistics.median(seconds(bash) for _ in range(COMMANDS))
    print(
        f"| Warm shell command | {statistics.median(ours) * 1000:.1f} ms | {plain * 1000:.1f} ms |"
    )


def search(root: Path, files: int) -> None:
    fill(root, files)
    (root / ".gitignore").write_text("dist/\n")
    (root / "dist").mkdir()
    subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
    workspace = Workspace(Settings(workspace=str(root)), Environment({}))
    cases = {
        "Search for an expression": (None, r"needle_\d+", ["-in", r"needle_\d+"]),
        "Search by name": ("*000.{py,js}", None, ["--files", "-g", "*000.{py,js}"]),
    }
    for title, (pattern, text, words) in cases.items():
        argv = [Path(sys.executable).with_name("rg"), *words, "."]
        theirs = partial(subprocess.run, argv, cwd=root, capture_output=True)
        ours = partial(Search, workspace, ".", pattern, text, lambda: None, regex=True)
        assert len(ours().results) == len(theirs().stdout.splitlines())
        pairs = [(seconds(ours), seconds(theirs)) for _ in range(SEARCHES)]
        own, other = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
        print(f"| {title} | {own:.0f} ms | {other:.0f} ms |")


if __name__ == "__main__":
    print("| | autoagent | `bash -c` or `rg` |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        shell(Path(small))
        search(Path(large), int(sys.argv[1]) if sys.argv[1:] else 100_000)
