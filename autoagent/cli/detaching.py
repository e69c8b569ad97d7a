"""Going on without a terminal: by choice, or because it has gone."""

import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from autoagent.core.events import Event

# Long enough to see a refused key or an unknown model.
_GRACE_SECONDS = 0.5
_LINE_VARIABLE = "_AUTOAGENT_DETACHED_BY"

_line: int | None = None
"""In a process that `detach` started, the socket on which its starter waits."""


class NeedsOwnProcess(Exception):
    """`--detach` was given. The whole command line is to go to `detach`."""


def detach(words: Sequence[str]) -> int:
    """Start `autoagent WORDS --detach` in a session of its own. Any thread may call this.

    It prints to our output until it is under way, and then this returns 0. If it ends before that,
    this returns its exit code. It is a new interpreter, since a fork alone is unsafe with threads
    and on macOS. The words may hold a secret, so they are sent over a socket, where `ps` cannot
    see them.
    """
    import socket
    import subprocess

    sys.stdout.flush()
    line, theirs = socket.socketpair()
    with line:
        with theirs:
            theirs.setblocking(True)
            theirs.set_inheritable(True)
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "autoagent", words[0]],
                env={**os.environ, _LINE_VARIABLE: str(theirs.fileno())},
                close_fds=False,  # A file may be named by its descriptor, as `<(...)` does.
                start_new_session=True,
            )
        try:
            line.setblocking(True)
            line.sendall(json.dumps([words[0], "--detach", *words[1:]]).encode())
            line.shutdown(socket.SHUT_WR)
            if line.recv(1):
                return 0
        except KeyboardInterrupt:
            child.terminate()
        except OSError:
            pass  # It has ended, and said why.
    return code if (code := child.wait()) >= 0 else 1


def received_words() -> list[str] | None:
    """The command line, if `detach` started this process. Call it once, at the start."""
    global _line
    if not (number := os.environ.pop(_LINE_VARIABLE, None)):
        return None
    os.set_inheritable(_line := int(number), False)
    with open(_line, "rb", closefd=False) as sent:
        return list(json.load(sent))


def need_own_process(wanted: bool) -> None:
    """Call this before any input is read, since the new process reads it."""
    if wanted and _line is None:
        raise NeedsOwnProcess


def stay_awake() -> None:
    """An idle Mac goes to sleep within minutes, and a run with it. A closed lid still stops it."""
    if sys.platform == "darwin":
        import subprocess

        with suppress(OSError):
            quiet = subprocess.DEVNULL
            argv = ["/usr/bin/caffeinate", "-i", "-w", str(os.getpid())]
            subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def drop_output() -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):  # Not `sys.stdout`, which --json points elsewhere.
        os.dup2(nowhere, descriptor)
    os.close(nowhere)


class Detached:
    """The new process's side of `detach`: it lets its starter go once the run has started well."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        assert _line is not None
        self._announce, self._run, self._leaving = announce, "", _line
        self._lock, self.has_left = threading.Lock(), False
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        stay_awake()

    def see(self, event: "Event") -> None:
        # Not at the top: every subcommand imports this file, and the events are slow to import.
        from autoagent.core.events import CallStarted, Replied, RunStarted, Thinking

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
