"""A SELECT that is saved over its own table: it sorts the rows, drops repeats or adds columns.

The rows are moved whole, so titles, totals and each cell's spelling stay as they were.
"""

from collections import Counter
from itertools import pairwise
from typing import Any

from sqlglot import exp

from autoagent.core.errors import CommandError
from autoagent.core.text import count_of, listed
from autoagent.documents.editing import delimited
from autoagent.tables.binding import RAW
from autoagent.tables.columns import Column
from autoagent.tables.dialects import name_of
from autoagent.tables.edits import Plan, applied, cell_for, fetched, rows_as_written
from autoagent.tables.engine import Engine
from autoagent.tables.names import key_of
from autoagent.tables.table import Table

_GROUP = f"{RAW}group"
_SHOWN = 10


def _refusal(table: Table, why: str) -> CommandError:
    return CommandError(f'Nothing was saved over "{table.file}": {why} Or save under another name.')


def source_of(query: exp.Expr) -> exp.Table:
    source = query.args["from_"].this if query.args.get("from_") else None
    if not isinstance(source, exp.Table) or any(map(query.args.get, ("joins", "group", "with_"))):
        raise CommandError(
            "Nothing was saved: the query reads that file. To sort it or add columns, use a plain "
            "SELECT * of it alone. To drop repeats: SELECT DISTINCT ON (key) *. Otherwise change "
            "it with edit_table, or save under another name."
        )
    return source


def rearranged(engine: Engine, query: exp.Select, data: bytes) -> tuple[bytes, list[str]]:
    """The new file, and what was done."""
    table = engine.find(name_of(source_of(query)))
    added = _new_columns(table, query)
    kept, repeats = _rows(engine, table, query.copy(), added)
    said, gone = [], [number for number in _numbers(engine, table) if number not in kept]
    is_filtered = query.args.get("where") or query.args.get("limit") or query.args.get("offset")
    if is_filtered and (lost := len(gone) - repeats):
        raise _refusal(table, f"it would lose {count_of(lost, 'row')}. Use a DELETE for that.")
    if added:
        data = applied(_with_columns(table, added, kept), data)
        said.append(f"Added {listed([each.alias for each in added], 10)} to {table.file}.")
    if moves := {slot: row for slot, row in zip(sorted(kept), kept, strict=True) if slot != row}:
        data = _sorted(table, data, moves)
        said.append(f"Sorted the {count_of(len(kept), 'row')} of {table.file}.")
    if gone:
        plan = Plan(table, deleted=gone, old=rows_as_written(engine, table, dict.fromkeys(gone)))
        data = applied(plan, data)
        said += [f"{plan.summary} in {table.file}.", *plan.lines(_SHOWN)]
    return data, said


def _numbers(engine: Engine, table: Table) -> list[int]:
    bound = engine.bind(exp.select("1").from_(exp.table_(table.name, quoted=True)))
    number = bound.widened(bound.query.args["from_"].this, "")
    bound.query.set("expressions", [number])
    return [number for (number,) in fetched(engine, bound.sql())[1]]


def _new_columns(table: Table, query: exp.Select) -> list[exp.Expr]:
    own, outputs = table.columns, query.selects
    names = [{key_of(column.name), key_of(column.header)} for column in own]
    star = outputs[0].find(exp.Star) if outputs[0].is_star else None
    is_listed = len(outputs) >= len(own) and all(
        isinstance(node, exp.Column) and key_of(node.name) in known
        for node, known in zip(outputs, names, strict=False)
    )
    added = outputs[1:] if star else outputs[len(own) :]
    is_whole = is_listed or (star and not any(star.args.values()))
    if not is_whole or any(key_of(each.alias) in known for each in added for known in names):
        raise _refusal(table, "start with SELECT * to keep its columns, or change them by UPDATE.")
    if not all(isinstance(each, exp.Alias) for each in added):
        raise _refusal(table, "name each new column with AS.")
    return added


def _rows(
    engine: Engine, table: Table, query: exp.Select, added: list[exp.Expr]
) -> tuple[dict[int, tuple[Any, ...]], int]:
    """The rows that stay, in order and with their new values; and how many are repeats."""
    own: list[exp.Expr] = [exp.column(column.name, quoted=True) for column in table.columns]
    distinct = query.args.pop("distinct", None)
    on = distinct and distinct.args.get("on")
    keys = (on.expressions or [on.this] if on else own) if distinct else []
    keys = [key.copy() for key in keys]
    # Rows with no key at all are not repeats of each other.
    has_key = exp.or_(*(exp.cast(key.copy(), "text").neq("") for key in keys)) if keys else None
    same = exp.Window(this=exp.Min(this=exp.Null()), partition_by=keys)
    group = exp.case().when(has_key, same) if has_key else exp.Null()
    query.set("expressions", [*own, *(each.copy() for each in added), exp.alias_(group, _GROUP)])
    bound = engine.bind(query)
    bound.fit()
    number = bound.widened(bound.query.args["from_"].this, "")
    for first in bound.query.selects[-1].find_all(exp.Min):
        first.set("this", number.copy())
    bound.query.select(number.copy(), copy=False).order_by(number, copy=False)
    kept, groups, found = {}, set(), fetched(engine, bound.sql())[1]
    for *values, like, row in found:
        if like is None or like not in groups:
            kept[row] = tuple(values[len(own) :])
        groups.add(like)
    # With DISTINCT ON, an order only says which row of each group stays.
    return dict(sorted(kept.items())) if on else kept, len(found) - len(kept)


def _with_columns(table: Table, added: list[exp.Expr], rows: dict[int, tuple[Any, ...]]) -> Plan:
    if not (header := table.layout.header):
        raise _refusal(table, "it has no header to put a column's name in.")
    plan, start = Plan(table), max(column.position for column in table.columns) + 1
    for at, each in enumerate(added):
        column = Column(each.alias, each.alias, start + at, Counter())
        plan.cells[header.number, column] = cell_for(each.alias, column, plan)
        for number, values in rows.items():
            if values[at] is not None:
                plan.cells[number, column] = cell_for(values[at], column, plan, like=table.columns)
    return plan


def _sorted(table: Table, data: bytes, moves: dict[int, int]) -> bytes:
    places = [column.position for column in table.columns]
    if any(min(moves) < row.number < max(moves) and row.filled for _, row in table.aside):
        raise _refusal(table, "sorting would part its rows from the headings or totals among them.")
    if any(other > at + 1 for at, other in pairwise(places)):
        raise _refusal(table, "its rows go on past an empty column, perhaps in another table.")
    if dialect := table.dialect:
        encoding = None if dialect.is_guess else dialect.encoding
        return delimited.with_order(data, moves, encoding=encoding, delimiter=dialect.delimiter)
    from autoagent.documents.editing.sorting import with_order

    assert table.sheet
    if not data.startswith(b"PK"):
        raise _refusal(table, "an .xls file cannot be changed.")
    return with_order(data, table.sheet.name, moves)
