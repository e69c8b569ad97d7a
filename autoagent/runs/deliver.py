"""Handing a copy's work to the user: merged into their folder, or as a branch."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autoagent.core.errors import AutoagentError
from autoagent.core.events import Applied, Applying
from autoagent.core.home import Home
from autoagent.core.records import Commit, FileChange, Outcome
from autoagent.core.services import Services
from autoagent.core.text import one_line
from autoagent.engine.recorder import Recorder
from autoagent.journal.heartbeat import heartbeat
from autoagent.journal.runs import only_writer
from autoagent.runs import partial_undo
from autoagent.runs.ledger import Entry, Ledger
from autoagent.runs.selection import is_within
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Copy, services_in
from autoagent.workplace.copy_git import commit_rest
from autoagent.workplace.folder_merge import FolderMerge, by_path, unit_of
from autoagent.workplace.merge import is_same
from autoagent.workplace.refs import RefPlan, Refs
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError, Repository, repository_of
from autoagent.workspace.ignoring import ignored_files

_NOT_MERGED = "Merge by hand, as you changed it too: "
_NOT_DELIVERED = "Hand the work over. It waits for `autoagent apply`."
_LOCK_TRIES, _LOCK_SECONDS = 5, 0.2
_SUBJECT_CHARACTERS = 72


@dataclass
class _Delivered:
    changes: list[FileChange] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    kept_in: str | None = None
    commits: list[Commit] | None = None
    branch: str | None = None


def deliver(recorder: Recorder, users: Services, only: Sequence[str] = ()) -> Applied:
    """Returns the event that the caller must record. No code may be at work in the copy."""
    folder, settings = recorder.journal.folder, recorder.state.started.settings
    with only_writer(folder), heartbeat(folder):
        settle_interrupted(recorder, users.get(Home))
        ledger, done = Ledger(recorder.journal), _Delivered()
        event = ledger.delivery.last_copy
        assert event
        copy = Copy(folder, Path(settings.workspace), event)
        has_git = event.has_git and copy.exists and ledger.delivery.copy and not only
        try:
            if settings.branch:
                _to_branch(recorder, users, ledger, copy, done)
            else:
                _to_folder(recorder, users, ledger, copy, only, done)
                if has_git and (event.depth or any(e.is_own_git for e in ledger.in_copy(event))):
                    _move_refs(recorder, copy, done)
        except (GitError, OSError) as error:
            raise AutoagentError(
                f"The run's work waits in its copy, as it could not be handed over: "
                f"{one_line(str(error), 400).rstrip('.')}. "
                f"Mend that, then: autoagent apply {folder.name}"
            ) from error
    return Applied(
        copy_name=event.name,
        changes=tuple(done.changes),
        merged=tuple(done.merged),
        conflicts=tuple(done.conflicts),
        kept_in=done.kept_in,
        commits=None if done.commits is None else tuple(done.commits),
        branch=done.branch,
        is_whole=not only,
    )


def settle_interrupted(recorder: Recorder, home: Home) -> None:
    """Record how far an application had got when it was killed."""
    last = recorder.journal.last(Applying, Applied)
    if not isinstance(last, Applying):
        return
    ledger, settings = Ledger(recorder.journal), recorder.state.started.settings
    copy = Copy(
        recorder.journal.folder, Path(settings.workspace), ledger.delivery.copies[last.copy_name]
    )
    merge = FolderMerge(Snapshots(settings, home), copy.relocation)
    planned = {c.path: c for event in ledger.interrupted for c in event.changes}
    files = [c for c in planned.values() if not git_state.is_git_state(c.path)]
    merge.clear_drafts(change.path for change in files)
    done = [c for c in files if is_same(merge.look(c.path, like=c.after), c.after)]
    if (moves := git_state.net_moves(planned.values())) and (
        users := repository_of(copy.workspace)
    ):
        with suppress(GitError):
            now = git_state.read_state(users)
            done += git_state.as_changes({n: m for n, m in moves.items() if now.get(n) == m[1]})
    both = {path for event in ledger.interrupted for path in event.merged}
    merged = tuple(change.path for change in done if change.path in both)
    recorder.record(Applied(copy_name=last.copy_name, changes=tuple(done), merged=merged))


def with_conflicts(outcome: Outcome, conflicts: Sequence[str]) -> Outcome:
    """Work that has not reached the user's file is not done."""
    own = [text for text in outcome.unmet if not text.startswith((_NOT_MERGED, _NOT_DELIVERED))]
    if outcome.status not in ("completed", "partial") or not (
        conflicts or outcome.unmet != tuple(own)
    ):
        return outcome
    unmet = (*own, *(_NOT_MERGED + path for path in conflicts))
    verified = bool(outcome.proof) and not (unmet or outcome.doubts)
    status = "partial" if unmet else "completed"
    return outcome.model_copy(update={"status": status, "unmet": unmet, "verified": verified})


def not_delivered(outcome: Outcome) -> Outcome:
    if outcome.status not in ("completed", "partial"):
        return outcome
    unmet = (*outcome.unmet, _NOT_DELIVERED)
    return outcome.model_copy(update={"status": "partial", "unmet": unmet, "verified": False})


def commit_message(recorder: Recorder) -> str:
    goal = recorder.environment.redact(recorder.state.started.settings.goals[0])
    subject = one_line(goal.partition("\n")[0].replace("\0", ""), _SUBJECT_CHARACTERS)
    return f"{subject}\n\nWhat run {recorder.journal.folder.name} left uncommitted."


def _to_folder(
    recorder: Recorder,
    users: Services,
    ledger: Ledger,
    copy: Copy,
    only: Sequence[str],
    done: _Delivered,
) -> None:
    snapshots = users.get(Snapshots)
    entries, merge = _worth_giving(ledger.waiting()), FolderMerge(snapshots, copy.relocation)
    changes = [entry.change for entry in entries]
    if only:
        changes = partial_undo.choose(changes, only, snapshots)
    plan = merge.plan(changes)
    if plan.changes:
        event = Applying(
            copy_name=copy.event.name, changes=tuple(plan.changes), merged=tuple(plan.merged)
        )
        recorder.record(event)
    failed = set(merge.write(plan.changes))
    done.changes += [change for change in plan.changes if change.path not in failed]
    done.merged += [path for path in plan.merged if path not in failed]
    # What only the check wrote, such as its coverage, is no work of the run's.
    own = {unit_of(e.change.path) for e in entries if e.position not in ledger.by_check}
    conflicts = {*plan.conflicts, *map(unit_of, failed)} & own
    earlier = (path for path in ledger.delivery.conflicts if only and not is_within(path, only))
    done.conflicts = sorted({*conflicts, *earlier})
    _keep(recorder, users, merge, [c for c in changes if is_within(c.path, conflicts)], done)


def _worth_giving(entries: list[Entry]) -> list[Entry]:
    """Git rewrites an inner repository's index at a mere `status`."""
    inner = {e: unit_of(e.change.path) for e in entries if ".git/" in e.change.path}
    used = {unit for entry, unit in inner.items() if not entry.change.path.endswith("/index")}
    return [entry for entry in entries if entry not in inner or inner[entry] in used]


def _keep(
    recorder: Recorder,
    users: Services,
    merge: FolderMerge,
    changes: Sequence[FileChange],
    done: _Delivered,
) -> None:
    """Outside the run's folder, so that deleting the run keeps them."""
    folder = users.get(Home).root / "rescued" / f"{recorder.journal.folder.name}-not-applied"
    merge.keep_versions(changes, folder)
    done.kept_in = str(folder) if changes and folder.exists() else None


def _to_branch(
    recorder: Recorder, users: Services, ledger: Ledger, copy: Copy, done: _Delivered
) -> None:
    if not copy.exists:
        raise AutoagentError(
            f"The copy of run {copy.run_folder.name} is gone. `diff` has its work."
        )
    with services_in(users, copy) as services:
        commit_rest(services.get(Sandbox), commit_message(recorder))
    _move_refs(recorder, copy, done)
    changes = [entry.change for entry in ledger.waiting() if entry.position not in ledger.by_check]
    ignored = ignored_files(copy.root, [path for path in by_path(changes) if not is_clutter(path)])
    merge = FolderMerge(users.get(Snapshots), copy.relocation)
    _keep(recorder, users, merge, [change for change in changes if change.path in ignored], done)


def _move_refs(recorder: Recorder, copy: Copy, done: _Delivered) -> None:
    if not (repository := repository_of(copy.workspace)):
        raise GitError(f"{copy.workspace} is no longer in a git repository")
    refs, branch = (
        Refs(copy, repository, copy.run_folder.name),
        recorder.state.started.settings.branch,
    )
    refs.carry_objects()
    for tries_left in reversed(range(_LOCK_TRIES)):
        why_not = "" if tries_left else "git is locked there"
        plan = (
            refs.for_branch(branch)
            if branch
            else refs.for_checkout(done.conflicts, why_not=why_not)
        )
        try:
            _move(recorder, repository, copy, plan)
            break
        except GitError:
            if not tries_left:
                raise
            time.sleep(_LOCK_SECONDS)  # An editor holds git's lock for a moment.
    for text in plan.notices:
        recorder.tell_user(text)
    done.changes += git_state.as_changes(plan.moves)
    done.commits = refs.commits(plan)
    done.branch = next(iter(plan.tips), None) if branch else None


def _move(recorder: Recorder, repository: Repository, copy: Copy, plan: RefPlan) -> None:
    if plan.moves:
        changes = tuple(git_state.as_changes(plan.moves))
        recorder.record(Applying(copy_name=copy.event.name, changes=changes))
        git_state.apply(repository, plan.moves, f"autoagent: run {copy.run_folder.name}")
