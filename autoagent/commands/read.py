"""Reading a file of any kind."""

from autoagent.commands.files import mark_seen, text_file
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.errors import CommandError
from autoagent.core.text import count_of, one_line
from autoagent.documents import document_text, is_document
from autoagent.documents.pictures import is_picture, picture_output
from autoagent.workspace.paths import Workspace
from autoagent.workspace.textfiles import lines_of, with_line_ends


@command(effect=Effect.READ, reentrant=True, masked=("file",))
def read_file(
    call: Call,
    workspace: Workspace,
    file: str,
    start_line: int | None = None,
    end_line: int | None = None,
    encoding: str | None = None,
) -> Output | str:
    """Read a text, PDF, Word, Excel or picture file.

    Lines count from 1, and `end_line` is included. A negative number counts from the end.
    `encoding`, such as cp1251, overrules the guess, also for later edits.
    """
    data = workspace.read_bytes(file)
    if is_picture(data):
        return picture_output(data, file, show=call.sees_images and not call.from_code)
    source = text_file(call, workspace, file, data, encoding and _codec(encoding))
    is_text = not is_document(data, file)
    text = source.text if is_text else document_text(data, file)
    if text and (start_line or end_line):
        text = _line_range(text, start_line or 1, end_line or -1)
    mark_seen(call, workspace, source, data)
    if call.from_code:
        return text
    shown = with_line_ends(text, "\n") or f'"{file}" is empty.'
    if is_text and not (source.encoding or source.decoded.encoding.startswith("utf")):
        return f"[Read as {source.decoded.encoding}. If that is wrong, name the encoding.]\n{shown}"
    return source.decoded.note + shown if is_text else shown


def _codec(name: str) -> str:
    import webencodings

    try:
        "".encode(name)  # Unlike `codecs.lookup`, this refuses codecs that are not for text.
    except (LookupError, ValueError):
        if label := webencodings.lookup(name):
            return label.codec_info.name
        raise CommandError(
            f'There is no encoding "{one_line(name, 40)}". Try utf-8, cp1251, shift_jis or big5.'
        ) from None
    return name


def _line_range(text: str, start: int, end: int) -> str:
    lines = lines_of(text)
    first, last = (number + len(lines) + 1 if number < 0 else number for number in (start, end))
    if not (chosen := lines[max(first - 1, 0) : max(last, 0)]):
        raise CommandError(
            f"That range holds no lines: the file has {count_of(len(lines), 'line')}."
        )
    return "".join(chosen)
