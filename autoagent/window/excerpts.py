"""Cutting a file's lines to fit, so that the model can go on by line number."""

from dataclasses import dataclass

from autoagent.core.commands import Output
from autoagent.core.prompts import render
from autoagent.window.tokens import Tokens

_NOTE_TOKENS = 50


@dataclass(frozen=True)
class Excerpt(Output):
    """A result whose text ends in the lines `first` to `last` of a file."""

    first: int = 1
    last: int = 1
    notes: int = 0
    """How many lines of ours stand before them."""
    is_range: bool = False
    """The model asked for these lines. Otherwise, for the file."""
    has_end: bool = False
    """It named the last one too."""


def cut_at_line(text: str, excerpt: Excerpt, limit: int, tokens: Tokens) -> str | None:
    """`text` is the excerpt's, masked. `None` if not even its first line fits."""
    # Of a whole file the end is shown too: a log has its news there.
    for_tail = 0 if excerpt.is_range else limit // 8
    head = text[: text.rfind("\n", 0, tokens.fitting(text, limit - for_tail - _NOTE_TOKENS)) + 1]
    if (shown := head.count("\n") - excerpt.notes) < 1:
        return None
    size = tokens.fitting(text[-for_tail * 8 :][::-1], for_tail) if for_tail else 0
    tail = text[max(len(text) - size, len(head)) :].partition("\n")[2]
    last = excerpt.last - tail.count("\n") - (tail[-1:] not in "\n")
    return f"{head}{render('window.lines_left', first=excerpt.first + shown, last=last)}\n{tail}"
