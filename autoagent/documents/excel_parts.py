"""The parts of an Excel file that are read piece by piece, since they can be very large."""

import re
import time
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import IO

from lxml import etree

from autoagent.documents.marks import LOWERED, PLAIN, RAISED, Run, Style
from autoagent.documents.markup import Element, child, every, is_on, name_of, text_in, value
from autoagent.documents.number_formats import BUILT_IN
from autoagent.documents.package import Part
from autoagent.documents.symbols import in_font

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ODD_ENTRY = re.compile(rb"<si[ /][^>]*>")
_PREFIX = re.compile(rb"(</?)\w+:")
_SIMPLE = re.compile(rb"<t(?: [^>]*)?>([^<&]*)</t></si>")
_ROW = re.compile(rb'<(?:\w+:)?row [^>]*?\br="(\d+)"')
_CHUNK_BYTES = 1 << 20
_COUNTING_SECONDS = 1.0

Font = tuple[Style, str]
"""What it does to its text, and its name."""


def font_of(settings: Element) -> Font:
    script = {"superscript": RAISED, "subscript": LOWERED}.get(value(settings, "vertAlign"), "")
    name = value(settings, "name") or value(settings, "rFont")
    return Style(script, is_on(child(settings, "strike"))), name


def format_codes(styles: Element) -> dict[int, str]:
    """A workbook's number formats, by their ids."""
    own = every(child(styles, "numFmts"), "numFmt")
    return BUILT_IN | {int(e.get("numFmtId")): e.get("formatCode", "") for e in own}


def unescaped(text: str) -> str:
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
    return text.replace("\r\r\n", "\n")


def rich_runs(holder: Element, font: Font = (PLAIN, "")) -> Iterator[Run]:
    """A text whose parts may have fonts of their own, in place of the cell's."""
    for piece in () if holder is None else holder:
        if (name := name_of(piece)) in ("t", "r"):
            own = child(piece, "rPr")
            style, face = font if own is None else font_of(own)
            text = text_in(piece if name == "t" else child(piece, "t"))
            yield in_font(unescaped(text), face), style


class SharedStrings:
    """Only the entries that are asked for are parsed: a million would take many seconds."""

    def __init__(self, part: Part | None) -> None:
        self._unread = _blocks_of(part) if part else iter(())
        self._blocks: list[bytes] = []
        self._starts = [0]
        """The index of each block's first entry, and of the next block's."""
        self._entries = cache(lambda block: self._blocks[block].split(b"<si>")[1:])

    def runs(self, index: int, font: Font) -> list[Run]:
        while not 0 <= index < self._starts[-1]:
            if (block := next(self._unread, None)) is None:
                raise ValueError("a cell's text is missing")
            self._blocks.append(block)
            self._starts.append(self._starts[-1] + block.count(b"<si>"))
        at = bisect_right(self._starts, index) - 1
        if simple := _SIMPLE.match(entry := self._entries(at)[index - self._starts[at]]):
            return [(in_font(unescaped(simple[1].decode()), font[1]), font[0])]
        parser = etree.XMLParser(recover=True, resolve_entities=False)
        return list(rich_runs(etree.fromstring(b"<si>" + _PREFIX.sub(rb"\1", entry), parser), font))


def _blocks_of(part: Part) -> Iterator[bytes]:
    """Stretches of whole entries, each of which starts with a plain `<si>`."""
    rest, has_prefix = b"", False
    with part.package.open(part.path) as file:
        while chunk := file.read(max(_CHUNK_BYTES, len(rest))):
            if not rest and chunk[:2] in (b"\xff\xfe", b"\xfe\xff"):
                part.package.count(part.package.member(part.path).file_size)
                chunk = (chunk + file.read()).decode("utf-16").encode()
            # Kept as bytes, this takes a fraction of the memory of parsed XML.
            part.package.count(len(chunk) // 4)
            has_prefix = has_prefix or (not rest and b":sst" in chunk[:1000])
            block = _PREFIX.sub(rb"\1", rest + chunk) if has_prefix else rest + chunk
            block = _ODD_ENTRY.sub(b"<si>", block)
            cut = max(block.rfind(b"<si>"), 0)
            rest = block[cut:]
            yield block[:cut]
    yield rest


def row_count(file: IO[bytes], size: int, declared: int) -> str:
    """The rows of a sheet too large to parse. What it declares counts if its size bears it out."""
    deadline = time.monotonic() + _COUNTING_SECONDS
    last = 0
    while chunk := file.read(_CHUNK_BYTES):
        if numbers := _ROW.findall(chunk[-10_000:]) or _ROW.findall(chunk):
            last = int(numbers[-1])
        else:  # Rows need not be numbered.
            last += chunk.count(b"</row>") + chunk.count(b":row>") // 2
        likely = last * size // file.tell()
        if file.tell() < size and likely / 2 < declared < likely * 2:
            return f"{declared:,}"
        if file.tell() < size and time.monotonic() > deadline:
            return f"about {round(likely, -3):,}"
    return f"{last:,}"


def own_pivot_sources(cache: Element) -> list[Element]:
    """Where a pivot cache takes its rows from, unless that is in another file."""
    sources = every(cache, "worksheetSource")
    return [each for each in sources if not any(key.endswith("}id") for key in each.attrib)]
