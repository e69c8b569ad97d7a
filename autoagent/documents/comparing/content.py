"""A table or an Office file in the form in which it is compared."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from autoagent.documents.ooxml.references import Reference

Row = tuple[str, ...]
"""Each cell as it is shown, or its formula. It has no empty cells at its end."""
Look = frozenset[tuple[str, str]]
"""Kinds of formatting, each with its value, as in ("fill", "FFFF00")."""
PLAIN: Look = frozenset()
_NUMERIC = re.compile(r"[\d\s.,:/%+-]+|=.*")
_TITLE_ROWS = 10


class Paragraph(NamedTuple):
    text: str
    formats: tuple[tuple[str, str, str], ...] = ()
    """Each kind of formatting, its value and the text that has it."""
    things: tuple[str, ...] = ()
    """The kinds of what stands in it beside text, such as pictures and links."""


LINK, MERGED = "link", "merged"


class Range(NamedTuple):
    """Cells that something other than a cell's formula points at."""

    kind: str
    name: str
    reference: Reference


@dataclass
class Section:
    """A sheet, a slide, a CSV file, or a stretch of a Word file such as its footers."""

    name: str = ""
    noun: str = ""
    """ "sheet" or "slide", for those that can be added and removed."""
    key: str = ""
    """What stays the same through an edit."""
    rows: list[Row] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    """Of the rows, since empty ones are left out."""
    looks: dict[tuple[int, int], Look] = field(default_factory=dict)
    """By the row's number and the column's index, as are the next two."""
    values: dict[tuple[int, int], str] = field(default_factory=dict)
    """What is stored behind a formula or a number format."""
    formulas: set[tuple[int, int]] = field(default_factory=set)
    ranges: list[Range] = field(default_factory=list)
    is_cut: bool = False
    """It has more rows than were read."""
    paragraphs: list[Paragraph] = field(default_factory=list)
    parts: Counter[str] = field(default_factory=Counter)

    def add_row(self, number: int, cells: list[str]) -> None:
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            self.rows.append(tuple(cells))
            self.numbers.append(number)

    @cached_property
    def width(self) -> int:
        return max(map(len, self.rows), default=0)

    @cached_property
    def header(self) -> Row:
        """The first of the fullest rows at the top, if it is made of words."""
        row = max(self.rows[:_TITLE_ROWS], key=lambda row: sum(map(bool, row)), default=())
        numbers = sum(bool(_NUMERIC.fullmatch(cell)) for cell in row)
        return row if len(self.rows) > 1 and numbers * 2 < len(row) else ()


@dataclass
class Content:
    sections: list[Section] = field(default_factory=list)
    form: dict[str, str] = field(default_factory=dict)
    """How a CSV file is written: its separator, encoding and line ends."""
    embedded: set[int] = field(default_factory=set)
    """Checksums of the pictures and other files in it."""
    settings: set[tuple[str, str]] = field(default_factory=set)
    """What its links, names and validation rules say, each after its kind."""
    members: dict[str, int] = field(default_factory=dict)
    """The checksum of each part."""


def cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""
