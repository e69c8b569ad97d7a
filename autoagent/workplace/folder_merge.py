"""Bringing a copy's changes into the user's folder, one whole file at a time."""

import errno
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import FileChange, FileState
from autoagent.core.relocation import Relocation, repointed
from autoagent.core.spelling import is_misspelled, twins
from autoagent.snapshots.linked import rejoin
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.scan import state_at, time_in
from autoagent.snapshots.store import Snapshots
from autoagent.workplace.merge import MAX_BYTES, ConflictError, is_same, merged, stored
from autoagent.workspace.disk import (
    BULKY_FOLDERS,
    CACHE_FOLDERS,
    has_writer,
    open_regular,
    parent_of,
    take_attributes,
    take_owner,
)
from autoagent.workspace.renames import exchange, rename_if_free

# Always the same name, so that a second try can clear away what a killed one left.
_DRAFT = ".autoagent-apply.tmp"
SAVED, _IN_USE = "The user has changed it", "A program has that database open"


@dataclass
class Plan:
    changes: list[FileChange] = field(default_factory=list)
    """From the user's version to the one that is wanted; the same, if they have that already."""
    merged: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)


class FolderMerge:
    def __init__(self, snapshots: Snapshots, relocation: Relocation) -> None:
        self._root, self._blobs, self._moved = snapshots.root, snapshots.blobs, relocation
        self._stamps: dict[str, object] = {}
        self.twins: set[Path] = set()
        """Each of these is there only if its folder lists that very spelling."""
        self.written_in_place: Collection[str] = ()
        """Files to write into, as a script did, though a kill could then leave them torn."""
        self.split: list[str] = []
        """Hard links that were replaced, and whose other names did not all follow."""

    def plan(self, changes: Sequence[FileChange]) -> Plan:
        """`changes` are the run's, oldest first. Nothing in the user's folder is touched."""
        plan, chains = Plan(), by_path(changes)
        self.twins |= twins(self._root / unescape_name(path) for path in chains)
        for path, chain in sorted(chains.items()):
            hops = [(self.as_users(c.before), self.as_users(c.after)) for c in chain]
            now = self.look(path, like=hops[0][0])
            try:
                wanted = now
                for before, after in hops:
                    wanted = merged(self._blobs, before, after, wanted)
            except ConflictError:
                plan.conflicts.append(path)
                continue
            plan.changes.append(FileChange(path=path, before=now, after=wanted))
            if wanted and wanted.kind == "file" and not is_same(wanted, hops[-1][1]):
                plan.merged.append(path)
        # Half of an installation, or of a repository, is worse than either one's.
        plan.conflicts = sorted({unit_of(path) for path in plan.conflicts})
        plan.changes = [c for c in plan.changes if unit_of(c.path) not in plan.conflicts]
        return plan

    def look(self, path: str, like: FileState | None) -> FileState | None:
        """What the user has there now, with its content stored. It is `like`, if it is the same."""
        file = self._root / unescape_name(path)
        self._stamps[path] = self._stamp(file)
        if self._stamps[path] is None:
            return None
        if like and like.kind == "file" and not like.kept:
            unstored = state_at(file, None, is_read=time_in(like.digest) is None)
            return like if is_same(unstored, like) else unstored
        now = state_at(file, self._blobs)
        if now and like and now.kind == like.kind == "link" and now != like:
            # A copy spells some links another way.
            ends = {os.path.normpath(file.parent / unescape_name(s.digest)) for s in (now, like)}
            return like if len(ends) == 1 else now
        if now and like and like.links:
            inode = self._inode(path)
            links = tuple(other for other in like.links if self._inode(other) == inode)
            return now.model_copy(update={"links": links})
        return now

    def as_users(self, state: FileState | None) -> FileState | None:
        """With the user's folder wherever it names the copy, which will be gone."""
        moved = self._moved
        if state and state.kind == "link":
            target = Path(unescape_name(state.digest))
            if target.is_relative_to(moved.copy):
                return state.model_copy(update={"digest": escape_name(str(moved.outside(target)))})
        elif state and state.kept and 0 < state.size <= MAX_BYTES and not moved.at_own_path:
            data = self._blobs.read(state.digest) or b""
            if os.fsencode(moved.copy) in data and b"\0" not in data:
                return stored(self._blobs, repointed(data, moved.copy, moved.original), state.mode)
        return state

    def write(self, changes: Sequence[FileChange]) -> dict[str, str]:
        """Returns the paths that were left as they are, each with `SAVED` or another reason."""
        todo = [change for change in changes if not is_same(change.before, change.after)]
        kept = (c.before for c in todo if c.before and c.before.kept and not is_clutter(c.path))
        self._blobs.flush(state.digest for state in kept if state.kind == "file")
        failed = {c.path: _IN_USE for c in todo if self._is_open_database(c.path)}
        gone = [
            c
            for c in todo
            if c.before and not (c.after and _is_folder(c.before) == _is_folder(c.after))
        ]
        moved = self._link_moved([change for change in todo if change.path not in failed])
        for change in sorted(gone, key=lambda change: change.path, reverse=True):
            try:
                if change.path not in failed:
                    self._remove(change)
            except OSError as error:
                # A folder may stay for the user's new files, unless something is to replace it.
                if change.after or not _is_folder(change.before):
                    failed[change.path] = _reason(error)
        made = [c for c in todo if c.after and c.path not in failed and c.path not in moved]
        counts = {c.path: self._links(c.path) for c in made if c.before}
        for change in made:
            try:
                self._put(change)
            except OSError as error:
                failed[change.path] = _reason(error)
        # Names that the user has parted since the copy was made stay apart.
        own = (c for c in made if c.path not in failed and (not c.before or c.before.links))
        rejoin(self._root, {change.path: change.after for change in own if change.after})
        self.split += [path for path, count in counts.items() if 0 < self._links(path) < count]
        for change in reversed(made):  # Last, since a folder may end up read-only.
            if change.after and _is_folder(change.after) and change.path not in failed:
                file = self._root / unescape_name(change.path)
                with suppress(OSError), parent_of(self._root, file / "any") as folder:
                    os.fchmod(folder, change.after.mode)
        return failed

    def keep_versions(self, changes: Iterable[FileChange], folder: Path) -> None:
        """Put the run's side of each beneath `folder`."""
        for path, chain in by_path(changes).items():
            state, target = self.as_users(chain[-1].after), folder / unescape_name(path)
            if state and state.kind != "folder":
                folder.mkdir(0o700, parents=True, exist_ok=True)
                with suppress(OSError), parent_of(folder, target, make=True) as parent:
                    self._draft(path, state, parent, target.name)
                    os.replace(_DRAFT, target.name, src_dir_fd=parent, dst_dir_fd=parent)

    def clear_drafts(self, paths: Iterable[str]) -> None:
        for folder in {(self._root / unescape_name(path)).parent for path in paths}:
            with suppress(OSError), parent_of(self._root, folder / _DRAFT) as parent:
                os.unlink(_DRAFT, dir_fd=parent)

    def _stamp(self, file: Path) -> object:
        """`None` if nothing is there, or only by way of a link or of a twin's spelling."""
        if self.twins and any(map(is_misspelled, self.twins & {file, *file.parents})):
            return None
        with suppress(OSError), parent_of(self._root, file) as folder:
            return _stamp_of(os.lstat(file.name, dir_fd=folder))
        return None

    def _inode(self, path: str) -> int:
        with suppress(OSError):
            return os.lstat(self._root / unescape_name(path)).st_ino
        return 0

    def _links(self, path: str) -> int:
        with suppress(OSError):
            found = os.lstat(self._root / unescape_name(path))
            return found.st_nlink if stat.S_ISREG(found.st_mode) and not is_clutter(path) else 0
        return 0

    def _is_open_database(self, path: str) -> bool:
        """SQLite keeps its newest rows in a second file, which must stay with the first."""
        file = f"{self._root}/{unescape_name(path)}".removesuffix("-wal").removesuffix("-shm")
        return os.path.lexists(f"{file}-wal") and os.path.lexists(f"{file}-shm")

    def _refuse_if_saved(self, path: str) -> None:
        if self._stamp(self._root / unescape_name(path)) != self._stamps[path]:
            raise FileExistsError

    def _link_moved(self, changes: Sequence[FileChange]) -> set[str]:
        """A file that was only moved stays the same file, with its attributes and other names."""
        own = [] if self.twins else [c for c in changes if not is_clutter(c.path)]
        gone: dict[tuple[FileState | None, str], set[str]] = {}
        for change in own:
            if (
                (state := change.before)
                and state.kind == "file"
                and state.kept
                and not change.after
            ):
                for name in (Path(change.path).name, ""):
                    gone.setdefault((state, name), set()).add(change.path)
        moved, taken = set[str](), set[str]()
        for change in (change for change in own if not change.before):
            # Of several files with one content, the one with the same name.
            alike = gone.get((change.after, Path(change.path).name)) or gone.get((change.after, ""))
            if not alike or len(alike) > 1 or (source := min(alike)) in taken:
                continue
            taken.add(source)
            old, new = (self._root / unescape_name(path) for path in (source, change.path))
            with (
                suppress(OSError),
                parent_of(self._root, old) as here,
                parent_of(self._root, new, make=True) as there,
            ):
                self._refuse_if_saved(source)
                os.link(
                    old.name, new.name, src_dir_fd=here, dst_dir_fd=there, follow_symlinks=False
                )
                moved.add(change.path)
        return moved

    def _remove(self, change: FileChange) -> None:
        file = self._root / unescape_name(change.path)
        with parent_of(self._root, file) as folder:
            self._refuse_if_saved(change.path)
            if _is_folder(change.before):
                for cache in CACHE_FOLDERS & set(os.listdir(file)):
                    shutil.rmtree(file / cache, ignore_errors=True)
                os.rmdir(file.name, dir_fd=folder)
            else:
                os.replace(file.name, _DRAFT, src_dir_fd=folder, dst_dir_fd=folder)
                if _stamp_of(os.lstat(_DRAFT, dir_fd=folder)) != self._stamps[change.path]:
                    os.replace(_DRAFT, file.name, src_dir_fd=folder, dst_dir_fd=folder)
                    raise FileExistsError
                os.unlink(_DRAFT, dir_fd=folder)
        self._stamps[change.path] = None

    def _put(self, change: FileChange) -> None:
        assert change.after
        file = self._root / unescape_name(change.path)
        with parent_of(self._root, file, make=True) as folder:
            if change.after.kind == "folder":
                if self._stamp(file) is not True:
                    os.mkdir(file.name, dir_fd=folder)
            elif not self._write_into(change, folder, file.name):
                try:
                    self._draft(change.path, change.after, folder, file.name)
                    self._refuse_if_saved(change.path)
                    self._swap_in(folder, file.name, self._stamps[change.path])
                finally:
                    with suppress(OSError):
                        os.unlink(_DRAFT, dir_fd=folder)

    def _swap_in(self, folder: int, name: str, stamp: object) -> None:
        """What comes out is looked at again, since the user may save in this very moment."""
        if stamp is None:
            return rename_if_free(folder, _DRAFT, name)
        if exchange(folder, _DRAFT, name) and _stamp_of(os.lstat(_DRAFT, dir_fd=folder)) != stamp:
            exchange(folder, _DRAFT, name)
            raise FileExistsError
        return None

    def _write_into(self, change: FileChange, folder: int, name: str) -> bool:
        """A program that has the file open, such as a log's writer, must not lose hold of it."""
        old, new = change.before, change.after
        if not (old and new and old.kind == new.kind == "file" and old.mode == new.mode):
            return False
        if not (old.kept and new.kept and old.size and os.lstat(name, dir_fd=folder).st_nlink == 1):
            return False
        is_meant = change.path in self.written_in_place or has_writer(name, folder)
        if not (is_meant or new.size > old.size):
            return False
        before, after = (b"".join(self._blobs.parts(state.digest)) for state in (old, new))
        if not ((has_grown := after.startswith(before)) or is_meant) or not old.mode & stat.S_IWUSR:
            return False
        flags = os.O_WRONLY | os.O_NOFOLLOW | (os.O_APPEND if has_grown else 0)
        with open(os.open(name, flags, dir_fd=folder), "wb", buffering=0) as file:
            if _stamp_of(os.fstat(file.fileno())) != self._stamps[change.path]:
                raise FileExistsError
            try:
                rest = memoryview(after.removeprefix(before))
                while rest:
                    rest = rest[file.write(rest) :]
                if not has_grown:
                    file.truncate()
                os.fsync(file.fileno())
            except OSError:  # The disk is full, but has the room that the old content took.
                file.truncate(len(before))
                if not has_grown:
                    os.pwrite(file.fileno(), before, 0)
                raise
        return True

    def _draft(self, path: str, state: FileState, folder: int, name: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(_DRAFT, dir_fd=folder)
        if state.kind == "link":
            return os.symlink(unescape_name(state.digest), _DRAFT, dir_fd=folder)
        descriptor = os.open(_DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with open(descriptor, "wb") as file:
            take_owner(descriptor, name, folder)
            take_attributes(descriptor, name, folder)
            self._fill(file, path, state)
            file.flush()
            os.fchmod(descriptor, state.mode)
            if (modified := time_in(state.digest)) is not None:  # It is known by that.
                os.utime(descriptor, ns=(modified, modified))
            return None if is_clutter(path) else os.fsync(descriptor)

    def _fill(self, file: BinaryIO, path: str, state: FileState) -> None:
        """Secrets and very large files are in no snapshot, so they come from the copy itself."""
        if state.kept or self._blobs.has_alias(state.digest):
            return file.writelines(self._blobs.parts(state.digest))
        if not self._moved.copy.exists():
            raise OSError(errno.ENOENT, "No snapshot holds it, and the run's copy is gone")
        root = self._moved.inside(self._root)
        with open_regular(root, root / unescape_name(path)) as source:
            return shutil.copyfileobj(source, file)


def by_path(changes: Iterable[FileChange]) -> dict[str, list[FileChange]]:
    """Changes that follow on from each other become one."""
    chains: dict[str, list[FileChange]] = {}
    for change in changes:
        chain = chains.setdefault(change.path, [])
        if chain and is_same(chain[-1].after, change.before):
            chain[-1] = FileChange(path=change.path, before=chain[-1].before, after=change.after)
        else:
            chain.append(change)
    return {p: c for p, c in chains.items() if c[1:] or not is_same(c[0].before, c[0].after)}


def unit_of(path: str) -> str:
    """The folder of installed packages or the repository that it lies in; else the path itself."""
    parts = path.split("/")
    bulky = next((n for n, part in enumerate(parts) if part in BULKY_FOLDERS), len(parts))
    return "/".join(parts[: bulky + 1])


def _stamp_of(info: os.stat_result) -> object:
    """Without the time of change, which a rename sets."""
    return stat.S_ISDIR(info.st_mode) or (info.st_ino, info.st_size, info.st_mtime_ns, info.st_mode)


def _reason(error: OSError) -> str:
    in_the_way = (None, errno.EEXIST, errno.ENOTDIR, errno.ELOOP, errno.ENOTEMPTY, errno.EISDIR)
    return SAVED if error.errno in in_the_way else error.strerror or str(error)


def _is_folder(state: FileState | None) -> bool:
    return state is not None and state.kind == "folder"
