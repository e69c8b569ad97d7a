"""The run's models: its own, and any others that sub-agents or team members name."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.events import Event, Notice, Progress
from autoagent.core.home import Home
from autoagent.core.model import Model, TransientError
from autoagent.core.settings import Option, Settings
from autoagent.core.text import one_line
from autoagent.models import prices
from autoagent.models.endpoint import DEFAULT_MODEL, EMBEDDED, Endpoint, find_endpoint, is_embedded
from autoagent.models.retries import next_retry

if TYPE_CHECKING:
    from autoagent.models.client import Server

LARGEST_DEFAULT_WINDOW = 64_000
UNKNOWN_MODEL_WINDOW = 32_000
STALL_SECONDS = 300.0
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
        self.endpoint = find_endpoint(settings, environment)
        self._settings = settings
        self._environment = environment
        self._home = home
        self._emit = emit
        self._sleep = sleep
        self._own = environment.setting(settings, "model")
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
        served = self.endpoint and name != EMBEDDED and not os.path.exists(name or "")
        return not served and is_embedded(name or EMBEDDED)

    def own_names(self) -> list[str]:
        """The name of the run's own model, or those it may have once it is downloaded."""
        if not self.is_embedded():
            return [self.get().name]
        from autoagent.models.local.cache import FALLBACK, PREFERRED, cached_model
        from autoagent.models.local.header import read_header

        name = self._own or EMBEDDED
        path = cached_model(self._home) if name == EMBEDDED else Path(name).expanduser()
        return [read_header(path).name] if path else [PREFERRED.name, FALLBACK.name]

    def close(self) -> None:
        self._closing.close()

    def _connect(self, name: str | None) -> Model:
        if self.is_embedded(name):
            return self._embedded(name or EMBEDDED)
        if self.endpoint is None:
            raise UsageError(
                f'The model "{name}" needs a server: set OPENAI_API_KEY, or pass ',
                Option("base_url"),
                ". ",
                Option("model", EMBEDDED),
                " needs neither.",
            )
        from autoagent.models.client import ChatModel

        window = None
        if name is None and self.endpoint.is_openai:
            name = DEFAULT_MODEL
        elif name is None:
            name, window = self._only_model(self.endpoint)
        if (context := self._settings.context_tokens) is None:
            window = window or prices.context_window(name, self.endpoint.base_url)
            context = min(window, LARGEST_DEFAULT_WINDOW) if window else UNKNOWN_MODEL_WINDOW
        return ChatModel(self._server, name, context)

    def _only_model(self, endpoint: Endpoint) -> tuple[str, int | None]:
        served = self._served()
        if len(served) == 1:
            return next(iter(served.items()))
        names = one_line(", ".join(served), 200) or "none yet"
        raise UsageError(
            "Choose a model with ", Option("model"), f". {endpoint.base_url} serves: {names}."
        )

    def _served(self) -> dict[str, int | None]:
        failures = count(1)
        while True:
            try:
                return self._server.models()
            except TransientError as fault:
                if self._sleep is None:
                    raise fault.given_up("Try again.") from fault
                wait, text = next_retry(fault, next(failures), self._environment, doubtful=True)
                self._emit(Notice(text=self._environment.redact(text)))
                self._sleep(wait)

    @cached_property
    def _server(self) -> "Server":
        assert self.endpoint is not None
        return self._serve(self.endpoint, STALL_SECONDS)

    def _serve(self, endpoint: Endpoint, stall_seconds: float) -> "Server":
        from autoagent.models.client import Server

        server = Server(
            endpoint, self._environment.seconds("AUTOAGENT_STALL_SECONDS", stall_seconds)
        )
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
        )
        self._closing.callback(local.close)
        server = self._serve(Endpoint(local.base_url, local.api_key), _EMBEDDED_STALL_SECONDS)
        return EmbeddedModel(server, local)
