"""What it costs to work on a copy: making it, applying its work, and four attempts at once.

Each figure is a median, beside a baseline that took turns with it. Run as
`python -m benchmarks.copies [FILES] [REPEATS]`.

The manual's figures are medians of three, on a disk without reflinks. The attempts have a check,
and replies of 2 s. Removing a large copy happens in the background, and is not counted. Each
attempt scans its own copy, so their cost grows with the repository.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.journal.runs import run_folders
from autoagent.runs import apply
from autoagent.workplace.copies import make_copy, plan_copy
from autoagent.workplace.copy_files import remove_tree
from benchmarks.snapshots import seconds, stat_all
from tests.scripted import Request, ScriptedServer, call, done

FILES, REPEATS, FILES_A_FOLDER, CHANGED = 50_000, 3, 100, 10
ATTEMPTS, MODEL_SECONDS, SMALL_PROJECT = 4, 2.0, 100
ONE_STEP = [call("write_to_file", file="note.txt", text="A note.\n")]
CODING = [
    call("write_to_file", file="total.py", text="print(sum(range(10)))\n"),
    call("execute_python_code", code="import total"),
    call("execute_shell", command_line="python total.py >total.txt"),
]

Pair = tuple[float, float]
"""The seconds of what is measured, and of its baseline."""


def fill(workspace: Path, files: int, *, has_git: bool = False) -> Path:
    for number in range(files):
        (folder := workspace / str(number // FILES_A_FOLDER)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(f"{number}\n" * 300)
    if has_git:
        git = ["git", "-c", "user.name=Zoe", "-c", "user.email=zoe@example.com", "-c", "gc.auto=0"]
        # Packed, as in a clone: loose objects would double the work of `cp -a`.
        for words in ("init -q", "add -A", "commit -qm First", "gc -q"):
            subprocess.run([*git, *words.split()], cwd=workspace, check=True)
    return workspace


@contextmanager
def new_home(workspace: Path) -> Iterator[Home]:
    """On the workspace's disk, and with no snapshots that an earlier repeat has paid for."""
    (root := workspace.with_name("home")).mkdir()
    try:
        yield Home(root)
    finally:
        remove_tree(root)


def run(workspace: Path, home: Home, steps: Sequence[str], *flags: str, delay: float = 0) -> float:
    """The seconds of a whole process."""

    def respond(request: Request) -> str:
        time.sleep(delay)
        taken = sum(message["role"] == "assistant" for message in request["messages"])
        return str([*steps, done()][taken])

    with closing(ScriptedServer()) as server:
        server.respond = respond
        command = [sys.executable, "-m", "autoagent", "run", "-c", "--goal", "Do the job.", *flags]
        command += ["-w", str(workspace), "--base-url", server.url, "--model", "test-model"]
        variables = os.environ | {"AUTOAGENT_HOME": str(home.root)}
        options = {"cwd": home.root, "env": variables, "stdout": subprocess.DEVNULL}
        return seconds(lambda: subprocess.run(command, check=True, **options))


def making(workspace: Path) -> Pair:
    settings, environment = Settings(workspace=str(workspace)), Environment(dict(os.environ))
    with new_home(workspace) as home, closing(Services(settings, environment, home)) as users:
        copy = plan_copy(users, home.root, "work")
        ours = seconds(lambda: make_copy(users, copy, lambda: None))
    with new_home(workspace) as home:
        return ours, seconds(lambda: subprocess.run(["cp", "-a", workspace, home.root], check=True))


def applying(workspace: Path) -> Pair:
    files = sorted(workspace.glob("[0-9]*/*.txt"))
    changed = [str(file.relative_to(workspace)) for file in files[:: len(files) // CHANGED]]
    edit = call("execute_shell", command_line=f"echo more | tee -a {' '.join(changed[:CHANGED])}")
    with new_home(workspace) as home:
        run(workspace, home, [edit], "--hold")
        [folder], environment = run_folders(home), Environment(dict(os.environ))
        walk = median(seconds(lambda: stat_all(workspace)) for _ in range(3))
        start = time.perf_counter()
        result = apply.apply(folder, environment, home, workspace).result
        whole = time.perf_counter() - start
    assert (result.applied, len(result.files)) == (True, CHANGED)
    return whole, walk


def with_and_without(
    workspace: Path, steps: Sequence[str], flags: Sequence[str], *shared: str, delay: float = 0
) -> Pair:
    def timed(*more: str) -> float:
        before = set(workspace.iterdir())
        with new_home(workspace) as home:
            took = run(workspace, home, steps, *shared, *more, delay=delay)
        for made in set(workspace.iterdir()) - before:
            remove_tree(made) if made.is_dir() else made.unlink()
        return took

    return timed(*flags), timed()


def racing(workspace: Path) -> Pair:
    flags, check = ["--best-of", str(ATTEMPTS)], ["--check", "grep -qx 45 total.txt"]
    return with_and_without(workspace, CODING, flags, *check, delay=MODEL_SECONDS)


def show(measure: str, baseline: str, pairs: Sequence[Pair], bar: float | None = None) -> None:
    ours, theirs = (median(column) for column in zip(*pairs, strict=True))
    ratio = f"**{ours / theirs:.2f}**" if bar and ours / theirs > bar else f"{ours / theirs:.2f}"
    times = f"{ours * 1000:,.0f} ms | {baseline}: {theirs * 1000:,.0f} ms"
    print(f"| {measure} | {times} | {ratio} | {bar or ''} |", flush=True)


def main(files: int = FILES, repeats: int = REPEATS) -> None:
    if files < CHANGED or repeats < 1:
        sys.exit(f"It needs at least {CHANGED} files and one repeat.")
    turns = range(repeats)
    print(f"| {files:,} files | Time | Beside | Ratio | Bar |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        for kind, has_git in (("Folder", False), ("Repository", True)):
            tree = fill(top / kind, files, has_git=has_git)
            show(f"{kind}: making a copy", "`cp -a`", [making(tree) for _ in turns], 1.5)
            applied = [applying(tree) for _ in turns]
            show(f"{kind}: applying {CHANGED} changed files", "A stat walk", applied, 2)
            runs = [with_and_without(tree, ONE_STEP, ["--copy"]) for _ in turns]
            show(f"{kind}: a `--copy` run of one step", "A plain run", runs)
        race = f"`--best-of {ATTEMPTS}`"
        for size in (SMALL_PROJECT, max(files // 10, SMALL_PROJECT + 1)):
            project = fill(top / str(size), size, has_git=True)
            races = [racing(project) for _ in turns]
            show(f"{race} in a repository of {size:,} files", "One attempt", races, 1.3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
