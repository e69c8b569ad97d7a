"""The sums, differences, ratios and shares of other numbers that give a figure."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.figures import Figure
from autoagent.proof.claims.operands import Operand, Traits, noun_at, together


class Sum(NamedTuple):
    text: str
    name: str
    cue: str
    """The kind of word that announces it."""
    traits: Traits


class _Operation(NamedTuple):
    name: str
    cue: str
    text: str
    value: Callable[[Any, Any], Any]
    """Of the smaller and the larger."""


_PLUS_MINUS = [
    _Operation("difference", "change", "{b} − {a}", lambda a, b: b - a),
    _Operation("sum", "total", "{a} + {b}", lambda a, b: a + b),
]
_PERCENTAGES = [
    _Operation("rise", "change", "({b} − {a}) ÷ {a}", lambda a, b: 100 * (b - a) / a),
    _Operation("fall", "change", "({b} − {a}) ÷ {b}", lambda a, b: 100 * (b - a) / b),
    _Operation("share", "share", "{a} ÷ {b}", lambda a, b: 100 * a / b),
    _Operation("part", "total", "{a} ÷ ({a} + {b})", lambda a, b: 100 * a / (a + b)),
    _Operation("part", "total", "{b} ÷ ({a} + {b})", lambda a, b: 100 * b / (a + b)),
]
_RATIO = _Operation("ratio", "rate", "{b} ÷ {a}", lambda a, b: b / a)
_SHARE_OF = _Operation("share of", "share", "{a} × {b}", lambda a, b: a * b / 100)
_PRODUCTS = [
    _RATIO,
    _Operation("fraction", "rate", "{a} ÷ {b}", lambda a, b: a / b),
    _Operation("product", "rate", "{a} × {b}", lambda a, b: a * b),
    _SHARE_OF,
]


def _holds(figure: Figure, value: float) -> bool:
    return any(figure.holds(abs(value) / scale) for scale in figure.scales)


def of_series(figure: Figure, what: str, operands: Sequence[Operand]) -> Iterator[Sum]:
    if figure.is_share != (operands[0].unit == "%"):
        return
    total, texts = sum(each.amounts[0] for each in operands), [each.text for each in operands]
    text = " + ".join(texts if len(texts) < 9 else [*texts[:4], "…", *texts[-2:]])
    values = [("total", total, text), ("mean", total / len(texts), f"({text}) ÷ {len(texts)}")]
    values += [("rest", 100 - total, f"100% − ({text})")] if figure.is_share else []
    for name, value, said in values:
        if _holds(figure, value):
            yield Sum(said, name, "total", {f"of {what}": 1})


def of_one(figure: Figure, one: Operand) -> Iterator[Sum]:
    for value, text, name, cue in _converted(figure, one):
        if _holds(figure, value):
            yield Sum(text, name, cue, one.traits)


def _converted(figure: Figure, one: Operand) -> Iterator[tuple[float, str, str, str]]:
    amount, number = one.amounts[0], figure.number
    if one.unit == "%" and figure.is_share:
        yield 100 - amount, f"100% − {one.text}", "complement", "total"
        if words.MULTIPLE.search(figure.context):
            yield from ((amount * n, f"{one.text} × {n}", "multiple", "") for n in (2, 0.5))
    if figure.is_share or one.unit in ("%", "year") or number.unit == "times":
        return
    end = one.found.number.end if one.found else 0
    said = f"{figure.context} {one.found.text.text[end : end + 40] if one.found else ''}"
    for times in (2, 0.5, 3) if one.unit == number.unit else ():
        if _holds(figure, amount * times):
            name = "multiple" if words.MULTIPLE.search(said) else "silent multiple"
            yield amount * times, f"{one.text} × {times}", name, ""
    periods = {*figure.periods, *(one.shown.figure.periods if one.shown and figure.periods else ())}
    factors = [(long / short, "period") for short, long in combinations(sorted(periods), 2)]
    for factor, unit in words.CONVERSIONS.items():
        if (_holds(figure, amount * factor) or _holds(figure, amount / factor)) and unit.search(
            said
        ):
            factors.append((factor, "conversion"))
    for factor, name in factors:
        yield amount * factor, f"{one.text} × {factor:,.4g}", name, ""
        yield amount / factor, f"{one.text} ÷ {factor:,.4g}", name, ""
    if figure.passage.text[number.end : number.end + 3].strip().startswith("°"):
        yield (amount - 32) / 1.8, f"({one.text} − 32) ÷ 1.8", "conversion", ""
        yield amount * 1.8 + 32, f"{one.text} × 1.8 + 32", "conversion", ""


def of_pairs(figure: Figure, operands: Sequence[Operand]) -> Iterator[Sum]:
    """Those of the earlier operands first."""
    entries = [(each, amount) for each in operands for amount in each.amounts if amount > 0]
    amounts = np.array([amount * each.size for each, amount in entries])
    ones, others = np.tril_indices(len(entries), -1)
    is_less = amounts[ones] < amounts[others]
    less, more = np.where(is_less, ones, others), np.where(is_less, others, ones)
    sizes = np.array([each.size for each, _ in entries])
    units = np.array([hash(each.unit) for each, _ in entries])
    # Amounts in one measure are compared in its base unit. Others are taken as they are written.
    is_one_measure = units[less] == units[more]
    a, b = (amounts[side] / np.where(is_one_measure, 1, sizes[side]) for side in (less, more))
    size = np.where(
        is_one_measure, figure.number.size if figure.number.is_measure else sizes[more], 1
    )
    hits: list[tuple[int, _Operation]] = []
    for operation in _operations(figure):
        with np.errstate(all="ignore"):
            values = [operation.value(a, b) / (size if operation in _PLUS_MINUS else 1)]
            if operation.name == "product":
                values.append(amounts[less] * amounts[more] / figure.number.size)
        met = np.zeros(len(a), bool)
        for value, scale in ((value, scale) for value in values for scale in figure.scales):
            for low, high in figure.spans:
                met |= (low * scale <= value) & (value <= high * scale)
        hits += ((pair, operation) for pair in np.flatnonzero(met).tolist())
    noun = noun_at(figure.passage.text, figure.number.end)
    for pair, operation in sorted(hits, key=lambda hit: hit[0]):
        one, other = entries[less[pair]][0], entries[more[pair]][0]
        if one.text != other.text and _fits(figure, operation.name, one, other):
            yield _sum(figure, noun, operation, one, other, b[pair] / a[pair])


def _operations(figure: Figure) -> list[_Operation]:
    if figure.number.unit == "times":
        return [_RATIO]
    if figure.is_share:
        return _PLUS_MINUS + ([*_PERCENTAGES, _SHARE_OF] if figure.number.unit != "points" else [])
    per = [
        _Operation("per", "rate", f"{{a}} ÷ {{b}} × {n:,.0f}", lambda a, b, n=n: n * a / b)  # type: ignore[misc]
        for n in words.per_bases(figure.context)
    ]
    return _PLUS_MINUS + _PRODUCTS + per


def _fits(figure: Figure, name: str, one: Operand, other: Operand) -> bool:
    """Whether the units allow it."""
    unit, units = figure.number.unit, {one.unit, other.unit}
    # A currency's sign is often left out of a table.
    are_alike = len(units) == 1 or units == {"", "money"}
    if "year" in units:
        return are_alike and name == "difference"
    if name in ("difference", "sum"):
        if "%" in units:
            return are_alike and (figure.is_share or figure.says_points)
        is_their_unit = one.unit in ("", unit) or unit in ("", "money")
        return are_alike and is_their_unit and not figure.is_share
    if [1] in (one.amounts, other.amounts) and unit != "%":
        return False
    if figure.is_share or unit == "times":
        return are_alike and (name != "share of" or units == {"%"})
    shares = (one.unit == "%") + (other.unit == "%")
    if name == "share of":
        return shares == 1 and "times" not in units
    if shares:
        return shares == 1 and name == "ratio"
    # Kilograms times centimetres is nothing, but a price times an amount is.
    return name != "product" or bool(units & {"", "times", "money", "s", "W"})


def _sum(
    figure: Figure, noun: str, operation: _Operation, one: Operand, other: Operand, ratio: float
) -> Sum:
    name, cue, text, _ = operation
    if name == "sum" and one.is_negative != other.is_negative:
        name, cue, text = "difference", "change", "{b} − (−{a})"
        one, other = (other, one) if other.is_negative else (one, other)
    traits = {
        key: one.traits.get(key, 0) + other.traits.get(key, 0) for key in one.traits | other.traits
    }
    traits |= together(one, other)
    is_same_kind = operation in _PLUS_MINUS or figure.is_share or figure.number.unit == "times"
    family = "like" if is_same_kind else "unlike"
    traits[f"{family} amounts"] = 1
    for key in ("one noun", "one unit"):
        traits[f"{key}, {family}"] = traits.pop(key)
    traits["its own noun"] = bool(noun) and noun in (one.noun, other.noun)
    traits["its own unit"] = bool(figure.number.unit) and figure.number.unit in (
        one.unit,
        other.unit,
    )
    if is_same_kind and name != "share":
        traits["far apart in size"] = min(abs(math.log10(ratio)), 3)
    traits["of percentages"] = one.unit == "%" and operation in _PERCENTAGES
    traits["as in another row"] = _holds_in_another_row(figure, operation, one, other)
    traits["of years"] = one.unit == "year"
    # It would meet the figure without the other operand.
    traits["one is enough"] = any(_holds(figure, a) for each in (one, other) for a in each.amounts)
    return Sum(text.format(a=one.text, b=other.text), name, cue, traits)


def _holds_in_another_row(
    figure: Figure, operation: _Operation, one: Operand, other: Operand
) -> bool:
    """A column that is worked out is so in every row."""
    row = figure.passage.row
    if not (row and one.shown and other.shown):
        return False
    cells = [one.shown.figure.passage, other.shown.figure.passage, figure.passage]
    if any(cell.row is not row for cell in cells):
        return False
    rows: dict[int, dict[int, Figure]] = {}
    for each in one.shown.others[max(one.shown.place - 30, 0) : one.shown.place + 30]:
        if (cell := each.figure.passage).row and cell.row is not row:
            rows.setdefault(id(cell.row), {})[id(cell.header)] = each.figure
    for by_column in rows.values():
        if len(found := [by_column[id(c.header)] for c in cells if id(c.header) in by_column]) == 3:
            a, b = sorted(each.number.readings[0].value * each.scales[0] for each in found[:2])
            if a > 0 and _holds(found[2], operation.value(a, b)):
                return True
    return False
