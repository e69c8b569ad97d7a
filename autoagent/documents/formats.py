"""Telling documents apart by their content, since names often lie."""

import io
import re
import zipfile
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from autoagent.core.decoding import decode
from autoagent.core.errors import did_you_mean
from autoagent.core.text import count_of, suffix_of
from autoagent.documents import limits
from autoagent.documents.archives import ZIP, archive_lines, archive_member, is_archive
from autoagent.documents.bounds import bounded
from autoagent.documents.limits import (
    ENCRYPTED,
    SoundFileError,
    UnreadableError,
    explained,
    join_within_limits,
    past_limit,
    storable,
)
from autoagent.documents.notebooks import is_notebook, notebook_lines
from autoagent.documents.pictures import Picture, shrunk


class Kind(StrEnum):
    """Each is the usual ending of such a file's name."""

    PDF = "pdf"
    WORD = "docx"
    EXCEL = "xlsx"
    SLIDES = "pptx"
    OPENDOCUMENT = "odt"
    OLD_EXCEL = "xls"
    OLD_WORD = "doc"
    OLD_SLIDES = "ppt"
    BINARY_EXCEL = "xlsb"
    RICH_TEXT = "rtf"
    NOTEBOOK = "ipynb"
    MAIL = "eml"
    ARCHIVE = "zip"
    UNREADABLE = "bin"


CONVERTED_TO = {
    Kind.OLD_WORD: Kind.WORD,
    Kind.RICH_TEXT: Kind.WORD,
    Kind.OLD_SLIDES: Kind.SLIDES,
    Kind.BINARY_EXCEL: Kind.EXCEL,
}
"""Kinds that are read only once LibreOffice has saved them as another."""
STORED_AS_TEXT = (Kind.NOTEBOOK, Kind.MAIL, Kind.RICH_TEXT)
PAGED = frozenset(Kind) - {Kind.NOTEBOOK, Kind.MAIL, Kind.ARCHIVE, Kind.UNREADABLE}
NAMED = {
    **{f".{kind}": kind for kind in Kind if kind not in (*STORED_AS_TEXT, Kind.UNREADABLE)},
    ".docm": Kind.WORD,
    ".xlsm": Kind.EXCEL,
    ".pptm": Kind.SLIDES,
    **dict.fromkeys((".ods", ".odp"), Kind.OPENDOCUMENT),
}
_MAIN_ELEMENTS = {b"document": Kind.WORD, b"workbook": Kind.EXCEL, b"presentation": Kind.SLIDES}
_FIRST_ELEMENT = re.compile(rb"<(?:[\w.-]+:)?(\w+)")
_USUAL_PARTS = {
    r"word/document\d*\.xml": Kind.WORD,
    r"xl/workbook\.xml": Kind.EXCEL,
    r"xl/workbook\.bin": Kind.BINARY_EXCEL,
    r"ppt/presentation\.xml": Kind.SLIDES,
}
# The container of Office files before 2007, and of any with a password.
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OLE_STREAMS = {
    "WordDocument": Kind.OLD_WORD,
    "PowerPoint Document": Kind.OLD_SLIDES,
    "Workbook": Kind.OLD_EXCEL,
    "Book": Kind.OLD_EXCEL,
}


def kind_of(data: bytes, name: str) -> Kind | None:
    """`None` for what is no document, such as plain text named `.xls`.

    Raises `CommandError` if even finding out passes a limit.
    """
    suffix = suffix_of(name)
    # Readers allow some junk before the header.
    if data[:1024].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"%PDF-") or (
        suffix == ".pdf" and b"%PDF-" in data[:1024]
    ):
        return Kind.PDF
    if data.startswith(_OLE):
        kinds = [k for stream, k in _OLE_STREAMS.items() if _has_stream(data, stream)]
        if suffix == ".msg" or not kinds:
            return Kind.UNREADABLE
        # One such file can be embedded in another, and then the name decides.
        return NAMED[suffix] if NAMED.get(suffix) in kinds else kinds[0]
    if data.startswith(ZIP):
        return bounded(name, _zip_kind, data)
    if data.startswith(b"{\\rtf"):
        return Kind.RICH_TEXT
    if suffix == ".ipynb" and bounded(name, is_notebook, data):
        return Kind.NOTEBOOK
    if suffix in (".eml", ".mbox", ".mht", ".mhtml"):
        return Kind.MAIL
    if is_archive(data):
        return Kind.ARCHIVE
    return Kind.UNREADABLE if suffix in NAMED and decode(data[:4096]).binary else None


def is_document(data: bytes, name: str) -> bool:
    """Whether `document_text` should read this."""
    return kind_of(data, name) is not None


def is_spreadsheet(data: bytes, kind: Kind) -> bool:
    # An OpenDocument file starts with its type, unpacked.
    is_open = kind is Kind.OPENDOCUMENT and b".spreadsheet" in data[:120]
    return is_open or kind in (Kind.EXCEL, Kind.OLD_EXCEL, Kind.BINARY_EXCEL)


def document_text(data: bytes, name: str, *, whole: bool = False, rounded: bool = False) -> str:
    """The text, with pages, sheets and tables kept. Raises `CommandError` saying why not.

    `whole` reads a large sheet in full; `rounded` gives a sheet's numbers as it shows them.
    """
    return bounded(name, _text, data, name, whole=whole, rounded=rounded)


def _text(data: bytes, name: str, *, whole: bool, rounded: bool) -> str:
    if text := join_within_limits(document_lines(data, name, whole=whole, rounded=rounded)):
        return text
    raise SoundFileError("holds no text")


class PdfPage(NamedTuple):
    number: int
    pages: int
    text: str = ""
    """With notes on what else is there."""
    picture: Picture | None = None
    is_cut: bool = False
    """The page is so long that only its top is drawn."""
    is_scan: bool = False
    """What it says is drawn, and not stored as text. A stamp on it may be."""
    has_text: bool = False


def pdf_page(data: bytes, name: str, number: int, *, drawn: bool) -> PdfPage:
    """As a picture or as text. A negative number counts from the end."""
    return bounded(name, _page, data, name, number, drawn=drawn)


def _page(data: bytes, name: str, number: int, *, drawn: bool) -> PdfPage:
    from autoagent.documents.pdf import opened

    with opened(data) as pdf:
        number += pdf.pages + 1 if number < 0 else 0
        if drawn:
            png, is_cut = pdf.picture(number)
            return PdfPage(number, pdf.pages, "", shrunk(png, name, show=True)[1], is_cut)
        return _text_page(number, pdf.pages, *pdf.text(number))


def pdf_pages(data: bytes, name: str) -> tuple[list[PdfPage], str]:
    """Every page as text, and a note on what is on none."""
    return bounded(name, _pages, data)


def _pages(data: bytes) -> tuple[list[PdfPage], str]:
    from autoagent.documents.pdf import opened

    _check_size(data)
    pages, characters = [], 0
    with opened(data) as pdf:
        if pdf.pages > limits.MAX_PAGES:
            raise past_limit(limits.MAX_PAGES, "pages")
        for number in range(1, pdf.pages + 1):
            pages.append(_text_page(number, pdf.pages, *pdf.text(number)))
            if (characters := characters + len(pages[-1].text)) > limits.MAX_CHARACTERS:
                raise past_limit(limits.MAX_CHARACTERS, "characters")
        attached = pdf.attachments()
    return pages, f"[{count_of(attached, 'attached file')}, not read.]" if attached else ""


def _text_page(number: int, pages: int, text: str, notes: list[str], is_scan: bool) -> PdfPage:
    whole = "\n".join(
        filter(None, [text if text or is_scan else "[No text on this page.]", *notes])
    )
    return PdfPage(number, pages, storable(whole), is_scan=is_scan, has_text=bool(text))


def _pdf_lines(data: bytes) -> Iterator[str]:
    pages, ending = _pages(data)
    if not any(page.has_text for page in pages):
        raise SoundFileError(
            f"holds no text: its {count_of(len(pages), 'page')} may be scanned, "
            "which takes read_file"
        )
    for page in pages:
        unread = "\n[A scan or a picture, not read.]" if page.is_scan else ""
        yield f"## Page {page.number}\n\n" + f"{page.text}{unread}\n".lstrip("\n")
    yield ending


def _check_size(data: bytes) -> None:
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        raise past_limit(limits.MAX_DOCUMENT_BYTES, "bytes for a document")


def member_of(data: bytes, name: str, path: str) -> bytes:
    """The file at `path` inside an archive or an e-mail, which may lead through further ones."""
    return bounded(name, _member, data, name, path)


def _member(data: bytes, name: str, path: str) -> bytes:
    for _ in range(limits.MAX_NESTING):
        with explained(name):
            if kind_of(data, name) is Kind.MAIL:
                data, rest = _attachment(data, path)
            elif is_archive(data):
                data, rest = archive_member(data, name, path)
            else:
                raise UnreadableError("is a file, and not a folder, an archive or an e-mail")
        if not rest:
            return data
        name, path = f"{name}/{path.removesuffix(f'/{rest}')}", rest
    with explained(name):
        raise past_limit(limits.MAX_NESTING, "archives inside each other")


def _attachment(data: bytes, path: str) -> tuple[bytes, str]:
    from autoagent.documents.mail import attachments

    first, _, rest = path.partition("/")
    names = []
    for name, content in attachments(data):
        if name == first:
            return content, rest
        names.append(name)
    hint = did_you_mean(first, names[:2000])
    raise UnreadableError(f'has no attachment "{first}".{hint} Read it')


def _has_stream(data: bytes, name: str) -> bool:
    return f"{name}\0".encode("utf-16-le") in data


def _zip_kind(data: bytes) -> Kind:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = {name.replace("\\", "/").lower() for name in archive.namelist()}
    except MemoryError:
        raise
    except Exception:
        return Kind.UNREADABLE
    if "_rels/.rels" in names and (declared := _declared_kind(data)):
        return declared
    for pattern, kind in _USUAL_PARTS.items():
        if any(map(re.compile(pattern).fullmatch, names)):
            return kind
    is_open = "meta-inf/manifest.xml" in names and {"content.xml", "encrypted-package"} & names
    return Kind.OPENDOCUMENT if is_open else Kind.ARCHIVE


def _declared_kind(data: bytes) -> Kind | None:
    """An Office file's parts may have any names. It links to its main one."""
    from autoagent.documents.package import Package

    try:
        main = Package(data).main
        with main.package.open(main.path) as file:
            first = _FIRST_ELEMENT.search(file.read(4096).replace(b"\0", b""))
    except MemoryError:
        raise
    except Exception:  # If it has the usual parts, their reader says what is wrong.
        return None
    return _MAIN_ELEMENTS.get(first[1]) if first else None


def document_lines(
    data: bytes, name: str, *, whole: bool = False, rounded: bool = False
) -> Iterator[str]:
    _check_size(data)
    match kind := kind_of(data, name):
        case Kind.PDF:
            return _pdf_lines(data)
        case Kind.WORD:
            from autoagent.documents.word import word_lines

            return word_lines(data)
        case Kind.EXCEL:
            from autoagent.documents.excel import excel_sheets
            from autoagent.documents.sheets import workbook_lines

            return workbook_lines(excel_sheets(data, whole=whole, rounded=rounded))
        case Kind.OLD_EXCEL:
            from autoagent.documents.old_excel import old_excel_sheets
            from autoagent.documents.sheets import workbook_lines

            return workbook_lines(old_excel_sheets(data, rounded=rounded))
        case Kind.SLIDES:
            from autoagent.documents.slides import slide_lines

            return slide_lines(data)
        case Kind.OPENDOCUMENT:
            from autoagent.documents.opendocument import opendocument_lines

            return opendocument_lines(data, rounded=rounded)
        case Kind.MAIL:
            from autoagent.documents.mail import mail_lines

            return mail_lines(data, name)
        case Kind.NOTEBOOK:
            return notebook_lines(data)
        case Kind.ARCHIVE:
            return archive_lines(data, name)
    if kind in CONVERTED_TO:
        raise UnreadableError(
            f"is a .{kind} file, which read_file opens only where LibreOffice is installed. "
            f"Otherwise it needs to be saved as .{CONVERTED_TO[kind]}"
        )
    if not data.startswith(_OLE):
        raise UnreadableError("is damaged, or is not the kind of file that its name says")
    if "EncryptedPackage".encode("utf-16-le") in data:
        raise SoundFileError(ENCRYPTED)
    raise UnreadableError(
        "is in an old Office format that is not read. It needs to be saved as .docx, .xlsx, "
        ".pptx or, if it is an Outlook message, .eml"
    )
