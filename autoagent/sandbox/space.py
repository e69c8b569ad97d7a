"""Starting one confinement: its view of the files, its server, and its way out to the network."""

import os
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from autoagent.core.errors import UsageError
from autoagent.sandbox.guest.loopback import is_own
from autoagent.sandbox.launch import Launch, Plan
from autoagent.sandbox.layout import Layout
from autoagent.sandbox.network import CodeProxy, Network
from autoagent.sandbox.port_forward import PortForward
from autoagent.sandbox.server import Server
from autoagent.sandbox.view import Access, View


@dataclass(frozen=True)
class Space:
    """Its programs share a loopback and a /tmp."""

    server: Server
    variables: Mapping[str, str]
    is_private: bool = False
    """Its loopback is not the machine's."""
    opened: set[int] = field(default_factory=set)

    def open_port(self, port: int) -> None:
        """To the user, on the machine's loopback, for as long as this space lasts."""
        if not self.is_private or port in self.opened:
            return
        connect = partial(_connect, self.server, port)
        try:
            connect().close()
        except OSError:
            raise UsageError(f"Nothing in the sandbox listens on 127.0.0.1:{port}.") from None
        self.server.closing.callback(PortForward(port, connect).close)
        self.opened.add(port)


def view_for(layout: Layout, read_only: Sequence[Path], also_writes: Sequence[Path]) -> View:
    view = layout.view.copy()
    view.rules = {path: given for path, given in view.rules.items() if os.path.exists(path)}
    view.set(Access.READ, read_only)
    view.set(Access.WRITE, also_writes)
    return view


def open_space(
    launch: Callable[[Plan], Launch],
    plan: Plan,
    lifeline: int,
    network: Network | None,
    *,
    has_own_loopback: bool,
) -> Space:
    """With a `network`, its proxy listens on the loopback that code sees."""

    def start(plan: Plan) -> Server:
        server = Server(launch(plan), lifeline)
        if plan.guard:
            server.closing.callback(plan.guard.close)
        return server

    if network is None:
        return Space(start(plan), {})
    if has_own_loopback:
        server = start(plan)
        (listener := server.socket()).bind(("127.0.0.1", 0))
        listener.listen()
    else:
        with socket.create_server(("127.0.0.1", 0)) as made:
            server = start(replace(plan, proxy_port=made.getsockname()[1]))
            listener = made.dup()
    own = partial(_own_server, server, None if has_own_loopback else plan.listeners)
    proxy = CodeProxy(network, listener, own, is_private=has_own_loopback)
    server.closing.enter_context(proxy)
    return Space(server, network.variables(proxy.url), has_own_loopback)


def _own_server(server: Server, listeners: Path | None, port: int) -> socket.socket | None:
    """`listeners` is needed where code shares the machine's loopback."""
    if listeners and not is_own(str(listeners), port):
        return None
    return _connect(server, port)


def _connect(server: Server, port: int) -> socket.socket:
    with server.socket() as connection:
        connection.connect(("127.0.0.1", port))
        return connection.dup()
