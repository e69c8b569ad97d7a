"""Telling documents apart by their content, since names often lie."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.documents import limits
from autoagent.documents.limits import UnreadableError, join_within_limits, past_limit

_SUFFIXES = frozenset({".pdf", ".docx", ".docm", ".doc", ".xlsx", ".xlsm", ".xls"})
_OFFICE_PART = re.compile(r"(word)/document\d*\.xml|(xl)/workbook\.xml")
_ZIP = b"PK\x03\x04"
# The container of Office files before 2007, and of any with a password.
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def is_document(data: bytes, name: str) -> bool:
    """Whether `document_text` should read this. Plain text named `.xls` is not a document."""
    if _is_pdf(data, name) or data.startswith(_OLE) or _office_kind(data):
        return True
    return PurePath(name).suffix.lower() in _SUFFIXES and decode(data[:4096]).binary


def document_text(data: bytes, name: str) -> str:
    """The text, with pages, sheets and tables kept. Raises `CommandError` saying why not."""
    try:
        return join_within_limits(_lines(data, name))
    except UnreadableError as error:
        raise CommandError(f'"{name}" {error}.') from error
    except Exception as error:  # On a damaged file, the parsers raise errors of every kind.
        cause = one_line(str(error) or type(error).__name__, 120)
        raise CommandError(f'"{name}" is damaged and cannot be read ({cause}).') from error


def _is_pdf(data: bytes, name: str) -> bool:
    # Readers allow some junk before the header.
    return data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"%PDF-") or (
        name.lower().endswith(".pdf") and b"%PDF-" in data[:1024]
    )


def _office_kind(data: bytes) -> str | None:
    if data.startswith(_ZIP):
        with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = filter(None, map(_OFFICE_PART.fullmatch, archive.namelist()))
            return next((part[1] or part[2] for part in parts), None)
    return None


def _lines(data: bytes, name: str) -> Iterator[str]:
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        raise past_limit(limits.MAX_DOCUMENT_BYTES, "bytes for a document")
    if _is_pdf(data, name):
        from autoagent.documents.pdf import pdf_lines

        return pdf_lines(data)
    if data.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise UnreadableError("is encrypted. It needs to be saved without its password")
        raise UnreadableError("is in an old Office format. It needs to be saved as .docx or .xlsx")
    if (kind := _office_kind(data)) is None:
        raise UnreadableError("is damaged, or is not a PDF, Word or Excel file")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile gives no more of a member than its declared size, so this sum holds.
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_UNPACKED_BYTES:
            raise past_limit(limits.MAX_UNPACKED_BYTES, "bytes once unpacked")
    if kind == "word":
        from autoagent.documents.word import word_lines

        return word_lines(data)
    from autoagent.documents.excel import excel_lines

    return excel_lines(data)
