"""The protocol's methods. Sessions do their work in threads, so the editor is always heard."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, schema

from autoagent.acp import stored
from autoagent.acp.editor import Editor
from autoagent.acp.folder import Folder
from autoagent.acp.mcp_servers import Given
from autoagent.acp.messages import Block
from autoagent.acp.session import Session
from autoagent.config.sources import home_of
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.ui.plain import printable

PAGE = 50
_CANCEL_SECONDS = 3
_OFFER_SECONDS = 0.05
_NOT_FOUND, _INVALID, _FAILED = -32002, -32602, -32603


class Server:
    _client: Client

    def __init__(self, options: Mapping[str, Any], within: Path | None = None) -> None:
        self._options, self._within = options, within
        self._able = schema.ClientCapabilities()
        self._sessions: dict[str, Session] = {}
        self._turns: dict[Editor, tuple[str, Callable[[], None]]] = {}
        """Each one's session, and what cancels it."""
        self._tasks: set[asyncio.Task[None]] = set()

    def as_agent(self) -> Agent:
        """The SDK refuses the methods that are missing here."""
        return cast(Agent, self)

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._able = client_capabilities or self._able
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="autoagent", version=version("autoagent")),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Given] = (), **_: Any
    ) -> schema.NewSessionResponse:
        with _explained():
            session = await self._open(cwd, stored.new_id(), mcp_servers, is_new=True)
        await self._offer_commands(session)
        return schema.NewSessionResponse(session_id=session.id)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Given] = (), **_: Any
    ) -> schema.LoadSessionResponse:
        with _explained():
            session = await self._open(cwd, session_id, mcp_servers)
            with self._editor(session) as editor:
                await asyncio.to_thread(session.replay, editor)
        await self._offer_commands(session)
        return schema.LoadSessionResponse()

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Given] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        with _explained():
            await self._offer_commands(await self._open(cwd, session_id, mcp_servers or ()))
        return schema.ResumeSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        def page() -> list[tuple[str, schema.SessionInfo]]:
            workspace = self._workspace(cwd) if cwd else self._within
            home = Folder(workspace).home if workspace else home_of(Environment(os.environ))
            return list(islice(stored.sessions_in(home, workspace, cursor), PAGE + 1))

        with _explained():
            found = await asyncio.to_thread(page)
        return schema.ListSessionsResponse(
            sessions=[about for _, about in found[:PAGE]],
            next_cursor=found[PAGE - 1][0] if len(found) > PAGE else None,
        )

    async def prompt(
        self, session_id: str, prompt: Sequence[Block], **_: Any
    ) -> schema.PromptResponse:
        with _explained(), self._editor(session := self._session(session_id)) as editor:
            overdue = asyncio.Event()

            def cancel() -> None:
                session.cancel(editor)
                # Some waits reach no checkpoint, such as a model's download.
                asyncio.get_running_loop().call_later(_CANCEL_SECONDS, overdue.set)

            self._turns[editor] = session_id, cancel
            turn = asyncio.wrap_future(session.prompt(editor, prompt))
            turn.add_done_callback(lambda _: overdue.set())
            try:
                await overdue.wait()
            finally:
                del self._turns[editor]
                if not turn.done():
                    session.cancel(editor)
                    turn.cancel()
            reason = "cancelled" if editor.cancelled.is_set() else turn.result()
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        for session, cancel in self._turns.values():
            if session == session_id:
                cancel()

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        with _explained():
            session = self._session(session_id)
            del self._sessions[session_id]
            await self.cancel(session_id)
            await asyncio.wrap_future(session.close())
        return schema.CloseSessionResponse()

    async def close(self) -> None:
        closing: list[Awaitable[object]] = [*map(self.close_session, self._sessions)]
        await asyncio.gather(*closing, return_exceptions=True)

    async def _open(
        self, cwd: str, id: str, servers: Sequence[Given], *, is_new: bool = False
    ) -> Session:
        """One that is open already stays as it is, with all that is alive in it."""
        workspace = self._workspace(cwd)
        if (session := self._sessions.get(id)) and session.workspace == workspace:
            return session
        make = partial(Session, id, workspace, self._options, servers, is_new=is_new)
        session = await asyncio.to_thread(make)
        if self._sessions.setdefault(id, session) is not session:
            session.close()
        return self._sessions[id]

    def _session(self, id: str) -> Session:
        if id not in self._sessions:
            raise stored.UnknownSessionError(
                f'The session "{id[:80]}" is not open. Load it, or start a new one.'
            )
        return self._sessions[id]

    def _workspace(self, cwd: str) -> Path:
        if not (os.path.isabs(cwd) and os.path.isdir(cwd)):
            raise UsageError(f'A session needs the full path of a folder, and "{cwd}" is none.')
        workspace = Path(cwd).resolve()
        if self._within and not workspace.is_relative_to(self._within):
            raise UsageError(
                f"{workspace} lies outside {self._within}. Start the agent without --workspace."
            )
        return workspace

    @contextmanager
    def _editor(self, session: Session) -> Iterator[Editor]:
        editor = Editor(self._client, self._able, session.id)
        try:
            yield editor
        finally:
            editor.is_answered = True

    async def _offer_commands(self, session: Session) -> None:
        offered = await asyncio.to_thread(session.commands)

        async def offer() -> None:
            await asyncio.sleep(_OFFER_SECONDS)  # The editor must first learn the session's id.
            with suppress(ConnectionError):
                update = schema.AvailableCommandsUpdate(available_commands=offered)
                await self._client.session_update(session.id, update)

        self._tasks.add(task := asyncio.create_task(offer()))
        task.add_done_callback(self._tasks.discard)


@contextmanager
def _explained() -> Iterator[None]:
    """Editors show an error's message, and few its data."""
    try:
        yield
    except AutoagentError as error:
        code = _INVALID if isinstance(error, UsageError) else _FAILED
        code = _NOT_FOUND if isinstance(error, stored.UnknownSessionError) else code
        raise RequestError(code, printable(error.for_terminal())) from error
