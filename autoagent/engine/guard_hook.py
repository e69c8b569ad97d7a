"""Has a profile's guard watch the model's own calls, and drops one that failed or did harm."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial

from autoagent.core.commands import Effect, Output
from autoagent.core.errors import CommandError, halt_on_error
from autoagent.core.events import CallStatus
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.documents.bounds import time_limit
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.engine.hooks import Attempted, Elsewhere, Hook, Scene
from autoagent.engine.run import Run
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.folder_merge import SAVED
from autoagent.workplace.place import TrackedWorkplace, Workplace
from autoagent.workplace.script_copy import ScriptCopy

# A copy lacks the user's stash and reflog, and a process must outlast its script.
_NEEDS_THE_FOLDER = re.compile(r"\bgit\b|(?<![&>|])&(?![&>])")
_MOST_CHECKED = 50


class GuardHook(Hook):
    def __init__(self, run: Run, closing: ExitStack) -> None:
        self._run, self._closing = run, closing
        self._is_on_copy = False

    @cached_property
    def _scripts(self) -> ScriptCopy:
        run = self._run
        folder, tell_user = run.recorder.journal.folder, run.recorder.tell_user
        scripts = ScriptCopy(run.workplace, folder, tell_user, run.checkpoint)
        self._closing.callback(scripts.close)
        return scripts

    def before_call(self, scene: Scene, call: Attempted) -> Elsewhere | None:
        if not (guard := None if call.from_code else scene.profile.guard):
            return None
        if objection := guard.objection(scene.situation, call.command.name, call.args):
            raise CommandError(objection)
        is_script = call.command.is_built_in and call.command.effect is Effect.EXECUTE
        if not (is_script and call.tracked and not scene.workplace.copy):
            return None
        script = " ".join(str(call.args.get(name, "")) for name in ("code", "file", "command_line"))
        stays = call.args.get("background") or _NEEDS_THE_FOLDER.search(
            str(call.args.get("command_line"))
        )
        if stays or not script.strip() or scene.workplace.sandbox.has_background:
            return None
        return partial(self._begin_script, script)

    def _begin_script(self, script: str) -> Workplace | None:
        with halt_on_error():
            place = self._scripts.begin(script)
        self._is_on_copy = bool(place)
        return place

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        guard, place = None if call.from_code else scene.profile.guard, scene.workplace
        name, failed = call.command.name, status != "ok"
        if not (guard and call.tracked and isinstance(place, TrackedWorkplace)):
            return status, guard.report(name, output, failed, ()) if guard else output
        harm_in = partial(guard.harm, scene.situation, call.args)
        is_on_copy, self._is_on_copy = self._is_on_copy, False
        with halt_on_error():
            changes = self._scripts.changes() if is_on_copy else place.changes_so_far()
        is_private = is_on_copy or bool(place.copy)
        with time_limit(GLANCE_SECONDS):
            # In the user's folder, any change that the guard finds no fault with may be their own.
            own = changes if is_private else [c for c in changes[:_MOST_CHECKED] if harm_in([c])]
            harm = None if failed else harm_in(own)
            is_dropped = bool(own and (failed or harm))
            said = guard.report(name, output, failed, () if is_dropped else changes)
        with halt_on_error():
            if not is_dropped:
                return self._keep(changes, status, said) if is_on_copy else (status, said)
            lost = [] if is_on_copy else self._take_back(place, own)
            if is_on_copy:
                self._scripts.discard(changes)
                place.begin_call()  # What the user saved meanwhile is no part of this call.
        undone = render("notices.taken_back", lost=listed(lost, 5))
        others = [c for c in changes if c not in own and c.after and c.after.kind == "file"]
        if others and not is_private:
            undone = render("notices.put_back", names=listed([c.path for c in own], 5))
        return "refused" if harm else "error", Output(f"{harm or said.text}\n{undone}")

    def _keep(
        self, changes: Sequence[FileChange], status: CallStatus, said: Output
    ) -> tuple[CallStatus, Output]:
        try:
            reasons = self._scripts.keep(changes)
        except CommandError as error:
            self._scripts.discard(changes)
            return "error", Output(str(error))
        if not reasons:
            return status, said
        if faults := [f"{path} ({why})" for path, why in reasons.items() if why != SAVED]:
            return "error", Output(render("notices.not_written", names=listed(faults, 5)))
        left = listed(list(reasons), 5)
        folder = self._run.workplace.rescue_folder
        self._run.recorder.tell_user(f"Your version of {left} stays. The script's is in {folder}.")
        return "error", Output(f"{said.text}\n{render('notices.not_merged', names=left)}")

    def _take_back(self, place: TrackedWorkplace, changes: Sequence[FileChange]) -> list[str]:
        rescue = place.copy.folder / "unwanted" if place.copy else place.rescue_folder
        restored = restore(place.services.get(Snapshots), changes, force=True, rescue=rescue)
        if restored.rescued and not place.copy:
            whose = f"Step {self._run.state.steps}'s {listed(restored.rescued, 5)}"
            self._run.recorder.tell_user(f"{whose} was taken back, and is kept in {rescue}.")
        return restored.not_restored
