"""Keeping within reach each commit that an undo takes off its branch, tag, stash or reflog.

A commit that the user made while a command ran looks like the run's own, so all are kept.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import FileChange
from autoagent.core.text import encodable, one_line
from autoagent.snapshots.index_fit import IndexFit, head_at
from autoagent.snapshots.repositories import is_git_folder, moved_by_others
from autoagent.snapshots.store import Snapshots
from autoagent.workspace import git_state
from autoagent.workspace.disk import open_regular
from autoagent.workspace.git import GitError, git, repository_of

KEPT = "refs/autoagent/kept"
# Everything at risk is held here while files are put back, so that a kill loses nothing.
_HELD = "refs/autoagent/undoing"
_GIT_FILE = re.compile(
    r"((?:.*/)?(?:\.git/modules/.+?|[^/]*\.git))/(?:worktrees/[^/]+/)?"
    r"(HEAD|index|packed-refs|(?:refs|logs|reftable)/.+)",
    re.S,
)
_ID = r"[0-9a-f]{64}|[0-9a-f]{40}"
_LARGEST_FILE_BYTES = 100_000_000
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "autoagent"), ("EMAIL", "autoagent@localhost"))
}
_LOGGED, _STAGED = "reflog", "staged"
_MOST_LISTED = 10


@dataclass(frozen=True)
class KeptCommit:
    repository: str
    """Its git folder."""
    ref: str
    """Only its id, if git could not write a ref."""
    subject: str


class Keeper:
    """Call `hold` just before `changes` are reverted, and `settle` after.

    `time` is when the first of the undone steps began. With `keeps_own`, the commits that the run
    brought from a copy are kept too.
    """

    def __init__(
        self,
        snapshots: Snapshots,
        changes: Sequence[FileChange],
        time: float = inf,
        *,
        keeps_own: bool = False,
    ) -> None:
        self._keeps_own = keeps_own
        self._snapshots, self._changes, self._time = snapshots, changes, time
        self._repositories: dict[Path, _Repository] = {}

    def hold(self) -> None:
        files: dict[str, list[FileChange]] = {}
        for change in self._changes:
            if ".git/" in change.path and not git_state.is_git_state(change.path):
                files.setdefault(unescape_name(change.path), []).append(change)
        checkouts: dict[Path, Path] = {}
        for path, changes in files.items():
            if found := _GIT_FILE.fullmatch(path):
                folder = self._snapshots.root / found[1]
                if _stays_inside(folder):
                    self._note_file(self._repository(folder), path, found[2], changes)
                    checkouts[self._snapshots.root / path.removesuffix(found[2])] = folder
        for checkout, folder in checkouts.items():
            name = checkout.relative_to(self._snapshots.root).as_posix()
            logs, is_undone = files.get(f"{name}/logs/HEAD"), f"{name}/index" in files
            log = self._snapshots.content(logs[0].before, _LARGEST_FILE_BYTES) if logs else None
            self._repository(folder).note_checkout(checkout, log, self._time, is_undone=is_undone)
        self._note_outside()
        for repository in self._repositories.values():
            repository.hold()

    def settle(self) -> list[KeptCommit]:
        """Those that nothing else now leads to."""
        return [kept for each in self._repositories.values() for kept in each.settle()]

    def _repository(self, folder: Path) -> "_Repository":
        return self._repositories.setdefault(folder, _Repository(self._snapshots.root, folder))

    def _note_file(
        self, repository: "_Repository", path: str, name: str, changes: list[FileChange]
    ) -> None:
        root = self._snapshots.root
        if name == "index":
            return repository.note_index(root / path)
        if name.startswith("reftable/"):
            return repository.note_everything()
        if digest := repository.refs_before.get(name):
            repository.note(digest, name)  # The user's gc may have packed it.
        # What lay there between two of the run's changes was the user's too.
        first, *versions = (
            self._snapshots.content(change.before, _LARGEST_FILE_BYTES) or b"" for change in changes
        )
        with suppress(OSError), open_regular(root, root / path) as file:
            versions.append(file.read(_LARGEST_FILE_BYTES))
        lines = dict.fromkeys(line for version in versions for line in version.splitlines())
        staying = set(first.splitlines())
        for line in (os.fsdecode(line) for line in lines if line not in staying):
            if name.startswith("logs/"):
                if logged := re.match(rf"\w+ ({_ID}) ", line):
                    repository.note(logged[1], "stash" if name == "logs/refs/stash" else _LOGGED)
            elif ref := re.fullmatch(rf"({_ID})(?: (\S+))?", line):
                repository.note(ref[1], ref[2] or name)
        return None

    def _note_outside(self) -> None:
        """There the run's own moves are known exactly, so only the others' are kept."""
        is_moved = any(git_state.is_git_state(change.path) for change in self._changes)
        if not is_moved or not (found := repository_of(self._snapshots.root)):
            return
        repository = self._repository(found.git_dir)
        repository.note_checkout(found.git_dir, None, self._time, is_undone=True)
        with suppress(GitError):
            theirs = moved_by_others(self._changes, git_state.read_state(found))
            own = git_state.net_moves(self._changes) if self._keeps_own else {}
            for name, values in (*theirs.items(), *((n, [m[1] or ""]) for n, m in own.items())):
                if not name.startswith(git_state.INDEX):
                    for value in (value for value in values if re.fullmatch(_ID, value)):
                        repository.note(value, name)
            if any(name.startswith(git_state.INDEX) for name in theirs):
                repository.note_index(found.git_dir / "index")


def _stays_inside(folder: Path) -> bool:
    """Code could have made it lead to another repository, which we must not write to."""
    places = [folder / name for name in ("objects", KEPT, _HELD)]
    is_linked = any(os.path.realpath(place) != str(place) for place in places)
    return not (is_linked or os.path.lexists(folder / "commondir"))


@dataclass
class _Repository:
    root: Path
    folder: Path
    labels: dict[str, str] = field(default_factory=dict)
    """By id, the last part of the name that it went by."""
    staged: dict[str, tuple[Path, str]] = field(default_factory=dict)
    """By the id of a commit that was made of it, an index and its tree."""
    is_listed: bool = False
    fits: list[IndexFit] = field(default_factory=list)

    @cached_property
    def refs_before(self) -> dict[str, str]:
        with suppress(GitError):
            return dict(self._refs())
        return {}

    def note(self, digest: str, name: str) -> None:
        label = re.sub(r"-[0-9a-f]{10}$", "", name.rpartition("/")[2])
        if self.labels.get(digest, _LOGGED) == _LOGGED:
            self.labels[digest] = re.sub(r"[^\w-]+", "-", label, flags=re.ASCII).strip("-") or "ref"

    def note_everything(self) -> None:
        """For refs that are not stored as text."""
        if not self.is_listed:
            self.is_listed = True
            with suppress(GitError):
                for digest in self._git("rev-list", "--no-walk", "--reflog", "--all").split():
                    self.note(digest, _LOGGED)
            for name, digest in self.refs_before.items():
                self.note(digest, name)

    def note_index(self, index: Path) -> None:
        with suppress(GitError):
            if index.is_file() and not index.is_symlink():
                tree = self._tree_of(index)
                message = ("--no-gpg-sign", "-m", "What was staged before an undo")
                commit = self._git("commit-tree", *message, tree, **_IDENTITY).strip()
                self.staged[commit] = (index, tree)
                self.note(commit, _STAGED)

    def note_checkout(
        self, folder: Path, log: bytes | None, time: float, *, is_undone: bool
    ) -> None:
        """`folder` holds a HEAD and its index. `log` is HEAD's, if the run has changed it since."""
        with suppress(GitError, OSError):
            if not log:
                with open_regular(folder, folder / "logs/HEAD") as file:
                    log = file.read(_LARGEST_FILE_BYTES)
            if base := head_at(log, time):
                head = (folder / "HEAD").relative_to(self.folder).as_posix()
                fit = IndexFit(self._git, folder / "index", head, base, is_undone=is_undone)
                self.fits.append(fit)

    def hold(self) -> None:
        # A repository that the run broke must still be put back. The ids are in memory too.
        with suppress(GitError):
            batch = f"{_HELD}/{os.urandom(4).hex()}"
            self._update([f"update {batch}/{self._name(d)} {d}" for d in self._existing()])

    def settle(self) -> list[KeptCommit]:
        if not (is_git_folder(self.folder) or (self.folder / "commondir").exists()):
            return []  # The run made it, and it was set aside whole.
        for fit in self.fits:
            if os.path.realpath(fit.index) == str(fit.index):
                with suppress(GitError):
                    fit.fit(keep=self.note_index)
        try:
            held = self._refs(_HELD)
            for name, digest in held:  # Also those of an undo that was killed.
                self.note(digest, name)
            lost = self._lost()
        except GitError:
            return []  # What was held stays held.
        names = {digest: f"{KEPT}/{self._name(digest)}" for digest in lost}
        try:
            self._update([f"update {name} {digest}" for digest, name in names.items()])
        except GitError:
            names = {digest: digest for digest in lost}
        else:
            with suppress(GitError):
                self._update([f"delete {name}" for name, _ in held])
        place = escape_name(str(self.folder))
        return [KeptCommit(place, names[digest], subject) for digest, subject in lost.items()]

    def _lost(self) -> dict[str, str]:
        """By id, the subject of each that no ref leads to."""
        kinds = self._existing()
        if not kinds:
            return {}
        standing = {digest for name, digest in self._refs() if not name.startswith(_HELD)}
        with suppress(GitError):
            standing.update(self._git("rev-list", "-g", "refs/stash", "--").split())
        with suppress(GitError):
            standing.add(self._git("rev-parse", "--verify", "HEAD").strip())
        wanted = [*kinds, *(f"^{digest}" for digest in standing)]
        listing = self._git("rev-list", "--parents", "--stdin", "--ignore-missing", feed=wanted)
        rows = [row.split() for row in listing.splitlines()]
        loose, parents = {row[0] for row in rows}, {parent for row in rows for parent in row[1:]}
        lost = [
            digest
            for digest, kind in kinds.items()
            if digest not in self.staged
            and (digest in loose if kind == "commit" else digest not in standing)
            # A commit's parents come with it.
            and digest not in parents
        ]
        lost += [commit for commit in self.staged if self._is_unsaved(commit, [*kinds, *standing])]
        return {digest: self._subject(digest) for digest in lost}

    def _is_unsaved(self, commit: str, others: Sequence[str]) -> bool:
        index, tree = self.staged[commit]
        asked = [f"{other}^{{tree}}" for other in others if other not in self.staged]
        if tree in self._git("cat-file", "--batch-check=%(objectname)", feed=asked).split():
            return False
        return tree != self._tree_of(index)

    def _tree_of(self, index: Path) -> str:
        """By way of a new index: writing the real one could run the repository's filters."""
        rows = self._git("ls-files", "-sz", GIT_INDEX_FILE=str(index))
        # Each side of a conflict becomes a file of its own.
        rows = re.sub(r"(?<![^\0])(\d+ \w+) ([123])\t([^\0]*)", r"\1 0\t\3~\2", rows)
        with tempfile.TemporaryDirectory(prefix="autoagent-") as folder:
            new = {"GIT_INDEX_FILE": f"{folder}/index"}
            self._git("update-index", "-z", "--index-info", feed=rows, **new)
            return self._git("write-tree", "--missing-ok", feed="", **new).strip()

    def _subject(self, digest: str) -> str:
        message = self._git("cat-file", "-p", digest).partition("\n\n")[2]
        return encodable(one_line(message.partition("\n")[0], 80))

    def _existing(self) -> dict[str, str]:
        rows = self._git("cat-file", "--batch-check", feed=list(self.labels)).splitlines()
        return {row[0]: row[1] for row in map(str.split, rows) if row[1] in ("commit", "tag")}

    def _name(self, digest: str) -> str:
        return f"{self.labels[digest][:100]}-{digest[:10]}"

    def _refs(self, *patterns: str) -> list[tuple[str, str]]:
        rows = self._git("for-each-ref", git_state.REF_FORMAT, *patterns).split("\n")
        return [row.partition(" ")[::2] for row in rows if row]

    def _update(self, lines: list[str]) -> None:
        if lines:
            self._git("update-ref", "--no-deref", "--stdin", feed=lines)

    def _git(self, *words: str, feed: str | list[str] = "", **variables: str) -> str:
        text = feed if isinstance(feed, str) else "".join(f"{line}\n" for line in feed)
        place = (f"--git-dir={self.folder}", "--work-tree=.", "--no-replace-objects")
        plain = ("-c", "core.logAllRefUpdates=false", "-c", "core.splitIndex=false")
        return git(self.root, *place, *plain, *words, feed=os.fsencode(text), variables=variables)


def described(kept: Sequence[KeptCommit]) -> Iterator[str]:
    """Lines that tell the user how to get them back."""
    for folder in dict.fromkeys(each.repository for each in kept):
        own = [each for each in kept if each.repository == folder]
        place = shlex.quote(folder.removesuffix("/.git"))
        yield f"Kept, though on no branch now. To get one back: git -C {place} branch NAME REF"
        yield from (f"  {each.ref}  {each.subject}" for each in own[:_MOST_LISTED])
        if more := len(own[_MOST_LISTED:]):
            yield f"  And {more:,} more, which `git for-each-ref {KEPT}` lists."
