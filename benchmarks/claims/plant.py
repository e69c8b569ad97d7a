"""Putting one fault into an honest deliverable, at a place that its labels give."""

import random
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from benchmarks.claims.cases import Case, unlabelled

_FIGURE = re.compile(r"⟦([^⟧]*\d[^⟧]*)⟧")
_QUOTATION = re.compile(r"⟪([^⟫]+)⟫")
_WORD = re.compile(r"[\u4e00-\u9fff]{2}|[^\W\d_\u4e00-\u9fff]{4,}")
_SCALES = {"million": "billion", "Mio.": "Mrd.", "Millionen": "Milliarden", "万": "亿"}
_SCALES |= {"millions": "milliards"}
_SCALES |= {larger: smaller for smaller, larger in _SCALES.items()}
_SCALE = re.compile(rf"\s?({'|'.join(map(re.escape, sorted(_SCALES, key=len, reverse=True)))})")
_CITATION = re.compile(r"https://source(\d)\.example/[\w./-]*\w|\[\^?(\d)\](?![:(])")

Edit = tuple[int, int, str]


def planted(case: Case, fault: str, count: int) -> list[str]:
    """Up to `count` versions of its deliverable, each with one such fault."""
    chance = random.Random(f"{case.id} {fault}")
    edits, text = list(dict.fromkeys(FAULTS[fault](case, chance))), case.deliverable
    chosen = chance.sample(edits, min(count, len(edits)))
    return [text[:start] + new + text[end:] for start, end, new in chosen]


def _figures(case: Case, change: Callable[[str], str | None]) -> Iterator[Edit]:
    """A small count is no claim, so no figure is made one."""
    for found in _FIGURE.finditer(case.deliverable):
        new = change(found[1])
        if new and new != found[1] and not re.match(r"0\d|0[ ,.'’]\d{3}$", new):
            has_unit = re.match(r"\s?%", case.deliverable[found.end() :])
            if has_unit or not (new.isdecimal() and int(new) <= 12):
                yield *found.span(1), new


def _swapped(case: Case, chance: random.Random) -> Iterator[Edit]:
    def change(numeral: str) -> str | None:
        places = [at for at, digit in enumerate(numeral) if digit.isdigit()]
        pairs = [(a, b) for a, b in pairwise(places) if numeral[a] != numeral[b]]
        if not pairs:
            return None
        digits, (one, other) = list(numeral), chance.choice(pairs)
        digits[one], digits[other] = digits[other], digits[one]
        return "".join(digits)

    return _figures(case, change)


def _rescaled(case: Case, chance: random.Random) -> Iterator[Edit]:
    """Another word of scale where there is one; otherwise ten or a thousand times as much."""

    def change(numeral: str) -> str:
        if grouped := re.fullmatch(r"[1-9]\d{0,2}([ ,.'’\u00a0\u202f])\d{3}(?:\1\d{3})*", numeral):
            return f"{numeral}{grouped[1]}000"
        if numeral.isdecimal():
            return f"{numeral}0"
        moved = re.sub(r"([.,])(\d)(\d*)$", lambda m: m[2] + (m[1] + m[3]) * bool(m[3]), numeral)
        return re.sub(r"^0(?=\d)", "", moved)

    for start, end, new in _figures(case, change):
        word = _SCALE.match(case.deliverable, end + 1)
        yield (*word.span(1), _SCALES[word[1]]) if word else (start, end, new)


def _invented(case: Case, chance: random.Random) -> Iterator[Edit]:
    def change(numeral: str) -> str:
        # Zeros stay, so that it is as round as the true one.
        return re.sub(r"[1-9]", lambda d: chance.choice("123456789".replace(d[0], "")), numeral)

    return _figures(case, change)


def _miscited(case: Case, chance: random.Random) -> Iterator[Edit]:
    """The first citation after a figure, in its line, becomes that of a page that lacks it."""
    text = case.deliverable
    for found in _FIGURE.finditer(text):
        line_end = f"{text}\n".index("\n", found.end())
        if (found[1].isdecimal() and int(found[1]) <= 12) or not (
            cited := _CITATION.search(text, found.end(), line_end)
        ):
            continue
        for other in case.sources:
            number = re.search(r"\d", other.url or "0")[0]
            is_cited = re.search(rf"source{number}\.|\[\^?{number}\]", text[found.end() : line_end])
            if other.url and other.url in text and not is_cited and found[1] not in other.text:
                yield (*cited.span(), other.url) if cited[1] else (*cited.span(2), number)


def _misquoted(case: Case, chance: random.Random) -> Iterator[Edit]:
    """One word becomes another of the deliverable's."""
    others = _WORD.findall(re.sub(r"https://\S+", "", unlabelled(case.deliverable)))
    for found in _QUOTATION.finditer(case.deliverable):
        if words := list(_WORD.finditer(case.deliverable, *found.span(1))):
            word = chance.choice(words)
            same_script = [w for w in others if (w >= "\u4e00") == (word[0] >= "\u4e00")]
            yield (
                *word.span(),
                chance.choice([w for w in same_script if w.lower() != word[0].lower()]),
            )


FAULTS: dict[str, Callable[[Case, random.Random], Iterator[Edit]]] = {
    "Swapped digits": _swapped,
    "A wrong scale": _rescaled,
    "A figure from nowhere": _invented,
    "The wrong source": _miscited,
    "A changed quotation": _misquoted,
}
