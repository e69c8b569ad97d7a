"""What a command can ask for by type, built when first needed."""

import inspect
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints


class Service:
    """Marks a parameter type that the run supplies and the model never sees.

    A subclass is built once a run, from the services that its `__init__` names.
    """

    def close(self) -> None:
        """Release what the service holds. Called when the run ends."""


S = TypeVar("S", bound=Service)


def is_service(annotation: object) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, Service)


@cache
def _wanted(function: Callable[..., Any]) -> dict[str, type[Service]]:
    hints = get_type_hints(function)
    return {name: hint for name, hint in hints.items() if name != "return" and is_service(hint)}


class Services:
    def __init__(self, *given: Service) -> None:
        self._built: dict[type[Service], Service] = {type(s): s for s in given}
        self._lock = threading.RLock()
        self._closing = ExitStack()

    def get(self, kind: type[S]) -> S:
        with self._lock:
            if kind not in self._built:
                self._built[kind] = kind(**self.arguments(kind.__init__))
                self._closing.callback(self._built[kind].close)
            return cast(S, self._built[kind])

    def arguments(self, function: Callable[..., Any], *local: Service) -> dict[str, Service]:
        """The keyword arguments that `function` wants supplied; `local` ones come first."""
        return {
            name: next((s for s in local if isinstance(s, kind)), None) or self.get(kind)
            for name, kind in _wanted(function).items()
        }

    def close(self) -> None:
        self._closing.close()
