"""A table, as a file of raw cells that the engine may read and the columns that type them."""

import codecs
import csv
import io
import os
import re
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO

from autoagent.core.text import listed
from autoagent.documents import limits
from autoagent.documents.limits import UnreadableError
from autoagent.documents.sheets import Sheet
from autoagent.tables.columns import Column, short, typed_columns
from autoagent.tables.layout import LOOKED_AT, TOTAL_WORDS, Layout, Row, Sorter, layout_of
from autoagent.tables.names import literal, plain_name
from autoagent.tables.sources import (
    CHUNK_BYTES,
    HEAD_BYTES,
    MAX_CELL_CHARACTERS,
    MAX_COLUMNS,
    Dialect,
    dialect_of,
    sheet_rows,
    sheets_in,
)

ROW = "number"
"""The column of raw cells that holds each row's number in its file."""
IRREGULAR = "irregular table"
_SAMPLE_ROWS, _TAIL_ROWS = 120, 30
_MOST_PARTS = 20


@dataclass(eq=False)
class Table:
    name: str
    file: str
    layout: Layout
    path: Path
    dialect: Dialect | None = None
    sheet: Sheet | None = None
    typed_numbers: frozenset[str] = frozenset()
    """What a workbook holds as text, though it looks like a number."""
    sample: list[Row] = field(default_factory=list)
    count: int | None = None
    """`None` for a large file that the engine reads as it is, whose rows have no numbers."""
    last: int = 0
    """The number of the last row of data."""
    width: int = 0
    line_end: str = r"\r\n"
    """In the file of raw cells, as the engine spells it."""
    aside: list[tuple[str, Row]] = field(default_factory=list)
    suspect: Row | None = None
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
        self.columns = typed_columns(headers, self.cells, self._point, is_sheet=bool(self.sheet))

    def _point(self, column: Column) -> str:
        if self.dialect:
            return "." if self.dialect.delimiter == "," or "$" in "".join(column.shapes) else ""
        return "." if self.typed_numbers.isdisjoint(column.cells) else ""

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
            f"new_line = '{self.line_end}', max_line_size = {4 * MAX_CELL_CHARACTERS})"
        )
        if not is_copy:
            return cells
        # A row that may be no data raises the alarm, and the file is then read row by row.
        key = min(self.layout.usual)
        header = re.sub(r"\W", ".", self.layout.headers.get(key) or "#")
        signs = literal(rf"(?i)^\W*(?:$|{header}\W*$)|^#|(?:^|\s)(?:{TOTAL_WORDS})(?:\W|$)")
        return (
            f"(FROM {cells} WHERE CASE WHEN c{key} >= '0' AND c{key} < ':' THEN true "
            f"WHEN NOT regexp_matches(c{key}, {signs}) THEN true ELSE error('{IRREGULAR}') END)"
        )

    def notes(self) -> Iterator[str]:
        if self.dialect and self.dialect.is_guess:
            yield f"Read as {self.dialect.encoding}. If that is wrong, give read_file the encoding."
        if not self.layout.header:
            yield "It has no header."
        elif above := self.layout.above:
            titles = listed([_start_of(row) for row in above], 3)
            yield f"The header is row {self.layout.header.number}, under {titles}."
        for kind in dict.fromkeys(kind for kind, _ in self.aside):
            rows = [row for other, row in self.aside if other == kind]
            named = [
                f"row {r.number} {_start_of(r)}" if r.number > 0 else _start_of(r) for r in rows
            ]
            yield f"Set aside as {kind}: {listed(named, 3)}."
        if last := self.suspect:
            yield (
                f"Row {last.number} {_start_of(last)} is the sum of the others, but counts as "
                f"data. If it is a total, add WHERE rowid <> {last.number}."
            )
        if self.sheet:
            rows_of = range(self.layout.start, self.last + 1)
            struck = sorted({row for (row, _), text in self.sheet.cells.items() if "~~" in text})
            for kind, numbers in (("Hidden", self.sheet.hidden_rows), ("Struck-out", struck)):
                if own := [str(number) for number in numbers if number in rows_of]:
                    yield f"{kind} rows count too: {listed(own, 5)}."
        for column in self.columns:
            yield from column.notes


def _start_of(row: Row) -> str:
    return f'"{short(" ".join(row.cells))}"'


def tables_in(
    file: IO[bytes], path: str, name: str, encoding: str | None, scratch: Path, *, by_rows: bool
) -> list[Table]:
    """`by_rows` reads even a large file row by row, which copes with more and numbers the rows."""
    tables: list[Table] = []
    if book := sheets_in(file, path):
        sheets, texts = [sheet for sheet in book[0] if sheet.cells], _typed_numbers(book[1])
        for sheet in sheets:
            own = f"{name}_{plain_name(sheet.name).lstrip('_')}" if len(sheets) > 1 else name
            for table in _parts(sheet_rows(sheet), own, path, scratch, None):
                table.sheet, table.typed_numbers = sheet, texts
                tables.append(table)
    else:
        if not by_rows and os.fstat(file.fileno()).st_size > limits.LARGE_TABLE_BYTES:
            # The engine fails on a cell that is not UTF-8, and the file is then read by rows.
            dialect = dialect_of(file, path, encoding, by_start=True)
            tables = list(filter(None, [_as_it_is(file, name, path, scratch, dialect)]))
        if not tables:
            dialect = dialect_of(file, path, encoding)
            tables = list(_parts(dialect.rows(dialect.lines(file)), name, path, scratch, dialect))
    if not tables:
        raise UnreadableError("is empty. Give it a header first, with write_to_file")
    for table in tables:
        table.find_types()
    return tables


def _typed_numbers(data: bytes) -> frozenset[str]:
    """Stored as a number, 1.234 has one meaning. Typed as text, it has two."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as book:
        parts = (n for n in book.namelist() if re.search(r"(?i)(strings|sheet\d*)\.xml$", n))
        found = (re.findall(rb">(-?\d{1,3}[.,]\d{3})</t>", book.read(part)) for part in parts)
        return frozenset(text.decode() for texts in found for text in texts)
    return frozenset()


def _new_file(scratch: Path) -> Path:
    descriptor, path = tempfile.mkstemp(".csv", dir=scratch)
    os.close(descriptor)
    return Path(path)


def _parts(
    rows: Iterator[Row], name: str, file: str, scratch: Path, dialect: Dialect | None
) -> Iterator[Table]:
    """One table, or several that lie below each other."""
    for part in range(1, _MOST_PARTS + 1):
        first = list(islice((row for row in rows if row.filled), LOOKED_AT))
        if not (layout := layout_of(first, is_list=file.lower().endswith(".txt"))):
            return
        table = Table(
            f"{name}_{part}" if part > 1 else name, file, layout, _new_file(scratch), dialect
        )
        sorter, rows = Sorter(layout), chain([r for r in first if r.number >= layout.start], rows)
        _fill(table, sorter.data(rows), first)
        table.suspect = sorter.suspect()
        table.aside, rows = sorter.aside, chain(sorter.rest, rows)
        yield table
    if next(rows, None):
        raise limits.past_limit(_MOST_PARTS, "tables below each other")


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
    table.width, table.last = width, layout.start - 1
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
            count, table.last = count + 1, number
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
    layout = layout_of(first[:LOOKED_AT], is_list=path.lower().endswith(".txt"))
    # The bytes are cut by lines, so each row must be one.
    if not (layout and layout.usual) or first[-1].number != len(head) or len(last) != len(tail):
        return None
    sorter = Sorter(layout, has_all=False)
    top = list(sorter.data(row for row in first if row.number >= layout.start))
    is_regular = top and all(row.number < top[0].number for _, row in sorter.aside)
    if not is_regular or not (bottom := list(sorter.data(last))) or sorter.rest:
        return None
    sample, width = top + bottom, len(layout.headers) or len(top[0].cells)
    if any(len(row.cells) != width for row in sample) or width > MAX_COLUMNS:
        return None
    start = len(dialect.mark) + sum(map(len, head[: top[0].number - 1]))
    end = size - sum(map(len, tail[len(tail) + bottom[-1].number + 1 :]))
    table = Table(name, path, layout, _new_file(scratch), dialect, sample=sample, width=width)
    line = head[top[0].number - 1]
    table.aside, table.line_end = sorter.aside, repr(line[len(line.rstrip(b"\r\n")) :])[2:-1]
    _copy(file, start, end, dialect.encoding, table.path)
    return table


def _copy(file: IO[bytes], start: int, end: int, encoding: str, path: Path) -> None:
    """The engine is never given a path into the workspace, where a link could take its place."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    with path.open("wb") as copy:
        while sys.platform == "linux" and encoding == "utf-8" and start < end:
            start += os.sendfile(copy.fileno(), file.fileno(), start, end - start) or end - start
        file.seek(start)
        while chunk := file.read(min(CHUNK_BYTES, end - file.tell())):
            copy.write(chunk if encoding == "utf-8" else decoder.decode(chunk).encode())
