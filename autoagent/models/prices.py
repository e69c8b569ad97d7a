"""List prices and context windows, from the table inside genai-prices. Nothing is fetched."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from autoagent.core.errors import UsageError
from autoagent.core.records import Usage
from autoagent.core.settings import Option

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_AMOUNT = r"\s*\$?\d{,9}\.?\d{1,9}\s*"
PRICE = rf"{_AMOUNT}(,{_AMOUNT}){{1,2}}"
_SNAPSHOT_SUFFIX = re.compile(r"-(\d{4}-?\d{2}-?\d{2}|latest)$")
# Both OpenAI and Anthropic add this share of the input's price.
_CACHE_WRITE_SURCHARGE = 0.25


class Price(NamedTuple):
    """In US dollars a million tokens."""

    input: float
    output: float
    cached: float

    def of(self, usage: Usage) -> float:
        cached = min(usage.cached_tokens, usage.input_tokens)
        read = (usage.input_tokens - cached) * self.input + cached * self.cached
        extra = usage.cache_write_tokens * self.input * _CACHE_WRITE_SURCHARGE
        return (read + extra + usage.output_tokens * self.output) / 1e6


# As much as the dearest models that are on sale.
ASSUMED = Price(30, 180, 3)


def given_price(text: str | None) -> Price | None:
    if text is None:
        return None
    parts = [part.strip().removeprefix("$") for part in text.split(",")]
    if not re.fullmatch(PRICE, text):
        raise UsageError(
            Option("price"),
            f' cannot be "{text}". Give dollars a million tokens of input, of output and, if it '
            "differs, of cached input, as in 2,10,0.1.",
        )
    return Price(*map(float, [*parts, parts[0]][:3]))


def price(model: str, base_url: str | None, usage: Usage) -> float | None:
    """What a request cost in US dollars, or `None` if the model has no known price by the token."""
    listed = _look_up(model, base_url)
    if listed is None or listed[1].get_prices(datetime.now(UTC)).input_mtok is None:
        return None
    # Some servers count cached tokens beside the input; the table refuses more than all of it.
    cached = max(min(usage.cached_tokens, usage.input_tokens), 0)
    return _total(
        listed,
        input_tokens=max(usage.input_tokens, 0),
        cache_read_tokens=cached,
        cache_write_tokens=max(min(usage.cache_write_tokens, usage.input_tokens - cached), 0),
        output_tokens=max(usage.output_tokens, 0),
    )


def price_of_units(model: str, base_url: str | None, **units: float) -> float | None:
    """The price of work billed in other units, such as `input_audio_seconds`; `None` if unknown."""
    listed = _look_up(model, base_url)
    # A total of nothing means that the model is billed in units that were not reported.
    return (_total(listed, **units) or None) if listed else None


def context_window(model: str, base_url: str | None) -> int | None:
    """How many tokens the model can read, if that is known."""
    listed = _look_up(model, base_url)
    return listed[1].context_window if listed else None


def _total(listed: "tuple[Provider, ModelInfo]", **units: float) -> float | None:
    from genai_prices import Usage as Units

    provider, model = listed
    try:
        return float(model.calc_price(Units(**units), provider).total_price)
    except ValueError:  # Counts that contradict each other.
        return None


@cache
def _look_up(model: str, base_url: str | None) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    if base_url:
        try:
            return table.find_provider_model(model, None, None, base_url)
        except LookupError:
            pass
    try:
        provider, listed = table.find_provider_model(model, None, None, None)
    except LookupError:
        return None
    # The table matches loosely, which is right only at the maker's own address: elsewhere,
    # "deepseek-r1:7b" is a small local model and not the hosted one that it is named after.
    is_exact = _undated(model) == _undated(listed.id)
    return (provider, listed) if is_exact else None


def _undated(name: str) -> str:
    return _SNAPSHOT_SUFFIX.sub("", name.lower())
