"""What runs on a worker: one attempt at one job, through the public `Agent`."""

import shutil
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed

from autoagent.app.agent import Agent
from autoagent.batch.messages import (
    FORMAT_VERSION,
    KEPT_IN,
    CostReport,
    JobOutcome,
    JobRequest,
    JobResult,
    Kept,
)
from autoagent.batch.transfer import TransferError, pack, unpack
from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Event, Notice, Replied, RunEnded, Spent
from autoagent.core.text import one_line

_NOTICES_KEPT = 10
_WATCH_SECONDS = 0.1

# Dask's functions are partly untyped.
_dask: Any = distributed


def attempt(message: dict[str, Any]) -> dict[str, Any] | None:
    """Returns a `JobResult`, or `None` if a worker that has since died began this attempt."""
    if message["version"] != FORMAT_VERSION:
        raise AutoagentError("The worker has another version of autoagent than the client.")
    request, worker = JobRequest.model_validate(message), _dask.get_worker()
    # Dask repeats a dead worker's tasks by itself, which would spend the same allowance twice.
    begun = _dask.Event(request.attempt)
    if begun.is_set():
        return None
    begun.set()

    def is_wanted() -> bool:
        task = worker.state.tasks.get(request.attempt)
        return bool(task and task.state == "executing" and "clos" not in worker.status.name)

    meter = _CostMeter(request, lambda report: worker.log_event(request.topic, report.model_dump()))
    workspace = Path(request.workspace or Path(worker.local_directory, request.attempt))
    try:
        ending = _work(request, workspace, meter, is_wanted)
    finally:
        if not request.workspace:
            workspace = _keep(workspace)
    result = JobResult(
        ending=ending.model_copy(update={"worker": str(worker.name), "notices": [*meter.notices]}),
        known_usd=meter.known_usd,
        hit_cost_cap=meter.hit_cost_cap,
    )
    if not request.workspace and workspace.exists():
        kept = Kept(address=worker.address, path=str(workspace))
        result = result.model_copy(update={"kept": kept, **_to_send(workspace)})
    return result.model_dump()


def discard(name: str) -> None:
    shutil.rmtree(home_of(load_environment()).root / KEPT_IN / name, ignore_errors=True)


def _keep(workspace: Path) -> Path:
    """Take it out of Dask's folder, which is deleted when the worker ends."""
    with suppress(OSError, AutoagentError):
        home = home_of(load_environment())
        return Path(shutil.move(workspace, home.folder(KEPT_IN) / workspace.name))
    return workspace


def _to_send(workspace: Path) -> dict[str, Any]:
    problems: list[str] = []
    try:
        secrets = tuple(load_environment().secrets)
        files, left_out = pack(workspace, secrets, past_limit=problems.append)
    except TransferError as error:
        return {"problem": str(error)}
    return {"files": files, "left_out": left_out, "problem": next(iter(problems), None)}


class _CostMeter:
    def __init__(self, request: JobRequest, report: Callable[[CostReport], None]) -> None:
        self.known_usd, self.hit_cost_cap, self.has_replied = 0.0, False, False
        self.notices: deque[str] = deque(maxlen=_NOTICES_KEPT)
        self._attempt = request.attempt
        self._report = report

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(one_line(event.text, 500))
        elif isinstance(event, RunEnded) and event.outcome.cure:
            self.hit_cost_cap = event.outcome.cure.name == "max_cost"
        elif isinstance(event, Replied | Spent):
            self.has_replied = True
            self.known_usd += event.cost_usd or event.assumed_usd
            report = CostReport(
                attempt=self._attempt,
                model=event.model,
                request_usd=event.cost_usd,
                assumed_usd=event.assumed_usd,
                attempt_usd=self.known_usd,
            )
            self._report(report)


def _work(
    request: JobRequest, workspace: Path, meter: _CostMeter, is_wanted: Callable[[], bool]
) -> JobOutcome:
    over = threading.Event()

    def watch(agent: Agent) -> None:
        """Dask cannot interrupt a task, so the job stops itself when its client has gone."""
        while not over.wait(_WATCH_SECONDS):
            if not is_wanted():
                agent.stop()

    try:
        unpack(request.files, workspace)
        agent = Agent(workspace=workspace, on_event=meter, **request.options)
        threading.Thread(target=watch, args=(agent,), daemon=True).start()
        return JobOutcome.model_validate(vars(agent.run()))
    except TransferError as error:
        reason = f"Its input {error}."
    except AutoagentError as error:
        reason = load_environment().redact(error.for_terminal())
    finally:
        over.set()
    if not meter.has_replied:  # It holds only a copy of the input.
        shutil.rmtree(workspace, ignore_errors=True)
    return JobOutcome(status="failed", reason=reason)
