"""Working until the run ends, and recording how it did."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from autoagent.app.assembly import make_workspace, profiles, toolkit
from autoagent.app.attempts import is_between_attempts, with_attempts
from autoagent.app.inbox import Inbox
from autoagent.app.notify import Notifier
from autoagent.app.steering import hear, stopping_when_asked
from autoagent.app.result import Result, result_of
from autoagent.app.resume import refuse_long_message, refuse_other_model, refuse_other_workspace
from autoagent.app.undo import refuse_if_half_undone
from autoagent.config.options import settings_for_resume
from autoagent.config.provenance import note_if_killed
from autoagent.config.team_file import check_commands
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, CommandError, Halt, UsageError
from autoagent.core.events import ROOT, FrameOpened, Notice, RunEnded, RunStarted, Told
from autoagent.core.home import Home
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.core.records import Outcome, Usage
from autoagent.core.settings import DEFAULT_STEP_CAP, OVERNIGHT_FLAGS, Settings
from autoagent.engine.frame import MORE_ROOM, Frame, open_frame
from autoagent.engine.loop import work
from autoagent.engine.policy import Approval, Approver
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
