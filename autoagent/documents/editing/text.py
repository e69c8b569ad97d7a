"""Replacing a passage in a Word or PowerPoint file, however its formatting divides it."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lxml import etree

from autoagent.core.errors import CommandError
from autoagent.core.text import as_whole_words, count_of, listed, one_line
from autoagent.documents.editing import NoMatchError
from autoagent.documents.editing.story import WALL, Story, plain
from autoagent.documents.markup import Element, attribute, child, every, is_on, name_of, text_in
from autoagent.documents.ooxml.draft import Draft, drop, links_of
from autoagent.documents.package import Part

_NOT_FOR_XML = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_BESIDE_THE_BODY = ("header", "footer", "footnotes", "endnotes")
_MARGINS = ("ftr", "hdr", "dt")
_MOST_SHOWN = 20


class Edited(NamedTuple):
    data: bytes
    places: int
    lines: list[tuple[str, str, str]]
    """For the first places: where it is, and its paragraphs before and after."""
    notes: list[str]


class _Text(NamedTuple):
    where: str
    story: Story
    is_copy: bool
    """Office keeps a second copy of some text for older programs."""
    is_template: bool
    """It is on a slide's layout or master."""


def with_edit(
    data: bytes,
    name: str,
    old: str,
    new: str,
    *,
    everywhere: bool = False,
    whole_words: bool = False,
) -> Edited:
    old, new = (re.sub(r"\r\n?", "\n", text) for text in (old, new))
    if not old.strip("\n"):
        raise CommandError('"old" is empty. Give the text to replace.')
    if odd := _NOT_FOR_XML.search(old + new):
        raise CommandError(f"A document cannot hold the character {odd[0]!a}.")
    main = (draft := Draft(data)).main
    texts = list(_texts(main))
    passage = r"\n+".join(map(re.escape, re.split(r"\n+", plain(old))))
    pattern = re.compile(as_whole_words(passage) if whole_words else passage)
    found = [
        (t, s) for t in texts if (s := [m.span() for m in pattern.finditer(plain(t.story.text))])
    ]
    if plain(old) == plain(new):  # Then only the very spelling is meant.
        found = [
            (t, s)
            for t, all_ in found
            if (s := [a for a in all_ if t.story.text[slice(*a)] == old])
        ]
    if not everywhere and any(not (text.is_template or text.is_copy) for text, _ in found):
        found = [(text, spans) for text, spans in found if not text.is_template]
    places = [(text, span) for text, spans in found if not text.is_copy for span in spans]
    if not places:
        left = "".join(f" {note}" for note in _elsewhere(main, old))
        raise NoMatchError(f'"old" is not in "{name}". {_nearest(texts, old)}{left}')
    if len(places) > 1 and not everywhere:
        where = listed(list(dict.fromkeys(text.where for text, _ in places)), 5)
        raise CommandError(
            f'"old" is in "{name}" {len(places):,} times ({where}). Add the text around it to '
            '"old", so that it matches in one place, or give all=true.'
        )
    lines = [_line(text, span, new) for text, span in places[:_MOST_SHOWN]]
    bound = [(c, _shown_in(c)) for c in _bound_controls({t.story.holder for t, _ in found})]
    fields = sorted({kind for text, spans in found for kind in text.story.fields_in(spans)})
    for text, spans in found:
        text.story.replace(spans, new)
    for control, before in bound:
        _follow_binding(main, control, before)
    notes = list(_elsewhere(main, old)) if old not in new else []
    if fields:
        notes.append(f"It stood in a field ({listed(fields, 5)}), which Office may fill in anew.")
    if is_on(child(main.related_root("settings"), "trackRevisions")):
        notes.append("The document tracks changes, and this one is not marked as such.")
    return Edited(draft.saved(), len(places), lines, notes)


def _parts(main: Part) -> Iterator[tuple[str, Part]]:
    if name_of(main.root) == "document":
        yield "body", main
        yield from ((kind, part) for kind in _BESIDE_THE_BODY for part in main.related(kind))
        return
    if name_of(main.root) != "presentation":
        raise ValueError("it is no Word or PowerPoint file")
    for number, entry in enumerate(every(child(main.root, "sldIdLst"), "sldId"), 1):
        if slide := main.follow(attribute(entry, "id")):
            yield f"slide {number}", slide
            yield from ((f"notes of slide {number}", part) for part in slide.related("notesSlide"))
    for master in main.related("slideMaster"):
        yield "master", master
        yield from (("layout", layout) for layout in master.related("slideLayout"))


def _texts(main: Part) -> Iterator[_Text]:
    seen = set()
    for where, owner in _parts(main):
        kinds = ("chart", "diagramData", "diagramDrawing")
        for kind, part in [("", owner), *((k, p) for k in kinds for p in owner.related(k))]:
            if part.path in seen:
                continue
            seen.add(part.path)
            for holder in dict.fromkeys(p.getparent() for p in every(part.root, "p")):
                is_template = where in ("master", "layout")
                slot = next(every(holder.getparent(), "ph"), None) if is_template else None
                if slot is None or slot.get("type") in _MARGINS:  # Not "Click to add a title".
                    yield _Text(where, Story(holder), _is_copy(holder, kind), is_template)


def _is_copy(holder: Element, kind: str) -> bool:
    fallback = next(holder.iterancestors("{*}Fallback"), None)
    if fallback is None:
        return kind == "diagramDrawing"
    return next(every(child(fallback.getparent(), "Choice"), "p"), None) is not None


def _line(text: _Text, span: tuple[int, int], new: str) -> tuple[str, str, str]:
    whole, (start, end) = text.story.text.replace(WALL, "\n"), span
    head, tail = whole[whole.rfind("\n", 0, start) + 1 : start], whole[end : whole.find("\n", end)]
    return text.where, head + whole[start:end] + tail, head + new + tail


def _nearest(texts: list[_Text], old: str) -> str:
    lines = {line[:300] for text in texts for line in re.split(f"[\n{WALL}]", text.story.text)}
    wanted = max(old.split("\n"), key=len)[:300]
    bare = wanted.strip("#|-*~ ").casefold()
    near = sorted(line for line in lines if bare and bare in line.casefold())
    near = near or difflib.get_close_matches(wanted, sorted(lines)[:5_000], n=1, cutoff=0.4)
    advice = "Give only the words, from one cell or box, without read_file's marks or numbering."
    return f"{advice} The nearest paragraph: {one_line(near[0], 300)}" if near else advice


def _elsewhere(main: Part, old: str) -> Iterator[str]:
    """What holds the passage, and is not for this editor to change."""
    owners = [part for _, part in _parts(main)]
    links = [e for part in owners for e in links_of(part) if e.get("TargetMode") == "External"]
    codes = [text_in(code) for part in owners for code in every(part.root, "instrText")]
    charts = [chart.root for part in owners for chart in part.related("chart")]
    held = {
        "a link's address": [
            *(e.get("Target", "") for e in links),
            *(c for c in codes if "HYPERLINK" in c),
        ],
        "a comment": [text_in(c.root) for part in owners for c in part.related("comments")],
        "a chart's data": [text_in(value) for chart in charts for value in every(chart, "v")],
    }
    for kind, texts in held.items():
        if count := sum(text.count(old) for text in texts):
            yield f"It stays in {kind} ({count_of(count, 'place')})."


def _bound_controls(holders: set[Element]) -> set[Element]:
    near = (c for h in holders for c in (*h.iterancestors("{*}sdt"), *every(h, "sdt")))
    return {control for control in near if child(control, "sdtPr", "dataBinding") is not None}


def _shown_in(control: Element) -> str:
    return "".join(each.text or "" for each in every(child(control, "sdtContent"), "t"))


def _follow_binding(main: Part, control: Element, before: str) -> None:
    """Word fills such a control from another part when it opens, which would undo the edit."""
    if (after := _shown_in(control)) == before:
        return
    binding, top = child(control, "sdtPr", "dataBinding"), Part(main.package, "")
    spaces = dict(re.findall(r"xmlns:(\w+)=['\"]([^'\"]+)", attribute(binding, "prefixMappings")))
    stores = [*top.related("core-properties"), *top.related("extended-properties")]
    for store in [*stores, *main.related("customXml")]:
        with suppress(etree.XPathError, TypeError):
            for node in store.root.xpath(attribute(binding, "xpath"), namespaces=spaces):
                is_unset = child(control, "sdtPr", "showingPlcHdr") is not None
                if etree.iselement(node) and not len(node) and (is_unset or node.text == before):
                    node.text = after
    drop(child(control, "sdtPr", "showingPlcHdr"))
