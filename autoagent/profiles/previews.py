"""What a small model is shown unasked: the files at the start, and what a step changed."""

import difflib
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange, Version
from autoagent.core.text import count_of, one_line, size_text
from autoagent.documents import document_text, is_document
from autoagent.documents.bounds import time_limit
from autoagent.documents.limits import GLANCE_SECONDS
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots
from autoagent.tables.access import describe_tables
from autoagent.tables.catalog import is_list, is_table
from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import Workspace

MAX_BYTES = 2_000_000
_LISTED, _OPENED, _SEARCHED, _FIRST_LINES, _MOST_CHANGES = 30, 12, 2_000, 5, 6
# In characters. A CPU reads some tens a second, so little is shown that may not be needed.
_SHOWN, _WHOLE_IF_MEANT, _WHOLE, _LINE = 2_400, 2_000, 400, 200
# A small model takes up any name that it is shown, whether or not it needs it.
_ADVICE = re.compile(r"; as_written\(.*\) tells them apart| The table \S+__all has them too\.")


class Preview(NamedTuple):
    name: str
    text: str = ""
    size: str = ""  # Unless the text is whole.
    table: str = ""  # Its name and typed columns in SQL.
    found: str = ""  # Later lines that hold words of the task.
    version: Version | None = None  # If the text is the file itself.


@time_limit(2 * GLANCE_SECONDS)
def previews(workspace: Workspace, task: str, room: int, sql: bool) -> tuple[list[Preview], bool]:
    """The files, and whether there are more. If the task names some, the rest are only listed."""
    names = workspace.listing(_SEARCHED)
    meant = [name for name in names if name.rpartition("/")[2].casefold() in task.casefold()]
    room, shown = min(room, _SHOWN), []
    for index, name in enumerate(list(dict.fromkeys([*meant, *names]))[:_LISTED]):
        preview, is_meant = Preview(one_line(name, _LINE)), name in meant or len(names) == 1
        if room > 0 and index < _OPENED and (is_meant or not meant or is_table(name)):
            with suppress(CommandError, OSError):
                whole = min(room, _WHOLE_IF_MEANT if is_meant else _WHOLE)
                preview = _preview(workspace, name, whole, task, sql)
        shown.append(preview)
        room -= len(preview.text + preview.table + preview.found)
    return shown, len(names) > _LISTED


def _preview(workspace: Workspace, name: str, whole: int, task: str, sql: bool) -> Preview:
    with open_regular(workspace.root, path := workspace.resolve(name)) as file:
        is_large = (size := path.stat().st_size) > MAX_BYTES
        data = file.read(20_000) if is_large else workspace.read_bytes(name)
    raw, table = "" if is_large and is_document(data, name) else _text_of(name, data), ""
    lines = (text := workspace.secrets.mask(raw)).splitlines()
    found = _lines_about(task, lines[_FIRST_LINES + is_table(name) :])
    # A description cuts long cells short, and the start of a secret would not be masked.
    if sql and text == raw and (is_table(name) or is_list(name, text)):
        with suppress(CommandError):
            table = describe_tables(workspace, [name], rows=_FIRST_LINES)
    table = _ADVICE.sub("", table)
    if table and is_table(name):
        return Preview(name, table=workspace.secrets.mask(table)[: 2 * _SHOWN], found=found)
    table = table.partition("\n")[0]
    if len(text) > whole or is_large or (data and not text):
        first = "\n".join(line[:_LINE] for line in lines[:_FIRST_LINES])
        length = size_text(size) if is_large or not text else count_of(len(lines), "line")
        return Preview(name, first, length, table, found)
    version = None if is_document(data, name) else Version(digest=sha256(data).hexdigest())
    return Preview(name, "\n".join(lines), "" if lines else "empty", table, version=version)


def _text_of(name: str, data: bytes) -> str:
    if is_document(data, name):
        return document_text(data, name)
    return "" if (decoded := decode(data)).binary else decoded.text


def _lines_about(task: str, lines: Sequence[str]) -> str:
    """A line for each of the task's rarest words, to show how the file spells what it names."""
    folded = [line.casefold() for line in lines]
    words = list(dict.fromkeys(re.findall(r"\w{4,}", task.casefold())))[:30]
    holders = ([n for n, line in enumerate(folded) if word in line] for word in words)
    rarest = sorted((each for each in holders if 0 < len(each) * 2 < len(lines)), key=len)
    return "\n".join(lines[n][:_LINE] for n in sorted({each[0] for each in rarest[:4]}))


def of_files(changes: Sequence[FileChange]) -> list[FileChange]:
    kinds = ((change, change.after or change.before) for change in changes)
    return [c for c, state in kinds if state and state.kind != "folder" and not is_clutter(c.path)]


def changes_text(
    store: Snapshots, changes: Sequence[FileChange], mask: Callable[[str], str]
) -> str:
    """Secrets are masked first: once a line is cut, the start of one would not be known."""
    files, parts = of_files(changes), []
    for change in files[:_MOST_CHANGES]:
        verb = "Removed" if not change.after else "Changed" if change.before else "Created"
        lines: list[str] = []
        with suppress(CommandError):
            if change.after and all(other.after for other in files):  # A move needs no lines.
                data = (store.content(state, MAX_BYTES) for state in (change.before, change.after))
                old, new = (_text_of(change.path, x or b"").splitlines()[:2_000] for x in data)
                edits = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:]
                lines = [line for line in edits if not line.startswith("@@")] if old else new
        parts += [f"{verb} {change.path}{':' if lines else '.'}"]
        parts += [mask(line)[:100] for line in lines[:_MOST_CHANGES]]
        parts += ["…"] if lines[_MOST_CHANGES:] else []
    more = len(files[_MOST_CHANGES:])
    return "\n".join([*parts, *([f"And {count_of(more, 'more file')}."] if more else [])])
