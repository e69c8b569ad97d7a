"""The three protocols as strict stand-ins: each refuses what its provider documents as a 400."""

import json
import re
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise

BINDING_BETA = "thinking-binding-controls-2026-08-01"
UNSIGNED = "skip_thought_signature_validator"
LOOK_BACK, LEAST_CACHED = 20, 1_024


@dataclass
class Said:
    """A reply in any protocol. A call is a name, and its arguments as a dict or as raw text."""

    calls: tuple = ()
    text: str = ""
    thinking: str = ""
    stop: str = "end"
    usage: dict | None = None


def tools(*calls, **rest):
    return Said(calls, **rest)


class InvalidRequestError(Exception):
    pass


def need(condition, message):
    if not condition:
        raise InvalidRequestError(message)


def seal(*parts):
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def arguments(args):
    return args if isinstance(args, str) else json.dumps(args)


def check_tools(declared, key):
    for tool in declared:
        need(re.fullmatch(r"[\w-]{1,64}", tool["name"], re.A), "Invalid tool name")
        need(tool[key].get("type") == "object", "A tool's schema must be an object")
        need(not tool[key].keys() & {"oneOf", "anyOf", "allOf"}, "No combinator at the top")


class Chat:
    def check(self, request):
        model, waiting = request["model"], []
        check_tools([tool["function"] for tool in request.get("tools", ())], "parameters")
        for message in request["messages"]:
            if message["role"] == "tool":
                need(message["tool_call_id"] in waiting, "A tool message must answer a call")
                waiting.remove(message["tool_call_id"])
                need("image_url" not in str(message["content"]), "Tool messages hold only text")
                continue
            need(not waiting, "'tool_calls' must be followed by a tool message for each call")
            calls = message.get("tool_calls", ())
            need(message["content"] or calls, "A message needs content")
            waiting = [call["id"] for call in calls]
            need(all(waiting) and len(set(waiting)) == len(waiting), "Each call needs its own id")
            if calls and "deepseek" in model:
                need("reasoning_content" in message, "The reasoning_content must be passed back")
            given = calls[0].get("extra_content", {}).get("google", {}) if calls else {}
            if calls and "gemini" in model:
                valid = (UNSIGNED, seal(model))
                need(given.get("thought_signature") in valid, "Missing a thought_signature")
            need("gemini" in model or not given, "Unknown field extra_content")
        need(not waiting, "'tool_calls' must be followed by a tool message for each call")

    def events(self, said, request, number):
        model = request["model"]
        deltas = [{"reasoning_content": part} for part in halves(said.thinking)]
        deltas += [{"content": part} for part in halves(said.text)]
        for index, (name, args) in enumerate(said.calls):
            head = {"index": index, "id": f"call_{number}_{index}", "function": {"name": name}}
            if "gemini" in model:
                signed = {"extra_content": {"google": {"thought_signature": seal(model)}}}
                head |= {"id": ""} | (signed if index == 0 else {})
            parts = [
                {"index": index, "function": {"arguments": p}} for p in halves(arguments(args))
            ]
            deltas += [{"tool_calls": [piece]} for piece in (head, *parts)]
        ends = {"end": "tool_calls" if said.calls else "stop", "refusal": "content_filter"}
        usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": 30}
        return [
            *({"choices": [{"delta": delta}]} for delta in deltas),
            {"choices": [{"delta": {}, "finish_reason": ends.get(said.stop, said.stop)}]},
            {"choices": [], "usage": said.usage or usage},
        ]


class Responses:
    def check(self, request):
        items = request["input"]
        need(request.get("store") is False, "This stand-in stores nothing")
        check_tools(request.get("tools", ()), "parameters")
        asked, answered = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        need(asked == answered, "No tool output found for function call")
        ids = {item.get("id") for item in items}
        for item, following in pairwise([*items, {}]):
            if item.get("type") == "reasoning":
                valid = item["encrypted_content"] == seal(request["model"], item["id"])
                need(valid, "The encrypted content could not be verified")
                stands = following.get("id") == f"{item['id']}_0"
                need(stands, "Item was provided without its required following item")
            elif item.get("id", "").startswith("rs_"):
                stands = item["id"].rpartition("_")[0] in ids
                need(stands, "Item was provided without its required 'reasoning' item")

    def events(self, said, request, number):
        items, name = [], f"{'rs' if said.thinking else 'it'}_{number}"
        if said.stop == "refusal":
            items += [{"type": "message", "content": [{"type": "refusal", "refusal": said.text}]}]
        elif said.text:
            content = [{"type": "output_text", "text": said.text}]
            items += [{"type": "message", "role": "assistant", "phase": "x", "content": content}]
        items += [
            {"type": "function_call", "call_id": f"call_{number}_{i}", "name": n}
            | {"arguments": arguments(args)}
            for i, (n, args) in enumerate(said.calls)
        ]
        items = [item | {"id": f"{name}_{index}"} for index, item in enumerate(items)]
        if said.thinking:
            summary = [{"type": "summary_text", "text": said.thinking}]
            sealed = {"id": name, "encrypted_content": seal(request["model"], name)}
            items.insert(0, {"type": "reasoning", "summary": summary, **sealed})
        usage = {"input_tokens": len(json.dumps(request)) // 4, "output_tokens": 30}
        ending = {"type": "response.completed", "response": {"usage": said.usage or usage}}
        if said.stop == "length":
            ending["type"] = "response.incomplete"
            ending["response"]["incomplete_details"] = {"reason": "max_output_tokens"}
        return [
            {"type": "response.reasoning_summary_text.delta", "delta": said.thinking},
            {"type": "response.output_text.delta", "delta": said.text},
            *({"type": "response.output_item.done", "item": item} for item in items),
            ending,
        ]


class Messages:
    def __init__(self):
        self._cache = set()

    def check(self, request):
        messages, headers = request["messages"], {k.lower(): v for k, v in request.headers.items()}
        need(headers.get("anthropic-version") and "x-api-key" in headers, "A header is missing")
        need(request.get("max_tokens"), "max_tokens: Field required")
        need("temperature" not in request or "thinking" not in request, "No temperature, please")
        need(json.dumps(request).count('"cache_control"') <= 4, "At most 4 cache marks")
        check_tools(request.get("tools", ()), "input_schema")
        roles = [message["role"] for message in messages]
        need(roles == ["user", *["assistant", "user"] * (len(roles) // 2)], "Roles must alternate")
        binding = request.get("thinking", {}).get("block_binding")
        need(not binding or BINDING_BETA in headers.get("anthropic-beta", ""), "Needs its beta")
        waiting, used, prefixes = [], [], iter(self._prefixes(request, inside=True))
        for message in messages:
            blocks = message["content"]
            need(blocks, "A message must have content")
            results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
            first = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            need(results == first == waiting, "tool_use ids were found without tool_result blocks")
            used += (waiting := [b["id"] for b in blocks if b["type"] == "tool_use"])
            for block, (before, *_) in zip(blocks, prefixes, strict=False):
                need(block["type"] != "text" or block["text"].strip(), "Text must be non-empty")
                if block["type"] == "thinking":
                    own, tied = block["signature"].split(".")
                    need(own == seal(request["model"], block["thinking"]), "Invalid `signature`")
                    need(binding or tied == before, "Invalid `signature`: its prefix has changed")
        need(len(set(used)) == len(used), "tool_use ids must be unique")
        need(all(re.fullmatch(r"[\w-]+", each) for each in used), "Invalid tool_use id")

    def _prefixes(self, request, inside=False):
        """For each block: the digests before and after it, the tokens so far, and its mark."""
        head = [*request.get("tools", ()), *request.get("system", ())]
        blocks = head + [block for message in request["messages"] for block in message["content"]]
        digest, size, found = request["model"], 0, []
        for block in blocks:
            text = json.dumps({k: v for k, v in block.items() if k != "cache_control"})
            before, digest = digest, sha256((digest + text).encode()).hexdigest()[:16]
            size += len(text) // 4
            found.append((before, digest, size, "cache_control" in block))
        return found[len(head) * inside :]

    def _usage(self, request, prefixes):
        marks = [index for index, prefix in enumerate(prefixes) if prefix[3]]
        marks += [len(prefixes) - 1] * ("cache_control" in request)
        marks = [index for index in marks if prefixes[index][2] >= LEAST_CACHED]
        near = (p for index in marks for p in prefixes[max(index + 1 - LOOK_BACK, 0) : index + 1])
        read = max((size for _, digest, size, _ in near if digest in self._cache), default=0)
        stored = max((prefixes[index][2] for index in marks), default=0)
        self._cache.update(prefixes[index][1] for index in marks)
        return {
            "input_tokens": prefixes[-1][2] - stored,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": stored - read,
        }

    def events(self, said, request, number):
        prefixes, blocks = self._prefixes(request), []
        if said.thinking:
            signature = f"{seal(request['model'], said.thinking)}.{prefixes[-1][1]}"
            deltas = [*({"thinking": p} for p in halves(said.thinking)), {"signature": signature}]
            blocks += [({"type": "thinking", "thinking": "", "signature": ""}, deltas)]
        blocks += [({"type": "text", "text": ""}, [{"text": p} for p in halves(said.text)])]
        for index, (name, args) in enumerate(said.calls):
            start = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}}
            blocks += [(start, [{"partial_json": part} for part in halves(arguments(args))])]
        usage = said.usage or self._usage(request, prefixes) | {"output_tokens": 30}
        events = [{"type": "message_start", "message": {"usage": usage | {"output_tokens": 1}}}]
        for index, (start, deltas) in enumerate(blocks):
            events += [{"type": "content_block_start", "index": index, "content_block": start}]
            events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        ends = {"end": "tool_use" if said.calls else "end_turn", "length": "max_tokens"}
        ending = {"stop_reason": ends.get(said.stop, said.stop)}
        written = {"output_tokens": usage["output_tokens"]}
        return [*events, {"type": "message_delta", "delta": ending, "usage": written}]
