"""Between two attempts: undoing one, and putting an earlier one back. Safe to enter again."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from autoagent.core import events as ev
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.text import listed
from autoagent.engine.run import Run
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.runs.undo import redo_attempt, undo_attempt
from autoagent.sandbox.cells import Kernels


@dataclass
class Past:
    """The attempts at the work in hand that have ended."""

    steps: list[int] = field(default_factory=lambda: [0])
    """The last step before the first of them, then the last of each."""
    ended: list[ev.AttemptEnded] = field(default_factory=list)
    spans: dict[int, range] = field(default_factory=dict)
    """By number, the positions of each that has been undone."""
    is_between: bool = False
    """No step has been taken since the last of them."""
    is_told: bool = False
    is_redone: bool = False

    @property
    def completed(self) -> list[ev.AttemptEnded]:
        return [each for each in self.ended if each.findings]

    def steps_of(self, attempt: ev.AttemptEnded) -> int:
        return self.steps[attempt.number] - self.steps[attempt.number - 1]


def past_attempts(journal: Journal) -> Past:
    past, steps = Past(), 0
    for position, event, stands in journal.history():
        match event:
            case ev.Replied():
                steps, past.is_between = event.step, False
            case ev.AttemptEnded():
                past.ended.append(event.model_copy(update={"number": len(past.ended) + 1}))
                past.steps.append(steps)
                past.is_between, past.is_told = True, False
            case ev.Undone() if past.is_between and len(past.ended) not in past.spans:
                past.spans[len(past.ended)] = range(event.since, position)
            case ev.Undone():  # The user's own, after which the count starts afresh.
                past = Past([min(past.steps[0], event.to_step)])
            case ev.Told(kind="feedback") | ev.Posted():
                past.is_told = True
            case ev.Redone():
                past.is_redone = True
            case ev.RunEnded() if event.outcome.status == "completed":
                past = Past([steps if stands else past.steps[0]])
    return past


def finish_rewinding(run: Run, start_again: Callable[[str], None]) -> Past:
    """Do whatever is left to do after an `AttemptEnded`, also if a kill came in between."""
    recorder, home = run.recorder, run.workplace.services.get(Home)
    if not (past := past_attempts(recorder.journal)).is_between:
        return past
    ended = past.ended[-1]
    if ended.number not in past.spans:
        run.workplace.sandbox.end_processes()
        run.workplace.services.get(Kernels).start_afresh()
        done = undo_attempt(recorder, ended.to_step, home)
        run.workplace.services.get(Memories).forget_run(run.id, after_step=ended.to_step)
        run.briefed.clear()
        # An undo leaves a run stopped, and this takes it up again.
        recorder.record(run.state.started.model_copy(update={"resumed": True, "time": time.time()}))
        if done.rescue:
            recorder.tell_user(f"The files of attempt {ended.number} are kept in {done.rescue}.")
        if lines := done.about_commits():
            recorder.tell_user("\n".join(lines))
        if lost := done.restored.not_restored:
            raise AutoagentError(
                f"No new attempt follows: undo could not put back {listed(lost, 5)}."
            )
    if ended.back_to:
        if not past.is_redone:
            redo_attempt(recorder, ended.back_to, past.spans[ended.back_to], home)
    elif not past.is_told:
        start_again(ended.lesson)
    return past
