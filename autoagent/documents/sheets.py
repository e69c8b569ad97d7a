"""A workbook as Markdown: a table a sheet, with the letters and numbers that formulas use."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, reduce

from autoagent.core.text import listed, one_line
from autoagent.documents.marks import PLAIN, Run, aside, marked
from autoagent.documents.number_formats import without_remark
from autoagent.documents.tables import large_table_note, table_lines

Place = tuple[int, int]
"""A row and a column, counted from 1."""

CIRCULAR = "#CIRC!"
_IN_WORDS = {CIRCULAR: "A circular reference", "#ERROR!": "A formula that does not parse"}
_MAX_NAMED = 20
_MARGIN_CODE = re.compile(r'&("[^"]*"|K[\dA-Fa-f+-]{6}|\d+|P[+-]\d+|.)', re.DOTALL)
_FIELDS = {"P": "page", "N": "pages", "D": "date", "T": "time", "F": "file", "A": "sheet"}
_ONLY_FIELDS = re.compile(r"(?>(\{\w+\}|[-\s/(),.:]|page|seite|of|von)*)", re.IGNORECASE)


@dataclass
class Sheet:
    name: str
    is_hidden: bool = False
    cells: dict[Place, str] = field(default_factory=dict)
    formulas: dict[Place, str] = field(default_factory=dict)
    errors: dict[Place, str] = field(default_factory=dict)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Comments, charts and whatever else is not in a cell."""
    margins: list[str] = field(default_factory=list)
    """The headers and footers that it is printed with."""
    full_rows: str = ""
    """How many rows it has, if `cells` holds only the first."""
    stored: dict[Place, str] = field(default_factory=dict)
    """A cell's own text, where `cells` also tells of its link or look."""
    numbers: set[Place] = field(default_factory=set)
    """The cells that are stored as numbers, which dates are too."""

    def put(self, place: Place, runs: list[Run], *, is_number: bool = False) -> None:
        own = "".join([text for text, _ in runs])
        self.cells[place] = text = own if len(runs) == 1 and runs[0][1] == PLAIN else marked(runs)
        if is_number:
            self.numbers.add(place)
            own = without_remark(own)
        if own != text:
            self.stored[place] = own

    def problems(self) -> list[str]:
        """A sentence for each kind of error. One that was typed in or asked for is no fault."""
        cells: dict[str, list[str]] = {}
        for place, error in sorted(self.errors.items()):
            formula = self.formulas.get(place)
            if formula and not (error == "#N/A" and re.search(r"\bNA\(\)", formula)):
                cells.setdefault(error, []).append(f"{address(place)} ({one_line(formula, 80)})")
        return [
            f"{_IN_WORDS.get(error, error)} in {listed(named, 5)}" for error, named in cells.items()
        ]


@cache
def letters(column: int) -> str:
    return letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column > 0 else ""


@cache
def column_of(name: str) -> int:
    return reduce(lambda number, letter: number * 26 + ord(letter) - 64, name.upper()[:3], 0)


def address(place: Place) -> str:
    return f"{letters(place[1])}{place[0]}"


def margin_notes(kind: str, code: str) -> Iterator[str]:
    """A printed header or footer, from Excel's codes. `kind` is "Header" or "Footer"."""

    def spelled(found: re.Match[str]) -> str:
        if (letter := found[1][0]) in _FIELDS:
            return f"{{{_FIELDS[letter]}}}"
        return "\0" if letter in "LCR" else {"&": "&", "G": "[Picture]"}.get(letter, "")

    return margin_parts(kind, _MARGIN_CODE.sub(spelled, code).split("\0"))


def margin_parts(kind: str, parts: Iterable[str]) -> Iterator[str]:
    """A part that only numbers the page or names the sheet says nothing new."""
    if said := [part.strip() for part in parts if not _ONLY_FIELDS.fullmatch(part)]:
        yield aside(kind, "; ".join(said))


def workbook_lines(sheets: Iterable[Sheet]) -> Iterator[str]:
    for sheet in sheets:
        yield f"## Sheet: {sheet.name}{' (hidden)' * sheet.is_hidden}\n"
        columns = sorted({column for _, column in sheet.cells})
        # Before the table, where they outlast the shortening of a long result.
        yield from (aside("Error", problem) + "\n" for problem in sheet.problems())
        yield from (f"{margin}\n" for margin in dict.fromkeys(sheet.margins))
        if sheet.full_rows:
            yield large_table_note(sheet.full_rows, len(columns), "read_excel") + "\n"
        if columns:
            yield from _table(sheet, columns)
            yield ""
        notes = [*_layout_notes(sheet, columns), *sheet.notes]
        yield from (f"{note}\n" for note in notes or ["[Empty.]"] * (not columns))


def _table(sheet: Sheet, columns: list[int]) -> Iterator[str]:
    rows: dict[int, dict[int, str]] = {}
    for (number, column), text in sheet.cells.items():
        rows.setdefault(number, {})[column] = text
    position = {column: at for at, column in enumerate(columns, 1)}
    yield from table_lines([["", *map(letters, columns)]])
    for number, row in sorted(rows.items()):
        texts = [row.get(column, "") for column in columns[: position[max(row)]]]
        yield next(table_lines([[str(number), *texts]]))


def _layout_notes(sheet: Sheet, columns: list[int]) -> Iterator[str]:
    rows = {row for row, _ in sheet.cells} if sheet.hidden_rows else set()
    named = {
        "Formulas": _formulas(sheet),
        "Hidden rows": [str(row) for row in sheet.hidden_rows if row in rows],
        "Hidden columns": [letters(c) for c in sorted({*sheet.hidden_columns} & {*columns})],
        "Merged": sheet.merged,
    }
    yield from (aside(kind, listed(names, _MAX_NAMED)) for kind, names in named.items() if names)


def _formulas(sheet: Sheet) -> list[str]:
    """A formula that is filled down a column is given once."""
    stretches: list[tuple[Place, Place]] = []
    previous = None
    for row, column in sorted(sheet.formulas, key=lambda place: place[::-1]):
        shape = re.sub(r"(?<=[A-Z])\d+", "", sheet.formulas[row, column])
        first = stretches.pop()[0] if previous == (row - 1, column, shape) else (row, column)
        stretches.append((first, (row, column)))
        previous = (row, column, shape)
    return [
        f"{address(first)} {one_line(sheet.formulas[first], 200)}"
        + f" and the like to {address(last)}" * (first != last)
        for first, last in stretches
    ]
