"""Writing and finding files in the workspace."""

import os
import re
from dataclasses import replace
from hashlib import sha256
from pathlib import PurePath
from typing import NamedTuple

from autoagent.commands.replacing import (
    DocumentEdit,
    edited_document,
    files_named,
    is_document,
    names_many,
    refuse_split_cells,
)
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.decoding import decode, named_codec
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.records import Version
from autoagent.core.text import clip_middle, count_of, listed, words_holding
from autoagent.documents.comparing import readable_diff
from autoagent.documents.delimited import is_delimited
from autoagent.documents.editing import NoMatchError
from autoagent.workspace.paths import Workspace
from autoagent.workspace.search import Search
from autoagent.workspace.textfiles import TextFile, changed_lines, unified_diff, with_line_ends

_LOOKS_LIKE_REGEX = re.compile(r"\w\|\w|\.[*+]|\\[bdsw(.]|^\^")
# Plain text under one of these names would be a file that nothing opens.
_MADE_BY_CODE = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "Python code and openpyxl"),
    **dict.fromkeys((".docx", ".doc"), "Python code and python-docx"),
    **dict.fromkeys((".pdf", ".png", ".jpg", ".jpeg", ".webp"), "Python code and matplotlib"),
    ".pptx": "Python code and python-pptx",
    **dict.fromkeys((".odt", ".ods", ".odp", ".gif", ".zip", ".mp3", ".wav"), "Python code"),
}
_NOT_SEARCHED = re.compile(r"\.(?:pdf|xl[st][xmb]?|do[ct]|p[op][ts]m?|o[dt][tspg]|zip)$", re.I)
_MOST_EDITED_BYTES, _MOST_NAMED = 200_000_000, 10


def text_file(
    call: Call, workspace: Workspace, file: str, data: bytes, encoding: str | None = None
) -> TextFile:
    """An encoding that was named holds until someone else saves the file, perhaps in another."""
    seen = call.last_seen(_name(workspace, file))
    if not encoding and seen and seen.encoding and seen.digest == sha256(data).hexdigest():
        named = TextFile(file, data, seen.encoding)
        if named.decoded.fits:
            return named
    return TextFile(file, data, encoding)


def mark_seen(call: Call, workspace: Workspace, file: TextFile, data: bytes) -> None:
    version = Version(digest=sha256(data).hexdigest(), encoding=file.encoding)
    call.mark_seen(_name(workspace, file.name), version)


def _name(workspace: Workspace, file: str) -> str:
    return file if workspace.skill_folder_of(file) else workspace.relative(workspace.resolve(file))


def _exists(workspace: Workspace, file: str) -> bool:
    return os.path.lexists(workspace.resolve(file))


def _to_change(
    call: Call,
    workspace: Workspace,
    file: str,
    encoding: str | None = None,
    *,
    must_exist: bool = False,
) -> TextFile:
    workspace.resolve_for_writing(file)
    data = workspace.read_bytes(file) if must_exist or _exists(workspace, file) else b""
    suffix = PurePath(file).suffix.lower()
    if suffix in (".xlsx", ".xlsm") and data:
        raise CommandError(
            f"A {suffix} file is not plain text. Change it with set_cells(file, cells, sheet?), "
            'as in cells={"B2": 5}, which keeps all else.'
        )
    if suffix in _MADE_BY_CODE:
        raise CommandError(
            f"A {suffix} file is not plain text. Make it with {_MADE_BY_CODE[suffix]}, "
            "or save the text as .md or .csv."
        )
    found = text_file(call, workspace, file, data)
    return found.read_as(named_codec(encoding)) if encoding else found


def _diff(workspace: Workspace, old: TextFile, data: bytes, encoding: str | None = None) -> str:
    is_table_edit = old.data and not (encoding or old.encoding)
    if is_table_edit and (cells := readable_diff(old.name, old.data, data)):
        return cells
    before = "" if old.decoded.binary else old.text
    after = decode(data, encoding or old.decoded.encoding).text
    diff = unified_diff(old.name, before if _exists(workspace, old.name) else None, after)
    if old.decoded.binary:
        return f"Replaces a binary file of {count_of(len(old.data), 'byte')}.\n{diff}"
    return diff


def _save(workspace: Workspace, old: TextFile, data: bytes, encoding: str | None = None) -> str:
    """Write the file, and say what it now is."""
    others = workspace.resolve(old.name).stat().st_nlink - 1 if _exists(workspace, old.name) else 0
    workspace.write_bytes(old.name, data, over=old.data)
    is_guess = old.decoded.is_guess and not encoding
    encoding = encoding or old.decoded.encoding
    is_ordinary = encoding == old.decoded.encoding == "utf-8"
    return (
        count_of(len(data), "byte")
        + ("" if is_ordinary else ", in its old encoding" if is_guess else f", as {encoding}")
        + (f"; the old content stays under {count_of(others, 'other hard link')}" if others else "")
    )


def keep_encoding(call: Call, workspace: Workspace, old: TextFile, data: bytes) -> None:
    """For later commands, unless that would count an unseen change of the user's as seen."""
    seen = call.last_seen(_name(workspace, old.name))
    if old.encoding and (not seen or seen.digest in (None, sha256(old.data).hexdigest())):
        mark_seen(call, workspace, old, data)


def _unmasked(workspace: Workspace, old: TextFile, text: str) -> str:
    """`text` with the secrets put back that the file holds. Any other's placeholder is refused."""
    secrets, held = workspace.secrets, old.decoded.text
    text = secrets.unmask(text, held)
    if foreign := [found for found in secrets.placeholders_in(text) if found not in held]:
        raise CommandError(render("notices.placeholder", placeholder=foreign[0]))
    return text


def _preview_write(
    call: Call, workspace: Workspace, file: str, text: str, encoding: str | None = None
) -> str:
    old, encoding = _to_change(call, workspace, file), encoding and named_codec(encoding)
    data = old.replaced_by(_unmasked(workspace, old, text), exact=call.from_code, encoding=encoding)
    return _diff(workspace, old, data, encoding)


@command(
    effect=Effect.WRITE,
    aliases=("write_file", "save_to_file"),
    preview=_preview_write,
    masked=("file", "text"),
)
def write_to_file(
    call: Call, workspace: Workspace, file: str, text: str, encoding: str | None = None
) -> str:
    """Create or replace a text file.

    It is saved in `encoding`; without that, in the one that it has, and a new file in UTF-8.
    """
    old, seen = _to_change(call, workspace, file), call.last_seen(_name(workspace, file))
    text, encoding = _unmasked(workspace, old, text), encoding and named_codec(encoding)
    data = old.replaced_by(text, exact=call.from_code, encoding=encoding)
    is_known = seen and seen.digest in (None, sha256(old.data).hexdigest())
    # Code could open the file itself, and running a refused cell again would repeat its effects.
    if old.data not in (b"", data) and not call.from_code and not is_known:
        mark_seen(call, workspace, old, old.data)
        why = "has changed since you saw it" if seen else "already exists, and you have not read it"
        content = "[binary data]" if old.decoded.binary else with_line_ends(old.text, "\n")
        content = clip_middle(workspace.secrets.mask(content), 100_000)
        raise CommandError(
            f'Nothing was written: "{file}" {why}. Write again to replace it, keeping what is '
            f"needed. It holds:\n{content}"
        )
    size = _save(workspace, old, data, encoding)
    mark_seen(call, workspace, replace(old, encoding=encoding or old.encoding), data)
    return f"Wrote {file} ({size})."


def _preview_append(
    call: Call,
    workspace: Workspace,
    file: str,
    text: str,
    new_line: bool = False,
    encoding: str | None = None,
) -> str:
    old = _to_change(call, workspace, file, encoding)
    text = _line_break(old, new_line, text) + _unmasked(workspace, old, text)
    return _diff(workspace, old, old.with_appended(text))


def _line_break(old: TextFile, wanted: bool, text: str) -> str:
    return "\n" * (wanted and old.text[-1:] not in "\r\n" and text[:1] not in "\r\n")


@command(effect=Effect.WRITE, preview=_preview_append, masked=("file", "text"), rare=True)
def append_to_file(
    call: Call,
    workspace: Workspace,
    file: str,
    text: str,
    new_line: bool = False,
    encoding: str | None = None,
) -> str:
    """Add text to the end of a file, creating it if needed; with `new_line`, on a fresh line.

    `encoding` is the one that the file has, in place of a guess.
    """
    old = _to_change(call, workspace, file, encoding)
    text = _line_break(old, new_line, text) + _unmasked(workspace, old, text)
    data = old.with_appended(text)
    result = f"Appended to {file} (now {_save(workspace, old, data)})."
    keep_encoding(call, workspace, old, data)
    if not old.data:
        mark_seen(call, workspace, old, data)
    elif _line_break(old, True, text):
        result += " The file did not end in a line break, so the text continues its last line."
    return result


class _Edit(NamedTuple):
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
        return _diff(workspace, self.source, self.data)

    def save(self, call: Call, workspace: Workspace) -> str:
        if self.document:
            workspace.write_bytes(self.source.name, self.data, over=self.source.data)
            return count_of(len(self.data), "byte")
        size = _save(workspace, self.source, self.data)
        keep_encoding(call, workspace, self.source, self.data)
        return size


def _edit(
    call: Call,
    workspace: Workspace,
    file: str,
    old: str,
    new: str,
    all: bool,
    encoding: str | None,
    whole_words: bool,
) -> _Edit:
    if is_document(file):
        workspace.resolve_for_writing(file)
        if found := workspace.secrets.placeholders_in(old + new):
            raise CommandError(render("notices.placeholder", placeholder=found[0]))
        source = TextFile(file, workspace.read_bytes(file))
        document = edited_document(
            file, source.data, old, new, everywhere=all, whole_words=whole_words
        )
        return _Edit(source, old, new, document.data, document.places, document)
    source = _to_change(call, workspace, file, encoding, must_exist=True)
    source = replace(source, whole_words=whole_words)
    old, new = (_unmasked(workspace, source, text) for text in (old, new))
    if all:
        note = f"{missed} That was not changed." if (missed := source.missed_by(old)) else ""
        note = f"{note} {_inside_words(workspace, source, old)}".strip()
    else:
        old, new, odd = source.as_spelled(old, new)
        note = f"The file had {odd}. Unchanged text keeps the file's characters." if odd else ""
    data = source.with_edit(old, new, everywhere=all)
    if all and is_delimited(file):
        refuse_split_cells(source.text, decode(data, source.decoded.encoding).text)
    return _Edit(source, old, new, data, len(source.occurrences(old)) if all else 1, note=note)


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


def _edits(
    call: Call,
    workspace: Workspace,
    file: str,
    old: str,
    new: str,
    all: bool,
    encoding: str | None,
    whole_words: bool,
) -> tuple[list[_Edit], list[str]]:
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
            edits.append(_edit(call, workspace, name, old, new, True, encoding, whole_words))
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


def _edit_many(call: Call, workspace: Workspace, edits: list[_Edit], notes: list[str]) -> str:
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


def _preview_edit(
    call: Call,
    workspace: Workspace,
    file: str,
    old: str,
    new: str,
    all: bool = False,
    encoding: str | None = None,
    whole_words: bool = False,
) -> str:
    asked = (call, workspace, file, old, new, all, encoding, whole_words)
    edits = _edits(*asked)[0] if names_many(workspace, file) else [_edit(*asked)]
    return "\n".join(edit.diff(workspace) for edit in edits)


@command(effect=Effect.WRITE, preview=_preview_edit, masked=("file", "old", "new"))
def edit_file(
    call: Call,
    workspace: Workspace,
    file: str,
    old: str,
    new: str,
    all: bool = False,
    encoding: str | None = None,
    whole_words: bool = False,
) -> str:
    """Replace the text `old` with `new`. It must occur exactly once, unless `all`.

    With `all`, `file` may be a folder or a glob. A Word or PowerPoint file keeps its formatting
    and all else. `encoding` is the one that a text file has, in place of a guess.
    `whole_words` leaves `old` alone inside a longer word.
    """
    asked = (call, workspace, file, old, new, all, encoding, whole_words)
    if old != new and names_many(workspace, file):
        return _edit_many(call, workspace, *_edits(*asked))
    if (old and old == new) or (edit := _edit(*asked)).data == edit.source.data:
        raise CommandError('"old" and "new" are the same, so nothing changed.')
    places = f" in {count_of(edit.places, 'place')}" if all else ""
    size, mask = edit.save(call, workspace), workspace.secrets.mask
    if edit.document:
        lines = "\n".join(edit.document.shown(mask))
    else:
        lines = changed_lines(edit.source, edit.old, edit.new, mask)
    done = f"Edited {file}{places} (now {size}). {edit.note}".rstrip()
    return f"{done}\n{lines}".rstrip("\n")


def _preview_delete(workspace: Workspace, file: str) -> str:
    target = workspace.resolve_for_deleting(file)
    if target.is_symlink() or not target.is_file():
        return f"Deletes {file}."
    if (size := target.stat().st_size) <= 1_000_000:
        decoded = decode(workspace.read_bytes(file))
        if decoded.text and not decoded.binary:
            return unified_diff(file, decoded.text, None)
    return f"Deletes {file} ({count_of(size, 'byte')})."


@command(effect=Effect.WRITE, preview=_preview_delete, masked=("file",), rare=True)
def delete_file(workspace: Workspace, file: str) -> str:
    """Delete a file or an empty folder."""
    workspace.delete(file)
    return f"Deleted {file}."


@command(
    effect=Effect.READ, aliases=("list_files", "list_folder"), reentrant=True, masked=("directory",)
)
def search_files(
    call: Call,
    workspace: Workspace,
    directory: str = ".",
    pattern: str | None = None,
    text: str | None = None,
    regex: bool = False,
) -> Output:
    """List a folder's files, those named like `pattern` (*.{js,ts}), or the lines that hold `text`.

    Code gets a list of paths or, with `text`, of strings in the form "path:number: line".
    """
    search = Search(workspace, directory, pattern, text, call.checkpoint, regex=regex)
    if search.cut_short and call.from_code:
        # A program would take a partial list for the whole.
        raise CommandError(search.limit)
    nothing = "Nothing matches." if pattern or text else f'There are no files in "{directory}".'
    if text and not regex and not search.results and _LOOKS_LIKE_REGEX.search(text):
        nothing += " The text was taken literally; for an expression, give regex=true."
    return Output("\n".join([*(search.results or [nothing]), *search.notes]), value=search.results)
