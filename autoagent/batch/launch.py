"""One call of a batch: see what is unfinished, do it, and leave one result a job."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import Any

from autoagent.batch.budget import BatchBudget
from autoagent.batch.dispatch import Dispatcher, Task, Watcher
from autoagent.batch.folder import Line, OutputFolder, open_folder
from autoagent.batch.jobs import Job, read_jobs
from autoagent.batch.messages import JobOutcome
from autoagent.batch.transfer import Entry, TransferError, pack
from autoagent.config.options import read_options
from autoagent.config.sources import home_of, load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.extras import install_hint
from autoagent.core.text import count_of, one_line

DEFAULT_WORKERS = 4
MAX_LOCAL_WORKERS = 64

_Pack = Callable[[Path], tuple[list[Entry], list[str]]]


@dataclass(frozen=True)
class Summary:
    results: list[Line]
    """One for each job, in the file's order."""
    spent_usd: float | None
    """By every call on this folder."""
    stopped: bool
    out_of_money: bool


def run_batch(
    file: Path,
    out: Path,
    options: Mapping[str, Any],
    watcher: Watcher,
    *,
    workers: int | None,
    scheduler: str | None,
    max_total_cost: float | None,
) -> Summary:
    _check(workers, scheduler, max_total_cost)
    options = read_options(options)
    environment = load_environment(watcher.notice)
    home, out = home_of(environment), out.resolve()

    def packed(files: Path) -> tuple[list[Entry], list[str]]:
        return pack(files, tuple(environment.secrets), skip=(out, home.root.resolve()))

    jobs = [_to_send(job, environment, scheduler) for job in read_jobs(file, watcher.notice)]
    tasks = _tasks(jobs, packed, watcher)
    with open_folder(out, home, watcher.notice) as folder:
        todo = [task for task in tasks if not folder.is_finished(task.job.id, task.fingerprint)]
        earlier = _clear_for(todo, tasks, folder, watcher)
        budget = BatchBudget(
            max_total_cost, options.get("max_cost"), folder.charges, folder.note_charge
        )
        count = workers if scheduler else min(workers or DEFAULT_WORKERS, len(todo))
        stopped, why_not = False, JobOutcome(status="stopped", reason="The batch stopped first.")
        try:
            if todo and budget.offer(1, 0):
                from autoagent.batch.cluster import open_cluster

                with open_cluster(scheduler, count or 0, folder.own / "workers.log") as cluster:
                    Dispatcher(
                        cluster,
                        folder,
                        budget,
                        watcher,
                        options,
                        inputs=lambda job: packed(job.files)[0] if job.files else [],
                        is_local=not scheduler,
                        most_at_once=count,
                    ).run(todo)
            reason = f"The batch reached --max-total-cost {max_total_cost or 0:g} first."
            why_not = JobOutcome(status="capped", reason=reason)
        except KeyboardInterrupt:
            stopped = True
        finally:
            done = set(folder.results)
            results = {
                task.job.id: folder.results.get(task.job.id)
                or earlier.get(task.job.id)
                or folder.line_of(task.job.id, task.fingerprint, why_not)
                for task in tasks
            }
            folder.rewrite(results | folder.results)
    out_of_money = budget.ran_out or (any(task.job.id not in done for task in todo) and not stopped)
    priced = not budget.unpriced and all(r.get("cost_usd") is not None for r in results.values())
    return Summary(list(results.values()), budget.spent if priced else None, stopped, out_of_money)


def _check(workers: int | None, scheduler: str | None, max_total_cost: float | None) -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise UsageError(f"batch needs Dask. {install_hint('cluster')}")
    if workers is not None and not 1 <= workers <= (inf if scheduler else MAX_LOCAL_WORKERS):
        raise UsageError(
            f"--workers cannot be {workers}: give 1 or more, and at most {MAX_LOCAL_WORKERS} "
            "without --scheduler."
        )
    if max_total_cost is not None and not 0 < max_total_cost < inf:
        raise UsageError(f"--max-total-cost cannot be {max_total_cost:g}: give dollars above 0.")


def _to_send(job: Job, environment: Environment, scheduler: str | None) -> Job:
    """A goal is only shown, so it may be masked. A check must run as it was given."""
    if scheduler and job.check and environment.redact(job.check) != job.check:
        raise UsageError(
            f"The check of job {job.id} holds one of your secrets, and none is sent to a cluster. "
            "Take it out, or leave out --scheduler."
        )
    return replace(job, goal=environment.secrets.mask_variables(job.goal))


def _tasks(jobs: list[Job], packed: _Pack, watcher: Watcher) -> list[Task]:
    """Each job with its fingerprint. Inputs that cannot travel are refused now."""

    @cache
    def digest_of(files: Path) -> str:
        try:
            entries, left_out = packed(files)
        except TransferError as error:
            raise UsageError(f"The input {files} {error}.") from error
        if left_out:
            names = one_line(", ".join(left_out), 200)
            watcher.notice(f"Not sent from {files}, as secrets or links that lead out: {names}")
        digest = hashlib.sha256()
        for entry in entries:
            digest.update(repr((entry.path, entry.kind, len(entry.data))).encode() + entry.data)
        return digest.hexdigest()

    def fingerprint(job: Job) -> str:
        parts = [job.goal, job.check, job.files and digest_of(job.files)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]

    return [Task(job, fingerprint(job)) for job in jobs]


def _clear_for(
    todo: list[Task], tasks: list[Task], folder: OutputFolder, watcher: Watcher
) -> dict[str, Line]:
    """Take out the lines that this call will replace. Returns those that hold until it does."""
    for task in todo:
        folder.refuse_foreign(task.job.id)
    if finished := len(tasks) - len(todo):
        watcher.notice(f"Already completed: {finished:,} of {count_of(len(tasks), 'job')}.")
    if gone := len(folder.results.keys() - {task.job.id for task in tasks}):
        watcher.notice(f"Keeping {count_of(gone, 'result')} whose job is no longer in the file.")
    kept = dict(folder.results)
    old = [(task, kept.pop(task.job.id, {})) for task in todo]
    folder.rewrite(kept)
    return {
        task.job.id: line
        for task, line in old
        if line.get("run")
        and line["status"] != "completed"
        and line.get("fingerprint") == task.fingerprint
    }
