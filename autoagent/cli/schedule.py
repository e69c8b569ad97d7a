"""`schedule` and `jobs`."""

from typing import Annotated

import typer

from autoagent.cli import flags as f


def schedule(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A saved job.")],
    cron: Annotated[
        str | None,
        typer.Argument(
            metavar="[CRON]", help='"MINUTE HOUR DAY MONTH WEEKDAY", or @daily.', show_default=False
        ),
    ] = None,
    values: Annotated[list[str] | None, f.flag("--set KEY=VALUE", "A parameter's value.")] = None,
    using: Annotated[
        str | None, f.flag("--using NAME", "systemd, launchd or cron. Default: one that works.")
    ] = None,
    only_print: Annotated[bool, f.flag("--print", "Only show what would be installed.")] = False,
    remove: Annotated[bool, f.flag("--remove", "Take the job's schedule away.")] = False,
    json: f.Json = False,
) -> None:
    """Have the system's own scheduler run a job, as with run -c --job.

    \b
    Examples:
      autoagent schedule weekly "30 6 * * mon"
      autoagent schedule weekly --remove
    """
    from autoagent.cli.scheduling import add, take_away
    from autoagent.core.errors import UsageError

    if remove and (cron or values or using or only_print):
        raise UsageError("--remove takes only the job's name.")
    if remove:
        take_away(name, as_lines=json)
    elif cron is None:
        raise UsageError(f'Say when, as in: schedule {name} "30 6 * * mon". Or give --remove.')
    else:
        add(name, cron, values or [], using, only_print=only_print, as_lines=json)


def jobs(json: f.Json = False) -> None:
    """List this folder's jobs, with their schedules and how their last runs ended."""
    from autoagent.cli.job_list import list_jobs

    list_jobs(as_lines=json)
