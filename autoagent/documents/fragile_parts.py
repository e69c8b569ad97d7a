"""What a workbook holds that openpyxl and pandas leave out when they save it."""

import re
from collections.abc import Iterator
from contextlib import suppress

from autoagent.core.errors import CommandError
from autoagent.documents.bounds import bounded

_BY_LINK = {
    "vbaProject": "macros",
    "ctrlProp": "controls",
    "control": "controls",
    "oleObject": "embedded objects",
    "package": "embedded objects",
    "diagramData": "diagrams",
    "chart": "the formatting of charts",
    "chartEx": "charts",
    "chartUserShapes": "shapes and text boxes",
    "slicer": "slicers",
    "timeline": "timelines",
    "connections": "data connections",
    "powerPivotData": "a data model",
    "xmlMaps": "XML maps",
    "threadedComment": "threaded comments",
    "rdRichValue": "pictures or linked data in cells",
    "sheetMetadata": "the spilling of formulas",
    "origin": "a signature",
}
_BY_ELEMENT = {
    "worksheet": {
        "sparklineGroup": "sparklines",
        r"\w+:conditionalFormattings": "some conditional formats",
        r"x14:dataValidation": "some validation rules",
        "legacyDrawingHF|picture": "pictures in headers or backgrounds",
    },
    "drawing": {"sp|cxnSp|grpSp": "shapes and text boxes"},
    "sharedStrings": {"rPr": "formatting inside cells"},
}
_STORED_VALUE = re.compile(rb"f>\s*<(?:\w+:)?v>[^<]")
# A sheet's extras are stored after its rows. Unpacking more than this would slow its preview.
_SEARCHED_BYTES = 20_000_000


def fragile_parts_note(data: bytes, name: str) -> str:
    """A line for the model, or nothing if a library would keep it all."""
    with suppress(CommandError):  # The cells were read, and a broken extra must not undo that.
        if held := bounded(name, fragile_parts, data):
            return (
                f"[Saving this workbook with openpyxl or pandas would drop: {', '.join(held)}. "
                "set_cells and edit_table change cells and keep all that.]\n"
            )
    return ""


def fragile_parts(data: bytes) -> list[str]:
    return sorted(set(_found(data)))


def _found(data: bytes) -> Iterator[str]:
    from autoagent.documents.package import Package, Part

    package = Package(data)
    pending, seen = [Part(package, "")], set[str]()
    while pending:
        for kind, part in pending.pop().links():
            if kind in _BY_LINK:
                yield _BY_LINK[kind]
            elif kind == "image" and part.path.lower().endswith((".emf", ".wmf", ".svg")):
                yield "some pictures"
            if part.path in seen:
                continue
            seen.add(part.path)
            pending.append(part)
            if kind in _BY_ELEMENT:
                is_large = package.member(part.path).file_size > _SEARCHED_BYTES
                with package.open(part.path) as file:
                    xml = file.read(_SEARCHED_BYTES // 100 if is_large else _SEARCHED_BYTES)
                if _STORED_VALUE.search(xml):
                    yield "the stored values of formulas"
                after_rows = xml.rpartition(b"sheetData>")[2]
                tags = {tag.decode() for tag in set(re.findall(rb"<([\w:]+)", after_rows))}
                for names, what in _BY_ELEMENT[kind].items():
                    if any(re.fullmatch(rf"(\w+:)?({names})", tag) for tag in tags):
                        yield what
