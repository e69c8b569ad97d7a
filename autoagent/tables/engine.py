"""DuckDB, shut in: it reads and writes one scratch folder, and reaches nothing else."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb
from sqlglot import exp

from autoagent.core.errors import CommandError, FindingError, did_you_mean
from autoagent.core.prompts import prompt_data
from autoagent.core.text import listed, one_line
from autoagent.documents.limits import explained
from autoagent.tables.binding import RAW, Bound
from autoagent.tables.catalog import files_for
from autoagent.tables.columns import Column
from autoagent.tables.names import ALL_ROWS, key_of, literal, plain_name, quoted
from autoagent.tables.records import File, Site
from autoagent.tables.table import IRREGULAR, ROW, Table, tables_in
from autoagent.workspace.disk import open_regular

T = TypeVar("T")

MEMORY_BYTES = 500_000_000
"""Past this it works on disk. The rest of a worker's limit is for Python and for buffers."""
SPILL_BYTES = 10_000_000_000
_MOST_THREADS = 4
_MOST_STUDIES = 6
_NEW_CELLS = 200
_MISFIT = "unforeseen cell"


def _connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "memory_limit": f"{MEMORY_BYTES}B",
            "temp_directory": str(scratch / "spill"),
            "max_temp_directory_size": f"{SPILL_BYTES}B",
            "threads": min(os.cpu_count() or 1, _MOST_THREADS),
        }
    )
    db.execute(
        f"SET allowed_directories = [{literal(f'{scratch}/')}];"
        "SET enable_external_access = false; SET enable_progress_bar = false;"
        "SET ieee_floating_point_ops = false; SET error_on_division_by_zero = false;"
        " SET lock_configuration = true"
    )
    return db


class Engine:
    def __init__(self, site: Site, *, by_rows: bool = False) -> None:
        self._root, self.files, self.scratch, self._others = site
        self._by_rows = by_rows
        self._loaded: dict[tuple[str, bool], list[Table]] = {}
        self.used: list[Table] = []
        self._views: dict[str, str] = {}
        """Each is made when a statement first names it."""
        self._studied: set[tuple[str, int]] = set()
        # It starts while the tables are read.
        starter = ThreadPoolExecutor(1)
        self._connection = starter.submit(_connect, site.scratch)
        starter.shutdown(wait=False)

    @property
    def _db(self) -> duckdb.DuckDBPyConnection:
        return self._connection.result()

    def close(self) -> None:
        self._db.close()

    def run(self, sql: str) -> duckdb.DuckDBPyConnection:
        for name in [name for name in self._views if name in sql]:
            self._db.execute(f"CREATE OR REPLACE VIEW {name} AS {self._views.pop(name)}")
        return self._db.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.run(sql).fetchall()

    def tables_of(self, file: File, *, with_totals: bool = False) -> list[Table]:
        if (key := (file.path, with_totals)) not in self._loaded:
            try:
                opened = open_regular(self._root, file.target)
            except OSError as error:
                raise CommandError(f'Cannot read "{file.path}": {error.strerror}.') from None
            with opened, explained(file.path):
                try:
                    found = tables_in(
                        opened,
                        file.path,
                        file.name,
                        file.encoding,
                        self.scratch,
                        by_rows=self._by_rows,
                        with_totals=with_totals,
                    )
                except OSError as error:
                    raise CommandError(
                        f'Cannot copy "{file.path}" to the temporary folder: {error.strerror}. '
                        "Read it with code."
                    ) from None
            self._loaded[key] = found
        return self._loaded[key]

    def find(self, name: str) -> Table:
        """The one table that is called so: by its file, its sheet or both."""
        with_totals = name.lower().endswith(ALL_ROWS)
        name = name[: -len(ALL_ROWS)] if with_totals else name
        paths = files_for(name, {file.path: file.name for file in self.files})
        files, key = [file for file in self.files if file.path in paths], key_of(name)
        tables = [table for file in files for table in self.tables_of(file)]
        for file in () if files else self.files:
            with suppress(CommandError):  # It is only searched for a sheet of that name.
                tables += self.tables_of(file)
        found = [table for table in tables if table.name == name.lower()]
        found = found or [table for table in tables if key in _keys_of(table)]
        if not found and any(key in _keys_of(file) for file in files):
            # A sheet of notes, or a hidden one, is not what a workbook's name means.
            found = [
                t for t in tables if len(t.columns) > 1 and not (t.sheet and t.sheet.is_hidden)
            ] or tables
        if len(found) != 1:
            names = [
                *(table.name for table in found or tables),
                *(() if files or found else self._others),
            ]
            problem = f'"{name}" is several tables' if found else f'There is no table "{name}"'
            hint = "" if found else did_you_mean(plain_name(name), names)
            raise FindingError(
                f"{problem}.{hint} Name one of: {listed(names, 30)}. SHOW TABLES lists all.",
                "" if found else "no_table",
            )
        if with_totals:
            file = next(file for file in self.files if file.path == found[0].file)
            found = [self.tables_of(file, with_totals=True)[self.tables_of(file).index(found[0])]]
        if found[0] not in self.used:
            self.used.append(found[0])
        return found[0]

    def bind(self, query: exp.Query) -> Bound:
        """A copy of the query, bound to views that are typed as well as it needs."""
        bound = Bound(query.copy(), self.find)
        unsure = [o for o in bound.used if o.column.choices or not o.column.texts]
        if sum(self._study(origin.table, origin.column) for origin in unsure):
            bound = Bound(query.copy(), self.find)
        for origin, way in (overruled := bound.overruled):
            origin.table.ways[origin.column.position] = way
            origin.table.find_types()
        bound = Bound(query.copy(), self.find) if overruled else bound
        for table in self.used:
            self._define_views(table)
        return bound

    def _define_views(self, table: Table) -> None:
        alarm = f"{_MISFIT} {self.used.index(table)}"
        alarms = {column: f"error('{alarm} {column.position}')" for column in table.columns}
        # No filter passes an alarm. Text has none, so only the rows that are left are tidied.
        read = [f"{c.value(alarms[c])} AS v{c.position}" for c in table.columns if c.reading]
        values = (f"v{c.position}" if c.reading else c.value("") for c in table.columns)
        typed = [f"{v} AS {quoted(c.name)}" for v, c in zip(values, table.columns, strict=True)]
        raw = [f"{column.written} AS {quoted(RAW + column.name)}" for column in table.columns]
        raw += [] if table.count is None else [f"{ROW} AS {quoted(RAW)}"]
        cells = table.raw
        if table.count == 0:
            nothing = ", ".join(f"NULL::TEXT AS {column.written}" for column in table.columns)
            cells = f"(SELECT 0 AS {ROW}, {nothing} LIMIT 0)"
        cells = f"(SELECT {', '.join(['*', *read])} FROM {cells})"
        for name, columns in ((table.name, typed), (RAW + table.name, typed + raw)):
            self._views[quoted(name)] = f"SELECT {', '.join(columns)} FROM {cells}"

    def _study(self, table: Table, column: Column) -> bool:
        """Add cells to a large table's sample that it gave no idea of. False if there are none."""
        if table.is_whole or (table.name, column.position) in self._studied:
            return False
        self._studied.add((table.name, column.position))
        cells, has_learnt = table.cells[column.position], False
        for _ in range(_MOST_STUDIES):
            column = next(c for c in table.columns if c.position == column.position)
            readings = [column.reading] if column.reading else list(column.choices.values())
            tests = [f"({column.is_unread(reading)})" for reading in readings]
            if not readings and column.texts:
                break
            test = " OR ".join(tests) or f"{column.written} IS NOT NULL"
            # One of each shape, as the first few might all be alike.
            shape = f"regexp_replace({column.written}, '[1-9]', '1', 'g')"
            found = self.rows(
                f"SELECT max({column.written}) FROM {table.raw} WHERE {test} GROUP BY {shape} "
                f"ORDER BY 1 DESC LIMIT {_NEW_CELLS}"
            )
            if not (new := [cell for (cell,) in found if cell not in cells]):
                break
            cells.update(new)
            table.find_types()
            has_learnt = True
        return has_learnt

    def attempt(self, job: Callable[[], T]) -> T:
        """Do a job, and again whenever a large table turns out to differ from its sample."""
        while True:
            try:
                try:
                    return job()
                except duckdb.Error as error:
                    if not (
                        misfit := re.search(
                            rf"{_MISFIT} (\d+) (\d+)", str(error).partition("\n")[0]
                        )
                    ):
                        raise
                    table = self.used[int(misfit[1])]
                    column = next(c for c in table.columns if c.position == int(misfit[2]))
                    if not self._study(table, column):
                        raise CommandError(
                            f"{column.name} has cells of too many kinds to be typed. Use "
                            f"as_written({column.name}), which gives them as text."
                        ) from None
            except duckdb.Error as error:
                is_irregular = re.search(f"{IRREGULAR}|CSV|unicode", str(error).partition("\n")[0])
                if not is_irregular or all(table.count is not None for table in self.used):
                    raise CommandError(self._explained(error)) from None
                self._by_rows, self._loaded, self.used, self._studied = True, {}, [], set()

    def _explained(self, error: Exception) -> str:
        message = str(error).replace(str(self.scratch), "")
        first = one_line(message.partition("\n")[0].partition("You might")[0], 300)
        cures = prompt_data("tables")["cures"]
        cure: str = next(each["cure"] for each in cures if re.search(each["error"], first, re.I))
        if missing := re.search(r'column (?:named )?"(.+?)"(?: not found|$)', first, re.I):
            names = [column.name for table in self.used for column in table.columns]
            first = f'There is no column "{missing[1]}".{did_you_mean(missing[1].lower(), names)}'
            cure = "Use the names below, and put text in 'single quotes'."
        elif meant := re.search(r'^Did you mean "\w+"\?', message, re.M):
            cure = f"{meant[0]} {cure}"
        return f"{first if first.endswith(('.', '!', '?')) else first + '.'} {cure}"


def _keys_of(named: Table | File) -> set[str]:
    if isinstance(named, File):
        path = Path(named.path)
        return {
            *map(key_of, (named.name, named.path, path.name, path.stem, str(path.with_suffix(""))))
        }
    path, sheet = Path(named.file), named.sheet.name if named.sheet else None
    starts = ("", path.stem, path.name, named.file) if sheet else ()
    return {key_of(named.name), *(key_of(f"{start} {sheet}") for start in starts)}
