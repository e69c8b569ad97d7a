"""What a scheduler starts: the job's run, and word of it if the run cannot tell of itself."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from autoagent.config.sources import home_of, load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.core.text import clip_middle
from autoagent.jobs.job import project_of
from autoagent.jobs.state import JobRun, JobState
from autoagent.schedules.schedule import LOG, Schedule, read

MAX_LOG_BYTES = 5_000_000


def fire(folder: Path) -> int:
    """`folder` is the schedule's own. Standard output and error go to its log."""
    with suppress(OSError):
        if (log := folder / LOG).stat().st_size > MAX_LOG_BYTES:
            shutil.copy(log, log.with_suffix(".old"))
            os.truncate(log, 0)  # Not renamed, as it is open.
    print(f"\n== {time.strftime('%Y-%m-%d %H:%M:%S %Z')}", flush=True)
    if not (schedule := read(folder)):
        print(f"{folder} holds no schedule that can be read. Schedule the job again.")
        return 2
    state, began = JobState(Home(folder.parents[2]), schedule.job), time.time()
    # Skipped with no record, so that the job's last outcome is that of the run under way.
    is_busy = state.is_running
    code, errors = (1, "Error: Its previous run has not ended.\n") if is_busy else _run(schedule)
    print(f"{errors}== exit code {code}", flush=True)
    runs = [run for run in state.runs() if run.time >= began]
    has_crashed = code < 0 or "Traceback (most recent call last)" in errors
    if code == 0 or (runs and all(run.run for run in runs) and not has_crashed):
        return code
    environment = _environment(schedule)
    said = re.split(r"(?m)^Error: ", errors)[-1].strip() or f"It ended with exit code {code}."
    said = clip_middle(environment.redact(said), 1_000)
    if not (runs or is_busy):
        state.note(JobRun(time=began, status="failed", reason=said))
    outcome = "broke off" if any(run.run for run in runs) else "could not start"
    with suppress(AutoagentError):
        from autoagent.app.notify import Notifier

        notifier = Notifier(Settings(notify=_addresses(schedule, environment)), environment, print)
        notifier.send(f"Job {schedule.job.name}: {outcome}", f"{said}\nLog: {folder / LOG}")
    return code if code > 0 else 1


def _run(schedule: Schedule) -> tuple[int, str]:
    """In another process, so that something is left to tell of a crash."""
    words = [sys.executable, "-P", "-m", "autoagent", "run", "-c", f"--job={schedule.job.name}"]
    words += [f"--set={name}={value}" for name, value in schedule.values.items()]
    try:
        os.chdir(project := project_of(schedule.job))
        done = subprocess.run(words, stderr=subprocess.PIPE, env=os.environ | {"PWD": str(project)})
    except OSError as error:
        return 2, f"Error: Cannot reach {error.filename}: {error.strerror}.\n"
    return done.returncode, done.stderr.decode(errors="replace")


def _addresses(schedule: Schedule, environment: Environment) -> tuple[str, ...]:
    """Today's, if the files that name them still count. Otherwise those that they had."""
    if environment.get("AUTOAGENT_NOTIFY"):
        return ()
    with suppress(AutoagentError, OSError):
        if Path.cwd() == project_of(schedule.job):
            from autoagent.config.settings_files import file_options

            today = file_options({}, environment, only=["notify"])
            return tuple(today.get("notify", schedule.notify))
    return schedule.notify


def _environment(schedule: Schedule) -> Environment:
    with suppress(AutoagentError, OSError):
        if Path.cwd() == project_of(schedule.job):
            home_of(environment := load_environment())
            return environment
    return Environment(os.environ)


if __name__ == "__main__":
    sys.exit(fire(Path(sys.argv[1])))
