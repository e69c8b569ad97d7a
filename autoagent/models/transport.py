"""HTTP to a model's server, for all three protocols."""

import json
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx2
from pydantic_core import PydanticSerializationError, to_json

from autoagent.core.model import Api, TransientError
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.models.endpoint import Endpoint, headers_in
from autoagent.models.faults import ServerError, proxy_errors
from autoagent.models.providers.wire import Wire
from autoagent.web.addresses import LOOPBACK_NAMES

CONNECT_SECONDS = 10.0
PLAIN_HEADERS = {
    "accept": "application/json",
    "content-type": "application/json",
    "user-agent": "autoagent",
}
_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_TRUSTING_NOBODY = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_DOWN_CURE = ("Start it, or check ", Option("base_url"))


class Transport:
    """Its requests raise `ServerError` for an error response, and `TransientError` for none."""

    def __init__(self, endpoint: Endpoint, api: Api) -> None:
        self._address, self._base = endpoint.address, httpx2.URL(endpoint.base_url)
        self._root = self._base.raw_path.partition(b"?")[0].decode().rstrip("/")
        if api == "messages":
            self._root = self._root.removesuffix("/v1") + "/v1"
        self._headers = PLAIN_HEADERS | headers_for(endpoint, api)
        # A proxy that is set for the internet cannot reach this machine's own servers.
        local = self._base.host in LOOPBACK_NAMES
        plain = local and self._base.scheme == "http"
        with proxy_errors():
            self._client = httpx2.Client(
                mounts={"all://": None} if local else None,
                trust_env=not plain,
                # Loading the system's certificates takes longer than all the rest of this.
                verify=_TRUSTING_NOBODY if plain else True,
                # A redirect to another host drops `Authorization`, but would carry `x-api-key`.
                follow_redirects=api != "messages",
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100),
            )

    def get(self, url: str, seconds: float) -> object:
        """The body, as JSON if it is that."""
        with (
            suppress(ValueError, RecursionError),
            self._response("GET", url, None, seconds, {}) as response,
        ):
            response.read()
            is_json = response.headers.get("content-type", "").split(";")[0].endswith("json")
            return response.json() if is_json else response.text
        return None

    def post(self, url: str, body: dict[str, Any], seconds: float) -> None:
        with self._response("POST", url, _encoded(body), seconds, {}) as response:
            response.read()

    @contextmanager
    def stream(self, wire: Wire, seconds: float) -> Iterator[Iterator[bytes]]:
        body = _encoded(wire.body)
        with self._response("POST", wire.path, body, seconds, wire.headers) as response:
            yield response.iter_bytes()

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _response(
        self, method: str, url: str, body: bytes | None, seconds: float, own: Mapping[str, str]
    ) -> Iterator[httpx2.Response]:
        headers = {**self._headers, **own}
        for name in own.keys() & self._headers.keys() & {"anthropic-beta"}:  # It is a list.
            headers[name] = f"{self._headers[name]},{own[name]}"
        timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        request = self._client.build_request(
            method, self._whole(url), content=body, headers=headers, timeout=timeout
        )
        try:
            with closing(self._client.send(request, stream=True)) as response:
                if not response.is_success:
                    raise ServerError(_error_in(response), response.status_code, response.headers)
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            text = f"Cannot reach the server at {self._address} ({one_line(str(error), 100)})."
            raise TransientError(text, _DOWN_CURE) from error
        except httpx2.TimeoutException as error:
            raise TransientError(f"The server was silent for {seconds:g} s.") from error
        except (httpx2.HTTPError, ssl.SSLError) as error:
            raise TransientError("The server dropped the connection.") from error

    def _whole(self, url: str) -> httpx2.URL:
        """A path goes under the server's address, and before any query that the address has."""
        if not url.startswith("/"):
            return httpx2.URL(url)
        if query := self._base.query.decode():
            url += ("&" if "?" in url else "?") + query
        return self._base.copy_with(raw_path=(self._root + url).encode())


def headers_for(endpoint: Endpoint, api: Api) -> dict[str, str]:
    """The key, and the user's own headers that are meant for this server. Names are lower case."""
    provider = endpoint.provider
    headers = {"authorization": f"Bearer {endpoint.api_key or 'none'}"}
    if endpoint.is_trusted and (not provider or endpoint.is_openai):
        headers |= {name: os.environ[v] for name, v in _ACCOUNT_HEADERS.items() if v in os.environ}
        headers |= headers_in(os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
    if api == "messages":
        headers["anthropic-version"] = "2023-06-01"
        if not endpoint.token or endpoint.api_key != endpoint.token:
            headers["x-api-key"] = endpoint.api_key or "none"
        if provider and provider.api == "messages":
            del headers["authorization"]
            if endpoint.token:
                headers["authorization"] = f"Bearer {endpoint.token}"
    return headers | dict(endpoint.headers)


def _error_in(response: httpx2.Response) -> object:
    with suppress(httpx2.HTTPError, ssl.SSLError):  # The status counts, though the body breaks off.
        response.read()
        with suppress(ValueError, RecursionError):
            body = json.loads(response.text)
            return body.get("error", body) if isinstance(body, dict) else body
        return response.text.strip()
    return None


def _encoded(body: dict[str, Any]) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:  # A lone surrogate, from a goal that is not UTF-8.
        return json.dumps(body).encode()
