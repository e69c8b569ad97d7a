"""Excel as Markdown: a table a sheet, with the column letters and row numbers that formulas use."""

import datetime
import io
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import get_column_letter

from autoagent.documents import limits
from autoagent.documents.limits import past_limit
from autoagent.documents.tables import table_lines

# It warns of each feature that saving would drop; nothing is saved here.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


def excel_lines(data: bytes) -> Iterator[str]:
    # openpyxl gives a cell's formula or its last result, never both: so the file is opened twice.
    with (
        closing(load_workbook(io.BytesIO(data), read_only=True)) as formulas,
        closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as results,
    ):
        cells = 0
        for sheet in formulas.worksheets:
            rows = []
            for number, row in _rows(sheet, results[sheet.title]):
                cells += len(row)
                if cells > limits.MAX_CELLS:
                    raise past_limit(limits.MAX_CELLS, "cells")
                if any(row):
                    while not row[-1]:
                        row.pop()
                    rows.append([str(number), *row])
            hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
            yield f"## Sheet: {sheet.title}{hidden}\n"
            if rows:
                letters = map(get_column_letter, range(1, max(map(len, rows))))
                yield from table_lines([["", *letters], *rows])
            yield "" if rows else "[Empty.]\n"


def _rows(sheet: Any, results: Any) -> Iterator[tuple[int, list[str]]]:
    # The size that a sheet declares is often wrong, and openpyxl would cut or pad to it.
    sheet.reset_dimensions()
    results.reset_dimensions()
    computed = enumerate(results.iter_rows(), 1)
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > limits.MAX_ROWS:
            raise past_limit(limits.MAX_ROWS, "rows")
        if any(cell.data_type == "f" for cell in row):
            cached = next(cells for at, cells in computed if at == number)
            row = [c if c.value is not None else f for f, c in zip(row, cached, strict=True)]
        yield number, [_shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        if cell.number_format.endswith("%"):
            return f"{value * 100:.15g}%"
        if set(cell.number_format) == {"0"} and isinstance(value, int):
            return str(value).zfill(len(cell.number_format))  # Postcodes and the like.
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    return str(getattr(value, "text", value))  # An array formula is an object.
