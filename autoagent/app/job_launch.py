"""Starting or resuming a run that has a job, is to become one, or has parameters."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from autoagent.app import launch
from autoagent.app.assembly import make_workspace
from autoagent.app.job_run import JobRunner, advice
from autoagent.app.launch import Host
from autoagent.app.notify import Notifier
from autoagent.config.option_tables import with_lower
from autoagent.config.options import settings_for_resume
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import Event, Notice, RunEnded, RunStarted
from autoagent.core.records import Outcome
from autoagent.core.settings import Option, Settings
from autoagent.core.text import listed, one_line
from autoagent.engine.recorder import Recorder
from autoagent.engine.run import Run
from autoagent.engine.state import RunState
from autoagent.jobs.files import read_trusted
from autoagent.jobs.job import folder_for, locate_job
from autoagent.jobs.parameters import filled, pairs, variable_of
from autoagent.jobs.state import JobBusyError, JobRun, JobState
from autoagent.journal.store import Journal
from autoagent.models.pool import Models
from autoagent.runs.result import Result
from autoagent.workspace.inputs import FreshInputs

Settle = Callable[[dict[str, Any]], Settings]
"""Adds what lies below a job in the order of settings."""


def start(host: Host, given: dict[str, Any], settle: Settle) -> Result:
    if given.get("job"):
        for name in (name for name in ("goals", "save") if given.get(name)):
            raise UsageError(Option("job"), " has its goals, and is saved. Drop ", Option(name))
        return _start_job(host, given, settle)
    if given.get("no_replay"):
        raise UsageError(Option("no_replay"), " needs ", Option("job"))
    settings = settle(given)
    values, templates = pairs(settings.set), settings.goals
    folder = folder_for(settings.save) if settings.save else None
    settings = replace(_with_values(settings, values), save=str(folder) if folder else None)
    return launch.start(
        host, settings, _FirstRun(host, values, folder, templates if values else ())
    )


def resume(
    host: Host,
    run: Path,
    starts: Sequence[RunStarted],
    changes: dict[str, Any],
    message: str | None,
) -> Result:
    stored, values = starts[-1].settings, pairs(starts[-1].settings.set)
    if "env" in changes:
        changes = changes | {"env": (*changes["env"], *_variables(values))}
    if not stored.job:
        first = _FirstRun(host, values, Path(stored.save or ""), ())
        return launch.resume(host, run, changes, message, first)
    folder, workspace = locate_job(stored.job), Path(stored.workspace)
    state = JobState(host.home, folder)
    with state.running(workspace), _noted(host, state) as (host, note):
        with state.updating():
            saved = read_trusted(folder, host.environment)
        runner = JobRunner(host, saved, values, settings_for_resume(stored, changes))
        with Journal(run) as journal:
            past = RunState.load(journal)
        # After a failure that changed nothing, the old inputs were put back.
        has_work = not past.outcome or past.outcome.status != "failed"
        has_work |= any(change.before != change.after for change in past.changes.values())
        with _fresh_inputs(host, runner, starts[0].settings, state, takes=not has_work) as finish:
            return finish(note(launch.resume(host, run, changes, message, runner)))


def _start_job(host: Host, given: dict[str, Any], settle: Settle) -> Result:
    folder = locate_job(given["job"])
    state = JobState(host.home, folder)
    with _noted(host, state) as (host, note):
        with state.updating():
            saved = read_trusted(folder, host.environment)
        job = saved.job
        values = job.values(given.get("set", ()))
        own = dict(saved.options)
        if job.project != Path.cwd():
            own.setdefault("workspace", str(job.project / Settings.workspace))
        if "files" in own:
            own["files"] = [filled(path, values) for path in own["files"]]
        settings = settle(with_lower(given, own) | {"goals": job.goals})
        settings = replace(_with_values(settings, values), job=str(folder))
        make_workspace(workspace := Path(settings.workspace), host.home)
        with state.running(workspace):
            runner = JobRunner(host, saved, values, settings)
            with _fresh_inputs(host, runner, settings, state) as finish:
                return finish(note(launch.start(host, settings, runner)))


def _with_values(settings: Settings, values: Mapping[str, str]) -> Settings:
    return replace(
        settings,
        goals=tuple(filled(goal, values) for goal in settings.goals),
        set=tuple(f"{name}={value}" for name, value in values.items()),
        env=(*settings.env, *_variables(values)),
    )


def _variables(values: Mapping[str, str]) -> list[str]:
    return [f"{variable_of(name)}={value}" for name, value in values.items()]


@contextmanager
def _noted(host: Host, state: JobState) -> Iterator[tuple[Host, Callable[[Result], Result]]]:
    """Keeps the job's record of runs, through the host and the function that it gives."""
    began, listener = time.time(), host.listener

    def listen(event: Event) -> None:
        if isinstance(event, RunStarted):
            reason, place = "It has not ended, or was killed.", event.settings.workspace
            state.note(
                JobRun(time=began, run=event.run, status="stopped", reason=reason, workspace=place)
            )
        listener(event)

    def note(result: Result) -> Result:
        state.note(
            JobRun(
                time=began,
                run=result.run,
                status=result.status,
                replayed=result.replayed,
                reason=one_line(result.reason, 300),
                doubts=len(result.doubts),
                workspace=str(result.workspace),
            )
        )
        return result

    try:
        yield replace(host, listener=listen), note
    except JobBusyError:
        raise  # The last outcome is to be that of the run that holds the job.
    except AutoagentError as error:
        reason = one_line(host.environment.redact(str(error)), 300)
        state.note(JobRun(time=began, status="failed", reason=reason))
        raise


@contextmanager
def _fresh_inputs(
    host: Host, runner: JobRunner, settings: Settings, state: JobState, *, takes: bool = True
) -> Iterator[Callable[[Result], Result]]:
    """A run that fails and has changed nothing leaves the old inputs too."""
    workspace, earlier = Path(settings.workspace), runner.memory.given
    name = f"job-{Path(settings.job or '').name}-inputs-at-{datetime.now():%Y%m%d-%H%M%S-%f}"
    inputs, stands = FreshInputs(workspace, host.home.root / "rescued" / name), False

    def finish(result: Result) -> Result:
        nonlocal stands
        stands = result.status != "failed" or bool(result.files or result.deleted)
        return result

    try:
        if takes := takes and not settings.branch:
            inputs.take(settings.files, earlier)
        yield finish
    finally:
        if stands:
            given = {"given": inputs.digests if takes else earlier}
            state.remember(workspace, runner.memory.model_copy(update=given))
        else:
            inputs.put_back()
        if kept := inputs.settle(earlier):
            text = f"The workspace's earlier {listed(kept, 5)} is kept in {inputs.aside}."
            host.listener(Notice(text=text))


@dataclass
class _FirstRun:
    """By the model, with `--save` or `--set`."""

    host: Host
    values: Mapping[str, str]
    folder: Path | None
    templates: Sequence[str]

    def replay(self, settings: Settings, recorder: Recorder, notifier: Notifier) -> None:
        return None

    def brief(self, models: Models) -> str:
        return advice(self.values) if self.folder else ""

    def unwoken(self, recorder: Recorder, notifier: Notifier, why: BaseException) -> Result:
        raise why

    def afterwards(self, run: Run, outcome: Outcome) -> Outcome:
        ends = run.recorder.journal.find(RunEnded)
        if not self.folder or any(each.outcome.status == "completed" for each in ends):
            return outcome
        from autoagent.app.job_saving import save

        notes = ["The job was not saved, since the run did not complete."]
        try:
            if outcome.status == "completed":
                notes = save(self.host, run.recorder, outcome, self.folder).notes
        except (AutoagentError, KeyboardInterrupt) as error:
            notes = [
                f"The job was not saved. {error} To try again: autoagent save {self.folder.name}"
            ]
        return outcome.model_copy(update={"proof_notes": (*outcome.proof_notes, *notes)})
