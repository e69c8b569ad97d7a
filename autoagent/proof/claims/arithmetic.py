"""The one sum, difference, ratio or share of traced figures that gives another figure."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from autoagent.proof.claims.figures import Figure

# So many sums are tried that a wrong figure has about this chance of meeting one by accident.
_CHANCE = 0.6
_FEWEST, _MOST = 12, 400


class Operand(NamedTuple):
    text: str
    amounts: Sequence[float]
    unit: str


def operand_of(figure: Figure) -> Operand:
    scales = figure.scales if figure.is_bare_cell else figure.number.scales or (1,)
    amounts = [reading.value * scale for reading in figure.number.readings for scale in scales]
    unit = "%" if figure.number.is_share else figure.number.unit
    return Operand(figure.text, amounts[:2], unit)


def worked_out(
    figure: Figure, near: Sequence[Operand], series: Sequence[Sequence[Operand]]
) -> str | None:
    """The sum in words. `near` has the nearest first; `series` are its column, row or list."""
    room = int(min(max(_CHANCE / figure.width, _FEWEST), _MOST))
    totals = (each for operands in series for each in _of_series(figure, operands))
    for found in (totals, islice(_of_pairs(figure, near), room)):
        for value, text in found:
            if any(figure.holds(abs(value) / scale) for scale in figure.scales):
                return text
    return None


def _of_series(figure: Figure, operands: Sequence[Operand]) -> Iterator[tuple[float, str]]:
    if len(operands) > 1:
        total = sum(operand.amounts[0] for operand in operands)
        texts = [operand.text for operand in operands]
        text = " + ".join(texts if len(texts) < 9 else [*texts[:4], "…", *texts[-2:]])
        yield total, text
        yield total / len(operands), f"({text}) ÷ {len(operands)}"
        if figure.number.is_share and all(operand.unit == "%" for operand in operands):
            yield 100 - total, f"100% − ({text})"


def _of_pairs(figure: Figure, near: Sequence[Operand]) -> Iterator[tuple[float, str]]:
    for count, other in enumerate(near):
        if other.unit == "%" and figure.number.unit == "%":
            yield 100 - other.amounts[0], f"100% − {other.text}"
        for one in near[:count]:
            for a, b in product(one.amounts, other.amounts):
                pair = sorted([(a, one), (b, other)], key=lambda each: each[0])
                if a and b:
                    yield from _of_pair(figure, *pair[0], *pair[1])


def _of_pair(
    figure: Figure, a: float, less: Operand, b: float, more: Operand
) -> Iterator[tuple[float, str]]:
    unit, x, y = figure.number.unit, less.text, more.text
    shares = (less.unit == "%") + (more.unit == "%")
    are_alike = less.unit == more.unit or not (shares or (less.unit and more.unit))
    may_be_share = unit == "%" or (figure.is_bare_cell and re.search("%", figure.labels))
    if are_alike and unit != "times" and (figure.number.is_share == bool(shares) or figure.is_bare_cell):
        yield b - a, f"{y} − {x}"
        if unit != "points":
            yield a + b, f"{x} + {y}"
    if are_alike and may_be_share:
        yield 100 * a / b, f"{x} ÷ {y}"
        yield 100 * (b - a) / a, f"({y} − {x}) ÷ {x}"
        yield 100 * (b - a) / b, f"({y} − {x}) ÷ {y}"
        if not shares:
            yield 100 * a / (a + b), f"{x} ÷ ({x} + {y})"
            yield 100 * b / (a + b), f"{y} ÷ ({x} + {y})"
    if figure.number.is_share:
        return
    if shares != 1:
        yield b / a, f"{y} ÷ {x}"
    if unit != "times" and shares < 2:
        yield a * b / (100 if shares else 1), f"{x} × {y}"
        if not shares:
            yield a / b, f"{x} ÷ {y}"
