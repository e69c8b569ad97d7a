"""Reading, writing and finding files in the workspace."""

import os
from pathlib import PurePath

from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.text import clip_middle, count_of
from autoagent.documents import document_text, is_document
from autoagent.documents.pictures import is_picture, picture_output
from autoagent.workspace.paths import Workspace
from autoagent.workspace.search import Search
from autoagent.workspace.textfiles import TextFile, lines_of, unified_diff, with_line_ends

# Plain text under one of these names would be a file that nothing opens.
_MADE_BY_CODE = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "Python code and openpyxl"),
    **dict.fromkeys((".docx", ".doc"), "Python code and python-docx"),
    **dict.fromkeys((".pdf", ".png", ".jpg", ".jpeg", ".webp"), "Python code and matplotlib"),
    **dict.fromkeys((".pptx", ".gif", ".zip", ".mp3", ".wav"), "Python code"),
}


@command(effect=Effect.READ, reentrant=True)
def read_file(
    call: Call,
    workspace: Workspace,
    file: str,
    start_line: int | None = None,
    end_line: int | None = None,
) -> Output | str:
    """Read a text, PDF, Word, Excel or picture file.

    Lines count from 1, and `end_line` is included. A negative number counts from the end.
    """
    data = workspace.read_bytes(file)
    if is_picture(data):
        return picture_output(data, file, show=call.sees_images and not call.from_code)
    source = TextFile(file, data)
    is_text = not is_document(data, file)
    text = source.text if is_text else document_text(data, file)
    if text and (start_line or end_line):
        text = _line_range(text, start_line or 1, end_line or -1)
    call.mark_seen(_name(workspace, file))
    if call.from_code:
        return text
    shown = with_line_ends(text, "\n") or f'"{file}" is empty.'
    if is_text and source.decoded.doubtful:
        return f"[Unclear encoding; read as {source.decoded.encoding}, partly wrong.]\n{shown}"
    return shown


def _line_range(text: str, start: int, end: int) -> str:
    lines = lines_of(text)
    first, last = (number + len(lines) + 1 if number < 0 else number for number in (start, end))
    if not (chosen := lines[max(first - 1, 0) : max(last, 0)]):
        raise CommandError(
            f"That range holds no lines: the file has {count_of(len(lines), 'line')}."
        )
    return "".join(chosen)


def _name(workspace: Workspace, file: str) -> str:
    return workspace.relative(workspace.resolve(file))


def _exists(workspace: Workspace, file: str) -> bool:
    return os.path.lexists(workspace.resolve(file))


def _to_change(workspace: Workspace, file: str, *, must_exist: bool = False) -> TextFile:
    workspace.resolve_for_writing(file)
    data = workspace.read_bytes(file) if must_exist or _exists(workspace, file) else b""
    suffix = PurePath(file).suffix.lower()
    if suffix in _MADE_BY_CODE:
        raise CommandError(
            f"A {suffix} file is not plain text. Make it with {_MADE_BY_CODE[suffix]}, "
            "or save the text as .md or .csv."
        )
    return TextFile(file, data)


def _diff(workspace: Workspace, old: TextFile, data: bytes) -> str:
    before = old.decoded.text if _exists(workspace, old.name) else None
    diff = unified_diff(old.name, before, decode(data).text)
    if old.decoded.binary:
        return f"Replaces a binary file of {count_of(len(old.data), 'byte')}.\n{diff}"
    return diff


def _save(workspace: Workspace, old: TextFile, data: bytes) -> str:
    """Write the file, and say what it now is."""
    workspace.write_bytes(old.name, data)
    encoding = decode(data).encoding
    is_ordinary = encoding == old.decoded.encoding == "utf-8"
    return count_of(len(data), "byte") + ("" if is_ordinary else f", as {encoding}")


def _preview_write(call: Call, workspace: Workspace, file: str, text: str) -> str:
    old = _to_change(workspace, file)
    return _diff(workspace, old, old.replaced_by(text, exact=call.from_code))


@command(effect=Effect.WRITE, aliases=("write_file", "save_to_file"), preview=_preview_write)
def write_to_file(call: Call, workspace: Workspace, file: str, text: str) -> str:
    """Create or replace a text file."""
    old, name = _to_change(workspace, file), _name(workspace, file)
    data = old.replaced_by(text, exact=call.from_code)
    # Code could open the file itself, and running a refused cell again would repeat its effects.
    if old.data not in (b"", data) and not call.from_code and not call.has_seen(name):
        call.mark_seen(name)
        content = "[binary data]" if old.decoded.binary else with_line_ends(old.text, "\n")
        raise CommandError(
            f'Nothing was written: "{file}" already exists, and you have not read it. Write again '
            f"to replace it, keeping what is needed. It holds:\n{clip_middle(content, 100_000)}"
        )
    size = _save(workspace, old, data)
    call.mark_seen(name)
    return f"Wrote {file} ({size})."


def _preview_append(workspace: Workspace, file: str, text: str, new_line: bool = False) -> str:
    old = _to_change(workspace, file)
    return _diff(workspace, old, old.with_appended(_line_break(old, new_line, text) + text))


def _line_break(old: TextFile, wanted: bool, text: str) -> str:
    return "\n" * (wanted and old.text[-1:] not in "\r\n" and text[:1] not in "\r\n")


@command(effect=Effect.WRITE, preview=_preview_append)
def append_to_file(
    call: Call, workspace: Workspace, file: str, text: str, new_line: bool = False
) -> str:
    """Add text to the end of a file, creating it if needed; with `new_line`, on a fresh line."""
    old = _to_change(workspace, file)
    text = _line_break(old, new_line, text) + text
    result = f"Appended to {file} (now {_save(workspace, old, old.with_appended(text))})."
    if not old.data:
        call.mark_seen(_name(workspace, file))
    elif _line_break(old, True, text):
        result += " The file did not end in a line break, so the text continues its last line."
    return result


def _preview_edit(workspace: Workspace, file: str, old: str, new: str) -> str:
    source = _to_change(workspace, file, must_exist=True)
    return _diff(workspace, source, source.with_edit(old, new))


@command(effect=Effect.WRITE, preview=_preview_edit)
def edit_file(workspace: Workspace, file: str, old: str, new: str) -> str:
    """Replace the text `old`, which must occur exactly once in the file, with `new`."""
    source = _to_change(workspace, file, must_exist=True)
    if (data := source.with_edit(old, new)) == source.data:
        raise CommandError('"old" and "new" are the same, so nothing changed.')
    return f"Edited {file} (now {_save(workspace, source, data)})."


def _preview_delete(workspace: Workspace, file: str) -> str:
    target = workspace.resolve_for_deleting(file)
    if target.is_symlink() or not target.is_file():
        return f"Deletes {file}."
    if (size := target.stat().st_size) <= 1_000_000:
        decoded = decode(workspace.read_bytes(file))
        if decoded.text:
            return unified_diff(file, decoded.text, None)
    return f"Deletes {file} ({count_of(size, 'byte')})."


@command(effect=Effect.WRITE, preview=_preview_delete)
def delete_file(workspace: Workspace, file: str) -> str:
    """Delete a file or an empty folder."""
    workspace.delete(file)
    return f"Deleted {file}."


@command(effect=Effect.READ, aliases=("list_files", "list_folder"), reentrant=True)
def search_files(
    call: Call,
    workspace: Workspace,
    directory: str = ".",
    pattern: str | None = None,
    text: str | None = None,
) -> Output:
    """List a folder's files, those named like `pattern` (*.csv), or the lines that hold `text`.

    Code gets a list of paths or, with `text`, of strings in the form "path:number: line".
    """
    search = Search(workspace, directory, pattern, text, call.checkpoint)
    if search.cut_short and call.from_code:
        # A program would take a partial list for the whole.
        raise CommandError(search.limit)
    nothing = "Nothing matches." if pattern or text else f'There are no files in "{directory}".'
    return Output("\n".join([*(search.results or [nothing]), *search.notes]), value=search.results)
