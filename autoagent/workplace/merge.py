"""The three-way merge of one file: as it was copied, as the run left it, as the user has it."""

import codecs
import io
import tempfile
from pathlib import Path
from typing import NamedTuple

from autoagent.core.records import FileState
from autoagent.snapshots.blobs import Blobs
from autoagent.snapshots.scan import same, time_in
from autoagent.workspace.git import GitError, git

MAX_BYTES = 20_000_000
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class ConflictError(Exception):
    pass


def merged(
    blobs: Blobs, base: FileState | None, theirs: FileState | None, ours: FileState | None
) -> FileState | None:
    """`ours` with the change from `base` to `theirs`. Raises `ConflictError`."""
    if is_same(ours, base):
        return theirs
    if is_same(theirs, base) or is_same(theirs, ours):
        return ours
    if ours and ours.kind == "folder" and (theirs or base or ours).kind == "folder":
        return theirs and ours
    if not (base and theirs and ours and base.kind == theirs.kind == ours.kind == "file"):
        if ours and theirs and _same_content(ours, theirs):
            return ours
        raise ConflictError
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if _same_content(ours, base):
        return theirs.model_copy(update={"mode": mode})
    if _same_content(theirs, base) or _same_content(theirs, ours):
        return ours.model_copy(update={"mode": mode})
    text = stored(blobs, _merged_text(*(_text(blobs, s) for s in (base, theirs, ours))), mode)
    return text.model_copy(update={"links": theirs.links})


def stored(blobs: Blobs, data: bytes, mode: int) -> FileState:
    digest, size = blobs.put(io.BufferedReader(io.BytesIO(data)), len(data))
    return FileState(kind="file", mode=mode, size=size, digest=digest)


def is_same(one: FileState | None, other: FileState | None) -> bool:
    if one is None or other is None:
        return one is other
    return same(one, other) or (one.mode == other.mode and _same_content(one, other))


def _same_content(one: FileState, other: FileState) -> bool:
    """A file that was too large to read is known by its time, which a copy keeps."""
    if (one.kind, one.size) != (other.kind, other.size):
        return False
    modified = time_in(one.digest) if one.kind == "file" else None
    return one.digest == other.digest or (
        modified is not None and modified == time_in(other.digest)
    )


class _Text(NamedTuple):
    """An editor may save a file in another form, which is no change to any of its lines."""

    lines: bytes
    mark: bytes
    has_returns: bool


def _text(blobs: Blobs, state: FileState) -> _Text:
    if state.size > MAX_BYTES or (data := blobs.read(state.digest)) is None:
        raise ConflictError
    if mark := next((mark for mark in _MARKS if data.startswith(mark)), b""):
        try:
            data = data.removeprefix(mark).decode(_MARKS[mark]).encode()
        except UnicodeError as error:
            raise ConflictError from error
    # Mixed line ends are content, and stay as they are.
    has_returns = 0 < data.count(b"\n") == data.count(b"\r\n")
    return _Text(data.replace(b"\r\n", b"\n") if has_returns else data, mark, has_returns)


def _merged_text(base: _Text, theirs: _Text, ours: _Text) -> bytes:
    if any(b"\0" in text.lines for text in (base, theirs, ours)):
        raise ConflictError
    with tempfile.TemporaryDirectory(prefix="autoagent-") as folder:
        for name, text in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(text.lines)
        try:
            git(Path(folder), "merge-file", "-q", "ours", "base", "theirs")
        except GitError as error:
            raise ConflictError from error
        data = Path(folder, "ours").read_bytes()
    # One side may have changed the encoding, and the lines of both must not be mixed.
    if not _is_utf8(data) and any(
        not t.lines.isascii() and _is_utf8(t.lines) for t in (ours, theirs)
    ):
        raise ConflictError
    if theirs.has_returns if ours.has_returns == base.has_returns else ours.has_returns:
        data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    if mark := theirs.mark if ours.mark == base.mark else ours.mark:
        if not _is_utf8(data):
            raise ConflictError
        return mark + data.decode().encode(_MARKS[mark])
    return data


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
