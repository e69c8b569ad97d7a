"""Any OpenAI-compatible server, through the openai package. Slow to import."""

import json
import ssl
import time
from collections.abc import Callable
from typing import Any

import httpx2
import openai
from pydantic_core import PydanticSerializationError, to_json

from autoagent.core.errors import AutoagentError, did_you_mean
from autoagent.core.model import Completion, Message, Request, TransientError
from autoagent.core.records import Usage
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.models import prices
from autoagent.models.endpoint import Endpoint
from autoagent.models.faults import URL_CURE, UnknownModelError, address_of, fault_from
from autoagent.models.stream import ErrorInStream, Reader
from autoagent.models.traits import sees_images

CONNECT_SECONDS = 10.0
_DOWN_CURE = ("Start it, or check ", Option("base_url"))


class Server:
    def __init__(self, endpoint: Endpoint, stall_seconds: float) -> None:
        self.endpoint = endpoint
        self.stall_seconds = stall_seconds
        # A proxy that is set for the internet cannot reach this machine's own servers.
        local = httpx2.URL(endpoint.base_url).host in ("localhost", "127.0.0.1", "::1")
        plain = local and endpoint.base_url.startswith("http:")
        self.client = openai.OpenAI(
            base_url=endpoint.base_url,
            api_key=endpoint.api_key or "none",
            max_retries=0,  # Its own retries are silent, and retry an empty account.
            http_client=openai.DefaultHttpxClient(
                mounts={"all://": None} if local else None,
                trust_env=not plain,
                # Loading the system's certificates takes longer than all the rest of this.
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,
            ),
        )

    def models(self) -> dict[str, int | None]:
        """The models that it serves, each with its window if the server says."""
        url = address_of(self.endpoint)
        try:
            listing = self.client.get("/models", cast_to=object, options={"timeout": 15})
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
        rows = listing.get("data") if isinstance(listing, dict) else None
        if not isinstance(listing, dict) or "data" not in listing:
            kind = "an HTML page" if str(listing).lstrip().startswith("<") else "something else"
            raise AutoagentError(f"Asked for its models, {url} answered with {kind}. ", *URL_CURE)
        return {str(r["id"]): _window(r) for r in rows or () if isinstance(r, dict) and "id" in r}

    def unreachable(self, error: Exception) -> str:
        cause = one_line(str(error.__cause__ or error), 100)
        return f"Cannot reach the server at {address_of(self.endpoint)} ({cause})."

    def close(self) -> None:
        self.client.close()


def _window(row: dict[str, Any]) -> int | None:
    meta = row.get("meta") if isinstance(row.get("meta"), dict) else {}
    sizes = (row.get("max_model_len"), row.get("context_length"), (meta or {}).get("n_ctx"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


class ChatModel:
    def __init__(self, server: Server, name: str, context_tokens: int) -> None:
        self.name = name
        self.context_tokens = context_tokens
        self.sees_images = sees_images(name)
        self._server = server

    def price(self, usage: Usage) -> float | None:
        return prices.price(self.name, self._server.endpoint.base_url, usage)

    def complete(self, request: Request, checkpoint: Callable[[], None]) -> Completion:
        server, reader = self._server, Reader()
        body, features = self._body(request)
        stall, seconds_left = server.stall_seconds, request.seconds_left
        patience = stall if seconds_left is None else max(min(stall, seconds_left), 0.1)
        heard, last_heard = 0, time.monotonic()

        def on_chunk() -> None:
            # Keep-alive comments reset the socket's time-out, but are no progress.
            nonlocal heard, last_heard
            checkpoint()
            if reader.events != heard:
                heard, last_heard = reader.events, time.monotonic()
            elif time.monotonic() - last_heard > stall:
                raise httpx2.ReadTimeout("stalled")

        try:
            # The typed wrapper and its encoder walk every message, at twice the cost of a step.
            with server.client.post(
                "/chat/completions",
                content=_encoded(body),
                cast_to=object,
                options={"timeout": httpx2.Timeout(patience, connect=CONNECT_SECONDS)},
                stream=True,
                stream_cls=openai.Stream[object],
            ) as stream:
                return reader.read(stream.response.iter_bytes(), on_chunk)
        except openai.APIStatusError as error:
            raise self._fault(error.status_code, error.body, error.response, features) from error
        except ErrorInStream as error:
            fault = self._fault(None, error.body, None, features)
            if isinstance(fault, TransientError):
                fault.partial = reader.text
            raise fault from error
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise TransientError(server.unreachable(error), _DOWN_CURE) from error
            stalled = isinstance(cause, httpx2.TimeoutException)
            what = f"was silent for {patience:g} s" if stalled else "dropped the connection"
            raise TransientError(f"The server {what}.", partial=reader.text) from error

    def _body(self, request: Request) -> tuple[dict[str, Any], list[str]]:
        """The request's JSON, and the optional features that it uses."""
        refused, limits = request.refused, ["max_tokens", "max_completion_tokens"]
        if self._server.endpoint.is_openai:
            limits.reverse()
        limit = next((name for name in limits if name not in refused), limits[0])
        wanted = {
            "stream_options": None if "stream" in refused else {"include_usage": True},
            "temperature": request.temperature,
            "reasoning_effort": request.reasoning_effort,
            limit: request.max_tokens,
            "grammar": request.grammar,
            "stream": True,
        }
        body: dict[str, Any] = {
            k: v for k, v in wanted.items() if v is not None and k not in refused
        }
        features = list(body)
        if request.schema is not None and "json_object" not in refused:
            if "json_schema" in refused:
                body["response_format"] = {"type": "json_object"}
            else:
                schema = {"name": "reply", "strict": True, "schema": request.schema}
                body["response_format"] = {"type": "json_schema", "json_schema": schema}
            features.insert(-1, body["response_format"]["type"])
        messages = request.messages
        if "images" in refused:
            messages = [_without_image(message) for message in messages]
        elif any(isinstance(message["content"], list) for message in messages):
            features.insert(0, "images")
        return {"model": self.name, **body, "messages": messages}, features

    def _fault(
        self, status: int | None, body: object, response: httpx2.Response | None, sent: list[str]
    ) -> Exception:
        headers = response.headers if response else {}
        fault = fault_from(status, body, headers, self._server.endpoint, self.name, sent)
        if not isinstance(fault, UnknownModelError):
            return fault
        try:
            names = list(self._server.models())
        except (AutoagentError, TransientError):
            names = []
        others = f" It has: {one_line(', '.join(names), 200)}." if names else ""
        return AutoagentError(f"{fault}{did_you_mean(self.name, names) or others} Set --model.")


def _encoded(body: dict[str, Any]) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:  # A lone surrogate, from a goal that is not UTF-8.
        return json.dumps(body).encode()


def _without_image(message: Message) -> Message:
    content = message["content"]
    return {**message, "content": content[0]["text"]} if isinstance(content, list) else message
