"""What a run changed, as a patch that `git apply` takes, or with documents compared by meaning."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.home import Home
from autoagent.core.records import FileState
from autoagent.documents.comparing import is_comparable, readable_diff
from autoagent.documents.comparing.findings import MAX_TABLE_BYTES
from autoagent.documents.delimited import is_delimited
from autoagent.engine.state import RunState
from autoagent.journal.store import Journal
from autoagent.runs.selection import WORKSPACE, is_within, select
from autoagent.snapshots.scan import same
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.git import GitError, git, repository_of
from autoagent.workspace.ignoring import ignored_files

_SIDES = ("before", "after")
UNRECORDED = "What the last command changed is not recorded yet: it is at work, or was killed."


@dataclass(frozen=True)
class Patch:
    data: bytes
    ignored: list[str]
    """Left out, as git ignores them."""
    not_kept: list[str]
    """Left out, as the snapshots do not hold them: secrets, and very large files."""
    is_whole: bool


def patch_of(
    folder: Path, home: Home, *, stat: bool, only: Sequence[str] = (), readable: bool = False
) -> Patch:
    """From the snapshots, so that later edits are no part of it."""
    with Journal(folder) as journal:
        state = RunState.load(journal)
        if not state.has_begun:
            raise AutoagentError(f"Run {folder.name} has not begun.")
        snapshots = Snapshots(state.started.settings, home)
        try:
            names = set(select(only, snapshots.root, journal)) if only else {WORKSPACE}
        except UsageError as error:
            raise UsageError(f"{error} {UNRECORDED}") if state.is_changing else error from None
    changes = {
        path: (_as_file(change.before), _as_file(change.after))
        for path, change in sorted(state.changes.items())
        if ".git" not in path.split("/")
        and is_within(path, names)
        and not same(_as_file(change.before), _as_file(change.after))
    }
    ignored = ignored_files(snapshots.root, list(changes))
    changes = {path: sides for path, sides in changes.items() if path not in ignored}
    not_kept = [
        path
        for path, sides in changes.items()
        if any(
            s and s.kind == "file" and not (s.kept and snapshots.blobs.holds(s.digest))
            for s in sides
        )
    ]
    for path in not_kept:
        del changes[path]
    # Like git's own, a subfolder's patch names paths from the top of the repository.
    prefix = repository.prefix if (repository := repository_of(snapshots.root)) else ""
    documents = dict(_by_meaning(changes, prefix, snapshots)) if readable and not stat else {}
    changes = {path: sides for path, sides in changes.items() if path not in documents}
    stream = bytearray()
    for index, side in enumerate(_SIDES):
        stream += f"commit refs/heads/{side}\ncommitter a <a> 0 +0000\ndata 0\n".encode()
        for path, sides in changes.items():
            if file := sides[index]:
                stream += b"".join(_entry(prefix + unescape_name(path), file, snapshots))
    return Patch(
        (_compare(bytes(stream), stat) if changes else b"") + b"".join(documents.values()),
        sorted(ignored),
        not_kept,
        not state.is_changing,
    )


def _by_meaning(
    changes: Mapping[str, tuple[FileState | None, FileState | None]],
    prefix: str,
    snapshots: Snapshots,
) -> Iterator[tuple[str, bytes]]:
    """Git keeps what it shows well: a rename, a mode, a link, and a CSV file that came or went."""
    gone = {old.digest for old, new in changes.values() if old and not new}
    moved = gone & {new.digest for old, new in changes.values() if new and not old}
    for path, sides in changes.items():
        files = [side for side in sides if side]
        if not is_comparable(path) or any(file.kind != "file" for file in files):
            continue
        if len(files) == 1 and (is_delimited(path) or files[0].digest in moved):
            continue
        is_cut = is_delimited(path) and any(file.size > MAX_TABLE_BYTES for file in files)
        if is_cut or (len(files) == 2 and files[0].digest == files[1].digest):
            continue
        before, after = (snapshots.read(side.digest) if side else None for side in sides)
        if text := readable_diff(name := prefix + path, before, after):
            yield path, f"diff --readable a/{name} b/{name}\n{text}\n".encode(errors="replace")


def _as_file(state: FileState | None) -> FileState | None:
    return state if state and state.kind != "folder" else None


def _entry(name: str, file: FileState, snapshots: Snapshots) -> Iterator[bytes]:
    """In the language of `git fast-import`."""
    if file.kind == "link":
        mode, content = "120000", os.fsencode(unescape_name(file.digest))
    else:
        mode = "100755" if file.mode & 0o100 else "100644"
        content = b"".join(snapshots.blobs.parts(file.digest))
    quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(name))
    yield f'M {mode} inline "{quoted}"\ndata {len(content)}\n'.encode()
    yield content + b"\n"


def _compare(stream: bytes, stat: bool) -> bytes:
    form = ["--stat", "--summary"] if stat else ["--patch", "--binary"]
    try:
        with tempfile.TemporaryDirectory(prefix="autoagent-") as folder:
            git(Path(folder), "init", "--quiet", "--bare", "--template=")
            here = (Path(folder), "--git-dir=.", "-c", "core.quotepath=false")
            git(*here, "fast-import", "--quiet", feed=stream)
            return os.fsencode(git(*here, "diff-tree", "-r", "-M", *form, *_SIDES))
    except GitError as error:
        raise AutoagentError(f"Cannot make the diff: {error}.") from error
