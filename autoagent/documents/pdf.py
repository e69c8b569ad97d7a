"""PDF as text, page by page."""

import io
import logging
import re
from collections.abc import Iterator
from textwrap import dedent

from pypdf import PageObject, PdfReader
from pypdf.errors import DependencyError, LimitReachedError

from autoagent.documents import limits
from autoagent.documents.limits import UnreadableError, past_limit

# pypdf logs each flaw that it works round; with no handler, those would reach the terminal.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def pdf_lines(data: bytes) -> Iterator[str]:
    try:
        yield from _pages(PdfReader(io.BytesIO(data)))
    except DependencyError as error:
        raise UnreadableError(f"is encrypted or packed in a way not supported ({error})") from error
    except LimitReachedError as error:
        raise UnreadableError(f"is over a limit of the PDF reader ({error})") from error


def _pages(reader: PdfReader) -> Iterator[str]:
    # Many files are locked only against editing, and open with an empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise UnreadableError("is encrypted. It needs to be saved without its password")
    if len(reader.pages) > limits.MAX_PAGES:
        raise past_limit(limits.MAX_PAGES, "pages")
    has_text = False
    for number, page in enumerate(reader.pages, 1):
        text = _page_text(page)
        has_text = has_text or bool(text)
        yield f"## Page {number}\n\n{text or '[No text on this page: it is blank or a picture.]'}\n"
    if not has_text:
        raise UnreadableError("holds no text. It is probably scanned, and would need OCR")


def _page_text(page: PageObject) -> str:
    if "/Contents" not in page:
        return ""
    plain = page.extract_text().strip()
    laid_out = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False)
    # The layout keeps a table's columns, but it drops rotated text and mixes columns of prose.
    is_whole = len("".join(laid_out.split())) >= len("".join(plain.split()))
    if not (is_whole and _has_table(laid_out)):
        return plain
    return dedent("\n".join(line.rstrip() for line in laid_out.splitlines())).strip("\n")


def _has_table(laid_out: str) -> bool:
    rows = [re.split(r" {3,}", line.strip()) for line in laid_out.splitlines()]
    split_rows = [row for row in rows if len(row) > 1]
    prose = sum(sum(len(cell.split()) > 5 for cell in row) > 1 for row in split_rows)
    return len(split_rows) > 1 and prose < len(split_rows) / 3
