"""A program under its supervisor, as the agent sees it: its output, and how it ended."""

import marshal
import os
import select
import signal
import socket
import termios
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from autoagent.core.decoding import from_system
from autoagent.sandbox import limits
from autoagent.sandbox.server import Server
from autoagent.sandbox.transcript import Transcript

Checkpoint = Callable[[], None]
LEFTOVER_NOTICE = "[Processes left in the background were stopped.]\n"
_ASK_TO_END, _END = b"t", b"."
_TICK_SECONDS = 0.05
_SUPERVISOR_SECONDS = 10
_CHUNK = 1 << 16
_TERMINAL_SIZE = (50, 200)


class StoppedError(Exception):
    """The program passed a limit. The message is a clause that says which."""


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    names: Mapping[str, str] = field(default_factory=dict)
    """As `Transcript` takes them."""
    channel: socket.socket | None = None
    """It becomes the standard input."""
    terminal: bool = False
    lingers: bool = False
    """What it leaves in the background runs on."""
    outlives: bool = False
    """That runs on even after the agent has gone."""
    only_reads: bytes = b""
    """The filter that holds it to reading, if any."""


@dataclass(frozen=True)
class Result:
    output: str
    failure: str | None
    """A clause such as "exited with code 2"; `None` after a clean exit."""
    exit_code: int | None = None
    """`None` if it was stopped."""
    timed_out: bool = False


class Timer:
    """A time limit that runs only while the agent waits for the code."""

    def __init__(self, seconds: float, checkpoint: Checkpoint) -> None:
        self._seconds = self._left = seconds
        self._checkpoint = checkpoint

    @property
    def has_run_out(self) -> bool:
        return self._left <= 0

    def wait(self, poll: "select.poll") -> set[int]:
        self._checkpoint()
        if self.has_run_out:
            raise StoppedError(f"was stopped at its time limit of {self._seconds:g} s")
        start = time.monotonic()
        ready = poll.poll(min(self._left, _TICK_SECONDS) * 1000)
        self._left -= time.monotonic() - start
        return {descriptor for descriptor, _ in ready}


class Process:
    def __init__(self, server: Server, program: Program) -> None:
        self.program = program
        self._reports: dict[str, str] = {}
        self._lock = threading.Lock()
        with ExitStack() as theirs:
            self._control, far_end = socket.socketpair()
            theirs.enter_context(far_end)
            self._output, writer = os.openpty() if program.terminal else os.pipe()
            theirs.callback(os.close, writer)
            os.set_blocking(self._output, False)
            if program.terminal:
                termios.tcsetwinsize(writer, _TERMINAL_SIZE)
                source = writer
            else:
                source = (program.channel or theirs.enter_context(open(os.devnull))).fileno()
            # A server or supervisor that has died is reported as any other end.
            with suppress(OSError):
                server.start([far_end.fileno(), source, writer, self._output])
        request = {
            "argv": [os.fsencode(word) for word in (*server.around_program, *program.argv)],
            "environment": {name: from_system(value) for name, value in program.variables.items()},
            "folder": from_system(str(program.folder)),
            "terminal": program.terminal,
            "outlives": program.outlives,
            "only_reads": program.only_reads,
            "reports_children": program.channel is not None,
            "memory": limits.MEMORY_BYTES,
            "processes": limits.PROCESSES,
            "leftover_notice": None if program.lingers else LEFTOVER_NOTICE,
        }
        with suppress(OSError):
            data = marshal.dumps(request)
            self._control.sendall(len(data).to_bytes(4) + data)

    def transcript(self) -> Transcript:
        return Transcript(self.program.names)

    def poll(self) -> "select.poll":
        """Wakes when there is output, or the program has ended."""
        poll = select.poll()
        poll.register(self._output, select.POLLIN)
        poll.register(self._control, select.POLLIN)
        return poll

    def read(self) -> bytes:
        """The output that is waiting, a pipe's worth at most."""
        with suppress(OSError):
            return os.read(self._output, _CHUNK * 16)
        return b""

    def read_into(self, transcript: Transcript) -> None:
        transcript.add(self.read())
        if transcript.size > limits.OUTPUT_BYTES:
            raise StoppedError(f"was stopped for printing over {limits.OUTPUT_BYTES:,} bytes")

    def type(self, keys: bytes) -> int:
        """Type on its terminal. Returns how many bytes were taken."""
        with suppress(OSError):
            return os.write(self._output, keys)
        return 0

    @property
    def reads_lines(self) -> bool:
        """Its terminal collects whole lines, and drops what does not fit in one."""
        return bool(termios.tcgetattr(self._output)[3] & termios.ICANON)

    def has_ended(self, wait_seconds: float = 0) -> bool:
        """Whether the program, and all that it started, has."""
        deadline = time.monotonic() + wait_seconds
        with self._lock:
            while "ended" not in self._reports:
                poll = select.poll()
                poll.register(self._control, select.POLLIN)
                if not poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                    return False
                lines = ""
                with suppress(OSError):
                    lines = self._control.recv(_CHUNK).decode()
                for line in lines.splitlines() or ["ended"]:
                    word, _, value = line.partition(" ")
                    self._reports[word] = value
        return True

    @property
    def lingers(self) -> bool:
        """The program has exited, and what it started runs on."""
        return not self.has_ended() and "lingers" in self._reports

    @property
    def works_unseen(self) -> bool:
        """It, or a child, may be changing files while no command runs."""
        if self.has_ended():
            return False
        return self.program.terminal or self.lingers or self._reports.get("children") == "1"

    @property
    def needed_more(self) -> bool:
        """It was held to reading, and was ended for wanting more."""
        return "needs_more" in self._reports

    @property
    def pid(self) -> str:
        return self._reports.get("pid", "")

    @property
    def _ending(self) -> str:
        return self._reports.get("ended", self._reports.get("lingers", ""))

    @property
    def exit_code(self) -> int | None:
        return int(self._ending) if self._ending.isdigit() else None

    @property
    def failure(self) -> str | None:
        """How a program that has ended went wrong, if it did."""
        ending = self._ending
        if ending == "memory":
            return f"was stopped for using over {limits.MEMORY_BYTES // 2**20:,} MB of memory"
        if ending == "processes":
            return f"was stopped for running over {limits.PROCESSES} processes at once"
        if not ending.isdigit():
            return "was stopped"
        with suppress(ValueError):
            return f"exited with code {ending} ({signal.Signals(int(ending) - 128).name})"
        return f"exited with code {ending}" if int(ending) else None

    def finish(self, timer: Timer) -> Result:
        """Wait for the program's end, and clean up unless it `lingers`."""
        transcript, poll = self.transcript(), self.poll()
        with ExitStack() as cleanup:
            cleanup.callback(self.close)
            try:
                while not (self.has_ended() or self.lingers):
                    timer.wait(poll)
                    self.read_into(transcript)
                self.read_into(transcript)
            except StoppedError as stop:
                return Result(transcript.text(), str(stop), timed_out=timer.has_run_out)
            if self.lingers:
                cleanup.pop_all()
            return Result(transcript.text(), self.failure, self.exit_code)

    def stop(self, grace_seconds: float = 0) -> None:
        """End the program and all that it started. Any thread may call this."""
        for word, seconds in ((_ASK_TO_END, grace_seconds), (_END, _SUPERVISOR_SECONDS)):
            if seconds and not self.has_ended():
                with suppress(OSError):
                    self._control.send(word)
                self.has_ended(seconds)

    def close(self) -> None:
        self.stop()
        self.release()

    def release(self) -> None:
        """Let go of it. Unless it `outlives`, its supervisor then ends it."""
        with self._lock:
            self._reports.setdefault("ended", "")
            if self._control.fileno() >= 0:
                self._control.close()
                os.close(self._output)
