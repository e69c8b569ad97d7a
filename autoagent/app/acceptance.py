"""Whether the run's own `task_complete` counts: the user's check decides, else the disk."""

import re
from posixpath import dirname

from autoagent.core.errors import CommandError, UsageError
from autoagent.core.events import CallFinished, CallStarted, Notice
from autoagent.core.filenames import file_names
from autoagent.core.prompts import render
from autoagent.core.settings import Option
from autoagent.engine.run import Run
from autoagent.engine.tracking import changes_made, tracking, warn_of_git
from autoagent.sandbox.check import Check
from autoagent.sandbox.confinement import Sandbox
from autoagent.workspace.paths import Workspace

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|[。；\n]")
_NO_CLAIM = re.compile(
    r"\b(delet|remov|renam|mov|missing|no |not |cannot|could not)|n't\b|删|移|没有|不存在", re.I
)
_FILES_SEARCHED = 20_000


def prepare_check(run: Run) -> None:
    """Report a check that cannot work, before any model call."""
    settings = run.settings
    if not settings.check:
        return
    if not settings.no_sandbox and (reason := run.services.get(Sandbox).why_unconfined):
        raise UsageError(
            Option("check"),
            " runs code that the agent wrote, so it needs ",
            Option("no_sandbox"),
            f" here. {reason}",
        )
    run.services.get(Check).preflight()


def report_changed_check(run: Run) -> None:
    """Tell the user of changes to what the check names, which may be why it passes."""
    if not run.settings.check:
        return
    check, changes = run.services.get(Check), dict(run.state.changes)
    changed = {p: c for p, c in changes.items() if c.before != c.after}
    # A new file counts inside a folder of the user's: a `conftest.py` can switch tests off.
    folders = check.names({dirname(p) for p in changed if dirname(p) not in changes})
    if named := check.names(p for p, c in changed.items() if c.before or dirname(p) in folders):
        run.recorder.tell_user(f"The agent changed what the check names: {', '.join(named[:10])}")


class Acceptance:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._sent_back = False

    def __call__(self, answer: str) -> None:
        if self._run.settings.check:
            self._check()
        elif not self._sent_back and (missing := self._missing_files(answer)):
            self._sent_back = True
            raise CommandError(render("notices.missing_files", files=missing))

    def _check(self) -> None:
        run = self._run
        report_changed_check(run)
        passed, output = _run_check(run)
        if not passed:
            raise CommandError(
                render("notices.check_failed", check=run.settings.check, output=output)
            )
        run.recorder.record(Notice(text=f"The check passed: {run.settings.check}"))

    def _missing_files(self, answer: str) -> list[str]:
        claims = (s for s in _SENTENCE_END.split(answer[:20_000]) if not _NO_CLAIM.search(s))
        workspace = self._run.services.get(Workspace)
        # Naming a file of the user's that the run deleted is no claim to have made it.
        known = [path for path, c in self._run.state.changes.items() if c.before or c.after]
        absent = [
            name
            for name in dict.fromkeys(name for claim in claims for name in file_names(claim))
            if name not in known and not _exists(workspace, name)
        ]
        if not absent:
            return []
        # A name with a space in it, or one in a folder, is found by its end.
        paths = [*workspace.listing(_FILES_SEARCHED), *known]
        return [
            n
            for n in absent
            if not any(p.endswith((f"/{n}", f" {n}")) or n.endswith(f"/{p}") for p in paths)
        ][:10]


def _run_check(run: Run) -> tuple[bool, str]:
    """It runs the agent's code and may change files, so it is recorded as a call, for undo."""
    with tracking(run):
        with run.recorder.lock:
            step, call = run.state.steps, run.state.last_call + 1
            args = {"command_line": run.settings.check}
            run.recorder.record(
                CallStarted(
                    step=step, call=call, name="check", args=args, from_code=True, tracked=True
                )
            )
        passed, output = run.services.get(Check).run(run.checkpoint)
        changes = changes_made(run)
        run.recorder.record(
            CallFinished(
                step=step,
                call=call,
                name="check",
                from_code=True,
                status="ok",
                text="It passed." if passed else "It failed.",
                changes=tuple(changes),
            )
        )
    warn_of_git(run, changes)
    return passed, output


def _exists(workspace: Workspace, name: str) -> bool:
    try:
        return workspace.resolve(name).exists()
    except (CommandError, OSError):
        return False
