"""The editor as a session's threads see it: each call waits for the protocol's event loop."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from acp import Client, RequestError, schema
from pydantic import ValidationError

from autoagent.acp.updates import Update
from autoagent.core.errors import Halt

T = TypeVar("T")

_POLL_SECONDS = 0.05
_BUFFER_SECONDS = 5
_FAULTS = (RequestError, ValidationError)


class Editor:
    """For one request of the editor's, such as a turn."""

    def __init__(self, client: Client, able: schema.ClientCapabilities, session: str) -> None:
        self._client, self._able, self._session = client, able, session
        self._loop = asyncio.get_running_loop()
        self.cancelled = threading.Event()
        self.is_answered = False
        """Nothing may be sent for the request any more."""
        self._is_silent = False
        """It has left a question about a buffer unanswered, so no other waits for it."""

    def checkpoint(self) -> None:
        if self.cancelled.is_set():
            raise Halt("stopped", "You stopped the turn.")

    def wait_for(self, future: Future[T]) -> T:
        while not wait([future], _POLL_SECONDS).done:
            self.checkpoint()
        return future.result()

    def send(self, updates: Iterable[Update]) -> None:
        """Also after a cancel, so that the editor learns how its calls ended."""

        async def send_one(update: Update) -> None:
            try:
                if not self.is_answered:
                    await self._client.session_update(self._session, update)
            except ConnectionError:
                self.cancelled.set()

        for update in updates:
            sent = asyncio.run_coroutine_threadsafe(send_one(update), self._loop)
            while not (wait([sent], _POLL_SECONDS).done or self.is_answered):
                pass
            if sent.done():
                sent.result()

    def choose(
        self, call: schema.ToolCallStart, options: dict[schema.PermissionOptionKind, str]
    ) -> str:
        """The kind of the option that the user took."""
        self.send([call])
        offered = [schema.PermissionOption(option_id=k, kind=k, name=n) for k, n in options.items()]
        about = schema.ToolCallUpdate(**call.model_dump(exclude={"session_update"}))
        try:
            answer = self._ask(self._client.request_permission(self._session, about, offered))
        except _FAULTS as error:
            raise Halt(
                "failed",
                f"The editor could not ask for your approval ({str(error).splitlines()[0]}). "
                "To work unasked, start the agent with -c or --allow.",
            ) from error
        if isinstance(answer.outcome, schema.AllowedOutcome):
            return answer.outcome.option_id if answer.outcome.option_id in options else ""
        raise Halt("stopped", "You stopped the turn.")

    @property
    def has_forms(self) -> bool:
        return bool(self._able.elicitation and self._able.elicitation.form)

    def fill_in(self, question: str, default: str) -> str | None:
        field = schema.ElicitationStringPropertySchema(title="Your answer", default=default)
        form = schema.ElicitationFormSessionMode(
            session_id=self._session,
            requested_schema=schema.ElicitationSchema(type="object", properties={"answer": field}),
        )
        with suppress(*_FAULTS):
            answer = self._ask(self._client.create_elicitation(question, form))
            if isinstance(answer, schema.AcceptElicitationResponse):
                return str((answer.content or {}).get("answer", "")) or None
        return None

    def buffer_of(self, path: Path) -> str | None:
        """The file's text in the editor, saved or not. `None` if the editor does not tell.

        It also answers after a cancel, since background processes go on writing.
        """
        if not (self._able.fs and self._able.fs.read_text_file) or self._is_silent:
            return None
        reading = self._client.read_text_file(session_id=self._session, path=str(path))
        answer = asyncio.run_coroutine_threadsafe(reading, self._loop)
        self._is_silent = not wait([answer], _BUFFER_SECONDS).done
        answer.cancel()
        with suppress(*_FAULTS, ValueError, ConnectionError, CancelledError):
            return answer.result().content
        return None

    def _ask(self, request: Coroutine[Any, Any, T]) -> T:
        if self.cancelled.is_set():
            request.close()
            self.checkpoint()
        answer = asyncio.run_coroutine_threadsafe(request, self._loop)
        try:
            return self.wait_for(answer)
        except ConnectionError:
            raise Halt("stopped", "The editor has gone.") from None
        finally:
            answer.cancel()
