"""`--attempts`: when the work fails, undo it and begin again from the same files."""

import time
from collections.abc import Callable

from autoagent.app.undo import undo_attempt
from autoagent.core import events as ev
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.text import listed, one_line
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.run import Run
from autoagent.engine.teams.controller import Controller
from autoagent.memory.longterm import Memories
from autoagent.proof.evidence import Evidence
from autoagent.sandbox.confinement import Sandbox


def with_attempts(run: Run, attempt: Callable[[int], Outcome]) -> Outcome:
    """`attempt` takes the number of steps that it must leave to later ones."""
    while True:
        _finish_undoing(run)
        base, ended = _earlier(run)
        later = max((run.settings.attempts or 1) - len(ended) - 1, 0)
        cap = run.state.started.step_cap
        began = max([base, *ended])
        kept = (cap - began) * later // (later + 1) if cap else 0
        outcome = attempt(kept)
        out_of_steps = outcome.status == "capped" and outcome.cure is None
        failed = out_of_steps or outcome.status in ("gave_up", "stuck", "partial")
        if not (failed and later) or (cap and run.state.steps >= cap):
            return outcome
        close_open_calls(run.recorder, run.tracker)
        evidence = Evidence(run)
        if lasting := [
            c.started.name for c in evidence.calls if c.started.lasting and c.started.step > base
        ]:
            names = listed(sorted(set(lasting)), 5)
            run.recorder.tell_user(f"No new attempt follows: undo cannot take back {names}.")
            return outcome
        lesson = _lesson(evidence, outcome, len(ended) + 1)
        run.recorder.record(
            ev.AttemptEnded(number=len(ended) + 1, outcome=outcome, to_step=base, lesson=lesson)
        )


def is_between_attempts(run: Run) -> bool:
    last = run.recorder.journal.last(ev.AttemptEnded, ev.Replied)
    return isinstance(last, ev.AttemptEnded)


def _earlier(run: Run) -> tuple[int, list[int]]:
    """The last step of the work that was completed before, and of each failed attempt since."""
    base = steps = 0
    ended: list[int] = []
    for _, event, stands in run.recorder.journal.history() if run.settings.attempts else ():
        match event:
            case ev.Replied():
                steps = event.step
            case ev.RunEnded() if stands and event.outcome.status == "completed":
                base, ended = steps, []
            case ev.AttemptEnded():
                ended.append(steps)
    return base, ended


def _finish_undoing(run: Run) -> None:
    """Whatever is left to do after an `AttemptEnded`, also if a kill came in between."""
    recorder, journal = run.recorder, run.recorder.journal
    if not is_between_attempts(run) or (ended := journal.last(ev.AttemptEnded)) is None:
        return
    if not isinstance(journal.last(ev.AttemptEnded, ev.Undone), ev.Undone):
        run.services.get(Sandbox).end_processes()
        done = undo_attempt(recorder, ended.to_step, run.services.get(Home))
        run.services.get(Memories).forget_run(run.id, after_step=ended.to_step)
        run.briefed.clear()
        # An undo leaves a run stopped, and this takes it up again.
        recorder.record(run.state.started.model_copy(update={"resumed": True, "time": time.time()}))
        if done.rescue:
            recorder.tell_user(f"The files of attempt {ended.number} are kept in {done.rescue}.")
        if lost := done.restored.not_restored:
            raise AutoagentError(
                f"No new attempt follows: undo could not put back {listed(lost, 5)}."
            )
    if isinstance(journal.last(ev.Undone, ev.Told, ev.Posted), ev.Undone):
        if run.settings.team:
            Controller(run).resume(None, ended.lesson)
        else:
            recorder.record(ev.Told(kind="feedback", text=ended.lesson))


def _lesson(evidence: Evidence, outcome: Outcome, number: int) -> str:
    errors = [c for c in evidence.calls if c.result.status == "error" and not c.result.from_code]
    return render(
        "proof.lesson",
        number=number,
        status=outcome.status.replace("_", " "),
        reason=one_line(outcome.reason, 400),
        unmet=[one_line(text, 200) for text in outcome.unmet[:5]],
        changed=listed(list(evidence.changes), 10),
        messages=list(evidence.messages.values()),
        errors=[
            f"{c.result.name} {one_line(c.text, 80)}: {one_line(c.result.text[-300:], 300)}"
            for c in errors[-2:]
        ],
    )
