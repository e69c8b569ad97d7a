"""Working out what an undo must do to each path, before anything is touched."""

import hashlib
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange, FileState
from autoagent.core.spelling import twins
from autoagent.snapshots import metadata
from autoagent.snapshots.blobs import open_unfollowed
from autoagent.snapshots.folder_modes import FolderModes
from autoagent.snapshots.scan import same, time_in
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.disk import CACHE_FOLDERS

_PLAIN_FOLDER = FileState(kind="folder", mode=0o755)


@dataclass
class PathUndo:
    """One path's way back."""

    path: Path
    wanted: FileState | None
    left: FileState | None
    """As the run left it."""
    overwritten: list[FileState | None] = field(default_factory=list)
    """What the user made of it between two of the run's changes."""
    between: list[FileState] = field(default_factory=list)
    """What it held after each of the run's changes but the last. The user may have saved these."""
    found: os.stat_result | None = None
    has_content: bool = False
    """What is there differs from `wanted` in its mode and attributes at most."""
    done: bool = False
    """It is as it should be already."""
    edited: bool = False
    """What is there is the user's work."""
    lost: bool = False
    """The snapshots do not hold what is wanted."""
    moved_to: Path | None = None
    """Where the run moved a file that the snapshots do not hold."""
    whole: bool = False
    """A folder that goes with all that is in it."""

    @property
    def is_folder(self) -> bool:
        return self.found is not None and stat.S_ISDIR(self.found.st_mode)

    @property
    def wants_folder(self) -> bool:
        return self.wanted is not None and self.wanted.kind == "folder"


def plan(
    snapshots: Snapshots, changes: Sequence[FileChange], folders: FolderModes
) -> list[PathUndo]:
    """Each path that the run changed, parents first."""
    undos = _net_changes(snapshots.root, changes)
    folders.twins = twins(undos)
    _add_parents(snapshots.root, undos, folders)
    todo = []
    for path in sorted(undos):
        step = undos[path]
        step.found = folders.look(path)
        step.has_content = _has_content(path, step.found, step.wanted)
        step.done = step.has_content and _has_mode(step.found, step.wanted)
        step.edited = not step.done and (
            _is_edited(step) or _holds_work_in_the_way(step, undos, folders)
        )
        step.done = step.done and not metadata.differs(step.wanted, step.left)
        if step.wanted and step.wanted.kind == "file" and not step.has_content:
            step.lost = not snapshots.blobs.holds(step.wanted.digest)
        todo.append(step)
    _find_moves(todo)
    return todo


def _net_changes(root: Path, changes: Sequence[FileChange]) -> dict[Path, PathUndo]:
    undos: dict[Path, PathUndo] = {}
    for change in changes:
        if {"", ".", ".."} & set(change.path.split("/")):
            raise AutoagentError(f'The journal is damaged: "{change.path}" is no workspace path.')
        path = root / unescape_name(change.path)
        step = undos.setdefault(path, PathUndo(path, change.before, change.before))
        both_folders = all(s and s.kind == "folder" for s in (step.left, change.before))
        if not same(step.left, change.before) and not both_folders:
            step.overwritten.append(change.before)
        if step.left and step.left.kind == "file" and not same(step.left, step.wanted):
            step.between.append(step.left)
        step.left = change.after
    return undos


def _add_parents(root: Path, undos: dict[Path, PathUndo], folders: FolderModes) -> None:
    """Whatever comes back needs folders above it, which the user may have removed or replaced."""
    for step in [step for step in undos.values() if step.wanted]:
        for parent in step.path.parents:
            if parent == root:
                break
            above = undos.get(parent)
            if above is None:
                if not folders.enter(parent):
                    undos[parent] = PathUndo(parent, _PLAIN_FOLDER, None)
            elif above.wanted is None:
                was_folder = above.left is not None and above.left.kind == "folder"
                above.wanted = above.left if was_folder else _PLAIN_FOLDER
            elif not above.wants_folder and step.wanted:
                # The user's file, in a folder that must turn back into a file.
                step.overwritten.append(step.wanted)
                step.wanted = None


def is_in_state(path: Path, state: FileState) -> bool:
    with suppress(OSError):
        return _has_mode(found := path.lstat(), state) and _has_content(path, found, state)
    return False


def _has_content(path: Path, found: os.stat_result | None, state: FileState | None) -> bool:
    if found is None or state is None:
        return found is None and state is None
    if state.kind == "folder":
        return stat.S_ISDIR(found.st_mode)
    if state.kind == "link":
        return stat.S_ISLNK(found.st_mode) and escape_name(os.readlink(path)) == state.digest
    if not stat.S_ISREG(found.st_mode) or found.st_size != state.size:
        return False
    if (modified := time_in(state.digest)) is not None:
        return modified == found.st_mtime_ns
    with suppress(OSError), open_unfollowed(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == state.digest
    return False


def _has_mode(found: os.stat_result | None, state: FileState | None) -> bool:
    if found is None or state is None or state.kind == "link":
        return True
    return stat.S_IMODE(found.st_mode) == state.mode


def _is_edited(step: PathUndo) -> bool:
    if step.found is None or is_special(step.found):
        # Swapping a folder and a file takes two moves, and an undo may have stopped between them.
        return step.left is not None and (step.left.kind == "folder") == step.wants_folder
    if step.is_folder:
        return not (step.wants_folder or _has_content(step.path, step.found, step.left))
    return not (_has_content(step.path, step.found, step.left) and _has_mode(step.found, step.left))


def _holds_work_in_the_way(
    step: PathUndo, undos: dict[Path, PathUndo], folders: FolderModes
) -> bool:
    """Whether a folder that must give way to a file holds anything that the run did not make."""
    if not step.is_folder or step.wanted is None or step.wants_folder:
        return False
    pending = [step.path]
    while pending:
        for path, found in folders.entries(pending.pop()).items():
            if not is_leftover(path, found):
                if path not in undos:
                    return True
                pending.append(path)
    return False


def _find_moves(todo: list[PathUndo]) -> None:
    made = {
        (step.left.size, step.left.digest): step
        for step in todo
        if step.left and step.left.kind == "file" and not (step.wanted or step.edited or step.done)
    }
    for step in todo:
        if step.lost and step.wanted:
            source = made.pop((step.wanted.size, step.wanted.digest), None)
            if source and step.path not in source.path.parents:
                step.lost, step.moved_to = False, source.path


def is_special(found: os.stat_result) -> bool:
    return stat.S_IFMT(found.st_mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def is_leftover(path: Path, found: os.stat_result) -> bool:
    """A cache, pipe or socket: snapshots pass over these, and they go with their folder."""
    return is_special(found) or (stat.S_ISDIR(found.st_mode) and path.name in CACHE_FOLDERS)
