"""Reading a number as it is written: its separators, its scale and its unit."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from autoagent.proof.claims import vocabulary as words

_GROUPING = "'’\u00a0\u202f\u2009٬"
RUN = re.compile(
    rf"\d+(?:[.,٫{_GROUPING}]\d+| \d{{3}}(?!\d)|[兆億亿万萬]\d[\d,]*[億亿万萬]?)*(?:[eE][-+]\d+)?"
)
"""Digits with what may join them. A run is one number, several, or a date or a version."""
_LONGEST_NUMERAL = 30
_PLAIN = re.compile(r"(\d+)(?:([.,٫])(\d+))?(?:[eE]([-+]\d{1,2}))?")
_GROUPED = re.compile(
    rf"([1-9]\d{{0,2}}([ .,{_GROUPING}])(?:\d\d,)*\d{{3}}(?:\2\d{{3}})*)(?:(?!\2)([.,٫])(\d+))?"
)
_MYRIADS = re.compile(r"([\d,]+)([兆億亿万萬]?)")
_DECIMALS = re.compile(r"\d([.,])\d\d?(?![.,]?\d)")
_SAMPLE = 20_000

_SCALE = "|".join(
    re.escape(word) + ("" if word >= "\u2e80" else r"(?![^\W\u2e80-\ud7af])\.??")
    for word in sorted(words.SCALES, key=len, reverse=True)
)
_NO_LETTER = r"(?![A-Za-zÀ-ÿ])"
_SUFFIX = re.compile(
    rf"[*_\\]{{0,3}}[+多余餘]?(?:\s|&nbsp;|-(?=[a-z]))?"
    rf"(?:(?P<points>(?i:{words.POINTS}))|(?P<percent>(?i:{words.PERCENT}))"
    rf"|[x×*]\s?10\^\(?(?P<power>[-−]?\d\d?)\)?|(?P<times>(?i:{words.TIMES}))"
    rf"|(?P<prefix>[nµμmckKMGTP]?)(?P<unit>Wh|W|i?B|(?<=[kKMGT])o|s|g|t|(?<=[nµμmck])m|Hz){_NO_LETTER}"
    rf"|(?P<scale>(?i:{_SCALE}))|(?P<letter>MM|[KMmBbGT]){_NO_LETTER})"
)
_MONEY_AFTER = re.compile(rf"\.?\s?(?:d['’e] ?)?(?:{words.MONEY_WORD})")
_MONEY_BEFORE = re.compile(rf"(?:{words.CURRENCY})\s?[-−]?$")
_RANGE = re.compile(
    rf"\s?(?:[-–—~/、至到]|to|and|or|bis|und|auf|oder|à|et|ou|a|y|vs\.?)\s?(?:{words.CURRENCY})?"
    rf"(?:{RUN.pattern})"
)
_FREE_SCALE = re.compile(
    rf"(?<![\d\s])\s*(?<![A-Za-z])(?P<scale>(?i:{_SCALE}))"
    rf"|(?:{words.CURRENCY}|[(_\[])\s?(?P<letter>MM|[KMmBb])(?![A-Za-z])"
    rf"|(?<![\w.])(?P<first>[KMGT])(?:{words.CURRENCY})|(?P<zeros>[('’$€£]000s?\b|\b1[.,]000 ?[€$)])"
)


class Reading(NamedTuple):
    value: float
    step: float
    """The worth of its last digit."""


class Number(NamedTuple):
    start: int
    end: int
    """Past its scale, unit or percent sign."""
    numeral: str
    readings: tuple[Reading, ...]
    """Two if it is ambiguous, as 1.840 is."""
    scales: tuple[float, ...] = ()
    """Empty if none is written."""
    unit: str = ""
    """ "%", "points", "times", "money", or a unit's sign without its prefix, which is a scale."""

    @property
    def digits(self) -> int:
        """How many are significant."""
        return len(re.sub(r"\D", "", self.numeral.lower().partition("e")[0]).strip("0")) or 1

    @property
    def is_share(self) -> bool:
        return self.unit in ("%", "points")

    @property
    def amounts(self) -> list[float]:
        return [r.value * scale for r in self.readings for scale in self.scales or (1,)]


def decimal_mark(text: str) -> str:
    """The mark that the text clearly uses, or none."""
    marks = _DECIMALS.findall(text, 0, _SAMPLE)
    points, commas = marks.count("."), marks.count(",")
    return "." if points > 4 * commas + 1 else "," if commas > 4 * points + 1 else ""


@lru_cache(maxsize=1 << 16)
def readings_of(numeral: str, mark: str = "") -> tuple[Reading, ...]:
    if len(numeral) > _LONGEST_NUMERAL:
        return ()
    if numeral.isdecimal():
        return (Reading(float(numeral), 1),)
    found = {}
    if grouped := _GROUPED.fullmatch(numeral):
        whole, decimals = re.sub(r"\D", "", grouped[1]), grouped[4] or ""
        found[grouped[2] != mark] = Reading(float(f"{whole}.{decimals}"), 10.0 ** -len(decimals))
    if plain := _PLAIN.fullmatch(numeral):
        whole, own, decimals, power = plain.groups("")
        value = float(f"{whole}.{decimals}e{power or 0}")
        reading = Reading(value, 10.0 ** (int(power or 0) - len(decimals)))
        if found and not mark:
            return (*found.values(), reading)
        found[own == mark] = reading
    if not found and re.fullmatch(r"(?:[\d,]+[兆億亿万萬])+[\d,]*", numeral):
        parts = [
            (int(digits.replace(",", "") or 0), words.SCALES.get(scale, 1))
            for digits, scale in _MYRIADS.findall(numeral)
        ]
        return (Reading(sum(count * scale for count, scale in parts), parts[-1][1]),)
    return (found[max(found)],) if found else ()


def numerals_in(run: str, *, every_way: bool) -> Iterator[tuple[int, str]]:
    """Each with its offset. `every_way` is for data, where 12,345 may be two cells."""
    is_one = bool(readings_of(run))
    if is_one:
        yield 0, run
    for separator in (" ", ",") if every_way or not is_one else ():
        if separator in run:
            offset = 0
            for part in run.split(separator):
                yield from ((offset + at, p) for at, p in numerals_in(part, every_way=False))
                offset += len(part) + 1
            return


def number_at(text: str, start: int, numeral: str, mark: str = "") -> Number:
    readings, end = readings_of(numeral, mark), start + len(numeral)
    if numeral.isdecimal() and re.search(r"(?<![\w.])\.$", text[max(start - 2, 0) : start]):
        readings += readings_of(f"0.{numeral}")
    suffix = own = _SUFFIX.match(text, end)
    last = end
    # In "3 to 5 million", the first has the second's scale. A year has not.
    if not own and (other := _RANGE.match(text, end)) and not is_year(numeral):
        suffix, last = _SUFFIX.match(text, other.end()), other.end()
    is_money = _MONEY_BEFORE.search(text, max(start - 6, 0), start) or _MONEY_AFTER.match(
        text, suffix.end() if suffix else last
    )
    scales, unit = _meaning(suffix, bool(is_money)) if suffix else ((), "")
    if suffix and not own and scales:
        scales += (1,)
    if text.endswith("百分之", 0, start):
        unit = "%"
    return Number(start, own.end() if own else end, numeral, readings, scales, unit or "money" * bool(is_money))


def _meaning(suffix: re.Match[str], is_money: bool) -> tuple[tuple[float, ...], str]:
    if power := suffix["power"]:
        return (10.0 ** int(power.replace("−", "-")),), ""
    if scale := suffix["scale"]:
        # The German Billion is a million millions.
        return (words.SCALES[scale.lower().rstrip(".")], *[1e12] * (scale == "Billion")), ""
    letter, prefix, unit = suffix["letter"], suffix["prefix"], suffix["unit"]
    if letter or (unit == "B" and not prefix):
        return (words.LETTERS[letter or unit], *[1.0] * (not is_money)), ""
    if unit:
        scale = words.PREFIXES[prefix]
        if unit in ("B", "iB", "o"):
            return (scale, 1024.0 ** round(math.log(scale, 1000))), "B"
        return (scale,), unit
    return (), "points" if suffix["points"] else "%" if suffix["percent"] else "times"


def numbers_in(text: str, mark: str = "") -> Iterator[Number]:
    for run in RUN.finditer(text):
        for offset, numeral in numerals_in(run[0], every_way=False):
            yield number_at(text, run.start() + offset, numeral, mark)


def is_year(numeral: str) -> bool:
    return len(numeral) == 4 and numeral.isdecimal() and 1800 <= int(numeral) <= 2100


def stated_scales(text: str) -> set[float]:
    """Those that stand with no number, as in "Figures in millions" or a column's "($m)"."""
    return {
        1e3
        if found["zeros"]
        else words.SCALES.get((found["scale"] or "").lower().rstrip("."))
        or words.LETTERS.get(found["letter"] or found["first"], 1)
        for found in _FREE_SCALE.finditer(f"|{text}")
    }
