"""Running an `Agent` from the command line: its input, its output and its exit code."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    nullcontext,
    redirect_stdout,
)
from functools import partial
from pathlib import Path
from typing import Any

import typer

from autoagent.app.agent import Agent
from autoagent.cli import gc_tuning
from autoagent.cli.detaching import Detached, drop_output, stay_awake
from autoagent.cli.flags import DEFAULT_WORKSPACE, named
from autoagent.cli.goals import gather_goals
from autoagent.cli.output import print_json, program
from autoagent.cli.settings_files import ask_about_servers, from_files
from autoagent.cli.summary import print_summary
from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import Event, Notice, Progress, RunEnded, RunStarted
from autoagent.core.records import Usage
from autoagent.core.settings import Option
from autoagent.journal.runs import find_run
from autoagent.journal.store import Journal
from autoagent.runs.inbox import Inbox
from autoagent.runs.result import Result, as_json, exit_code
from autoagent.ui import keyboard
from autoagent.ui.approval import Prompt
from autoagent.ui.screen import Screen
from autoagent.ui.status import Status
from autoagent.ui.terminal import Terminal
from autoagent.workspace.git import repository_of


def start(
    options: dict[str, Any],
    goal_file: Path | None,
    ai_settings: Path | None,
    as_lines: bool,
    detach: bool,
) -> None:
    options["continuous"] = _continuous(options, detach)
    ask_about_servers(options)
    in_files = {} if options.get("job") else from_files(options)  # A job's settings come first.
    if options["continuous"] is None:
        options["continuous"] = in_files.get("continuous", False)
    driver = Driver(as_lines)
    is_named = (options["workspace"] and named(options["workspace"])) or "workspace" in in_files
    if not (is_named or options.get("job")) and (top := repository_here()):
        flag = Option("workspace", os.path.relpath(top))
        driver.screen.line(
            (f"It works in ./workspace. To work on this repository, add {flag}", "yellow")
        )
    if goal_file or ai_settings or not in_files.get("goals"):
        gather_goals(options, goal_file, ai_settings, driver.screen)
    driver.detach_if(detach)
    driver.exit(driver.drive(options, lambda agent: agent().run()))


def go_on(
    run: str | None, message: str | None, options: dict[str, Any], as_lines: bool, detach: bool
) -> None:
    folder = find_run(home_of(load_environment()), run, options["workspace"].resolve())
    ask_about_servers(options)
    options |= {
        "workspace": named(options["workspace"]),
        "continuous": _continuous(options, detach),
    }
    driver = Driver(as_lines)
    driver.detach_if(detach)

    def resume(agent: Callable[..., Agent]) -> Result:
        stored = driver.recall(folder)
        # Given `approve`, an agent asks unless it is told not to.
        continuous = stored if options["continuous"] is None else options["continuous"]
        return agent(continuous=continuous).resume(folder.name, message=message)

    driver.exit(driver.drive(options, resume))


def repository_here() -> Path | None:
    """The top of the one that we stand in, unless there is a ./workspace or it cannot be one."""
    if os.path.lexists(DEFAULT_WORKSPACE) or not (repository := repository_of(Path.cwd())):
        return None
    # A home folder under git is no project.
    own = (Path.home(), home_of(load_environment()).root)
    return None if any(p.resolve().is_relative_to(repository.top) for p in own) else repository.top


def _continuous(options: dict[str, Any], detach: bool) -> bool | None:
    given: bool | None = options["continuous"]
    if detach and given is False:
        raise UsageError("A detached run has nobody to ask. Drop --ask or --detach.")
    return True if given is None and (detach or options["overnight"]) else given


class Driver:
    """The terminal's side of a run."""

    def __init__(self, as_lines: bool, terminal: type[Terminal] = Terminal) -> None:
        self._as_lines, self._stdout = as_lines, sys.stdout
        self.screen = Screen(sys.stderr if as_lines else sys.stdout)
        self.status, self.prompt = Status(terminal(self.screen)), Prompt(self.screen)
        self._detached: Detached | None = None
        self._started: RunStarted | None = None
        self.cure: Option | None = None
        self._typing = ExitStack()
        self.takes_over: Callable[[str], bool] = lambda text: False
        """Sees what is typed during a continuous run, and says whether that was meant for it."""

    def detach_if(self, wanted: bool) -> None:
        if wanted:
            self._detached = Detached(self._announce)
            self.screen.is_terminal = False

    def recall(self, folder: Path) -> bool | None:
        """Take in a run's past, and say whether it was continuous."""
        stored = None
        with Journal(folder) as journal:
            for _, event, _ in journal.history():
                self.status.recall(event)
                stored = event.settings.continuous if isinstance(event, RunStarted) else stored
        return stored

    def drive(
        self, options: dict[str, Any], go: Callable[[Callable[..., Agent]], Result]
    ) -> Result:

        def agent(**more: Any) -> Agent:
            given = options | more
            return Agent(**self.callbacks(given["continuous"]), **given)

        try:
            with self.at_work():
                return go(agent)
        except AutoagentError as error:
            if self._as_lines and not isinstance(error, UsageError):
                workspace = Path(options["workspace"] or DEFAULT_WORKSPACE)
                failed = Result("", "failed", error.for_terminal(), 0, [], Usage(), 0, workspace)
                print_json({**as_json(failed), "run": None})
            raise

    def callbacks(self, continuous: bool | None) -> dict[str, Any]:
        return {
            "on_event": self.listen,
            "approve": self.prompt,
            "ask": None if continuous else self._ask,
        }

    @contextmanager
    def at_work(self) -> Iterator[None]:
        self._started = None
        try:
            with self._typing, self.aside_from_lines():
                yield
        finally:
            if self._detached:
                self._detached.stay()
            self._shown(self.screen.settle)

    def aside_from_lines(self) -> AbstractContextManager[object]:
        """What a plugin prints, say, must not get among the JSON lines."""
        return redirect_stdout(sys.stderr) if self._as_lines else nullcontext()

    def summarise(self, result: Result) -> None:
        if not self._as_lines:
            return print_summary(self.screen, result, self.cure)
        print_json(as_json(result))
        return self.screen.line(result.reason) if result.status == "failed" else None

    def exit(self, result: Result) -> None:
        self._shown(partial(self.summarise, result))
        raise typer.Exit(exit_code(result))

    def listen(self, event: Event) -> None:
        if isinstance(event, RunStarted) and self._started is None:
            self._started = event
            gc_tuning.release()
            if event.settings.overnight and not self._detached:
                stay_awake()
            if (
                event.settings.overnight
                and signal.getsignal(signal.SIGHUP) is signal.default_int_handler
            ):
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
            if event.settings.continuous and self.screen.is_terminal:
                typing = partial(setattr, self.status, "typed")
                self._typing.enter_context(keyboard.listening(self._tell, typing))
        elif isinstance(event, RunEnded):
            self.cure = event.outcome.cure
        if self._detached:
            self._detached.see(event)
            if self._detached.has_left or not isinstance(event, Notice | Progress):
                return
        self._shown(partial(self._show, event))

    def _show(self, event: Event) -> None:
        if self._as_lines and event.stored:
            print_json(event.model_dump(), self._stdout)
        # Whoever approves must see the step, though standard output is taken.
        asking = self._started and not self._started.settings.continuous
        if asking or not self._as_lines or isinstance(event, Notice | Progress):
            self.status(event)

    def _shown(self, show: Callable[[], None]) -> None:
        """A continuous run needs no reader, so it outlives a closed terminal or pipe."""
        try:
            show()
        except (OSError, SystemExit):  # rich exits at a broken pipe.
            if not (self._started and self._started.settings.continuous):
                raise
            drop_output()
            self.screen.is_terminal = False

    def _announce(self, run: str) -> None:
        if self._as_lines:
            return print_json({"type": "detached", "run": run, "pid": os.getpid()}, self._stdout)
        self.screen.line(f"Run {run} goes on in the background.")
        return self.screen.line(f"To follow it: {program()} attach {run}")

    def _inbox(self) -> Inbox:
        assert self._started is not None
        return Inbox(find_run(home_of(load_environment()), self._started.run, Path()))

    def _tell(self, text: str) -> None:
        if self.takes_over(text):
            return
        said = "Sent. The model reads it before its next step."
        try:
            self._inbox().send(text, load_environment())
        except AutoagentError as error:
            said = str(error)
        self.screen.draw(partial(self.screen.aside, said))

    def _ask(self, question: str, default: str) -> str | None:
        """The answer comes from the keyboard, or from `tell`."""
        from autoagent.ui.editor import Aids

        inbox, earlier = self._inbox(), self._inbox().waiting()

        def told() -> str | None:
            for message, text in inbox.waiting().items():
                if message not in earlier:
                    inbox.remove(message)
                    return text
            return None

        with self.screen.question():
            self.screen.line((question, "bold"))
            while True:
                answer = self.screen.ask(
                    f"Your answer [{default}]: ", aids=Aids(from_elsewhere=told)
                )
                if not (answer and self.prompt.takes_over(answer)):
                    return answer
