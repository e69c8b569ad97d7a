"""Formulas and ranges that stayed as written while their cells moved, or their sheet went."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from autoagent.documents.comparing.content import LINK, MERGED, Range, Section, cell
from autoagent.documents.comparing.findings import Loss
from autoagent.documents.comparing.matching import NEW, OLD
from autoagent.documents.ooxml.references import Reference, area_of, text_of, tokens_in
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
        return self.held(OLD, first, last) != self.held(NEW, first, last)

    def now(self, side: int, number: int) -> int:
        return self.places.get(number, number) if side == OLD else number

    def held(self, side: int, first: int, last: int) -> range:
        """Which of those that both versions have lie in this span."""
        numbers = self._sides[side if self._is_shift else OLD]
        return range(bisect_left(numbers, first), bisect_right(numbers, last))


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
        yield from _stale_ranges(sheet, moved, gone)
        old, new = (dict(zip(s.numbers, s.rows, strict=False)) for s in (sheet.old, sheet.new))
        for row, index in sorted(sheet.old.formulas):
            now = sheet.rows.places.get(row, 0), sheet.columns.places.get(index + 1, 0)
            text = cell(old[row], index)
            if all(now) and text == cell(new[now[0]], now[1] - 1):
                references = (t for t in tokens_in(text) if isinstance(t, Reference))
                if any(is_stale(each, sheet, row, index + 1) for each in references):
                    kind, name = "the right references", sheet.new.name
                    yield Loss("reference", kind, name, 1, "formula", [address(now)])


def _stale_ranges(sheet: Moves, moved: Mapping[str, Moves], gone: set[str]) -> Iterator[Loss]:
    """A range that was mended may now read as its neighbour did, so each is known by its cells."""

    def cells(each: Range, side: int) -> object:
        name = (each.reference.sheet or sheet.old.name).casefold()
        if not (target := moved.get(name)):
            return each
        top, left, bottom, right = area_of(each.reference.corners)
        if each.kind == LINK and each.name:  # It belongs to its cell, even in a sort.
            return each.name, target.rows.now(side, top), target.columns.now(side, left)
        right = left if each.kind == MERGED else right  # A title may well span fewer columns.
        spans = target.rows.held(side, top, bottom), target.columns.held(side, left, right)
        return each.kind, each.name, name, spans

    before, meant = {*sheet.old.ranges}, {cells(each, OLD) for each in sheet.old.ranges}
    for each in dict.fromkeys(each for each in sheet.new.ranges if each in before):
        if each.reference.sheet.casefold() in gone or cells(each, NEW) not in meant:
            own, corners = each.reference
            example = f"{each.name.removeprefix('_xlnm.')} {own}{'!' * bool(own)}{text_of(corners)}"
            kind = f"correct {each.kind} range"
            yield Loss("reference", kind, sheet.new.name, examples=[example.strip()])
