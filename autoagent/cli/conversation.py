"""A conversation: one run, and a follow-up for each thing that the user says."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from autoagent.app.agent import Agent
from autoagent.cli.flags import DEFAULT_WORKSPACE
from autoagent.cli.output import program
from autoagent.cli.run_agent import Driver
from autoagent.cli.settings_files import from_files
from autoagent.config.options import FIXED_ON_RESUME, read_options
from autoagent.config.sources import home_of, load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.text import listed
from autoagent.journal.runs import find_run
from autoagent.runs.result import Result
from autoagent.runs.undo import undo
from autoagent.ui.screen import Screen

_HELP = "Ctrl-C ends a step, /undo takes back a turn, Alt-Enter adds a line, and Ctrl-D leaves."


def converse(options: dict[str, Any], as_lines: bool) -> None:
    first = "\n".join(options.pop("goals") or ())
    in_files = from_files({**options, "goals": "Each turn has its own."})
    options["continuous"] = bool(
        options["overnight"] or in_files.get("continuous")
        if options["continuous"] is None
        else options["continuous"]
    )
    options["allow"] = [*(options["allow"] or in_files.get("allow", ())), "read"]
    options["workspace"] = Path(
        options["workspace"] or in_files.get("workspace", DEFAULT_WORKSPACE)
    )
    read_options(options)  # A bad flag is reported before the user has typed anything.
    conversation = _Conversation(options, Driver(as_lines))
    screen = conversation.driver.screen
    read = _reader(screen, options["workspace"])
    screen.line((_HELP, "dim"))
    while (text := first or read()) not in (None, "/exit", "/quit"):
        first = ""
        try:
            if text in ("/undo", "/undo --force"):
                conversation.undo(force=text != "/undo")
            elif text:
                conversation.say(text)
        except AutoagentError as error:
            screen.line(("Error: ", "bold red"), error.for_terminal())
        except KeyboardInterrupt:
            screen.line("Interrupted.")
    if conversation.run:
        screen.line(f'To go on: {program()} resume {conversation.run} --message "..."')


class _Conversation:
    def __init__(self, options: dict[str, Any], driver: Driver) -> None:
        self._options, self.driver = options, driver
        self.run: str | None = None
        self._ends: list[int] = []
        """The last step of each turn that stands."""

    def say(self, text: str) -> None:
        def turn(agent: Callable[..., Agent]) -> Result:
            if self.run is None:
                return agent(goals=text).run()
            return agent(**dict.fromkeys(FIXED_ON_RESUME)).resume(self.run, message=text)

        result = self.driver.drive(self._options, turn)
        self.run = result.run
        if result.steps > max(self._ends, default=0):
            self._ends.append(result.steps)
        self.driver.summarise(result, hint=False)

    def undo(self, *, force: bool) -> None:
        screen, environment = self.driver.screen, load_environment()
        if self.run is None or not self._ends:
            return screen.line("There is no turn to undo.")
        home, to_step = home_of(environment), ([0, *self._ends])[-2]
        folder = find_run(home, self.run, Path())
        done = undo(folder, to_step, force, environment, home, None, with_message=bool(to_step))
        self._ends.pop()
        self.run = self.run if self._ends else None
        restored = done.restored
        for title, paths in (
            ("Put back", restored.put_back),
            ("Removed", restored.removed),
            (f"Copies are kept in {done.rescue}", restored.rescued),
            ("Could not be put back", restored.not_restored),
        ):
            if paths:
                screen.line((f"{title}: ", "bold"), listed(paths, 10))
        for line in done.about_commits():
            screen.line(line)
        return screen.line("The last turn is undone.")


def _reader(screen: Screen, workspace: Path) -> Callable[[], str | None]:
    """Gives what the user says next; `None` when they leave."""
    if not (sys.stdin and sys.stdin.isatty() and screen.is_terminal):
        return partial(screen.ask, "> ")
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import FileHistory
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.output import create_output

    environment: Environment = load_environment()

    class MaskedHistory(FileHistory):
        def store_string(self, string: str) -> None:
            super().store_string(environment.redact(string))

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    (history := home_of(environment).of_workspace(workspace) / "chat-history").touch(mode=0o600)
    output = create_output(screen.stream)
    session = PromptSession[str](history=MaskedHistory(history), key_bindings=keys, output=output)

    def read() -> str | None:
        try:
            return session.prompt("> ").strip()
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None

    return read
