"""The totals that only a view of all rows shows: stale ones, and those with unknown labels.

A row is set aside on two kinds of sign, of its label, its gaps and its figures. On one it is named.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, islice, pairwise
from math import isclose, sqrt
from unicodedata import normalize

from autoagent.tables.layout import NAMES_SUM, SUBTOTAL, Layout, Row
from autoagent.tables.numbers import values_of

ADDS_UP = "is the sum of rows above it"
HEADS = "is the sum of rows below it"
IN_SERIES = "has the label of rows that are the sum of those above them"
STALE = "is labelled so, but is not the sum of the rows above it"
STANDS_OUT = "lacks what other rows have, and its figure is like the sum of those above it"
SUMS = {ADDS_UP, HEADS, IN_SERIES}
_WORD = re.compile(r"[^\W\d]{2}")
_NO_MARKS = str.maketrans("", "", ".:*()")
_SMALLEST_SUM = 100
"""Smaller figures often add up by chance."""
_LEVELS = 3


def hidden_totals(
    rows: Sequence[Row], known: Sequence[Row], layout: Layout
) -> tuple[list[Row], dict[int, str]]:
    """The totals among `rows`, and by number why others may be. `known` were set aside before."""
    if not rows or "number" not in layout.kinds.values():
        return [], {}
    search = _Search(rows, known, layout)
    search.find_series()
    search.find_grand_total()
    search.find_single_rows()
    search.find_heads()
    found, numbers = search.totals - search.known, [row.number for row in search.rows]
    doubts = {numbers[at]: why for at, why in search.doubts.items() if at not in search.totals}
    return [search.rows[at] for at in sorted(found)], doubts


def ends_with_sum(sample: Sequence[Row], layout: Layout) -> bool:
    """Whether a large table's last row outweighs all the others of its sample together."""
    columns = (column.values for column in _figures(sample, layout))
    return any(abs(last) > sum(map(abs, rest)) > 0 for *rest, last in columns)


def later_totals(
    rest: Iterable[Row], sample: Sequence[Row], totals: Sequence[Row], layout: Layout
) -> Iterator[Row]:
    """Of the rows past the sample, those that have the gaps and the label of a total in it."""
    numbers, shapes = {row.number for row in totals}, [row.filled for row in totals[:100]]
    labels = {
        _label(row, above, layout) for above, row in pairwise(sample) if row.number in numbers
    }
    for above, row in pairwise(chain(sample[-1:], rest)):
        if row.filled in shapes and _label(row, above, layout) in labels:
            yield row


class _Figures:
    """A column of numbers, under one decimal mark."""

    def __init__(self, values: list[float]) -> None:
        self.values, self.before = values, [0.0]
        """`before` has the sum above each row, without the rows that may be totals."""

    def add_up(self, without: Collection[int]) -> None:
        own = (0 if at in without else value for at, value in enumerate(self.values))
        self.before = list(accumulate(own, initial=0.0))

    def is_sum(self, at: int, start: int) -> bool:
        value, total = self.values[at], self.before[at] - self.before[start]
        return bool(value) and isclose(value, total, abs_tol=0.005)

    def terms(self, start: int, end: int) -> int:
        """How many of those rows add something. Only a few are counted."""
        steps = (a for a in range(start, end) if self.before[a] != self.before[a + 1])
        return len(list(islice(steps, 3)))

    def is_large(self, at: int, start: int) -> bool:
        """It is more like the sum of those rows than like the largest of them."""
        size, total = abs(self.values[at]), abs(self.before[at] - self.before[start])
        largest = max(map(abs, self.values[max(start, at - 1_000) : at]), default=size)
        return size > max(largest, min(sqrt(largest * total), 0.8 * total))


def _figures(rows: Sequence[Row], layout: Layout) -> Iterator[_Figures]:
    for at in (at for at, kind in layout.kinds.items() if kind == "number"):
        cells = [row.at(at) for row in rows]
        read = {cell: values_of(cell) for cell in {*cells}}
        points = ".," if any("," in cell or cell[-4:-3] == "." for cell in read) else "."
        for point in points:
            yield _Figures([read[cell].get(point, 0) for cell in cells])


def _words(text: str) -> list[str]:
    return normalize("NFKC", text).lower().translate(_NO_MARKS).split()


def _label(row: Row, above: Row, layout: Layout) -> str:
    """Its words, without those that name its group."""
    group = _words(" ".join(above.cells))
    words = (word for at in layout.words_in(row) for word in _words(row.at(at)))
    return " ".join(word for word in words if word not in group)


class _Search:
    """Rows are known by their places in `rows`, which has the known totals too."""

    def __init__(self, rows: Sequence[Row], known: Sequence[Row], layout: Layout) -> None:
        self.rows, self._layout = sorted([*rows, *known]), layout
        numbers = {row.number for row in known}
        self.known = {at for at, row in enumerate(self.rows) if row.number in numbers}
        self.totals, self.doubts = {*self.known}, dict[int, str]()
        self._columns = list(_figures(self.rows, layout))
        names = (at for at in range(len(rows[0].cells)) if layout.kinds.get(at) != "number")
        # Many totals leave a column so empty that the layout does not count it as usual.
        self._expected = [c for c in names if 5 * sum(bool(r.at(c)) for r in rows) >= 2 * len(rows)]

    def _above(self, at: int) -> Row:
        """The row of data before it."""
        places = range(at - 1, -1, -1)
        return self.rows[next((a for a in places if a not in self.totals), at)]

    def _label(self, at: int) -> str:
        return _label(self.rows[at], self._above(at), self._layout)

    def _is_bare(self, at: int) -> bool:
        row = self.rows[at]
        return not all(map(row.at, self._expected)) or self._layout.is_bare(row)

    def _is_only_figures(self, at: int) -> bool:
        """It has a label at most: no date, number or second name that a row of data would have."""
        row, above, layout = self.rows[at], self._above(at), self._layout
        own = [
            cell if cell != above.at(c) else "" for c, cell in enumerate(map(str.strip, row.cells))
        ]
        key = min(layout.usual, default=0)
        has_id = row.at(key)[:1].isdigit() and row.at(key) != above.at(key)
        # If it has no other number, that one is its figure.
        has_id &= any(
            row.at(c) for c, kind in layout.kinds.items() if c != key and kind == "number"
        )
        has_date = any(row.at(c)[:1].isdigit() for c, k in layout.kinds.items() if k == "date")
        return not (has_id or has_date or layout.has_own_data(Row(0, own)))

    def find_series(self) -> None:
        """Rows that share a word or their gaps, and mostly are the sum since the last of them."""
        by_word, by_gaps = self._families()
        for families, has_word in ((by_word, True), (by_gaps, False)):
            left_out = set() if has_word else self.totals - self.known
            for _ in range(_LEVELS):  # Totals of totals add up once the inner ones are left out.
                marked = self.totals | self.doubts.keys()
                for column in self._columns:
                    column.add_up(marked)
                for family in (each for each in families if not marked.issuperset(each)):
                    self._judge([at for at in family if at not in left_out], has_word=has_word)
                if marked == self.totals | self.doubts.keys():
                    break

    def _families(self) -> Iterator[list[list[int]]]:
        by_word, by_gaps = defaultdict(list), defaultdict(list)
        numbers = {c for c, kind in self._layout.kinds.items() if kind in ("number", "date")}
        for at, row in enumerate(self.rows):
            by_gaps[gaps := tuple(map(bool, row.cells))].append(at)
            for c, cell in enumerate(row.cells):
                if (c not in numbers or cell[:1].isalpha()) and (words := _words(cell)):
                    for word in {words[0], words[-1]}:
                        by_word[gaps, c, word].append(at)
        for places in (by_word.values(), by_gaps.values()):
            yield [family for family in places if 1 < len(family) <= len(self.rows) // 2 + 1]

    def _judge(self, family: Sequence[int], *, has_word: bool) -> None:
        rows = self.rows
        blocks = [(a + 1, b) for a, b in pairwise([-1, *family]) if b - a > 1]
        for column in self._columns if len(blocks) > 1 else ():
            fits = {at: column.terms(start, at) for start, at in blocks if column.is_sum(at, start)}
            long = sum(terms > 1 for terms in fits.values())
            if not long or 2 * len(fits) < len(blocks):
                continue
            # One sum may be chance, unless these rows close all the table's blocks.
            rest = range(family[-1], len(rows))
            is_sure = long > 1 or (len(rest) <= _LEVELS and all(map(self._is_bare, rest)))
            for start, at in blocks:
                is_bare, is_like_sum = self._is_bare(at), at in fits or column.is_large(at, start)
                # Gaps alone are also those of a row whose writer did not know a cell.
                is_member = has_word or len(fits) == len(blocks)
                is_member = is_member or (is_like_sum and not self._label(at))
                if is_sure and is_member and is_bare and self._is_only_figures(at):
                    self.totals.add(at)
                elif (has_word or is_like_sum) and (
                    is_sure or (has_word and (is_bare or len(fits) > 1))
                ):
                    self.doubts.setdefault(at, IN_SERIES)

    def find_grand_total(self) -> None:
        """Under subtotals, which kept it from adding up when the rows were first read."""
        last = len(self.rows) - 1
        if self.totals != self.known and self._is_bare(last) and self._is_only_figures(last):
            for column in self._columns:
                column.add_up(self.totals)
                self.totals.update([last] if column.is_sum(last, 0) else [])

    def find_single_rows(self) -> None:
        rows, layout, columns = self.rows, self._layout, self._columns
        cells = {cell for row in rows for cell in row.cells}
        named = {*filter(NAMES_SUM.fullmatch, filter(_WORD.search, cells))}
        proven = {self._label(at) for at in self.totals} - {""}
        marked = self.totals | self.doubts.keys()
        shapes = {(*rows[at].filled,) for at in self.totals}
        has_key = (key := min(layout.usual, default=0)) in layout.kinds
        start, bare, odd, closing = 0, 0, [], []
        for column in columns:
            column.before = [0.0]
        for at, row in enumerate(rows):
            # A word among dates or numbers is too slow to look for in each cell.
            has_gap = not all(map(row.at, layout.usual)) or (has_key and row.at(key)[:1].isalpha())
            is_like_total = bool(shapes) and (*row.filled,) in shapes and self._is_bare(at)
            is_bare = at not in marked and (is_like_total or (has_gap and layout.is_bare(row)))
            bare += is_bare
            labels = [] if named.isdisjoint(row.cells) else [c for c in row.cells if c in named]
            closing += [at] if labels and self._closes_group(at, labels) else []
            sums = [
                (column.terms(first, at), abs(column.values[at]))
                for column in columns
                for first in (0, start)
                if at - first > 1 and column.is_sum(at, first)
            ]
            summed, size = max(sums, default=(0, 0))
            if at and at not in self.totals and (is_bare or labels or summed):
                is_bare = is_like_total or layout.is_bare(row)
                is_large = at - start > 1 and any(c.is_large(at, start) for c in columns)
                is_named = any(map(SUBTOTAL.fullmatch, labels))
                is_named |= bool(labels and (is_large or summed))
                is_named &= is_bare or is_large or not layout.has_own_data(row)
                is_telling = size >= _SMALLEST_SUM and (summed > 2 or is_bare)
                is_proven = is_named and is_bare and (summed or is_large)
                is_proven = is_proven and self._label(at) in proven
                if is_proven and self._is_only_figures(at):
                    self.totals.add(at)
                elif is_named or is_telling or (is_bare and summed > 2):
                    self.doubts[at] = ADDS_UP if summed else STALE
                elif is_bare and is_large:
                    self.doubts[at] = ADDS_UP if summed else STANDS_OUT
                    odd += [] if summed else [at]
            if is_marked := at in self.totals or at in self.doubts:
                start = at + 1
            for column in columns:
                column.before.append(column.before[-1] + (0 if is_marked else column.values[at]))
        self.totals.update(closing if closing[1:] else ())
        for at in odd if 2 * len(self.doubts) < bare else ():  # Gaps are common here.
            del self.doubts[at]

    def _closes_group(self, at: int, labels: Sequence[str]) -> bool:
        """As "North total" ends North. It takes two, as "Colgate Total" may end Colgate."""
        row, above, below = self.rows[at], self.rows[at - 1], self.rows[at + 1 : at + 2]
        return self._is_only_figures(at) and any(
            row.at(c) == above.at(c)
            and all(row.at(c) != other.at(c) for other in below)
            and any(row.at(c) in label and row.at(c) != label.strip() for label in labels)
            for c in self._layout.words_in(row)
        )

    def find_heads(self) -> None:
        """Totals that stand above their rows, as in a pivot table. They must cover all rows."""
        places = [at for at in range(len(self.rows)) if at not in self.totals]
        for column in self._columns:
            values = [column.values[at] for at in places]
            sums = [round(each, 2) for each in accumulate(values)]
            heads, at = [], 0
            with suppress(ValueError):
                while at < len(values) and values[at]:
                    heads.append(at)
                    at = sums.index(round(sums[at] + values[at], 2), at + 1) + 1
                    while at < len(values) and not values[at]:
                        at += 1
                blocks = pairwise([*heads, len(values)])
                telling = sum(b - a > 2 and abs(values[a]) >= _SMALLEST_SUM for a, b in blocks)
                if 2 * telling >= len(heads) and len(values) > 3:
                    self.doubts |= dict.fromkeys((places[head] for head in heads), HEADS)
