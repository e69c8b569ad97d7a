"""A copy that follows the user's folder, for scripts whose work may be thrown away."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.prompts import render
from autoagent.core.records import FileChange, FileState
from autoagent.sandbox.process import Checkpoint
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import fits_unasked, make_copy, plan_copy, services_in
from autoagent.workplace.copy_git import Base
from autoagent.workplace.folder_merge import SAVED, FolderMerge
from autoagent.workplace.place import TrackedWorkplace, Workplace
from autoagent.workplace.refs import Refs
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError
from autoagent.workspace.hard_links import split_notice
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
        self._root, self._closing = self._copy.root, ExitStack()
        self._place: TrackedWorkplace | None = None
        self._inodes: dict[str, int] | None = None
        self._used_git = False
        self._followed: dict[str, FileState] = {}
        """The user's folder, as it was when the copy last caught up."""

    def begin(self, script: str) -> Workplace | None:
        """Where to run it. `None` if there can be no copy, or the script would not work in one."""
        now, had_one = self._users.tracker.present(), self._inodes is not None
        # An open database is two files and a lock, of which a copy would get only the files.
        if self._copy.is_missed_by(script) or any(path.endswith("-shm") for path in now):
            return None
        if not (self._place and self._catch_up(now)):
            self.close()
            if not fits_unasked(self._users.services, self._copy, self._checkpoint, script):
                return None
            self._place = self._open()
            if had_one:
                self._users.add_news(render("notices.fresh_kernel", left=False))
        self._followed = now
        self._place.begin_call()
        self._inodes = {path: self._inode(path) for path in now if not is_clutter(path)}
        return Workplace(self._place.services, self._place.users, self._copy)

    def changes(self) -> list[FileChange]:
        assert self._place
        if not self._place.sandbox.is_idle and self._place.sandbox.had_background():
            self._users.add_news(render("notices.background_ended"))
        self._place.sandbox.end_background()
        changes = self._place.end_call(was_confined=True)
        self._used_git = any(self._is_git(change.path) for change in changes)
        return [change for change in changes if not self._is_git(change.path)]

    def discard(self, changes: Sequence[FileChange]) -> None:
        if not self._revert(changes):
            self.close()

    def keep(self, changes: Sequence[FileChange]) -> dict[str, str]:
        """Merge them into the user's folder. Returns what was left, each with the reason."""
        users, workspace = self._users, self._users.workspace
        users.begin_call()  # What the user saved meanwhile is no part of this call.
        merge = FolderMerge(users.services.get(Snapshots), self._copy.relocation)
        plan = merge.plan(changes)
        for change in plan.changes:
            if change.before:
                workspace.before_losing(workspace.root / unescape_name(change.path))
        workspace.own_git.before_changing(
            *(workspace.root / unescape_name(change.path) for change in plan.changes)
        )
        inodes = {c.path: self._inode(unescape_name(c.path)) for c in changes}
        merge.written_in_place = {
            p for p, now in inodes.items() if now == (self._inodes or {}).get(unescape_name(p))
        }
        left = dict.fromkeys(plan.conflicts, SAVED) | merge.write(plan.changes)
        if merge.split:
            users.add_news(split_notice(merge.split))
        # If one of these is put back, the copy must follow.
        self._followed |= {unescape_name(c.path): c.after for c in changes if c.after}
        if self._used_git:
            self._keep_commits(list(left))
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

    def _keep_commits(self, conflicts: Sequence[str]) -> None:
        users = self._users.workspace.repository
        assert users
        try:
            refs = Refs(self._copy, users, self._copy.run_folder.name)
            refs.carry_objects()
            plan = refs.for_checkout(conflicts)
            # The run's commits are read from the reflog, by such words.
            newest = refs.commits(plan)[-1:]
            own_git = self._users.workspace.own_git
            own_git.before_changing(users.git_dir)
            own_git.before_logging()
            git_state.apply(
                users, plan.moves, f"commit: {newest[0].subject}" if newest else "autoagent"
            )
        except GitError as error:
            raise CommandError(
                f"The files changed, but git did not take the rest: {error}"
            ) from error
        for text in plan.notices:
            self._tell_user(text)
        if users.lies_outside:
            self._users.git_changes += git_state.as_changes(plan.moves)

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
        paths = [path for path in paths if not self._is_git(path)]
        if users := self._users.workspace.repository:
            try:
                state, own = git_state.read_state(users), self._copy.repository
                git_state.apply(
                    own, git_state.moves_between(git_state.read_state(own), state), "copy"
                )
            except GitError:
                return False
            Base(state).save(self._copy.folder)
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

    def _inode(self, path: str) -> int:
        with suppress(OSError):
            return os.lstat(f"{self._root}/{path}").st_ino
        return 0

    def _is_git(self, path: str) -> bool:
        return (
            self._copy.event.has_git
            and path.partition("/")[0] == ".git"
            and not path.startswith(".git/modules/")
        )
