"""A night in small: a detached run meets a closed terminal, an outage, messages and kills.

Run as `python -m benchmarks.overnight [STEPS]`. Waits are a thousandth of the real ones, so the
outage of 1.2 seconds stands for 20 minutes.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pexpect

from tests.scripted import Raw, Request, ScriptedServer, call, done

OUTAGE_SECONDS = 1.2
_PROGRAM = [sys.executable, "-m", "autoagent"]


def night(steps: int, top: Path) -> list[str]:
    """What went wrong."""
    variables = {**os.environ, "AUTOAGENT_HOME": str(top / "home")}
    variables["AUTOAGENT_RETRY_SECONDS"] = "0.0005"
    here, messages = ["-w", str(top / "workspace")], [f"Message number {n}." for n in range(3)]
    plan = dict(zip((steps * n // 7 for n in range(1, 7)), "tktotk", strict=True))
    paused, go_on, down_until = threading.Event(), threading.Event(), [0.0]

    def ask(*args: str) -> list[dict[str, object]]:
        said = subprocess.run([*_PROGRAM, *args, *here], env=variables, capture_output=True)
        return [json.loads(line) for line in said.stdout.splitlines()] if "--json" in args else []

    def respond(request: Request) -> object:
        """Like a real model, it knows only its window."""
        del server.requests[:-1]
        if time.monotonic() < down_until[0]:
            return Raw(503)
        number = max(map(int, re.findall(r"line-(\d+)", request.text)), default=0) + 1
        if number == min(plan, default=0):
            paused.set()
            go_on.wait(60)
            go_on.clear()
        return (
            call("append_to_file", file="log", text=f"line-{number}\n")
            if number <= steps
            else done()
        )

    with closing(ScriptedServer()) as server:
        server.respond = respond
        model = ["--base-url", server.url, "--model", "scripted", "--context-tokens", "16000"]
        start = ["run", "--detach", "--json", "--goal", "Count.", "-l", str(steps + 20), *model]
        with pexpect.spawn(_PROGRAM[0], [*_PROGRAM[1:], *start, *here], env=variables) as terminal:
            terminal.expect(r'"pid": (\d+)\}', timeout=60)
            pid, unsent = int(terminal.match[1]), iter(messages)
        while plan:
            if not paused.wait(120):
                return [f"The run never reached step {min(plan)}."]
            paused.clear()
            match plan.pop(min(plan)):
                case "t":
                    ask("tell", next(unsent))
                case "o":
                    down_until[0] = time.monotonic() + OUTAGE_SECONDS
                case "k":
                    os.kill(pid, signal.SIGKILL)
                    go_on.set()
                    pid = int(str(ask("resume", "--detach", "--json")[0]["pid"]))
                    continue
            go_on.set()
        *events, result = ask("attach", "--json")
        window = server.requests[-1].text
    lines = Counter((top / "workspace" / "log").read_text().split())
    told = [str(event["text"]) for event in events if event["type"] == "told"]
    waits = [e for e in events if e["type"] == "notice" and "Waiting from" in str(e["text"])]
    checks = {
        f"It ended as {result['status']}.": result["status"] == "completed",
        "A line is missing or repeated.": lines == Counter(f"line-{n + 1}" for n in range(steps)),
        "A message was not told once.": all(sum(m in t for t in told) == 1 for m in messages),
        "A message is not in the last window once.": all(window.count(m) == 1 for m in messages),
        "The outage was not announced once.": len(waits) == 1,
    }
    return [problem for problem, holds in checks.items() if not holds]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        count = int(sys.argv[1]) if sys.argv[1:] else 1_000
        problems = night(count, Path(folder))
    print("\n".join(problems) or f"{count:,} steps, each once; each message was seen once.")
    sys.exit(bool(problems))
