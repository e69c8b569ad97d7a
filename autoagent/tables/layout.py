"""Where a table's header is, and which rows under it are not data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import zip_longest
from math import isclose
from typing import NamedTuple

from autoagent.tables.cells import is_missing, plain
from autoagent.tables.dates import formats_of
from autoagent.tables.numbers import parts_of, values_of

LOOKED_AT = 100
"""The header must be among this many rows."""
TOTAL_WORDS = (
    r"(?:grand |sub-? ?|sous-)?tota(?:l|ls|le|al|ux)|sum|summe|suma|somme|soma|summa"
    r"|gesamt(?:summe|betrag|ergebnis)?|zwischensumme|insgesamt|razem|celkem|toplam|итого|всего"
    r"|[合总總小][计計]|総計|[합소총]계|average|mean|durchschnitt|moyenne"
    r"|totalt|i alt|összesen|σύνολο|jumlah|tổng cộng|المجموع"
)
_TOTAL = re.compile(rf"\W*(?:{TOTAL_WORDS})\W*", re.I)
_NAMES_TOTAL = re.compile(rf"\W*(?:{TOTAL_WORDS})\b.*|.*\b(?:{TOTAL_WORDS})\W*", re.I | re.S)
_REMARK = re.compile(
    r"\s*(#\s|#[A-Za-z]+:|```|\*|//|©|(sources?|notes?|quelle|exported|generated)\b.*:)", re.I
)
_YEAR = re.compile(r"(19|20)\d\d")
_ADDRESS = re.compile(r"\S+@\S+\.\w+|https?://\S+")
_NEAR = 0.2
_KINDS_FROM = 30


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [at for at, cell in enumerate(self.cells) if cell.strip()]

    def at(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""


@lru_cache(maxsize=10_000)
def _kind(cell: str) -> str | None:
    if is_missing(text := plain(cell)):
        return None
    if _ADDRESS.fullmatch(text):
        return "address"
    return "date" if formats_of(text) else "number" if parts_of(text) else "text"


@dataclass
class Layout:
    headers: dict[int, str]
    """By position. Empty for a column without one."""
    header: Row | None
    start: int
    """The number of the first row that may be data."""
    kinds: dict[int, str]
    """What the columns of values mostly hold. Text is left out."""
    usual: set[int]
    """The columns that nearly all rows fill."""
    above: list[Row]

    def is_header_like(self, row: Row) -> bool:
        """It has words, or years, over the columns of values."""
        pairs = [(_kind(row.at(at)), kind) for at, kind in self.kinds.items()]
        return all(own != kind for own, kind in pairs) and any(own for own, _ in pairs)


def layout_of(first: Sequence[Row], *, is_list: bool = False) -> Layout | None:
    """From the first rows. `None` if they are empty. A list of one column has no header."""
    if not (rows := [row for row in first if row.filled]):
        return None
    rows = _first_block(rows)
    body = [row for row in rows if not _is_remark(row)] or rows
    counts = Counter(len(row.filled) for row in body)
    wide = {count: times for count, times in counts.items() if count > 1}
    # Titles and notes have one cell, and may outnumber the rows of a short table.
    counts = Counter(wide) if sum(wide.values()) * 4 > len(body) else counts
    usual = max(counts, key=lambda count: (counts[count], count))
    at = next(at for at, row in enumerate(body) if _is_full(row, body[at + 1 :], usual))
    top, below = body[at], body[at + 1 :][:_KINDS_FROM]
    kinds, common = _kinds(below)
    layout = Layout({}, None, top.number, kinds, common, [])
    near = [row for row in body[max(at - 2, 0) : at] if len(row.filled) > 1]
    near = [row for n, row in enumerate(near) if row.number + len(near) - n == top.number]
    if _is_header(top, below, layout) and not (is_list and usual == 1):
        parts = [*near[-1:], top]
        names = [top.at(n).lower() for n in range(len(top.cells)) if any(r.at(n) for r in below)]
        if below and len(below) > 1 and _has_gaps(names) and _continues_header(below[0], layout):
            parts = [top, below[0]]
    else:
        parts = [row for row in near if layout.is_header_like(row)]
    if parts:
        layout.header, layout.start = parts[-1], parts[-1].number + 1
        layout.headers = _joined(parts)
    layout.above = [row for row in rows if row.number < (parts or [top])[0].number]
    return layout


def _first_block(rows: list[Row]) -> list[Row]:
    """Without a second table that lies below the first."""
    for at in range(3, len(rows)):
        if rows[at].number > rows[at - 1].number + 1:
            kinds, common = _kinds(rows[1:at][-_KINDS_FROM:])
            is_table = sum(len(row.filled) > 2 for row in rows[:at]) > 2
            if is_table and any(
                map(Layout({}, None, 0, kinds, common, []).is_header_like, rows[at : at + 2])
            ):
                return rows[:at]
    return rows


def _is_remark(row: Row) -> bool:
    return len(row.filled) == 1 and bool(_REMARK.match(row.at(row.filled[0])))


def _is_full(row: Row, below: Sequence[Row], usual: int) -> bool:
    """Whether the table starts here. A header may leave its first cell empty."""
    filled = row.filled
    if not any(len(other.filled) >= usual for other in below):
        return True
    is_set_off = below[0].number > row.number + 1 and len(below) > 1
    is_fuller_below = (
        len(below[0].filled) >= len(filled) and _kind(below[0].at(filled[-1])) == "text"
    )
    if len(filled) <= 2 and (
        row.at(filled[0]).endswith(":")
        or (is_set_off and is_fuller_below and (usual == 1 or _kinds(below[1:])[0].get(filled[-1])))
    ):
        return False
    last = max(other.filled[-1] for other in below[:5])
    return len(filled) >= usual or (
        len(filled) == usual - 1 and filled[-1] >= last > 0 and filled[0] > 0
    )


def _kinds(rows: Sequence[Row]) -> tuple[dict[int, str], set[int]]:
    kinds, common = {}, set()
    for at, cells in enumerate(zip_longest(*(row.cells for row in rows), fillvalue="")):
        found = Counter(filter(None, map(_kind, cells)))
        if found and (kind := max(found, key=lambda k: (found[k], k != "text"))) != "text":
            kinds[at] = kind
        if sum(bool(cell.strip()) for cell in cells) * 3 >= len(rows) * 2:
            common.add(at)
    return kinds, common


def _is_header(row: Row, below: Sequence[Row], layout: Layout) -> bool:
    alike = [at for at, kind in layout.kinds.items() if _kind(row.at(at)) == kind]
    if not alike or any(_kind(row.at(at)) == "text" for at in layout.kinds):
        return True
    # Years, or 1, 2, 3, over columns of other numbers.
    names = [row.at(at) for at in alike]
    are_years = all(map(_YEAR.fullmatch, names)) and not _YEAR.fullmatch(below[0].at(alike[0]))
    count_up = len(names) > 2 and names == [str(n + 1) for n in range(len(names))]
    return (
        are_years
        or count_up
        or any(_kind(row.at(at)) not in (k, None) for at, k in layout.kinds.items())
    )


def _has_gaps(names: Sequence[str]) -> bool:
    return not all(names) or len({*names}) < len(names)


def _continues_header(row: Row, layout: Layout) -> bool:
    return len(row.filled) > 1 and layout.is_header_like(row)


def _joined(parts: Sequence[Row]) -> dict[int, str]:
    """The upper of two rows names groups of columns, and is needed where names repeat."""
    own = {at: parts[-1].at(at) for at in range(max(len(row.cells) for row in parts))}
    repeats = max(Counter(filter(None, own.values())).values(), default=0) > 1
    group = ""
    for at, name in own.items() if len(parts) > 1 else ():
        group = parts[0].at(at) or group
        own[at] = f"{group} {name}".strip() if name and repeats else name or parts[0].at(at)
    return own


@dataclass
class Sorter:
    """Tells data from totals, notes and repeated headers, in one pass."""

    layout: Layout
    has_all: bool = True
    """Without all rows, nothing can be added up."""
    aside: list[tuple[str, Row]] = field(default_factory=list)
    rest: list[Row] = field(default_factory=list)
    """The start of another table, if one follows."""
    _sums: Counter[tuple[int, str]] = field(default_factory=Counter)
    _earlier: Counter[tuple[int, str]] = field(default_factory=Counter)
    """The sums at the last subtotal."""
    _unsummed: list[Row] = field(default_factory=list)
    _count: int = 0
    _last: Row | None = None

    def data(self, rows: Iterable[Row]) -> Iterator[Row]:
        previous = self.layout.start - 1
        held: list[Row] = []  # Lone words, which are notes if the table ends with them.
        for row in rows:
            follows_gap = row.number > previous + 1
            if not (follows_gap or held) and self._is_ordinary(row):
                previous = row.number
                yield from self._kept([row])
                continue
            if not row.filled:
                continue
            previous = row.number
            after = next(
                (kind for kind, last in self.aside[-1:] if last.number == previous - 1), ""
            )
            if kind := self._why_aside(row):
                self.aside.append((kind, row))
            elif self._is_lone_word(row) and (follows_gap or held or after):
                held.append(row)
            elif self._starts_table(row, follows_gap, has_title=bool(held) or after == "a note"):
                self.rest = [*held, row]
                return
            else:
                yield from self._kept([*held, row])
                held = []
        self.aside += [("a note", row) for row in held]

    def suspect(self) -> Row | None:
        """The last row of data, if it is the sum of the others though nothing calls it that."""
        if self._count < 4 or not (row := self._last):
            return None
        self._add_up()
        values = [
            (v, (at, p)) for at in self.layout.kinds for p, v in values_of(row.at(at)).items()
        ]
        is_sum = any(
            abs(v) >= 100 and isclose(2 * v, self._sums[at], abs_tol=0.01) for v, at in values
        )
        return row if is_sum else None

    def _is_ordinary(self, row: Row) -> bool:
        """A quick test that most rows pass."""
        usual, header = self.layout.usual, self.layout.header
        if len(usual) < 2 or not all(map(row.at, usual)):
            return False
        first = row.at(key := min(usual))
        return not (
            _NAMES_TOTAL.match(first) or (header and first.lower() == header.at(key).lower())
        )

    def _is_lone_word(self, row: Row) -> bool:
        filled = row.filled
        return len(filled) == 1 < len(self.layout.usual) and _kind(row.at(filled[0])) == "text"

    def _why_aside(self, row: Row) -> str | None:
        def words(row: Row) -> list[str]:
            return [row.at(at).lower() for at in row.filled]

        first = row.filled[0]
        if self.layout.header and words(row) == words(self.layout.header):
            return "a repeated header"
        if self._is_lone_word(row):
            is_note = _is_remark(row) or self.layout.kinds.get(first) in ("number", "date")
            return "a note" if is_note else None
        if _is_remark(row) and row.at(first).startswith(("# ", "```")):
            return "a note"
        if not self._count:
            return "units" if self._is_units(row) else None
        return "a total" if self._is_total(row) else None

    def _starts_table(self, row: Row, follows_gap: bool, *, has_title: bool) -> bool:
        """One word among numbers is not enough: that may be a row of data."""
        layout = self.layout
        if not (self._count and (follows_gap or has_title) and _continues_header(row, layout)):
            return False
        words = sum(_kind(row.at(at)) == "text" for at in layout.kinds)
        return has_title or words > 1 or not layout.usual <= {*row.filled} <= {*layout.headers}

    def _kept(self, rows: list[Row]) -> list[Row]:
        self._count, self._last = self._count + len(rows), rows[-1]
        self._unsummed += rows
        if len(self._unsummed) > 50_000:
            self._add_up()
        return rows

    def _add_up(self) -> None:
        for at in (at for at, kind in self.layout.kinds.items() if kind == "number"):
            for cell, times in Counter(row.at(at) for row in self._unsummed).items():
                for point, value in values_of(cell).items():
                    self._sums[at, point] += value * times  # type: ignore[assignment]
        self._unsummed = []

    def _is_units(self, row: Row) -> bool:
        numbers = {at for at, kind in self.layout.kinds.items() if kind == "number"}
        is_short = all(len(row.at(at)) <= 12 and _kind(row.at(at)) != "number" for at in row.filled)
        return (
            bool(self.layout.header)
            and is_short
            and {*row.filled} <= self.layout.kinds.keys()
            and bool(numbers & {*row.filled})
        )

    def _is_total(self, row: Row) -> bool:
        """A firm may be called Total, so the word alone does not decide."""
        kinds, usual = self.layout.kinds, self.layout.usual
        numbers = {at: found for at in row.filled if (found := values_of(row.at(at)))}
        numbers = {at: found for at, found in numbers.items() if kinds.get(at) == "number"}
        if not numbers:
            return False
        words = [at for at in row.filled if _kind(row.at(at)) == "text"]
        labels = [at for at in words if _NAMES_TOTAL.fullmatch(row.at(at))]
        gaps = {at for at in usual if _kind(row.at(at)) is None}
        # It lacks a name or a date that other rows have, or has a word in place of one.
        is_bare = any(kinds.get(at) != "number" for at in gaps) or any(at in kinds for at in words)
        is_bare = (is_bare or min(usual, default=0) in gaps) and len(words) <= 1 + bool(labels)
        is_word = any(_TOTAL.fullmatch(row.at(at)) for at in labels)
        if not (labels or is_bare):
            return False
        if not self.has_all:
            return is_word and is_bare
        self._add_up()
        pairs = [
            (value, (at, point)) for at, found in numbers.items() for point, value in found.items()
        ]
        sums = [
            (v, s) for v, at in pairs for s in (self._sums[at], self._sums[at] - self._earlier[at])
        ]
        adds_up = any(value and isclose(value, total, abs_tol=0.005) for value, total in sums)
        is_near = any(isclose(value, total, rel_tol=_NEAR) for value, total in sums if value)
        follows_total = (
            bool(self.aside) and self.aside[-1][0] == "a total" and self._earlier == self._sums
        )
        if is_word:
            is_total = is_bare or adds_up or (len(words) == 1 and (is_near or follows_total))
        elif labels:
            is_total = (adds_up and (is_bare or self._count > 1)) or (
                is_bare and is_near and len(words) == 1
            )
        else:  # A few rows, or small numbers, add up by chance.
            right = {at[0]: v for v, at in pairs if isclose(v, self._sums[at], abs_tol=0.005)}
            is_most = 2 * len(right) > len(numbers)
            is_total = self._count > 2 and is_most and max(map(abs, right.values())) >= 100
        if is_total:
            self._earlier = self._sums.copy()
        return is_total
