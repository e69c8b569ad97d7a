"""The numbers of lists and clauses, which files do not store, though their text refers to them."""

import re
from collections import defaultdict

from autoagent.documents.markup import Element, attribute, child, every, value

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_WORD_KINDS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}


def numeral(number: int, kind: str) -> str:
    """`kind` is how the first is written: `a`, `A`, `i` or `I`. Any other gives digits."""
    if kind not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if kind in "aA":
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if kind.isupper() else text


class WordNumbering:
    def __init__(self, root: Element) -> None:
        self._abstract = {attribute(e, "abstractNumId"): e for e in every(root, "abstractNum")}
        # A list that takes a list style has no levels of its own.
        self._by_style = {value(e, "styleLink"): name for name, e in self._abstract.items()}
        self._lists = {attribute(e, "numId"): e for e in every(root, "num")}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        own = self._lists.get(list_id)
        shared = value(own, "abstractNumId")
        if style := value(self._abstract.get(shared), "numStyleLink"):
            shared = self._by_style.get(style, shared)
        levels = {
            int(attribute(level, "ilvl") or 0): level
            for holder in (self._abstract.get(shared), own)
            for level in every(holder, "lvl")
        }

        def start(at: int) -> int:
            return int(value(levels.get(at), "start") or 1)

        # Lists of one definition count on from each other, unless one says where it starts.
        counts = self._counts[shared]
        counts[depth] = counts.get(depth, start(depth) - 1) + 1
        if (list_id, depth) not in self._begun:
            self._begun.add((list_id, depth))
            for override in every(own, "lvlOverride"):
                if attribute(override, "ilvl") == str(depth):
                    counts[depth] = int(value(override, "startOverride") or counts[depth])
        for deeper in [at for at in counts if at > depth]:
            del counts[deeper]
        level = levels.get(depth)
        if level is None or value(level, "numFmt") == "bullet":
            return "-"

        def number(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            kind = value(levels.get(at), "numFmt")
            if kind == "none":
                return ""
            letters = _WORD_KINDS.get(kind, "1") if child(level, "isLgl") is None else "1"
            text = numeral(counts.setdefault(at, start(at)), letters)
            return text.zfill(2) if kind == "decimalZero" else text

        return re.sub(r"%(\d)", number, value(level, "lvlText"))
