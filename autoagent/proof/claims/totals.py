"""What a model can tell from a table by eye: its number of rows, and each column's sum and mean."""

import csv
from collections import defaultdict
from contextlib import suppress

from autoagent.documents.delimited import delimiter_of
from autoagent.documents.sheets import letters
from autoagent.proof.claims.numbers import RUN, decimal_mark, readings_of

_MOST_ROWS = 2_000
_LONGEST_CELL = 20


def totals_of(text: str) -> str:
    """A line for each, or nothing if the text is no table or list of numbers."""
    lines = [line for line in text.splitlines() if line.strip()]
    if not 1 < len(lines) <= _MOST_ROWS:
        return ""
    columns: dict[int, list[float]] = defaultdict(list)
    mark, rows = decimal_mark(text, is_prose=False), []
    with suppress(csv.Error):
        rows = list(csv.reader(lines, delimiter=delimiter_of(lines)))
    for row in rows:
        for column, cell in enumerate(row):
            runs = RUN.findall(cell) if len(cell) <= _LONGEST_CELL else []
            if len(runs) == 1 and (readings := readings_of(runs[0], mark)):
                sign = -1 if cell.lstrip().startswith(("-", "−")) and " " not in cell.strip() else 1
                columns[column].append(sign * readings[0].value)
    found = []
    for column, values in columns.items():
        if len(values) > max(len(rows) / 2, 1):
            total, count = sum(values), len(values)
            found.append(f"{count} rows; sum {total:.10g}; mean {total / count:.10g}")
            found[-1] += f" (of column {letters(column + 1)})"
    return "\n".join(found)
