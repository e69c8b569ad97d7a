"""A CSV file's cells, exactly as they are written."""

import csv
import io
from contextlib import suppress

from autoagent.core.decoding import decode
from autoagent.documents.comparing.content import Content, Section
from autoagent.documents.comparing.findings import MAX_TABLE_BYTES
from autoagent.documents.delimited import delimiter_of
from autoagent.documents.limits import SoundFileError

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}


def csv_content(data: bytes, earlier: Content | None = None) -> Content:
    """An `earlier` version settles what must be guessed, so that no change is only a guess's."""
    section, form = Section(is_cut=len(data) > MAX_TABLE_BYTES), earlier.form if earlier else {}
    text, encoding = _decoded(data, form.get("encoding", "utf-8"))
    csv.field_size_limit(MAX_TABLE_BYTES)
    lines = io.StringIO(text, newline="").readlines() or [""]
    delimiter = delimiter_of(lines)
    for old, name in _SEPARATORS.items():
        if earlier and form.get("separator") == name and earlier.sections[0].rows:
            first = tuple(next(csv.reader(lines, delimiter=old), ()))
            delimiter = old if first == earlier.sections[0].rows[0] else delimiter
    for number, row in enumerate(csv.reader(lines, delimiter=delimiter), 1):
        section.add_row(number, row)
    if section.is_cut:
        del section.rows[-1:]
    if not section.rows:
        return Content([section])
    form = {"encoding": encoding, "line ending": "CRLF" if lines[0].endswith("\r\n") else "LF"}
    return Content(
        [section], form | ({"separator": _SEPARATORS[delimiter]} if section.width > 1 else {})
    )


def _decoded(data: bytes, likely: str) -> tuple[str, str]:
    if len(data) > MAX_TABLE_BYTES:
        data = data[: data.rfind(b"\n", 0, MAX_TABLE_BYTES) + 1 or MAX_TABLE_BYTES]
    if b"\0" not in data:
        if data.startswith(b"\xef\xbb\xbf"):
            return data.decode("utf-8-sig", "replace"), "utf-8 with a BOM"
        for encoding in ("utf-8",) if likely.startswith("utf") else ("utf-8", likely):
            with suppress(UnicodeDecodeError):
                return data.decode(encoding), encoding
    if (decoded := decode(data)).binary:
        raise SoundFileError("is no text")
    return decoded.text, decoded.encoding
