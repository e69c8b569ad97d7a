"""The folder where undo keeps all that it removes or overwrites."""

import os
import shutil
import stat
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import FileState
from autoagent.snapshots.blobs import Blobs


class Rescue:
    def __init__(self, root: Path, folder: Path, blobs: Blobs) -> None:
        self._root, self._folder, self._blobs = root, folder, blobs
        self.names: set[str] = set()

    def move(self, path: Path) -> Path:
        shutil.move(path, place := self._place(path))
        return place

    def copy(self, path: Path) -> None:
        """For a file that must stay in place until a rename replaces it."""
        shutil.copy2(path, self._place(path), follow_symlinks=False)

    def write(self, path: Path, states: Iterable[FileState | None]) -> None:
        """Earlier contents of the path, from the snapshots."""
        for state in states:
            if state and state.kind == "link":
                self._place(path).symlink_to(unescape_name(state.digest))
            elif state and self._blobs.holds(state.digest):
                with self._place(path).open("xb") as file:
                    os.fchmod(file.fileno(), 0o600)
                    file.writelines(self._blobs.parts(state.digest))

    def _place(self, path: Path) -> Path:
        """A free name in the folder, which may hold links and earlier copies."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        relative, place = path.relative_to(self._root), self._folder
        for folder in relative.parts[:-1]:
            place = _first_free(place / folder, or_folder=True)
            place.mkdir(mode=0o700, exist_ok=True)
        self.names.add(escape_name(relative.as_posix()))
        return _first_free(place / relative.name, or_folder=False)


def _first_free(path: Path, *, or_folder: bool) -> Path:
    candidates = (path.with_name(f"{path.name[:200]}.{n}") if n else path for n in count())
    return next(
        candidate
        for candidate in candidates
        if not os.path.lexists(candidate) or (or_folder and stat.S_ISDIR(candidate.lstat().st_mode))
    )
