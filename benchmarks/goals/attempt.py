"""One agent's go at one task, in a fresh workspace and a process of its own."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.goals.baseline import Job
from benchmarks.goals.site import serve
from benchmarks.goals.task import MAX_STEPS, Task, write_files
from benchmarks.peers.environments import python_of

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Model:
    """How an agent reaches the model."""

    name: str
    base_url: str | None
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Result:
    agent: str
    model: str
    id: str
    status: str
    problem: str | None
    """Why the check failed."""
    unusable_replies: int
    steps: int
    input_tokens: int
    output_tokens: int
    seconds: float

    @property
    def solved(self) -> bool:
        return self.problem is None

    @property
    def false_claim(self) -> bool:
        return self.status == "completed" and not self.solved


def attempt(agent: str, task: Task, model: Model, folder: Path) -> Result:
    """Leaves `workspace/`, `transcript.jsonl` and `stderr.txt` in the folder."""
    shutil.rmtree(folder, ignore_errors=True)
    workspace, transcript = folder / "workspace", folder / "transcript.jsonl"
    write_files(workspace, task.files)
    with (
        serve(task.pages) as site,
        transcript.open("wb") as output,
        (folder / "stderr.txt").open("wb") as errors,
    ):
        goal = task.goal.replace("{site}", f"http://{site}")
        job = Job(goal, str(workspace), site, model.name, model.base_url, sys.executable)
        command = _command(agent, job)
        started = time.monotonic()
        subprocess.run(
            command,
            cwd=ROOT,
            env=model.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        )
        seconds = time.monotonic() - started
    events = [json.loads(line) for line in transcript.read_bytes().splitlines()]
    end: dict[str, Any] = next((e for e in events if e["type"] == "result"), {})
    usage = end.get("usage", {})
    return Result(
        agent=agent,
        model=model.name,
        id=task.id,
        status=end.get("status", "failed"),
        problem=task.problem(workspace),
        unusable_replies=sum(
            e["type"] == "replied" and e.get("problem") is not None for e in events
        ),
        steps=end.get("steps", 0),
        input_tokens=usage.get("input_tokens", 0),
        output_tokens=usage.get("output_tokens", 0),
        seconds=round(seconds, 1),
    )


def _command(agent: str, job: Job) -> list[str]:
    if agent == "plain":
        return [sys.executable, "-m", "benchmarks.goals.plain", json.dumps(asdict(job))]
    if agent == "smolagents":
        python = str(python_of("smolagents"))
        return [python, "-m", "benchmarks.goals.code_agent", json.dumps(asdict(job))]
    command = [sys.executable, "-m", "autoagent", "run", "-c", "-l", str(MAX_STEPS), "--json"]
    # Web search is denied so that nothing leaves the machine.
    command += ["--goal", job.goal, "-w", job.workspace, "--deny", "google"]
    optional = {"--model": job.model, "--base-url": job.base_url, "--allow-host": job.site}
    return command + [word for flag, value in optional.items() if value for word in (flag, value)]
