"""The title and the date that a page or a PDF gives itself. No date is better than another's."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import IO, NamedTuple

from lxml import etree

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.text import encodable, one_line
from autoagent.documents.bounds import bounded
from autoagent.documents.markup import Element, text_in
from autoagent.web.dates import iso_date

_TITLES = ("citationtitle", "ogtitle", "twittertitle", "dctitle")
_DATES = (
    *("articlepublishedtime", "ogpublishedtime", "ogarticlepublishedtime", "datepublished"),
    *("citationpublicationdate", "citationdate", "citationonlinedate", "dcdateissued"),
    *("dctermsissued", "prismpublicationdate", "parselypubdate", "govukfirstpublishedat"),
    *("pubdate", "publishdate", "publisheddate", "publicationdate"),
)
_VAGUE_DATES = ("dcdate", "dctermsdate", "dctermscreated", "date")
_NOT_THE_PAGE = re.compile(r"Comment|Review$|Organization|Person|WebSite|ImageObject")
_BESIDE = re.compile(r"(^|\s)(comments?|reviews?|related|sidebar|teaser)(\s|$|[-_])", re.I)
_PUBLISHED = re.compile(r"publish|pubdate|posted|veröffentlicht|publié|publicado|发布", re.I)
_CHANGED = re.compile(r"updat|modif|edited|aktualisiert|mis à jour|actualizado|更新", re.I)
_FILE_NAME = re.compile(
    r"(?i)microsoft \w+ - .*|.*\.(docx?|pptx?|xlsx?|pdf|indd|tex|dvi|qxd)|untitled.{,12}"
    r"|powerpoint[ -]\w+|slide 1|\(anonymous\)"
)
_BYLINE_CHARACTERS = 120
_MAX_TIMES = 200
_MAX_FILE_BYTES = 20_000_000


class Metadata(NamedTuple):
    title: str = ""
    date: str = ""


def metadata_of(content: bytes | str, name: str) -> Metadata:
    """Of a PDF's bytes or a page's HTML. What cannot be read has none."""
    with suppress(CommandError):
        if isinstance(content, str):
            return bounded(name, html_metadata, content)
        if b"%PDF-" in content[:1024]:
            return bounded(name, _pdf_metadata, content)
    return Metadata()


def metadata_of_file(file: IO[bytes], name: str) -> Metadata:
    """Of a download, if it is a PDF or a page, and not a huge one."""
    file.seek(0)
    start = file.read(1024)
    is_page = re.search(rb"(?i)<(!doctype )?html", start) is not None
    if not (is_page or b"%PDF-" in start) or file.seek(0, os.SEEK_END) > _MAX_FILE_BYTES:
        return Metadata()
    file.seek(0)
    return metadata_of(decode(file.read()).text if is_page else file.read(), name)


def _pdf_metadata(data: bytes) -> Metadata:
    import pypdfium2

    with closing(pypdfium2.PdfDocument(data)) as pdf:
        title, made = (pdf.get_metadata_value(key) for key in ("Title", "CreationDate"))
    title = one_line(title, 200)
    return Metadata("" if _FILE_NAME.fullmatch(title) else title, iso_date(made))


def html_metadata(html: str) -> Metadata:
    root = etree.fromstring(encodable(html).encode(), etree.HTMLParser(encoding="utf-8"))
    if root is None:
        return Metadata()
    metas: dict[str, str] = {}
    for meta in root.iter("meta"):
        is_of_page = meta.getparent().tag == "head"
        for name in ("name", "property", "itemprop")[: 3 if is_of_page else 2]:
            metas.setdefault(re.sub(r"[\W_]", "", meta.get(name, "")).lower(), meta.get("content"))
    things = [thing for script in root.iter("script") for thing in _linked_data(script)]
    heading = next(root.iter("h1"), None)
    titles = [
        *map(text_in, root.xpath("//title[not(ancestor::svg)]")[:1]),
        *map(metas.get, _TITLES),
        *(thing.get("headline") for thing in things),
        text_in(heading),
    ]
    title = next((each for each in titles if isinstance(each, str) and each.strip()), "")
    dates = (
        *(iso_date(metas.get(name)) for name in _DATES),
        _agreed([iso_date(thing.get("datePublished")) for thing in things]),
        _shown_date(root, heading),
        *(iso_date(metas.get(name)) for name in _VAGUE_DATES),
    )
    return Metadata(encodable(" ".join(title.split())), next(filter(None, dates), ""))


def _agreed(dates: list[str]) -> str:
    """A list of articles has many dates, and none is its own."""
    distinct = set(dates) - {""}
    return distinct.pop() if len(distinct) == 1 else ""


def _linked_data(script: Element) -> Iterator[dict[str, object]]:
    """What JSON-LD says that the page is, but not its comments or the items that it lists."""
    pending = []
    if "ld+json" in script.get("type", "").lower():
        with suppress(ValueError, RecursionError):
            pending.append(json.loads(script.text or "", strict=False))
    while pending:
        if isinstance(thing := pending.pop(), list):
            pending += reversed(thing)
        elif isinstance(thing, dict) and not _NOT_THE_PAGE.search(str(thing.get("@type"))):
            yield thing
            pending += [thing.get("@graph"), thing.get("mainEntity")]


def _shown_date(root: Element, heading: Element) -> str:
    """One that is marked as the day of publishing, or else that stands in the byline."""
    articles = root.xpath("//article[not(ancestor::article)]")
    own = next((each for each in _holders(heading) if each.tag == "article"), None)
    own = articles[0] if own is None and len(articles) == 1 else own
    marked, plain = [], []
    for time in root.xpath("//time | //*[@itemprop='datePublished']")[:_MAX_TIMES]:
        holders = _holders(time)
        article = next((each for each in holders if each.tag == "article"), None)
        if (article is not None and article is not own) or any(map(_is_beside, holders)):
            continue
        day = iso_date(time.get("datetime") or time.get("content") or text_in(time))
        previous, parent = time.getprevious(), time.getparent()
        lead = parent.text if previous is None else text_in(previous) + (previous.tail or "")
        label = " ".join([*time.attrib, time.get("class", ""), time.get("itemprop", "")])
        label += (lead or "").rstrip()[-25:]
        if _PUBLISHED.search(label):
            marked.append(day)
        elif not _CHANGED.search(label) and _is_in_byline(time, own, heading):
            plain.append(day)
    return _agreed(marked or plain)


def _holders(element: Element) -> list[Element]:
    return [] if element is None else list(element.iterancestors())


def _is_beside(holder: Element) -> bool:
    if holder.tag in ("html", "body", "main", "article"):
        return False
    names = f"{holder.get('class', '')} {holder.get('id', '')} {holder.get('itemprop', '')}"
    return holder.tag in ("aside", "nav", "table", "template") or bool(_BESIDE.search(names))


def _is_in_byline(time: Element, article: Element, heading: Element) -> bool:
    holders = _holders(time)
    line = next((each for each in holders if each.tag not in ("a", "span", "em", "b")), time)
    words = " ".join(text_in(line).split())
    # In a sentence, it is the date of something that the page tells of.
    if line.tag in ("p", "li") and (len(words) > _BYLINE_CHARACTERS or words.endswith((".", "。"))):
        return False
    if article is not None:
        return article in holders
    return heading is not None and heading.getparent() in holders[:3]
