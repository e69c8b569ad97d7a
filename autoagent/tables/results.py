"""Tables and rows as the model and its code are given them."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

from autoagent.core.text import count_of, listed
from autoagent.tables.columns import Column, short, tidy
from autoagent.tables.numbers import exact
from autoagent.tables.table import Table

_MOST_COLUMNS, _MOST_NOTES = 80, 12
_FEW_VALUES = 8


def text_of(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float() | Decimal() if math.isfinite(value):
            return format(exact(value), "f")
        case list():
            return f"[{', '.join(map(text_of, value))}]"
    return str(value)


def for_code(value: object) -> object:
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list():
            return [for_code(inner) for inner in value]
        case dict():
            return {str(key): for_code(inner) for key, inner in value.items()}
    return value.isoformat() if isinstance(value, datetime) else str(value)


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(text_of, row) for row in rows)
    return text.getvalue().removesuffix("\n")


def described(
    table: Table,
    reserved: frozenset[str],
    *,
    with_values: bool = False,
    used: Iterable[Column] = (),
) -> str:
    """Its name and typed columns on one line, and then what was assumed."""

    def spelt(name: str) -> str:
        return f'"{name}"' if name in reserved else name

    columns = []
    for column in table.columns:
        entry = f"{spelt(column.name)} {column.label}"
        if with_values and table.is_whole and not (column.reading or column.choices):
            values = {
                tidy(cell).lower(): tidy(cell) for cell in reversed(column.cells) if cell.strip()
            }
            if 0 < len(values) <= _FEW_VALUES and len(values) * 2 <= len(table.sample):
                entry += f" [{' | '.join(sorted(map(short, values.values())))}]"
        columns.append(entry)
    place = table.file + (f", sheet {table.sheet.name}" if table.sheet else "")
    size = "" if table.count is None else f", {count_of(table.count, 'row')}"
    notes = list(table.notes())
    if more := notes[_MOST_NOTES:]:
        rest = count_of(len(more), "more note")
        notes[_MOST_NOTES:] = [f"And {rest}, which a query gives for the columns that it uses."]
        notes += [note for column in used for note in column.notes if note in more]
    title = f"Table {spelt(table.name)} ({place}{size}): {listed(columns, _MOST_COLUMNS)}"
    return "\n".join([title, *(f"- {note}" for note in notes)])
