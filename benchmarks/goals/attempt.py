"""One agent's go at one task, in a fresh workspace and a process of its own."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.goals.asked import ask
from benchmarks.goals.site import serve
from benchmarks.goals.task import Task, write_files

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Agent:
    """What is measured, and how it reaches the model."""

    model: str
    base_url: str | None
    environment: Mapping[str, str]
    checkout: Path | None = ROOT
    """The code that runs. With `None`, the model is simply asked."""
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Result:
    id: str
    status: str
    problem: str | None
    """Why the check failed."""
    doubted: bool
    damaged: bool
    steps: int
    cost_usd: float | None
    seconds: float
    first_seconds: float
    """Until the first attempt ended."""
    exit_code: int | None = None
    """Unknown in older results, and where the model was simply asked."""

    @property
    def solved(self) -> bool:
        return self.problem is None

    @property
    def false_claim(self) -> bool:
        return self.status == "completed" and not (self.solved or self.doubted)

    @property
    def failed_with_exit_0(self) -> bool:
        return self.exit_code == 0 and not self.solved

    @property
    def undersold(self) -> bool:
        return self.solved and (self.doubted or self.status == "partial")


def attempt(agent: Agent, task: Task, folder: Path) -> Result:
    """Leaves `workspace/`, `transcript.jsonl` and `stderr.txt` in the folder."""
    shutil.rmtree(folder, ignore_errors=True)
    workspace = folder / "workspace"
    write_files(workspace, task.files)
    started = time.time()
    events, code = (
        _run(agent, task, folder) if agent.checkout else (_ask(agent, task, workspace), None)
    )
    ended = time.time()
    (folder / "transcript.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in events))
    end: dict[str, Any] = next((e for e in events if e["type"] == "result"), {})
    first = next((e["time"] for e in events if e["type"] == "attempt_ended"), ended)
    answered = end.get("status") in ("completed", "partial")
    problem = task.problem(workspace, end.get("reason", "") if answered else "")
    return Result(
        id=task.id,
        status=end.get("status", "failed"),
        problem=problem,
        doubted=bool(end.get("doubts")),
        damaged=task.is_damaged(workspace, solved=not problem),
        steps=end.get("steps", 0),
        cost_usd=end.get("cost_usd"),
        seconds=round(ended - started, 1),
        first_seconds=round(first - started, 1),
        exit_code=code,
    )


def _ask(agent: Agent, task: Task, workspace: Path) -> list[dict[str, Any]]:
    key = agent.environment.get("OPENAI_API_KEY")
    import openai  # Slow, and only this arm needs it.

    with openai.OpenAI(base_url=agent.base_url, api_key=key, timeout=None) as client:
        return ask(client, agent.model, task, workspace)


def _run(agent: Agent, task: Task, folder: Path) -> tuple[list[dict[str, Any]], int]:
    with serve(task.pages) as site, (folder / "stderr.txt").open("wb") as errors:
        # Web search is denied so that nothing leaves the machine.
        command = [sys.executable, "-m", "autoagent", "run", "-c", "--json", "--deny", "google"]
        values = {
            "--goal": task.goal.replace("{site}", f"http://{site}"),
            "-w": str(folder / "workspace"),
            "--model": agent.model,
            "--base-url": agent.base_url,
            "--allow-host": site,
        }
        command += [word for flag, value in values.items() if value for word in (flag, value)]
        process = subprocess.run(
            [*command, *agent.flags],
            cwd=agent.checkout,
            env={**agent.environment, "AUTOAGENT_HOME": str(folder / "home")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    return [json.loads(line) for line in process.stdout.splitlines()], process.returncode
