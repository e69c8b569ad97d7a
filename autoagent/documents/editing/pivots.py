"""Having Excel refresh the pivot tables whose rows have changed. Only it can compute them."""

from collections.abc import Collection

from autoagent.documents.excel_parts import own_pivot_sources
from autoagent.documents.ooxml.book import Book, Cell
from autoagent.documents.ooxml.references import Reference, Word, area_of, corners_of, tokens_in
from autoagent.documents.package import Part


def pivot_caches(book: Book) -> list[Part]:
    return list(book.part.related("pivotCacheDefinition"))


def refresh_on_opening(book: Book, changed: Collection[Cell]) -> None:
    for cache in pivot_caches(book) if changed else ():
        for source in own_pivot_sources(cache.root):
            name, sheet = source.get("name", "").upper(), source.get("sheet", "")
            if table := book.tables.get(name):
                areas = [(table.sheet, table.area)]
            elif corners := corners_of(source.get("ref", "")):
                areas = [(sheet, area_of(corners))]
            else:  # A name may compute its extent, so its whole sheet counts.
                tokens = tokens_in(book.definition(Word("", name, ""), sheet))
                areas = [(t.sheet, area_of("A:XFD")) for t in tokens if isinstance(t, Reference)]
            if any(c[0] == own and area.holds(c[1:]) for own, area in areas for c in changed):
                cache.root.set("refreshOnLoad", "1")
