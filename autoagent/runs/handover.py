"""One handing over of a copy's work, while it is under way: what has been done, and what not."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from autoagent.core.events import Applied, Applying
from autoagent.core.home import Home
from autoagent.core.records import Commit, FileChange
from autoagent.core.services import Services
from autoagent.engine.recorder import Recorder
from autoagent.runs.ledger import Ledger
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Copy
from autoagent.workplace.folder_merge import FolderMerge
from autoagent.workplace.refs import RefPlan, Refs
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError, Repository, repository_of

_LOCK_TRIES, _LOCK_SECONDS = 5, 0.2


class Handover:
    def __init__(self, recorder: Recorder, users: Services) -> None:
        self.recorder, self.users = recorder, users
        self.ledger = Ledger(recorder.journal)
        delivery, settings = self.ledger.delivery, recorder.state.started.settings
        assert delivery.last_copy
        self.copy = Copy(recorder.journal.folder, Path(settings.workspace), delivery.last_copy)
        self.merge = FolderMerge(users.get(Snapshots), self.copy.relocation)
        self.changes: list[FileChange] = []
        self.merged: list[str] = []
        self.retried: list[str] = []
        self.problems = dict(delivery.problems)
        self.conflicts = set(delivery.conflicts)
        self.doubts: list[str] = []
        self.commits: list[Commit] | None = None
        self.branch: str | None = None
        self._kept_in: str | None = None

    @cached_property
    def repository(self) -> Repository:
        if not (repository := repository_of(self.copy.workspace)):
            raise GitError(f"{self.copy.workspace} is no longer in a git repository")
        return repository

    @cached_property
    def refs(self) -> Refs:
        return Refs(self.copy, self.repository, self.copy.run_folder.name)

    def intend(self, changes: Sequence[FileChange], merged: Sequence[str] = ()) -> None:
        if changes:
            name = self.copy.event.name
            self.recorder.record(
                Applying(copy_name=name, changes=tuple(changes), merged=tuple(merged))
            )

    def keep(self, changes: Sequence[FileChange]) -> None:
        """The run's side of what does not reach the user."""
        folder = keeping_place(self.users.get(Home), self.copy.run_folder)
        self.merge.keep_versions(changes, folder)
        if changes and folder.exists():
            self._kept_in = str(folder)

    def move_refs(self, plan_for: Callable[[str], RefPlan]) -> RefPlan:
        """`plan_for` takes the reason, if any, why the user's checkout cannot move."""
        self.refs.carry_objects()
        for tries_left in reversed(range(_LOCK_TRIES)):
            plan = plan_for("" if tries_left else "git is locked there")
            try:
                self.intend(git_state.as_changes(plan.moves))
                git_state.apply(
                    self.repository, plan.moves, f"autoagent: run {self.copy.run_folder.name}"
                )
                break
            except GitError:
                if not tries_left:
                    raise
                time.sleep(_LOCK_SECONDS)  # An editor holds git's lock for a moment.
        for text in plan.notices:
            self.recorder.tell_user(text)
        self.changes += git_state.as_changes(plan.moves)
        self.commits = self.refs.commits(plan)
        return plan

    def as_event(self, *, is_whole: bool) -> Applied:
        return Applied(
            in_attempt=self.copy.event.in_attempt,
            copy_name=self.copy.event.name,
            changes=tuple(self.changes),
            merged=tuple(self.merged),
            retried=tuple(self.retried),
            problems=tuple(sorted(self.problems.items())),
            conflicts=tuple(sorted(self.conflicts)),
            doubts=tuple(self.doubts),
            kept_in=self._kept_in,
            commits=None if self.commits is None else tuple(self.commits),
            branch=self.branch,
            is_whole=is_whole,
        )


def keeping_place(home: Home, run_folder: Path) -> Path:
    """Outside the run's folder, so that deleting the run keeps what is there."""
    return home.root / "rescued" / f"{run_folder.name}-not-applied"
