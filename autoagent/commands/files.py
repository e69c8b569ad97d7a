"""Writing and finding files in the workspace."""

import re
from dataclasses import replace
from hashlib import sha256

from autoagent.commands.replacing import edit_of, edits_of, names_many, save_edits
from autoagent.commands.text_files import (
    diff_of,
    keep_encoding,
    mark_seen,
    recorded_name,
    save_text,
    to_change,
    unmasked,
)
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.decoding import decode, named_codec
from autoagent.core.errors import CommandError
from autoagent.core.text import clip_middle, count_of
from autoagent.workspace.paths import Workspace
from autoagent.workspace.search import Search
from autoagent.workspace.textfiles import TextFile, changed_lines, unified_diff, with_line_ends

_LOOKS_LIKE_REGEX = re.compile(r"\w\|\w|\.[*+]|\\[bdsw(.]|^\^")


def _preview_write(
    call: Call, workspace: Workspace, file: str, text: str, encoding: str | None = None
) -> str:
    old, encoding = to_change(call, workspace, file), encoding and named_codec(encoding)
    data = old.replaced_by(unmasked(workspace, old, text), exact=call.from_code, encoding=encoding)
    return diff_of(workspace, old, data, encoding)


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
    old, seen = to_change(call, workspace, file), call.last_seen(recorded_name(workspace, file))
    text, encoding = unmasked(workspace, old, text), encoding and named_codec(encoding)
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
    size = save_text(workspace, old, data, encoding)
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
    old = to_change(call, workspace, file, encoding)
    text = _line_break(old, new_line, text) + unmasked(workspace, old, text)
    return diff_of(workspace, old, old.with_appended(text))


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
    old = to_change(call, workspace, file, encoding)
    text = _line_break(old, new_line, text) + unmasked(workspace, old, text)
    data = old.with_appended(text)
    result = f"Appended to {file} (now {save_text(workspace, old, data)})."
    keep_encoding(call, workspace, old, data)
    if not old.data:
        mark_seen(call, workspace, old, data)
    elif _line_break(old, True, text):
        result += " The file did not end in a line break, so the text continues its last line."
    return result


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
    edits = edits_of(*asked)[0] if names_many(workspace, file) else [edit_of(*asked)]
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
    """Replace `old`, which must occur once unless `all`.

    With `all`, `file` may be a folder or a glob. A Word or PowerPoint file keeps its formatting
    and all else. `encoding` is the one that a text file has, in place of a guess.
    `whole_words` leaves `old` alone inside a longer word.
    """
    asked = (call, workspace, file, old, new, all, encoding, whole_words)
    if old != new and names_many(workspace, file):
        return save_edits(call, workspace, *edits_of(*asked))
    if (old and old == new) or (edit := edit_of(*asked)).data == edit.source.data:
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
    """List files, those named like `pattern` (*.{js,ts}), or lines that hold `text`.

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
