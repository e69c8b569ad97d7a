"""Counting what an Office file holds beside its text, by the links between its parts.

A kind of part that is not known here still counts, under the name of its link.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from lxml import etree

from autoagent.documents.markup import SAFE, Element, every
from autoagent.documents.package import Package, Part

Kinds = Mapping[str, str | Callable[[Element], str]]
"""By an element's name: what it is, or a function that says so or returns ""."""

_LINKED = {
    **dict.fromkeys(("chart", "chartEx"), "chart"),
    **dict.fromkeys(("slicer", "timeline"), "slicer"),
    **dict.fromkeys(("connections", "queryTable"), "data connection"),
    **dict.fromkeys(("oleObject", "package", "aFChunk"), "embedded file"),
    **dict.fromkeys(("video", "audio"), "recording"),
    **dict.fromkeys(("vbaProject", "xlMacrosheet"), "macro project"),
    "pivotTable": "pivot table",
    "table": "table",
    "threadedComment": "comment thread",
    "powerPivotData": "data model",
    "externalLink": "linked workbook",
    "customXml": "custom XML part",
    "diagramData": "SmartArt diagram",
    "xmlMaps": "XML map",
    "sheetMetadata": "dynamic array setting",
    "themeOverride": "chart theme",
    "extensibility": "custom ribbon",
    "signature": "digital signature",
    "font": "embedded font",
    "slideLayout": "slide layout",
}
# Caches, what every writer makes anew, and what is counted where it is used.
_UNCOUNTED = frozenset(
    """officeDocument calcChain sharedStrings styles stylesWithEffects theme settings webSettings
    fontTable numbering thumbnail core-properties extended-properties extendedProperties
    custom-properties printerSettings presProps viewProps tableStyles volatileDependencies
    drawing vmlDrawing image hdphoto media hyperlink comments commentsExtended commentsIds
    commentsExtensible commentAuthors authors person people header footer footnotes endnotes
    notesSlide notesMaster handoutMaster slideMaster chartStyle chartColorStyle chartUserShapes
    customXmlProps ctrlProp control activeXControlBinary diagramLayout diagramColors
    diagramQuickStyle diagramDrawing pivotCacheDefinition pivotCacheRecords slicerCache
    timelineCache externalLinkPath origin""".split()  # noqa: SIM905
)
_TYPES = "[Content_Types].xml"
_SECTIONS = frozenset({"worksheet", "chartsheet", "dialogsheet", "slide"})
_SEARCHED = frozenset({"drawing", "vmlDrawing", "chart", "chartUserShapes", "comments"})
_EMBEDDED = frozenset({"image", "media", "oleObject", "package"})


def linked_parts(package: Package, path: str, kinds: Kinds, embedded: set[int]) -> Counter[str]:
    """What hangs on a sheet or a slide; for "", on the file as a whole. Adds to `embedded`."""
    found: Counter[str] = Counter()
    for entry in package.xml(_TYPES) if not path and _TYPES in package else ():
        kind = entry.get("ContentType", "")
        if (
            entry.get("PartName", "") in package
            and kind.startswith("application/x-")
            and "font" not in kind
        ):
            found[f"{kind} part"] += 1  # Another program's, however it is linked.
    waiting, seen = [path], {path}
    while waiting:
        for kind, part in Part(package, waiting.pop()).links():
            target = part.path.lstrip("/")
            is_shared = path and kind in ("slideLayout", "notesMaster", "pivotCacheDefinition")
            if target in seen or kind in _SECTIONS or is_shared:
                continue
            seen.add(target)
            waiting.append(target)
            if kind in _EMBEDDED:
                embedded.add(package.member(target).CRC)
            if kind not in _UNCOUNTED:
                found[_LINKED.get(kind, f"{kind} part")] += 1
            if kind == "custom-properties":
                found["custom document field"] += len(package.xml(target))
            elif kind in _SEARCHED:
                found.update(things_in(_leniently(package, target), kinds))
    return found


def things_in(root: Element, kinds: Kinds) -> Iterator[str]:
    for element in every(root, *kinds) if kinds else ():
        kind = kinds[element.tag.rpartition("}")[2]]
        if (name := kind if isinstance(kind, str) else kind(element)) and not is_fallback(element):
            yield name


def is_fallback(element: Element) -> bool:
    """It repeats, for older programs, what stands beside it."""
    return next(element.iterancestors("{*}Fallback"), None) is not None


def _leniently(package: Package, path: str) -> Element:
    """Excel's own VML is often not well formed."""
    package.count(package.member(path).file_size)
    with package.open(path) as file:
        return etree.fromstring(file.read() or b"<a/>", etree.XMLParser(recover=True, **SAFE))
