"""How a run ended, and what it left on disk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoagent.core.decoding import unescape_name
from autoagent.core.records import FileChange, Outcome, Status, Usage
from autoagent.engine.state import RunState
from autoagent.runs.selection import is_within
from autoagent.workspace.git_state import stashes_in

EXIT_CODES = {
    "completed": 0,
    "failed": 1,
    "capped": 3,
    "stuck": 4,
    "gave_up": 4,
    "partial": 5,
    "stopped": 130,
}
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
    deleted: list[str] = field(default_factory=list)
    """The files that were there before the run, and that it removed."""
    all_changes_known: bool = True
    """False if `files` and `deleted` may lack some, as after a kill during a command."""
    created: list[str] = field(default_factory=list)
    """Those of `files` that were not there before the run."""
    verified: bool = False
    """A check or a review passed, and no doubt is left."""
    proof: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    unmet: list[str] = field(default_factory=list)
    requirements: list[dict[str, str]] = field(default_factory=list)
    """With `verify`: each with `text`, `status` and `evidence`."""
    check_output: str = ""
    output: Any = None
    """With `output_schema`: the answer as data."""
    sources: list[str] = field(default_factory=list)
    """The addresses that the run read."""
    refused_hosts: list[str] = field(default_factory=list)
    """Those that code tried to reach, and was not allowed to."""
    assumptions: list[dict[str, str]] = field(default_factory=list)
    """Each `question` that nobody answered, with the `default` that was taken."""
    unread: list[str] = field(default_factory=list)
    """Messages that came too late. A resume passes them on."""
    commits: list[dict[str, str]] = field(default_factory=list)
    """Those that the run made, oldest first: each with `branch`, `id` and `subject`."""
    stash: str | None = None
    """The commit of a stash that the run left in a worktree or a subfolder."""
    applied: bool = True
    """The work is in the workspace. Not so while it waits in a copy, or if it is on a branch."""
    conflicts: list[str] = field(default_factory=list)
    """Paths that the user changed too, and that keep the user's version."""
    merged: list[str] = field(default_factory=list)
    """Files that hold both the user's changes and the run's."""
    kept_in: str | None = None
    """The folder with the run's version of the conflicts, or of what git ignores on a branch."""
    branch: str | None = None
    """With `branch`: the one that has the work, once there is any."""
    is_waiting: bool = False
    """Work waits in a copy for `apply`."""
    claims: list[dict[str, Any]] = field(default_factory=list)
    """Each figure and quotation: its `text`, `file`, `status`, `source` and `excerpt`."""
    pages: list[dict[str, Any]] = field(default_factory=list)
    """What was read at `sources`: each with `url`, `title`, `date` and `cited`."""
    proof_notes: list[str] = field(default_factory=list)
    """How much the proof shows: how the check and the new tests fared without the work."""
    edits: dict[str, str] = field(default_factory=dict)
    """For tables and documents in `files`: what changed in each, or was lost, in words."""
    models: list[dict[str, Any]] = field(default_factory=list)
    """Each `model`, with its `steps` as pairs of first and last, `total_tokens` and `cost_usd`."""
    replayed: bool = False
    """A saved job's script did the work, with no model."""
    older_stashes: list[str] = field(default_factory=list)
    """Those that it left beside `stash`."""


def exit_code(result: Result) -> int:
    return EXIT_CODES[result.status]


def as_json(result: Result) -> dict[str, Any]:
    usage = {**result.usage.model_dump(), "total_tokens": result.usage.total}
    return {"type": "result", **vars(result), "usage": usage, "workspace": str(result.workspace)}


def result_of(
    state: RunState, outcome: Outcome | None = None, unrecorded: Sequence[FileChange] | None = None
) -> Result:
    """`unrecorded` is what an open call has changed, if anyone has looked."""
    workspace = Path(state.started.settings.workspace)
    outcome = outcome or state.outcome or _UNFINISHED
    changes = state.changes | {change.path: change for change in unrecorded or ()}
    delivery, settings = state.delivery, state.started.settings
    applied = not (delivery.is_waiting or settings.branch or (settings.hold and not changes))
    files, deleted = [], []
    for path, change in sorted(changes.items()):
        before = state.changes.get(path, change).before
        if (
            before == change.after
            or ".git" in path.split("/")
            or is_within(path, delivery.problems)
        ):
            continue
        exists = os.path.lexists(workspace / unescape_name(path)) if applied else bool(change.after)
        if exists and change.after and change.after.kind != "folder":
            files.append(path)
        elif not exists and not change.after and before and before.kind != "folder":
            deleted.append(path)
    closed = (c.after for c in changes.values() if c.after and c.after.kind == "folder")
    by_ref = stashes_in(state.changes.values()) | delivery.stashes
    stashes = [stash for _, stash in sorted(by_ref.items()) if stash]
    return Result(
        state.started.run,
        outcome.status,
        outcome.reason,
        state.steps,
        files,
        state.usage,
        state.cost,
        workspace,
        deleted,
        (unrecorded is not None or not state.is_changing) and all(f.kept for f in closed),
        **outcome.model_dump(mode="json", exclude={"status", "reason", "cure", "cited"}),
        pages=[
            {**source.model_dump(), "cited": url in outcome.cited}
            for url, source in {each.url: each for each in state.sources.values()}.items()
        ],
        created=[path for path in files if not state.changes.get(path, changes[path]).before],
        edits={
            e.path: e.in_words(outcome.doubts)
            for e in state.compared
            if e.path in files and not e.put_back
        },
        sources=list(state.sources),
        models=state.models.listed(),
        assumptions=[{"question": a.question, "default": a.answer} for a in state.assumptions],
        refused_hosts=[host for host, allowed in state.hosts.items() if not allowed],
        commits=[
            commit.model_dump(exclude={"drafts"}, exclude_defaults=True)
            for commit in state.commits.values()
            if commit.branch is not None
        ],
        stash=next(iter(stashes), None),
        older_stashes=stashes[1:],
        applied=applied,
        conflicts=list(delivery.conflicts),
        merged=sorted(delivery.merged),
        kept_in=delivery.kept_in if delivery.problems or settings.branch else None,
        branch=delivery.branch.removeprefix("refs/heads/")
        if delivery.branch and state.commits
        else None,
        is_waiting=delivery.is_waiting,
    )
