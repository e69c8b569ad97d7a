"""Taking stock of a workspace: a stat walk, and a copy of only what is new."""

import hashlib
import os
import stat
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoagent.core.decoding import escape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileState
from autoagent.snapshots import metadata
from autoagent.snapshots.blobs import CHUNKED_FROM_BYTES, Blobs, open_unfollowed
from autoagent.snapshots.ranks import Rank, rank_of
from autoagent.snapshots.watch import Watch
from autoagent.workspace.disk import CACHE_FOLDERS
from autoagent.workspace.hard_links import is_installed
from autoagent.workspace.secret_files import is_secret_name

MAX_FILE_BYTES = 100_000_000
MAX_TOTAL_BYTES = 1_000_000_000
MAX_ADDED_BYTES = 5_000_000_000
MAX_ENTRIES = 500_000
# Each name of a hard link lists the others, which must not grow with the square of their number.
_MOST_LINKS = 20


class Entry(NamedTuple):
    state: FileState
    stamp: str
    """While the file's stamp is this one, `state` holds. Empty if that cannot be trusted."""
    secret: str = ""
    """A secret file's identity, by which it is known after a rename."""


Tree = dict[str, Entry]
"""By relative path, as the disk spells it."""


def time_digest(info: os.stat_result) -> str:
    """Stands in for the digest of a file that is not read. Before format 3 it had no inode."""
    return f"mtime:{info.st_mtime_ns}:{info.st_ino}"


def time_in(digest: str) -> int | None:
    """The time of modification, if this is a `time_digest`."""
    return int(digest.split(":")[1]) if digest.startswith("mtime:") else None


def same(one: FileState | None, other: FileState | None) -> bool:
    if one is None or other is None:
        return one is other
    return one is other or all(
        getattr(one, field) == getattr(other, field) for field in ("kind", "mode", "size", "digest")
    )


def is_beneath(path: str, folders: set[str]) -> bool:
    return bool(folders) and any(str(parent) in folders for parent in Path(path).parents)


def scan(
    root: Path, known: Mapping[str, Entry], blobs: Blobs, watch: Watch, *, must_keep: bool
) -> Tree:
    """The workspace as it is now. Only files whose stamp is not in `known` are read.

    With `must_keep`, a full disk is an error if it leaves one of the user's own files unstored.
    """
    started = time.time_ns()
    watch.begin_walk()
    found, closed = _walk(root, watch)
    watch.end_walk(found.values())
    # What cannot be seen is taken to be as it was, not to be gone.
    tree = {path: e for path, e in known.items() if is_beneath(path, closed)} if closed else {}
    fresh = []
    for path, info in found.items():
        entry = known.get(path)
        if path in closed:
            mode = stat.S_IMODE(info.st_mode)
            tree[path] = Entry(FileState(kind="folder", mode=mode, kept=False), "")
        elif entry and entry.stamp == _stamp(info):
            tree[path] = entry
        else:
            fresh.append(path)
    if not fresh:
        return tree

    secrets = _secret_identities(root, found) | {e.secret for e in known.values() if e.secret}
    used = Counter[Rank]()
    # Read again only because their stamps were too young to trust, these hold their room already.
    doubted = ((p, known[p]) for p in fresh if p in known and not known[p].stamp)
    placed = {p: e for p, e in doubted if e.state.kept and e.state.size == found[p].st_size}
    for path, entry in (tree | placed).items():
        used[rank_of(path)] += entry.state.size * entry.state.kept
    # Nothing that is stored already can crowd out what the user has just saved.
    own_before = used[Rank.OWN]
    for rank, size, path in sorted((rank_of(p), found[p].st_size, p) for p in fresh):
        info = found[path]
        room = MAX_TOTAL_BYTES - sum(used[higher] for higher in Rank if higher <= rank)
        if rank is Rank.OWN:
            room += own_before
        if rank is not Rank.GIT_OBJECT:
            room = min(room, MAX_FILE_BYTES)
        if blobs.added + size > MAX_ADDED_BYTES:
            room = min(room, CHUNKED_FROM_BYTES)
        room = size if path in placed else room
        secret = _identity(info) if _identity(info) in secrets else ""
        # A second look would tell no more of a file that is not read.
        is_read = size <= room or not stat.S_ISREG(info.st_mode)
        stamp = "" if is_read and _is_racy(info, started) else _stamp(info)
        try:
            state = _capture(f"{root}/{path}", info, None if secret else blobs, room)
        except OSError:
            if must_keep and rank is Rank.OWN:
                raise
            state, stamp = _unread(info), "" if rank is Rank.OWN else stamp
        if state:
            used[rank] += state.size * (state.kept and path not in placed)
            tree[path] = Entry(state, stamp, secret)
    _note_links(tree, found)
    return tree


def _note_links(tree: Tree, found: Mapping[str, os.stat_result]) -> None:
    families: dict[tuple[int, int], list[str]] = {}
    for path, info in found.items():
        if info.st_nlink > 1 and stat.S_ISREG(info.st_mode) and path in tree:
            families.setdefault((info.st_dev, info.st_ino), []).append(path)
    for family in (family for family in families.values() if family[1:]):
        own = sorted(path for path in family if not is_installed(path))
        for path in own:
            links = tuple(escape_name(other) for other in own[:_MOST_LINKS] if other != path)
            if (entry := tree[path]).state.links != links:
                tree[path] = entry._replace(state=entry.state.model_copy(update={"links": links}))


def _walk(root: Path, watch: Watch) -> tuple[dict[str, os.stat_result], set[str]]:
    """Everything beneath `root`, and the folders that could not be looked into."""
    found: dict[str, os.stat_result] = {}
    closed = set()
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        watch.add(f"{root}/{prefix}")
        try:
            with os.scandir(f"{root}/{prefix}") as entries:
                for entry in entries:
                    try:
                        info = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    if stat.S_ISDIR(info.st_mode):
                        if entry.name in CACHE_FOLDERS:
                            continue
                        prefixes.append(f"{prefix}{entry.name}/")
                    found[prefix + entry.name] = info
                    if len(found) > MAX_ENTRIES:
                        raise AutoagentError(
                            f"{root} holds over {MAX_ENTRIES:,} files and folders, too many to "
                            "keep track of for undo. Choose a smaller workspace with -w."
                        )
        except OSError as error:
            if not prefix:
                raise AutoagentError(
                    f"Cannot read the workspace {root}: {error.strerror}."
                ) from error
            if isinstance(error, FileNotFoundError | NotADirectoryError):
                del found[prefix[:-1]]
            else:
                closed.add(prefix[:-1])
    return found, closed


def _stamp(info: os.stat_result) -> str:
    # A program can set a file's mtime back, but not its ctime.
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns} {info.st_mode}"


def _is_racy(info: os.stat_result, started: int) -> bool:
    """Whether a further write could fall in the same tick of the file system's clock."""
    second = 1_000_000_000
    tick = second // 20 if info.st_ctime_ns % second else 2 * second
    return info.st_ctime_ns > started - tick


def _identity(info: os.stat_result) -> str:
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns}"


def _secret_identities(root: Path, found: Mapping[str, os.stat_result]) -> set[str]:
    identities = set()
    for path in found:
        if ".env" in path.lower() and is_secret_name(os.path.basename(path)):
            with suppress(OSError):
                # Through links: the secrets are in what `.env` points to.
                if stat.S_ISREG((info := os.stat(root / path)).st_mode):
                    identities.add(_identity(info))
    return identities


def state_at(path: Path, blobs: Blobs | None, *, is_read: bool = True) -> FileState | None:
    """One entry as it is now. With `blobs` its content is stored, unless it is a secret."""
    try:
        info = path.lstat()
    except OSError:
        return None
    blobs = None if is_secret_name(path.name) else blobs
    return _capture(str(path), info, blobs, MAX_FILE_BYTES if is_read else -1)


def _capture(path: str, info: os.stat_result, blobs: Blobs | None, room: int) -> FileState | None:
    """Describe one entry and store its content. `None` if it is gone, or is a pipe or a device."""
    mode, size = stat.S_IMODE(info.st_mode), info.st_size
    more = metadata.store(path, info, blobs) if blobs else None
    if stat.S_ISDIR(info.st_mode):
        return FileState(kind="folder", mode=mode, metadata=more)
    if stat.S_ISLNK(info.st_mode):
        with suppress(OSError):
            return FileState(kind="link", mode=0o777, digest=escape_name(os.readlink(path)))
    if not stat.S_ISREG(info.st_mode):
        return None
    if size > room:
        return _unread(info).model_copy(update={"metadata": more})
    try:
        file = open_unfollowed(path)
    except OSError as error:
        return None if isinstance(error, FileNotFoundError) else _unread(info)
    with file:
        if not os.path.samestat(os.fstat(file.fileno()), info):
            return _unread(info)
        if blobs:
            digest, size = blobs.put(file, size)
        else:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    return FileState(
        kind="file", mode=mode, size=size, digest=digest, kept=bool(blobs), metadata=more
    )


def _unread(info: os.stat_result) -> FileState:
    mode = stat.S_IMODE(info.st_mode)
    return FileState(
        kind="file", mode=mode, size=info.st_size, digest=time_digest(info), kept=False
    )
