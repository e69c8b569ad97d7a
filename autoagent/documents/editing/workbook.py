"""Changing a workbook's cells and rows. Rows and columns are counted from 1.

The formulas that depend on a change get their new values. `sheet` may be empty if there is one.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial

from autoagent.core.errors import CommandError
from autoagent.documents.editing.cells import Writer, escaped, store
from autoagent.documents.editing.recalculation import (
    forget_values,
    misread_in,
    misread_now,
    recalculate,
)
from autoagent.documents.editing.row_shift import Shift, shift_rows
from autoagent.documents.editing.values import CellValue, Formula
from autoagent.documents.excel_parts import unescaped
from autoagent.documents.markup import Element, child, every
from autoagent.documents.ooxml.book import Book, Cell, Table, Worksheet, place_of, unshare
from autoagent.documents.ooxml.draft import drop, make
from autoagent.documents.ooxml.references import (
    MAX_COLUMNS,
    MAX_ROWS,
    Reference,
    Word,
    area_of,
    copied,
    reworded,
    tokens_in,
)
from autoagent.documents.sheets import Place, address

__all__ = ["CellValue", "Formula", "with_cells", "with_rows"]


def with_cells(data: bytes, sheet: str, cells: Mapping[tuple[int, int], CellValue]) -> bytes:
    book = Book(data)
    recalculate(book, set_cells(book, book.sheet(sheet), cells), misread_in(data))
    return book.draft.saved()


def with_rows(
    data: bytes,
    sheet: str,
    *,
    deleted: Sequence[int] = (),
    inserted_after: int = 0,
    rows: Sequence[Mapping[int, CellValue]] = (),
) -> bytes:
    """Both `deleted` and `inserted_after` count the rows as they are now.

    New rows take the look of the row above, and its formulas for columns that are not given.
    A range that ends on that row grows to hold them. If anything would lose the cell that it
    refers to, nothing is done.
    """
    book = Book(data)
    own, count = book.sheet(sheet), len(rows)
    _refuse_outside((row, 1) for row in [*deleted, inserted_after + 1])
    misread = misread_now(book)
    if rows:
        shift_rows(book, own, Shift(after=inserted_after, count=count))
        _add_rows(own, inserted_after, count)
        new = enumerate(rows, inserted_after + 1)
        set_cells(book, own, {(n, column): v for n, row in new for column, v in row.items()})
    gone = sorted({row + count * (row > inserted_after) for row in deleted})
    touched = [*gone, *range(inserted_after + 1, inserted_after + count + 1)]
    last_cells = (row[-1] for row in own.rows.values() if len(row) and row[-1].get("r"))
    columns = range(1, max((place_of(cell)[1] for cell in last_cells), default=1) + 1)
    forget_values(book, {(own.name, row, column) for row in touched for column in columns})
    if gone:
        shift_rows(book, own, Shift(deleted=gone))
    recalculate(book, set(), misread)
    return book.draft.saved()


def set_cells(book: Book, sheet: Worksheet, cells: Mapping[Place, CellValue]) -> set[Cell]:
    """Returns the cells whose content is now another."""
    _refuse_outside(cells)
    for merge in every(child(sheet.part.root, "mergeCells"), "mergeCell"):
        area = area_of(merge.get("ref"))
        for place in cells if len(cells) < area.size else area.places():
            if area.holds(place) and place != area[:2] and cells.get(place) not in (None, ""):
                raise CommandError(
                    f"{address(place)} is hidden in the merged cells {merge.get('ref')}. "
                    f"Set {address(area[:2])}."
                )
    for pivot in sheet.part.related("pivotTable"):
        area = area_of(child(pivot.root, "location").get("ref"))
        if inside := next(filter(area.holds, cells), None):
            raise CommandError(
                f"{address(inside)} is filled by a pivot table. Change the rows that it sums up."
            )
    formulas = sheet.formulas()
    groups = {f.element.get("si") for at, f in formulas.items() if at in cells and f.element.text}
    for formula in formulas.values():
        if formula.area.size > 1 and (inside := next(filter(formula.area.holds, cells), None)):
            where = formula.element.get("ref")
            raise CommandError(f"{address(inside)} is part of one array formula, in {where}.")
        if formula.element.get("si") in groups:  # The others read theirs from that cell.
            unshare(formula)
    writer, changed = Writer(book, sheet), set()
    for place in sorted(cells):
        old = book.stored(sheet.find(place))
        writer.write(place, cells[place])
        new = book.stored(sheet.find(place))
        is_formula = place in formulas or isinstance(cells[place], Formula)
        if is_formula or (type(old), old) != (type(new), new):
            changed.add((sheet.name, *place))
    if lost := cells.keys() & formulas.keys():
        book.mend_chain(sheet, lambda place: None if place in lost else place)
    for table in sheet.tables:
        _follow_edges(book, sheet, table, [at for at in cells if (sheet.name, *at) in changed])
    _widen(sheet, [place for place in cells if sheet.find(place) is not None])
    return changed


def _refuse_outside(places: Iterable[Place]) -> None:
    for row, column in places:
        if not (1 <= row <= MAX_ROWS and 1 <= column <= MAX_COLUMNS):
            raise CommandError(f"A sheet's cells run from A1 to XFD{MAX_ROWS}.")


def _widen(sheet: Worksheet, places: Sequence[Place]) -> None:
    """Some readers go no further than the size that a sheet declares."""
    if (dimension := child(sheet.part.root, "dimension")) is not None and dimension.get("ref"):
        area = area_of(dimension.get("ref"))
        if not all(map(area.holds, places)):
            rows, columns = zip(area[:2], area[2:], *places, strict=True)
            first, last = (min(rows), min(columns)), (max(rows), max(columns))
            dimension.set("ref", f"{address(first)}:{address(last)}")


def _follow_edges(book: Book, sheet: Worksheet, table: Table, places: Sequence[Place]) -> None:
    """A table keeps its own copy of its header and totals, and Excel insists that they agree."""
    area, body, columns = table.area, table.body, table.columns
    for place in (place for place in places if area.holds(place) and not body.holds(place)):
        column, cell = columns[place[1] - area.left], sheet.find(place)
        value, formula = book.stored(cell), child(cell, "f")
        if place[0] < body.top:
            _rename(book, table, column, value if isinstance(value, str) else "")
            continue
        drop(child(column, "totalsRowFormula"))
        for name in ("totalsRowLabel", "totalsRowFunction"):
            column.attrib.pop(name, None)
        if formula is not None:
            column.set("totalsRowFunction", "custom")
            (total := make(column, "totalsRowFormula")).text = formula.text
            column.insert(int(child(column, "calculatedColumnFormula") is not None), total)
        elif value is not None:
            label = value if isinstance(value, str) else str(value).removesuffix(".0")
            store(cell, label, is_result=False)
            column.set("totalsRowLabel", escaped(label))
    names = [column.get("name", "").casefold() for column in columns]
    if places and len(set(names)) < len(names):
        raise CommandError(f"Two columns of the table {table.name} would have one name.")


def _rename(book: Book, table: Table, column: Element, name: str) -> None:
    old = unescaped(column.get("name", ""))
    if not name.strip():
        raise CommandError(f'The header "{old}" of the table {table.name} must be a text.')
    spelt = re.compile(re.escape(f"[{_in_brackets(old)}]"), re.I)

    def renamed(word: Word, text: str, cell: Cell) -> str:
        is_meant = book.table(word, cell) == table
        return spelt.sub(lambda _: f"[{_in_brackets(name)}]", text) if is_meant else text

    holders: list[tuple[Element, Cell]] = [(e, ("", 0, 0)) for _, e in book.names()]
    holders += [(formula.element, cell) for cell, formula in book.formulas().items()]
    for sheet in book.sheets.values():
        rules = every(sheet.part.root, "formula", "formula1", "formula2")
        holders += [(rule, ("", 0, 0)) for rule in rules]
    for other in book.tables.values():
        own = every(other.root, "calculatedColumnFormula", "totalsRowFormula")
        holders += [(each, (other.sheet, other.area.top, other.area.left)) for each in own]
    for holder, cell in holders:
        if holder.text:
            holder.text = reworded(holder.text, partial(renamed, cell=cell))
    column.set("name", escaped(name).replace("\n", "_x000a_"))


def _in_brackets(name: str) -> str:
    return "".join(f"'{sign}" if sign in "[]#'@" else sign for sign in name)


def _add_rows(sheet: Worksheet, after: int, count: int) -> None:
    is_under_header = any(t.area.top == after < t.body.top for t in sheet.tables)
    model = after + count + 1 if is_under_header or not after else after
    if (pattern := sheet.rows.get(model)) is None:
        return
    own = {at[1]: f for at, f in sheet.formulas().items() if at[0] == model and f.area.size == 1}
    filled = {column: f for column, f in own.items() if _is_about_its_row(f.text, model)}
    merges = child(sheet.part.root, "mergeCells")
    spans = [area_of(merge.get("ref")) for merge in every(merges, "mergeCell")]
    for number in range(after + 1, after + count + 1):
        row = deepcopy(pattern)
        for name in ("hidden", "collapsed"):
            row.attrib.pop(name, None)
        for cell in row.iterchildren("{*}c"):
            column, look = place_of(cell)[1], cell.get("s")
            cell.clear()
            cell.attrib.update({"r": address((number, column))} | ({"s": look} if look else {}))
            if formula := filled.get(column):
                array = {"t": "array", "ref": cell.get("r")} if formula.kind == "array" else {}
                cell.append(make(cell, "f", **array))
                cell[0].text = copied(formula.text, number - model)
        sheet.add_row(number, row)
        for span in (span for span in spans if span.top == span.bottom == model):
            where = f"{address((number, span.left))}:{address((number, span.right))}"
            merges.append(make(merges, "mergeCell", ref=where))
            merges.set("count", str(len(merges)))
    sheet.rows_have_moved()


def _is_about_its_row(formula: str, row: int) -> bool:
    """Such a formula belongs to the column. Any other, as `=12*3`, is that row's own entry."""
    return any(
        any(corner.row in (row, row - 1) and not corner.is_row_fixed for corner in token.corners)
        if isinstance(token, Reference)
        else "#this row" in token.rest.lower() or token.name == "ROW"
        for token in tokens_in(formula)
    )
