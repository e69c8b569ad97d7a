"""Paragraphs that follow one another in Word or on a slide, as one text that can be changed.

A word that stays keeps its run, and so its formatting. A new one takes that of the word that it
replaces. Pictures, fields, bookmarks and the marks of notes stay where they are.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import deepcopy
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.documents.markup import Element, attribute, child, every, name_of, nearest
from autoagent.documents.ooxml.draft import drop, make, set_text

WALL = "\0"
"""Stands for a table between two paragraphs, so that no match crosses it."""
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = {"pPr", "rPr", "sdtPr", "del", "moveFrom", "drawing", "pict", "object", "txbxContent"}
_LOOK_ALIKE = str.maketrans("\u00a0\u202f\u2009\u2011\u2018\u2019\u201c\u201d", "   -''\"\"")
_TOKEN = re.compile(r"\n+|\d+(?:[.,]\d+)*|[^\W\d\u2e80-\ud7ff]+|.", re.S)
_MOST_COMPARED = 2_000
_Change = tuple[int, int, str, bool]
"""A span, its new text, and whether that belongs with what follows."""
_Cut = tuple[int, int, str]
"""A span within one piece, and its new text."""


class _Piece(NamedTuple):
    element: Element
    """A text, a tab or a line break; or a paragraph, for its end."""
    text: str


def plain(text: str) -> str:
    """With ordinary spaces, hyphens and quotation marks. It is as long as before."""
    return text.translate(_LOOK_ALIKE)


class Story:
    def __init__(self, holder: Element) -> None:
        self.holder = holder
        self._pieces: list[_Piece] = []
        for block in holder.iterchildren("{*}p", "{*}tbl", "{*}sdt"):
            if name_of(block) != "p":
                self._pieces.append(_Piece(block, WALL))
                continue
            for each in nearest(block, "t", *_SIGNS, skip=_UNSEEN):
                if text := _SIGNS.get(name_of(each), each.text):
                    is_text = name_of(each) == "t"
                    self._pieces.append(_Piece(each, text.replace("\n", " ") if is_text else text))
            self._pieces.append(_Piece(block, "\n"))
        if self._pieces:
            self._pieces[-1] = self._pieces[-1]._replace(text=WALL)
        self.text = "".join(piece.text for piece in self._pieces)
        self._starts = [0, *accumulate(len(piece.text) for piece in self._pieces)]

    def fields_in(self, spans: Sequence[tuple[int, int]]) -> set[str]:
        """The kinds of field, such as DATE, whose results lie there."""
        pieces = (self._pieces[self._piece_at(a) : self._piece_at(b - 1) + 1] for a, b in spans)
        wanted, kinds = {piece.element for some in pieces for piece in some}, set()
        codes: list[str] = []
        for each in every(self.holder, "fldChar", "instrText", "t"):
            if (sign := attribute(each, "fldCharType")) in ("begin", "end"):
                codes = [*codes, ""] if sign == "begin" else codes[:-1]
            elif name_of(each) == "instrText" and codes:
                codes[-1] += each.text or ""
            elif each in wanted:
                around = each.iterancestors("{*}fldSimple", "{*}fld")
                own = [
                    *codes,
                    *(attribute(field, "instr") or field.get("type", "") for field in around),
                ]
                kinds |= {code.split()[0].upper() for code in own if code.strip()}
        return kinds - {"HYPERLINK", "FORMTEXT", "MERGEFIELD"}

    def replace(self, spans: Sequence[tuple[int, int]], new: str) -> None:
        """After this, the story no longer describes its paragraphs."""
        cuts: dict[int, list[_Cut]] = {}
        for span in spans:
            for start, end, text, leads in _changes(self.text[slice(*span)], new, span[0]):
                first = self._piece_at(start if leads or start < end else start - 1)
                pieces = range(first, max(self._piece_at(end - 1), first) + 1)
                taker = next((n for n in pieces if name_of(self._pieces[n].element) == "t"), first)
                for n in pieces:
                    own = max(start - self._starts[n], 0), end - self._starts[n]
                    cuts.setdefault(n, []).append((*own, text * (n == taker)))
        has_breaks = any(
            name_of(self._pieces[n].element) in ("br", "cr")
            for start, end in spans
            for n in range(self._piece_at(start), self._piece_at(end - 1) + 1)
        )
        # An end stays with the last part of its paragraph, however that is split.
        ends = {n: _end_mark(e) for n in cuts if name_of(e := self._pieces[n].element) == "p"}
        for n in sorted(cuts):
            if n in ends:
                _rewrite_end(ends[n], cuts[n], has_breaks)
            else:
                _rewrite(self._pieces[n], cuts[n], has_breaks)

    def _piece_at(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1


def _changes(old: str, new: str, offset: int) -> Iterator[_Change]:
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    a, b = (["\n" if t[0] == "\n" else plain(t) for t in tokens] for tokens in (before, after))
    if plain(old) == plain(new):  # Then the kind of space or mark is the very change.
        a, b = before, after
    starts = [*accumulate(map(len, before), initial=offset)]
    matcher = SequenceMatcher(None, a, b, autojunk=len(b) > _MOST_COMPARED)
    for kind, i, j, k, m in matcher.get_opcodes():
        if kind != "equal":
            yield starts[i], starts[j], "".join(after[k:m]), i == 0 or a[i - 1] == "\n"


def _rewrite(piece: _Piece, cuts: list[_Cut], has_breaks: bool) -> None:
    element, text = piece
    if name_of(element) == "t":
        for start, end, new in reversed(cuts):
            text = text[:start] + new + text[end:]
        _write(element, text, has_breaks)
        return
    for start, _, new in cuts:
        if new:
            _write(_text_beside(element, is_after=start > 0), new, has_breaks)
    if _removes(cuts):
        drop(element)


def _removes(cuts: list[_Cut]) -> bool:
    return any(start == 0 < end for start, end, _ in cuts)


def _end_mark(paragraph: Element) -> Element:
    mark = make(paragraph, "end")
    paragraph.insert(len(paragraph) - (child(paragraph, "endParaRPr") is not None), mark)
    return mark


def _rewrite_end(mark: Element, cuts: list[_Cut], has_breaks: bool) -> None:
    if new := "".join(new for _, _, new in cuts):
        _write(_text_beside(mark, is_after=False), new, has_breaks)
    paragraph = mark.getparent()
    drop(mark)
    if _removes(cuts):
        _join(paragraph)


def _is_word(element: Element) -> bool:
    return "wordprocessingml" in element.tag


def _text_beside(element: Element, *, is_after: bool) -> Element:
    """A new, empty text next to a tab, a line break or a paragraph's end."""
    added = text = make(element, "t")
    if name_of(element.getparent()) == "p":
        added = make(element, "r")
        before = next(element.itersiblings("{*}r", preceding=True), None)
        added.extend([deepcopy(e) for e in [child(before, "rPr")] if e is not None] + [text])
    (element.addnext if is_after else element.addprevious)(added)
    return text


def _write(element: Element, text: str, has_breaks: bool) -> None:
    """A line end starts a paragraph, unless the passage was broken into lines."""
    first, *rest = re.split(r"(\n+|\t)" if _is_word(element) else r"(\n+)", text)
    set_text(element, first)
    for sign, words in reversed(list(zip(rest[::2], rest[1::2], strict=True))):
        set_text(later := make(element, "t"), words)
        element.addnext(later)
        run = element.getparent()
        can_split = name_of(run.getparent()) == "p" and not (has_breaks and sign == "\n")
        if sign != "\t" and can_split:
            _split(run.getparent(), _split(run, later))
        elif _is_word(element):
            element.addnext(make(element, "tab" if sign == "\t" else "br"))
        else:
            _split(run, later).addprevious(make(element, "br"))
    run = element.getparent()
    if not first and name_of(run) == "r":
        drop(element)
        if all(name_of(each) == "rPr" for each in run):
            drop(run)


def _split(whole: Element, start: Element) -> Element:
    """A run or a paragraph ends before `start`, and one that looks the same holds the rest."""
    second = make(whole, "p" if name_of(whole) == "p" else "r")
    if (look := child(whole, "pPr" if name_of(whole) == "p" else "rPr")) is not None:
        second.append(deepcopy(look))
        drop(child(look, "sectPr"))  # A section ends with its last paragraph.
        drop(child(second, "pPr", "pageBreakBefore"))
    second.extend([start, *start.itersiblings()])
    whole.addnext(second)
    return second


def _join(paragraph: Element) -> None:
    """With the next one. The result looks like the one whose words it starts with."""
    following = next(paragraph.itersiblings("{*}p"), None)
    if following is None or child(paragraph, "pPr", "sectPr") is not None:
        raise CommandError("That would remove a section break. Edit the paragraphs one by one.")
    look, own = child(following, "pPr"), child(paragraph, "pPr")
    has_words = any(each.text for each in nearest(paragraph, "t", skip=_UNSEEN))
    if has_words and child(look, "sectPr") is None:
        drop(look)
        following[:0] = [] if own is None else [own]
    at = int(child(following, "pPr") is not None)
    following[at:at] = [each for each in paragraph if name_of(each) not in ("pPr", "endParaRPr")]
    drop(paragraph)
