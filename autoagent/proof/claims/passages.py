"""A deliverable as paragraphs and cells of plain text, each with the addresses that it cites."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from autoagent.core.links import addresses_at
from autoagent.proof.claims.vocabulary import SOURCES

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
# Otherwise a footnote that is only an address would be taken for a link's definition.
_FOOTNOTE = re.compile(r"^ {0,3}\[\^([^\]\s]{1,40})\]:", re.M)
_MARK = re.compile(
    r"\[\^[^\]\s]{1,40}\]|[\[【［]\d{1,3}(?:\s?[-–,，;]\s?\d{1,3})*[\]】］]|(?<=\D)[⁰¹²³⁴-⁹]+"
)
_ENTRY = re.compile(
    r"\s*(?:\[(\^[^\]\s]{1,40})\]|[\[【［(]?(\d{1,3})[\]】］).](?!\d)|([⁰¹²³⁴-⁹]+))"
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_HREF = re.compile(r"""<a\s[^>]*?href=["']([^"']+)""", re.I)
_TAG = re.compile(r"<(?!a\s)[^<>]{,2000}>", re.I)
_SENTENCE_END = re.compile(
    r"""(?<!\b\w)(?<!\bMio)(?<!\bMrd)(?<!\bca)(?<!\bvs)(?<!\bMr)(?<!\bDr)(?<!\b\d\d)[.!?]"""
    r"""["”“»)]*(?= *\0|\s+[^\sa-zà-ÿ€$])|(?<=\d\d)\.(?=\0| [A-Z][a-z]{0,2} )|[。！？][”」]?"""
)
HIDDEN = "\0"
"""Stands for a character that is not prose: an address, a note's mark, code."""


class Link(NamedTuple):
    offset: int
    address: str
    is_bare: bool = False
    """It is spelled out, and not behind words or a note's mark."""


@dataclass(eq=False)
class Passage:
    text: str
    prose: str
    """`text`, with `HIDDEN` in place of what is not prose."""
    links: list[Link] = field(default_factory=list)
    kind: str = "paragraph"
    """Or heading, item, quote, cell, or entry: one of a list of references."""
    heading: str = ""
    group: int = 0
    """The same for the items of a list, and the cells of a table."""
    row: list["Passage"] = field(default_factory=list)
    header: "Passage | None" = None
    cell: str = ""
    """Its name in a workbook."""

    def sentences(self) -> list[range]:
        """A citation that follows the full stop belongs to the sentence before it."""
        starts, linked = [0], {link.offset for link in self.links}
        for end in _SENTENCE_END.finditer(self.prose) if self.kind != "cell" else ():
            after = _TRAILER.match(self.prose, end.end())
            is_cited = after and not linked.isdisjoint(range(end.end(), after.end() + 1))
            starts.append(after.end() if after and is_cited else end.end())
        starts = [start for start in starts if not start or self.text[start:].strip()]
        ends = [*starts[1:], len(self.text) + 1]
        return [range(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


_TRAILER = re.compile(r"(?:\s*(?:\0+|[(（][^()（）]{,200}[)）]))+")


def markdown_passages(text: str) -> list[Passage]:
    references: dict[str, dict[str, dict[str, str]]] = {}
    tokens = _MARKDOWN.parse(_FOOTNOTE.sub(r"\n\\[^\1]", text), references)
    defined = {k: [v["href"]] for k, v in references.get("references", {}).items()}
    passages = list(_blocks(tokens, defined))
    _resolve_marks(passages, defined)
    return passages


def json_passages(text: str) -> list[Passage]:
    """A line for each value, or none if it is no JSON object or list."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict | list):
            lines = json.dumps(value, indent=0, ensure_ascii=False).replace('"', " ").splitlines()
            return [_plain(f": {line}".rstrip(",")) for line in lines]
    return []


def names_sources(passage: Passage) -> bool:
    return passage.kind == "entry" or bool(SOURCES.search(f"{passage.heading} {passage.text[:40]}"))


def table_passages(rows: Iterable[Sequence[tuple[str, str]]], group: int = 0) -> list[Passage]:
    """Each cell is its name and its text."""
    cells = [[_cell(name, text, group) for name, text in row] for row in rows]
    # A title may stand above the header.
    widest = max((sum(bool(cell.text) for cell in row) for row in cells[:10]), default=0)
    header: list[Passage] = []
    for row in cells:
        _join(row, header)
        if not header and sum(bool(cell.text) for cell in row) * 2 > widest:
            header = row
    return [cell for row in cells for cell in row if cell.text]


def _cell(name: str, text: str, group: int) -> Passage:
    if "](" in text:
        passage = _inline(_MARKDOWN.parseInline(text)[0].children or [], {})
    else:
        passage = _plain(text)
    passage.kind, passage.cell, passage.group = "cell", name, group
    return passage


def _join(row: list[Passage], header: list[Passage]) -> None:
    for column, cell in enumerate(row):
        cell.row, cell.header = row, header[column] if column < len(header) else None


def _blocks(tokens: list[Token], defined: dict[str, list[str]]) -> Iterator[Passage]:
    holders: list[Token] = []
    heading, group = "", 0
    row: list[Passage] = []
    header: list[Passage] = []
    for token in tokens:
        if token.nesting > 0:
            group += not holders
            holders.append(token)
        elif token.nesting < 0:
            holders.pop()
        if token.type == "tr_close":
            _join(row, header)
            row, header = [], header or row
        elif token.type == "table_close":
            header = []
        elif token.type == "html_block":
            yield _html(token.content)
        elif token.type == "inline":
            tags = {holder.tag for holder in holders}
            for line in _lines(token.children or []):
                passage = _inline(line, defined)
                passage.group, passage.heading = group, heading
                if "table" in tags:
                    passage.kind = "cell"
                    row.append(passage)
                elif holders[-1].type == "heading_open":
                    passage.kind, heading = "heading", passage.text
                elif "blockquote" in tags:
                    passage.kind = "quote"
                elif "li" in tags:
                    passage.kind = "item"
                    if passage.links and holders[-2].info:
                        defined[f"{holders[-2].info}."] = [link.address for link in passage.links]
                yield passage


def _lines(tokens: list[Token]) -> Iterator[list[Token]]:
    """A list of references often has no blank lines, and so is one paragraph to Markdown."""
    line: list[Token] = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type.endswith("break") and following and _ENTRY.match(following.content):
            yield line
            line = []
        else:
            line.append(token)
    yield line


def _inline(tokens: list[Token], defined: dict[str, list[str]]) -> Passage:
    whole, opened = Passage("", ""), 0
    for token in tokens:
        part, at = Passage("", ""), len(whole.text)
        if token.type == "text":
            part = _plain(token.content)
        elif token.type == "code_inline":
            part = Passage(token.content, HIDDEN * len(token.content))
        elif token.type.endswith("break") or token.content.lower().startswith("<br"):
            part = Passage(" ", " ")
        elif token.type == "link_open":
            part.links, opened = [Link(0, str(token.attrs["href"]), token.info == "auto")], at
        elif token.type == "html_inline" and (href := _HREF.match(token.content)):
            part.links = [Link(0, href[1])]
        elif token.type == "link_close":
            shown = whole.text[opened:]
            # An address as a link's words is not a second link.
            whole.links = [link for link in whole.links if link.offset < opened] + [
                link for link in whole.links if link.offset >= opened
            ][:1]
            if re.fullmatch(r"\[?\^?\d{1,2}\]?", shown):
                whole.prose = whole.prose[:opened] + HIDDEN * len(shown)
                # Markdown reads [1][2] as one link.
                whole.links += [Link(opened, address) for address in defined.get(shown, ())]
        whole.links += [link._replace(offset=link.offset + at) for link in part.links]
        whole.text, whole.prose = whole.text + part.text, whole.prose + part.prose
    return whole


def _plain(text: str) -> Passage:
    passage = Passage(text, text)
    for start, address in addresses_at(text):
        passage.links.append(Link(start, address, is_bare=True))
        passage.prose = _hidden(passage.prose, start, start + len(address))
    return passage


def _html(html: str) -> Passage:
    return _plain(_TAG.sub(" ", re.sub(r"(?is)<(script|style|!--).*", "", html)))


def _hidden(text: str, start: int, end: int) -> str:
    return text[:start] + HIDDEN * (end - start) + text[end:]


def _resolve_marks(passages: list[Passage], defined: dict[str, list[str]]) -> None:
    """Give each mark, such as [1] or [^a], the addresses of its entry."""
    for passage in passages:
        if (entry := _ENTRY.match(passage.text)) and passage.links and passage.kind != "cell":
            label = (entry[1] or entry[2] or entry[3]).translate(_RAISED)
            defined[label] = [link.address for link in passage.links]
            passage.kind = "entry"
        elif (
            passage.links
            and passage.kind == "item"
            and SOURCES.match(passage.heading.lstrip("0123456789. "))
        ):
            passage.kind = "entry"
    for passage in passages:
        for mark in _MARK.finditer(passage.prose):
            passage.prose = _hidden(passage.prose, *mark.span())
            for label in _labels(mark[0]) if mark.start() or passage.kind != "entry" else ():
                addresses = defined.get(label) or defined.get(f"{label}.", [])
                passage.links += [Link(mark.start(), address) for address in addresses]


def _labels(mark: str) -> list[str]:
    if mark.startswith("[^"):
        return [mark[1:-1]]
    spans = re.findall(r"(\d+)(?:\s?[-–]\s?(\d+))?", mark.translate(_RAISED))
    return [str(n) for first, last in spans for n in range(int(first), int(last or first) + 1)][:50]
