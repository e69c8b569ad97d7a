"""The pages that a run read, apart by what its work made of them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from autoagent.core.records import Source


class Sources(NamedTuple):
    cited: list[Source]
    used: list[Source]
    """A figure or a quotation comes from each, though nothing cites it."""
    opened: list[Source]


def sorted_sources(
    read: Mapping[str, Source], cited: Iterable[str], used: Iterable[str | None]
) -> Sources:
    """`read` has them by each address that led to them."""
    pages = {source.url: source for source in read.values()}
    addresses = [*read.items(), *pages.items()]

    def among(named: Iterable[str | None]) -> set[str]:
        keys = {_key(address) for address in named if address}
        return {source.url for address, source in addresses if _key(address) in keys}

    sources, cited_urls, used_urls = Sources([], [], []), among(cited), among(used)
    for url, source in pages.items():
        rest = sources.used if url in used_urls else sources.opened
        (sources.cited if url in cited_urls else rest).append(source)
    return sources


def _key(address: str) -> str:
    return address.partition("#")[0].rstrip("/")
