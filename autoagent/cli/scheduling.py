"""What `schedule` does: check the job as a run would, install it, and say what may go wrong."""

import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from autoagent.app.notify import Notifier
from autoagent.cli.job_list import WHEN
from autoagent.cli.output import print_json, program
from autoagent.cli.trust_prompt import asking_for_trust
from autoagent.config.acceptance import require_known_servers
from autoagent.config.sources import home_of, load_environment
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import Settings
from autoagent.jobs.job import Job, find_job, folder_for
from autoagent.jobs.parameters import pairs
from autoagent.jobs.settings_ahead import trusted_settings
from autoagent.schedules import reach
from autoagent.schedules import schedule as schedules
from autoagent.schedules.times import Times
from autoagent.ui.screen import Screen


def add(
    name: str,
    cron: str,
    given: Sequence[str],
    using: str | None,
    *,
    only_print: bool,
    as_lines: bool,
) -> None:
    screen, times, job = Screen(sys.stderr if as_lines else None), Times(cron), find_job(name)
    if job.project != Path.cwd():
        raise UsageError(f"Schedule it from {job.project}, whose settings its runs will have.")
    environment = load_environment(screen.line)
    home, values = home_of(environment), pairs(given)
    for secret in (key for key, value in values.items() if environment.redact(value) != value):
        raise UsageError(f'The value of "{secret}" is a secret, and a schedule keeps none.')
    job.values(values)
    when_due = reach.when_due(environment)
    _, settings = trusted_settings(job, when_due, asking_for_trust())
    require_known_servers(when_due, vars(settings), asking_for_trust())
    Notifier(settings, Environment({}), screen.line)  # It refuses an unknown address.
    scheduler, why_not = schedules.choose(times, using)
    if why_not and not only_print:
        raise UsageError(f"Nothing was scheduled. {why_not}")
    schedule = schedules.Schedule(
        job=job.folder,
        cron=times.text,
        scheduler=scheduler.name,
        values=values,
        notify=settings.notify,
    )
    entry, variables = schedules.entry_of(home, schedule), reach.kept_variables(environment)
    texts = {**scheduler.texts(entry), str(entry.script): schedules.script_of(entry, variables)}
    if not only_print:
        schedules.install(home, schedule, variables)
    warnings = [*filter(None, [why_not or scheduler.caveat()])]
    warnings += _out_of_reach(job, settings, environment, when_due, home.root)
    due, log = times.after(time.time(), 3), entry.script.with_name(schedules.LOG)
    if as_lines:
        about = {"job": job.name, "cron": times.text, "scheduler": scheduler.name}
        state = {"installed": not only_print, "next": [each.isoformat() for each in due]}
        details = {"files": texts, "log": str(log), "warnings": warnings}
        return print_json({"type": "schedule", **about, **state, **details})
    for place, text in texts.items() if only_print else ():
        print(f"# {place}\n{text}")  # Not wrapped, so that it can be copied.
    screen.line(f"{scheduler.name} {'would' if only_print else 'will'} run {job.name} next at:")
    for moment in due:
        screen.line(moment.strftime(WHEN), margin="  ")
    for warning in warnings:
        screen.line((warning, "yellow"))
    if not only_print:
        screen.line(
            (f"To try it now: sh {shlex.quote(str(entry.script))}; {program()} jobs", "dim")
        )
    return None


def _out_of_reach(
    job: Job, settings: Settings, here: Environment, there: Environment, home: Path
) -> Iterator[str]:
    if lost := reach.lost_variables(here, there, settings):
        yield (
            f"Only your shell has {', '.join(lost)}, and no secret is copied into a schedule. "
            f"Put what the job needs in {job.project / '.env'}, and run `{program()} trust`."
        )
    if not (settings.notify or there.get("AUTOAGENT_NOTIFY")):
        yield "Nobody will hear of a failure. To be told, put AUTOAGENT_NOTIFY in .env."
    given = map(Path, [settings.workspace, *settings.files])
    yield from reach.folder_warnings([job.project, *given, home, Path(sys.executable).parent])


def take_away(name: str, *, as_lines: bool) -> None:
    """The job itself may be gone, with its whole project: then `name` is its folder's path."""
    screen = Screen(sys.stderr if as_lines else None)
    folder = Path(name).expanduser().resolve() if os.sep in name else folder_for(name)
    removed = schedules.remove(home_of(load_environment(screen.line)), folder)
    if as_lines:
        print_json({"type": "schedule", "job": folder.name, "installed": False, "removed": removed})
    elif removed:
        screen.line(f"{folder.name} is no longer scheduled.")
    else:
        screen.line(f"{folder.name} has no schedule here. `{program()} jobs` lists them.")
