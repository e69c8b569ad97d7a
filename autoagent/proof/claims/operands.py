"""The traced figures that another may have been worked out from, the likeliest first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

from autoagent.core.records import Claim
from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.figures import Figure, stems_of
from autoagent.proof.claims.matching import likeness, passage_like, value_in
from autoagent.proof.claims.numbers import is_year
from autoagent.proof.claims.texts import Found, Text

_NEIGHBOURS = 60
_LONGEST_COLUMN = 2_000
_BESIDE = 80
_FARTHEST = 6
_PRECISE = 0.002


@dataclass(eq=False)
class Tracing:
    """A figure on its way to being a claim."""

    figure: Figure
    file: str | None
    cited: list[Text] | None
    is_claim: bool
    claim: Claim | None = None
    found: Found | None = None
    rival: Found | None = None
    others: list["Tracing"] = field(default_factory=list)
    """All of its deliverable, with itself at `place`."""
    place: int = 0

    @property
    def stands(self) -> bool:
        return self.claim is not None or not (self.is_claim or is_year(self.figure.number.numeral))


class Operand(NamedTuple):
    text: str
    amounts: Sequence[float]
    unit: str
    size: float = 1
    beside: str = ""
    """What follows it in its source, which may name its unit, or say "twice as many"."""


Pair = tuple[Operand, Operand | None]
"""One alone may be converted, or be the rest of a whole."""


def operand_of(figure: Figure, found: Found | None = None) -> Operand:
    """A writer may have worked from the source's value, and shown it rounded."""
    scale = figure.scales[0]
    values = [reading.value for reading in figure.number.readings]
    if found and (exact := value_in(figure, found)) is not None:
        values = [value for value in values if abs(value - exact) < value / 2] + [exact]
    amounts = list(dict.fromkeys(float(f"{value * scale:.12g}") for value in values))
    unit = "%" if figure.is_share else figure.number.unit
    beside = found.text.text[found.number.end : found.number.end + _BESIDE] if found else ""
    return Operand(figure.text, amounts, unit, figure.number.size, beside)


def _of_source(found: Found) -> Operand:
    number = found.number
    scales = number.scales or (1, *found.text.stated(number.start))
    amounts = [number.readings[0].value * scale for scale in scales[:2]]
    text = found.text.text[number.start : number.end]
    beside = found.text.text[number.end : number.end + 15]
    return Operand(text, amounts, "%" if number.is_share else number.unit, number.size, beside)


def pairs_for(each: Tracing, sources: Sequence[Text]) -> list[Pair]:
    figure = each.figure
    around = each.others[max(each.place - _NEIGHBOURS, 0) : each.place + _NEIGHBOURS]
    standing = [
        other
        for other in around
        if other is not each and other.stands and (other.claim or _is_beside(each, other))
    ]
    operands = {other: operand_of(other.figure, other.found) for other in standing}
    far = {other: _distance(each, other) for other in standing}
    ranked: list[tuple[float, Operand, Operand | None]] = [
        (far[other], operands[other], None) for other in standing if far[other] < 2
    ]
    for one, other in combinations(sorted(standing, key=far.__getitem__)[:30], 2):
        ranked.append((far[one] + far[other] + _apart(one, other), operands[one], operands[other]))
    # One of the two, or both, may stand only in the source.
    for other in (other for other in standing if other.found and far[other] < 3):
        assert other.found
        text, start = other.found.text, other.found.number.start
        for found in text.numbers(start - _BESIDE, start + _BESIDE):
            if found.number.start != start and not is_year(found.number.numeral):
                cost = far[other] + 2 + abs(found.number.start - start) / _BESIDE
                ranked.append((cost, operands[other], _of_source(found)))
    clause = frozenset(stem[:4] for stem in stems_of(figure.before))
    for text, stems in product(sources[:3], (figure.stems, clause)):
        numbers = [f for f in passage_like(stems, text) if not is_year(f.number.numeral)][:24]
        costs = [max(3 - likeness(figure, found, stems) / 2, 1.2) for found in numbers]
        # The source may give it in miles, and the deliverable only in kilometres.
        ranked += ((c + 2, _of_source(f), None) for c, f in zip(costs, numbers, strict=True))
        for a, b in combinations(range(len(numbers)), 2):
            if b - a < 4:
                between = text.text[numbers[a].number.end : numbers[b].number.start]
                # Two cells side by side are most often two years of one thing.
                apart = -1 if between.strip() == "|" else (b - a) / 4
                pair = _of_source(numbers[a]), _of_source(numbers[b])
                ranked.append((costs[a] + costs[b] + apart, *pair))
    ranked += ((1, *pair) for pair in combinations(_moments(each), 2))
    ranked.sort(key=lambda pair: pair[0])
    unique = {
        (a.text, b and b.text): (a, b)
        for cost, a, b in ranked
        if (cost < _FARTHEST or figure.width < _PRECISE) and (not b or a.text != b.text)
    }
    return list(unique.values())


def _moments(each: Tracing) -> list[Operand]:
    """For a span of time: the years or the times of day around it."""
    passage, end = each.figure.passage, each.figure.number.end
    unit = passage.text[end : end + 12].lstrip(" -多")
    if words.PERIODS[365].match(unit):
        around = each.others[max(each.place - _NEIGHBOURS, 0) : each.place + 10]
        around = sorted(around, key=lambda other: abs(other.place - each.place))
        years = {o.figure.text: o.figure for o in around if is_year(o.figure.number.numeral)}
        return [operand_of(year) for year in years.values()][:6]
    minutes = (
        1 if words.PERIODS[1 / 1440].match(unit) else 60 if words.PERIODS[1 / 24].match(unit) else 0
    )
    times = re.findall(r"\b(\d\d?):(\d\d)\b", passage.text)[:6] if minutes else []
    return [Operand(f"{h}:{m}", [(int(h) * 60 + int(m)) / minutes], "") for h, m in times]


def _is_beside(each: Tracing, other: Tracing) -> bool:
    """Only then does a small count or a given number take part."""
    figure, theirs = each.figure, other.figure
    return bool(theirs.passage.row) or (theirs.passage, theirs.sentence) == (
        figure.passage,
        figure.sentence,
    )


def _distance(each: Tracing, other: Tracing) -> float:
    figure, theirs = each.figure, other.figure
    own, passage = figure.passage, theirs.passage
    steps = abs(other.place - each.place) / 20 + (other.place > each.place) / 5
    if passage is own:
        return steps + (0 if theirs.sentence == figure.sentence else 1)
    if own.row and passage.group == own.group:
        return steps + (0.3 if passage.row is own.row else 1 if passage.header is own.header else 3)
    if passage.row:  # Prose names the row and the column that it speaks of.
        named = (cell and stems_of(cell.text) for cell in (passage.row[0], passage.header))
        said = stems_of(own.text[: figure.sentence.stop][-300:])
        shares = [(len(s & figure.stems) + len(s & said)) / (2 * len(s)) for s in named if s]
        return 3.5 - 1.3 * sum(share**0.5 for share in shares) + steps / 4
    shared = len(figure.stems & theirs.stems)
    return steps + (2 if passage.group == own.group else 2.6) - min(shared, 3) / 3


def _apart(one: Tracing, other: Tracing) -> float:
    """Two cells go together in a row or a column, and two figures in a sentence."""
    a, b = one.figure.passage, other.figure.passage
    if a.row and b.row:
        return 0 if a.row is b.row or a.header is b.header else 3
    return 0 if a is b and one.figure.sentence == other.figure.sentence else 0.5


def series_for(each: Tracing) -> Iterator[list[Operand]]:
    """The figures that it may be the total or the mean of."""
    figure, passage = each.figure, each.figure.passage
    if not (words.TOTAL.search(figure.context) or figure.number.digits > 2):
        return
    by_place: dict[object, list[Tracing]] = {}
    for other in each.others[max(each.place - _LONGEST_COLUMN, 0) : each.place + 300]:
        theirs = other.figure.passage
        if other is each or is_year(other.figure.number.numeral):
            continue
        if theirs is passage:
            keys: list[object] = [other.figure.sentence, passage]
        elif passage.row and theirs.group == passage.group:
            keys = ["column"] if theirs.header is passage.header else []
            keys += ["row"] if theirs.row is passage.row else []
        elif abs(theirs.group - passage.group) <= 2:
            keys = [(theirs.group, theirs.header)]
        else:
            continue
        for key in keys:
            by_place.setdefault((key, other.figure.number.unit), []).append(other)
    for members in by_place.values():
        if all(other.stands for other in members):
            yield [operand_of(other.figure) for other in members]
