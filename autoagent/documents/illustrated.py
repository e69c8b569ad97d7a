"""A document's text as the report draws it, with its charts and pictures at their places.

Each is given a numbered description in a copy of the file, so that the ordinary reader puts it
wherever it belongs.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from lxml import etree

from autoagent.core.errors import CommandError
from autoagent.documents.bounds import bounded
from autoagent.documents.charts import OfficeChart, office_chart
from autoagent.documents.excel import excel_sheets
from autoagent.documents.formats import Kind, document_text, kind_of
from autoagent.documents.limits import join_within_limits
from autoagent.documents.markup import Element, attribute, child, every, name_of
from autoagent.documents.package import Package, Part
from autoagent.documents.pictures import Picture, is_picture, shrunk
from autoagent.documents.sheets import Sheet, address, workbook_lines

MAX_GRAPHICS = 60
MAX_PICTURE_BYTES = 20_000_000
GRAPHIC = re.compile("\ufffc(\\d{1,3})\ufffc")
"""Where the graphic with that index stands in the text."""

_MAX_FORMULAS = 50_000
_TAGGED = re.compile(rf"\[Picture: ({GRAPHIC.pattern})\]")
_HIDDEN_PAGE = re.compile(
    r"^## (Sheet: [^\n]*|Slide \d+) \(hidden\)$.*?(?=^## (Sheet: |Slide \d)|\Z)", re.M | re.S
)
_HIDDEN_TABLE = re.compile(r"^\[A hidden table:\]\n(?:\n\|.*)+", re.M)
_FOR_THE_MODEL = re.compile(r"^\[(Merged: .*|Computed here: [\d,]+ formulas?\.)\]$", re.M)
_PRIVATE_ASIDE = re.compile(r" ?\[(?:Comment\b[^:\]\n]*|hidden): (?:[^\[\]]|\[[^\[\]]*\])*\]")


@dataclass
class Embedded:
    picture: Picture
    description: str


@dataclass
class Illustrated:
    text: str
    graphics: list[OfficeChart | Embedded] = field(default_factory=list)
    formulas: dict[str, str] = field(default_factory=dict)
    """By cell, as Sheet1!B5."""
    hidden: list[str] = field(default_factory=list)
    """The comments and the hidden texts that were left out."""
    hidden_cells: set[str] = field(default_factory=set)

    def hides(self, text: str, cell: str) -> bool:
        return cell in self.hidden_cells if cell else any(text in part for part in self.hidden)


def illustrated(data: bytes, name: str, *, with_hidden: bool) -> Illustrated:
    """Raises `CommandError` if the document cannot be read."""
    return bounded(name, _illustrated, data, name, with_hidden)


def _illustrated(data: bytes, name: str, with_hidden: bool) -> Illustrated:
    kind, found = kind_of(data, name), Illustrated("")
    if kind in (Kind.WORD, Kind.SLIDES, Kind.EXCEL):
        original = data
        sheets = cache(lambda: excel_sheets(original, whole=True) if kind is Kind.EXCEL else [])
        # On a damaged file the reader says what is wrong, and an odd graphic costs no text.
        with suppress(Exception):
            data = _tagged(data, found.graphics, sheets)
    if kind is Kind.EXCEL:
        shown = excel_sheets(data, rounded=True)
        for sheet in shown:
            found.hidden_cells |= set() if with_hidden else _drop_hidden(sheet)
            formulas = list(sheet.formulas.items())[:_MAX_FORMULAS]
            found.formulas |= {f"{sheet.name}!{address(place)}": text for place, text in formulas}
        text = join_within_limits(workbook_lines(shown))
    else:
        text = document_text(data, name, rounded=True)
    for pattern in () if with_hidden else (_HIDDEN_PAGE, _HIDDEN_TABLE, _PRIVATE_ASIDE):
        found.hidden += [part[0] for part in pattern.finditer(text)]
        text = pattern.sub("", text)
    found.text = _TAGGED.sub(r"\1", _FOR_THE_MODEL.sub("", text))
    return found


def _drop_hidden(sheet: Sheet) -> set[str]:
    rows, columns = {*sheet.hidden_rows}, {*sheet.hidden_columns}
    places = {*sheet.cells, *sheet.formulas}
    hidden = [at for at in places if sheet.is_hidden or at[0] in rows or at[1] in columns]
    for place in hidden:
        for held in (sheet.cells, sheet.formulas, sheet.errors):
            held.pop(place, None)
    return {f"{sheet.name}!{address(place)}" for place in hidden}


def _tagged(
    data: bytes, graphics: list[OfficeChart | Embedded], sheets: Callable[[], Sequence[Sheet]]
) -> bytes:
    package, changed = Package(data), {}
    for part in _drawn_on(package.main):
        for frame in list(every(part.root, "drawing", "graphicFrame", "pic")):
            about = next(every(frame, "docPr", "cNvPr"), None)
            is_inner = next(frame.iterancestors("{*}drawing", "{*}Fallback"), None) is not None
            if about is None or is_inner or len(graphics) >= MAX_GRAPHICS:
                continue
            chart = next(every(frame, "chart"), None)
            source = part.follow(attribute(chart, "id"))
            graphic = office_chart(source.root, sheets) if source else _picture(frame, part, about)
            if graphic:
                if chart is not None:
                    chart.getparent().remove(chart)
                about.set("descr", f"\ufffc{len(graphics)}\ufffc")
                graphics.append(graphic)
                changed[package.member(part.path).filename] = part.root
    if not changed:
        return data
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for path in dict.fromkeys(old.namelist()):
            package.count(old.getinfo(path).file_size)
            new.writestr(path, etree.tostring(changed[path]) if path in changed else old.read(path))
    return copy.getvalue()


def _drawn_on(main: Part) -> Iterator[Part]:
    if name_of(main.root) == "document":
        yield main
    yield from main.related("slide")
    for sheet in (*main.related("worksheet"), *main.related("chartsheet")):
        yield from sheet.related("drawing")


def _picture(frame: Element, part: Part, about: Element) -> Embedded | None:
    pictures = list(every(frame, "pic"))
    if len(pictures) != 1 or next(every(frame, "txbxContent", "oleObj"), None) is not None:
        return None
    fill = child(pictures[0], "blipFill")
    source = part.follow(attribute(child(fill, "blip"), "embed"))
    if source is None or part.package.member(source.path).file_size > MAX_PICTURE_BYTES:
        return None
    with part.package.open(source.path) as file:
        data = file.read()
    with suppress(CommandError):
        if is_picture(data) and (picture := shrunk(data, source.path, show=True)[1]):
            return Embedded(_cropped(picture, child(fill, "srcRect")), attribute(about, "descr"))
    return None


def _cropped(picture: Picture, margins: Element) -> Picture:
    """The file keeps what its author cut off."""
    import PIL.Image

    left, top, right, bottom = (max(int(attribute(margins, side, "0")), 0) / 1e5 for side in "ltrb")
    if not (left or top or right or bottom):
        return picture
    with PIL.Image.open(io.BytesIO(picture.data)) as whole:
        width, height = whole.size
        box = (left * width, top * height, (1 - right) * width, (1 - bottom) * height)
        whole.crop(box).save(buffer := io.BytesIO(), whole.format)
    return Picture(picture.media_type, buffer.getvalue())
