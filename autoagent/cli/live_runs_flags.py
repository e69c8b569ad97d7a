"""`tell`, `attach` and `stop`: reaching a run that is at work."""

from typing import Annotated

import typer

from autoagent.cli import flags as f
from autoagent.cli.flags import flag


def tell(
    text: Annotated[str, typer.Argument(metavar="TEXT", show_default=False)],
    run: Annotated[str | None, flag("--run RUN", "A run's id. Default: the one at work.")] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
) -> None:
    """Give a message or an answer to a run that is at work."""
    from autoagent.cli.live_runs import run_at_work, send

    send(run_at_work(run, workspace), text)


def attach(
    run: f.Run = None, workspace: f.Workspace = f.DEFAULT_WORKSPACE, json: f.Json = False
) -> None:
    """Follow a run, and type to talk to it. Ctrl-C only leaves."""
    from autoagent.cli.live_runs import follow, run_at_work

    follow(run_at_work(run, workspace), json)


def stop(run: f.Run = None, workspace: f.Workspace = f.DEFAULT_WORKSPACE) -> None:
    """Stop a run that is at work. `resume` goes on with it."""
    from autoagent.cli.live_runs import halt, run_at_work

    halt(run_at_work(run, workspace))
