"""`batch`."""

from pathlib import Path
from typing import Annotated

import typer

from autoagent.cli import flags as f
from autoagent.cli.flags import flag


def batch(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines, CSV, or one goal a line.")
    ],
    out: Annotated[
        Path, flag("--out", metavar="DIR", help="For results.jsonl, and a folder for each job.")
    ],
    workers: Annotated[
        int | None,
        flag("--workers", metavar="N", help="Jobs at once. Default: 4, or all that a cluster can."),
    ] = None,
    scheduler: Annotated[
        str | None, flag("--scheduler", metavar="ADDRESS", help="Use this Dask cluster.")
    ] = None,
    max_total_cost: Annotated[
        float | None,
        flag("--max-total-cost", metavar="USD", help="Cap the cost of all calls on this DIR."),
    ] = None,
    max_steps: f.MaxSteps = None,
    max_cost: f.MaxCost = None,
    max_tokens: f.MaxTokens = None,
    max_minutes: f.MaxMinutes = None,
    model: f.Model = None,
    fast_model: f.FastModel = None,
    base_url: f.BaseUrl = None,
    profile: f.Profile = None,
    format: f.Format = None,
    temperature: f.Temperature = None,
    reasoning_effort: f.ReasoningEffort = None,
    max_reply_tokens: f.MaxReplyTokens = None,
    context_tokens: f.ContextTokens = None,
    allow: f.Allow = None,
    deny: f.Deny = None,
    allow_hosts: f.AllowHosts = None,
    allow_read: f.AllowRead = None,
    allow_network: f.AllowNetwork = None,
    no_sandbox: f.NoSandbox = None,
    mcp: f.Mcp = None,
    plugins: f.Plugins = None,
    json: f.Json = False,
) -> None:
    """Work on many independent goals, each as with run -c.

    Columns: goal, and optionally id, check and files. The caps of run hold for each job.
    Running it again does only what is unfinished.

    \b
    Examples:
      autoagent batch goals.txt --out done
      autoagent batch jobs.csv --out done --workers 8 --max-cost 0.5 --max-total-cost 20
      autoagent batch jobs.jsonl --out done --scheduler tcp://10.0.0.5:8786
    """
    options = dict(locals())
    from autoagent.cli.batch_progress import drive

    drive(options)
