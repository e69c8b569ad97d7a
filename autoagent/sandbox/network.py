"""The one way out for code: a proxy outside the sandbox, which judges and notes each host."""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import SplitResult

from autoagent.core.errors import CommandError, UsageError
from autoagent.core.settings import Option
from autoagent.web.addresses import (
    AddressRule,
    PrivateAddressError,
    Route,
    authority,
    parse_allowed,
)
from autoagent.web.domains import Domain
from autoagent.web.proxy import GuardingProxy

MOST_HOSTS = 1_000
"""Past this many, further refused hosts are not recorded one by one."""
_MOST_PROBLEMS = 5
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
OwnServer = Callable[[int], socket.socket | None]
"""Connects to what code itself serves on a port, if anything."""


class RefusedError(CommandError):
    pass


class Network:
    def __init__(self, domains: Sequence[Domain], rule: AddressRule) -> None:
        self._domains, self._rule = domains, rule
        self._lock = threading.Lock()
        self._hosts: dict[str, bool] = {}
        self._recorded = 0
        self._problems: dict[str, None] = {}
        self._reached: set[str] = set()

    def variables(self, url: str) -> dict[str, str]:
        # Code's own servers are reached directly, unless the user's share a name with them.
        named = {domain.host for domain in self._domains}
        direct = ",".join(name for name in _LOOPBACK if name not in named)
        lower = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        return lower | {k.upper(): v for k, v in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def route(self, scheme: str, host: str, port: int) -> Route:
        """A host that is not allowed is not even looked up: a name can carry data out."""
        try:
            host, _ = parse_allowed(authority(host, port))
        except UsageError:
            raise RefusedError("The sandbox refused an address that is no host's name.") from None
        name = authority(host[:255], port)
        covering = [domain for domain in self._domains if domain.covers(host, port)]
        is_exact = any(not domain.is_wildcard for domain in covering)
        cure = f"Only the user can permit it, with {cure_for(name)}."
        if not covering:
            raise self._refusal(name, f"The sandbox refused a connection to {name}. {cure}")
        try:
            route = (self._rule.allowing(name) if is_exact else self._rule).route(
                scheme, host, port
            )
        except PrivateAddressError:
            reason = f"The sandbox refused {name}: a private address must be named exactly. {cure}"
            raise self._refusal(name, reason) from None
        with self._lock:
            self._hosts.setdefault(name, True)
            self._reached.add(host)
        return route

    def _refusal(self, name: str, reason: str) -> RefusedError:
        with self._lock:
            if len(self._hosts) < MOST_HOSTS:
                self._hosts.setdefault(name, False)
        return RefusedError(reason)

    def note_problem(self, text: str) -> None:
        with self._lock:
            if len(self._problems) < _MOST_PROBLEMS:
                self._problems[text] = None

    def take_problems(self) -> list[str]:
        """Why connections have failed since the last call."""
        with self._lock:
            problems, self._problems = self._problems, {}
        return list(problems)

    def take_reached(self) -> set[str]:
        with self._lock:
            reached, self._reached = self._reached, set()
        return reached

    def take_new_hosts(self) -> list[tuple[str, bool]]:
        """Each HOST:PORT that is new since the last call, with whether it was allowed."""
        with self._lock:
            new, self._recorded = list(self._hosts.items())[self._recorded :], len(self._hosts)
        return new


class CodeProxy(GuardingProxy):
    def __init__(
        self, network: Network, listener: socket.socket, own_server: OwnServer, *, is_private: bool
    ) -> None:
        super().__init__(network, listener, is_private=is_private)
        self._network, self._own_server = network, own_server

    def connect(
        self, scheme: str, host: str, port: int
    ) -> tuple[socket.socket, SplitResult | None]:
        if host in _LOOPBACK:
            with suppress(OSError):
                if connection := self._own_server(port):
                    return connection, None
        return super().connect(scheme, host, port)

    def refuse(self, client: socket.socket, error: CommandError) -> None:
        """An answer, since package managers retry a closed connection for minutes."""
        self._network.note_problem(str(error))
        status = "403 Forbidden" if isinstance(error, RefusedError) else "502 Bad Gateway"
        body = f"{error}\n".encode(errors="replace")
        head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        client.sendall(head.encode() + body)


def cure_for(name: str) -> Option:
    """The flag that lets code reach HOST:PORT."""
    return Option("allow_domains", name.removesuffix(":443").removesuffix(":80"))
