"""The agent, for programs. The command line is a client of this."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from autoagent.app import launch
from autoagent.config.options import (
    read_options,
    refuse_fixed_changes,
    settings_for_start,
    with_login_set_aside,
)
from autoagent.config.sources import has_settings_files, home_of, load_environment
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, Halt, UsageError
from autoagent.core.events import Event, Notice, RunStarted
from autoagent.core.settings import SETTINGS, Option, Settings
from autoagent.engine.policy import Approval
from autoagent.engine.threads import Threads
from autoagent.journal.runs import find_run
from autoagent.journal.store import Journal
from autoagent.runs.inbox import Inbox
from autoagent.runs.location import refuse_other_workspace
from autoagent.runs.result import Result

_FOR_JOBS = ("job", "set", "save", "no_replay")


class Agent:
    """Works on goals in a workspace.

    With `approve`, each command waits for its answer: `True` runs it, `False` skips it, and text
    skips it and goes to the model as feedback. Without `approve`, the agent runs as with `-c`.
    `ask` takes the agent's question and its default, and returns the answer, or `None`.
    The options are the settings of `autoagent run`; `None` leaves one to `autoagent.toml`.
    """

    def __init__(
        self,
        goals: str | Iterable[str] = (),
        *,
        commands: Iterable[Command] = (),
        on_event: Callable[[Event], None] | None = None,
        approve: Callable[[Approval], bool | str] | None = None,
        ask: Callable[[str, str], str | None] | None = None,
        **options: Any,
    ) -> None:
        self._commands = list(commands)
        if plain := [c for c in self._commands if not isinstance(c, Command)]:
            raise UsageError(
                f"{plain[0]!r} is not a command. Decorate it with @command(effect=...)."
            )
        self._listener = on_event or (lambda _: None)
        self._approve, self._ask = approve, ask
        self._run: str | None = None
        with _library_errors():
            self._given = read_options({"goals": goals, **options})
        self._threads: Threads | None = None

    def run(self) -> Result:
        """Start a new run, and return when it ends. Raises `AutoagentError` if it cannot start."""
        with _library_errors():
            host = self._host()
            # Whether there is someone to ask is the program's to say, and no file's.
            given = {"continuous": not self._approve, **self._given}
            settle = partial(self._settings, environment=host.environment)
            if any(given.get(name) for name in _FOR_JOBS):
                from autoagent.app import job_launch

                return job_launch.start(host, given, settle)
            return launch.start(host, settle(given))

    def resume(self, run: str | None = None, *, message: str | None = None) -> Result:
        """Go on with a run, by default the workspace's newest. Given options replace its own.

        Raises `AutoagentError` if the goals, or another option that is fixed, differ from its own.
        """
        with _library_errors():
            host = self._host()
            workspace = self._workspace(run, host.environment)
            given = {"continuous": False, **self._given} if self._approve else self._given
            given = with_login_set_aside(given, host.environment)
            folder = find_run(host.home, run, workspace)
            with Journal(folder) as journal:
                starts = journal.find(RunStarted)
            if starts:
                if "workspace" in given:
                    refuse_other_workspace(starts[-1], workspace)
                if starts[0].templates or starts[0].settings.job or starts[0].settings.save:
                    # The run has these with the values put in, and a job by its path.
                    given = {n: v for n, v in given.items() if n not in ("job", "set", "save")}
                    if given.get("goals") == starts[0].templates:
                        del given["goals"]
                refuse_fixed_changes(starts, given, host.environment)
                if starts[-1].settings.notify:  # A run keeps its settings, but does not store this.
                    with suppress(UsageError):
                        given = self._with_files(given, host.environment, only=["notify"])
                if starts[-1].settings.job or starts[-1].settings.save:
                    from autoagent.app import job_launch

                    return job_launch.resume(host, folder, starts, given, message)
            return launch.resume(host, folder, given, message)

    def tell(self, text: str) -> None:
        """Have the model read this before its next step. From any thread, or from a callback.

        Raises `AutoagentError` if no run is under way. `Result.unread` has what came too late.
        """
        if self._run is None:
            raise AutoagentError("No run is under way, so nothing was sent.")
        environment = load_environment()
        Inbox(find_run(home_of(environment), self._run, Path())).send(text, environment)

    def stop(self) -> None:
        """Stop the run that is under way, from any thread or from a callback. It can be resumed."""
        if self._threads:
            self._threads.stop(Halt("stopped", "You stopped the run."))

    def _settings(self, given: dict[str, Any], environment: Environment) -> Settings:
        with_files = self._with_files(given, environment)
        if not with_files.get("goals"):
            example = Option("goals", "Write a haiku to poem.txt")
            raise UsageError("There is no goal. Give one, as in ", example)
        if named := [name for name in _FOR_JOBS if with_files.get(name) != given.get(name)]:
            raise UsageError(Option(named[0]), " is for one run. Take it out of autoagent.toml.")
        return settings_for_start(with_files, environment)

    def _with_files(
        self, given: dict[str, Any], environment: Environment, only: Collection[str] = SETTINGS
    ) -> dict[str, Any]:
        if not has_settings_files():
            return given
        from autoagent.config.option_tables import with_lower
        from autoagent.config.settings_files import file_options

        return with_lower(given, file_options(given, environment, None, self._warn, only))

    def _workspace(self, run: str | None, environment: Environment) -> Path:
        named = self._given.get("workspace")
        if not (named or run or self._given.get("no_settings")) and has_settings_files():
            from autoagent.config.settings_files import workspace_in_files

            named = workspace_in_files(environment)
        return Path(named or Settings.workspace).resolve()

    def _warn(self, text: str) -> None:
        self._listener(Notice(text=text))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._run = event.run
        self._listener(event)

    def _host(self) -> launch.Host:
        environment = load_environment(self._warn)
        self._threads = Threads()
        approve = self._approve or _nobody_to_ask
        home = home_of(environment)
        return launch.Host(
            environment, home, self._commands, self._on_event, approve, self._threads, self._ask
        )


def _nobody_to_ask(approval: Approval) -> bool:
    raise Halt("stopped", f"{approval.name} needs approval: pass approve=, or continuous=True.")


@contextmanager
def _library_errors() -> Iterator[None]:
    try:
        yield
    except Halt as halt:  # Before the first step, there is no result to return.
        raise AutoagentError(halt.reason) from halt
    except AutoagentError as error:
        error.args = (error.for_library(),)
        raise
