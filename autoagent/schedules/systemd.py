"""A timer of the user's own systemd."""

import os
import re
from contextlib import suppress
from pathlib import Path

from autoagent.schedules.scheduler import SHELL, Entry, RefusedError, ask, refusal, write_files
from autoagent.schedules.times import Times, Values

_WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")
_CONTROL = ("systemctl", "--user")


class Systemd:
    name = "systemd"

    def why_not(self, times: Times) -> str | None:
        return refusal(*_CONTROL, "show", "--property=Version")

    def caveat(self) -> str | None:
        with suppress(RefusedError):
            if b"=yes" in ask("loginctl", "show-user", str(os.getuid()), "--property=Linger"):
                return None
        return "It runs only while you are logged in. To change that: loginctl enable-linger"

    def texts(self, entry: Entry) -> dict[str, str]:
        about = f"[Unit]\nDescription={entry.id}\n\n"
        script = re.sub(r"[%$]", r"\g<0>\g<0>", re.sub(r'["\\]', r"\\\g<0>", str(entry.script)))
        when = "".join(f"OnCalendar={line}\n" for line in calendars(entry.times))
        service, timer = _files(entry.id)
        return {
            str(service): f'{about}[Service]\nType=oneshot\nExecStart={SHELL} "{script}"\n',
            str(timer): f"{about}[Timer]\n{when}AccuracySec=1s\n\n"
            "[Install]\nWantedBy=timers.target\n",
        }

    def install(self, entry: Entry) -> None:
        write_files(self.texts(entry))
        ask(*_CONTROL, "daemon-reload")
        ask(*_CONTROL, "enable", f"{entry.id}.timer")
        ask(*_CONTROL, "restart", f"{entry.id}.timer")

    def remove(self, entry_id: str) -> None:
        """Also with no manager to talk to, as under `su`. A run that is under way goes on."""
        refusal(*_CONTROL, "disable", "--now", f"{entry_id}.timer")
        service, timer = _files(entry_id)
        for file in (service, timer, timer.parent / "timers.target.wants" / timer.name):
            file.unlink(missing_ok=True)
        refusal(*_CONTROL, "daemon-reload")

    def holds(self, entry_id: str) -> bool:
        return not refusal(*_CONTROL, "is-active", f"{entry_id}.timer")


def calendars(times: Times) -> list[str]:
    """In one line systemd wants both the day and the weekday to fit. Of several, any will do."""

    def listed(values: Values) -> str:
        return ",".join(f"{value:02}" for value in values) or "*"

    clock = f"{listed(times.hours)}:{listed(times.minutes)}:00"
    return [
        f"{','.join(_WEEKDAYS[day] for day in weekdays)} *-{listed(times.months)}-{listed(days)} "
        f"{clock}".lstrip()
        for days, weekdays in times.days
    ]


def _files(entry_id: str) -> tuple[Path, Path]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    return folder / f"{entry_id}.service", folder / f"{entry_id}.timer"
