"""`query_table` on a million rows, beside DuckDB alone on the clean file. The bar is 2.

Run as `python -m benchmarks.tables [ROWS]`. Ten million rows show that memory suffices.

The untidy file has a title, a total and amounts such as `1,50 €`.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.tables.access import queried
from autoagent.workspace.paths import Workspace

ROUNDS = 5
QUERIES = {
    "Sums by group": "SELECT region, sum(amount) FROM {} GROUP BY region ORDER BY region",
    "Filter and sort": "SELECT name FROM {} WHERE day > '2022-01-01' ORDER BY amount, id LIMIT 5",
}


def write_tables(folder: Path, rows: int) -> None:
    """The same rows, clean and as a German spreadsheet saves them."""
    made = (
        "SELECT i AS id, 'Name ' || i AS name, ['North', 'South', 'East', 'West'][i % 4 + 1] AS "
        "region, (i * 7919 % 500000 / 100)::DECIMAL(9, 2) AS amount, "
        f"DATE '2020-01-01' + (i % 1000)::INT AS day FROM range({rows}) r(i)"
    )
    duckdb.execute(f"COPY ({made}) TO '{folder}/clean.csv'")
    styled = "replace(amount::TEXT, '.', ',') || ' €' AS amount, strftime(day, '%d.%m.%Y') AS day"
    duckdb.execute(f"COPY (SELECT * REPLACE ({styled}) FROM ({made})) TO '{folder}/body' (SEP ';')")
    with (folder / "untidy.csv").open("wb") as file, (folder / "body").open("rb") as body:
        file.write(b"Sales;;;;\n;;;;\n")
        file.writelines(body)
        file.write("Total;;;1,00 €;\n".encode())


def ours(workspace: Workspace, sql: str, suffix: str = "") -> list[str]:
    with queried(workspace, sql, lambda path: None, suffix=suffix) as (answer, _):
        return answer.rows.splitlines()[1:]


def alone(sql: str) -> object:
    with duckdb.connect() as engine:
        return engine.execute(sql).fetchall()


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_tables(folder := Path(name), rows)
        workspace = Workspace(Settings(workspace=name), Environment({}))
        print(f"Starting a worker, once: {seconds(partial(ours, workspace, 'SELECT 1')):.2f} s\n")
        print("| Query | DuckDB, clean | Ours, clean | Ratio | Ours, untidy | Ratio |")
        print("|---" * 6 + "|")
        for label, sql in QUERIES.items():
            jobs = [partial(alone, sql.format(f"'{folder}/clean.csv'"))]
            jobs += [partial(ours, workspace, sql.format(table)) for table in ("clean", "untidy")]
            assert jobs[1]() == jobs[2]()
            rounds = [[seconds(job) for job in jobs] for _ in range(ROUNDS)]
            own, *others = (sorted(times)[ROUNDS // 2] for times in zip(*rounds, strict=True))
            cells = "".join(f" {other:.2f} s | {other / own:.2f} |" for other in others)
            print(f"| {label} | {own:.2f} s |{cells}")
        saving = partial(ours, workspace, "FROM untidy WHERE region = 'north'", ".csv")
        print(f"\nSaving a quarter of the untidy rows: {seconds(saving):.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
