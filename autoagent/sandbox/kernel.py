"""The agent's end of a kernel. Code can write anything to this line, so none of it is trusted."""

import json
import select
import socket
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from autoagent.core.records import Record
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.interpreter import guest_program
from autoagent.sandbox.process import StoppedError, Timer
from autoagent.sandbox.transcript import Transcript

_CHUNK = 1 << 20


class Done(Record):
    op: Literal["done"]
    value: str | None = None
    """The last expression, as text."""
    error: str | None = None
    names: list[str] = Field(default_factory=list)
    """The variables that the cell set."""


class CallCommand(Record):
    op: Literal["call"]
    name: str
    args: list[Any]
    kwargs: dict[str, Any]


class RunSubtask(Record):
    op: Literal["run"]
    task: str
    answer_schema: str | None
    object_type: str | None
    """The type's name, when only `agent.finish` can give such a value."""


class MapSubtasks(Record):
    op: Literal["map"]
    tasks: list[str]
    files: list[str] | None = None
    answer_schema: str | None


class Finish(Record):
    op: Literal["finish"]
    answer: str
    handed_over: bool
    """The caller waits in this kernel, and has the object itself."""


Request = CallCommand | RunSubtask | MapSubtasks | Finish


@cache
def _messages() -> TypeAdapter[Done | Request]:
    return TypeAdapter(Annotated[Done | Request, Field(discriminator="op")])


class Kernel:
    """`exchange` raises `StoppedError` when the kernel cannot go on; the caller closes it."""

    def __init__(self, sandbox: Sandbox, *, read_only: bool) -> None:
        argv = [str(sandbox.python), "-P", *guest_program("kernel"), str(limits.MESSAGE_BYTES)]
        self._socket, far_end = socket.socketpair()
        try:
            self._process = sandbox.start(argv, channel=far_end, read_only=read_only)
        except BaseException:
            self._socket.close()
            raise
        finally:
            far_end.close()
        self._socket.setblocking(False)
        self._received = bytearray()
        self.offered: object = None
        """The commands that it has functions for."""
        self.cells = 0
        """How many cells are running or waiting."""
        self.subtasks = 0
        """How many of them wait in `agent.run`."""

    @property
    def is_alive(self) -> bool:
        return not self._process.has_ended()

    def transcript(self) -> Transcript:
        return self._process.transcript()

    def exchange(self, message: bytes, timer: Timer, transcript: Transcript) -> Done | Request:
        """Send one message, and wait for the next, collecting what is printed meanwhile."""
        if self._socket.fileno() < 0:
            raise StoppedError("lost its kernel while it waited")
        unsent, searched = memoryview(message + b"\n"), 0
        poll, line = self._process.poll(), self._socket.fileno()
        is_open = True
        while unsent or (end := self._received.find(b"\n", searched)) < 0:
            searched = 0 if unsent else len(self._received)
            if len(self._received) > limits.MESSAGE_BYTES:
                raise StoppedError(f"sent a message of over {limits.MESSAGE_BYTES:,} bytes")
            if is_open:
                poll.register(line, select.POLLIN | (select.POLLOUT if unsent else 0))
            ready = timer.wait(poll)
            has_ended = self._process.has_ended()
            self._process.read_into(transcript)
            if has_ended:
                failure = self._process.failure or "exited with code 0"
                was_stopped = self._process.exit_code is None
                raise StoppedError(
                    failure if was_stopped else f"ended its interpreter, which {failure}"
                )
            if line in ready:
                try:
                    with suppress(BlockingIOError):
                        unsent = unsent[self._socket.send(unsent) :] if unsent else unsent
                    with suppress(BlockingIOError):
                        self._received += (data := self._socket.recv(_CHUNK))
                        is_open = bool(data)
                except OSError:
                    is_open = False
                if not is_open:  # Its supervisor will say why.
                    poll.unregister(line)
        data = bytes(self._received[:end])
        del self._received[: end + 1]
        self._process.read_into(transcript)
        try:
            return _messages().validate_json(data)
        except ValidationError:
            raise StoppedError("sent the agent a message that it cannot read") from None

    def close(self) -> None:
        self._process.close()
        self._socket.close()


def encode(**message: object) -> bytes:
    return json.dumps(message, ensure_ascii=False).encode(errors="replace")
