"""The kernel's end of its line to the agent: one JSON message a line."""

import json
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]


class CommandError(Exception):
    """A command failed or was refused."""


class Channel:
    def __init__(self, handle: Callable[[Message], Message], largest: int) -> None:
        self._handle, self._largest = handle, largest
        self._pid = os.getpid()
        # Moved off standard input, where `input()` or a child process would read from it.
        self._reader = open(os.dup(0), "rb")  # noqa: SIM115
        self._writer = open(os.dup(0), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # Held by the thread whose turn it is to talk. Free only while a cell runs.
        self._turn = threading.Lock()

    def serve_forever(self) -> None:
        with self._turn:
            self._serve()

    def request(self, **message: object) -> Any:
        """Ask the agent for something, and serve it until it replies."""
        if os.getpid() != self._pid:
            raise CommandError("Commands cannot be called from a child process. Use threads.")
        data = to_json(message).encode(errors="replace")
        if len(data) > self._largest:
            raise CommandError(
                f"The arguments take {len(data):,} bytes, over the limit of {self._largest:,}. "
                "Write large data to a file with open()."
            )
        with self._turn:
            self._send(data)
            reply = self._serve()
        if reply["error"] is not None:
            raise CommandError(reply["error"])
        return reply["value"]

    def _serve(self) -> Message:
        while line := self._reader.readline():
            message: Message = json.loads(line)
            if message["op"] == "reply":
                return message
            self._turn.release()
            done = self._handle(message)
            if os.getpid() != self._pid:  # The cell forked, and this is the copy.
                break
            self._turn.acquire()
            self._send(to_json({"op": "done", **done}).encode(errors="replace"))
        os._exit(0)

    def _send(self, data: bytes) -> None:
        for stream in (sys.stdout, sys.stderr):
            try:  # noqa: SIM105 (code may have closed or replaced it)
                stream.flush()
            except Exception:
                pass
        self._writer.write(data + b"\n")
        self._writer.flush()


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"A value of type {type(value).__name__} cannot be sent as JSON.")
