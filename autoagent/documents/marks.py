"""Formatting that changes what a text says, written out in the same way for every format."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

RAISED, LOWERED = "^", "_"
TRACKED = "[It has tracked changes. They are read as accepted, so deleted text is left out.]"
_ORDINAL = re.compile(r"st|nd|rd|th|er|re|ème|[ºª]")
_SELF_EVIDENT = re.compile(r"[®™©°*†‡]+|\[.*\]", re.DOTALL)
_ONE_TERM = re.compile(r"[-−+]?(\d+|[^\W\d_]+)|[-−+]|\([^()]*\)")


class Style(NamedTuple):
    script: str = ""
    struck: bool = False
    hidden: bool = False
    link: str = ""


PLAIN = Style()
Run = tuple[str, Style]


def marked(runs: Iterable[Run]) -> str:
    """Such as `10^6`, `H_2O`, `~~30~~60` and `[terms](address)`. Like neighbours are merged."""
    parts = []
    for link, linked in groupby((run for run in runs if run[0]), lambda run: run[1].link):
        text = ""
        for (is_struck, is_hidden), alike in groupby(linked, lambda r: (r[1].struck, r[1].hidden)):
            piece = _with_scripts(alike)
            piece = struck(piece) if is_struck else piece
            text += _around("[hidden: ", piece, "]") if is_hidden else piece
        parts.append(_linked(text, link) if link else text)
    return "".join(parts)


def _with_scripts(runs: Iterable[Run]) -> str:
    groups = groupby(runs, lambda run: run[1].script)
    pieces = [("", ""), *((s, "".join(text for text, _ in alike)) for s, alike in groups), ("", "")]
    return "".join(
        scripted(script, text, before[-1:], after[:1]) if script else text
        for (_, before), (script, text), (_, after) in zip(
            pieces, pieces[1:], pieces[2:], strict=False
        )
    )


def scripted(script: str, text: str, before: str = "", after: str = "") -> str:
    """Raised or lowered text, in brackets wherever its end would be unclear."""
    term = text.strip()
    if not term or _SELF_EVIDENT.fullmatch(term) or (before.isdigit() and _ORDINAL.fullmatch(term)):
        return text
    edge = text[-1] + after[:1]
    runs_on = len(edge) == 2 and (edge.isdigit() or edge.isalpha())
    if _ONE_TERM.fullmatch(term) and not runs_on:
        return _around(script, text, "")
    return _around(f"{script}(", text, ")")


def struck(text: str) -> str:
    return "\n".join(_around("~~", line, "~~") for line in text.split("\n"))


def _linked(text: str, address: str) -> str:
    if text.strip() in (address, address.removeprefix("mailto:"), address.removesuffix("/")):
        return text
    address = re.sub(r"[\s()|]", lambda found: "%" + found[0].encode().hex("%").upper(), address)
    return _around("[", text, f"]({address})")


def _around(opening: str, text: str, closing: str) -> str:
    inner = text.strip()
    return text.replace(inner, f"{opening}{inner}{closing}", 1) if inner else text


def aside(kind: str, text: str = "") -> str:
    """What is not part of the running text, such as `[Picture: a map]`."""
    text = " ".join(text.split())
    return f"[{kind}: {text}]" if text else f"[{kind}]"


def comment(author: str, text: str, place: str = "") -> str:
    return aside("Comment" + f" on {place}" * bool(place) + f" by {author}" * bool(author), text)
