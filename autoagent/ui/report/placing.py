"""Finding each claim in the tokens of a drawn document. One that is not found stays unmarked."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from markdown_it.token import Token

from autoagent.core.records import Claim

# Markup, spaces and quotation marks differ between the tracer's text and the drawn one.
_TELLING = re.compile(r"[^\W_]|(?<=\d)[.,](?=\d)")
_SHEET = re.compile(r"Sheet: (.*?)(?: \(hidden\))?")
_OPENING = re.compile(r"(?:^|\n|<br>)\W*(?:\w{1,4}[.)] \W*)?\Z")
_SHORT_CONTEXT = 12
_MOST_TRIES = 200
_BLOCK_END = Token("code_inline", "", 0, content="\n\n")


class Span(NamedTuple):
    start: int
    end: int
    claim: int
    """Its index among those that were given."""


def placed(tokens: Sequence[Token], claims: Sequence[Claim]) -> dict[int, list[Span]]:
    """The marked stretches of each text token, by its `id`."""
    spans: dict[int, list[Span]] = {}
    cells = dict(_cells(tokens)) if any(claim.cell for claim in claims) else {}
    in_cells: dict[str, _Text] = {}
    # Footnotes are drawn at the end, wherever they were written.
    blocks = sorted((t for t in tokens if t.type == "inline"), key=lambda t: (t.map or [0])[0])
    whole = _Text(blocks if not all(claim.cell for claim in claims) else [])
    for index, claim in enumerate(claims):
        if not claim.cell:
            text, found = whole, whole.take(claim)
        elif claim.cell in cells:
            text = in_cells.setdefault(claim.cell, _Text([cells[claim.cell]]))
            # The cell may be drawn rounded.
            found = text.take(claim) or text.take_all()
        else:
            continue
        for token, start, end in text.tokens_in(*found) if found else ():
            spans.setdefault(id(token), []).append(Span(start, end, index))
    return spans


class _Text:
    """Blocks as one string, in which each stretch can be taken once."""

    def __init__(self, blocks: Sequence[Token]) -> None:
        self._tokens: list[Token] = []
        self._starts: list[int] = []
        parts, size = [], 0
        for block in blocks:
            for token in [*(block.children or ()), _BLOCK_END]:
                self._tokens.append(token)
                self._starts.append(size)
                parts.append(_plain(token))
                size += len(parts[-1])
        self._text = "".join(parts)
        self._places = [found.start() for found in _TELLING.finditer(self._text)]
        self._letters = "".join(self._text[at] for at in self._places)
        self._taken = bytearray(size)
        self._next = 0

    def take(self, claim: Claim) -> tuple[int, int] | None:
        own, before = _letters(claim.text), _letters(claim.before)
        # Only its context can tell a claim from an earlier figure that is none.
        starts = (self._next, 0) if before else (self._next,)
        for context in dict.fromkeys((before, before[-_SHORT_CONTEXT:])) if own else ():
            for start in starts:
                for at in self._occurrences(context, own, start):
                    first, last = self._places[at], self._places[at + len(own) - 1] + 1
                    if self._fits(claim, first, last, must_open=not before):
                        self._next = at + len(own)
                        return self._claimed(*self._widened(claim.text, first, last))
        return None

    def take_all(self) -> tuple[int, int] | None:
        return None if any(self._taken) else self._claimed(0, len(self._text))

    def tokens_in(self, start: int, end: int) -> Iterator[tuple[Token, int, int]]:
        for at in range(bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1)):
            token, offset = self._tokens[at], self._starts[at]
            if token.type == "text" and token.content:
                yield token, max(start - offset, 0), min(end - offset, len(token.content))

    def _occurrences(self, context: str, own: str, start: int) -> Iterator[int]:
        at = max(start - len(context), 0) - 1
        for _ in range(_MOST_TRIES):
            if (at := self._letters.find(context + own, at + 1)) < 0:
                return
            yield at + len(context)

    def _fits(self, claim: Claim, first: int, last: int, *, must_open: bool) -> bool:
        text = self._text
        if any(self._taken[first:last]):
            return False
        if must_open and not _OPENING.search(text, max(first - 20, 0), first):
            return False
        if claim.kind == "quotation":
            return True
        is_cut = re.search(r"\d[.,]?\Z", text[max(first - 2, 0) : first]) or (
            text[last - 1].isdigit() and re.match(r"[.,]?\d", text[last : last + 2])
        )
        return not is_cut and "\n\n" not in text[first:last] and _ends(text, last, claim.text)

    def _widened(self, written: str, first: int, last: int) -> tuple[int, int]:
        """To the signs at its ends, such as "%"."""
        head, tail = _signs(written)
        first -= len(head) * self._text.endswith(head, 0, first)
        return first, last + len(tail) * self._text.startswith(tail, last)

    def _claimed(self, first: int, last: int) -> tuple[int, int] | None:
        if any(self._taken[first:last]):
            return None
        self._taken[first:last] = b"\1" * (last - first)
        return first, last


def _letters(text: str) -> str:
    return "".join(_TELLING.findall(text))


def _signs(text: str) -> tuple[str, str]:
    places = [found.start() for found in _TELLING.finditer(text)]
    return text[: places[0]], text[places[-1] + 1 :]


def _ends(text: str, last: int, written: str) -> bool:
    return text[last : last + 8].lstrip().startswith(_signs(written)[1].strip())


def _plain(token: Token) -> str:
    if token.type == "footnote_ref":
        return f"[^{token.meta['label']}]"
    if token.type.endswith("break"):
        return "\n"
    return token.content if token.type in ("text", "code_inline") else ""


def _cells(tokens: Sequence[Token]) -> Iterator[tuple[str, Token]]:
    """A sheet is drawn with its letters above, and its numbers in the first column."""
    sheet, letters = "", list[str]()
    row: list[Token] = []
    for token, following in pairwise(tokens):
        if token.type == "heading_open" and (named := _SHEET.fullmatch(following.content)):
            sheet = named[1]
        elif token.type in ("th_open", "td_open"):
            row.append(following)
        elif token.type == "tr_close":
            if following.type == "thead_close":
                letters = [cell.content for cell in row]
            else:
                for letter, cell in zip(letters[1:], row[1:], strict=False):
                    yield f"{sheet}!{letter}{row[0].content}", cell
            row = []
