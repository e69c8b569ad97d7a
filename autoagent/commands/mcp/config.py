"""The `mcpServers` file, as other MCP clients write it."""

import json
import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.web.addresses import LOOPBACK_NAMES

EDITOR = Path("the editor")
"""Stands for the file of a server that has none."""
_SHAPE = '{"mcpServers": {"NAME": {"command": "...", "args": [...]}}}'
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]+(?::[^-}][^}]*)?)(?::-([^}]*))?\}")
# Editors allow comments and trailing commas in their copies of this file.
_STRING = r'("(?>(?:[^"\\\n]|\\.)*)")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".php", ".jar")


class OAuthClient(BaseModel):
    """For a server at which the user must register a client by hand."""

    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True, alias_generator=to_camel)

    client_id: str = ""
    client_secret: str = ""
    callback_port: int = Field(default=0, ge=0, le=65535)


class Server(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    name: str
    file: Path
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "."
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuthClient = OAuthClient()

    @property
    def may_log_in(self) -> bool:
        """A login's token would replace the credentials that the file gives."""
        has_own = "authorization" in map(str.lower, self.headers) or urlsplit(self.url).username
        return bool(self.url) and not has_own

    @property
    def is_local(self) -> bool:
        """A proxy that is set for the internet cannot reach this machine's own servers."""
        return urlsplit(self.url).hostname in LOOPBACK_NAMES

    @property
    def folder(self) -> Path:
        """Where it starts. Not the current folder, which a resume need not share."""
        return self.file.parent / os.path.expanduser(self.cwd)

    @property
    def programs(self) -> list[Path]:
        """The files that it runs, as far as its command line shows."""
        scripts = [arg for arg in self.args if arg.endswith(_SCRIPTS)]
        paths = (self.folder / word for word in (self.command, *scripts))
        return [path for path in paths if os.path.isfile(path)]


def servers_in(text: str, file: Path, environment: Environment, only: str = "") -> list[Server]:
    """The enabled servers of a file, or `only` if it has that. `environment` learns secrets."""
    data = _parse(text, file)
    entries = data.get("mcpServers", data.get("servers")) if isinstance(data, dict) else None
    if not isinstance(entries, dict) or not entries:
        raise UsageError(f"{file} names no MCP server. Write it as {_SHAPE}.")
    servers = []
    for name, entry in [(only, entries[only])] if only and only in entries else entries.items():
        try:
            if not isinstance(entry, dict):
                raise ValueError(f"it must be an object, as in {_SHAPE}")
            if entry.get("disabled") is not True:
                servers.append(_server(name, entry, file, environment))
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            said = f'in "{field}", {problem["msg"].lower()}'
            raise UsageError(f'{file}, server "{name}": {said}.') from None
        except ValueError as error:
            raise UsageError(f'{file}, server "{name}": {error}.') from None
    for server in servers:
        learn_secrets(server, environment)
    return servers


def _parse(text: str, file: Path) -> object:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        names = [name for name, _ in pairs]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise UsageError(f'{file} has "{twice}" twice in one object. Keep one of them.')
        return dict(pairs)

    for noise in (_COMMENT, _TRAILING_COMMA):
        text = noise.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return json.loads(text, object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}, line {error.lineno}: not JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{file} is not a list of servers. Write it as {_SHAPE}.") from None


def _server(name: str, entry: Mapping[str, Any], file: Path, environment: Environment) -> Server:
    if entry.get("type") == "sse":
        raise ValueError("the old SSE transport is not supported; give its streamable HTTP address")
    used = json.dumps([value for key, value in entry.items() if key in Server.model_fields])
    if why := environment.why_not_together(name for name, _ in _VARIABLE.findall(used)):
        raise ValueError(why.removesuffix("."))
    fields = {
        key: _expanded(value, environment)
        for key, value in entry.items()
        # Some clients switch OAuth on or off with a plain true or false.
        if key in Server.model_fields and value is not None
        if not (key == "oauth" and isinstance(value, bool))
    }
    server = Server.model_validate({**fields, "name": name, "file": file})
    if bool(server.command) == bool(server.url):
        raise ValueError('it needs either "command" or "url"')
    if server.url and not re.match(r"https?://[^/]", server.url):
        raise ValueError('"url" must start with http:// or https://')
    urlsplit(server.url)  # It raises for a malformed host.
    if server.command and not os.path.isdir(server.folder):
        raise ValueError(f'its "cwd", {server.folder}, is not a folder')
    return server


def _expanded(value: Any, environment: Environment) -> Any:
    def look_up(found: re.Match[str]) -> str:
        if (text := environment.get(found[1]) or found[2]) is None:
            raise ValueError(f"{found[0]} is not set; set it in your shell or in .env")
        return text

    if isinstance(value, list):
        return [_expanded(item, environment) for item in value]
    if isinstance(value, dict):
        return {key: _expanded(item, environment) for key, item in value.items()}
    if isinstance(value, bool):
        return json.dumps(value)
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value


def learn_secrets(server: Server, environment: Environment) -> None:
    words = [part for arg in server.args for part in arg.split("=", 1)]
    flags = [(a, b) for a, b in pairwise(words) if a.startswith("-")]
    query = parse_qsl(urlsplit(server.url).query)
    for name, value in (*server.env.items(), *server.headers.items(), *flags, *query):
        environment.secrets.learn({name: re.sub(r"(?i)^(bearer|basic|token) +", "", value)})
    environment.secrets.learn({"clientSecret": server.oauth.client_secret})
    for address in (server.url, *server.args):
        environment.secrets.learn({"address": address})
