"""Has a profile's guard watch the model's own calls, and takes back one that failed or did harm."""

from collections.abc import Sequence

from autoagent.core.commands import Output
from autoagent.core.errors import CommandError, halt_on_error
from autoagent.core.events import CallStatus
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.documents.bounds import time_limit
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.engine.hooks import Attempted, Hook, Scene
from autoagent.engine.run import Run
from autoagent.snapshots.kept_commits import Keeper, described
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.place import TrackedWorkplace


class GuardHook(Hook):
    def __init__(self, run: Run) -> None:
        self._run = run

    def before_call(self, scene: Scene, call: Attempted) -> None:
        guard = None if call.from_code else scene.profile.guard
        if guard and (objection := guard.objection(scene.situation, call.command.name, call.args)):
            raise CommandError(objection)

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        guard, place = None if call.from_code else scene.profile.guard, scene.workplace
        if not (guard and call.tracked and isinstance(place, TrackedWorkplace)):
            return status, output
        name, failed = call.command.name, status != "ok"
        with time_limit(GLANCE_SECONDS):
            with halt_on_error():
                changes = place.changes_so_far()
            harm = None if failed else guard.harm(changes)
            if not (changes and (failed or harm)):
                return status, guard.report(name, output, failed, changes)
            text = harm or guard.report(name, output, failed, ()).text
        lost = listed(self._take_back(place, changes), 5)
        return "error", Output(f"{text}\n{render('notices.taken_back', lost=lost)}")

    def before_finish(self, scene: Scene, answer: str, *, is_partial: bool) -> str:
        guard = scene.profile.guard
        if guard and scene.situation.is_root and not self._run.settings.output_schema:
            return guard.answer(scene.situation, answer)
        return answer

    def _take_back(self, place: TrackedWorkplace, changes: Sequence[FileChange]) -> list[str]:
        # A file that the user saved meanwhile looks like the call's work, so a copy is kept.
        run, rescue = self._run, place.rescue_folder
        keeper = Keeper(snapshots := place.services.get(Snapshots), changes)
        with halt_on_error():
            restored = restore(snapshots, changes, force=True, rescue=rescue, begin=keeper.hold)
        if lines := list(described(keeper.settle())):
            run.recorder.tell_user("\n".join(lines))
        if restored.rescued:
            run.recorder.tell_user(f"What step {run.state.steps} had written is kept in {rescue}.")
        return restored.not_restored
