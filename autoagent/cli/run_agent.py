"""Running an `Agent` from the command line: its input, its output and its exit code."""

import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import typer

from autoagent.app.agent import Agent
from autoagent.app.result import Result, as_json, exit_code
from autoagent.cli import gc_tuning
from autoagent.cli.flags import DEFAULT_WORKSPACE, named
from autoagent.cli.goals import gather_goals
from autoagent.cli.output import print_json, print_summary
from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import Event, Notice, Progress, RunEnded, RunStarted
from autoagent.core.records import Usage
from autoagent.journal.runs import find_run
from autoagent.journal.store import Journal
from autoagent.ui.approval import Prompt
from autoagent.ui.screen import Screen
from autoagent.ui.terminal import Terminal


def start(
    options: dict[str, Any], goal_file: Path | None, ai_settings: Path | None, as_lines: bool
) -> None:
    terminal = Terminal(Screen(sys.stderr if as_lines else sys.stdout))
    options["continuous"] = bool(options["continuous"])
    gather_goals(options, goal_file, ai_settings, terminal.screen)
    _drive(options, as_lines, terminal, lambda agent: agent().run())


def go_on(run: str | None, message: str | None, options: dict[str, Any], as_lines: bool) -> None:
    terminal = Terminal(Screen(sys.stderr if as_lines else sys.stdout))
    folder = find_run(home_of(load_environment()), run, options["workspace"].resolve())
    options["workspace"] = named(options["workspace"])

    def resume(agent: partial[Agent]) -> Result:
        stored = None
        with Journal(folder) as journal:
            for _, event, _ in journal.history():
                terminal.recall(event)
                if isinstance(event, RunStarted):
                    stored = event.settings.continuous
        continuous = stored if options["continuous"] is None else options["continuous"]
        return agent(continuous=continuous).resume(folder.name, message=message)

    _drive(options, as_lines, terminal, resume)


def _drive(
    options: dict[str, Any],
    as_lines: bool,
    terminal: Terminal,
    go: Callable[[partial[Agent]], Result],
) -> None:
    stdout, asking, cure = sys.stdout, False, None

    def listener(event: Event) -> None:
        nonlocal asking, cure
        if isinstance(event, RunStarted):
            asking = not event.settings.continuous
            gc_tuning.release()
        elif isinstance(event, RunEnded):
            cure = event.outcome.cure
        if as_lines and event.stored:
            print_json(event.model_dump(), stdout)
        # Whoever approves must see the step, though standard output is taken.
        if not as_lines or asking or isinstance(event, Notice | Progress):
            terminal(event)

    agent = partial(Agent, on_event=listener, approve=Prompt(terminal.screen), **options)
    try:
        # A plugin's `print` must not land among the JSON lines.
        with redirect_stdout(sys.stderr) if as_lines else nullcontext():
            result = go(agent)
    except AutoagentError as error:
        if as_lines and not isinstance(error, UsageError):
            reason, workspace = (
                error.for_terminal(),
                Path(options["workspace"] or DEFAULT_WORKSPACE),
            )
            failed = Result("", "failed", reason, 0, [], Usage(), 0, workspace)
            print_json({**as_json(failed), "run": None})
        raise
    finally:
        terminal.screen.settle()
    if as_lines:
        print_json(as_json(result))
        if result.status == "failed":
            terminal.screen.line(result.reason)
    else:
        print_summary(terminal.screen, result, cure)
    raise typer.Exit(exit_code(result))
