"""Undoing some of a run's files while its steps stand: which changes go, and what is recorded."""

from collections.abc import Collection, Iterable, Sequence

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import UsageError
from autoagent.core.events import CallFinished, Event, FilesUndone, Posted, Told
from autoagent.core.prompts import render
from autoagent.core.records import FileChange, FileState
from autoagent.core.text import listed
from autoagent.engine.state import RunState
from autoagent.engine.teams.board import HINT
from autoagent.engine.teams.team import USER
from autoagent.journal.store import Journal
from autoagent.runs.selection import folders_above, is_within
from autoagent.snapshots.repositories import is_git_folder
from autoagent.snapshots.store import Snapshots

_NAMES_TOLD = 20


def changes_in_force(events: Iterable[tuple[int, Event]]) -> list[tuple[int, FileChange]]:
    """Each change with its position, oldest first, but for those that a partial undo took back."""
    changes: list[tuple[int, FileChange]] = []
    for position, event in events:
        if isinstance(event, CallFinished):
            changes += [(position, change) for change in event.changes]
        elif isinstance(event, FilesUndone):
            paths = set(event.paths)
            changes = [(at, c) for at, c in changes if at < event.since or c.path not in paths]
    return changes


def standing(journal: Journal) -> list[tuple[int, Event]]:
    return [(at, event) for at, event, stands in journal.history() if stands]


def choose(
    changes: Sequence[FileChange], names: Sequence[str], snapshots: Snapshots
) -> list[FileChange]:
    """The changes within `names`, and those to the folders that must come or go with them."""
    _refuse_part_of_repository(names, snapshots)
    net, named = _net(changes), set(names)
    chosen = {path for path in net if is_within(path, named)}
    _refuse_half_a_move(net, chosen, snapshots)
    needed = {folder for path in chosen if net[path].before for folder in folders_above(path)}
    above = {folder for path in chosen for folder in folders_above(path)}
    staying = (path for path in net.keys() - chosen - above if net[path].after)
    in_use = {folder for path in staying for folder in folders_above(path)}
    for folder in sorted((above - chosen) & net.keys(), reverse=True):
        before, after = net[folder].before, net[folder].after
        if folder in needed and after and after.kind != "folder":
            raise UsageError(
                f'Nothing was undone, as the run put a file in place of the folder "{folder}". '
                f'Name "{folder}" itself.'
            )
        comes_back = folder in needed and not after
        is_left_empty = not before and _is_folder(after) and folder not in in_use
        if comes_back or is_left_empty:
            chosen.add(folder)
        elif after:
            in_use.update(folders_above(folder))
    return [change for change in changes if change.path in chosen]


def record_of(
    journal: Journal, state: RunState, paths: Collection[str], to_step: int, since: int
) -> list[Event]:
    """The events that say that `paths` are back as they were at the position `since`."""
    return _record(changes_in_force(standing(journal)), state, paths, to_step, since)


def _record(
    in_force: Sequence[tuple[int, FileChange]],
    state: RunState,
    paths: Collection[str],
    to_step: int,
    since: int,
) -> list[Event]:
    own = [(at, change) for at, change in in_force if change.path in paths]
    gone = _net(change for at, change in own if at >= since)
    if not gone:
        return []
    files = [p for p, c in gone.items() if not (_is_folder(c.before) or _is_folder(c.after))]
    names = listed(sorted({_up_to_git(path) for path in files or gone}), _NAMES_TOLD)
    event = FilesUndone(
        to_step=to_step,
        since=since,
        names=names,
        paths=tuple(sorted(gone)),
        changes=tuple(_net(c for at, c in own if at < since and c.path in gone).values()),
    )
    text = render("notices.files_undone", names=names, step=to_step)
    workers = [frame for frame in state.frames.values() if frame.id not in state.reviewers]
    events: list[Event] = [event, *(Told(frame=f.id, kind="feedback", text=text) for f in workers)]
    if any(frame.opened.kind == "member" for frame in workers):  # For those yet to start.
        events.append(Posted(author=USER, verdict=HINT, text=text, turn=len(state.board) + 1))
    return events


def outlasting(journal: Journal, since: int) -> list[Event]:
    """What to record again after a whole undo to `since`, of partial ones that went further back.

    Their files stay as they are, since an undo never brings work back.
    """
    events = standing(journal)
    further = [e for at, e in events if isinstance(e, FilesUndone) and e.since < since <= at]
    if not further:
        return []
    state, events = RunState(), [(at, event) for at, event in events if at < since]
    for _, event in events:
        state.apply(event)
    earlier = changes_in_force(events)
    again: list[Event] = []
    for each in further:
        paths = set(each.paths)
        again += _record(earlier, state, paths, each.to_step, each.since)
        earlier = [(at, c) for at, c in earlier if at < each.since or c.path not in paths]
    return again


def _refuse_part_of_repository(names: Sequence[str], snapshots: Snapshots) -> None:
    for name in names:
        for folder in reversed(list(folders_above(name))):
            if folder.split("/")[-1] == ".git" or is_git_folder(
                snapshots.root / unescape_name(folder)
            ):
                raise UsageError(
                    f'A repository is undone whole or not at all. Name "{folder}", not "{name}".'
                )


def _refuse_half_a_move(net: dict[str, FileChange], chosen: set[str], snapshots: Snapshots) -> None:
    """A large file that was only moved is in no snapshot, so it can only be moved back."""
    changed = (change for change in net.values() if change.after != change.before)
    now_at = {(c.after.size, c.after.digest): c.path for c in changed if c.after}
    for old, change in net.items():
        if change.before and change.before.kind == "file":
            new = now_at.get((change.before.size, change.before.digest), old)
            is_split = (old in chosen) != (new in chosen)
            if is_split and not snapshots.blobs.holds(change.before.digest):
                raise UsageError(
                    f'Nothing was undone, as the run moved "{old}" to "{new}", and there is no '
                    "other copy. Name both."
                )


def _net(changes: Iterable[FileChange]) -> dict[str, FileChange]:
    net: dict[str, FileChange] = {}
    for change in changes:
        before = net.get(change.path, change).before
        net[change.path] = FileChange(path=change.path, before=before, after=change.after)
    return net


def _is_folder(state: FileState | None) -> bool:
    return state is not None and state.kind == "folder"


def _up_to_git(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[: parts.index(".git") + 1]) if ".git" in parts else path
