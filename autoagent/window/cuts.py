"""Noticing, from the usage that it reports, that a server has dropped part of the prompt."""

from itertools import pairwise

from autoagent.core.model import Request, UserTurn
from autoagent.window.tokens import Tokens
from autoagent.window.window import Window

_SMALLEST_WINDOW = 1_500
# Tokenizers differ, so each of these leaves a wide margin.
_LEAST_GROWTH, _LEAST_GROWTH_IF_FULL, _LEAST_SHARE, _LEAST_PER_WORD = 0.05, 0.5, 0.6, 0.7
_MOST_FOR_ONE_STEP, _SAME_PACE = 1.3, 0.95


def window_if_cut(
    window: Window, request: Request, model: str, reported: int, tokens: Tokens
) -> int | None:
    """The most that the server is known to hold, if it read less than it was sent."""
    counts = [t.replied.usage.input_tokens for t in window.turns if t.replied.model == model]
    if (most := max([reported, *counts])) < _SMALLEST_WINDOW:
        return None
    size = window.size(tokens)
    # Some servers keep as many tokens as fit, and a window is nearly always a power of two.
    is_full = reported >= _SMALLEST_WINDOW and (1 << (reported - 1).bit_length()) - reported <= 4
    is_counting = any(a < b for a, b in pairwise([*counts, reported]))
    if counts and reported == counts[-1] and not (is_counting or is_full):
        return None  # It reports a fixed figure.
    if counts and not window.is_edited and window.turns[-1].replied.model == model:
        if reported < window.turns[-1].size(tokens) * _MOST_FOR_ONE_STEP and not is_full:
            return None  # It counts only what it had not read before.
        # The prompt has only grown since, though a chat template may leave old reasoning out.
        growth = reported - counts[-1] + sum(turn.sizes(tokens)[1] for turn in window.turns)
        least = _LEAST_GROWTH_IF_FULL if is_full else _LEAST_GROWTH
        if growth < window.turns[-1].sizes(tokens)[2] * least and reported < size:
            return reported if is_full else most
        # A count that keeps pace with ours has reached a power of two by chance.
        before = size - window.turns[-1].size(tokens)
        is_full &= reported * before < counts[-1] * size * _SAME_PACE
    if reported >= size * _LEAST_SHARE:
        return None
    if is_full:
        return reported
    return most if reported < _words(request) * _LEAST_PER_WORD else None


def _words(request: Request) -> int:
    """No tokenizer makes fewer tokens than that."""
    results = (r.text for turn in request.turns if isinstance(turn, UserTurn) for r in turn.results)
    texts = (request.system, *(turn.text for turn in request.turns), *results)
    return sum(len(text.split()) for text in texts)
