"""Reading a file of any kind.

Lines are not numbered: edits go by text, and numbers took 21% to 32% more tokens on 129 source
files of four repositories.
"""

import io
import os
from pathlib import PurePosixPath

from autoagent.commands.libreoffice import LibreOffice
from autoagent.commands.read_pages import read_page, read_pdf, read_picture, sees
from autoagent.commands.text_files import mark_seen, text_file
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.decoding import named_codec
from autoagent.core.errors import CommandError
from autoagent.core.text import count_of
from autoagent.documents.delimited import is_delimited, table_preview
from autoagent.documents.formats import (
    CONVERTED_TO,
    PAGED,
    STORED_AS_TEXT,
    Kind,
    document_text,
    is_spreadsheet,
    kind_of,
    member_of,
)
from autoagent.documents.fragile_parts import fragile_parts_note
from autoagent.documents.pictures import is_picture
from autoagent.sandbox.limits import MESSAGE_BYTES
from autoagent.window.excerpts import Excerpt
from autoagent.workspace.disk import open_regular
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name
from autoagent.workspace.textfiles import TextFile, lines_of, with_line_ends

_CHUNK_CHARACTERS = 100_000


@command(effect=Effect.READ, reentrant=True, masked=("file",))
def read_file(
    call: Call,
    workspace: Workspace,
    office: LibreOffice,
    file: str,
    start_line: int | None = None,
    end_line: int | None = None,
    encoding: str | None = None,
    page: int | None = None,
) -> Output | str:
    """Read a text, PDF, Office, archive or picture file; page shows how a page looks.

    Lines count from 1, and `end_line` is included. A negative number counts from the end.
    `encoding`, such as cp1251, overrules the guess, also for later edits.
    A file in an archive or an e-mail is named as in a folder: `data.zip/2024/sales.csv`.
    """
    encoding = encoding and named_codec(encoding)
    wants_all = bool(call.from_code or start_line or end_line)
    holder, inside = _split(workspace, file)
    if not (wants_all or inside) and (preview := _large_table(workspace, file, encoding)):
        return preview
    data = workspace.read_bytes(holder)
    if inside:
        data = member_of(data, holder, inside)
        source = TextFile(file, data, encoding)
        is_table = is_delimited(file) and not wants_all
        if is_table and (preview := table_preview(io.BytesIO(data), len(data), encoding)):
            return preview
    else:
        source = text_file(call, workspace, file, data, encoding)
    if is_picture(data):
        return read_picture(call, data, file, page)
    kind = kind_of(data, file)
    # A sheet's page is worth only a look: as text, its cells say more.
    if page and kind in PAGED and (sees(call) or not is_spreadsheet(data, kind)):
        return _page(call, office, data, file, kind, page)
    if page and page != 1 and kind not in PAGED:
        raise CommandError(f'"{file}" has no pages. Use start_line and end_line.')

    # Code, and a model that names an encoding, get such a file as it is stored, to change it.
    is_text = kind is None or (kind in STORED_AS_TEXT and bool(call.from_code or encoding))
    opening = Output("")
    if is_text or (kind is Kind.RICH_TEXT and office.problem()):
        text = source.text
    elif kind in CONVERTED_TO and not office.problem():
        converted = office.convert(data, file, kind, CONVERTED_TO[kind], call.checkpoint)
        text = document_text(converted, file, whole=wants_all)
    elif kind is Kind.PDF:
        text, opening = read_pdf(call, data, file, may_show=not wants_all)
    else:
        text = document_text(data, file, whole=wants_all)
    first, is_range = 1, bool(start_line or end_line)
    if text and is_range:
        text, first = _line_range(text, start_line or 1, end_line or -1)
    if call.from_code and len(text) > MESSAGE_BYTES:
        raise CommandError(
            f"The result takes at least {len(text):,} bytes, over the limit of "
            f"{MESSAGE_BYTES:,}. Read large files with open()."
        )
    is_misread = is_text and encoding and not source.decoded.fits
    if is_misread and call.from_code:
        raise CommandError(
            f'{source.decoded.misfit} Name another encoding, or use open() with errors="replace".'
        )
    if not (inside or is_misread):
        mark_seen(call, workspace, source, data)
    if call.from_code:
        return text
    shown = with_line_ends(text, "\n") or f'"{file}" is empty.'
    if kind is Kind.EXCEL and not (wants_all or inside or call.read_only):
        shown = fragile_parts_note(data, file) + shown
    if opening.text:
        return Output(opening.text + shown, image=opening.image)
    if page and kind in PAGED:
        return f"[As text: pictures cannot be shown here.]\n{shown}"
    note = source.decoded.note if is_text else ""
    if kind is Kind.NOTEBOOK and not is_text:
        note = '[Shown as cells. encoding="utf-8" gives the JSON, which edits apply to.]\n'
    elif is_text and not (source.encoding or source.decoded.encoding.startswith("utf")):
        note = f"[Read as {source.decoded.encoding}. If that is wrong, name the encoding.]\n"
    if not (is_text or is_range):  # A document's lines are counted in its whole text, not in this.
        return note + shown
    return Excerpt(
        note + shown,
        first=first,
        last=first + shown.count("\n") - shown.endswith("\n"),
        notes=note.count("\n"),
        is_range=is_range,
        has_end=bool(end_line),
    )


def _split(workspace: Workspace, file: str) -> tuple[str, str]:
    """The file on disk, and the rest of a path that goes on inside it."""
    path = PurePosixPath(file)
    for holder in path.parents:
        try:
            is_file = holder.suffix and os.path.isfile(workspace.resolve(str(holder)))
        except CommandError:
            break
        if is_file:
            if is_secret_name(path.name):
                raise CommandError(f'"{file}" may hold the user\'s secrets: it cannot be read.')
            return str(holder), str(path.relative_to(holder))
    return file, ""


def _large_table(workspace: Workspace, file: str, encoding: str | None) -> str | None:
    if not is_delimited(file):
        return None
    try:
        with open_regular(workspace.root, workspace.resolve(file)) as table:
            size = os.fstat(table.fileno()).st_size
            return table_preview(table, size, encoding)
    except (CommandError, OSError):
        return None  # Reading it in the usual way says what is wrong.


def _page(
    call: Call, office: LibreOffice, data: bytes, file: str, kind: Kind, number: int
) -> Output:
    if kind is not Kind.PDF:
        if problem := office.problem():
            raise CommandError(
                f'Cannot show a page of "{file}": {problem}. Without page, it is read as text.'
            )
        data = office.convert(data, file, kind, Kind.PDF, call.checkpoint)
    return read_page(call, data, file, number)


def _line_range(text: str, start: int, end: int) -> tuple[str, int]:
    """Those lines, and the number of the first.

    The text is never split whole: as a list, short lines take thirty times their size.
    """
    count = _line_ends(text) + (not text.endswith(("\r", "\n")))
    first, last = (number + count + 1 if number < 0 else number for number in (start, end))
    chosen = text[_after_lines(text, max(first - 1, 0)) : _after_lines(text, max(last, 0))]
    if not chosen:
        raise CommandError(f"That range holds no lines: the file has {count_of(count, 'line')}.")
    return chosen, max(first, 1)


def _after_lines(text: str, count: int) -> int:
    offset = 0
    while chunk := text[offset : offset + _CHUNK_CHARACTERS]:
        if chunk.endswith("\r") and text.startswith("\n", offset + len(chunk)):
            chunk += "\n"
        if (ends := _line_ends(chunk)) >= count:
            return offset + sum(map(len, lines_of(chunk)[:count]))
        offset, count = offset + len(chunk), count - ends
    return offset


def _line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")
