"""Whether an edit has lost anything. It shares no code and no list of parts with the product.

LibreOffice opens both versions and saves them as flat OpenDocument, in which every element, value
and formatted letter is counted. What LibreOffice does not load shows in the package, as a content
type with fewer parts.
"""

import re
import subprocess
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

FLAT = {".xlsx": "fods", ".xlsm": "fods", ".docx": "fodt", ".pptx": "fodp"}
# How text and the grid happen to be cut up, which differs from save to save.
_PACKING = {"span", "s", "soft-page-break", "table-cell", "table-row", "table-column"}
_PACKING |= {"covered-table-cell", "conditional-format"}  # Merges and rules are counted.
# What nobody sees: caches, the printer driver's data, and the presets that a chart was made with.
_UNSEEN = ("calcChain", "sharedStrings", "printerSettings", "chartstyle", "chartcolorstyle")
_UNSEEN += ("thumbnail", "relationships", "docProps", "volatileDependencies")
_UNSEEN += (
    "officedocument.drawing+xml",
)  # It is often empty, and LibreOffice shows what it holds.
_VISIBLE = {"font-weight", "font-style", "text-underline-style", "text-line-through-style", "color"}
_VISIBLE |= {"background-color", "text-position", "font-size", "font-name", "text-transform"}
_VISIBLE |= {"border", "border-top", "border-bottom", "border-left", "border-right", "text-align"}
_VISIBLE |= {"wrap-option"}
_DEFAULTS = {"no-wrap", "normal", "none", "transparent", "#000000", "0% 100%"}


def flatten(files: Sequence[Path], profile: Path) -> None:
    """Each gets its flat version beside it, unless LibreOffice cannot open it."""
    for suffix, flat in FLAT.items():
        if todo := [f for f in files if f.suffix == suffix and not flat_of(f).exists()]:
            command = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless"]
            command += ["--convert-to", flat, "--outdir", str(todo[0].parent), *map(str, todo)]
            subprocess.run(command, capture_output=True, timeout=60 + 20 * len(todo))


def flat_of(file: Path) -> Path:
    return file.with_suffix(f".{FLAT[file.suffix]}")


def lost(before: Path, after: Path) -> Counter[str]:
    if not flat_of(after).exists():
        return Counter({"it does not open": 1})
    had = _seen(before) + _packed(before)
    gone = had - (_seen(after) + _packed(after))
    values = [name for name in gone if name.startswith("value ")]
    # One value is the edit itself. LibreOffice repeats it in a pivot table, which it builds anew.
    if len(values) == 1 and (gone[values[0]] == 1 or had["element data-pilot-table"]):
        gone -= Counter({values[0]: gone[values[0]], f"mixed {values[0]}": 1})
    return gone


def _packed(file: Path) -> Counter[str]:
    with zipfile.ZipFile(file) as package:
        types = ElementTree.fromstring(package.read("[Content_Types].xml"))
        names = [name for name in package.namelist() if not name.endswith(("/", "].xml"))]
        contents = {name: package.getinfo(name).CRC for name in names}
        # LibreOffice does not always load the emphasis in a workbook's comments.
        notes = [package.read(n) for n in names if re.fullmatch(r"xl/comments[\w/]*\.xml", n)]
    known = {(e.get("PartName") or e.get("Extension")).lower(): e.get("ContentType") for e in types}
    parts = set()
    for name in names:
        kind = known.get(f"/{name.lower()}") or known.get(name.rpartition(".")[2].lower())
        if kind and not any(word in kind + name for word in _UNSEEN):
            # Two equal pictures may be stored once.
            is_image = kind.startswith("image/")
            parts.add(("image", contents[name]) if is_image else (kind.rpartition("/")[2], name))
    return Counter(f"part {kind}" for kind, _ in parts) + Counter(
        "emphasis in a comment" for note in notes for _ in re.findall(rb"<[biu]/>", note)
    )


def _seen(file: Path) -> Counter[str]:
    root = ElementTree.parse(flat_of(file)).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: v for name, v in element.attrib.items()}
    styles = {style.get("name"): style for style in root.iterfind("*/style")}
    seen: Counter[str] = Counter()
    for top in (root.find("body"), root.find("master-styles")):
        _count(top, styles, {}, seen, is_sheet=file.suffix.startswith(".xl"))
    return seen


def _look(name: str | None, styles: dict) -> dict[str, str]:
    if (style := styles.get(name)) is None:
        return {}
    own = {key: value for part in style for key, value in part.items() if key in _VISIBLE}
    if "font-name" in own:  # LibreOffice numbers the uses of one font, in any order.
        own["font-name"] = own["font-name"].rstrip("0123456789")
    return _look(style.get("parent-style-name"), styles) | own


def _count(element, styles: dict, look: dict[str, str], seen: Counter[str], is_sheet: bool) -> None:
    # Word notes where the cursor was in a hidden bookmark.
    if element.tag not in _PACKING and element.get("name") != "_GoBack":
        seen[f"element {element.tag}"] += 1
    if element.tag == "annotation" and (width := element.get("width", "")).endswith("in"):
        seen["inches of comment boxes"] += round(float(width[:-2]))
    if element.tag == "document":  # A chart or another embedded object, with styles of its own.
        seen.update(f"element {e.tag}" for e in element.iter() if e.tag in ("series", "title"))
        return
    look = look | _look(element.get("style-name"), styles)
    marks = [f"{key} {value}" for key, value in look.items() if value not in _DEFAULTS]
    if element.tag == "table" and is_sheet:
        # A linked workbook's sheet is named by way of this file's path.
        seen[f"sheet {element.get('name').rpartition('/')[2]}"] += 1
        _style_cells_by_column(element)
        _count_grid(element, styles, seen)
    if element.tag == "table-cell" and is_sheet:
        text = "\n".join("".join(p.itertext()) for p in element.iterfind("p"))
        if value := "".join(element.get("formula", "").split()) or text:
            times = int(element.get("number-columns-repeated", 1))
            seen.update(dict.fromkeys([f"value {value}", *(f"cell {m}" for m in marks)], times))
        seen["merged cells"] += "number-rows-spanned" in element.attrib
        for inner in element:
            if inner.tag != "p":
                _count(inner, styles, {}, seen, is_sheet)
            else:
                seen["link"] += len(inner.findall(".//a"))
                looks = {str(_look(span.get("style-name"), styles)) for span in inner.iter("span")}
                seen[f"mixed value {value}"] += (
                    len(looks) + bool(looks and (inner.text or "").strip()) > 1
                )
        return
    letters = len("".join("".join([element.text or "", *(e.tail or "" for e in element)]).split()))
    if element.tag in ("p", "h", "span", "a"):
        seen.update(dict.fromkeys(["letters", *(f"letters {mark}" for mark in marks)], letters))
    for inner in element:
        _count(inner, styles, look, seen, is_sheet)


def _count_grid(table, styles: dict, seen: Counter[str]) -> None:
    """Columns that are hidden or not as wide as the last, and hidden rows that hold text."""
    columns = [column for column in table.iter("table-column") if column.get("style-name")]
    widths = [styles[column.get("style-name")][0].get("column-width") for column in columns]
    for column, width in zip(columns, widths, strict=True):
        times = int(column.get("number-columns-repeated", 1))
        if column.get("visibility"):
            seen["hidden columns"] += times
        elif width != widths[-1]:
            seen["columns of their own width"] += times
    for row in table.iter("table-row"):
        seen["hidden rows"] += bool(row.get("visibility") and "".join(row.itertext()).strip())


def _style_cells_by_column(table) -> None:
    """A cell with no style of its own has its column's."""
    columns = []
    for column in table.iter("table-column"):
        columns += [column.get("default-cell-style-name")] * int(
            column.get("number-columns-repeated", 1)
        )
    for row in table.iter("table-row"):
        at = 0
        for cell in row:
            if at < len(columns) and columns[at]:
                cell.attrib.setdefault("style-name", columns[at])
            at += int(cell.get("number-columns-repeated", 1))
