"""`apply`: merging the work of a run that was held, or killed, into the workspace."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from autoagent.core import events as ev
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.home import Home
from autoagent.core.records import Outcome
from autoagent.core.services import Services
from autoagent.core.settings import Option
from autoagent.core.text import listed
from autoagent.engine.recorder import Recorder
from autoagent.journal.runs import locked
from autoagent.journal.store import Journal
from autoagent.runs.deliver import after_delivery, deliver
from autoagent.runs.ledger import Ledger
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.recovery import close_killed_work, remove_spare_copies
from autoagent.runs.result import Result, result_of
from autoagent.runs.revert import take_back_attempt
from autoagent.runs.selection import select
from autoagent.runs.undo_marks import refuse_if_half_undone
from autoagent.workplace.copies import remove_copies


@dataclass(frozen=True)
class Application:
    event: ev.Applied | None
    """`None` if no work was waiting."""
    result: Result
    notices: list[str]


def apply(
    folder: Path,
    environment: Environment,
    home: Home,
    workspace: Path | None,
    only: Sequence[str] = (),
    attempt: int | None = None,
) -> Application:
    notices: list[str] = []
    with ExitStack() as held:
        held.enter_context(locked(folder))
        refuse_if_half_undone(folder)
        journal = held.enter_context(Journal(folder))
        recorder = Recorder(
            journal,
            environment,
            lambda e: notices.extend([e.text] if isinstance(e, ev.Notice) else []),
        )
        if not recorder.state.has_begun:
            remove_copies(folder)
            raise AutoagentError(f"Run {folder.name} has not begun.")
        started = recorder.state.started
        refuse_other_workspace(started, workspace)
        if only and started.settings.branch:
            raise UsageError(
                "A run with ",
                Option("branch"),
                " is applied whole. `undo --only` takes a part back.",
            )
        users = held.enter_context(closing(Services(started.settings, environment, home)))
        try:
            event = _apply(recorder, users, only, attempt)
        except Halt as halt:
            raise AutoagentError(f"{halt.reason} Then apply again.") from halt
        remove_spare_copies(recorder)
        return Application(event, result_of(recorder.state), notices)


def _apply(
    recorder: Recorder, users: Services, only: Sequence[str], attempt: int | None
) -> ev.Applied | None:
    if attempt is not None:
        _refuse_unknown(recorder, attempt)
    close_killed_work(recorder, users.get(Home), attempt)
    names = (
        select(only, Path(recorder.state.started.settings.workspace), recorder.journal)
        if only
        else []
    )
    outcome, picked = recorder.state.outcome, recorder.journal.last(ev.Picked)
    if attempt is not None and picked and picked.number != attempt:
        outcome = _pick_again(recorder, users, picked, attempt)
    elif picked and not outcome and picked == recorder.journal.last(ev.Picked, ev.Replied):
        outcome = picked.outcome
    delivery = recorder.state.delivery
    if not (delivery.copy or (delivery.conflicts and Ledger(recorder.journal).waiting())):
        return None
    earlier = [
        text for each in recorder.journal.find(ev.Applied) for _, text in each.problems or ()
    ]
    event = deliver(recorder, users, names)
    now = outcome and after_delivery(outcome, event, earlier)
    recorder.record(
        event, *([ev.RunEnded(outcome=now)] if now and now != recorder.state.outcome else [])
    )
    return event


def _refuse_unknown(recorder: Recorder, attempt: int) -> None:
    starts = recorder.journal.find(ev.AttemptStarted)
    numbers = [each.in_attempt for each in starts if each.first == starts[-1].first]
    if attempt not in numbers:
        known = (
            f"Choose from {listed(list(map(str, numbers)), 20)}." if numbers else "It made none."
        )
        raise UsageError(f"The run has no attempt {attempt} to apply. {known}")


def _pick_again(recorder: Recorder, users: Services, picked: ev.Picked, attempt: int) -> Outcome:
    """Its copy is gone, so its files come from the snapshots, and its commits do not come."""
    journal, delivery = recorder.journal, recorder.state.delivery
    if journal.last(ev.Picked, ev.Replied, ev.Undone, ev.FilesUndone) != picked:
        raise UsageError("The run has gone on, or been undone, since its attempts were made.")
    if recorder.state.started.settings.branch:
        raise UsageError("With ", Option("branch"), ", only the attempt that won is kept whole.")
    endings = {each.number: each.outcome for each in journal.find(ev.Picked)}
    endings |= {each.number: each.outcome for each in journal.find(ev.AttemptEnded)}
    outcome = endings.get(attempt) or Outcome(status="stopped", reason="The attempt was killed.")
    if picked.number:
        take_back_attempt(recorder, users, delivery.of_attempt[picked.number])
    recorder.record(ev.Picked(number=attempt, first=picked.first, outcome=outcome))
    recorder.reload()
    return outcome
