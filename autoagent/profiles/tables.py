"""Delimited tables as a small model's code sees them, and the texts that are no tables."""

import csv
import difflib
import io
import json
import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from autoagent.documents.delimited import delimiter_of

_MOST_CHARACTERS = 400
_MISSING_KEY = re.compile(r"(?m)^KeyError: (['\"])(.+)\1$")


class Hint(NamedTuple):
    """For a script that failed on a table."""

    delimiter: str
    row: str
    nearest: str
    """The heading most like one that the script did not find."""


def _read(text: str, most: int | None = None) -> tuple[list[list[str]], str, int]:
    """The rows, their delimiter, and the number of lines that they take."""
    lines = io.StringIO(text, newline="").readlines() or [""]
    delimiter = delimiter_of(lines)
    reader = csv.reader(lines, delimiter=delimiter)
    return list(islice(filter(None, reader), most)), delimiter, reader.line_num


def lines_in(text: str, rows: int) -> int:
    """A cell may hold line breaks."""
    with suppress(csv.Error):
        return _read(text, rows)[2]
    return rows


def dialect(text: str) -> str:
    """What code would not expect: another delimiter, or headings with breaks or spare spaces."""
    notes = []
    with suppress(csv.Error, IndexError):
        rows, delimiter, _ = _read(text, 1)
        if delimiter != ",":
            notes.append(f"sep={json.dumps(delimiter)}")
            notes += ['decimal=","'] * bool(re.search(r"\d,\d\d?\b", text))
        if any(heading != " ".join(heading.split()) for heading in rows[0]):
            notes.append(f"columns {json.dumps(rows[0], ensure_ascii=False)[:_MOST_CHARACTERS]}")
    return ", ".join(notes)


def hint(text: str, error: str) -> Hint | None:
    try:
        delimiter = _read(text, 1)[1]
        row = next(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))
    except (csv.Error, StopIteration):
        return None
    headings = [heading for heading in row if heading is not None]
    folded = {" ".join(heading.casefold().split()): heading for heading in headings}
    missing = [key for _, key in _MISSING_KEY.findall(error) if key not in headings]
    near = difflib.get_close_matches(missing[-1].casefold(), folded, 1) if missing else []
    return Hint(
        delimiter=json.dumps(delimiter) * (delimiter != ","),
        row=repr(row)[:_MOST_CHARACTERS],
        nearest=repr(folded[near[0]])[:_MOST_CHARACTERS] if near else "",
    )


def flaw(old: str, new: str) -> str | None:
    """Any text parses as CSV, but only a table has rows of one length, and a remark is none."""
    try:
        before = _read(old)[0]
    except csv.Error:
        return None
    try:
        after = _read(new)[0]
    except csv.Error as error:
        return str(error) if _is_even(before) else None
    if _is_even(before) and not _is_even(after):
        return "its rows do not all have the same number of columns"
    if _is_grid(before) and not _is_grid(after) and not _cells(before) & _cells(after):
        return "it is no table, and keeps nothing of the one that was there"
    return None


def _is_even(rows: list[list[str]]) -> bool:
    return len(set(map(len, rows))) <= 1


def _is_grid(rows: list[list[str]]) -> bool:
    return sum(len(row) > 1 for row in rows) > 1


def _cells(rows: list[list[str]]) -> set[str]:
    return {cell.strip().casefold() for row in rows for cell in row} - {""}
