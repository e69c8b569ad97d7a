"""Gives a workbook that the run's code has written the values of its formulas.

It happens within the step, so that the step's record, undo and the diff hold the finished file.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from hashlib import sha256

from autoagent.core.commands import Effect, Output
from autoagent.core.errors import CommandError, halt_on_error
from autoagent.core.events import CallStatus
from autoagent.core.prompts import render
from autoagent.core.records import FileChange, FileState
from autoagent.core.text import listed
from autoagent.documents.bounds import bounded, watched_by
from autoagent.documents.limits import MAX_DOCUMENT_BYTES
from autoagent.engine.hooks import Attempted, Hook, Scene
from autoagent.engine.run import Run
from autoagent.engine.tracking import as_call
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.checkout import uncommitted

CALL = "store_formula_values"
_WORKBOOKS = (".xlsx", ".xlsm")
_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|js|mjs|R)\b")
_WRITES = re.compile(r"save|to_excel|write|Workbook\(|convert-to", re.I)
_NAME = re.compile(r"""[^\s"'/=(]{0,200}\.xls[xm*]""")
_PLACEHOLDER = re.compile(r"\$?\{[^}]*\}|\$\w+|%\d*[sd]|^(?=\.)")
_MOST_SCRIPTS, _SCRIPT_BYTES = 10, 1_000_000


class FormulaValues(Hook):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._between_steps: set[str] = set()
        """Workbooks that code has written, and that were no change of the step that followed."""

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        is_code = call.command.effect is Effect.EXECUTE or not call.command.is_built_in
        if not (call.tracked and is_code):
            return status, output
        place = self._run.workplace
        written = self._take_written()
        # The sandbox sees who writes, but not a script that ran on a copy, or another's command.
        is_seen = call.command.is_built_in and place.sandbox.has_guard and not scene.profile.guard
        if is_seen and not written:
            return status, output
        code = self._with_scripts(" ".join(map(str, call.args.values())))
        if not (written or place.copy or ".xls" in code):
            return status, output
        with halt_on_error():
            changes = [c for c in place.tracker.changes() if c.path.lower().endswith(_WORKBOOKS)]
        recorded = written & self._run.state.changes.keys()
        self._between_steps |= recorded - {change.path for change in changes}
        may_write = not is_seen and (_WRITES.search(code) or not call.command.is_built_in)
        own = [
            change
            for change in changes
            if change.path in written or place.copy or (may_write and _names(code, change.path))
        ]
        past = " ".join(str(v) for each in scene.situation.history for v in each.args.values())
        notes = []
        for change in self._made_anew(own, changes, ran_git=bool(re.search(r"\bgit\b", code))):
            before = change.before or self._source(change, code, past)
            if note := self._refresh(change.path, before):
                notes.append(note)
        text = "\n".join([output.text, *(f"[{note}]" for note in notes)])
        return status, replace(output, text=text, silent=False) if notes else output

    def before_finish(self, scene: Scene, answer: str, *, is_partial: bool) -> str:
        """For what a process wrote in the background, or a step that a kill cut off."""
        run = self._run
        if not scene.situation.is_root or run.workplace.changing.locked():
            return answer
        paths, self._between_steps = self._take_written() | self._between_steps, set()
        for past in scene.situation.history:
            if past.result.status == "unknown":
                code = self._with_scripts(" ".join(map(str, past.args.values())))
                changed = (c.path for c in past.result.changes if _WRITES.search(code))
                paths |= {p for p in changed if p.lower().endswith(_WORKBOOKS) and _names(code, p)}

        def refresh() -> tuple[bool, str]:
            with halt_on_error():
                latest = {change.path: change for change in run.workplace.tracker.changes()}
            known = (latest.get(path) or run.state.changes.get(path) for path in sorted(paths))
            own = [change for change in known if change and self._holds(change.path, change.after)]
            for change in self._made_anew(own, own, ran_git=True):
                self._refresh(change.path, change.before)
            return True, "The values of the formulas are up to date."

        if paths:
            as_call(run, CALL, {}, refresh)
        return answer

    def _take_written(self) -> set[str]:
        workspace, taken = self._run.workplace.workspace, set()
        while workspace.watchers.written_by_code:
            path = workspace.watchers.written_by_code.pop()
            if path.suffix.lower() in _WORKBOOKS and path.is_relative_to(workspace.root):
                taken.add(workspace.relative(path))
        return taken

    def _holds(self, path: str, state: FileState | None) -> bool:
        with suppress(CommandError):
            data = self._run.workplace.workspace.read_bytes(path)
            return bool(state and state.digest == sha256(data).hexdigest())
        return False

    def _with_scripts(self, code: str) -> str:
        texts = [code]
        for name in list(dict.fromkeys(_SCRIPT.findall(code[:_SCRIPT_BYTES])))[:_MOST_SCRIPTS]:
            with suppress(CommandError):
                script = self._run.workplace.workspace.read_bytes(name, _SCRIPT_BYTES)
                texts.append(script.decode(errors="replace"))
        return "\n".join(texts)

    def _made_anew(
        self, own: list[FileChange], changes: list[FileChange], *, ran_git: bool
    ) -> Iterator[FileChange]:
        """Not a file that was only copied, moved or checked out: that must keep its bytes."""
        place, paths = self._run.workplace, {change.path for change in changes}
        with halt_on_error():
            present = place.tracker.present() if own else {}
        states: Iterable[FileState | None] = (
            *(state for path, state in present.items() if path not in paths),
            *(change.before for change in (*changes, *self._run.state.changes.values())),
        )
        known = {state.digest for state in states if state}
        repository = place.workspace.repository if own and ran_git else None
        drafts = set(uncommitted(repository)) if repository else None
        for change in own:
            after = change.after
            is_file = after and after.kind == "file" and after.digest not in known
            if (
                is_file
                and not is_clutter(change.path)
                and (drafts is None or change.path in drafts)
            ):
                yield change

    def _source(self, change: FileChange, *codes: str) -> FileState | None:
        """The workbook that a new one may have been loaded from."""
        with halt_on_error():
            present = self._run.workplace.tracker.present()
        books = {
            p: s for p, s in present.items() if p.lower().endswith(_WORKBOOKS) and p != change.path
        }
        named = (s for code in codes for p, s in books.items() if p.rpartition("/")[2] in code)
        return next(named, None)

    def _refresh(self, path: str, before: FileState | None) -> str | None:
        """Returns what the model should know."""
        from autoagent.documents.editing.recalculation import with_values

        place = self._run.workplace
        try:
            data = place.workspace.read_bytes(path)
        except CommandError:
            return None
        if not data.startswith(b"PK"):
            return None
        earlier = place.services.get(Snapshots).content(before, MAX_DOCUMENT_BYTES)
        try:
            with watched_by(self._run.checkpoint):
                new, result = bounded(path, with_values, data, earlier)
            if new != data:
                place.workspace.write_bytes(path, new, over=data)
        except CommandError as error:
            note = f"The values of the formulas in {path} may be missing or old: {error}"
            self._run.recorder.tell_user(note)
            return note
        cells = listed(result.unknown, 10)
        return f"{path}: {render('code.not_computed', cells=cells)}" if cells else None


def _names(code: str, path: str) -> bool:
    """Also by a pattern, such as `f"{region}.xlsx"`."""
    name = path.rpartition("/")[2]
    patterns = (_PLACEHOLDER.sub("*", written) for written in set(_NAME.findall(code)))
    return name in code or any(fnmatchcase(name, pattern) for pattern in patterns)
