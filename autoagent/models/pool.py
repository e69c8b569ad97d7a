"""The run's models: its own, and any others that sub-agents or team members name."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from autoagent.core.environment import TRUST_CURE, Environment
from autoagent.core.errors import UsageError
from autoagent.core.events import Event, Notice, Progress
from autoagent.core.home import Home
from autoagent.core.model import Api, Model, TransientError
from autoagent.core.records import Usage
from autoagent.core.settings import SETTINGS, Option, Settings
from autoagent.core.text import one_line
from autoagent.models import prices
from autoagent.models.endpoint import (
    DEFAULT_MODEL,
    EMBEDDED,
    Endpoint,
    find_endpoint,
    is_embedded,
    provider_of,
    unused_keys,
)
from autoagent.models.retries import Retries

if TYPE_CHECKING:
    from autoagent.models.client import Server

LARGEST_DEFAULT_WINDOW = 64_000
UNKNOWN_MODEL_WINDOW = 32_000
STALL_SECONDS = 300.0
# On the other protocols, a model may think for a long time and stream none of it.
_THINKING_STALL_SECONDS = 900.0
# On a CPU, reading a full window takes minutes, and nothing is streamed meanwhile.
_EMBEDDED_STALL_SECONDS = 1_800.0


class Models:
    def __init__(
        self,
        settings: Settings,
        environment: Environment,
        home: Home,
        emit: Callable[[Event], None],
        sleep: Callable[[float], None] | None = None,
    ) -> None:
        """`sleep` waits between tries at the list of models. Without it there is one try."""
        self._settings = settings
        self._environment = environment
        self._home = home
        self._emit = emit
        self._sleep = sleep
        self._own = environment.setting(settings, "model")
        self._price = prices.given_price(environment.setting(settings, "price"))
        self.endpoint = self._endpoint_of(self._own)
        """Of the run's own model."""
        self._servers: dict[Endpoint, Server] = {}
        self._open: dict[str | None, Model] = {}
        self._lock = threading.Lock()
        self._closing = ExitStack()

    def get(self, name: str | None = None) -> Model:
        """The model of that name, or the run's own."""
        with self._lock:
            if name not in self._open:
                chosen = name or self._own
                self._open[name] = self._open.get(chosen) or self._connect(chosen)
                self._open[chosen or name] = self._open[name]
            return self._open[name]

    def is_embedded(self, name: str | None = None) -> bool:
        """Whether the embedded engine runs the model of that name, or the run's own."""
        name = name or self._own
        # llama.cpp's server names its model after the file, which need not be on this machine.
        served = self._endpoint_of(name) and name != EMBEDDED and not os.path.exists(name or "")
        return not served and is_embedded(name or EMBEDDED)

    def own_names(self) -> list[str]:
        """The name of the run's own model, or those it may have once it is downloaded."""
        if not self.is_embedded():
            return [self.get().name]
        from autoagent.models.local.cache import FALLBACK, PREFERRED, SMALLEST, cached_model
        from autoagent.models.local.header import read_header

        name = self._own or EMBEDDED
        path = cached_model(self._home) if name == EMBEDDED else Path(name).expanduser()
        return (
            [read_header(path).name] if path else [m.name for m in (PREFERRED, FALLBACK, SMALLEST)]
        )

    def is_diverted(self, endpoint: Endpoint) -> bool:
        """Whether OpenAI would stand in for the server that an untrusted `.env` names."""
        environment = self._environment
        is_withheld = not environment.withheld.isdisjoint(SETTINGS["base_url"].variables)
        is_given = environment.setting(self._settings, "base_url")
        return is_withheld and endpoint.is_openai and not is_given

    def close(self) -> None:
        self._closing.close()

    def _names_model(self) -> bool:
        in_shell = any(map(self._environment.shell.get, SETTINGS["model"].variables))
        return bool(self._settings.model or in_shell)

    def _endpoint_of(self, name: str | None) -> Endpoint | None:
        # The name of a file, such as qwen3.gguf, points to no provider.
        routed = None if name is None or is_embedded(name) else name
        return find_endpoint(self._settings, self._environment, routed)

    def _connect(self, name: str | None) -> Model:
        if self.is_embedded(name):
            if name is None and (unused := unused_keys(self._environment)):
                self._emit(Notice(text=unused))
            return self._embedded(name or EMBEDDED)
        if (endpoint := self._endpoint_of(name)) is None:
            meant = provider_of(name or "")
            raise UsageError(
                f'The model "{name}" needs a server: '
                f"set {meant.key if meant else 'OPENAI_API_KEY'}, or pass ",
                Option("base_url"),
                ". ",
                Option("model", EMBEDDED),
                " needs neither.",
            )
        if self.is_diverted(endpoint) and not self._names_model():
            raise UsageError(
                f"The server in .env is ignored, so your files would go to OpenAI. {TRUST_CURE} "
                "Or choose with ",
                Option("model"),
                " or ",
                Option("base_url"),
            )
        from autoagent.models.client import ServedModel

        server, is_own, window = self._server_at(endpoint), name == self._own, None
        if name is None and endpoint.is_openai:
            name = DEFAULT_MODEL
        elif name is None:
            name, window = self._only_model(server)
        if window is None and endpoint.provider is None:
            window = server.window_of(name)
        known_as, url = endpoint.name_of(name), endpoint.base_url
        context = self._context(name, window, lambda: prices.context_window(known_as, url))
        is_priced = self._price and (is_own or prices.price(known_as, url, Usage()) is None)
        model = ServedModel(
            server, name, context, self._settings, self._price if is_priced else None
        )
        model.awaits_window = window is None and endpoint.provider is None
        return model

    def _context(self, name: str, loaded: int | None, listed: Callable[[], int | None]) -> int:
        if (asked := self._settings.context_tokens) is None:
            window = loaded or listed()
            return min(window, LARGEST_DEFAULT_WINDOW) if window else UNKNOWN_MODEL_WINDOW
        if loaded and loaded < asked:
            text = f"The server gives {name} a window of {loaded:,} tokens, so that is the window."
            self._emit(Notice(text=text))
        return min(asked, loaded or asked)

    def _only_model(self, server: "Server") -> tuple[str, int | None]:
        served = self._served(server)
        if len(served) == 1:
            return next(iter(served.items()))
        names, url = one_line(", ".join(served), 200) or "none yet", server.endpoint.address
        raise UsageError("Choose a model with ", Option("model"), f". {url} serves: {names}.")

    def _served(self, server: "Server") -> dict[str, int | None]:
        retries = Retries(self._settings, self._environment, has_answered=False)
        while True:
            try:
                return server.models()
            except TransientError as fault:
                if self._sleep is None:
                    raise fault.given_up("Try again.") from fault
                wait, text = retries.after(
                    TransientError(str(fault), fault.cure or ["Try again."], wait=fault.wait)
                )
                self._emit(Notice(text=self._environment.redact(text)))
                self._sleep(wait)

    def _server_at(self, endpoint: Endpoint) -> "Server":
        if endpoint not in self._servers:
            # `--api` speaks of the run's own server, not of another that a member's model is on.
            chosen = self._settings.api if self.endpoint in (None, endpoint) else None
            api = chosen or endpoint.api
            stall = STALL_SECONDS if api == "chat" else _THINKING_STALL_SECONDS
            self._servers[endpoint] = self._serve(endpoint, api, stall)
        return self._servers[endpoint]

    def _serve(self, endpoint: Endpoint, api: Api, stall_seconds: float) -> "Server":
        from autoagent.models.client import Server

        stall_seconds = self._environment.seconds("AUTOAGENT_STALL_SECONDS", stall_seconds)
        server = Server(endpoint, api, stall_seconds)
        self._closing.callback(server.close)
        return server

    def _embedded(self, name: str) -> Model:
        from autoagent.models.embedded import EmbeddedModel
        from autoagent.models.local import start_local

        local = start_local(
            name,
            self._home,
            self._settings.context_tokens,
            lambda text: self._emit(Notice(text=text)),
            lambda label, done, total: self._emit(Progress(label=label, done=done, total=total)),
            tools=self._settings.format == "tools",
        )
        self._closing.callback(local.close)
        endpoint = Endpoint(local.base_url, local.api_key)
        server = self._serve(endpoint, "chat", _EMBEDDED_STALL_SECONDS)
        return EmbeddedModel(server, local, self._settings)
