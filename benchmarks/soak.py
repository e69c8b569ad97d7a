"""Kill runs at random moments, resume them, and look for repeated effects and lost steps.

Real processes do appends, code, shell commands, sub-agents and self-calls, against a scripted
server that fails one request in seven. Each run is undone at its end. Run as
`python -m benchmarks.soak [KILLS] [SEED]`.
"""

import json
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.safety import chores
from tests.safety.forks import Forks
from tests.scripted import Raw, Request, ScriptedServer, Stream

KILLS = 100
CHORES = 15
FAULT_SHARE = 1 / 7
# A kill follows one of a process's first few requests by up to this long, so it lands in the work.
MOST_REQUESTS, MOST_DELAY_SECONDS = 5, 0.15


@dataclass
class Tally:
    runs: int = 0
    kills: int = 0
    faults: int = 0
    steps: int = 0
    cut_calls: Counter[str] = field(default_factory=Counter)
    repeated: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    not_undone: list[str] = field(default_factory=list)


class Soak:
    def __init__(self, forks: Forks, server: ScriptedServer, seed: int, length: int) -> None:
        self.tally = Tally()
        self._forks, self._server, self._length = forks, server, length
        self._moments, self._faults = random.Random(seed), random.Random(-seed - 1)
        self._model = chores.model(length)
        self._progress = threading.Semaphore(0)
        server.respond = self._respond

    def run(self, folder: Path, kills: int) -> None:
        """One run, from its start to its undo, killed until the tally has `kills`."""
        workspace, tally = folder / "workspace", self.tally
        chores.furnish(workspace)
        before = chores.contents(workspace)
        command = ["run", "-c", "--goal", "Do the chores.", "-l", "999"]
        command += ["--base-url", self._server.url, "--model", "test-model"]
        printed: list[dict[str, Any]] = []
        while not printed or printed[-1].get("status") != "completed":
            printed += self._process(folder, command, kill=tally.kills < kills)
            command = ["resume"]
        events = self._process(folder, ["show"])

        tally.runs += 1
        tally.steps += events[-1]["steps"]
        tally.cut_calls.update(e["name"] for e in events if e.get("status") == "unknown")
        tally.repeated += chores.repeated_effects(workspace)
        tally.lost += chores.lost_steps(workspace, events, self._length)
        tally.lost += [str(e) for e in printed if e["type"] != "result" and e not in events]
        self._process(folder, ["undo"])
        after = chores.contents(workspace)
        tally.not_undone += [path for path in before | after if before.get(path) != after.get(path)]

    def _process(self, folder: Path, command: list[str], kill: bool = False) -> list[Any]:
        output = folder / "output"
        self._progress = progress = threading.Semaphore(0)
        self._forks.start(*command, "--json", "-w", folder / "workspace", output=output)
        if kill:
            requests = self._moments.randint(1, MOST_REQUESTS)
            while requests and not _has_ended(output):
                requests -= progress.acquire(timeout=0.1)
            time.sleep(self._moments.random() ** 3 * MOST_DELAY_SECONDS)
            self._forks.send(signal.SIGKILL)
        code = self._forks.wait()
        if code not in (0, -signal.SIGKILL):
            raise RuntimeError(f"{command[0]} exited with {code}: {output.read_text()[-2000:]}")
        self.tally.kills += bool(code) and not _has_ended(output)
        whole_lines = output.read_text().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if line.startswith("{")]

    def _respond(self, request: Request) -> object:
        self._progress.release()
        reply = self._model(request)
        if self._faults.random() >= FAULT_SHARE:
            return reply
        self.tally.faults += 1
        limited = Raw(429, {"error": {"message": "Slow down."}}, {"Retry-After": "0"})
        faults = [limited, Raw(503, "<html>"), Raw(200, "oops"), "", Stream(reply, cut=True)]
        return self._faults.choice(faults)


def _has_ended(output: Path) -> bool:
    text = output.read_text()
    return any(mark in text for mark in ('"type": "run_ended"', '"type": "result"', "Error: "))


def soak(forks: Forks, top: Path, kills: int, seed: int, length: int = CHORES) -> Tally:
    with closing(ScriptedServer()) as server:
        work = Soak(forks, server, seed, length)
        while work.tally.kills < kills:
            work.run(top / str(work.tally.runs), kills)
    return work.tally


def main(kills: int = KILLS, seed: int = 0) -> None:
    with tempfile.TemporaryDirectory() as top, closing(Forks()) as forks:
        os.chdir(top)  # Away from any `.env`.
        os.environ |= {"AUTOAGENT_HOME": f"{top}/home", "AUTOAGENT_RETRY_SECONDS": "0.002"}
        os.environ["OPENAI_API_KEY"] = "none"
        tally = soak(forks, Path(top), kills, seed)
    cut = ", ".join(f"{count} {name}" for name, count in tally.cut_calls.most_common())
    print("| Measure | Result |\n|---|---|")
    print(f"| Kills, runs, steps | {tally.kills}, {tally.runs}, {tally.steps} |")
    print(f"| Server faults | {tally.faults} |")
    print(f"| Commands cut short | {cut} |")
    print(f"| Repeated effects | {len(tally.repeated)} |")
    print(f"| Lost steps | {len(tally.lost)} |")
    print(f"| Paths that differ after `undo` | {len(tally.not_undone)} |")
    if wrong := tally.repeated + tally.lost + tally.not_undone:
        sys.exit("\n".join(wrong))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
