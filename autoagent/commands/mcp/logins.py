"""OAuth logins to MCP servers. The SDK renews tokens, under a lock that all processes share."""

import fcntl
import json
import shlex
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from autoagent.commands.mcp.config import EDITOR, Server
from autoagent.core.home import Home
from autoagent.core.secrets import Secrets

_FOLDER = ("logins", "v1")
_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret")
# Nothing listens there: the user copies the address that their browser fails to open.
_PASTED_REDIRECT = "http://127.0.0.1:47823/{issuer_hash}/callback"


class Logins:
    """Kept by the server's address, in the home, which is closed to code."""

    def __init__(self, home: Home, secrets: Secrets) -> None:
        self._home, self._secrets = home, secrets

    async def auth(self, server: Server, *, is_new: bool = False) -> UserAuth:
        """It never opens a browser: without a usable login, a request fails."""
        auth, given = self._auth(server, ServerSettings()), server.oauth
        client = None
        if given.client_id and (known := await (auth.discover() if is_new else auth.get_tokens())):
            # After the login, its secret goes to that issuer alone, whatever the server says.
            issuer, secret = known.authorization_server.issuer, given.client_secret or None
            client = RegisteredClient(
                issuer=issuer, client_id=given.client_id, client_secret=secret
            )
        fixed = f"http://localhost:{given.callback_port}/callback" if given.callback_port else None
        settings = ServerSettings(
            client=client, redirect_uri=fixed, allow_fixed_redirect_uri=bool(fixed)
        )
        return self._auth(server, settings)

    def _auth(self, server: Server, settings: ServerSettings) -> UserAuth:
        app = OAuthApp(
            "autoagent",
            store=_Store(self._home, self._secrets),
            server_settings={server.url: settings},
            http_client_factory=partial(httpx2.AsyncClient, trust_env=not server.is_local),
        )
        return app.auth(server.url, user_id="local")


class _Store(FileOAuthStore):
    """Each token is masked from the moment that it is read or renewed.

    The SDK's lock is a field of the stored value, and outlasts a killed process by minutes. So its
    holder also locks a file, which the system frees, and a lock without that is dropped.
    """

    def __init__(self, home: Home, secrets: Secrets) -> None:
        # A key would have to lie beside the file, as nobody is there to type one at night.
        super().__init__(home.folder(*_FOLDER), encryption_key=None)
        self._secrets, self._renewing = secrets, home.folder(_FOLDER[0]) / "renewing"
        self._held: dict[StoreKey, IO[bytes]] = {}

    async def get(self, key: StoreKey) -> str | None:
        fields = self._read(value := await super().get(key))
        if key.kind == "tokens" and fields.get("lock") and not self._is_anyone_renewing():
            await super().compare_and_set(key, value, json.dumps(fields | {"lock": None}), None)
            self._read(value := await super().get(key))
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        lock = self._read(value).get("lock")
        if is_taking := bool(lock) and key not in self._held:
            self._held[key] = self._renewing.open("ab")
            fcntl.flock(self._held[key], fcntl.LOCK_SH)
        is_set = await super().compare_and_set(key, expected, value, ttl)
        is_free = not lock if is_set else is_taking
        if is_free and key in self._held:
            self._held.pop(key).close()
        return is_set

    def _is_anyone_renewing(self) -> bool:
        with suppress(OSError), self._renewing.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return False
        return True

    def _read(self, value: str | None) -> dict[str, Any]:
        with suppress(ValueError):
            if isinstance(fields := json.loads(value or "{}"), dict):
                self._secrets.learn(dict(_secrets_in(fields)))
                return fields
        return {}


def _secrets_in(data: object) -> Iterator[tuple[str, str]]:
    for name, value in data.items() if isinstance(data, dict) else ():
        if name in _SECRET_FIELDS and isinstance(value, str):
            yield name, value
        yield from _secrets_in(value)


async def sign_in_by_browser(
    auth: UserAuth, scopes: Sequence[str], open_url: Callable[[str], Awaitable[None]]
) -> None:
    await authorize_in_browser(auth, _asking_for(auth, scopes), open_url=open_url)


async def sign_in_by_paste(
    auth: UserAuth, scopes: Sequence[str], ask: Callable[[str], str]
) -> None:
    """`ask` shows an address to open, and returns the one at which the browser ended."""
    redirect = (await auth.get_settings()).redirect_uri or _PASTED_REDIRECT
    request = await auth.start_authorization(
        _asking_for(auth, scopes), session_id="terminal", redirect_uri=redirect
    )
    await auth.finish_authorization(ask(request.url), session_id="terminal")


def _asking_for(auth: UserAuth, scopes: Sequence[str]) -> Challenge | None:
    """Further scopes, as the server itself would ask for them."""
    params = {"error": "insufficient_scope", "scope": " ".join(scopes)}
    return Challenge(server_url=auth.server_url, params=params) if scopes else None


def login_needed(server: Server, error: AuthorizationRequiredError) -> str:
    """The cause and the cure, in words that follow the server's name."""
    words, challenge = ["login", server.name, "--mcp", str(server.file)], error.challenge
    if server.file == EDITOR:
        words = ["login", server.url]
    if challenge and challenge.insufficient_scope:
        cause = "it needs more rights than its login has."
        words += [f"--scope={scope}" for scope in challenge.scopes]
    elif error.reason == "no_tokens":
        cause = 'it needs a login (HTTP 401), unless it takes a key in "headers".'
    else:
        cause = "its login has ended, and cannot be renewed."
    return f"{cause} To sign in: autoagent {shlex.join(words)}"
