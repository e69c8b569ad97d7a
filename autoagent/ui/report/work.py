"""The files that a run made, as their readers would see them."""

import csv
import io
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from markupsafe import Markup

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange
from autoagent.core.text import count_of, size_text
from autoagent.documents.formats import NAMED, document_text
from autoagent.documents.tables import table_lines
from autoagent.ui.plain import printable
from autoagent.ui.report.prose import document_html, markdown_html
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.secret_files import is_secret_name

MAX_FILES = 30
MAX_FILE_BYTES = 20_000_000
MAX_CHARACTERS = 60_000
MAX_ROWS = 200
MAX_SECONDS = 30
_MARKDOWN = (".md", ".markdown")
_TABLES = (".csv", ".tsv")
_DOCUMENTS = (*NAMED.keys() - {".zip"}, ".ipynb")
_FETCHING = ("download_file", "clone_repository", "use_browser")


@dataclass(frozen=True)
class Piece:
    path: str
    size: int
    is_new: bool
    html: Markup
    remark: str


class Work:
    """A fold, which notes what was only fetched and so is not the run's own work."""

    def __init__(self) -> None:
        self._fetched: set[str] = set()

    def apply(self, event: ev.Event, stands: bool) -> None:
        if isinstance(event, ev.CallFinished) and event.name in _FETCHING:
            self._fetched |= {change.after.digest for change in event.changes if change.after}

    def pieces(
        self,
        changes: Iterable[FileChange],
        read: Callable[[str], bytes | None],
        redact: Callable[[str], str],
    ) -> tuple[list[Piece], int]:
        """New files first, then the shallowest; and how many are left out."""
        wanted = sorted(
            filter(self._is_work, changes),
            key=lambda change: (change.before is not None, change.path.count("/"), change.path),
        )
        deadline, pieces = time.monotonic() + MAX_SECONDS, []
        for change in wanted[:MAX_FILES]:
            if change.after and time.monotonic() < deadline:
                size = change.after.size
                if size > MAX_FILE_BYTES:
                    html, remark = Markup(), f"Over {size_text(MAX_FILE_BYTES)}, so not shown."
                elif (data := read(change.after.digest)) is None:
                    html, remark = Markup(), "No snapshot holds its content."
                else:
                    html, remark = _drawn(data, change.path, redact)
                pieces.append(Piece(change.path, size, change.before is None, html, remark))
        return pieces, len(wanted) - len(pieces)

    def _is_work(self, change: FileChange) -> bool:
        path, after = PurePosixPath(change.path), change.after
        return (
            after is not None
            and after.kind == "file"
            and after != change.before
            and after.digest not in self._fetched
            and path.suffix.lower() in (*_MARKDOWN, *_TABLES, *_DOCUMENTS)
            and not (is_secret_name(path.name) or {*path.parts} & {*BULKY_FOLDERS})
        )


def _drawn(data: bytes, path: str, redact: Callable[[str], str]) -> tuple[Markup, str]:
    suffix = PurePosixPath(path).suffix.lower()
    try:
        text = (
            document_text(data, path, rounded=True) if suffix in _DOCUMENTS else decode(data).text
        )
        # Redacted first: a secret may span cells, or the place where the text is cut.
        lines = _table(redact(text)) if suffix in _TABLES else redact(text).splitlines()
        text, remark = _shortened(lines)
    except (CommandError, csv.Error) as error:
        return Markup(), str(error)
    if suffix == ".pdf":
        return Markup("<pre>{}</pre>").format(text), remark
    return (markdown_html if suffix in _MARKDOWN else document_html)(text), remark


def _table(text: str) -> list[str]:
    def rows(delimiter: str) -> Iterator[list[str]]:
        return filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))

    delimiter = max(",;\t", key=lambda mark: min(map(len, islice(rows(mark), 5)), default=0))
    return list(table_lines(list(rows(delimiter))))


def _shortened(lines: Iterable[str]) -> tuple[str, str]:
    """Each table is cut by itself, so that a long sheet does not push out the next."""
    kept, rows, left_out = [], 0, 0
    for line in lines:
        rows = rows + 1 if line.startswith("|") else 0
        if rows > MAX_ROWS + 2:
            left_out += 1
        else:
            kept.append(line)
    text = "\n".join(kept)
    remark = f"Left out: {count_of(left_out, 'more row')}. " * bool(left_out)
    if len(text) > MAX_CHARACTERS:
        # At a line's end if there is one, so that no number is cut in two.
        cut = text[:MAX_CHARACTERS].rpartition("\n")[0] or text[:MAX_CHARACTERS]
        text, remark = cut, f"{remark}Left out: the last {len(text) - len(cut):,} characters."
    return printable(text), remark.strip()
