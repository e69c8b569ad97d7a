"""`save`."""

from typing import Annotated

import typer

from autoagent.cli import flags as f


def save(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The job's.", show_default=False)],
    run: Annotated[str | None, f.flag("--run RUN", "Default: the workspace's newest.")] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    json: f.Json = False,
) -> None:
    """Keep a completed run as a job, which `run --job NAME` does again with no model.

    It tries the run's steps on a copy of its starting files, and says whether they can replay.
    """
    from autoagent.app.job_saving import save_run
    from autoagent.app.launch import Host
    from autoagent.cli.output import print_json, program
    from autoagent.config.sources import home_of, load_environment
    from autoagent.engine.threads import Threads
    from autoagent.jobs.job import folder_for
    from autoagent.journal.runs import find_run
    from autoagent.ui.screen import Screen

    environment, folder = load_environment(), folder_for(name)
    host = Host(environment, home_of(environment), (), lambda _: None, lambda _: False, Threads())
    saved = save_run(host, find_run(host.home, run, workspace.resolve()), folder)
    if json:
        about = {"job": name, "folder": str(folder), "can_replay": saved.can_replay}
        return print_json({"type": "saved", **about, "notes": saved.notes})
    screen = Screen()
    for note in saved.notes:
        screen.line(note)
    return screen.line("To run it: ", (f"{program()} run --job {name}", "bold"))
