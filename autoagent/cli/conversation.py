"""`chat` at work: the terminal's side of a `Conversation`."""

import re
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import typer

from autoagent.app.conversation import Attachment, Conversation
from autoagent.cli import detaching
from autoagent.cli.changes import print_application
from autoagent.cli.chat_detach import night_words
from autoagent.cli.chat_input import (
    COMMANDS,
    ChatCompleter,
    MaskedHistory,
    command_in,
    is_outside,
    mentions,
)
from autoagent.cli.chat_summary import of_turn, print_turn, print_undone_turn
from autoagent.cli.flags import named
from autoagent.cli.output import program
from autoagent.cli.past_runs import diff_run
from autoagent.cli.run_agent import Driver, repository_here
from autoagent.cli.settings_files import ask_about_servers, from_files
from autoagent.config.sources import home_of, load_environment
from autoagent.core import events as ev
from autoagent.core.errors import AutoagentError, Halt, UsageError, did_you_mean
from autoagent.core.records import FileChange
from autoagent.core.text import count_of, listed, one_line
from autoagent.runs.apply import Application
from autoagent.ui.chat_terminal import ChatTerminal
from autoagent.ui.editor import Aids
from autoagent.ui.plain import cost_text, printable

_KEYS = (
    "@PATH attaches a file, and Tab completes. Alt-Enter adds a line, and Ctrl-C ends a turn. "
    "To send text that starts with /, type // instead."
)


def converse(options: dict[str, Any], run: str | None, as_lines: bool) -> None:
    """`run` is a stored one to go on with. Empty, it is the workspace's newest."""
    first = "\n".join(options.pop("goals") or ())
    ask_about_servers(options)
    # Asks for trust if need be. The conversation then reads the files itself.
    in_files = from_files({**options, "goals": "Each turn has its own."})
    if options["continuous"] is None:
        options["continuous"] = bool(options["overnight"] or in_files.get("continuous"))
    workspace = (options["workspace"] and named(options["workspace"])) or in_files.get("workspace")
    repository = None if workspace or run else repository_here()
    options["workspace"] = workspace or repository
    chat = _Chat(options, in_files, run, as_lines)
    chat.greet(is_repository=bool(repository))
    chat.loop(first)


class _Chat:
    def __init__(
        self, options: dict[str, Any], in_files: dict[str, Any], run: str | None, as_lines: bool
    ) -> None:
        self._options, self._in_files, self._as_lines = options, in_files, as_lines
        self._driver = driver = Driver(as_lines, ChatTerminal)
        self._screen = driver.screen
        driver.prompt.takes_over, driver.takes_over = self._interrupt_with, self._typed_meanwhile
        callbacks = driver.callbacks(options["continuous"])
        callbacks["on_event"] = self._listen
        self._talk = Conversation(run, **callbacks, **options)
        self._model: str | None = options["model"] or in_files.get("model")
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
        aids = Aids(history, ChatCompleter(workspace, self._skills))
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
            elif (command := command_in(text)) and not self._is_skill(command[0]):
                self._obey(*command)
            elif text:
                self._say(text[1:] if text.startswith("//") and command_in(text[1:]) else text)
        except AutoagentError as error:
            self._screen.line(("Error: ", "bold red"), error.for_terminal())
        except KeyboardInterrupt:
            self._screen.settle()
            self._screen.line("Interrupted.")

    def _skills(self) -> dict[str, str]:
        """What each `/name` is about. Where one of our commands has the name, `$name` starts it."""
        found = {}
        with suppress(AutoagentError):  # The first turn will say what is wrong.
            for skill in self._talk.skills():
                found["/" + skill.name.casefold().replace(" ", "-")] = skill.description
        offered = (name for name in sorted(found) if name not in COMMANDS and name.isprintable())
        return {name: printable(one_line(found[name], 70)) for name in offered}

    def _is_skill(self, name: str) -> bool:
        return name not in COMMANDS and name.rstrip(":") in self._skills()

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
        if command[0] in ("/help", "/cost", "/diff", "/open"):  # These need not wait.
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
        self._driver.prompt.end_turn()
        ran = self._talk.processes
        with self._driver.at_work():
            result = self._talk.say(text, [Attachment(name) for name in found])
        last, self._last = self._last, result
        if self._as_lines:
            return self._driver.summarise(result)
        own, running = of_turn(result, last, self._changes), self._talk.processes
        print_turn(self._screen, own, self._driver.cure, running)
        if set(running) - set(ran) and self._talk.has_private_ports:
            self._screen.line(("To reach a server from your browser: /open PORT", "dim"))
        return None

    def _obey(self, name: str, rest: str) -> None:
        talk, line = self._talk, self._screen.line
        match name, rest:
            case "/help", _:
                for command, (usage, about) in COMMANDS.items():
                    line((f"{command} {usage}".ljust(18), "bold"), about, hang=18)
                for command, about in self._skills().items():
                    line((f"{command} ".ljust(18), "bold"), about, hang=18)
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
            case "/open", _ if re.fullmatch(r"[1-9][0-9]{0,4}", rest) and int(rest) < 2**16:
                talk.open_port(int(rest))
                line(f"Go to http://127.0.0.1:{rest}/")
            case "/apply", "":
                self._show_applied(talk.apply())
            case "/detach", _:
                self._detach(rest)
            case _ if name in COMMANDS:
                raise UsageError(f"Use it as: {name} {COMMANDS[name][0]}".strip())
            case _:
                hint = did_you_mean(name, [*COMMANDS, *self._skills()])
                raise UsageError(f"There is no {name}.{hint} /help lists all.")

    def _show_applied(self, done: Application | None) -> None:
        for text in done.notices if done else ():
            self._screen.line((text, "yellow"))
        if done and done.event:
            print_application(self._screen, done.event, done.result)
        elif (result := self._talk.result()) and result.is_waiting:
            self._screen.line(f"The work waits for: {program()} apply {result.run}")

    def _detach(self, text: str) -> None:
        """If the night's run cannot start, the conversation goes on."""
        talk, result = self._talk, self._talk.result()
        assert result is not None
        words = night_words(result, text, self._options, self._in_files)
        if stopped := talk.processes:
            self._screen.line(f"These end with the conversation: {listed(stopped, 5)}")
        talk.release()
        self._screen.stream.flush()
        if detaching.detach([*words, "--json"] if self._as_lines else words) == 0:
            raise typer.Exit


def _words(text: str) -> list[str]:
    try:
        return [word.removeprefix("@") for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"Cannot read the paths: {error}.") from None
