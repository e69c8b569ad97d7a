"""Markdown for a terminal, in which no word of a table is cut."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, MarkdownElement, TableElement
from rich.table import Table
from rich.text import Text

from autoagent.ui.plain import printable

_GAP = 2


class _WholeTable(TableElement):
    """A table that is too wide even with its text wrapped is shown a row at a time."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        header = self.header.row.cells if self.header and self.header.row else []
        names = [cell.content for cell in header]
        rows = [[cell.content for cell in row.cells] for row in self.body.rows] if self.body else []
        widths = _fitted(list(zip(names, *rows, strict=False)), options.max_width)
        if widths is None:
            for number, row in enumerate(rows or [[Text()] * len(names)]):
                yield from [Text()] if number else []
                for name, value in zip(names, row, strict=False):
                    yield Text.assemble((name.plain + ": ", "bold"), value, overflow="fold")
            return
        table = Table.grid(padding=(0, _GAP, 0, 0))
        table.show_header, table.header_style = True, "bold underline"
        for cell, width in zip(header, widths, strict=False):
            table.add_column(cell.content, width=width, justify=cell.justify, overflow="fold")
        for row in rows:
            table.add_row(*row)
        yield table


def _fitted(columns: list[tuple[Text, ...]], room: int) -> list[int] | None:
    """Each column gets its longest word, and the narrowest get their whole text first."""
    words = [[word for cell in cells for word in _unbroken(cell.plain)] for cells in columns]
    widths = [max(map(cell_len, own), default=1) for own in words]
    if (spare := room - sum(widths) - _GAP * len(columns)) < 0:
        return None
    wanted = [
        max(cell.cell_len for cell in cells) - w for cells, w in zip(columns, widths, strict=True)
    ]
    for done, index in enumerate(sorted(range(len(columns)), key=wanted.__getitem__)):
        more = max(min(wanted[index], spare // (len(columns) - done)), 0)
        widths[index] += more
        spare -= more
    return widths


def _unbroken(text: str) -> list[str]:
    """A cell that is one figure, such as "1 377 905 €", stays on one line."""
    return text.split() if sum(map(str.isalpha, text)) > 3 else [text]


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "table_open": _WholeTable
    }


def rendered(text: str) -> Markdown:
    shown = _Markdown("", hyperlinks=False, code_theme="ansi_dark")
    # With HTML on, rich would drop whatever looks like a tag.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    shown.parsed = parser.parse(printable(text))
    for inner in (child for token in shown.parsed for child in token.children or ()):
        inner.type = inner.type.replace("softbreak", "hardbreak")  # A poem keeps its lines.
        inner.content = printable(inner.content)  # An entity can spell a control character.
    return shown
