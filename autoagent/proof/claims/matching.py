"""Whether a number in a text says what a figure says, and does not just happen to."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain, islice, pairwise, repeat

from autoagent.proof.claims.figures import Figure
from autoagent.proof.claims.numbers import Number, Reading, is_year
from autoagent.proof.claims.texts import Found, Index, Text
from autoagent.proof.claims.vocabulary import MONTH

_SECTION = re.compile(
    r"(?:§|\b(?:Abs(?:atz|\.)|Satz|Nummer|Nr\.|S\.|Art(?:ikel|icle|\.)|pp?\.))\s?$"
)
_DAY = re.compile(rf"\.? (?i:{MONTH}) \d{{4}}")
_POWERS = (0, -2, 2, 3, -3, 6, -6, 9, -9, 4, -4, 8, -8, 1, -1, 12, -12, 5, -5, 7, -7)
_USUAL_SCALES = (1e3, 1e4, 1e6, 1e8, 1e9)
_COMPARED, _COMMONPLACE = 8, 20
_WINDOW = 250
MANY_TEXTS = 50
"""Among more, most short figures occur many times, and their words cannot all be compared."""
_BY_CHANCE = 0.1
_SHORT_TABLE = 100
_ONE_LANGUAGE = 0.6
"""A text that has this share of a sentence's words is in its language."""
_BELIEVED = 0.002
"""A figure of less `width` does not match by chance."""
# Of `likeness`.
_LEAST_ALIKE, _ASTRAY, AT_HOME = 0.5, 0.8, 2.5
_SLIP_BETTER, _CLEARLY_BETTER = 1.5, 3.5


def find(figure: Figure, indexes: Iterable[Index]) -> Found | None:
    """Of the numbers that say the same, the one whose words are most like the figure's."""
    same = ((i, f) for i in indexes for f in _alike(figure, i) if says_same(figure, f))
    same = ((index, found) for index, found in same if not _is_a_name(found))
    meant: list[tuple[float, Found]] = []
    first = None
    for count, (index, found) in enumerate(same, 1):
        first = first or found
        if _is_meant(figure, found, index):
            meant.append((likeness(figure, found), found))
        if len(meant) == _COMPARED or (meant and meant[-1][0] >= AT_HOME):
            break
        if count == _COMMONPLACE:  # The right one may be among the rest.
            meant.append((0, first))
            break
    return max(meant, key=lambda each: each[0])[1] if meant else None


def _is_a_name(found: Found) -> bool:
    """In a page, the number of a section or a day is no amount."""
    text, number = found.text, found.number
    if text.kind != "source" or text.is_table or number.unit or number.scales:
        return False
    before = text.text[max(number.start - 12, 0) : number.start]
    return bool(_SECTION.search(before) or _DAY.match(text.text, number.end))


def _is_meant(figure: Figure, found: Found, index: Index) -> bool:
    """Where a text has many numbers of that size, the words around must agree too."""
    text, chance = found.text, index.chance(found.number.readings[0].value, figure.width)
    if text.kind != "source":
        return True
    if text.is_table:
        row = text.excerpt(found.number.start, found.number.end)[0].lower()
        labels = [s for s in figure.stems if s in row and s not in figure.number.numeral]
        rows = text.count("\n") + 1
        # A label that many rows share says little.
        chance *= math.prod(min(text.count(stem) / rows, 1) for stem in labels)
        if rows < _SHORT_TABLE:
            return chance < _BY_CHANCE or is_exact(figure, found)
        # Few read a long table by eye, and fewer round or rescale what they find there.
        return chance < (_BY_CHANCE / 2 if is_exact(figure, found) else _BY_CHANCE / 50)
    if chance < _BY_CHANCE:
        return True
    least = _LEAST_ALIKE * (1 if is_exact(figure, found) else 2)
    if text.is_data(found.number.start) or likeness(figure, found) >= least:
        return True
    if len(index.texts) > MANY_TEXTS:
        return True
    return share_of_words(figure, text) <= _ONE_LANGUAGE or sum(map(str.isalpha, figure.stems)) < 4


def share_of_words(figure: Figure, text: Text) -> float:
    """Of those in its sentence, how many the text has anywhere."""
    words = [stem for stem in figure.stems if stem.isalpha()]
    return sum(text.count(word) > 0 for word in words) / (len(words) or 1)


def is_exact(figure: Figure, found: Found) -> bool:
    values = {reading.value for reading in found.number.readings}
    return any(reading.value in values for reading in figure.number.readings)


def is_in_place(figure: Figure, found: Found) -> bool:
    """Few digits match by chance, so such a figure must stand among its own words."""
    return figure.width < _BELIEVED or likeness(figure, found) >= 1


def rival_of(
    figure: Figure, found: Found | None, texts: Sequence[Text], taken: Collection[tuple[Text, int]]
) -> Found | None:
    """The number that the source has where it says what the figure's sentence says.

    A page that is full of percentages holds most of them somewhere, and a slip of the pen may be
    some sum by chance.
    """
    own = likeness(figure, found) if found else 0
    if found and (own >= AT_HOME or found.text.kind != "source" or found.text.is_table):
        return None
    if found and figure.passage.row:
        return None  # A cell has too few words to go by.
    best, most = None, own
    for text in [found.text] if found else texts[:3]:
        slips = (other for value, _ in slips_of(figure) for other in text.with_value(value))
        for other, is_slip in chain(
            zip(slips, repeat(True)),
            zip(passage_like(figure.stems, text) if found else (), repeat(False)),
        ):
            number = other.number
            is_like = (number.unit, number.scales[:1]) == (
                figure.number.unit,
                figure.number.scales[:1],
            )
            if not is_like or is_year(number.numeral):
                continue
            if (text, number.start) in taken or says_same(figure, other):
                continue
            theirs = likeness(figure, other)
            is_loose = figure.width > _BELIEVED and own < _ASTRAY
            if theirs > most and (
                theirs >= own + _SLIP_BETTER if is_slip else is_loose and theirs >= _CLEARLY_BETTER
            ):
                best, most = other, theirs
    return best


def slips_of(figure: Figure) -> list[Reading]:
    """What it would be with two digits swapped, or with a zero more or less."""
    value, step = figure.number.readings[0]
    slips = [Reading(swapped, step) for swapped in _swaps(figure)]
    slips += [Reading(value * 10, step), Reading(value / 10, step / 10)]
    slips += [Reading(value / 1000, 1)] if value >= 1e6 else []
    return [each for each in slips if each.value != value]


def passage_like(stems: Iterable[str], text: Text) -> list[Found]:
    """The numbers in the stretch that has most of the rarer of these words."""
    places = [
        (each.start(), stem)
        for stem in stems
        if 0 < text.count(stem) <= 40
        for each in islice(re.finditer(re.escape(stem), text.lowered), 40)
    ]
    places.sort()

    def weight(first: int) -> float:
        start = places[first][0]
        near = {stem for at, stem in places[first : first + 30] if at < start + _WINDOW}
        return sum(text.count(stem) ** -0.5 for stem in near)

    if not places:
        return []
    start = places[max(range(len(places)), key=weight)][0]
    return list(text.numbers(start - _WINDOW // 2, start + _WINDOW + _WINDOW // 2))


def nearest(figure: Figure, indexes: Iterable[Index]) -> Found | None:
    """What the model may have meant: a like number, or one among like words."""
    value = figure.number.readings[0].value
    candidates: list[Found] = []
    for index in indexes:
        candidates += islice(_alike(figure, index), 20)
        candidates += islice(index.between(value * 0.5, value * 1.5), 20)
        candidates += islice(index.between(0, value * 2), 3)
        for swapped in _swaps(figure):
            candidates += islice(index.between(swapped * 0.9999, swapped * 1.0001), 3)
        for text in index.texts[-3:]:
            candidates += passage_like(figure.stems, text) or islice(text.numbers(0, 2_000), 20)
    own = re.sub(r"\D", "", figure.number.numeral)

    def nearness(found: Found) -> float:
        digits = re.sub(r"\D", "", found.number.numeral)
        alike = 1 if sorted(digits) == sorted(own) else SequenceMatcher(None, own, digits).ratio()
        apart = abs(math.log((found.number.readings[0].value or 1e-9) / (value or 1e-9)))
        in_kind = found.number.is_share == figure.number.is_share
        in_kind &= not is_year(found.number.numeral)
        return likeness(figure, found) + alike * len(own) / 2 + 3 * in_kind - min(apart, 2) / 2

    def is_related(found: Found) -> bool:
        """Any other would only invite a wrong correction."""
        digits, theirs = re.sub(r"\D", "", found.number.numeral), found.number.readings[0].value
        is_slip = sorted(digits.strip("0")) == sorted(own.strip("0"))
        is_close = abs(theirs - value) < value * (0.25 if len(own) > 2 else 0.1)
        return is_slip or is_close or likeness(figure, found) >= 1

    best = sorted(candidates, key=nearness, reverse=True)[:10]
    return next(filter(is_related, best), None)


def _swaps(figure: Figure) -> Iterator[float]:
    digits = f"{figure.number.readings[0].value:f}".rstrip("0")
    places = [at for at, digit in enumerate(digits) if digit.isdigit()]
    for one, other in pairwise(places):
        swapped = list(digits)
        swapped[one], swapped[other] = swapped[other], swapped[one]
        yield float("".join(swapped))


def _alike(figure: Figure, index: Index) -> Iterator[Found]:
    """The numbers with its digits, at any scale."""
    factors = [10.0**power for power in _POWERS[: 2 if figure.number.is_share else None]]
    factors += [1024, 1 / 1024, 1024**2, 1024**3] if figure.number.unit == "B" else []
    factors += [2 * f for f in factors] if figure.number.unit == "g" else []  # 斤 is half a kilo.
    for factor in factors:
        for low, high in figure.spans:
            yield from index.between(low * factor, high * factor, figure.stems)


def says_same(figure: Figure, found: Found) -> bool:
    return value_in(figure, found) is not None


def value_in(figure: Figure, found: Found) -> float | None:
    """The number's value in the figure's terms, if the figure is that value, rounded."""
    own, other, text = figure.number, found.number, found.text

    def fitting(factors: Iterable[float]) -> float | None:
        values = (reading.value * factor for factor in factors for reading in other.readings)
        return next((value for value in values if figure.holds(value)), None)

    is_bare = not (other.unit or other.scales)
    if other.is_share:
        is_plain = not (own.unit or own.scales) and (own.digits > 2 or figure.says_points)
        factors = [1] if own.is_share or is_plain else [1, 0.01] if figure.is_bare_cell else []
        return fitting(factors)
    if figure.is_share and is_bare and text.is_data(other.start):
        return fitting([1, 100, *([0.01] if figure.is_bare_cell else [])])
    if own.is_share and is_bare:  # Its source may say "percent" in words that are not known here.
        return (
            fitting([1]) if is_exact(figure, found) and likeness(figure, found) >= AT_HOME else None
        )
    if own.is_share or (own.unit and other.unit and own.unit != other.unit):
        return None
    # A few digits with a unit, and the same before another word, are seldom the same thing.
    if (
        own.digits < 3
        and bool(own.unit) != bool(other.unit)
        and _names_another_thing(figure, found)
    ):
        return None
    if is_bare and is_year(other.numeral) and not is_exact(figure, found):
        return None
    ratios = [theirs / ours for theirs in other.scales or (1,) for ours in figure.scales]
    if (figure.is_bare_cell and 1 in figure.scales) or figure.before.endswith(" = "):
        ratios.append(1)  # Its header may give the scale in a way that is not known here.
    if (value := fitting(r * size for r in ratios for size in _sizes(own, other))) is not None:
        return value
    if not is_bare or not (text.is_data(other.start) or (own.scales and own.digits > 2)):
        return None
    # Its scale may stand in a header, or nowhere.
    for scale in _USUAL_SCALES:
        if (value := fitting(scale / ours for ours in figure.scales)) is not None:
            stated = text.stated(other.start)
            # Chinese counts in other steps than its source may.
            is_recounted = own.digits > 2 and bool({1e4, 1e8} & {*own.scales}) and scale >= 1e6
            is_page = text.kind == "source" and not text.is_table  # Its caption may be anywhere.
            is_left_out = not stated and is_page and text.is_data(other.start)
            is_left_out &= scale in figure.scales or (is_recounted and scale != 1e8)
            if scale in stated or is_left_out:
                return value
    is_converted = own.is_measure and own.digits > 1 and text.is_data(other.start)
    return fitting([1e3, 1e-3, 1e-6, 1 / 1024, 1024**-2]) if is_converted else None


def _names_another_thing(figure: Figure, found: Found) -> bool:
    has_unit = figure.number if figure.number.unit else found.number
    if figure.passage.row or found.text.is_data(found.number.start) or has_unit.unit == "times":
        return False
    return likeness(figure, found) < _ASTRAY / 2 and not (
        figure.number.scales or found.number.scales
    )


def _sizes(own: Number, other: Number) -> Iterator[float]:
    """How many of the figure's units the other's is."""
    if own.is_measure and other.is_measure:
        yield (ratio := other.size / own.size)
        if own.unit == "B":
            yield 1024.0 ** round(math.log(ratio, 1000))
        return
    # Only one names its unit, and its prefix may be the other's scale: 5 Mt, 5 million.
    yield 1
    if other.is_measure and own.scales:
        yield from (other.size, other.size / 1e6) if other.unit == "g" else (other.size,)
    if own.is_measure and other.scales:
        yield from (1 / own.size, 1e6 / own.size) if own.unit == "g" else (1 / own.size,)


def likeness(figure: Figure, found: Found, stems: Collection[str] = ()) -> float:
    """About the number of the figure's words that stand near the number."""
    text, start = found.text.text, found.number.start
    wide = text[max(start - _WINDOW, 0) : start + _WINDOW].lower()
    own = (figure.number.numeral, found.number.numeral)
    if not (shared := [s for s in stems or figure.stems if s in wide and s not in own]):
        return 0
    close = found.text.excerpt(start, found.number.end)[0].lower()
    # Chinese is compared by pairs of characters, of which a phrase has many.
    return sum(
        (1 if stem in close else 0.4) * (0.5 if stem >= "\u2e80" else 1) / wide.count(stem) ** 0.5
        for stem in shared
    )
