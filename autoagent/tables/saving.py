"""Saving a query's rows. A cell that the query only passed on is saved as it was written."""

import csv
import json
import math
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlglot import exp

from autoagent.core.errors import CommandError
from autoagent.core.text import listed
from autoagent.documents import limits
from autoagent.tables.binding import NO_UNIT, RAW, Bound, Origin, units_of
from autoagent.tables.dates import Moment
from autoagent.tables.engine import Engine
from autoagent.tables.names import distinct, literal, quoted
from autoagent.tables.numbers import Number, exact
from autoagent.tables.results import for_code, text_of

# What a spreadsheet would run. +49 30-123, -5 and @name are left as they are.
FORMULA = r"(?s)^\s*(?:=.|[-+@].*(?:[A-Za-z]\s*\(.*[,;:'\x22)]|[|]|![A-Z$])|[-+][\d\s.]+[+*^&])"
_PROSE = r"(?s)^\s*[-+@][^|!(]*[A-Za-z]\s+[A-Za-z]+\s+\([^|!()]*\)[^|!(]*$"
_RESULT = quoted(RAW + "result")


def as_text(cell: str) -> str:
    """For a CSV file, where only an apostrophe keeps text from being run."""
    return f"'{cell}" if re.search(FORMULA, cell) and not re.search(_PROSE, cell) else cell


def _is_formula(sql: str) -> str:
    is_signed = f"({sql} < '0' OR {sql} >= '=' AND {sql} < 'A')"  # Far quicker than the search.
    formula, prose = (f"regexp_matches({sql}, {literal(each)})" for each in (FORMULA, _PROSE))
    found = f"{formula} AND NOT {prose}"
    return f"CASE WHEN {is_signed} THEN {found} ELSE false END"


@dataclass
class _Field:
    header: str
    type: str
    origins: list[Origin]
    value: str
    written: str = "NULL::TEXT"

    @property
    def number(self) -> Number | None:
        readings = (origin.column.reading for origin in self.origins)
        return next((reading for reading in readings if isinstance(reading, Number)), None)

    @property
    def is_text(self) -> bool:
        """A workbook's number or date would lose something: its being text, or its time zone."""
        return any(
            column.is_stored_as_text
            or (isinstance(column.reading, Moment) and column.reading.has_zone)
            for _, _, column in self.origins
        )


def save(engine: Engine, bound: Bound, path: Path) -> tuple[int, list[str], list[tuple[Any, ...]]]:
    """Returns the number of rows, what there is to say, and the header with the first rows."""
    described = [(row[0], row[1]) for row in engine.rows(f"DESCRIBE {bound.sql()}")]
    origins = _origins(bound, [name for name, _ in described])
    fields = {
        at: _Field(_header(name, origins[at]), kind, origins[at], f"r.v{at}")
        for at, (name, kind) in enumerate(described)
        if not name.startswith(RAW)
    }
    own = list(fields.values())
    notes = [note for field in own for note in _unify(field, path)]
    rows = _with_cells(engine, bound, fields, len(described))
    if path.suffix == ".xlsx":
        count = _save_workbook(engine, own, rows, path)
    elif path.suffix == ".json":
        count = _save_json(engine, own, rows, path)
    else:
        count, more = _save_delimited(engine, own, rows, path)
        notes += more
    first = engine.rows(f"SELECT {', '.join(f.value for f in own)} FROM {_RESULT} r LIMIT 5")
    return count, notes, [tuple(field.header for field in own), *first]


def _unify(field: _Field, path: Path) -> list[str]:
    """Cells of tables that are written differently would mislead in one column."""
    units = units_of(field.origins)
    if len({*units} - {NO_UNIT}) > 1:
        raise CommandError(
            f"Nothing was saved: {field.header} mixes units: {listed(units, 5)}. In each SELECT, "
            "write as_written(x) to keep them, or x * 1 and the unit in a column of its own."
        )
    readings = [origin.column.reading for origin in field.origins]
    points = {
        r.point
        for r in readings
        if isinstance(r, Number) and (r.groups or r.scale or r.fixed_decimals)
    }
    orders = {r.formats[0][:2].lower() for r in readings if isinstance(r, Moment)}
    if len(units) > 1 or (path.suffix != ".xlsx" and max(len(points), len(orders)) > 1):
        field.origins = []
        return [f"The tables write {field.header} differently, so it is saved in one plain form."]
    return []


def _origins(bound: Bound, names: Sequence[str]) -> list[list[Origin]]:
    seen: Counter[str] = Counter()
    found = []
    for name in map(str.lower, names):
        same = [origins for other, origins in bound.outputs if other == name]
        found.append(same[seen[name]] if seen[name] < len(same) else [])
        seen[name] += 1
    return found


def _header(name: str, origins: Sequence[Origin]) -> str:
    column = origins[0].column if origins else None
    return column.header or name if column and column.name == name.lower() else name


def _with_cells(engine: Engine, bound: Bound, fields: dict[int, _Field], width: int) -> str:
    """Run the query, and return the SQL from FROM on that gives each field its `written`."""
    names, query = [f"v{at}" for at in range(width)], bound.query
    # Rows that it does not sort stay in the order of their file.
    is_unsorted = not any(
        isinstance(order.parent, exp.Query) for order in query.find_all(exp.Order)
    )
    if isinstance(query, exp.Select) and _keeps_rows(query):
        # Each row comes from one row of each table, and can bring its cells along.
        for at, field in fields.items():
            if field.origins and (origin := field.origins[0]).node.parent_select is query:
                cell = bound.widened(origin.node, origin.column.name)
                query.select(exp.alias_(cell, f"{RAW}{at}"), copy=False)
                field.written = f"r.w{at}"
        places = [o.node for f in fields.values() for o in f.origins[:1] if o.table.count]
        if query.args.get("joins") and is_unsorted and places and places[0].parent_select is query:
            query.order_by(bound.widened(places[0], ""), copy=False)
        # A star now also gives the raw cells.
        described = [row[0] for row in engine.rows(f"DESCRIBE {bound.sql()}")]
        plain = iter(fields)
        names = [
            f"v{next(plain)}"
            if not name.startswith(RAW)
            else f"w{name[1:]}"
            if name[1:].isdigit()
            else f"x{at}"
            for at, name in enumerate(described)
        ]
    kept = ", ".join(name for name in names if name[0] != "x")
    engine.run(
        f"CREATE OR REPLACE TEMP TABLE {_RESULT} AS SELECT {kept} FROM ({bound.sql()}) "
        f"r({', '.join(names)})"
    )
    joins = _look_up([field for field in fields.values() if not field.written.startswith("r.")])
    keys = [*(f"{alias}.place" for alias in joins if is_unsorted), "r.rowid"]
    order = f" ORDER BY {', '.join(keys)}" if joins else ""
    return f"FROM {_RESULT} r {' '.join(joins.values())}{order}"


def _keeps_rows(query: exp.Select) -> bool:
    """No rows are merged, and there is no doubt which column of a table each of its own is."""
    if any(query.args.get(part) for part in ("distinct", "group", "having")):
        return False
    if any(join.method or join.args.get("using") for join in query.args.get("joins") or ()):
        return False
    calls = (call for node in query.selects for call in node.find_all(exp.AggFunc, exp.Anonymous))
    if any(not call.find_ancestor(exp.Window, exp.Subquery) for call in calls):
        return False
    stars = [star for node in query.selects if node.is_star and (star := node.find(exp.Star))]
    renames = any(alias.columns for alias in query.find_all(exp.TableAlias))
    if renames or query.find(exp.Pivot, exp.Columns) or any(any(s.args.values()) for s in stars):
        return False
    # The raw cells that a star brings would shift the columns that ORDER BY 3 counts.
    keys = query.args["order"].expressions if query.args.get("order") else ()
    is_by_place = any(key.this.is_int or isinstance(key.this, exp.Var) for key in keys)
    return not (is_by_place and stars and (len(query.selects) > 1 or query.args.get("joins")))


def _look_up(fields: Sequence[_Field]) -> dict[str, str]:
    """After grouping or a subquery: joins to the cells of the first row with the same values."""
    joins = {}
    places = {id(origin.node): origin.table for field in fields for origin in field.origins}
    for number, (place, table) in enumerate(places.items()):
        pairs = [
            (field, origin.column)
            for field in fields
            for origin in field.origins
            if id(origin.node) == place and (field.type == "VARCHAR") == (not origin.column.reading)
        ]
        keys, cells, tests = [], [], []
        for at, (field, column) in enumerate(pairs):
            # Bytes, since text is compared without its case.
            form = "{}" if column.reading else "encode({})"
            keys.append(f"{form.format(quoted(column.name))} AS k{at}")
            cells.append(f"w{at} := {quoted(RAW + column.name)}")
            tests.append(f"{form.format(field.value)} IS NOT DISTINCT FROM t{number}.k{at}")
            field.written = f"coalesce({field.written}, t{number}.cells.w{at})"
        if pairs:
            row = f"struct_pack({', '.join(cells)})"
            line = "0" if table.count is None else quoted(RAW)
            first = f"arg_min({row}, {line}) AS cells, min({line}) AS place"
            joins[f"t{number}"] = (
                f"LEFT JOIN (SELECT {', '.join(keys)}, {first} FROM "
                f"{quoted(RAW + table.name)} GROUP BY ALL) t{number} ON {' AND '.join(tests)}"
            )
    return joins


def _save_delimited(
    engine: Engine, fields: Sequence[_Field], rows: str, path: Path
) -> tuple[int, list[str]]:
    """Copied rows keep their file's separator, and computed numbers go with those beside them."""
    origins = [origin for field in fields for origin in field.origins[:1]]
    has_commas = any(field.number and field.number.point == "," for field in fields)
    table = origins[0].table if origins else None
    is_copy = table and (has_commas or {*table.columns} <= {origin.column for origin in origins})
    dialect = table.dialect if table and is_copy else None
    delimiter = "\t" if path.suffix == ".tsv" else dialect.delimiter if dialect else ","
    cells, risks = [], []
    for field in fields:
        text = f"{field.value}::TEXT"
        if field.type in ("DOUBLE", "FLOAT"):
            text = f"format('{{:.15g}}', {field.value})"
        if has_commas and field.type.startswith(("DOUBLE", "FLOAT", "DECIMAL")):
            text = f"replace({text}, '.', ',')"
        cell = f"coalesce({field.written}, {text})"
        if field.type == "VARCHAR":
            risks.append(f"count(*) FILTER ({_is_formula(cell)})")
            cell = f"if({_is_formula(cell)}, '''' || {cell}, {cell})"
        cells.append(cell)
    is_list = path.suffix == ".txt" and len(fields) == 1
    body = path.with_suffix(".body")
    marks = "QUOTE '', ESCAPE ''" if is_list else f"DELIMITER {literal(delimiter)}"
    [(count,)] = engine.rows(
        f"COPY (SELECT {', '.join(cells)} {rows}) TO {literal(str(body))} (FORMAT csv, HEADER "
        f"false, {marks})"
    )
    # Without the mark, Excel would misread what it could read in the source.
    is_marked = dialect and (dialect.mark or dialect.encoding != "utf-8")
    with path.open("w", encoding="utf-8-sig" if is_marked else "utf-8", newline="") as file:
        if not is_list:
            csv.writer(file, delimiter=delimiter, lineterminator="\n").writerow(
                as_text(f.header) for f in fields
            )
    with path.open("ab") as whole, body.open("rb") as rest:
        shutil.copyfileobj(rest, whole, 1 << 20)
    unordered = rows.rpartition(" ORDER BY ")[0] if rows.endswith("r.rowid") else rows
    guarded = engine.rows(f"SELECT {' + '.join(risks)} {unordered}")[0][0] if risks else 0
    note = (
        f"An apostrophe was put before {guarded:,} of the cells, which a spreadsheet would have "
        "run."
    )
    return count, [note] if guarded else []


def _save_json(engine: Engine, fields: Sequence[_Field], rows: str, path: Path) -> int:
    [(count,)] = engine.rows(f"SELECT count(*) FROM {_RESULT}")
    if count * len(fields) > limits.MAX_CELLS:
        raise CommandError(f"JSON takes {limits.MAX_CELLS:,} cells. Save these rows as .csv.")
    keys = distinct(field.header for field in fields)
    found = engine.rows(f"SELECT {', '.join(field.value for field in fields)} {rows}")
    objects = [dict(zip(keys, map(for_code, row), strict=True)) for row in found]
    path.write_text(json.dumps(objects, ensure_ascii=False, indent=2) + "\n", "utf-8")
    return len(objects)


def _save_workbook(engine: Engine, fields: Sequence[_Field], rows: str, path: Path) -> int:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    from autoagent.documents.editing.cells import MAX_DIGITS, MAX_TEXT, escaped

    [(count,)] = engine.rows(f"SELECT count(*) FROM {_RESULT}")
    if count * len(fields) > limits.MAX_CELLS:
        raise CommandError(f"A workbook takes {limits.MAX_CELLS:,} cells. Save these rows as .csv.")
    found = engine.rows(f"SELECT {', '.join(f'{f.value}, {f.written}' for f in fields)} {rows}")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    for at, field in enumerate(fields):
        texts = [field.header, *(row[2 * at + 1] or text_of(row[2 * at]) for row in found[:200])]
        sheet.column_dimensions[get_column_letter(at + 1)].width = min(max(map(len, texts)) + 3, 60)

    def cell_of(value: Any, written: str | None = None, number: Number | None = None) -> Any:
        # A spreadsheet would round a longer whole number.
        is_number = type(value) is int and len(str(value).strip("-0")) <= MAX_DIGITS
        if is_number or (isinstance(value, float | Decimal) and math.isfinite(value)):
            is_share = number and number.units == ["%"]
            cell = WriteOnlyCell(sheet, float(exact(value) / (100 if is_share else 1)))
            cell.number_format = _number_format(number) if number else "General"
            return cell
        if isinstance(value, bool | time) or (isinstance(value, date) and value.year >= 1900):
            return value.replace(tzinfo=None) if isinstance(value, datetime | time) else value
        if len(text := written or text_of(value)) > MAX_TEXT:
            raise CommandError(f"A sheet's cell holds {MAX_TEXT:,} characters. Save this as .csv.")
        cell = WriteOnlyCell(sheet, escaped(text) or None)
        cell.data_type = "s" if text else "n"  # Or openpyxl takes "=…" for a formula.
        return cell

    def cells_of(row: tuple[Any, ...]) -> Iterator[Any]:
        for at, number in enumerate(numbers):
            value, written = row[2 * at : 2 * at + 2]
            yield cell_of(written if written and are_texts[at] else value, written, number)

    numbers, are_texts = [field.number for field in fields], [field.is_text for field in fields]
    headers = [cell_of(field.header) for field in fields]
    for header in headers:
        header.font = Font(bold=True)
    sheet.append(headers)
    for row in found:
        sheet.append(list(cells_of(row)))
    book.save(path)
    return int(count)


def _number_format(number: Number) -> str:
    decimals = max(number.scale, number.fixed_decimals)
    if not (number.units or number.groups or number.fixed_decimals):
        return "General"
    digits = ("#,##0" if number.groups else "0") + ("." + "0" * decimals if decimals else "")
    if not (form := next((form for form in number.forms if form.unit), None)):
        return digits
    if form.unit == "%":
        return f"{digits}%"
    return f'"{form.unit}"{digits}' if form.unit in form.before else f'{digits}" {form.unit}"'
