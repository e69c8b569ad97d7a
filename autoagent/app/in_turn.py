"""Attempts, one after the other: after a failure, or until two agree."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from autoagent.app.attempt import (
    ENDINGS,
    Work,
    attempt_of,
    calls_of,
    close_attempt,
    completed,
    copy_of,
    needs_agreement,
    outcome_of,
    pick,
    safest_of,
    start_attempt,
    unsettled,
)
from autoagent.app.workers import workers_of
from autoagent.core import events as ev
from autoagent.core.commands import Effect
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.records import Findings, Outcome
from autoagent.core.text import listed, one_line
from autoagent.engine.run import Run
from autoagent.memory import Memories
from autoagent.proof.agreement import agree, confirms, findings_of, is_code, is_prose
from autoagent.proof.evidence import Evidence, RecordedCall

# Unasked, an attempt to confirm another gets that one's steps and these.
_SPARE_STEPS = 4
# One that is held to another way seldom recovers from its first failures.
_SPARE_IF_HELD = 1
_WAYS = ("query", "script", "reading")
_READABLE_BYTES = 2_500


class _ConfirmedError(Exception):
    """An attempt has computed what an earlier one answered, so it need not put that in words."""

    def __init__(self, earlier: ev.AttemptEnded) -> None:
        self.earlier = earlier


def in_turn(run: Run, work: Work, most: int) -> Outcome:
    while not (outcome := _next(run, work, most)):
        pass
    return outcome


def _next(run: Run, work: Work, most: int) -> Outcome | None:
    """Make or finish one attempt. Returns the run's outcome, or `None` if another is to follow."""
    delivery = run.state.delivery
    before = delivery.attempts[-1].in_attempt if delivery.attempts else 0
    if not before or before in delivery.ended:
        try:
            start_attempt(run, is_parallel=False)
        except ENDINGS as ending:
            if not before:
                raise
            if completed(run):
                return _settle(run)
            return pick(run, before, outcome_of(ending))
    started = delivery.attempts[-1]
    earlier = delivery.ended.get(started.in_attempt - 1)
    if earlier:
        if run.state.steps == started.to_step:
            run.workplace.users.get(Memories).forget_run(run.id, after_step=earlier.to_step)
        if not earlier.findings:
            copy_of(run, earlier.number).remove()
    later = max(most - len(delivery.attempts), 0)
    with attempt_of(run, started.in_attempt) as own:
        own.way, is_new = _way(run)
        own.is_retry &= not is_new  # It differs without being sampled warmer.
        if own.way and is_new:
            own.hear = partial(_end_if_confirmed, run, own, own.hear)
        try:
            if earlier and earlier.lesson and started.in_attempt not in delivery.told:
                workers_of(own).start_again(earlier.lesson)
            outcome = work(own, _steps_kept(run, later, is_held=is_new))
        except _ConfirmedError as confirmed:
            close_attempt(own)
            same = confirmed.earlier
            return pick(run, same.number, same.outcome, _ended(run, same.outcome))
        except ENDINGS as ending:
            outcome, later = outcome_of(ending), 0
        close_attempt(own)
        return _judge(run, own, outcome, later)


def _way(run: Run) -> tuple[str, bool]:
    """How the newest attempt must work on a table, and whether that is new. Empty leaves it free.

    A change is first tried again freely, as the model's scripts fail far more often than its SQL.
    """
    done = completed(run)
    if not (done and (first := done[0].findings) and first.way):
        return "", False
    turn = run.state.delivery.attempts[-1].in_attempt - done[0].number - 1
    ways = [way for way in _WAYS if way != first.way]
    if first.files:
        is_stuck = turn > 0 and all(e.findings and e.findings.way == first.way for e in done)
        is_edit = first.way == "query" and first.losses  # A script would rewrite the table.
        ways, turn = ways[:1] if is_stuck and not is_edit else [""], 0
    way, workspace = ways[turn % len(ways)], run.workplace.workspace
    if way == "reading":
        size = _READABLE_BYTES + 1
        with suppress(CommandError, OSError):
            size = sum(workspace.resolve(path).stat().st_size for path in first.tables)
        way = way if size <= _READABLE_BYTES else first.way
    return way, bool(way) and way != first.way and turn < len(ways)


def _end_if_confirmed(run: Run, own: Run, hear: Callable[[int], None], frame: int) -> None:
    hear(frame)
    evidence, delivery = Evidence(own), run.state.delivery
    calls = calls_of(evidence)
    if frame != ev.ROOT or not calls or any(c.result.changes or _lasts(run, c) for c in calls):
        return
    found = findings_of(evidence, calls, "")
    for earlier in completed(run) if found.output else ():
        if (
            earlier.findings
            and delivery.has_heard_all(earlier.number)
            and confirms(earlier.findings, found)
        ):
            raise _ConfirmedError(earlier)


def _steps_kept(run: Run, later: int, *, is_held: bool) -> int:
    if (cap := run.state.started.step_cap) is None:
        return 0
    starts = {each.in_attempt: each.to_step for each in run.state.delivery.attempts}
    left = cap - starts[max(starts)]
    if run.settings.attempts:
        return left * later // (later + 1)
    if not (done := completed(run)):
        return 0
    spare = _SPARE_IF_HELD if is_held else _SPARE_STEPS
    return max(left - (starts[done[0].number + 1] - starts[done[0].number]) - spare, 0)


def _judge(run: Run, own: Run, outcome: Outcome, later: int) -> Outcome | None:
    attempts, done = run.state.delivery.attempts, completed(run)
    number, is_done = attempts[-1].in_attempt, outcome.status == "completed"
    goes_on = bool(later) and _calls_for_another(run, outcome)
    if not (goes_on or done):
        return pick(run, number, outcome)

    evidence = Evidence(own)
    calls = calls_of(evidence)
    is_unasked = not run.settings.attempts
    if not done and (
        (is_unasked and not _stayed_in_workspace(run, calls))
        or (is_done and is_prose(evidence, calls, outcome.reason))
    ):
        return pick(run, number, outcome)
    if is_unasked and is_done and not outcome.doubts and is_code(evidence, calls):
        return pick(run, number, outcome)
    findings = findings_of(evidence, calls, outcome.reason) if is_done else None
    ended = _ended(run, outcome, findings, _lesson(evidence, outcome, number) if goes_on else "")
    lasting = [c.result.name for c in calls if c.started.lasting or (is_done and _lasts(run, c))]
    for earlier in done:
        # Two that have the same doubt have made the same mistake.
        is_clear = not (outcome.doubts and earlier.outcome.doubts and is_unasked)
        if is_clear and findings and earlier.findings and confirms(earlier.findings, findings):
            # A statement keeps more of a file than a script does.
            is_better = findings.way == "query" != earlier.findings.way or earlier.outcome.doubts
            if not (is_better or lasting) and run.state.delivery.has_heard_all(earlier.number):
                return pick(run, earlier.number, earlier.outcome, ended)
            return pick(run, number, outcome)
    if lasting:
        if run.settings.attempts:
            names = listed(sorted(set(lasting)), 5)
            run.recorder.tell_user(f"No new attempt follows: undo cannot take back {names}.")
        if is_done and done:
            everyone = [*run.state.delivery.ended.values(), ended]
            return pick(run, *unsettled(run, everyone, ended, must_stand=True))
        return pick(run, number, outcome)
    if goes_on:
        run.recorder.record(ended)
        return None
    return _settle(run, ended)


def _settle(run: Run, *last: ev.AttemptEnded) -> Outcome:
    """The attempts are over, and none has confirmed another."""
    delivery, own = run.state.delivery, [each for each in last if each.findings]
    done = [e for e in completed(run) if not own or delivery.has_heard_all(e.number)] + own
    found = [each.findings for each in done if each.findings]
    alike = [
        e
        for e in done
        if e.findings and any(agree(e.findings, x) for x in found if x is not e.findings)
    ]
    kept = safest_of(alike or done)
    if alike and not (kept.outcome.doubts and not run.settings.attempts):
        doubts = (*kept.outcome.doubts, render("proof.one_kind"))
        number, outcome = kept.number, kept.outcome.model_copy(update={"doubts": doubts})
    else:
        everyone = [*delivery.ended.values(), *last]
        number, outcome = unsettled(run, everyone, kept, are_alike=bool(alike))
    if number != delivery.attempts[-1].in_attempt:
        run.workplace.users.get(Memories).forget_run(
            run.id, after_step=delivery.attempts[0].to_step
        )
    return pick(run, number, outcome, *last)


def _ended(
    run: Run, outcome: Outcome, findings: Findings | None = None, lesson: str = ""
) -> ev.AttemptEnded:
    attempts = run.state.delivery.attempts
    number, to_step = attempts[-1].in_attempt, attempts[0].to_step
    return ev.AttemptEnded(
        number=number, outcome=outcome, to_step=to_step, lesson=lesson, findings=findings
    )


def _lasts(run: Run, call: RecordedCall) -> bool:
    """A note would be forgotten, and could not come back with its attempt."""
    return call.started.lasting or run.registry.stores_note(call.result.name)


def _calls_for_another(run: Run, outcome: Outcome) -> bool:
    cap, is_done = run.state.started.step_cap, outcome.status == "completed"
    out_of_steps = outcome.status == "capped" and outcome.cure is None
    failed = out_of_steps or outcome.status in ("gave_up", "stuck", "partial")
    # Another attempt is of no use without the steps that this one needed.
    needed = run.state.steps - run.state.delivery.attempts[-1].to_step if is_done else 1
    has_steps = cap is None or run.state.steps + needed <= cap
    return has_steps and (failed or (is_done and needs_agreement(run)))


def _stayed_in_workspace(run: Run, calls: Sequence[RecordedCall]) -> bool:
    settings = run.settings
    is_open = settings.no_sandbox or settings.allow_network
    if run.state.hosts or (is_open and any(call.started.executes for call in calls)):
        return False
    commands = (run.registry.find(call.started.name) for call in calls)
    return all(command.effect is not Effect.WEB for command in commands if command)


def _lesson(evidence: Evidence, outcome: Outcome, number: int) -> str:
    """Attempts that are to confirm each other must not hear of each other."""
    if outcome.status == "completed" or not evidence.run.settings.attempts:
        return ""
    calls = calls_of(evidence)
    touched = {change.path for call in calls for change in call.result.changes}
    errors = [c for c in calls if c.result.status == "error" and not c.result.from_code]
    return render(
        "proof.lesson",
        number=number,
        status=outcome.status.replace("_", " "),
        reason=one_line(outcome.reason, 400),
        unmet=[one_line(text, 200) for text in outcome.unmet[:5]],
        changed=listed([path for path in evidence.changes if path in touched], 10),
        errors=[
            f"{c.result.name} {one_line(c.text, 80)}: {one_line(c.result.text[-300:], 300)}"
            for c in errors[-2:]
        ],
    )
