"""Starting or resuming a run: its lock, its journal and its parts."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from autoagent.app.assembly import (
    load_instructions,
    make_workspace,
    profiles,
    toolkit,
    workplace_notices,
)
from autoagent.app.attempt import ENDINGS
from autoagent.app.fallbacks import prepare_fallbacks
from autoagent.app.lifecycle import begin, work_to_the_end
from autoagent.app.notify import Notifier
from autoagent.app.parts import Parts
from autoagent.app.resume_checks import refuse_long_message, refuse_other_model
from autoagent.app.tool_servers import HostServers
from autoagent.app.workplaces import copy_for, copy_inputs, refuse_unfit, with_hooks
from autoagent.config.options import settings_for_resume
from autoagent.config.provenance import note_if_killed
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Notice
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.settings import Settings
from autoagent.engine.policy import Answer, Approval, Approver
from autoagent.engine.recorder import Listener, Recorder
from autoagent.engine.run import Run
from autoagent.engine.state import RunState
from autoagent.engine.threads import Threads
from autoagent.journal.runs import locked, new_run
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.models.pool import Models
from autoagent.proof.checking import prepare_check
from autoagent.runs.inbox import Inbox
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.recovery import remove_spare_copies
from autoagent.runs.result import Result, result_of
from autoagent.runs.undo_marks import refuse_if_half_undone
from autoagent.window.tokens import Tokens
from autoagent.workplace.after_kill import disarm_killed_runs
from autoagent.workplace.copies import remove_copies
from autoagent.workplace.place import Workplace

_NOTIFY_AFTER_SECONDS = 60


@dataclass(frozen=True)
class Host:
    """What the calling program brings to a run."""

    environment: Environment
    home: Home
    commands: Sequence[Command]
    listener: Listener
    approve: Approver
    threads: Threads
    ask: Callable[[str, str], str | None] | None = None
    parts: Parts = field(default_factory=Parts)
    servers: HostServers = ()


class JobPart(Protocol):
    """What running or saving a job adds to a run."""

    templates: Sequence[str]

    def replay(self, settings: Settings, recorder: Recorder, notifier: Notifier) -> Result | None:
        """`None` if the model must do the work."""

    def brief(self, models: Models) -> str:
        """For the model. Raises `AutoagentError` if it is not one to be woken."""

    def unwoken(self, recorder: Recorder, notifier: Notifier, why: BaseException) -> Result: ...

    def afterwards(self, run: Run, outcome: Outcome) -> Outcome: ...


def start(host: Host, settings: Settings, job: JobPart | None = None) -> Result:
    workspace = Path(settings.workspace)
    make_workspace(workspace, host.home)
    folder = new_run(host.home, workspace)
    with ExitStack() as closing:
        try:
            closing.enter_context(locked(folder))
            journal = closing.enter_context(Journal(folder, create=True))
            recorder = Recorder(journal, host.environment, host.listener)
            go = _set_out(host, settings, recorder, job, closing)
        except BaseException:
            remove_copies(folder)
            shutil.rmtree(folder, ignore_errors=True)  # Nothing ran, so there is no run to list.
            raise
        return go()


def _set_out(
    host: Host, settings: Settings, recorder: Recorder, job: JobPart | None, closing: ExitStack
) -> Callable[[], Result]:
    """All that comes before the model's first step. Returns the rest."""
    host.environment.refuse_unknown_servers(vars(settings))
    notifier = _notifier(host, settings)
    if job and (replayed := job.replay(settings, recorder, notifier)):
        return lambda: replayed
    has_replayed = recorder.state.has_begun
    try:
        models = _models(host, settings, closing)
        brief = job.brief(models) if job else ""
        run = assemble(host, settings, recorder, models, notifier, closing)
        begin(run, settings.max_steps, brief=brief, templates=job.templates if job else ())
    except ENDINGS as ending:
        if not (job and has_replayed):
            raise
        return partial(job.unwoken, recorder, notifier, ending)
    return partial(work_to_the_end, run, notifier, job.afterwards if job else None)


def resume(
    host: Host,
    folder: Path,
    changes: dict[str, Any],
    message: str | None,
    job: JobPart | None = None,
) -> Result:
    with ExitStack() as closing:
        closing.enter_context(locked(folder))
        refuse_if_half_undone(folder)
        journal = closing.enter_context(Journal(folder))
        recorder = Recorder(journal, host.environment, host.listener)
        state = recorder.state
        note_if_killed(journal)
        if not state.has_begun:
            remove_copies(folder)
            raise AutoagentError(f"Run {folder.name} was killed before it began. Start a new one.")
        if state.outcome and state.outcome.status == "completed" and not message:
            if not Inbox(folder).waiting():
                remove_spare_copies(recorder)
                return result_of(state)
            message = render("notices.came_late")
        refuse_other_workspace(state.started, changes.get("workspace"))
        settings = settings_for_resume(state.started.settings, changes)
        make_workspace(Path(settings.workspace), host.home)
        if job and state.started.is_replay and not (state.outcome and state.outcome.replayed):
            return _set_out(host, settings, recorder, job, closing)()
        host.environment.refuse_unknown_servers(vars(settings))
        notifier, models = _notifier(host, settings), _models(host, settings, closing)
        if state.started.settings.notify and not host.environment.setting(settings, "notify"):
            host.listener(
                Notice(text="The address of --notify is not stored: give it again to be told.")
            )
        if not (changes.keys() & {"model", "base_url"} or state.started.is_replay):
            refuse_other_model(state.started, models)
        run = assemble(host, settings, recorder, models, notifier, closing)
        if message:
            refuse_long_message(run, message)
        begin(run, settings.max_steps if "max_steps" in changes else _steps_left(state), message)
        return work_to_the_end(run, notifier, job.afterwards if job else None)


def _steps_left(state: RunState) -> int | None:
    """What remains of the last allowance; once that is used up, a new one of the same size."""
    cap, ended = state.started.step_cap, state.outcome
    unfinished = ended is None or ended.status in ("failed", "stopped", "capped")
    if cap is not None and cap > state.steps and unfinished:
        return cap - state.steps
    return state.started.settings.max_steps


def _notifier(host: Host, settings: Settings) -> Notifier:
    return Notifier(settings, host.environment, lambda text: host.listener(Notice(text=text)))


def _models(host: Host, settings: Settings, closing: ExitStack) -> Models:
    make = partial(Models, settings, host.environment, host.home, host.listener, host.threads.sleep)
    return host.parts.models(make, closing)


def assemble(
    host: Host,
    settings: Settings,
    recorder: Recorder,
    models: Models,
    notifier: Notifier,
    closing: ExitStack,
    *,
    is_replay: bool = False,
) -> Run:
    for text in disarm_killed_runs(
        host.home, Path(settings.workspace), but=recorder.journal.folder
    ):
        host.listener(Notice(text=text))
    make = partial(
        toolkit, settings, host.environment, host.home, host.commands, given=host.servers
    )
    kit = host.parts.toolkit(settings, make, closing)
    for text in kit.notices:
        host.listener(Notice(text=text))
    if settings.team:
        from autoagent.config.team_file import check_commands

        check_commands(settings, kit.registry)
    has_begun = recorder.state.has_begun
    fallbacks = [] if is_replay else prepare_fallbacks(models, host.home, host.listener, has_begun)
    services = kit.services
    refuse_unfit(services, is_new=not has_begun)
    # With --branch, the checkout is not touched.
    given = [] if settings.branch else copy_inputs(Workplace(services, services, None))
    load_instructions(services, recorder, closing)
    if settings.memory:
        memories = services.get(Memories)
        memories.connect(recorder.tell_user, host.threads.checkpoint, later=is_replay)
        closing.callback(memories.send_the_rest, lambda text: host.listener(Notice(text=text)))
    for text in () if is_replay else workplace_notices(services):
        host.listener(Notice(text=text))
    name, inbox = recorder.journal.folder.name, Inbox(recorder.journal.folder)
    inbox.stop_mark.unlink(missing_ok=True)
    copy = copy_for(services, recorder, host.threads.checkpoint)
    workplace = host.parts.workplace(services, copy, recorder, closing)
    given = copy_inputs(workplace) if settings.branch else given

    def approve(asked: Approval) -> Answer:
        with notifier.waiting(name, f"May it run {asked.name}?", _NOTIFY_AFTER_SECONDS):
            return host.approve(asked)

    def ask_user(question: str, default: str) -> str | None:
        if host.ask is None:
            return None
        with notifier.waiting(name, question, 0):
            return host.ask(question, default)

    run = Run(
        id=name,
        ask_user=ask_user,
        settings=settings,
        environment=host.environment,
        recorder=recorder,
        workplace=workplace,
        registry=kit.registry,
        policy=kit.policy,
        approve=approve,
        tokens=Tokens(may_download=bool(models.endpoint and models.endpoint.is_openai)),
        threads=host.threads,
        model=models.get,
        fallbacks=fallbacks,
        profiles_in=partial(profiles, settings, models, given),
        recall=lambda: services.get(Memories),
    )
    host.parts.adopt(run)
    prepare_check(run)
    return with_hooks(run, closing)
