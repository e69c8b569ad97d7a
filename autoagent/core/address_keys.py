"""Telling whether an address is one that a text gave.

Two addresses have the same key only if they differ in ways that are too few to carry data, such
as a final slash. So the case of a path, its escapes, a fragment and a login all count.
"""

import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from urllib.parse import quote, unquote_plus, urljoin

MAX_LINKS = 10_000
"""Of one page."""
_MAX_KEYS, _MAX_CHARACTERS = 5 * MAX_LINKS, 200 * MAX_LINKS
_MAX_ENDINGS = 12
_REST = r"[^\s<>\"\x00-\x1f\ufffd]{1,4000}"
# These look ahead, since one address may run into the next, as in a row of a CSV file.
_FULL = re.compile(rf"(?=(https?://{_REST}))", re.I)
_BARE = re.compile(
    rf"(?<![\w./@%-])(?=((?:[\w-]{{1,63}}\.){{1,8}}[\w-]{{1,63}}(?::\d+)?(?:[/?#]{_REST})?))"
)
_RELATIVE = re.compile(
    r"""\]\(([^()\s:]{1,2000})\)|(?:href|src)=["']([^"'\s:]{1,2000})|"([/?][^"\s]{1,2000})\""""
)
_MAY_END = re.compile(r"[,;'()\[\]{}|`*\\\u3000-\u303f\uff00-\uffef“”’«»—]|$")
_PARTS = re.compile(r"(?:https?://)?([^/?#]*@)?([^/?#]*)([^?#]*)(.*)", re.I | re.S)
_UNESCAPED = "%/:?#[]@!$&'()*+,;=~"


def key_of(address: str) -> str:
    """A digest, because keys are stored and an address may hold a token."""
    parts = _PARTS.fullmatch(address.strip())
    assert parts
    login, host, path, rest = parts.groups("")
    host = host.lower().removeprefix("www.").removesuffix(":443").removesuffix(":80")
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    path = path.removesuffix("/").removesuffix(".git")
    plain = quote(login + host + path + rest, _UNESCAPED, errors="replace")
    return urlsafe_b64encode(blake2b(plain.encode(), digest_size=12).digest()).decode()


def keys_in(text: str) -> set[str]:
    """For the user's own text, where `example.org/prices` is an address too."""
    text = text.replace("\\/", "/")
    found = {each[1] for pattern in (_FULL, _BARE) for each in pattern.finditer(text)}
    return {key for address in found for key in _keys(address)}


def keys_of_page(text: str, url: str = "", sent: Iterable[str] = ()) -> tuple[str, ...]:
    """For what a server answered. An address that only repeats what was `sent` is left out."""
    text = text.replace("\\/", "/")
    links = [found[1] for found in islice(_FULL.finditer(text), MAX_LINKS)]
    for found in islice(_RELATIVE.finditer(text), MAX_LINKS - len(links)) if url else ():
        with suppress(ValueError):
            links.append(urljoin(url, found[1] or found[2] or found[3]))
    # The page's own site has already been told all that was sent.
    echoes, site = _Echoes(sent), _site_of(url)
    keys: set[str] = set()
    room = _MAX_CHARACTERS
    for link in dict.fromkeys(links):
        if (room := room - len(link)) < 0 or len(keys) > _MAX_KEYS:
            break
        if _site_of(link) == site or link not in echoes:
            keys |= _keys(link)
    return tuple(sorted(keys))


class _Echoes:
    """The links that could be made of what was sent."""

    def __init__(self, sent: Iterable[str]) -> None:
        self._texts = {_plain(text).strip() for text in sent} - {""}
        found = {m[1] for t in self._texts for p in (_FULL, _BARE) for m in p.finditer(t)}
        named = {re.split(r"[&,;)]", a.split("://", 1)[-1])[0].rstrip("./") for a in found}
        # A search for `example.org` may find that site, as such a name has no room for data.
        self._hosts = {a for a in named if "/" not in a and "?" not in a and a.count(".") > 1}
        self._deeper = {a for a in named if "/" in a or "?" in a}

    def __contains__(self, link: str) -> bool:
        if not self._texts:
            return False
        plain = _plain(link).rstrip(").,")
        # As in a link to another site's search for the same words.
        values = {pair.partition("=")[2] for pair in plain.partition("?")[2].split("&")}
        return (
            any(address in plain for address in self._deeper)
            or plain.split("://", 1)[-1].rstrip("/") in self._hosts
            or not values.isdisjoint(self._texts)
        )


def _plain(text: str) -> str:
    return unquote_plus(text).casefold()


def _site_of(address: str) -> str:
    return re.split(r"[/?#]", address.partition("://")[2])[0].lower()


def _keys(address: str) -> set[str]:
    return set(map(key_of, set(_spellings(address))))


def _spellings(text: str) -> Iterator[str]:
    """Nothing says where an address ends in prose or a table, so each likely end counts."""
    for end in islice(_MAY_END.finditer(text), _MAX_ENDINGS):
        cut = text[: end.start()]
        for address in {cut, cut.rstrip(".:!?_")}:
            yield address
            yield address.partition("#")[0]
            yield address.replace("&amp;", "&")
            yield address.replace("%28", "(").replace("%29", ")")
    yield text
