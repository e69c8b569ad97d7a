"""Building a run's parts from its settings."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from autoagent.app.tool_servers import HostServers, tool_servers
from autoagent.commands.catalog import builtin_commands
from autoagent.config.authorship import Authorship
from autoagent.config.autogpt import advice
from autoagent.config.plugins import own_commands
from autoagent.config.run_writes import note_commits, timing_background
from autoagent.config.sources import trust_store
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.home import Home
from autoagent.core.profile import Profile
from autoagent.core.services import Services
from autoagent.core.settings import Option, Settings
from autoagent.core.text import count_of
from autoagent.engine.policy import Policy
from autoagent.engine.recorder import Recorder
from autoagent.engine.registry import Registry
from autoagent.models.pool import Models
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.standard import Standard
from autoagent.sandbox.advice import shortcomings
from autoagent.sandbox.confinement import Sandbox
from autoagent.workspace.instructions import Instructions, Skill, is_instruction
from autoagent.workspace.paths import Workspace


@dataclass(frozen=True)
class Toolkit:
    """What the agent can do here, and under which rules."""

    services: Services
    registry: Registry
    policy: Policy
    notices: Sequence[str]
    """For the user, before the run starts."""


def make_workspace(path: Path, home: Home) -> None:
    option, state = Option("workspace"), home.root.resolve()
    if state.is_relative_to(path) or path.is_relative_to(state / "workspaces"):
        raise UsageError(
            f"The workspace {path} would hold the agent's own state ({home.root}). "
            "Choose another folder with ",
            option,
            ", or move AUTOAGENT_HOME.",
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise UsageError(
            f"Cannot make the workspace {path}: {cause}. Choose another with ", option
        ) from error
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        raise UsageError(
            f"Cannot write in the workspace {path}. Mend its permissions, or use ", option
        )


def toolkit(
    settings: Settings,
    environment: Environment,
    home: Home,
    extra: Iterable[Command],
    closing: ExitStack,
    given: HostServers = (),
) -> Toolkit:
    if settings.leave_running and not settings.no_sandbox:
        raise UsageError(
            Option("leave_running"),
            " cannot keep a process in the sandbox. Add ",
            Option("no_sandbox"),
        )
    services = Services(settings, environment, home)
    closing.callback(services.close)
    services.get(Workspace)  # It learns the secrets of the workspace's `.env` files.
    notices = advice(settings, environment)
    built_in = builtin_commands()
    own = own_commands(settings, extra, built_in, home, notices.append)
    commands = [*own, *built_in]
    servers = tool_servers(settings, given, environment, home, commands, closing, notices.append)
    registry = Registry(commands, services, servers)
    tools = servers.commands if servers else ()
    sandbox = services.get(Sandbox)
    policy = Policy(settings, registry, lambda: sandbox.why_unconfined)
    return Toolkit(services, registry, policy, notices + _not_offered([*own, *tools], policy))


def load_instructions(services: Services, recorder: Recorder, closing: ExitStack) -> None:
    """Read what the user wrote for agents, and prepare to tell it from what this run writes."""
    folder, workspace = recorder.journal.folder, services.get(Workspace)
    authorship, sandbox = services.get(Authorship), services.get(Sandbox)
    if not recorder.state.has_begun:
        note_commits(folder, workspace)
    elif recorder.state.outcome is None or recorder.state.outcome.status != "completed":
        authorship.keep(folder)  # Going on wipes the traces of how it was cut off.
    trust_store().note_tracked({workspace.root / ".env", *workspace.secret_files.paths()})
    instructions = services.get(Instructions)
    instructions.load(authorship.unasked, recorder.tell_user)

    def may_instruct(path: str) -> bool:
        # A subfolder's instructions, which this run has not read, may import it.
        may_be_imported = instructions.has_imports or (
            path.endswith(".md") and workspace.repository
        )
        return is_instruction(path) or bool(may_be_imported)

    def keep() -> None:
        """Later runs look only in the journals of the folders around them, and folders move."""
        if services.get(Settings).allow_write or any(map(may_instruct, recorder.state.changes)):
            with suppress(AutoagentError):
                authorship.keep(folder)

    closing.callback(keep)
    closing.enter_context(timing_background(folder, lambda: sandbox.has_background))


def user_skills(settings: Settings, environment: Environment, home: Home) -> list[Skill]:
    """Those that `/name` starts, for a menu. It needs no run, and `Skill.text` gives one's text."""
    services = Services(settings, environment, home)
    try:
        instructions = services.get(Instructions)
        instructions.load(services.get(Authorship).unasked, lambda _: None)
        return [skill for skill in instructions.skills if skill.for_user]
    finally:
        services.close()


def workplace_notices(services: Services) -> list[str]:
    """Start the sandbox, and say what the run will lack. Call once the workspace has its files."""
    settings, sandbox = services.get(Settings), services.get(Sandbox)
    if "execute" in settings.deny:
        return services.get(Instructions).problems
    return shortcomings(sandbox, settings) + services.get(Instructions).problems


def _not_offered(added: Sequence[Command], policy: Policy) -> list[str]:
    """The user added these commands to have them used, so say when `-c` holds them back."""
    in_use = {c.group for c in added if c.group and not policy.refusal(c)}
    cures = ((c, refusal.cure) for c in added if (refusal := policy.refusal(c)))
    held = [c for c, cure in cures if cure and cure.name == "allow" and c.group not in in_use]
    if not (names := dict.fromkeys(command.group or command.name for command in held)):
        return []
    flags = " ".join(str(Option("allow", name)) for name in names)
    return [f"With -c, {count_of(len(held), 'added command')} will not be offered without {flags}."]


def profiles(
    settings: Settings, models: Models, given: Sequence[str], services: Services
) -> Callable[[str | None], Profile]:
    if (settings.format, settings.profile) == ("code", "standard"):
        raise UsageError(Option("format", "code"), " needs ", Option("profile", "small"))
    briefing = Briefing(settings, services, date.today().isoformat(), given)

    @cache
    def for_model(name: str | None) -> Profile:
        if not models.get(name).is_guided:
            return Standard(briefing)
        from autoagent.profiles.small import Small

        return Small(briefing)

    return for_model
