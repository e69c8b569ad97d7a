"""`batch`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from autoagent.cli import flags as f
from autoagent.cli.detaching import need_own_process
from autoagent.cli.flags import flag
from autoagent.core.settings import SETTINGS


@f.with_settings(name for name, setting in SETTINGS.items() if setting.in_batch)
def batch(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines, CSV, or one goal a line.")
    ],
    out: Annotated[
        Path | None, flag("--out DIR", "For results.jsonl, and each job's folder or description.")
    ] = None,
    repo: Annotated[
        Path | None, flag("--repo DIR", "Each job on a copy of it, ending as branch autoagent/ID.")
    ] = None,
    job: Annotated[
        str | None, flag("--job NAME", "Run this saved job. The columns are its parameters.")
    ] = None,
    values: Annotated[
        list[str] | None, flag("--set KEY=VALUE", "With --job: for rows that give no value.")
    ] = None,
    detach: Annotated[bool, flag("--detach", "Go on in the background, once started.")] = False,
    workers: Annotated[
        int | None, flag("--workers N", "Jobs at once. Default: 4, or all that a cluster can.")
    ] = None,
    scheduler: Annotated[str | None, flag("--scheduler ADDRESS", "Use this Dask cluster.")] = None,
    max_total_cost: Annotated[
        float | None, flag("--max-total-cost USD", "Cap the cost of all calls on this DIR.")
    ] = None,
    json: f.Json = False,
    **options: Any,
) -> None:
    """Work on many independent goals, each as with run -c.

    Columns: goal, and optionally id, check and files. The caps of run hold for each job.
    Give --out, --repo or both. Running it again does only what is unfinished.

    \b
    Examples:
      autoagent batch goals.txt --out done
      autoagent batch regions.csv --job weekly --out done
      autoagent batch issues.csv --repo . --detach
      autoagent batch jobs.csv --out done --workers 8 --max-cost 0.5 --max-total-cost 20
      autoagent batch jobs.jsonl --out done --scheduler tcp://10.0.0.5:8786
    """
    need_own_process(detach)
    from autoagent.cli.batch_progress import drive

    own = {"workers": workers, "scheduler": scheduler, "max_total_cost": max_total_cost}
    drive(file, options, job, values or [], json, detach, out=out, repo=repo, **own)
