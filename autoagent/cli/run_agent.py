"""Driving an `Agent` from the command line: its input, its output and its exit code."""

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
from autoagent.cli.goals import gather_goals
from autoagent.cli.output import print_json, print_summary
from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import Event, Notice, Progress, RunStarted
from autoagent.core.records import Usage
from autoagent.journal.runs import find_run
from autoagent.journal.store import Journal
from autoagent.ui.approval import Prompt
from autoagent.ui.screen import Screen
from autoagent.ui.terminal import Terminal


def start(options: dict[str, Any]) -> None:
    terminal = _terminal(options)
    options["continuous"] = bool(options["continuous"])
    gather_goals(options, terminal.screen)
    _drive(options, terminal, lambda agent: agent().run())


def go_on(options: dict[str, Any]) -> None:
    terminal = _terminal(options)
    run, message = options.pop("run"), options.pop("message")
    folder = find_run(home_of(load_environment()), run, options["workspace"].resolve())

    def resume(agent: partial[Agent]) -> Result:
        stored = None
        with Journal(folder) as journal:
            for _, event, _ in journal.history():
                terminal.recall(event)
                if isinstance(event, RunStarted):
                    stored = event.settings.continuous
        continuous = stored if options["continuous"] is None else options["continuous"]
        return agent(continuous=continuous).resume(folder.name, message=message)

    _drive(options, terminal, resume)


def _terminal(options: dict[str, Any]) -> Terminal:
    return Terminal(Screen(sys.stderr if options["json"] else sys.stdout))


def _drive(
    options: dict[str, Any], terminal: Terminal, go: Callable[[partial[Agent]], Result]
) -> None:
    as_lines, stdout = options.pop("json"), sys.stdout
    asking = False

    def listener(event: Event) -> None:
        nonlocal asking
        if isinstance(event, RunStarted):
            asking = not event.settings.continuous
            gc_tuning.release()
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
            failed = Result("", "failed", str(error), 0, [], Usage(), 0, Path(options["workspace"]))
            print_json({**as_json(failed), "run": None})
        raise
    finally:
        terminal.screen.settle()
    if as_lines:
        print_json(as_json(result))
        if result.status == "failed":
            terminal.screen.line(result.reason)
    else:
        print_summary(terminal.screen, result)
    raise typer.Exit(exit_code(result))
