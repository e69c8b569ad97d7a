"""A URL as text, whatever it serves."""

import codecs
import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urldefrag

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.text import encodable, one_line
from autoagent.documents import document_text, is_document
from autoagent.web import browser
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import Deadline
from autoagent.web.fetch import Source, fetch
from autoagent.web.markdown import convert

MAX_PAGE_MEGABYTES = 20
MAX_HTML_CHARACTERS = 10_000_000
_MAX_FORWARDS = 3
_HTML_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|!--)", re.I)
_DECLARED = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.I)
# Browsers read these labels as their supersets, and pages rely on it.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}


@dataclass(frozen=True)
class Page:
    url: str
    text: str
    title: str = ""
    note: str = ""
    """Why the text may not be all that a person would see."""
    unsandboxed: bool = False
    """Its scripts ran in a Chromium without its own sandbox."""


def read_page(url: str, rule: AddressRule, deadline: Deadline) -> Page:
    for _ in range(_MAX_FORWARDS + 1):
        body = bytearray()
        source = fetch(url, rule, deadline, body.extend, max_megabytes=MAX_PAGE_MEGABYTES)
        data = bytes(body)
        if is_document(data, source.url):
            return Page(source.url, deadline.wait_for(partial(document_text, data, source.url)))
        text = _decode(data, source)
        if not _is_html(text, source):
            return Page(source.url, _unescaped(text) if "json" in source.media_type else text)
        if len(text) > MAX_HTML_CHARACTERS:
            raise CommandError(
                f"{source.url} is longer than the limit of {MAX_HTML_CHARACTERS:,} characters of "
                "HTML. Save it with download_file, and work on it with code."
            )
        found = deadline.wait_for(partial(convert, text, source.url, deadline.check))
        if not found.forwards_to or urldefrag(found.forwards_to).url == urldefrag(source.url).url:
            break
        url = found.forwards_to
    page = Page(source.url, found.text, found.title)
    return _rendered(page, rule, deadline) if found.is_shell else page


def _decode(data: bytes, source: Source) -> str:
    """By the byte order mark, the header, the page's own word, and last by a guess."""
    guess = decode(data)
    declared = _DECLARED.search(data[:4096])
    labels = [] if guess.bom else [source.charset, declared and declared[1].decode()]
    for label in labels:
        with suppress(LookupError, ValueError):
            name = codecs.lookup(label or "").name
            if name.startswith("utf-16") and b"\0" not in data:
                continue
            # Servers claim Latin-1 by default; text that is valid UTF-8 hardly ever is.
            if _SUPERSETS.get(name) == "cp1252" and guess.encoding == "utf-8" and guess.text:
                continue
            text = data.decode(_SUPERSETS.get(name, name), "replace")
            if text.count("\ufffd") * 10 <= len(text) - len(text.encode("ascii", "ignore")):
                return text
    if guess.binary:
        raise CommandError(
            f"{source.url} is not text but {one_line(source.media_type, 80) or 'binary data'}, "
            f"{len(data):,} bytes. Save it with download_file."
        )
    return guess.text


def _is_html(text: str, source: Source) -> bool:
    if source.media_type in ("", "application/octet-stream"):
        return _HTML_START.match(text) is not None
    return source.media_type in ("text/html", "application/xhtml+xml")


def _unescaped(text: str) -> str:
    """JSON with its escapes spelled out, so that it can be read and searched."""

    def unescape(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else encodable(json.loads(f'"{found[0]}"'))

    return re.sub(r"\\\\|(\\u(?!00[0-7])[0-9a-fA-F]{4})+", unescape, text)


def _rendered(shell: Page, rule: AddressRule, deadline: Deadline) -> Page:
    preface = "This page seems to need JavaScript, which"
    if problem := browser.browser_problem():
        return replace(shell, note=f"{preface} cannot run here: {problem}.")
    try:
        rendered = browser.render(shell.url, rule, deadline, MAX_HTML_CHARACTERS)
    except CommandError as error:
        return replace(shell, note=f"{preface} failed. {error}")
    found = deadline.wait_for(lambda: convert(rendered.html, rendered.url, deadline.check))
    note = (
        f"Some of the page's requests failed. {rendered.problems[0]}" if rendered.problems else ""
    )
    return Page(rendered.url, found.text, found.title, note, not rendered.sandboxed)
