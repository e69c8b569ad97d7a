"""A text file as the commands open and save it: in its encoding, and with its secrets kept."""

import os
from hashlib import sha256

from autoagent.core.call import Call
from autoagent.core.decoding import decode, named_codec
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.records import Version
from autoagent.core.text import count_of, suffix_of
from autoagent.documents.comparing import readable_diff
from autoagent.workspace.paths import Workspace
from autoagent.workspace.textfiles import TextFile, unified_diff

# Plain text under one of these names would be a file that nothing opens.
_MADE_BY_CODE = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "Python code and openpyxl"),
    **dict.fromkeys((".docx", ".doc"), "Python code and python-docx"),
    **dict.fromkeys((".pdf", ".png", ".jpg", ".jpeg", ".webp"), "Python code and matplotlib"),
    ".pptx": "Python code and python-pptx",
    **dict.fromkeys((".odt", ".ods", ".odp", ".gif", ".zip", ".mp3", ".wav"), "Python code"),
}


def text_file(
    call: Call, workspace: Workspace, file: str, data: bytes, encoding: str | None = None
) -> TextFile:
    """An encoding that was named holds until someone else saves the file, perhaps in another."""
    seen = call.last_seen(recorded_name(workspace, file))
    if not encoding and seen and seen.encoding and seen.digest == sha256(data).hexdigest():
        named = TextFile(file, data, seen.encoding)
        if named.decoded.fits:
            return named
    return TextFile(file, data, encoding)


def mark_seen(call: Call, workspace: Workspace, file: TextFile, data: bytes) -> None:
    version = Version(digest=sha256(data).hexdigest(), encoding=file.encoding)
    call.mark_seen(recorded_name(workspace, file.name), version)


def recorded_name(workspace: Workspace, file: str) -> str:
    return file if workspace.skill_folder_of(file) else workspace.relative(workspace.resolve(file))


def _exists(workspace: Workspace, file: str) -> bool:
    return os.path.lexists(workspace.resolve(file))


def to_change(
    call: Call,
    workspace: Workspace,
    file: str,
    encoding: str | None = None,
    *,
    must_exist: bool = False,
) -> TextFile:
    workspace.resolve_for_writing(file)
    data = workspace.read_bytes(file) if must_exist or _exists(workspace, file) else b""
    suffix = suffix_of(file)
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


def diff_of(workspace: Workspace, old: TextFile, data: bytes, encoding: str | None = None) -> str:
    is_table_edit = old.data and not (encoding or old.encoding)
    if is_table_edit and (cells := readable_diff(old.name, old.data, data)):
        return cells
    before = "" if old.decoded.binary else old.text
    after = decode(data, encoding or old.decoded.encoding).text
    diff = unified_diff(old.name, before if _exists(workspace, old.name) else None, after)
    if old.decoded.binary:
        return f"Replaces a binary file of {count_of(len(old.data), 'byte')}.\n{diff}"
    return diff


def save_text(workspace: Workspace, old: TextFile, data: bytes, encoding: str | None = None) -> str:
    """Write the file, and say what it now is."""
    workspace.write_bytes(old.name, data, over=old.data)
    is_guess = old.decoded.is_guess and not encoding
    encoding = encoding or old.decoded.encoding
    is_ordinary = encoding == old.decoded.encoding == "utf-8"
    return count_of(len(data), "byte") + (
        "" if is_ordinary else ", in its old encoding" if is_guess else f", as {encoding}"
    )


def keep_encoding(call: Call, workspace: Workspace, old: TextFile, data: bytes) -> None:
    """For later commands, unless that would count an unseen change of the user's as seen."""
    seen = call.last_seen(recorded_name(workspace, old.name))
    if old.encoding and (not seen or seen.digest in (None, sha256(old.data).hexdigest())):
        mark_seen(call, workspace, old, data)


def unmasked(workspace: Workspace, old: TextFile, text: str) -> str:
    """`text` with the secrets put back that the file holds. Any other's placeholder is refused."""
    secrets, held = workspace.secrets, old.decoded.text
    text = secrets.unmask(text, held)
    if foreign := [found for found in secrets.placeholders_in(text) if found not in held]:
        raise CommandError(render("notices.placeholder", placeholder=foreign[0]))
    return text
