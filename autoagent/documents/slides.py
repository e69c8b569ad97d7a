"""PowerPoint as Markdown: a heading a slide, then its text, tables, charts and notes."""

from collections.abc import Iterator

from autoagent.documents.drawings import SHAPES, body_text, shape_text
from autoagent.documents.marks import aside, comment
from autoagent.documents.markup import Element, attribute, child, every, name_of, nearest, text_in
from autoagent.documents.package import Package, Part
from autoagent.documents.reading_order import Backgrounds, Box, in_order, length, slide_texts

_OFF = ("0", "false")
_TITLES = ("title", "ctrTitle")
_MARGINS = ("dt", "ftr", "sldNum")
_QUARTER_TURN = 90 * 60_000


def slide_lines(data: bytes) -> Iterator[str]:
    deck = Package(data).main
    authors = {
        author.get("id"): author.get("name", "")
        for kind in ("commentAuthors", "authors")
        for author in every(deck.related_root(kind), "cmAuthor", "author")
    }
    size = _pair(child(deck.root, "sldSz"), "cx", "cy")
    backgrounds, known = Backgrounds(), dict[str, Part]()
    for number, entry in enumerate(every(child(deck.root, "sldIdLst"), "sldId"), 1):
        if (slide := deck.follow(attribute(entry, "id"))) is None:
            raise ValueError(f"it lacks slide {number}")
        hidden = " (hidden)" * (slide.root.get("show") in _OFF)
        yield f"## Slide {number}{hidden}\n"
        # Many slides share a layout, which is parsed once.
        layouts = [known.setdefault(p.path, p) for p in slide.related("slideLayout")][:1]
        masters = [known.setdefault(p.path, p) for s in layouts for p in s.related("slideMaster")]
        behind = layouts + masters[:1]
        texts = list(slide_texts(list(_boxes(slide, behind)), *size))
        texts += backgrounds.notes(number, in_order(list(_background(slide, behind, *size))))
        yield from (f"{text}\n" for text in texts or ["[Empty.]"])
        for notes in slide.related("notesSlide"):
            for shape in every(notes.root, "sp"):
                is_spoken = attribute(next(every(shape, "ph"), None), "type", "body") == "body"
                if is_spoken and (text := body_text(shape, notes)):
                    yield aside("Notes", text) + "\n"
        for part in slide.related("comments"):
            for note in every(part.root, "cm", "reply"):
                text = text_in(child(note, "text")) or body_text(child(note, "txBody"), part)
                yield comment(authors.get(note.get("authorId"), ""), text) + "\n"


def _shapes(part: Part) -> Iterator[Element]:
    return nearest(child(part.root, "cSld"), *SHAPES, skip=("Fallback",))


def _placeholder(shape: Element) -> Element:
    return next(every(shape, "ph"), None)


def _boxes(slide: Part, behind: list[Part]) -> Iterator[Box]:
    for shape in _shapes(slide):
        kind = attribute(_placeholder(shape), "type")
        if kind != "sldNum" and (text := shape_text(shape, slide)):
            yield _placed(Box(text, is_title=kind in _TITLES), _frame(shape, behind), shape)


def _background(slide: Part, behind: list[Part], width: float, height: float) -> Iterator[Box]:
    """What the layout and the master show. Their placeholders only prompt the author."""
    for above, part in zip([slide, *behind], behind, strict=False):
        if above.root.get("showMasterSp") in _OFF:
            return
        for shape in _shapes(part):
            is_hidden = attribute(next(every(shape, "cNvPr"), None), "hidden", "0") not in _OFF
            is_shown = not is_hidden and _placeholder(shape) is None and name_of(shape) != "pic"
            if is_shown and (text := shape_text(shape, part)):
                box = _placed(Box(text), _frame(shape, []), shape)
                if not box.is_beside(width, height):
                    yield box


def _frame(shape: Element, behind: list[Part]) -> Element:
    """A placeholder that was never moved stands where its layout or its master puts it."""
    for frame in (child(shape, "spPr", "xfrm"), child(shape, "xfrm")):
        if frame is not None:
            return frame
    if (own := _placeholder(shape)) is None or not behind:
        return None
    others = [(s, p) for s in _shapes(behind[0]) if (p := _placeholder(s)) is not None]
    alike = [other for other, p in others if _role(p) == _role(own)]
    same = [other for other in alike if _placeholder(other).get("idx") == own.get("idx")]
    return _frame((same or alike or [shape])[0], behind[1:])


def _role(placeholder: Element) -> str:
    kind = attribute(placeholder, "type")
    return "title" if kind in _TITLES else kind if kind in _MARGINS else "body"


def _placed(box: Box, frame: Element, shape: Element) -> Box:
    (left, top), (width, height) = _area(frame, "off", "ext")
    x, y = left + width / 2, top + height / 2
    if round(float(attribute(frame, "rot") or 0) / _QUARTER_TURN) % 2:
        width, height = height, width
    # A group has coordinates of its own, and may have been moved or stretched since it was made.
    for group in shape.iterancestors("{*}grpSp"):
        outer = child(group, "grpSpPr", "xfrm")
        (left, top), (wide, high) = _area(outer, "off", "ext")
        (inner_left, inner_top), (inner_wide, inner_high) = _area(outer, "chOff", "chExt")
        across, down = (
            wide / inner_wide if inner_wide else 1,
            high / inner_high if inner_high else 1,
        )
        x, y = (x - inner_left) * across, (y - inner_top) * down
        x = left + (wide - x if attribute(outer, "flipH", "0") not in _OFF else x)
        y = top + (high - y if attribute(outer, "flipV", "0") not in _OFF else y)
        width, height = width * across, height * down
    return box._replace(left=x - width / 2, top=y - height / 2, width=width, height=height)


def _area(frame: Element, corner: str, size: str) -> tuple[tuple[float, float], ...]:
    return _pair(child(frame, corner), "x", "y"), _pair(child(frame, size), "cx", "cy")


def _pair(element: Element, first: str, second: str) -> tuple[float, float]:
    return length(attribute(element, first)), length(attribute(element, second))
