"""The editor's MCP servers. They come anew with each session, so nothing of them is stored."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from acp import schema

from autoagent.commands.mcp.config import EDITOR, Server

Given = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


def servers_of(
    given: Sequence[Given], workspace: Path, warn: Callable[[str], None]
) -> Iterator[Server]:
    for each in given:
        server = Server(name=each.name, file=EDITOR, cwd=str(workspace))
        if isinstance(each, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in each.env}
            yield server.model_copy(update={"command": each.command, "args": each.args, "env": env})
        elif isinstance(each, schema.HttpMcpServer):
            headers = {header.name: header.value for header in each.headers}
            yield server.model_copy(update={"url": each.url, "headers": headers})
        else:
            warn(
                f'Going on without the tools of "{each.name}". Its transport is not supported. '
                "Give its streamable HTTP address."
            )
