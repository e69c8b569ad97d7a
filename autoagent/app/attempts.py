"""Beginning again from the same files: after a failure, or until two attempts agree."""

from collections.abc import Callable, Sequence

from autoagent.app.rewinding import Past, finish_rewinding
from autoagent.app.workers import workers_of
from autoagent.core import events as ev
from autoagent.core.commands import Effect
from autoagent.core.errors import Halt
from autoagent.core.prompts import render
from autoagent.core.records import Findings, Outcome
from autoagent.core.text import listed, one_line
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.run import Run
from autoagent.proof.agreement import agree, findings_of, is_composed, safest
from autoagent.proof.evidence import Evidence, RecordedCall
from autoagent.workspace.git_state import is_git_state

SMALL_MODEL_ATTEMPTS = 3
# Unasked, an attempt to confirm another gets that one's steps and these.
_SPARE_STEPS = 4


def with_attempts(run: Run, attempt: Callable[[int], Outcome]) -> Outcome:
    """`attempt` takes the number of steps that it must leave to later ones."""
    if (most := _most(run)) == 1 and not run.recorder.journal.last(ev.AttemptEnded):
        return attempt(0)
    while True:
        past = finish_rewinding(run, workers_of(run).start_again)
        if past.is_between and (number := past.ended[-1].back_to):
            return _doubted(past.ended[number - 1].outcome, len(past.ended))
        run.is_retry, later = bool(past.ended), max(most - len(past.ended) - 1, 0)
        try:
            outcome = attempt(_steps_kept(run, past, later))
        except (Halt, KeyboardInterrupt) as halt:
            if not past.completed:
                raise
            # Only the confirming was cut short, so the finished work comes back.
            run.recorder.seal()
            run.recorder.reload()
            reason = halt.reason if isinstance(halt, Halt) else "You stopped it."
            outcome, later = Outcome(status="stopped", reason=reason), 0
        if final := _judge(run, past, outcome, later):
            return final


def _most(run: Run) -> int:
    settings = run.settings
    is_default = settings.continuous and _needs_agreement(run) and run.profile(None).name == "small"
    return settings.attempts or (SMALL_MODEL_ATTEMPTS if is_default else 1)


def _needs_agreement(run: Run) -> bool:
    return workers_of(run).can_agree and not (run.settings.check or run.settings.verify)


def _steps_kept(run: Run, past: Past, later: int) -> int:
    if (cap := run.state.started.step_cap) is None:
        return 0
    left = cap - past.steps[-1]
    if run.settings.attempts:
        return left * later // (later + 1)
    return max(left - past.steps_of(past.completed[0]) - _SPARE_STEPS, 0) if past.completed else 0


def _judge(run: Run, past: Past, outcome: Outcome, later: int) -> Outcome | None:
    """The run's outcome; or `None`, once it is recorded that this attempt is to be undone."""
    number, is_done = len(past.ended) + 1, outcome.status == "completed"
    goes_on = bool(later) and _calls_for_another(run, past, outcome)
    if not (goes_on or past.completed):
        return outcome

    close_open_calls(run.recorder, run.workplace.tracker, run.workplace.services)
    evidence = Evidence(run)
    calls = [call for call in evidence.calls if call.started.step > past.steps[0]]
    if not (run.settings.attempts or past.completed) and (
        not _stayed_in_workspace(run, calls)
        or (is_done and is_composed(evidence, calls, outcome.reason))
    ):
        return outcome
    findings = findings_of(evidence, calls, outcome.reason) if is_done else None
    for earlier in past.completed:
        if findings and earlier.findings and agree(earlier.findings, findings):
            run.recorder.tell_user(f"Attempts {earlier.number} and {number} came to one result.")
            return outcome
    if lasting := _beyond_undo(calls, is_done):
        if run.settings.attempts:
            names = listed(sorted(set(lasting)), 5)
            run.recorder.tell_user(f"No new attempt follows: undo cannot take back {names}.")
        return _doubted(outcome, number) if is_done and past.completed else outcome
    back_to = None if goes_on else _one_to_keep(past, outcome, findings)
    if back_to == number:
        return _doubted(outcome, number)
    ended = ev.AttemptEnded(
        number=number,
        outcome=outcome,
        to_step=past.steps[0],
        lesson=_lesson(evidence, outcome, number) if goes_on else "",
        findings=findings,
        back_to=back_to,
    )
    run.recorder.record(ended)
    return None


def _calls_for_another(run: Run, past: Past, outcome: Outcome) -> bool:
    cap, is_done = run.state.started.step_cap, outcome.status == "completed"
    out_of_steps = outcome.status == "capped" and outcome.cure is None
    failed = out_of_steps or outcome.status in ("gave_up", "stuck", "partial")
    # Another attempt is of no use without the steps that this one needed.
    needed = run.state.steps - past.steps[-1] if is_done else 1
    has_steps = cap is None or run.state.steps + needed <= cap
    return has_steps and (failed or (is_done and _needs_agreement(run)))


def _one_to_keep(past: Past, outcome: Outcome, findings: Findings | None) -> int:
    """The number of an attempt that completed, the newest one included."""
    done = {each.number: (each.outcome, each.findings) for each in past.ended if each.findings}
    done |= {len(past.ended) + 1: (outcome, findings)} if findings else {}
    return list(done)[safest(list(done.values()))]


def _doubted(outcome: Outcome, attempts: int) -> Outcome:
    doubts = (*outcome.doubts, render("proof.no_agreement", attempts=attempts))
    return outcome.model_copy(update={"doubts": doubts})


def _beyond_undo(calls: Sequence[RecordedCall], is_done: bool) -> list[str]:
    """Finished work is undone only if all of it could be put back."""
    names = [call.started.name for call in calls if call.started.lasting]
    for call in calls if is_done else ():
        states = [s for change in call.result.changes for s in (change.before, change.after) if s]
        commits = any(is_git_state(change.path) for change in call.result.changes)
        if commits or call.result.name == "remember" or not all(state.kept for state in states):
            names.append(call.result.name)
    return names


def _stayed_in_workspace(run: Run, calls: Sequence[RecordedCall]) -> bool:
    settings = run.settings
    is_open = settings.no_sandbox or settings.allow_network or settings.allow_write
    if run.state.hosts or (is_open and any(call.started.executes for call in calls)):
        return False
    commands = (run.registry.find(call.started.name) for call in calls)
    return all(c.is_built_in and c.effect is not Effect.WEB for c in commands if c)


def _lesson(evidence: Evidence, outcome: Outcome, number: int) -> str:
    """Attempts that are to confirm each other must not hear of each other."""
    messages = list(evidence.messages.values())
    if outcome.status == "completed" or not evidence.run.settings.attempts:
        return "\n".join(messages)
    errors = [c for c in evidence.calls if c.result.status == "error" and not c.result.from_code]
    return render(
        "proof.lesson",
        number=number,
        status=outcome.status.replace("_", " "),
        reason=one_line(outcome.reason, 400),
        unmet=[one_line(text, 200) for text in outcome.unmet[:5]],
        changed=listed(list(evidence.changes), 10),
        messages=messages,
        errors=[
            f"{c.result.name} {one_line(c.text, 80)}: {one_line(c.result.text[-300:], 300)}"
            for c in errors[-2:]
        ],
    )
