"""Building a run's parts from its settings."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from autoagent.api.catalog import builtin_commands
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.core.profile import Profile
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.engine.policy import Policy
from autoagent.engine.registry import Registry
from autoagent.models.endpoint import is_small
from autoagent.models.pool import Models
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.small import Small
from autoagent.profiles.standard import Standard
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.workspace import Workspace


@dataclass(frozen=True)
class Toolkit:
    """What the agent can do here, and under which rules."""

    services: Services
    registry: Registry
    policy: Policy


def make_workspace(path: Path, home: Home) -> None:
    if home.root.resolve().is_relative_to(path) or path.is_relative_to(
        home.root.resolve() / "workspaces"
    ):
        raise UsageError(
            f"The workspace {path} would hold the agent's own state ({home.root}). "
            "Choose another folder with -w, or move AUTOAGENT_HOME."
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(
            f"Cannot make the workspace {path}: {cause}. Choose another with -w."
        ) from error
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        raise UsageError(f"Cannot write in the workspace {path}. Mend its permissions, or use -w.")


def toolkit(
    settings: Settings,
    environment: Environment,
    home: Home,
    extra: Iterable[Command],
    closing: ExitStack,
) -> Toolkit:
    services = Services(settings, environment, home)
    closing.callback(services.close)
    services.get(Workspace)  # It learns the secrets of the workspace's `.env` files.
    registry = Registry([*extra, *builtin_commands()], services)
    policy = Policy(settings, registry, services.get(Sandbox).why_unconfined)
    return Toolkit(services, registry, policy)


def profiles(
    settings: Settings, services: Services, models: Models, given: Sequence[str]
) -> Callable[[str | None], Profile]:
    briefing = Briefing(settings, services, date.today().isoformat(), given)

    @cache
    def for_model(name: str | None) -> Profile:
        small = is_small(models.get(name).name)
        chosen = settings.profile or ("small" if small else "standard")
        return Small(briefing) if chosen == "small" else Standard(briefing)

    return for_model
