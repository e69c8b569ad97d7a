"""The start of a text or a table, as the report shows it."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from autoagent.core.errors import CommandError
from autoagent.core.text import count_of
from autoagent.documents.tables import table_lines

MAX_CHARACTERS = 60_000
MAX_ROWS = 200


def excerpt(text: str, *, is_table: bool) -> tuple[str, str]:
    """Markdown, and a remark on what is left out.

    Each table is cut by itself, so that a long sheet does not push out the next.
    """
    kept, rows, left_out = [], 0, 0
    for line in _table(text) if is_table else text.splitlines():
        rows = rows + 1 if line.startswith("|") else 0
        if rows > MAX_ROWS + 2:
            left_out += 1
        else:
            kept.append(line)
    text = "\n".join(kept)
    remark = f"Left out: {count_of(left_out, 'more row')}. " if left_out else ""
    if len(text) > MAX_CHARACTERS:
        # At a line's end if there is one, so that no number is cut in two.
        cut = text[:MAX_CHARACTERS].rpartition("\n")[0] or text[:MAX_CHARACTERS]
        text, remark = cut, f"{remark}Left out: the last {len(text) - len(cut):,} characters."
    return text, remark.strip()


def _table(text: str) -> Iterator[str]:
    def rows(delimiter: str) -> Iterator[list[str]]:
        return filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))

    try:
        delimiter = max(",;\t", key=lambda mark: min(map(len, islice(rows(mark), 5)), default=0))
        return table_lines(list(rows(delimiter)))
    except csv.Error as error:
        raise CommandError(str(error)) from error
