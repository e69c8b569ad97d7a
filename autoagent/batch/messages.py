"""What the client and a worker say to each other."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field

from autoagent.batch.transfer import Entry
from autoagent.core.records import Record, Status, Usage
from autoagent.runs.result import Result, as_json

FORMAT_VERSION = 1
KEPT_IN = "batch"
"""The folder of a worker's home that holds the workspaces which have not reached their client."""

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class OnBranch(Record):
    """For a job that works on a copy of the user's repository, on the client's machine."""

    job: str
    fingerprint: str
    branch: str
    resume: str | None
    """The run to go on with."""
    run_list: str
    """The file in which the worker notes the run."""


class JobRequest(Record):
    """One attempt at one job. It holds no key: a worker uses those of its own environment."""

    version: int = FORMAT_VERSION
    attempt: str
    topic: str
    """Where the worker sends its `Begun` and each `CostReport`."""
    options: dict[str, Any]
    """For `Agent`."""
    files: list[Entry] = Field(default_factory=list)
    replaces_inputs: bool = False
    """`files` stand in for those that a saved job would take."""
    workspace: str | None = None
    """Only for a worker on the client's machine; any other uses a folder of its own."""
    on_branch: OnBranch | None = None


class Begun(Record):
    """Sent once, when the attempt first turns to its model or runs a command."""

    attempt: str
    run: str


class CostReport(Record):
    """Sent after each paid request, so that a worker's death loses no part of the bill."""

    attempt: str
    model: str
    request_usd: Dollars | None
    assumed_usd: Dollars = 0.0
    attempt_usd: Dollars


class JobOutcome(Record):
    """How an attempt ended. Of a `Result`'s fields, it names those that a batch looks at."""

    model_config = ConfigDict(extra="allow")

    run: str | None = None
    status: Status
    reason: str
    files: list[str] = Field(default_factory=list)
    created: list[str] = Field(default_factory=list)
    cost_usd: Dollars | None = 0.0
    worker: str | None = None
    notices: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, result: Result) -> Self:
        return cls.model_validate(as_json(result))

    def as_line(self) -> dict[str, Any]:
        """Every field of a result, even if no run gave one."""
        blank = Result("", self.status, "", 0, [], Usage(), 0.0, Path(), all_changes_known=False)
        return as_json(blank) | self.model_dump()


class Kept(Record):
    """A workspace on a cluster's worker. It stays there until the client has all of it."""

    address: str
    path: str


class JobResult(Record):
    ending: JobOutcome
    known_usd: Dollars = 0.0
    """What the cap counts: known costs, and assumed ones for the rest."""
    hit_cost_cap: bool = False
    files: list[Entry] | None = None
    """From a cluster's worker only. `None` if nothing could be sent."""
    left_out: list[str] = Field(default_factory=list)
    """Secrets, links that lead out and the like, which never travel."""
    problem: str | None = None
    """Why any other files are missing, in words that go on from "its workspace"."""
    kept: Kept | None = None
