"""The references in a formula: finding them, and writing them anew."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from autoagent.documents.sheets import Place, column_of, letters

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384

_LETTER = r"""[^\s!"'(),;:+\-*/^&=<>%{}\[\]#@$]"""
_COLUMN, _ROW = r"\$?[A-Za-z]{1,3}", r"\$?[0-9]{1,7}"
_CELL = _COLUMN + _ROW
_TOKEN = re.compile(
    rf"""
    "(?>(?:[^"]|"")*)" | \#[A-Z/0]+[!?]?
    | (?P<sheet>(?:'(?>(?:[^']|'')+)'|(?:\[\d+\])?{_LETTER}++(?::{_LETTER}++)?|\[\d+\])!)?
      (?: (?P<area>{_CELL}(?::(?P=sheet)?{_CELL})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})
          (?!{_LETTER}|[(\[!])
        | (?={_LETTER}|\[) (?P<word>{_LETTER}*+)
          (?P<rest>\(|\[(?>(?:'.|[^\[\]']|\[(?>(?:'.|[^\[\]'])*)\])*)\])? )
    """,
    re.VERBOSE,
)
_PREFIX = re.compile(r"'(?:[^']|'')+'!|[^!]+!")
_CORNER = re.compile(r"(?:(\$?)([A-Za-z]{1,3}))?(?:(\$?)([0-9]{1,7}))?")


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    def holds(self, place: Place) -> bool:
        return self.top <= place[0] <= self.bottom and self.left <= place[1] <= self.right

    @property
    def size(self) -> int:
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    def places(self) -> Iterator[Place]:
        columns = range(self.left, self.right + 1)
        return ((row, column) for row in range(self.top, self.bottom + 1) for column in columns)


class Corner(NamedTuple):
    """Where a whole column or row is meant, the other is 0."""

    row: int
    column: int
    is_row_fixed: bool = False
    is_column_fixed: bool = False

    def __str__(self) -> str:
        column = "$" * self.is_column_fixed + letters(self.column)
        return column + "$" * self.is_row_fixed + str(self.row or "")


Corners = tuple[Corner, ...]
"""One for a cell, and two for a range."""


class Reference(NamedTuple):
    sheet: str
    """Empty for the formula's own. It may be `First:Last`, or `[1]Sheet` in another file."""
    corners: Corners


class Word(NamedTuple):
    """A function, a defined name or a table."""

    sheet: str
    name: str
    """In capitals."""
    rest: str
    """A function's opening bracket, or the part of a table that is meant."""


@lru_cache(maxsize=4096)
def corners_of(text: str) -> Corners:
    """Empty if this is no address."""
    corners = []
    for half in text.split(":", 1):
        if not (half and (found := _CORNER.fullmatch(half))):
            return ()
        row, column = int(found[4] or 0), column_of(found[2] or "")
        if row > MAX_ROWS or column > MAX_COLUMNS or (found[4] and not row):
            return ()
        corners.append(Corner(row, column, bool(found[3]), bool(found[1])))
    return tuple(corners)


def text_of(corners: Corners) -> str:
    return ":".join(map(str, corners))


def area_of(corners: Corners | str) -> Area:
    if isinstance(text := corners, str) and not (corners := corners_of(text)):
        raise ValueError(f'"{text}" is no address')
    assert not isinstance(corners, str)
    (top, bottom), (left, right) = (sorted((corners[0][n], corners[-1][n])) for n in (0, 1))
    return Area(top or 1, left or 1, bottom or MAX_ROWS, right or MAX_COLUMNS)


def _token(found: re.Match[str]) -> Reference | Word | None:
    prefix = found["sheet"] or ""
    sheet = prefix[1:-2].replace("''", "'") if prefix.startswith("'") else prefix[:-1]
    if area := found["area"]:
        corners = corners_of(area.replace(prefix, "") if prefix else area)
        return Reference(sheet, corners) if corners else Word(sheet, area.upper(), "")
    if found["word"] or found["rest"]:
        return Word(sheet, found["word"].upper(), found["rest"] or "")
    return None


def tokens_in(formula: str) -> Iterator[Reference | Word]:
    return (token for found in _TOKEN.finditer(formula) if (token := _token(found)))


def respelt(formula: str, change: Callable[[Reference | Word, str], str]) -> str:
    """With each reference and word as `change` gives it, which is also told how it is spelt."""
    return _TOKEN.sub(lambda m: change(token, m[0]) if (token := _token(m)) else m[0], formula)


def rewritten(formula: str, change: Callable[[Reference], Corners]) -> str:
    """With each reference's corners as `change` gives them."""

    def one(token: Reference | Word, text: str) -> str:
        if isinstance(token, Word) or (corners := change(token)) == token.corners:
            return text
        prefix = _PREFIX.match(text)
        return (prefix[0] if prefix else "") + text_of(corners)

    return respelt(formula, one)


def reworded(formula: str, change: Callable[[Word, str], str]) -> str:
    return respelt(formula, lambda t, text: change(t, text) if isinstance(t, Word) else text)


def copied(formula: str, down: int, right: int = 0) -> str:
    """As it reads in a cell that lies that far away."""

    def moved(corner: Corner) -> Corner:
        row, column = corner.row, corner.column
        if row and not corner.is_row_fixed:
            row = (row + down - 1) % MAX_ROWS + 1
        if column and not corner.is_column_fixed:
            column = (column + right - 1) % MAX_COLUMNS + 1
        return Corner(row, column, corner.is_row_fixed, corner.is_column_fixed)

    return rewritten(formula, lambda reference: tuple(map(moved, reference.corners)))
