"""A formula in the plainest words, so that the calculator reads it as Excel does."""

import re
from functools import cached_property

from autoagent.documents.ooxml.book import Book, Cell
from autoagent.documents.ooxml.references import (
    Corner,
    Reference,
    Word,
    copied,
    respelt,
    text_of,
    tokens_in,
)
from autoagent.documents.sheets import address

_DEEPEST_NAME = 5
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
# These give another result if the empty end of a column is left out.
_COUNTS_BLANKS = re.compile(
    r"\b(ROWS|COUNTBLANK|COUNTIFS?|SUMPRODUCT|INDEX|OFFSET|ISBLANK)\(", re.I
)


class Speller:
    def __init__(self, book: Book) -> None:
        self._book = book

    def formula(self, cell: Cell, text: str) -> str:
        return _with_firm_brackets(self._plain(cell, text, 0))

    def _plain(self, cell: Cell, formula: str, depth: int) -> str:
        def plain(token: Reference | Word, text: str) -> str:
            if isinstance(token, Word):
                return self._word(cell, token, depth) or text
            corners = token.corners
            # It would go through a million empty rows for each look-up.
            if not corners[0].row and not _COUNTS_BLANKS.search(formula):
                first, last = Corner(1, corners[0].column), Corner(self._height, corners[-1].column)
                text = text[: text.rfind("!") + 1] + text_of(corners := (first, last))
            sheets = self._book.sheets_in(token.sheet) if ":" in token.sheet else []
            return ",".join(_on(sheet, text_of(corners)) for sheet in sheets) or text

        return respelt(formula, plain) if self._book.has_words or ":" in formula else formula

    def _word(self, cell: Cell, word: Word, depth: int) -> str:
        """What a defined name or a part of a table stands for."""
        book = self._book
        if (table := book.table(word, cell)) and (area := table.part(word.rest, cell[1])):
            return _on(table.sheet, ":".join(dict.fromkeys(map(address, (area[:2], area[2:])))))
        if word.rest or depth > _DEEPEST_NAME or not (meant := book.definition(word, cell[0])):
            return ""
        # A name is stored as it reads in A1.
        meant = copied(meant, cell[1] - 1, cell[2] - 1)
        if any(isinstance(token, Word) for token in tokens_in(meant)):
            meant = self._plain(cell, meant, depth + 1)
        return f"({meant})" if set(_QUOTED.sub("", meant)) & {*"+-*/^&=<>%"} else meant

    @cached_property
    def _height(self) -> int:
        return max(max(sheet.rows, default=1) for sheet in self._book.sheets.values())


def _on(sheet: str, cells: str) -> str:
    return "'" + sheet.replace("'", "''") + f"'!{cells}"


def _with_firm_brackets(formula: str) -> str:
    """The calculator forgets some brackets, and makes 2.03 of (2+3)%. It keeps a function's."""
    if "(" not in formula:
        return formula
    bare = _QUOTED.sub(lambda found: "_" * len(found[0]), formula)
    opened: list[tuple[int, set[str]]] = []
    weak = []
    for sign in re.finditer(r"[()&=<>]", bare):
        if sign[0] == "(":
            opened.append((sign.start(), set()))
        elif sign[0] != ")" and opened:
            opened[-1][1].add(sign[0])
        elif opened:
            start, inner = opened.pop()
            before, after = bare[:start].rstrip()[-1:], bare[sign.end() :].lstrip()[:1]
            beside = {before, after}
            is_weak = "&" in inner or (inner and beside & {*"&=<>^"}) or beside & {*"%^"}
            if is_weak and not re.match(r"[\w.]", bare[start - 1 : start]):
                weak.append(start)
    for start in sorted(weak, reverse=True):
        formula = f"{formula[:start]}CHOOSE(1,{formula[start + 1 :]}"
    return formula
