"""List prices and context windows, from the table inside genai-prices. Nothing is fetched."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from autoagent.core.records import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_SNAPSHOT_SUFFIX = re.compile(r"-(\d{4}-?\d{2}-?\d{2}|latest)$")


def price(model: str, base_url: str | None, usage: Usage) -> float | None:
    """What a request cost in US dollars, or `None` if the model has no known price by the token."""
    listed = _look_up(model, base_url)
    if listed is None or listed[1].get_prices(datetime.now(UTC)).input_mtok is None:
        return None
    return _total(
        listed,
        input_tokens=max(usage.input_tokens, 0),
        # Some servers count cached tokens beside the input; the table refuses more than all of it.
        cache_read_tokens=max(min(usage.cached_tokens, usage.input_tokens), 0),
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
