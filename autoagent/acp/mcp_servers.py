"""The editor's MCP servers. They come anew with each session, so nothing of them is stored."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from acp import schema

from autoagent.commands.catalog import builtin_commands
from autoagent.config.provenance import refuse_if_run_made
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.extras import install_hint
from autoagent.core.home import Home

if TYPE_CHECKING:
    from autoagent.commands.mcp.config import Server
    from autoagent.commands.mcp.connection import Connection

Given = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


def tools_of(
    given: Sequence[Given],
    workspace: Path,
    environment: Environment,
    home: Home,
    closing: ExitStack,
    warn: Callable[[str], None],
) -> list[Command]:
    """An editor passes on all that it has, needed or not, so one that fails is only left out."""
    if not given:
        return []
    if find_spec("mcp") is None:
        warn(f'The editor\'s MCP servers need the "mcp" extra. {install_hint("mcp")}')
        return []
    from autoagent.commands.mcp.config import learn_secrets
    from autoagent.commands.mcp.connection import connected
    from autoagent.commands.mcp.tools import Tools

    def connect(each: Given) -> "list[Connection]":
        try:
            learn_secrets(server := _server(each, workspace), environment)
            for program in server.programs:
                refuse_if_run_made(program, "the MCP server", home)
            return closing.enter_context(connected([server], environment, home))
        except (AutoagentError, ValueError) as error:
            warn(f'Going on without the tools of "{each.name}". {error}')
            return []

    with ThreadPoolExecutor() as side_by_side:
        connections = side_by_side.map(connect, {each.name: each for each in given}.values())
        found = [one for each in connections for one in each]
        return list(Tools(found, builtin_commands()).commands)


def _server(given: Given, workspace: Path) -> "Server":
    from autoagent.commands.mcp.config import Server

    server = Server(name=given.name, file=Path("the editor"), cwd=str(workspace))
    if isinstance(given, schema.McpServerStdio):
        variables = {each.name: each.value for each in given.env}
        fields = {"command": given.command, "args": given.args, "env": variables}
    elif isinstance(given, schema.HttpMcpServer):
        fields = {"url": given.url, "headers": {each.name: each.value for each in given.headers}}
    else:
        raise UsageError("Its transport is not supported. Give its streamable HTTP address.")
    return server.model_copy(update=fields)
