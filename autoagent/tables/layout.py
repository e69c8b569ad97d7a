"""Where a table's header is, and which rows under it are not data."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile, zip_longest
from math import isclose, sqrt
from pathlib import PurePosixPath
from typing import NamedTuple

from autoagent.tables.catalog import LISTS
from autoagent.tables.cells import is_missing, plain
from autoagent.tables.dates import formats_of
from autoagent.tables.numbers import parts_of, values_of

LOOKED_AT = 100
"""The header must be among this many rows."""
_MEAN = "average|mean|durchschnitt|moyenne"
_PART_SUMS = (
    r"(?:grand |sub-? ?|sous-)tota(?:l|le|al)|zwischensumme|teilergebnis|gesamtergebnis|eindtotaal"
    r"|delsumma?|mellemsum|välisumma|mezisoučet|részösszeg|ara toplam|podsuma|подытог|小[计計]|소계"
)
SUM_WORDS = (
    r"(?:grand |sub-? ?|sous-)?tota(?:l|ls|le|al|ux)|sum|summe|suma|somme|soma|summa"
    r"|gesamt(?:summe|betrag|ergebnis|kosten|preis)?|zwischensumme|insgesamt|razem|celkem|toplam"
    r"|итого|всего|разом|всього|ukupno|yhteensä|[合总總小][计計]|総計|[합소총]계|कुल|รวม|סה.כ"
    r"|totalt|i alt|összesen|σύνολο|jumlah|tổng cộng|المجموع"
    rf"|{_PART_SUMS}|totali|součet|spolu|skupaj|kokku|kopā|iš viso|łącznie|ogółem|samtals|gjithsej"
    r"|итог|общо|укупно|вкупно|підсумок|барлығы|cəmi|jumla|kabuuan|ընդամենը|სულ|মোট|एकूण|மொத்தம்"
    r"|మొత్తం|جمع|مجموع|الإجمالي"
)
TOTAL_WORDS = f"{SUM_WORDS}|{_MEAN}"
TOTAL = re.compile(rf"\W*(?:{TOTAL_WORDS})\W*", re.I)
SUBTOTAL = re.compile(rf"(?i)\W*(?:.* )?(?:{SUM_WORDS})\W*")
"""The label of a group's total. The engine is given this pattern too."""
NAMES_SUM = re.compile(rf"\W*(?:{SUM_WORDS})(?:\W.*)?|.*\s(?:{SUM_WORDS})\W*", re.I | re.S)
_ONLY_A_SUM = re.compile(rf"\W*(?:{_PART_SUMS})(?:\W.*)?", re.I)
"""No row of data is labelled so."""
_NO_NAME = re.compile(
    r"(?:grand |sub-? ?|sous-)total:?|totals|.*:|gesamt\w*|zwischensumme|insgesamt|итого"
    r"|[合总總][计計]|total (?:due|amount|sales|costs?|revenue|spent|\d{4})"
    r"|totale? (?:g[eé]n[eé]rale?|geral|ttc)|suma total|genel toplam",
    re.I,
)
"""Among the labels of totals, those that no firm or person has."""
_NAMES_TOTAL = re.compile(rf"\W*(?:{TOTAL_WORDS})\b.*|.*\b(?:{TOTAL_WORDS})\W*", re.I | re.S)
_REMARK = re.compile(
    r"\s*(#\s|#[A-Za-z]+:|```|\*|//|©|(sources?|notes?|quelle|exported|generated)\b.*:)", re.I
)
_YEAR = re.compile(r"(19|20)\d\d")
_WORD = re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"\S+@\S+\.\w+|https?://\S+")
_UNDERLINE, _BULLET = re.compile(r"[-=_*~]{3,}"), re.compile(r"(?:[-*•]|\d+[.)])\s")
_EXACT, _ROUNDED, _NEAR = 1e-9, 0.005, 0.2
_KINDS_FROM, _PREAMBLE_ROWS, _RUNNING_ROWS = 30, 15, 1_000
A_TOTAL, _A_NOTE, _IF_LAST, _SUSPECT = "a total", "a note", "a total if last", "suspect"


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
    upper: Row | None = None
    """The first of two rows of headers."""

    def is_header_like(self, row: Row) -> bool:
        """It has words, or years, over the columns of values."""
        pairs = [(_kind(row.at(at)), kind) for at, kind in self.kinds.items()]
        return all(own != kind for own, kind in pairs) and any(own for own, _ in pairs)

    def words_in(self, row: Row) -> list[int]:
        return [at for at in row.filled if _kind(row.at(at)) == "text"]

    def is_bare(self, row: Row) -> bool:
        """It lacks a name or a date that other rows have, or has a word in place of one."""
        first = min(self.usual, default=0)
        named = (at for at in self.usual if at == first or self.kinds.get(at) != "number")
        return any(not row.at(at) or is_missing(plain(row.at(at))) for at in named) or any(
            not row.at(at)[:1].isdigit() and _kind(row.at(at)) == "text" for at in self.kinds
        )

    def has_own_data(self, row: Row) -> bool:
        """More than a label and figures."""
        kinds = [_kind(row.at(at)) for at in row.filled]
        return kinds.count("text") > 1 or "date" in kinds


def layout_of(first: Sequence[Row], file: str) -> Layout | None:
    """From the first rows. `None` if they are empty. A list of one column has no header."""
    if not (rows := [row for row in first if row.filled]):
        return None
    is_list = file.lower().endswith(LISTS)
    preamble = (_list_title(rows, file) if is_list else []) or _preamble(rows)
    rows = _first_block(rows[len(preamble) :])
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
        layout.headers, layout.upper = _joined(parts), parts[0] if parts[1:] else None
    layout.above = [row for row in preamble + rows if row.number < (parts or [top])[0].number]
    return layout


def _list_title(rows: list[Row], file: str) -> list[Row]:
    """A first line that is underlined, or has a sign of a title that no other line has."""
    if len(rows) < 3 or any(len(row.cells) > 1 for row in rows):
        return []
    first, *items = (row.at(0) for row in rows)
    if _UNDERLINE.fullmatch(items[0]):
        return rows[:2]

    # In books.txt, "My books" is a title, and "The Jungle Book" is not.
    words = _WORD.findall(PurePosixPath(file).stem.lower())
    names = "|".join(["list", *(word for word in words if len(word) > 3 or not word.isascii())])
    naming = re.compile(rf"\b(?:{names})(?:s?list[ae]?|s)?\b|^names?$", re.I)

    def signs(line: str) -> list[bool]:
        is_loud = line.isupper() and len(line) > 4
        is_named = bool(naming.search(line)) or f"{line.lower()}s" in words
        return [is_loud, is_named, not _BULLET.match(line), _kind(line) == "text"]

    found = zip(signs(first), *map(signs, items), strict=True)
    return rows[:1] if any(own and not any(others) for own, *others in found) else []


def _preamble(rows: list[Row]) -> list[Row]:
    """Such as an account's details: rows that are all unlike, and then a gap and a header."""
    shapes = [tuple(_kind(row.at(at)) for at in row.filled) for row in rows[:_PREAMBLE_ROWS]]
    for at in range(2, len(shapes) - 1):
        if rows[at].number == rows[at - 1].number + 1 or {*shapes[at]} != {"text"}:
            continue
        wide = [shape for shape in shapes[:at] if len(shape) > 1]
        width, with_values = max(map(len, shapes[:at])), [s for s in wide if {*s} != {"text"}]
        has_header = wide[:1] == [("text",) * width]
        is_unlike = len({*with_values}) == len(with_values) > 1
        if is_unlike and not has_header and len(shapes[at]) >= width:
            return rows[:at] if {*shapes[at + 1]} != {"text"} else []
    return []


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
    """Whether the table starts here. A header may leave one cell empty."""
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
    return len(filled) >= usual or (len(filled) == usual - 1 and filled[-1] >= last > 0)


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
    are_years = all(map(_YEAR.fullmatch, names)) and not all(
        _YEAR.fullmatch(r.at(alike[0])) for r in below[:3] if r.at(alike[0])
    )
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
    summing: Container[int] = ()
    """The rows whose formulas add up their own columns."""
    aside: list[tuple[str, Row]] = field(default_factory=list)
    suspects: list[Row] = field(default_factory=list)
    """Rows that count as data, but may be totals."""
    rest: list[Row] = field(default_factory=list)
    """The start of another table, if one follows."""
    top: Row | None = None
    """The first row, if it is called a total. Only the last row shows whether it is one."""
    end: Row | None = None
    """The last row of data, apart from shorter ones under a total, such as an invoice's tax."""
    _sums: Counter[tuple[int, str]] = field(default_factory=Counter)
    _earlier: Counter[tuple[int, str]] = field(default_factory=Counter)
    """The sums at the last subtotal."""
    _running: set[tuple[int, str, float]] = field(default_factory=set)
    """What the sums have been, row by row."""
    _largest: dict[tuple[int, str], float] = field(default_factory=dict)
    _labels: set[str] = field(default_factory=set)
    """Those of rows that did not add up."""
    _unsummed: list[Row] = field(default_factory=list)
    _count: int = 0
    _last_total: int = 0

    def data(self, rows: Iterable[Row]) -> Iterator[Row]:
        previous = self.layout.start - 1
        held: list[tuple[str, Row]] = []  # Notes and totals, if the table ends with them.
        for row in rows:
            follows_gap = row.number > previous + 1
            if not (follows_gap or held) and self._is_ordinary(row):
                previous = row.number
                yield self._kept(row)
                continue
            if not row.filled:
                continue
            previous = row.number
            after = next(
                (kind for kind, last in self.aside[-1:] if last.number == previous - 1), ""
            )
            titles = [*takewhile(lambda each: each[0] == _A_NOTE, reversed(held))]
            kind = self._why_aside(row)
            if kind == _IF_LAST:
                held.append((A_TOTAL, row))
            elif kind and kind != _SUSPECT:
                self.aside.append((kind, row))
                if kind == A_TOTAL:
                    self._add_up()
                    self._earlier, self._last_total = self._sums.copy(), row.number
            elif self._is_lone_word(row) and (follows_gap or held or after):
                held.append((_A_NOTE, row))
            elif self._starts_table(row, follows_gap, has_title=bool(titles) or after == _A_NOTE):
                self.rest = [*(title for _, title in reversed(titles)), row]
                del held[len(held) - len(titles) :]
                break
            else:
                self.suspects += [
                    r for why, r in [*held, (kind, row)] if why in (A_TOTAL, _SUSPECT)
                ]
                yield from map(self._kept, [*(other for _, other in held), row])
                held = []
        self.aside += held

    def settle(self) -> None:
        """After the last row: whether the first or the last is the sum of the others."""
        if self.top and not (self._count > 2 and self._fits(self.top, _ROUNDED, times=2)):
            self.top = None
        self.aside += [(A_TOTAL, self.top)] if self.top else []
        self.aside.sort(key=lambda each: each[1].number)
        if (end := self.end) and self._count > 3 and end not in self.suspects:
            self.suspects += (
                [end] if max(self._fits(end, _EXACT, times=2), default=0) >= 100 else []
            )

    def _is_ordinary(self, row: Row) -> bool:
        """A quick test that most rows pass."""
        usual, header = self.layout.usual, self.layout.header
        if len(usual) < 2 or not all(map(row.at, usual)) or row.number in self.summing:
            return False
        first = row.at(key := min(usual))
        if self.end and first == self.end.at(key) and any(map(SUBTOTAL.fullmatch, row.cells)):
            return False  # It may close the group of the row above.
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
        if row.number in self.summing:
            return A_TOTAL
        if self._is_lone_word(row):
            is_note = _is_remark(row) or self.layout.kinds.get(first) in ("number", "date")
            return _A_NOTE if is_note else None
        if _is_remark(row) and row.at(first).startswith(("# ", "```")):
            return _A_NOTE
        if not self._count:
            self.top = row if any(map(_NAMES_TOTAL.fullmatch, row.cells)) else None
            return "units" if self._is_units(row) else None
        return self._as_total(row)

    def _starts_table(self, row: Row, follows_gap: bool, *, has_title: bool) -> bool:
        """One word among numbers is not enough: that may be a row of data."""
        layout = self.layout
        if not (self._count and (follows_gap or has_title) and _continues_header(row, layout)):
            return False
        words = sum(_kind(row.at(at)) == "text" for at in layout.kinds)
        return has_title or words > 1 or not layout.usual <= {*row.filled} <= {*layout.headers}

    def _kept(self, row: Row) -> Row:
        self._count += 1
        self._unsummed.append(row)
        if (end := self.end) and self._last_total > end.number and {*row.filled} < {*end.filled}:
            self.suspects.append(row)
        else:
            self.end = row
        if len(self._unsummed) > 50_000 or row is self.top:
            self._add_up()
        if row is self.top:
            self._earlier = self._sums.copy()
        return row

    def _add_up(self) -> None:
        for at in (at for at, kind in self.layout.kinds.items() if kind == "number"):
            cells = [row.at(at) for row in self._unsummed]
            is_short = self._count <= _RUNNING_ROWS
            for cell, times in [(c, 1) for c in cells] if is_short else Counter(cells).items():
                for point, value in values_of(cell).items():
                    self._sums[at, point] += value * times  # type: ignore[assignment]
                    self._largest[at, point] = max(self._largest.get((at, point), 0), abs(value))
                    if is_short and self._sums[at, point] != value:
                        self._running.add((at, point, round(self._sums[at, point], 2)))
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

    def _fits(self, row: Row, tolerance: float, times: int = 1) -> list[float]:
        """The sizes of its numbers that are the sum of all rows, or of those since a subtotal.

        A row that was counted itself is half of the sum, which `times` allows for.
        """
        self._add_up()
        found = {}
        for at in row.filled if self.has_all else ():
            for point, value in values_of(row.at(at)).items():
                whole = self._sums[at, point]
                sums = [whole] if times > 1 else [whole, whole - self._earlier[at, point]]
                if value and any(
                    isclose(value, total - (times - 1) * value, rel_tol=tolerance, abs_tol=0.005)
                    for total in sums
                ):
                    found[at] = abs(value)
        return [*found.values()]

    def _stands_out(self, row: Row, at: int) -> bool:
        """Its number is more like the sum above than like the largest, or once was the sum."""

        def is_large(size: float, key: tuple[int, str]) -> bool:
            largest = self._largest.get(key, size)
            return size > max(largest, sqrt(largest * abs(self._sums[key])))

        self._add_up()
        return self.has_all and any(
            is_large(abs(value), (at, point)) or (at, point, round(value, 2)) in self._running
            for point, value in values_of(row.at(at)).items()
        )

    def _is_surely_sum(self, row: Row, labels: Sequence[str], *, is_bare: bool) -> bool:
        """Whatever its figures: it says "Subtotal", or "North total" under the rows of North."""
        above = {cell.strip().lower() for cell in self.end.cells} - {""} if self.end else set()
        own = [row.at(at) for at in self.layout.words_in(row) if row.at(at).lower() not in above]
        if len(own) != 1 or own[0] not in labels:
            return False
        is_first = own[0] == row.at(row.filled[0])
        group = re.sub(rf"(?i)^(?:{SUM_WORDS})\W+|\W+(?:{SUM_WORDS})\W*$", "", own[0]).lower()
        if _ONLY_A_SUM.fullmatch(own[0]):
            return is_bare or is_first  # Beside an order's number, it may be a kind of line.
        return group in above and is_bare  # In a full row, "Colgate Total" may be a product.

    def _as_total(self, row: Row) -> str | None:
        """A firm may be called Total. So it takes the word and the sum, or the table's end."""
        layout = self.layout
        if not (numbers := [at for at in row.filled if _kind(row.at(at)) == "number"]):
            return None
        words = layout.words_in(row)
        labels = [row.at(at) for at in words if _NAMES_TOTAL.fullmatch(row.at(at))]
        is_bare = layout.is_bare(row) or not layout.kinds.keys() & numbers
        has_date = any(_kind(row.at(at)) == "date" for at in row.filled)
        is_own = layout.has_own_data(row)
        if not labels:  # A few rows, or small numbers, add up by chance.
            sums = self._fits(row, _EXACT) if is_bare and self._count > 2 else []
            if 2 * len(sums) <= len(numbers):
                return None
            if is_own or (words and max(sums) < 100):
                return _SUSPECT
            return A_TOTAL if max(sums) >= 100 and not words else _IF_LAST
        is_word = any(map(TOTAL.fullmatch, labels))
        is_sum = not any(re.search(_MEAN, label, re.I) for label in labels)
        if is_sum and (self._count > 1 or (is_bare and not is_own)) and self._fits(row, _ROUNDED):
            return A_TOTAL
        if is_sum and not has_date and self._is_surely_sum(row, labels, is_bare=is_bare):
            return A_TOTAL
        follows_total = self.end and self._last_total > self.end.number
        if is_word and is_bare and follows_total and not is_own:
            return A_TOTAL
        is_near = is_sum and self._count > 1 and bool(self._fits(row, _NEAR))
        # A total that was typed in may be out of date. A label that comes again is a name.
        may_be_stale = is_sum and self._count > 1 and self._labels.isdisjoint(labels)
        self._labels.update(labels)
        if may_be_stale and any(map(_NO_NAME.fullmatch, labels)):
            return _IF_LAST
        is_out = may_be_stale and 2 * sum(self._stands_out(row, n) for n in numbers) > len(numbers)
        signs = is_word + is_bare + bool(is_near or follows_total) + is_out
        if (is_bare and not has_date and signs > 2) if is_own else signs > 1:
            return _IF_LAST
        return _SUSPECT if is_bare or is_near or is_out else None
