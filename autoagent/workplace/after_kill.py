"""Taking out what code left for git to run, when the run was killed before it could.

A mark lies beside the baseline while code may be planting. The process that clears away the
sandbox acts on it as soon as the code has ended. If that died too, the next run does.
"""

import fcntl
import json
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from math import inf
from pathlib import Path
from typing import Any, cast

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.core.state_files import write_whole
from autoagent.journal.heartbeat import last_alive, touching
from autoagent.journal.held import held_runs
from autoagent.journal.runs import run_folders
from autoagent.snapshots.planted import disarm, taken_out
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.git_files import is_vetted
from autoagent.workspace.paths import Workspace

_MARK, _DISARMED, _UNTOLD = "armed-v1", "disarmed-v1", "untold-v1"


class KillMark(Service):
    """It is locked while its run lives, and its time is the last at which code was at work.

    Each call adds a line of facts. Between the calls of a conversation, where the user works beside
    code, further lines list the paths that code touches.
    """

    def __init__(self, settings: Settings, home: Home, workspace: Workspace) -> None:
        self._home, self._workspace = home, workspace
        self._is_wanted = not (settings.no_sandbox or settings.leave_running)
        self._file: Path | None = None
        self._listed: set[Path] | None = None
        self._held = ExitStack()

    def set(self, folder: Path, rescue: Path, *, has_guard: bool) -> None:
        if not self._is_wanted:
            return
        self._listed = None
        if not self._file:
            self._file = folder / _MARK
            with suppress(OSError):  # A full disk is for the snapshots to report.
                descriptor = os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
                self._held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                self._held.enter_context(touching(self._file))
        files, top = self._workspace.git_files, self._workspace.root / ".git"
        guarded = files.users_inodes
        if not has_guard:  # Fixed rules cover only the workspace's own repository.
            guarded = [inode for inode in guarded if inode == _inode(top)]
        copy = self._home.relocation and str(self._home.relocation.copy)
        state = str(self._home.root)
        self._add({"state": state, "copy": copy, "rescue": str(rescue), "guarded": guarded})

    def narrow(self, paths: Collection[Path]) -> None:
        """Until the next call, only these and what code goes on to touch can be its work."""
        self._listed, self._workspace.watchers.before_touch = {*paths}, self._list
        # Code may have touched more since the last look.
        self._add(list(map(str, {*paths, *(self._workspace.watchers.touched_by_code or ())})))

    def _list(self, path: Path) -> None:
        if (listed := self._listed) is not None and path not in listed:
            listed.add(path)
            self._add([str(path)])

    def _add(self, line: object) -> None:
        if file := self._file:
            with suppress(OSError), open(os.open(file, os.O_WRONLY | os.O_APPEND), "w") as mark:
                mark.write(f"{json.dumps(line)}\n")

    def clear(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.unlink()
        self.close()

    def close(self) -> None:
        self._file = None
        self._held.close()


def disarm_killed_runs(home: Home, workspace: Path, *, but: Path) -> Iterator[str]:
    """Of those that worked in place. Yields what to tell the user, once."""
    for folder in (folder for folder in held_runs(but.parent) if folder != but):
        try:
            if os.path.exists(folder / _MARK):
                disarm_if_killed(Snapshots(Settings(workspace=str(workspace)), home), folder)
        except AutoagentError as error:
            yield str(error)
        if said := take_news(folder):
            yield said


def is_cleared(folder: Path) -> bool:
    """Whether no kill has left anything here to take out, or to tell of."""
    return not any(os.path.exists(folder / name) for name in (_MARK, _UNTOLD))


def disarm_if_killed(snapshots: Snapshots, folder: Path, *, is_fresh: bool = False) -> None:
    """`folder` holds the baseline. Unless the kill `is_fresh`, later changes are the user's."""
    root, mark = snapshots.root, folder / _MARK
    with ExitStack() as held:
        try:
            file = held.enter_context(mark.open())
            held.callback(os.close, turn := os.open(folder, os.O_RDONLY))
            fcntl.flock(turn, fcntl.LOCK_EX)  # Another process may be at this very job.
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            facts, touched = _read(file.read())
            beat = mark.stat().st_mtime
        except (OSError, ValueError):  # There is none, or its run is alive.
            return
        copy, rescue = facts["copy"], facts["rescue"]
        end = inf if is_fresh or copy else last_alive(folder, beat)

        def is_codes(path: Path) -> bool:
            return (touched is None or str(path) in touched) and not changed_after(path, end)

        def is_users(path: Path) -> bool:
            repositories = (_inode(above) for above in path.parents if above.name == ".git")
            is_guarded = is_vetted(root, path) and any(n in facts["guarded"] for n in repositories)
            return is_guarded or changed_after(path, end)

        tracker = held.enter_context(closing(snapshots.tracker(folder)))
        names = disarm(
            snapshots,
            [change for change in tracker.changes() if is_codes(root / unescape_name(change.path))],
            tracker.git_pointers,
            is_users,
            Path(facts["state"]).resolve(),
            Path(copy or root),
            Path(rescue),
        )
        with suppress(OSError):
            if names:
                said = f"{taken_out(names)} It is kept in {rescue}."
                write_whole(folder / _DISARMED, json.dumps(names).encode())
                write_whole(folder / _UNTOLD, json.dumps(said).encode())
            mark.unlink()


def take_disarmed(folder: Path) -> list[str]:
    """The paths that were changed here after a kill."""
    names = _take(folder / _DISARMED) or []
    return [*names, *(name.rpartition("/")[0] for name in names)]


def take_news(folder: Path) -> str | None:
    """What was taken out here after a kill, unless the user has been told."""
    return cast(str | None, _take(folder / _UNTOLD))


def changed_after(path: Path, moment: float) -> bool:
    """A deletion leaves no time behind, and putting a file back loses nothing."""
    try:
        return path.lstat().st_ctime > moment
    except OSError:
        return False


def main(home: str, workspace: str) -> None:
    """For the process that outlives a killed run."""
    state = Home(Path(home))
    for folder in run_folders(state, Path(workspace)):
        with suppress(AutoagentError):  # The mark stays, so the next run reports it.
            if os.path.exists(folder / _MARK):
                snapshots = Snapshots(Settings(workspace=workspace), state)
                disarm_if_killed(snapshots, folder, is_fresh=True)


def _read(text: str) -> tuple[dict[str, Any], set[str] | None]:
    """The last call's facts, and the paths listed since. A kill may have cut the last line."""
    facts, touched = None, None
    for line in map(json.loads, text.split("\n")[:-1]):
        if isinstance(line, dict):
            facts, touched = line, None
        elif touched is None:
            touched = set(line)
        else:
            touched.update(line)
    if not facts:
        raise ValueError("No call had begun.")
    return facts, touched


def _take(file: Path) -> Any:
    with suppress(OSError, ValueError):
        found = json.loads(file.read_text())
        file.unlink()
        return found
    return None


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.lstat().st_ino
    return None
