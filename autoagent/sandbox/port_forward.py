"""Letting the user reach a server of code's, which listens on the sandbox's private loopback."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from autoagent.core.errors import UsageError


class PortForward:
    """Listens on the machine's loopback, and passes each connection to `connect`."""

    def __init__(self, port: int, connect: Callable[[], socket.socket]) -> None:
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            why = str(error.strerror).partition(" (")[0]
            raise UsageError(f"Cannot open port {port}: {why}.") from None
        self._connect = connect
        self._accepting = _start(self._accept)

    def close(self) -> None:
        """Connections end with the server."""
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._accepting.join()

    def _accept(self) -> None:
        with self._listener, suppress(OSError):
            while True:
                _start(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), self._connect() as server:
            sending = _start(_pass_on, client, server)
            _pass_on(server, client)
            sending.join()


def _pass_on(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(65_536):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _start(function: Callable[..., None], *args: object) -> threading.Thread:
    (thread := threading.Thread(target=function, args=args, name="forward", daemon=True)).start()
    return thread
