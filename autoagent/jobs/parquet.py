"""A Parquet file's rows, as text. Call it in a worker."""

import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import duckdb

from autoagent.documents.comparing import findings
from autoagent.tables.names import literal


class Rows(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """Of a large file, the first and the last."""
    left_out: int
    texts: Sequence[int]
    """The places of the columns that are stored as text."""


def parquet_rows(data: bytes) -> Rows:
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "threads": 1,
    }
    with tempfile.NamedTemporaryFile() as file, duckdb.connect(config=config) as engine:
        file.write(data)
        file.flush()
        source = f"read_parquet({literal(file.name)})"
        columns = engine.execute(f"DESCRIBE FROM {source}").fetchall()
        [(count,)] = engine.execute(f"SELECT count(*) FROM {source}").fetchall()
        half = max(findings.MAX_CELLS // len(columns) // 2, 1)
        cells = f"SELECT coalesce(COLUMNS(*)::TEXT, '') FROM {source} LIMIT {half}"
        rows = engine.execute(cells).fetchall()
        rows += engine.execute(f"{cells} OFFSET {max(half, count - half)}").fetchall()
    texts = [at for at, (_, kind, *_) in enumerate(columns) if kind == "VARCHAR"]
    return Rows([name for name, *_ in columns], rows, count - len(rows), texts)
