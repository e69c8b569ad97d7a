"""Who may use a proxy on the machine's loopback: only the user who started it.

Linux says whose a connection is, which serves even programs that cannot log in to a proxy.
Elsewhere, the proxy's URL holds a login.
"""

import hmac
import os
import secrets
import socket
import struct
import sys
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress

_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST = 4, 20, 1
_NO_PEER = ("0.0.0.0", 0)


class Admission:
    def __init__(self, listener: socket.socket) -> None:
        is_told = owner_of(listener.getsockname(), _NO_PEER) == os.geteuid()
        self.login = "" if is_told else f"autoagent:{secrets.token_hex(16)}"

    def admits(self, client: socket.socket, headers: Sequence[str]) -> bool:
        if not self.login:
            return owner_of(client.getpeername(), client.getsockname()) == os.geteuid()
        sent = (line.split()[-1] for line in headers if line.lower().startswith("proxy-auth"))
        return hmac.compare_digest(next(sent, "").encode(), b64encode(self.login.encode()))


def owner_of(near: tuple[str, int], far: tuple[str, int]) -> int | None:
    """The user whose TCP socket has these ends, if the kernel says. See sock_diag(7)."""
    if sys.platform == "linux":
        hosts = socket.inet_aton(near[0]), socket.inet_aton(far[0])
        ends = struct.pack("!HH16s16s", near[1], far[1], *hosts)
        kind = (_BY_FAMILY, _REQUEST, socket.AF_INET, socket.IPPROTO_TCP)
        with (
            suppress(OSError, struct.error),
            socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
        ):
            kernel.send(struct.pack("=IHH8xBB2xi36s4xq", 72, *kind, -1, ends, -1))
            answer, ports, user, inode = struct.unpack_from("=4xH14x4s56xII", kernel.recv(4_096))
            # A closed socket has no inode, and passes for root's. For one that has gone, the
            # kernel gives any listener on its port.
            if answer == _BY_FAMILY and ports == ends[:4] and inode:
                return int(user)
    return None
