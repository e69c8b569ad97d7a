"""Rows as a Markdown table."""

from collections.abc import Iterator, Sequence

# What stands in the places that a merged cell covers. To repeat its number would count it twice.
MERGED_UP, MERGED_LEFT = "[merged ↑]", "[merged ←]"


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first row is the header. Rows may differ in length."""
    width = max(map(len, rows), default=0)
    for number, row in enumerate(rows):
        cells = [*row, *[""] * (width - len(row))] if number == 0 else row
        yield f"| {' | '.join(map(_on_one_line, cells))} |"
        if number == 0:
            yield "|" + " --- |" * width


def covered(mark: str, text: str = "") -> str:
    """A place that a merged cell covers. It may still hold text, which nobody sees."""
    return f"{mark} [hidden: {text}]" if text else mark


def document_table(rows: Sequence[Sequence[str]], *, in_cell: bool = False) -> Iterator[str]:
    """A table that may have merged cells. Inside another's cell, it is a line a row."""
    # Word cuts a column wherever any row has an edge, and many hold no cell of their own.
    used = {at for row in rows for at, cell in enumerate(row) if cell != MERGED_LEFT}
    if in_cell:
        return ("; ".join(cell for cell in row if cell != MERGED_LEFT) for row in rows)
    return table_lines([_shortened([c for at, c in enumerate(row) if at in used]) for row in rows])


def _shortened(row: list[str]) -> list[str]:
    pairs = zip(["", *row], row, strict=False)
    return ["←" if left == cell == MERGED_LEFT else cell for left, cell in pairs]


def _on_one_line(cell: str) -> str:
    return "<br>".join(cell.strip().replace("|", "\\|").splitlines())


def large_table_note(rows: str, columns: int, reader: str) -> str:
    return (
        f"[A large table: {rows} rows, any header included, and {columns:,} columns. Only its "
        f"first rows are shown. Work on it with code, such as pandas.{reader}.]"
    )
