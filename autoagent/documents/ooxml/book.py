"""A workbook's sheets, cells, formulas, names and tables, as XML that can be changed."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.core.text import listed
from autoagent.documents.excel_parts import unescaped
from autoagent.documents.markup import ON, Element, attribute, child, every
from autoagent.documents.ooxml.draft import Draft, drop, make
from autoagent.documents.ooxml.references import Area, Word, area_of, copied
from autoagent.documents.package import Part
from autoagent.documents.sheets import Place, address, column_of

_TABLE_PART = re.compile(r"\[@?((?:'.|[^\[\]'])+)\]")
_CHUNK_BYTES = 1 << 20
Cell = tuple[str, int, int]


class Error(NamedTuple):
    """A value such as #DIV/0!, which is not that text."""

    code: str


Stored = str | float | bool | Error | None


class CellFormula(NamedTuple):
    text: str
    element: Element
    area: Area
    """The cells that it gives a value, which are several for an array formula."""

    @property
    def kind(self) -> str:
        return str(self.element.get("t", "normal"))

    @property
    def is_left_to_excel(self) -> bool:
        """It has no value and asks to be calculated. Excel itself saves no such formula."""
        cell = self.element.getparent()
        has_value = cell.findtext("{*}v") or cell.get("t") == "str"
        return self.element.get("ca") in ON and not has_value

    def leave_to_excel(self) -> None:
        """The mark is in the file, so that it holds for later edits and later runs."""
        self.element.set("ca", "1")


@dataclass(frozen=True)
class Table:
    sheet: str
    root: Element

    @property
    def name(self) -> str:
        return str(self.root.get("displayName") or self.root.get("name", ""))

    @property
    def area(self) -> Area:
        return area_of(self.root.get("ref"))

    @property
    def body(self) -> Area:
        """Without its header and its totals."""
        area, get = self.area, self.root.get
        top, bottom = int(get("headerRowCount", 1)), int(get("totalsRowCount", 0))
        return area._replace(top=area.top + top, bottom=area.bottom - bottom)

    @property
    def columns(self) -> list[Element]:
        return list(every(self.root, "tableColumn"))

    def part(self, selection: str, row: int) -> Area | None:
        """What `[[#Totals],[Price]]` or the like means in a formula on that row."""
        area, body, parts = self.area, self.body, _TABLE_PART.findall(selection.casefold())
        bands = {
            "#all": (area.top, area.bottom),
            "#data": (body.top, body.bottom),
            "#headers": (area.top, body.top - 1),
            "#totals": (body.bottom + 1, area.bottom),
            "#this row": (row, row),
        }
        usual = bands["#this row" if selection.startswith("[@") else "#data"]
        tops, bottoms = zip(*([bands[p] for p in parts if p in bands] or [usual]), strict=True)
        names = (unescaped(column.get("name", "")).casefold() for column in self.columns)
        numbers = {name: at for at, name in enumerate(names, area.left)}
        columns = [numbers.get(re.sub("'(.)", r"\1", p), 0) for p in parts if p not in bands]
        columns = columns or [area.left, area.right]
        found = Area(min(tops), min(columns), max(bottoms), max(columns))
        return found if found.left and found.top <= found.bottom else None


def place_of(cell: Element) -> Place:
    name = cell.get("r")
    column = name.rstrip("0123456789")
    return int(name[len(column) :]), column_of(column)


class Worksheet:
    def __init__(self, draft: Draft, entry: Element, part: Part) -> None:
        self._draft, self.part = draft, part
        self.name, self.id = str(entry.get("name", "")), entry.get("sheetId")
        self._cells: dict[int, dict[int, Element]] = {}

    @cached_property
    def grid(self) -> Element:
        """Its `sheetData`, in which every row and cell has its address."""
        if (grid := child(self.part.root, "sheetData")) is None:
            raise ValueError(f'the sheet "{self.name}" has no cells')
        if grid.xpath("boolean(*[not(@r)] | */*[not(@r)])"):
            number = 0
            for row in grid.iterchildren("{*}row"):
                number, column = int(row.get("r") or number + 1), 0
                row.set("r", str(number))
                for cell in row.iterchildren("{*}c"):
                    column = place_of(cell)[1] if cell.get("r") else column + 1
                    cell.set("r", address((number, column)))
            self._draft.settle(self.part.path)
        return grid

    @cached_property
    def rows(self) -> dict[int, Element]:
        return {int(row.get("r")): row for row in self.grid.iterchildren("{*}row")}

    @cached_property
    def tables(self) -> list[Table]:
        return [Table(self.name, part.root) for part in self.part.related("table")]

    @property
    def is_empty(self) -> bool:
        return self.grid.find("*/*/*") is None and not any(self.part.related("drawing"))

    def rows_have_moved(self) -> None:
        self._cells.clear()
        vars(self).pop("rows", None)

    def cells_in(self, row: int) -> dict[int, Element]:
        if row not in self._cells:
            cells = self.rows[row].iterchildren("{*}c") if row in self.rows else ()
            self._cells[row] = {place_of(cell)[1]: cell for cell in cells}
        return self._cells[row]

    def find(self, place: Place) -> Element:
        return self.cells_in(place[0]).get(place[1])

    def add_row(self, number: int, row: Element) -> None:
        row.set("r", str(number))
        _put(self.grid, self.rows, number, row)

    def cell(self, place: Place) -> Element:
        """It is made if need be, with the look of its row or column."""
        if (cell := self.find(place)) is not None:
            return cell
        number, column = place
        if number not in self.rows:
            self.add_row(number, make(self.grid, "row"))
        row, cell = self.rows[number], make(self.grid, "c", r=address(place))
        row.attrib.pop("spans", None)
        spans = every(child(self.part.root, "cols"), "col")
        looks = (c.get("style") for c in spans if int(c.get("min")) <= column <= int(c.get("max")))
        if look := row.get("s") if row.get("customFormat") in ON else next(looks, None):
            cell.set("s", look)
        _put(row, self.cells_in(number), column, cell)
        return cell

    @cached_property
    def _may_have_formulas(self) -> bool:
        """Far quicker than parsing a large sheet of plain data."""
        with self._draft.open(self.part.path) as file:
            last = b""
            while chunk := file.read(_CHUNK_BYTES):
                if any(sign in last + chunk for sign in (b"</f>", b":f>", b"dataTable", b"\0")):
                    return True
                last = chunk[-10:]
        return False

    def formulas(self) -> dict[Place, CellFormula]:
        """One that cells share is given as it reads in each."""
        if "grid" not in vars(self) and not self._may_have_formulas:
            return {}
        elements = [(place_of(f.getparent()), f) for f in self.grid.iterfind("*/*/{*}f")]
        shared = {f.get("si"): (at, f.text) for at, f in elements if f.text and f.get("si")}
        found = {}
        for place, element in elements:
            text, kind = element.text or "", element.get("t")
            if kind == "shared" and not text and element.get("si") in shared:
                (row, column), first = shared[element.get("si")]
                text = copied(first, place[0] - row, place[1] - column)
            is_range = kind in ("array", "dataTable") and element.get("ref")
            area = area_of(element.get("ref")) if is_range else Area(*place, *place)
            if text or kind == "dataTable":
                found[place] = CellFormula(text, element, area)
        return found


def unshare(formula: CellFormula) -> None:
    if formula.kind == "shared":
        formula.element.text = formula.text
        for name in ("t", "si", "ref"):
            formula.element.attrib.pop(name, None)


def _put(parent: Element, known: dict[int, Element], number: int, element: Element) -> None:
    """Excel takes rows and cells only in their order."""
    before = number - 1 if number - 1 in known else max((n for n in known if n < number), default=0)
    if before:
        known[before].addnext(element)
    else:
        parent.insert(0, element)
    known[number] = element


class Book:
    def __init__(self, data: bytes) -> None:
        self.draft = Draft(data)
        self.part = self.draft.main
        if (entries := child(self.part.root, "sheets")) is None:
            raise ValueError("it is no workbook")
        self.entries = list(every(entries, "sheet"))
        """Those of chart sheets too."""
        grids = {part.path for part in self.part.related("worksheet")}
        parts = ((entry, self.part.follow(attribute(entry, "id"))) for entry in self.entries)
        sheets = (
            Worksheet(self.draft, e, part) for e, part in parts if part and part.path in grids
        )
        self.sheets = {sheet.name: sheet for sheet in sheets}
        self.is_from_1904 = attribute(child(self.part.root, "workbookPr"), "date1904") in ON

    def sheet(self, name: str) -> Worksheet:
        """With no name, the only one that is shown and not empty."""
        if name:
            alike = [n for n in self.sheets if n.strip().casefold() == name.strip().casefold()]
            found = [name] if name in self.sheets else alike
        else:
            shown = {e.get("name") for e in self.entries if e.get("state", "visible") == "visible"}
            found = [n for n in self.sheets if n in shown]
            if len(found) > 1:
                found = [n for n in found if not self.sheets[n].is_empty]
        if len(found) == 1:
            return self.sheets[found[0]]
        problem = f'There is no sheet "{name}".' if name else "Say which sheet."
        raise CommandError(f"{problem} The workbook has: {listed(list(self.sheets), 30)}.")

    def sheets_in(self, prefix: str) -> list[str]:
        """Those that a reference means by `Name` or `First:Last`."""
        names, order = list(self.sheets), [name.casefold() for name in self.sheets]
        ends = [order.index(end) for end in prefix.casefold().split(":") if end in order]
        return names[min(ends) : max(ends) + 1] if ends else []

    def names(self) -> Iterator[tuple[str, Element]]:
        """The defined names, each after the sheet that it is for, if it is for one."""
        sheets = {str(at): entry.get("name", "") for at, entry in enumerate(self.entries)}
        for name in every(self.part.root, "definedName"):
            yield sheets.get(name.get("localSheetId"), ""), name

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {t.name.upper(): t for sheet in self.sheets.values() for t in sheet.tables}

    @cached_property
    def _definitions(self) -> dict[tuple[str, str], Element]:
        return {(sheet.casefold(), e.get("name", "").upper()): e for sheet, e in self.names()}

    @property
    def has_words(self) -> bool:
        """It has names or tables of its own."""
        return bool(self._definitions or self.tables)

    def definition(self, word: Word, sheet: str) -> str:
        """What a defined name stands for on that sheet. Empty for any other word."""
        for scope in ((word.sheet or sheet).casefold(), ""):
            if (found := self._definitions.get((scope, word.name))) is not None:
                return "" if word.sheet.startswith("[") else found.text or ""
        return ""

    def table(self, word: Word, cell: Cell) -> Table | None:
        """Within a table, its name may be left out."""
        if word.name:
            return None if word.rest == "(" or word.sheet else self.tables.get(word.name)
        around = (t for t in self.tables.values() if t.sheet == cell[0] and t.area.holds(cell[1:]))
        return next(around, None)

    def formulas(self) -> dict[Cell, CellFormula]:
        return {
            (name, *place): formula
            for name, sheet in self.sheets.items()
            for place, formula in sheet.formulas().items()
        }

    @cached_property
    def _strings(self) -> list[Element]:
        return list(every(self.part.related_root("sharedStrings"), "si"))

    def stored(self, cell: Element) -> Stored:
        if cell is None:
            return None
        kind, holder = cell.get("t"), cell.find("{*}v")
        if kind == "inlineStr" and (inline := child(cell, "is")) is not None:
            return _text(inline)
        if holder is None or not ((text := holder.text or "").strip() or kind == "str"):
            return None
        if kind == "s":
            return _text(self._strings[int(text)])
        if kind in ("b", "e"):
            return text in ON if kind == "b" else Error(text)
        with suppress(ValueError):
            return float(text) if kind in (None, "n") else unescaped(text)
        return text

    def mend_chain(self, sheet: Worksheet, where: Callable[[Place], Place | None]) -> None:
        """Excel calls a file damaged if its order of calculation names a cell with no formula."""
        for part in self.part.related("calcChain"):
            owner = written = None
            for entry in list(every(part.root, "c")):
                owner = entry.get("i") or owner  # Without one, it is that of the entry before.
                if owner == sheet.id:
                    if not (place := where(place_of(entry))):
                        drop(entry)
                        continue
                    entry.set("r", address(place))
                if owner != written:
                    entry.set("i", written := owner)
            if child(part.root, "c") is None:
                self.draft.remove(part, self.part)


def _text(holder: Element) -> str:
    pieces = (t for t in every(holder, "t") if not t.getparent().tag.endswith("}rPh"))
    return unescaped("".join(piece.text or "" for piece in pieces))
