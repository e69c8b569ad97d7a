"""`report`."""

from pathlib import Path
from typing import Annotated

from autoagent.cli import flags as f
from autoagent.cli.flags import flag


def report(
    output: Annotated[Path, flag("-o --output FILE", "The page to write.")],
    run: f.Run = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
) -> None:
    """Write a run as one self-contained HTML page.

    \b
    Example:
      autoagent report -o run.html
    """
    from autoagent.config.sources import home_of, load_environment
    from autoagent.core.errors import AutoagentError, UsageError
    from autoagent.core.events import RunStarted
    from autoagent.core.text import size_text
    from autoagent.journal.runs import find_run, is_running
    from autoagent.journal.store import Journal
    from autoagent.snapshots.store import Snapshots
    from autoagent.ui.report import render_report
    from autoagent.ui.screen import Screen
    from autoagent.workspace.paths import Workspace

    environment = load_environment()
    home = home_of(environment)
    folder = find_run(home, run, workspace.resolve())
    with Journal(folder) as journal:
        if (started := journal.last(RunStarted)) is None:
            raise AutoagentError(f"Run {folder.name} has not begun.")
        Workspace(started.settings, environment)  # It learns the secrets of its `.env` files.
        history = ((event, stands) for _, event, stands in journal.history())
        read = Snapshots(started.settings, home).read
        page = render_report(history, read, environment, is_running=is_running(folder)).encode()
    try:
        output.write_bytes(page)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}. Change -o.") from error
    Screen().line(f"Wrote the report of run {folder.name} to {output} ({size_text(len(page))}).")
