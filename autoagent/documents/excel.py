"""Excel's sheets: values with their units, formulas computed, comments, links and charts.

The XML is read directly. Libraries give a cell's value or its look, and not both at this speed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from lxml import etree

from autoagent.core.text import count_of
from autoagent.documents import formulas, limits
from autoagent.documents.drawings import shape_lines
from autoagent.documents.excel_parts import (
    Font,
    SharedStrings,
    font_of,
    format_codes,
    rich_runs,
    row_count,
    unescaped,
)
from autoagent.documents.marks import PLAIN, Run, Style, aside, comment, marked
from autoagent.documents.markup import ON, SAFE, Element, attribute, child, every, name_of, text_in
from autoagent.documents.number_formats import number_text
from autoagent.documents.ooxml.references import copied
from autoagent.documents.package import Package, Part
from autoagent.documents.sheets import CIRCULAR, Place, Sheet, column_of, margin_notes

_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d+)")
_LONG_WHOLE = re.compile(r"-?[1-9]\d{15,}")
_WANTED = [
    "{*}" + name for name in ("row", "dimension", "col", "mergeCell", "hyperlink", "headerFooter")
]
_MAX_COLUMNS = 16_384
_BYTES_A_CELL = 50

Look = tuple[str, Font]
"""A cell's number format and font."""


def excel_sheets(data: bytes, *, whole: bool = False, rounded: bool = False) -> list[Sheet]:
    """With `whole`, a large sheet is read in full if the limits allow it."""
    book = _Workbook(Package(data).main, whole, rounded)
    sheets = list(book.sheets())
    book.compute(data, sheets)
    return sheets


class _Workbook:
    def __init__(self, part: Part, whole: bool, rounded: bool) -> None:
        self._part, self._rounded = part, rounded
        self._largest = limits.MAX_CELLS * _BYTES_A_CELL if whole else limits.LARGE_TABLE_BYTES
        self._from_1904 = attribute(child(part.root, "workbookPr"), "date1904") in ON
        self._strings = SharedStrings(next(part.related("sharedStrings"), None))
        self._looks = _looks(part.related_root("styles"))
        self._cells = 0
        self._formula_looks: dict[formulas.Cell, Look] = {}
        self._stored: dict[formulas.Cell, str] = {}
        self._shared: dict[str, tuple[Place, str]] = {}

    def sheets(self) -> Iterator[Sheet]:
        for entry in every(child(self._part.root, "sheets"), "sheet"):
            sheet = Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible")
            if part := self._part.follow(attribute(entry, "id")):
                self._read(sheet, part)
                sheet.notes += self._notes(part)
            elif attribute(entry, "id"):
                raise ValueError(f'it lacks the sheet "{sheet.name}"')
            yield sheet

    def _read(self, sheet: Sheet, part: Part) -> None:
        size = part.package.member(part.path).file_size
        is_large = size > self._largest
        part.package.count(0 if is_large else size)
        number = declared = rows = 0
        most = self._cells + _MAX_COLUMNS
        with part.package.open(part.path) as file:
            for _, element in etree.iterparse(file, tag=_WANTED, **SAFE):
                if is_large and file.tell() > limits.MAX_UNPACKED_BYTES:
                    part.package.count(file.tell())
                if (name := name_of(element)) == "dimension":
                    declared = _place(element.get("ref", "").rpartition(":")[2])[0]
                elif name != "row":
                    _lay_out(sheet, element, part)
                elif name_of(element.getparent()) == "sheetData":
                    if is_large and (rows == limits.FIRST_ROWS or self._cells > most):
                        with part.package.open(part.path) as again:
                            sheet.full_rows = row_count(again, size, declared)
                        return
                    number, rows = int(element.get("r") or number + 1), rows + 1
                    self._read_row(sheet, number, element)
                    element.clear()

    def _read_row(self, sheet: Sheet, number: int, row: Element) -> None:
        self._count(len(row))
        if row.get("hidden") in ON:
            sheet.hidden_rows.append(number)
        column = 0
        for cell in row:
            column = column_of(cell.get("r", "").rstrip("0123456789")) or column + 1
            if len(cell):
                runs, is_number = self._content(sheet, (number, column), cell)
                if any(text.strip() for text, _ in runs):
                    sheet.put((number, column), runs, is_number=is_number)

    def _content(self, sheet: Sheet, place: Place, cell: Element) -> tuple[list[Run], bool]:
        """With whether it is a number."""
        parts = {name_of(inner): inner for inner in cell}
        look = self._looks.get(cell.get("s") or "0", ("", (PLAIN, "")))
        kind, stored = cell.get("t"), (parts["v"].text or "") if "v" in parts else ""
        if "f" in parts:
            sheet.formulas[place] = self._formula(place, parts["f"])
            if parts["f"].get("t") == "array":
                self._fill(sheet, place, parts["f"].get("ref", ""), look)
        if place in sheet.formulas:
            self._formula_looks[sheet.name, *place] = look
            if stored or (kind == "str" and "v" in parts):
                self._stored[sheet.name, *place] = stored
        if "is" in parts:
            return list(rich_runs(parts["is"], look[1])), False
        if not stored.strip():
            return [], False
        if kind == "s":
            return self._strings.runs(int(stored), look[1]), False
        if kind == "e":
            sheet.errors[place] = stored
        elif kind == "b":
            return self._shown(stored in ON, look), False
        elif kind == "d":
            return self._shown(
                re.sub(r"T00:00:00[.0]*Z?$", "", stored).replace("T", " "), look
            ), True
        elif kind != "str":
            if _LONG_WHOLE.fullmatch(
                stored
            ):  # Such as an account's number: a float would round it.
                return self._shown(stored, look), True
            with suppress(ValueError):
                return self._shown(float(stored), look), True
        return self._shown(unescaped(stored), look), False

    def _fill(self, sheet: Sheet, first: Place, reference: str, look: Look) -> None:
        """An array formula is stored in its first cell, and gives all of them their values."""
        last = _place(reference.rpartition(":")[2])
        rows, columns = (range(start, end + 1) for start, end in zip(first, last, strict=True))
        self._count(len(rows) * len(columns))
        for place in product(rows, columns):
            sheet.formulas[place] = sheet.formulas[first]
            self._formula_looks[sheet.name, *place] = look

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > limits.MAX_CELLS:
            raise limits.past_limit(limits.MAX_CELLS, "cells")

    def _formula(self, place: Place, element: Element) -> str:
        text = f"={element.text or ''}"
        if element.get("t") != "shared":
            return text
        if element.text:
            self._shared[element.get("si")] = (place, text)
            return text
        (row, column), text = self._shared.get(element.get("si"), (place, text))
        return copied(text, place[0] - row, place[1] - column)

    def _shown(self, value: formulas.Value, look: Look) -> list[Run]:
        code, (style, _) = look
        if isinstance(value, bool):
            text = str(value).upper()
        elif isinstance(value, float):
            text = number_text(value, code, from_1904=self._from_1904, rounded=self._rounded)
        else:
            text = value or ""
        return [(text, style)]

    def _notes(self, part: Part) -> Iterator[str]:
        people = {
            person.get("id"): person.get("displayName", "")
            for person in every(self._part.related_root("person"), "person")
        }
        threads = list(every(part.related_root("threadedComment"), "threadedComment"))
        for note in threads:
            author = people.get(note.get("personId"), "")
            yield comment(author, text_in(child(note, "text")), note.get("ref"))
        old = part.related_root("comments")
        authors = {str(at): text_in(author) for at, author in enumerate(every(old, "author"))}
        threaded = {note.get("ref") for note in threads}
        for note in every(old, "comment"):
            if note.get("ref") not in threaded:
                text = marked(rich_runs(child(note, "text")))
                yield comment(authors.get(note.get("authorId"), "").strip(), text, note.get("ref"))
        for drawing in part.related("drawing"):
            yield from (line.strip() for line in shape_lines(drawing.root, drawing))
        yield from (aside("Pivot table") for _ in part.related("pivotTable"))

    def compute(self, data: bytes, sheets: list[Sheet]) -> None:
        """Fill in the values that are not stored. A stored one stands, unless it is circular."""
        asked = {(s.name, *place): text for s in sheets for place, text in s.formulas.items()}
        if not asked:
            return
        # XlsxWriter, which pandas uses, stores 0 for every formula and asks for a recalculation.
        is_stale = attribute(child(self._part.root, "calcPr"), "fullCalcOnLoad") in ON
        stored = {cell for cell, text in self._stored.items() if not (is_stale and text == "0")}
        values, why = {}, "they need another file, or a function or name that is not known here"
        if any(sheet.full_rows for sheet in sheets):
            why = "the workbook is too large"
        else:
            try:
                names = {name.get("name", "") for name in every(self._part.root, "definedName")}
                values = formulas.compute(data, asked, names)
            except formulas.NotComputedError as error:
                why = str(error)
        for sheet in sheets:
            computed = left = 0
            for place, formula in sheet.formulas.items():
                cell = (sheet.name, *place)
                if values.get(cell) == CIRCULAR or formulas.sums_itself(place, formula):
                    sheet.errors[place] = values[cell] = CIRCULAR
                if cell in stored:
                    continue
                sheet.stored.pop(place, None)
                if cell not in values:
                    sheet.cells[place], left = formula, left + 1
                    continue
                runs = self._shown(values[cell], self._formula_looks[cell])
                sheet.put(place, runs, is_number=isinstance(values[cell], float))
                computed += 1
                if values[cell] in formulas.ERRORS:
                    sheet.errors[place] = str(values[cell])
                elif name := formulas.lacks_prefix(formula):
                    sheet.errors[place] = (
                        f"Excel will show #NAME? unless {name} is written _xlfn.{name}"
                    )
            if computed:
                spills = any(formulas.spills(text[1:]) for text in sheet.formulas.values())
                rest = " Of one that spills into other cells, later values may be missing." * spills
                sheet.notes.append(f"[Computed here: {count_of(computed, 'formula')}.{rest}]")
            if left:
                counted = count_of(left, "formula")
                sheet.notes.append(f"[Not computed: {counted} with no stored value; {why}.]")


def _looks(styles: Element) -> dict[str, Look]:
    codes = format_codes(styles)
    fonts = dict(enumerate(map(font_of, every(child(styles, "fonts"), "font"))))
    return {
        str(at): (
            codes.get(int(look.get("numFmtId") or 0), ""),
            fonts.get(int(look.get("fontId") or 0), (PLAIN, "")),
        )
        for at, look in enumerate(every(child(styles, "cellXfs"), "xf"))
    }


def _place(reference: str) -> Place:
    found = _ADDRESS.match(reference)
    return (int(found[2]), column_of(found[1])) if found else (0, 0)


def _lay_out(sheet: Sheet, element: Element, part: Part) -> None:
    match name_of(element):
        case "col" if element.get("hidden") in ON:
            last = min(int(element.get("max")), _MAX_COLUMNS)
            sheet.hidden_columns += range(max(int(element.get("min")), 1), last + 1)
        case "mergeCell":
            sheet.merged.append(element.get("ref", ""))
        case "headerFooter" if name_of(element.getparent()) != "customSheetView":
            switches = {"even": "differentOddEven", "first": "differentFirst"}
            for margin in element:
                pages, kind = name_of(margin)[:-6], name_of(margin)[-6:]
                if pages not in switches or element.get(switches[pages]) in ON:
                    sheet.margins += margin_notes(kind, unescaped(margin.text or ""))
        case "hyperlink" if link := part.address(element):
            link += f"#{element.get('location')}" if element.get("location") else ""
            place = _place(element.get("ref", ""))
            sheet.stored.setdefault(place, sheet.cells.get(place, ""))
            sheet.cells[place] = marked([(sheet.cells.get(place, link), Style(link=link))])
