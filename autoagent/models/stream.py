"""Reading a chat completion, streamed or whole, in shapes that the openai package would reject."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from autoagent.core.model import Completion, TransientError
from autoagent.core.records import Usage
from autoagent.models.faults import URL_CURE

MAX_REPLY_CHARACTERS = 2_000_000


class ErrorInStream(Exception):
    def __init__(self, body: object) -> None:
        self.body = body


class Reader:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._size = 0
        self._finish: str | None = None
        self._usage: Usage | None = None
        self._done = False
        self.events = 0

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def read(self, chunks: Iterable[bytes], on_chunk: Callable[[], None]) -> Completion:
        pending = b""
        other = bytearray()  # What is not an event: the body, if the server did not stream.
        for chunk in chunks:
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                self._line(line, other)
            on_chunk()
            if self._size + len(pending) + len(other) > MAX_REPLY_CHARACTERS:
                return Completion(self.text, "length", None)
        self._line(pending, other)
        if not self.events:
            self._whole(bytes(other))
        if not self._done and self._finish is None:
            raise TransientError("The reply was cut off on its way.", partial=self.text)
        if not self.text.strip() and self._finish not in ("length", "content_filter"):
            raise TransientError("The server sent an empty reply.", usage=self._usage)
        return Completion(self.text, self._finish, self._usage)

    def _line(self, line: bytes, other: bytearray) -> None:
        if line.startswith(b"error:"):  # How older llama.cpp servers fail inside a stream.
            raise ErrorInStream(line[6:].decode(errors="replace"))
        if not line.startswith(b"data:"):
            other += b"" if line.startswith(b":") else line + b"\n"
            return
        self.events += 1
        if (data := line[5:].strip()) == b"[DONE]":
            self._done = True
        elif data:
            try:
                self._take(json.loads(data), "delta")
            except (ValueError, RecursionError):
                # Skipping a piece could silently change an argument.
                raise TransientError("The reply came garbled.", partial=self.text) from None

    def _whole(self, body: bytes) -> None:
        try:
            self._take(json.loads(body), "message")
        except (ValueError, RecursionError):
            if not body.strip():
                raise TransientError("The server sent an empty reply.") from None
            kind = (
                "an HTML page" if body.lstrip().startswith(b"<") else "something that is not JSON"
            )
            raise TransientError(f"The server answered with {kind}.", URL_CURE) from None
        self._done = True

    def _take(self, payload: object, key: str) -> None:
        payload = _mapping(payload)
        if payload.get("error"):
            raise ErrorInStream(payload)
        if usage := _mapping(payload.get("usage")):
            self._usage = _usage(usage)
        choices = payload.get("choices")
        choice = _mapping(choices[0] if isinstance(choices, list) and choices else None)
        message = _mapping(choice.get(key))
        if isinstance(text := message.get("content") or message.get("refusal"), str):
            self._parts.append(text)
            self._size += len(text)
        if reason := choice.get("finish_reason"):
            self._finish = str(reason)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _usage(reported: dict[str, Any]) -> Usage | None:
    def count(value: object) -> int:
        return max(value, 0) if isinstance(value, int) else 0

    read = count(reported.get("prompt_tokens"))
    cached = count(_mapping(reported.get("prompt_tokens_details")).get("cached_tokens"))
    written = count(reported.get("completion_tokens"))
    usage = Usage(input_tokens=read, cached_tokens=min(cached, read), output_tokens=written)
    return usage if read else None
