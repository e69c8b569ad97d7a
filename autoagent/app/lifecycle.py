"""A run from its start or resume to its end: what it tells its model first, and records last."""

import json
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from autoagent.app.attempt import ENDINGS, outcome_of
from autoagent.app.attempts import with_attempts
from autoagent.app.fallbacks import tell_of_fallbacks
from autoagent.app.inbox import has_mail, stopping_when_asked
from autoagent.app.notify import Notifier
from autoagent.app.workers import tell_of_restart, workers_of
from autoagent.core.errors import AutoagentError, Halt
from autoagent.core.events import Event, RunEnded, RunStarted
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.records import Outcome, Usage
from autoagent.core.settings import DEFAULT_STEP_CAP, OVERNIGHT_FLAGS
from autoagent.core.text import listed
from autoagent.engine.recorder import redacted
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.requests import expected_cost
from autoagent.engine.run import Run
from autoagent.engine.tracking import close_workplace
from autoagent.journal.held import held_runs, strike_off
from autoagent.journal.runs import is_running
from autoagent.memory import Memories
from autoagent.proof.acceptance import Acceptance
from autoagent.proof.baseline import check_before_work
from autoagent.proof.checking import report_changed_check
from autoagent.runs.deliver import NOT_DELIVERED, after_delivery, deliver, with_problems
from autoagent.runs.inbox import Inbox
from autoagent.runs.recovery import close_killed_work, remove_spare_copies
from autoagent.runs.result import Result, result_of
from autoagent.workplace.after_kill import is_cleared
from autoagent.workplace.copies import Copy, copy_folders, remove_if_unused

_EARLIER_NOTES = 3

Afterwards = Callable[[Run, Outcome], Outcome]
"""Called once the work is handed over. What it returns is the run's last word."""


def begin(
    run: Run,
    steps: int | None,
    message: str | None = None,
    *,
    brief: str = "",
    templates: Sequence[str] = (),
) -> None:
    """With a `brief`, the model starts afresh, as it does after a replay that was thrown away."""
    settings, state, model = run.settings, run.state, run.model(None)
    steps = steps or (DEFAULT_STEP_CAP if settings.continuous else None)
    resumed = state.has_begun and not brief
    ended = state.outcome if resumed else None
    copied, news = _begin_in_copy(run)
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
            templates=tuple(templates),
        ),
        *copied,
    )
    close_open_calls(run.recorder, run.workplace.tracker)
    if settings.overnight:
        run.recorder.tell_user(f"--overnight stands for {OVERNIGHT_FLAGS}. Other flags beat it.")
    own = run.recorder.journal.folder
    held = [folder for folder in held_runs(own.parent) if folder != own]
    for other in held:
        remove_if_unused(other)
        if is_cleared(other):
            strike_off(other)
    others = [] if run.workplace.copy else held
    for other in (f for f in others if is_running(f) and not copy_folders(f)):
        run.recorder.tell_user(
            f"Run {other.name} is at work in this workspace too. Each may take the other's changes "
            "for its own, so undoing one can move the other's files aside."
        )
    expected_cost(run, model, Usage(input_tokens=1))  # Warns now if the price is unknown.
    tell_of_fallbacks(run)
    tell_of_restart(run)
    schema = settings.output_schema and json.dumps(settings.output_schema, ensure_ascii=False)
    terms = render("proof.terms", protect=settings.protect, schema=schema)
    if not resumed and (
        notes := run.workplace.services.get(Memories).earlier_notes(settings.goals, _EARLIER_NOTES)
    ):
        room = model.context_tokens // 20
        terms += "\n" + render(
            "notices.earlier_notes", notes=[run.tokens.clip(n, room) for n in notes]
        )
    workers_of(run).begin(f"{terms}\n{brief}" if brief else terms, ended, message)
    if news:
        workers_of(run).start_again(news)


def _begin_in_copy(run: Run) -> tuple[list[Event], str]:
    """What to record with the start, and what to tell the model."""
    copy, delivery = run.workplace.copy, run.state.delivery
    said = (
        [render("notices.not_merged", names=listed(delivery.conflicts, 20))]
        if delivery.conflicts and not delivery.copy
        else []
    )
    for stash in () if delivery.copy else filter(None, delivery.stashes.values()):
        said.append(render("notices.stash_kept", stash=stash[:10]))
    if not copy or copy.event.name in delivery.copies:
        return [], "\n".join(said)
    if not run.state.has_begun and copy.is_missed_by("\n".join(run.settings.goals)):
        said.append(render("notices.on_a_copy", folder=copy.relocation.original))
    return [copy.event.model_copy(update={"time": time.time()})], "\n".join(said)


def _attempt(run: Run, later_steps: int) -> Outcome:
    proof = Acceptance(run, later_steps, partial(has_mail, run, Inbox(run.recorder.journal.folder)))
    try:
        outcome = workers_of(run).work(proof)
    except Halt as halt:
        if halt.status != "capped":
            raise
        outcome = outcome_of(halt)
    return proof.conclude(outcome)


def work_to_the_end(run: Run, notifier: Notifier, afterwards: Afterwards | None = None) -> Result:
    recorder, inbox = run.recorder, Inbox(run.recorder.journal.folder)
    try:
        with stopping_when_asked(run, inbox):
            run.on_begin(run)
            check_before_work(run)
            outcome = with_attempts(run, _attempt)
    except ENDINGS as ending:
        outcome = outcome_of(ending)
        if isinstance(ending, KeyboardInterrupt):
            recorder.seal()
            recorder.reload()
    return end(run, outcome, notifier, afterwards)


def end(run: Run, outcome: Outcome, notifier: Notifier, afterwards: Afterwards | None) -> Result:
    recorder, inbox = run.recorder, Inbox(run.recorder.journal.folder)
    run.threads.stop(Halt("stopped", "The run has ended."))
    recorder.seal()
    outcome = redacted(RunEnded(outcome=outcome), run.environment).outcome
    # If even this cannot be recorded, the journal is as after a kill, which a resume handles.
    with suppress(Halt, AutoagentError), _finishing_first():
        close_workplace(run)
        if run.state.delivery.attempts:  # The end came between two of their events.
            close_killed_work(recorder, run.workplace.users.get(Home))
        report_changed_check(run)
        applied, outcome = _hand_over(run, outcome)
        if afterwards:
            if applied:
                recorder.record(applied.pop())
            outcome = redacted(RunEnded(outcome=afterwards(run, outcome)), run.environment).outcome
        recorder.record(*applied, RunEnded(outcome=outcome))
        remove_spare_copies(recorder)
    # On a full disk, the last call's changes may not have reached the journal.
    unrecorded = None
    with suppress(AutoagentError):
        unrecorded = run.workplace.tracker.changes() if run.state.is_changing else []
    result = result_of(run.state, outcome, unrecorded)
    notifier.ended(result)
    return replace(result, unread=list(inbox.waiting().values()))


@contextmanager
def _finishing_first() -> Iterator[None]:
    """The run is ending already, so a first Ctrl-C is not to leave its work half merged."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    is_main = threading.current_thread() is threading.main_thread()
    stops_here = [s for s in stops if is_main and signal.getsignal(s) is signal.default_int_handler]

    def restore(*_: object) -> None:
        for stop in stops_here:
            signal.signal(stop, signal.default_int_handler)

    for stop in stops_here:
        signal.signal(stop, restore)
    try:
        yield
    finally:
        restore()


def _hand_over(run: Run, outcome: Outcome) -> tuple[list[Event], Outcome]:
    if not (copied := run.state.delivery.copy):
        return [], with_problems(outcome, run.state.delivery.problems.values())
    moved = Copy(run.recorder.journal.folder, Path(run.settings.workspace), copied).relocation
    outcome = outcome.model_copy(
        update={"reason": outcome.reason.replace(str(moved.copy), str(moved.original))}
    )
    if (run.settings.hold and run.state.changes) or (
        run.is_conversation and run.settings.wants_copy
    ):
        return [], outcome
    try:
        applied = deliver(run.recorder, run.workplace.users)
    except AutoagentError as error:
        run.recorder.tell_user(str(error))
        return [], with_problems(outcome, [NOT_DELIVERED])
    return [applied], after_delivery(outcome, applied)
