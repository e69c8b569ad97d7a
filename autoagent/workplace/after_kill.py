"""Taking out what code left for git to run, when the run was killed before it could.

A mark lies beside the baseline while code may be planting. The process that clears away the
sandbox acts on it as soon as the code has ended. If that died too, the next run does.
"""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from math import inf
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.journal.heartbeat import last_alive, touching
from autoagent.snapshots.planted import disarm, taken_out
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.git_files import SETTINGS
from autoagent.workspace.paths import Workspace

_MARK, _DISARMED = "armed-v1", "disarmed-v1"


class KillMark(Service):
    """It is locked while its run lives, and its time is the last at which code was at work."""

    def __init__(self, settings: Settings, home: Home, workspace: Workspace) -> None:
        self._home, self._workspace = home, workspace
        self._is_wanted = not (settings.no_sandbox or settings.leave_running)
        self._file: Path | None = None
        self._held = ExitStack()

    def set(self, folder: Path, rescue: Path) -> None:
        if self._file or not self._is_wanted:
            return
        git, moved = self._workspace.root / ".git", self._home.relocation
        users_git = _inode(git) if self._workspace.git_files.is_in_users(git) else None
        facts = [str(self._home.root), moved and str(moved.copy), str(rescue), users_git]
        self._file = folder / _MARK
        with suppress(OSError):  # A full disk is for the snapshots to report.
            descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            self._held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.write(descriptor, json.dumps(facts).encode())
            self._held.enter_context(touching(self._file))

    def clear(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.unlink()
        self.close()

    def close(self) -> None:
        self._file = None
        self._held.close()


def disarm_killed_runs(
    home: Home, workspace: Path, *, but: Path | None = None, is_fresh: bool = False
) -> Iterator[str]:
    """Of those that worked in place. Yields what to tell the user."""
    marks = home.root.glob(f"workspaces/{home.key_of(workspace)}/runs/*/{_MARK}")
    for folder in [mark.parent for mark in marks if mark.parent != but]:
        snapshots = Snapshots(Settings(workspace=str(workspace)), home)
        try:
            if said := disarm_if_killed(snapshots, folder, is_fresh=is_fresh):
                yield said
        except AutoagentError as error:
            yield str(error)


def disarm_if_killed(snapshots: Snapshots, folder: Path, *, is_fresh: bool = False) -> str | None:
    """`folder` holds the baseline. Unless the kill `is_fresh`, later changes are the user's."""
    root, mark = snapshots.root, folder / _MARK
    with ExitStack() as held:
        try:
            file = held.enter_context(mark.open())
            held.callback(os.close, turn := os.open(folder, os.O_RDONLY))
            fcntl.flock(turn, fcntl.LOCK_EX)  # Another process may be at this very job.
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            state, copy, rescue, users_git = json.load(file)
            beat = mark.stat().st_mtime
        except (OSError, ValueError):  # There is none, or its run is alive.
            return None
        end = inf if is_fresh or copy else last_alive(folder, beat)
        is_users = users_git and users_git == _inode(root / ".git")
        guarded = [root / ".git" / name for name in ("hooks", *SETTINGS) if is_users]
        tracker = held.enter_context(closing(snapshots.tracker(folder)))
        names = disarm(
            snapshots,
            [c for c in tracker.changes() if not changed_after(root / unescape_name(c.path), end)],
            tracker.git_pointers,
            lambda path: any(map(path.is_relative_to, guarded)) or changed_after(path, end),
            Path(state).resolve(),
            Path(copy or root),
            Path(rescue),
        )
        said = f"{taken_out(names)} It is kept in {rescue}." if names else None
        with suppress(OSError):
            if names:
                (folder / _DISARMED).touch(mode=0o600)
                (folder / _DISARMED).write_text(json.dumps([names, said]))
            mark.unlink()
        return said


def take_disarmed(folder: Path) -> tuple[Sequence[str], str | None]:
    """The paths that were changed here after a kill, and what to tell the user."""
    with suppress(OSError, ValueError):
        names, said = json.loads((folder / _DISARMED).read_text())
        (folder / _DISARMED).unlink()
        return [*names, *(name.rpartition("/")[0] for name in names)], said
    return (), None


def changed_after(path: Path, moment: float) -> bool:
    """A deletion leaves no time behind, and putting a file back loses nothing."""
    try:
        return path.lstat().st_ctime > moment
    except OSError:
        return False


def main(home: str, workspace: str) -> None:
    """For the process that outlives a killed run."""
    list(disarm_killed_runs(Home(Path(home)), Path(workspace), is_fresh=True))


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.lstat().st_ino
    return None
