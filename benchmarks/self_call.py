"""What a cell costs, what `agent.map` gains, and how much of the window stack memory saves.

The real command line runs against the scripted server. Run as `python -m benchmarks.self_call`.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from tests.scripted import Request, ScriptedServer, call, done

CELLS = 200
TASKS = 8
MODEL_SECONDS = 1.0
CHAPTERS = 20
CHAPTER_WORDS = 1_500

Event = dict[str, Any]


def play(
    steps: list[str], subtask: Callable[[str], str] = str, *flags: str
) -> tuple[list[Event], list[Request]]:
    """One run, whose root frame takes `steps`, and whose subtasks are answered by `subtask`."""
    replies = iter([*steps, done()])

    def respond(request: Request) -> str:
        task = re.search(r"^Subtask: (.*)", request.last, re.M)
        return str(done(subtask(task[1])) if task else next(replies))

    with closing(ScriptedServer()) as server, tempfile.TemporaryDirectory() as folder:
        server.respond = respond
        command = [sys.executable, "-m", "autoagent", "run", "-c", "--json", "--goal", "Work."]
        command += ["--base-url", server.url, "--model", "test-model", "--max-steps", "999", *flags]
        variables = os.environ | {"AUTOAGENT_HOME": f"{folder}/home", "OPENAI_API_KEY": "none"}
        run = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    events = [json.loads(line) for line in run.stdout.splitlines()]
    failed = [e["text"] for e in events if e["type"] == "call_finished" and e["status"] != "ok"]
    if run.returncode or failed:
        sys.exit(f"The run failed: {failed or run.stderr or events[-1]}")
    return events, server.requests


def cell(code: str) -> str:
    return str(call("execute_python_code", code=code))


def cell_seconds(events: list[Event]) -> list[float]:
    """From each cell's recorded intent to its recorded result, so with the journal's own cost."""
    cells = [e for e in events if e.get("name") == "execute_python_code"]
    started = {e["call"]: e["time"] for e in cells if e["type"] == "call_started"}
    return [e["time"] - started[e["call"]] for e in cells if e["type"] == "call_finished"]


def warm_cell() -> None:
    first, *warm = cell_seconds(play([cell(f"{n} + 1") for n in range(CELLS + 1)])[0])
    median, slow = statistics.median(warm), statistics.quantiles(warm, n=20)[-1]
    print(f"| First cell, with the kernel's start | {first * 1000:.0f} ms |")
    print(f"| Warm cell: median, 95th percentile | {median * 1000:.1f} ms, {slow * 1000:.1f} ms |")


def map_against_loop() -> None:
    def slow_model(task: str) -> str:
        time.sleep(MODEL_SECONDS)
        return task

    codes = [
        f"tasks = [str(n) for n in range({TASKS})]",
        "assert [agent.run(task) for task in tasks] == tasks",
        "assert agent.map(tasks) == tasks",
    ]
    _, loop, mapped = cell_seconds(play([cell(code) for code in codes], slow_model)[0])
    print(
        f"| {TASKS} tasks of {MODEL_SECONDS:g} s: loop, `agent.map` "
        f"| {loop:.2f} s, {mapped:.2f} s ({loop / mapped:.1f} times as fast) |"
    )


def novel() -> None:
    def chapter(number: object) -> str:
        return f"Chapter {number}." + " The keeper lit the lamp." * (CHAPTER_WORDS // 5)

    code = f"for n in range({CHAPTERS}): append_to_file('novel.md', agent.run(str(n)))"
    appends = [call("append_to_file", file="novel.md", text=chapter(n)) for n in range(CHAPTERS)]
    for label, steps in (("with", [cell(code)]), ("without", appends)):
        # A window so wide that compaction never hides the difference.
        sizes = [len(r.text) for r in play(steps, chapter, "--context-tokens", "1000000")[1]]
        print(
            f"| {CHAPTERS} chapters {label} stack memory: largest request, all requests "
            f"| {max(sizes):,} characters, {sum(sizes):,} |"
        )


if __name__ == "__main__":
    print("| Measure | Result |\n|---|---|")
    warm_cell()
    map_against_loop()
    novel()
