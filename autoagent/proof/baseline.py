"""The check before the work, which tells what its pass afterwards is worth."""

from autoagent.core.errors import CommandError
from autoagent.core.events import Judged
from autoagent.core.prompts import render
from autoagent.engine.run import Run
from autoagent.proof.evidence import Evidence
from autoagent.proof.originals import quick_copy_of, trial_seconds
from autoagent.sandbox.check import Check


def check_before_work(run: Run) -> None:
    """Once for the goals, and once for each follow-up. The user's folder is not written to."""
    if not run.settings.check:
        return
    evidence = Evidence(run)
    if of_check(run, evidence.request.before):
        return
    try:
        failed = int(not _passes(evidence, run.settings.check))
        note = render("proof.failed_before" if failed else "proof.passed_before")
    except CommandError as error:
        failed, note = None, render("proof.unknown_before", why=str(error).rstrip("."))
    run.recorder.record(
        Judged(
            layer="before",
            claim=run.state.steps,
            passed=failed == 0,
            failed=failed,
            command=run.settings.check,
            note=note,
        )
    )


def of_check(run: Run, judged: Judged | None) -> Judged | None:
    """`judged`, unless a resume has since brought another check."""
    return judged if judged and judged.command == run.state.started.settings.check else None


def proves_nothing(evidence: Evidence) -> str | None:
    """The doubt about a pass that no work led to."""
    request, run = evidence.request, evidence.run
    if evidence.has_worked or of_check(run, request.earlier.get("check")):
        return None
    before = of_check(run, request.before)
    passed, failed = bool(before and before.passed), bool(before and before.failed)
    # Work such as an install or a server's start leaves no trace in the user's files.
    if failed and any(call.started.executes for call in evidence.request_calls):
        return None
    return render("proof.idle_check", passed=passed, failed=failed)


def _passes(evidence: Evidence, line: str) -> bool:
    """Raises `CommandError`, with a clause that says why, if that cannot be known."""
    run = evidence.run
    if evidence.has_worked or run.state.delivery.attempts:
        raise CommandError("it was given after the work had begun")
    trial = run.workplace.services.get(Check).trial
    earlier = of_check(run, evidence.request.earlier.get("check"))
    if earlier and earlier.passed and earlier.files == run.workplace.stamp():
        return True
    # The trial could not write, and that can make a check pass as well as fail.
    seconds = trial_seconds(run)
    if trial and trial.timed_out:
        run.recorder.tell_user(f"Running the check before the work, for up to {seconds:,.0f} s.")
    with quick_copy_of(run, "before") as copy:
        result = copy.services.get(Check).run_line(line, seconds, run.checkpoint)
    if result.exit_code is None:
        raise CommandError(f"it {result.failure}")
    return not result.failure
