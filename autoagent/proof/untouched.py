"""Files from before the run that it passes off as its own work."""

import os
from contextlib import suppress

from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.events import CLOCK_SLACK, CallFinished
from autoagent.core.filenames import file_names
from autoagent.journal.runs import folders_in
from autoagent.journal.store import Journal
from autoagent.proof.asked_files import asked_files, may_mean, request_text, shortfalls
from autoagent.proof.evidence import Evidence
from autoagent.proof.goal_words import MAX_NAMES, is_said_of

MAX_EARLIER_RUNS = 20


def untouched_files(evidence: Evidence, answer: str) -> list[str]:
    asked, lacking = asked_files(evidence), {each.name for each in shortfalls(evidence)}
    told = file_names(answer, strict=True)[:MAX_NAMES]
    goals = request_text(evidence)
    in_goals = file_names(goals, strict=True)
    found, of_earlier_run = [], []
    for name in dict.fromkeys([*asked, *told]):
        if name in lacking or not _is_untouched(evidence, name):
            continue
        is_read = name in evidence.run.state.seen or any(
            name in c.text for c in evidence.calls if c.started.executes
        )
        # A file that was read, in a run that wrote others, may be an input after all.
        if name in asked and not (is_read and evidence.has_worked):
            found.append(name)
        elif name in asked or (
            not is_said_of(name, answer, "left_alone")
            and (
                is_said_of(name, answer, "wrote")
                or is_said_of(name, goals, "updates")
                or (name in in_goals and not is_read)
            )
        ):
            of_earlier_run.append(name)
    return [*found, *_made_by_earlier_runs(evidence, of_earlier_run)]


def _is_untouched(evidence: Evidence, name: str) -> bool:
    """To write the same content again is no change, but it shows in the file's time."""
    if any(may_mean(name, path) for path in evidence.run.state.changes):
        return False
    writes = (
        c.started for c in evidence.calls if c.result.status == "ok" and not c.started.executes
    )
    if any(call.tracked and may_mean(name, str(call.args.get("file"))) for call in writes):
        return False
    with suppress(CommandError, OSError):
        path = evidence.workspace.resolve(name)
        return path.is_file() and os.stat(path).st_mtime < evidence.request.began - CLOCK_SLACK
    return False


def _made_by_earlier_runs(evidence: Evidence, names: list[str]) -> list[str]:
    """Those that are still as one of the workspace's latest runs left them."""
    if not names:
        return []
    own, present = evidence.run.recorder.journal.folder, evidence.run.workplace.tracker.present()
    written = set()
    for folder in sorted(set(folders_in(own.parent)) - {own})[-MAX_EARLIER_RUNS:]:
        with suppress(AutoagentError), Journal(folder) as journal:
            changes = (change for call in journal.find(CallFinished) for change in call.changes)
            written |= {(c.path, c.after.digest) for c in changes if c.after and c.path in names}
    return [name for name in names if name in present and (name, present[name].digest) in written]
