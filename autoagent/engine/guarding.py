"""Taking back a call that failed or did harm, for a model that would not notice."""

from collections.abc import Sequence

from autoagent.core.commands import Command, Output
from autoagent.core.errors import halt_on_error
from autoagent.core.events import CallStatus
from autoagent.core.home import Home
from autoagent.core.profile import Guard
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.documents.bounds import time_limit
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.engine.run import Run
from autoagent.snapshots.kept_commits import Keeper, described
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots


@time_limit(GLANCE_SECONDS)
def looked_over(
    run: Run, guard: Guard, command: Command, status: CallStatus, said: Output | str
) -> tuple[CallStatus, Output]:
    """Call it inside `tracking`, before the result is recorded."""
    output, failed = Output(said) if isinstance(said, str) else said, status != "ok"
    with halt_on_error():
        changes = run.tracker.changes(claimed=False)
    harm = None if failed else guard.harm(changes)
    if not (changes and (failed or harm)):
        return status, guard.report(command.name, output, failed, changes)
    text = harm or guard.report(command.name, output, failed, ()).text
    lost = listed(_take_back(run, changes), 5)
    return "error", Output(f"{text}\n{render('notices.taken_back', lost=lost)}")


def _take_back(run: Run, changes: Sequence[FileChange]) -> list[str]:
    # A file that the user saved meanwhile looks like the call's work, so a copy is kept.
    rescue = run.services.get(Home).folder("rescued") / f"{run.id}-step-{run.state.steps}"
    keeper = Keeper(snapshots := run.services.get(Snapshots), changes)
    with halt_on_error():
        restored = restore(snapshots, changes, force=True, rescue=rescue, begin=keeper.hold)
    if lines := list(described(keeper.settle())):
        run.recorder.tell_user("\n".join(lines))
    if restored.rescued:
        run.recorder.tell_user(f"What step {run.state.steps} had written is kept in {rescue}.")
    return restored.not_restored
