"""What the figures around one say of it. Those of a sentence or a row mostly stand together in
their source too, so one that does not is suspect, above all if a number there is left unused."""

import math
from collections.abc import Collection, Sequence
from itertools import islice

from autoagent.proof.claims.matching import likeness, slips_of
from autoagent.proof.claims.numbers import is_year
from autoagent.proof.claims.operands import Tracing, Traits
from autoagent.proof.claims.texts import Found, Index, Text

Taken = Collection[tuple[Text, int]]
"""The places of the numbers that figures stand for."""

_AROUND, _COLUMN, _MOST_PLACES = 3, 40, 200
_REACH = 300


class Neighbours:
    def __init__(self, each: Tracing) -> None:
        self._each, own = each, each.figure.passage
        near = each.others[max(each.place - _AROUND, 0) : each.place + _AROUND + 1]
        self._near = [other for other in near if other is not each and other.found]
        self._close = [
            other.found
            for other in self._near
            if other.found
            and (other.figure.passage is own or (own.row and other.figure.passage.row is own.row))
        ]

    def closeness(self, found: Found, *, is_close: bool = True) -> float:
        """1 if it stands right beside a neighbour's number, and 0 if out of their reach."""
        others = self._close if is_close else [o.found for o in self._near if o.found]
        most = 0.0
        for other in others:
            text, theirs = other.text, other.number.start
            for start in text.places.get(found.number.numeral, ())[:_MOST_PLACES]:
                if 0 < (apart := abs(start - theirs)) < _REACH:
                    between = text.text[min(start, theirs) : max(start, theirs)]
                    in_other_row = "\n" in between and text.is_data(theirs)
                    most = max(most, (1 - apart / _REACH) * (0.4 if in_other_row else 1))
        return most

    def traits(self, texts: Sequence[Text], taken: Taken) -> Traits:
        """`texts` are where it may have been miscopied from."""
        figure = self._each.figure
        texts = list(dict.fromkeys([*(found.text for found in self._close), *texts]))[:4]
        slips = [
            found
            for text in texts
            for value, step in slips_of(figure)
            for found in islice(Index([text]).between(value - step / 2, value + step / 2), 4)
            if self._is_unused(found, taken)
        ]
        unused = [
            found
            for other in self._close[:2]
            for found in other.text.numbers(other.number.start - 40, other.number.end + 40)
            if self._is_unused(found, taken)
        ]
        is_printed = [other.found.text.kind == "output" for other in self._near if other.found]
        return {
            "has neighbours": bool(self._close),
            "its neighbours were printed": sum(is_printed) / (len(is_printed) or 1),
            "a slip of a printed number": any(found.text.kind == "output" for found in slips),
            "a slip of a page's number": any(
                found.text.kind == "source" and not found.text.is_table for found in slips
            ),
            "a slip beside a neighbour": max(map(self.closeness, slips), default=0),
            "a slip near a neighbour": max(
                (self.closeness(found, is_close=False) for found in slips), default=0
            ),
            "a slip among its words": math.log1p(
                max((likeness(figure, found) for found in slips), default=0)
            ),
            "an unused number beside a neighbour": any(
                found.number.digits == figure.number.digits for found in unused
            ),
        } | self._of_column()

    def _is_unused(self, found: Found, taken: Taken) -> bool:
        number, own, text = found.number, self._each.figure, found.text
        is_like = number.is_share == own.is_share or (
            not number.unit and text.is_data(number.start)
        )
        return is_like and not is_year(number.numeral) and (text, number.start) not in taken

    def _of_column(self) -> Traits:
        each, own = self._each, self._each.figure.passage
        cells = [
            other
            for other in each.others[max(each.place - _COLUMN, 0) : each.place + _COLUMN]
            if own.row and other is not each and other.is_claim
            if (other.figure.passage.group, other.figure.passage.header) == (own.group, own.header)
        ]
        if not cells:
            return {}
        found = sum(bool(other.found) for other in cells) / len(cells)
        return {"its column was found": found, "its column was not found": 1 - found}
