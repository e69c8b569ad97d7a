"""One MCP server, used from any thread. The asynchronous SDK runs on a background loop."""

import logging
import os
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from anyio.abc import ObjectSendStream
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult, Tool, ToolListChangedNotification

from autoagent.commands.mcp.config import Server
from autoagent.commands.mcp.logins import Logins, login_needed
from autoagent.core.decoding import decode
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.home import Home
from autoagent.core.text import one_line

START_SECONDS = 60.0
CALL_SECONDS = 300.0
MAX_TOOLS = 1_000
_GOODBYE_SECONDS = 3
_LIST_SECONDS = 20
_LISTEN_AGAIN_SECONDS = 30
_POLL_SECONDS = 0.1
_LOG_BYTES = 8_000
_LOG_LINES = 6
_WATCHDOG = str(Path(__file__).with_name("watchdog.py"))

# With no handler, Python prints the SDK's tracebacks over the terminal's view.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class LoginNeededError(CommandError):
    """The server refused a call before acting on it. The message is for the user."""


@contextmanager
def connected(
    servers: Sequence[Server], environment: Environment, home: Home
) -> Iterator[list["Connection"]]:
    """Start the servers side by side. Raises `UsageError` for the first that fails."""
    with ExitStack() as logs, start_blocking_portal() as portal, ExitStack() as closing:
        connections, logins = [], Logins(home, environment.secrets)
        for server in servers:
            log = logs.enter_context(tempfile.TemporaryFile("a+"))
            connections.append(Connection(server, environment, logins, portal, log))
            closing.callback(connections[-1].close)
        for connection in connections:
            connection.wait_until_ready()
        yield connections


@dataclass
class _Session:
    leave: anyio.Event
    client: Future[Client] = field(default_factory=Future)
    serving: Future[None] = field(init=False)
    is_lost: bool = False


class Connection:
    def __init__(
        self,
        server: Server,
        environment: Environment,
        logins: Logins,
        portal: BlockingPortal,
        log: TextIO,
    ) -> None:
        self.server = server
        self.tools: list[Tool] = []
        self.instructions = ""
        self._logins, self._is_stale = logins, False
        self._environment, self._portal, self._log = environment, portal, log
        self._start_seconds = environment.seconds("AUTOAGENT_MCP_START_SECONDS", START_SECONDS)
        self._call_seconds = environment.seconds("AUTOAGENT_MCP_CALL_SECONDS", CALL_SECONDS)
        self._http_status = 0
        self._reconnecting = threading.Lock()
        self._session = self._open()

    def wait_until_ready(self) -> None:
        if cause := self._why_not_ready(lambda: None):
            raise UsageError(
                f'The MCP server "{self.server.name}" of {self.server.file} did not start: {cause}'
            )

    def call(
        self, tool: str, arguments: Mapping[str, Any], checkpoint: Callable[[], None]
    ) -> CallToolResult:
        """A call is sent again only if the server is known not to have acted on it."""
        name = self.server.name
        for _ in range(2):
            session = self._live(checkpoint)
            ask = (client := session.client.result()).call_tool
            answer: Future[CallToolResult] = self._portal.start_task_soon(ask, tool, {**arguments})
            try:
                if not _waited([answer], self._call_seconds, checkpoint):
                    raise CommandError(
                        f'The MCP server "{name}" did not answer in {self._call_seconds:g} s '
                        "(AUTOAGENT_MCP_CALL_SECONDS). It may still have acted."
                    )
            finally:
                answer.cancel()  # If it is still at work, this tells the server to stop.
            # Word of a change comes on another stream, and may be later than this answer.
            self._is_stale |= _may_change(client)
            if (error := answer.exception()) is None:
                return answer.result()
            self._raise_if_logged_out(error)
            # The protocol asks for a 404, but many servers answer a session they lack with 400.
            is_unknown = self._http_status == 400 and "session" in str(error).lower()
            if not (isinstance(error, SessionNotFoundError) or is_unknown):
                break
            session.is_lost = True
        if isinstance(error, ConnectionClosedError):
            session.is_lost |= bool(self.server.command)
            raise CommandError(
                f'The MCP server "{name}" failed: {self._cause(error)} It may still have acted. '
                f"The next call connects again.{self._last_words()}"
            )
        raise CommandError(f'The MCP server "{name}" failed: {self._cause(error)}')

    def refresh(self, checkpoint: Callable[[], None]) -> None:
        """List the tools again if they may have changed. If that fails, the old list stands."""
        session = self._session
        if not self._is_stale or session.is_lost or not session.client.done():
            return
        self._is_stale = False
        tools = self._portal.start_task_soon(_all_tools, session.client.result())
        try:
            if _waited([tools], _LIST_SECONDS, checkpoint) and not tools.exception():
                self.tools = tools.result()
        finally:
            tools.cancel()

    def close(self) -> None:
        if self._session.client.done():
            self._portal.call(self._session.leave.set)
        else:
            self._session.serving.cancel()

    def _open(self) -> _Session:
        session = _Session(self._portal.call(anyio.Event))
        session.serving = self._portal.start_task_soon(self._serve, session)
        return session

    def _live(self, checkpoint: Callable[[], None]) -> _Session:
        with self._reconnecting:
            if (old := self._session).is_lost or old.serving.done():
                self.close()
                _waited([old.serving], _GOODBYE_SECONDS, checkpoint)
                self._session = self._open()
            if cause := self._why_not_ready(checkpoint):
                self._session.is_lost = True
                if self._session.serving.done():
                    self._raise_if_logged_out(self._session.serving.exception())
                raise CommandError(
                    f'Nothing ran. The MCP server "{self.server.name}" was lost, and connecting '
                    f"again failed: {cause}"
                )
            return self._session

    def _raise_if_logged_out(self, error: BaseException | None) -> None:
        if isinstance(_first(error), AuthorizationRequiredError):
            raise LoginNeededError(f'The MCP server "{self.server.name}": {self._cause(error)}')

    def _why_not_ready(self, checkpoint: Callable[[], None]) -> str | None:
        session = self._session
        if not _waited([session.client, session.serving], self._start_seconds, checkpoint):
            cause = f"it was not ready in {self._start_seconds:g} s (AUTOAGENT_MCP_START_SECONDS)."
        elif session.client.done():
            return None
        else:
            cause = self._cause(session.serving.exception())
        return cause + self._last_words()

    async def _serve(self, session: _Session) -> None:
        """One task holds the connection, as the SDK must be left by the task that entered it."""
        with anyio.CancelScope() as scope:
            transport = self._transport(session)
            async with Client(transport, cache=None, message_handler=self._hear) as client:
                self.tools = await _all_tools(client)
                self.instructions = (client.instructions or "").strip()
                async with anyio.create_task_group() as tasks:
                    if _may_change(client):
                        tasks.start_soon(self._listen, client)
                    session.client.set_result(client)
                    await session.leave.wait()
                    scope.deadline = anyio.current_time() + _GOODBYE_SECONDS
                    tasks.cancel_scope.cancel()

    async def _hear(self, message: object) -> None:
        self._is_stale |= isinstance(message, ToolListChangedNotification)

    async def _listen(self, client: Client) -> None:
        """Since the protocol of 2026-07-28, a server tells of changes only those who ask."""
        while True:
            try:
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._is_stale = True
            except ListenNotSupportedError:
                return
            except Exception:  # A stream that lasts all night breaks in many ways.
                pass
            await anyio.sleep(_LISTEN_AGAIN_SECONDS)
            self._is_stale = True

    @asynccontextmanager
    async def _transport(self, session: _Session) -> AsyncIterator[Any]:
        server = self.server
        if server.command:
            program = os.path.expanduser(server.command)
            parameters = StdioServerParameters(
                command=sys.executable,
                args=["-I", "-S", _WATCHDOG, str(os.getpid()), program, *server.args],
                env=server.env,
                cwd=server.folder,
            )
            async with (
                stdio_client(parameters, self._log) as (read, write),
                anyio.create_task_group() as tasks,
            ):
                passed, received = anyio.create_memory_object_stream[Any]()
                tasks.start_soon(_pass_on, read, passed, session)
                with received:
                    yield received, write
                tasks.cancel_scope.cancel()
            return
        http = httpx2.AsyncClient(
            headers=server.headers,
            timeout=httpx2.Timeout(None, connect=self._start_seconds),
            trust_env=not server.is_local,
            auth=await self._logins.auth(server) if server.may_log_in else None,
            event_hooks={"response": [self._note_status]},
        )
        transport = streamable_http_client(
            server.url, http_client=http, keep_open_on_network_error=True
        )
        async with http, transport as streams:
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the HTTP status out."""
        if response.request.method == "POST":
            self._http_status = response.status_code

    def _cause(self, error: BaseException | None) -> str:
        if isinstance(error := _first(error), AuthorizationRequiredError):
            return login_needed(self.server, error)
        if isinstance(error, OAuthError):
            said = one_line(self._environment.redact(str(error)), 500)
            return f"its login could not be used or renewed, so it did not act ({said})."
        if isinstance(error, ConnectionClosedError):
            if self.server.command:
                return "it ended."
            reason = self._environment.redact(str(error.__cause__ or error))
            return f"it cannot be reached ({one_line(reason, 200)})."
        said = one_line(self._environment.redact(str(error) or type(error).__name__), 500)
        if self._http_status < 400:
            return f"{said.rstrip('.')}."
        setting = "headers" if self._http_status in (401, 403) else "url"
        return f'it answered HTTP {self._http_status} ({said}). Check its "{setting}".'

    def _last_words(self) -> str:
        """The end of what it wrote to standard error."""
        file = self._log.fileno()
        tail = os.pread(file, _LOG_BYTES, max(os.fstat(file).st_size - _LOG_BYTES, 0))
        lines = self._environment.redact(decode(tail).text).split("\n")
        last = [f"\n  {one_line(line, 300)}" for line in lines if line.strip()][-_LOG_LINES:]
        return f" Its last output:{''.join(last)}" if last else ""


def _first(error: BaseException | None) -> BaseException | None:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _may_change(client: Client) -> bool:
    return bool((tools := client.server_capabilities.tools) and tools.list_changed)


def _waited(futures: list[Future[Any]], seconds: float, checkpoint: Callable[[], None]) -> bool:
    """Whether one of them was done in time."""
    deadline = time.monotonic() + seconds
    while not wait(futures, _POLL_SECONDS, "FIRST_COMPLETED").done:
        checkpoint()
        if time.monotonic() > deadline:
            return False
    return True


async def _pass_on(
    read: AsyncIterable[Any], passed: ObjectSendStream[Any], session: _Session
) -> None:
    """The SDK tells of a program's end only by failing a call, which then might have acted."""
    async with passed:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in read:
                await passed.send(message)
        session.is_lost = True


async def _all_tools(client: Client) -> list[Tool]:
    if client.server_capabilities.tools is None:
        return []
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if len(tools) > MAX_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ValueError(f"its list of tools goes on past the limit of {MAX_TOOLS:,} tools or pages")
