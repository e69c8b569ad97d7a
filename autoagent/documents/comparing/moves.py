"""Formulas that stayed as they were written while their cells moved, or their sheet went."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from autoagent.documents.comparing.content import Section, cell
from autoagent.documents.comparing.findings import Loss
from autoagent.documents.ooxml.references import Reference, area_of, tokens_in
from autoagent.documents.sheets import address


class Axis:
    """Where a sheet's rows or columns went, by their numbers."""

    def __init__(self, places: Mapping[int, int], *, is_shift: bool = True) -> None:
        self.places = places
        self.has_moved = any(old != new for old, new in places.items())
        self._sides = list(places), list(places.values())
        # In Excel too, references stay where they are when a table is sorted.
        self._is_shift = is_shift and self._sides[1] == sorted(self._sides[1])

    def differs(self, first: int, last: int, own: int | None) -> bool:
        """Whether this span now holds other cells. `own` is where the formula itself stood."""
        if not self._is_shift:
            return first == last == own and self.places[first] != first
        old, new = (range(bisect_left(s, first), bisect_right(s, last)) for s in self._sides)
        return old != new


@dataclass
class Moves:
    old: Section
    new: Section
    rows: Axis
    columns: Axis


def stale_references(sheets: Sequence[Moves], gone: set[str]) -> Iterator[Loss]:
    """`gone` are the names that no sheet has any more, casefolded."""
    moved = {s.old.name.casefold(): s for s in sheets if s.rows.has_moved or s.columns.has_moved}

    def is_stale(reference: Reference, sheet: Moves, row: int, column: int) -> bool:
        name = (reference.sheet or sheet.old.name).casefold()
        if reference.sheet and name in gone:
            return True
        if not (target := moved.get(name)):
            return False
        area, is_own = area_of(reference.corners), target is sheet
        return target.rows.differs(
            area.top, area.bottom, row if is_own else None
        ) or target.columns.differs(area.left, area.right, column if is_own else None)

    for sheet in sheets if moved or gone else ():
        old, new = (dict(zip(s.numbers, s.rows, strict=False)) for s in (sheet.old, sheet.new))
        for row, index in sorted(sheet.old.formulas):
            now = sheet.rows.places.get(row, 0), sheet.columns.places.get(index + 1, 0)
            text = cell(old[row], index)
            if all(now) and text == cell(new[now[0]], now[1] - 1):
                references = (t for t in tokens_in(text) if isinstance(t, Reference))
                if any(is_stale(each, sheet, row, index + 1) for each in references):
                    kind, name = "the right references", sheet.new.name
                    yield Loss("reference", kind, name, 1, "formula", [address(now)])
