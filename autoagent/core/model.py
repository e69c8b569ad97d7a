"""What the engine needs of a model. It speaks in turns and calls, and knows no wire format."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from autoagent.core.commands import Image
from autoagent.core.errors import AutoagentError
from autoagent.core.records import Replay, Usage
from autoagent.core.settings import Option

Api = Literal["chat", "responses", "messages"]
Format = Literal["json", "react", "tools", "code"]
Stop = Literal["end", "length", "refusal", "invalid"]
"""With `invalid`, the server itself found the model's call malformed."""

SIGNATURES = "the signatures of earlier reasoning"
"""A refused feature that holds only for the replies so far: later ones are signed afresh."""


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Mapping[str, Any]


class NativeCall(NamedTuple):
    id: str
    name: str
    arguments: str
    """As JSON text, which may be broken in a reply."""


class NativeResult(NamedTuple):
    id: str
    text: str
    failed: bool = False
    image: Image | None = None


class UserTurn(NamedTuple):
    text: str
    image: Image | None = None
    results: Sequence[NativeResult] = ()
    """One for each call of the turn before, in order. They come before the text."""
    pictures: Sequence[Image] = ()
    """Those that the user attached."""


class ModelTurn(NamedTuple):
    text: str
    calls: Sequence[NativeCall] = ()
    replay: Replay | None = None
    """Only if the model that is asked made it."""


@dataclass(frozen=True)
class Request:
    system: str
    turns: Sequence[UserTurn | ModelTurn]
    """They alternate, and the first and the last are the user's."""
    tools: Sequence[Tool] = ()
    schema: Mapping[str, Any] | None = None
    grammar: str | None = None
    """Holds a plain-text reply to its format, on servers that take llama.cpp's grammars."""
    temperature: float | None = None
    reasoning_effort: str | None = None
    max_tokens: int | None = None
    shared_turns: int = 0
    """How many turns at the start are likely to be the same in the next run."""
    refused: Set[str] = frozenset()
    """Features that the server has turned down, and that are left out."""
    seconds_left: float | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop = "end"
    thoughts: str = ""
    """The reasoning, or its summary."""
    calls: Sequence[NativeCall] = ()
    replay: Replay | None = None


@dataclass
class Meter:
    """What a request has used. It is filled as the reply streams, so a broken one counts too."""

    written: list[str] = field(default_factory=list)
    parts: dict[str, list[str]] = field(default_factory=lambda: {"said": [], "reasoning": []})
    """The pieces of `written` that a person may read as they come."""
    usage: Usage | None = None
    is_final: bool = False
    """`usage` covers all that was written."""
    cost_usd: float | None = None
    """The provider's own stated charge."""


class TransientError(Exception):
    """Asking again may work. `cure` is for when it never does."""

    def __init__(
        self, cause: str, cure: Sequence[str | Option] = (), *, wait: float | None = None
    ) -> None:
        super().__init__(cause)
        self.cure, self.wait = cure, wait

    def given_up(self, otherwise: str) -> AutoagentError:
        return AutoagentError(f"{self} ", *self.cure or [otherwise])


class QuotaError(TransientError):
    """A quota is spent, and starts again after `wait`. Asking before then is of no use."""


class BlankReplyError(TransientError):
    """The reply held nothing, and the same request would get the same."""


class UnavailableError(AutoagentError):
    """Waiting will not help this model, but another may go on: it is out of credit, or retired."""


class SetupError(UnavailableError):
    """The key, the address or the protocol does not fit."""


class WindowOverflowError(Exception):
    def __init__(self, limit: int | None, said: str = "") -> None:
        super().__init__(f"The request is larger than the model's window{said and f' ({said})'}.")
        self.limit = limit


class RefusedFeatureError(Exception):
    """The server may take the request without `feature`."""

    def __init__(self, feature: str, message: str) -> None:
        super().__init__(message)
        self.feature = feature


class DeclinedError(Exception):
    """The model refused, or a content filter stepped in. The request must not be sent again."""


class StandIn(NamedTuple):
    """A model that goes on when another cannot."""

    key: str
    """What the run's models are asked for it by."""
    name: str
    is_embedded: bool


class Model(Protocol):
    name: str
    server: str
    """Where it runs, for a person to read."""
    api: Api
    format: Format
    maker: str
    """What its replies' `Replay` is marked with."""
    context_tokens: int
    sees_images: bool
    is_guided: bool
    """It gets the `small` profile."""
    has_given_price: bool
    may_cut_prompts: bool
    """Its server may drop part of a long prompt in silence."""

    def complete(self, request: Request, checkpoint: Callable[[], None], meter: Meter) -> Reply:
        """Ask once. A lasting fault is an `AutoagentError`."""

    def price(self, usage: Usage) -> float | None: ...

    def assumed_price(self, usage: Usage) -> float:
        """A high guess, which a cap on money counts where `price` is `None`."""
