"""The damage check: what a step has lost from a table or a document, unasked, does not stand."""

import re
from dataclasses import replace
from itertools import takewhile

from autoagent.core.commands import Output
from autoagent.core.errors import halt_on_error
from autoagent.core.events import CallStatus
from autoagent.engine.hooks import Attempted, Hook, Scene
from autoagent.engine.run import Run
from autoagent.engine.step_code import code_of
from autoagent.workplace.own_writes import OwnWrites
from autoagent.workplace.place import TrackedWorkplace

_MAY_CONCERN = re.compile(r"[ctp]sv|\.tab\b|xl[st]|\.ods\b|do[ct][xm]|ppt|excel|\.save\(", re.I)


class DamageHook(Hook):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._inner: list[Attempted] = []
        """The changing calls that the present step's code has made."""

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        place = scene.workplace
        if not (call.command.changes_files and isinstance(place, TrackedWorkplace)):
            return status, output
        if not call.tracked:
            self._inner += [call] if self._run.state.is_changing else []
            return status, output
        inner, self._inner = self._inner, []
        own = code_of(place.workspace, call.args)
        # The text that code hands to a command is its result, and no sign of what it meant.
        given = ({k: v for k, v in c.args.items() if k != "text"} for c in inner)
        code = "\n".join(
            [*_unsaved_cells(scene, call), own, *(code_of(place.workspace, args) for args in given)]
        )
        # Looking costs a walk of the workspace, which other steps are spared.
        if not (place.services.get(OwnWrites).has_any or _MAY_CONCERN.search(code)):
            return status, output
        from autoagent.proof.damage_step import Step

        # A silent failure is mostly an answer, as from a `grep` after the edit.
        has_failed = status != "ok" and not output.silent
        step = Step(self._run, place, scene.situation.history, call, inner, code, own, has_failed)
        with halt_on_error():
            told, was_put_back = step.check()
        if not told:
            return status, output
        text = f"{told}\n{output.text}" if was_put_back else f"{output.text}\n{told}"
        # As an error it would be a failed run of code, which an editor could never make good.
        status = "refused" if was_put_back and status == "ok" else status
        return status, replace(output, text=told if output.silent else text, silent=False)


def _unsaved_cells(scene: Scene, call: Attempted) -> list[str]:
    """One cell may delete a sheet, and the next save the workbook."""
    newest = reversed(scene.situation.history) if "code" in call.args else iter(())
    idle = takewhile(lambda c: c.result.status == "ok" and not c.result.changes, newest)
    return [str(c.args.get("code", "")) for c in idle if c.result.name == call.command.name][::-1]
