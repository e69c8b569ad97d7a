"""What the adapters share for writing a request."""

from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autoagent.core.commands import Image
from autoagent.core.model import SIGNATURES, ModelTurn, Request

Json = dict[str, Any]
CACHED = {"type": "ephemeral"}


class Target(NamedTuple):
    model: str
    """As its server names it."""
    provider: str
    """Empty for a server that is not in the table."""
    context_tokens: int


@dataclass
class Wire:
    """An HTTP request in the making."""

    path: str
    request: Request
    body: Json
    headers: dict[str, str] = field(default_factory=dict)
    features: dict[str, None] = field(default_factory=dict)
    """The optional features in use, in the order in which a refusal is pinned on them."""

    def uses(self, feature: str) -> bool:
        """Whether the feature may be used. If so, it is noted as sent."""
        if allowed := feature not in self.request.refused:
            self.features[feature] = None
        return allowed

    def option(self, name: str, value: object) -> None:
        if value is not None and self.uses(name):
            self.body[name] = value

    def shows(self, image: Image | None) -> Image | None:
        return image if image and self.uses("images") else None

    def replayed(self, turn: ModelTurn) -> tuple[Json, ...]:
        """The turn's items as they were received, if they can be sent."""
        if turn.replay and (not turn.replay.opaque or self.uses(SIGNATURES)):
            return turn.replay.items
        return ()


def base64_of(image: Image) -> str:
    return b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{base64_of(image)}"
