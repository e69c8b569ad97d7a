"""Merging a copy's files and commits into the user's folder."""

from collections.abc import Sequence

from autoagent.config.saves import blob_ids
from autoagent.core.decoding import unescape_name
from autoagent.core.records import FileChange
from autoagent.runs import partial_undo
from autoagent.runs.handover import Handover
from autoagent.runs.ledger import Entry
from autoagent.runs.selection import is_within
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.folder_merge import SAVED, by_path, unit_of
from autoagent.workplace.merge import MAX_BYTES
from autoagent.workspace.hard_links import split_notice

_TRIES = 3


def to_folder(handover: Handover, only: Sequence[str]) -> None:
    ledger, copy, snapshots = handover.ledger, handover.copy, handover.users.get(Snapshots)
    entries, own = _worth_giving(ledger.waiting()), set(ledger.in_copy(copy.event))
    changes = [entry.change for entry in entries]
    if only:
        changes = partial_undo.choose(changes, only, snapshots)
    paths = {change.path for change in changes}
    handover.retried = sorted({e.change.path for e in entries if e not in own} & paths)
    for unit in set(map(unit_of, paths)) & handover.conflicts:
        handover.conflicts.remove(unit)
        del handover.problems[unit]
    is_open = bool(ledger.delivery.copy)
    used_git = copy.event.has_git and bool(copy.event.depth or any(e.is_own_git for e in own))
    stashed = (
        _spare_stashed_drafts(handover, changes) if used_git and is_open and copy.exists else set()
    )
    left = _merge(handover, [change for change in changes if change.path not in stashed])

    # What only the check wrote, such as its coverage, is no work of the run's.
    work = {unit_of(e.change.path) for e in entries if e.position not in ledger.by_check}
    conflicts, droppings = left.keys() & work, left.keys() - work
    handover.changes += [_left_alone(p) for p in paths if unit_of(p) in droppings]
    for unit in conflicts:
        handover.conflicts.add(unit)
        handover.problems[unit] = (
            f"Merge by hand, as you changed it too: {unit}"
            if left[unit] == SAVED
            else f"Mend this, and then `apply`: {unit} could not be written. {left[unit]}."
        )
    handover.keep([change for change in changes if unit_of(change.path) in conflicts])
    if only or not (used_git and is_open):
        return
    if copy.exists:
        in_the_way = {*handover.conflicts, *stashed}
        handover.move_refs(lambda why: handover.refs.for_checkout(in_the_way, why_not=why))
    else:
        lost = (
            c
            for c in handover.recorder.state.commits.values()
            if ledger.commits.get(c.id, 0) >= min(e.position for e in own)
        )
        handover.commits = [
            c.model_copy(update={"branch": None}) for c in (lost if own else ()) if not c.repository
        ]


def _merge(handover: Handover, changes: Sequence[FileChange]) -> dict[str, str]:
    """Returns what was left as the user has it, each with the reason."""
    left: dict[str, str] = {}
    for tries_left in reversed(range(_TRIES)):
        plan = handover.merge.plan(changes)
        handover.intend(plan.changes, plan.merged)
        failed = handover.merge.write(plan.changes)
        handover.changes += [change for change in plan.changes if change.path not in failed]
        handover.merged += [path for path in plan.merged if path not in failed]
        again = {path for path, why in failed.items() if why == SAVED and tries_left}
        left |= dict.fromkeys(plan.conflicts, SAVED)
        left |= {unit_of(path): why for path, why in failed.items() if path not in again}
        if not (changes := [change for change in changes if change.path in again]):
            break
    if handover.merge.split:
        handover.recorder.tell_user(split_notice(handover.merge.split))
    return left


def _spare_stashed_drafts(handover: Handover, changes: Sequence[FileChange]) -> set[str]:
    """A run that ends between `git stash` and its `pop` did not mean to discard the user's work."""
    snapshots, stashed = handover.users.get(Snapshots), handover.refs.stashed()
    drafts = handover.recorder.state.drafts
    spared = {
        p: chain[-1]
        for p, chain in by_path(changes).items()
        if p in drafts and unescape_name(p) in stashed
    }
    for path, change in spared.items():
        handover.changes.append(_left_alone(path))
        data = snapshots.content(change.after, MAX_BYTES)
        if change.after and (data is None or stashed[unescape_name(path)] not in blob_ids(data)):
            handover.problems[path] = (
                f"Merge by hand, as the run had stashed your work in it: {path}"
            )
    handover.keep(
        [
            change
            for change in changes
            if change.path in spared and is_within(change.path, handover.problems)
        ]
    )
    return set(spared)


def _left_alone(path: str) -> FileChange:
    """It counts as handed over, and there is nothing for undo to take back."""
    return FileChange(path=path, before=None, after=None)


def _worth_giving(entries: list[Entry]) -> list[Entry]:
    """Git rewrites an inner repository's index at a mere `status`."""
    inner = {e: unit_of(e.change.path) for e in entries if ".git/" in e.change.path}
    used = {unit for entry, unit in inner.items() if not entry.change.path.endswith("/index")}
    return [entry for entry in entries if entry not in inner or inner[entry] in used]
