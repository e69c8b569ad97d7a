"""Putting the workspace back. Each move is atomic, so an interrupted undo can be run again."""

import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange, FileState
from autoagent.snapshots.folder_modes import FolderModes
from autoagent.snapshots.store import Snapshots
from autoagent.snapshots.undo_plan import PathUndo, is_leftover, is_special, plan

# Always the same name, so that a second try uses up what the first left behind.
_DRAFT = ".autoagent-undo.tmp"
_NAMES_IN_ERROR = 10


@dataclass
class Restored:
    """Workspace-relative paths, by what became of them."""

    put_back: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    rescued: list[str] = field(default_factory=list)
    """A copy is in the rescue folder."""
    not_restored: list[str] = field(default_factory=list)
    """The snapshots do not hold their old content, so they were left as they are."""


def restore(
    snapshots: Snapshots,
    changes: Sequence[FileChange],
    *,
    force: bool,
    rescue: Path,
    begin: Callable[[], None] = lambda: None,
) -> Restored:
    """Revert `changes`, given oldest first. The user's later edits stop it, unless `force`.

    `begin` is called just before the first file is touched.
    """
    try:
        with closing(FolderModes(snapshots.root, snapshots.folder / "opened.json")) as folders:
            undo = _Undo(snapshots, folders, rescue)
            return undo.run(plan(snapshots, changes, folders), force, begin)
    except OSError as error:
        raise AutoagentError(
            f"Undo stopped at {escape_name(str(error.filename or snapshots.root))}: "
            f"{error.strerror or error}. Mend that and run it again; it goes on from there."
        ) from error


class _Undo:
    def __init__(self, snapshots: Snapshots, folders: FolderModes, rescue: Path) -> None:
        self._snapshots = snapshots
        self._folders = folders
        self._rescue = rescue
        self._result = Restored()

    def run(self, steps: list[PathUndo], force: bool, begin: Callable[[], None]) -> Restored:
        lost = [step for step in steps if step.lost]
        steps = [step for step in steps if not step.lost]
        edited = [step for step in steps if step.edited or step.overwritten]
        if edited and not force:
            raise self._refusal([self._name(step.path) for step in edited])
        begin()
        # A new file may be all that is left of a lost one, as after `gzip`.
        keep_new_files = any(step.found is None or step.is_folder for step in lost)
        moved = {step.moved_to for step in steps}

        for step in edited:
            self._rescue_edits(step)
        for step in reversed(steps):
            if step.path not in moved:
                self._clear(step, keep_new_files)
        for step in steps:
            if step.wanted:
                self._put_back(step, step.wanted)
        for step in reversed(steps):
            if step.wanted is None:
                self._finish_removal(step)
        self._result.not_restored = [self._name(step.path) for step in lost]
        self._result.removed.reverse()
        self._result.rescued = sorted(set(self._result.rescued))
        return self._result

    def _name(self, path: Path) -> str:
        return escape_name(path.relative_to(self._snapshots.root).as_posix())

    def _refusal(self, names: list[str]) -> AutoagentError:
        more = len(names) - _NAMES_IN_ERROR
        listed = ", ".join(names[:_NAMES_IN_ERROR]) + (f" and {more:,} more" if more > 0 else "")
        return AutoagentError(
            f"Nothing was undone, as these were edited outside the run: {listed}. "
            "Add --force to undo all the same; a copy of your versions is kept."
        )

    def _rescue_edits(self, step: PathUndo) -> None:
        found = self._folders.look(step.path)
        if step.edited and found and not step.has_content and not is_special(found):
            shutil.move(step.path, self._rescue_place(step.path))
        for state in step.overwritten:
            if state and state.kind == "link":
                self._rescue_place(step.path).symlink_to(unescape_name(state.digest))
            elif state and (data := self._snapshots.read(state.digest)) is not None:
                self._rescue_place(step.path).write_bytes(data)

    def _rescue_place(self, path: Path) -> Path:
        """A free name in the rescue folder, which may hold links and earlier copies."""
        self._rescue.mkdir(mode=0o700, parents=True, exist_ok=True)
        *folders, name = path.relative_to(self._snapshots.root).parts
        place = self._rescue
        for folder in folders:
            place = _first_free(place / folder, or_folder=True)
            place.mkdir(exist_ok=True)
        self._result.rescued.append(self._name(path))
        return _first_free(place / name, or_folder=False)

    def _clear(self, step: PathUndo, keep_new_files: bool) -> None:
        """Remove what is new, and what a rename could not replace."""
        found = self._folders.look(step.path)
        if found is None or step.has_content:
            return
        if stat.S_ISDIR(found.st_mode):
            if not step.wants_folder:
                self._remove_folder(step.path)
        elif step.wanted is None or step.wants_folder:
            if keep_new_files and stat.S_ISREG(found.st_mode):
                shutil.move(step.path, self._rescue_place(step.path))
            else:
                step.path.unlink()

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
        if state.kind == "folder":
            if not self._folders.enter(path):
                path.mkdir()
            self._folders.set_mode(path, state.mode)
        elif step.has_content:
            path.chmod(state.mode)
        elif step.moved_to:
            step.moved_to.chmod(state.mode)
            step.moved_to.replace(path)
        else:
            self._write(path, state)
        self._result.put_back.append(self._name(path))

    def _write(self, path: Path, state: FileState) -> None:
        draft = path.with_name(_DRAFT)
        draft.unlink(missing_ok=True)
        try:
            if state.kind == "link":
                draft.symlink_to(unescape_name(state.digest))
            else:
                if (data := self._snapshots.read(state.digest)) is None:
                    raise OSError(0, "Its snapshot has just been deleted", str(path))
                with draft.open("xb") as file:
                    os.fchmod(file.fileno(), 0o600)
                    file.write(data)
                draft.chmod(state.mode)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _first_free(path: Path, *, or_folder: bool) -> Path:
    candidates = (path.with_name(f"{path.name}.{n}") if n else path for n in count())
    return next(
        candidate
        for candidate in candidates
        if not os.path.lexists(candidate) or (or_folder and stat.S_ISDIR(candidate.lstat().st_mode))
    )
