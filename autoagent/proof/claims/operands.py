"""The numbers that a figure may have been worked out from, and how each one stands to it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from autoagent.core.records import Claim
from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.figures import Figure, stems_of
from autoagent.proof.claims.matching import likeness, passage_like, value_in
from autoagent.proof.claims.numbers import is_year
from autoagent.proof.claims.texts import Found, Text

Traits = dict[str, float]
"""What speaks for or against a sum. `weights.json` says how much."""

_NEIGHBOURS = 40
_LONGEST_COLUMN = 2_000
_BESIDE = 100
_NOUN = re.compile(r"[\s*_]*(?:d[e'’] ?)?([^\W\d_\u2e80-\u9fff]{1,4}|[\u2e80-\u9fff])")
_YEARS = re.compile(r"\b((?:19|20)\d\d)\s?(?:[-–—]|to|bis|à|至|到)\s?((?:19|20)\d\d)")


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
    noun: str = ""
    """How the word after it begins."""
    is_negative: bool = False
    traits: Traits = {}  # noqa: RUF012
    shown: Tracing | None = None
    found: Found | None = None


def noun_at(text: str, end: int) -> str:
    return found[1].lower() if (found := _NOUN.match(text, end)) else ""


def operand_of(each: Tracing) -> Operand:
    """A writer may have worked from the source's value, and shown it rounded."""
    figure, number = each.figure, each.figure.number
    values = [reading.value for reading in number.readings]
    if each.found and (exact := value_in(figure, each.found)) is not None:
        values = [value for value in values if abs(value - exact) < value / 2] + [exact]
    amounts = list(dict.fromkeys(float(f"{value * figure.scales[0]:.12g}") for value in values))
    unit, noun = "%" if figure.is_share else number.unit, noun_at(figure.passage.text, number.end)
    is_negative = bool(words.MINUS.search(figure.before))
    return Operand(figure.text, amounts, unit, number.size, noun, is_negative, {}, each, each.found)


def _of_source(found: Found, traits: Traits) -> Operand:
    number, text = found.number, found.text.text
    scales = number.scales or (1, *found.text.stated(number.start))
    return Operand(
        text[number.start : number.end],
        [number.readings[0].value * scale for scale in scales[:2]],
        "year" if is_year(number.numeral) else "%" if number.is_share else number.unit,
        number.size,
        noun_at(text, number.end),
        traits=traits | {f"only in the {found.text.kind}": 1, "one digit": number.digits == 1},
        found=found,
    )


def operands_for(each: Tracing, sources: Sequence[Text]) -> list[Operand]:
    figure = each.figure
    near = each.others[max(each.place - _NEIGHBOURS, 0) : each.place + _NEIGHBOURS // 2]
    shown = [
        operand_of(other)._replace(traits=_traits(each, other))
        for other in near
        if other is not each and other.stands and (other.claim or _is_beside(each, other))
    ]
    operands = [*shown, *_in_sources(each, shown, sources)]
    after = figure.passage.text[figure.number.end :][:12].lstrip(" -多")
    if words.PERIODS[365].match(after):
        years = (other for other in near if is_year(other.figure.number.numeral))
        operands += (operand_of(o)._replace(unit="year", traits=_traits(each, o)) for o in years)
    else:
        operands = [operand for operand in operands if operand.unit != "year"]
    return [*operands, *_periods(each, near, after)]


def _in_sources(each: Tracing, shown: list[Operand], sources: Sequence[Text]) -> list[Operand]:
    """A writer need not show both: "down 10% to 1.8 million"."""
    figure, places = each.figure, dict[tuple[Text, int], Found]()
    for operand in shown:
        if operand.found and operand.traits["same passage"]:
            text, start = operand.found.text, operand.found.number.start
            beside = text.numbers(start - _BESIDE, start + _BESIDE)
            places |= {(text, found.number.start): found for found in beside}
    clause = frozenset(stem[:4] for stem in stems_of(figure.before))
    for text in sources[:3]:
        for stems in (figure.stems, clause):
            places |= {(text, f.number.start): f for f in passage_like(stems, text)[:24]}
    for text in (text for text in sources if text.kind == "goals"):
        places |= {(text, f.number.start): f for f in islice(text.numbers(0, 2_000), 12)}
    taken = {(o.found.text, o.found.number.start) for o in shown if o.found}
    return [
        _of_source(
            found,
            {
                "among its words": math.log1p(likeness(figure, found)),
                "among its clause's words": math.log1p(likeness(figure, found, clause or ["\0"])),
            },
        )
        for place, found in places.items()
        if place not in taken
    ]


def _periods(each: Tracing, near: list[Tracing], after: str) -> Iterator[Operand]:
    """Times of day for a duration, and a range of years for a yearly amount."""
    figure, traits = each.figure, {"same passage": 1.0}
    for minutes in (m for m in (1, 60) if words.PERIODS[m / 1440].match(after)):
        for hour, minute in re.findall(r"\b(\d\d?):(\d\d)\b", figure.passage.text)[:6]:
            amount = (int(hour) * 60 + int(minute)) / minutes
            yield Operand(f"{hour}:{minute}", [amount], "year", traits=traits)
    if words.YEARLY.search(figure.context):
        texts = dict.fromkeys(other.figure.passage.text[:2_000] for other in near)
        for first, last in {span for text in texts for span in _YEARS.findall(text)}:
            count = int(last) - int(first) + 1
            yield Operand(f"{count} years", [count], "", noun="year", traits=traits)


def _is_beside(each: Tracing, other: Tracing) -> bool:
    """Only then does a small count or a given number take part."""
    return bool(other.figure.passage.row) or other.figure.passage is each.figure.passage


def _traits(each: Tracing, other: Tracing) -> Traits:
    figure, theirs = each.figure, other.figure
    own, passage = figure.passage, theirs.passage
    traits: Traits = {
        "steps away": math.log(abs(other.place - each.place)),
        "later": other.place > each.place,
        "same passage": passage is own or (bool(own.row) and passage.row is own.row),
        "same sentence": passage is own and theirs.sentence == figure.sentence,
        "no claim": not other.claim,
        "one digit": theirs.number.digits == 1,
    }
    if own.row and passage.group == own.group:
        traits["same row"] = passage.row is own.row
        traits["same column"] = passage.header is own.header
    elif passage.row:  # Prose names the row and the column that it speaks of.
        said = stems_of(own.text[: figure.sentence.stop][-300:])
        clause = stems_of(figure.before)
        traits["a cell"] = 1
        for name, cell in (("its row", passage.row[0]), ("its column", passage.header)):
            if stems := cell and stems_of(cell.text):
                traits[f"{name} is named"] = (len(stems & said) / len(stems)) ** 0.5
                traits[f"{name} is named just before"] = bool(stems & clause)
    elif not traits["same sentence"]:
        traits["shared words"] = math.log1p(len(figure.stems & theirs.stems))
    return traits


def together(one: Operand, other: Operand) -> Traits:
    """Two cells go together in a row or a column, and two figures in a sentence."""
    traits: Traits = {
        "one noun": bool(one.noun) and one.noun == other.noun,
        "one unit": bool(one.unit) and one.unit == other.unit,
    }
    if one.shown and other.shown:
        a, b = one.shown.figure, other.shown.figure
        if a.passage.row and b.passage.row:
            in_line = a.passage.row is b.passage.row or a.passage.header is b.passage.header
            traits["cells in line" if in_line else "cells apart"] = 1
        elif a.passage is b.passage:
            traits["in one sentence" if a.sentence == b.sentence else "in one passage"] = 1
        else:
            traits["said alike"] = math.log1p(len(stems_of(a.before) & stems_of(b.before)))
        traits["side by side"] = abs(one.shown.place - other.shown.place) == 1
    if one.found and other.found and one.found.text is other.found.text:
        apart = abs(one.found.number.start - other.found.number.start)
        name = "near in the source" if one.shown and other.shown else "near, and not shown"
        traits[name] = max(1 - apart / (2 * _BESIDE), 0) ** 2
    return traits


def series_for(each: Tracing, operands: Sequence[Operand]) -> Iterator[tuple[str, list[Operand]]]:
    """The numbers that it may be the total or the mean of, and what they have in common."""
    figure, passage = each.figure, each.figure.passage
    by_place: dict[tuple[str, object, str], list[Tracing]] = {}
    for other in each.others[max(each.place - _LONGEST_COLUMN, 0) : each.place + 300]:
        theirs = other.figure.passage
        if other is each or is_year(other.figure.number.numeral):
            continue
        keys: list[tuple[str, object]] = []
        if theirs is passage:
            keys = [("its sentence", other.figure.sentence), ("its passage", None)]
        elif passage.row and theirs.group == passage.group:
            keys = [("its line", "column")] if theirs.header is passage.header else []
            keys += [("its line", "row")] if theirs.row is passage.row else []
        elif abs(theirs.group - passage.group) <= 2:
            keys = [("a block nearby", (theirs.group, theirs.header))]
        for name, key in keys:
            by_place.setdefault((name, key, other.figure.number.unit), []).append(other)
    for (name, _, _), members in by_place.items():
        if len(members) > 1 and all(other.stands for other in members):
            yield name, [operand_of(other) for other in members]
    if words.TOTAL.search(figure.context):  # As in "the three largest together".
        unit = "%" if figure.is_share else figure.number.unit
        for is_shown in (True, False):
            alike = [o for o in operands if o.unit == unit and bool(o.shown) == is_shown]
            for count in (3, 4):
                yield from (("a run", alike[i : i + count]) for i in range(len(alike) - count + 1))
