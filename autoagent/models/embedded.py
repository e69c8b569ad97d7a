"""The embedded engine as a model: the ordinary client, free of charge, with a saved prefix."""

from collections.abc import Callable

from autoagent.core.model import Completion, Request
from autoagent.core.records import Usage
from autoagent.models.client import ChatModel, Server
from autoagent.models.local import LocalServer


class EmbeddedModel(ChatModel):
    def __init__(self, server: Server, local: LocalServer) -> None:
        super().__init__(server, local.name, local.context_tokens)
        self.sees_images = False
        self._unprimed: LocalServer | None = local

    def price(self, usage: Usage) -> float:
        return 0.0

    def complete(self, request: Request, checkpoint: Callable[[], None]) -> Completion:
        local, self._unprimed = self._unprimed, None
        if local and request.shared_prefix:
            local.prime(request.messages[: request.shared_prefix])
        return super().complete(request, checkpoint)
