"""What runs on a worker: one attempt at one job, through the public `Agent`."""

import shutil
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import distributed

from autoagent.app.agent import Agent
from autoagent.batch.messages import (
    FORMAT_VERSION,
    KEPT_IN,
    Begun,
    CostReport,
    JobOutcome,
    JobRequest,
    JobResult,
    Kept,
    OnBranch,
)
from autoagent.batch.run_list import Start, note_start
from autoagent.batch.transfer import TransferError, pack, unpack
from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import AutoagentError
from autoagent.core.events import (
    CallStarted,
    Event,
    Notice,
    Replied,
    RunEnded,
    RunStarted,
    Spent,
    Thinking,
)
from autoagent.core.records import Record
from autoagent.core.text import one_line
from autoagent.journal.runs import find_run, name_after_job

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

    meter = _Meter(request, lambda report: worker.log_event(request.topic, report.model_dump()))

    def result_of(ending: JobOutcome) -> JobResult:
        own = {"worker": str(worker.name), "notices": [*meter.notices]}
        return JobResult(
            ending=ending.model_copy(update=own),
            known_usd=meter.known_usd,
            hit_cost_cap=meter.hit_cost_cap,
        )

    if request.on_branch:
        return result_of(_work_on_branch(request, request.on_branch, meter, is_wanted)).model_dump()
    workspace = Path(request.workspace or Path(worker.local_directory, request.attempt))
    try:
        result = result_of(_work_in_folder(request, workspace, meter, is_wanted))
    finally:
        if not request.workspace:
            workspace = _keep(workspace)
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


class _Meter:
    def __init__(self, request: JobRequest, report: Callable[[Record], None]) -> None:
        self.known_usd, self.hit_cost_cap, self.has_replied = 0.0, False, False
        self.notices: deque[str] = deque(maxlen=_NOTICES_KEPT)
        self._attempt = request.attempt
        self._report = report
        self._begun: Begun | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(one_line(event.text, 500))
        elif isinstance(event, RunStarted):
            self._begun = Begun(attempt=self._attempt, run=event.run)
        elif isinstance(event, Thinking | CallStarted) and (begun := self._begun):
            self._begun = None
            self._report(begun)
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


def _work_in_folder(
    request: JobRequest, workspace: Path, meter: _Meter, is_wanted: Callable[[], bool]
) -> JobOutcome:
    try:
        unpack(request.files, workspace)
        # They lie in the workspace already, so naming it copies nothing.
        own: dict[str, Any] = {"files": workspace} if request.replaces_inputs else {}
        agent = Agent(workspace=workspace, on_event=meter, **request.options | own)
        with _stopping(agent, is_wanted):
            return JobOutcome.of(agent.run())
    except TransferError as error:
        reason = f"Its input {error}."
    except AutoagentError as error:
        reason = load_environment().redact(error.for_terminal())
    if not meter.has_replied:  # It holds only a copy of the input.
        shutil.rmtree(workspace, ignore_errors=True)
    return JobOutcome(status="failed", reason=reason)


def _work_on_branch(
    request: JobRequest, own: OnBranch, meter: _Meter, is_wanted: Callable[[], bool]
) -> JobOutcome:
    def listen(event: Event) -> None:
        # Noted here and before the first step, so that no kill can lose a run that did anything.
        if isinstance(event, RunStarted):
            start = Start(own.job, event.run, own.branch, own.fingerprint, request.attempt)
            note_start(Path(own.run_list), start)
            name_after_job(find_run(home_of(load_environment()), event.run, Path()), own.job)
        meter(event)

    try:
        agent = Agent(on_event=listen, **request.options)
        with _stopping(agent, is_wanted):
            result = agent.resume(own.resume) if own.resume else agent.run()
    except AutoagentError as error:
        return JobOutcome(status="failed", reason=load_environment().redact(error.for_terminal()))
    return JobOutcome.of(result)


@contextmanager
def _stopping(agent: Agent, is_wanted: Callable[[], bool]) -> Iterator[None]:
    """Dask cannot interrupt a task, so the job stops itself when its client has gone."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(_WATCH_SECONDS):
            if not is_wanted():
                agent.stop()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
