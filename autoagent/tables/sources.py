"""A file's rows, with each cell as the text that it holds."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import IO

from autoagent.core.decoding import decode
from autoagent.documents import limits
from autoagent.documents.formats import Kind, kind_of
from autoagent.documents.limits import SoundFileError, UnreadableError
from autoagent.documents.sheets import Sheet, column_of, letters
from autoagent.tables.layout import LOOKED_AT, Row
from autoagent.tables.numbers import values_of

HEAD_BYTES = 1 << 16
CHUNK_BYTES = 1 << 20
MAX_CELL_CHARACTERS = 1_000_000
MAX_COLUMNS = 2_000
_END = "\uffff"
_SUM = re.compile(r"=\+?(?:SUM\(|AVERAGE\(|SUBTOTAL\(\d+,)([A-Z]+)\d+:\1\d+\)", re.I)
_TABLE_TOTAL = re.compile(r"=SUBTOTAL\(10\d,[\w.]*\[[^\[\]@]+\]\)")
"""What Excel puts in a table's row of totals."""
_AREA = re.compile(r"([A-Z]+)(\d+):([A-Z]+)(\d+)")


@dataclass(frozen=True)
class Dialect:
    encoding: str
    mark: bytes
    """The byte order mark."""
    is_guess: bool
    delimiter: str
    skips_spaces: bool
    """A space stands before quoted cells."""

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        # The reader takes an open quote to the end of the file without a word.
        reader = csv.reader(
            chain(lines, [_END]), delimiter=self.delimiter, skipinitialspace=self.skips_spaces
        )
        number = 0
        with suppress(csv.Error):
            for cells in reader:
                if cells and cells[-1].endswith(_END):
                    if cells == [_END]:
                        return
                    break
                number += 1
                if number > 1 or not (cells and cells[0].startswith("sep=")):
                    yield Row(number, cells)
        raise UnreadableError(
            f"has a quote in row {number + 1:,} that is never closed, or a cell of over "
            f"{MAX_CELL_CHARACTERS:,} characters. Mend that row with edit_file, or use code"
        )

    def lines(self, file: IO[bytes]) -> Iterator[str]:
        file.seek(len(self.mark))
        text = io.TextIOWrapper(file, self.encoding, "replace", newline="")
        try:
            for line in text:  # noqa: UP028 (`yield from` would close the file.)
                yield line
        finally:
            if not file.closed:
                text.detach()


def dialect_of(
    file: IO[bytes], name: str, encoding: str | None, *, by_start: bool = False
) -> Dialect:
    """With `by_start`, a file that starts in ASCII is taken for UTF-8 without a further look."""
    file.seek(0)
    head = file.read(HEAD_BYTES)
    is_wide = head.count(b"\0") * 10 > len(head) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    sample = head if is_wide or encoding or (by_start and head.isascii()) else _beyond_ascii(file)
    if not (encoding or is_wide) and sample.decode(errors="ignore").encode() == sample:
        mark = codecs.BOM_UTF8 if head.startswith(codecs.BOM_UTF8) else b""
        encoding, is_guess = "utf-8", False
    else:
        decoded = decode(sample, encoding)
        if decoded.binary:
            raise UnreadableError("is not text, and not a workbook. Look at it with read_file")
        encoding, mark, is_guess = decoded.encoding, decoded.bom, decoded.is_guess
    text = head[len(mark) :].decode(encoding, "replace")
    if text.lstrip()[:5].lower() in ("<html", "<!doc", "<?xml", "<tabl"):
        raise UnreadableError("holds HTML or XML, whatever its name. Read it with code")
    named = re.match(r"sep=(.)[\r\n]", text)
    delimiter = named[1] if named else _delimiter(text, is_list=name.lower().endswith(".txt"))
    return Dialect(
        encoding,
        mark,
        is_guess,
        delimiter,
        f'{delimiter} "' in text and f'{delimiter}"' not in text,
    )


def _beyond_ascii(file: IO[bytes]) -> bytes:
    """All of a small file. Of a large one, the first lines that tell its encoding."""
    file.seek(0)
    if len(data := file.read(limits.LARGE_TABLE_BYTES + 1)) <= limits.LARGE_TABLE_BYTES:
        return data
    file.seek(0)
    found = b""
    while len(found) < HEAD_BYTES and (chunk := file.read(HEAD_BYTES) + file.readline(HEAD_BYTES)):
        if not chunk.isascii():
            found += b"".join(line for line in chunk.splitlines(True) if not line.isascii())
    return found


def _delimiter(text: str, *, is_list: bool) -> str:
    """The one that splits most rows alike. A list of one column gets one that splits none."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines = [line for line in islice(io.StringIO(text, newline=""), LOOKED_AT) if line.strip()]

    def score(delimiter: str) -> tuple[float, bool, int]:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0, False, 0
        width, times = widths.most_common(1)[0]
        # Commas in the rows but not in the header are decimal commas, or part of the text.
        is_all = times == len(rows) or (not is_list and widths.total() * 4 > len(rows))
        is_numbers = delimiter == "," and all(values_of(",".join(row)) for row in rows[1:])
        is_split = is_all and not (len(rows[0]) == 1 and is_numbers)
        return (times / len(rows) if is_split else 0), delimiter != ",", width

    scores = {delimiter: score(delimiter) for delimiter in ",;\t|"}
    if scores[best := max(scores, key=scores.__getitem__)][0]:
        return best
    is_quoted = any(line.startswith('"') for line in lines)
    return next((mark for mark in ",;\t" if mark not in text or is_quoted), "\x1f")


def sheets_in(file: IO[bytes], name: str) -> list[Sheet] | None:
    """`None` for a file that is no workbook, whatever its name."""
    is_packed = file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    file.seek(0)
    if not is_packed:
        return None
    if len(data := file.read(limits.MAX_DOCUMENT_BYTES + 1)) > limits.MAX_DOCUMENT_BYTES:
        raise limits.past_limit(limits.MAX_DOCUMENT_BYTES, "bytes for a workbook")
    if (kind := kind_of(data, name)) is Kind.EXCEL:
        from autoagent.documents.excel import excel_sheets

        sheets = excel_sheets(data, whole=True)
    elif kind is Kind.OLD_EXCEL:
        from autoagent.documents.old_excel import old_excel_sheets

        sheets = list(old_excel_sheets(data))
    elif "EncryptedPackage".encode("utf-16-le") in data:
        raise SoundFileError(limits.ENCRYPTED)
    else:
        raise UnreadableError("is damaged, or is no .xlsx or .xls workbook. Try read_file")
    if any(sheet.full_rows for sheet in sheets):
        raise limits.past_limit(limits.MAX_CELLS, "cells")
    return sheets


def sheet_rows(sheet: Sheet) -> Iterator[Row]:
    cells = sheet.cells | sheet.stored
    last = max((row for row, _ in cells), default=0)
    # A name that spans several rows is in each of them. A number would then count twice.
    for area in filter(None, map(_AREA.fullmatch, sheet.merged)):
        top, left = int(area[2]), column_of(area[1])
        if (text := cells.get((top, left))) and not values_of(text):
            cells |= dict.fromkeys(product(range(top, min(int(area[4]), last) + 1), [left]), text)
    rows: dict[int, list[str]] = {}
    for (number, column), text in sorted(cells.items()):
        if column > MAX_COLUMNS:
            raise limits.past_limit(MAX_COLUMNS, "columns")
        row = rows.setdefault(number, [])
        row += [*[""] * (column - 1 - len(row)), text]
    return (Row(*pair) for pair in rows.items())


def summing_rows(sheet: Sheet) -> set[int]:
    """Where a formula adds up its own column, and no number was typed in beside it."""
    rows = set()
    for (row, column), formula in sheet.formulas.items():
        found = _SUM.fullmatch(formula.replace("$", ""))
        if (found and found[1].upper() == letters(column)) or _TABLE_TOTAL.fullmatch(formula):
            rows.add(row)
    return rows and rows - {row for row, _ in sheet.numbers - sheet.formulas.keys()}
