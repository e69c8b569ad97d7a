"""One call of a batch: see what is unfinished, do it, and leave one result a job."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import Any

from autoagent.batch.branches import Branches
from autoagent.batch.budget import BatchBudget
from autoagent.batch.dispatch import Dispatcher, Site, Task, Watcher
from autoagent.batch.folder import Line, OutputFolder, open_folder
from autoagent.batch.jobs import Job, read_jobs
from autoagent.batch.messages import JobOutcome
from autoagent.batch.repository import default_out, refuse_unfit
from autoagent.batch.saved_job import SavedJob
from autoagent.batch.transfer import Entry, TransferError, pack
from autoagent.batch.workspaces import Workspaces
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


@dataclass(frozen=True)
class Batch:
    """A call whose flags and jobs have been checked. Nothing of it is on disk yet."""

    tasks: list[Task]
    out: Path
    repo: Path | None
    options: Mapping[str, Any]
    environment: Environment
    packed: _Pack
    workers: int | None
    scheduler: str | None
    max_total_cost: float | None


def plan_batch(
    file: Path,
    options: Mapping[str, Any],
    tell: Callable[[str], None],
    *,
    out: Path | None,
    repo: Path | None,
    workers: int | None,
    scheduler: str | None,
    max_total_cost: float | None,
    saved: SavedJob | None = None,
) -> Batch:
    _check(workers, scheduler, max_total_cost)
    options = read_options(options)
    environment = load_environment(tell)
    home = home_of(environment)
    if repo:
        repo = Path(os.path.realpath(os.path.expanduser(repo)))
        refuse_unfit(repo, home, options, scheduler)
        out = out or default_out(repo, file, home)
        if saved:
            if workers and workers > 1:
                tell("Runs of one job in one repository never overlap, so the rows take turns.")
            workers = 1
    if not out:
        raise UsageError("Name a folder for the results with --out, or a repository with --repo.")
    root = out.resolve()

    def packed(files: Path) -> tuple[list[Entry], list[str]]:
        return pack(files, tuple(environment.secrets), skip=(root, home.root.resolve()))

    jobs = [_to_send(job, environment, scheduler) for job in read_jobs(file, tell, saved)]
    if saved and not repo and saved.workspace.is_dir():
        jobs = [replace(job, files=job.files or saved.workspace) for job in jobs]
    # With a repository nothing travels, and the rules of -f say what is left out.
    tasks = _tasks(jobs, packed, (lambda _: None) if repo else tell, saved)
    return Batch(
        tasks, root, repo, options, environment, packed, workers, scheduler, max_total_cost
    )


def run_batch(batch: Batch, watcher: Watcher) -> Summary:
    tasks, scheduler, total = batch.tasks, batch.scheduler, batch.max_total_cost
    with open_folder(batch.out, home_of(batch.environment), watcher.notice, batch.repo) as folder:
        budget = BatchBudget(
            total, batch.options.get("max_cost"), folder.charges, folder.note_charge
        )
        site = _site(batch, folder, budget, watcher)
        todo = [task for task in tasks if not site.is_finished(task)]
        earlier = _clear_for(todo, tasks, folder, watcher)
        if site.resumes:  # Their runs may have moved on since.
            earlier = {}
        count = batch.workers if scheduler else min(batch.workers or DEFAULT_WORKERS, len(todo))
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
                        batch.options,
                        site,
                        is_local=not scheduler,
                        most_at_once=count,
                    ).run(todo)
            reason = f"The batch reached --max-total-cost {total or 0:g} first."
            why_not = JobOutcome(status="capped", reason=reason)
        except KeyboardInterrupt:
            stopped = True
        finally:
            done = set(folder.results)
            results = {
                task.job.id: folder.results.get(task.job.id)
                or earlier.get(task.job.id)
                or site.left_as(task, why_not)
                for task in tasks
            }
            folder.rewrite(results | folder.results)
    out_of_money = budget.ran_out or (any(task.job.id not in done for task in todo) and not stopped)
    priced = not budget.unpriced and all(r.get("cost_usd") is not None for r in results.values())
    return Summary(list(results.values()), budget.spent if priced else None, stopped, out_of_money)


def _site(batch: Batch, folder: OutputFolder, budget: BatchBudget, watcher: Watcher) -> Site:
    if batch.repo:
        return Branches(batch.repo, batch.tasks, folder, budget, watcher, batch.environment)
    return Workspaces(
        folder,
        watcher,
        inputs=lambda job: batch.packed(job.files)[0] if job.files else [],
        is_local=not batch.scheduler,
    )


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
    if any(environment.secrets.mask_variables(v) != v for v in (job.values or {}).values()):
        raise UsageError("A parameter's value holds one of your secrets. Pass that with --env.")
    return replace(job, goal=environment.secrets.mask_variables(job.goal))


def _tasks(
    jobs: list[Job], packed: _Pack, tell: Callable[[str], None], saved: SavedJob | None
) -> list[Task]:
    """Each job with its fingerprint. Inputs that cannot travel are refused now."""

    @cache
    def digest_of(files: Path) -> str:
        try:
            entries, left_out = packed(files)
        except TransferError as error:
            raise UsageError(f"The input {files} {error}.") from error
        if left_out:
            names = one_line(", ".join(left_out), 200)
            tell(f"Not sent from {files}, as secrets or links that lead out: {names}")
        digest = hashlib.sha256()
        for entry in entries:
            digest.update(repr((entry.path, entry.kind, len(entry.data))).encode() + entry.data)
        return digest.hexdigest()

    def fingerprint(job: Job) -> str:
        parts: list[object] = [job.goal, job.check, job.files and digest_of(job.files)]
        if saved:
            inputs = [] if job.replaces_inputs else saved.inputs(job.values or {})
            parts += [job.values, saved.digest, *map(digest_of, inputs)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]

    return [Task(job, fingerprint(job)) for job in jobs]


def _clear_for(
    todo: list[Task], tasks: list[Task], folder: OutputFolder, watcher: Watcher
) -> dict[str, Line]:
    """Take out the lines that this call will replace. Returns those that hold until it does."""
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
