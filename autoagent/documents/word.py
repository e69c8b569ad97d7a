"""Word as Markdown: headings, lists and tables, in the order of the document."""

import io
import re
from collections.abc import Iterator
from typing import Any

from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn
from docx.package import Package

from autoagent.documents.limits import UnreadableError
from autoagent.documents.tables import table_lines

# The XML is read directly, as python-docx's objects skip tracked insertions and content controls.
Element = Any

_CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_TEXT = {qn("w:t"), qn("m:t")}
_NOTE_MARKS = {qn("w:footnoteReference"): "", qn("w:endnoteReference"): "e"}
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNSEEN = {qn("w:pPr"), qn("w:del"), qn("w:moveFrom"), _FALLBACK}
_NOTES = {RELATIONSHIP_TYPE.FOOTNOTES: "", RELATIONSHIP_TYPE.ENDNOTES: "e"}
_MARGINS = {RELATIONSHIP_TYPE.HEADER: "Header", RELATIONSHIP_TYPE.FOOTER: "Footer"}


def word_lines(data: bytes) -> Iterator[str]:
    document = Package.open(io.BytesIO(data)).main_document_part
    parts = [
        (link.reltype, parse_xml(link.target_part.blob))
        for link in document.rels.values()
        if link.reltype in {*_NOTES, *_MARGINS, RELATIONSHIP_TYPE.STYLES}
    ]
    styles = {
        style.get(qn("w:styleId")): _value(style, "w:name").lower()
        for _, part in parts
        for style in part.findall(qn("w:style"))
    }
    has_text = False
    for line in _blocks(parse_xml(document.blob), styles):
        has_text = has_text or bool(line)
        yield line
    if not has_text:
        raise UnreadableError("holds no text. It is empty, or has only pictures")
    for kind, part in parts:
        if kind in _MARGINS and (text := _text(part).strip()):
            yield f"[{_MARGINS[kind]}: {text}]"
        elif kind in _NOTES:
            for note in part:
                if text := _text(note).strip():
                    yield f"[^{_NOTES[kind]}{note.get(qn('w:id'))}]: {text}"


def _value(element: Element, *path: str) -> str:
    found = element.find("/".join(map(qn, path)))
    return "" if found is None else str(found.get(qn("w:val"), ""))


def _nearest(element: Element, *names: str) -> Iterator[Element]:
    """The outermost descendants with one of these names, through any wrappers."""
    tags = [qn(name) for name in names]
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _nearest(child, *names)


def _blocks(body: Element, styles: dict[str, str]) -> Iterator[str]:
    for block in _nearest(body, "w:p", "w:tbl"):
        if block.tag == qn("w:tbl"):
            yield from table_lines([_cells(row) for row in _nearest(block, "w:tr")])
            yield ""
        elif text := _text(block).strip():
            yield f"{_prefix(block, styles)}{text}\n"


def _prefix(paragraph: Element, styles: dict[str, str]) -> str:
    style = styles.get(_value(paragraph, "w:pPr", "w:pStyle"), "")
    if heading := re.fullmatch(r"title|heading (\d)", style):
        return "#" * int(heading[1] or 1) + " "
    is_numbered = _value(paragraph, "w:pPr", "w:numPr", "w:numId") not in ("", "0")
    return "- " if is_numbered or style.startswith(("list bullet", "list number")) else ""


def _cells(row: Element) -> list[str]:
    # A merged cell is padded out, to keep those after it under their headers.
    cells = [""] * _columns(_value(row, "w:trPr", "w:gridBefore"))
    for cell in _nearest(row, "w:tc"):
        cells += [_text(cell), *[""] * (_columns(_value(cell, "w:tcPr", "w:gridSpan")) - 1)]
    return cells


def _columns(value: str) -> int:
    return min(int(value or 0), 63)  # The most that Word allows.


def _text(element: Element) -> str:
    if element.tag in _UNSEEN:
        return ""
    if element.tag in _TEXT:
        return element.text or ""
    if element.tag in _NOTE_MARKS:
        return f"[^{_NOTE_MARKS[element.tag]}{element.get(qn('w:id'))}]"
    inner = _CHARACTERS.get(element.tag) or "".join(map(_text, element))
    return inner + "\n" if element.tag == qn("w:p") else inner
