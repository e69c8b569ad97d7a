"""Asking a server for a model's window and price. A loaded window may be far below the model's."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.model import TransientError
from autoagent.core.state_files import write_whole
from autoagent.models.faults import ServerError
from autoagent.models.prices import Price
from autoagent.models.providers.stream import count, mapping, mappings

if TYPE_CHECKING:
    from autoagent.models.client import Server

REMEMBERED_SECONDS = 24 * 3600
_PROBE_SECONDS = 5.0
_WINDOW_FIELDS = (
    "max_model_len",  # vLLM
    "context_length",  # OpenRouter
    "context_window",  # Groq
    "max_context_length",  # Mistral
    "max_input_tokens",  # Anthropic
)
_OLLAMA = "/api/ps"

Json = dict[str, Any]


class Listing(NamedTuple):
    window: int | None = None
    price: Price | None = None
    is_pending: bool = False
    """The server may tell the window once a request has loaded the model."""


def look_up(server: "Server", model: str, home: Home, wanted: int | None = None) -> Listing:
    """What a hosted service lists is remembered. Of a local server, only where to ask is.

    A remembered window that is below the `wanted` one is asked for again.
    """
    endpoint = server.endpoint
    note = _Note(home, endpoint.address, model)
    if not endpoint.is_local and note.listing and (note.listing.window or 2**31) >= (wanted or 0):
        return note.listing
    try:
        rows = mappings(_fetch(server.listed).get("data"))
        listing = _from_rows(rows, model, is_provider=bool(endpoint.provider))
        # Another program on the same port has another list.
        kind, page = _digest([(row.get("id"), row.get("owned_by")) for row in rows]), ""
        if not (listing.window or endpoint.provider):
            known = note.page if note.kind == kind else None
            page, window = _loaded(server, model, [*_PAGES] if known is None else [known])
            listing = listing._replace(window=window, is_pending=bool(page and not window))
    except TransientError:  # The first request will meet the same fault, and explain it.
        return Listing(is_pending=not endpoint.provider)
    if rows or not endpoint.provider:
        note.keep(kind, page, listing)
    return listing


def _from_rows(rows: list[Json], model: str, *, is_provider: bool) -> Listing:
    # llama.cpp serves its one model under any name, and OpenRouter takes a suffix such as :nitro.
    is_llama_cpp = len(rows) == 1 and "meta" in rows[0]
    names = (model, model.rpartition(":")[0]) if is_provider else (model,)
    row = next((r for name in names for r in rows if is_llama_cpp or r.get("id") == name), {})
    window = next(filter(None, (count(row, name) for name in _WINDOW_FIELDS)), None)
    # The window of the provider that OpenRouter routes to may be the smaller one.
    windows = [window or count(row, "meta", "n_ctx"), count(row, "top_provider", "context_length")]
    price = _price(mapping(row.get("pricing")))
    # A gateway lists 0 for a model whose price it does not know.
    is_believed = price and (is_provider or any(price))
    return Listing(min(filter(None, windows), default=None), price if is_believed else None)


def _price(pricing: Json) -> Price | None:
    """OpenRouter's form, in dollars a token. A router that cannot say lists -1."""
    try:
        read, written = float(pricing["prompt"]) * 1e6, float(pricing["completion"]) * 1e6
        price = Price(read, written, float(pricing.get("input_cache_read") or 0) * 1e6 or read)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    return price if all(isfinite(part) and part >= 0 for part in price) else None


def _fetch(get: Callable[[float], object]) -> Json:
    """Empty if there is no such page."""
    try:
        return mapping(get(_PROBE_SECONDS))
    except ServerError as error:
        if error.status in (401, 408, 429, 502, 503, 504):
            raise TransientError("It may say later.") from error
        return {}


def _loaded(server: "Server", model: str, pages: list[str]) -> tuple[str, int | None]:
    """The page that this kind of server has, if any, and the window that it gives."""
    root = server.endpoint.base_url.removesuffix("/v1")

    def read(page: str) -> Json:
        return _fetch(lambda seconds: server.transport.get(root + page, seconds))

    for page in filter(_PAGES.__contains__, pages):
        key, window_in = _PAGES[page]
        if key not in (body := read(page)):
            continue
        if not (window := window_in(model, body)) and page == _OLLAMA:  # It knows once it loads.
            with suppress(ServerError):
                url = f"{root}/api/generate"
                server.transport.post(url, {"model": model}, server.stall_seconds)
            window = window_in(model, read(page))
        return page, window or None
    return "", None


def _in_ollama(model: str, body: Json) -> int:
    names = (model.lower(), f"{model.lower()}:latest")
    rows = mappings(body.get("models"))
    own = (r for r in rows if str(r.get("name") or r.get("model")).lower() in names)
    return count(next(own, {}), "context_length")


def _in_llama_cpp(model: str, body: Json) -> int:
    return count(body, "default_generation_settings", "n_ctx")


def _in_old_lm_studio(model: str, body: Json) -> int:
    own = (row for row in mappings(body.get("data")) if row.get("id") == model)
    return count(next(own, {}), "loaded_context_length")


def _in_lm_studio(model: str, body: Json) -> int:
    own = (
        instance
        for row in mappings(body.get("models"))
        for instance in mappings(row.get("loaded_instances"))
        if model in (row.get("key"), instance.get("id"))
    )
    return count(next(own, {}), "config", "context_length")


# Each with the key that shows that the server has it.
_PAGES: dict[str, tuple[str, Callable[[str, Json], int]]] = {
    _OLLAMA: ("models", _in_ollama),
    "/props": ("default_generation_settings", _in_llama_cpp),
    "/api/v1/models": ("models", _in_lm_studio),
    "/api/v0/models": ("data", _in_old_lm_studio),
}


class _Note:
    """What an earlier run learnt. One that is old or cannot be read is as good as none."""

    def __init__(self, home: Home, address: str, model: str) -> None:
        self._home, self._name = home, f"{_digest([address, model])}.json"
        self.kind, self.page = "", ""
        self.listing: Listing | None = None
        with suppress(OSError, ValueError, KeyError, TypeError, OverflowError):
            path = home.root / "servers-v1" / self._name
            if 0 <= time.time() - path.stat().st_mtime + 1 < REMEMBERED_SECONDS:
                kept = json.loads(path.read_bytes())
                price = Price(*map(float, kept["price"])) if kept["price"] else None
                self.kind, self.page = str(kept["kind"]), str(kept["page"])
                if not self.page:  # A loaded window changes with each load.
                    self.listing = Listing(count(kept, "window") or None, price)

    def keep(self, kind: str, page: str, listing: Listing) -> None:
        if (kind, page, None if page else listing) == (self.kind, self.page, self.listing):
            return  # Written again, it would never grow old.
        kept = {"kind": kind, "page": page, "window": listing.window, "price": listing.price}
        with suppress(OSError, AutoagentError):
            write_whole(self._home.folder("servers-v1") / self._name, json.dumps(kept).encode())


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
