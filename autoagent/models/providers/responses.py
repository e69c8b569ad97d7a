"""OpenAI's Responses API, with nothing stored on the server."""

import re
from collections.abc import Iterator

from autoagent.core.commands import Image
from autoagent.core.model import Meter, ModelTurn, Reply, Request, Stop, UserTurn
from autoagent.models.faults import ServerError
from autoagent.models.providers.stream import (
    Reader,
    mapping,
    mappings,
    native_call,
    openai_usage,
)
from autoagent.models.providers.wire import Json, Target, Wire, data_url

_WITHOUT_REASONING = re.compile(r"(chat)?gpt-[34]")
_WITHOUT_BREAKPOINTS = re.compile(r"(chat)?gpt-([34]|5(?!\.[6-9]))|o\d")
_LEAST_OUTPUT_TOKENS = 16
_SPOKEN = ("message", "function_call")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def encode(target: Target, request: Request) -> Wire:
    wire = Wire("/responses", request, {"model": target.model, "store": False})
    items: list[Json] = []
    for turn in request.turns:
        items += _assistant(wire, turn) if isinstance(turn, ModelTurn) else _user(wire, turn)
    if request.system:
        # Not in `instructions`, which newer models do not cache. The mark outlasts a compaction.
        part: Json = {"type": "input_text", "text": request.system}
        if not _WITHOUT_BREAKPOINTS.match(target.model) and wire.uses("prompt_cache_breakpoint"):
            part["prompt_cache_breakpoint"] = {"mode": "explicit"}
        items.insert(0, {"role": "system", "content": [part]})

    reasoning = {}
    if not _WITHOUT_REASONING.match(target.model):
        wire.option("include", ["reasoning.encrypted_content"])
        if wire.uses("summary"):
            reasoning["summary"] = "auto"
    wire.option("temperature", request.temperature)
    if request.reasoning_effort and wire.uses("reasoning_effort"):
        reasoning["effort"] = request.reasoning_effort
    if reasoning:
        wire.body["reasoning"] = reasoning
    if request.max_tokens:
        wire.option("max_output_tokens", max(request.max_tokens, _LEAST_OUTPUT_TOKENS))
    if request.schema is not None and "json_object" not in request.refused:
        if wire.uses("json_schema"):
            shape = {"name": "reply", "strict": True, "schema": request.schema}
            wire.body["text"] = {"format": {"type": "json_schema", **shape}}
        elif wire.uses("json_object"):
            wire.body["text"] = {"format": {"type": "json_object"}}
    wire.option("stream", True)
    if request.tools:
        tools = (tool._asdict() for tool in request.tools)
        wire.body["tools"] = [{"type": "function", **tool, "strict": False} for tool in tools]
    wire.body["input"] = items
    return wire


def _assistant(wire: Wire, turn: ModelTurn) -> Iterator[Json]:
    if items := wire.replayed(turn):
        yield from items
        return
    # Without their ids, the server does not look for the reasoning that came with them.
    if turn.text:
        yield {"role": "assistant", "content": turn.text}
    for call_id, name, arguments in turn.calls:
        yield {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


def _user(wire: Wire, turn: UserTurn) -> Iterator[Json]:
    for result in turn.results:
        output = _content(result.text, wire.shows(result.image))
        yield {"type": "function_call_output", "call_id": result.id, "output": output}
    if turn.text or not turn.results:
        yield {"role": "user", "content": _content(turn.text, wire.shows(turn.image))}
    for picture in filter(None, map(wire.shows, turn.pictures)):
        yield {"role": "user", "content": _content("Attached:", picture)}


def _content(text: str, image: Image | None) -> str | list[Json]:
    if image is None:
        return text
    picture = {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
    return [{"type": "input_text", "text": text}, picture]


class ResponsesReader(Reader):
    def __init__(self, request: Request, maker: str, meter: Meter) -> None:
        super().__init__(request, maker, meter)
        self._items: list[Json] = []
        self._begun: set[object] = set()

    def take_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "error" or event.get("error"):
            raise ServerError(event)
        if kind == "response.output_item.done":
            item = mapping(event.get("item"))
            if not (item.get("id") or item.get("call_id")) or item not in self._items[-8:]:
                self._items.append(item)
            self.held += len(str(item))
        elif kind == "response.output_item.added":
            if mapping(event.get("item")).get("type") in _SPOKEN:
                self._begun.add(event.get("output_index"))
        elif kind in _ENDINGS:
            self.take_whole({"status": kind.split(".")[1], **mapping(event.get("response"))})
        else:
            part = "said" if kind == "response.output_text.delta" else ""
            self.written(event.get("delta"), "reasoning" if "reasoning" in str(kind) else part)

    def take_whole(self, body: Json) -> None:
        if usage := mapping(body.get("usage")):
            self.report(openai_usage(usage, "input_tokens", "output_tokens"), usage)
        if body.get("error") or body.get("status") == "failed":
            raise ServerError({"error": body.get("error")})
        self._items = max(self._items, mappings(body.get("output")), key=len)
        reason = mapping(body.get("incomplete_details")).get("reason")
        is_cut = reason or body.get("status") == "incomplete"
        self.stop = "refusal" if reason == "content_filter" else "length" if is_cut else "end"

    def reply(self, stop: Stop) -> Reply:
        items = self._items
        parts = [part for item in self._of("message") for part in mappings(item.get("content"))]
        if any(part.get("type") == "refusal" for part in parts):
            stop = "refusal"
        if stop == "end" and sum(item.get("type") in _SPOKEN for item in items) < len(self._begun):
            raise ValueError("An item was begun, and never ended.")
        # Commentary on the way to the last message may hold a command too.
        text = "\n\n".join(dict.fromkeys(_text(m.get("content")) for m in self._of("message")))
        summaries = (_text(i.get("summary") or i.get("content")) for i in self._of("reasoning"))
        calls = [
            native_call(item.get("call_id"), item.get("name"), item.get("arguments", ""))
            for item in self._of("function_call")
        ]
        while items and _is_reasoning(items[-1]):  # It is refused without an item after it.
            items = items[:-1]
        # With nothing stored, reasoning that is known only by its id cannot be found again.
        if not all(i.get("encrypted_content") or i.get("content") for i in self._of("reasoning")):
            items = []
        thoughts = "\n\n".join(filter(None, summaries))
        return Reply(text, stop, thoughts, calls, self.replay(items, _is_reasoning))

    def _of(self, kind: str) -> list[Json]:
        return [item for item in self._items if item.get("type") == kind]


def _is_reasoning(item: Json) -> bool:
    return item.get("type") == "reasoning"


def _text(parts: object) -> str:
    return "\n".join(part.get("text") or part.get("refusal") or "" for part in mappings(parts))
