"""The files that a run made, as their readers would see them."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from markupsafe import Markup

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange
from autoagent.core.text import size_text
from autoagent.documents.bounds import bounded, time_limit
from autoagent.documents.excerpts import excerpt
from autoagent.documents.formats import NAMED, document_text
from autoagent.ui.plain import printable
from autoagent.ui.report.prose import document_html, markdown_html
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.secret_files import is_secret_name

MAX_FILES = 30
MAX_FILE_BYTES = 20_000_000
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

    @time_limit(MAX_SECONDS)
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
        text, remark = bounded(path, excerpt, redact(text), is_table=suffix in _TABLES)
    except CommandError as error:
        return Markup(), str(error)
    text = printable(text)
    if suffix == ".pdf":
        return Markup("<pre>{}</pre>").format(text), remark
    return (markdown_html if suffix in _MARKDOWN else document_html)(text), remark
