"""The boxes of a slide in the order that a person reads them. Files keep the order of making."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from autoagent.documents.marks import aside
from autoagent.documents.tables import table_lines

_MAX_ARRANGED = 150
_MAX_REPEATED_CHARACTERS = 120
_UNITS = {"": 1, "cm": 360_000, "mm": 36_000, "in": 914_400, "pt": 12_700, "pc": 152_400}
# Boxes are drawn larger than their text, so neighbours often overlap a little.
_MARGIN = 0.15
_RIGHT_TO_LEFT = re.compile("[\u0590-\u06ff]")


class Box(NamedTuple):
    text: str
    left: float = 0
    top: float = 0
    width: float = 0
    height: float = 0
    is_title: bool = False

    def is_beside(self, width: float, height: float) -> bool:
        """Whether it lies wholly outside a slide of that size. Zero is an unknown size."""
        is_past = 0 < width <= self.left or 0 < height <= self.top
        return is_past or self.left + self.width < 0 or self.top + self.height < 0


class Backgrounds:
    """Text from layouts and masters. It is given with each slide, as it may say what units hold."""

    def __init__(self) -> None:
        self._first_slide: dict[str, int] = {}

    def notes(self, slide: int, texts: Iterable[str]) -> Iterator[str]:
        if text := "; ".join(dict.fromkeys(texts)):
            first = self._first_slide.setdefault(text, slide)
            is_brief = first == slide or len(text) <= _MAX_REPEATED_CHARACTERS
            yield aside("From the layout", text if is_brief else f"as on slide {first}")


def length(text: str) -> float:
    """In the unit of Office's drawings, which is a 360,000th of a centimetre."""
    found = re.fullmatch(r"(-?\d*\.?\d+)([a-z]*)", text.strip())
    return float(found[1]) * _UNITS.get(found[2], 1) if found else 0


def slide_texts(boxes: list[Box], width: float, height: float) -> Iterator[str]:
    """The title, what is on a slide of that size, and what lies beside it."""
    yield from (f"### {' '.join(box.text.split())}" for box in boxes if box.is_title)
    others = [box for box in boxes if not box.is_title]
    yield from in_order([box for box in others if not box.is_beside(width, height)])
    beside = in_order([box for box in others if box.is_beside(width, height)])
    yield from (aside("Beside the slide, not shown", text) for text in beside)


def in_order(boxes: list[Box]) -> Iterator[str]:
    """Down the page, and column by column. Boxes that line up as a table are given as one."""
    letters = [letter for box in boxes for letter in box.text if letter.isalpha()]
    if sum(1 for letter in letters if _RIGHT_TO_LEFT.match(letter)) * 2 > len(letters):
        boxes = [box._replace(left=-box.left - box.width) for box in boxes]
    if len(boxes) > _MAX_ARRANGED:
        return (box.text for box in sorted(boxes, key=_corner))
    return _arranged(boxes)


def _arranged(boxes: list[Box]) -> Iterator[str]:
    for rows in _sections(_rows(boxes)):
        inside = list(chain(*rows))
        if len(columns := _columns(inside)) == 1:
            # They overlap, as a background does with all that is on it.
            top = min(inside, key=_corner)
            level = (box for box in inside if box.top <= top.top + abs(top.height) / 2)
            inside.remove(first := min(level, key=lambda box: (box.left, box.top)))
            yield first.text
            yield from _arranged(inside)
        elif table := _as_table(rows, columns):
            yield "\n".join(table_lines(table))
        else:
            for column in columns:
                yield from _arranged(column)


def _sections(rows: list[list[Box]]) -> list[list[list[Box]]]:
    """Rows belong together as long as they keep to the same columns."""
    sections: list[list[list[Box]]] = []
    for row in rows:
        above = list(chain(*sections[-1])) if sections else []
        count, together = len(_columns(above)), len(_columns(above + row))
        is_close = above and _gap(above, row) < max(box.height for box in above)
        # A lone box far below is a footnote, and not the end of a column.
        if together >= count > 1 and (is_close or len(_columns(row)) > 1):
            sections[-1].append(row)
        else:
            sections.append([row])
    return sections


def _as_table(rows: list[list[Box]], columns: list[list[Box]]) -> list[list[str]]:
    """Labels may stand beside their values or above them. A table keeps both readings."""
    cells = [[[box.text for box in row if box in column] for column in columns] for row in rows]
    texts = list(chain(*chain(*cells)))
    is_grid = all(len(cell) <= 1 for row in cells for cell in row)
    is_full = sum(len(row) > 1 for row in rows) > 1 and len(texts) > len(rows) * len(columns) * 0.6
    has_labels = not any("\n" in box.text for box in columns[0])
    if not (is_grid and is_full and has_labels) or any(text.startswith("|") for text in texts):
        return []
    return [["".join(cell) for cell in row] for row in cells]


def _gap(above: list[Box], below: list[Box]) -> float:
    return min(box.top for box in below) - max(box.top + box.height for box in above)


def _corner(box: Box) -> tuple[float, float]:
    return box.top, box.left


def _rows(boxes: list[Box]) -> list[list[Box]]:
    return _split(boxes, lambda box: (box.top, box.height))


def _columns(boxes: list[Box]) -> list[list[Box]]:
    return _split(boxes, lambda box: (box.left, box.width))


def _split(boxes: list[Box], extent: Callable[[Box], tuple[float, float]]) -> list[list[Box]]:
    """Into the groups that a straight gap keeps apart."""

    def core(box: Box) -> tuple[float, float]:
        start, size = extent(box)
        margin = min(box.width, box.height) * _MARGIN
        return start + margin, start + size - margin

    groups: list[list[Box]] = []
    reach = -float("inf")
    for box in sorted(boxes, key=lambda box: core(box)[0]):
        start, end = core(box)
        if start > reach or not groups:
            groups.append([])
        groups[-1].append(box)
        reach = max(reach, end)
    return groups
