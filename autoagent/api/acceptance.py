"""Whether the run's own `task_complete` counts: the user's check decides, else the disk."""

import re

from autoagent.core.errors import CommandError, UsageError
from autoagent.core.events import Notice
from autoagent.core.filenames import file_names
from autoagent.core.prompts import render
from autoagent.engine.run import Run
from autoagent.sandbox.check import Check
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.workspace import Workspace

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
            f"--check runs code that the agent wrote, so it needs --no-sandbox here. {reason}"
        )
    run.services.get(Check).preflight()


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
        run, check = self._run, self._run.services.get(Check)
        changed = [p for p, c in run.state.changes.items() if c.before and c.before != c.after]
        if named := check.names(changed):
            run.recorder.tell_user(
                f"The agent changed what the check names: {', '.join(named[:10])}"
            )
        passed, output = check.run(run.checkpoint)
        if not passed:
            raise CommandError(
                render("notices.check_failed", check=run.settings.check, output=output)
            )
        run.recorder.record(Notice(text=f"The check passed: {run.settings.check}"))

    def _missing_files(self, answer: str) -> list[str]:
        claims = (s for s in _SENTENCE_END.split(answer[:20_000]) if not _NO_CLAIM.search(s))
        workspace = self._run.services.get(Workspace)
        absent = [
            name
            for name in dict.fromkeys(name for claim in claims for name in file_names(claim))
            if name not in self._run.state.changes and not _exists(workspace, name)
        ]
        if not absent:
            return []
        # A name with a space in it, or one in a folder, is found by its end.
        paths = [*workspace.listing(_FILES_SEARCHED), *self._run.state.changes]
        return [
            n
            for n in absent
            if not any(p.endswith((f"/{n}", f" {n}")) or n.endswith(f"/{p}") for p in paths)
        ][:10]


def _exists(workspace: Workspace, name: str) -> bool:
    try:
        return workspace.resolve(name).exists()
    except (CommandError, OSError):
        return False
