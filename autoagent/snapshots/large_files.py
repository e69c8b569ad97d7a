"""Files that the snapshots pass over. One is stored only when a step is about to destroy it."""

import os
import stat
import threading
from collections.abc import Iterable
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange, FileState
from autoagent.core.settings import Option
from autoagent.core.text import size_text
from autoagent.snapshots import scan
from autoagent.snapshots.blobs import Blobs, open_unfollowed
from autoagent.snapshots.scan import Entry, Tree, time_digest, time_in

MAX_BYTES = 5_000_000_000


class LargeFiles:
    def __init__(self, root: Path, blobs: Blobs) -> None:
        self._root, self._blobs = root, blobs
        self._lock = threading.Lock()
        self._tree: Tree | None = None
        self._unstored: dict[int, tuple[str, FileState]] = {}
        """The baseline's, by inode, which still holds once a file has been moved."""
        self._made: set[str] = set()
        """The `time_digest` of each content that the run's own calls left."""
        self._stored: set[int] = set()
        """The inodes that this process has stored a content of."""

    def take_stock(self, baseline: Tree) -> None:
        if baseline is not self._tree:
            self._tree = baseline
            self._unstored = {
                _inode(entry): (path, entry.state)
                for path, entry in baseline.items()
                if not (entry.state.kept or entry.secret) and entry.state.kind == "file"
            }

    def note_made(self, changes: Iterable[FileChange]) -> None:
        left = {c.after.digest for c in changes if c.after and not c.after.kept}
        if left:  # A file that was only moved is still the user's.
            self._made |= left - {state.digest for _, state in self._unstored.values()}

    def of_user(self) -> list[str]:
        """The paths of those that the run did not make."""
        return [path for path, state in self._unstored.values() if state.digest not in self._made]

    def keep(self, path: Path) -> None:
        """Store the file if undo would need it. Raises `CommandError` if it would be lost."""
        try:
            found = path.lstat()
        except FileNotFoundError:
            return
        if not stat.S_ISREG(found.st_mode):
            return
        name = path.relative_to(self._root).as_posix()
        if found.st_ino not in self._unstored:
            if found.st_size > scan.MAX_FILE_BYTES and name not in (self._tree or {}):
                raise _refusal(name, found.st_size, "it is newer than this step, so try again")
            return
        state = self._unstored[found.st_ino][1]
        is_own = state.digest in self._made
        with self._lock:
            # A database that the run keeps adding to is stored once, not at each step.
            if self._blobs.has_alias(state.digest) or (is_own and found.st_ino in self._stored):
                return
            if (problem := self._store(path, state)) and not is_own:
                raise _refusal(name, state.size, problem)
            self._stored.add(found.st_ino)

    def _store(self, path: Path, state: FileState) -> str | None:
        """Returns why it could not."""
        if state.size > MAX_BYTES:
            return f"it is over {size_text(MAX_BYTES)}"
        if state.size > self._blobs.spare_bytes():
            return "the disk has no room for a copy"
        try:
            with open_unfollowed(path) as file:
                before = os.fstat(file.fileno())
                digest, size = self._blobs.put(file, state.size)
                is_still = time_digest(os.fstat(file.fileno())) == time_digest(before)
            if not is_still or (size, before.st_mtime_ns) != (state.size, time_in(state.digest)):
                return "something else has changed it since this step began, so try again"
            self._blobs.alias(state.digest, digest)
        except OSError as error:
            return f"it cannot be copied ({error.strerror})"
        return None


def _refusal(name: str, size: int, why: str) -> CommandError:
    name = escape_name(name)
    return CommandError(
        f'"{name}" ({size_text(size)}) was left as it is, since undo could not bring it back: '
        f"{why}. It can be read and moved. The user can let it be changed or deleted with "
        f"{Option('allow_loss', name)}."
    )


def _inode(entry: Entry) -> int:
    """An earlier release's digest lacks it, and an entry that could not be read has no stamp."""
    return int(entry.stamp.partition(" ")[0] or entry.state.digest.rpartition(":")[2])
