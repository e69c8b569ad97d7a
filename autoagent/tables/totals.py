"""The totals that only a view of all rows shows: stale ones, and those with unknown labels.

A row is set aside on two kinds of sign, of its label, its gaps and its figures. On one it is named.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import isclose, sqrt

from autoagent.tables.layout import NAMES_SUM, SUBTOTAL, Layout, Row
from autoagent.tables.numbers import values_of

ADDS_UP = "is the sum of rows above it"
STALE = "is labelled so, but is not the sum of the rows above it"
STANDS_OUT = "lacks what other rows have, and its figure is like the sum of those above it"
_IN_SERIES = "has the label of rows that are the sum of those above them"
_WORD = re.compile(r"[^\W\d]{2}")
_SMALLEST_SUM = 100
"""Smaller figures often add up by chance."""


@dataclass
class _Sign:
    row: Row
    label: str
    """Its words, without those that name its group."""
    is_named: bool
    is_bare: bool
    summed: int
    """How many rows it is the sum of, if it is."""
    size: float
    is_large: bool


class _Figures:
    """A column of numbers, under one decimal mark."""

    def __init__(self, values: list[float]) -> None:
        self.values, self.before = values, [0.0]
        """`before` has the sum above each row, without the rows that may be totals."""

    def is_sum(self, at: int, start: int) -> bool:
        value, total = self.values[at], self.before[at] - self.before[start]
        return bool(value) and isclose(value, total, abs_tol=0.005)

    def is_large(self, at: int, start: int) -> bool:
        """It is more like the sum of those rows than like the largest of them."""
        size, total = abs(self.values[at]), abs(self.before[at] - self.before[start])
        largest = max(map(abs, self.values[max(start, at - 1_000) : at]), default=size)
        return size > max(largest, min(sqrt(largest * total), 0.8 * total))


def hidden_totals(
    rows: Sequence[Row], known: Sequence[Row], layout: Layout
) -> tuple[list[Row], dict[int, str]]:
    """The totals among `rows`, and by number why others may be. `known` were set aside before."""
    columns = list(_figures(rows, layout))
    signs = list(_signs(rows, {row.number for row in known}, layout, columns)) if columns else []
    proven = {_words(row, layout) for row in known}
    families = defaultdict(list)
    for sign in signs:
        families[sign.label].append(sign)
    bare = sum(map(layout.is_bare, rows)) if any(sign.is_bare for sign in signs) else 0
    are_gaps_rare = 2 * sum(sign.is_bare for sign in signs) >= bare
    totals, doubts = [], {}
    for label, family in families.items():
        fits = sum(bool(sign.summed and sign.is_bare) for sign in family)
        is_proven = label in proven or fits > 1 or (fits and len(family) > 1)
        for sign in family:
            is_like_sum = sign.is_bare and (sign.summed or sign.is_large)
            is_foot = sign.row is rows[-1] and sign.summed > 2 and sign.size >= _SMALLEST_SUM
            is_sure = (is_proven or is_foot) and (sign.is_named or are_gaps_rare)
            if is_like_sum and is_sure and not layout.has_own_data(sign.row):
                totals.append(sign.row)
            elif sign.summed:
                doubts[sign.row.number] = ADDS_UP
            elif sign.is_named or are_gaps_rare:
                doubts[sign.row.number] = STALE if sign.is_named else STANDS_OUT
    series = _closing_blocks(rows, layout, columns, totals) if columns else ()
    return totals, dict.fromkeys(series, _IN_SERIES) | doubts


def ends_with_sum(sample: Sequence[Row], layout: Layout) -> bool:
    """Whether a large table's last row outweighs all the others of its sample together."""
    columns = (column.values for column in _figures(sample, layout))
    return any(abs(last) > sum(map(abs, rest)) > 0 for *rest, last in columns)


def _figures(rows: Sequence[Row], layout: Layout) -> Iterator[_Figures]:
    for at in (at for at, kind in layout.kinds.items() if kind == "number"):
        cells = [row.at(at) for row in rows]
        read = {cell: values_of(cell) for cell in {*cells}}
        points = ".," if any("," in cell or cell[-4:-3] == "." for cell in read) else "."
        for point in points:
            yield _Figures([read[cell].get(point, 0) for cell in cells])


def _words(row: Row, layout: Layout, group: Collection[str] = ()) -> str:
    words = (word for at in layout.words_in(row) for word in row.at(at).lower().split())
    return " ".join(word for word in words if word not in group)


def _signs(
    rows: Sequence[Row], known: Collection[int], layout: Layout, columns: Sequence[_Figures]
) -> Iterator[_Sign]:
    named = {*filter(NAMES_SUM.fullmatch, filter(_WORD.search, {c for r in rows for c in r.cells}))}
    has_key = (key := min(layout.usual, default=0)) in layout.kinds
    start = 0  # Of the rows since the last total.
    for at, row in enumerate(rows):
        if at and any(n in known for n in range(rows[at - 1].number + 1, row.number)):
            start = at
        # A word among dates or numbers is too slow to look for in each cell.
        has_gap = not all(map(row.at, layout.usual)) or (has_key and row.at(key)[:1].isalpha())
        is_bare = has_gap and layout.is_bare(row)
        labels = [] if named.isdisjoint(row.cells) else [c for c in row.cells if c in named]
        sums = [
            (sum(map(bool, column.values[first:at])), abs(column.values[at]))
            for column in columns
            for first in (0, start)
            if at - first > 1 and column.is_sum(at, first)
        ]
        summed, size = max(sums, default=(0, 0))
        sign = None
        if at and (is_bare or labels or summed):
            is_bare = layout.is_bare(row)
            is_large = at - start > 1 and any(column.is_large(at, start) for column in columns)
            is_named = any(map(SUBTOTAL.fullmatch, labels)) or bool(labels and (is_large or summed))
            is_named &= is_bare or is_large or not layout.has_own_data(row)
            is_telling = size >= _SMALLEST_SUM and (summed > 2 or is_bare)
            if is_named or is_telling or (is_bare and (is_large or summed > 2)):
                label = _words(row, layout, _words(rows[at - 1], layout).split())
                yield (sign := _Sign(row, label, is_named, is_bare, summed, size, is_large))
                start = at + 1
        for column in columns:
            column.before.append(column.before[-1] + (0 if sign else column.values[at]))


def _closing_blocks(
    rows: Sequence[Row], layout: Layout, columns: Sequence[_Figures], totals: Sequence[Row]
) -> Iterator[int]:
    """Rows with a word that, more often than not, stands beside the sum since it last came."""
    places = defaultdict(list)
    for column in layout.usual - layout.kinds.keys():
        for at, row in enumerate(rows):
            words = row.at(column).lower().split()
            for word in {*words[:1], *words[-1:]}:
                places[column, word].append(at)
    gone = {row.number for row in totals}
    for own in (own for own in places.values() if 1 < len(own) <= len(rows) // 3):
        blocks = [(a + 1, b) for a, b in zip([-1, *own], own, strict=False) if b - a > 2]
        fits = Counter(
            column
            for column in (columns if 2 * len(blocks) > len(own) else ())
            for start, at in blocks
            if column.values[at]
            and isclose(column.values[at], sum(column.values[start:at]), abs_tol=0.005)
        )
        if (most := max(fits.values(), default=0)) > 1 and 2 * most >= len(own):
            yield from (rows[at].number for at in own if rows[at].number not in gone)
