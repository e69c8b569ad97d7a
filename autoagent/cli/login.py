"""`login`."""

from pathlib import Path
from typing import Annotated

import typer

from autoagent.cli import flags as f


def login(
    server: Annotated[str, typer.Argument(metavar="SERVER", help="Its name in the file, or URL.")],
    mcp: Annotated[list[Path] | None, f.flag("--mcp FILE", "An mcpServers file.")] = None,
    no_browser: Annotated[
        bool, f.flag("--no-browser", "Sign in on another machine, and paste the outcome here.")
    ] = False,
    scope: Annotated[list[str] | None, f.flag("--scope NAME", "Ask for this right too.")] = None,
    forget: Annotated[bool, f.flag("--forget", "Revoke the login, and delete it.")] = False,
    json: f.Json = False,
) -> None:
    """Sign in to an MCP server by OAuth. Runs then renew the login by themselves.

    \b
    Example:
      autoagent login tracker --mcp mcp.json
    """
    from importlib.util import find_spec

    from autoagent.core.errors import UsageError
    from autoagent.core.extras import install_hint

    if find_spec("mcp") is None:
        raise UsageError(f'login needs the "mcp" extra. {install_hint("mcp")}')
    from autoagent.cli.signing_in import sign_in_or_out

    sign_in_or_out(server, mcp, scope or (), no_browser=no_browser, forget=forget, json=json)
