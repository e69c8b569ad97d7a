"""Names that SQL takes without quotes, and the quoting of all else."""

import re
import unicodedata
from collections.abc import Iterable

ALL_ROWS = "__all"
"""After a table's name, it brings back the rows that were set aside as totals."""


def plain_name(text: str) -> str:
    """ "Unit Price (€)" becomes `unit_price`. A bare 2024 would be a number, so it gets a `_`."""
    text = unicodedata.normalize("NFKC", text).lower().replace("%", " pct ")
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return re.sub(r"^(?=\d)", "_", "_".join(kept.split()))


def key_of(name: str) -> str:
    """What all spellings of a name share."""
    return plain_name(name).replace("_", "")


def distinct(names: Iterable[str]) -> list[str]:
    """A repeated name gets a number."""
    given: dict[str, None] = {}
    for name in names:
        new, number = name, 1
        while new in given:
            new = f"{name}_{(number := number + 1)}"
        given[new] = None
    return list(given)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
