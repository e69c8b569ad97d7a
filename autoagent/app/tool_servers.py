"""Starting a run's MCP servers: those of `--mcp`, and those of the program that hosts the run."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from autoagent.config.provenance import refuse_if_run_made
from autoagent.config.sources import read_text
from autoagent.core.commands import Command
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.extras import install_hint
from autoagent.core.home import Home
from autoagent.core.settings import Option, Settings
from autoagent.engine.registry import ToolServers

if TYPE_CHECKING:
    from autoagent.commands.mcp.config import Server

HostServers: TypeAlias = "Sequence[Server]"
"""An editor passes on all that it has, needed or not, so one that fails is only left out."""


def tool_servers(
    settings: Settings,
    given: HostServers,
    environment: Environment,
    home: Home,
    others: Sequence[Command],
    closing: ExitStack,
    warn: Callable[[str], None],
) -> ToolServers | None:
    if not (settings.mcp or given):
        return None
    if find_spec("mcp") is None:
        if settings.mcp:
            raise UsageError(Option("mcp"), f' needs the "mcp" extra. {install_hint("mcp")}')
        warn(f'The editor\'s MCP servers need the "mcp" extra. {install_hint("mcp")}')
        return None
    own = _in_files(settings.mcp, environment, home)
    optional = {server.name: server for server in given if server.name not in own}

    from autoagent.commands.mcp.config import learn_secrets
    from autoagent.commands.mcp.connection import Connection, connected
    from autoagent.commands.mcp.tools import Tools

    def connect(server: "Server") -> list[Connection]:
        try:
            learn_secrets(server, environment)
            _refuse_run_made(server, home)
            return closing.enter_context(connected([server], environment, home))
        except (AutoagentError, ValueError) as error:
            warn(f'Going on without the tools of "{server.name}". {error}')
            return []

    with ThreadPoolExecutor() as side_by_side:
        starting = side_by_side.map(connect, optional.values())
        found = closing.enter_context(connected([*own.values()], environment, home))
        found = [*found, *(one for each in starting for one in each)]
    return Tools(found, others, left_out=optional.keys() - {each.server.name for each in found})


def _in_files(files: Sequence[str], environment: Environment, home: Home) -> "dict[str, Server]":
    from autoagent.commands.mcp.config import servers_in

    servers: dict[str, Server] = {}
    for file in map(Path, dict.fromkeys(files)):
        refuse_if_run_made(file, "the MCP file", home)
        for server in servers_in(read_text(file, "the MCP file"), file, environment):
            if (first := servers.setdefault(server.name, server)) is not server:
                raise UsageError(f'{first.file} and {file} both name "{server.name}". Rename one.')
            _refuse_run_made(server, home)
    return servers


def _refuse_run_made(server: "Server", home: Home) -> None:
    for program in server.programs:
        refuse_if_run_made(program, "the MCP server", home)
