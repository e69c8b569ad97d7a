"""The user's check, and making sure that the run has not bent it."""

import re
import shutil
from datetime import datetime
from posixpath import dirname

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import CommandError, UsageError, halt_on_error
from autoagent.core.events import CHECK_CALL, Judged
from autoagent.core.home import Home
from autoagent.core.prompts import render
from autoagent.core.settings import Option
from autoagent.core.text import listed
from autoagent.engine.run import Run
from autoagent.engine.tracking import as_call
from autoagent.proof.evidence import PUT_BACK_CALL, Evidence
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
    check, doubts = run.workplace.services.get(Check), []
    args = {"command_line": run.settings.check}
    passed, output = as_call(run, CHECK_CALL, args, lambda: check.run(run.checkpoint))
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
    folder, name = (
        run.recorder.journal.folder,
        f"check-{run.recorder.journal.attempt}-{run.state.last_call}",
    )
    with run.workplace.throwaway(folder, name, run.checkpoint) as copy:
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
