"""The user's check, and making sure that the run has not bent it."""

import re
import shutil
from collections.abc import Callable
from datetime import datetime
from posixpath import dirname

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import CommandError, UsageError, halt_on_error
from autoagent.core.events import CallFinished, CallStarted, Judged
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.settings import Option
from autoagent.core.text import listed
from autoagent.engine.run import Run
from autoagent.engine.tracking import tracking
from autoagent.proof.evidence import CHECK_CALL, PUT_BACK_CALL, Evidence
from autoagent.proof.weakened_tests import changed_test_settings, is_test
from autoagent.sandbox.check import Check
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import copy_of
from autoagent.workplace.git_warnings import git_warnings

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

    said = _as_call(run, PUT_BACK_CALL, {}, put_back)[1]
    run.recorder.tell_user(f"Put back protected files that the run had changed. {said}")


def run_check(run: Run, claim: int) -> Judged:
    report_changed_check(run)
    check, doubts = run.workplace.services.get(Check), []
    args = {"command_line": run.settings.check}
    passed, output = _as_call(run, CHECK_CALL, args, lambda: check.run(run.checkpoint))
    if passed and (paths := _rested_on(evidence := Evidence(run), check)):
        try:
            if not _passes_without(evidence, paths):
                doubts.append(render("proof.bent_check", names=listed(paths, 10)))
        except CommandError as error:
            doubts.append(render("proof.not_rerun", names=listed(paths, 10), why=str(error)))
    # A failure goes back to the model, whose next claim is checked anew.
    files = run.workplace.stamp() if passed else None
    judged = Judged(
        layer="check", claim=claim, files=files, passed=passed, text=output, doubts=tuple(doubts)
    )
    run.recorder.record(judged)
    return judged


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


def _passes_without(evidence: Evidence, paths: list[str]) -> bool:
    run = evidence.run
    folder, name = run.recorder.journal.folder, f"check-{run.state.last_call}"
    with copy_of(run.workplace, folder, name, run.checkpoint) as copy:
        root = copy.workspace.root
        for path in paths:
            before, target = evidence.changes[path].before, root / unescape_name(path)
            if not target.parent.resolve().is_relative_to(root):
                return False  # A folder above it has become a link.
            try:
                shutil.rmtree(target, ignore_errors=True)
                target.unlink(missing_ok=True)
                if before and before.kind == "file":
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with target.open("xb") as file:
                        file.writelines(
                            run.workplace.services.get(Snapshots).blobs.parts(before.digest)
                        )
                    target.chmod(before.mode)
            except OSError as error:
                raise CommandError(f"{path} could not be put back: {error.strerror}") from error
        return copy.services.get(Check).run(run.checkpoint)[0]


def _as_call(
    run: Run, name: str, args: dict[str, str | None], act: Callable[[], tuple[bool, str]]
) -> tuple[bool, str]:
    """It may change files, so it is recorded as a call, for undo."""
    with tracking(run, run.workplace):
        with run.recorder.lock:
            step, call = run.state.steps, run.state.last_call + 1
            run.recorder.record(
                CallStarted(
                    step=step,
                    call=call,
                    name=name,
                    args=args,
                    from_code=True,
                    tracked=True,
                    guarded=name == CHECK_CALL and run.workplace.guards_protected,
                )
            )
        passed, output = act()
        with halt_on_error():
            changes = run.workplace.end_call(was_confined=name == CHECK_CALL)
        said = output if name != CHECK_CALL else "It passed." if passed else "It failed."
        run.recorder.record(
            CallFinished(
                step=step,
                call=call,
                name=name,
                from_code=True,
                status="ok",
                text=said,
                changes=tuple(changes),
            )
        )
    for warning in git_warnings(run.workplace, changes):
        run.recorder.tell_user(warning)
    return passed, output
