"""The paragraphs of Word files and slides, with their formatting and what stands in them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby

from autoagent.documents.comparing.content import Content, Paragraph, Section
from autoagent.documents.comparing.parts import Kinds, is_fallback, linked_parts, things_in
from autoagent.documents.markup import ON, Element, attribute, child, every, name_of, nearest, value
from autoagent.documents.package import Part

Inherited = Callable[[Element], dict[str, str]]
"""The formats that a paragraph's text has anyway, so that it loses nothing with its own."""
_MAX_STYLE_DEPTH = 20
_STORIES = {"header": "the headers", "footer": "the footers"}
_STORIES |= {name: f"the {name}" for name in ("footnotes", "endnotes", "comments")}
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_OFF = ("0", "false", "off", "none", "noStrike", "baseline", "auto", "000000")
_KINDS: Kinds = {
    **dict.fromkeys(("blip", "imagedata"), "picture"),
    **dict.fromkeys(("sp", "cxnSp", "wsp", "rect", "roundrect", "oval", "line"), "shape"),
    **dict.fromkeys(("hyperlink", "hlinkClick"), "link"),
    **dict.fromkeys(("fldSimple", "fld"), "field"),
    **dict.fromkeys(("ins", "del", "moveFrom", "moveTo", "rPrChange"), "tracked change"),
    **dict.fromkeys(("commentReference", "cm"), "comment"),
    **dict.fromkeys(("headerReference", "footerReference"), "page header or footer"),
    "textbox": "shape",
    "fldChar": lambda e: "field" if attribute(e, "fldCharType") == "begin" else "",
    "bookmarkStart": lambda e: "" if attribute(e, "name") == "_GoBack" else "bookmark",
    "br": lambda e: "page break" if attribute(e, "type") in ("page", "column") else "",
    "chart": "chart",
    "relIds": "SmartArt diagram",
    "object": "embedded file",
    "footnoteReference": "footnote",
    "endnoteReference": "endnote",
    "oMath": "equation",
    "sdt": "content control",
    "sym": lambda e: "symbol" if attribute(e, "char") else "",
    "ruby": "ruby annotation",
    "tbl": "table",
    "transition": "transition",
    "spTgt": "animation step",
}
_FORMATS = {
    **dict.fromkeys(("strike", "dstrike"), "strikethrough"),
    **dict.fromkeys(("color", "solidFill"), "colour"),
    **dict.fromkeys(("highlight", "shd"), "highlighting"),
    **dict.fromkeys(("rFonts", "latin"), "font"),
    **dict.fromkeys(("vertAlign", "baseline"), "raised or lowered text"),
    **dict.fromkeys(("caps", "smallCaps", "cap"), "capitals"),
    "b": "bold",
    "i": "italics",
    "u": "underline",
    "sz": "font size",
    "vanish": "hiding",
    "rStyle": "character style",
}
_LAYOUT = {
    **dict.fromkeys(("jc", "algn"), "alignment"),
    **dict.fromkeys(("numPr", "lvl", "buChar", "buAutoNum", "buNone"), "list setting"),
    "pStyle": "paragraph style",
}


def word_content(document: Part) -> Content:
    inherited = _word_styles(document.related_root("styles"))
    content = Content([_section(Section(key="body"), [document.root], inherited)])
    for kind, name in _STORIES.items():
        roots = [part.root for part in document.related(kind)]
        content.sections.append(_section(Section(name, key=kind), roots, inherited))
    linked = linked_parts(document.package, "", {}, content.embedded)
    # These were counted where they stand, and their parts outlast them.
    for kind in ("chart", "SmartArt diagram", "embedded file", "chart theme"):
        del linked[kind]
    content.sections.append(Section(parts=linked))
    return content


def slides_content(deck: Part) -> Content:
    content, fonts = Content(), dict[str, set[str]]()
    for number, entry in enumerate(every(child(deck.root, "sldIdLst"), "sldId"), 1):
        if (slide := deck.follow(attribute(entry, "id"))) is None:
            raise ValueError(f"it lacks slide {number}")
        roots = [slide.root, *(notes.root for notes in slide.related("notesSlide"))]
        section = _section(
            Section(f"slide {number}", "slide", entry.get("id", "")),
            roots,
            _slide_font(slide, fonts),
        )
        path = slide.path.lstrip("/")
        linked = linked_parts(deck.package, path, {"cm": "comment"}, content.embedded)
        section.parts = Counter({**linked, **section.parts})
        content.sections.append(section)
    content.sections.append(Section(parts=linked_parts(deck.package, "", {}, content.embedded)))
    return content


def _word_styles(root: Element) -> Inherited:
    styles = {attribute(style, "styleId"): style for style in every(root, "style")}
    usual = (s for s in styles.values() if attribute(s, "type") == "paragraph")
    styles[""] = next((s for s in usual if attribute(s, "default") in ON), None)
    defaults = dict(_settings(child(root, "docDefaults", "rPrDefault", "rPr"), _FORMATS))

    @cache
    def look(name: str, depth: int = 0) -> dict[str, str]:
        style = styles.get(name)
        parent = value(style, "basedOn") if depth < _MAX_STYLE_DEPTH else ""
        own = dict(_settings(child(style, "rPr"), _FORMATS))
        return (look(parent, depth + 1) if parent else defaults) | own

    return lambda paragraph: look(value(paragraph, "pPr", "pStyle"))


def _slide_font(slide: Part, known: dict[str, set[str]]) -> Inherited:
    """Only if the layout and its master have one font for all text is it known which applies."""
    fonts: set[str] = set()
    for layout in slide.related("slideLayout"):
        for master in () if layout.path in known else layout.related("slideMaster"):
            theme = next(every(master.related_root("theme"), "fontScheme"), None)
            named = {
                "+mj-lt": child(theme, "majorFont", "latin"),
                "+mn-lt": child(theme, "minorFont", "latin"),
            }
            used = (
                e
                for part in (layout, master)
                for s in every(part.root, "defRPr")
                for e in every(s, "latin")
            )
            known[layout.path] = {
                attribute(named.get(e.get("typeface"), e), "typeface") for e in used
            }
        fonts = known.get(layout.path, fonts)
    return lambda paragraph: {"font": min(fonts)} if len(fonts) == 1 else {}


def _section(section: Section, roots: list[Element], inherited: Inherited) -> Section:
    for root in roots:
        section.parts.update(things_in(root, _KINDS))
        section.paragraphs += (
            _paragraph(p, inherited(p)) for p in every(root, "p") if not is_fallback(p)
        )
    return section


def _paragraph(paragraph: Element, inherited: dict[str, str]) -> Paragraph:
    runs = [
        ("".join(map(_text, run)), dict(_settings(child(run, "rPr"), _FORMATS)))
        for run in nearest(paragraph, "r", "fld", "br", skip=("del", "moveFrom", "Fallback"))
    ]
    text = "".join(piece for piece, _ in runs)
    layout: dict[str, list[str]] = {}
    for kind, how in _settings(child(paragraph, "pPr"), _LAYOUT):
        layout.setdefault(kind, []).append(how)  # Each kind once, or its words would count twice.
    formats = [(kind, " ".join(hows), text) for kind, hows in layout.items() if text]
    for kind in dict.fromkeys(kind for _, look in runs for kind in look):
        spoken = ((piece, look.get(kind)) for piece, look in runs if piece)
        for setting, stretch in groupby(spoken, key=lambda run: run[1]):
            if (
                setting
                and setting != inherited.get(kind)
                and (words := "".join(piece for piece, _ in stretch).strip())
            ):
                formats.append((kind, setting, words))
    return Paragraph(text, tuple(formats), tuple(sorted(things_in(paragraph, _KINDS))))


def _text(element: Element) -> str:
    name = name_of(element)
    return (element.text or "") if name == "t" else _CHARACTERS.get(name, "")


def _settings(holder: Element, kinds: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Word has an element for each setting. Slides have attributes for most."""
    if holder is None:
        return
    found = [*holder.items(), *((name_of(e), _setting(e)) for e in holder if name_of(e) in kinds)]
    for name, setting in found:
        if name in kinds and setting and setting not in _OFF:
            yield kinds[name], "on" if setting in ON else setting


def _setting(element: Element) -> str:
    match name_of(element):
        case "rFonts":
            return attribute(element, "ascii") or attribute(element, "asciiTheme")
        case "latin":
            return "" if (font := attribute(element, "typeface")).startswith("+") else font
        case "shd":
            return attribute(element, "fill").replace("FFFFFF", "")
        case "numPr":
            return value(element, "numId") and "on"
    return attribute(element[0] if len(element) else element, "val", "on")
