"""A copy that follows the user's folder, for scripts whose work may be thrown away."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange, FileState
from autoagent.sandbox.process import Checkpoint
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import fits_unasked, make_copy, plan_copy, services_in
from autoagent.workplace.folder_merge import FolderMerge
from autoagent.workplace.place import TrackedWorkplace, Workplace
from autoagent.workspace.secret_files import is_secret_name


class ScriptCopy:
    """It lasts from script to script, and so do Python's variables. Close it."""

    def __init__(
        self,
        users: TrackedWorkplace,
        run_folder: Path,
        tell_user: Callable[[str], None],
        checkpoint: Checkpoint,
    ) -> None:
        self._users, self._tell_user, self._checkpoint = users, tell_user, checkpoint
        self._copy = plan_copy(users.services, run_folder, "scripts")
        self._closing = ExitStack()
        self._place: TrackedWorkplace | None = None
        self._followed: dict[str, FileState] = {}
        """The user's folder, as it was when the copy last caught up."""

    def begin(self, script: str) -> Workplace | None:
        """Where to run it. `None` if there can be no copy, or the script would not work in one."""
        now = self._users.tracker.present()
        if self._copy.is_missed_by(script):
            return None
        if not (self._place and self._catch_up(now)):
            self.close()
            if not fits_unasked(self._users.services, self._copy, self._checkpoint, script):
                return None
            self._place = self._open()
        self._followed = now
        self._place.begin_call()
        return Workplace(self._place.services, self._place.users, self._copy)

    def changes(self) -> list[FileChange]:
        assert self._place
        self._place.sandbox.end_background()
        changes = self._place.end_call(was_confined=True)
        return [change for change in changes if not self._is_git(change.path)]

    def discard(self, changes: Sequence[FileChange]) -> None:
        if not self._revert(changes):
            self.close()

    def keep(self, changes: Sequence[FileChange]) -> list[str]:
        """Merge them into the user's folder. Returns the files that the user had changed too."""
        users, workspace = self._users, self._users.workspace
        users.begin_call()  # What the user saved meanwhile is no part of this call.
        merge = FolderMerge(users.services.get(Snapshots), self._copy.relocation)
        plan = merge.plan(changes)
        for change in plan.changes:
            if change.before:
                workspace.before_losing(workspace.root / unescape_name(change.path))
        left = [*plan.conflicts, *merge.write(plan.changes)]
        for path in (workspace.root / unescape_name(c.path) for c in plan.changes if c.after):
            if is_secret_name(path.name):
                with suppress(OSError):
                    workspace.secret_files.note_own(path.stat())
        if left:
            merge.keep_versions((c for c in changes if c.path in left), users.rescue_folder)
            self.close()
        return left

    def close(self) -> None:
        self._place = None
        self._closing.close()

    def _open(self) -> TrackedWorkplace:
        users, copy = self._users, self._copy
        make_copy(users.services, copy, self._checkpoint)
        self._closing.callback(copy.remove)
        services = self._closing.enter_context(services_in(users.services, copy))
        tracker = self._closing.enter_context(closing(services.get(Snapshots).tracker(copy.folder)))
        place = Workplace(services, users.services, copy)
        place.sandbox.network = users.sandbox.network  # So that the run hears of each host.
        return TrackedWorkplace(place, tracker, self._tell_user, lambda: users.rescue_folder.name)

    def _catch_up(self, now: dict[str, FileState]) -> bool:
        old = self._followed
        paths = sorted(path for path in old.keys() | now.keys() if old.get(path) != now.get(path))
        if any(self._is_git(path) for path in paths):
            return False
        # Reverting these leads from what the copy has to what the user has.
        return self._revert(
            [FileChange(path=escape_name(p), before=now.get(p), after=old.get(p)) for p in paths]
        )

    def _revert(self, changes: Sequence[FileChange]) -> bool:
        assert self._place
        snapshots, unwanted = self._place.services.get(Snapshots), self._copy.folder / "unwanted"
        with suppress(AutoagentError):
            return not restore(snapshots, changes, force=True, rescue=unwanted).not_restored
        return False

    def _is_git(self, path: str) -> bool:
        return self._copy.event.has_git and path.partition("/")[0] == ".git"
