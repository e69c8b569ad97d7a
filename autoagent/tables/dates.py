"""Dates as people write them, with or without a time."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from autoagent.tables.cells import Reading
from autoagent.tables.names import literal

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day_first", "month_first", "year_first"
_SEPT = r"(?i)(sep)t\b"
_ISO = "iso"
_ZONE = r"(?:Z|[-+]\d\d(?::?\d\d)?)"
_ISO_DAY, _ISO_TIME = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_ISO_PATTERN = re.compile(rf"{_ISO_DAY}({_ISO_TIME}({_ZONE})?)?", re.A)
_TIME = re.compile(r"(,? )\d\d?:\d\d(:\d\d)?( ?[AP]M)?$", re.I | re.A)
_YEAR_LAST = re.compile(r"\d\d?([-/.] ?)\d\d?\1(\d\d|\d{4})", re.A)
_YEAR_FIRST = re.compile(r"\d{4}([-/.]|[年년] ?)\d\d?(\1|[月월] ?)\d\d?([日일]?)", re.A)
_DAY_NAME = re.compile(r"\d\d?(\.? |-|/)([A-Za-z]{3,9})(\.?,? |-|/)(\d\d|\d{4})", re.A)
_NAME_DAY = re.compile(r"([A-Za-z]{3,9})(\.? )\d\d?(,? )\d{4}", re.A)
SERIAL_ZERO = datetime(1899, 12, 30)


@lru_cache(maxsize=100_000)
def formats_of(text: str) -> dict[str, str]:
    """For each order of its parts under which this is a date, its format for `strptime`."""
    if _ISO_PATTERN.fullmatch(text):
        with suppress(ValueError):
            datetime.fromisoformat(text)
            return dict.fromkeys(ORDERS, _ISO)
        return {}
    text = re.sub(_SEPT, r"\1", text)
    day, clock = text, ""
    if time := _TIME.search(text):
        day, noon = text[: time.start()], time[3] and time[3][:-2] + "%p"
        clock = f"{time[1]}{'%I' if noon else '%H'}:%M{':%S' if time[2] else ''}{noon or ''}"
    formats = {}
    for order, form in zip(ORDERS, _day_formats(day), strict=False):
        with suppress(ValueError):
            datetime.strptime(text, form + clock)
            formats[order] = form + clock
    return formats


def _day_formats(day: str) -> list[str]:
    if found := _YEAR_LAST.fullmatch(day):
        mark, year = found[1], _year(found[2])
        forms = [f"%d{mark}%m{mark}{year}", f"%m{mark}%d{mark}{year}"]
        forms += [f"%y{mark}%m{mark}%d"] if year == "%y" and len(day) == 8 else []
        # Nobody puts the month first between points. 1.2.10 is rather a version.
        if mark[0] == ".":
            return [forms[0], "", *forms[2:]] if year == "%Y" or len(day) == 8 else []
        return forms
    if found := _YEAR_FIRST.fullmatch(day):
        return [f"%Y{found[1]}%m{found[2]}%d{found[3]}"] * 3
    if found := _DAY_NAME.fullmatch(day):
        return [f"%d{found[1]}{_month(found[2])}{found[3]}{_year(found[4])}"] * 2
    if found := _NAME_DAY.fullmatch(day):
        return [f"{_month(found[1])}{found[2]}%d{found[3]}%Y"] * 2
    return []


def _year(text: str) -> str:
    return "%Y" if len(text) == 4 else "%y"


def _month(name: str) -> str:
    return "%b" if len(name) == 3 else "%B"


@dataclass(frozen=True)
class Moment(Reading):
    kind = "date"
    order: str
    formats: tuple[str, ...]
    """The commonest first."""
    has_time: bool
    has_zone: bool
    is_padded: bool
    iso_mark: str
    length: int | None
    """That of all cells, if they have one. It is far quicker to test than a pattern."""
    has_sept: bool

    @staticmethod
    def of(order: str, texts: Iterable[str]) -> "Moment":
        found = {text: form for text in texts if (form := formats_of(text).get(order))}
        return Moment(
            order,
            tuple(form for form, _ in Counter(found.values()).most_common()),
            has_time=any(":" in text for text in found),
            has_zone=any((iso := _ISO_PATTERN.fullmatch(text)) and iso[2] for text in found),
            is_padded=not any(re.match(r"(\d+\D)?\d\D", text) for text in found),
            iso_mark="T" if any(text[10:11] == "T" for text in found) else " ",
            length=lengths.pop() if len(lengths := {len(t.encode()) for t in found}) == 1 else None,
            has_sept=any(re.search(_SEPT, text) for text in found),
        )

    @property
    def type(self) -> str:
        return "TIMESTAMP" if self.has_time else "DATE"

    @property
    def is_iso(self) -> bool:
        return self.formats[0] == _ISO

    def fits(self, text: str) -> bool:
        return self.order in formats_of(text)

    def sql(self, cell: str) -> str:
        if self.has_sept:
            cell = f"regexp_replace({cell}, '{_SEPT}', '\\1')"
        elif self.length and len(self.formats) == 1 and self.is_padded and not self.has_time:
            form = literal(self.formats[0])
            day = (
                f"TRY_CAST({cell} AS DATE)"
                if self.is_iso
                else f"try_strptime({cell}, {form})::DATE"
            )
            if "%B" not in form:
                return f"CASE WHEN strlen({cell}) = {self.length} THEN {day} END"
        ways = []
        if _ISO in self.formats:
            time = f"(?:{_ISO_TIME})?" if self.has_time else ""
            is_iso = f"regexp_full_match({cell}, '{_ISO_DAY}{time}')"
            ways.append(f"CASE WHEN {is_iso} THEN TRY_CAST({cell} AS {self.type}) END")
        if self.has_zone:
            is_zoned = f"regexp_full_match({cell}, '{_ISO_DAY}{_ISO_TIME}{_ZONE}')"
            moment = f"timezone('UTC', TRY_CAST({cell} AS TIMESTAMPTZ))"
            ways.append(f"CASE WHEN {is_zoned} THEN {moment} END")
        for form in (form for form in self.formats if form != _ISO):
            moment = f"try_strptime({cell}, {literal(form)})::{self.type}"
            # The engine's %Y also takes a year of two digits, as one of the first century.
            ways.append(f"CASE WHEN {moment} >= DATE '0100-01-01' THEN {moment} END")
        return f"coalesce({', '.join(ways)})"

    def written(self, value: Any) -> str:
        moment = as_moment(value)
        has_time = self.has_time or moment.time() != datetime.min.time()
        if self.is_iso:
            text = moment.isoformat(self.iso_mark) if has_time else moment.date().isoformat()
            return text + ("Z" if self.has_zone else "")
        form = self.formats[0]
        if "%M" not in form and moment.time() != datetime.min.time():
            form += " %H:%M:%S"
        if not self.is_padded:
            form = form.replace("%d", str(moment.day)).replace("%m", str(moment.month))
        return moment.strftime(form)


@dataclass(frozen=True)
class Serial(Reading):
    """A spreadsheet's count of days, from 1954 to 2064, in a column that is named as dates."""

    kind = "date"
    _PATTERN = r"[2-5]\d{4}"

    def fits(self, text: str) -> bool:
        return bool(re.fullmatch(self._PATTERN, text, re.A))

    def sql(self, cell: str) -> str:
        day = f"DATE '{SERIAL_ZERO:%Y-%m-%d}' + {cell}::INTEGER"
        return f"CASE WHEN regexp_full_match({cell}, '{self._PATTERN}') THEN {day} END"

    def written(self, value: Any) -> str:
        return str((as_moment(value) - SERIAL_ZERO).days)


def as_moment(value: date) -> datetime:
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    return datetime(value.year, value.month, value.day)
