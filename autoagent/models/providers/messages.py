"""Anthropic's Messages API."""

import json
import re
from contextlib import suppress

from autoagent.core.commands import Image
from autoagent.core.errors import UnusableReplyError
from autoagent.core.model import Meter, ModelTurn, Reply, Request, Stop, UserTurn
from autoagent.core.records import Usage
from autoagent.models.faults import ServerError
from autoagent.models.providers.arguments import joined
from autoagent.models.providers.stream import (
    Reader,
    count,
    mapping,
    mappings,
    native_call,
)
from autoagent.models.providers.wire import CACHED, Json, Target, Wire, base64_of
from autoagent.models.replies.native import read_arguments

# The limit is required, and covers thinking.
DEFAULT_REPLY_TOKENS = 32_000
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_BEFORE_CLAUDE_5 = re.compile(r"claude-([a-z]+-)?[34](?!\d)")
# The server looks for an earlier cache entry only this many blocks back from a mark.
_LOOK_BACK = 20
_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "tool_use": "end",
    "stop_sequence": "end",
    "pause_turn": "end",
    "refusal": "refusal",
    "schema_enforcement_failed": "invalid",
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")
_PARTS = {"text": "said", "thinking": "reasoning"}


def encode(target: Target, request: Request) -> Wire:
    """A reply's schema is not sent: the server allows far fewer alternatives than it has."""
    limit = request.max_tokens or min(DEFAULT_REPLY_TOKENS, target.context_tokens // 2)
    body = {"model": target.model, "max_tokens": limit}
    wire = Wire("/messages", request, body, {"anthropic-version": "2023-06-01"})
    messages: list[Json] = [
        {"role": "assistant", "content": _assistant(wire, turn)}
        if isinstance(turn, ModelTurn)
        else {"role": "user", "content": _user(wire, turn)}
        for turn in request.turns
    ]
    system = _texts(request.system)
    if request.system and wire.uses("cache_control"):  # A lone question is never asked again.
        wire.body["cache_control"] = system[0]["cache_control"] = CACHED
        if len(messages) > 2 and sum(len(m["content"]) for m in messages[-2:]) >= _LOOK_BACK:
            messages[-3]["content"][-1]["cache_control"] = CACHED

    thinks_by_default = not _BEFORE_CLAUDE_5.search(target.model)
    # The narrower features come first, as a refusal of one names `thinking` too.
    if (thinks_by_default or request.reasoning_effort) and "thinking" not in request.refused:
        thinking: Json = {"type": "adaptive"}
        # Compaction and resume edit what an earlier thinking block is tied to.
        if thinks_by_default and wire.uses("block_binding"):
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
            wire.headers["anthropic-beta"] = _BINDING_BETA
        if wire.uses("display"):
            thinking["display"] = "summarized"
        wire.option("thinking", thinking)
    else:
        wire.option("temperature", request.temperature)
    if request.reasoning_effort and wire.uses("reasoning_effort"):
        wire.body["output_config"] = {"effort": request.reasoning_effort}
    wire.option("stream", True)
    if request.tools:
        wire.body["tools"] = [
            {"name": name, "description": description, "input_schema": parameters}
            for name, description, parameters in request.tools
        ]
    wire.body |= ({"system": system} if system else {}) | {"messages": messages}
    return wire


def _assistant(wire: Wire, turn: ModelTurn) -> list[Json]:
    return list(wire.replayed(turn)) or _texts(turn.text) + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}
        for call in turn.calls
    ]


def _user(wire: Wire, turn: UserTurn) -> list[Json]:
    results: list[Json] = [
        {
            "type": "tool_result",
            "tool_use_id": result.id,
            "content": _texts(result.text) + _images(wire.shows(result.image)),
            "is_error": result.failed,
        }
        for result in turn.results
    ]
    images = [part for each in (turn.image, *turn.pictures) for part in _images(wire.shows(each))]
    return results + _texts(turn.text) + images


def _texts(text: str) -> list[Json]:
    """A block of blank text is refused."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _images(image: Image | None) -> list[Json]:
    if image is None:
        return []
    source = {"type": "base64", "media_type": image.media_type, "data": base64_of(image)}
    return [{"type": "image", "source": source}]


class MessagesReader(Reader):
    def __init__(self, request: Request, maker: str, meter: Meter) -> None:
        super().__init__(request, maker, meter)
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: Json = {}
        self._category = ""

    def take_event(self, event: Json) -> None:
        delta = mapping(event.get("delta"))
        match event.get("type"):
            case "error":
                raise ServerError(event)
            case "message_start":
                self._count(mapping(event.get("message")), is_final=False)
            case "content_block_start":
                block = mapping(event.get("content_block"))
                if self._blocks.setdefault(event["index"], block) != block:
                    raise ValueError("Two blocks have one index.")
                self.held += len(str(event))
            case "content_block_delta":
                for name in filter(delta.__contains__, _DELTA_FIELDS):
                    pieces = self._pieces.setdefault((event["index"], name), [])
                    pieces.append(self.written(delta[name], _PARTS.get(name, "")))
            case "message_delta":
                self._count(event, is_final=True)
                self._end(delta)

    def take_whole(self, body: Json) -> None:
        if body.get("error"):
            raise ServerError(body)
        self._blocks = dict(enumerate(mappings(body.get("content"))))
        self._count(body, is_final=True)
        self._end(body)

    def _count(self, holder: Json, *, is_final: bool) -> None:
        self._usage |= {name: n for name, n in mapping(holder.get("usage")).items() if n}
        read = count(self._usage, "cache_read_input_tokens")
        stored = count(self._usage, "cache_creation_input_tokens")
        usage = Usage(
            input_tokens=count(self._usage, "input_tokens") + read + stored,
            cached_tokens=read,
            cache_write_tokens=stored,
            output_tokens=count(self._usage, "output_tokens"),
            reasoning_tokens=count(self._usage, "output_tokens_details", "thinking_tokens"),
        )
        self.report(usage, self._usage, is_final=is_final)

    def _end(self, ending: Json) -> None:
        if reason := ending.get("stop_reason"):
            self.stop = _STOPS.get(reason, "length")
            details = mapping(ending.get("stop_details"))
            said = (details.get(name) for name in ("category", "explanation"))
            self._category = ": ".join(filter(None, said))

    def reply(self, stop: Stop) -> Reply:
        for (index, name), pieces in self._pieces.items():
            text = joined(pieces) if name == "partial_json" and any(pieces) else "".join(pieces)
            self._blocks[index][name] = (self._blocks[index].get(name) or "") + text
        calls = []
        for block in (block for block in self._blocks.values() if "tool_use" in block["type"]):
            arguments = block.pop("partial_json", "") or block.get("input", {})
            call = native_call(block.get("id"), block.get("name"), arguments)
            # Arguments that cannot be read would be refused too. The call's result explains.
            block["input"] = {}
            with suppress(UnusableReplyError):
                block["input"] = read_arguments(call.arguments)
            calls += [call] * (block.get("type") == "tool_use")
        blocks = [b for b in self._blocks.values() if b.get("type") != "text" or b["text"].strip()]
        text = "\n\n".join(b["text"] for b in blocks if b.get("type") == "text")
        thoughts = "\n\n".join(filter(None, (block.get("thinking") for block in blocks)))
        if stop == "refusal":
            text = self._category or text
        return Reply(text, stop, thoughts, calls, self.replay(blocks, _is_thinking))


def _is_thinking(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")
