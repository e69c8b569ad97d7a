"""Rows as a Markdown table."""

from collections.abc import Iterator, Sequence


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first row is the header. Rows may differ in length."""
    width = max(map(len, rows), default=0)
    for number, row in enumerate(rows):
        cells = [*row, *[""] * (width - len(row))] if number == 0 else row
        yield f"| {' | '.join(map(_on_one_line, cells))} |"
        if number == 0:
            yield "|" + " --- |" * width


def _on_one_line(cell: str) -> str:
    return "<br>".join(cell.strip().replace("|", "\\|").splitlines())


def large_table_note(rows: str, columns: int, reader: str) -> str:
    return (
        f"[A large table: {rows} rows, any header included, and {columns:,} columns. Only its "
        f"first rows are shown. Work on it with code, such as pandas.{reader}.]"
    )
