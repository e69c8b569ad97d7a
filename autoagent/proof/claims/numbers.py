"""Reading a number as it is written: its separators, its scale and its unit."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from autoagent.proof.claims import vocabulary as words

_GROUPING = "'’‘`´\u00a0\u202f\u2009٬"
_DIGIT = "[0-9０-９٠-٩۰-۹०-९]"  # Much quicker to skip to than any digit at all.
RUN = re.compile(
    rf"{_DIGIT}\d*(?:[.,٫{_GROUPING}]\d+| \d{{3}}(?!\d)"
    r"|[兆億亿万萬]\d[\d,]*[億亿万萬]?)*(?:[eE][-+]\d+)?"
)
"""Digits with what may join them. A run is one number, several, or a date or a version."""
_LONGEST_NUMERAL = 30
_PLAIN = re.compile(r"(\d+)(?:([.,٫])(\d+))?(?:[eE]([-+]\d{1,2}))?")
_GROUPED = re.compile(
    rf"([1-9]\d{{0,2}}([ .,{_GROUPING}])(?:\d\d,)*\d{{3}}(?:\2\d{{3}})*)(?:(?!\2)([.,٫])(\d+))?"
)
_MYRIADS = re.compile(r"([\d,]+)([兆億亿万萬]?)")
_DECIMALS = re.compile(r"([.,])(?<=\d.)\d\d?(?![.,]?\d)")
_MILLIONS = re.compile(r"([.,])(?<=\d.)\d{3}\1\d{3}(?![\d.,]\d)")
_SAMPLE = 20_000

_SCALES = sorted(words.SCALES, key=len, reverse=True)
_SPACED = "|".join(re.escape(word) for word in _SCALES if word < "\u2e80")
_UNSPACED = "|".join(word for word in _SCALES if word >= "\u2e80")
# One look-ahead for all the words: its wide range is slow to compile.
_SCALE = rf"(?:{_SPACED})(?![^\W\u2e80-\ud7af])\.??|{_UNSPACED}"
_NO_LETTER = r"(?![A-Za-zÀ-ÿ]|['’][a-zà-ÿ])"
_MEASURE = "|".join(f"(?P<is_{sign}>{word})" for sign, word in words.UNIT_WORDS.items())
_UNIT = (
    rf"(?P<prefix>[nµμmckKMGTP]?)(?P<unit>Wh|W|(?<=[kKMGTP])(?:i?B|o)|s|g|t|(?<=[nµμmck])m|Hz)"
    rf"{_NO_LETTER}|(?i:(?P<spelled>{'|'.join(words.PREFIX_WORDS)})?i?"
    rf"(?:{_MEASURE})){_NO_LETTER}"
)
_SUFFIX = re.compile(
    rf"(?:[*_\\]{{1,3}}|\$\$)?[+多余餘]?(?:[^\S\n]{{1,3}}|\n|&nbsp;|-(?=[a-z]))?[*_]{{0,2}}"
    rf"(?:(?P<points>(?i:{words.POINTS}))|(?P<percent>(?i:{words.PERCENT}))"
    rf"|[x×*]\s?10\^\(?(?P<power>[-−]?\d\d?)\)?|(?P<times>(?i:{words.TIMES}))|{_UNIT}"
    rf"|(?P<cents>(?i:{words.CENTS})){_NO_LETTER}"
    rf"|(?P<scale>(?i:{_SCALE}))|(?P<letter>MM|[KMm]|(?<=\d)[BbGT]|[BGT](?=[$€£]"
    rf"|EUR\b))(?:(?=EUR)|{_NO_LETTER}))"
)
_UNIT_AFTER_SCALE = re.compile(rf"\.?\s?(?:de )?(?:{_UNIT})")
_MONEY_AFTER = re.compile(rf"\.?\s?(?:d['’e] ?)?(?:{words.MONEY_WORD})")
_MONEY_BEFORE = re.compile(rf"(?:{words.CURRENCY})\s?[-−]?$")
_RANGE = re.compile(
    rf"\s?(?:[-–—~/、至到]|to|and|or|bis|und|auf|oder|à|et|ou|a|y|vs\.?)\s?"
    rf"(?:(?:at most|höchstens|maximal|au plus) )?(?:{words.CURRENCY})?"
    rf"(?:{RUN.pattern})"
)
_THOUSANDS = re.compile(rf"(?<![\d.,])\d{{1,3}}[ .,{_GROUPING}]000$")
_FREE_SCALE = re.compile(
    rf"(?<![\d\s])\s*(?<![A-Za-z])(?P<scale>(?i:{_SCALE}))"
    rf"|(?:{words.CURRENCY}|[(_\[])\s?(?P<letter>MM|[KMmBb])(?![A-Za-z])"
    rf"|/\s?(?:(?:1e|10\s?\*\*\s?)(?P<power>[3-9])|1(?P<divisor>[0_]{{3,12}}))\b"
    rf"|(?<![A-Za-z\d.])(?P<first>[kKmMGT])(?i:{words.CURRENCY})|(?P<zeros>[('’$€£]000s?\b"
    r"|\b1[.,]000 ?[€$)])"
)


# "Per thousand jobs" is a rate's base, and no scale.
_PER_SCALE = re.compile(rf"(?i:(?:\b(?:per|pro|je|pour|par|por) |每)(?:{_SCALE}))")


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
    """ "%", "points", "times", "money", or the sign of a measure, such as Wh."""
    size: float = 1
    """Of its unit, in that measure: 1,000 for kWh."""

    @property
    def digits(self) -> int:
        """How many are significant."""
        return len(re.sub(r"\D", "", self.numeral.lower().partition("e")[0]).strip("0")) or 1

    @property
    def is_share(self) -> bool:
        return self.unit in ("%", "points")

    @property
    def is_measure(self) -> bool:
        return self.unit not in ("", "%", "points", "times", "money")


def decimal_mark(text: str, *, is_prose: bool = True) -> str:
    """The mark that the text clearly uses, or that its language does; else none."""
    marks, groups = (pattern.findall(text, 0, _SAMPLE) for pattern in (_DECIMALS, _MILLIONS))
    points, commas = marks.count(".") + groups.count(","), marks.count(",") + groups.count(".")
    used = "." if points > 4 * commas + 1 else "," if commas > 4 * points + 1 else ""
    said = set(text[:1_000].lower().split()) if is_prose else set()
    english, other = len(said & words.WITH_POINTS), len(said & words.WITH_COMMAS)
    usual = "." if english > other + 1 else "," if other > english + 1 else ""
    # A few numbers of sections or versions can look like decimals.
    if usual and (commas if usual == "." else points):
        return usual if used == usual else ""
    return usual or used


@lru_cache(maxsize=1 << 16)
def readings_of(numeral: str, mark: str = "") -> tuple[Reading, ...]:
    if len(numeral) > _LONGEST_NUMERAL:
        return ()
    if numeral.isdecimal():
        return (Reading(float(numeral), 1),)
    whole, _, decimals = numeral.partition(".")
    if len(decimals) < 3 and whole.isdecimal() and decimals.isdecimal():
        return (Reading(float(numeral), 10.0 ** -len(decimals)),)
    found = {}
    if grouped := _GROUPED.fullmatch(numeral):
        whole, decimals = re.sub(r"\D", "", grouped[1]), grouped[4] or ""
        found[grouped[2] != mark] = Reading(float(f"{whole}.{decimals}"), 10.0 ** -len(decimals))
    if plain := _PLAIN.fullmatch(numeral):
        whole, own, decimals, power = plain.groups("")
        value = float(f"{whole}.{decimals}e{power or 0}")
        reading = Reading(value, 10.0 ** (int(power or 0) - len(decimals)))
        if found and decimals == "000":  # Nobody writes such decimals in prose.
            return tuple(found.values())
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
    return with_suffix(text, Number(start, end, numeral, readings))


def with_suffix(text: str, number: Number) -> Number:
    start, end = number.start, number.end
    suffix = own = _SUFFIX.match(text, end)
    # In "3 to 5 million", the first has the second's scale. A year has not.
    if not own and (other := _RANGE.match(text, end)) and not is_year(number.numeral):
        suffix, end = _SUFFIX.match(text, other.end()), other.end()
        if not suffix and _THOUSANDS.search(other[0]) and len(number.numeral) < 4:
            return number._replace(scales=(1, 1e3))  # "From 80 to 100,000" may start at 80,000.
    end = suffix.end() if suffix else end
    is_money = _MONEY_BEFORE.search(text, max(start - 6, 0), start) or _MONEY_AFTER.match(text, end)
    unit, size = "%" if text.endswith("百分之", 0, start) else "money" if is_money else "", 1.0
    scales = _scales(suffix, bool(is_money)) if suffix else ()
    if suffix and (measure := _UNIT_AFTER_SCALE.match(text, end) if scales else suffix):
        unit, size = _unit(measure) or (unit, size)
    scales += (1,) if scales and not own else ()
    return number._replace(
        end=own.end() if own else number.end, scales=scales, unit=unit, size=size
    )


def _scales(suffix: re.Match[str], is_money: bool) -> tuple[float, ...]:
    if suffix["cents"]:
        return (0.01,)
    if power := suffix["power"]:
        return (10.0 ** int(power.replace("−", "-")),)
    if scale := suffix["scale"]:
        # The German Billion is a million millions.
        return (words.SCALES[scale.lower().rstrip(".")], *([1e12] if scale == "Billion" else []))
    if suffix["letter"] == "T" and is_money:
        return (1e3, 1e12)  # German accounts count in T€.
    if letter := suffix["letter"]:
        return (words.LETTERS[letter], *([] if is_money else [1]))
    return ()


def _unit(suffix: re.Match[str]) -> tuple[str, float] | None:
    found = {name: text for name, text in suffix.groupdict().items() if text}
    if kind := next((name for name in ("points", "percent", "times") if name in found), None):
        return "%" if kind == "percent" else kind, 1
    if (sign := next((name[3:] for name in found if name.startswith("is_")), None)) is not None:
        size = words.PREFIX_WORDS.get(found.get("spelled", "").lower(), 1)
        size = 500 if found[f"is_{sign}"] == "斤" and size == 1 else size
    elif sign := found.get("unit"):
        size = words.PREFIXES[found.get("prefix", "")]
    else:
        return None
    return ("g", size * 1e6) if sign == "t" else ("B" if sign in ("iB", "o") else sign, size)


def numbers_in(text: str, mark: str = "") -> Iterator[Number]:
    for run in RUN.finditer(text):
        for offset, numeral in numerals_in(run[0], every_way=False):
            yield number_at(text, run.start() + offset, numeral, mark)


def is_year(numeral: str) -> bool:
    return len(numeral) == 4 and numeral.isdecimal() and 1800 <= int(numeral) <= 2100


def stated_scales(text: str) -> set[float]:
    """Those that stand with no number, as in "Figures in millions" or a column's "($m)"."""
    return set(map(_stated, _FREE_SCALE.finditer(f"|{_PER_SCALE.sub('', text)}")))


def _stated(found: re.Match[str]) -> float:
    if found["power"] or found["divisor"]:  # Code has divided by it.
        return 10.0 ** int(found["power"] or found["divisor"].count("0"))
    if found["first"] == "T":
        return 1e3
    if found["scale"]:
        return words.SCALES[found["scale"].lower().rstrip(".")]
    return words.LETTERS.get(found["letter"] or found["first"], 1e3)
