"""PDF through PDFium: each page as text, with its links, comments and fields, or as a picture."""

import ctypes
import io
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from autoagent.core.text import count_of
from autoagent.documents.limits import ENCRYPTED, SoundFileError, UnreadableError, past_limit
from autoagent.documents.marks import aside, comment
from autoagent.documents.pdf_text import Box, Letter, page_text
from autoagent.documents.pictures import MAX_SHOWN_SIDE
from autoagent.documents.symbols import in_font, is_private

_MAX_OBJECTS = 20_000
_MAX_LETTERS = 500_000
_RULE_POINTS = 2.5
_TALLEST = 3
# A page is a scan if pictures cover this share, and it has few letters outside its margins.
_SCAN_SHARE, _STAMP_LETTERS, _MARGIN_SHARE = 0.4, 30, 0.12
# With no text at all, this many shapes may be letters that were turned into outlines.
_OUTLINES = 20
_LIGATURES = {0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"}
# PDFium's stand-ins for a hyphen at the end of a line.
_LETTERS = _LIGATURES | {0x02: "-", 0xFFFE: "-", 0: "\ufffd"}


class _Drawn(NamedTuple):
    rules: list[Box]
    """The thin level lines."""
    pictures: list[Box]
    shapes: int
    has_unseen_text: bool


class Pdf:
    def __init__(self, document: Any) -> None:
        self._document = document
        self.pages = len(document)

    def text(self, number: int) -> tuple[str, list[str], bool]:
        """A page's text, notes on what else is there, and whether it is a scan."""
        with self._page(number) as page:
            letters, is_garbled = _letters(page)
            drawn, paper = _drawn(page), Box(*page.get_bbox())
            notes = list(_annotations(page, self._document.formenv, letters))
        is_covered = sum(map(_area, drawn.pictures)) > _area(paper) * _SCAN_SHARE
        margin = (paper.top - paper.bottom) * _MARGIN_SHARE
        inside = (c.angle or paper.bottom + margin < c.base < paper.top - margin for c in letters)
        if letters:
            is_scan = is_covered and sum(map(bool, inside)) < _STAMP_LETTERS
        else:
            is_scan = bool(drawn.pictures) or drawn.shapes >= _OUTLINES
        if is_covered and drawn.has_unseen_text and not is_scan:
            notes.append("[A scan. Its text is from an earlier OCR, and may be wrong.]")
        elif drawn.pictures and not is_scan:
            notes.append(f"[{count_of(len(drawn.pictures), 'picture')}, not read.]")
        if is_garbled:
            notes.append("[A font here does not say what its letters are, so some may be wrong.]")
        return page_text(letters, drawn.rules), notes, is_scan

    def picture(self, number: int) -> tuple[bytes, bool]:
        """A page as PNG, and whether it is so long that only its top is drawn."""
        with self._page(number) as page:
            width, height = page.get_size()
            shown = min(height, max(width, 500) * _TALLEST)
            scale = min(MAX_SHOWN_SIDE / max(width, shown), 3)
            with closing(page.render(scale=scale, crop=(0, height - shown, 0, 0))) as bitmap:
                bitmap.to_pil().save(buffer := io.BytesIO(), "png", compress_level=1)
        return buffer.getvalue(), shown < height

    def whole_picture(self, number: int, side: int) -> Any:
        """For Pillow, with about as many pixels as a sheet of paper that is `side` long."""
        with self._page(number) as page:
            width, height = page.get_size()
            scale = min(
                side / math.sqrt(width * height * math.sqrt(2)), side * 4 / max(width, height)
            )
            with closing(page.render(scale=scale)) as bitmap:
                return bitmap.to_pil().convert("RGB")

    def attachments(self) -> int:
        return int(self._document.count_attachments())

    @contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        if not 1 <= number <= self.pages:
            raise UnreadableError(f"has {count_of(self.pages, 'page')}, counted from 1")
        with closing(self._document[number - 1]) as page:
            yield page


@contextmanager
def opened(data: bytes) -> Iterator[Pdf]:
    """Only for a worker: PDFium is not safe in threads, and a bad file can crash it."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise SoundFileError(ENCRYPTED) from error
        raise
    with closing(document):
        if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            document.init_forms()
        yield Pdf(document)


def _letters(page: Any) -> tuple[list[Letter], bool]:
    letters, is_garbled, after_space = [], False, False
    x, y, box, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF(), raw.FS_MATRIX()
    height, size, angle, cos, sin = None, 1.0, 0, 1.0, 0.0
    with closing(page.get_textpage()) as text:
        if (count := text.count_chars()) > _MAX_LETTERS:
            raise past_limit(_MAX_LETTERS, "letters on a page")
        handle = text.raw
        for at in range(count):
            code = raw.FPDFText_GetUnicode(handle, at)
            letter = _LETTERS.get(code) or chr(min(code, 0x10FFFF))
            if letter.isspace():
                # PDFium also breaks the line at a raised letter, so its breaks are not used.
                after_space = after_space or letter not in "\r\n"
                continue
            raw.FPDFText_GetLooseCharBox(handle, at, box)
            # The box is as high as the font, so the rest holds until the line or the font changes.
            if angle or (box.bottom, box.top) != height:
                raw.FPDFText_GetCharOrigin(handle, at, x, y)
                raw.FPDFText_GetMatrix(handle, at, matrix)
                turn = math.atan2(matrix.b, matrix.a)
                angle, cos, sin = round(math.degrees(turn)), math.cos(turn), math.sin(turn)
                stretch = abs(matrix.d * cos - matrix.c * sin)
                size = max(abs(raw.FPDFText_GetFontSize(handle, at)) * stretch, 1)
                is_garbled = is_garbled or raw.FPDFText_HasUnicodeMapError(handle, at) == 1
                height = box.bottom, box.top
            if code >= 0xF000 and is_private(letter):
                name = ctypes.create_string_buffer(128)
                raw.FPDFText_GetFontInfo(handle, at, name, len(name), None)
                fonts = (f for f in ("Symbol", "Wingdings") if f.encode() in name.value)
                letter = in_font(letter, next(fonts, ""))
            left, right, base = box.left, box.right, y.value
            if angle:
                left, base = x.value * cos + y.value * sin, y.value * cos - x.value * sin
                right = left + abs((box.right - box.left) * cos) + abs((box.top - box.bottom) * sin)
            letters.append(Letter(letter, left, right, base, size, angle, after_space))
            after_space = False
    return letters, is_garbled


def _area(box: Box) -> float:
    return (box.right - box.left) * (box.top - box.bottom)


def _drawn(page: Any) -> _Drawn:
    rules, pictures, shapes, seen, has_unseen_text = [], [], 0, 0, False
    edges = [ctypes.c_float() for _ in range(4)]
    count, get = raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
    pending = [(page.raw, count, get, pdfium.PdfMatrix())]
    while pending and seen < _MAX_OBJECTS:
        holder, count, get, place = pending.pop()
        for at in range(min(count(holder), _MAX_OBJECTS)):
            kind, seen = raw.FPDFPageObj_GetType(thing := get(holder, at)), seen + 1
            shapes += kind == raw.FPDF_PAGEOBJ_PATH
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                mode = raw.FPDFTextObj_GetTextRenderMode(thing)
                has_unseen_text |= mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE
            elif kind == raw.FPDF_PAGEOBJ_FORM:
                raw.FPDFPageObj_GetMatrix(thing, matrix := raw.FS_MATRIX())
                inner = pdfium.PdfMatrix.from_raw(matrix).multiply(place)
                pending.append(
                    (thing, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject, inner)
                )
            elif raw.FPDFPageObj_GetBounds(thing, *edges):
                box = Box(*place.on_rect(*(edge.value for edge in edges)))
                if kind == raw.FPDF_PAGEOBJ_IMAGE:
                    pictures.append(box)
                elif box.top - box.bottom <= _RULE_POINTS < box.right - box.left:
                    rules.append(box)
    return _Drawn(rules, pictures, shapes, has_unseen_text)


def _string(function: Callable[..., int], *arguments: object) -> str:
    size = function(*arguments, None, 0)
    function(*arguments, buffer := (ctypes.c_ushort * (size // 2 + 1))(), size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def _annotations(page: Any, form: Any, letters: list[Letter]) -> Iterator[str]:
    """Put links and strokes on their letters, and give the rest as notes."""
    for at in range(min(raw.FPDFPage_GetAnnotCount(page), _MAX_OBJECTS // 10)):
        note = raw.FPDFPage_GetAnnot(page, at)
        try:
            kind = raw.FPDFAnnot_GetSubtype(note)
            if kind == raw.FPDF_ANNOT_LINK and (link := _address(page.pdf, note)):
                if not _restyle(letters, note, link=link):
                    yield aside("Link", link)
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                _restyle(letters, note, struck=True)
            if kind == raw.FPDF_ANNOT_WIDGET and form:
                if entry := _string(raw.FPDFAnnot_GetFormFieldValue, form, note):
                    yield aside(
                        f"Field {_string(raw.FPDFAnnot_GetFormFieldName, form, note)}", entry
                    )
            elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (
                text := _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            ):
                yield comment(_string(raw.FPDFAnnot_GetStringValue, note, b"T"), text)
        finally:
            raw.FPDFPage_CloseAnnot(note)


def _address(document: Any, note: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(note))
    buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) + 1)
    raw.FPDFAction_GetURIPath(document, action, buffer, len(buffer))
    return buffer.value.decode(errors="replace")


def _restyle(letters: list[Letter], note: Any, **changes: Any) -> bool:
    boxes = []
    for at in range(min(raw.FPDFAnnot_CountAttachmentPoints(note), 100)):
        raw.FPDFAnnot_GetAttachmentPoints(note, at, corners := raw.FS_QUADPOINTSF())
        xs, ys = ([getattr(corners, f"{axis}{n}") for n in range(1, 5)] for axis in "xy")
        boxes.append(Box(min(xs), min(ys), max(xs), max(ys)))
    if not boxes:
        raw.FPDFAnnot_GetRect(note, edges := raw.FS_RECTF())
        low, high = sorted((edges.bottom, edges.top))
        boxes.append(Box(edges.left, low, edges.right, high))
    covered = [c for box in boxes for c in letters if c.base < box.top and c.is_in(box)]
    for letter in covered:
        letter.style = letter.style._replace(**changes)
    return bool(covered)
