"""Turning text into passages, and into what FTS5 indexes and is asked."""

import re
import unicodedata
from collections.abc import Iterator

PASSAGE_CHARACTERS = 1_000
"""About what the embedding model reads of one text."""
MAX_QUERY_TERMS = 128

# Chinese, Japanese and Thai put no spaces between words, and Korean glues particles to them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(r"[^\s\x00-/:-@\[-`{-\x7f\u2000-\u206f\u3000-\u303f]+")
_COMMON = frozenset(
    re.findall(
        r"\w+",
        "a about an and are as at be by can did do does for from had has have how i in is it its "
        "me my of on or our s should that the their them there they this to was we were what when "
        "where which who why will with you your",
    )
)


def passages(text: str) -> Iterator[str]:
    """The text in pieces of at most `PASSAGE_CHARACTERS`, cut at the best break near each end."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARACTERS
        if end < len(text):
            half = start + PASSAGE_CHARACTERS // 2
            breaks = (text.rfind(mark, half, end) for mark in ("\n\n", "\n", ". ", "。", " "))
            end = next((at + 1 for at in breaks if at >= 0), end)
        if passage := text[start:end].strip():
            yield passage
        start = end


def indexed(text: str) -> str:
    """The text with each unspaced run spelled as its characters and their overlapping pairs."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join([*run[0], *_pairs(run[0])])} ", _fold(text))


def match_expression(query: str) -> str:
    """An FTS5 query for any word of `query`; empty if it has none.

    Each term is quoted, and holds no quote, so nothing in the text is read as FTS5's syntax.
    """
    spaced = _UNSPACED_RUN.sub(lambda run: f" {' '.join(_pairs(run[0])) or run[0]} ", _fold(query))
    terms = list(dict.fromkeys(_WORD.findall(spaced.lower())))
    telling = [term for term in terms if term not in _COMMON] or terms
    return " OR ".join(f'"{term}"' for term in telling[:MAX_QUERY_TERMS])


def _fold(text: str) -> str:
    """Full-width letters and digits, ligatures and the like, as their plain forms."""
    return unicodedata.normalize("NFKC", text)


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)]
