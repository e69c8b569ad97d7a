"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from autoagent.core.model import (
    Meter,
    ModelTurn,
    Reply,
    Request,
    Stop,
    TransientError,
    UserTurn,
)
from autoagent.models.faults import ServerError
from autoagent.models.providers.arguments import is_whole, readings
from autoagent.models.providers.stream import (
    Reader,
    mapping,
    mappings,
    native_call,
    openai_usage,
)
from autoagent.models.providers.wire import CACHED, Json, Target, Wire, data_url

EMBEDDED_ENGINE = "embedded"
_ENDS = ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "tool_calls", "function_call")
_FILTERED = re.compile(r"content_filter|refusal|safety|sensitive|prohibited|recitation")
_REASONING = ("reasoning_content", "reasoning")
# Gemini takes this in place of a signature, for a call that it did not write.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_MISTRAL = re.compile(r"(mi[sx]|magis|minis|devs|codes|pix)tral", re.I)


def encode(target: Target, request: Request) -> Wire:
    wire = Wire("/chat/completions", request, {"model": target.model})
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    for turn in request.turns:
        if isinstance(turn, ModelTurn):
            messages.append(_assistant(wire, target, turn))
        else:
            messages += _user(wire, target, turn)
    if _caches_on_request(target) and wire.uses("cache_control"):
        for index in {0, len(messages) - 1}:
            messages[index] = _marked(messages[index])

    limits = ["max_tokens", "max_completion_tokens"]
    if target.provider in ("openai", "azure"):
        limits.reverse()
    if "stream" not in request.refused:
        wire.option("stream_options", {"include_usage": True})
    wire.option("temperature", request.temperature)
    wire.option("reasoning_effort", request.reasoning_effort)
    wire.option(
        next((n for n in limits if n not in request.refused), limits[0]), request.max_tokens
    )
    wire.option("grammar", request.grammar)
    if request.schema is not None and "json_object" not in request.refused:
        if target.provider != "deepseek" and wire.uses("json_schema"):
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            wire.body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif wire.uses("json_object"):
            wire.body["response_format"] = {"type": "json_object"}
    wire.option("stream", True)
    if request.tools:
        wire.body["tools"] = [{"type": "function", "function": t._asdict()} for t in request.tools]
        if target.provider == EMBEDDED_ENGINE:  # It then holds the reply to one call's grammar.
            wire.body |= {"tool_choice": "required", "parallel_tool_calls": False}
    wire.body["messages"] = messages
    return wire


def _assistant(wire: Wire, target: Target, turn: ModelTurn) -> Json:
    message: Json = {"role": "assistant", "content": turn.text or None}
    items = wire.replayed(turn)
    kept = dict(items[0]) if items and wire.uses("replay") else {}
    signatures = kept.pop("signatures", None) or [None] * len(turn.calls)
    if thinking := kept.pop("thinking", None):
        message["content"] = thinking + ([{"type": "text", "text": turn.text}] if turn.text else [])
    name = target.model.lower()
    if turn.calls and "gemini" in name and not any(signatures) and "reasoning_details" not in kept:
        signatures = [_UNSIGNED] * len(turn.calls)
    if wire.request.tools and "deepseek" in name and not kept and wire.uses("replay"):
        kept = {"reasoning_content": ""}
    if turn.calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **({"extra_content": signature} if signature else {}),
            }
            for call, signature in zip(turn.calls, signatures, strict=True)
        ]
    return message | kept


def _user(wire: Wire, target: Target, turn: UserTurn) -> Iterator[Json]:
    for result in turn.results:
        yield {"role": "tool", "tool_call_id": result.id, "content": result.text}
    # A tool's message holds only text, so its picture follows in the user's.
    pictures = [
        {"type": "image_url", "image_url": {"url": data_url(image)}}
        for image in map(
            wire.shows, [*(result.image for result in turn.results), turn.image, *turn.pictures]
        )
        if image
    ]
    if turn.results and not (pictures or turn.text):
        return
    if turn.results and _MISTRAL.search(target.model):  # It takes no user turn after a tool's.
        yield {"role": "assistant", "content": "…"}
    text = {"type": "text", "text": turn.text or "The pictures of those results:"}
    yield {"role": "user", "content": [text, *pictures] if pictures else turn.text}


def _caches_on_request(target: Target) -> bool:
    is_routed_qwen = target.provider == "openrouter" and target.model.startswith("qwen/")
    return is_routed_qwen or "anthropic/" in target.model


def _marked(message: Json) -> Json:
    content = message["content"]
    first, *rest = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return {**message, "content": [{**first, "cache_control": CACHED}, *rest]}


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signature: object = None
    is_named_again: bool = False
    """With no id, so that what followed may be another call."""

    def apart(self) -> list["_Call"]:
        """The calls that the pieces stand for, each with its arguments in one."""
        found = readings(self.arguments)
        # With no ids, whole calls side by side are several, even if they are alike.
        parts = [piece for piece in self.arguments if piece.strip() not in ("", "{}")]
        if self.is_named_again and not self.id and len(parts) > 1 and all(map(is_whole, parts)):
            found = parts
        first, *rest = found if self.is_named_again else ["".join(found)]
        return [replace(self, arguments=[first]), *(_Call("", self.name, [text]) for text in rest)]


class ChatReader(Reader):
    def __init__(self, request: Request, maker: str, meter: Meter) -> None:
        super().__init__(request, maker, meter)
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._calls: list[_Call] = []
        self._by_index: dict[object, _Call] = {}
        self._refused = False

    def take_event(self, event: Json) -> None:
        # Some servers send the whole message as an event: alone, or again after its pieces.
        choice = next(iter(mappings(event.get("choices"))), {})
        is_alone = not (choice.get("delta") or self._calls or any(self._text))
        self._take(event, "message" if is_alone and choice.get("message") else "delta")

    def take_whole(self, body: Json) -> None:
        self._take(body, "message")

    def take_done(self) -> None:
        self.stop = self.stop or "end"

    def _take(self, payload: Json, key: str) -> None:
        if usage := mapping(payload.get("usage")):
            self.report(openai_usage(usage, "prompt_tokens", "completion_tokens"), usage)
        choice = next(iter(mappings(payload.get("choices"))), {})
        # OpenRouter follows a reply that reached its limit with an error that says so.
        if (payload.get("error") or choice.get("error")) and self.stop != "length":
            raise ServerError(payload if payload.get("error") else choice)
        message = mapping(choice.get(key))
        self._content(message.get("content"))
        if refusal := self.written(message.get("refusal")):
            self._text.append(refusal)
            self._refused = True
        if name := next((name for name in _REASONING if message.get(name)), None):
            self._reasoning.setdefault(name, []).append(self.written(message[name], "reasoning"))
        for detail in mappings(message.get("reasoning_details")):
            self._detail(detail, is_counted=bool(name))
        for piece in mappings(message.get("tool_calls")):
            self._call(piece, is_alone=key == "message")
        if (old := mapping(message.get("function_call"))) and not message.get("tool_calls"):
            self._call({"index": "old", "function": old}, is_alone=key == "message")
        if reason := str(choice.get("finish_reason") or "").lower():
            self.stop = _stop(reason)

    def _content(self, content: object) -> None:
        for part in content if isinstance(content, list) else [content]:
            if not isinstance(part, dict):
                self._text.append(self.written(part, "said"))
            elif part.get("type") == "thinking":
                inner = part.get("thinking")
                texts = [chunk.get("text") for chunk in mappings(inner)] or [inner]
                self._reasoning.setdefault("thinking", []).extend(map(self.written, texts))
            else:
                self._refused |= part.get("type") == "refusal"
                self._text.append(self.written(part.get("text") or part.get("refusal"), "said"))

    def _detail(self, piece: Json, *, is_counted: bool) -> None:
        """OpenRouter streams each block of reasoning in pieces, and wants it back whole."""
        key = "summary" if "summary" in piece else "text"
        if not is_counted:
            self.written(piece.get(key) or piece.get("data"), "reasoning" * (key in piece))
        last = self._details[-1] if self._details else {}
        is_same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if not last or not is_same or "data" in piece or last.get("signature"):
            self._details.append(piece)
        else:
            text = (last.get(key) or "") + (piece.get(key) or "")
            last |= {name: value for name, value in piece.items() if value} | {key: text}

    def _call(self, piece: Json, *, is_alone: bool) -> None:
        function, call_id = mapping(piece.get("function")), piece.get("id") or ""
        call, name = self._by_index.get(piece.get("index")), function.get("name")
        if call and not is_alone and _is_more_of_name(call, call_id, name):
            call.name, name = call.name + self.written(name), None
        if call is None or is_alone or _is_another(call, call_id, name, function.get("arguments")):
            self._calls.append(call := _Call())
            self._by_index[piece.get("index")] = call
        call.is_named_again |= bool(call.name and name and not call_id)
        call.id = call.id or call_id
        call.name = call.name or self.written(function.get("name"))
        call.signature = piece.get("extra_content") or call.signature
        if (arguments := function.get("arguments")) is not None:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call.arguments.append(self.written(text))

    def reply(self, stop: Stop) -> Reply:
        reasoning = {name: "".join(parts) for name, parts in self._reasoning.items()}
        details = (d.get("text") or d.get("summary") or "" for d in self._details)
        thoughts = "".join(reasoning.values()) or "\n".join(filter(None, details))
        # Outside a loop of tool calls, servers drop unsigned reasoning from the prompt.
        kept: Json = dict(reasoning) if self.request.tools else {}
        if "thinking" in kept:
            chunks = [{"type": "text", "text": kept["thinking"]}]
            kept["thinking"] = [{"type": "thinking", "thinking": chunks}]
        if self._details:
            kept = {"reasoning_details": self._details}
        # A call that comes again, with its id and under another index, is the same call.
        each = enumerate(part for call in self._calls for part in call.apart())
        calls: dict[object, _Call] = {}
        for place, call in each:
            calls.setdefault((call.id or place, call.name, *call.arguments), call)
        if any(signatures := [call.signature for call in calls.values()]):
            kept["signatures"] = signatures
        return Reply(
            "".join(self._text),
            "refusal" if self._refused else stop,
            thoughts,
            [native_call(call.id, call.name, call.arguments[0]) for call in calls.values()],
            self.replay([kept] if kept else [], bool) if kept or self._calls else None,
        )


def _is_more_of_name(call: _Call, call_id: str, name: object) -> bool:
    is_same_call = bool(call.id) and call_id in ("", call.id) and not any(call.arguments)
    return is_same_call and bool(name) and name != call.name


def _is_another(call: _Call, call_id: str, name: object, arguments: object) -> bool:
    """Some servers give every call the same index, or none. Others name the call in each piece."""
    if not (call.name and name):
        return False
    if name != call.name:
        return True
    if not call_id or call_id == call.id:
        return False
    # A new id, which a few servers make up for each piece.
    so_far = "".join(call.arguments)
    return is_whole(so_far) or not (so_far or arguments)


def _stop(reason: str) -> Stop:
    if reason in ("error", "insufficient_system_resource"):
        raise TransientError("The server failed in the middle of its reply.")
    if "malformed" in reason:
        return "invalid"
    return "end" if reason in _ENDS else "refusal" if _FILTERED.search(reason) else "length"
