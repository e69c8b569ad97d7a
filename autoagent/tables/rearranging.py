"""A SELECT that is saved over its own table: it sorts the rows, drops repeats or adds columns.

The rows are moved whole, so titles, totals and each cell's spelling stay as they were.
"""

import re
from collections import Counter
from itertools import islice, pairwise
from typing import Any

from sqlglot import exp

from autoagent.core.errors import CommandError, Finding, FindingError
from autoagent.core.text import count_of, listed
from autoagent.tables.binding import RAW, Bound
from autoagent.tables.columns import Column
from autoagent.tables.dialects import name_of
from autoagent.tables.edits import (
    Plan,
    applied,
    cell_for,
    fetched,
    note_stale_totals,
    rows_as_written,
)
from autoagent.tables.engine import Engine
from autoagent.tables.names import key_of
from autoagent.tables.results import as_csv
from autoagent.tables.table import Table

_GROUP = f"{RAW}group"
_SHOWN, _PREVIEWED = 10, 1_000
_NO_KEY = ("", "-", "—", "?", "n/a", "unknown")
_ACCENTED = re.compile("[À-žẠ-ỹ]")
_HEADING = re.compile(r"#+ .*|.*:")


def _refusal(table: Table, why: str, finding: Finding = "") -> CommandError:
    said = f'Nothing was saved over "{table.file}": {why} Or save under another name.'
    return FindingError(said, finding)


def source_of(query: exp.Expr) -> exp.Table:
    source = query.args["from_"].this if query.args.get("from_") else None
    if not isinstance(source, exp.Table) or any(map(query.args.get, ("joins", "group", "with_"))):
        raise CommandError(
            "Nothing was saved: the query reads that file. To sort it or add columns, use a plain "
            "SELECT * of it alone. To drop repeats: SELECT DISTINCT ON (key) *. Otherwise change "
            "it with edit_table, or save under another name."
        )
    return source


def rearranged(engine: Engine, query: exp.Select, data: bytes) -> tuple[bytes, str, str, Finding]:
    """The new file, what was done, and the same with more rows for a preview."""
    table = engine.find(name_of(source_of(query)))
    added = _new_columns(table, query)
    kept, repeats = _rows(engine, table, query.copy(), added)
    said, gone = [], [number for number in _numbers(engine, table) if number not in kept]
    if (lost := len(gone) - repeats) and not _keeps_one_of_each(query):
        cure = "Use UPDATE to change cells, or DELETE to remove rows."
        raise _refusal(table, f"it would lose {count_of(lost, 'row')}. {cure}", "needs_edit")
    if added:
        data = _with_columns(table, data, added, kept)
        said.append(f"Added {listed([each.alias for each in added], 10)} to {table.file}.")
    if moves := {slot: row for slot, row in zip(sorted(kept), kept, strict=True) if slot != row}:
        data = _sorted(table, data, moves)
        said.append(f"Sorted the {count_of(len(kept), 'row')} of {table.file}.")
    preview = [*said, *_first_rows(engine, table, kept)] if said else []
    if gone:
        plan = Plan(table, deleted=gone, old=rows_as_written(engine, table, dict.fromkeys(gone)))
        data = applied(plan, data)
        note_stale_totals(plan, plan.table)
        for lines, most in ((said, _SHOWN), (preview, _PREVIEWED)):
            lines += [f"{plan.summary} in {table.file}.", *plan.lines(most)]
            lines += [f"[{note}]" for note in plan.notes]
    if only_copies := not (said or query.args.get("order") or query.args.get("distinct")):
        said = ["Nothing was changed: that SELECT only repeats the table. Use UPDATE or INSERT."]
    said = said or [f"Nothing was changed: {table.file} is like that already."]
    if query.args.get("order") and (one := query.args.get("distinct")) and one.args.get("on"):
        said.append("[Not sorted: with DISTINCT ON, ORDER BY only picks which row stays.]")
    return data, "\n".join(said), "\n".join(preview or said), "only_copies" if only_copies else ""


def _keeps_one_of_each(query: exp.Select) -> bool:
    """Its only filter is QUALIFY row_number() OVER (PARTITION BY …) = 1."""
    parts = {name for name, part in query.args.items() if part}
    test = query.args["qualify"].this if "qualify" in parts else None
    return (
        parts <= {"expressions", "from_", "order", "qualify"}
        and isinstance(test, exp.EQ)
        and isinstance(test.left.this, exp.RowNumber)
        and any(key.find(exp.Column) for key in test.left.args.get("partition_by") or ())
        and test.right.name == "1"
    )


def _first_rows(engine: Engine, table: Table, rows: dict[int, tuple[Any, ...]]) -> list[str]:
    cells = rows_as_written(engine, table, first := dict(islice(rows.items(), _SHOWN)))
    whole = ([*(cells[n][c.position] for c in table.columns), *new] for n, new in first.items())
    return ["The first rows:", *(f"+{as_csv([row])}" for row in whole)]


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
        raise _refusal(
            table,
            "start with SELECT * to keep its columns, or change them by UPDATE.",
            "needs_edit",
        )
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
    numbered = {str(at): each.unalias() for at, each in enumerate(own + added, 1)}
    keys = [numbered.get(key.unnest().sql(), key).copy() for key in keys]
    if keys and not any(key.find(exp.Column) for key in keys):
        raise _refusal(table, "name the columns in DISTINCT ON, without single quotes.")
    # Rows with no key at all are not repeats of each other.
    texts = [exp.Lower(this=exp.cast(key.copy(), "text")) for key in keys]
    has_key = exp.or_(*(exp.not_(text.isin(*_NO_KEY)) for text in texts)) if keys else None
    same = exp.Window(this=exp.Min(this=exp.Null()), partition_by=keys)
    group = exp.case().when(has_key, same) if has_key else exp.Null()
    query.set("expressions", [*own, *(each.copy() for each in added), exp.alias_(group, _GROUP)])
    bound = engine.bind(query)
    bound.fit()
    _sort_past_accents(bound, table)
    number = bound.widened(bound.query.args["from_"].this, "")
    for first in bound.query.selects[-1].find_all(exp.Min):
        first.set("this", number.copy())
    bound.query.select(number.copy(), copy=False).order_by(number, copy=False)
    kept, groups, found = {}, set(), fetched(engine, bound.sql())[1]
    if len({row for *_, row in found}) < len(found):
        raise _refusal(table, "it makes several rows of one.")
    for *values, like, row in found:
        if like is None or like not in groups:
            kept[row] = tuple(values[len(own) :])
        groups.add(like)
    # With DISTINCT ON, an order only says which row of each group stays.
    return dict(sorted(kept.items())) if on else kept, len(found) - len(kept)


def _sort_past_accents(bound: Bound, table: Table) -> None:
    """Or Émile would come after Zoe."""
    names = {c.name for c in table.columns if not c.reading and any(map(_ACCENTED.search, c.cells))}
    order, outputs = bound.query.args.get("order"), bound.query.selects
    for each in order.expressions if order else ():
        is_place = each.this.is_int and 0 < int(each.this.name) <= len(outputs)
        key = outputs[int(each.this.name) - 1] if is_place else each.this
        inner = key.this if isinstance(key, exp.Lower | exp.Upper) else key
        if isinstance(inner, exp.Column) and inner.name.lower() in names:
            each.set("this", exp.Lower(this=exp.func("strip_accents", inner.copy())))


def _with_columns(
    table: Table, data: bytes, added: list[exp.Expr], rows: dict[int, tuple[Any, ...]]
) -> bytes:
    if not (header := table.layout.header):
        raise _refusal(table, "it has no header to put a column's name in.")
    plan, start = Plan(table), max(column.position for column in table.columns) + 1
    for at, each in enumerate(added):
        column = Column(each.alias, each.alias, start + at, Counter())
        # Strict readers want each row of a CSV file as wide as its header.
        others = [*table.layout.above, *(row for _, row in table.aside)]
        full = [*rows, *(row.number for row in others if len(row.cells) == start)]
        plan.cells |= {(number, column): ("", None) for number in full if table.dialect}
        plan.cells[header.number, column] = cell_for(each.alias, column, plan)
        for number, values in rows.items():
            if values[at] is not None:
                plan.cells[number, column] = cell_for(values[at], column, plan, like=table.columns)
    data = applied(plan, data)
    if not table.sheet:
        return data
    from autoagent.documents.editing.sorting import with_wider_filters

    return with_wider_filters(data, table.sheet.name, header.number, start, len(added))


def _headings(table: Table) -> list[int]:
    """Rows that count as data, but may be the heading of those below or their total."""
    is_wide = len(table.layout.usual) > 1
    return [row.number for row in table.suspects] + [
        row.number
        for above, row in pairwise(table.sample)
        if len(filled := row.filled) == 1
        if (is_wide and row.number > above.number + 1) or _HEADING.fullmatch(row.at(filled[0]))
    ]


def _sorted(table: Table, data: bytes, moves: dict[int, int]) -> bytes:
    places = [column.position for column in table.columns]
    marks = [*(row.number for _, row in table.aside if row.filled), *_headings(table)]
    top, bottom = min(moves), max(moves)
    if mark := next((number for number in marks if top <= number <= bottom), None):
        why = f"sorting would part row {mark}, perhaps a heading or a total, from its rows."
        raise _refusal(table, why)
    if any(other > at + 1 for at, other in pairwise(places)):
        raise _refusal(table, "its rows go on past an empty column, perhaps in another table.")
    if table.dialect:
        return applied(Plan(table, moves=moves), data)
    from autoagent.documents.editing.sorting import with_order

    assert table.sheet
    if not data.startswith(b"PK"):
        raise _refusal(table, "an .xls file cannot be changed.")
    return with_order(data, table.sheet.name, moves)
