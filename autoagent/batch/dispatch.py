"""The client's loop: hand out jobs while there are places and money, and file what comes back."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any, Protocol
from uuid import uuid4

from autoagent.batch.budget import BatchBudget
from autoagent.batch.folder import Line, OutputFolder
from autoagent.batch.jobs import Job
from autoagent.batch.messages import Begun, CostReport, JobOutcome, JobRequest, JobResult
from autoagent.batch.transfer import TransferError

if TYPE_CHECKING:
    from autoagent.batch.cluster import Cluster

MAX_DEATHS = 3
# Long enough to see a refused key or an unknown model.
_GRACE_SECONDS = 2.0


class Watcher(Protocol):
    def notice(self, text: str) -> None: ...

    def started(self, line: Line) -> None: ...

    def under_way(self) -> None:
        """The batch has started well. Said any number of times."""

    def result(self, line: Line) -> None: ...

    def progress(self, done: int, total: int, running: int, usd: float | None) -> None: ...


@dataclass
class Task:
    """A job that is still to do."""

    job: Job
    fingerprint: str
    deaths: int = 0
    allowance: float = inf
    spent: float = 0.0
    """By its run, before the newest attempt resumed it."""
    needed: float = 0.0
    """Set when its share of the batch's money proved too small."""
    held: tuple[str, JobResult] | None = None
    """The attempt that ran short of money. It is the result, unless another takes its place."""


class Site(Protocol):
    """Where jobs work, and where their work ends up: in folders, or on branches."""

    resumes: bool
    """An attempt goes on from the last, and does not start afresh."""

    def is_finished(self, task: Task) -> bool:
        """Also refuses an unfinished job that would replace something of the user's."""

    def spent_on(self, task: Task) -> float:
        """What the run that a new attempt would resume has spent."""

    def prepare(self, task: Task, request: JobRequest) -> JobRequest: ...

    def begun(self, task: Task, run: str) -> None: ...

    def place(self, task: Task, attempt: str, result: JobResult, cluster: "Cluster") -> Line: ...

    def drop(self, task: Task, attempt: str) -> None:
        """That attempt will not be the job's result."""

    def stop(self, tasks: list[Task]) -> None:
        """The batch is ending while these are at work."""

    def left_as(self, task: Task, why_not: JobOutcome) -> Line:
        """The line of a job that got no result in this call."""


@dataclass
class Dispatcher:
    cluster: "Cluster"
    folder: OutputFolder
    budget: BatchBudget
    watcher: Watcher
    options: Mapping[str, Any]
    site: Site
    is_local: bool
    """Whether the batch started the workers."""
    most_at_once: int | None

    def run(self, tasks: Iterable[Task]) -> None:
        """Work until all is done or the money is gone."""
        self._waiting, self._running = deque(tasks), dict[str, Task]()
        self._total, self._done, self._out_of_money = len(self._waiting), 0, False
        self._begun: dict[str, float] = {}
        try:
            while self._running or (self._waiting and not self._out_of_money):
                self._hand_out()
                usd = None if self.budget.unpriced else self.budget.spent
                self.watcher.progress(self._done, self._total, len(self._running), usd)
                if isinstance(news := self.cluster.wait(), CostReport):
                    self._note(news)
                    self.watcher.under_way()
                elif isinstance(news, Begun):
                    self._begin(news)
                elif news:
                    self._finish(*news)
                elif min(self._begun.values(), default=inf) + _GRACE_SECONDS < time.monotonic():
                    self.watcher.under_way()
        finally:
            self.site.stop(list(self._running.values()))
            for report in self.cluster.last_reports():
                self._note(report)
            for task in (*self._running.values(), *self._waiting):
                if task.held:
                    self._file(task, *task.held)
            for attempt, task in self._running.items():
                self.site.drop(task, attempt)

    def _hand_out(self) -> None:
        places = self.cluster.places()
        if not places and not self.is_local:
            self.watcher.notice("The scheduler has no worker. Waiting for one.")
        most = self.most_at_once or places
        # Workers that are still starting, or that join later, get a share of the money too.
        expected = self.most_at_once or places + 1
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
        task.spent = self.site.spent_on(task)
        # A resumed run's cap counts what it spent earlier.
        cap = min(task.spent + task.allowance, self.budget.job_cap)
        work = {"goals": job.goal} if job.values is None else {"set": dict(job.values)}
        own = {**work, "check": job.check, "continuous": True}
        options = {**self.options, **own, "max_cost": None if cap == inf else cap}
        try:
            request = JobRequest(attempt=attempt, topic=self.cluster.topic, options=options)
            request = self.site.prepare(task, request)
        except TransferError as error:
            ending = JobOutcome(status="failed", reason=f"{job.files} {error}.")
            return self._file(task, attempt, JobResult(ending=ending))
        self.budget.reserve(attempt, task.allowance)
        self._running[attempt] = task
        return self.cluster.submit(request)

    def _begin(self, news: Begun) -> None:
        if task := self._running.get(news.attempt):
            self._begun[news.attempt] = time.monotonic()
            self.site.begun(task, news.run)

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
        self._begun.pop(attempt, None)
        if result is None:
            self.budget.settle(attempt, self.site.spent_on(task) - task.spent)
            task.deaths += 1
            if task.deaths < MAX_DEATHS:
                then = "go on" if self.site.resumes else "start again"
                self.watcher.notice(f"Lost the worker of {task.job.id}, which is to {then}.")
                return self._waiting.appendleft(task)
            reason = f"Its worker died {MAX_DEATHS} times, perhaps for lack of memory."
            return self._file(
                task, attempt, JobResult(ending=JobOutcome(status="failed", reason=reason))
            )
        ending = result.ending
        ran_short = result.hit_cost_cap and task.spent + task.allowance < self.budget.job_cap
        self.budget.settle(attempt, result.known_usd, ran_short=ran_short)
        if not ran_short:
            return self._file(task, attempt, result)
        reason = f"It used up its share of --max-total-cost {self.budget.total:g}."
        ending = ending.model_copy(update={"reason": reason})
        if task.held:
            self.site.drop(task, task.held[0])
        task.held = attempt, result.model_copy(update={"ending": ending})
        if self.site.resumes and result.known_usd:  # Any further money takes it further.
            task.needed = 0.0
            return self._waiting.appendleft(task)
        task.needed = 2 * task.allowance
        # What was too little for one job is not tried on all the others.
        self._out_of_money = not self._running and (self.budget.offer(1, 0) or 0) <= task.allowance
        return self._waiting.append(task)

    def _file(self, task: Task, attempt: str, result: JobResult) -> None:
        self.budget.ran_out |= task.held is not None and task.held[1] is result
        if task.held and task.held[0] != attempt:
            self.site.drop(task, task.held[0])
        task.held = None
        line = self.site.place(task, attempt, result, self.cluster)
        self.folder.append(line)
        self._done += 1
        self.watcher.result(line)
