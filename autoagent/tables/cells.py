"""What all kinds of cell have in common."""

import re
import string
from dataclasses import dataclass
from typing import Any, ClassVar

from autoagent.tables.names import literal

SPACES = dict.fromkeys("\t\xa0\u2007\u2009\u202f\u3000", " ")
WIDE = {chr(ord(c) + 0xFEE0): c for c in string.ascii_letters + string.digits}
"""Full-width letters and digits."""
SIGNS = {chr(ord(c) + 0xFEE0): c for c in "%(),.+-/:$"} | {"−": "-", "–": "-", "’": "'", "￥": "¥"}
LOOKALIKES = SPACES | WIDE | SIGNS
_PLAIN = str.maketrans(LOOKALIKES)
_MISSING = re.compile(
    r"|[-—?.]+|n/?a|n\.a\.?|k\.a\.?|nan|nat|null|none|nil|tbd|unknown|missing|\\n|<na>"
    r"|#[a-z/0]+[!?]?|[$€£] *-|- *[$€£]",
    re.I,
)


def plain(cell: str) -> str:
    return cell.translate(_PLAIN).strip(" ")


def is_missing(text: str) -> bool:
    """Among numbers or dates, it says that there is none."""
    return bool(_MISSING.fullmatch(text))


def replaced(sql: str, pairs: dict[str, str]) -> str:
    for old, new in pairs.items():
        sql = f"replace({sql}, {literal(old)}, {literal(new)})"
    return sql


@dataclass(frozen=True)
class Reading:
    """One way to read a column's cells as values. Its methods take a cell that is `plain`."""

    kind: ClassVar[str]

    @property
    def type(self) -> str:
        return self.kind.upper()

    def fits(self, text: str) -> bool:
        raise NotImplementedError

    def sql(self, cell: str) -> str:
        """The value, or NULL for a cell that does not fit."""
        raise NotImplementedError

    def written(self, value: Any) -> str:
        """A value in the style of the column's other cells."""
        return str(value)


@dataclass(frozen=True)
class Truth(Reading):
    kind = "boolean"
    example: str = "true"

    def fits(self, text: str) -> bool:
        return text.lower() in ("true", "false")

    def sql(self, cell: str) -> str:
        return f"CASE lower({cell}) WHEN 'true' THEN true WHEN 'false' THEN false END"

    def written(self, value: Any) -> str:
        text = str(value)
        return (
            text.upper()
            if self.example.isupper()
            else text.lower()
            if self.example.islower()
            else text
        )


@dataclass(frozen=True)
class Clock(Reading):
    kind = "time"
    _PATTERN = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d)?"
    has_seconds: bool = True

    def fits(self, text: str) -> bool:
        return bool(re.fullmatch(self._PATTERN, text, re.A))

    def sql(self, cell: str) -> str:
        return f"CASE WHEN regexp_full_match({cell}, '{self._PATTERN}') THEN {cell}::TIME END"

    def written(self, value: Any) -> str:
        return str(value) if self.has_seconds else str(value).removesuffix(":00")
