"""A run's life in one process: start or resume it, work, and record how it ended."""

import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from autoagent.app.assembly import make_workspace, profiles, toolkit
from autoagent.app.attempts import is_between_attempts, with_attempts
from autoagent.app.result import Result, result_of
from autoagent.app.resume import refuse_long_message, refuse_other_model, refuse_other_workspace
from autoagent.app.undo import refuse_if_half_undone
from autoagent.config.options import settings_for_resume
from autoagent.config.provenance import note_if_killed
from autoagent.config.team_file import check_commands
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.events import ROOT, FrameOpened, Notice, RunEnded, RunStarted, Told
from autoagent.core.home import Home
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import Outcome, Usage
from autoagent.core.settings import DEFAULT_STEP_CAP, Settings
from autoagent.engine.frame import MORE_ROOM, Frame, open_frame
from autoagent.engine.loop import work
from autoagent.engine.policy import Approver
from autoagent.engine.recorder import Listener, Recorder, redacted
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.requests import expected_cost
from autoagent.engine.run import Run
from autoagent.engine.state import RunState
from autoagent.engine.teams.controller import Controller
from autoagent.engine.threads import Threads
from autoagent.journal.runs import folders_in, is_running, locked, new_run
from autoagent.journal.store import Journal
from autoagent.memory.longterm import Memories
from autoagent.memory.tokens import Tokens
from autoagent.models.pool import Models
from autoagent.proof.acceptance import Acceptance
from autoagent.proof.checking import prepare_check, report_changed_check
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.paths import Workspace

_GOALS_SHARE = 0.85


@dataclass(frozen=True)
class Host:
    """What the calling program brings to a run."""

    environment: Environment
    home: Home
    commands: Sequence[Command]
    listener: Listener
    approve: Approver
    threads: Threads


def start(host: Host, settings: Settings) -> Result:
    workspace = Path(settings.workspace)
    make_workspace(workspace, host.home)
    folder = new_run(host.home, workspace)
    with ExitStack() as closing:
        try:
            closing.enter_context(locked(folder))
            journal = closing.enter_context(Journal(folder, create=True))
            recorder = Recorder(journal, host.environment, host.listener)
            run = _assemble(host, settings, recorder, _models(host, settings, closing), closing)
            _begin(run, settings.max_steps)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)  # Nothing ran, so there is no run to list.
            raise
        return _work_to_the_end(run)


def resume(host: Host, folder: Path, changes: dict[str, Any], message: str | None) -> Result:
    with ExitStack() as closing:
        closing.enter_context(locked(folder))
        refuse_if_half_undone(folder)
        journal = closing.enter_context(Journal(folder))
        recorder = Recorder(journal, host.environment, host.listener)
        state = recorder.state
        note_if_killed(journal)
        if not state.has_begun:
            raise AutoagentError(f"Run {folder.name} was killed before it began. Start a new one.")
        if state.outcome and state.outcome.status == "completed" and not message:
            return result_of(state)
        refuse_other_workspace(state.started, changes.get("workspace"))
        settings = settings_for_resume(state.started.settings, changes)
        make_workspace(Path(settings.workspace), host.home)
        models = _models(host, settings, closing)
        if not changes.keys() & {"model", "base_url"}:
            refuse_other_model(state.started, models)
        run = _assemble(host, settings, recorder, models, closing)
        if message:
            refuse_long_message(run, message)
        _begin(run, settings.max_steps if "max_steps" in changes else _steps_left(state), message)
        return _work_to_the_end(run)


def _steps_left(state: RunState) -> int | None:
    """What remains of the last allowance; once that is used up, a new one of the same size."""
    cap, ended = state.started.step_cap, state.outcome
    unfinished = ended is None or ended.status in ("failed", "stopped", "capped")
    if cap is not None and cap > state.steps and unfinished:
        return cap - state.steps
    return state.started.settings.max_steps


def _models(host: Host, settings: Settings, closing: ExitStack) -> Models:
    models = Models(settings, host.environment, host.home, host.listener, host.threads.sleep)
    closing.callback(models.close)
    return models


def _assemble(
    host: Host, settings: Settings, recorder: Recorder, models: Models, closing: ExitStack
) -> Run:
    kit = toolkit(settings, host.environment, host.home, host.commands, closing)
    for text in kit.notices:
        host.listener(Notice(text=text))
    if settings.team:
        check_commands(settings, kit.registry)
    services = kit.services
    given = [services.get(Workspace).copy_in(Path(path)) for path in settings.files]
    tracker = services.get(Snapshots).tracker(recorder.journal.folder)
    closing.callback(tracker.close)
    run = Run(
        id=recorder.journal.folder.name,
        settings=settings,
        environment=host.environment,
        recorder=recorder,
        services=services,
        registry=kit.registry,
        policy=kit.policy,
        approve=host.approve,
        tracker=tracker,
        tokens=Tokens(may_download=bool(models.endpoint and models.endpoint.is_openai)),
        threads=host.threads,
        model=models.get,
        profile=profiles(settings, services, models, given),
        recall=lambda: services.get(Memories),
    )
    prepare_check(run)
    return run


def _begin(run: Run, steps: int | None, message: str | None = None) -> None:
    settings, state, model = run.settings, run.state, run.model(None)
    steps = steps or (DEFAULT_STEP_CAP if settings.continuous else None)
    resumed, ended = state.has_begun, state.outcome
    run.recorder.record(
        RunStarted(
            run=run.id,
            resumed=resumed,
            settings=replace(settings, format=model.format),
            model=model.name,
            server=model.server,
            api=model.api,
            format=model.format,
            profile=run.profile(None).name,
            context_tokens=model.context_tokens,
            step_cap=steps and state.steps + steps,
        )
    )
    close_open_calls(run.recorder, run.tracker)
    own = run.recorder.journal.folder
    for other in (f for f in folders_in(own.parent) if f != own and is_running(f)):
        run.recorder.tell_user(
            f"Run {other.name} is at work in this workspace too. Each may take the other's changes "
            "for its own, so undoing one can move the other's files aside."
        )
    expected_cost(run, model, Usage(input_tokens=1))  # Warns now if the price is unknown.
    for frame in [f for f in state.frames.values() if f.ran_code]:
        run.recorder.record(
            Told(
                frame=frame.id,
                kind="restart",
                text=render("notices.fresh_kernel", left=settings.leave_running),
            )
        )
    schema = settings.output_schema and json.dumps(settings.output_schema, ensure_ascii=False)
    terms = render("proof.terms", protect=settings.protect, schema=schema)
    if settings.team:
        team = Controller(run)
        team.prepare()
        team.resume(ended, message if resumed else terms)
    elif ROOT in state.frames:
        _wake_root(run, ended, message)
    else:
        _open_root(run)
        if terms:
            run.recorder.record(Told(kind="feedback", text=terms))


def _open_root(run: Run) -> None:
    settings = run.settings
    name, role = settings.name or render("notices.name"), settings.role or render("notices.role")
    task = "\n".join(settings.goals)
    opened = FrameOpened(kind="root", name=name, role=role)
    open_frame(
        run, opened, Told(kind="task", text=task, task=task), Persona(name, role, settings.goals)
    )
    root = Frame(run, ROOT)
    if (size := root.state.window.fixed_size(run.tokens)) > root.budget * _GOALS_SHARE:
        raise UsageError(
            f"The goals and commands take {size:,} tokens, which leaves no room in a window of "
            f"{root.context_tokens:,}. ",
            *MORE_ROOM,
        )


def _wake_root(run: Run, ended: Outcome | None, message: str | None) -> None:
    root = Frame(run, ROOT)
    if message:
        # After a finished run the message is the new job; before that, it is a hint.
        finished = (last := ended or root.state.outcome) and last.status == "completed"
        text = render("notices.follow_up" if finished else "notices.hint", text=message)
        task = message if finished else f"{root.state.task}\n{message}"
        run.recorder.record(Told(kind="task", text=text, task=task))
    elif (
        ended
        and (own := root.state.outcome)
        and not is_between_attempts(run)
        and (own.status != "completed" or ended.status == "partial")
    ):
        run.recorder.record(Told(kind="task", text=render("notices.try_again")))


def _attempt(run: Run, later_steps: int) -> Outcome:
    judge = Acceptance(run, later_steps)
    try:
        if run.settings.team:
            outcome = Controller(run).work(judge.accept_from_member, judge.accept_from_team)
        else:
            outcome = work(Frame(run, ROOT, accept=judge.accept))
    except Halt as halt:
        if halt.status != "capped":
            raise
        outcome = Outcome.model_validate(vars(halt))
    return judge.conclude(outcome)


def _work_to_the_end(run: Run) -> Result:
    recorder = run.recorder
    try:
        outcome = with_attempts(run, partial(_attempt, run))
    except Halt as halt:
        outcome = Outcome.model_validate(vars(halt))
    except AutoagentError as error:
        outcome = Outcome(status="failed", reason=str(error))
    except KeyboardInterrupt:
        outcome = Outcome(status="stopped", reason="You stopped the run.")
        recorder.seal()
        recorder.reload()
    run.threads.stop(Halt("stopped", "The run has ended."))
    recorder.seal()
    outcome = redacted(RunEnded(outcome=outcome), run.environment).outcome
    # If even this cannot be recorded, the journal is as after a kill, which a resume handles.
    with suppress(Halt, AutoagentError):
        close_open_calls(recorder, run.tracker)
        report_changed_check(run)
        recorder.record(RunEnded(outcome=outcome))
    # On a full disk, the last call's changes may not have reached the journal.
    unrecorded = None
    with suppress(AutoagentError):
        unrecorded = run.tracker.changes() if run.state.is_changing else []
    return result_of(run.state, outcome, unrecorded)
