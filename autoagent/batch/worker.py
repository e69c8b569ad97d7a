"""What runs on a worker: one attempt at one job, through the public `Agent`."""

import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import distributed

from autoagent.app.agent import Agent
from autoagent.batch.messages import FORMAT_VERSION, CostReport, JobOutcome, JobRequest, JobResult
from autoagent.batch.transfer import TransferError, pack, unpack
from autoagent.config.sources import load_environment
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
    with ExitStack() as closing:
        if request.workspace:
            workspace = Path(request.workspace)
        else:
            own = tempfile.TemporaryDirectory(dir=worker.local_directory)
            workspace = Path(closing.enter_context(own), "workspace")
        result = _work(request, workspace, meter, is_wanted).model_dump()
    result["ending"] |= {"worker": str(worker.name), "notices": list(meter.notices)}
    return result | {"known_usd": meter.known_usd, "hit_cost_cap": meter.hit_cost_cap}


class _CostMeter:
    def __init__(self, request: JobRequest, report: Callable[[CostReport], None]) -> None:
        self.known_usd, self.hit_cost_cap = 0.0, False
        self.notices: deque[str] = deque(maxlen=_NOTICES_KEPT)
        self._attempt = request.attempt
        self._report = report

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(one_line(event.text, 500))
        elif isinstance(event, RunEnded) and event.outcome.cure:
            self.hit_cost_cap = event.outcome.cure.name == "max_cost"
        elif isinstance(event, Replied | Spent):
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
) -> JobResult:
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
        ending = JobOutcome.model_validate(vars(agent.run()))
    except TransferError as error:
        return JobResult(ending=JobOutcome(status="failed", reason=f"Its input {error}."))
    except AutoagentError as error:
        reason = load_environment().redact(error.for_terminal())
        return JobResult(ending=JobOutcome(status="failed", reason=reason))
    finally:
        over.set()
    try:
        files, left_out = pack(workspace, tuple(load_environment().secrets))
    except TransferError as error:
        return JobResult(ending=ending.undelivered(error))
    if left_out:
        meter.notices.append(f"Not brought back: {one_line(', '.join(left_out), 500)}")
    return JobResult(ending=ending, files=files)
