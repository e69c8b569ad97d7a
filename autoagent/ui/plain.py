"""Making untrusted text safe to print, and figures easy to read."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence

# Escape codes, and the marks that reorder text: either could hide what a command really does.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FIGURE_AT_END = re.compile(r"(?:\d[.,'’ \xa0\u202f]?)*\Z")
_FIGURE_GOES_ON = re.compile(r"[.,'’ \xa0\u202f]?\d")


def start_of(line: str, limit: int) -> str:
    """Cut short, but not inside a figure. It keeps spaces, which have meaning in code."""
    if len(line) <= limit:
        return line
    start = line[: limit - 1]
    if _FIGURE_GOES_ON.match(line, limit - 1):
        start = start[:-30] + _FIGURE_AT_END.sub("", start[-30:], 1)
    return start + "…"


def printable(text: str) -> str:
    text = text.replace("\r\n", "\n")
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def cost_sum(first: float | None, second: float | None) -> float | None:
    """One unknown price makes the total unknown."""
    return None if first is None or second is None else first + second


def cost_text(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "cost unknown"
    return f"${cost_usd:,.2f}" if cost_usd >= 0.1 or not cost_usd else f"${max(cost_usd, 1e-4):.4f}"


def claims_text(claims: Sequence[Mapping[str, object]]) -> str:
    kinds = Counter(str(claim.get("kind")) for claim in claims)
    statuses = Counter(claim["status"] for claim in claims)
    what = " and ".join(f"{kind}{'s' * (len(claims) > 1)}" for kind in sorted(kinds))
    where = {"sourced": "to a source", "computed": "to a calculation"}
    parts = [f"{statuses[status]:,} {text}" for status, text in where.items() if statuses[status]]
    traced = len(claims) - statuses["untraced"]
    return f"Traced {traced:,} of {len(claims):,} {what}{': ' * bool(parts)}{', '.join(parts)}."


def short_path(path: str | os.PathLike[str]) -> str:
    relative = os.path.relpath(path)
    return os.fspath(path) if relative.startswith("..") else relative
