"""What the engine needs of a model."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol

from autoagent.core.errors import AutoagentError
from autoagent.core.records import Usage
from autoagent.core.settings import Option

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
    refused: Set[str] = frozenset()
    """Features that the server has turned down, and that are left out."""
    seconds_left: float | None = None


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
        cure: Sequence[str | Option] = (),
        *,
        wait: float | None = None,
        partial: str = "",
        usage: Usage | None = None,
    ) -> None:
        super().__init__(cause)
        self.cure, self.wait, self.partial, self.usage = cure, wait, partial, usage

    def given_up(self, otherwise: str) -> AutoagentError:
        return AutoagentError(f"{self} ", *self.cure or [otherwise])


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

    def complete(self, request: Request, checkpoint: Callable[[], None]) -> Completion:
        """Ask once. A lasting fault is an `AutoagentError`."""

    def price(self, usage: Usage) -> float | None: ...
