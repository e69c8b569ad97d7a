"""Keeping a completed run as a job."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from autoagent.app.job_trial import Trial
from autoagent.app.launch import Host
from autoagent.app.replay import CannotReplayError
from autoagent.config.acceptance import JOB_FILE
from autoagent.core.errors import UsageError
from autoagent.core.events import RunStarted
from autoagent.core.records import Outcome
from autoagent.core.secrets import ANY_PLACEHOLDER
from autoagent.core.settings import Option, Settings
from autoagent.core.text import listed, one_line
from autoagent.engine.recorder import Recorder
from autoagent.jobs.baseline import Baseline, Memory, after_trusted_run, with_answer
from autoagent.jobs.files import (
    goals_digest,
    job_text,
    kept_options,
    trust_as_written,
    write,
    write_script,
)
from autoagent.jobs.job import Job
from autoagent.jobs.parameters import Parameter, declared_by, filled, pairs
from autoagent.jobs.state import JobState
from autoagent.journal.runs import locked
from autoagent.journal.store import Journal
from autoagent.models.endpoint import EMBEDDED
from autoagent.workspace.inputs import copies_of, sha256_of


@dataclass(frozen=True)
class Saved:
    folder: Path
    can_replay: bool
    notes: list[str]
    """For the user. The first says whether it can replay."""


def save_run(host: Host, run: Path, folder: Path) -> Saved:
    with locked(run), Journal(run) as journal:
        recorder = Recorder(journal, host.environment, lambda _: None)
        outcome = recorder.state.outcome
        if not outcome or outcome.status != "completed":
            how = f"ended as {outcome.status.replace('_', ' ')}" if outcome else "has not ended"
            raise UsageError(
                f"Run {run.name} {how}, and only a completed run can be saved. "
                "Resume it, or name another with --run."
            )
        return save(host, recorder, outcome, folder)


def save(host: Host, recorder: Recorder, outcome: Outcome, folder: Path) -> Saved:
    first, started = recorder.journal.find(RunStarted)[0], recorder.state.started
    settings, values = started.settings, pairs(first.settings.set)
    parameters = {
        name: Parameter() if ANY_PLACEHOLDER.search(values[name]) else parameter
        for name, parameter in declared_by(values).items()
    }
    trial = Trial(host, recorder, settings, outcome.reason, parameters, values)
    try:
        proven, obstacle = trial.prove(), ""
    except CannotReplayError as error:
        proven, obstacle = None, str(error)
    # The format that was in force may have been the model's, and no choice of the user's.
    settings = replace(settings, files=first.settings.files, format=None)
    if started.server == "this machine" and not settings.model:
        settings = replace(settings, model=EMBEDDED)
    goals = (*(first.templates or settings.goals), *trial.work.said)
    state, workspace = JobState(host.home, folder), Path(settings.workspace)
    with state.updating():
        notes = _set_aside(host, folder)
        options, secret = kept_options(settings, folder, host.environment)
        job = Job(folder, goals, options, parameters, proven.outputs if proven else ())
        write(folder / JOB_FILE, job_text(job))
        memory = with_answer(Memory(given=_given(settings)), outcome.reason)
        if proven:
            digest = goals_digest([filled(goal, values) for goal in goals], settings)
            baseline = proven.baseline.model_copy(update={"goals": digest})
            of = write_script(folder, proven.script, baseline)
            memory = after_trusted_run(memory, recorder.state.changes, of, baseline)
        trust_as_written(folder, host.environment)
        state.remember(workspace, memory)
    notes += [f"{Option(name)} held a secret, and was not saved." for name in secret]
    if proven:
        said = f"It can replay with no model{_as_long_as(proven.baseline)}"
    else:
        said = f"It cannot replay, because {obstacle}. The model will do it each time"
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    return Saved(
        folder, bool(proven), [f'Saved the job "{folder.name}" in {shown}. {said}.', *notes]
    )


def _as_long_as(baseline: Baseline) -> str:
    holds = {hold.on: hold for hold in reversed(baseline.holds)}
    if not (hold := holds.get("day") or holds.get("inputs") or holds.get("rows")):
        return ""
    names = listed([*baseline.read, *baseline.looked_at], 3) or "the workspace"
    when = {"day": f"on {baseline.day}", "rows": "while the number of rows stays the same"}
    return (
        f", but only {when.get(hold.on, f'until {names} changes')}: the model typed "
        f'"{one_line(hold.literal, 60)}" and did not compute it. Otherwise the model is woken'
    )


def _set_aside(host: Host, folder: Path) -> list[str]:
    if not folder.exists():
        return []
    kept = host.home.folder("rescued") / f"job-{folder.name}-at-{datetime.now():%Y%m%d-%H%M%S-%f}"
    try:
        shutil.move(folder, kept)
    except OSError as error:
        raise UsageError(f"Cannot replace {folder}: {error.strerror}.") from error
    return [f"The job that had this name is kept in {kept}."]


def _given(settings: Settings) -> dict[str, str]:
    with suppress(OSError):
        copies = copies_of(settings.files, Path(settings.workspace))
        return {name: sha256_of(path) for name, path in copies.items()}
    return {}
