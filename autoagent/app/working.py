"""Working until the run ends, and recording how it did."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from autoagent.app.attempts import with_attempts
from autoagent.app.inbox import Inbox
from autoagent.app.notify import Notifier
from autoagent.app.result import Result, result_of
from autoagent.app.steering import stopping_when_asked
from autoagent.core.errors import AutoagentError, CommandError, Halt
from autoagent.core.events import ROOT, RunEnded
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.engine.frame import Frame
from autoagent.engine.loop import work
from autoagent.engine.recorder import redacted
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.run import Run
from autoagent.engine.teams.controller import Controller
from autoagent.proof.acceptance import Acceptance
from autoagent.proof.checking import report_changed_check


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
