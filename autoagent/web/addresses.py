"""The address rule: which hosts the agent may reach, and by which way."""

import socket
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.services import Service
from autoagent.core.settings import Option, Settings

Address = IPv4Address | IPv6Address

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` passes these: the first on older Pythons; the second is Azure's host agent.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


class PrivateAddressError(CommandError):
    """A host was refused, as it is not public."""


def is_public(address: Address) -> bool:
    if isinstance(address, IPv4Address):
        special = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
        return address.is_global and not special
    carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
    if carried := carried or address.ipv4_mapped:
        return is_public(carried)
    return address in _GLOBAL_UNICAST and address.is_global


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_allowed(entry: str) -> tuple[str, int | None]:
    """Read one `--allow-host` value. Raises `UsageError`."""
    with suppress(ValueError):
        return str(IPv6Address(entry)), None
    with suppress(ValueError):
        parts = urlsplit(f"//{entry}")
        if parts.hostname and parts.netloc == entry and not set(entry) & set("@*, "):
            return _canonical(parts.hostname), parts.port
    raise UsageError(
        Option("allow_hosts"), f' takes HOST or HOST:PORT, such as localhost:8000, not "{entry}".'
    )


def _canonical(host: str) -> str:
    with suppress(ValueError):
        return str(ip_address(host))
    return host.rstrip(".").encode("idna").decode().lower()


@dataclass(frozen=True)
class Route:
    addresses: list[Address]
    """Checked. A direct connection goes to one of these, and never looks the name up again."""
    upstream: SplitResult | None
    """The user's own proxy, if the connection must go through it."""


class AddressRule(Service):
    def __init__(self, settings: Settings, environment: Environment) -> None:
        self._allowed = {parse_allowed(entry) for entry in settings.allow_hosts}
        self._environment = environment

    def allowing(self, entry: str) -> "AddressRule":
        wider = copy(self)
        wider._allowed = self._allowed | {parse_allowed(entry)}
        return wider

    def route(self, scheme: str, host: str, port: int) -> Route:
        """Resolve a host and judge every address that it has. Raises `CommandError`."""
        try:
            host = _canonical(host)
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            if self._allows(host, port) and (upstream := self._upstream(scheme, host, port)):
                return Route([], upstream)
            raise CommandError(
                f'Cannot find the host "{host}". Check its spelling; the network may be down.'
            ) from None
        addresses = list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))
        private = [address for address in addresses if not is_public(address)]
        if not private:
            return Route(addresses, self._upstream(scheme, host, port))
        if not self._allows(host, port):
            addresses = [a for a in private if self._allows(str(a), port)]
        if not addresses:
            what = "is" if host == str(private[0]) else f"leads to {private[0]}, which is"
            raise PrivateAddressError(
                f"Refused: {host} {what} not a public address. "
                f"Only the user can permit it, with --allow-host {authority(host, port)}."
            )
        return Route(addresses, None)

    def _allows(self, host: str, port: int) -> bool:
        return not self._allowed.isdisjoint({(host, port), (host, None)})

    def _upstream(self, scheme: str, host: str, port: int) -> SplitResult | None:
        names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
        value = self._environment.get(*names)
        if not value or self._bypasses_upstream(host, port):
            return None
        with suppress(ValueError):
            upstream = urlsplit(value if "://" in value else f"http://{value}")
            if upstream.scheme == "http" and upstream.hostname and upstream.port != 0:
                return upstream
        # Going round it instead would reveal what the user meant to hide.
        raise CommandError(
            f"Cannot use the proxy in {self._environment.source(*names)}: "
            "the user must give it as http://HOST:PORT."
        )

    def _bypasses_upstream(self, host: str, port: int) -> bool:
        listed = (self._environment.get("no_proxy", "NO_PROXY") or "").lower()
        names = [name.lstrip(".") for name in listed.replace(",", " ").split()]
        endings = tuple(f".{name}" for name in names)
        return "*" in names or any(f".{h}".endswith(endings) for h in (host, f"{host}:{port}"))
