"""Word as Markdown: headings, lists and tables, in the order of the document."""

import re
from collections.abc import Iterator

from autoagent.documents.drawings import graphic_text
from autoagent.documents.equations import office_math, set_apart
from autoagent.documents.marks import (
    LOWERED,
    PLAIN,
    RAISED,
    TRACKED,
    Run,
    Style,
    aside,
    comment,
    marked,
)
from autoagent.documents.markup import (
    Element,
    attribute,
    child,
    every,
    is_on,
    name_of,
    nearest,
    text_in,
    value,
)
from autoagent.documents.numbering import WordNumbering
from autoagent.documents.package import Package, Part
from autoagent.documents.symbols import in_font
from autoagent.documents.tables import MERGED_LEFT, MERGED_UP, covered, document_table

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "", "endnote": "e"}
_UNSEEN = {"pPr", "rPr", "sdtPr", "del", "moveFrom", "Fallback"}
_SCRIPTS = {"superscript": RAISED, "subscript": LOWERED}
_FIELD_LINK = re.compile(r'\s*HYPERLINK\s+"?([^"\\\s][^"]*)')
_MAX_COLUMNS = 63
_MAX_STYLE_DEPTH = 20


def word_lines(data: bytes) -> Iterator[str]:
    document = Package(data).main
    reader = _Reader(document)
    yield from reader.blocks(document.root, document)
    margins = (
        aside(kind.capitalize(), text)
        for kind in ("header", "footer")
        for part in document.related(kind)
        if (text := reader.text(part.root, part))
    )
    yield from dict.fromkeys(margins)
    for kind in _NOTES:
        for part in document.related(f"{kind}s"):
            for note in part.root:
                if text := reader.text(note, part):
                    yield f"{reader.note_mark(kind, note)}: {text}"
    yield from reader.comments.values()
    if next(every(document.root, "del", "ins", "moveFrom"), None) is not None:
        yield TRACKED


class _Reader:
    def __init__(self, document: Part) -> None:
        styles = every(document.related_root("styles"), "style")
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._looks: dict[str, dict[str, Element]] = {}
        self._numbering = WordNumbering(document.related_root("numbering"))
        self._note_numbers: dict[str, dict[str, int]] = {kind: {} for kind in _NOTES}
        self._fields: list[str] = []
        """The codes of the fields that are open."""
        self.comments: dict[str, str] = {}
        """Those that have not been given at their place in the text."""
        for part in document.related("comments"):
            for note in part.root:
                said = comment(attribute(note, "author"), self.text(note, part))
                self.comments[attribute(note, "id")] = said

    def blocks(self, body: Element, part: Part, *, in_cell: bool = False) -> Iterator[str]:
        for block in nearest(body, "p", "tbl", "altChunk", skip=_UNSEEN):
            if name_of(block) == "tbl":
                rows = nearest(block, "tr", skip=_UNSEEN)
                kept = [self._cells(row, part) for row in rows if child(row, "trPr", "del") is None]
                yield from document_table(kept, in_cell=in_cell)
                yield ""
            elif name_of(block) == "altChunk":
                yield aside("Embedded document, not read")
            elif text := self._paragraph(block, part):
                yield f"{text}\n"

    def text(self, body: Element, part: Part) -> str:
        return "\n".join(filter(None, map(str.strip, self.blocks(body, part, in_cell=True))))

    def note_mark(self, kind: str, note: Element) -> str:
        """Notes are numbered as they occur, whatever their ids."""
        numbers = self._note_numbers[kind]
        return f"[^{_NOTES[kind]}{numbers.setdefault(attribute(note, 'id'), len(numbers) + 1)}]"

    def _cells(self, row: Element, part: Part) -> list[str]:
        # A merged cell is padded out, to keep those after it under their headers.
        cells = [""] * min(int(value(row, "trPr", "gridBefore") or 0), _MAX_COLUMNS)
        for cell in nearest(row, "tc", skip=_UNSEEN):
            span = min(int(value(cell, "tcPr", "gridSpan") or 1), _MAX_COLUMNS)
            text = self.text(cell, part)
            for name, mark in (("vMerge", MERGED_UP), ("hMerge", MERGED_LEFT)):
                merge = child(cell, "tcPr", name)
                if merge is not None and attribute(merge, "val") != "restart":
                    text = covered(mark, text)
                    break
            cells += [text, *[MERGED_LEFT] * (span - 1)]
        return cells

    def _lineage(self, style_id: str) -> Iterator[Element]:
        """A style, then those that it is based on."""
        for _ in range(_MAX_STYLE_DEPTH):
            if (style := self._styles.get(style_id)) is None:
                return
            yield style
            style_id = value(style, "basedOn")

    def _look(self, style_id: str) -> dict[str, Element]:
        if style_id not in self._looks:
            styles = reversed(list(self._lineage(style_id)))
            self._looks[style_id] = {k: v for s in styles for k, v in _own_look(s).items()}
        return self._looks[style_id]

    def _paragraph(self, paragraph: Element, part: Part) -> str:
        style_id = value(paragraph, "pPr", "pStyle")
        text = marked(self._runs(paragraph, part, self._look(style_id), PLAIN)).strip()
        holders = [paragraph, *self._lineage(style_id)]
        list_id, depth = (
            next(filter(None, (value(h, "pPr", "numPr", name) for h in holders)), "0")
            for name in ("numId", "ilvl")
        )
        is_item = list_id != "0" and child(paragraph, "pPr", "rPr", "del") is None
        label = self._numbering.next_label(list_id, int(depth)) if is_item else ""
        if not text:
            return ""
        text = f"{label} {text}".lstrip()
        style = value(self._styles.get(style_id), "name").lower()
        if heading := re.fullmatch(r"title|heading (\d)", style):
            return f"{'#' * int(heading[1] or 1)} {text}"
        return "  " * min(int(depth), 8) * bool(label) + text

    def _runs(
        self, holder: Element, part: Part, look: dict[str, Element], style: Style
    ) -> Iterator[Run]:
        for element in holder:
            match name := name_of(element):
                case _ if name in _UNSEEN:
                    pass
                case "r":
                    own = look | self._look(value(element, "rPr", "rStyle")) | _own_look(element)
                    yield from self._runs(element, part, own, _styled(style, own))
                case "t":
                    font = attribute(look.get("rFonts"), "ascii")
                    link = style.link or _link_in(*self._fields)
                    yield in_font(element.text or "", font), style._replace(link=link)
                case "sym":
                    code, font = attribute(element, "char"), attribute(element, "font")
                    yield in_font(chr(int(code or "20", 16)), font), style
                case _ if name in _CHARACTERS:
                    yield _CHARACTERS[name], style
                case "hyperlink" | "fldSimple":
                    link = part.address(element) or _link_in(attribute(element, "instr"))
                    if link and (anchor := attribute(element, "anchor")):
                        link += f"#{anchor}"
                    yield from self._runs(element, part, look, style._replace(link=link))
                case "fldChar" | "instrText":
                    yield self._field(element), PLAIN
                case "rt":
                    yield f"({marked(self._runs(element, part, look, PLAIN))})", PLAIN
                case _ if (inset := self._inset(element, part)) is not None:
                    yield inset, PLAIN
                case _:
                    yield from self._runs(element, part, look, style)

    def _field(self, element: Element) -> str:
        """Follow the marks that open and close a field, such as a link or a box to tick."""
        if (kind := attribute(element, "fldCharType")) == "begin":
            self._fields.append("")
        elif self._fields and kind == "end":
            code = self._fields.pop().strip()
            return aside("Equation field", code[3:]) if code.upper().startswith("EQ ") else ""
        elif self._fields and not kind:
            self._fields[-1] += element.text or ""
        if (box := child(element, "ffData", "checkBox")) is not None:
            ticked = child(box, "checked")
            return "☒" if is_on(child(box, "default") if ticked is None else ticked) else "☐"
        if (menu := child(element, "ffData", "ddList")) is not None:
            choices = [attribute(entry, "val") for entry in every(menu, "listEntry")]
            return "".join(choices[int(value(menu, "result") or 0) :][:1])
        return ""

    def _inset(self, element: Element, part: Part) -> str | None:
        """What stands in a line without being its text; `None` for anything else."""
        match name := name_of(element):
            case "oMath" | "oMathPara":
                before, after = text_in(element.getprevious()), text_in(element.getnext())
                return set_apart(office_math(element), before, after)
            case "footnoteReference" | "endnoteReference":
                return self.note_mark(name.removesuffix("Reference"), element)
            case "commentReference":
                return f" {self.comments.pop(attribute(element, 'id'), '')}".rstrip()
            case "drawing" | "pict" | "object":
                return self._drawing(element, part)
        return None

    def _drawing(self, drawing: Element, part: Part) -> str:
        boxes = [self.text(box, part) for box in nearest(drawing, "txbxContent", skip=_UNSEEN)]
        # WordArt, which is also how a watermark is stored.
        arts = (art.get("string") for art in every(drawing, "textpath"))
        if texts := [*filter(None, boxes), *filter(None, arts)]:
            others = nearest(drawing, "pic", "graphicFrame", skip={"txbxContent", *_UNSEEN})
            texts += (graphic_text(other, part, "") for other in others)
            return "\n" + "\n".join(texts) + "\n"
        about = attribute(next(every(drawing, "docPr"), None), "descr")
        return graphic_text(drawing, part, about)


def _own_look(element: Element) -> dict[str, Element]:
    settings = child(element, "rPr")
    return {} if settings is None else {name_of(setting): setting for setting in settings}


def _styled(style: Style, look: dict[str, Element]) -> Style:
    # Some raise text by moving it, in half points. A point or so only adjusts the line.
    shift = float(attribute(look.get("position"), "val").removesuffix("pt") or 0)
    moved = "" if abs(shift) < 4 else RAISED if shift > 0 else LOWERED
    return style._replace(
        script=_SCRIPTS.get(attribute(look.get("vertAlign"), "val"), moved),
        struck=is_on(look.get("strike")) or is_on(look.get("dstrike")),
        hidden=is_on(look.get("vanish")),
    )


def _link_in(*codes: str) -> str:
    return next((found[1].strip() for found in map(_FIELD_LINK.match, codes) if found), "")
