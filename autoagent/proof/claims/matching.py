"""Whether a number in a text says what a figure says, and which says it in the right place."""

import math
import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice

from autoagent.proof.claims.figures import Figure
from autoagent.proof.claims.numbers import is_year
from autoagent.proof.claims.texts import Found, Index

_POWERS = (0, -2, 2, 3, -3, 6, -6, 9, -9, 4, -4, 8, -8, 1, -1, 12, -12, 5, -5, 7, -7)
_USUAL_SCALES = (1, 1e3, 1e4, 1e6, 1e8, 1e9)
_TRIED = 300
"""Of the numbers at each power of ten."""
_COMPARED = 12
_WINDOW = 250
_STEM = re.compile(r"[^\W\d_\u2e80-\u9fff]{3,}|\d[\d.,]*\d|(?=([\u2e80-\u9fff]{2}))")


def find(figure: Figure, indexes: Iterable[Index]) -> Found | None:
    """Of the numbers that say the same, the one whose words are most like the figure's."""
    same = (f for index in indexes for f in _alike(figure, index) if says_same(figure, f))
    return max(islice(same, _COMPARED), key=lambda f: _likeness(figure, f), default=None)


def is_in_place(figure: Figure, found: Found) -> bool:
    """Few digits match by chance, so such a figure must stand among its own words."""
    return figure.width < 0.003 or _likeness(figure, found) >= 1


def nearest(figure: Figure, indexes: Iterable[Index]) -> Found | None:
    """What the model may have meant: a like number, or one among like words."""
    value = figure.number.readings[0].value
    candidates: list[Found] = []
    for index in indexes:
        candidates += islice(_alike(figure, index), _COMPARED)
        candidates += islice(index.between(value * 0.5, value * 1.5), 40)
        candidates += islice(index.between(value / 12, value * 12), 40)
        for swapped in _swaps(figure):
            candidates += islice(index.between(swapped * 0.9999, swapped * 1.0001), 3)
    own = re.sub(r"\D", "", figure.number.numeral)

    def nearness(found: Found) -> float:
        digits = re.sub(r"\D", "", found.number.numeral)
        alike = 1 if sorted(digits) == sorted(own) else SequenceMatcher(None, own, digits).ratio()
        apart = abs(math.log((found.number.readings[0].value or 1e-9) / (value or 1e-9)))
        in_kind = found.number.is_share == figure.number.is_share
        in_kind &= not is_year(found.number.numeral)
        return _likeness(figure, found) + alike * len(own) / 2 + 3 * in_kind - min(apart, 2) / 2

    return max(candidates, key=nearness, default=None)


def _swaps(figure: Figure) -> Iterator[float]:
    digits = f"{figure.number.readings[0].value:f}".rstrip("0")
    places = [at for at, digit in enumerate(digits) if digit.isdigit()]
    for one, other in zip(places, places[1:], strict=False):
        swapped = list(digits)
        swapped[one], swapped[other] = swapped[other], swapped[one]
        yield float("".join(swapped))


def _alike(figure: Figure, index: Index) -> Iterator[Found]:
    """The numbers with its digits, at any scale."""
    factors = [10.0**power for power in _POWERS[: 2 if figure.number.is_share else None]]
    factors += [1024, 1 / 1024, 1024**2, 1024**3] if figure.number.unit == "B" else []
    for factor in factors:
        for low, high in figure.spans:
            yield from islice(index.between(low * factor, high * factor), _TRIED)


def says_same(figure: Figure, found: Found) -> bool:
    readings = found.number.readings
    return any(figure.holds(r.value * f) for f in _factors(figure, found) for r in readings)


def _factors(figure: Figure, found: Found) -> Iterator[float]:
    """What the number may be multiplied by, to be in the figure's terms."""
    own, other, text = figure.number, found.number, found.text
    is_precise = own.digits > 2
    if own.is_share or other.is_share:
        if other.is_share and (own.is_share or figure.is_bare_cell or is_precise):
            yield from (1, 0.01) if figure.is_bare_cell else (1,)
        elif own.is_share and not (other.unit or other.scales) and text.is_data(other.start):
            yield from (1, 100)
        return
    if own.unit and other.unit and own.unit != other.unit:
        return
    if not other.scales and is_year(other.numeral) and other.numeral != own.numeral:
        return
    # Letters such as m are units as often as scales, so the same digits may be the same figure.
    has_prefix = [n.unit not in ("", "money", "times") for n in (own, other)]
    if has_prefix[0] != has_prefix[1] and not (other if has_prefix[0] else own).scales:
        yield 1
    if figure.is_bare_cell and 1 in figure.scales:
        yield from (1, 100) if text.kind == "output" else (1,)
    yield from (theirs / ours for theirs in other.scales or (1,) for ours in figure.scales)
    if not other.scales and (is_precise or text.is_data(other.start)):
        stated = text.stated or (_USUAL_SCALES if is_precise and text.is_data(other.start) else ())
        yield from (theirs / ours for theirs in stated for ours in figure.scales)


@lru_cache(maxsize=64)
def _stems(text: str) -> frozenset[str]:
    """The first letters of a word are often the same in its other forms, and other languages."""
    return frozenset(each[1] or each[0][:5] for each in _STEM.finditer(text.lower()))


def _likeness(figure: Figure, found: Found) -> float:
    text, start = found.text, found.number.start
    wide = text.text[max(start - _WINDOW, 0) : start + _WINDOW].lower()
    close = text.excerpt(start, found.number.end)[0].lower()
    shared = (stem for stem in _stems(figure.context) if stem in wide)
    return sum((1 if stem in close else 0.4) / wide.count(stem) ** 0.5 for stem in shared)
