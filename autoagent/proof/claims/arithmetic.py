"""The one sum, difference, ratio or share of traced figures that gives another figure.

Among enough sums, one gives any figure. So fewer are tried the fewer digits the figure has, and
most of them are of the kinds that its sentence names.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.figures import Figure
from autoagent.proof.claims.operands import Operand, Pair

_NAMED, _UNNAMED = 0.5, 0.01
"""How many sums are tried, as a share of the figures that could be written in its place."""
_FEWEST_NAMED, _FEWEST, _MOST = 8, 1, 200
_VAGUE = 0.1


class _Sum(NamedTuple):
    value: float
    text: str
    kind: str


def worked_out(
    figure: Figure, pairs: Sequence[Pair], series: Iterable[Sequence[Operand]], *, is_suspect: bool
) -> str | None:
    """The sum, in words. A figure that looks like a slip of the pen gets fewer tries."""
    kinds, trust = _kinds_named(figure), 0.25 if is_suspect else 1

    amounts = [r.value * scale for r in figure.number.readings for scale in figure.scales]

    def sums() -> Iterator[_Sum]:
        met: set[tuple[str, int]] = set()
        for one, other in pairs[:_MOST]:
            for each in _of_pair(figure, one, other) if other else _of_one(figure, one):
                if not any(amount / 3 < abs(each.value) < amount * 3 for amount in amounts):
                    continue  # It could not have met the figure, and so is no try.
                # Sums of like operands often come to the same figure, and are then one try.
                key = (each.kind, round(math.log(abs(each.value)) / figure.width))
                if key not in met:
                    met.add(key)
                    yield each

    def room(share: float, fewest: int) -> int:
        is_vague = figure.width > _VAGUE and figure.number.unit not in ("times", "points")
        return int(trust * min(max(share / figure.width, 0 if is_vague else fewest), _MOST))

    for tried in (
        (each for operands in series for each in _of_series(figure, operands)),
        islice((each for each in sums() if each.kind in kinds), room(_NAMED, _FEWEST_NAMED)),
        islice(sums(), room(_UNNAMED, _FEWEST)),
    ):
        for each in tried:
            if any(figure.holds(abs(each.value) / scale) for scale in figure.scales):
                return each.text
    return None


def _kinds_named(figure: Figure) -> set[str]:
    number, passage = figure.number, figure.passage
    near = passage.text[max(number.start - 70, figure.sentence.start) : number.end + 30]
    if passage.row:
        near += f" | {passage.header.text if passage.header else ''} | {passage.row[0].text}"
    kinds = {"multiple", "conversion"}  # These are tried only where words name them.
    is_announced = words.FOLLOWS.search(figure.before) or words.ABOUT.search(figure.before)
    if is_announced or number.unit in ("times", "points"):
        return kinds | {"total", "change", "share", "rate"}
    if any(
        period.match(passage.text[number.end :][:12].lstrip()) for period in words.PERIODS.values()
    ):
        kinds.add("change")
    cues = {"total": words.TOTAL, "change": words.CHANGE, "share": words.SHARE, "rate": words.RATE}
    kinds |= {kind for kind, cue in cues.items() if cue.search(near)}
    return kinds


def _of_series(figure: Figure, operands: Sequence[Operand]) -> Iterator[_Sum]:
    if len(operands) > 1:
        total = sum(operand.amounts[0] for operand in operands)
        texts = [operand.text for operand in operands]
        text = " + ".join(texts if len(texts) < 9 else [*texts[:4], "…", *texts[-2:]])
        if figure.is_share == (operands[0].unit == "%"):
            yield _Sum(total, text, "total")
            yield _Sum(total / len(operands), f"({text}) ÷ {len(operands)}", "total")
        if figure.is_share and operands[0].unit == "%":
            yield _Sum(100 - total, f"100% − ({text})", "total")


def _of_one(figure: Figure, one: Operand) -> Iterator[_Sum]:
    amount, number = one.amounts[0], figure.number
    if one.unit == "%":
        if figure.is_share:
            yield _Sum(100 - amount, f"100% − {one.text}", "total")
        return
    if figure.is_share or number.unit == "times":
        return
    said = f"{figure.context} {one.beside}"
    is_multiple = one.unit == number.unit and words.MULTIPLE.search(said)
    for times in (2, 0.5, 3) if is_multiple else ():
        yield _Sum(amount * times, f"{one.text} × {times}", "multiple")
    periods = [days for days, word in words.PERIODS.items() if word.search(figure.context)]
    factors = [(longer / shorter, "rate") for longer, shorter in combinations(periods, 2)]
    factors += [(f, "conversion") for f, unit in words.CONVERSIONS.items() if unit.search(said)]
    for factor, kind in factors:
        yield _Sum(amount * factor, f"{one.text} × {factor:,.4g}", kind)
        yield _Sum(amount / factor, f"{one.text} ÷ {factor:,.4g}", kind)
    if figure.passage.text[number.end : number.end + 3].strip().startswith("°"):
        yield _Sum((amount - 32) / 1.8, f"({one.text} − 32) ÷ 1.8", "conversion")
        yield _Sum(amount * 1.8 + 32, f"{one.text} × 1.8 + 32", "conversion")


def _of_pair(figure: Figure, one: Operand, other: Operand) -> Iterator[_Sum]:
    is_one_measure = one.unit == other.unit
    for a, b in product(one.amounts, other.amounts):
        a, b = (a * one.size, b * other.size) if is_one_measure else (a, b)
        if a and b:
            less, more = sorted([(a, one), (b, other)], key=lambda each: each[0])
            yield from _of_amounts(figure, *less, *more)


def _of_amounts(figure: Figure, a: float, less: Operand, b: float, more: Operand) -> Iterator[_Sum]:
    unit, x, y = figure.number.unit, less.text, more.text
    shares = (less.unit == "%") + (more.unit == "%")
    # A currency's sign is often left out of a table.
    are_alike = less.unit == more.unit or {less.unit, more.unit} == {"", "money"}
    if "times" in (less.unit, more.unit) and not are_alike:
        return
    size = 1.0
    if less.unit == more.unit:
        size = figure.number.size if unit == less.unit else more.size
    is_their_unit = less.unit in ("", "%", unit) or unit in ("", "money")
    if are_alike and is_their_unit and unit != "times" and figure.is_share == bool(shares):
        yield _Sum((b - a) / size, f"{y} − {x}", "change")
        if unit != "points":
            yield _Sum((a + b) / size, f"{x} + {y}", "total")
    if figure.is_share:
        if are_alike and not shares and unit != "points":
            yield _Sum(100 * (b - a) / a, f"({y} − {x}) ÷ {x}", "change")
            yield _Sum(100 * (b - a) / b, f"({y} − {x}) ÷ {y}", "change")
            yield _Sum(100 * a / b, f"{x} ÷ {y}", "share")
            yield _Sum(100 * a / (a + b), f"{x} ÷ ({x} + {y})", "total")
            yield _Sum(100 * b / (a + b), f"{y} ÷ ({x} + {y})", "total")
        return
    if shares == 1 and unit != "times":
        yield _Sum(a * b / 100, f"{x} × {y}", "share")
        yield _Sum(b / a, f"{y} ÷ {x}", "rate")
    elif not shares or unit == "times":
        yield _Sum(b / a, f"{y} ÷ {x}", "rate")
    if not shares and unit != "times":
        for product_ in dict.fromkeys((a * b, a * b * less.size * more.size / figure.number.size)):
            yield _Sum(product_, f"{x} × {y}", "rate")
        yield _Sum(a / b, f"{x} ÷ {y}", "rate")
        for base in words.per_bases(figure.context):
            yield _Sum(base * a / b, f"{x} ÷ {y} × {base:,.0f}", "rate")
