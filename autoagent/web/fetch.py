"""GET a URL under the address rule, within limits on redirects and on unpacked size."""

import re
import ssl
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache

import httpx

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import Deadline
from autoagent.web.proxy import GuardingProxy

MAX_REDIRECTS = 10
MEGABYTE = 1_000_000
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; autoagent)", "Accept-Encoding": "gzip, deflate"}
_BARE_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)")
_GZIP_MAGIC = b"\x1f\x8b"


class StatusError(CommandError):
    """The server answered, but not with what was asked for."""

    def __init__(self, response: httpx.Response) -> None:
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        super().__init__(f"{_shown(response.url)} answered {status.strip()}.")
        self.status = response.status_code
        self.headers = response.headers


@dataclass(frozen=True)
class Source:
    url: str
    """After redirects."""
    media_type: str
    charset: str | None


def parse_url(text: str) -> httpx.URL:
    """An http or https URL; a bare `example.org/page` means https. Raises `CommandError`."""
    text = text.strip()
    try:
        url = httpx.URL(f"https://{text}" if _BARE_HOST.match(text) else text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 65_536:
            return url
    except (httpx.InvalidURL, ValueError) as error:
        raise CommandError(f'"{one_line(text, 200)}" is not a valid URL: {error}') from None
    raise CommandError(f'"{one_line(text, 200)}" is not a valid http or https URL.')


def fetch(
    url: str,
    rule: AddressRule,
    deadline: Deadline,
    write: Callable[[bytes], object],
    *,
    max_megabytes: int,
    headers: Mapping[str, str] | None = None,
    keep_gzip: bool = False,
) -> Source:
    """Pass the body to `write`, piece by piece. `headers` go to the first origin only."""

    def get() -> Source:
        with (
            httpx.Client(
                proxy=proxy.url, trust_env=False, verify=_tls(), timeout=None, headers=_HEADERS
            ) as client,
            closing(_follow(client, start, headers or {})) as response,
        ):
            if not response.is_success:
                raise StatusError(response)
            for chunk in _body(response, max_megabytes, keep_gzip):
                deadline.check()
                write(chunk)
        media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        final = str(response.url.copy_with(userinfo=b""))
        return Source(final, media_type, response.charset_encoding)

    start = parse_url(url)
    with GuardingProxy(rule) as proxy:
        try:
            return deadline.wait_for(get)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            reason = one_line(str(error), 200) or "the connection broke"
            problem = proxy.problems[-1] if proxy.problems else None
            raise CommandError(problem or f"Cannot fetch {_shown(start)}: {reason}") from None


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _shown(url: httpx.URL) -> str:
    return one_line(str(url.copy_with(userinfo=b"")), 200)


def _follow(client: httpx.Client, url: httpx.URL, headers: Mapping[str, str]) -> httpx.Response:
    # httpx would read each redirect's body, whatever its size.
    request = client.build_request("GET", url, headers=headers)
    for _ in range(MAX_REDIRECTS + 1):
        response = client.send(request, stream=True)
        if response.next_request is None:
            return response
        response.close()
        request = response.next_request
        target = parse_url(str(request.url))
        if (target.scheme, target.netloc) != (url.scheme, url.netloc):
            for name in headers:
                request.headers.pop(name, None)
    raise CommandError(f"{_shown(url)} redirects more than the limit of {MAX_REDIRECTS} times.")


def _body(response: httpx.Response, max_megabytes: int, keep_gzip: bool) -> Iterator[bytes]:
    limit = max_megabytes * MEGABYTE
    where = _shown(response.url)
    too_large = CommandError(f"{where} is larger than the limit of {max_megabytes} MB.")
    if int(response.headers.get("Content-Length", 0)) > limit:
        raise too_large
    encoding = response.headers.get("Content-Encoding", "").lower()
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise CommandError(f'{where} came packed as "{encoding[:40]}", which was not asked for.')
    packed = encoding == "deflate" or (encoding in ("gzip", "x-gzip") and not keep_gzip)
    size = 0
    try:
        for chunk in _inflate(response.iter_raw(16_384)) if packed else response.iter_raw():
            size += len(chunk)
            if size > limit:
                raise too_large
            yield chunk
    except zlib.error:
        raise CommandError(f"{where} sent compressed data that is damaged or cut off.") from None


def _inflate(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Unpack gzip, zlib or deflate. httpx would do it with no bound; small chunks set one here."""
    inflater = None
    for chunk in chunks:
        while chunk:
            if inflater is None or inflater.eof:
                if inflater and not _GZIP_MAGIC.startswith(chunk[:2]):
                    return  # Padding after the last member.
                wrapped = chunk[0] == _GZIP_MAGIC[0] or chunk[0] & 0x0F == zlib.DEFLATED
                inflater = zlib.decompressobj(zlib.MAX_WBITS + 32 if wrapped else -zlib.MAX_WBITS)
            yield inflater.decompress(chunk)
            chunk = inflater.unused_data
    if inflater and not inflater.eof:
        raise zlib.error
