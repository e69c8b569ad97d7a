"""`set_cells` on a workbook or a CSV file, with an account of what it did."""

from collections.abc import Mapping
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.documents.editing import delimited
from autoagent.documents.editing.cells import Writer
from autoagent.documents.editing.recalculation import misread_in, recalculate
from autoagent.documents.editing.values import CellValue, Formula, Typed
from autoagent.documents.editing.workbook import set_cells
from autoagent.documents.ooxml.book import Book, Cell, Worksheet
from autoagent.documents.ooxml.references import corners_of
from autoagent.documents.sheets import Place, address

Given = str | bool | int | float | None
_MOST_SHOWN = 40


class CellsSet(NamedTuple):
    data: bytes
    changes: list[tuple[str, str, str]]
    """Each cell that was given, with what it held and what it holds."""
    computed: list[tuple[str, str]]
    """The first of the formulas that have a new value."""
    computed_count: int = 0
    unknown: tuple[str, ...] = ()
    """The formulas that are left without a value."""
    has_pivots: bool = False


def in_workbook(data: bytes, sheet: str, cells: Mapping[str, Given]) -> CellsSet:
    book = Book(data)
    wanted: dict[Worksheet, dict[Place, CellValue]] = {}
    for name, given in cells.items():
        own, place = _place(name)
        wanted.setdefault(book.sheet(own or sheet), {})[place] = _value(given)
    changed: set[Cell] = set()
    changes: list[tuple[str, str, str]] = []
    for each, values in wanted.items():
        old = Writer(book, each).contents(values)
        changed |= set_cells(book, each, values)
        new = Writer(book, each).contents(values)
        changes += zip((f"{each.name}!{address(at)}" for at in values), old, new, strict=True)
    result = recalculate(book, changed, misread_in(data))
    writers = {name: Writer(book, each) for name, each in book.sheets.items()}
    computed = [
        (f"{name}!{address((row, column))}", writers[name].shown((row, column)))
        for name, row, column in result.computed[:_MOST_SHOWN]
    ]
    has_pivots = any(book.part.related("pivotCacheDefinition"))
    count, unknown = len(result.computed), tuple(result.unknown)
    return CellsSet(book.draft.saved(), changes, computed, count, unknown, has_pivots)


def in_csv(data: bytes, cells: Mapping[str, Given], encoding: str | None) -> CellsSet:
    values = {_place(name)[1]: given for name, given in cells.items()}
    new = delimited.with_cells(data, "", values, encoding=encoding)
    before, after = (delimited.fields_at(each, values, encoding=encoding) for each in (data, new))
    return CellsSet(new, list(zip(map(address, values), before, after, strict=True)), [])


def _place(name: str) -> tuple[str, Place]:
    sheet, _, cell = name.strip().rpartition("!")
    corners = corners_of(cell)
    if len(corners) != 1 or not (corners[0].row and corners[0].column):
        raise CommandError(
            f'"{one_line(name, 40)}" is not one cell. Give its column\'s letter and its row, as in '
            '{"B2": 5}. A header is a row too.'
        )
    sheet = sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet
    return sheet, corners[0][:2]


def _value(given: Given) -> CellValue:
    if not isinstance(given, str):
        return given
    if given.startswith("'") and (given[1:2] in set("=-+0123456789")):
        return given[1:]
    return Formula(given[1:]) if given.startswith("=") else Typed(given)
