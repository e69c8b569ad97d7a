"""A workbook's cells with their formulas and looks, and the parts of each sheet."""

import re
from contextlib import suppress

from lxml import etree

from autoagent.documents.comparing import findings
from autoagent.documents.comparing.content import PLAIN, Content, Look, Paragraph, Section
from autoagent.documents.comparing.parts import Kinds, is_fallback, linked_parts, things_in
from autoagent.documents.comparing.ranges import (
    pivot_ranges,
    ranges_in,
    sheet_ranges,
    table_headings,
)
from autoagent.documents.excel_parts import format_codes, unescaped
from autoagent.documents.markup import (
    ON,
    SAFE,
    Element,
    attribute,
    child,
    every,
    is_on,
    name_of,
    value,
)
from autoagent.documents.number_formats import number_text
from autoagent.documents.ooxml.references import copied
from autoagent.documents.package import Part
from autoagent.documents.sheets import column_of

_MIXED = frozenset({("mixed formatting", "")})
_FIRST_CELLS = 2_000
_MARGINS = [page + edge for page in ("odd", "even", "first") for edge in ("Header", "Footer")]
_KINDS: Kinds = {
    **dict.fromkeys(("sp", "cxnSp"), lambda e: "" if _is_control(e) else "shape"),
    **dict.fromkeys(
        ("pic", "picture", "imagedata", "blipFill"),
        lambda e: "" if name_of(e.getparent()) == "pic" else "picture",
    ),
    "ClientData": lambda e: "" if e.get("ObjectType") in ("Note", "Pict") else "control",
    "control": "control setting",
    "dataValidation": "validation rule",
    "cfRule": "conditional format",
    "dataBar": "data bar setting",
    "sparkline": "sparkline",
    "hyperlink": "link",
    "comment": "comment",
    "text": lambda e: "comment format" if _has_emphasis(e) else "",
    "mergeCell": "merged range",
    "autoFilter": "filter",
    "pane": "frozen pane",
    "brk": "page break",
    "tabColor": "tab colour",
    "scenario": "scenario",
    "customSheetView": "custom view",
    "protectedRange": "protected range",
    "sheetProtection": lambda e: "sheet protection" if e.get("sheet") in ON else "",
    "pageSetup": lambda e: "landscape setting" if e.get("orientation") == "landscape" else "",
    "ser": "chart line or bar",
    "trendline": "trend line",
    "title": lambda e: "automatic chart title" if child(e, "tx") is None else "",
}


def workbook_content(book: Part) -> Content:
    content, reader = Content(), _Reader(book)
    whole = Section(parts=linked_parts(book.package, "", {}, content.embedded))
    font = dict(_font(child(book.related_root("styles"), "fonts", "font")))
    whole.parts[f"default font ({font.get('font')} {font.get('font size')})"] = "font" in font
    lock = child(book.root, "workbookProtection")
    whole.parts["workbook protection"] = lock is not None and lock.get("lockStructure") in ON
    for entry in every(child(book.root, "sheets"), "sheet"):
        name = entry.get("name", "")
        content.sections.append(sheet := Section(name, "sheet", name))
        sheet.parts["hidden sheet setting"] += entry.get("state", "visible") != "visible"
        if part := book.follow(attribute(entry, "id")):
            reader.read(sheet, part, content)
            sheet.parts += linked_parts(
                book.package, part.path.lstrip("/"), _KINDS, content.embedded
            )
        elif attribute(entry, "id"):
            raise ValueError(f'it lacks the sheet "{name}"')
    owners = {str(at): sheet for at, sheet in enumerate(content.sections)}
    for named in every(book.root, "definedName"):
        # Excel keeps a filter's range under a name, and a name that leads nowhere holds nothing.
        if not (named.get("name") == "_xlnm._FilterDatabase" or "#REF!" in (named.text or "#REF!")):
            owner = owners.get(named.get("localSheetId"), whole)
            owner.parts["named range"] += 1
            owner.ranges += ranges_in(named.text, "named", named.get("name", ""))
            if not named.get("name", "").startswith("_xlnm."):
                content.settings.add(("name", f"{named.get('name')} = {named.text}"))
    whole.ranges += pivot_ranges(book)
    content.sections.append(whole)
    return content


class _Reader:
    def __init__(self, book: Part) -> None:
        self._from_1904 = attribute(child(book.root, "workbookPr"), "date1904") in ON
        self._styles = _styles(book.related_root("styles"))
        self._strings: list[tuple[str, bool]] = []
        self._room = findings.MAX_CELLS
        self._shared: dict[str, tuple[int, int, str]] = {}
        for part in book.related("sharedStrings"):
            with book.package.open(part.path) as file:
                for _, entry in etree.iterparse(file, tag="{*}si", **SAFE):
                    self._strings.append(_rich_text(entry))
                    entry.clear()

    def read(self, sheet: Section, part: Part, content: Content) -> None:
        number, self._shared = 0, {}
        # However large the sheets before it, its header and first rows are read.
        self._room = max(self._room, min(_FIRST_CELLS, findings.MAX_CELLS))
        with part.package.open(part.path) as file:
            rows = etree.iterparse(file, tag="{*}row", **SAFE)
            for _, row in rows:
                if name_of(row.getparent()) == "sheetData":
                    number = int(row.get("r") or number + 1)
                    sheet.parts["hidden row"] += row.get("hidden") in ON
                    sheet.parts["row height"] += row.get("customHeight") in ON
                    sheet.is_cut = self._room <= 0
                    if not sheet.is_cut:
                        self._read_row(sheet, number, row)
                    row.clear()
        sheet.parts.update(things_in(rows.root, _KINDS))
        sheet.ranges += sheet_ranges(part, rows.root)
        sheet.parts["table column name"] = table_headings(part, sheet)
        for rule in every(rows.root, "dataValidation"):
            terms = " ".join(text for each in rule for text in each.itertext() if text.strip())
            cells = " ".join(sorted(rule.get("sqref", "").split()))
            content.settings.add(("validation rule", f"for {sheet.name}!{cells}: {terms}"))
        for column in every(child(rows.root, "cols"), "col"):
            span = int(column.get("max")) - int(column.get("min")) + 1
            if column.get("hidden") in ON:
                sheet.parts["hidden column"] += span
            elif column.get("customWidth") in ON:
                sheet.parts["column width"] += span
        notes = [*every(part.related_root("comments"), "text")]
        notes += (p for drawing in part.related("drawing") for p in every(drawing.root, "p"))
        texts = [_rich_text(note)[0] for note in notes if not is_fallback(note)]
        for margin in every(child(rows.root, "headerFooter"), *_MARGINS):
            pieces = [piece for piece in re.split("&[LCR]", margin.text or "") if piece.strip()]
            sheet.parts["page header or footer"] += len(pieces)
            texts += pieces
        sheet.paragraphs = [Paragraph(text) for text in texts]

    def _read_row(self, sheet: Section, number: int, row: Element) -> None:
        cells: list[str] = []
        column = -1
        self._room -= len(row)
        for element in row:
            column = (column_of(element.get("r", "").rstrip("0123456789")) or column + 2) - 1
            code, look = self._styles.get(element.get("s", "0"), ("", PLAIN))
            if len(element):
                text, is_mixed = self._text(sheet, (number, column), element, code)
                look = look | _MIXED if is_mixed else look
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text
            if look:
                sheet.looks[number, column] = look
        sheet.add_row(number, cells)

    def _text(
        self, sheet: Section, place: tuple[int, int], element: Element, code: str
    ) -> tuple[str, bool]:
        inner = {name_of(each): each for each in element}
        kind, text = element.get("t", "n"), (inner["v"].text or "") if "v" in inner else ""
        is_mixed = False
        if "is" in inner:
            text, is_mixed = _rich_text(inner["is"])
        elif kind == "s" and text:
            text, is_mixed = self._strings[int(text)]
        elif kind == "b" and text:
            text = "TRUE" if text in ON else "FALSE"
        elif kind == "n" and text:
            with suppress(ValueError, OverflowError):
                amount = float(f"{float(text):.15g}")  # All the digits that a sheet keeps.
                text = plain = number_text(amount, "")
                if code and "f" not in inner:
                    text = number_text(amount, code, from_1904=self._from_1904)
                    sheet.values[place] = plain
        if "f" in inner:
            sheet.values[place] = text
            sheet.formulas.add(place)
            text = self._formula(place, inner["f"])
        return text, is_mixed

    def _formula(self, place: tuple[int, int], element: Element) -> str:
        """One that is filled into several cells is stored only in the first."""
        text = element.text or ""
        if element.get("t") != "shared":
            return f"={text}" if element.get("t") != "dataTable" else "=TABLE()"
        if text:
            self._shared[element.get("si")] = (*place, text)
        row, column, text = self._shared.get(element.get("si"), (*place, ""))
        return f"={copied(text, place[0] - row, place[1] - column)}"


def _rich_text(holder: Element) -> tuple[str, bool]:
    """The text, and whether its pieces are formatted differently."""
    if len(holder) == 1 and holder[0].tag.endswith("}t"):
        return unescaped(holder[0].text or ""), False
    pieces = [t for t in every(holder, "t") if name_of(t.getparent()) != "rPh"]
    fonts = {_font(child(t.getparent(), "rPr")) for t in pieces if (t.text or "").strip()}
    return unescaped("".join(t.text or "" for t in pieces)), len(fonts) > 1


def _styles(root: Element) -> dict[str, tuple[str, Look]]:
    """By a cell's `s`: its number format and its look."""
    codes = format_codes(root)
    fonts = dict(enumerate(map(_font, every(child(root, "fonts"), "font"))))
    fills = dict(enumerate(every(child(root, "fills"), "fill")))
    borders = dict(enumerate(every(child(root, "borders"), "border")))
    styles = {}
    for at, style in enumerate(every(child(root, "cellXfs"), "xf")):
        font, fill, border, number = (
            int(style.get(f"{name}Id") or 0) for name in ("font", "fill", "border", "numFmt")
        )
        code = "" if codes.get(number, "").lower() == "general" else codes.get(number, "")
        pattern = child(fills.get(fill), "patternFill")
        is_filled = attribute(pattern, "patternType", "none") != "none"
        look = {
            "number format": code,
            "fill": _colour(child(pattern, "fgColor")) if is_filled else "",
            "border": " ".join(
                sorted({e.get("style", "") for e in every(borders.get(border), "*")} - {"", "none"})
            ),
            "alignment": attribute(child(style, "alignment"), "horizontal").replace("general", ""),
            "wrapping": "on" if attribute(child(style, "alignment"), "wrapText") in ON else "",
        }
        own_font = fonts.get(font, PLAIN) - fonts.get(0, PLAIN)
        styles[str(at)] = code, own_font | {pair for pair in look.items() if pair[1]}
    return styles


def _font(font: Element) -> Look:
    switches = {"b": "bold", "i": "italics", "strike": "strikethrough"}
    look = {kind: "on" for name, kind in switches.items() if is_on(child(font, name))}
    look["underline"] = "" if child(font, "u") is None or value(font, "u") == "none" else "on"
    look["font"] = value(font, "name") or value(font, "rFont")
    look["font size"] = value(font, "sz").removesuffix(".0")
    look["raised or lowered text"] = value(font, "vertAlign").replace("baseline", "")
    colour = _colour(child(font, "color"))
    look["colour"] = "" if colour in ("000000", "theme 1", "index 8", "automatic") else colour
    return frozenset(pair for pair in look.items() if pair[1])


def _colour(element: Element) -> str:
    for name, word in (("rgb", ""), ("theme", "theme "), ("indexed", "index ")):
        if found := attribute(element, name):
            return word + found[-6:].upper()
    return "automatic"


def _has_emphasis(comment: Element) -> bool:
    """Excel gives every comment a font, a size and a colour of its own choice."""
    looks = {pair for run in every(comment, "rPr") for pair in _font(run)}
    return any(kind not in ("font", "font size") and how != "index 81" for kind, how in looks)


def _is_control(shape: Element) -> bool:
    return next(every(shape, "compatExt"), None) is not None
