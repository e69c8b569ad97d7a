"""One attempt on a copy of its own, and choosing among those that have ended."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from autoagent.app.workers import tell_of_restart, workers_of
from autoagent.app.workplaces import existing, run_in
from autoagent.core import events as ev
from autoagent.core.errors import AutoagentError, Halt
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.text import one_line
from autoagent.engine.recovery import close_open_calls
from autoagent.engine.run import Run
from autoagent.engine.tracking import close_workplace
from autoagent.proof.evidence import Evidence, RecordedCall
from autoagent.workplace.copies import Copy, make_copy, plan_copy

Work = Callable[[Run, int], Outcome]
"""Takes the number of steps that it must leave to later attempts."""
ENDINGS = (Halt, AutoagentError, KeyboardInterrupt)


def outcome_of(ending: BaseException) -> Outcome:
    if isinstance(ending, Halt):
        return Outcome.model_validate(vars(ending))
    if isinstance(ending, KeyboardInterrupt):
        return Outcome(status="stopped", reason="You stopped the run.")
    return Outcome(status="failed", reason=str(ending))


def needs_agreement(run: Run) -> bool:
    return workers_of(run).can_agree and not (run.settings.check or run.settings.verify)


def start_attempt(run: Run, *, is_parallel: bool) -> int:
    """Make its copy, and return its number."""
    delivery, place = run.state.delivery, run.workplace
    number = delivery.last_attempt + 1
    copy = plan_copy(place.users, run.recorder.journal.folder, f"attempt-{number}", place.copy)
    make_copy(place.users, copy, run.checkpoint)
    first = delivery.attempts[0].first if delivery.attempts else number
    started = ev.AttemptStarted(
        in_attempt=number, first=first, to_step=run.state.steps, is_parallel=is_parallel
    )
    run.recorder.record(
        started, copy.event.model_copy(update={"in_attempt": number, "time": time.time()})
    )
    return number


def copy_of(run: Run, number: int) -> Copy:
    event = run.state.delivery.of_attempt[number]
    return Copy(run.recorder.journal.folder, Path(run.settings.workspace), event)


@contextmanager
def attempt_of(run: Run, number: int) -> Iterator[Run]:
    """The run as that attempt has it, whether it is new or was killed."""
    with run.recorder.for_attempt(number) as recorder, ExitStack() as closing:
        own = run_in(run, existing(copy_of(run, number)), recorder, closing)
        own.is_retry = number > run.state.delivery.attempts[0].first
        close_open_calls(recorder, own.workplace.tracker)
        tell_of_restart(own)
        yield own


def close_attempt(own: Run) -> None:
    """Whatever of it is still at work is shut out, and what it left is recorded."""
    own.threads.stop(Halt("stopped", "The attempt has ended."))
    own.recorder.seal()
    own.recorder.reload()
    with suppress(Halt, AutoagentError):
        close_workplace(own)


def calls_of(evidence: Evidence) -> list[RecordedCall]:
    number = evidence.run.recorder.journal.attempt
    return [call for call in evidence.calls if call.started.in_attempt == number]


def completed(run: Run) -> list[ev.AttemptEnded]:
    """Those that have heard all that the user said meanwhile, if any has."""
    delivery = run.state.delivery
    done = [each for each in delivery.ended.values() if each.findings]
    return [each for each in done if delivery.has_heard_all(each.number)] or done


def safest_of(done: Sequence[ev.AttemptEnded]) -> ev.AttemptEnded:
    """The first, unless a later one has no doubt, or is a query, which is right more often."""

    def risk(each: ev.AttemptEnded) -> tuple[bool, bool]:
        found = each.findings
        return bool(each.outcome.doubts), not (found and found.files and found.way == "query")

    return min(done, key=risk)


def unsettled(
    run: Run,
    ended: Sequence[ev.AttemptEnded],
    kept: ev.AttemptEnded,
    *,
    must_stand: bool = False,
    are_alike: bool = False,
) -> tuple[int, Outcome]:
    """No two agree, so `kept` stands only if it leaves the user's files alone. 0 is no attempt."""
    settings = run.settings
    is_harmless = settings.branch or settings.hold or not (kept.findings and kept.findings.losses)
    number = kept.number if is_harmless or must_stand else 0
    rows = [
        {
            "number": each.number,
            "said": one_line(each.outcome.reason, 200),
            "way": each.findings.way if each.findings else each.outcome.status.replace("_", " "),
            "shown": each.findings and each.findings.shown,
        }
        for each in sorted(ended, key=lambda each: each.number)
    ]
    others = any(each.findings and each.findings.files and each.number != number for each in ended)
    head = render("proof.no_agreement", attempts=len(ended))
    head = render("proof.doubted_alike", doubts=kept.outcome.doubts) if are_alike else head
    shown = render(
        "proof.attempts_shown",
        kept=number,
        ended=rows,
        can_apply=others and not settings.branch,
        run=run.id,
    )
    outcome = kept.outcome if number else Outcome(status="partial", reason="Nothing was changed.")
    return number, outcome.model_copy(update={"status": "partial", "unmet": (f"{head} {shown}",)})


def pick(run: Run, number: int, outcome: Outcome, *before: ev.Event) -> Outcome:
    first = run.state.delivery.attempts[0].first
    run.recorder.record(*before, ev.Picked(number=number, first=first, outcome=outcome))
    run.recorder.reload()
    return outcome
