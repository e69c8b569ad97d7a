"""Typed outcomes. An answer begins with its choice, which even a small model manages."""

import re
from collections.abc import Sequence

from autoagent.core.errors import CommandError
from autoagent.core.prompts import render

_LEAD = r"\W*(?:(?:verdict|outcome|decision|answer|choice|next)\W*[:：]\W*)??"
_CLOSERS = r"[ \t*`\"'”’」)\]]*"
_BREAK = re.compile(rf"{_CLOSERS}(?:[:;,.!：；，。！\n—–]+|-+\s|$)(?:\*+(?=\s))?\s*")
_OR = rf"{_CLOSERS}(?:[,，、/|&]|or\b|and\b|或)\W*(?:(?:or|and)\W+)?"


def read_verdict(answer: str, choices: Sequence[str]) -> tuple[str, str]:
    """The choice that an answer begins with, and the rest. Never guesses between two."""
    # Longest first, for "tester" and "tester 2".
    for choice in sorted(choices, key=len, reverse=True):
        if found := re.match(_LEAD + _word(choice), answer, re.I):
            rest = answer[found.end() :]
            pause = _BREAK.match(rest)
            if _in_doubt(rest, [c for c in choices if c != choice], set_off=bool(pause)):
                break
            return choice, (rest[pause.end() :] if pause else answer).strip()
    raise CommandError(render("teams.no_verdict", choices=choices))


def _word(choice: str) -> str:
    """It matches "rejected" too, but not "rejection"."""
    return rf"{re.escape(choice)}(?:e?d)?(?!\w|['’-]\w)"


def _in_doubt(rest: str, others: Sequence[str], *, set_off: bool) -> bool:
    if re.match(rf"{_CLOSERS}[?？]", rest):
        return True
    # "accept or reject" is no choice, and nor is "Done with the facts, so writer is next".
    before = _OR if set_off else r"[^\n]*?(?<!\w)"
    return any(re.match(before + _word(other), rest, re.I) for other in others)
