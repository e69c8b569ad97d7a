"""The client's loop: hand out jobs while there are places and money, and file what comes back."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, Protocol
from uuid import uuid4

from autoagent.batch.budget import BatchBudget
from autoagent.batch.folder import Line, OutputFolder
from autoagent.batch.jobs import Job
from autoagent.batch.messages import KEPT_IN, CostReport, JobOutcome, JobRequest, JobResult
from autoagent.batch.transfer import Entry, TransferError
from autoagent.core.decoding import unescape_name
from autoagent.core.text import encodable, one_line

if TYPE_CHECKING:
    from autoagent.batch.cluster import Cluster

MAX_DEATHS = 3


class Watcher(Protocol):
    def notice(self, text: str) -> None: ...

    def result(self, line: Line) -> None: ...

    def progress(self, done: int, total: int, running: int, usd: float | None) -> None: ...


@dataclass
class Task:
    """A job that is still to do."""

    job: Job
    fingerprint: str
    deaths: int = 0
    allowance: float = inf
    needed: float = 0.0
    """Set when its share of the batch's money proved too small."""
    held: tuple[str, JobResult] | None = None
    """The attempt that ran short of money. It is the result, unless another takes its place."""


@dataclass
class Dispatcher:
    cluster: "Cluster"
    folder: OutputFolder
    budget: BatchBudget
    watcher: Watcher
    options: Mapping[str, Any]
    inputs: Callable[[Job], list[Entry]]
    is_local: bool
    """Whether the batch started the workers, which then work in the output folder."""
    most_at_once: int | None

    def run(self, tasks: Iterable[Task]) -> None:
        """Work until all is done or the money is gone."""
        self._waiting, self._running = deque(tasks), dict[str, Task]()
        self._total, self._done, self._out_of_money = len(self._waiting), 0, False
        try:
            while self._running or (self._waiting and not self._out_of_money):
                self._hand_out()
                usd = None if self.budget.unpriced else self.budget.spent
                self.watcher.progress(self._done, self._total, len(self._running), usd)
                if isinstance(news := self.cluster.wait(), CostReport):
                    self._note(news)
                elif news:
                    self._finish(*news)
        finally:
            for report in self.cluster.last_reports():
                self._note(report)
            for task in (*self._running.values(), *self._waiting):
                if task.held:
                    self._file(task, *task.held)
            for attempt, task in self._running.items():
                self._tell_of_remains(task, attempt)

    def _hand_out(self) -> None:
        places = self.cluster.places()
        if not places and not self.is_local:
            self.watcher.notice("The scheduler has no worker. Waiting for one.")
        most = self.most_at_once or places
        # Local workers that are still starting get their share of the money too.
        expected = most if self.is_local else min(most, places)
        while self._waiting and not self._out_of_money and len(self._running) < min(most, places):
            task, sharing = self._waiting[0], min(expected - len(self._running), len(self._waiting))
            if allowance := self.budget.offer(sharing, task.needed):
                task.allowance = allowance
                self._submit(self._waiting.popleft())
            elif self._running:
                return
            elif task.held:
                self._file(self._waiting.popleft(), *task.held)
            else:
                self._out_of_money = True

    def _submit(self, task: Task) -> None:
        job, attempt = task.job, f"job-{uuid4().hex[:16]}"
        try:
            files = self.inputs(job)
        except TransferError as error:
            ending = JobOutcome(status="failed", reason=f"{job.files} {error}.")
            return self._file(task, attempt, JobResult(ending=ending))
        cap = None if task.allowance == inf else task.allowance
        own = {"goals": job.goal, "check": job.check, "max_cost": cap, "continuous": True}
        request = JobRequest(
            attempt=attempt,
            topic=self.cluster.topic,
            options={**self.options, **own},
            files=files,
            workspace=str(self.folder.workspace_for(job.id, attempt)) if self.is_local else None,
        )
        self.budget.reserve(attempt, task.allowance)
        self._running[attempt] = task
        return self.cluster.submit(request)

    def _note(self, report: CostReport) -> None:
        self.budget.note(report)
        if report.request_usd is None and (self.budget.total or self.budget.job_cap < inf):
            flag = "--max-total-cost" if self.budget.total else "--max-cost"
            self.watcher.notice(
                f"The price of {report.model} is unknown, so {flag} assumes a high one. "
                "Give the real one as in --price 2,10."
            )

    def _finish(self, attempt: str, result: JobResult | None) -> None:
        task = self._running.pop(attempt)
        if result is None:
            self.budget.settle(attempt, 0)
            task.deaths += 1
            if task.deaths < MAX_DEATHS:
                self.watcher.notice(f"Lost the worker of {task.job.id}, which is to start again.")
                return self._waiting.appendleft(task)
            reason = f"Its worker died {MAX_DEATHS} times, perhaps for lack of memory."
            return self._file(
                task, attempt, JobResult(ending=JobOutcome(status="failed", reason=reason))
            )
        ending = result.ending
        ran_short = result.hit_cost_cap and task.allowance < self.budget.job_cap
        self.budget.settle(attempt, result.known_usd, ran_short=ran_short)
        if not ran_short:
            return self._file(task, attempt, result)
        reason = f"It used up its share of --max-total-cost {self.budget.total:g}."
        ending = ending.model_copy(update={"reason": reason})
        if task.held:
            self._tell_of_remains(task, task.held[0])
        task.held = attempt, result.model_copy(update={"ending": ending})
        task.needed = 2 * task.allowance
        # What was too little for one job is not tried on all the others.
        self._out_of_money = not self._running and (self.budget.offer(1, 0) or 0) <= task.allowance
        return self._waiting.append(task)

    def _file(self, task: Task, attempt: str, result: JobResult) -> None:
        self.budget.ran_out |= task.held is not None and task.held[1] is result
        if task.held and task.held[0] != attempt:
            self._tell_of_remains(task, task.held[0])
        job, ending, task.held = task.job.id, result.ending, None
        if not self.is_local:
            ending = self._receive(job, attempt, result)
        elif ending.run:
            self.folder.place_workspace(job, attempt)
        line = self.folder.line_of(job, task.fingerprint, ending)
        self.folder.append(line)
        self._done += 1
        self.watcher.result(line)

    def _receive(self, job: str, attempt: str, result: JobResult) -> JobOutcome:
        """Place what a cluster sent. The worker keeps its own copy, unless all of it is here."""
        ending, kept = result.ending, result.kept
        arrived, problem = {entry.path for entry in result.files or ()}, result.problem
        if result.files is not None:
            try:
                self.folder.place_files(job, result.files)
            except TransferError as error:
                arrived, problem = set(), str(error)
        changes: dict[str, Any] = {"files": [n for n in ending.files if _on_disk(n) in arrived]}
        where = (
            f" All its files are kept on worker {ending.worker}, in {kept.path}." if kept else ""
        )
        if problem:
            reason = f"The run ended as {ending.status}, but its workspace {problem}.{where}"
            changes |= {"status": "failed", "reason": reason, "verified": False}
        elif result.left_out:
            notice = f"Not brought back: {one_line(', '.join(result.left_out), 500)}.{where}"
            changes["notices"] = [*ending.notices, notice]
            self.watcher.notice(f"{job}: {notice}")
        elif kept and result.files is not None:
            self.cluster.discard(attempt, kept)
        return ending.model_copy(update=changes)

    def _tell_of_remains(self, task: Task, attempt: str) -> None:
        if not self.is_local:
            self.watcher.notice(
                f"Whatever an unfinished attempt at {task.job.id} made is kept on its worker, in "
                f"AUTOAGENT_HOME/{KEPT_IN}/{attempt}."
            )


def _on_disk(name: str) -> bytes:
    return os.fsencode(unescape_name(encodable(name)))
