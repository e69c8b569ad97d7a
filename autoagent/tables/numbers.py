"""Numbers as people write them: 1.234,50 €, ($1,200), 12.5% or 3 kg."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from autoagent.tables.cells import Reading, plain, replaced
from autoagent.tables.names import literal

_CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|HK|NZ|NT)?\$|[€£¥₹₩₽₺₪₫฿₴₦₱元円]|zł|Kč|[kKF]r\.?|Ft|Rs\.?|Rp|руб\.?|USD|EUR"
    r"|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|RUB"
)
_MEASURE = (
    r"%|°[CF]?|[km]?g|[kcm]?m|m[²³]|m?[lL]|m?s|min|h|hrs?|hours?|days?|lbs?|oz|ft|mi|km/h|mph|pcs"
    r"|[kM]?Wh?|kwh|[kMG]?Hz|[kKMGT]B"
)
_NUMBER = re.compile(
    rf"([-+(]? ?(?:({_CURRENCY}) *)?[-+(]?)(\d(?:[\d.,' ]*\d)?|[.,]\d+)([eE][-+]\d+)?"
    rf"([-)]? ?({_CURRENCY}|{_MEASURE})?[-)]?)",
    re.A,
)
# Leading zeros, a telephone's prefix, or more digits than a spreadsheet keeps.
_CODE = re.compile(r"0\d[\d ]*|\+\d[\d ]{6,}|\d{16,}", re.A)
_USUAL = re.compile(r"-?[1-9]\d*(\.\d\d?)?", re.A)
_MOST_DIGITS, _MOST_DECIMALS = 18, 6
_SPARE_DIGITS = 2


class Parts(NamedTuple):
    before: str
    digits: str
    exponent: str
    after: str
    unit: str


def is_code(text: str) -> bool:
    return bool(_CODE.fullmatch(text))


def parts_of(text: str) -> Parts | None:
    if not (found := _NUMBER.fullmatch(text)):
        return None
    before, first, digits, exponent, after, second = found.groups("")
    if re.sub(r"[^-+()]", "", before + after) not in ("", "-", "+", "()") or (first and second):
        return None
    return Parts(before, digits, exponent, after, first or second)


def points_for(digits: str) -> str:
    """The decimal marks under which these digits are a number."""
    return "".join(point for point in ".," if _digits(point).fullmatch(digits))


@cache
def _digits(point: str) -> re.Pattern[str]:
    return re.compile(_digits_pattern(point, "' " + ("," if point == "." else "."), "*", "+"), re.A)


def _digits_pattern(point: str, groups: str, length: str, decimals: str) -> str:
    whole = rf"0|[1-9]\d{length}"
    if groups:  # In India, all groups but the last have two digits.
        whole += rf"|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
        whole = whole if "," in groups else whole.rpartition("|")[0]
    return rf"(?:(?:{whole})(?:[{point}]\d{decimals})?|[{point}]\d{decimals})"


def values_of(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it."""
    if usual := _USUAL.fullmatch(cell):
        return dict.fromkeys("." if usual[1] else ".,", float(cell))
    if not (parts := parts_of(plain(cell))):
        return {}
    sign = -1 if {"-", "("} & {*parts.before, *parts.after} else 1
    return {
        point: sign
        * float(re.sub(rf"[^\d{point}]", "", parts.digits).replace(",", ".") + parts.exponent)
        for point in points_for(parts.digits)
    }


@dataclass(frozen=True)
class Number(Reading):
    kind = "number"
    point: str
    forms: tuple[Parts, ...]
    """One for each shape that the cells have, the commonest first."""

    @staticmethod
    def of(point: str, shapes: Iterable[str]) -> "Number":
        found = filter(None, map(parts_of, shapes))
        return Number(point, tuple(parts for parts in found if point in points_for(parts.digits)))

    @property
    def units(self) -> list[str]:
        return list(dict.fromkeys(form.unit for form in self.forms if form.unit))

    @property
    def groups(self) -> str:
        return "".join(
            sorted({c for f in self.forms for c in f.digits if c in ".,' "} - {self.point})
        )

    @property
    def _fractions(self) -> list[str]:
        return [form.digits.partition(self.point)[2] for form in self.forms]

    @property
    def scale(self) -> int:
        return max((len(fraction.rstrip("0")) for fraction in self._fractions), default=0)

    @property
    def type(self) -> str:
        """Decimals are exact, so that sums of money are, and 3 * 0.1 equals 0.3."""
        wholes = (sum(map(str.isdigit, f.digits.partition(self.point)[0])) for f in self.forms)
        is_long = max(wholes, default=0) + self.scale + _SPARE_DIGITS > _MOST_DIGITS
        if is_long or self.scale > _MOST_DECIMALS or any(form.exponent for form in self.forms):
            return "DOUBLE"
        return f"DECIMAL({_MOST_DIGITS}, {self.scale})" if self.scale else "BIGINT"

    def fits(self, text: str) -> bool:
        return bool((parts := parts_of(text)) and self.point in points_for(parts.digits))

    def sql(self, cell: str) -> str:
        """It takes only the forms that were seen, as the engine's own cast would round others."""
        befores, afters = {f.before for f in self.forms} | {"", "-"}, {f.after for f in self.forms}
        decimals = "+" if self.type == "DOUBLE" else rf"{{0,{self.scale}}}0*"
        digits = _digits_pattern(self.point, self.groups, "{0,14}", decimals)
        exponent = r"(?:[eE][-+]\d+)?" if self.type == "DOUBLE" else ""
        pattern = f"{_any_of(befores)}{digits}{exponent}{_any_of(afters | {''})}"
        noise = {part for side in befores | afters for part in re.split(r"[-+()]", side) if part}
        bare = replaced(
            cell, dict.fromkeys([*sorted(noise, key=len, reverse=True), *self.groups], "")
        )
        has_comma = self.point == "," and any(self._fractions)
        bare = replaced(bare, {",": "."}) if has_comma else bare
        value = f"TRY_CAST({bare} AS {self.type})"
        if {"-", ")"} & {*"".join(afters)}:
            size = f"TRY_CAST(trim({bare}, '()+-') AS {self.type})"
            value = rf"if(regexp_matches({cell}, '^\D*[-(]|-\D*$'), -{size}, {size})"
        exactly = f"CASE WHEN regexp_full_match({cell}, {literal(pattern)}) THEN {value} END"
        return f"coalesce({quick}, {exactly})" if (quick := self._usual_sql(cell)) else exactly

    def _usual_sql(self, cell: str) -> str:
        """The value of a cell in the usual form. It spares most cells the slow pattern."""
        unsigned = (f for f in self.forms if not {*"-+()%"} & {*f.before, *f.after})
        form = next(unsigned, None)
        if not form or self.type == "DOUBLE" or self.fixed_decimals != self.scale:
            return ""
        if not self.scale:  # The cast would round, so the value must print as its cell.
            bare = replaced(cell, {side: "" for side in (form.before, form.after) if side})
            value = f"TRY_CAST({bare} AS {self.type})"
            return f"CASE WHEN {value}::TEXT = {bare} THEN {value} END"
        bare = f"left({cell}, -{len(form.after)})" if form.after else cell
        bare = f"substr({bare}, {len(form.before) + 1})" if form.before else bare
        bare = replaced(bare, {",": "."}) if self.point == "," else bare
        ending = literal(f"%{self.point}{'_' * self.scale}{form.after}")
        low, high = (literal(form.before + digit) for digit in "1:")
        return (
            f"CASE WHEN {cell} >= {low} AND {cell} < {high} AND {cell} LIKE {ending} "
            f"THEN TRY_CAST({bare} AS {self.type}) END"
        )

    @property
    def fixed_decimals(self) -> int:
        """How many decimals the cells have, if all have the same."""
        lengths = {*map(len, self._fractions)}
        return lengths.pop() if len(lengths) == 1 else 0

    def written(self, value: Any) -> str:
        whole, _, fraction = f"{abs(exact(value)):,f}".partition(".")
        fraction = fraction.ljust(self.fixed_decimals, "0")
        digits = whole.replace(",", self.groups[:1]) + (self.point + fraction if fraction else "")
        signs = Counter((f.before, f.after) for f in self.forms)
        negative = [pair for pair in signs if {"-", "("} & {*"".join(pair)}]
        if value < 0 and negative:
            return digits.join(negative[0])
        before, after = (re.sub(r"[-+()]", "", side) for side in next(iter(signs), ("", "")))
        return ("-" if value < 0 else "") + before + digits + after


def exact(value: int | float | Decimal) -> Decimal:
    """Without trailing zeros, or the noise of binary fractions."""
    text = format(Decimal(f"{value:.15g}") if isinstance(value, float) else Decimal(value), "f")
    return Decimal(text.rstrip("0").rstrip(".") if "." in text else text)


def _any_of(texts: Collection[str]) -> str:
    escaped = (re.sub(r"[$()+.]", r"[\g<0>]", text) for text in sorted(texts))
    return f"(?:{'|'.join(escaped)})"
