"""The files that a run made, as their readers would see them."""

import posixpath
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from markupsafe import Markup

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange
from autoagent.core.text import size_text, suffix_of
from autoagent.documents.bounds import bounded, time_limit
from autoagent.documents.charts import OfficeChart
from autoagent.documents.excerpts import excerpt
from autoagent.documents.formats import NAMED
from autoagent.documents.illustrated import Embedded, Illustrated, illustrated
from autoagent.ui.plain import printable
from autoagent.ui.report.claims import Listed
from autoagent.ui.report.pictures import Pictures
from autoagent.ui.report.prose import Drawn, Prose, Syntax, image_html
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.secret_files import is_secret_name

MAX_FILES = 30
MAX_FILE_BYTES = 20_000_000
MAX_SECONDS = 30
_MARKDOWN = (".md", ".markdown")
_TABLES = (".csv", ".tsv")
_DOCUMENTS = (*NAMED.keys() - {".zip"}, ".ipynb")
_ALWAYS_DRAWN = (*_MARKDOWN, *_TABLES, *_DOCUMENTS)
_PAGES = (".html", ".htm")
_PLAIN = (".txt", ".rst", ".tex")
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
_READING_ORDER = (*_MARKDOWN, ".docx", ".odt", *_PAGES, ".pdf", *_PLAIN, ".pptx", ".odp", ".xlsx")
_FETCHING = ("download_file", "clone_repository", "use_browser")
_HIDDEN = "Left out: its comments, and whatever it hides."


@dataclass
class Piece:
    path: str
    size: int
    is_new: bool
    drawn: Drawn = field(default_factory=lambda: Drawn(Markup()))
    remark: str = ""
    formulas: Mapping[str, str] = field(default_factory=dict)


class Deliverables(NamedTuple):
    documents: list[FileChange]
    pictures: list[FileChange]
    drafts: int
    """How many other documents there are."""


class Work:
    """A fold, which notes what was only fetched and so is not the run's own work."""

    def __init__(self) -> None:
        self._fetched: set[str] = set()

    def apply(self, event: ev.Event, stands: bool) -> None:
        if isinstance(event, ev.CallFinished) and event.name in _FETCHING:
            self._fetched |= {change.after.digest for change in event.changes if change.after}

    def documents(
        self, changes: Collection[FileChange], with_claims: Collection[str | None]
    ) -> list[FileChange]:
        """New files first, then the shallowest, then prose before figures."""
        wanted = (c for c in changes if suffix_of(c.path) in _ALWAYS_DRAWN or c.path in with_claims)
        return sorted(filter(self._is_own, wanted), key=_rank)

    def deliverables(
        self, changes: Collection[FileChange], with_claims: Collection[str | None], said: str
    ) -> Deliverables:
        """What to send on. `said` is the goals and the answer: what they name is always sent.

        A file that they do not name may be an extract, a draft or a copy of the user's.
        """
        users = {change.before.digest for change in changes if change.before}
        own = [c for c in changes if self._is_own(c) and c.after and c.after.digest not in users]
        own.sort(key=_rank)
        pictures = [c for c in own if suffix_of(c.path) in _PICTURES]
        shown = self.documents(own, with_claims)
        readable = (c for c in own if suffix_of(c.path) in (*_ALWAYS_DRAWN, *_PAGES, *_PLAIN))
        named = {change.path for change in readable if _names(said, change.path)}
        has_prose = any(suffix_of(path) not in (*_TABLES, ".xlsx") for path in named)
        for_people = _DOCUMENTS if has_prose else (*_DOCUMENTS, *_MARKDOWN)
        sent = [
            c for c in own if c.path in named or (suffix_of(c.path) in for_people and not c.before)
        ]
        # Beside a new file, one of the user's with no claim in it was an input.
        if any(not c.before for c in sent):
            sent = [c for c in sent if not c.before or c.path in with_claims]
        loose = [c for c in pictures if not sent or _names(said, c.path)]
        sent = sent or shown
        return Deliverables(sent, loose, len({c.path for c in shown} - {c.path for c in sent}))

    def _is_own(self, change: FileChange) -> bool:
        path, after = PurePosixPath(change.path), change.after
        return (
            after is not None
            and after.kind == "file"
            and after != change.before
            and after.digest not in self._fetched
            and not (is_secret_name(path.name) or {*path.parts} & {*BULKY_FOLDERS})
        )


@dataclass
class Drafter:
    """Draws documents from their snapshots."""

    read: Callable[[str], bytes | None]
    redact: Callable[[str], str]
    pictures: Pictures
    claims: dict[str | None, list[Listed]]
    plot: Callable[[OfficeChart, Sequence[Listed]], Markup]
    with_hidden: bool

    def answer(self, text: str) -> Drawn:
        return Prose("0", self.claims.get(None, ()), self.pictures.named).drawn(text, "markdown")

    @time_limit(MAX_SECONDS)
    def pieces(self, changes: Sequence[FileChange]) -> list[Piece]:
        deadline, pieces = time.monotonic() + MAX_SECONDS, []
        for number, change in enumerate(changes[:MAX_FILES], 1):
            if change.after and time.monotonic() < deadline:
                pieces.append(piece := Piece(change.path, change.after.size, not change.before))
                if piece.size > MAX_FILE_BYTES:
                    piece.remark = f"Over {size_text(MAX_FILE_BYTES)}, so not shown."
                elif (data := self.read(change.after.digest)) is None:
                    piece.remark = "No snapshot holds its content."
                else:
                    try:
                        self._draw(piece, data, str(number))
                    except CommandError as error:
                        piece.remark = str(error)
        return pieces

    def _draw(self, piece: Piece, data: bytes, name: str) -> None:
        path, suffix = piece.path, suffix_of(piece.path)
        if suffix in _DOCUMENTS:
            content = illustrated(data, path, with_hidden=self.with_hidden)
        elif suffix in _PAGES:
            from autoagent.web.markdown import convert

            content = Illustrated(convert(decode(data).text, path).text)
        else:
            content = Illustrated(decode(data).text)
        # Redacted first: a secret may span cells, or the place where the text is cut.
        text, remark = bounded(path, excerpt, self.redact(content.text), is_table=suffix in _TABLES)
        picture = partial(self.pictures.named, folder=posixpath.dirname(path))
        claims = self.claims.get(path, [])
        graphic = partial(self._graphic, dict(enumerate(content.graphics)), claims)
        prose = Prose(name, claims, picture, graphic)
        piece.drawn, piece.formulas = (
            prose.drawn(printable(text), _syntax(suffix)),
            content.formulas,
        )
        piece.remark = (
            f"{remark} {_HIDDEN if content.hidden or content.hidden_cells else ''}".strip()
        )
        claims[:] = [
            c for c in claims if c.is_placed or not content.hides(c.claim.text, c.claim.cell)
        ]

    def _graphic(
        self, graphics: dict[int, OfficeChart | Embedded], claims: list[Listed], index: int
    ) -> Markup:
        if (graphic := graphics.pop(index, None)) is None:
            return Markup()
        if isinstance(graphic, OfficeChart):
            return self.plot(graphic, claims)
        try:
            url = self.pictures.url_of(graphic.picture)
        except CommandError as error:
            return Markup("[Picture: {}]").format(error)
        return image_html(url, "", printable(self.redact(graphic.description)))


def _syntax(suffix: str) -> Syntax:
    if suffix in (*_MARKDOWN, *_PAGES):
        return "markdown"
    return "document" if suffix in (*_DOCUMENTS, *_TABLES) and suffix != ".pdf" else "plain"


def _rank(change: FileChange) -> tuple[bool, int, int, str]:
    kind = [*_READING_ORDER, suffix_of(change.path)].index(suffix_of(change.path))
    return change.before is not None, change.path.count("/"), kind, change.path


def _names(text: str, path: str) -> bool:
    """By its own name, or by its folder's."""
    file = PurePosixPath(path)
    names = [rf"{re.escape(file.name)}(?![A-Za-z0-9])"]
    names += [rf"{re.escape(file.parent.name)}/(?![\w.-])"] if file.parent.name else []
    return re.search(rf"(?<![A-Za-z0-9_.-])({'|'.join(names)})", text, re.I) is not None
