"""One adapter a protocol. Each encodes a request, and reads the stream that answers it."""

from collections.abc import Callable
from typing import NamedTuple

from autoagent.core.model import Api, Request
from autoagent.models.providers import chat, messages, responses
from autoagent.models.providers.stream import Reader
from autoagent.models.providers.wire import Target, Wire


class Adapter(NamedTuple):
    encode: Callable[[Target, Request], Wire]
    reader: type[Reader]


ADAPTERS: dict[Api, Adapter] = {
    "chat": Adapter(chat.encode, chat.ChatReader),
    "responses": Adapter(responses.encode, responses.ResponsesReader),
    "messages": Adapter(messages.encode, messages.MessagesReader),
}
