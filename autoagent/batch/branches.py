"""Jobs that each work on a copy of one repository, and end as a branch of it.

A job is an ordinary run, which the user may resume or undo by hand. So its journal says how it
stands, and `results.jsonl` only repeats that.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from autoagent.batch.budget import BatchBudget
from autoagent.batch.description import describe
from autoagent.batch.dispatch import Task, Watcher
from autoagent.batch.folder import Line, OutputFolder
from autoagent.batch.messages import JobOutcome, JobRequest, JobResult, OnBranch
from autoagent.batch.repository import BranchNames, head_of, plain_branch
from autoagent.batch.run_list import RUN_LIST, RunList, Start
from autoagent.config.sources import home_of
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.engine.state import RunState
from autoagent.journal.runs import is_running
from autoagent.journal.store import FILE_NAME, Journal
from autoagent.runs.inbox import Inbox
from autoagent.runs.result import result_of

if TYPE_CHECKING:
    from autoagent.batch.cluster import Cluster

STOP_SECONDS = 5.0
# A resume can raise a run's cap, and cannot take it away.
_NO_CAP_USD = 1_000_000


@dataclass(frozen=True)
class _Run:
    folder: Path
    state: RunState
    starts: list[Start]

    @property
    def usd(self) -> float:
        """What a cap counts."""
        return self.state.known_cost + self.state.assumed_cost

    @property
    def never_got_going(self) -> bool:
        """As with a wrong key or model, which a resume would hold on to."""
        has_failed = bool(self.state.outcome and self.state.outcome.status == "failed")
        return has_failed and not (self.state.steps or self.usd)

    @property
    def is_completed(self) -> bool:
        return bool(self.state.outcome and self.state.outcome.status == "completed")


class Branches:
    resumes = True

    def __init__(
        self,
        repo: Path,
        tasks: list[Task],
        folder: OutputFolder,
        budget: BatchBudget,
        watcher: Watcher,
        environment: Environment,
    ) -> None:
        self._repo, self._folder, self._budget = repo, folder, budget
        self._watcher, self._environment = watcher, environment
        self._home = home_of(environment)
        self._list = RunList(folder.root / RUN_LIST)
        self._names = BranchNames(repo, (task.job.id for task in tasks))
        self._head = head_of(repo)

    def is_finished(self, task: Task) -> bool:
        self._folder.refuse_foreign(_description_of(task))
        old = self._folder.results.get(task.job.id, {})
        was = (old.get("status"), old.get("fingerprint")) == ("completed", task.fingerprint)
        if not (run := self._run_of(task)):
            return was  # The user may have deleted the run, and kept its branch.
        self._names.reserve(run.starts[0].branch, task.job.id)
        self._catch_up(run)
        if not run.is_completed or Inbox(run.folder).waiting():
            return False
        kept = {name: old[name] for name in ("worker", "notices") if was and name in old}
        self._folder.results[task.job.id] = self._line(task, run) | kept
        return True

    def spent_on(self, task: Task) -> float:
        return run.usd if (run := self._run_of(task)) else 0.0

    def prepare(self, task: Task, request: JobRequest) -> JobRequest:
        job, options = task.job, {**request.options, "workspace": str(self._repo)}
        run = self._run_of(task)
        if run and not run.never_got_going:
            branch, stored = run.starts[0].branch, run.state.started.settings
            options = {n: v for n, v in options.items() if n not in ("goals", "job", "set")}
            if stored.max_cost and not options["max_cost"]:  # It was a share of an earlier total.
                options["max_cost"] = _NO_CAP_USD
            if options.get("max_steps") == stored.max_steps:  # Given again, it would count anew.
                options["max_steps"] = None
        else:
            run, branch = None, self._new_branch(job.id)
            options |= {"branch": branch, "files": job.files and str(job.files.absolute())}
        own = OnBranch(
            job=job.id,
            fingerprint=task.fingerprint,
            branch=branch,
            resume=run.folder.name if run else None,
            run_list=str(self._list.path),
        )
        return request.model_copy(update={"options": options, "on_branch": own})

    def begun(self, task: Task, run: str) -> None:
        if starts := self._list.starts_of(task.job.id, task.fingerprint):
            line = {"type": "started", "id": task.job.id, "run": run, "branch": starts[0].branch}
            self._watcher.started(line | {"resumed": len(starts) > 1})

    def place(self, task: Task, attempt: str, result: JobResult, cluster: "Cluster") -> Line:
        ending = result.ending
        if not (run := self._run_of(task)):
            return self._line_without_run(task, ending)
        own: dict[str, Any] = {"worker": ending.worker, "notices": ending.notices}
        if not run.is_completed:  # The journal knows nothing of shares, or of a refused resume.
            own |= {"status": ending.status, "reason": ending.reason}
        return self._line(task, run) | own

    def drop(self, task: Task, attempt: str) -> None:
        pass

    def stop(self, tasks: list[Task]) -> None:
        """Give the runs a moment to leave what they have on their branches."""
        folders = [folder for task in tasks if (folder := self._folder_of(task))]
        for folder in folders:
            with suppress(AutoagentError):
                Inbox(folder).ask_to_stop()
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(is_running, folders)) and time.monotonic() < deadline:
            time.sleep(0.05)

    def left_as(self, task: Task, why_not: JobOutcome) -> Line:
        if not (run := self._run_of(task)):
            return self._line_without_run(task, why_not)
        self._catch_up(run)
        return self._line(task, run)

    def _new_branch(self, job: str) -> str:
        branch, why = self._names.choose(job)
        if why:
            self._watcher.notice(f"Job {job} gets {branch}, not {plain_branch(job)}, as {why}.")
        if (head := head_of(self._repo)) != self._head:
            self._head = head
            self._watcher.notice(f"HEAD has moved, so jobs from {job} on start from {head[:10]}.")
        return branch

    def _folder_of(self, task: Task) -> Path | None:
        if not (starts := self._list.starts_of(task.job.id, task.fingerprint)):
            return None
        folder = self._home.of_workspace(self._repo, "runs") / starts[0].run
        return folder if (folder / FILE_NAME).exists() else None

    def _run_of(self, task: Task) -> _Run | None:
        if not (folder := self._folder_of(task)):
            return None
        try:
            with Journal(folder) as journal:
                state = RunState.load(journal)
        except AutoagentError as error:
            self._watcher.notice(f"The run of job {task.job.id} cannot be resumed. {error}")
            return None
        starts = self._list.starts_of(task.job.id, task.fingerprint)
        return _Run(folder, state, starts) if state.has_begun else None

    def _catch_up(self, run: _Run) -> None:
        self._budget.catch_up(run.folder.name, (start.attempt for start in run.starts), run.usd)

    def _line(self, task: Task, run: _Run) -> Line:
        result, name = result_of(run.state), _description_of(task)
        if not result.branch:  # A killed run's commits are still in its copy.
            result = replace(result, commits=[])
        text = describe(task.job.goal, result, self._environment, self._home)
        self._folder.place_description(name, text)
        line = self._line_without_run(task, JobOutcome.of(result))
        return line | {"description": str(self._folder.root / name)}

    def _line_without_run(self, task: Task, ending: JobOutcome) -> Line:
        line = self._folder.line_of(task.job.id, task.fingerprint, ending)
        return line | {"workspace": str(self._repo), "applied": False, "description": None}


def _description_of(task: Task) -> str:
    return f"{task.job.id}.md"
