"""What a provider would bill for input, worked out in the same way for every agent."""

import json
from bisect import bisect_left
from typing import Any

CHARACTERS_PER_TOKEN = 4
CACHED_PRICE = 0.1
_READ_BY_THE_MODEL = ("role", "name", "arguments", "content", "text", "output")


def prompt_of(request: dict[str, Any]) -> str:
    """What the model reads, in order: tools, schema and messages, without the API's wrapping."""
    schemas = [request.get(key) for key in ("tools", "response_format", "text")]
    parts = [json.dumps(schema, separators=(",", ":")) for schema in schemas if schema]
    parts += [_text(request.get(key)) for key in ("instructions", "messages", "input")]
    return "\n".join(filter(None, parts))


def billed_tokens(prompt: str, previous: str) -> float:
    """The prompt's price in uncached tokens: the start that it shares with the last is cheap."""
    sizes = range(1, len(previous) + 1)
    cached = bisect_left(sizes, True, key=lambda size: not prompt.startswith(previous[:size]))
    return (cached * CACHED_PRICE + len(prompt) - cached) / CHARACTERS_PER_TOKEN


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = [value[key] for key in _READ_BY_THE_MODEL if value.get(key)]
    return "\n".join(map(_text, value)) if isinstance(value, list) else value or ""
