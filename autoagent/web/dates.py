"""A date as pages, PDFs and search services write it."""

import re
from contextlib import suppress
from datetime import date, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b(?P<m>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?<!\d)(?P<d>\d\d?)(?:st|nd|rd|th)?"
# 03/05/2024 is not among them, as it fits two orders.
_FORMS = (
    r"(?<!\d)(?P<y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)(?!\d)",
    r"^(?:D:)?(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
    r"(?<!\d)(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
    rf"{_DAY}\.?[ -]{_MONTH},?[ -](?P<y>\d{{4}})",
    rf"{_MONTH} {_DAY},? (?P<y>\d{{4}})",
)
# What programs write when they have no date.
_UNSET = (date(1900, 1, 1), date(1969, 12, 31), date(1970, 1, 1))


def iso_date(written: object) -> str:
    """As YYYY-MM-DD; empty unless it names one day on which something can have been published."""
    text = " ".join(str(written)[:200].split())
    for found in filter(None, (re.search(form, text, re.I) for form in _FORMS)):
        with suppress(ValueError):
            name = found["m"].lower()
            month = int(name) if name.isdecimal() else _MONTHS.index(name) + 1
            day = date(int(found["y"]), month, int(found["d"]))
            if day not in _UNSET and day.year > 1601 and day <= date.today() + timedelta(1):
                return day.isoformat()
    return ""
