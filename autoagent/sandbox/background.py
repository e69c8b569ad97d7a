"""Processes that run on between steps, known to the model by number."""

import re
import sys
import threading
import time

from autoagent.core.errors import CommandError
from autoagent.core.services import Service
from autoagent.core.text import one_line
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import Checkpoint, Process

SETTLE_SECONDS = 5.0
QUIET_SECONDS = 1.0
_PROMPT_SECONDS = 0.2
_GRACE_SECONDS = 2
_TICK_SECONDS = 0.02
_TYPING_SECONDS = 10
_LONGEST_LINE_BYTES = 4_000 if sys.platform == "linux" else 1_000
_PROMPT = re.compile(rb"(?:[>$#%:?)\]]|\.\.\.) (?:\x1b\[[0-9;?]*[A-Za-z])*\Z")


class Background:
    """A thread takes its output as it comes, so that it never waits for the model."""

    def __init__(self, number: int, command_line: str, process: Process, read_only: bool) -> None:
        self.number, self.process, self.read_only = number, process, read_only
        self.title = one_line(command_line, 60)
        self._new = process.transcript()
        self._last = b""
        self._last_time = 0.0
        self._lock = threading.Lock()
        self._is_released = False
        self._reader = threading.Thread(target=self._read, name="background", daemon=True)
        self._reader.start()

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def _read(self) -> None:
        poll = self.process.poll()
        while not self._is_released:
            has_ended = self.process.has_ended()
            if data := self.process.read():
                with self._lock:
                    self._new.add(data)
                    self._last, self._last_time = data[-100:], time.monotonic()
            elif has_ended:
                break
            else:
                poll.poll(100)
        with self._lock:
            self.process.release()

    def type(self, text: str, checkpoint: Checkpoint) -> None:
        """Enter follows, unless the text ends in a control key."""
        if not self.process.program.terminal:
            raise CommandError(
                f"Process {self.number} has no terminal to type on. Start it with background=true."
            )
        text = text.replace("\r\n", "\n") + "\n" * (text[-1:] >= " " or not text)
        keys = text.replace("\n", "\r").encode(errors="replace")
        with self._lock:
            self._last_time = 0.0
            is_too_long = max(map(len, keys.split(b"\r"))) > _LONGEST_LINE_BYTES
            if is_too_long and not self.process.has_ended() and self.process.reads_lines:
                raise CommandError(
                    f"A terminal takes lines of {_LONGEST_LINE_BYTES:,} bytes at most. Use a file."
                )
        deadline = time.monotonic() + _TYPING_SECONDS
        while keys:
            with self._lock:
                if self.process.has_ended():
                    return
                keys = keys[self.process.type(keys) :]
            if keys and time.monotonic() > deadline:
                raise CommandError(
                    f"Process {self.number} did not read the last {len(keys):,} bytes."
                )
            checkpoint()
            self._reader.join(_TICK_SECONDS)

    def wait(self, seconds: float | None, checkpoint: Checkpoint) -> None:
        """Until it ends or shows a new prompt. With no `seconds`, also until it falls quiet."""
        start = time.monotonic()
        while self.is_running and time.monotonic() - start < (
            SETTLE_SECONDS if seconds is None else seconds
        ):
            checkpoint()
            with self._lock:
                has_news = self._new.size and self._last_time
                quiet = time.monotonic() - (self._last_time if has_news else start)
                prompts = has_news and _PROMPT.search(self._last)
            if (prompts and quiet > _PROMPT_SECONDS) or (
                seconds is None and has_news and quiet > QUIET_SECONDS
            ):
                return
            self._reader.join(_TICK_SECONDS)

    def take_output(self) -> str:
        with self._lock:
            new, self._new = self._new, self.process.transcript()
        return new.text(keep_end=True)

    def stop(self) -> None:
        self.process.stop(_GRACE_SECONDS)
        self._reader.join()

    def release(self) -> None:
        if not self.process.program.outlives:
            self.process.stop()
        self._is_released = True
        self._reader.join()


class Processes(Service):
    def __init__(self, sandbox: Sandbox) -> None:
        """Asking for the sandbox has it built first, and so closed last."""
        self._all: list[Background] = []
        self._lock = threading.Lock()

    @property
    def started(self) -> list[Background]:
        return list(self._all)

    @property
    def is_full(self) -> bool:
        return sum(each.is_running for each in self._all) >= limits.BACKGROUND_PROCESSES

    def refuse_if_full(self) -> None:
        if self.is_full:
            raise CommandError(
                f"At most {limits.BACKGROUND_PROCESSES} processes may run in the background. "
                f"Stop one with use_process. {self._running()}"
            )

    def add(self, command_line: str, process: Process, *, read_only: bool) -> Background:
        with self._lock:
            self._all.append(Background(len(self._all) + 1, command_line, process, read_only))
            return self._all[-1]

    def get(self, number: int) -> Background:
        if not 0 < number <= len(self._all):
            raise CommandError(
                f"There is no process {number}; none lasts through a resume. {self._running()}"
            )
        return self._all[number - 1]

    def _running(self) -> str:
        names = [f"{each.number} ({each.title})" for each in self._all if each.is_running]
        hint = "None is running. Start one with execute_shell and background=true."
        return f"Running: {', '.join(names)}." if names else hint

    def close(self) -> None:
        for each in self._all:
            each.release()
