"""A loopback of the sandbox's own where, as under Landlock, it shares the machine's network.

Code may listen on loopback only, and connect only to its own listeners and to the proxy. Each call
is made here, on a copy of the code's socket, so that code cannot swap an address after the check.
"""

import _socket
import errno
import os

_LISTENING = "0A"
_ANY = {_socket.AF_INET: "0.0.0.0", _socket.AF_INET6: "::"}
_LOOPBACK = {_socket.AF_INET: "127.0.0.1", _socket.AF_INET6: "::1"}
_MAPPED = "::ffff:127.0.0.1"


def is_own(register: str, port: int) -> bool:
    """Whether the sandbox, and nothing else, listens on a port."""
    inodes = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            next(rows)
            for fields in map(str.split, rows):
                if fields[3] != _LISTENING:
                    break  # Listeners come first, and the rest is slow to list.
                if int(fields[1].rpartition(":")[2], 16) == port:
                    inodes.append(fields[9])
    return bool(inodes) and all(os.path.exists(f"{register}/{inode}") for inode in inodes)


class Loopback:
    def __init__(self, register: str, proxy_port: int | None) -> None:
        """`register` is a folder with a file for each listener, named by its inode."""
        self._register, self._proxy_port = register, proxy_port

    def bind(self, sock: _socket.socket, address: bytes) -> None:
        if sock.family not in _ANY:
            sock.bind((0, 0))  # Netlink, by which programs list the interfaces.
            return
        host, port = _parse(sock, address)
        if host == "::" and not sock.getsockopt(_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY):
            host = _MAPPED
        sock.bind((_on_loopback(sock, host, errno.EADDRNOTAVAIL), port))

    def listen(self, sock: _socket.socket, backlog: int) -> None:
        if sock.family not in _ANY:
            raise OSError(errno.EACCES, "")
        if sock.getsockname()[0] in _ANY.values():
            sock.bind((_LOOPBACK[sock.family], 0))
        open(f"{self._register}/{os.fstat(sock.fileno()).st_ino}", "w").close()
        sock.listen(backlog)

    def connect(self, sock: _socket.socket, address: bytes) -> None:
        host, port = _parse(sock, address)
        host = _on_loopback(sock, host, errno.ENETUNREACH)
        is_proxy = port == self._proxy_port and host in ("127.0.0.1", _MAPPED)
        if not (is_proxy or is_own(self._register, port)):
            raise OSError(errno.ECONNREFUSED, "")
        if error := sock.connect_ex((host, port)):
            raise OSError(error, "")


def _parse(sock: _socket.socket, address: bytes) -> tuple[str, int]:
    if sock.family not in _ANY:
        raise OSError(errno.EACCES, "")
    packed = address[4:8] if sock.family == _socket.AF_INET else address[8:24]
    return _socket.inet_ntop(sock.family, packed), int.from_bytes(address[2:4], "big")


def _on_loopback(sock: _socket.socket, host: str, error: int) -> str:
    if host in _ANY.values():
        return _LOOPBACK[sock.family]
    if host == "::1" or host.removeprefix("::ffff:").startswith("127."):
        return host
    raise OSError(error, "")
