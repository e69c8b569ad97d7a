"""What the workspace held before each changing call, and what the call changed."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.records import FileChange, FileState
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.snapshots import metadata
from autoagent.snapshots.blobs import Blobs
from autoagent.snapshots.large_files import LargeFiles
from autoagent.snapshots.ranks import is_clutter, is_git_object
from autoagent.snapshots.scan import Entry, Tree, is_beneath, same, scan
from autoagent.snapshots.watch import Watch

FORMAT_VERSION = 3  # An earlier release would collect the metadata as unused.
_WARN_AT_SPARE_BYTES = 500_000_000


class Snapshots(Service):
    """The contents that undo needs, shared by all runs of one workspace."""

    def __init__(self, settings: Settings, home: Home) -> None:
        self.root = Path(settings.workspace).resolve()
        self.folder = home.of_workspace(self.root, "snapshots", "v1")
        self.blobs = Blobs(partial(home.of_workspace, self.root, "snapshots"))

    def tracker(self, run_folder: Path) -> "Tracker":
        return Tracker(self, run_folder / "baseline.sqlite")

    def read(self, digest: str) -> bytes | None:
        return self.blobs.read(digest)

    def content(self, state: FileState | None, limit: int) -> bytes | None:
        """`None` unless it is a file of at most `limit` bytes that is stored."""
        if state is None or state.kind != "file" or state.size > limit:
            return None
        return self.read(state.digest)

    def collect(self, keep: set[str]) -> int:
        """Delete all other contents, and return the bytes freed. No call may be under way."""
        with _explained(self.folder):
            freed = self.blobs.keep_only(keep)
            (self.folder / "collected").write_bytes(os.urandom(8))
        return freed

    def last_collection(self) -> bytes:
        """A token that changes whenever contents have been deleted."""
        with suppress(FileNotFoundError):
            return (self.folder / "collected").read_bytes()
        return b""


class Tracker:
    """One run's baseline. It is on disk, so a new process can tell what a crashed call did."""

    def __init__(self, snapshots: Snapshots, file: Path) -> None:
        self._snapshots = snapshots
        self.root, self.read = snapshots.root, snapshots.read
        self.found_edits = False
        """The last `before` found changes that no call had made."""
        self._file, self.folder = file, file.parent
        self._lock = threading.Lock()
        self._version: int = 0
        self._claimed: list[FileChange] = []
        self._collection: bytes | None = None
        with _explained(file):
            file.touch(mode=0o600)
            self._db = sqlite3.connect(file, check_same_thread=False)
            try:
                self._baseline = self._load()
            except BaseException:
                self._db.close()
                raise
        self._latest = self._baseline
        self.large_files = LargeFiles(snapshots.root, snapshots.blobs)
        self._watch = Watch(snapshots.root)
        self._secret_files: tuple[Tree, list[Path]] = ({}, [])
        self._is_settled = False
        """The last scan ended, and left nothing to try again."""

    def before(
        self,
        *,
        must_keep: bool = True,
        claim: bool = False,
        own: Callable[[list[FileChange]], list[FileChange]] = list,
    ) -> list[FileChange]:
        """Make the present state the baseline, and keep its content.

        With `claim`, what has changed since the last look is the run's work, not the user's. It
        is returned, and `changes` starts with it. `own` picks the run's part of it.
        """
        with self._lock, _explained(self._file):
            last = self._latest
            old, new = self._baseline or {}, self._scan(must_keep=must_keep, may_skip=not claim)
            edits = list(_differences(last, new)) if last is not None else []
            self._claimed, self.found_edits = own(edits) if claim else [], bool(edits)
            self.large_files.note_made(self._claimed)
            self.large_files.take_stock(new)
            if self._claimed:
                self._snapshots.blobs.flush(_stored([change.before for change in self._claimed]))
            if new is self._baseline:
                return self._claimed
            gone = [(os.fsencode(path),) for path in old.keys() - new.keys()]
            rows = [
                (os.fsencode(path), entry.state.model_dump_json(), entry.stamp, entry.secret)
                for path, entry in new.items()
                if entry is not old.get(path)
            ]
            pruned = [(path, old[path].state) for path in old.keys() - new.keys()]
            with self._db:
                self._db.executemany(
                    "REPLACE INTO pruned VALUES (?, ?)",
                    [(escape_name(p), s.model_dump_json()) for p, s in pruned if is_git_object(p)],
                )
                self._db.executemany("DELETE FROM entries WHERE path = ?", gone)
                self._db.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", rows)
                if self._version < FORMAT_VERSION:
                    self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            self._version = FORMAT_VERSION
            self._baseline = new
            return self._claimed

    def look_ahead(self) -> None:
        """Take the first, slow look now, so that the first `before` finds it done."""
        with self._lock, suppress(AutoagentError, OSError):
            if self._latest is None:
                self._scan(must_keep=True)

    def changes(self, *, all_ended: bool = False, claimed: bool = True) -> list[FileChange]:
        """How the workspace differs from the baseline, which stays where it is.

        `all_ended` says that none of the run's processes is alive, to hold a file mapped.
        Without `claimed`, what `before` has claimed is left out.
        """
        with self._lock, _explained(self._file):
            if self._baseline is None:
                return []
            changes = list(_differences(self._baseline, self._scan(may_skip=all_ended)))
            self.large_files.note_made(changes)
            with suppress(OSError):
                self._snapshots.blobs.flush(_stored([change.before for change in changes]))
            return [*self._claimed, *changes] if claimed else changes

    def present(self) -> dict[str, FileState]:
        """The workspace as it is now. The baseline stays where it is."""
        with self._lock, _explained(self._file):
            last, collection = self._latest, self._collection
            states = {path: entry.state for path, entry in self._scan(may_skip=True).items()}
            if self._latest is not last:  # The next look must still see what has changed.
                self._latest, self._collection, self._is_settled = last, collection, False
            return states

    def state_of(self, path: str) -> FileState | None:
        entry = (self._latest or {}).get(unescape_name(path))
        return entry.state if entry else None

    def pruned(self) -> list[FileChange]:
        """The git objects that have gone since the run began, whoever removed them."""
        with self._lock, _explained(self._file):
            return [
                FileChange(path=path, before=FileState.model_validate_json(state), after=None)
                for path, state in self._db.execute("SELECT * FROM pruned")
            ]

    def is_short_of_room(self) -> bool:
        return self._snapshots.blobs.spare_bytes() < _WARN_AT_SPARE_BYTES

    def secret_files(self) -> list[Path]:
        """The `.env` files of the last walk, however large the tree is."""
        tree = self._latest or {}
        if self._secret_files[0] is not tree:
            names = [path for path in tree if ".env" in path and not is_clutter(path)]
            self._secret_files = tree, [self._snapshots.root / name for name in names]
        return self._secret_files[1]

    def git_pointers(self) -> list[Path]:
        """The files and links of the last walk that tell git where a repository is."""
        return [
            self._snapshots.root / path
            for path, entry in (self._latest or {}).items()
            if f"/{path}".endswith(("/.git", "/commondir")) and entry.state.kind != "folder"
        ]

    def digests(self) -> set[str]:
        """The contents that `Snapshots.collect` must keep for this run, beside its changes."""
        pruned = [change.before for change in self.pruned()]
        with self._lock:
            trees = (self._baseline or {}, self._latest or {})
            states = (entry.state for tree in trees for entry in tree.values())
            return _stored(pruned) | {digest for state in states for digest in digests_of(state)}

    def close(self) -> None:
        self._watch.close()
        self._db.close()

    def _load(self) -> Tree | None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise AutoagentError(f"{self._file} is from a newer autoagent. Upgrade to open it.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute(
            "CREATE TABLE IF NOT EXISTS entries "
            "(path BLOB PRIMARY KEY, state TEXT, stamp TEXT, secret TEXT) WITHOUT ROWID"
        )
        self._db.execute("CREATE TABLE IF NOT EXISTS pruned (path TEXT PRIMARY KEY, state TEXT)")
        self._version = version
        if not version:  # It is set along with the first baseline.
            return None
        return {
            os.fsdecode(path): Entry(FileState.model_validate_json(state), stamp, secret)
            for path, state, stamp, secret in self._db.execute("SELECT * FROM entries")
        }

    def _scan(self, *, must_keep: bool = False, may_skip: bool = False) -> Tree:
        known = self._latest or {}
        if (collection := self._snapshots.last_collection()) != self._collection:
            missing = _stored([e.state for e in known.values()]) - self._snapshots.blobs.digests()
            known = {p: e for p, e in known.items() if missing.isdisjoint(digests_of(e.state))}
        elif may_skip and self._is_settled and self._watch.is_quiet():
            return known
        self._is_settled = False
        root, blobs = self._snapshots.root, self._snapshots.blobs
        self._latest = scan(root, known, blobs, self._watch, must_keep=must_keep)
        self._is_settled = all(e.stamp or e.state.kept or e.secret for e in self._latest.values())
        self._collection = collection
        return self._latest


def digests_of(state: FileState) -> list[str]:
    """What it needs of the snapshots."""
    return [each for each in (state.kind == "file" and state.digest, state.metadata) if each]


def _stored(states: list[FileState | None]) -> set[str]:
    return {digest for state in states if state and state.kept for digest in digests_of(state)}


def _differences(old: Tree, new: Tree) -> Iterator[FileChange]:
    if new is old:
        return
    paths = [path for path, entry in new.items() if entry is not old.get(path)]
    # What comes to light when a closed folder is opened is not new, and undo must not remove it.
    closed = {
        p for p in paths if p in old and old[p].state.kind == "folder" and not old[p].state.kept
    }
    for path in sorted([*paths, *(old.keys() - new.keys())]):
        before, after = (tree[path].state if path in tree else None for tree in (old, new))
        is_changed = not same(before, after) or metadata.differs(before, after)
        if is_changed and (before or not is_beneath(path, closed)):
            yield FileChange(path=escape_name(path), before=before, after=after)


@contextmanager
def _explained(place: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise AutoagentError(
            f"Cannot save the snapshot that undo needs ({cause}). "
            f"Check that the disk of {place.parent} has room and can be written. "
            "`autoagent delete --older-than DAYS` frees the snapshots of old runs."
        ) from error
    except (sqlite3.DatabaseError, ValueError) as error:
        raise AutoagentError(
            f"{place} is damaged. Delete it and try again; finished steps can still be undone."
        ) from error
