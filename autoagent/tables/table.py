"""A table, as a file of raw cells that the engine may read and the columns that type them."""

import codecs
import csv
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from typing import IO

from autoagent.core.text import listed
from autoagent.documents import limits
from autoagent.documents.limits import UnreadableError
from autoagent.documents.sheets import Sheet, address
from autoagent.tables.columns import Column, short, typed_columns
from autoagent.tables.layout import (
    A_TOTAL,
    LOOKED_AT,
    NAMES_SUM,
    SUBTOTAL,
    SUM_WORDS,
    TOTAL,
    TOTAL_WORDS,
    Layout,
    Row,
    Sorter,
    layout_of,
)
from autoagent.tables.names import ALL_ROWS, literal, plain_name
from autoagent.tables.sources import (
    CHUNK_BYTES,
    HEAD_BYTES,
    MAX_CELL_CHARACTERS,
    MAX_COLUMNS,
    Dialect,
    dialect_of,
    sheet_rows,
    sheets_in,
    summing_rows,
)
from autoagent.tables.totals import SUMS, ends_with_sum, hidden_totals, later_totals

ROW = "number"
"""The column of raw cells that holds each row's number in its file."""
IRREGULAR = "irregular table"
_SAMPLE_ROWS, _TAIL_ROWS = 120, 30
_MOST_PARTS, _MOST_NUMBERS = 20, 30
_TWO_WAYS = re.compile(r"-?\d{1,3}[.,]\d{3}")


@dataclass(eq=False)
class Table:
    name: str
    file: str
    layout: Layout
    path: Path
    dialect: Dialect | None = None
    sheet: Sheet | None = None
    sample: list[Row] = field(default_factory=list)
    count: int | None = None
    """`None` for a large file that the engine reads as it is, whose rows have no numbers."""
    last: int = 0
    """The number of the row that new ones follow."""
    dropped: list[int] = field(default_factory=list)
    """The numbers of the totals that are in the file of raw cells."""
    width: int = 0
    line_end: str = r"\r\n"
    """In the file of raw cells, as the engine spells it."""
    aside: list[tuple[str, Row]] = field(default_factory=list)
    suspects: list[Row] = field(default_factory=list)
    causes: dict[int, str] = field(default_factory=dict)
    """Why they may be totals, by number."""
    others: Sequence["Table"] = ()
    """Those above or below it in its file or sheet."""
    ways: dict[int, str] = field(default_factory=dict)
    """How the statement says that columns are to be read, by position."""
    columns: list[Column] = field(default_factory=list)
    cells: dict[int, Counter[str]] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        """Every cell was seen when the columns were typed."""
        return self.count == len(self.sample)

    def find_types(self) -> None:
        if not self.cells:
            found = zip_longest(*(row.cells for row in self.sample), fillvalue="")
            self.cells = {at: Counter(next(found, ())) for at in range(self.width)}
        headers = {at: self.layout.headers.get(at, "") for at in self.cells}
        headers = {
            at: text for at, text in headers.items() if text or "".join(self.cells[at]).strip()
        }
        self.columns = typed_columns(headers, self.cells, self._point, self.ways, self._texts())

    def _texts(self) -> dict[int, set[str]] | None:
        """In a sheet, each column's cells that are not stored as numbers or dates."""
        if not (sheet := self.sheet):
            return None
        return {
            at: {r.cells[at] for r in self.sample if (r.number, at + 1) not in sheet.numbers}
            for at in self.cells
        }

    def _point(self, column: Column) -> str:
        if self.dialect:
            return "." if self.dialect.delimiter == "," or "$" in "".join(column.shapes) else ""
        # Stored as a number, 1.234 has one meaning. Typed as text, it has two.
        return "" if any(map(_TWO_WAYS.fullmatch, column.stored_texts or ())) else "."

    @property
    def raw(self) -> str:
        """The SQL of the raw cells."""
        is_copy = self.count is None and self.dialect
        names = [*([] if is_copy else [ROW]), *(f"c{at}" for at in range(self.width))]
        types = ", ".join(f"{name}: '{'BIGINT' if name == ROW else 'VARCHAR'}'" for name in names)
        delimiter = self.dialect.delimiter if is_copy and self.dialect else ","
        cells = (
            f"read_csv({literal(str(self.path))}, auto_detect = false, header = false, "
            f"delim = {literal(delimiter)}, quote = '\"', escape = '\"', columns = {{{types}}}, "
            f"new_line = '{self.line_end}', max_line_size = {4 * MAX_CELL_CHARACTERS}"
            # The usual buffer is 16 lines long, and would leave most of a file to one thread.
            + (f", buffer_size = {8 * MAX_CELL_CHARACTERS})" if is_copy else ")")
        )
        if not is_copy:
            dropped = ", ".join(map(str, self.dropped))
            return f"(FROM {cells} WHERE {ROW} NOT IN ({dropped}))" if dropped else cells
        # A row that may be no data raises the alarm, and the file is then read row by row.
        alarms = "".join(f"WHEN {test} THEN error('{IRREGULAR}') " for test in self._doubts())
        return f"(FROM {cells} WHERE CASE {alarms}ELSE true END)"

    def _doubts(self) -> Iterator[str]:
        """The SQL that finds the rows which `Sorter` might not take for data."""

        def has(at: int, pattern: str) -> str:
            """A pattern takes many times as long as a look for a number or a date."""
            found = f"regexp_matches(c{at}, {literal(pattern)})"
            has_no_word = f"NOT contains(c{at}, ' ')"  # Not "2024 Total".
            if any(":" in row.at(at) for row in self.sample):
                has_no_word = f"({has_no_word} OR contains(c{at}, ':'))"
            is_value = f"ascii(c{at}) BETWEEN 48 AND 57 AND {has_no_word}"
            return f"CASE WHEN {is_value} THEN false ELSE {found} END"

        kinds, (key, *others) = self.layout.kinds, sorted(self.layout.usual)
        header = re.sub(r"\W", ".", self.layout.headers.get(key) or "#")
        yield f"c{key} IS NULL"
        yield has(key, rf"(?i)^\W*(?:$|{header}\W*$)|^#|(?:^|\s)(?:{TOTAL_WORDS})(?:\W|$)")
        if not (others and "number" in kinds.values()):
            return
        # These tests share one look for a gap, which most rows lack.
        cells = ", ".join(f"c{at}" for at in range(self.width))
        label = literal(rf"(?im)^\W*(?:{SUM_WORDS})(?:\W|$)|\s(?:{SUM_WORDS})\W*$")
        signs = f"regexp_matches(concat_ws(chr(10), {cells}), {label})"
        names = [at for at in others if kinds.get(at) != "number"]
        if key not in kinds and names and all(row.at(at) for row in self.sample for at in names):
            signs += f" OR coalesce({', '.join(f'c{at}' for at in names)}) IS NULL"
        full = [at for at in names if all(row.at(at) for row in self.sample)]
        if full:  # In any language, the sum of a long block has more digits than its rows.
            longer = " OR ".join(
                f"strlen(c{at}) > {max(len(row.cells[at].encode()) for row in self.sample)}"
                for at, kind in kinds.items()
                if kind == "number"
            )
            signs += f" OR (({' OR '.join(f'c{at} IS NULL' for at in full)}) AND ({longer}))"
        gap = " OR ".join(f"c{at} IS NULL" for at in others)
        yield f"CASE WHEN {gap} THEN {signs} ELSE false END"
        # With no gap, a total repeats the first cell of its group.
        if any(above.at(key) == row.at(key) for above, row in pairwise(self.sample)):
            pattern = f"^(?:{SUBTOTAL.pattern})$"
            yield from (has(at, pattern) for at in range(key + 1, self.width))

    def notes(self) -> Iterator[str]:
        if self.dialect and self.dialect.is_guess:
            yield f"Read as {self.dialect.encoding}. If that is wrong, give read_file the encoding."
        if not self.layout.header:
            titles = listed([_start_of(row) for row in self.layout.above], 3)
            yield "It has no header." + (f" Set aside as a title: {titles}." if titles else "")
        elif above := self.layout.above:
            titles = listed([_start_of(row) for row in above], 3)
            yield f"The header is row {self.layout.header.number}, under {titles}."
        if (upper := self.layout.upper) and (header := self.layout.header):
            yield f"Row {upper.number} {_start_of(upper)} and row {header.number} are the header."
        for other in self.others:
            names = listed([column.name for column in other.columns], 5)
            yield f"From row {other.layout.start} there is another table, {other.name}: {names}."
        for kind in dict.fromkeys(kind for kind, _ in self.aside):
            cure = f" The table {self.name}{ALL_ROWS} has them too." if kind == A_TOTAL else ""
            yield f"Set aside as {kind}: {_named(r for k, r in self.aside if k == kind)}.{cure}"
        for column in (column for column in self.columns if not column.reading):
            cells = dict.fromkeys([*column.cells, *(r.at(column.position) for r in self.suspects)])
            if words := [literal(cell) for cell in cells if TOTAL.fullmatch(cell)]:
                yield (
                    f"Rows whose {column.name} is {listed(words, 3)} count as data. If they are "
                    "totals, leave them out in WHERE."
                )
        yield from self.warnings()
        if self.sheet:
            yield from self._looks(self.sheet)
        for column in self.columns:
            yield from column.notes

    def warnings(self) -> Iterator[str]:
        """Of the rows that would make a sum wrong if they are totals."""
        groups = defaultdict(list)
        for row in self.suspects:
            is_named = any(map(NAMES_SUM.fullmatch, row.cells))
            usual = "is labelled so" if is_named else "is unlike the other rows"
            groups[self.causes.get(row.number, usual)].append(row)
        for cause, rows in groups.items():
            numbers = ", ".join(str(row.number) for row in rows)
            test = f"rowid NOT IN ({numbers})" if rows[1:] else f"rowid <> {numbers}"
            cure = f"add WHERE {test}" if len(rows) <= _MOST_NUMBERS else "leave them out in WHERE"
            yield (
                f"Counted as data, but perhaps a total: {_named(rows)}. "
                f"{'Each' if rows[1:] else 'It'} {cause}. If it is a total, {cure}."
            )

    def _looks(self, sheet: Sheet) -> Iterator[str]:
        """What a sheet shows, and its stored values do not say."""
        rows = {row.number for row in self.sample}

        def marked(mark: str) -> list[tuple[int, int]]:
            own = ((place, text) for place, text in sheet.stored.items() if place[0] in rows)
            return [p for p, text in own if sheet.cells[p].count(mark) > text.count(mark)]

        struck = {row for row, _ in marked("~~")}
        for kind, numbers in (("Hidden", rows & {*sheet.hidden_rows}), ("Struck-out", struck)):
            if numbers:
                yield f"{kind} rows count too: {listed([*map(str, sorted(numbers))], 5)}."
        if raised := [f"{address(p)} ({short(sheet.cells[p])})" for p in marked("^")]:
            yield f"Raised text is read as if on the line: {listed(raised, 3)}."


def _named(rows: Iterable[Row]) -> str:
    return listed([f"row {r.number} " * (r.number > 0) + _start_of(r) for r in rows], 3)


def _start_of(row: Row) -> str:
    return f'"{short(" ".join(row.cells))}"'


def tables_in(
    file: IO[bytes],
    path: str,
    name: str,
    encoding: str | None,
    scratch: Path,
    *,
    by_rows: bool,
    with_totals: bool = False,
) -> list[Table]:
    """`by_rows` reads even a large file row by row, which copes with more and numbers the rows."""
    tables: list[Table] = []
    if book := sheets_in(file, path):
        sheets = [sheet for sheet in book if sheet.cells]
        for sheet in sheets:
            own = f"{name}_{plain_name(sheet.name).lstrip('_')}" if len(sheets) > 1 else name
            tables += _parts(sheet_rows(sheet), own, path, scratch, sheet, with_totals)
    else:
        if not by_rows and os.fstat(file.fileno()).st_size > limits.LARGE_TABLE_BYTES:
            # The engine fails on a cell that is not UTF-8, and the file is then read by rows.
            dialect = dialect_of(file, path, encoding, by_start=True)
            tables = list(filter(None, [_as_it_is(file, name, path, scratch, dialect)]))
        if not tables:
            dialect = dialect_of(file, path, encoding)
            rows = dialect.rows(dialect.lines(file))
            tables = list(_parts(rows, name, path, scratch, dialect, with_totals))
    if not tables:
        raise UnreadableError("is empty. Give it a header first, with write_to_file")
    for table in tables:
        if not table.columns:
            table.find_types()
        table.others = [t for t in tables if t is not table and t.sheet is table.sheet]
    return tables


def _new_file(scratch: Path) -> Path:
    descriptor, path = tempfile.mkstemp(".csv", dir=scratch)
    os.close(descriptor)
    return Path(path)


def _parts(
    rows: Iterator[Row],
    name: str,
    file: str,
    scratch: Path,
    source: Dialect | Sheet,
    with_totals: bool,
) -> Iterator[Table]:
    """One table, or several that lie below each other."""
    dialect, sheet = (None, source) if isinstance(source, Sheet) else (source, None)
    summing = summing_rows(sheet) if sheet else ()
    for part in range(1, _MOST_PARTS + 1):
        first = list(islice((row for row in rows if row.filled), LOOKED_AT))
        if not (layout := layout_of(first, file)):
            return
        own = (f"{name}_{part}" if part > 1 else name) + ALL_ROWS * with_totals
        table = Table(own, file, layout, _new_file(scratch), dialect, sheet)
        sorter = Sorter(layout, summing=summing)
        rows = chain([row for row in first if row.number >= layout.start], rows)
        totals = (row for kind, row in sorter.aside if kind == A_TOTAL and with_totals)
        _fill(table, chain(sorter.data(rows), totals), first)
        sorter.settle()
        table.aside = [each for each in sorter.aside if not (with_totals and each[0] == A_TOTAL)]
        table.last = sorter.end.number if sorter.end else layout.start - 1
        table.suspects = list({row.number: row for row in sorter.suspects}.values())
        if not with_totals:
            _drop(table, [sorter.top] if sorter.top else [])
            _find_hidden_totals(table)
        rows = chain(sorter.rest, rows)
        yield table
    if next(rows, None):
        raise limits.past_limit(_MOST_PARTS, "tables below each other")


def _find_hidden_totals(table: Table) -> None:
    known = [row for kind, row in table.aside if kind == A_TOTAL]
    totals, table.causes = hidden_totals(table.sample, known, table.layout)
    if totals and not table.is_whole:
        with table.path.open(encoding="utf-8", newline="") as file:
            rest = islice(csv.reader(file), len(table.sample) + len(table.dropped), None)
            rows = (Row(int(number), cells) for number, *cells in rest)
            totals += later_totals(rows, table.sample, [*totals], table.layout)
    suspects = [*table.suspects, *(row for row in table.sample if row.number in table.causes)]
    table.suspects = sorted({row.number: row for row in suspects}.values())
    table.aside += [(A_TOTAL, row) for row in totals]
    table.aside.sort(key=lambda each: each[1].number)
    _drop(table, totals)


def _drop(table: Table, totals: Sequence[Row]) -> None:
    if numbers := {row.number for row in totals}:
        table.dropped += numbers
        table.count = (table.count or 0) - len(numbers)
        table.sample = [row for row in table.sample if row.number not in numbers]
        table.suspects = [row for row in table.suspects if row.number not in numbers]
        if table.last in numbers:
            table.last = max(row.number for row in table.sample if row.number < table.last)


def _fill(table: Table, rows: Iterable[Row], first: Sequence[Row]) -> None:
    layout, count, room = table.layout, 0, limits.MAX_CELLS
    if table.sheet is None and table.dialect and layout.headers:
        width = len(layout.headers)
    else:
        rows = rows if table.dialect else list(rows)
        seen = chain(first if table.dialect else rows, [layout.header] if layout.header else [])
        width = max((len(row.cells) for row in seen), default=1)
    if width > MAX_COLUMNS:
        raise limits.past_limit(MAX_COLUMNS, "columns")
    table.width = width
    with table.path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write = csv.writer(file).writerow
        for row in rows:
            number, cells = row
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise UnreadableError(
                        f"has {len(cells)} cells in row {number:,} ({_start_of(row)}) but "
                        f"{width} columns, so they may have slipped. Put quotes around a cell that "
                        "holds the separator, with edit_file, or use code"
                    )
                cells = [*cells, *[""] * width][:width]
            write([number, *cells])
            count += 1
            if room > 0 or not table.dialect:
                table.sample.append(Row(number, cells))
                room -= width
    table.count = count


def _as_it_is(
    file: IO[bytes], name: str, path: str, scratch: Path, dialect: Dialect
) -> Table | None:
    """A large file's body, copied for the engine unparsed. `None` if its ends look irregular."""
    if dialect.skips_spaces or dialect.encoding.startswith(("utf-16", "utf-32")):
        return None
    file.seek(len(dialect.mark))
    head = file.read(HEAD_BYTES).splitlines(True)[:-1][:_SAMPLE_ROWS]
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - HEAD_BYTES, 0))
    tail = file.read().splitlines(True)[1:][-_TAIL_ROWS:]

    def rows_of(lines: list[bytes], start: int) -> list[Row]:
        rows = list(dialect.rows(line.decode(dialect.encoding, "replace") for line in lines))
        return [Row(start + row.number, row.cells) for row in rows]

    try:
        first, last = rows_of(head, 0), rows_of(tail, -len(tail) - 1)
    except UnreadableError:
        return None
    layout = layout_of(first[:LOOKED_AT], path)
    # The bytes are cut by lines, so each row must be one.
    if not (layout and layout.usual) or first[-1].number != len(head) or len(last) != len(tail):
        return None
    sorter = Sorter(layout, has_all=False)
    top = list(sorter.data(row for row in first if row.number >= layout.start))
    is_regular = top and all(row.number < top[0].number for _, row in sorter.aside)
    if not is_regular or not (bottom := list(sorter.data(last))) or sorter.rest:
        return None
    sample, width = top + bottom, len(layout.headers) or len(top[0].cells)
    for word in filter(TOTAL.fullmatch, top[0].cells + bottom[-1].cells):
        if sum(word in row.cells for row in sample) == 1:
            return None  # Only the sums can tell whether that row is a total.
    if any(len(row.cells) != width for row in sample) or width > MAX_COLUMNS:
        return None
    start = len(dialect.mark) + sum(map(len, head[: top[0].number - 1]))
    end = size - sum(map(len, tail[len(tail) + bottom[-1].number + 1 :]))
    table = Table(name, path, layout, _new_file(scratch), dialect, sample=sample, width=width)
    line = head[top[0].number - 1]
    table.aside, table.line_end = sorter.aside, repr(line[len(line.rstrip(b"\r\n")) :])[2:-1]
    with ThreadPoolExecutor(1) as pool:
        copied = pool.submit(_copy, file, start, end, dialect.encoding, table.path)
        table.find_types()
        totals, causes = hidden_totals(top, [], layout)
        has_sums = totals or SUMS & {*causes.values()} or ends_with_sum(sample, layout)
    copied.result()
    if has_sums:
        table.path.unlink()
    return None if has_sums else table


def _copy(file: IO[bytes], start: int, end: int, encoding: str, path: Path) -> None:
    """The engine is never given a path into the workspace, where a link could take its place."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    with path.open("wb") as copy:
        while sys.platform == "linux" and encoding == "utf-8" and start < end:
            start += os.sendfile(copy.fileno(), file.fileno(), start, end - start) or end - start
        file.seek(start)
        while chunk := file.read(min(CHUNK_BYTES, end - file.tell())):
            copy.write(chunk if encoding == "utf-8" else decoder.decode(chunk).encode())
