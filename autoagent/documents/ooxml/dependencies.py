"""Which formulas a changed cell reaches. In doubt, a formula counts as reached."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from autoagent.documents.ooxml.book import Book, Cell, CellFormula
from autoagent.documents.ooxml.references import (
    MAX_COLUMNS,
    MAX_ROWS,
    Area,
    Reference,
    area_of,
    tokens_in,
)

Range = tuple[str, Area]
_ALL = Area(1, 1, MAX_ROWS, MAX_COLUMNS)
_BLOCK, _TALL, _WIDE = 8, 1_000, 50


class Dependencies:
    def __init__(self, book: Book, formulas: Mapping[Cell, CellFormula]) -> None:
        self._book, self._formulas = book, formulas
        self._readers: dict[Range, list[Cell]] = defaultdict(list)
        self.words: dict[Cell, set[str]] = {}
        """The functions, names and tables that each formula uses, also by way of a name."""
        self.functions: dict[Cell, set[str]] = defaultdict(set)
        for cell, formula in formulas.items():
            words = self.words[cell] = set()
            ranges = set(self._ranges(cell, formula.text, words))
            if "INDIRECT" in words or formula.kind == "dataTable":
                ranges = {(sheet, _ALL) for sheet in book.sheets}
            elif "OFFSET" in words:
                ranges = {(sheet, _ALL) for sheet, _ in ranges}
            for each in ranges:
                self._readers[each].append(cell)

    def definitions(self) -> set[tuple[object, ...]]:
        """What each name and table stands for. Each starts with its name."""
        book = self._book
        names = {(e.get("name", "").upper(), sheet, e.text) for sheet, e in book.names()}
        return {*names, *((name, t.sheet, t.body) for name, t in book.tables.items())}

    def reached(self, changed: Iterable[Cell]) -> set[Cell]:
        """The formulas among these cells, and all that depend on any of them."""
        buckets: dict[tuple[str, int, int], set[Range]] = defaultdict(set)
        for each in self._readers:
            for key in _buckets_of(*each):
                buckets[key].add(each)
        pending = list(changed)
        found = {cell for cell in pending if cell in self._formulas}
        while pending:
            sheet, *first = cell = pending.pop()
            own = self._formulas.get(cell)
            for row, column in own.area.places() if own else [(first[0], first[1])]:
                for key in ((sheet, row // _BLOCK + 1, 0), (sheet, 0, column), (sheet, 0, 0)):
                    for each in [r for r in buckets.get(key, ()) if r[1].holds((row, column))]:
                        buckets[key].remove(each)
                        pending += (new := set(self._readers[each]) - found)
                        found |= new
        return found

    def _ranges(self, cell: Cell, text: str, words: set[str], depth: int = 0) -> Iterator[Range]:
        areas: list[Range] = []
        for token in tokens_in(text):
            if isinstance(token, Reference):
                # In a name, a reference without dollars moves with the cell that uses it.
                moves = depth and any(
                    (c.row and not c.is_row_fixed) or (c.column and not c.is_column_fixed)
                    for c in token.corners
                )
                area = _ALL if moves else area_of(token.corners)
                areas += [(sheet, area) for sheet in self._book.sheets_in(token.sheet or cell[0])]
                continue
            is_new = token.name not in words
            words.add(token.name)
            if token.rest == "(":
                self.functions[cell].add(token.name)
            if (meant := self._book.definition(token, cell[0])) and (is_new or not depth):
                areas += self._ranges(cell, meant, words, depth + 1)
            elif table := self._book.table(token, cell):
                areas.append((table.sheet, table.part(token.rest, cell[1]) or table.area))
        if re.search(r"\):|:[\w.]+\(", text):  # A range with a computed end, as in A1:INDEX(...).
            for sheet in {sheet for sheet, _ in areas}:
                top, left, bottom, right = zip(*(a for s, a in areas if s == sheet), strict=True)
                areas.append((sheet, Area(min(top), min(left), max(bottom), max(right))))
        yield from areas


def _buckets_of(sheet: str, area: Area) -> list[tuple[str, int, int]]:
    """So that a cell is held against the ranges near it, and not against all."""
    if area.bottom - area.top < _TALL:
        return [(sheet, n + 1, 0) for n in range(area.top // _BLOCK, area.bottom // _BLOCK + 1)]
    if area.right - area.left < _WIDE:
        return [(sheet, 0, column) for column in range(area.left, area.right + 1)]
    return [(sheet, 0, 0)]
