"""What `edit_file` makes of each file that it is given: a text, a document, a folder or a glob."""

import csv
import io
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from autoagent.core.errors import CommandError
from autoagent.core.text import clip_middle, one_line
from autoagent.documents.bounds import bounded
from autoagent.documents.delimited import delimiter_of
from autoagent.workspace.globs import glob_matcher, has_wildcards
from autoagent.workspace.paths import Workspace
from autoagent.workspace.search import Search

DOCUMENTS = (".docx", ".docm", ".dotx", ".dotm", ".pptx", ".pptm", ".potx", ".ppsx")
_PARAGRAPH_CHARACTERS = 300


@dataclass(frozen=True)
class DocumentEdit:
    data: bytes
    places: int
    lines: list[tuple[str, str, str]]
    notes: list[str] = field(default_factory=list)

    def diff(self, name: str) -> str:
        hunks = (
            f"@@ {where} @@\n-{one_line(old, 2_000)}\n+{one_line(new, 2_000)}"
            for where, old, new in self.lines
        )
        return "\n".join([f"--- a/{name}", f"+++ b/{name}", *hunks])

    def shown(self, mask: Callable[[str], str]) -> list[str]:
        lines = (f"{where}: {mask(new)}" for where, _, new in self.lines)
        return [*(clip_middle(line, _PARAGRAPH_CHARACTERS) for line in lines), *self.notes]


def is_document(file: str) -> bool:
    return file.lower().endswith(DOCUMENTS)


def edited_document(file: str, data: bytes, old: str, new: str, **how: bool) -> DocumentEdit:
    from autoagent.documents.editing.text import with_edit

    if not data.startswith(b"PK"):
        raise CommandError(f'"{file}" has a password, or is not what its name says.')
    return DocumentEdit(*bounded(file, with_edit, data, file, old, new, **how))


def refuse_split_cells(before: str, after: str) -> None:
    """A replacement all over a CSV file must not leave some rows wider or narrower than others."""
    old, new = (io.StringIO(text, newline="").readlines() or [""] for text in (before, after))
    with suppress(csv.Error):
        mark = delimiter_of(old)
        was, now = ({*map(len, csv.reader(lines, delimiter=mark))} - {0} for lines in (old, new))
        if len(now) > len(was):
            raise CommandError(
                "That would give some rows another number of columns. Put a cell that holds "
                f"{mark!r} in double quotes, or use edit_table or set_cells, which do so."
            )


def names_many(workspace: Workspace, file: str) -> bool:
    target = workspace.resolve(file)
    return target.is_dir() or (has_wildcards(file) and not os.path.lexists(target))


def files_named(workspace: Workspace, file: str, checkpoint: Callable[[], None]) -> list[str]:
    """Those that a search would look in. A link is left out: its file has a name of its own."""
    target = workspace.resolve(file)
    parts = workspace.relative(target).split("/")
    fixed = len(parts) if target.is_dir() else [*map(has_wildcards, parts), True].index(True)
    search = Search(workspace, "/".join(parts[:fixed]) or ".", None, None, checkpoint)
    if search.cut_short:
        raise CommandError(f'Nothing was written: "{file}" names too many files. Name fewer.')
    matches = glob_matcher(["/".join(parts)])
    return [
        name
        for name in search.results
        if not name.endswith("/")
        and not name.rpartition("/")[2].startswith("~$")  # Office's lock on an open file.
        and (target.is_dir() or matches(name))
        and not (workspace.root / name).is_symlink()
    ]
