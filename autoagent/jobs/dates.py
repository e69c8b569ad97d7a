"""The ways in which a day or a time of day is written."""

import re
from collections.abc import Iterable
from datetime import date

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?:19|20)\d\d"
DATE = re.compile(
    rf"(?<!\d)(?:{_YEAR}[-/_.](?:0[1-9]|1[0-2])(?:[-/_.]\d\d)?|{_YEAR}[01]\d[0-3]\d"
    rf"|\d\d?[./-]\d\d?[./-]{_YEAR}|{_YEAR}[- ]?[WQ]\d\d?|{_YEAR}年\d\d?月)(?!\d)"
    rf"|\b(?:\d\d?(?:st|nd|rd|th|\.)? {_MONTH}(?: {_YEAR})?|{_MONTH} \d\d?(?:, {_YEAR})?"
    rf"|{_MONTH} {_YEAR})\b",
    re.I,
)
MONTH = re.compile(rf"\b(?=[a-z]{{4}}){_MONTH}\b", re.I)
RELATIVE_TIME = re.compile(
    r"\b(?:today|yesterday|tomorrow|now|overdue|so far|ago|expired?|upcoming|due"
    r"|(?:this|last|next|past|current|previous) (?:\w+ )?(?:day|week|month|quarter|year)s?)\b",
    re.I,
)
_TIME = re.compile(r"(?<![\d:])[0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?![\d:])")


def spellings(day: date) -> list[str]:
    forms = ["%Y-%m-%d", "%Y/%m/%d", "%Y_%m_%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"]
    forms += ["%d-%m-%Y", "%d %B %Y", "%B %d, %Y", "%d %b %Y", "%b %d, %Y"]
    padded = [day.strftime(form) for form in forms]
    return list(dict.fromkeys([*padded, *(re.sub(r"\b0(?=\d\b)", "", text) for text in padded)]))


def without_clock(text: str, days: Iterable[date]) -> str:
    """Without these days and any time of day, by which two runs differ whatever they compute."""
    for spelling in (each for day in days for each in spellings(day)):
        text = text.replace(spelling, "<day>")
    return _TIME.sub("<time>", text) if ":" in text else text
