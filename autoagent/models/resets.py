"""When a server says that it will take requests again."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime

_LONGEST_SECONDS = 400 * 24 * 3600
_NUMBER = r"\d{1,15}(?:\.\d+)?"
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = rf"({_NUMBER}) ?(ms|milli|s|m|h|d)[a-z]*"
_SPAN = re.compile(
    rf"(?:retryDelay\W+|(?:again|retry|resets?) (?:in|after) )((?:{_PART}[ ,]*)+)", re.I
)
_SECONDS = re.compile(rf"resets_in_seconds\W+({_NUMBER})")
_STAMP = re.compile(r"(?:x-ratelimit-reset|resets_at)\W+(\d{10})(?:\d{3})?\b", re.I)
_DATE = re.compile(
    r"(?:regain access|resets?)\W+(?:on|at)\W+(\d{4}-\d\d-\d\d)(?:T| at | )(\d\d:\d\d(?::\d\d)?)"
    r"(?:\.\d+)? ?(?:UTC|Z|([+-]\d\d:?\d\d))",
    re.I,
)


def stated_wait(body: str, headers: Mapping[str, str]) -> float | None:
    """In seconds from now. A moment that has passed says nothing."""
    for read in (_retry_after, _in_words):
        with suppress(ValueError, OverflowError):
            if (wait := read(body, headers)) and wait > 0:
                return min(wait, _LONGEST_SECONDS)
    return None


def until_googles_midnight() -> float:
    """Gemini's daily quotas start again at midnight in California."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    zone: tzinfo = timezone(timedelta(hours=-8))
    with suppress(ZoneInfoNotFoundError):
        zone = ZoneInfo("America/Los_Angeles")
    tomorrow = datetime.fromtimestamp(time.time(), zone) + timedelta(days=1)
    return tomorrow.replace(hour=0, minute=0, second=0).timestamp() - time.time()


def clock(wait: float) -> str:
    """The local time after so many seconds, with the date if it is far off."""
    then = datetime.fromtimestamp(time.time() + wait)
    return f"{then:%H:%M}" if wait < 20 * 3600 else f"{then:%Y-%m-%d %H:%M}"


def _retry_after(body: str, headers: Mapping[str, str]) -> float:
    if milliseconds := headers.get("retry-after-ms"):
        return int(float(milliseconds)) / 1000
    value = headers.get("retry-after", "")
    if re.fullmatch(r"[\d.]+", value):
        return float(value)
    return parsedate_to_datetime(value).timestamp() - time.time()


def _in_words(body: str, headers: Mapping[str, str]) -> float | None:
    if span := _SPAN.search(body):
        parts = re.findall(_PART, span[1].lower())
        return sum(float(number) * _UNITS.get(unit, 0.001) for number, unit in parts)
    if seconds := _SECONDS.search(body):
        return float(seconds[1])
    if date := _DATE.search(body):
        then = datetime.fromisoformat(f"{date[1]}T{date[2]}{date[3] or ''}")
        return then.replace(tzinfo=then.tzinfo or UTC).timestamp() - time.time()
    # This header may come with any answer, and matters only once nothing remains.
    if headers.get("x-ratelimit-remaining") == "0":
        body += f" resets_at {headers.get('x-ratelimit-reset')}"
    return int(stamp[1]) - time.time() if (stamp := _STAMP.search(body)) else None
