"""A large CSV or TSV file as its shape and its first rows, without holding it in memory."""

import codecs
import csv
import io
import time
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import IO

from autoagent.core.decoding import decode
from autoagent.core.text import clip_middle
from autoagent.documents import limits
from autoagent.documents.tables import large_table_note

_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_HEAD_BYTES = 100_000
_CHUNK_BYTES = 1 << 22
_COUNTING_SECONDS = 1.0
_MAX_ROW_CHARACTERS = 2_000
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'"\r\n'))


def is_delimited(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def table_preview(file: IO[bytes], size: int, encoding: str | None = None) -> str | None:
    """`None` for a file that is small enough to read whole, or is no text."""
    if size <= limits.LARGE_TABLE_BYTES:
        return None
    decoded = decode(file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES), encoding)
    if decoded.binary:
        return None
    lines = io.StringIO(decoded.text, newline="").readlines()
    delimiter = delimiter_of(lines)
    reader = csv.reader(lines, delimiter=delimiter)
    ends = [reader.line_num for _ in reader]
    # A quote inside a field, as in 5" pipe, hides no line end.
    has_quoting = abs(_line_ends(decoded.text.encode(), False)[0] - len(ends)) <= 1
    file.seek(len(decoded.bom))
    rows = _count(file, size, decoded.encoding, has_quoting)
    first = lines[: ends[: limits.FIRST_ROWS][-1]]
    shown = "\n".join(clip_middle(line.rstrip("\r\n"), _MAX_ROW_CHARACTERS) for line in first)
    return (
        f"{decoded.note}{large_table_note(rows, _shape(lines, delimiter)[1], 'read_csv')}\n{shown}"
    )


def delimiter_of(lines: Sequence[str]) -> str:
    """The one that splits most of the first rows alike."""
    return max(",;\t|", key=lambda delimiter: _shape(lines, delimiter))


def _shape(lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    rows = islice(csv.reader(lines, delimiter=delimiter), limits.FIRST_ROWS)
    width, times = Counter(map(len, rows)).most_common(1)[0]
    return times * (width > 1), width


def _line_ends(data: bytes, in_quotes: bool) -> tuple[int, bool]:
    """How many are outside quotes, and whether a quote is still open."""
    end = b"\n" if b"\n" in data else b"\r"
    pieces = data.translate(None, _ALL_BUT_MARKS).replace(b'""', b"").split(b'"')
    return b"".join(pieces[in_quotes::2]).count(end), in_quotes ^ (len(pieces) % 2 == 0)


def _count(file: IO[bytes], size: int, encoding: str, has_quoting: bool) -> str:
    deadline = time.monotonic() + _COUNTING_SECONDS
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    rows, in_quotes, last = 0, False, b""
    while chunk := file.read(_CHUNK_BYTES):
        last = decoder.decode(chunk).encode() if is_wide else chunk
        ends, in_quotes = _line_ends(last if has_quoting else last.replace(b'"', b""), in_quotes)
        rows += ends
        if time.monotonic() > deadline and file.tell() < size:
            return f"about {round(rows * size // file.tell(), -3):,}"
    if in_quotes:
        file.seek(0)
        return _count(file, size, encoding, has_quoting=False)
    rows += not last.endswith((b"\n", b"\r"))
    return f"{rows:,}"
