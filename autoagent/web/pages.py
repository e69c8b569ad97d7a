"""A URL as text, whatever it serves."""

import json
import re
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urldefrag, urlsplit

from autoagent.core.decoding import codec_for, decode
from autoagent.core.errors import CommandError
from autoagent.core.text import encodable, one_line
from autoagent.documents import document_text, is_document
from autoagent.documents.formats import Kind, kind_of
from autoagent.web import browser, chromium
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import Deadline
from autoagent.web.fetch import Source, fetch
from autoagent.web.markdown import convert
from autoagent.web.metadata import metadata_of

MAX_PAGE_MEGABYTES = 20
MAX_HTML_CHARACTERS = 10_000_000
_MAX_FORWARDS = 3
_HIDDEN = "Text that the page hides is left out."
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|!--)", re.I)
_DECLARED = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.I)


@dataclass(frozen=True)
class Page:
    url: str
    text: str
    title: str = ""
    date: str = ""
    note: str = ""
    """Why the text may not be all that a person would see."""
    unsandboxed: bool = False
    """Its scripts ran in a Chromium without its own sandbox."""


def read_page(url: str, rule: AddressRule, deadline: Deadline, *, render: bool = False) -> Page:
    """Its scripts run if `render` asks for that, or if it has next to no text without them."""
    for _ in range(_MAX_FORWARDS + 1):
        body = bytearray()
        source = fetch(url, rule, deadline, body.extend, max_megabytes=MAX_PAGE_MEGABYTES)
        data = bytes(body)
        if deadline.wait_for(partial(is_document, data, urlsplit(source.url).path)):
            return deadline.wait_for(partial(_document, data, source.url))
        text, note = _decode(data, source)
        if not _is_html(text, source):
            text = _unescaped(text) if "json" in source.media_type else text
            return Page(source.url, text, note=note)
        if len(text) > MAX_HTML_CHARACTERS:
            raise CommandError(
                f"{source.url} is longer than the limit of {MAX_HTML_CHARACTERS:,} characters of "
                "HTML. Save it with download_file, and work on it with code."
            )
        found = deadline.wait_for(partial(convert, text, source.url))
        if not found.forwards_to or urldefrag(found.forwards_to).url == urldefrag(source.url).url:
            break
        url = found.forwards_to
    page = Page(source.url, found.text, found.title, found.date, note)
    if render or found.is_shell:
        # Servers never see the part after "#", but scripts choose what to show by it.
        place = urldefrag(url).fragment if "#" not in source.url else ""
        return _rendered(page, source.url + f"#{place}" * bool(place), rule, deadline)
    if found.gap:
        note += f" Scripts may add to this page: it has {found.gap}. render=true runs them."
    elif found.hides_text:
        note += f" {_HIDDEN} render=true or use_browser may show it."
    return replace(page, note=note.strip())


def _document(data: bytes, url: str) -> Page:
    name = urlsplit(url).path.rpartition("/")[2] or url
    try:
        text = document_text(data, name)
    except CommandError as error:
        raise CommandError(f"{error} download_file saves it, for read_file or code.") from error
    has_members = kind_of(data, name) in (Kind.ARCHIVE, Kind.MAIL)
    note = "To read a file in it, save it with download_file." * has_members
    return Page(url, text, *metadata_of(data, name), note=note)


def _decode(data: bytes, source: Source) -> tuple[str, str]:
    """The text; and a note, if it took a guess."""
    decoded = decode(data)
    # A label beats a guess. It does not beat valid UTF-8: servers claim Latin-1 by default.
    if decoded.is_guess:
        declared = _DECLARED.search(data[:4096])
        for label in (source.charset, declared and declared[1].decode()):
            if (codec := codec_for(label or "")) and (named := decode(data, codec)).fits:
                return named.text, ""
    if decoded.binary:
        raise CommandError(
            f"{source.url} is not text but {one_line(source.media_type, 80) or 'binary data'}, "
            f"{len(data):,} bytes. Save it with download_file."
        )
    return decoded.text, decoded.note.strip("[]\n") if decoded.is_guess else ""


def _is_html(text: str, source: Source) -> bool:
    if source.media_type in ("", "application/octet-stream"):
        return _HTML_START.match(text) is not None
    return source.media_type in ("text/html", "application/xhtml+xml")


def _unescaped(text: str) -> str:
    """JSON with its escapes spelled out, so that it can be read and searched."""

    def unescape(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else encodable(json.loads(f'"{found[0]}"'))

    return re.sub(r"\\\\|(\\u(?!00[0-7])[0-9a-fA-F]{4})+", unescape, text)


def _rendered(shell: Page, url: str, rule: AddressRule, deadline: Deadline) -> Page:
    preface = "This page seems to need JavaScript, which"
    if problem := browser.browser_problem():
        return replace(shell, note=f"{preface} cannot run here: {problem}.")
    try:
        rendered = chromium.render(url, rule, deadline, MAX_HTML_CHARACTERS)
    except CommandError as error:
        return replace(shell, note=f"{preface} failed. {error}")
    found = deadline.wait_for(lambda: convert(rendered.html, rendered.url))
    note = (
        f"Some of the page's requests failed. {rendered.problems[0]}" if rendered.problems else ""
    )
    note = f"{note} {_HIDDEN * found.hides_text}".strip()
    date = found.date or shell.date
    return Page(rendered.url, found.text, found.title, date, note, not rendered.sandboxed)
