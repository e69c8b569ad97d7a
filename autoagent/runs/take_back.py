"""Undoing work that was done on a copy, and has since reached the user's folder or repository."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Applied
from autoagent.core.home import Home
from autoagent.core.records import Commit, FileChange
from autoagent.core.services import Services
from autoagent.core.spelling import twins
from autoagent.core.text import listed
from autoagent.engine.recorder import Recorder
from autoagent.runs.ledger import Application, Entry, Ledger
from autoagent.runs.to_branch import commit_message
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.copies import Branch, Copy, make_copy, plan_copy, services_in
from autoagent.workplace.copy_git import commit_rest
from autoagent.workplace.folder_merge import FolderMerge, by_path
from autoagent.workplace.merge import ConflictError, merged
from autoagent.workplace.refs import HEADS, Refs, checked_out
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError, Repository, ask_git, git, repository_of
from autoagent.workspace.git_state import INDEX


class TakeBack:
    """Says what `restore` must revert in the user's folder, for the `entries` to be undone."""

    def __init__(
        self,
        recorder: Recorder,
        users: Services,
        ledger: Ledger,
        entries: Sequence[Entry],
        since: int,
    ) -> None:
        self._recorder, self._users, self._ledger = recorder, users, ledger
        self._entries, self._since = entries, since
        self._snapshots, self._branch = users.get(Snapshots), recorder.state.started.settings.branch
        self._givers = {entry: giver for entry in entries if (giver := ledger.giver_of(entry))}
        self._commits: list[Commit] = []
        """Those that were made to hold what stays of a branch."""
        self._twins = twins(self._snapshots.root / unescape_name(e.change.path) for e in entries)

    def files(self) -> list[FileChange]:
        """Oldest first. Where the user has edited a file, only the run's part of it goes."""
        given = {} if self._branch else {e: a for e, a in self._givers.items() if not e.is_own_git}
        paths = {entry.change.path for entry in given}
        chains: dict[str, list[Entry]] = {path: [] for path in paths}
        in_place = []
        for entry in self._entries:
            if entry in given or (not entry.copy and entry.change.path in paths):
                chains[entry.change.path].append(entry)
            elif not entry.copy:
                in_place.append(entry.change)
        undone = set(self._entries)
        stay = (e for e in self._ledger.entries if e.change.path in paths and e not in undone)
        shared = {(entry.change.path, self._ledger.giver_of(entry)) for entry in stay}
        return [
            *in_place,
            *(c for path, chain in chains.items() for c in self._file(path, chain, shared)),
        ]

    def _file(
        self, path: str, chain: list[Entry], shared: set[tuple[str, Application | None]]
    ) -> list[FileChange]:
        hops: list[FileChange] = []
        for giver, entries in groupby(chain, self._givers.get):
            changes = [entry.change for entry in entries]
            if giver:
                merge = FolderMerge(self._snapshots, self._copy(giver).relocation)
                is_as_given = not any(
                    since < giver.position < at for at, since in self._ledger.undos
                )
                if path in giver.changes and is_as_given and (path, giver) not in shared:
                    changes = [giver.changes[path]]
                else:
                    changes = [
                        FileChange(
                            path=path,
                            before=merge.as_users(c.before),
                            after=merge.as_users(c.after),
                        )
                        for c in changes
                    ]
            hops += changes
        if not (hops := by_path(hops).get(path, [])):
            return []
        merge.twins = self._twins
        now = wanted = merge.look(path, like=hops[-1].after)
        if path.endswith(".git/index"):  # The user's `git status` rewrites it, which is no edit.
            return [FileChange(path=path, before=hops[0].before, after=now)]
        try:
            for hop in reversed(hops):
                wanted = merged(self._snapshots.blobs, hop.after, hop.before, wanted)
        except ConflictError:
            return hops  # To `restore`, this is a file that was edited outside the run.
        return [FileChange(path=path, before=wanted, after=now)]

    def _copy(self, application: Application) -> Copy:
        event = self._ledger.delivery.copies[application.event.copy_name]
        return Copy(self._recorder.journal.folder, self._snapshots.root, event)

    def refs(self, *, is_partial: bool) -> list[FileChange]:
        """With `is_partial`, only some files are undone, and the steps stand."""
        names = set(self._copies_with_refs())
        # A branch's later commits rest on those that are undone.
        given = (
            a
            for a in self._ledger.applications
            if a.event.copy_name in names or (names and self._branch)
        )
        changes = [c for a in given for c in a.event.changes if git_state.is_git_state(c.path)]
        if not changes or not (repository := repository_of(self._snapshots.root)):
            return []
        moves = git_state.net_moves(changes)
        try:
            targets = self._targets(repository, moves, is_partial)
        except GitError as error:
            raise AutoagentError(f"Nothing was undone, as git said: {error}") from error
        first = {name: (target, moves[name][0]) for name, target in targets.items()}
        return [*git_state.as_changes(first), *changes]

    def record(self, refs: Sequence[FileChange]) -> list[Applied]:
        """So that a later undo knows where this one has left the refs."""
        if not refs:
            return []
        moves = {name: (new, old) for name, (old, new) in git_state.net_moves(refs).items()}
        return [
            Applied(
                copy_name=self._copies_with_refs()[-1],
                changes=tuple(git_state.as_changes(moves)),
                commits=tuple(self._commits),
            )
        ]

    def _copies_with_refs(self) -> list[str]:
        """The names of those that gave the user's repository what is now undone."""
        return [g.event.copy_name for e, g in self._givers.items() if e.is_own_git or self._branch]

    def _targets(
        self, repository: Repository, moves: git_state.Moves, is_partial: bool
    ) -> dict[str, str | None]:
        """For the refs and index entries that do not go all the way back: where they go."""
        standing = {commit for commit, at in self._ledger.commits.items() if at < self._since}
        targets: dict[str, str | None] = {}
        for name, (old, new) in moves.items():
            if new and name.startswith(HEADS):
                line = ask_git(
                    repository.top, "rev-list", "--first-parent", new, *([f"^{old}"] if old else [])
                )
                if kept := next((commit for commit in line.split() if commit in standing), None):
                    targets[name] = kept
        # A branch that was made later, at a commit that another has too, goes.
        older = {targets[name] for name in targets if moves[name][0]}
        targets = {n: kept for n, kept in targets.items() if moves[n][0] or kept not in older}
        busy = checked_out(repository)
        head = git_state.read_state(repository, with_index=False)["HEAD"]
        # The checkout's own branch goes back with its files, but only if the run had moved both.
        is_ours = "HEAD" in moves or (
            head in moves
            and not self._branch
            and (moves[head][0] or any(name.startswith(INDEX) for name in moves))
        )
        if stuck := sorted((busy & moves.keys()) - ({head} if is_ours else set())):
            names = listed([name.removeprefix(HEADS) for name in stuck], 5)
            raise AutoagentError(
                f"Nothing was undone, as {names} is checked out. Switch away first."
            )
        ref = self._ledger.delivery.branch
        if (
            ref
            and ref in moves
            and (rest := self._rest_of_branch(repository, ref, targets.get(ref), is_partial))
        ):
            targets[ref] = rest
        head = head if head in targets or "HEAD" not in moves else moves["HEAD"][0] or ""
        if tip := targets.get(head):
            rows = git(
                repository.top,
                "ls-tree",
                "-rz",
                "--format=%(path)%x00%(objectmode) %(objectname) 0",
                tip,
            )
            fields = iter(rows.split("\0"))
            tree = dict(zip(fields, fields, strict=False))
            targets |= {n: tree.get(n.removeprefix(INDEX)) for n in moves if n.startswith(INDEX)}
            targets |= {"HEAD": head} if "HEAD" in moves else {}
        return targets

    def _rest_of_branch(
        self, repository: Repository, ref: str, onto: str | None, is_partial: bool
    ) -> str | None:
        """A commit with the files that stay, which the standing commits may not all hold."""
        undone, folder = set(self._entries), self._recorder.journal.folder
        stays = any(
            not e.is_own_git and e not in undone and self._ledger.giver_of(e)
            for e in self._ledger.entries
        )
        if not (
            stays and self._branch and ask_git(repository.top, "rev-parse", "-q", "--verify", ref)
        ):
            return None
        changes = [entry.change for entry in self._givers if not entry.is_own_git]
        message = commit_message(self._recorder, of_newest_task=False)
        if is_partial:
            onto, message = None, f"Take back the changes to {listed(sorted(by_path(changes)), 3)}"
        elif not onto:
            made = [
                c
                for c in git(repository.top, "rev-list", "--first-parent", ref).split()
                if c in self._ledger.all_commits
            ]
            onto = f"{made[-1]}^" if made else None
        copy = plan_copy(self._users, folder, "undo")
        try:
            make_copy(self._users, copy, lambda: None, Branch(self._branch, ref))
            with TemporaryDirectory(prefix="autoagent-") as unwanted:
                restore(
                    copy.snapshots(self._users.get(Home)),
                    changes,
                    force=True,
                    rescue=Path(unwanted),
                )
            with services_in(self._users, copy) as services:
                commit_rest(services.get(Sandbox), message, onto=onto)
            refs = Refs(copy, repository, folder.name)
            refs.carry_objects()
            self._commits = refs.commits(refs.for_branch(self._branch))
            return git(copy.root, "rev-parse", "HEAD").strip()
        finally:
            copy.remove()
