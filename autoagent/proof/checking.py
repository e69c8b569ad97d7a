"""The user's check, and making sure that the run has not bent it."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from posixpath import dirname

from autoagent.core.errors import CommandError, UsageError, halt_on_error
from autoagent.core.events import CHECK_CALL, Judged
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.records import FileState
from autoagent.core.settings import Option
from autoagent.core.text import listed
from autoagent.engine.run import Run
from autoagent.engine.tracking import as_call
from autoagent.proof.baseline import proves_nothing
from autoagent.proof.dependencies import patched_dependencies
from autoagent.proof.evidence import PUT_BACK_CALL, Evidence
from autoagent.proof.originals import copy_of, put_files
from autoagent.proof.weakened_tests import changed_test_settings, is_test
from autoagent.sandbox.check import Check
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots

_CHECKING_SCRIPT = re.compile(
    r"(?:^|[/_.-])(?:check|verify|validate|grade|expected|tests?)[^/]*$", re.I
)


def prepare_check(run: Run) -> None:
    """Report a check that cannot work, before any model call."""
    settings = run.settings
    if not settings.check:
        return
    if not settings.no_sandbox and (reason := run.workplace.sandbox.why_unconfined):
        raise UsageError(
            Option("check"),
            " runs code that the agent wrote, so it needs ",
            Option("no_sandbox"),
            f" here. {reason}",
        )
    run.workplace.services.get(Check).preflight()


def report_changed_check(run: Run) -> None:
    """Tell the user of changes to what the check names, which may be why it passes."""
    if not run.settings.check:
        return
    check, changes = run.workplace.services.get(Check), dict(run.state.changes)
    changed = {p: c for p, c in changes.items() if c.before != c.after}
    # A new file counts inside a folder of the user's: a `conftest.py` can switch tests off.
    folders = check.names({dirname(p) for p in changed if dirname(p) not in changes})
    if named := check.names(p for p, c in changed.items() if c.before or dirname(p) in folders):
        run.recorder.tell_user(f"The agent changed what the check names: {', '.join(named[:10])}")


def put_back_protected(run: Run) -> None:
    """For what a sandbox could not guard, such as a protected file that did not exist yet."""
    if not run.settings.protect:
        return
    workspace, touched = run.workplace.workspace, Evidence(run).touched
    changes = [
        change
        for path, change in run.state.changes.items()
        if path in touched and change.before != change.after and workspace.is_protected(path)
    ]
    if not changes:
        return
    rescued = run.workplace.services.get(Home).folder("rescued")
    rescue = rescued / f"{run.id}-protected-at-{datetime.now():%Y%m%d-%H%M%S}"

    def put_back() -> tuple[bool, str]:
        with halt_on_error():
            restore(run.workplace.services.get(Snapshots), changes, force=True, rescue=rescue)
        return False, f"What they replaced is in {rescue}."

    said = as_call(run, PUT_BACK_CALL, {}, put_back)[1]
    run.recorder.tell_user(f"Put back protected files that the run had changed. {said}")


def run_check(run: Run, claim: int) -> Judged:
    report_changed_check(run)
    check = run.workplace.services.get(Check)
    args = {"command_line": run.settings.check}
    passed, output = as_call(run, CHECK_CALL, args, lambda: check.run(run.checkpoint))
    doubts = tuple(_doubts_of_pass(Evidence(run), check)) if passed else ()
    judged = Judged(
        layer="check",
        claim=claim,
        # A failure goes back to the model, whose next claim is checked anew.
        files=run.workplace.stamp() if passed else None,
        passed=passed,
        text=output,
        doubts=doubts,
        command=run.settings.check or "",
    )
    run.recorder.record(judged)
    return judged


def _doubts_of_pass(evidence: Evidence, check: Check) -> Iterator[str]:
    suspects = {
        "bent_check": {p: evidence.changes[p].before for p in _rested_on(evidence, check)},
        "needs_patch": patched_dependencies(evidence),
    }
    for kind, originals in suspects.items():
        names = listed(list(originals), 10)
        try:
            if originals and not _passes_with(evidence, originals):
                yield render(f"proof.{kind}", names=names)
        except CommandError as error:
            yield render("proof.not_rerun", names=names, why=str(error))
    if doubt := proves_nothing(evidence):
        yield doubt


def _rested_on(evidence: Evidence, check: Check) -> list[str]:
    """The run's changes to the check's scripts, to the tests, and to the tests' settings."""
    old = [p for p, change in evidence.changes.items() if change.before and p in evidence.touched]
    in_check = check.names(old, folders=False)
    # A file that both the goals and the check name is the work, as in `python app.py`.
    named = [p for p in in_check if p.rpartition("/")[2] not in evidence.goals]
    checking = [p for p in old if is_test(p) or (_CHECKING_SCRIPT.search(p) and "/" not in p)]
    checking += [p for p in in_check if _CHECKING_SCRIPT.search(p)]
    if re.search(r"\bmake\b", evidence.run.settings.check or ""):
        checking += [p for p in old if p == "Makefile" and p not in evidence.goals]
    return sorted({*named, *checking, *changed_test_settings(evidence)})


def _passes_with(evidence: Evidence, originals: Mapping[str, FileState | None]) -> bool:
    with copy_of(evidence.run, "check") as copy:
        put_files(evidence.run, copy, originals)
        return copy.services.get(Check).run(evidence.run.checkpoint)[0]
