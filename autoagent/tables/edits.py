"""UPDATE, INSERT and DELETE: run as a query, and written back to just those cells and rows."""

import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from itertools import pairwise
from typing import Any, cast

from sqlglot import exp

from autoagent.core.errors import CommandError, FindingError, did_you_mean
from autoagent.core.text import count_of, listed
from autoagent.documents.editing import delimited
from autoagent.documents.editing.values import CellValue, Typed
from autoagent.documents.sheets import address
from autoagent.tables.binding import RAW
from autoagent.tables.cells import Clock, Reading, Truth, plain
from autoagent.tables.columns import Column, short
from autoagent.tables.dates import Moment, as_moment
from autoagent.tables.dialects import name_of
from autoagent.tables.engine import Engine
from autoagent.tables.layout import Row
from autoagent.tables.names import ALL_ROWS, key_of, literal
from autoagent.tables.numbers import Number, exact
from autoagent.tables.results import as_csv, text_of
from autoagent.tables.saving import as_text
from autoagent.tables.table import ROW, Table

MAX_CELLS = 1_000_000
_TO_ADD = "To add a column, save SELECT *, … AS name FROM t into the table's own file."
Cell = tuple[str, CellValue]
"""As a CSV file would hold it, and as a workbook does."""


@dataclass
class Plan:
    table: Table
    cells: dict[tuple[int, Column], Cell] = field(default_factory=dict)
    deleted: list[int] = field(default_factory=list)
    added: list[dict[Column, Cell]] = field(default_factory=list)
    old: dict[int, list[str]] = field(default_factory=dict)
    """The rows that change or go."""
    moves: dict[int, int] = field(default_factory=dict)
    """For each row of a CSV file that gives up its place, the one that takes it."""
    notes: list[str] = field(default_factory=list)
    chosen: dict[Column, Reading] = field(default_factory=dict)
    """How the statement reads the columns that leave a choice. New cells are written so too."""
    cure: str = ""
    """The statement that would correct the one total that it leaves stale."""

    @property
    def summary(self) -> str:
        if self.cells:
            return (
                f"Changed {count_of(len(self.cells), 'cell')} in {count_of(len(self.old), 'row')}"
            )
        if self.deleted:
            return f"Deleted {len(self.deleted):,} of {count_of(self.table.count or 0, 'row')}"
        return f"Added {count_of(len(self.added), 'row')}"

    def lines(self, most: int) -> list[str]:
        """Each row as it was and as it will be, with its number."""
        columns, lines = self.table.columns, []
        for number, cells in list(self.old.items())[:most]:
            old = {column: cells[column.position] for column in columns}
            new = [self.cells.get((number, c), (text, None))[0] for c, text in old.items()]
            lines.append(f"-{number}: {as_csv([list(old.values())])}")
            lines += [f"+{number}: {as_csv([new])}"] if self.cells else []
        for number, row in enumerate(self.added[:most], self.table.last + 1):
            lines.append(f"+{number}: {as_csv([[row.get(c, ('', None))[0] for c in columns]])}")
        more = max(len(self.old), len(self.added)) - most
        return lines + ([f"[And {count_of(more, 'more row')}.]"] if more > 0 else [])


def target_of(statement: exp.Expr) -> exp.Table:
    target = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    if not isinstance(statement, exp.Update | exp.Insert | exp.Delete) or not isinstance(
        target, exp.Table
    ):
        raise CommandError(
            "edit_table takes one UPDATE, INSERT or DELETE. To read, use query_table. " + _TO_ADD
        )
    extras = ("conflict", "alternative", "ignore", "order", "limit", "tables", "overwrite")
    if any(statement.args.get(extra) for extra in extras) or target.args.get("joins"):
        raise CommandError(
            "Use plain UPDATE t SET … [FROM other] WHERE …, DELETE FROM t WHERE … or INSERT INTO "
            "t (…) VALUES (…). To pick one of several equal rows, test rowid, the row's number."
        )
    return target


def plan_of(engine: Engine, statement: exp.Expr) -> Plan:
    plan = Plan(engine.find(name_of(target_of(statement))))
    if isinstance(statement, exp.Insert):
        _insert(engine, statement, plan)
    else:
        _change(engine, statement, plan)
    note_stale_totals(plan, engine.find(plan.table.name.removesuffix(ALL_ROWS)))
    return plan


def note_stale_totals(plan: Plan, own: Table) -> None:
    """`own` is the plan's table with its totals set aside."""
    formulas = {row for row, _ in own.sheet.formulas} if own.sheet else set()
    done = {*formulas, *plan.old}
    stale = [row for kind, row in own.aside if kind == "a total" and row.number not in done]
    touches_numbers = not plan.cells or any(isinstance(c.reading, Number) for _, c in plan.cells)
    if stale and touches_numbers and (plan.old or plan.added):
        numbers = listed([str(row.number) for row in stale], 5)
        plan.cure = _to_total(plan, own, stale[0]) if len(stale) == 1 else ""
        plan.notes.append(
            f"The total in row {numbers} (as numbered before) is no formula, and was not changed. "
            + (f"If asked to correct it: {plan.cure}." if plan.cure else "set_cells can set it.")
        )


def _to_total(plan: Plan, table: Table, row: Row) -> str:
    number = row.number - sum(gone < row.number for gone in plan.deleted)
    number += len(plan.added) * (plan.table.last < row.number)
    # Now that it no longer adds up, the total may be read as data.
    rest = f"FROM {table.name} WHERE rowid <> {number}"
    summed = (c for c in table.columns if isinstance(c.reading, Number) and row.at(c.position))
    sums = ", ".join(f'"{c.name}" = (SELECT sum("{c.name}") {rest})' for c in summed)
    return f"UPDATE {table.name}{ALL_ROWS} SET {sums} WHERE rowid = {number}"


def _column(table: Table, name: str) -> Column:
    ways = (
        lambda c: c.name == name.lower(),
        lambda c: key_of(name) in (key_of(c.name), key_of(c.header)),
    )
    if found := next((column for fits in ways for column in table.columns if fits(column)), None):
        return found
    hint = did_you_mean(name.lower(), [column.name for column in table.columns])
    raise CommandError(f'There is no column "{name}".{hint} {_TO_ADD}')


def fetched(engine: Engine, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    result = engine.run(sql)
    names = [name for name, *_ in result.description]
    if len(rows := result.fetchmany(MAX_CELLS // len(names) + 1)) * len(names) > MAX_CELLS:
        raise CommandError(
            f"An edit takes {MAX_CELLS:,} cells. Save a changed copy with query_table's into."
        )
    return names, rows


def _change(engine: Engine, statement: exp.Expr, plan: Plan) -> None:
    table, statement = plan.table, statement.copy()
    target, settings = target_of(statement), statement.expressions
    if not all(isinstance(each, exp.EQ) and isinstance(each.left, exp.Column) for each in settings):
        raise CommandError("Set each column by itself: SET a = 1, b = 2.")
    names = {key_of(text) for column in table.columns for text in (column.name, column.header)}
    values = [_value(setting.right, names) for setting in settings]
    query = exp.select(*(exp.alias_(v, f"{RAW}new{at}") for at, v in enumerate(values))).from_(
        target
    )
    others = (
        [statement.args["from_"].this]
        if statement.args.get("from_")
        else statement.args.get("using") or []
    )
    for other in others:
        joins = other.args.pop("joins", None) or []
        query.set("joins", [*(query.args.get("joins") or []), exp.Join(this=other), *joins])
    for part in ("where", "with_"):
        query.set(part, statement.args.get(part))
    bound = engine.bind(query)
    columns = [_column(table, setting.left.name) for setting in settings]
    select = cast(exp.Select, bound.query)
    own, new = select.args["from_"].this, list(select.selects)

    def is_new_text(node: exp.Expr) -> bool:
        """Text that is set is made from the cell as written, and not from its tidied form."""
        is_tested = node.find_ancestor(exp.Predicate, exp.Select) is not select
        is_switch = isinstance(node.parent, exp.Case) and node.arg_key == "this"
        return not (is_tested or is_switch) and any(
            node.find_ancestor(exp.Alias) is each for each in new
        )

    bound.fit(is_new_text)
    select.select(
        *(exp.column(c.name, own.alias) for c in columns), bound.widened(own, ""), copy=False
    )
    plan.notes, plan.chosen, left = bound.hints, bound.chosen, []
    plan.notes += [
        note for c in dict.fromkeys(o.column for o in bound.used) if c.reading for note in c.notes
    ]
    rows: dict[int, tuple[Any, ...]] = {}
    for *found, number in fetched(engine, bound.sql())[1]:
        if rows.setdefault(number, tuple(found)) != tuple(found):
            raise CommandError(
                f"Row {number} matches several rows of the other table, with different values. "
                "Make the condition pick one."
            )
    written = rows_as_written(engine, table, rows)
    if not columns:
        plan.deleted, plan.old = sorted(rows), written
    for number in sorted(rows):
        for at, column in enumerate(columns):
            value, before = rows[number][at], rows[number][len(columns) + at]
            text, reading = plain(written[number][column.position]), plan.chosen.get(column)
            is_unread = reading and text in column.texts and not reading.fits(text)
            if value is None and is_unread and not isinstance(values[at], exp.Null):
                left.append(literal(short(text)))
                continue
            if (
                not isinstance(values[at], exp.Literal)
                and isinstance(value, str)
                and column.reading
            ):
                cell: Cell = (
                    _safe(value, table),
                    value,
                )  # Text that was computed is meant as it is.
            elif _is_same(value := _understood(value, column), before) and column.reading:
                if not (isinstance(values[at], exp.Null) and written[number][column.position]):
                    continue
                cell = ("", None)
            else:
                cell = cell_for(value, column, plan)
            if written[number][column.position] not in (cell[0], value):
                plan.cells[number, column], plan.old[number] = cell, written[number]
    if emptied := sum(not text for text, _ in plan.cells.values()):
        plan.notes.append(f"Emptied {count_of(emptied, 'cell')}.")
    if left:
        plan.notes.append(
            f"Left {count_of(len(left), 'cell')} that could not be read: {listed(left, 3)}. "
            "SET x = NULL empties a cell."
        )
    elif rows and not plan.old:
        plan.notes.append(f"{count_of(len(rows), 'row')} matched, and had those values already.")
    elif not rows:
        raise FindingError(
            " ".join(
                [
                    "No row matches, so nothing was changed.",
                    *plan.notes,
                    "Check the condition with query_table, or add a new row with INSERT.",
                ]
            ),
            "no_rows",
        )


def _value(node: exp.Expr, names: set[str]) -> exp.Expr:
    """A name in double quotes that is no column's is text, as in MySQL and SQLite."""
    is_quoted = isinstance(node, exp.Column) and not node.table and node.this.args.get("quoted")
    return exp.Literal.string(node.name) if is_quoted and key_of(node.name) not in names else node


def rows_as_written(engine: Engine, table: Table, numbers: dict[int, Any]) -> dict[int, list[str]]:
    if table.is_whole:
        return {row.number: row.cells for row in table.sample if row.number in numbers}
    wanted = f"SELECT unnest({literal(str(list(numbers)))}::BIGINT[])"
    found = engine.rows(f"FROM {table.raw} WHERE {ROW} IN ({wanted}) ORDER BY {ROW}")
    return {number: [cell or "" for cell in cells] for number, *cells in found}


def _insert(engine: Engine, statement: exp.Insert, plan: Plan) -> None:
    table, source = plan.table, statement.expression and statement.expression.copy()
    is_named = isinstance(statement.this, exp.Schema)
    columns = (
        [_column(table, n.name) for n in statement.this.expressions] if is_named else table.columns
    )
    if isinstance(source, exp.Values):
        # Each is a column of its own, as the engine would give those below each other one type.
        given = [[_value(value, set()) for value in row.expressions] for row in source.expressions]
        bound = engine.bind(exp.select(*(exp.alias_(v, "v") for row in given for v in row)))
        bound.fit()
        flat = iter(fetched(engine, bound.sql())[1][0])
        rows: Sequence[Sequence[Any]] = [[next(flat) for _ in row] for row in given]
    elif isinstance(source, exp.Query):
        source.set("with_", source.args.get("with_") or statement.args.get("with_"))
        bound = engine.bind(source)
        bound.fit(
            lambda node: (
                isinstance(node.parent, exp.Select)
                and not (node.parent.args.get("group") or node.parent.args.get("distinct"))
                and node.parent is bound.query
            )
        )
        names, found = fetched(engine, bound.sql())
        kept = [
            at
            for at, name in enumerate(names)
            if not (name.startswith(RAW) and bound.query.is_star)
        ]
        rows = [[row[at] for at in kept] for row in found]
        if statement.args.get("by_name"):
            columns = [_column(table, names[at].lstrip(RAW)) for at in kept]
    else:
        raise CommandError("Give the new rows as VALUES (…), or as a SELECT.")
    for row in rows:
        if len(row) != len(columns):
            raise CommandError(
                f"A row has {count_of(len(row), 'value')} for {count_of(len(columns), 'column')}. "
                f"Name the columns: INSERT INTO {table.name} (a, b) VALUES (1, 2)."
            )
        pairs = ((c, v) for c, v in zip(columns, row, strict=True) if v is not None)
        plan.added.append({c: cell_for(_understood(v, c), c, plan) for c, v in pairs})
    if not rows:
        raise CommandError("The SELECT gives no rows, so nothing was added. Try it in query_table.")


def _understood(value: Any, column: Column) -> Any:
    """In SQL, '2024-01-31' is a date and '12.5' a number, however the file writes them."""
    readings = [column.reading] if column.reading else column.choices.values()
    kinds = {reading.kind for reading in readings}
    if isinstance(value, str):
        if "number" in kinds and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value):
            return Decimal(value)
        if "date" in kinds and re.match(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?$", value):
            try:
                return datetime.fromisoformat(value)
            except ValueError:
                raise CommandError(
                    f"There is no date {value}. Write it as year-month-day."
                ) from None
        with suppress(ValueError):
            return time.fromisoformat(value) if "time" in kinds else value
    return value


def _is_same(new: Any, old: Any) -> bool:
    if isinstance(new, date) and isinstance(old, date):
        return as_moment(new) == as_moment(old)
    return text_of(new) == text_of(old)


def _safe(text: str, table: Table) -> str:
    return text if table.sheet else as_text(text)


def cell_for(value: Any, column: Column, plan: Plan, *, like: Sequence[Column] = ()) -> Cell:
    """A new column has no style yet, so its decimal mark is that of the columns `like` it."""
    reading = (
        column.reading
        or plan.chosen.get(column)
        or (next(iter(column.choices.values())) if len(column.choices) == 1 else None)
    )
    if isinstance(value, bool):
        return (reading if isinstance(reading, Truth) else Truth()).written(value), value
    if isinstance(value, int | float | Decimal):
        if not math.isfinite(value):
            raise CommandError(
                f"A new {column.name} would be {value}. Leave such rows out in WHERE."
            )
        if not isinstance(reading, Number) or len(reading.units) > 1:
            has_commas = any(isinstance(c.reading, Number) and c.reading.point == "," for c in like)
            text = text_of(value).replace(".", ",") if has_commas else text_of(value)
            return text, exact(value) if not column.texts else text
        text, decimals = reading.written(value), reading.fixed_decimals
        note = (
            f"Some {column.name} now have more decimals than the rest. round(…, {decimals}) "
            "would even them."
        )
        if decimals and exact(value) != round(exact(value), decimals) and note not in plan.notes:
            plan.notes.append(note)
        if column.is_stored_as_text:
            return text, text
        if reading.units == ["%"]:
            return text, Typed(f"{text_of(value)}%")
        return text, text if reading.point == "," else exact(value)
    if isinstance(value, date):
        moment = as_moment(value)
        day = moment.date() if moment.time() == time() else moment
        if not reading or reading.kind != "date":
            return str(day), day
        text = reading.written(value)
        if isinstance(reading, Moment) and reading.is_iso and not reading.has_zone:
            return text, day
        return text, Typed(text) if text.isdigit() else text
    if isinstance(value, time):
        return (reading if isinstance(reading, Clock) else Clock()).written(value), value
    text = text_of(value)
    is_value = column.reading and column.reading.fits(plain(text))
    if column.reading and text and not is_value:
        note = (
            f"{literal(short(text))} is no {column.reading.kind}, unlike the rest of {column.name}."
        )
        plan.notes += [note] if note not in plan.notes and len(plan.notes) < 5 else []
    if is_value and not column.is_stored_as_text:
        return _safe(text, plan.table), Typed(text)
    return _safe(text, plan.table), text or None


def applied(plan: Plan, data: bytes) -> bytes:
    table = plan.table
    side = 1 if table.sheet else 0
    cells = {(row, column.position + 1): cell[side] for (row, column), cell in plan.cells.items()}
    rows = [{column.position + 1: cell[side] for column, cell in row.items()} for row in plan.added]
    if table.dialect:
        style: dict[str, Any] = {"delimiter": table.dialect.delimiter}
        style["encoding"] = None if table.dialect.is_guess else table.dialect.encoding
        if plan.moves:
            return _checked(plan, data, delimited.with_order(data, plan.moves, **style))
        if cells:
            return _checked(plan, data, delimited.with_cells(data, "", cells, **style))
        _refuse_side_effects(plan)
        new = delimited.with_rows(
            data, "", deleted=plan.deleted, inserted_after=table.last, rows=rows, **style
        )
        return _checked(plan, data, new)
    from autoagent.documents.editing import workbook

    assert table.sheet
    if not data.startswith(b"PK"):
        raise CommandError(
            "An .xls file cannot be changed. Save a changed copy with query_table's into."
        )
    if lost := [address(place) for place in cells if place in table.sheet.formulas]:
        raise CommandError(
            f"Nothing was changed: {listed(lost, 5)} would lose a formula. Change the cells that "
            "it reads, leave those rows out, or replace it with set_cells."
        )
    if cells:
        return workbook.with_cells(data, table.sheet.name, cells)
    _refuse_side_effects(plan)
    return workbook.with_rows(
        data, table.sheet.name, deleted=plan.deleted, inserted_after=table.last, rows=rows
    )


def _refuse_side_effects(plan: Plan) -> None:
    """A row may also hold part of a list beside the table, or a name that others share."""
    gone, places = {*plan.deleted}, [column.position for column in plan.table.columns]
    gap = next((at + 1 for at, other in pairwise(places) if other > at + 1), None)
    for number, cells in plan.old.items() if gap else ():
        if "".join(cells[:gap]).strip() and "".join(cells[gap:]).strip():
            raise CommandError(
                f"Nothing was changed: row {number} goes on past an empty column, perhaps in "
                "another table. Empty just the cells that should go, with UPDATE … SET x = NULL."
            )
    for area in plan.table.sheet.merged if plan.table.sheet else ():
        top, bottom = (int(number) for number in (re.findall(r"\d+", area) * 2)[:2])
        if top in gone and not gone.issuperset(range(top, bottom + 1)):
            raise CommandError(
                f"Nothing was changed: row {top} holds the value of the merged cells {area}, which "
                "the rows below would lose. Save a copy without it, with query_table's into."
            )


def _checked(plan: Plan, old: bytes, new: bytes) -> bytes:
    """The editor has a parser of its own. Where it splits a row otherwise, nothing is written."""
    dialect = plan.table.dialect
    assert dialect

    def rows_of(data: bytes) -> list[Row]:
        return [row for row in dialect.rows(dialect.lines(io.BytesIO(data))) if row.filled]

    gone, before = {*plan.deleted}, {row.number: row for row in rows_of(old)}
    for (number, column), (text, _) in plan.cells.items():
        cells = before[number].cells
        cells += [""] * (column.position + 1 - len(cells))
        cells[column.position] = text
    before |= {slot: Row(slot, before[row].cells) for slot, row in plan.moves.items()}
    expected = [row for number, row in before.items() if number not in gone]
    for row in plan.added:
        texts = {column.position: text for column, (text, _) in row.items()}
        expected.append(Row(plan.table.last, [texts.get(at, "") for at in range(plan.table.width)]))
    expected.sort(key=lambda row: row.number)
    wanted, found = (
        [[(at, r.at(at)) for at in r.filled] for r in rows if r.filled]
        for rows in (expected, rows_of(new))
    )
    if wanted != found:
        raise CommandError("Nothing was changed: the file's quotes are irregular. Use edit_file.")
    return new
