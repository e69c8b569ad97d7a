"""Handing a copy's work to the user: merged into their folder, or as a branch."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Applied, Applying
from autoagent.core.home import Home
from autoagent.core.records import FileChange, Outcome
from autoagent.core.services import Services
from autoagent.core.spelling import twins
from autoagent.core.text import one_line
from autoagent.engine.recorder import Recorder
from autoagent.journal.heartbeat import heartbeat
from autoagent.journal.runs import only_writer
from autoagent.runs.handover import Handover
from autoagent.runs.ledger import Ledger
from autoagent.runs.to_branch import to_branch
from autoagent.runs.to_folder import to_folder
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Copy
from autoagent.workplace.folder_merge import FolderMerge
from autoagent.workplace.merge import is_same
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError, repository_of

NOT_DELIVERED = "Hand the work over. It waits for `autoagent apply`."


def deliver(recorder: Recorder, users: Services, only: Sequence[str] = ()) -> Applied:
    """Returns the event that the caller must record. No code may be at work in the copy."""
    folder = recorder.journal.folder
    with only_writer(folder), heartbeat(folder):
        settle_interrupted(recorder, users.get(Home))
        handover = Handover(recorder, users)
        try:
            if recorder.state.started.settings.branch:
                to_branch(handover)
            else:
                to_folder(handover, only)
        except (GitError, OSError) as error:
            raise AutoagentError(
                f"The work could not be handed over: {one_line(str(error), 400).rstrip('.')}. "
                f"It waits for `autoagent apply {folder.name}`, and `diff` gives it as a patch."
            ) from error
    return handover.as_event(is_whole=not only)


def settle_interrupted(recorder: Recorder, home: Home) -> None:
    """Record how far an application had got when it was killed."""
    last = recorder.journal.last(Applying, Applied)
    if not isinstance(last, Applying):
        return
    ledger, settings = Ledger(recorder.journal), recorder.state.started.settings
    copied = ledger.delivery.copies[last.copy_name]
    copy = Copy(recorder.journal.folder, Path(settings.workspace), copied)
    merge = FolderMerge(Snapshots(settings, home), copy.relocation)
    planned = {c.path: c for event in ledger.interrupted for c in event.changes}
    files = [c for c in planned.values() if not git_state.is_git_state(c.path)]
    merge.clear_drafts(change.path for change in files)
    merge.twins = twins(Path(settings.workspace, unescape_name(c.path)) for c in files)
    done = [change for change in files if _has_arrived(merge, change)]
    moves = git_state.net_moves(planned.values())
    if moves and (users := repository_of(copy.workspace)):
        with suppress(GitError):
            now = git_state.read_state(users)
            done += git_state.as_changes({n: m for n, m in moves.items() if now.get(n) == m[1]})
    both = {path for event in ledger.interrupted for path in event.merged}
    merged = tuple(change.path for change in done if change.path in both)
    recorder.record(
        Applied(
            in_attempt=copied.in_attempt, copy_name=copied.name, changes=tuple(done), merged=merged
        )
    )


def _has_arrived(merge: FolderMerge, change: FileChange) -> bool:
    if is_same(merge.look(change.path, like=change.after), change.after):
        return True
    # The user may have edited the file since, and then a merge has nothing to add.
    is_edit = all(state and state.kind == "file" for state in (change.before, change.after))
    again = merge.plan([change]).changes if is_edit else []
    return bool(again) and all(is_same(each.before, each.after) for each in again)


def after_delivery(outcome: Outcome, applied: Applied, earlier: Collection[str] = ()) -> Outcome:
    doubts = tuple(dict.fromkeys((*outcome.doubts, *applied.doubts)))
    problems = [text for _, text in applied.problems or ()]
    return with_problems(outcome.model_copy(update={"doubts": doubts}), problems, earlier)


def with_problems(outcome: Outcome, now: Collection[str], earlier: Collection[str] = ()) -> Outcome:
    """Work that has not reached the user is not done. What `earlier` said of that is replaced."""
    if outcome.status not in ("completed", "partial"):
        return outcome
    unmet = (*(text for text in outcome.unmet if text not in (*earlier, NOT_DELIVERED)), *now)
    verified = bool(outcome.proof) and not (unmet or outcome.doubts)
    status = outcome.status if unmet == outcome.unmet else "partial" if unmet else "completed"
    return outcome.model_copy(update={"status": status, "unmet": unmet, "verified": verified})
