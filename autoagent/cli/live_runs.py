"""Talking to a run from another process, and following its journal."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer

from autoagent.cli.output import print_json, program
from autoagent.cli.past_runs import run_to_read
from autoagent.cli.summary import print_summary
from autoagent.config.sources import home_of, load_environment
from autoagent.core.decoding import decode
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import Event, RunStarted
from autoagent.engine.state import RunState
from autoagent.journal.runs import folders_in, is_running
from autoagent.journal.store import Journal
from autoagent.runs.inbox import Inbox
from autoagent.runs.result import as_json, exit_code, result_of
from autoagent.ui import keyboard
from autoagent.ui.screen import Screen
from autoagent.ui.status import Status
from autoagent.ui.terminal import Terminal

DELIVERY_SECONDS = 2.0
STOP_SECONDS = 30.0
_POLL_SECONDS = 0.1
_EVENTS_SHOWN_AGAIN = 15


def run_at_work(run: str | None, workspace: Path) -> Path:
    """The named run; else the one at work in the workspace; else its newest."""
    home = home_of(load_environment())
    newest = run_to_read(home, run, workspace)
    folders = [newest] if run else sorted(folders_in(newest.parent))
    if len(at_work := list(filter(is_running, folders))) > 1:
        names = ", ".join(folder.name for folder in at_work)
        raise UsageError(f"Several runs are at work here. Name one of: {names}.")
    return at_work[0] if at_work else newest


def send(folder: Path, text: str) -> None:
    inbox, screen = Inbox(folder), Screen()
    message = inbox.send(text, load_environment())
    _wait(lambda: message not in inbox.waiting() or not is_running(folder), DELIVERY_SECONDS)
    is_at_work = is_running(folder)
    if message not in inbox.waiting():
        screen.line(f"Run {folder.name} has the message.")
    elif is_at_work:
        screen.line(
            f"Run {folder.name} is busy, and reads the message before its next step. If it is "
            "stopped first, its summary says so, and `resume` passes the message on."
        )
    else:
        raise AutoagentError(
            f"Run {folder.name} ended before it read the message. "
            f"To pass it on: {program()} resume {folder.name}"
        )


def halt(folder: Path) -> None:
    if not is_running(folder):
        raise AutoagentError(f"Run {folder.name} is not at work.")
    Inbox(folder).ask_to_stop()
    if not _wait(lambda: not is_running(folder), STOP_SECONDS):
        raise AutoagentError(f"Run {folder.name} is still busy, and will stop as soon as it can.")
    Screen().line(f"Stopped. To go on: {program()} resume {folder.name}")


def follow(folder: Path, as_lines: bool) -> None:
    screen = Screen(sys.stderr if as_lines else sys.stdout)
    status = Status(Terminal(screen))

    def tell(text: str) -> None:
        try:
            Inbox(folder).send(text, load_environment())
        except AutoagentError as error:
            screen.draw(partial(screen.aside, str(error)))

    with Journal(folder) as journal, ExitStack() as closing:
        closing.callback(screen.settle)
        closing.enter_context(keyboard.listening(tell, partial(setattr, status, "typed")))
        if sys.stdin and not sys.stdin.isatty():
            threading.Thread(target=_pipe_to, args=[tell], daemon=True).start()
        position, is_live = 0, True
        try:
            while is_live:
                is_live = is_running(folder)  # Asked first, so that its last events are read too.
                fresh = deque(journal.history(position))
                is_past, position = not position, fresh[-1][0] if fresh else position
                while fresh:
                    event = fresh.popleft()[1]
                    if as_lines:
                        print_json(event.model_dump())
                    elif is_past and len(fresh) >= _EVENTS_SHOWN_AGAIN and not _is_first(event):
                        status.recall(event)
                    else:
                        status(event)
                if is_live:
                    screen.draw(partial(screen.waiting, "Type to talk to it. Ctrl-C leaves."))
                    time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            screen.settle()
            screen.line(f"Left. Run {folder.name} goes on.")
            return
        state = RunState.load(journal)
    if not state.has_begun:
        raise AutoagentError(f"Run {folder.name} has not begun.")
    result = replace(result_of(state), unread=list(Inbox(folder).waiting().values()))
    if as_lines:
        print_json(as_json(result))
    else:
        print_summary(screen, result, state.outcome.cure if state.outcome else None)
    raise typer.Exit(exit_code(result))


def _is_first(event: Event) -> bool:
    return isinstance(event, RunStarted) and not event.resumed


def _pipe_to(tell: Callable[[str], None]) -> None:
    # Unbuffered, since a thread that holds the lock of `sys.stdin` would break the exit.
    with suppress(OSError, ValueError), open(sys.stdin.fileno(), "rb", 0, closefd=False) as pipe:
        for line in filter(bytes.strip, pipe):
            tell(decode(line).text)


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS / 2)
    return condition()
