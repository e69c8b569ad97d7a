"""What can be said of a column or a table without keeping its data.

A script is proven only on the traits that its inputs had, so a new one wakes the model. Each is
worded to follow "now has".
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from autoagent.tables.layout import SUBTOTAL

IDS_REPEAT = "values that repeat"
QUOTED, RAGGED = "cells with a comma or the like", "a row with more cells than it has columns"
REPEATS, NEGATIVE = "rows that repeat", "negative numbers"
NO_FLAG = "other values than its yes and no"
_FLAGS = ({"yes", "no"}, {"true", "false"}, {"y", "n"})
_ID = re.compile(r"(?:^|[\W_])(?:id|no|nr|number|order|invoice|index|row|#)\.?$", re.I)
_DAY = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d")
_DIGIT, _SEPARATOR = re.compile(r"\d"), re.compile(r"[,;\n]")
_NEGATIVE = re.compile(r"-[0.]*[1-9]")
_EXPORT_LIMITS = {500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 65_535, 100_000}
_FEWEST_SUMMED, _SMALLEST_SUM = 3, 20


def is_id(column: str) -> bool:
    return bool(_ID.search(column))


def of_column(cells: Sequence[str], *, is_key: bool) -> Iterator[str]:
    filled = [cell for cell in cells if cell.strip()]
    values = set(filled)
    if len(filled) < len(cells):
        yield "empty cells"
    if is_key and len(values) < len(filled):
        yield IDS_REPEAT
    bare = {value.strip().casefold() for value in values}
    if not (bare and any(bare <= flags for flags in _FLAGS)):
        yield NO_FLAG
    if len(bare) < len(values):
        yield "values that differ only in case or spaces"
    if any(map(_NEGATIVE.match, values)):
        yield NEGATIVE
    if any(map(_SEPARATOR.search, values)):
        yield QUOTED
    if values and all(map(_DAY.match, values)):
        yield from _order_of_dates([found for value in values if (found := _DAY.match(value))])


def _order_of_dates(dates: Sequence[re.Match[str]]) -> Iterator[str]:
    """Where no part is over 12, the day is the one that varies more."""
    first, second = ({int(found[part]) for found in dates} for part in (1, 2))
    days = [max(first) > 12, max(second) > 12]
    days = days if any(days) else [len(first) > len(second), len(second) > len(first)]
    for is_day, part in zip(days, ("day", "month"), strict=True):
        if is_day:
            yield f"dates that begin with the {part}"


def of_rows(
    width: int, rows: Sequence[Sequence[str]], amounts: Sequence[Sequence[float]], left_out: int
) -> Iterator[str]:
    """`amounts` are the columns of numbers."""
    if width and any(len(row) > width for row in rows):
        yield RAGGED
    starts = (next(filter(None, row), "") for row in rows)
    if any(SUBTOTAL.fullmatch(start.strip()) for start in starts) or _has_sum(amounts):
        yield "a row of totals"
    if (count := len(rows) + left_out) in _EXPORT_LIMITS:
        yield f"exactly {count:,} rows, as if it were cut off"


def _has_sum(amounts: Sequence[Sequence[float]]) -> bool:
    """A row is the sum of those above it. A few small counts can be so by chance."""
    places = Counter(
        place
        for numbers in amounts
        for place, (above, number) in enumerate(
            zip(accumulate(numbers), numbers[1:], strict=False), 1
        )
        if place > 1 and abs(number) > _SMALLEST_SUM and math.isclose(above, number, abs_tol=0.011)
    )
    return any(place >= _FEWEST_SUMMED or columns > 1 for place, columns in places.items())


def has_digits(cells: Sequence[str]) -> bool:
    return all(map(_DIGIT.search, cells))


def line_forms(text: str) -> tuple[str, ...]:
    """How its lines begin, as "9-9-9" in a log. Two are enough to tell that they vary."""
    starts = {line.split(None, 1)[0][:10] for line in text.splitlines() if line[:1].strip()}
    forms = {re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", start)) for start in starts}
    return tuple(sorted(forms))[:2]
