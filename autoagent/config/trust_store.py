"""Which files of settings the user has accepted, and which came with a repository."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.workspace.git import GitError, git

_STORE = ("trust", "v1")
_TRACKED = "git tracks it"


class TrustStore:
    """One mark for each file, which holds the digest of the content that it is for.

    Give it the home that the shell names: a folder's settings must not choose their own judge.
    """

    def __init__(self, home: Home) -> None:
        self._home = home

    def accept(self, path: Path, data: bytes) -> None:
        self._mark("accepted", path, data)

    def forget(self, path: Path) -> None:
        if self.was_accepted(path):
            self._file("accepted", path).unlink(missing_ok=True)

    def is_accepted(self, path: Path, data: bytes) -> bool:
        return self._is_marked("accepted", path, data)

    def was_accepted(self, path: Path) -> bool:
        """With any content."""
        return os.path.exists(self._file("accepted", path))

    def note_used(self, path: Path, data: bytes) -> None:
        """The content is the user's, so a later one can be told from it."""
        with suppress(OSError, UsageError):
            self._mark("used", path, data)
            os.utime(self._file("used", path))

    def is_used(self, path: Path, data: bytes) -> bool:
        return self._is_marked("used", path, data)

    def last_used(self, path: Path) -> float | None:
        with suppress(OSError):
            return self._file("used", path).stat().st_mtime
        return None

    def note_gone(self, path: Path) -> None:
        for kind in ("used", "accepted"):
            with suppress(OSError):
                self._file(kind, path).unlink()

    def why_foreign(self, path: Path, data: bytes) -> str | None:
        """Why the file may be a repository's and not the user's own, if it may."""
        if why := _why_tracked(path):
            return why
        return "git tracked it" if self._is_marked("tracked", path, data) else None

    def note_tracked(self, paths: Iterable[Path]) -> None:
        """Before a run, which could make a file look like the user's own with `git rm --cached`."""
        for path in paths:
            with suppress(OSError, UsageError):
                if path.is_file() and _why_tracked(path) == _TRACKED:
                    self._mark("tracked", path, path.read_bytes())

    def _file(self, kind: str, path: Path) -> Path:
        # Two links to one file are two settings files, as each speaks for its own folder.
        place = os.fsencode(path.parent.resolve() / path.name)
        return self._home.root.joinpath(*_STORE, f"{_digest(place)}.{kind}")

    def _is_marked(self, kind: str, path: Path, data: bytes) -> bool:
        with suppress(OSError):
            return self._file(kind, path).read_bytes() == _digest(data).encode()
        return False

    def _mark(self, kind: str, path: Path, data: bytes) -> None:
        if self._is_marked(kind, path, data):
            return
        folder, file = self._home.folder(*_STORE), self._file(kind, path)
        try:
            file.touch(mode=0o600)
            file.write_text(_digest(data))
        except OSError as error:
            raise UsageError(
                f"Cannot write in {folder}: {error.strerror}. "
                "Set AUTOAGENT_HOME in your shell to a folder that you can write."
            ) from error


def _why_tracked(path: Path) -> str | None:
    for file in dict.fromkeys([path.parent.resolve() / path.name, path.resolve()]):
        # From the top: lower down, git would believe a bare repository that the clone holds.
        if (top := next(filter(_is_top, file.parents), None)) is None:
            continue
        try:
            if git(top, "ls-files", "--", f":(literal,icase){file.relative_to(top)}"):
                return _TRACKED
        except GitError as error:
            said = str(error).partition("\n")[0].removeprefix("fatal: ")
            return f"git cannot say whether it tracks it ({said})"
    return None


def _is_top(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git" / "HEAD")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
