"""Moving a sheet's rows, and with them all that refers to a cell or sits on one."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape, unescape

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.documents.markup import Element, child, every, name_of
from autoagent.documents.ooxml.book import Book, Worksheet, place_of, unshare
from autoagent.documents.ooxml.draft import drop
from autoagent.documents.ooxml.references import (
    MAX_ROWS,
    Corners,
    Reference,
    area_of,
    copied,
    corners_of,
    rewritten,
    text_of,
)
from autoagent.documents.package import Part
from autoagent.documents.sheets import address

# What applies to some cells, and so to new rows under them, and goes when they do.
_COVERING = (
    *("conditionalFormatting", "dataValidation", "ignoredError", "protectedRange"),
    *("autoFilter", "sortState", "sortCondition"),
)
_ATTACHED = ("mergeCell", "hyperlink", "sparkline", "cellWatch", "inputCells")
_FORMULAS = ("f", "formula", "formula1", "formula2", "calculatedColumnFormula", "totalsRowFormula")
_FORMULA_ATTRIBUTES = (
    *("location", "linkedCell", "listFillRange", "textlink"),
    *("fmlaLink", "fmlaRange", "fmlaGroup", "fmlaTxbx"),
)
_LISTS = (
    *("mergeCells", "hyperlinks", "dataValidations", "conditionalFormattings", "ignoredErrors"),
    *("protectedRanges", "sparklines", "sparklineGroup", "sparklineGroups", "ext", "extLst"),
    *("cellWatches", "scenario", "scenarios"),
)
_SHAPE = re.compile(r"<(\w+):shape\b.*?</\1:shape>", re.S)
_IN_SHAPE = re.compile(r"(<\w+:(Row|Anchor|Fmla[A-Za-z]+)>)([^<]*)")
_SPELT_OUT = re.compile(r'INDIRECT\([^)]*"[^"]*[A-Z]\$?\d', re.I)


@dataclass(frozen=True)
class Shift:
    deleted: Sequence[int] = ()
    """In rising order."""
    after: int = 0
    count: int = 0

    def start(self, row: int) -> int:
        """Where that row will be, or else the next one that stays."""
        return row - bisect_left(self.deleted, row) + self.count * (row > self.after)

    def end(self, row: int, *, grows: bool = False) -> int:
        has_new = row > self.after or (grows and row == self.after)
        return row - bisect_right(self.deleted, row) + self.count * has_new

    def row(self, row: int) -> int | None:
        return moved if (moved := self.start(row)) == self.end(row) else None

    def corners(self, corners: Corners, *, grows: bool) -> Corners:
        """Empty if all its rows go."""
        first, last = corners[0], corners[-1]
        if not first.row:
            return corners
        if first.row > last.row:
            first, last = first._replace(row=last.row), last._replace(row=first.row)
        top, bottom = self.start(first.row), min(self.end(last.row, grows=grows), MAX_ROWS)
        bottom = MAX_ROWS if last.row == MAX_ROWS else bottom
        moved = (first._replace(row=top), last._replace(row=bottom))
        return () if bottom < top else moved[: 1 if len(corners) == 1 and top == bottom else 2]


class _LostError(CommandError):
    pass


def shift_rows(book: Book, sheet: Worksheet, shift: Shift) -> None:
    _Shifter(book, sheet, shift).run()


class _Shifter:
    def __init__(self, book: Book, sheet: Worksheet, shift: Shift) -> None:
        self._book, self._sheet, self._shift = book, sheet, shift
        self._moves_cells = any(shift.row(n) != n for n, row in sheet.rows.items() if len(row))

    def run(self) -> None:
        book, own = self._book, self._sheet
        for sheet in book.sheets.values():
            self._follow_cells(sheet)
            for part in [e for e in sheet.part.root if e is not sheet.grid]:
                self._follow_rules(part, sheet.name)
            for table in sheet.tables:
                self._follow_formulas(table.root, sheet.name, f"The table {table.name}")
            for control in sheet.part.related("ctrlProp"):
                self._follow_formulas(control.root, sheet.name, "A control")
            for shapes in sheet.part.related("vmlDrawing"):
                self._follow_old_shapes(shapes, sheet.name)
        for owner in [*(s.part for s in book.sheets.values()), *book.part.related("chartsheet")]:
            for drawing in owner.related("drawing"):
                home = own.name if owner is own.part else ""
                for part in (drawing, *drawing.related("chart"), *drawing.related("chartEx")):
                    self._follow_formulas(part.root, home, "A chart or a shape")
        for _, name in book.names():
            name.text = self._formula(name.text or "", "", f"The name {name.get('name')}") or None
        self._move_tables()
        self._move_attachments()
        self._move_grid()

    def _formula(self, text: str, home: str, what: str, row: int = 0) -> str:
        """`home` is the sheet that it is on, and `row` its row there."""
        name = self._sheet.name.casefold()

        def moved(reference: Reference) -> Corners:
            corners, meant = reference.corners, (reference.sheet or home).casefold()
            first, last = corners[0], corners[-1]
            # A running total ends on its own row, and a sum across a row is not about a column.
            is_running = home == self._sheet.name and last.row == row and not last.is_row_fixed
            is_tall = first.row != last.row or (len(corners) > 1 and first.column == last.column)
            new = self._shift.corners(corners, grows=is_tall and not is_running)
            if meant != name:
                if new != corners and self._sheet.name in self._book.sheets_in(meant):
                    raise CommandError(f"{what} reads the same cells of several sheets.")
                return corners
            if not new:
                raise _LostError(
                    f"{what} refers to {text_of(corners)}, which would be deleted "
                    f"({one_line(text, 80)}). Change that first, or empty the cells instead."
                )
            return new

        is_here = home == self._sheet.name or name in text.casefold()
        if is_here and self._moves_cells and _SPELT_OUT.search(text):
            raise CommandError(f"{what} has an address as text in INDIRECT, which cannot follow.")
        return rewritten(text, moved) if is_here or "!" in text else text

    def _follow_cells(self, sheet: Worksheet) -> None:
        shift, is_own = self._shift, sheet is self._sheet
        formulas, texts, broken = sheet.formulas(), {}, set()
        for place, formula in formulas.items():
            what, (top, _, bottom, _) = f"{sheet.name}!{address(place)}", formula.area
            if is_own and formula.kind == "dataTable" and self._moves_cells:
                raise CommandError(f"{what} holds a what-if table, which cannot follow.")
            if is_own and shift.end(bottom) - shift.start(top) not in (-1, bottom - top):
                raise CommandError(f"{what} holds an array formula, which would be cut.")
            is_gone = is_own and not shift.row(place[0])
            text = formula.text
            texts[place] = text if is_gone else self._formula(text, sheet.name, what, place[0])
            if texts[place] != text or (is_own and shift.row(place[0]) != place[0]):
                broken.add(formula.element.get("si"))
        for place, formula in formulas.items():
            if formula.element.get("si") in broken:
                unshare(formula)
            if texts[place] != formula.text:
                formula.element.text = texts[place]
            if is_own and formula.kind == "array":
                self._move(formula.element, "ref", grows=False)

    def _follow_formulas(self, root: Element, home: str, what: str) -> None:
        for element in root.iter("{*}*"):
            name = name_of(element)
            if name in _FORMULAS and (old := element.text):
                element.text = self._formula(old, home, what)
                if element.text != old and name_of(holder := element.getparent()).endswith("Ref"):
                    # A chart's copy of the cells. Whatever opens it makes a new one.
                    for cache in [e for e in holder if name_of(e).endswith("Cache")]:
                        holder.remove(cache)
            for key in ("val",) if name == "cfvo" else _FORMULA_ATTRIBUTES:
                if old := element.get(key):
                    try:
                        element.set(key, self._formula(old, home, what))
                    except _LostError:
                        if key != "location":  # Excel too lets a link lead to the next row.
                            raise

    def _follow_rules(self, root: Element, home: str) -> None:
        """What a sheet holds beside its cells."""
        if not isinstance(root.tag, str):
            return
        is_own = home == self._sheet.name
        for rule in list(every(root, *_COVERING, *_ATTACHED)) if is_own else ():
            self._move_rule(rule)
        if root.getparent() is not None:
            self._follow_formulas(root, home, f'A rule or a control of the sheet "{home}"')

    def _move_rule(self, rule: Element) -> None:
        key = next((key for key in ("sqref", "ref", "r") if rule.get(key)), None)
        if key is None and child(rule, "sqref") is None:
            return None
        old = rule.get(key) if key else child(rule, "sqref").text
        new = self._moved(old, grows=name_of(rule) in _COVERING)
        if not new or (name_of(rule) == "mergeCell" and area_of(new).size == 1):
            return _remove(rule)
        # Its formulas are written for its first row, which may be about to go.
        top = kept = min(area_of(each).top for each in old.split())
        while not self._shift.row(kept):
            kept += 1
        for formula in every(rule, *_FORMULAS) if kept != top else ():
            formula.text = formula.text and copied(formula.text, kept - top)
        if key:
            rule.set(key, new)
        else:
            child(rule, "sqref").text = new
        return None

    def _moved(self, areas: str, *, grows: bool) -> str:
        found = filter(None, map(corners_of, areas.split()))
        return " ".join(filter(None, (text_of(self._shift.corners(c, grows=grows)) for c in found)))

    def _move(self, element: Element, key: str, *, grows: bool) -> bool:
        """Returns whether any of its rows stay."""
        if moved := self._moved(element.get(key, ""), grows=grows):
            element.set(key, moved)
        return bool(moved)

    def _move_tables(self) -> None:
        shift, sheet = self._shift, self._sheet
        for table in sheet.tables:
            area, body = table.area, table.body
            edges = [*range(area.top, body.top), *range(body.bottom + 1, area.bottom + 1)]
            if not all(map(shift.row, edges)) or shift.end(body.bottom) < shift.start(body.top):
                raise CommandError(
                    f"The table {table.name} must keep its header, its totals and one row. "
                    "Empty the cells instead."
                )
            self._move(table.root, "ref", grows=area.bottom == body.bottom)
            for rule in list(every(table.root, *_COVERING)):
                self._move_rule(rule)
        for pivot in sheet.part.related("pivotTable"):
            area = area_of((location := child(pivot.root, "location")).get("ref"))
            if shift.end(area.bottom) - shift.start(area.top) != area.bottom - area.top:
                raise CommandError(f"The pivot table in {location.get('ref')} would be cut.")
            self._move(location, "ref", grows=False)
        for cache in self._book.part.related("pivotCacheDefinition"):
            for source in every(cache.root, "worksheetSource", "rangeSet"):
                is_elsewhere = any(key.endswith("}id") for key in source.attrib)
                is_here = source.get("sheet") == sheet.name and not is_elsewhere
                if is_here and source.get("ref") and not self._move(source, "ref", grows=True):
                    raise CommandError("A pivot table would lose all the rows that it sums up.")

    def _move_attachments(self) -> None:
        shift, part = self._shift, self._sheet.part
        for notes in (*part.related("comments"), *part.related("threadedComment")):
            for note in list(every(notes.root, "comment", "threadedComment")):
                if not self._move(note, "ref", grows=False):
                    drop(note)
        for mark in every(child(part.root, "rowBreaks"), "brk"):
            mark.set("id", str(shift.end(int(mark.get("id", 0)))))
        for start in self._anchors():
            # Rows are counted from 0 here. A picture keeps its size.
            top = int(child(start, "row").text) + 1
            for row in (child(start, "row"), child(start.getparent(), "to", "row")):
                if row is not None:
                    row.text = str(int(row.text) + shift.start(top) - top)

    def _anchors(self) -> Iterator[Element]:
        part = self._sheet.part
        for root in (part.root, *(drawing.root for drawing in part.related("drawing"))):
            for start in every(root, "from"):
                if (
                    child(start, "row") is not None
                    and start.getparent().get("editAs") != "absolute"
                ):
                    yield start

    def _follow_old_shapes(self, part: Part, home: str) -> None:
        """The boxes of comments, and controls. Excel does not keep this part well-formed."""
        shift, is_own = self._shift, home == self._sheet.name

        def field(found: re.Match[str], delta: int | None) -> str:
            text = found[3]
            if found[2].startswith("Fmla"):
                old = unescape(text)
                new = self._formula(old, home, "A control")
                text = text if new == old else escape(new, quote=False)
            elif is_own and found[2] == "Row":
                text = str(shift.start(int(text) + 1) - 1)
            elif is_own and len(numbers := [int(n) for n in re.findall(r"\d+", text)]) == 8:
                down = shift.start(numbers[2] + 1) - numbers[2] - 1 if delta is None else delta
                numbers[2], numbers[6] = max(numbers[2] + down, 0), max(numbers[6] + down, 0)
                text = ", ".join(map(str, numbers)) if down else text
            return found[1] + text

        def shape(found: re.Match[str]) -> str:
            rows = [int(f[3]) + 1 for f in _IN_SHAPE.finditer(found[0]) if f[2] == "Row"]
            if is_own and rows and not shift.row(rows[0]):
                return ""
            delta = shift.start(rows[0]) - rows[0] if rows else None
            return _IN_SHAPE.sub(partial(field, delta=delta), found[0])

        draft = self._book.draft
        text = _SHAPE.sub(shape, draft.read(part.path).decode(errors="surrogateescape"))
        draft.replace(part.path, text.encode(errors="surrogateescape"))

    def _move_grid(self) -> None:
        shift, sheet = self._shift, self._sheet
        for number, row in sheet.rows.items():
            if not (moved := shift.row(number)) or (moved > MAX_ROWS and not len(row)):
                drop(row)
            elif moved > MAX_ROWS:
                raise CommandError(f"A sheet holds at most {MAX_ROWS:,} rows.")
            elif moved != number:
                row.set("r", str(moved))
                for cell in row.iterchildren("{*}c"):
                    cell.set("r", address((moved, place_of(cell)[1])))
        sheet.rows_have_moved()
        if (dimension := child(sheet.part.root, "dimension")) is not None:
            self._move(dimension, "ref", grows=True)
        self._book.mend_chain(sheet, lambda at: (n, at[1]) if (n := shift.row(at[0])) else None)


def _remove(element: Element) -> None:
    """With the lists around it that it leaves empty, which Excel would not accept."""
    parent = element.getparent()
    parent.remove(element)
    if parent.get("count"):
        parent.set("count", str(len(parent)))
    if name_of(parent) in _LISTS and (not len(parent) or name_of(element) == "sparklines"):
        _remove(parent)
