"""The agent, for programs. The command line is a client of this."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Unpack

from autoagent.app import launch
from autoagent.app.result import Result
from autoagent.config.options import Options, settings_from
from autoagent.config.sources import home_of, load_environment
from autoagent.core.commands import Command
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.events import Event, Notice
from autoagent.engine.policy import Approval
from autoagent.engine.threads import Threads
from autoagent.journal.runs import find_run
from autoagent.models.endpoint import FAST_MODEL_VARIABLES

# A run keeps these for life: its prompt and its snapshots depend on them.
_PERSONA = {"goals", "name", "role", "constraints", "resources"}
_FIXED_AT_START = _PERSONA | {"workspace", "files", "team", "format"}


class Agent:
    """Works on goals in a workspace.

    With `approve`, each command waits for its answer: `True` runs it, `False` skips it, and text
    skips it and goes to the model as feedback. Without `approve`, the agent runs as with `-c`.
    """

    def __init__(
        self,
        goals: str | Iterable[str] = (),
        *,
        commands: Iterable[Command] = (),
        on_event: Callable[[Event], None] | None = None,
        approve: Callable[[Approval], bool | str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._commands = list(commands)
        if plain := [c for c in self._commands if not isinstance(c, Command)]:
            raise UsageError(
                f"{plain[0]!r} is not a command. Decorate it with @command(effect=...)."
            )
        self._listener = on_event or (lambda _: None)
        self._approve = approve
        self._settings = settings_from({"goals": goals, **options})
        self._threads: Threads | None = None

    def run(self) -> Result:
        """Start a new run, and return when it ends. Raises `AutoagentError` if it cannot start."""
        if not self._settings.goals:
            raise UsageError(
                'There is no goal. Give one, as in --goal "Write a haiku to poem.txt".'
            )
        host, given = self._host(), self._settings.model_fields_set
        update = {
            "workspace": str(Path(self._settings.workspace).resolve()),
            "continuous": self._settings.continuous if "continuous" in given else not self._approve,
            "fast_model": self._settings.fast_model or host.environment.get(*FAST_MODEL_VARIABLES),
        }
        return _unless_halted(lambda: launch.start(host, self._settings.model_copy(update=update)))

    def resume(self, run: str | None = None, *, message: str | None = None) -> Result:
        """Go on with a run, by default the workspace's newest. Given options replace its own."""
        host = self._host()
        folder = find_run(host.home, run, Path(self._settings.workspace).resolve())
        changes = {
            n: getattr(self._settings, n) for n in self._settings.model_fields_set - _FIXED_AT_START
        }
        if self._approve:
            changes.setdefault("continuous", False)
        return _unless_halted(lambda: launch.resume(host, folder, changes, message))

    def stop(self) -> None:
        """Stop the run that is under way, from any thread or from a callback. It can be resumed."""
        if self._threads:
            self._threads.stop(Halt("stopped", "You stopped the run."))

    def _host(self) -> launch.Host:
        environment = load_environment(lambda text: self._listener(Notice(text=text)))
        self._threads = Threads()
        approve = self._approve or _nobody_to_ask
        home = home_of(environment)
        return launch.Host(
            environment, home, self._commands, self._listener, approve, self._threads
        )


def _nobody_to_ask(approval: Approval) -> bool:
    raise Halt("stopped", f"{approval.name} needs approval: pass approve=, or continuous=True.")


def _unless_halted(go: Callable[[], Result]) -> Result:
    try:
        return go()
    except Halt as halt:  # Before the first step, there is no result to return.
        raise AutoagentError(halt.reason) from halt
