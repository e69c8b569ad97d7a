"""The parts of a conversation that last from turn to turn, with all that is alive in them."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from autoagent.app.assembly import Toolkit
from autoagent.app.parts import Parts
from autoagent.config.run_writes import timing_background
from autoagent.core.records import FileChange
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.engine.policy import Policy
from autoagent.engine.recorder import Recorder
from autoagent.engine.run import Run
from autoagent.models.pool import Models
from autoagent.sandbox.background import Background, Processes
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Copy, services_in
from autoagent.workplace.live_writes import LiveWrites
from autoagent.workplace.place import TrackedWorkplace, Workplace
from autoagent.workspace.paths import Workspace


class LiveParts(Parts):
    def __init__(self, on_begin: Callable[[Run], None]) -> None:
        self._on_begin = on_begin
        self._models: Models | None = None
        self._kit: Toolkit | None = None
        self._closing_kit, self._closing_place = ExitStack(), ExitStack()
        self._always: set[str] = set()
        self._is_warm = False
        self.place: TrackedWorkplace | None = None

    def models(self, make: Callable[[], Models], closing: ExitStack) -> Models:
        self._models = self._models or make()
        return self._models

    def exchange_models(self, models: Models | None) -> None:
        if self._models:
            self._models.close()
        self._models = models

    def toolkit(
        self, settings: Settings, make: Callable[[ExitStack], Toolkit], closing: ExitStack
    ) -> Toolkit:
        if self._kit is None:
            with ExitStack() as opening:
                self._kit = make(opening)
                self._closing_kit = opening.pop_all()
            self._kit.services.get(Workspace).watchers.touched_by_code = set()
        sandbox = self._kit.services.get(Sandbox)
        policy = Policy(settings, self._kit.registry, lambda: sandbox.why_unconfined)
        policy.converse(self._always)
        return replace(self._kit, policy=policy)

    def workplace(
        self, users: Services, copy: Copy | None, recorder: Recorder, closing: ExitStack
    ) -> TrackedWorkplace:
        folder, old = recorder.journal.folder, self.place
        self._is_warm = bool(old and _name(old.copy) == _name(copy))
        if old and self._is_warm:
            services, tracker, writes = old.services, old.tracker, old.live_writes
        else:
            self.close_place()
            keep = self._closing_place.enter_context
            services = keep(services_in(users, copy)) if copy else users
            tracker = services.get(Snapshots).tracker(copy.folder if copy else folder)
            sandbox = services.get(Sandbox)
            keep(timing_background(folder, lambda: sandbox.has_background))
            writes = LiveWrites(services.get(Workspace), is_shared=copy is None)
        self.place = TrackedWorkplace(
            Workplace(services, users, copy),
            tracker,
            recorder.tell_user,
            lambda: f"{folder.name}-step-{recorder.state.steps}",
        )
        self.place.live_writes = writes
        return self.place

    def adopt(self, run: Run) -> None:
        run.is_conversation, run.is_warm, run.on_begin = True, self._is_warm, self._on_begin

    @property
    def processes(self) -> list[Background]:
        """All that were started in this workplace, in order."""
        return self.place.services.get(Processes).started if self.place else []

    def stop_processes(self, first: int, changes: list[FileChange]) -> list[str]:
        """From that one on. All go, if one writes a file of `changes`. Returns their titles."""
        if not (self.place and self.place.live_writes):
            return []
        if any(map(self.place.live_writes.is_in_use, changes)):
            first = 0
        running = [each for each in self.processes[first:] if each.is_running]
        for each in running:
            each.stop()
        return [each.title for each in running]

    def close_place(self) -> None:
        place, self.place = self.place, None
        with self._closing_place:
            if place:
                place.sandbox.end_background()
                place.tracker.close()

    def close_toolkit(self) -> None:
        """Ends the processes, the kernels, the browser and the MCP connections."""
        with self._closing_kit:
            self._kit = None
            self.close_place()


def _name(copy: Copy | None) -> str | None:
    return copy.event.name if copy else None
