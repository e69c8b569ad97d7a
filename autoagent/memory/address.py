"""The URL of a collection on a Chroma server."""

import re
from base64 import b64encode
from urllib.parse import unquote, urlsplit

from autoagent.core.errors import UsageError
from autoagent.core.settings import Option

VARIABLE = "AUTOAGENT_MEMORY"
_LOGIN = re.compile(r"(?<=://).*@", re.S)
_COLLECTION = re.compile(r"(?a)[^\W_][\w.-]{1,510}[^\W_]")


def without_login(url: str) -> str:
    """As it may be shown and stored. Raises `UsageError` if it names no collection."""
    address = _LOGIN.sub("", url.strip(), count=1).rstrip("/")
    try:
        parts = urlsplit(address)
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    # Neither message repeats the URL, since a password may be anywhere in a wrong one.
    if not is_http or not parts.path or re.search(r"[?#\s]", address):
        raise UsageError(
            Option("memory"), " needs a Chroma collection, as in http://localhost:8000/notes."
        )
    if not _COLLECTION.fullmatch(address.rpartition("/")[2]):
        raise UsageError(
            "The collection at the end of ",
            Option("memory"),
            " needs a name of 3 to 512 of A-Z, a-z, 0-9 and ._-, with a letter or a digit at "
            "each end.",
        )
    return address


def login_headers(address: str, *urls: str | None) -> dict[str, str]:
    """From the first of the URLs that holds a login for that very server."""
    for url in filter(None, urls):
        server = _LOGIN.sub("", url.strip(), count=1).split("/")[:3]
        if (login := _LOGIN.search(url)) and server == address.split("/")[:3]:
            user, _, password = login[0][:-1].partition(":")
            pair = f"{unquote(user)}:{unquote(password)}".encode(errors="replace")
            return {"Authorization": f"Basic {b64encode(pair).decode()}"}
    return {}
