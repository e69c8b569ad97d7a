"""Putting the workspace back. Each move is atomic, so an interrupted undo can be run again."""

import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange, FileState
from autoagent.core.text import listed
from autoagent.snapshots import metadata
from autoagent.snapshots.folder_modes import FolderModes
from autoagent.snapshots.linked import rejoin
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.repositories import (
    keep_whole,
    move_back,
    moves_to_undo,
    with_pruned,
    with_refreshes,
)
from autoagent.snapshots.rescue import Rescue
from autoagent.snapshots.scan import same, time_in
from autoagent.snapshots.store import Snapshots
from autoagent.snapshots.undo_plan import PathUndo, is_leftover, is_special, plan
from autoagent.workspace.disk import copied_into, has_writer, parent_of, take_attributes, take_owner
from autoagent.workspace.git_state import is_git_state

_MOST_ALIKE = 100
# Always the same name, so that a second try uses up what the first left behind.
_DRAFT = ".autoagent-undo.tmp"
_NAMES_IN_ERROR = 10
MAX_OLDER_BYTES = 100_000_000


class EditedError(AutoagentError):
    def __init__(self, paths: list[str]) -> None:
        self.names = listed(paths, _NAMES_IN_ERROR)
        super().__init__(
            f"Nothing was undone, as these were edited outside the run: {self.names}. "
            "Add --force to undo all the same; a copy of your versions is kept."
        )


@dataclass
class Restored:
    """Workspace-relative paths, by what became of them."""

    put_back: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    rescued: list[str] = field(default_factory=list)
    """A copy is in the rescue folder."""
    not_restored: list[str] = field(default_factory=list)
    """The snapshots do not hold their old content, so they were left as they are."""
    in_snapshots: list[str] = field(default_factory=list)
    """Older versions were too large to copy, and stay in the snapshots for `recover`."""


def restore(
    snapshots: Snapshots,
    changes: Sequence[FileChange],
    *,
    force: bool,
    rescue: Path,
    pruned: Sequence[FileChange] = (),
    later: Sequence[FileChange] = (),
    begin: Callable[[], None] = lambda: None,
    keeps_writers: bool = False,
) -> Restored:
    """Revert `changes`, given oldest first. The user's later edits stop it, unless `force`.

    `pruned` are git objects that have gone. `later` are changes to leave, with a copy of what
    they replaced. `begin` is called just before the first file is touched. With `keeps_writers`,
    a file that a program is writing is put back in place, so that its later writes are not lost.
    """
    git_moves = moves_to_undo(snapshots.root, changes, force=force)
    changes = [change for change in changes if not is_git_state(change.path)]
    try:
        with closing(FolderModes(snapshots.root, snapshots.folder / "opened.json")) as folders:
            undo = _Undo(snapshots, folders, rescue, keeps_writers)
            changes = changes if force else with_refreshes(snapshots, changes)
            steps = plan(snapshots, with_pruned(changes, pruned), folders)
            steps = keep_whole(snapshots.root, steps, folders)
            for change in later:
                path = snapshots.root / unescape_name(change.path)
                older = [change.before] if change.before else []
                steps.append(PathUndo(path, None, None, between=older, done=True))
            restored = undo.run(steps, force, begin)
        gone = {f".git/{name}" for name, (_, new) in git_moves.items() if not new}
        for name in move_back(snapshots.root, git_moves):
            (restored.removed if name in gone else restored.put_back).append(name)
        return restored
    except OSError as error:
        raise AutoagentError(
            f"Undo stopped at {escape_name(str(error.filename or snapshots.root))}: "
            f"{error.strerror or error}. Mend that and run it again; it goes on from there."
        ) from error


class _Undo:
    def __init__(
        self, snapshots: Snapshots, folders: FolderModes, rescue: Path, keeps_writers: bool
    ) -> None:
        self._snapshots, self._keeps_writers = snapshots, keeps_writers
        self._folders = folders
        self._rescue = Rescue(snapshots.root, rescue, snapshots.blobs)
        self._result = Restored()
        self._set_aside: dict[str, list[Path]] = {}
        """The run's new files, by content. One that was only moved still has its attributes."""

    def run(self, everything: list[PathUndo], force: bool, begin: Callable[[], None]) -> Restored:
        lost = [step for step in everything if step.lost]
        steps = [step for step in everything if not (step.lost or step.done)]
        edited = [step for step in steps if step.edited or step.overwritten]
        if edited and not force:
            raise EditedError([self._name(step.path) for step in edited])
        begin()
        moved = {step.moved_to for step in steps}
        for step in steps:
            if step.edited and step.is_folder and not step.wants_folder:
                self._clear(step)  # With the user's files, before the run's are taken out of it.
        for step in reversed(steps):
            if step.path not in moved:
                self._clear(step)
        self._rescue_older(everything)
        for step in steps:
            if step.wanted:
                self._put_back(step, step.wanted)
        # Also those that are done: a first try may have been killed here.
        linked = {self._name(s.path): s.wanted for s in everything if s.wanted and s.wanted.links}
        rejoin(self._snapshots.root, linked)
        for step in reversed(steps):
            if step.wanted is None:
                self._finish_removal(step)
        self._result.not_restored = [self._name(step.path) for step in lost]
        self._result.removed.reverse()
        self._result.rescued = sorted(self._rescue.names, key=lambda n: (is_clutter(n), n))
        return self._result

    def _name(self, path: Path) -> str:
        return escape_name(path.relative_to(self._snapshots.root).as_posix())

    def _rescue_older(self, steps: list[PathUndo]) -> None:
        """A save during a command looks like that command's work, so every version is kept."""
        for step in steps:
            self._rescue.write(step.path, step.overwritten)
        versions = {
            (state.size, step.path, state.digest): state
            for step in steps
            for state in step.between
            if state.kept and state not in step.overwritten and not same(state, step.left)
        }
        room = min(MAX_OLDER_BYTES, self._snapshots.blobs.spare_bytes() // 2)
        for (size, path, _), state in sorted(versions.items()):
            if (room := room - size) >= 0:
                self._rescue.write(path, [state])
            elif (name := self._name(path)) not in self._result.in_snapshots:
                self._result.in_snapshots.append(name)

    def _clear(self, step: PathUndo) -> None:
        """Set aside what is new, and what a rename could not replace."""
        found = self._folders.look(step.path)
        if found is None or step.has_content:
            return
        if is_special(found):
            step.path.unlink()
        elif not stat.S_ISDIR(found.st_mode):
            if step.wanted and not step.wants_folder:
                self._rescue.copy(step.path)
            elif step.left and step.left.kept and step.left.links:
                # If it were moved, it would stay a name of the user's file.
                self._rescue.copy(step.path)
                step.path.unlink()
            else:
                kept = self._rescue.move(step.path)
                if step.left:
                    self._set_aside.setdefault(step.left.digest, []).append(kept)
        elif step.whole or (step.edited and not step.wants_folder):
            self._rescue.move(step.path)
        elif not step.wants_folder:
            self._remove_folder(step.path)

    def _remove_folder(self, folder: Path) -> None:
        """Remove a folder, unless the user's own files are in it."""
        inside = self._folders.entries(folder)
        if self._folders.enter(folder) and all(is_leftover(*entry) for entry in inside.items()):
            for path in inside:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            folder.rmdir()

    def _finish_removal(self, step: PathUndo) -> None:
        self._remove_folder(step.path)  # It may have held a file that has since moved back.
        if self._folders.look(step.path) is None:
            self._result.removed.append(self._name(step.path))

    def _put_back(self, step: PathUndo, state: FileState) -> None:
        path = step.path
        if not self._folders.enter(path.parent):
            raise OSError(0, "The folder above it is no longer a folder", str(path))
        if step.has_content and metadata.differs(state, step.left):
            self._put_back_metadata(path, state, step.left)
        if state.kind == "folder":
            if not self._folders.enter(path):
                path.mkdir()
                self._put_back_metadata(path, state, None)
            self._folders.set_mode(path, state.mode)
        elif step.has_content:
            path.chmod(state.mode)
        elif step.moved_to:
            step.moved_to.chmod(state.mode)
            step.moved_to.replace(path)
        else:
            self._write(path, state, step.left)
        self._result.put_back.append(self._name(path))

    def _put_back_metadata(self, path: Path, state: FileState, left: FileState | None) -> None:
        with suppress(PermissionError), ExitStack() as closing_file:
            file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            closing_file.callback(os.close, file)
            metadata.put_back(file, self._snapshots.blobs, state, left, path if left else None)

    def _source_of(self, path: Path, state: FileState) -> Path:
        """The file whose attributes belong at the path."""
        alike = [] if os.path.lexists(path) else self._set_aside.get(state.digest, [])
        if len(alike) > 1:
            alike = [] if len(alike) > _MOST_ALIKE else [p for p in alike if p.name == path.name]
        return alike[0] if len(alike) == 1 else path

    def _wrote_into(self, path: Path, draft: BinaryIO) -> bool:
        if not self._keeps_writers:
            return False
        with parent_of(self._snapshots.root, path) as folder:
            return has_writer(path.name, folder) and copied_into(path.name, folder, draft)

    def _write(self, path: Path, state: FileState, left: FileState | None) -> None:
        draft = path.with_name(_DRAFT)
        draft.unlink(missing_ok=True)
        try:
            if state.kind == "link":
                draft.symlink_to(unescape_name(state.digest))
            else:
                with draft.open("x+b") as file:
                    os.fchmod(file.fileno(), 0o600)
                    take_owner(file.fileno(), path)
                    take_attributes(file.fileno(), self._source_of(path, state))
                    file.writelines(self._snapshots.blobs.parts(state.digest))
                    file.flush()
                    there = path if os.path.lexists(path) else None
                    metadata.put_back(file.fileno(), self._snapshots.blobs, state, left, there)
                    target = path if self._wrote_into(path, file) else draft
                target.chmod(state.mode)
                if (modified := time_in(state.digest)) is not None:  # It is known by that.
                    os.utime(target, ns=(modified, modified))
                if target == path:
                    return
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
