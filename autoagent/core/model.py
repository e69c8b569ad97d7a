"""What the engine needs of a model."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol

from autoagent.core.records import Usage

Message = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    grammar: str | None = None
    """Holds a plain-text reply to its format, on servers that take llama.cpp's grammars."""
    temperature: float | None = None
    reasoning_effort: str | None = None
    max_tokens: int | None = None
    shared_prefix: int = 0
    """How many messages at the start are likely to be the same in the next run."""


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str | None
    usage: Usage | None


class TransientError(Exception):
    """Asking again may work. `cure` is for when it never does."""

    def __init__(
        self,
        cause: str,
        cure: str = "",
        *,
        wait: float | None = None,
        partial: str = "",
        usage: Usage | None = None,
    ) -> None:
        super().__init__(cause)
        self.cure = cure
        self.wait = wait
        self.partial = partial
        self.usage = usage


class WindowOverflowError(Exception):
    def __init__(self, limit: int | None) -> None:
        super().__init__("The request is larger than the model's window.")
        self.limit = limit


class RefusedFeatureError(Exception):
    """The server may take the request without `feature`."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(message)
        self.feature = feature


class Model(Protocol):
    name: str
    context_tokens: int
    sees_images: bool

    def complete(
        self,
        request: Request,
        refused: Set[str],
        checkpoint: Callable[[], None],
        seconds_left: float | None,
    ) -> Completion:
        """Ask once, without the `refused` features. A lasting fault is an `AutoagentError`."""

    def price(self, usage: Usage) -> float | None: ...
