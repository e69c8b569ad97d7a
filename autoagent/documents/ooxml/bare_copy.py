"""A workbook with nothing but its cells, for the calculator.

That refuses a whole file over one part that it does not expect, such as a comment, and knows
only some kinds of name and of reference to a table.
"""

import zipfile
from collections.abc import Mapping
from copy import deepcopy
from typing import IO
from xml.sax.saxutils import quoteattr

from lxml import etree

from autoagent.documents.ooxml.book import Book, Cell, Worksheet, place_of
from autoagent.documents.ooxml.draft import drop
from autoagent.documents.ooxml.references import Reference, Word, copied, reworded, tokens_in
from autoagent.documents.sheets import address

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_STYLES = (
    '<fonts><font/></fonts><fills><fill><patternFill patternType="none"/></fill></fills>'
    "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
    '<cellXfs><xf xfId="0"/></cellXfs><cellStyles><cellStyle name="Normal" xfId="0"/></cellStyles>'
)
_DEEPEST_NAME = 5


def spelt_out(book: Book, cell: Cell, formula: str, depth: int = 0) -> str:
    """With addresses for the parts of tables, and with each defined name's meaning."""

    def plain(word: Word, text: str) -> str:
        if (table := book.table(word, cell)) and (area := table.part(word.rest, cell[1])):
            corners = dict.fromkeys([address(area[:2]), address(area[2:])])
            return "'" + table.sheet.replace("'", "''") + "'!" + ":".join(corners)
        if word.rest or depth > _DEEPEST_NAME or not (meant := book.definition(word, cell[0])):
            return text
        # A name is stored as it reads in A1.
        meant = spelt_out(book, cell, copied(meant, cell[1] - 1, cell[2] - 1), depth + 1)
        is_range = [type(t) for t in tokens_in(meant)] == [Reference] and not set(meant) & {
            *"+-*/^&=<>%"
        }
        return meant if is_range else f"({meant})"

    return reworded(formula, plain) if book.has_words else formula


def write_bare_copy(book: Book, formulas: Mapping[Cell, str], file: IO[bytes]) -> None:
    """With these formulas, which start with their equals signs. Others become their values."""
    sheets = "".join(
        f'<sheet name={quoteattr(name)} sheetId="{n}" r:id="r{n}"/>'
        for n, name in enumerate(book.sheets, 1)
    )
    links = "".join(
        f'<Relationship Id="r{n}" Type="{_KINDS}/worksheet" Target="worksheets/sheet{n}.xml"/>'
        for n, _ in enumerate(book.sheets, 1)
    )
    with zipfile.ZipFile(file, "w") as copy:
        copy.writestr(
            "xl/workbook.xml",
            f'<workbook {_MAIN} xmlns:r="{_KINDS}"><sheets>{sheets}</sheets></workbook>',
        )
        copy.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        copy.writestr("xl/styles.xml", f"<styleSheet {_MAIN}>{_STYLES}</styleSheet>")
        if (strings := book.part.related_root("sharedStrings")) is not None:
            copy.writestr("xl/sharedStrings.xml", etree.tostring(strings, encoding="utf-8"))
        for n, sheet in enumerate(book.sheets.values(), 1):
            copy.writestr(f"xl/worksheets/sheet{n}.xml", _cells(sheet, formulas))


def _cells(sheet: Worksheet, formulas: Mapping[Cell, str]) -> bytes:
    grid = deepcopy(sheet.grid)
    for element in list(grid.iterfind("*/*/{*}f")):
        text, kind = formulas.get((sheet.name, *place_of(element.getparent()))), element.get("t")
        if text and kind != "dataTable":
            element.text = text[1:]
            if kind != "array":
                element.attrib.clear()
        else:
            drop(element)
    etree.strip_attributes(grid, "s", "customFormat", "vm")
    cells = bytes(etree.tostring(grid, encoding="utf-8", with_tail=False))
    return f"<worksheet {_MAIN}>".encode() + cells + b"</worksheet>"
