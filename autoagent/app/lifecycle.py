"""A run from its start or resume to its end: what it tells its model first, and records last."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial

from autoagent.app.attempts import with_attempts
from autoagent.app.inbox import stopping_when_asked
from autoagent.app.notify import Notifier
from autoagent.app.rewinding import past_attempts
from autoagent.core.errors import AutoagentError, CommandError, Halt, UsageError
from autoagent.core.events import ROOT, FrameOpened, RunEnded, RunStarted, Told
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import Outcome, Usage
from autoagent.core.settings import DEFAULT_STEP_CAP, OVERNIGHT_FLAGS
from autoagent.engine.frame import MORE_ROOM, Frame, open_frame
from autoagent.engine.loop import work
from autoagent.engine.recorder import redacted
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.requests import expected_cost
from autoagent.engine.run import Run
from autoagent.engine.teams.controller import Controller
from autoagent.journal.runs import folders_in, is_running
from autoagent.memory import Memories
from autoagent.proof.acceptance import Acceptance
from autoagent.proof.checking import report_changed_check
from autoagent.runs.inbox import Inbox
from autoagent.runs.result import Result, result_of

_GOALS_SHARE = 0.85
_EARLIER_NOTES = 3


def begin(run: Run, steps: int | None, message: str | None = None) -> None:
    settings, state, model = run.settings, run.state, run.model(None)
    steps = steps or (DEFAULT_STEP_CAP if settings.continuous else None)
    resumed, ended = state.has_begun, state.outcome
    run.recorder.record(
        RunStarted(
            run=run.id,
            resumed=resumed,
            # The default `code` goes with a small model, and a resume may bring a larger one.
            settings=settings if model.format == "code" else replace(settings, format=model.format),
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
    if settings.overnight:
        run.recorder.tell_user(f"--overnight stands for {OVERNIGHT_FLAGS}. Other flags beat it.")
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
    if not resumed and (
        notes := run.services.get(Memories).earlier_notes(settings.goals, _EARLIER_NOTES)
    ):
        room = model.context_tokens // 20
        terms += "\n" + render(
            "notices.earlier_notes", notes=[run.tokens.clip(n, room) for n in notes]
        )
    if settings.team:
        team = Controller(run)
        team.prepare()
        team.resume(ended, message if resumed else terms)
    elif ROOT in state.frames:
        _wake_root(run, ended, message)
    else:
        _open_root(run)
        if terms:
            run.recorder.record(Told(kind="feedback", text=terms.strip()))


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
        statuses = {outcome.status for outcome in (ended, root.state.outcome) if outcome}
        finished = "completed" in statuses and "partial" not in statuses
        text = render("notices.follow_up" if finished else "notices.hint", text=message)
        task = message if finished else f"{root.state.task}\n{message}"
        run.recorder.record(Told(kind="task", text=text, task=task))
    elif (
        ended
        and (own := root.state.outcome)
        and not past_attempts(run.recorder.journal).is_between
        and (own.status != "completed" or ended.status == "partial")
    ):
        run.recorder.record(Told(kind="task", text=render("notices.try_again")))


def _attempt(run: Run, later_steps: int) -> Outcome:
    judge = Acceptance(run, later_steps)
    inbox = Inbox(run.recorder.journal.folder)

    def unless_mail() -> None:
        if inbox.waiting() and judge.has_room():
            raise CommandError(render("notices.message_waits"))

    def accept(answer: str) -> None:
        unless_mail()
        (judge.accept_from_member if run.settings.team else judge.accept)(answer)
        unless_mail()  # A check or a review takes a while.

    try:
        if run.settings.team:
            outcome = Controller(run).work(accept, judge.accept_from_team)
        else:
            outcome = work(Frame(run, ROOT, accept=accept))
    except Halt as halt:
        if halt.status != "capped":
            raise
        outcome = Outcome.model_validate(vars(halt))
    return judge.conclude(outcome)


def work_to_the_end(run: Run, notifier: Notifier) -> Result:
    recorder, inbox = run.recorder, Inbox(run.recorder.journal.folder)
    try:
        with stopping_when_asked(run, inbox):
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
    result = result_of(run.state, outcome, unrecorded)
    notifier.ended(result)
    return replace(result, unread=list(inbox.waiting().values()))
