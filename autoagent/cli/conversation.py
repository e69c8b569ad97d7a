"""`chat` at work: the terminal's side of a `Conversation`."""

import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from autoagent.app.conversation import Attachment, Conversation
from autoagent.cli.changes import print_application
from autoagent.cli.chat_input import (
    COMMANDS,
    ChatCompleter,
    MaskedHistory,
    command_in,
    is_outside,
    mentions,
)
from autoagent.cli.flags import named
from autoagent.cli.output import program
from autoagent.cli.past_runs import diff_run
from autoagent.cli.run_agent import Driver, repository_here
from autoagent.cli.summary import print_turn, print_undone_turn
from autoagent.config.sources import home_of, load_environment
from autoagent.core import events as ev
from autoagent.core.errors import AutoagentError, Halt, UsageError, did_you_mean
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.settings import OVERNIGHT, SETTINGS, Option
from autoagent.core.text import count_of, listed, one_line
from autoagent.runs.apply import Application
from autoagent.runs.result import Result
from autoagent.ui.chat_terminal import ChatTerminal
from autoagent.ui.editor import Aids
from autoagent.ui.plain import cost_text

_KEYS = (
    "@PATH attaches a file, and Tab completes. Alt-Enter adds a line, and Ctrl-C ends a turn. "
    "To send text that starts with /, type // instead."
)
_MOST_DETACHED_BYTES = 100_000


def converse(options: dict[str, Any], run: str | None, as_lines: bool) -> None:
    """`run` is a stored one to go on with. Empty, it is the workspace's newest."""
    first = "\n".join(options.pop("goals") or ())
    options["continuous"] = bool(options["continuous"] or options["overnight"])
    repository = None if named(options["workspace"]) or run else repository_here()
    options["workspace"] = named(options["workspace"]) or repository
    chat = _Chat(options, run, as_lines)
    chat.greet(is_repository=bool(repository))
    chat.loop(first)


class _Chat:
    def __init__(self, options: dict[str, Any], run: str | None, as_lines: bool) -> None:
        self._options, self._as_lines = options, as_lines
        self._driver = driver = Driver(as_lines, ChatTerminal)
        self._screen = driver.screen
        driver.prompt.takes_over, driver.takes_over = self._interrupt_with, self._typed_meanwhile
        callbacks = driver.callbacks(options["continuous"])
        callbacks["on_event"] = self._listen
        self._talk = Conversation(run, **callbacks, **options)
        self._model: str | None = options["model"]
        self._next = ""
        """A command that was typed during a turn."""
        self._is_leaving = False
        self._changes: dict[str, FileChange] = {}
        """Of the turn."""
        self._last = self._talk.result()

    def greet(self, *, is_repository: bool) -> None:
        line, talk = self._screen.line, self._talk
        line(
            f"Working {'on the repository' if is_repository else 'in'} ",
            (str(talk.workspace), "bold"),
        )
        said = ""
        for event in talk.history():
            self._driver.status.recall(event)
            if isinstance(event, ev.RunStarted):
                self._model = self._options["model"] or event.model
            elif isinstance(event, ev.Told) and event.frame == ev.ROOT:
                said = event.task or said
        if self._last:
            line(f"Going on with run {talk.run}. You last said: ", (one_line(said, 200), "dim"))
            line((one_line(self._last.reason, 400), "dim"))
        line(("/help lists the commands, Ctrl-C ends a turn, and Ctrl-D leaves.", "dim"))

    def loop(self, first: str) -> None:
        environment, workspace = load_environment(), self._talk.workspace
        history = MaskedHistory(
            home_of(environment).of_workspace(workspace) / "chat-history", environment
        )
        aids = Aids(history, ChatCompleter(workspace))
        self._next = first
        try:
            with self._leaving_on_signals():
                while not self._is_leaving:
                    self._take_one(aids)
        finally:
            applied = self._talk.close()
        with suppress(OSError):  # The terminal may be gone.
            self._show_applied(applied)
            if self._talk.run:
                self._screen.line(f"To go on: {program()} chat --resume {self._talk.run}")

    def _take_one(self, aids: Aids) -> None:
        # What was being typed as a continuous turn ended.
        aids, self._driver.status.typed = replace(aids, draft=self._driver.status.typed), ""
        try:
            self._screen.line()
            text, self._next = self._next or self._screen.ask("> ", pasted=True, aids=aids), ""
        except KeyboardInterrupt:
            return
        try:
            if text is None:
                self._is_leaving = True
            elif command := command_in(text):
                self._obey(*command)
            elif text:
                self._say(text[1:] if text.startswith("//") and command_in(text[1:]) else text)
        except AutoagentError as error:
            self._screen.line(("Error: ", "bold red"), error.for_terminal())
        except KeyboardInterrupt:
            self._screen.settle()
            self._screen.line("Interrupted.")

    @contextmanager
    def _leaving_on_signals(self) -> Iterator[None]:
        """Ctrl-C ends only a turn. A closed terminal or `kill` ends the conversation."""

        def leave(*_: object) -> None:
            self._is_leaving = True
            raise KeyboardInterrupt

        stops = (signal.SIGTERM, signal.SIGHUP)
        usual = [stop for stop in stops if signal.getsignal(stop) is signal.default_int_handler]
        for stop in usual:
            signal.signal(stop, leave)
        try:
            yield
        finally:
            for stop in usual:
                signal.signal(stop, signal.default_int_handler)

    def _listen(self, event: ev.Event) -> None:
        if isinstance(event, ev.RunStarted):
            self._model, self._changes = event.model, {}
        for change in event.changes if isinstance(event, ev.CallFinished) else ():
            before = self._changes.get(change.path, change).before
            self._changes[change.path] = change.model_copy(update={"before": before})
        self._driver.listen(event)

    def _interrupt_with(self, text: str) -> bool:
        """A command that is typed during a turn ends the turn, and is then obeyed."""
        if not (command := command_in(text.strip())) or command[0] not in COMMANDS:
            return False
        if command[0] in ("/help", "/cost", "/diff"):  # These can be answered meanwhile.
            try:
                self._obey(*command)
            except AutoagentError as error:
                self._screen.line(error.for_terminal())
        else:
            self._next = text.strip()
            raise Halt("stopped", "You stopped the turn.")
        return True

    def _typed_meanwhile(self, text: str) -> bool:
        try:
            return self._interrupt_with(text)
        except Halt:
            self._talk.cancel()
            return True

    def _say(self, text: str) -> None:
        found, missing = mentions(text, self._talk.workspace)
        if missing and "\n" not in text:
            self._screen.line(
                (f"Not attached, as there is no such file: {listed(missing, 5)}", "yellow")
            )
        workspace = self._talk.workspace
        for name in [name for name in found if is_outside(name, workspace)]:
            if "\n" in text:  # Pasted text may name any file.
                found.remove(name)
            said = "Attached from" if name in found else "In a paste, so not attached from"
            self._screen.line((f"{said} outside the workspace: {name}", "yellow"))
        with self._driver.at_work():
            result = self._talk.say(text, [Attachment(name) for name in found])
        last, self._last = self._last, result
        if self._as_lines:
            return self._driver.summarise(result)
        own = _of_turn(result, last, self._changes)
        return print_turn(self._screen, own, self._driver.cure, self._talk.processes)

    def _obey(self, name: str, rest: str) -> None:
        talk, line = self._talk, self._screen.line
        match name, rest:
            case "/help", _:
                for command, (usage, about) in COMMANDS.items():
                    line((f"{command} {usage}".ljust(18), "bold"), about, hang=18)
                line(_KEYS)
            case "/exit", "":
                self._is_leaving = True
            case "/diff" | "/cost" | "/detach", _ if not talk.run:
                line("Nothing has been said yet.")
            case "/diff", _:
                with self._driver.aside_from_lines():
                    diff_run(talk.run, talk.workspace, False, _words(rest), True)
            case "/undo", "" | "--force":
                print_undone_turn(self._screen, talk.undo(force=bool(rest)))
                self._last = talk.result()
            case "/cost", "" if result := talk.result():
                used, steps = result.usage, count_of(result.steps, "step")
                line(
                    f"{cost_text(result.cost_usd).capitalize()} in {steps}: "
                    f"{used.input_tokens:,} tokens in, {used.cached_tokens:,} of them cached, "
                    f"and {used.output_tokens:,} out."
                )
            case "/model", "":
                model = self._model or "chosen at the first turn"
                line(f"The model is {model}. /model NAME changes it.")
            case "/model", _:
                self._model, self._options["model"] = talk.set_model(rest), rest
                line(f"The model is now {self._model}.")
            case "/apply", "":
                self._show_applied(talk.apply())
            case "/detach", _:
                self._detach(rest)
            case _ if name in COMMANDS:
                raise UsageError(f"Use it as: {name} {COMMANDS[name][0]}".strip())
            case _:
                raise UsageError(
                    f"There is no {name}.{did_you_mean(name, COMMANDS)} /help lists all."
                )

    def _show_applied(self, done: Application | None) -> None:
        for text in done.notices if done else ():
            self._screen.line((text, "yellow"))
        if done and done.event:
            print_application(self._screen, done.event, done.result)
        elif (result := self._talk.result()) and result.is_waiting:
            self._screen.line(f"The work waits for: {program()} apply {result.run}")

    def _detach(self, text: str) -> None:
        """As `resume --overnight --detach`. If that cannot start, the conversation goes on."""
        talk, result = self._talk, self._talk.result()
        assert result is not None
        message = render("conversation.detached", text=text)
        if "\0" in message or len(message.encode(errors="replace")) > _MOST_DETACHED_BYTES:
            raise UsageError("That is too long for /detach. Say it first, and then detach.")
        # The night's money comes on top of the day's. All else that was given stands.
        options: dict[str, Any] = {
            "max_cost": round(OVERNIGHT["max_cost"] + (result.cost_usd or 0), 2)
        }
        options |= {n: v for n, v in self._options.items() if v is not None}
        flags = ["--overnight", "--detach", "--message", message, *_flags(options)]
        if stopped := talk.processes:
            self._screen.line(f"These end with the conversation: {listed(stopped, 5)}")
        talk.release()
        self._screen.stream.flush()
        command = [sys.executable, "-P", "-m", "autoagent", "resume", result.run, *flags]
        code = subprocess.call([*command, *["--json"] * self._as_lines], stdin=subprocess.DEVNULL)
        if code == 0:
            raise typer.Exit


def _flags(options: dict[str, Any]) -> Iterator[str]:
    """For the options that a resume takes, apart from whether to ask."""
    for name, value in options.items():
        setting = SETTINGS[name]
        if setting.on_resume == "fixed" or name in ("continuous", "overnight"):
            continue
        if isinstance(value, bool):
            yield from setting.flags[:1] if value else setting.flags[1:2]
        else:
            values = value if isinstance(value, list | tuple) else [value]
            yield from (f"{Option(name)}={each}" for each in values)


def _words(text: str) -> list[str]:
    try:
        return [word.removeprefix("@") for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"Cannot read the paths: {error}.") from None


def _of_turn(result: Result, last: Result | None, changes: dict[str, FileChange]) -> Result:
    """Without what earlier turns did, and what their summaries said."""
    states = {
        path: (change.before, change.after)
        for path, change in sorted(changes.items())
        if change.before != change.after and ".git" not in Path(path).parts
    }
    files = [path for path, (_, new) in states.items() if new and new.kind != "folder"]
    deleted = [
        path for path, (old, new) in states.items() if old and old.kind != "folder" and not new
    ]
    news: dict[str, Any] = {
        name: [each for each in getattr(result, name) if each not in getattr(last, name, ())]
        for name in ("doubts", "commits", "assumptions", "refused_hosts", "claims")
    }
    created = [path for path in files if not states[path][0]]
    return replace(result, files=files, deleted=deleted, created=created, **news)
