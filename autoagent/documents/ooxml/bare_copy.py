"""A workbook with nothing but its cells, for the calculator.

That refuses a whole file over one part that it does not expect, such as a comment.
"""

import zipfile
from collections.abc import Mapping
from copy import deepcopy
from typing import IO
from xml.sax.saxutils import quoteattr

from lxml import etree

from autoagent.documents.ooxml.book import Book, Cell, Worksheet, place_of
from autoagent.documents.ooxml.draft import drop

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_STYLES = (
    '<fonts><font/></fonts><fills><fill><patternFill patternType="none"/></fill></fills>'
    "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
    '<cellXfs><xf xfId="0"/></cellXfs><cellStyles><cellStyle name="Normal" xfId="0"/></cellStyles>'
)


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
