"""The agent's end of `guest/server.py`: one confinement, in which many programs start."""

import marshal
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from autoagent.core.text import one_line
from autoagent.sandbox.interpreter import guest_program
from autoagent.sandbox.launch import CannotConfineError, Launch

_START, _SOCKET = b"j", b"s"
_SECONDS = 20


class Server:
    def __init__(self, launch: Launch, lifeline: int) -> None:
        self.around_program = launch.around_program
        self.closing = ExitStack()
        """What ends with it."""
        self._lock = threading.Lock()
        self._line, far_end = socket.socketpair()
        self._line.settimeout(_SECONDS)
        inherited = [lifeline, *launch.for_broker]
        settings = marshal.dumps({"broker": launch.broker, "inherited": inherited})
        variables = {k: v for k, v in os.environ.items() if k in ("LANG", "LD_LIBRARY_PATH")}
        try:
            self._process = subprocess.Popen(
                [*launch.around_server, sys.executable, "-IS", "-Xutf8", *guest_program("server")],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[*inherited, *launch.descriptors],
                cwd="/",
                env=variables,
                start_new_session=True,
            )
        except BaseException:
            self._line.close()
            raise
        finally:
            for descriptor in (far_end.detach(), *launch.descriptors, *launch.for_broker):
                os.close(descriptor)
        self._await_start(settings)

    def _await_start(self, settings: bytes) -> None:
        assert self._process.stderr
        with self._process.stderr as errors:
            with suppress(OSError):
                self._line.sendall(len(settings).to_bytes(4) + settings)
                if self._line.recv(1):
                    return
            self.close()
            os.set_blocking(errors.fileno(), False)
            cause = one_line((errors.read() or b"").decode(errors="replace"), 200)
        raise CannotConfineError(cause or "it did not start")

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def start(self, descriptors: Sequence[int]) -> None:
        """Have a supervisor started on these descriptors."""
        with self._lock:
            socket.send_fds(self._line, [_START], descriptors)
            self._line.recv(1)  # macOS may drop a socket that is closed while it is on its way.

    def socket(self) -> socket.socket:
        """A new TCP socket in the network that code sees."""
        with self._lock:
            self._line.send(_SOCKET)
            if not (descriptors := socket.recv_fds(self._line, 1, 1)[1]):
                raise ConnectionAbortedError
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        self.closing.close()
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        self._line.close()
        try:
            self._process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
