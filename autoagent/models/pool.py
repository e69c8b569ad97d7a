"""The run's models: its own, and any others that sub-agents or team members name, and fallbacks."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from autoagent.core.environment import TRUST_CURE, Environment
from autoagent.core.errors import UsageError
from autoagent.core.events import Event, Notice, Progress
from autoagent.core.home import Home
from autoagent.core.model import Api, Model, StandIn, TransientError
from autoagent.core.records import Usage
from autoagent.core.settings import SETTINGS, Option, Settings
from autoagent.core.text import one_line
from autoagent.models import listings, prices
from autoagent.models.client import ServedModel, Server
from autoagent.models.endpoint import (
    DEFAULT_MODEL,
    EMBEDDED,
    Endpoint,
    find_endpoint,
    is_embedded,
    provider_of,
    unused_keys,
)
from autoagent.models.fallbacks import Fallback, read_fallbacks
from autoagent.models.retries import Retries

LARGEST_DEFAULT_WINDOW = 64_000
UNKNOWN_MODEL_WINDOW = 32_000
STALL_SECONDS = 300.0
# On the other protocols, a model may think for a long time and stream none of it.
_THINKING_STALL_SECONDS = 900.0
# On a CPU, reading a full window takes minutes, and nothing is streamed meanwhile.
_EMBEDDED_STALL_SECONDS = 1_800.0
# Their lists of models give a window. The other providers' do not.
_LISTING_PROVIDERS = ("openrouter", "anthropic", "deepseek")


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
        self._servers: dict[tuple[Endpoint, Api], Server] = {}
        self._stand_ins: dict[str, Callable[[], Model]] = {}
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

    def fallbacks(self) -> list[Fallback]:
        return read_fallbacks(self._settings, self._environment, self._own)

    def add(self, fallback: Fallback, name: str) -> StandIn:
        """Have `get` know a fallback, by a name that no other model of the run has."""
        settings = self._settings
        own = self.own_names() if self.is_embedded() else [self._own or self.get().name]
        taken = {*own, settings.fast_model, settings.verify_model}
        taken |= {key.partition(" ")[2] for key in self._stand_ins}
        host = urlsplit(fallback.endpoint.address).netloc if fallback.endpoint else EMBEDDED
        names = (name, f"{name}@{host}", f"{name}@{host}#{len(self._stand_ins) + 1}")
        label = next(each for each in names if each not in taken)
        self._stand_ins[key := f"fallback {label}"] = partial(self._stand_in, fallback, label)
        return StandIn(key, label, fallback.endpoint is None)

    def server_of(self, endpoint: Endpoint, chosen: Api | None) -> Server:
        if (key := (endpoint, api := chosen or endpoint.api)) not in self._servers:
            stall = STALL_SECONDS if api == "chat" else _THINKING_STALL_SECONDS
            self._servers[key] = self._serve(endpoint, api, stall)
        return self._servers[key]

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
        if name in self._stand_ins:
            return self._stand_ins[name]()
        if self.is_embedded(name):
            if name is None and (unused := unused_keys(self._environment)):
                self._emit(Notice(text=unused))
            return self._embedded(name or EMBEDDED, self._settings)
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
        # `--api` speaks of the run's own server, not of another that a member's model is on.
        api = self._settings.api if self.endpoint in (None, endpoint) else None
        server, is_own = self.server_of(endpoint, api), name == self._own
        name = name or self._default_model(server)
        is_priced = self._price and (
            is_own or prices.price(endpoint.name_of(name), endpoint.base_url, Usage()) is None
        )
        return self._served_model(server, name, self._settings, self._price if is_priced else None)

    def _stand_in(self, fallback: Fallback, label: str) -> Model:
        settings = fallback.settings
        if fallback.endpoint is None:
            model = self._embedded(fallback.name, settings)
        else:
            server = self.server_of(fallback.endpoint, settings.api)
            price = prices.given_price(settings.price)
            model = self._served_model(server, fallback.name, settings, price)
        model.rename(label)
        return model

    def _served_model(
        self, server: Server, name: str, settings: Settings, price: prices.Price | None
    ) -> ServedModel:
        endpoint, asked = server.endpoint, settings.context_tokens
        known_as, provider = endpoint.name_of(name), endpoint.provider
        in_table = partial(prices.context_window, known_as, endpoint.base_url)
        look_up = partial(listings.look_up, server, known_as, self._home, asked)
        # OpenRouter's prices and windows change too often for the table.
        is_worth_asking = provider is None or (
            provider.name in _LISTING_PROVIDERS
            and (provider.name == "openrouter" or in_table() is None)
        )
        listing = look_up() if is_worth_asking else listings.Listing()
        context = self._context(name, asked, listing.window, in_table)
        model = ServedModel(server, name, context, settings, price, listing.price)
        if listing.is_pending:
            model.late_window = lambda: look_up().window
        return model

    def _context(
        self, name: str, asked: int | None, loaded: int | None, listed: Callable[[], int | None]
    ) -> int:
        if asked is None:
            window = loaded or listed()
            return min(window, LARGEST_DEFAULT_WINDOW) if window else UNKNOWN_MODEL_WINDOW
        if loaded and loaded < asked:
            text = f"The server gives {name} a window of {loaded:,} tokens, so that is the window."
            self._emit(Notice(text=text))
        return min(asked, loaded or asked)

    def _default_model(self, server: Server) -> str:
        if server.endpoint.is_openai:
            return DEFAULT_MODEL
        if len(served := self._served(server)) == 1:
            return served[0]
        names, url = one_line(", ".join(served), 200) or "none yet", server.endpoint.address
        raise UsageError("Choose a model with ", Option("model"), f". {url} serves: {names}.")

    def _served(self, server: Server) -> list[str]:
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

    def _serve(self, endpoint: Endpoint, api: Api, stall_seconds: float) -> Server:
        stall_seconds = self._environment.seconds("AUTOAGENT_STALL_SECONDS", stall_seconds)
        server = Server(endpoint, api, stall_seconds)
        self._closing.callback(server.close)
        return server

    def _embedded(self, name: str, settings: Settings) -> ServedModel:
        from autoagent.models.embedded import EmbeddedModel
        from autoagent.models.local import start_local

        local = start_local(
            name,
            self._home,
            settings.context_tokens,
            lambda text: self._emit(Notice(text=text)),
            lambda label, done, total: self._emit(Progress(label=label, done=done, total=total)),
            tools=settings.format == "tools",
        )
        self._closing.callback(local.close)
        endpoint = Endpoint(local.base_url, local.api_key)
        server = self._serve(endpoint, "chat", _EMBEDDED_STALL_SECONDS)
        return EmbeddedModel(server, local, settings)
