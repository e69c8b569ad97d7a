"""A cell's number with the unit that its format gives it. Dates are written as in ISO 8601."""

import math
import operator
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

# Files name these by number alone. The sign of a built-in currency is the reader's own.
BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    46: "[h]:mm:ss",
    **dict.fromkeys((5, 6, 7, 8, 42, 44), '#,##0.00" (currency)"'),
    **dict.fromkeys((*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), *range(32, 36), 45, 47), "h:mm:ss"),
}
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[+-]0+|.', re.I | re.DOTALL)
_CONDITION = re.compile(r"\[([<>=]+)(-?\d+\.?\d*)\]")
_EXTENDS = re.compile(r"\d[.,]?#|#[., ]?\d")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TESTS |= {"=": operator.eq, "<>": operator.ne}
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class _Section:
    """One of a format's parts between semicolons."""

    before: str
    digits: tuple[str, ...]
    """The tokens from the first place for a digit to the last."""
    after: str
    clock: str
    """The letters that stand for parts of a date or time; `[` if it counts hours past 24."""
    thousands: int
    """How many times the number is divided by 1,000."""
    is_percent: bool
    condition: tuple[str, float] | None


def number_text(number: float, code: str, *, from_1904: bool = False, rounded: bool = False) -> str:
    """With all its digits, unless `rounded` asks for those that the sheet shows."""
    if code in ("", "General") or not math.isfinite(number):
        return _exact(number)
    section = _section_for(number, _sections(code))
    if section.clock:
        return _moment(number, section.clock, from_1904)
    # The sign is always written as a minus, also where the format has brackets or a colour.
    before, after = section.before, section.after
    if number < 0:
        before, after = before.strip("-−( "), after.rstrip("-) ") if "(" not in after else after
    sign, size = "-" * (number < 0), abs(number) * (100 if section.is_percent else 1)
    if not section.digits:
        word = (before + after).strip(" -–")
        return _exact(number) + f" (shown as {word})" * bool(word)
    # A format can make a number read as another, as `0\.00` and `0",000"` do.
    inserted = "".join(_literal(token) for token in section.digits if token[0] in '"\\!')
    if section.thousands or re.search(r"[\d.,]", inserted) or _EXTENDS.search(f"{before}#{after}"):
        size /= 1000**section.thousands
        whole = float(_WIDE.quantize(Decimal(size), 1))
        digits = _in_pattern(whole, section) * bool(inserted) or _rounded(size, section)
        shown = f"{sign}{before}{digits}{after}".strip()
        return shown if rounded else f"{_exact(number)} (shown as {shown})"
    digits = _in_pattern(size, section) or (_rounded(size, section) if rounded else _exact(size))
    return f"{sign}{before.lstrip()}{digits}{after}".strip()


def without_remark(text: str) -> str:
    """What `number_text` gave, without its words on how the sheet shows the number."""
    return re.sub(r" \((?:shown as .*|currency)\)$", "", text) if text.endswith(")") else text


def _exact(number: float) -> str:
    # Spreadsheets keep 15 digits; past those is the noise of binary fractions.
    return str(int(number)) if abs(number) < 1e17 and number == int(number) else f"{number:.15g}"


def _rounded(size: float, section: _Section) -> str:
    pattern = "".join(section.digits)
    if not re.fullmatch(r"[0#?,]*(\.[0#?]*)?", pattern):
        return _exact(size)
    step = Decimal(1).scaleb(-len(pattern.partition(".")[2][:30]))
    return format(_WIDE.quantize(Decimal(_exact(size)), step), ",f" if "," in pattern else "f")


def _in_pattern(size: float, section: _Section) -> str:
    """A whole number in a pattern such as `00000` or `000-0000`: a postcode, or the like."""
    if size % 1 or any(t in (".", ",", "/") or t[0] in "eEgG" for t in section.digits):
        return ""
    left, text = _exact(size), ""
    for token in reversed(section.digits):
        if token in ("0", "#", "?"):
            left, text = left[:-1], (left[-1:] or "0" * (token == "0")) + text
        else:
            text = _literal(token) + text
    return left + text


def _moment(days: float, clock: str, from_1904: bool) -> str:
    if not -1e6 < days < 2_957_000 or (days < 0 and "[" not in clock):
        return _exact(days)
    span = timedelta(milliseconds=round(abs(days) * 86_400_000))
    fraction = f"{span.microseconds / 1e6:.3f}"[1:] if span.microseconds else ""
    if "[" in clock or (days < 1 and not set(clock) & set("yd")):
        minutes, seconds = divmod(int(span.total_seconds()), 60)
        return f"{'-' * (days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"
    # Excel counts a 29 February 1900, which never was.
    start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    return f"{start + span:%Y-%m-%d %H:%M:%S}{fraction}".removesuffix(" 00:00:00")


def _section_for(number: float, sections: tuple[_Section, ...]) -> _Section:
    if any(section.condition for section in sections):
        for section in sections:
            if not section.condition or _TESTS[section.condition[0]](number, section.condition[1]):
                return section
    return sections[1] if number < 0 and len(sections) > 1 else sections[0]


@lru_cache(maxsize=1024)
def _sections(code: str) -> tuple[_Section, ...]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    return tuple(map(_section, groups[:3]))


def _section(tokens: list[str]) -> _Section:
    lowered = [token.lower() for token in tokens]
    places = [n for n, t in enumerate(lowered) if re.fullmatch(r"[0#?@]|general|e[+-]0+", t)]
    first, last = (places[0], places[-1] + 1) if places else (len(tokens), len(tokens))
    first -= bool(places) and tokens[first - 1 : first] == ["."]
    if "/" in tokens[first : last + 1]:  # A fraction, perhaps in fixed parts such as eighths.
        while last < len(tokens) and tokens[last] in "/123456789":
            last += 1
    tail = "".join(tokens[last:]).lstrip(".")
    conditions = (found for found in map(_CONDITION.fullmatch, tokens) if found)
    return _Section(
        before="".join(map(_literal, tokens[:first])),
        digits=tuple("general" if token == "@" else token for token in tokens[first:last]),
        after="".join(_literal(token) for token in tokens[last:] if token not in ",."),
        clock="".join(t[0] for t in lowered if re.fullmatch(r"[ymdhs]|\[[hms]+\]", t)),
        thousands=len(tail) - len(tail.lstrip(",")),
        is_percent="%" in tokens,
        condition=next(((c[1], float(c[2])) for c in conditions if c[1] in _TESTS), None),
    )


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.strip('"') if token[0] == '"' else token[-1]
