"""`report` and `export`: a run as one file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from autoagent.cli import flags as f
from autoagent.cli.flags import flag

if TYPE_CHECKING:
    from autoagent.core.environment import Environment
    from autoagent.journal.store import Journal
    from autoagent.snapshots.store import Snapshots


def report(
    output: Annotated[Path, flag("-o --output FILE", "The page to write.")],
    run: f.Run = None,
    work_only: Annotated[
        bool,
        flag("--work-only", "Only the answer, the deliverables and their sources, to send on."),
    ] = False,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
) -> None:
    """Write a run as one self-contained HTML page.

    \b
    Example:
      autoagent report -o run.html
    """
    from autoagent.journal.runs import is_running
    from autoagent.ui.report import render_report

    def page(journal: "Journal", snapshots: "Snapshots", environment: "Environment") -> str:
        history = ((event, stands) for _, event, stands in journal.history())
        running = is_running(journal.folder)
        return render_report(
            history, snapshots.read, environment, is_running=running, work_only=work_only
        )

    _write("report", page, output, run, workspace)


def export(
    output: Annotated[Path, flag("-o --output FILE", "The file to write.")],
    run: f.Run = None,
    atif: Annotated[bool, flag("--atif", "As an ATIF trajectory, which Harbor reads.")] = False,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
) -> None:
    """Write a run in a format that other tools read.

    \b
    Example:
      autoagent export --atif -o trajectory.json
    """
    import json

    from autoagent.core.errors import UsageError
    from autoagent.core.secrets import in_texts
    from autoagent.core.text import encodable
    from autoagent.ui.atif import trajectory_of

    def trajectory(journal: "Journal", _: "Snapshots", environment: "Environment") -> str:
        data = trajectory_of((event, stands) for _, event, stands in journal.history())
        return encodable(json.dumps(in_texts(data, environment.redact), ensure_ascii=False)) + "\n"

    if not atif:
        raise UsageError("Name the format. So far there is one: --atif.")
    _write("trajectory", trajectory, output, run, workspace)


def _write(
    what: str,
    make: Callable[["Journal", "Snapshots", "Environment"], str],
    output: Path,
    run: str | None,
    workspace: Path,
) -> None:
    from autoagent.config.sources import home_of, load_environment
    from autoagent.core.errors import AutoagentError, UsageError
    from autoagent.core.events import RunStarted
    from autoagent.core.text import size_text
    from autoagent.journal.runs import find_run
    from autoagent.journal.store import Journal
    from autoagent.snapshots.store import Snapshots
    from autoagent.ui.screen import Screen
    from autoagent.workspace.paths import Workspace

    environment = load_environment()
    home = home_of(environment)
    folder = find_run(home, run, workspace.resolve())
    with Journal(folder) as journal:
        if (started := journal.last(RunStarted)) is None:
            raise AutoagentError(f"Run {folder.name} has not begun.")
        Workspace(started.settings, environment)  # It learns the secrets of its `.env` files.
        data = make(journal, Snapshots(started.settings, home), environment).encode()
    try:
        output.write_bytes(data)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}. Change -o.") from error
    Screen().line(f"Wrote the {what} of run {folder.name} to {output} ({size_text(len(data))}).")
