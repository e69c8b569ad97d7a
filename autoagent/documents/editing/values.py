"""What a cell can be set to."""

import math
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal

from autoagent.core.errors import CommandError


@dataclass(frozen=True)
class Formula:
    text: str
    """Without its equals sign."""


@dataclass(frozen=True)
class Typed:
    """Text that becomes a number or a date if it plainly is one, and the cell is for those."""

    text: str


CellValue = str | int | float | Decimal | bool | date | time | Formula | Typed | None
"""A `str` is always text, even if it starts with an equals sign. `None` empties the cell."""


def digits_of(number: int | float | Decimal) -> str:
    """With no exponent, and no needless ".0"."""
    if not (isinstance(number, int) or math.isfinite(number)):
        raise CommandError(f"A cell cannot hold the number {number}.")
    exact = Decimal(repr(number).removesuffix(".0") if isinstance(number, float) else number)
    return format(exact, "f")
