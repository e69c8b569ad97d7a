"""Which hosts code may reach: the values of `--allow-domain`."""

from contextlib import suppress
from typing import NamedTuple

from autoagent.core.errors import UsageError
from autoagent.core.settings import Option
from autoagent.web.addresses import parse_allowed

REGISTRIES = "registries"


class Domain(NamedTuple):
    host: str
    port: int | None
    is_wildcard: bool = False
    """It stands for the names below `host`."""

    def covers(self, host: str, port: int) -> bool:
        is_named = host.endswith(f".{self.host}") if self.is_wildcard else host == self.host
        return is_named and self.port in (None, port)


def parse_domain(entry: str) -> Domain:
    """Raises `UsageError`."""
    with suppress(UsageError):
        host, port = parse_allowed(entry.removeprefix("*."))
        return Domain(host, port, entry.startswith("*."))
    raise UsageError(
        Option("allow_domains"),
        f' takes HOST, HOST:PORT, *.HOST or the word {REGISTRIES}, not "{entry}".',
    )
