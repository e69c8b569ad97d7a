"""What `edit_file` makes of each file that it is given: a text, a document, a folder or a glob."""

import csv
import io
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from autoagent.commands.text_files import (
    diff_of,
    keep_encoding,
    save_text,
    text_file,
    to_change,
    unmasked,
)
from autoagent.core.call import Call
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.text import clip_middle, count_of, listed, one_line, words_holding
from autoagent.documents.bounds import bounded
from autoagent.documents.delimited import delimiter_of, is_delimited
from autoagent.documents.editing import NoMatchError
from autoagent.workspace.globs import glob_matcher, has_wildcards
from autoagent.workspace.paths import Workspace
from autoagent.workspace.search import Search
from autoagent.workspace.textfiles import TextFile

DOCUMENTS = (".docx", ".docm", ".dotx", ".dotm", ".pptx", ".pptm", ".potx", ".ppsx")
_PARAGRAPH_CHARACTERS = 300
_NOT_SEARCHED = re.compile(r"\.(?:pdf|xl[st][xmb]?|do[ct]|p[op][ts]m?|o[dt][tspg]|zip)$", re.I)
_MOST_EDITED_BYTES, _MOST_NAMED = 200_000_000, 10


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


class Edit(NamedTuple):
    """What `edit_file` would make of one file."""

    source: TextFile
    old: str
    new: str
    data: bytes
    places: int
    document: DocumentEdit | None = None
    note: str = ""

    def diff(self, workspace: Workspace) -> str:
        if self.document:
            return self.document.diff(self.source.name)
        return diff_of(workspace, self.source, self.data)

    def save(self, call: Call, workspace: Workspace) -> str:
        if self.document:
            workspace.write_bytes(self.source.name, self.data, over=self.source.data)
            return count_of(len(self.data), "byte")
        size = save_text(workspace, self.source, self.data)
        keep_encoding(call, workspace, self.source, self.data)
        return size


def edit_of(
    call: Call,
    workspace: Workspace,
    file: str,
    old: str,
    new: str,
    all: bool,
    encoding: str | None,
    whole_words: bool,
) -> Edit:
    if is_document(file):
        workspace.resolve_for_writing(file)
        if found := workspace.secrets.placeholders_in(old + new):
            raise CommandError(render("notices.placeholder", placeholder=found[0]))
        source = TextFile(file, workspace.read_bytes(file))
        document = edited_document(
            file, source.data, old, new, everywhere=all, whole_words=whole_words
        )
        return Edit(source, old, new, document.data, document.places, document)
    source = to_change(call, workspace, file, encoding, must_exist=True)
    source = replace(source, whole_words=whole_words)
    old, new = (unmasked(workspace, source, text) for text in (old, new))
    if all:
        note = f"{missed} That was not changed." if (missed := source.missed_by(old)) else ""
        note = f"{note} {_inside_words(workspace, source, old)}".strip()
    else:
        old, new, odd = source.as_spelled(old, new)
        note = f"The file had {odd}. Unchanged text keeps the file's characters." if odd else ""
    data = source.with_edit(old, new, everywhere=all)
    if all and is_delimited(file):
        refuse_split_cells(source.text, decode(data, source.decoded.encoding).text)
    return Edit(source, old, new, data, len(source.occurrences(old)) if all else 1, note=note)


def _longer_words(workspace: Workspace, source: TextFile, old: str) -> list[str]:
    """Masked first, since a part of a key would not be known."""
    found = words_holding(old, source.text)
    return found and words_holding(old, workspace.secrets.mask(source.text))


def _inside_words(workspace: Workspace, source: TextFile, old: str) -> str:
    if not (words := _longer_words(workspace, source, old)):
        return ""
    if source.whole_words:
        return f"Left as it was inside: {', '.join(words)}."
    return f"Also changed inside: {', '.join(words)}. whole_words=true leaves such words."


def edits_of(
    call: Call,
    workspace: Workspace,
    file: str,
    old: str,
    new: str,
    all: bool,
    encoding: str | None,
    whole_words: bool,
) -> tuple[list[Edit], list[str]]:
    """For a folder or a glob. Also returns what cannot be changed, and why."""
    if not all:
        raise CommandError(f'"{file}" is not one file. To edit every file in it, give all=true.')
    if not old:
        raise CommandError('"old" is empty. Give the text to replace.')
    edits, notes, unread, size = [], [], [], 0
    names = files_named(workspace, file, call.checkpoint)
    # Most files can be passed over undecoded: ASCII is the same in all but the wide encodings.
    is_masked = bool(workspace.secrets.placeholders_in(old))
    sign = b"" if is_masked else max(re.findall("[A-Za-z0-9]+", old), key=len, default="").encode()
    for name in names:
        call.checkpoint()
        if _NOT_SEARCHED.search(name) and not is_document(name):
            unread.append(name)
            continue
        try:
            if not is_document(name):
                data = workspace.read_bytes(name)
                if sign not in data and sign not in data.replace(b"\0", b""):
                    continue
                source = replace(text_file(call, workspace, name, data), whole_words=whole_words)
                if source.decoded.binary and not encoding:
                    continue
                if not encoding and not source.holds(workspace.secrets.unmask(old, source.text)):
                    if whole_words and (words := _longer_words(workspace, source, old)):
                        notes.append(
                            f"Not changed: {name}, where it is only in {listed(words, 5)}."
                        )
                    elif missed := source.missed_by(old):
                        notes.append(f"Not changed: {name}. {missed}")
                    continue
            edits.append(edit_of(call, workspace, name, old, new, True, encoding, whole_words))
        except NoMatchError:
            continue
        except CommandError as error:
            notes.append(f"Not changed: {name}. {error}")
            continue
        if (size := size + len(edits[-1].data)) > _MOST_EDITED_BYTES:
            raise CommandError(
                f"Nothing was written: that is over {_MOST_EDITED_BYTES:,} bytes. Name fewer files."
            )
    notes += [f"Not searched: {listed(unread, _MOST_NAMED)}."] if unread else []
    if not edits:
        searched = f'Nothing was changed in the {count_of(len(names), "file")} of "{file}".'
        raise CommandError("\n".join([searched, *(notes or ['None holds "old".'])]))
    return edits, notes


def save_edits(call: Call, workspace: Workspace, edits: list[Edit], notes: list[str]) -> str:
    lines, places = [], 0
    for edit in edits:
        name = edit.source.name
        try:
            edit.save(call, workspace)
        except CommandError as error:
            notes.append(f"Not changed: {name}. {error}")
        else:
            places += edit.places
            own = edit.document.notes if edit.document else filter(None, [edit.note])
            lines.append(" ".join([f"{name}: {count_of(edit.places, 'place')}.", *own]))
    if not lines:
        raise CommandError("\n".join(notes))
    done = f"Edited {count_of(len(lines), 'file')} in {count_of(places, 'place')}."
    return "\n".join([done, *notes, *lines])
