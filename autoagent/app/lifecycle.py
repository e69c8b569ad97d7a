"""A run from its start or resume to its end: what it tells its model first, and records last."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial

from autoagent.app.attempts import with_attempts
from autoagent.app.inbox import stopping_when_asked
from autoagent.app.notify import Notifier
from autoagent.app.workers import workers_of
from autoagent.core.errors import AutoagentError, Halt
from autoagent.core.events import RunEnded, RunStarted, Told
from autoagent.core.prompts import render
from autoagent.core.records import Outcome, Usage
from autoagent.core.settings import DEFAULT_STEP_CAP, OVERNIGHT_FLAGS
from autoagent.engine.recorder import redacted
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.requests import expected_cost
from autoagent.engine.run import Run
from autoagent.journal.runs import folders_in, is_running
from autoagent.memory import Memories
from autoagent.proof.acceptance import Acceptance
from autoagent.proof.checking import report_changed_check
from autoagent.runs.inbox import Inbox
from autoagent.runs.result import Result, result_of
from autoagent.workplace.copies import remove_copies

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
    close_open_calls(run.recorder, run.workplace.tracker)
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
        notes := run.workplace.services.get(Memories).earlier_notes(settings.goals, _EARLIER_NOTES)
    ):
        room = model.context_tokens // 20
        terms += "\n" + render(
            "notices.earlier_notes", notes=[run.tokens.clip(n, room) for n in notes]
        )
    workers_of(run).begin(terms, ended, message)


def _attempt(run: Run, later_steps: int) -> Outcome:
    inbox = Inbox(run.recorder.journal.folder)
    proof = Acceptance(run, later_steps, lambda: bool(inbox.waiting()))
    try:
        outcome = workers_of(run).work(proof)
    except Halt as halt:
        if halt.status != "capped":
            raise
        outcome = Outcome.model_validate(vars(halt))
    return proof.conclude(outcome)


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
        close_open_calls(recorder, run.workplace.tracker, run.workplace.services)
        remove_copies(recorder.journal.folder)  # Those that a killed process left.
        report_changed_check(run)
        recorder.record(RunEnded(outcome=outcome))
    # On a full disk, the last call's changes may not have reached the journal.
    unrecorded = None
    with suppress(AutoagentError):
        unrecorded = run.workplace.tracker.changes() if run.state.is_changing else []
    result = result_of(run.state, outcome, unrecorded)
    notifier.ended(result)
    return replace(result, unread=list(inbox.waiting().values()))
