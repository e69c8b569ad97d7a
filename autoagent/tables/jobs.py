"""What a worker does with tables. Each function takes and returns what can be pickled."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import cast

from sqlglot import exp
from sqlglot.errors import SqlglotError

from autoagent.core.errors import CommandError, Finding, FindingError
from autoagent.core.text import one_line
from autoagent.tables import dialects
from autoagent.tables.binding import RAW
from autoagent.tables.columns import short
from autoagent.tables.engine import Engine
from autoagent.tables.names import ALL_ROWS, distinct, quoted
from autoagent.tables.records import Answer, Edit, File, Site
from autoagent.tables.results import as_csv, described, for_code, text_of
from autoagent.tables.table import Table
from autoagent.workspace.disk import open_regular

SHOWN_ROWS, CELLS_FOR_CODE = 100, 1_000_000
_SHOWN_CHANGES, _PREVIEWED_CHANGES = 10, 1_000


def names_in(sql: str, *, edits: bool) -> list[str] | None:
    """The tables that it names, with the one to edit first. `None` if it asks for their list."""
    statement = dialects.parse(sql)
    names = [_file_part(node) for node in dialects.table_nodes(statement)]
    if edits:
        from autoagent.tables.edits import target_of

        return [_file_part(target_of(statement)), *names]
    if isinstance(statement, exp.Show):
        return None
    if isinstance(statement, exp.Update | exp.Insert | exp.Delete):
        raise CommandError("query_table only reads. Give that statement to edit_table.")
    if statement.find(exp.Into) or isinstance(statement, exp.Create | exp.Copy):
        raise CommandError('To save rows, give a plain SELECT, and the file as into="name.csv".')
    if isinstance(statement, exp.Pivot | exp.Summarize):
        raise CommandError(
            "Use a SELECT. For a pivot: sum(x) FILTER (WHERE y = 'a'), with GROUP BY."
        )
    if not isinstance(statement, exp.Query | exp.Describe):
        raise CommandError("query_table takes one SELECT. SHOW TABLES lists the tables.")
    return names


def _file_part(node: exp.Table) -> str:
    return re.sub(f"(?i){ALL_ROWS}$", "", dialects.name_of(node))


@contextmanager
def _engine(site: Site, *, by_rows: bool = False) -> Iterator[Engine]:
    """An error is followed by the tables' columns, which is most often its cure."""
    with closing(Engine(site, by_rows=by_rows)) as engine:
        try:
            try:
                yield engine
            except (SqlglotError, RecursionError) as error:
                cause = one_line(str(error), 200)
                raise CommandError(
                    f"The SQL cannot be run ({cause}). Put it more simply, and give each table "
                    "its own alias."
                ) from None
        except CommandError as error:
            lines = "\n".join(_described(table) for table in engine.used).splitlines()
            raise FindingError(
                "\n".join([str(error), *(line for line in lines if line[2:] != str(error))]),
                error.finding,
            ) from None


@cache
def _reserved() -> frozenset[str]:
    from sqlglot.dialects.duckdb import DuckDB

    words = DuckDB.Tokenizer.KEYWORDS
    return frozenset(
        w.lower() for w, kind in words.items() if kind not in DuckDB.Parser.ID_VAR_TOKENS
    )


def _described(table: Table, *, with_values: bool = False) -> str:
    return described(table, _reserved(), with_values=with_values)


def describe(site: Site, rows: int) -> str:
    """Each table of the files, with its first rows. One that cannot be read is named."""
    parts = []
    with _engine(site) as engine:
        for file in site.files:
            try:
                names = [table.name for table in engine.tables_of(file)]
                parts += [engine.attempt(_portrait(engine, name, rows)) for name in names]
            except CommandError as error:
                parts.append(str(error))
            engine.used.clear()
    return "\n\n".join(parts)


def _portrait(engine: Engine, name: str, rows: int) -> Callable[[], str]:
    def job() -> str:
        engine.bind(exp.select("*").from_(exp.table_(name, quoted=True)))
        table = engine.find(name)
        first = engine.rows(f"FROM {quoted(table.name)} LIMIT {rows}")
        cut = [[short(text_of(cell)) for cell in row[:80]] for row in first]
        return "\n".join(filter(None, [_described(table, with_values=True), as_csv(cut)]))

    return job


def query(site: Site, sql: str, into: Path | None, *, for_program: bool) -> Answer:
    statement = dialects.parse(sql)
    with _engine(site, by_rows="rowid" in sql.lower() or ALL_ROWS in sql.lower()) as engine:
        if isinstance(statement, exp.Query):
            select = statement
            return engine.attempt(lambda: _answer(engine, select, into, for_program))
        names = [dialects.name_of(node) for node in dialects.table_nodes(statement)]
        text = "\n\n".join(engine.attempt(_portrait(engine, name, 3)) for name in names)
        return Answer(text, "", text, _files(engine))


def _files(engine: Engine) -> list[File]:
    return [file for file in engine.files if any(table.file == file.path for table in engine.used)]


def _answer(engine: Engine, query: exp.Query, into: Path | None, for_program: bool) -> Answer:
    bound = engine.bind(query)
    bound.fit()
    notes, value = list(dict.fromkeys(bound.hints)), None
    warnings = _warnings(engine, query, for_program=for_program)
    if into:
        from autoagent.tables.saving import save

        count, more, shown = save(engine, bound, into)
        notes += more
    else:
        own = bound.query.args
        if (own.get("group") or own.get("distinct")) and not bound.query.find(exp.Order):
            bound.query.order_by("ALL", dialect=dialects.DIALECT, copy=False)  # Or it would vary.
        result = engine.run(bound.sql())
        names = [name for name, *_ in result.description]
        most = CELLS_FOR_CODE // len(names) if for_program else SHOWN_ROWS
        found = result.fetchmany(most + 1)
        kept = [at for at, name in enumerate(names) if not name.startswith(RAW)]
        header, *rows = ([row[at] for at in kept] for row in [names, *found[:most]])
        count, shown = len(rows), [tuple(row) for row in [header, *rows[:SHOWN_ROWS]]]
        if for_program and len(found) > most:
            raise CommandError(f"Code gets at most {CELLS_FOR_CODE:,} cells. Save them with into.")
        if for_program:
            keys = distinct(header)
            value = [dict(zip(keys, map(for_code, row), strict=True)) for row in rows]
        elif len(found) > most:
            [(count,)] = engine.rows(f"SELECT count(*) FROM ({bound.sql()})")
            notes.append(
                f"These are the first {most} of {count:,} rows. Narrow the query, or save all "
                "with into."
            )
        elif not count:
            notes.append("No rows.")
    used = dict.fromkeys(origin.column for origin in bound.used)
    about = "\n".join(
        described(table, _reserved(), used=[c for c in table.columns if c in used])
        for table in engine.used
    )
    rows_text = "\n".join([as_csv(shown), *(f"[{note}]" for note in [*notes, *warnings])])
    is_blank = not (into or any(text_of(cell) for row in shown[1:] for cell in row))
    finding: Finding = "no_rows" if is_blank else ""
    return Answer(rows_text, about, value, _files(engine), count, finding, warnings)


def _warnings(engine: Engine, query: exp.Query, *, for_program: bool) -> tuple[str, ...]:
    """For a query that adds rows up, or hands them to code, and has not chosen among them."""
    has_chosen = any(column.name.lower() == "rowid" for column in query.find_all(exp.Column))
    if has_chosen or not (for_program or query.find(exp.AggFunc)):
        return ()
    return tuple(f"{table.name}: {text}" for table in engine.used for text in table.warnings())


def rearrange(site: Site, sql: str) -> Edit:
    from autoagent.tables.rearranging import rearranged, source_of

    statement = dialects.parse(sql)
    with _engine(site, by_rows=True) as engine:
        name = dialects.name_of(source_of(statement))
        path = engine.attempt(lambda: engine.find(name).file)
        file = next(each for each in site.files if each.path == path)
        with open_regular(site.root, file.target) as opened:
            data = opened.read()
        query = cast(exp.Select, statement)
        new, text, preview, finding = engine.attempt(lambda: rearranged(engine, query, data))
    digest = hashlib.sha256(data).hexdigest()
    return Edit(file, digest, None if new == data else new, text, preview, finding)


def edit(site: Site, sql: str) -> Edit:
    from autoagent.tables.edits import applied, plan_of

    statement = dialects.parse(sql)
    with _engine(site, by_rows=True) as engine:
        plan = engine.attempt(lambda: plan_of(engine, statement))
        file = next(each for each in site.files if each.path == plan.table.file)
        with open_regular(site.root, file.target) as opened:
            data = opened.read()
        new = applied(plan, data) if plan.old or plan.added else None
    place = file.path + (f", sheet {plan.table.sheet.name}" if plan.table.sheet else "")
    summary = f"{plan.summary} of {place}." if new else "Nothing was changed."
    if plan.deleted or plan.added:
        summary = f"{plan.summary} {'to' if plan.added else 'in'} {place}."
    text = "\n".join([summary, *plan.lines(_SHOWN_CHANGES), *(f"[{note}]" for note in plan.notes)])
    preview = "\n".join([f"--- a/{place}", f"+++ b/{place}", *plan.lines(_PREVIEWED_CHANGES)])
    return Edit(file, hashlib.sha256(data).hexdigest(), new, text, preview, cure=plan.cure)
