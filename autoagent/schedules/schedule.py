"""A job's schedule: our record of it, the script that fires it, and its place in a scheduler."""

import hashlib
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock
from pydantic import Field, ValidationError

from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.home import Home
from autoagent.core.records import Record
from autoagent.core.state_files import write_whole
from autoagent.schedules.cron import Cron
from autoagent.schedules.launchd import Launchd
from autoagent.schedules.scheduler import SHELL, Entry, RefusedError, Scheduler
from autoagent.schedules.systemd import Systemd
from autoagent.schedules.times import Times

SCHEDULERS: Mapping[str, Scheduler] = {each.name: each for each in (Systemd(), Launchd(), Cron())}
RECORD, SCRIPT, LOG = "schedule.json", "run.sh", "log"
_FOLDER = ("schedules", "v1")
_LATE_SECONDS = 120


class Schedule(Record):
    job: Path
    """Its folder."""
    cron: str
    scheduler: str
    values: dict[str, str] = Field(default_factory=dict)
    """As given with `--set`."""
    notify: tuple[str, ...] = ()
    """The addresses of the files of settings, for when those files no longer load."""
    since: float = Field(default_factory=time.time)

    def missed(self, last_start: float, now: float) -> datetime | None:
        """The latest time at which it was due, if no run has begun since."""
        due = Times(self.cron).last_before(now - _LATE_SECONDS)
        return due if due and due.timestamp() > max(self.since, last_start + 1) else None


def id_of(job: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "-", job.name).strip("-")[:40] or "job"
    return f"autoagent-{name}-{hashlib.sha256(os.fsencode(job)).hexdigest()[:8]}"


def folder_of(home: Home, job: Path) -> Path:
    return home.root.joinpath(*_FOLDER, id_of(job))


def read(folder: Path) -> Schedule | None:
    with suppress(OSError, ValidationError):
        return Schedule.model_validate_json((folder / RECORD).read_bytes())
    return None


def all_schedules(home: Home) -> list[Schedule]:
    return list(filter(None, map(read, home.root.joinpath(*_FOLDER).glob("*"))))


def choose(times: Times, wanted: str | None) -> tuple[Scheduler, str | None]:
    """The one that will fire. Failing that, the likeliest, and why none will."""
    if wanted and wanted not in SCHEDULERS:
        raise UsageError(f'--using takes {", ".join(SCHEDULERS)}, not "{wanted}".')
    names = [wanted] if wanted else ["launchd" if sys.platform == "darwin" else "systemd", "cron"]
    whys = {name: SCHEDULERS[name].why_not(times) for name in names}
    working = [SCHEDULERS[name] for name, why in whys.items() if not why]
    if not working:
        said = " ".join(f"{name} cannot run it: {why}." for name, why in whys.items())
        return SCHEDULERS[names[-1]], said + ("" if wanted else " Install cron, and start it.")
    # Cron outlasts a logout, but a Mac's cron skips what falls due while it sleeps.
    is_second_best = working[0].name == "systemd" and working[0].caveat()
    return working[-1 if is_second_best else 0], None


def entry_of(home: Home, schedule: Schedule) -> Entry:
    script = folder_of(home, schedule.job) / SCRIPT
    for path, cure in ((script, "Move AUTOAGENT_HOME."), (schedule.job, "Rename its folder.")):
        if re.search(r"[\0-\x1f\x7f\ud800-\udfff]", str(path)):
            raise UsageError(f"A schedule cannot hold the path {str(path)!r}. {cure}")
    return Entry(id_of(schedule.job), Times(schedule.cron), script)


def script_of(entry: Entry, variables: Mapping[str, str]) -> str:
    folder = entry.script.parent
    # With -P, a folder named autoagent in the scheduler's own folder is not taken for ours.
    start = [sys.executable, "-P", "-m", "autoagent.cli.scheduled_run", str(folder)]
    lines = [
        f"#!{SHELL}",
        f"exec >>{shlex.quote(str(folder / LOG))} 2>&1 </dev/null",
        *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
        f"exec {shlex.join(start)}",
    ]
    return "\n".join(lines) + "\n"


def install(home: Home, schedule: Schedule, variables: Mapping[str, str]) -> None:
    """It replaces the job's earlier schedule, which stands if the scheduler refuses this one."""
    entry, scheduler = entry_of(home, schedule), SCHEDULERS[schedule.scheduler]
    with _changing(home):
        old = read(folder := home.folder(*_FOLDER, entry.id))
        try:
            scheduler.install(entry)
        except (RefusedError, OSError):
            with suppress(RefusedError, OSError):
                if old and old.scheduler == scheduler.name:
                    scheduler.install(entry_of(home, old))
                else:
                    scheduler.remove(entry.id)
            raise
        write_whole(entry.script, os.fsencode(script_of(entry, variables)))
        write_whole(folder / RECORD, schedule.model_dump_json(indent=2).encode())
        if old and old.scheduler != scheduler.name:
            SCHEDULERS[old.scheduler].remove(entry.id)


def remove(home: Home, job: Path) -> bool:
    """Whether there was one. Its log is kept."""
    with _changing(home):
        old, entry_id = read(folder := folder_of(home, job)), id_of(job)
        # The record is lost with the home, and the scheduler's entry is not.
        found = [
            s for s in SCHEDULERS.values() if (old and old.scheduler == s.name) or s.holds(entry_id)
        ]
        for scheduler in found:
            scheduler.remove(entry_id)
        for name in (RECORD, SCRIPT):
            (folder / name).unlink(missing_ok=True)
    return bool(found)


@contextmanager
def _changing(home: Home) -> Iterator[None]:
    """A crontab is read and written whole, so two changes at once would lose one."""
    try:
        with FileLock(home.folder(*_FOLDER) / "lock"):
            yield
    except (RefusedError, OSError) as error:
        raise AutoagentError(f"The schedule could not be changed. {error}.") from None
