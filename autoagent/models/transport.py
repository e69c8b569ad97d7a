"""HTTP to a model's server. The openai package, slow to import, carries all three protocols."""

import json
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import openai
from pydantic_core import PydanticSerializationError, to_json

from autoagent.core.model import Api, TransientError
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.models.endpoint import Endpoint
from autoagent.models.faults import ServerError, proxy_errors
from autoagent.models.providers.wire import Wire

CONNECT_SECONDS = 10.0
_PLAIN_HEADERS = ("Accept", "Content-Type", "User-Agent")
_DOWN_CURE = ("Start it, or check ", Option("base_url"))


class Transport:
    """Its requests raise `ServerError` for an error response, and `TransientError` for none."""

    def __init__(self, endpoint: Endpoint, api: Api) -> None:
        self._address, url = endpoint.address, endpoint.base_url
        # A proxy that is set for the internet cannot reach this machine's own servers.
        local = httpx2.URL(url).host in ("localhost", "127.0.0.1", "::1")
        plain = local and url.startswith("http:")
        with proxy_errors():
            http = openai.DefaultHttpxClient(
                mounts={"all://": None} if local else None,
                trust_env=not plain,
                # Loading the system's certificates takes longer than all the rest of this.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,
                # A redirect to another host drops `Authorization`, but would carry `x-api-key`.
                follow_redirects=api != "messages",
            )
        self._client = openai.OpenAI(
            base_url=url.removesuffix("/v1") + "/v1" if api == "messages" else url,
            api_key=endpoint.api_key or "none",
            max_retries=0,  # Its own retries are silent, and retry an empty account.
            http_client=http,
        )
        self._headers = headers_for(endpoint, api, self._client.default_headers)

    def get(self, url: str, seconds: float) -> object:
        """The body, as JSON if it is that."""
        with self._faults(seconds):
            try:
                return self._client.get(url, cast_to=object, options=self._options(seconds))
            except (ValueError, RecursionError):
                return None

    def post(self, url: str, body: dict[str, Any], seconds: float) -> None:
        with self._faults(seconds):
            self._client.post(url, body=body, cast_to=bytes, options=self._options(seconds))

    @contextmanager
    def stream(self, wire: Wire, seconds: float) -> Iterator[Iterator[bytes]]:
        # The typed wrapper and its encoder walk every message, at twice the cost of a step.
        with (
            self._faults(seconds),
            self._client.post(
                wire.path,
                content=_encoded(wire.body),
                cast_to=object,
                options=self._options(seconds, **wire.headers),
                stream=True,
                stream_cls=openai.Stream[object],
            ) as stream,
        ):
            yield stream.response.iter_bytes()

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _faults(self, seconds: float) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raise ServerError(error.body, error.status_code, error.response.headers) from error
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                text = f"Cannot reach the server at {self._address} ({one_line(str(cause), 100)})."
                raise TransientError(text, _DOWN_CURE) from error
            stalled = isinstance(cause, httpx2.TimeoutException)
            what = f"was silent for {seconds:g} s" if stalled else "dropped the connection"
            raise TransientError(f"The server {what}.") from error

    def _options(self, seconds: float, **own: str) -> openai.RequestOptions:
        headers = self._headers | own
        for name in own.keys() & self._headers.keys() & {"anthropic-beta"}:  # It is a list.
            headers[name] = f"{self._headers[name]},{own[name]}"
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        return {"timeout": timeout, "headers": headers}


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
        headers["anthropic-version"] = "2023-06-01"
        if not endpoint.token or endpoint.api_key != endpoint.token:
            headers["x-api-key"] = endpoint.api_key or "none"
        if provider and provider.api == "messages":
            headers["Authorization"] = f"Bearer {endpoint.token}" if endpoint.token else openai.omit
    own = dict(endpoint.headers)
    return {name: value for name, value in headers.items() if name.lower() not in own} | own


def _encoded(body: dict[str, Any]) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:  # A lone surrogate, from a goal that is not UTF-8.
        return json.dumps(body).encode()
