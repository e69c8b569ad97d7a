"""What points at a workbook's cells, other than formulas: names, charts, rules and the like."""

from collections.abc import Iterator

from autoagent.documents.comparing.content import Range
from autoagent.documents.markup import Element, child, every, name_of
from autoagent.documents.ooxml.references import Reference, tokens_in
from autoagent.documents.package import Part

_KINDS = {
    "dataValidation": "validation",
    "conditionalFormatting": "conditional format",
    "autoFilter": "filter",
    "mergeCell": "merged",
    "hyperlink": "link",
    "sparkline": "sparkline",
}


def ranges_in(text: str | None, kind: str, name: str = "") -> Iterator[Range]:
    tokens = tokens_in(text or "")
    return (Range(kind, name, token) for token in tokens if isinstance(token, Reference))


def sheet_ranges(part: Part, root: Element) -> Iterator[Range]:
    """`root` is the sheet's, which need not hold its cells."""
    for rule in every(root, *_KINDS):
        own = child(rule, "sqref")
        cells = rule.get("sqref") or rule.get("ref") or ("" if own is None else own.text)
        terms = (each.text for each in every(rule, "f", "formula", "formula1", "formula2"))
        for text in (cells, *terms):
            yield from ranges_in(text, _KINDS[name_of(rule)])
    for table in part.related("table"):
        yield from ranges_in(table.root.get("ref"), "table", table.root.get("displayName", ""))
    for drawing in part.related("drawing"):
        for chart in (*drawing.related("chart"), *drawing.related("chartEx")):
            for formula in every(chart.root, "f"):
                yield from ranges_in(formula.text, "chart")


def pivot_ranges(book: Part) -> Iterator[Range]:
    for cache in book.related("pivotCacheDefinition"):
        for source in every(cache.root, "worksheetSource"):
            if not any(key.endswith("}id") for key in source.attrib):  # That is in another file.
                sheet = source.get("sheet", "").replace("'", "''")
                yield from ranges_in(f"'{sheet}'!{source.get('ref', '')}", "pivot table")
