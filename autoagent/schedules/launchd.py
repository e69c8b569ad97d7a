"""An agent of macOS's launchd."""

import os
import plistlib
from itertools import islice, product
from pathlib import Path

from autoagent.schedules.scheduler import SHELL, Entry, ask, refusal, write_files
from autoagent.schedules.times import Times

_MOST_INTERVALS = 2_000


class Launchd:
    name = "launchd"

    def why_not(self, times: Times) -> str | None:
        if any(days and weekdays for days, weekdays in times.days):
            return "it cannot ask for both a day of the month and a weekday"
        if len(intervals(times)) > _MOST_INTERVALS:
            return f"it would need a list of over {_MOST_INTERVALS:,} times"
        return refusal("launchctl", "print", _domain())

    def caveat(self) -> str | None:
        return "It runs only while you are logged in. If the Mac is asleep, it runs on waking."

    def texts(self, entry: Entry) -> dict[str, str]:
        agent = {
            "Label": entry.id,
            "ProgramArguments": [SHELL, str(entry.script)],
            "StartCalendarInterval": intervals(entry.times),
        }
        return {str(_file(entry.id)): plistlib.dumps(agent).decode()}

    def install(self, entry: Entry) -> None:
        self.remove(entry.id)
        write_files(self.texts(entry))
        ask("launchctl", "bootstrap", _domain(), str(_file(entry.id)))

    def remove(self, entry_id: str) -> None:
        refusal("launchctl", "bootout", f"{_domain()}/{entry_id}")
        _file(entry_id).unlink(missing_ok=True)

    def holds(self, entry_id: str) -> bool:
        return not refusal("launchctl", "print", f"{_domain()}/{entry_id}")


def intervals(times: Times) -> list[dict[str, int]]:
    """launchd has no lists or steps: each combination is spelled out, and a missing key is any."""
    found: list[dict[str, int]] = []
    for days, weekdays in times.days:
        fields = {
            "Month": times.months,
            "Day": days,
            "Weekday": weekdays,
            "Hour": times.hours,
            # So that no interval is empty.
            "Minute": times.minutes or range(60),
        }
        given = {key: values for key, values in fields.items() if values}
        each = islice(product(*given.values()), _MOST_INTERVALS + 1)
        found += (dict(zip(given, values, strict=True)) for values in each)
    return found


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _file(entry_id: str) -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{entry_id}.plist"
