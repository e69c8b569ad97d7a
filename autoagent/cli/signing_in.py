"""What `login` does: find the server, send the user to it, and try the login."""

import os
import sys
import threading
import webbrowser
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from json import dumps as json_text
from pathlib import Path

import anyio
from mcp.client.oauth import OAuthError, PreRegistrationRequiredError, Tokens

from autoagent.cli.output import print_json
from autoagent.cli.settings_files import from_files
from autoagent.commands.mcp.config import Server, servers_in
from autoagent.commands.mcp.connection import connected
from autoagent.commands.mcp.logins import Logins, sign_in_by_browser, sign_in_by_paste
from autoagent.config.options import read_options
from autoagent.config.provenance import refuse_if_run_made
from autoagent.config.sources import home_of, load_environment, read_text
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError, did_you_mean
from autoagent.core.home import Home
from autoagent.core.text import count_of, listed, one_line
from autoagent.ui.screen import Screen


def sign_in_or_out(
    name: str,
    files: Sequence[Path] | None,
    scopes: Sequence[str],
    *,
    no_browser: bool,
    forget: bool,
    json: bool,
) -> None:
    screen = Screen(sys.stderr if json else None)
    environment = load_environment(screen.line)
    home = home_of(environment)
    given = read_options({"mcp": files or from_files({}, ["mcp"]).get("mcp")})
    server = _find(name, given.get("mcp", ()), environment, home)
    logins, about = Logins(home, environment.secrets), {"type": "login", "server": name}
    try:
        if forget:
            screen.line(anyio.run(_sign_out, logins, server))
        else:
            by_paste = no_browser or not _has_browser()
            tokens = anyio.run(_sign_in, logins, server, scopes, by_paste, screen)
            with connected([server], environment, home) as (connection,):
                screen.line(f"Signed in to {name}: {count_of(len(connection.tools), 'tool')}.")
            if tokens and tokens.expires_at and not tokens.refresh_token:
                ends = f"{datetime.fromtimestamp(tokens.expires_at):%Y-%m-%d %H:%M}"
                screen.line((f"The server allows no renewal, so this ends at {ends}.", "yellow"))
    except PreRegistrationRequiredError as error:
        raise UsageError(
            f"{error.issuer} takes only clients that are registered by hand. Register one with the "
            f'redirect address http://localhost:8765/callback, and add to "{name}" in {server.file}'
            ': "oauth": {"clientId": "...", "clientSecret": "${NAME}", "callbackPort": 8765}'
        ) from None
    except OAuthError as error:
        said = f"{error}{f' ({error.description})' if error.description else ''}"
        said = one_line(environment.redact(said), 500).rstrip(".")
        raise AutoagentError(f'The login to "{name}" is as it was. {said}.') from None
    if json:
        print_json({**about, "signed_in": not forget})


def _find(name: str, files: Sequence[str], environment: Environment, home: Home) -> Server:
    if name.startswith(("https://", "http://")):  # An editor's servers are in no file.
        entries = json_text({"mcpServers": {name: {"url": name}}})
        return servers_in(entries, Path("the command line"), environment)[0]
    if not files:
        raise UsageError(f'Give the file that names "{name}", with --mcp FILE.')
    servers: dict[str, Server] = {}
    for file in map(Path, files):
        refuse_if_run_made(file, "the MCP file", home)
        text = read_text(file, "the MCP file")
        servers |= {server.name: server for server in servers_in(text, file, environment, name)}
        if name in servers:
            break
    if not (server := servers.get(name)):
        known = did_you_mean(name, servers) or f" It has: {listed(list(servers), 20)}."
        raise UsageError(f'{", ".join(files)} has no enabled server "{name}".{known}')
    if not server.may_log_in:
        why = "its credentials are in the file" if server.url else 'it has no "url"'
        raise UsageError(f'"{name}" of {server.file} takes no login: {why}.')
    return server


def _has_browser() -> bool:
    """Over SSH or with no screen, Python would start a text browser, or one that nobody sees."""
    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    is_at_mac = sys.platform == "darwin" and not os.environ.get("SSH_CONNECTION")
    return bool(os.environ.get("BROWSER") or has_screen or is_at_mac)


async def _sign_in(
    logins: Logins, server: Server, scopes: Sequence[str], by_paste: bool, screen: Screen
) -> Tokens | None:
    auth = await logins.auth(server, is_new=True)
    if by_paste:
        await sign_in_by_paste(auth, scopes, partial(_ask, screen))
    else:
        await sign_in_by_browser(auth, scopes, partial(_open, screen))
    return await auth.get_tokens()


async def _open(screen: Screen, address: str) -> None:
    screen.line(f"Sign in with your browser. If none opens, go to {address}")
    screen.line(("For a browser on another machine, use --no-browser.", "dim"))
    screen.stream.flush()
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _ask(screen: Screen, address: str) -> str:
    screen.line("Open this address in a browser on any machine, and sign in:")
    print(f"\n{address}\n", file=screen.stream)  # Not wrapped, so that it can be copied.
    screen.line("The browser then fails to open a page. Copy that page's whole address.")
    while (pasted := screen.ask("Address: ")) is not None:
        if "state=" in (pasted := pasted.strip("'\"<> ")) and pasted != address:
            return pasted if "://" in pasted else f"http://{pasted}"
        screen.line('That is not it. It starts with 127.0.0.1 or localhost, and holds "state=".')
    raise AutoagentError("No address was given, so the login is as it was.")


async def _sign_out(logins: Logins, server: Server) -> str:
    auth = await logins.auth(server)
    if not await auth.get_tokens():
        return f"There is no login to {server.name}."
    if await auth.delete_tokens():
        return f"The login to {server.name} is revoked and deleted."
    return f"The login to {server.name} is deleted. The server did not revoke it: do that there."
