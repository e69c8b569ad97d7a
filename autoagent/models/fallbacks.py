"""Reading `--fallback-model`: a model, where it runs, and the settings that are its own."""

import re
from dataclasses import dataclass, replace
from typing import Any, get_args

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.model import Api, Format
from autoagent.core.settings import Option, Settings
from autoagent.models.endpoint import (
    OPENAI,
    Endpoint,
    Provider,
    endpoint_apart,
    find_endpoint,
    is_embedded,
    provider_of,
)
from autoagent.models.prices import PRICE

MOST_FALLBACKS = 8
_OPENAIS = re.compile(r"(ft:)?((chat)?gpt-(?!oss)|o\d)")
_WORDS = {
    "key": (r"[A-Z_][A-Z0-9_]*", "the name of the variable that holds the key, never the key"),
    "price": (PRICE, "dollars a million tokens of input and output, as in 2,10"),
    "context": (r"[1-9]\d{2,8}", "a number of tokens"),
    "api": ("|".join(get_args(Api)), ", ".join(get_args(Api))),
    "format": ("|".join(get_args(Format)), ", ".join(get_args(Format))),
    "profile": ("standard|small", "standard, small"),
    "vision": ("yes|no", "yes, no"),
}


@dataclass(frozen=True)
class Fallback:
    name: str
    settings: Settings
    """The run's, with all that describes a model replaced."""
    endpoint: Endpoint | None
    """`None` for the embedded engine."""
    needs_listing: bool = False
    """Its name points to a provider, so the first model's server must show that it has it."""


def read_fallbacks(settings: Settings, environment: Environment, own: str | None) -> list[Fallback]:
    """`own` names the first model. An empty text names none, so that a resume can drop them."""
    texts = [text for text in dict.fromkeys(map(str.strip, settings.fallback_models)) if text]
    if len(texts) > MOST_FALLBACKS:
        raise UsageError(f"A run takes at most {MOST_FALLBACKS} of ", Option("fallback_models"))
    first = find_endpoint(settings, environment, None if is_embedded(own or "") else own)
    return [_read(text, settings, environment, first) for text in texts]


def parts_of(text: str) -> list[str]:
    """The name with its address, and then each word."""
    return re.split(r"\s+(?=[a-z_-]+=)", text)


def refusal(name: str, problem: str) -> UsageError:
    return UsageError(Option("fallback_models"), f" {name} cannot be used. {problem}")


def lacks_server(name: str) -> UsageError:
    cure = f"Set {meant.key}, or name" if (meant := _provider(name)) else "Name"
    return refusal(name, f"{cure} its server, as in {name}@http://localhost:11434/v1.")


def _read(
    text: str, settings: Settings, environment: Environment, first: Endpoint | None
) -> Fallback:
    head, *rest = parts_of(text)
    name, *urls = re.split(r"@(?=\w+://|[\w.-]+:\d+(?:/|$))", head, maxsplit=1)
    words = dict(_word(name, each) for each in rest)
    url, key = next(iter(urls), None), words.get("key")
    runs_here = is_embedded(name) and not url
    if not name or (re.search(r"\s|://|=", name) and not runs_here):
        raise refusal("in that form", 'Write "NAME[@URL [key=VARIABLE]] [price=IN,OUT]".')
    if (words.get("format"), words.get("profile")) == ("code", "standard"):
        raise refusal(name, "format=code needs profile=small.")
    own: dict[str, Any] = {word: words.get(word) for word in ("price", "api", "format", "profile")}
    own["context_tokens"] = int(words["context"]) if "context" in words else None
    own["vision"] = words["vision"] == "yes" if "vision" in words else None
    if runs_here:
        return Fallback(name, replace(settings, **own, max_reply_tokens=None), None)

    meant, is_given = _provider(name), bool(environment.setting(settings, "base_url"))
    try:
        endpoint = endpoint_apart(url or meant, key, settings, environment)
    except UsageError as error:
        raise refusal(name, str(error)) from None
    shares = bool(first and not key and endpoint and endpoint.base_url == first.base_url)
    shares |= endpoint is None and is_given
    needs_listing = bool(meant) and endpoint is None
    if shares:
        endpoint, own["api"] = first, own["api"] or settings.api
    if endpoint is None:
        raise lacks_server(name)
    return Fallback(name, replace(settings, **own), endpoint, needs_listing)


def _provider(name: str) -> Provider | None:
    if _OPENAIS.match(name):
        return OPENAI
    # With a tag, as in qwen3:8b, the name is Ollama's and not the provider's.
    return None if ":" in name and "/" not in name else provider_of(name)


def _word(name: str, text: str) -> tuple[str, str]:
    word, _, value = text.partition("=")
    if word not in _WORDS:
        hint = did_you_mean(word, _WORDS) or f" It takes: {', '.join(_WORDS)}."
        raise refusal(name, f'There is no "{word}=".{hint}')
    if not re.fullmatch(_WORDS[word][0], value):
        raise refusal(name, f"{word}= takes {_WORDS[word][1]}.")
    return word, value
