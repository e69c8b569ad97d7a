"""Ranking commands by how well their names and docstrings match a query."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log

from autoagent.core.commands import Command

_MATCHES = 8
_STEM = 5


def best_matches(query: str, commands: Sequence[Command]) -> list[Command]:
    """An exact name comes first; otherwise, rare words count for more."""
    words = {
        c: _stems(f"{c.name} {c.name} {c.manual if c.foreign_schema else c.description}")
        for c in commands
    }
    holders = Counter(stem for stems in words.values() for stem in stems)
    wanted = _stems(query)
    scores = {
        c: sum(min(stems[w], 3) * log(1 + len(words) / holders[w]) for w in wanted if w in stems)
        + 100 * (c.name == query.strip())
        for c, stems in words.items()
    }
    return sorted(filter(scores.__getitem__, scores), key=lambda c: -scores[c])[:_MATCHES]


def _stems(text: str) -> Counter[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W\d_]", text)
    return Counter(re.sub(r"(ing|ed|es|s|e)$", "", word.lower())[:_STEM] or word for word in words)
