"""One MCP server, used from any thread. The asynchronous SDK runs on a background loop."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult, Tool

from autoagent.commands.mcp.config import Server
from autoagent.core.decoding import decode
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.text import one_line

START_SECONDS = 60.0
CALL_SECONDS = 300.0
MAX_TOOLS = 1_000
_GOODBYE_SECONDS = 3
_POLL_SECONDS = 0.1
_LOG_BYTES = 8_000
_LOG_LINES = 6
_WATCHDOG = str(Path(__file__).with_name("watchdog.py"))

# With no handler, Python prints the SDK's tracebacks over the terminal's view.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


@contextmanager
def connected(servers: Sequence[Server], environment: Environment) -> Iterator[list["Connection"]]:
    """Start the servers side by side. Raises `UsageError` for the first that fails."""
    with ExitStack() as logs, start_blocking_portal() as portal, ExitStack() as closing:
        connections = []
        for server in servers:
            log = logs.enter_context(tempfile.TemporaryFile("a+"))
            connections.append(Connection(server, environment, portal, log))
            closing.callback(connections[-1].close)
        for connection in connections:
            connection.wait_until_ready()
        yield connections


class Connection:
    def __init__(
        self, server: Server, environment: Environment, portal: BlockingPortal, log: TextIO
    ) -> None:
        self.server = server
        self.tools: list[Tool] = []
        self._environment, self._portal, self._log = environment, portal, log
        self._start_seconds = environment.seconds("AUTOAGENT_MCP_START_SECONDS", START_SECONDS)
        self._call_seconds = environment.seconds("AUTOAGENT_MCP_CALL_SECONDS", CALL_SECONDS)
        self._http_status = 0
        self._client: Future[Client] = Future()
        self._leave = portal.call(anyio.Event)
        self._serving = portal.start_task_soon(self._serve)

    def wait_until_ready(self) -> None:
        either: list[Future[Any]] = [self._client, self._serving]
        if not wait(either, self._start_seconds, "FIRST_COMPLETED").done:
            cause = f"it was not ready in {self._start_seconds:g} s (AUTOAGENT_MCP_START_SECONDS)."
        elif self._client.done():
            return
        else:
            cause = self._cause(self._serving.exception())
        raise UsageError(
            f'The MCP server "{self.server.name}" of {self.server.file} did not start: '
            f"{cause}{self._last_words()}"
        )

    def call(
        self, tool: str, arguments: Mapping[str, Any], checkpoint: Callable[[], None]
    ) -> CallToolResult:
        name, deadline = self.server.name, time.monotonic() + self._call_seconds
        if self._serving.done():
            raise self._gone()
        ask = self._client.result().call_tool
        answer: Future[CallToolResult] = self._portal.start_task_soon(ask, tool, {**arguments})
        try:
            while not wait([answer], _POLL_SECONDS).done:
                checkpoint()
                if time.monotonic() > deadline:
                    raise CommandError(
                        f'The MCP server "{name}" did not answer in {self._call_seconds:g} s '
                        "(AUTOAGENT_MCP_CALL_SECONDS). It may still have acted."
                    )
        finally:
            answer.cancel()  # If it is still at work, this tells the server to stop.
        if (error := answer.exception()) is None:
            return answer.result()
        is_closed = isinstance(error, ConnectionClosedError) and self.server.command
        if is_closed or isinstance(error, SessionNotFoundError):
            raise self._gone()
        raise CommandError(f'The MCP server "{name}" failed: {self._cause(error)}')

    def close(self) -> None:
        if self._client.done():
            self._portal.call(self._leave.set)
        else:
            self._serving.cancel()

    async def _serve(self) -> None:
        """One task holds the connection, as the SDK must be left by the task that entered it."""
        with anyio.CancelScope() as scope:
            async with Client(self._transport(), cache=None) as client:
                self.tools = await _all_tools(client)
                self._client.set_result(client)
                await self._leave.wait()
                scope.deadline = anyio.current_time() + _GOODBYE_SECONDS

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self.server
        if server.command:
            program = os.path.expanduser(server.command)
            parameters = StdioServerParameters(
                command=sys.executable,
                args=["-I", "-S", _WATCHDOG, str(os.getpid()), program, *server.args],
                env=server.env,
                cwd=server.folder,
            )
            async with stdio_client(parameters, self._log) as streams:
                yield streams
            return
        # A proxy that is set for the internet cannot reach this machine's own servers.
        is_local = urlsplit(server.url).hostname in ("localhost", "127.0.0.1", "::1")
        http = httpx2.AsyncClient(
            headers=server.headers,
            timeout=httpx2.Timeout(None, connect=self._start_seconds),
            trust_env=not is_local,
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

    def _gone(self) -> CommandError:
        return CommandError(
            f'The MCP server "{self.server.name}" has ended, so its tools cannot be used until '
            f"the user resumes the run.{self._last_words()}"
        )

    def _cause(self, error: BaseException | None) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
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
