"""Reading a reply, streamed or whole, in whatever shape a server gives it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autoagent.core.model import (
    BlankReplyError,
    Meter,
    NativeCall,
    Reply,
    Request,
    Stop,
    TransientError,
)
from autoagent.core.records import Replay, Usage
from autoagent.models.faults import URL_CURE, ServerError
from autoagent.models.providers.wire import Json

MAX_REPLY_CHARACTERS = 2_000_000
"""Of text, reasoning and arguments together."""
# A stream of one-letter events, each in its envelope, is far larger than what it says.
_MAX_STREAM_BYTES = 200_000_000
_KEEP_ALIVES = ("ping", "keepalive")


class Reader(ABC):
    def __init__(self, request: Request, maker: str, meter: Meter) -> None:
        self.request, self.meter, self._maker = request, meter, maker
        self.stop: Stop | None = None
        self.events = 0
        self._size = 0
        self.held = 0
        """The size of the items that came whole, and not in pieces."""

    @abstractmethod
    def take_event(self, event: Json) -> None: ...

    @abstractmethod
    def take_whole(self, body: Json) -> None:
        """For a server that did not stream."""

    @abstractmethod
    def reply(self, stop: Stop) -> Reply: ...

    def take_done(self) -> None:
        """Only in Chat Completions does `[DONE]` show that the reply is whole."""
        return

    def read(self, chunks: Iterable[bytes], on_chunk: Callable[[], None]) -> Reply:
        try:
            self._read(chunks, on_chunk)
            if self.stop is None:
                raise TransientError("The reply was cut off on its way.")
            reply = self.reply(self.stop)
        except (ValueError, RecursionError, TypeError, KeyError, AttributeError):
            # Skipping a piece could silently change an argument.
            raise TransientError("The reply came garbled.") from None
        # After a tool's result, a model may really have nothing to say, and would say so again.
        is_silent = self.request.tools and self.meter.usage
        if reply.stop == "end" and not (reply.text.strip() or reply.calls or is_silent):
            raise BlankReplyError("The server sent an empty reply.")
        return reply

    def _read(self, chunks: Iterable[bytes], on_chunk: Callable[[], None]) -> None:
        pending, received = b"", 0
        other = bytearray()  # What is not an event: the body, if the server did not stream.
        for chunk in chunks:
            received += len(chunk)
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                self._line(line, other)
            on_chunk()
            size = max(self._size, (len(pending) + len(other) + self.held) // 2)
            if size > MAX_REPLY_CHARACTERS or received > _MAX_STREAM_BYTES:
                self.stop = "length"
                return
        self._line(pending, other)
        if not self.events:
            self._whole(bytes(other))

    def _line(self, line: bytes, other: bytearray) -> None:
        if line.startswith(b"error:"):  # How older llama.cpp servers fail inside a stream.
            raise ServerError(line[6:].decode(errors="replace"))
        if not line.startswith(b"data:"):
            if line.strip() and not line.startswith((b":", b"event:", b"id:")):
                other += line + b"\n"
        elif (data := line[5:].strip()) == b"[DONE]":
            self.events += 1
            self.take_done()
        elif data and (event := mapping(json.loads(data))).get("type") not in _KEEP_ALIVES:
            self.events += 1
            self.take_event(event)

    def _whole(self, body: bytes) -> None:
        try:
            parsed = json.loads(body)
        except (ValueError, RecursionError):
            if not body.strip():
                raise TransientError("The server sent an empty reply.") from None
            is_html = body.lstrip().startswith(b"<")
            kind = "an HTML page" if is_html else "something that is not JSON"
            raise TransientError(f"The server answered with {kind}.", URL_CURE) from None
        self.take_whole(mapping(parsed[0] if isinstance(parsed, list) and parsed else parsed))
        self.stop = self.stop or "end"

    def written(self, piece: object, part: str = "") -> str:
        """Count a piece of the reply towards its limit and its bill. Returns it as text."""
        if not isinstance(piece, str):
            return ""
        if piece:
            self.meter.written.append(piece)
            self.meter.parts.get(part, []).append(piece)
            self._size += len(piece)
        return piece

    def report(self, usage: Usage, stated: Json, *, is_final: bool = True) -> None:
        if usage.input_tokens:
            self.meter.usage, self.meter.is_final = usage, is_final
        cost = stated.get("cost")
        if isinstance(cost, int | float) and 0 <= cost < float("inf"):
            # With the user's own key behind it, OpenRouter's charge is only its fee.
            upstream = mapping(stated.get("cost_details")).get("upstream_inference_cost")
            is_apart = stated.get("is_byok") and isinstance(upstream, int | float)
            self.meter.cost_usd = cost + (upstream if is_apart and upstream else 0)

    def replay(self, items: Sequence[Json], is_opaque: Callable[[Json], bool]) -> Replay:
        opaque = tuple(index for index, item in enumerate(items) if is_opaque(item))
        return Replay(maker=self._maker, items=tuple(items), opaque=opaque)


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def count(reported: Json, *path: str) -> int:
    value: Any = reported
    for key in path:
        value = mapping(value).get(key)
    return max(value, 0) if isinstance(value, int) else 0


def openai_usage(reported: Json, read: str, written: str) -> Usage:
    """Chat Completions and Responses count alike, under other names."""
    tokens = count(reported, read)
    cached = count(reported, f"{read}_details", "cached_tokens")
    cached = min(cached or count(reported, "prompt_cache_hit_tokens"), tokens)
    stated = count(reported, written)
    # Gemini's thinking shows only in the total.
    output = max(stated, count(reported, "total_tokens") - tokens)
    reasoning = count(reported, f"{written}_details", "reasoning_tokens") or output - stated
    stored = count(reported, f"{read}_details", "cache_write_tokens")
    return Usage(
        input_tokens=tokens,
        cached_tokens=cached,
        cache_write_tokens=min(stored, tokens - cached),
        output_tokens=output,
        reasoning_tokens=min(reasoning, output),
    )


def native_call(call_id: object, name: object, arguments: object) -> NativeCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return NativeCall(str(call_id or ""), str(name or ""), text)
