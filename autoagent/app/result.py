"""How a run ended, and what it left on disk."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoagent.core.decoding import unescape_name
from autoagent.core.records import Outcome, Status, Usage
from autoagent.engine.state import RunState

_EXIT_CODES = {"completed": 0, "failed": 1, "capped": 3, "stuck": 4, "gave_up": 4, "stopped": 130}
_UNFINISHED = Outcome(status="stopped", reason="The run has not ended, or its process was killed.")


@dataclass(frozen=True)
class Result:
    """The end of a run."""

    run: str
    status: Status
    reason: str
    """The agent's answer if it completed; else why it did not."""
    steps: int
    files: list[str]
    """Workspace-relative paths that the run made or changed, and that exist."""
    usage: Usage
    cost_usd: float | None
    """`None` when a price is unknown."""
    workspace: Path


def exit_code(result: Result) -> int:
    return _EXIT_CODES[result.status]


def as_json(result: Result) -> dict[str, Any]:
    usage = {**result.usage.model_dump(), "total_tokens": result.usage.total}
    return {"type": "result", **vars(result), "usage": usage, "workspace": str(result.workspace)}


def result_of(state: RunState, outcome: Outcome | None = None) -> Result:
    workspace = Path(state.started.settings.workspace)
    outcome = outcome or state.outcome or _UNFINISHED
    files = [
        path
        for path, change in sorted(state.changes.items())
        if change.after
        and change.after.kind != "folder"
        and change.after != change.before
        and ".git" not in path.split("/")
        and os.path.lexists(workspace / unescape_name(path))
    ]
    return Result(
        state.started.run,
        outcome.status,
        outcome.reason,
        state.steps,
        files,
        state.usage,
        state.cost,
        workspace,
    )
