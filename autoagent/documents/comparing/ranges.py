"""What points at a workbook's cells, other than formulas: names, charts, rules and the like."""

from collections.abc import Iterator

from autoagent.documents.comparing.content import LINK, MERGED, Range, Section, cell
from autoagent.documents.excel_parts import own_pivot_sources, unescaped
from autoagent.documents.markup import Element, child, every, name_of
from autoagent.documents.ooxml.references import Corner, Reference, corners_of, tokens_in
from autoagent.documents.package import Part

_KINDS = {
    "dataValidation": "validation",
    "conditionalFormatting": "conditional format",
    "autoFilter": "filter",
    "mergeCell": MERGED,
    "hyperlink": LINK,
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
        kind = _KINDS[name_of(rule)]
        yield from ranges_in(cells, kind, part.address(rule) if kind == LINK else "")
        yield from ranges_in(rule.get("location"), kind)
        for term in every(rule, "f", "formula", "formula1", "formula2"):
            found = ranges_in(term.text, kind)
            yield from found if kind == "sparkline" else map(_for_every_cell, found)
    for table in part.related("table"):
        yield from ranges_in(table.root.get("ref"), "table", table.root.get("displayName", ""))
    for drawing in part.related("drawing"):
        for chart in (*drawing.related("chart"), *drawing.related("chartEx")):
            for formula in every(chart.root, "f"):
                yield from ranges_in(formula.text, "chart")


def _for_every_cell(term: Range) -> Range:
    """A rule's $B2 is column B, in whichever row the rule is tested."""
    corners = tuple(
        Corner(c.row * c.is_row_fixed, c.column * c.is_column_fixed, *c[2:])
        for c in term.reference.corners
    )
    return term._replace(reference=term.reference._replace(corners=corners))


def table_headings(part: Part, sheet: Section) -> int:
    """How many of its tables' columns have their name in their cell. Excel rejects the others."""
    rows, count = dict(zip(sheet.numbers, sheet.rows, strict=False)), 0
    for table in part.related("table"):
        for start in corners_of(table.root.get("ref", ""))[:1]:
            for at, column in enumerate(every(table.root, "tableColumn"), start.column - 1):
                count += unescaped(column.get("name", "")) == cell(rows.get(start.row, ()), at)
    return count


def pivot_ranges(book: Part) -> Iterator[Range]:
    for cache in book.related("pivotCacheDefinition"):
        for source in own_pivot_sources(cache.root):
            sheet = source.get("sheet", "").replace("'", "''")
            yield from ranges_in(f"'{sheet}'!{source.get('ref', '')}", "pivot table")
