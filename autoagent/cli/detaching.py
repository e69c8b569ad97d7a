"""Going on without a terminal: by choice, or because it has gone."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import typer

from autoagent.core.events import CallStarted, Event, Replied, RunStarted, Thinking

# Long enough to see a refused key or an unknown model.
_GRACE_SECONDS = 0.5


def drop_output() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):  # Not `sys.stdout`, which --json points elsewhere.
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


class Detached:
    """Making one forks. The parent exits once the run has started well, or as the run does."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce, self._run = announce, ""
        self._lock, self.has_left = threading.Lock(), False
        waiting, self._leaving = os.pipe()
        sys.stdout.flush()
        if child := os.fork():
            os.close(self._leaving)
            try:
                has_started = os.read(waiting, 1)
            except KeyboardInterrupt:
                os.kill(child, signal.SIGTERM)
                has_started = b""
            code = 0 if has_started else os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            raise typer.Exit(code if code >= 0 else 1)
        os.close(waiting)
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def see(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._run = event.run
        elif isinstance(event, Replied | CallStarted):
            self._leave()
        elif isinstance(event, Thinking) and not self.has_left:
            (timer := threading.Timer(_GRACE_SECONDS, self._leave)).daemon = True
            timer.start()

    def leave(self, name: str) -> None:
        """For work that has no events, and has started well."""
        self._run = name
        self._leave()

    def stay(self) -> None:
        """The run has ended, so whoever still waits is to hear how."""
        with self._lock:
            self._run = ""

    def _leave(self) -> None:
        with self._lock, suppress(OSError):
            if self._run and not self.has_left:
                self.has_left = True
                self._announce(self._run)
                sys.stdout.flush()
                drop_output()
                os.write(self._leaving, b".")
