"""A run's costly parts: its models, its commands with their services, and its workplace."""

from collections.abc import Callable
from contextlib import ExitStack

from autoagent.app.assembly import Toolkit
from autoagent.app.workplaces import workplace_in
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.engine.recorder import Recorder
from autoagent.engine.run import Run
from autoagent.models.pool import Models
from autoagent.workplace.copies import Copy
from autoagent.workplace.place import TrackedWorkplace


class Parts:
    """These end with the run, by `closing`. A conversation has some that last."""

    def models(self, make: Callable[[], Models], closing: ExitStack) -> Models:
        closing.callback((models := make()).close)
        return models

    def toolkit(
        self, settings: Settings, make: Callable[[ExitStack], Toolkit], closing: ExitStack
    ) -> Toolkit:
        return make(closing)

    def workplace(
        self, users: Services, copy: Copy | None, recorder: Recorder, closing: ExitStack
    ) -> TrackedWorkplace:
        return workplace_in(users, copy, recorder, closing)

    def adopt(self, run: Run) -> None:
        """The run is put together, and has not begun."""
