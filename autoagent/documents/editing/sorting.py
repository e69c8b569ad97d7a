"""Putting a sheet's rows in another order. Each takes its looks and its formulas along."""

from collections.abc import Iterator, Mapping
from functools import cache

from autoagent.core.errors import CommandError
from autoagent.documents.editing.cells import escaped
from autoagent.documents.editing.recalculation import forget_values, misread_now, recalculate
from autoagent.documents.markup import child, every
from autoagent.documents.ooxml.book import Book, Worksheet, place_of, unshare
from autoagent.documents.ooxml.draft import make
from autoagent.documents.ooxml.references import Area, Reference, area_of, copied, tokens_in
from autoagent.documents.sheets import address


def with_order(data: bytes, sheet: str, moves: Mapping[int, int]) -> bytes:
    """`moves` gives, for each row that changes, the one that takes its place."""
    book = Book(data)
    own, target = book.sheet(sheet), {row: slot for slot, row in moves.items()}
    if obstacle := _obstacle(book, own, target):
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
    for link in every(own.part.root, "hyperlink"):
        if (area := area_of(link.get("ref"))).top in target:
            link.set("ref", address((target[area.top], area.left)))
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


def with_wider_filters(data: bytes, sheet: str, header: int, last: int, added: int) -> bytes:
    """New columns after `last` join the filter, or sorting by it would part them from the rows."""
    book = Book(data)
    own, columns = book.sheet(sheet), range(last + 1, last + added + 1)
    roots = [table.root for table in own.tables if not table.root.get("tableType")]
    for each in [*roots, *(child(root, "autoFilter") for root in (own.part.root, *roots))]:
        if each is None or not each.get("ref"):
            continue
        if (area := area_of(each.get("ref"))).top != header or area.right != last:
            continue
        each.set("ref", f"{address(area[:2])}:{address((area.bottom, columns[-1]))}")
        if (names := child(each, "tableColumns")) is not None:
            for column in columns:
                number = max(int(name.get("id")) for name in names) + 1
                text = escaped(str(book.stored(own.find((header, column))))).replace(
                    "\n", "_x000a_"
                )
                names.append(make(names, "tableColumn", id=str(number), name=text))
            names.set("count", str(len(names)))
    if (before := own.find((header, last))) is not None and (look := before.get("s")):
        for column in columns:
            own.cell((header, column)).set("s", look)
    return book.draft.saved()


def _obstacle(book: Book, sheet: Worksheet, moved: Mapping[int, int]) -> str | None:
    """What is tied to a place, and would not follow its row."""

    @cache
    def is_mixed(top: int, bottom: int) -> bool:
        """Other rows would then lie between these two."""
        rows = range(top, bottom + 1) if bottom - top < len(moved) else moved
        return any(
            top <= row <= bottom and not top <= moved.get(row, row) <= bottom for row in rows
        )

    def is_tied(text: str, home: str, row: int = 0) -> bool:
        """`row` is the formula's own, if it moves."""
        for token in (token for token in tokens_in(text) if isinstance(token, Reference)):
            is_here, area = (
                sheet.name in book.sheets_in(token.sheet or home),
                area_of(token.corners),
            )
            loose = {c.row for c in token.corners if row and c.row and not c.is_row_fixed}
            if (loose != {row} or not is_here) if loose else is_here and is_mixed(*area[::2]):
                return True
        return False

    for name, area in _attached(sheet):
        if any(area.top <= row <= area.bottom for row in moved):
            return name
    for table in sheet.tables:
        if is_mixed(*table.body[::2]):
            return f"the table {table.name}"
    for (home, row, column), formula in book.formulas().items():
        rows = range(formula.area.top, formula.area.bottom + 1)
        is_moved = home == sheet.name and any(each in moved for each in rows)
        is_block = is_moved and formula.kind in ("array", "dataTable")
        if is_block or is_tied(formula.text, home, row * is_moved):
            return f"the formula in {f'{home}!' * (home != sheet.name)}{address((row, column))}"
    for _, entry in book.names():
        # Excel's own, such as the print area, mean a place and not what it holds.
        if not entry.get("name", "_xlnm").startswith("_xlnm") and is_tied(entry.text or "", ""):
            return f"the name {entry.get('name')}"
    return None


def _attached(sheet: Worksheet) -> Iterator[tuple[str, Area]]:
    part = sheet.part
    kinds = [("merged cells", "mergeCell", part), ("hyperlink", "hyperlink", part)]
    kinds += [("comment", "comment", notes) for notes in part.related("comments")]
    kinds += [("pivot table", "location", pivot) for pivot in part.related("pivotTable")]
    for name, tag, holder in kinds:
        for each in every(holder.root, tag):
            if (area := area_of(each.get("ref"))).size > 1 or tag != "hyperlink":
                yield f"the {name} in {each.get('ref')}", area
    for drawing in part.related("drawing"):
        for picture in every(drawing.root, "pic"):
            if (start := child(picture.getparent(), "from", "row")) is not None:
                row = int(start.text) + 1
                yield f"the picture in row {row}", Area(row, 1, row, 1)
