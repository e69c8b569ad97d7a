"""A short-lived HTTP proxy on loopback: the only way out for httpx, ddgs, git and Chromium.

No client resolves a name or picks an address itself, so one check covers every redirect and
subresource, and closing the proxy cuts off whatever is still waiting.
"""

import errno
import socket
import threading
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from io import BufferedReader
from typing import Protocol, Self
from urllib.parse import SplitResult, unquote, urlsplit

from autoagent.core.errors import CommandError
from autoagent.web.addresses import Route, authority
from autoagent.web.admission import Admission

CONNECT_SECONDS = 10
_MAX_HEAD_BYTES = 100_000
_HOP_HEADERS = ("connection:", "keep-alive:", "proxy-")
_NOT_ADMITTED = [
    "HTTP/1.1 407 Proxy Authentication Required",
    'Proxy-Authenticate: Basic realm="autoagent"',
    "Content-Length: 0",
    "Connection: close",
]


class Rule(Protocol):
    def route(self, scheme: str, host: str, port: int) -> Route: ...


class GuardingProxy:
    def __init__(
        self, rule: Rule, listener: socket.socket | None = None, *, is_private: bool = False
    ) -> None:
        """A private listener is on a loopback that only a sandbox has."""
        self.problems: list[str] = []
        """Why connections were refused or failed. Their clients see only a closed socket."""
        self.received = 0
        """Bytes from servers, as they were on the wire."""
        self._rule = rule
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._closed = False
        self._listener = listener or socket.create_server(("127.0.0.1", 0))
        self._address = self._listener.getsockname()
        self._admission = None if is_private else Admission(self._listener)
        login = f"{self._admission.login}@" if self._admission and self._admission.login else ""
        self.url = f"http://{login}{authority(*self._address)}"
        """It may hold a login, so keep it off command lines, which other users can read."""

    def __enter__(self) -> Self:
        _start(self._accept)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for connection in self._sockets:
                _hang_up(connection)
        try:
            self._listener.shutdown(socket.SHUT_RDWR)
        except OSError as error:  # On macOS, only a connection wakes a thread in `accept`.
            if error.errno == errno.ENOTCONN:
                with suppress(OSError), socket.socket() as waker:
                    waker.connect(self._address)

    def connect(
        self, scheme: str, host: str, port: int
    ) -> tuple[socket.socket, SplitResult | None]:
        """A connection to the host, or to the user's proxy, which is then named too."""
        route = self._rule.route(scheme, host, port)
        if upstream := route.upstream:
            return _connect("the user's proxy", [upstream.hostname], upstream.port or 80), upstream
        return _connect(authority(host, port), route.addresses, port), None

    def refuse(self, client: socket.socket, error: CommandError) -> None:
        self.problems.append(str(error))

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while not self._closed:
                _start(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError, ValueError), ExitStack() as held:
            try:
                self._relay(client, held)
            except CommandError as error:
                self.refuse(client, error)

    def _relay(self, client: socket.socket, held: ExitStack) -> None:
        from_client = self._hold(client, held)
        request, *headers = _read_head(from_client)
        if self._admission and not self._admission.admits(client, headers):
            client.sendall(_head(_NOT_ADMITTED))
            return
        method, target, version = request.split(" ")
        tunnel = method == "CONNECT"
        target = _bracketed(target, headers)
        url = urlsplit(f"https://{target}" if tunnel else target)
        if not url.hostname or not (tunnel or url.scheme == "http"):
            return
        host, port = url.hostname, 80 if url.port is None else url.port
        server, upstream = self.connect(url.scheme, host, port)
        if not upstream:
            target = target.removeprefix(f"http://{url.netloc}") or "/"
        from_server = self._hold(server, held)

        if upstream or not tunnel:
            lines = [f"{method} {target} {version}", *_end_to_end(headers), *_login(upstream)]
            server.sendall(_head(lines if tunnel else [*lines, "Connection: close"]))
        if tunnel:
            if upstream and (status := _read_head(from_server)[0].partition(" ")[2])[:1] != "2":
                raise CommandError(f"The user's proxy answered {status[:80]} for {host}.")
            client.sendall(_head(["HTTP/1.1 200 OK"]))
        _start(_send_on, from_client, server)
        if not tunnel:
            # One request a connection, or a client would send the next host's down this one.
            status, *headers = _read_head(from_server)
            client.sendall(_head([status, *_end_to_end(headers), "Connection: close"]))
        while chunk := from_server.read1(65_536):
            with self._lock:
                self.received += len(chunk)
            client.sendall(chunk)

    def _hold(self, connection: socket.socket, held: ExitStack) -> BufferedReader:
        """A reader for a socket that is cut off when its relay or the whole proxy ends."""
        held.enter_context(connection)
        reader = held.enter_context(connection.makefile("rb"))
        held.callback(self._release, connection)
        with self._lock:
            if self._closed:
                raise ConnectionAbortedError
            self._sockets.add(connection)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return reader

    def _release(self, connection: socket.socket) -> None:
        with self._lock:
            self._sockets.discard(connection)
        _hang_up(connection)


def _start(function: Callable[..., None], *args: object) -> None:
    threading.Thread(target=function, args=args, name="web-proxy", daemon=True).start()


def _bracketed(target: str, headers: list[str]) -> str:
    """httpx leaves the brackets off an IPv6 address when it speaks to a proxy."""
    netloc = target.removeprefix("http://").partition("/")[0]
    if netloc.count(":") < 2 or "[" in netloc:
        return target
    if netloc == target:
        host, _, port = target.rpartition(":")
        return authority(host, int(port))
    named = (line[5:].strip() for line in headers if line.lower().startswith("host:"))
    return target.replace(netloc, next(named, ""), 1)


def _connect(name: str, addresses: Sequence[object], port: int) -> socket.socket:
    reason = ""
    for address in addresses:
        try:
            server = socket.create_connection((str(address), port), CONNECT_SECONDS)
        except OSError as error:
            reason = error.strerror or f"no answer in {CONNECT_SECONDS} seconds"
        else:
            server.settimeout(None)
            return server
    raise CommandError(f"Cannot connect to {name}: {reason}.")


def _send_on(source: BufferedReader, server: socket.socket) -> None:
    with suppress(OSError, ValueError):
        while chunk := source.read1(65_536):
            server.sendall(chunk)
    _hang_up(server)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _read_head(reader: BufferedReader) -> list[str]:
    lines: list[str] = []
    room = _MAX_HEAD_BYTES
    while (line := reader.readline(room)).endswith(b"\n"):
        if lines and not line.strip():
            return lines
        lines.append(line.decode("latin-1").rstrip("\r\n"))
        room -= len(line)
    raise ConnectionAbortedError


def _head(lines: list[str]) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _end_to_end(headers: list[str]) -> list[str]:
    return [line for line in headers if not line.lower().startswith(_HOP_HEADERS)]


def _login(upstream: SplitResult | None) -> list[str]:
    if not upstream or not upstream.username:
        return []
    secret = unquote(f"{upstream.username}:{upstream.password or ''}")
    return [f"Proxy-Authorization: Basic {b64encode(secret.encode()).decode()}"]
