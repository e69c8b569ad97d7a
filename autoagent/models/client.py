"""A model on a server. The openai package, slow to import, carries all three protocols."""

import json
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import httpx2
import openai
from pydantic_core import PydanticSerializationError, to_json

from autoagent.core.errors import AutoagentError, did_you_mean
from autoagent.core.model import Api, Format, Meter, Reply, Request, TransientError
from autoagent.core.records import Usage
from autoagent.core.settings import Option, Settings
from autoagent.core.text import one_line
from autoagent.models import prices
from autoagent.models.endpoint import Endpoint, provider_of
from autoagent.models.faults import (
    URL_CURE,
    BadCallError,
    ReplyLimitError,
    UnknownModelError,
    fault_from,
    proxy_errors,
)
from autoagent.models.providers import ADAPTERS
from autoagent.models.providers.stream import ErrorInStream, mapping, mappings
from autoagent.models.providers.wire import Target, Wire
from autoagent.models.traits import is_guided, sees_images
from autoagent.models.windows import listed_window, loaded_window

CONNECT_SECONDS = 10.0
_PROBE_SECONDS = 3.0
_PLAIN_HEADERS = ("Accept", "Content-Type", "User-Agent")
_DOWN_CURE = ("Start it, or check ", Option("base_url"))


class Server:
    def __init__(self, endpoint: Endpoint, api: Api, stall_seconds: float) -> None:
        self.endpoint, self.api, self.stall_seconds = endpoint, api, stall_seconds
        # A proxy that is set for the internet cannot reach this machine's own servers.
        local = httpx2.URL(endpoint.base_url).host in ("localhost", "127.0.0.1", "::1")
        plain = local and endpoint.base_url.startswith("http:")
        with proxy_errors():
            http = openai.DefaultHttpxClient(
                mounts={"all://": None} if local else None,
                trust_env=not plain,
                # Loading the system's certificates takes longer than all the rest of this.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,
                # A redirect to another host drops `Authorization`, but would carry `x-api-key`.
                follow_redirects=api != "messages",
            )
        url = endpoint.base_url
        self.client = openai.OpenAI(
            base_url=url.removesuffix("/v1") + "/v1" if api == "messages" else url,
            api_key=endpoint.api_key or "none",
            max_retries=0,  # Its own retries are silent, and retry an empty account.
            http_client=http,
        )
        self._headers = headers_for(endpoint, api, self.client.default_headers)

    def models(self) -> dict[str, int | None]:
        """The models that it serves, each with its window if the server says."""
        try:
            listing = self._get("/models", 15)
        except openai.APIConnectionError as error:
            raise TransientError(self.unreachable(error), _DOWN_CURE) from error
        except openai.APIStatusError as error:
            fault = fault_from(
                error.status_code, error.body, error.response.headers, self.endpoint, "", ()
            )
            if isinstance(fault, TransientError):
                raise fault from error
            raise AutoagentError(*getattr(fault, "parts", [str(fault)])) from error
        except ValueError:
            listing = None
        if not isinstance(listing, dict) or "data" not in listing:
            kind = "an HTML page" if str(listing).lstrip().startswith("<") else "something else"
            url = self.endpoint.address
            raise AutoagentError(f"Asked for its models, {url} answered with {kind}. ", *URL_CURE)
        return {str(r["id"]): listed_window(r) for r in mappings(listing["data"]) if "id" in r}

    def window_of(self, model: str) -> int | None:
        """The window that the model is loaded with, if this kind of server tells."""
        root = self.endpoint.base_url.removesuffix("/v1")

        def fetch(path: str) -> dict[str, Any]:
            with suppress(openai.APIStatusError, ValueError, RecursionError):
                url = path[1:] if path.startswith(".") else root + path
                return mapping(self._get(url, _PROBE_SECONDS))
            return {}

        def load() -> None:
            options = self._options(self.stall_seconds)
            url = f"{root}/api/generate"
            self.client.post(url, body={"model": model}, cast_to=bytes, options=options)

        try:
            return loaded_window(model, fetch, load)
        except openai.APIError:
            return None  # The first request will meet the same fault, and explain it.

    @contextmanager
    def stream(self, wire: Wire, patience: float) -> Iterator[Iterator[bytes]]:
        # The typed wrapper and its encoder walk every message, at twice the cost of a step.
        with self.client.post(
            wire.path,
            content=_encoded(wire.body),
            cast_to=object,
            options=self._options(patience, **wire.headers),
            stream=True,
            stream_cls=openai.Stream[object],
        ) as stream:
            yield stream.response.iter_bytes()

    def unreachable(self, error: Exception) -> str:
        cause = one_line(str(error.__cause__ or error), 100)
        return f"Cannot reach the server at {self.endpoint.address} ({cause})."

    def close(self) -> None:
        self.client.close()

    def _get(self, url: str, seconds: float) -> object:
        return self.client.get(url, cast_to=object, options=self._options(seconds))

    def _options(self, seconds: float, **headers: str) -> openai.RequestOptions:
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        return {"timeout": timeout, "headers": self._headers | headers}


def headers_for(
    endpoint: Endpoint, api: Api, defaults: Iterable[str]
) -> dict[str, str | openai.Omit]:
    headers: dict[str, str | openai.Omit] = {}
    provider = endpoint.provider
    if not endpoint.is_trusted or (provider and not endpoint.is_openai):
        # The package fills others from the variables that are meant for OpenAI.
        headers = {name: openai.omit for name in defaults if name not in _PLAIN_HEADERS}
        headers["Authorization"] = f"Bearer {endpoint.api_key or 'none'}"
    if api == "messages":
        headers |= {"x-api-key": endpoint.api_key or "none", "anthropic-version": "2023-06-01"}
        if provider and provider.api == "messages":
            headers["Authorization"] = openai.omit
    return headers


class ServedModel:
    def __init__(
        self,
        server: Server,
        name: str,
        context_tokens: int,
        settings: Settings,
        own_price: prices.Price | None = None,
    ) -> None:
        endpoint = server.endpoint
        self._server, self._price = server, own_price
        self._id = endpoint.name_of(name)
        self._provider = endpoint.provider.name if endpoint.provider else ""
        self._reply_limit: int | None = None
        self.name, self.server, self.api = name, endpoint.address, server.api
        self.format: Format = settings.format or (
            "code" if is_guided(name, settings) else "tools" if self.api == "messages" else "json"
        )
        self.maker = "/".join(filter(None, (self.api, self._provider, self._id)))
        self.context_tokens = context_tokens
        self.sees_images = sees_images(name) if settings.vision is None else settings.vision
        self.may_cut_prompts = not self._provider
        self._assumed = prices.ASSUMED
        self._dearest_stated = 0.0
        self.awaits_window = False
        """Its server may tell the window once a request has loaded the model."""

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
            if self.awaits_window:
                self.awaits_window = False
                window = self._server.window_of(self._id) or self.context_tokens
                self.context_tokens = min(self.context_tokens, window)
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
                raise httpx2.ReadTimeout("stalled")

        try:
            with server.stream(wire, patience) as chunks:
                return reader.read(chunks, on_chunk)
        except openai.APIStatusError as error:
            raise self._fault(error.status_code, error.body, error.response, wire) from error
        except ErrorInStream as error:
            raise self._fault(None, error.body, None, wire) from error
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise TransientError(server.unreachable(error), _DOWN_CURE) from error
            stalled = isinstance(cause, httpx2.TimeoutException)
            what = f"was silent for {patience:g} s" if stalled else "dropped the connection"
            raise TransientError(f"The server {what}.") from error

    def _fault(
        self, status: int | None, body: object, response: httpx2.Response | None, wire: Wire
    ) -> Exception:
        headers, endpoint = response.headers if response else {}, self._server.endpoint
        fault = fault_from(status, body, headers, endpoint, self._id, list(wire.features))
        if not isinstance(fault, UnknownModelError):
            return fault
        if endpoint.is_openai and (meant := provider_of(self.name)):
            return AutoagentError(f"{fault} For that model, set {meant.key}.")
        try:
            names = list(self._server.models())
        except (AutoagentError, TransientError):
            names = []
        others = f" It has: {one_line(', '.join(names), 200)}." if names else ""
        hint = did_you_mean(self._id, names) or others
        return AutoagentError(f"{fault}{hint} Set ", Option("model"))


def _encoded(body: dict[str, Any]) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:  # A lone surrogate, from a goal that is not UTF-8.
        return json.dumps(body).encode()
