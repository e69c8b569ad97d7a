"""A model on a server."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from autoagent.core.errors import AutoagentError, did_you_mean
from autoagent.core.model import (
    Api,
    Format,
    Meter,
    Reply,
    Request,
    TransientError,
    UnavailableError,
)
from autoagent.core.records import Usage
from autoagent.core.settings import Option, Settings
from autoagent.core.text import one_line
from autoagent.models import prices
from autoagent.models.endpoint import Endpoint, provider_of
from autoagent.models.faults import (
    URL_CURE,
    BadCallError,
    ReplyLimitError,
    ServerError,
    UnknownModelError,
    fault_from,
)
from autoagent.models.providers import ADAPTERS
from autoagent.models.providers.stream import mappings
from autoagent.models.providers.wire import Target, Wire
from autoagent.models.traits import is_guided, sees_images

if TYPE_CHECKING:
    from autoagent.models.transport import Transport


class Server:
    def __init__(self, endpoint: Endpoint, api: Api, stall_seconds: float) -> None:
        self.endpoint, self.api, self.stall_seconds = endpoint, api, stall_seconds
        self._transport: Transport | None = None
        self._listed: dict[str, object] | None = None
        self._lock = threading.Lock()

    @property
    def transport(self) -> "Transport":
        """Made for the first request, as its HTTP client is slow to import."""
        with self._lock:
            if self._transport is None:
                from autoagent.models.transport import Transport

                self._transport = Transport(self.endpoint, self.api)
            return self._transport

    def listed(self, seconds: float) -> object:
        """Its answer at `/models`. A good one is asked for once."""
        path = "/models?limit=1000" if self.api == "messages" else "/models"
        listing = self._listed or self.transport.get(path, seconds)
        if isinstance(listing, dict) and "data" in listing:
            self._listed = listing
        return listing

    def models(self) -> list[str]:
        try:
            listing = self.listed(15)
        except ServerError as error:
            fault = fault_from(error.status, error.body, error.headers, self.endpoint, "", ())
            if isinstance(fault, TransientError | AutoagentError):
                raise fault from error
            raise AutoagentError(str(fault)) from error
        if not isinstance(listing, dict) or "data" not in listing:
            kind = "an HTML page" if str(listing).lstrip().startswith("<") else "something else"
            url = self.endpoint.address
            raise AutoagentError(f"Asked for its models, {url} answered with {kind}. ", *URL_CURE)
        return [*dict.fromkeys(str(row["id"]) for row in mappings(listing["data"]) if "id" in row)]

    def close(self) -> None:
        if self._transport:
            self._transport.close()


class ServedModel:
    def __init__(
        self,
        server: Server,
        name: str,
        context_tokens: int,
        settings: Settings,
        own_price: prices.Price | None = None,
        listed_price: prices.Price | None = None,
    ) -> None:
        endpoint = server.endpoint
        self._server, self._price = server, own_price or listed_price
        self.has_given_price, self.is_guided = bool(own_price), is_guided(name, settings)
        self._id = endpoint.name_of(name)
        self._provider = endpoint.provider.name if endpoint.provider else ""
        self._reply_limit: int | None = None
        self.name, self.server, self.api = name, endpoint.address, server.api
        self.format: Format = settings.format or (
            "code" if self.is_guided else "tools" if self.api == "messages" else "json"
        )
        self.maker = "/".join(filter(None, (self.api, self._provider, self._id)))
        self.context_tokens = context_tokens
        self.sees_images = sees_images(name) if settings.vision is None else settings.vision
        self.may_cut_prompts = not self._provider
        self._assumed = prices.ASSUMED
        self._dearest_stated = 0.0
        self.late_window: Callable[[], int | None] | None = None
        """For a server that may tell the window once a request has loaded the model."""

    def rename(self, name: str) -> None:
        """For a model that shares its name with another of the run's, and none of its reasoning."""
        if name != self.name:
            self.name, self.maker = name, f"{self.maker}/{name}"

    def price(self, usage: Usage) -> float | None:
        if self._price:
            return self._price.of(usage)
        endpoint = self._server.endpoint
        listed = prices.price(self._id, endpoint.base_url, usage)
        return 0.0 if listed is None and endpoint.is_free else listed

    def assumed_price(self, usage: Usage) -> float:
        return self._assumed.of(usage)

    def complete(self, request: Request, checkpoint: Callable[[], None], meter: Meter) -> Reply:
        while True:
            if limit := self._reply_limit:
                request = replace(request, max_tokens=min(request.max_tokens or limit, limit))
            try:
                reply = self._ask(request, checkpoint, meter)
            except BadCallError as slip:
                return Reply(slip.text, "invalid")
            except ReplyLimitError as error:
                if error.tokens >= (request.max_tokens or 2**31):
                    raise
                self._reply_limit = error.tokens
                checkpoint()
                continue
            if meter.cost_usd is not None and meter.usage:
                # A server that states its charges shows what to expect of the next request.
                rate = max(self._dearest_stated, meter.cost_usd * 1e6 / meter.usage.total)
                self._dearest_stated, self._assumed = rate, prices.Price(rate, rate, rate)
            if ask := self.late_window:
                self.late_window = None
                self.context_tokens = min(self.context_tokens, ask() or self.context_tokens)
            return reply

    def _ask(self, request: Request, checkpoint: Callable[[], None], meter: Meter) -> Reply:
        server, adapter = self._server, ADAPTERS[self.api]
        wire = adapter.encode(Target(self._id, self._provider, self.context_tokens), request)
        reader = adapter.reader(request, self.maker, meter)
        stall, seconds_left = server.stall_seconds, request.seconds_left
        patience = stall if seconds_left is None else max(min(stall, seconds_left), 0.1)
        heard, last_heard = 0, time.monotonic()

        def on_chunk() -> None:
            # Keep-alives reset the socket's time-out, but are no progress.
            nonlocal heard, last_heard
            checkpoint()
            if reader.events != heard:
                heard, last_heard = reader.events, time.monotonic()
            elif time.monotonic() - last_heard > stall:
                raise TransientError(f"The server was silent for {stall:g} s.")

        try:
            with server.transport.stream(wire, patience) as chunks:
                return reader.read(chunks, on_chunk)
        except ServerError as error:
            raise self._fault(error, wire) from error

    def _fault(self, error: ServerError, wire: Wire) -> Exception:
        endpoint, sent = self._server.endpoint, list(wire.features)
        fault = fault_from(error.status, error.body, error.headers, endpoint, self._id, sent)
        if not isinstance(fault, UnknownModelError):
            return fault
        if endpoint.is_openai and (meant := provider_of(self.name)):
            return UnavailableError(f"{fault} For that model, set {meant.key}.")
        try:
            names = [name for name in self._server.models() if name != self._id]
        except (AutoagentError, TransientError):
            names = []
        others = f" It has: {one_line(', '.join(names), 200)}." if names else ""
        hint = did_you_mean(self._id, names) or others
        return UnavailableError(f"{fault}{hint} Set ", Option("model"))
