"""A cron expression: what it means, and when it is due."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from autoagent.core.errors import UsageError
from autoagent.core.text import one_line

_SHORTHAND = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WHOLE = (60, 24, 31, 12, 7)
_MOST_CHARACTERS = 300
_SHAPE = 'Give "MINUTE HOUR DAY MONTH WEEKDAY" in quotes, as "30 6 * * mon" for Mondays at 6:30.'
Values = tuple[int, ...]
"""Empty for any value."""


class Times:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        self._fields = _SHORTHAND.get(self.text.lower(), self.text).split()
        cannot = f'"{one_line(text, 60)}" is no schedule'
        if len(self._fields) != len(_WHOLE) or len(self.text) > _MOST_CHARACTERS:
            raise UsageError(f"{cannot}. {_SHAPE}")
        if re.search(r"#|(?<!ju)l", self.text, re.I) and "@" not in self.text:
            raise UsageError(f'{cannot}: the system\'s schedulers take neither "L" nor "#".')
        try:
            if not self.text.isascii():
                raise CronSimError("unusual characters")
            cron = CronSim(" ".join(self._fields), datetime.now())
            next(cron)
        except (CronSimError, ValueError) as error:
            raise UsageError(f"{cannot} ({str(error).lower()}). {_SHAPE}") from None
        except StopIteration:
            raise UsageError(f"{cannot}: that day never comes.") from None
        weekdays = {day % 7 for day in cron.weekdays if isinstance(day, int)}
        sets = (cron.minutes, cron.hours, cron.days, cron.months, weekdays)
        self._values = [tuple(sorted(v for v in each if isinstance(v, int))) for each in sets]
        self.minutes, self.hours, days, self.months, named = (
            () if len(values) == whole else values
            for values, whole in zip(self._values, _WHOLE, strict=True)
        )
        self.days: list[tuple[Values, Values]] = [(days, named)]
        """It is due on a day that fits both halves of any pair: days of the month, and weekdays."""
        # Cron's own rule: with no star at the start of either field, one match is enough.
        if not (self._fields[2].startswith("*") or self._fields[4].startswith("*")):
            self.days = [(days, ()), ((), named)] if days and named else [((), ())]

    @property
    def plain(self) -> str:
        """For any cron: not all take names, or "5/15". Stars stay, as they have a meaning."""
        return " ".join(
            field if re.fullmatch(r"\*(/\d+)?", field) else _spelled(field, values)
            for field, values in zip(self._fields, self._values, strict=True)
        )

    def after(self, time: float, count: int) -> list[datetime]:
        return list(islice(CronSim(" ".join(self._fields), local(time)), count))

    def last_before(self, time: float) -> datetime | None:
        return next(CronSim(" ".join(self._fields), local(time), reverse=True), None)


def _spelled(field: str, values: Values) -> str:
    starts = [value for value in values if value - 1 not in values]
    ends = [value for value in values if value + 1 not in values]
    runs = [f"{a}-{b}" if a < b else f"{a}" for a, b in zip(starts, ends, strict=True)]
    return ",".join([field.split(",")[0], *runs] if field.startswith("*") else runs)


def local(time: float) -> datetime:
    return datetime.fromtimestamp(time, _system_zone())


def _system_zone() -> tzinfo:
    """Schedulers go by this, whatever TZ says in the user's shell."""
    with suppress(OSError, ValueError), open("/etc/localtime", "rb") as file:
        return ZoneInfo.from_file(file)
    return UTC
