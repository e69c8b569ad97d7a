"""Shortening text without hiding that it was shortened."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

_CUT_WORD = re.compile(r"[!-~]{1,250}(?![!-~])(?=.)", re.S)


def one_line(text: str, limit: int) -> str:
    """The start of `text` on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def clip_middle(text: str, limit: int) -> str:
    """About `limit` characters from both ends of `text`."""
    if len(text) <= limit:
        return text
    half = max(limit // 2, 1)
    head, tail = without_cut_words(text[:half], text[-half:])
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


def without_cut_words(head: str, tail: str) -> tuple[str, str]:
    """The two sides of a cut, up to white space if that is near. Half a key would not be masked."""
    last, first = _CUT_WORD.match(head[:-300:-1]), _CUT_WORD.match(tail)
    return head[: len(head) - last.end()] if last else head, tail[first.end() :] if first else tail


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], limit: int) -> str:
    more = len(names) - limit
    return ", ".join(names[:limit]) + (f" and {more:,} more" if more > 0 else "")


def suffix_of(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def encodable(text: str) -> str:
    """`text` without lone surrogates, which odd file names and arguments can bring."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def size_text(size: float) -> str:
    for unit in ("bytes", "KB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


# Chinese, Japanese and Thai do not mark where a word ends. `\w` lacks accents and vowel signs.
_LETTER = r"(?:[^\W\u0e00-\u0e7f\u2e80-\u9fff]|[\u0300-\u036f\u0900-\u0963\u0981-\u0df3])"


def as_whole_words(pattern: str) -> str:
    """The same, but it neither starts nor ends inside a word."""
    edge = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return f"{edge}(?:{pattern}){edge}"


def words_holding(part: str, text: str) -> list[str]:
    """The first few in which it stands with more letters."""
    longer = rf"(?<!{_LETTER}){_LETTER}{{0,30}}{re.escape(part)}{_LETTER}{{0,30}}"
    if not re.fullmatch(f"{_LETTER}(?:.*{_LETTER})?", part) or part not in text:
        return []
    return [*{found[0]: 0 for found in re.finditer(longer, text[:1_000_000]) if found[0] != part}][
        :5
    ]
