"""PowerPoint as Markdown: a heading a slide, then its text, tables, charts and notes."""

from collections.abc import Iterator

from autoagent.documents.drawings import body_text, shape_lines
from autoagent.documents.marks import aside, comment
from autoagent.documents.markup import attribute, child, every, text_in
from autoagent.documents.package import Package


def slide_lines(data: bytes) -> Iterator[str]:
    deck = Package(data).main
    authors = {
        author.get("id"): author.get("name", "")
        for kind in ("commentAuthors", "authors")
        for author in every(deck.related_root(kind), "cmAuthor", "author")
    }
    for number, entry in enumerate(every(child(deck.root, "sldIdLst"), "sldId"), 1):
        if (slide := deck.follow(attribute(entry, "id"))) is None:
            raise ValueError(f"it lacks slide {number}")
        hidden = " (hidden)" * (slide.root.get("show") in ("0", "false"))
        yield f"## Slide {number}{hidden}\n"
        yield from list(shape_lines(slide.root, slide)) or ["[Empty.]\n"]
        for notes in slide.related("notesSlide"):
            for shape in every(notes.root, "sp"):
                is_spoken = attribute(next(every(shape, "ph"), None), "type", "body") == "body"
                if is_spoken and (text := body_text(shape, notes)):
                    yield aside("Notes", text) + "\n"
        for part in slide.related("comments"):
            for note in every(part.root, "cm", "reply"):
                text = text_in(child(note, "text")) or body_text(child(note, "txBody"), part)
                yield comment(authors.get(note.get("authorId"), ""), text) + "\n"
