"""Where a stored run worked."""

from pathlib import Path

from autoagent.core.errors import UsageError
from autoagent.core.events import RunStarted
from autoagent.core.settings import Option


def refuse_other_workspace(started: RunStarted, named: Path | str | None) -> None:
    """A run's snapshots and history belong to the folder in which it began."""
    own = Path(started.settings.workspace)
    if not own.is_dir():
        raise UsageError(
            f"Run {started.run} worked in {own}, which is gone. If you moved that folder, move it "
            "back. Otherwise start a new run."
        )
    if named and Path(named).resolve() != own.resolve():
        raise UsageError(
            f"Run {started.run} works in {own}, not in {named}. Start a new run there, or drop ",
            Option("workspace"),
        )
