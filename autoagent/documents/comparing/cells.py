"""Two versions of a table, compared by column, row and cell."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

from autoagent.documents.comparing.content import PLAIN, Look, Row, Section, cell
from autoagent.documents.comparing.findings import (
    EMPTIED,
    HEADER_AGAIN,
    Comparison,
    Loss,
    quoted,
    short,
)
from autoagent.documents.comparing.matching import NEW, OLD, match
from autoagent.documents.comparing.moves import Axis, Moves
from autoagent.documents.comparing.values import SPELLING, loose, mangling
from autoagent.documents.sheets import letters

_SAMPLED_ROWS = 300
_COMMON = 50
_ROW_CHARACTERS = 400


def compare_cells(old: Section, new: Section, found: Comparison) -> Moves:
    if old.rows or new.rows:
        return _Tables(old, new, found).compare()
    return Moves(old, new, Axis({}), Axis({}))


def heading(table: Section, column: int) -> str:
    return short(cell(table.header, column).strip(), 60)


def column_name(table: Section, column: int) -> str:
    name = (
        f'column "{text}"' if (text := heading(table, column)) else f"column {letters(column + 1)}"
    )
    return f"{name} in {table.name}" if table.name else name


class _Tables:
    def __init__(self, old: Section, new: Section, found: Comparison) -> None:
        self._old, self._new, self._found = old, new, found
        self._columns = _match_columns(old, new)
        self._sides = (old, list(self._columns)), (new, list(self._columns.values()))
        self._is_aligned = old.width == new.width == sum(a == b for a, b in self._columns.items())
        self._has_odd_columns = False
        self._changed: Counter[int] = Counter()
        """By old column: the cells that have a really different value."""
        self._mangled: list[tuple[int, Loss]] = []

    def compare(self) -> Moves:
        old, new, found = self._old, self._new, self._found
        pairs = match(
            (len(old.rows), len(new.rows)),
            [self._row, lambda side, at: tuple(map(loose, self._row(side, at)))],
            self._tokens,
            first_token_names=True,
            may_replace=self._may_replace,
        )
        if old.rows and new.rows:
            self._odd_columns()
        is_whole, has_looks = not (old.is_cut or new.is_cut), old.looks or new.looks
        for i in range(len(old.rows)):
            if (j := pairs.get(i)) is None:
                if is_whole:
                    self._odd_row("-", old, i, "row", "removed")
            elif has_looks or self._row(OLD, i) != self._row(NEW, j):
                self._compare_row(i, j)
        for j in sorted({*range(len(new.rows))} - {*pairs.values()}) if is_whole else ():
            is_header = new.rows[j] == new.header and new.rows.index(new.header) < j
            self._odd_row("+", new, j, HEADER_AGAIN if is_header else "row", "added")
        self._order(pairs)
        if is_whole and not old.noun and old.rows and not new.rows:
            found.losses.add(Loss("file", EMPTIED))
        elif is_whole and max(pairs, default=-1) + 1 == len(pairs) < len(old.rows):
            found.losses.add(Loss("end", "last row", old.name, len(old.rows) - len(pairs)))
        for column, loss in self._mangled:
            # In a column that was computed anew, 0.00 may well become 0.0.
            if loss.kind != SPELLING or self._changed[column] * 2 < len(pairs):
                found.losses.add(loss)
        if pairs and old.formulas and not new.formulas:
            self._formulas_in_lost_rows(pairs)
        rows = {old.numbers[i]: new.numbers[j] for i, j in sorted(pairs.items())}
        columns = {a + 1: b + 1 for a, b in self._columns.items()}
        is_shift = old.noun == "sheet" and self._has_shifted(pairs)
        return Moves(old, new, Axis(rows, is_shift=is_shift), Axis(columns))

    def _has_shifted(self, pairs: dict[int, int]) -> bool:
        """Among equal rows, an edit in place can look like a move."""
        places = {number: j for j, number in enumerate(self._new.numbers)}
        still = {i: places[n] for i, n in enumerate(self._old.numbers) if n in places}
        same = [
            sum(self._row(OLD, i) == self._row(NEW, j) for i, j in each.items())
            for each in (pairs, still)
        ]
        return pairs != still and same[0] > same[1]

    def _row(self, side: int, at: int) -> Row:
        table, columns = self._sides[side]
        row = table.rows[at]
        return row if self._is_aligned else tuple(cell(row, column) for column in columns)

    def _tokens(self, side: int, at: int) -> Sequence[Hashable]:
        table, columns = self._sides[side]
        texts = [*enumerate(self._row(side, at))]
        if table.values:
            number = table.numbers[at]
            texts += [(n, table.values.get((number, c), "")) for n, c in enumerate(columns)]
        return [(n, key) for n, text in texts if (key := loose(text))]

    def _may_replace(self, i: int, j: int) -> bool:
        filled = max(sum(map(bool, self._row(*at))) for at in ((OLD, i), (NEW, j)))
        return filled == 1 or not {*self._tokens(OLD, i)}.isdisjoint(self._tokens(NEW, j))

    def _odd_columns(self) -> None:
        for (table, kept), sign, fate in zip(self._sides, "-+", ("removed", "added"), strict=True):
            for column in sorted({*range(table.width)} - {*kept}):
                texts = [text for row in table.rows if (text := cell(row, column))]
                if texts:
                    line = f"column {letters(column + 1)}: {_joined(texts)}"
                    self._found.show(sign + line)
                    self._has_odd_columns = True
                    self._found.count("column", fate, line)

    def _odd_row(self, sign: str, table: Section, at: int, noun: str, fate: str) -> None:
        text, number = _joined(table.rows[at]), table.numbers[at]
        self._found.show(f"{sign}row {number}: {text}")
        self._found.count(noun, fate, f"{table.name} row {number} ({short(text, 80)})".lstrip())

    def _order(self, pairs: dict[int, int]) -> None:
        if any(a > b for a, b in pairwise(pairs.values())):
            times = Counter(self._old.rows)  # Which of two equal rows is which means nothing.
            places = [j for i, j in pairs.items() if times[self._old.rows[i]] == 1]
            if places != sorted(places):
                self._found.show(" The rows are in another order.")
                self._found.count("table", "reordered")
        elif len(pairs) == len(self._old.rows) == len(self._new.rows) and (
            self._old.numbers != self._new.numbers
        ):
            self._found.show(" Empty rows have come or gone, so the others have moved.")
            self._found.count("table", "shifted")
        if (
            not self._has_odd_columns
            and any(a != b for a, b in self._columns.items())
            and (list(self._columns.values()) == sorted(self._columns.values()))
        ):
            self._found.show(" Empty columns have come or gone, so the others have moved.")
            self._found.count("table", "shifted")
        if list(self._columns.values()) != sorted(self._columns.values()):
            self._found.show(" The columns are in another order.")
            self._found.remarks.append("columns in another order")

    def _compare_row(self, i: int, j: int) -> None:
        old, new, found = self._old, self._new, self._found
        for a, b in self._columns.items():
            was, now = cell(old.rows[i], a), cell(new.rows[j], b)
            here, there = (old.numbers[i], a), (new.numbers[j], b)
            look, new_look = old.looks.get(here, PLAIN), new.looks.get(there, PLAIN)
            if was != now:
                name = (
                    f" ({text})"
                    if (text := heading(old, a)) and old.rows[i] is not old.header
                    else ""
                )
                found.show(
                    f"-{_address(here)}{name}: {quoted(was)}",
                    f"+{_address(there)}{name}: {quoted(now)}",
                )
                found.count("cell", "changed")
                self._judge_value(here, was, now, new.values.get(there, now))
            # Where values were moved and their formatting was not, nothing is lost.
            if look != new_look and was and now and look != new.looks.get(here):
                self._compare_looks(here, look, new_look, is_same=was == now)

    def _judge_value(self, here: tuple[int, int], was: str, now: str, stored_now: str) -> None:
        old, column = self._old, here[1]
        if here in old.formulas:
            is_value = now[:1] != "="
            is_frozen = is_value and loose(stored_now) == loose(old.values[here])
            # One that had no value turns into a blank, but then so do all the others.
            if now == "=" or (is_frozen and (now or not self._new.formulas)):
                self._lose_formula(here)
            elif is_value and now:
                where = f"{old.name} {_address(here)}"
                self._found.count("formula", "replaced by a value", where)
        elif kind := mangling(was, now):
            example = f"{quoted(short(was, 40))} → {quoted(short(now, 40))}"
            place, name = column_name(old, column), heading(old, column)
            loss = Loss("value", kind, place, 1, "cell", [example], [now], name)
            self._mangled.append((column, loss))
        else:
            self._changed[column] += 1

    def _lose_formula(self, place: tuple[int, int]) -> None:
        names = [_address(place)]
        self._found.losses.add(Loss("formula", "formula", self._old.name, 1, "", names, [*names]))

    def _formulas_in_lost_rows(self, pairs: dict[int, int]) -> None:
        """A row of nothing but formulas without values is empty once they are gone."""
        for i, (number, row) in enumerate(zip(self._old.numbers, self._old.rows, strict=True)):
            places = [(number, column) for column, text in enumerate(row) if text]
            is_bare = all(p in self._old.formulas and not self._old.values[p] for p in places)
            if i not in pairs and is_bare:
                for place in places:
                    self._lose_formula(place)

    def _compare_looks(self, here: tuple[int, int], old: Look, new: Look, *, is_same: bool) -> None:
        address, kept = _address(here), {kind for kind, _ in new | self._new.looks.get(here, PLAIN)}
        for sign, look in (("-", old - new), ("+", new - old)):
            if look:
                words = (
                    kind if how in ("on", "") else f"{kind} {how}" for kind, how in sorted(look)
                )
                self._found.show(f"{sign}{address} has {short(', '.join(words), 200)}")
        self._found.count("cell", "reformatted")
        for kind, _ in sorted(old):
            if kind not in kept and (is_same or kind != "mixed formatting"):
                self._found.losses.add(Loss("look", kind, self._old.name, 1, "cell", [address]))


def _match_columns(old: Section, new: Section) -> dict[int, int]:
    """Old to new: by heading and by what they hold, and what is left by place."""
    if old.header and old.header == new.header[: len(old.header)] and old.width <= new.width:
        return {column: column for column in range(old.width)}
    was, now = _samples(old), _samples(new)
    holders = defaultdict(list)
    for b, keys in enumerate(now):
        for key in keys:
            holders[key].append(b)
    scored = []
    for a, keys in enumerate(was):
        shared = Counter(b for key in keys if len(holders[key]) <= _COMMON for b in holders[key])
        for b in {a, *shared} if a < len(now) else shared:
            score = len(keys & now[b]) / max(len(keys | now[b]), 1)
            is_named = heading(old, a) and loose(heading(old, a)) == loose(heading(new, b))
            if is_named or score >= (0.2 if a == b else 0.5):
                scored.append((-score - bool(is_named) - 0.2 * (a == b), a, b))
    columns: dict[int, int] = {}
    taken: set[int] = set()
    for _, a, b in sorted(scored):
        if a not in columns and b not in taken:
            columns[a] = b
            taken.add(b)
    if all(a == b for a, b in columns.items()):
        # With no headings, a column is just where its cells stand.
        width = (
            min(old.width, new.width) if old.header and new.header else max(old.width, new.width)
        )
        if old.width == new.width or not (old.header and new.header):
            columns = {column: column for column in range(width)}
    return dict(sorted(columns.items()))


def _samples(table: Section) -> list[set[str]]:
    keys: list[set[str]] = [set() for _ in range(table.width)]
    for number, row in zip(table.numbers, table.rows[:_SAMPLED_ROWS], strict=False):
        for column, text in enumerate(row):
            if text:
                keys[column].add(loose(table.values.get((number, column)) or text))
    return keys


def _address(place: tuple[int, int]) -> str:
    return f"{letters(place[1] + 1)}{place[0]}"


def _joined(texts: Sequence[str]) -> str:
    return short(" | ".join(texts[:_ROW_CHARACTERS]), _ROW_CHARACTERS)
