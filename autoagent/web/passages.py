"""Choose the parts of a long text that bear on a question, by BM25.

It ranks by words, so the question must be in the text's language.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

Measure = Callable[[str], int]

GAP = "[…]"
_PASSAGE_TOKENS = 200
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ing|ed|es|(?<!s)s|e|y)$")
_LINK_TARGET = re.compile(r"\]\([^\s()]*\)")
_HEADING = re.compile(r"(#{1,6}) \S")
_FENCE = re.compile(r"\s*(`{3,})[^`]*$")
_TABLE_RULE = re.compile(r"\s*\| ?:?---")
_SENTENCE_END = re.compile(r"(?<=[.!?;,] )|(?<=[。！？；，])")
_ASKING = re.compile(
    "an?|and|are|as|at|be|by|can|did|do|does|for|from|how|i|in|is|it|many|much|of|on|or|that|the"
    "|this|to|was|what|when|where|which|who|why|with|什么|多少|如何|怎么|怎样|哪些"
)


@dataclass(frozen=True)
class _Passage:
    text: str
    headings: tuple[str, ...]
    opening: str = ""
    """The table head or code fence that is open where the passage starts."""
    closing: str = ""
    """The code fence that is still open where it ends."""


def select(text: str, question: str, tokens: int, measure: Measure) -> tuple[str, bool]:
    """The best passages that fit, in the text's order, and whether any matched the question.

    With no match, they are the text's first.
    """
    passages = list(_split(text, min(_PASSAGE_TOKENS, max(tokens // 4, 20)), measure))
    own = [0.0, *_scores(passages, question), 0.0]
    # An answer often stands next to the words of the question.
    scores = [own[i] + 0.2 * max(own[i - 1], own[i + 1]) for i in range(1, len(own) - 1)]
    matched = any(scores)
    order = sorted(range(len(passages)), key=lambda index: -scores[index])
    chosen: list[int] = []
    for index in order:
        if matched and not scores[index]:
            break
        if measure(_join(passages, [*chosen, index])) > tokens and chosen:
            break
        chosen.append(index)
    return _join(passages, chosen), matched


def _split(text: str, size: int, measure: Measure) -> Iterator[_Passage]:
    headings: tuple[str, ...] = ()
    fence = table_head = opening = previous = body = ""
    used = 0
    for line in text.splitlines(keepends=True):
        heading = None if fence else _HEADING.match(line)
        if not line.lstrip().startswith("|"):
            table_head = ""
        # A new paragraph is a better place to cut than the middle of one.
        is_boundary = heading or (not fence and not previous.strip() and used > size / 2)
        # A term keeps its definition, and a table's head its first row.
        is_tied = line.lstrip().startswith(":   ") or any(map(_TABLE_RULE.match, (line, previous)))
        for piece in _pieces(line, size, measure):
            cost = measure(piece)
            is_full = used + cost > size * (2 if is_tied else 1)
            if piece.isspace() and used + cost > size * 2:
                continue  # Blank space starts no passage, so it must not swell one without end.
            if body.strip() and piece.strip() and (is_boundary or is_full):
                yield _Passage(body, headings, opening, fence)
                body, used, opening = "", 0, f"{fence}\n" if fence else table_head
            body, used, is_boundary = body + piece, used + cost, False
        if heading:
            above = (h for h in headings if h.index(" ") < len(heading[1]))
            headings = (*above, _LINK_TARGET.sub("]", line.strip())[:200])
        elif marker := _FENCE.match(line):
            fence = marker[1] if not fence else "" if len(marker[1]) >= len(fence) else fence
        elif not fence and _TABLE_RULE.match(line) and measure(previous) <= size:
            table_head = previous + line
        previous = line
    if body.strip():
        yield _Passage(body, headings, opening, fence)


def _pieces(line: str, size: int, measure: Measure) -> Iterable[str]:
    """A line whole, if it can be; else its clauses, and at worst runs of characters."""
    if len(line) <= size or measure(line) <= size * 2:
        return [line]
    step = size * 2
    clauses = _SENTENCE_END.split(line)
    return (c[start : start + step] for c in clauses for start in range(0, len(c), step))


def _terms(text: str) -> Iterator[str]:
    """Word stems; and for scripts without spaces, each pair of characters."""
    plain = unicodedata.normalize("NFKC", _LINK_TARGET.sub("]", text)).casefold()
    for word in _WORD.finditer(plain):
        if run := word[1]:
            pairs = [run[i : i + 2] for i in range(len(run) - 1)] or [run]
            yield from (pair for pair in pairs if not _ASKING.fullmatch(pair))
        elif not _ASKING.fullmatch(word[0]):
            yield _ENDING.sub("", word[0])


def _scores(passages: list[_Passage], question: str) -> list[float]:
    wanted = set(_terms(question))
    if not wanted:
        return [0.0] * len(passages)
    counts = [Counter(_terms(" ".join([*p.headings[-1:], p.opening, p.text]))) for p in passages]
    holders = Counter(term for count in counts for term in wanted & count.keys())
    rarity = {t: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for t, n in holders.items()}
    usual = sum(count.total() for count in counts) / max(len(counts), 1) or 1
    scores = []
    for count in counts:
        damping = 1.2 * (0.5 + 0.5 * count.total() / usual)
        found = sorted(wanted & count.keys())
        scores.append(sum(rarity[t] * count[t] / (count[t] + damping) for t in found))
    return scores


def _join(passages: list[_Passage], chosen: list[int]) -> str:
    """Neighbours run on; after a gap, a passage gets its heading and its table head back."""
    text = ""
    heading: tuple[str, ...] = ()
    included = set(chosen)
    for index in sorted(chosen):
        passage = passages[index]
        if index > 0 and index - 1 not in included:
            text += "" if text else f"{GAP}\n\n"
            if passage.headings[-1:] != heading and not _HEADING.match(passage.text):
                text += "".join(f"{line}\n\n" for line in passage.headings[-1:])
            text += passage.opening
        text += passage.text
        heading = passage.headings[-1:]
        if index + 1 not in included and index + 1 < len(passages):
            text = f"{text.rstrip()}\n{passage.closing}".rstrip() + f"\n\n{GAP}\n\n"
    return text.rstrip()
