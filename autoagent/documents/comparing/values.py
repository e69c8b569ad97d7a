"""Telling a value that a program has mangled from one that was changed."""

import re
from decimal import Decimal
from functools import lru_cache

ZEROS, SIGN, DIGITS, TEXT = "leading zeros", "the plus sign", "digits", "text"
LETTERS, SPELLING = "accented or foreign letters", "the spelling of the value"
NUMBER = re.compile(r"[+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,3})?", re.ASCII)
# What pandas takes for no value, and Excel's errors, which it drops too.
_MISSING = re.compile(r"n/?a|nan|null|none|<na>|nat|#[\w/]+[!?]?", re.I)
_WITH_COMMA = re.compile(r"[+-]?\d[\d.,]{0,40}", re.ASCII)
_PADDED = re.compile(r"[+-]?0\d")


@lru_cache(maxsize=1 << 16)
def loose(value: str) -> str:
    """The same for a value and for what a careless program makes of it."""
    if NUMBER.fullmatch(value := value.strip()):
        return f"{float(value):.14g}"
    return "" if _MISSING.fullmatch(value) else value.casefold()


def mangling(old: str, new: str) -> str | None:
    """What the value has lost, if it is otherwise the same."""
    if not old.isascii() and new != old and _is_garbled(old, new):
        return LETTERS
    old, new = old.strip(), new.strip()
    if old == new:
        return None
    if NUMBER.fullmatch(old) and NUMBER.fullmatch(new):
        return _of_number(old, new)
    if "," in old and not new.startswith(old) and _amounts(old) & _amounts(new):
        return SPELLING
    if not (old and new):
        return TEXT if _MISSING.fullmatch(old) else SPELLING if new == "nan" else None
    return SPELLING if new in ("True", "False") and old.lower() == new.lower() else None


def _amounts(text: str) -> set[Decimal]:
    """What it may mean, as a comma marks either the decimals or the thousands."""
    if "," not in text or not _WITH_COMMA.fullmatch(text):
        return {Decimal(text)} if NUMBER.fullmatch(text) else set()
    found = set()
    for group, point in (".,", ",."):
        if re.fullmatch(rf"[+-]?(?:\d+|\d{{1,3}}(?:[{group}]\d{{3}})+)(?:[{point}]\d+)?", text):
            found.add(Decimal(text.replace(group, "").replace(point, ".")))
    return found


def _of_number(old: str, new: str) -> str | None:
    if float(old) != float(new) and loose(old) != loose(new):
        # Excel writes 4930123456789 to a CSV file as 4.93012E+12.
        mantissa, e, _ = new.lower().partition("e")
        decimals = len(mantissa.partition(".")[2])
        is_rounded = e and old.isdigit() and float(f"{float(old):.{decimals}e}") == float(new)
        return DIGITS if is_rounded else None
    if _PADDED.match(old):
        return None if _PADDED.match(new) and "." not in new else ZEROS
    if old[0] == "+" != new[0]:
        return SIGN
    if Decimal(old) != Decimal(new):
        # Two long codes may differ in their last digit. A float would not have kept it.
        is_rounded = not new.isdigit() or new.endswith("0")
        return DIGITS if is_rounded and len(old) > 15 else None
    if old.isdigit() and "e" in new.lower():
        return DIGITS
    is_padded = _PADDED.match(new) or new[0] == "+" != old[0]
    is_longer = "." in new and len(new) > len(old) and not new.endswith(".0")
    return None if is_padded or is_longer else SPELLING


def _is_garbled(old: str, new: str) -> bool:
    if "\ufffd" in new:
        return new.count("\ufffd") > old.count("\ufffd")
    return new in _misread(old)


def _misread(text: str) -> list[str]:
    data = text.encode(errors="replace")
    wrong = [data.decode(code, "replace") for code in ("cp1252", "latin-1")]
    return [text.encode("ascii", "replace").decode(), *wrong]


def garbles_lines(old: str, new: str) -> bool:
    """Whether a text was read in the wrong encoding, or without its accents, and saved so."""
    if "\ufffd" in new and "\ufffd" not in old:
        return True
    before, after = set(old.splitlines()), set(new.splitlines())
    added = after - before
    for line in (line for line in before - after if not line.isascii()):
        bare = line.encode("ascii", "ignore").decode()
        if added.intersection(_misread(line)) or (bare in added and any(map(str.isalpha, bare))):
            return True
    return False
