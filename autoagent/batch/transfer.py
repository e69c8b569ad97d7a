"""A folder's content as plain values, to travel between machines that share no disk."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

from autoagent.core.decoding import escape_name
from autoagent.workspace.disk import open_regular
from autoagent.workspace.secret_files import is_secret_name

MAX_BYTES = 200_000_000
MAX_ENTRIES = 20_000
MAX_DEPTH = 100
_UP_THEN_DOWN = re.compile(rb"((?:\.\.(?:/|\Z))*)(.*)", re.DOTALL)


class Entry(NamedTuple):
    path: bytes
    kind: Literal["folder", "file", "link"]
    mode: int
    data: bytes
    """A file's content, or a link's target."""


class TransferError(Exception):
    """The message goes on from the name of what was to travel."""


def _refuse(problem: str) -> NoReturn:
    raise TransferError(problem)


def pack(
    top: Path,
    secrets: Sequence[str],
    skip: Collection[Path] = (),
    past_limit: Callable[[str], None] = _refuse,
) -> tuple[list[Entry], list[str]]:
    """What a folder holds (or one file), and the names of what may not leave with it.

    If `past_limit` does not raise, what fits is packed, and the largest files are left.
    """
    top = top.resolve()
    root = top if top.is_dir() else top.parent
    entries: list[Entry] = []
    left_out: list[str] = []
    try:
        found = list(_walk(top, skip, past_limit)) if top.is_dir() else [(top, top.stat())]
        if too_large := _too_large(found):
            past_limit(f"is over the limit of {MAX_BYTES:,} bytes")
        hidden = _secret_files([path for path, _ in found])
        for path, info in found:
            if path in too_large:
                continue
            entry = None if (info.st_dev, info.st_ino) in hidden else _entry(root, path, info)
            if entry is None or any(os.fsencode(secret) in entry.data for secret in secrets):
                left_out.append(escape_name(str(path.relative_to(root))))
            else:
                entries.append(entry)
    except OSError as error:
        raise TransferError(f"cannot be read ({error.filename}: {error.strerror})") from error
    return entries, left_out


def _walk(
    top: Path, skip: Collection[Path], past_limit: Callable[[str], None]
) -> Iterator[tuple[Path, os.stat_result]]:
    folders, count = [top], 0
    while folders:
        for path in sorted(folders.pop().iterdir()):
            if path in skip or path.name == "__pycache__":
                continue
            if (count := count + 1) > MAX_ENTRIES:
                return past_limit(f"is over the limit of {MAX_ENTRIES:,} files and folders")
            if len(path.parts) - len(top.parts) > MAX_DEPTH:
                past_limit(f"is over the limit of {MAX_DEPTH} folders deep")
                break
            yield path, (info := path.lstat())
            if stat.S_ISDIR(info.st_mode) and not is_secret_name(path.name):
                folders.append(path)


def _too_large(found: list[tuple[Path, os.stat_result]]) -> set[Path]:
    """The largest files, without which the rest is within the limit."""
    sizes = {path: info.st_size for path, info in found if not stat.S_ISDIR(info.st_mode)}
    paths = sorted(sizes, key=sizes.__getitem__)
    totals = accumulate(sizes[path] for path in paths)
    return {path for path, total in zip(paths, totals, strict=True) if total > MAX_BYTES}


def _secret_files(paths: list[Path]) -> set[tuple[int, int]]:
    """By identity, since a `.env` may be a link to a file with a harmless name."""
    identities = set()
    for path in paths:
        if is_secret_name(path.name):
            with suppress(OSError):
                identities |= {(info.st_dev, info.st_ino) for info in (path.lstat(), path.stat())}
    return identities


def _entry(root: Path, path: Path, info: os.stat_result) -> Entry | None:
    name, mode = os.fsencode(path.relative_to(root)), info.st_mode
    if stat.S_ISDIR(mode):
        return Entry(name, "folder", mode & 0o777, b"")
    if stat.S_ISREG(mode):
        with open_regular(root, path) as file:
            return Entry(name, "file", mode & 0o777, file.read(info.st_size))
    if stat.S_ISLNK(mode) and (target := Path(os.path.realpath(path))).is_relative_to(root):
        return Entry(name, "link", 0o777, os.fsencode(os.path.relpath(target, path.parent)))
    return None


def unpack(entries: Sequence[Entry], root: Path) -> None:
    """Fill a new folder. The entries may be hostile: none can reach or point outside it."""
    if len(entries) > MAX_ENTRIES or sum(len(entry.data) for entry in entries) > MAX_BYTES:
        raise TransferError(f"is over the limit of {MAX_ENTRIES:,} files or {MAX_BYTES:,} bytes")
    for entry in entries:
        if not _stays_inside(entry):
            raise TransferError(f"holds a path or link that is not allowed, {entry.path[:200]!r}")
    placed = [(root / os.fsdecode(entry.path), entry) for entry in entries]
    try:
        root.mkdir()
        # Every folder exists before any link does, so nothing is ever made by way of a link.
        for path, entry in placed:
            (path if entry.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        for path, entry in placed:
            if entry.kind == "link":
                path.symlink_to(os.fsdecode(entry.data))
            elif entry.kind == "folder":
                path.chmod(entry.mode & 0o775 | stat.S_IRWXU)
            else:
                with path.open("xb") as file:
                    file.write(entry.data)
                path.chmod(entry.mode & 0o775 | stat.S_IRUSR)
    except OSError as error:
        raise TransferError(f"cannot be written ({error.filename}: {error.strerror})") from error


def _stays_inside(entry: Entry) -> bool:
    if not _only_descends(entry.path) or is_secret_name(os.fsdecode(os.path.basename(entry.path))):
        return False
    if entry.kind != "link" or entry.data == b".":
        return True
    # A link climbs real folders, then only descends. After another link, ".." could go anywhere.
    [(up, down)] = _UP_THEN_DOWN.findall(entry.data)[:1]
    return up.count(b"..") <= entry.path.count(b"/") and (not down or _only_descends(down))


def _only_descends(path: bytes) -> bool:
    parts = path.split(b"/")
    return b"\0" not in path and len(parts) <= MAX_DEPTH and {b"", b".", b".."}.isdisjoint(parts)
