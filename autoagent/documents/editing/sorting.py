"""Putting a sheet's rows in another order. Each takes its looks and its formulas along."""

from collections.abc import Mapping

from autoagent.core.errors import CommandError
from autoagent.documents.editing.recalculation import forget_values, misread_now, recalculate
from autoagent.documents.markup import every
from autoagent.documents.ooxml.book import Book, Worksheet, place_of, unshare
from autoagent.documents.ooxml.references import Reference, area_of, copied, tokens_in
from autoagent.documents.sheets import address


def with_order(data: bytes, sheet: str, moves: Mapping[int, int]) -> bytes:
    """`moves` gives, for each row that changes, the one that takes its place."""
    book = Book(data)
    own, target = book.sheet(sheet), {row: slot for slot, row in moves.items()}
    if obstacle := _obstacle(own, target):
        raise CommandError(
            f"Nothing was changed: sorting would leave {obstacle} with the wrong row. Save a "
            "sorted copy under another name."
        )
    misread = misread_now(book)
    places = {(row, column) for row in target for column in own.cells_in(row)}
    places |= {(target[row], column) for row, column in places}
    forget_values(book, {(own.name, *place) for place in places})
    for (row, _), formula in own.formulas().items():
        unshare(formula)
        if row in target:
            formula.element.text = copied(formula.text, target[row] - row)
    rows = dict(own.rows)
    for row, slot in target.items():
        rows[row].set("r", str(slot))
        for cell in rows[row].iterchildren("{*}c"):
            cell.set("r", address((slot, place_of(cell)[1])))
    own.grid[:] = sorted(rows.values(), key=lambda row: int(row.get("r")))
    own.rows_have_moved()
    book.mend_chain(own, lambda place: (target.get(place[0], place[0]), place[1]))
    recalculate(book, set(), misread)
    return book.draft.saved()


def _obstacle(sheet: Worksheet, moved: Mapping[int, int]) -> str | None:
    """What is tied to a place, and would not follow its row."""
    notes = [part.root for part in sheet.part.related("comments")]
    tied = [(tag, sheet.part.root) for tag in ("mergeCell", "hyperlink")]
    for tag, root in [*tied, *(("comment", root) for root in notes)]:
        for each in every(root, tag):
            area = area_of(each.get("ref"))
            if any(area.top <= row <= area.bottom for row in moved):
                return f"the {'merged cells' if tag == 'mergeCell' else tag} in {each.get('ref')}"
    for place, formula in sheet.formulas().items():
        for token in tokens_in(formula.text):
            corners = token.corners if isinstance(token, Reference) else ()
            if place[0] in moved:
                is_tied = any(c.row not in (None, place[0]) and not c.is_row_fixed for c in corners)
            else:  # A range holds the same rows afterwards, but a single cell does not.
                is_tied = len(corners) == 1 and corners[0].row in moved
            if is_tied or (place[0] in moved and formula.kind in ("array", "dataTable")):
                return f"the formula in {address(place)}"
    return None
