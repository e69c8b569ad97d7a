"""Undo's way into the workspace: through real folders only, read-only ones included."""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path

from autoagent.core.spelling import is_misspelled
from autoagent.core.state_files import write_whole


class FolderModes:
    """Opens closed folders as they are met, and sets their modes again in `close`."""

    def __init__(self, root: Path, note: Path) -> None:
        self._root = root
        self.twins: set[Path] = set()
        """Each of these is there only if its folder lists that very spelling."""
        # The modes are noted on disk, so that the next undo sets them if this one is killed.
        self._note = note
        self._modes: dict[str, int] = {}
        with suppress(FileNotFoundError, ValueError):
            self._modes = json.loads(note.read_text())
        self.close()

    def look(self, path: Path) -> os.stat_result | None:
        """The entry at `path`; `None` if there is none, or only by way of a link."""
        if path != self._root and not self.enter(path.parent):
            return None
        if path in self.twins and is_misspelled(path):
            return None
        try:
            found = path.lstat()
        except FileNotFoundError:
            return None
        if stat.S_ISDIR(found.st_mode) and str(path) in self._modes:
            return os.stat_result((stat.S_IFDIR | self._modes[str(path)], *found[1:]))
        return found

    def enter(self, folder: Path) -> bool:
        """Whether `folder` is a real one. If so, it can now be listed and changed."""
        found = self.look(folder)
        if found is None or not stat.S_ISDIR(found.st_mode):
            return False
        if _is_closed(found.st_mode) and found.st_uid == os.geteuid():
            self.set_mode(folder, stat.S_IMODE(found.st_mode))
        return True

    def entries(self, folder: Path) -> dict[Path, os.stat_result]:
        return {path: path.lstat() for path in folder.iterdir()} if self.enter(folder) else {}

    def set_mode(self, folder: Path, mode: int) -> None:
        """The folder stays open to its owner until `close`."""
        if self._modes.get(str(folder)) != mode and (
            _is_closed(mode) or str(folder) in self._modes
        ):
            self._modes[str(folder)] = mode
            write_whole(self._note, json.dumps(self._modes).encode())
        folder.chmod(mode | stat.S_IRWXU)

    def close(self) -> None:
        for folder, mode in sorted(self._modes.items(), reverse=True):
            if os.path.isdir(folder) and os.path.realpath(folder) == folder:
                os.chmod(folder, mode)
        self._modes = {}
        self._note.unlink(missing_ok=True)


def _is_closed(mode: int) -> bool:
    return mode & stat.S_IRWXU != stat.S_IRWXU
