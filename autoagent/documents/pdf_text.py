"""A PDF page's letters as lines. A PDF holds only their places, so meaning is read from those."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import median
from textwrap import dedent
from typing import NamedTuple

from autoagent.documents.equations import fraction
from autoagent.documents.marks import LOWERED, PLAIN, RAISED, Run, Style, marked

_MAX_COLUMNS = 400
_RIGHT_TO_LEFT = re.compile("[\u0590-\u06ff\ufb1d-\ufefc]")
_LATIN = re.compile("[A-Za-z]")


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


@dataclass(slots=True)
class Letter:
    """Its place is measured along its own direction of writing."""

    text: str
    left: float
    right: float
    base: float
    size: float
    angle: int
    after_space: bool
    style: Style = PLAIN

    def is_in(self, box: Box) -> bool:
        middle = (self.left + self.right) / 2
        return box.left < middle < box.right and box.bottom < self.base + self.size * 0.3 < box.top


@dataclass
class _Phrase:
    """Letters on one line, with no wide gap between them."""

    letters: list[Letter]
    level: Letter
    """The latest that is neither raised nor lowered."""

    @property
    def text(self) -> str:
        runs: list[Run] = []
        previous = None
        for letter in self.letters:
            if previous and (letter.after_space or _gap(previous, letter) > letter.size * 0.3):
                runs.append((" ", letter.style if letter.style == previous.style else PLAIN))
            runs.append((letter.text, letter.style))
            previous = letter
        if all(style is PLAIN for _, style in runs):
            return "".join([text for text, _ in runs])
        return marked(runs)


def page_text(letters: list[Letter], rules: list[Box]) -> str:
    """`rules` are the page's thin level lines."""
    heights = defaultdict(list)
    for rule in rules:
        heights[round((rule.bottom + rule.top) / 2)].append(rule)
    if rules:
        letters = _with_fractions(letters, heights)
        _strike(letters, heights)
    lines = _lines(list(_phrases(list(_in_reading_order(letters)))))
    if not _has_columns(lines):
        return _block_text(lines)
    # Each column is read by itself. The next begins where the text goes back up the page.
    ups = [n for n in range(1, len(lines)) if lines[n][0].level.base > lines[n - 1][0].level.base]
    return "\n".join(_block_text(lines[a:b]) for a, b in pairwise([0, *ups, len(lines)]))


def placed_text(pieces: list[Letter]) -> str:
    """Whole stretches of text, as OCR gives them, each at its place."""
    from_top = sorted(pieces, key=lambda piece: -piece.base)
    return _grid(_lines([_Phrase([piece], piece) for piece in from_top]))


def _block_text(lines: list[list[_Phrase]]) -> str:
    """As a grid if it seems to hold a table, whose empty cells would otherwise be lost."""
    phrases = [phrase for line in lines for phrase in line]
    angles = Counter(phrase.level.angle for phrase in phrases)
    usual = max(angles, key=angles.__getitem__, default=0)
    upright = (phrase for phrase in phrases if phrase.level.angle == usual)
    rows = _lines(sorted(upright, key=lambda phrase: -phrase.level.base))
    if sum(len(row) > 1 for row in rows) > 1:
        return "\n".join([_grid(rows), *(p.text for p in phrases if p.level.angle != usual)])
    return "\n".join("  ".join(phrase.text for phrase in line) for line in lines)


def _in_reading_order(letters: list[Letter]) -> Iterator[Letter]:
    """PDFium turns round each Hebrew or Arabic word, but not always the order of the words."""
    for _, group in groupby(letters, lambda letter: letter.base):
        line = list(group)
        text = "".join(letter.text for letter in line)
        if len(_RIGHT_TO_LEFT.findall(text)) <= len(_LATIN.findall(text)):
            yield from line
            continue
        starts = [n for n, letter in enumerate(line) if letter.after_space or not n]
        words = [line[a:b] for a, b in pairwise([*starts, len(line)])]
        words.sort(key=lambda word: -word[0].left)
        for is_latin, alike in groupby(words, lambda word: bool(_LATIN.match(word[0].text))):
            for word in reversed(list(alike)) if is_latin else alike:
                # As one letter, since a number in such a line starts at its far end.
                left, right = min(c.left for c in word), max(c.right for c in word)
                text = "".join(letter.text for letter in word)
                yield replace(word[0], text=text, left=left, right=right, after_space=True)


def _gap(first: Letter, second: Letter) -> float:
    return max(second.left - first.right, first.left - second.right)


def _rules_between(heights: dict[int, list[Box]], low: float, high: float) -> list[Box]:
    span = range(round(low), min(round(high), round(low) + 100) + 1)
    found = (rule for height in span for rule in heights.get(height, ()))
    return [rule for rule in found if low < (rule.bottom + rule.top) / 2 < high]


def _strike(letters: list[Letter], heights: dict[int, list[Box]]) -> None:
    for (base, size, angle), group in groupby(letters, lambda c: (c.base, c.size, c.angle)):
        line = list(group)
        for rule in () if angle else _rules_between(heights, base + size * 0.15, base + size * 0.5):
            under = [c for c in line if rule.left < (c.left + c.right) / 2 < rule.right]
            # A chart's grid may cross a label too, but it runs on past the label's ends.
            if under and (under[0].left - rule.left < size or rule.right - under[-1].right < size):
                for letter in under:
                    letter.style = letter.style._replace(struck=True)


def _with_fractions(letters: list[Letter], heights: dict[int, list[Box]]) -> list[Letter]:
    """Make one letter of each fraction that stands in a line of text."""
    kept: list[Letter] = []
    at = 0
    while at < len(letters):
        letter, above = letters[at], kept[-1] if kept else None
        at += 1
        if above and not letter.angle and 0.5 < (above.base - letter.base) / letter.size < 2.2:
            for bar in _rules_between(heights, letter.base + letter.size * 0.5, above.base):
                reach = letter.size * 1.3
                upper = Box(bar.left, bar.bottom, bar.right, bar.top + reach)
                lower = Box(bar.left, bar.bottom - reach, bar.right, bar.top)
                start, end = len(kept), at - 1
                while start and kept[start - 1].is_in(upper):
                    start -= 1
                while end < len(letters) and letters[end].is_in(lower):
                    end += 1
                beside = [
                    other
                    for other in (*kept[start - 1 : start], *letters[end : end + 1])
                    if 0 < bar.top - other.base < other.size * 0.55
                    and max(bar.left - other.right, other.left - bar.right) < other.size * 1.5
                ]
                if beside and start < len(kept) and end >= at:
                    halves = (kept[start:], letters[at - 1 : end])
                    text = fraction(*(" ".join(p.text for p in _phrases(half)) for half in halves))
                    letter = Letter(
                        text, bar.left, bar.right, beside[0].base, beside[0].size, 0, True
                    )
                    heights[round((bar.bottom + bar.top) / 2)].remove(bar)
                    del kept[start:]
                    at = end
                    for following in letters[at : at + 1]:
                        following.after_space |= following.text.isalnum()
                    break
        kept.append(letter)
    return kept


def _script(level: Letter, letter: Letter) -> str | None:
    """How `letter` stands to the line of `level`; `None` if it is not on that line."""
    rise, scale = (letter.base - level.base) / level.size, letter.size / level.size
    if 0.4 < scale < 0.9 and -0.5 < rise < -0.06:
        return LOWERED
    if 0.4 < scale < 1.05 and (0.12 if scale < 0.9 else 0.25) < rise < 0.7:
        return RAISED
    return "" if abs(rise) < 0.2 else None


def _phrases(letters: list[Letter]) -> Iterator[_Phrase]:
    phrase = None
    for letter in letters:
        if not (phrase and _extend(phrase, letter)):
            if phrase:
                yield phrase
            phrase = _Phrase([letter], letter)
    if phrase:
        yield phrase


def _extend(phrase: _Phrase, letter: Letter) -> bool:
    level, last = phrase.level, phrase.letters[-1]
    if (
        letter.base == level.base
        and letter.angle == level.angle
        and -1 < letter.left - last.right < 3
    ):
        phrase.level = letter  # Nearly every letter comes this way, so it is kept short.
        phrase.letters.append(letter)
        return True
    gap = _gap(last, letter) / max(level.size, letter.size)
    # Two figures in neighbouring cells must not read as one with a space in it.
    widest = 0.65 if letter.text.isdigit() and last.text.isdigit() else 1
    if letter.angle != level.angle or gap > widest:
        return False
    script = "" if letter.base == level.base else _script(level, letter)
    is_small_start = script != "" and len(phrase.letters) <= 4 and level.size < letter.size * 0.9
    if is_small_start and (opening := _script(letter, level)):
        # The phrase began with a mark, as a footnote does.
        for mark in phrase.letters:
            mark.style = mark.style._replace(script=opening)
        script = ""
    if script is None or (script and gap > 0.5):
        return False
    if script:
        letter.style = letter.style._replace(script=script)
    else:
        phrase.level = letter
    phrase.letters.append(letter)
    return True


def _lines(phrases: list[_Phrase]) -> list[list[_Phrase]]:
    lines: list[list[_Phrase]] = []
    for phrase in phrases:
        first, own = lines[-1][0].level if lines else None, phrase.level
        if first and first.angle == own.angle and abs(first.base - own.base) < own.size * 0.4:
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    return lines


def _has_columns(lines: list[list[_Phrase]]) -> bool:
    """Whether many lines of prose stand beside another, which was written apart from them."""

    def is_prose(line: list[_Phrase]) -> bool:
        letters = [letter for phrase in line for letter in phrase.letters]
        unspaced = sum("\u3040" <= letter.text <= "\u9fff" for letter in letters)
        words = sum(letter.after_space and letter.text.isalpha() for letter in letters[1:])
        return words + unspaced / 3 >= 3

    prose = sorted((line[0].level for line in lines if is_prose(line)), key=lambda c: c.base)
    beside = sum(upper.base - lower.base < lower.size * 0.75 for lower, upper in pairwise(prose))
    return beside > 1 and beside > len(lines) / 10


def _grid(rows: list[list[_Phrase]]) -> str:
    width = max(median(phrase.level.size for row in rows for phrase in row) * 0.45, 1)
    margin = min(phrase.letters[0].left for row in rows for phrase in row)
    lines = []
    for row in rows:
        line = ""
        for left, text in sorted((min(c.left for c in p.letters), p.text) for p in row):
            column = min(round((left - margin) / width), _MAX_COLUMNS)
            line = (line + "  " * bool(line)).ljust(column) + text
        lines.append(line)
    return dedent("\n".join(lines))
