"""What `jobs` shows."""

import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from autoagent.cli.output import print_json, program
from autoagent.config.acceptance import JOB_SCRIPT, JOBS
from autoagent.config.sources import home_of, load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.core.text import count_of, one_line
from autoagent.jobs.job import job_folders, load_job
from autoagent.jobs.settings_ahead import trusted_settings
from autoagent.jobs.state import JobState
from autoagent.schedules.schedule import LOG, SCHEDULERS, all_schedules, folder_of, id_of, read
from autoagent.schedules.times import Times, local
from autoagent.ui.screen import Screen

WHEN = "%a %Y-%m-%d %H:%M %Z"


def list_jobs(*, as_lines: bool) -> None:
    environment, screen = load_environment(Screen(sys.stderr).line), Screen()
    home = home_of(environment)
    # A schedule outlives its job's folder, and goes on firing.
    scheduled = [each.job for each in all_schedules(home)]
    here = [job for job in scheduled if job.parent == Path.cwd() / JOBS]
    folders = sorted({*job_folders(), *here})
    for about in (_about(home, folder, environment, time.time()) for folder in folders):
        if as_lines:
            print_json(about)
        else:
            _show(screen, about)
    if not (folders or as_lines):
        screen.line(f"There is no job in this folder. To make one: {program()} save NAME")
    for job in () if as_lines else sorted(set(scheduled) - set(here)):
        screen.line((f"Scheduled elsewhere: {job}", "dim"))


def _about(home: Home, folder: Path, environment: Environment, now: float) -> dict[str, Any]:
    state, problem = JobState(home, folder), None
    try:
        trusted_settings(load_job(folder), environment, None)
    except UsageError as error:
        problem = error.for_terminal()
    last = next(reversed(state.runs()), None)
    about: dict[str, Any] = {
        "type": "job",
        "name": folder.name,
        "folder": str(folder),
        "has_script": (folder / JOB_SCRIPT).exists(),
        "problem": problem,
        "running": state.is_running,
        "last": last and last.model_dump() | {"time": _iso(local(last.time))},
        "schedule": None,
    }
    if schedule := read(own := folder_of(home, folder)):
        about["schedule"] = {
            "cron": schedule.cron,
            "scheduler": schedule.scheduler,
            "set": schedule.values,
            "active": SCHEDULERS[schedule.scheduler].holds(id_of(folder)),
            "next": _iso(next(iter(Times(schedule.cron).after(now, 1)), None)),
            "missed": _iso(schedule.missed(last.time if last else 0, now)),
            "log": str(own / LOG),
        }
    return about


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None


def _when(iso: str) -> str:
    return local(datetime.fromisoformat(iso).timestamp()).strftime(WHEN)


def _show(screen: Screen, about: dict[str, Any]) -> None:
    def line(text: str, style: str = "") -> None:
        screen.line((text, style), margin="  ")

    way = "replays" if about["has_script"] else "by the model"
    screen.line((about["name"], "bold"), (f"  {way}" if not about["problem"] else "", "dim"))
    if about["problem"]:
        line(about["problem"], "red")
    if about["running"]:
        line("Running now.")
    elif last := about["last"]:
        status = last["status"].replace("_", " ") if last["run"] else "could not start"
        status += f", with {count_of(last['doubts'], 'doubt')}" if last["doubts"] else ""
        run = f" ({'replay' if last['replayed'] else 'run'} {last['run']})" if last["run"] else ""
        style = "red" if last["status"] != "completed" else "yellow" if last["doubts"] else "green"
        line(f"Last: {status}, {_when(last['time'])}{run}", style)
        if last["reason"] and last["reason"] != about["problem"]:
            line(one_line(last["reason"], 300), "dim")
    else:
        line("It has not run on this machine.", "dim")
    if not (schedule := about["schedule"]):
        return
    said = f'Schedule: "{schedule["cron"]}", by {schedule["scheduler"]}'
    if schedule["active"]:
        line(f"{said}. Next: {_when(schedule['next'])}")
    else:
        line(f"{said}, which is not running it. Schedule it again.", "red")
    if schedule["missed"]:
        line(f"Missed: it was due {_when(schedule['missed'])}, and did not start.", "red")
    if Path(schedule["log"]).exists():
        line(f"Log: {schedule['log']}", "dim")
