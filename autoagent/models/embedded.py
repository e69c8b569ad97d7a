"""The embedded engine as a model: the ordinary client, free of charge, with a saved prefix."""

from collections.abc import Callable
from dataclasses import replace

from autoagent.core.model import Meter, Reply, Request
from autoagent.core.settings import Settings
from autoagent.models.client import ServedModel, Server
from autoagent.models.local import LocalServer
from autoagent.models.prices import Price
from autoagent.models.providers import chat
from autoagent.models.providers.wire import Target

# A grammar leaves no room to think, so a longer reply is most likely going round in a circle.
HELD_REPLY_TOKENS = 1_000


class EmbeddedModel(ServedModel):
    def __init__(self, server: Server, local: LocalServer, settings: Settings) -> None:
        super().__init__(server, local.name, local.context_tokens, settings, Price(0, 0, 0))
        self.server = "this machine"
        self.sees_images = self.may_cut_prompts = False
        self._provider = chat.EMBEDDED_ENGINE
        self._held_tokens = settings.max_reply_tokens or HELD_REPLY_TOKENS
        self._unprimed: LocalServer | None = local

    def complete(self, request: Request, checkpoint: Callable[[], None], meter: Meter) -> Reply:
        local, self._unprimed = self._unprimed, None
        if local and request.shared_turns:
            shared = Request(request.system, request.turns[: request.shared_turns])
            local.prime(chat.encode(Target(self.name, "", 0), shared).body["messages"])
        if request.grammar and request.max_tokens:
            request = replace(request, max_tokens=min(request.max_tokens, self._held_tokens))
        return super().complete(request, checkpoint, meter)
