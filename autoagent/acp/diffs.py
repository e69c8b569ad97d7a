"""Changes to files, as the pairs of old and new text from which editors draw a diff."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from acp import schema

from autoagent.acp.markdown import fenced, literal
from autoagent.core.decoding import decode, unescape_name
from autoagent.core.records import FileChange, FileState
from autoagent.core.text import listed
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots
from autoagent.ui.plain import printable

Content = schema.ContentToolCallContent | schema.FileEditToolCallContent

MAX_FILES = 20
MAX_BYTES = 500_000
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")


def as_content(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def path_in(root: Path, name: str) -> str:
    return printable(str(root / unescape_name(name)))


def files_among(changes: Sequence[FileChange]) -> list[FileChange]:
    """Without folders and git's own files. What tools made comes last."""
    files = [
        change
        for change in changes
        if ".git" not in change.path.split("/")
        and any(side and side.kind != "folder" for side in (change.before, change.after))
    ]
    return sorted(files, key=lambda change: is_clutter(change.path))


def recorded(
    changes: Sequence[FileChange], snapshots: Snapshots, mask: Callable[[str], str]
) -> list[Content]:
    """From the snapshots, so that what code changed shows too, and no later edit does."""

    def text_of(state: FileState | None) -> str | None:
        data = snapshots.content(state, MAX_BYTES) if state else b""
        if data is None or (decoded := decode(data)).binary:
            return None
        return printable(mask(decoded.text))

    diffs: list[Content] = []
    others: dict[str, list[str]] = {}
    for change in files_among(changes):
        is_shown = len(diffs) < MAX_FILES and not is_clutter(change.path)
        old, new = (text_of(side) if is_shown else None for side in (change.before, change.after))
        if has_diff := old is not None and new is not None and old != new:
            path, old = path_in(snapshots.root, change.path), old if change.before else None
            diffs.append(
                schema.FileEditToolCallContent(path=path, old_text=old, new_text=new or "")
            )
        if not (has_diff and change.after):  # In a diff, a deleted file looks like an emptied one.
            verb = "Deleted" if not change.after else "Changed" if change.before else "Made"
            others.setdefault(verb, []).append(change.path)
    lines = (f"{verb}: {listed(paths, MAX_FILES)}" for verb, paths in others.items())
    return [*diffs, *(as_content(literal(mask(line))) for line in lines)]


def proposed(preview: str, root: Path) -> list[Content]:
    """An approval's preview, hunk by hunk. One that is cut, or compares cells, stays as it is."""
    try:
        return _hunks(printable(preview).rstrip("\n").split("\n"), root)
    except (ValueError, IndexError):
        return [as_content(fenced(preview, "diff"))]


def _hunks(lines: list[str], root: Path) -> list[Content]:
    diffs: list[Content] = []
    name, is_new, at = "", False, 0
    while at < len(lines):
        if lines[at].startswith("--- ") and lines[at + 1].startswith("+++ "):
            is_new = lines[at] == "--- /dev/null"
            name, at = lines[at + is_new][len("--- a/") :], at + 2
        if not (name and (hunk := _HUNK.fullmatch(lines[at]))):
            raise ValueError("not a unified diff")
        sizes = [int(size or 1) for size in hunk.groups()]
        old: list[str] = []
        new: list[str] = []
        while [len(old), len(new)] != sizes:
            mark, line = lines[at := at + 1][0], lines[at][1:] + "\n"
            if mark not in " +-":
                raise ValueError("lines are left out")
            old += [line] * (mark != "+")
            new += [line] * (mark != "-")
        diffs.append(
            schema.FileEditToolCallContent(
                path=str(root / name),
                old_text=None if is_new else "".join(old),
                new_text="".join(new),
            )
        )
        at += 1
    return diffs
