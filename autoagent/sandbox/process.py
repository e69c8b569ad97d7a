"""A program under its supervisor, as the agent sees it: its output, and how it ended."""

import marshal
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.decoding import decode
from autoagent.sandbox import limits
from autoagent.sandbox.interpreter import guest_program
from autoagent.sandbox.launch import LEFTOVER_NOTICE, Job, Launch

Checkpoint = Callable[[], None]
_TICK_SECONDS = 0.05
_SUPERVISOR_SECONDS = 10
_CHUNK = 1 << 16
_CONTINUING, _LEADING = bytes(range(0x80, 0xC0)), bytes(range(0xC0, 0x100))
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PID_IN_CRASH_REPORT = re.compile(r"^(\S+: line \d+:) +\d+ (?=[A-Z])", re.M)


class StoppedError(Exception):
    """The program passed a limit. The message is a clause that says which."""


class Transcript:
    """What a program printed: all of it, or both ends."""

    def __init__(self, temporary: Path) -> None:
        self._temporary = str(temporary)
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        half = limits.KEPT_OUTPUT_BYTES // 2
        room = half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-half]
        self.size += len(data)

    def text(self) -> str:
        """Free of what differs between identical runs, which would hide a loop."""
        missing = self.size - len(self._head) - len(self._tail)
        # Half a character at a cut would make the whole look like another encoding.
        head = self._head[:-4] + self._head[-4:].rstrip(_CONTINUING).rstrip(_LEADING)
        tail = self._tail.lstrip(_CONTINUING)
        if self.size > limits.OUTPUT_BYTES:
            kept = head + b"\n[...]"
        elif missing:
            kept = head + f"\n[... {missing:,} bytes left out ...]\n".encode() + tail
        else:
            kept = self._head + self._tail
        decoded = decode(bytes(kept))
        text = decoded.note + _COLOURS.sub("", decoded.text).replace("\0", "\ufffd")
        text = text.replace(f"{self._temporary}/tmp", "$TMPDIR")
        text = text.replace(f"{self._temporary}/home", "$HOME")
        return _PID_IN_CRASH_REPORT.sub(r"\1 ", text)


@dataclass(frozen=True)
class Result:
    output: str
    failure: str | None
    """A clause such as "exited with code 2"; `None` after a clean exit."""
    exit_code: int | None = None
    """`None` if it was stopped."""


class Timer:
    """A time limit that runs only while the agent waits for the code."""

    def __init__(self, seconds: float, checkpoint: Checkpoint) -> None:
        self._seconds = self._left = seconds
        self._checkpoint = checkpoint

    def wait(self, poll: "select.poll") -> set[int]:
        self._checkpoint()
        if self._left <= 0:
            raise StoppedError(f"was stopped at its time limit of {self._seconds:g} s")
        start = time.monotonic()
        ready = poll.poll(min(self._left, _TICK_SECONDS) * 1000)
        self._left -= time.monotonic() - start
        return {descriptor for descriptor, _ in ready}


class Process:
    def __init__(
        self,
        job: Job,
        launch: Launch,
        environment: Mapping[str, str],
        channel: socket.socket | None = None,
        after: Callable[[], None] = lambda: None,
    ) -> None:
        """`channel` becomes its standard input. `after` may still read the temporary folder."""
        self.temporary = job.temporary
        self._after = after
        self._ending: str | None = None
        self._control, far_end = socket.socketpair()
        self._output, writer = os.pipe()
        os.set_blocking(self._output, False)
        try:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", *guest_program("supervisor"), str(far_end.fileno())],
                stdin=channel.fileno() if channel else subprocess.DEVNULL,
                stdout=writer,
                stderr=writer,
                pass_fds=[far_end.fileno(), *launch.descriptors],
                cwd="/",
                env={k: v for k, v in environment.items() if k in ("LANG", "LD_LIBRARY_PATH")},
                start_new_session=True,
            )
        except BaseException:
            self._control.close()
            os.close(self._output)
            raise
        finally:
            for descriptor in (far_end.detach(), writer, *launch.descriptors):
                os.close(descriptor)
        request = {
            "argv": [os.fsencode(word) for word in launch.argv],
            "environment": dict(environment),
            "folder": str(job.folder),
            "temporary": str(job.temporary),
            "descriptors": [0, *launch.descriptors],
            "landlock": launch.landlock,
            "memory": limits.MEMORY_BYTES,
            "processes": limits.PROCESSES,
            "leftover_notice": None if launch.reports_leftovers else LEFTOVER_NOTICE,
        }
        with suppress(OSError):  # A supervisor that died at once is reported as any other end.
            self._control.sendall(marshal.dumps(request))

    def poll(self) -> "select.poll":
        """Wakes when there is output, or the program has ended."""
        poll = select.poll()
        poll.register(self._output, select.POLLIN)
        poll.register(self._control, select.POLLIN)
        return poll

    def read_into(self, transcript: Transcript) -> None:
        """Take the output that is waiting, a pipe's worth at most."""
        with suppress(BlockingIOError):
            transcript.add(os.read(self._output, _CHUNK * 16))
        if transcript.size > limits.OUTPUT_BYTES:
            raise StoppedError(f"was stopped for printing over {limits.OUTPUT_BYTES:,} bytes")

    def has_ended(self, wait_seconds: float = 0) -> bool:
        if self._ending is None:
            poll = select.poll()
            poll.register(self._control, select.POLLIN)
            if poll.poll(wait_seconds * 1000):
                self._ending = ""
                with suppress(OSError):
                    self._ending = self._control.recv(_CHUNK).decode().strip()
        return self._ending is not None

    @property
    def exit_code(self) -> int | None:
        return int(self._ending) if self._ending and self._ending.isdigit() else None

    @property
    def failure(self) -> str | None:
        """How a program that has ended went wrong, if it did."""
        ending = self._ending or ""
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
        """Wait for the end, and clean up."""
        transcript, poll = Transcript(self.temporary), self.poll()
        try:
            while not self.has_ended():
                timer.wait(poll)
                self.read_into(transcript)
            self.read_into(transcript)
            return Result(transcript.text(), self.failure, self.exit_code)
        except StoppedError as stop:
            return Result(transcript.text(), str(stop))
        finally:
            self.close()

    def close(self) -> None:
        """End the program and all that it started."""
        if self._control.fileno() < 0:
            return
        with suppress(OSError):
            self._control.send(b".")
        if self.has_ended(_SUPERVISOR_SECONDS) and self._ending:
            self._after()
        self._ending = self._ending or ""
        self._control.close()
        os.close(self._output)
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(_SUPERVISOR_SECONDS)
