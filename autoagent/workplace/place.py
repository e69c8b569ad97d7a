"""A folder with its sandbox, kernels and instructions, and with what the run has changed in it."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.services import Services
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import Checkpoint
from autoagent.snapshots.planted import disarm, taken_out
from autoagent.snapshots.ranks import Rank, is_clutter, rank_of
from autoagent.snapshots.store import Snapshots, Tracker
from autoagent.workplace.after_kill import KillMark, disarm_if_killed
from autoagent.workplace.copies import CannotCopyError, Copy, make_copy, plan_copy, services_in
from autoagent.workplace.live_writes import LiveWrites
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name


class Workplace:
    """By itself this is a throwaway copy, whose changes nobody records."""

    def __init__(self, services: Services, users: Services, copy: Copy | None) -> None:
        self.services, self.copy = services, copy
        self.users = users
        """Those of the user's own folder, which are `services` unless this is a `copy`."""
        self._news: list[str] = []

    @property
    def workspace(self) -> Workspace:
        return self.services.get(Workspace)

    @property
    def sandbox(self) -> Sandbox:
        return self.services.get(Sandbox)

    @contextmanager
    def throwaway(
        self, run_folder: Path, name: str, checkpoint: Checkpoint
    ) -> Iterator["Workplace"]:
        """A copy of this one. Raises `CommandError` if there can be none.

        It is removed however the block ends. Only a kill leaves it, and then the same name gives
        the same copy, so that a review goes on where it was.
        """
        copy = plan_copy(self.users, run_folder, name, self.copy)
        try:
            if not copy.exists:
                try:
                    make_copy(self.users, copy, checkpoint)
                except CannotCopyError as error:
                    raise CommandError(str(error).rstrip(".")) from error
            with services_in(self.users, copy, is_throwaway=True) as services:
                yield Workplace(services, self.users, copy)
        finally:
            copy.remove()

    def add_news(self, text: str) -> None:
        self._news.append(text)

    def take_news(self) -> list[str]:
        """For the model: what was done to a call's files after its result had been written."""
        news, self._news = self._news, []
        return news


class TrackedWorkplace(Workplace):
    """Its methods raise `AutoagentError` if the snapshots cannot be kept."""

    def __init__(
        self,
        place: Workplace,
        tracker: Tracker,
        tell_user: Callable[[str], None],
        step_name: Callable[[], str],
    ) -> None:
        """`step_name` names the run and its present step, for a folder of rescued files."""
        super().__init__(place.services, place.users, place.copy)
        self.tracker, self.tell_user, self._step_name = tracker, tell_user, step_name
        self.changing = threading.Lock()
        """Held through an outermost changing call, so that each change belongs to one call."""
        self.git_changes: list[FileChange] = []
        """What the present call has moved, by way of a copy, in a repository that lies outside."""
        self.live_writes: LiveWrites | None = None
        """In a conversation, where processes outlast the turn and the user works beside them."""
        self._found_own: set[str] = set()
        disarm_if_killed(self.services.get(Snapshots), tracker.folder)

    @property
    def rescue_folder(self) -> Path:
        return self.services.get(Home).root / "rescued" / self._step_name()

    def begin_call(self) -> None:
        """Take the snapshot that `end_call` compares with."""
        workspace, tracker, self._found_own = self.workspace, self.tracker, set()
        if claimed := self._take_stock(claim=self.sandbox.had_background()):
            self._disarm_git(claimed)  # They are in the baseline now, where a kill would hide them.
        mark = self.services.get(KillMark)
        mark.set(tracker.folder, self.rescue_folder, has_guard=self.sandbox.has_proven_guard)
        workspace.watchers.keep_for_undo = tracker.large_files.keep
        workspace.secret_files.look_at(tracker.secret_files())
        own = (path for path in tracker.large_files.of_user() if rank_of(path) is Rank.OWN)
        self.sandbox.large_files = [workspace.root / path for path in own]
        if tracker.is_short_of_room():
            self.tell_user(
                "The disk that holds the snapshots is nearly full, and the run will stop if they "
                "no longer fit. `autoagent delete --older-than DAYS` frees those of old runs."
            )

    def end_call(self, *, was_confined: bool) -> list[FileChange]:
        """What the call changed. One that `was_confined` kept to the workspace's rules."""
        self.sandbox.had_background()
        if self.live_writes:
            self.live_writes.look(is_end_of_call=True)
        self.workspace.secret_files.end_of_call()
        changes = self.tracker.changes(all_ended=(all_ended := self.sandbox.is_idle))
        if self._disarm_git(changes):
            changes = self.tracker.changes()
        own = self._without_users(changes) if was_confined else changes
        self._found_own = {change.path for change in own}
        self.workspace.own_git.end_call()
        self.workspace.own_paths.end_call(all_ended=all_ended)
        moves, self.git_changes = self.git_changes, []
        return [*own, *self.sandbox.take_git_changes(), *moves]

    def own_when_cut_off(self, changes: list[FileChange]) -> list[FileChange]:
        """Of an interrupted call's changes. It may have got as far as `end_call`."""
        own = self._found_own | {change.path for change in self._without_unseen(changes)}
        return [change for change in changes if change.path in own]

    def changes_so_far(self) -> list[FileChange]:
        """Those of the confined call that is under way."""
        return self._without_users(self.tracker.changes(claimed=False))

    @cached_property
    def guards_protected(self) -> bool:
        """Whether code is kept from all that `--protect` names, and not only put right later."""
        paths = self.workspace.protected()
        return 0 < len(paths) <= limits.PROTECTED_MOUNTS and self.sandbox.has_guard

    def abandon_call(self) -> None:
        """The run is stopping, and recovery will record what the call changed."""
        if self.live_writes:
            self.live_writes.look(is_end_of_call=True)
        with suppress(AutoagentError):
            if self.sandbox.has_run_code:
                self._disarm_git(self.tracker.changes())

    def abandon_background(self) -> None:
        """The run is ending early, and nothing will record what its processes have written."""
        if self.sandbox.has_background and not self.live_writes:
            self.sandbox.end_background()
            self.sandbox.had_background()
            self._disarm_git(self.tracker.changes())

    def background_changes(self, *, is_last_look: bool) -> list[FileChange]:
        """What background processes have written since the last call."""
        # While another call holds the lock, the changes are that call's.
        if not self.changing.acquire(blocking=False):
            return []
        try:
            if is_last_look and not self.live_writes:
                self.sandbox.end_background()
            if not self.sandbox.had_background():
                return []
            changes = self._take_stock(claim=True)
            if self._disarm_git(changes):
                changes = [*changes, *self.tracker.before(claim=True)]
            return [*self._without_users(changes), *self.sandbox.take_git_changes()]
        finally:
            self.changing.release()

    def last_changes(self) -> list[FileChange]:
        """End all code, and return what it has written since the last call."""
        changes = self.background_changes(is_last_look=True)
        if not self.live_writes:
            self.sandbox.end_processes()
        return changes

    def _take_stock(self, *, claim: bool) -> list[FileChange]:
        if not (self.live_writes and claim):
            return self.tracker.before(claim=claim, own=self._without_users)
        self.live_writes.look()
        return self.tracker.before(claim=True, own=self.live_writes.own)

    def stamp(self) -> str:
        """Differs whenever a file that people write has changed, whoever changed it."""
        states = sorted(
            (path, state.digest, state.mode)
            for path, state in self.tracker.present().items()
            if state.kind != "folder" and not is_clutter(path)
        )
        return hashlib.blake2b(ascii(states).encode(), digest_size=8).hexdigest()

    def _without_unseen(self, changes: list[FileChange]) -> list[FileChange]:
        """A change that neither the guard nor a command has announced is the user's."""
        if self.copy or not (changes and self.sandbox.sees_all_code):
            return changes
        workspace = self.workspace
        in_git = workspace.own_git.users_among([change.path for change in changes])
        return [
            change
            for change in changes
            if change.path not in in_git
            and workspace.own_paths.may_hold(unescape_name(change.path))
        ]

    def _without_users(self, changes: list[FileChange]) -> list[FileChange]:
        """The guard keeps code from some files, so a change to one of those is the user's too."""
        workspace, sandbox, changes = self.workspace, self.sandbox, self._without_unseen(changes)
        new = {change.path for change in changes if not change.before}

        def is_users(change: FileChange) -> bool:
            folder, _, name = change.path.rpartition("/")
            if workspace.is_protected(change.path):
                return sandbox.is_read_only(workspace.root / unescape_name(change.path))
            # A `.env` in a new folder may have come with a clone.
            if change.after and is_secret_name(name) and folder not in new:
                return workspace.secret_files.hides(workspace.root / unescape_name(change.path))
            return False

        theirs = {change.path for change in changes if is_users(change)}
        if theirs and sandbox.has_guard:
            return [change for change in changes if change.path not in theirs]
        return changes

    def _disarm_git(self, changes: Sequence[FileChange]) -> bool:
        """Take out what code left for the user's git to run. Returns whether there was any."""
        sandbox, rescue = self.sandbox, self.rescue_folder
        names = []
        if changes and sandbox.has_run_code and sandbox.method:
            snapshots, state = self.services.get(Snapshots), self.services.get(Home).root.resolve()
            pointers = self.tracker.git_pointers
            top = self.copy.relocation.copy if self.copy else snapshots.root
            names = disarm(
                snapshots, changes, pointers, sandbox.keeps_from_code, state, top, rescue
            )
        if not sandbox.has_background:
            self.services.get(KillMark).clear()
        elif self.live_writes and (held := self.live_writes.within_reach()) is not None:
            self.services.get(KillMark).narrow(held)
        if names:
            self.tell_user(f"{taken_out(names)} It is kept in {rescue}.")
            self.add_news(taken_out(names))
        return bool(names)
