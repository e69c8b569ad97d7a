"""Changing a CSV file's cells and rows, and no other byte.

Rows and columns are counted from 1. Every record is a row, also an empty line. A CSV file has no
sheets, so `sheet` is ignored. `encoding` and `delimiter` are found out unless they are given.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from functools import cached_property
from itertools import islice

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.documents.delimited import delimiter_of
from autoagent.documents.editing.values import CellValue, Formula, Typed, digits_of
from autoagent.documents.ooxml.references import MAX_COLUMNS

MAX_EMPTY_ROWS = 1_000
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 100_000, 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_WORD = re.compile(r"[A-Za-z]*+(?:[^\0-\x7f][A-Za-z]*+)+")
# Three digits after the mark could be thousands.
_DECIMAL_MARK = re.compile(r"[^\d,.]*[\d.,' ]*\d([.,])(?:\d{1,2}|\d{4,})[^\d,.]*")
_Edit = tuple[int, int, str]


def with_cells(
    data: bytes,
    sheet: str,
    cells: Mapping[tuple[int, int], CellValue],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> bytes:
    """A cell is quoted as the old one was. A number gets the decimal mark of its column."""
    table = _Table(data, encoding, delimiter)
    rows: dict[int, dict[int, CellValue]] = {}
    for (row, column), value in cells.items():
        rows.setdefault(row, {})[column] = value
    table.refuse_outside(rows, spare=MAX_EMPTY_ROWS + len(rows))
    edits = [
        edit for row in rows if row <= table.count for edit in table.cell_edits(row, rows[row])
    ]
    if added := [rows.get(row, {}) for row in range(table.count + 1, max(rows, default=0) + 1)]:
        edits.append(table.insertion(table.count, added))
    return table.edited(edits)


def with_rows(
    data: bytes,
    sheet: str,
    *,
    deleted: Sequence[int] = (),
    inserted_after: int = 0,
    rows: Sequence[Mapping[int, CellValue]] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
) -> bytes:
    """Both `deleted` and `inserted_after` count the rows as they are now.

    New rows are as wide as the row above, and have its quotes and its line end.
    """
    table = _Table(data, encoding, delimiter)
    table.refuse_outside([*deleted, *([inserted_after] if inserted_after else [])], spare=0)
    edits = [(table.starts[row - 1], table.starts[row], "") for row in set(deleted)]
    if rows:
        edits.append(table.insertion(inserted_after, rows, is_joined=inserted_after not in deleted))
    return table.edited(edits)


def with_order(
    data: bytes,
    moves: Mapping[int, int],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> bytes:
    """`moves` gives, for each row that changes, the one that takes its place. Line ends stay."""
    table = _Table(data, encoding, delimiter)
    table.refuse_outside(moves, spare=0)
    rows = {n: table.text[table.starts[n - 1] : table.starts[n]].rstrip("\r\n") for n in moves}
    starts = {slot: table.starts[slot - 1] for slot in moves}
    return table.edited([(at, at + len(rows[n]), rows[moves[n]]) for n, at in starts.items()])


def fields_at(
    data: bytes,
    places: Iterable[tuple[int, int]],
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
) -> list[str]:
    """What these cells hold."""
    table = _Table(data, encoding, delimiter)
    return [_unquoted("".join(table.fields(row)[at - 1 : at])) for row, at in places]


def _unquoted(field: str) -> str:
    return field[1:-1].replace('""', '"') if field[:1] == field[-1:] == '"' else field


class _Table:
    def __init__(self, data: bytes, encoding: str | None, delimiter: str | None) -> None:
        self._data, self._decoded = data, decode(data, encoding)
        if self._decoded.binary and data:
            raise CommandError("The file is not text, so it has no cells to change.")
        is_wide = self._decoded.encoding.startswith(("utf-16", "utf-32"))
        self._errors = "surrogatepass" if is_wide else "surrogateescape"
        body = data[len(self._decoded.bom) :]
        self.text = text = body.decode(self._decoded.encoding, self._errors)
        named = re.match(r"sep=(.)[\r\n]", text)
        lines = _LINE.findall(text[:_SAMPLE_CHARACTERS]) or [""]
        self._delimiter = delimiter or (named[1] if named else delimiter_of(lines))
        mark = re.escape(self._delimiter)
        field = rf'(?:"(?>(?:[^"]++|"")*)")?[^{mark}\r\n]*+'
        self._field = re.compile(field)
        record = re.compile(rf"(?!\Z){field}(?>(?:{mark}{field})*)(?:\r\n|\r|\n|\Z)")
        self.starts = [0, *(found.end() for found in record.finditer(text))]
        self.count = len(self.starts) - 1

    def refuse_outside(self, rows: Iterable[int], spare: int) -> None:
        for row in rows:
            if not 1 <= row <= self.count + spare:
                raise CommandError(f"There is no row {row:,}: the file has {self.count:,}.")

    def fields(self, row: int) -> list[str]:
        """As they are written, with their quotes."""
        fields: list[str] = []
        at = self.starts[row - 1] if 1 <= row <= self.count else None
        while at is not None and (found := self._field.match(self.text, at)):
            fields.append(found[0])
            at = found.end() + 1 if self.text.startswith(self._delimiter, found.end()) else None
        return fields

    def cell_edits(self, row: int, values: Mapping[int, CellValue]) -> list[_Edit]:
        fields, above = self.fields(row), self.fields(row - 1) if row > 2 else []
        edits, at = [], self.starts[row - 1]
        for column, old in enumerate(fields, 1):
            if column in values:
                like = old or "".join(above[column - 1 : column])
                if _unquoted(new := self._written(values[column], column, like)) != _unquoted(old):
                    edits.append((at, at + len(old), new))
            at += len(old) + 1
        quoted = '""' * all(field.startswith('"') for field in fields)
        further = range(len(fields) + 1, _width(values) + 1)
        if more := [self._written(values.get(column), column, quoted) for column in further]:
            edits.append((at - 1, at - 1, self._delimiter.join(["", *more])))
        return edits

    def insertion(
        self, after: int, rows: Sequence[Mapping[int, CellValue]], *, is_joined: bool = True
    ) -> _Edit:
        # A header is often quoted otherwise than the rows under it.
        near = range(min(max(after, 2), self.count), 0, -1)
        model = next((row for row in near if self.fields(row) != [""]), 0)
        like = dict(enumerate(self.fields(model), 1))
        lines = [
            self._delimiter.join(
                self._written(row.get(column), column, like.get(column, ""))
                for column in range(1, max(len(like), _width(row)) + 1)
            )
            for row in rows
        ]
        at = self.starts[after]
        ends = (self.text[: self.starts[n]][-2:] for n in (after, max(after - 1, 0), self.count))
        end = next((e if e == "\r\n" else e[-1] for e in ends if e.endswith(("\r", "\n"))), None)
        end = end or ("\r\n" if "\r\n" in self.text else "\n")
        if at and self.text[at - 1] not in "\r\n":  # The file's last line has no end, as before.
            return at, at, end * is_joined + end.join(lines)
        return at, at, end.join(lines) + end

    @cached_property
    def _sample(self) -> list[list[str]]:
        return [self.fields(row) for row in islice(range(1, self.count + 1), _SAMPLE_ROWS)]

    def _decimal_mark(self, column: int, like: str) -> str:
        own = [like, *("".join(row[column - 1 : column]) for row in self._sample)]
        others = (field for row in self._sample for field in row if self._delimiter != ",")
        for fields in (own, others):
            for field in fields:
                found = _DECIMAL_MARK.fullmatch(_unquoted(field))
                if found and field.count(found[1]) == 1:  # 1.2.2026 is a date.
                    return found[1]
        return "."

    def _written(self, value: CellValue, column: int, like: str) -> str:
        match value:
            case None:
                text = ""
            case bool():
                text = str(value).lower() if _unquoted(like).islower() else str(value).upper()
            case int() | float() | Decimal():
                if "." in (text := digits_of(value)):
                    text = text.replace(".", self._decimal_mark(column, like))
            case Formula():
                text = f"={value.text}"
            case Typed():
                text = value.text
            case str() | date() | time():
                text = str(value)
        if like.startswith('"') and self._is_quoted_by_choice(like, column):
            return _quoted(text)
        return _quoted(text) if self._needs_quotes(text) else text

    def _needs_quotes(self, text: str) -> bool:
        return any(sign in text for sign in (self._delimiter, '"', "\r", "\n"))

    def _is_quoted_by_choice(self, field: str, column: int) -> bool:
        if not self._needs_quotes(_unquoted(field)):
            return True
        fields = ("".join(row[column - 1 : column]) for row in self._sample)
        return all(other.startswith('"') for other in fields if other)

    def edited(self, edits: list[_Edit]) -> bytes:
        """The rest is copied as bytes, since some characters have two spellings."""
        encoding, offset, at = self._decoded.encoding, len(self._decoded.bom), 0
        pieces = [self._decoded.bom]
        for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
            kept, gone = (self.text[a:b] for a, b in ((at, start), (start, end)))
            size = len(kept.encode(encoding, self._errors))
            if (piece := self._data[offset : offset + size]).decode(encoding, self._errors) != kept:
                raise CommandError(f"The file is not valid {encoding}. Change it with code.")
            pieces += [piece, self._encoded(new)]
            offset, at = offset + size + len(gone.encode(encoding, self._errors)), end
        return b"".join([*pieces, self._data[offset:]])

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(rf"(?<![A-Za-z]){_WORD.pattern}", self.text))

    def _encoded(self, text: str) -> bytes:
        """Nothing is written that depends on a guess, but for words that the file already has."""
        encoding = self._decoded.encoding
        for word in _WORD.findall(text) if self._decoded.is_guess and not text.isascii() else ():
            if word not in self._words:
                sample = ", ".join(repr(known[:20]) for known in sorted(self._words)[:3])
                raise CommandError(
                    f"{word[:20]!r} depends on the file's encoding, which is only a guess. As "
                    f"{encoding} it holds {sample}. First give read_file the right one: "
                    f'encoding="{encoding}" if that reads well, or another.'
                )
        try:
            return text.encode(encoding)
        except UnicodeEncodeError as error:
            sign = text[error.start]
            raise CommandError(f"The file is in {encoding}, which cannot hold {sign!r}.") from None


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _width(row: Mapping[int, CellValue]) -> int:
    if not all(1 <= column <= MAX_COLUMNS for column in row):
        raise CommandError(f"Columns run from 1 to {MAX_COLUMNS:,}.")
    return max(row, default=0)
