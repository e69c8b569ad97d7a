"""What a small model is shown unasked: the files at the start, and what a step changed."""

import difflib
import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange, Version
from autoagent.core.text import count_of, one_line, size_text
from autoagent.documents import document_text, is_document
from autoagent.documents.bounds import time_limit
from autoagent.documents.delimited import is_delimited
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.documents.syntax import problem_with
from autoagent.profiles import tables
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import Workspace

MAX_BYTES = 2_000_000
_LISTED, _OPENED, _SEARCHED = 30, 12, 2_000
# In characters. A CPU reads some tens a second, so little is shown that may not be needed.
_SHOWN, _WHOLE_IF_MEANT, _WHOLE, _LINE = 3_000, 2_000, 400, 200
_FIRST_LINES, _FOUND_LINES, _CHANGED_LINES, _CHANGED_FILES = 5, 4, 6, 6
_CHANGED_LINE, _WORDS_SOUGHT, _MOST_LINES = 100, 30, 16


class Preview(NamedTuple):
    name: str
    size: str = ""
    text: str = ""
    is_whole: bool = False
    version: Version | None = None
    """If the text is the file itself."""
    found: str = ""
    """Later lines that hold words of the task."""

    @property
    def note(self) -> str:
        """What code would not expect of it."""
        if is_delimited(self.name):
            return tables.dialect(self.text)
        is_code = self.is_whole and self.name.endswith(".py")
        problem = is_code and problem_with(self.name, self.text.encode())
        return one_line(problem, _LINE) if problem else ""


@time_limit(GLANCE_SECONDS)
def previews(workspace: Workspace, task: str, room: int) -> tuple[list[Preview], bool]:
    """The files, those that the task names first, and whether there are more."""
    names = workspace.listing(_SEARCHED)
    meant = [name for name in names if name.rpartition("/")[2].casefold() in task.casefold()]
    meant = names if len(names) == 1 else meant
    room, shown = min(room, _SHOWN), []
    for index, name in enumerate(list(dict.fromkeys([*meant, *names]))[:_LISTED]):
        whole = min(room, _WHOLE_IF_MEANT if name in meant else _WHOLE)
        sought, is_opened = task * (name in meant), room > 0 and index < _OPENED
        preview = _preview(workspace, name, whole, sought) if is_opened else None
        shown.append(preview or Preview(one_line(name, _LINE)))
        room -= len(shown[-1].text + shown[-1].found)
    return shown, len(names) > _LISTED


def _preview(workspace: Workspace, name: str, whole: int, sought: str) -> Preview | None:
    try:
        size = workspace.resolve(name).stat().st_size
        if size > MAX_BYTES:
            with open_regular(workspace.root, workspace.resolve(name)) as file:
                start = decode(file.read(20_000))
            text = "" if start.binary else workspace.secrets.mask(start.text)
            return Preview(name, size_text(size), _first_lines(name, text))
        data = workspace.read_bytes(name)
        text, is_text = _text_of(name, data)
    except (CommandError, OSError):
        return None
    if data and not text:
        return Preview(name, size_text(size))
    lines, text = count_of(len(text.splitlines()), "line"), workspace.secrets.mask(text)
    if len(text) > whole:
        first = _first_lines(name, text)
        later = text.splitlines()[first.count("\n") + 1 :]
        return Preview(name, lines, first, found=_lines_about(sought, later))
    version = Version(digest=sha256(data).hexdigest()) if is_text else None
    return Preview(name, lines, "\n".join(text.splitlines()), True, version)


def _text_of(name: str, data: bytes) -> tuple[str, bool]:
    """The text, and whether that is the file as it is stored."""
    if is_document(data, name):
        return document_text(data, name), False
    decoded = decode(data)
    return "" if decoded.binary else decoded.text, not decoded.binary


def _first_lines(name: str, text: str) -> str:
    count = tables.lines_in(text, _FIRST_LINES) if is_delimited(name) else _FIRST_LINES
    return "\n".join(line[:_LINE] for line in text.splitlines()[: min(count, _MOST_LINES)])


def _lines_about(task: str, lines: Sequence[str]) -> str:
    """A line for each of the task's rarest words, to show how the file spells what it names."""
    folded = [line.casefold() for line in lines]
    words = list(dict.fromkeys(re.findall(r"\w{4,}", task.casefold())))[:_WORDS_SOUGHT]
    holders = ([n for n, line in enumerate(folded) if word in line] for word in words)
    rarest = sorted((each for each in holders if 0 < len(each) * 2 < len(lines)), key=len)
    return "\n".join(lines[n][:_LINE] for n in sorted({each[0] for each in rarest[:_FOUND_LINES]}))


def table_hint(workspace: Workspace, name: str, error: str) -> tables.Hint | None:
    try:
        text = decode(workspace.read_bytes(name, MAX_BYTES)).text
    except CommandError:
        return None
    return tables.hint(workspace.secrets.mask(text), error)


def of_files(changes: Sequence[FileChange]) -> list[FileChange]:
    kinds = ((change, change.after or change.before) for change in changes)
    return [c for c, state in kinds if state and state.kind != "folder" and not is_clutter(c.path)]


def changes_text(
    snapshots: Snapshots, changes: Sequence[FileChange], mask: Callable[[str], str]
) -> str:
    """Secrets are masked first: once a line is cut, the start of one would not be known."""
    parts = [_change_text(snapshots, change, mask) for change in changes[:_CHANGED_FILES]]
    if more := len(changes[_CHANGED_FILES:]):
        parts.append(f"And {count_of(more, 'more file')}.")
    return "\n".join(parts)


def _change_text(snapshots: Snapshots, change: FileChange, mask: Callable[[str], str]) -> str:
    if change.after is None:
        return f"Removed {change.path}."
    try:
        old, new = (
            _text_of(change.path, snapshots.content(state, MAX_BYTES) or b"")[0].splitlines()
            for state in (change.before, change.after)
        )
    except CommandError:
        old, new = [], []
    lines = new
    if old:
        edits = list(difflib.unified_diff(old[:2_000], new[:2_000], n=0, lineterm=""))[2:]
        lines = [line for line in edits if not line.startswith("@@")]
    verb = "Changed" if change.before else "Created"
    if not lines:
        size = change.after.size
        return f"{verb} {change.path} ({size_text(size) if size else 'empty'})."
    shown = [mask(line)[:_CHANGED_LINE] for line in lines[:_CHANGED_LINES]] + ["…"] * (
        len(lines) > _CHANGED_LINES
    )
    return "\n".join([f"{verb} {change.path}:", *shown])
