"""Fitting a team's messages into a member's window."""

import re
from collections.abc import Sequence

from autoagent.window.tokens import Tokens

BOARD_SHARE = 0.25
_LEAST_MESSAGE_TOKENS = 60
_FRAMING_TOKENS = 25
_MESSAGE = re.compile(r"^(<message from=[^\n]*>\n)(.*?)(?=\n</message>)", re.M | re.S)


def fit_messages(texts: Sequence[str], room: int, tokens: Tokens) -> list[str]:
    """The newest texts that can fit. Short ones stay whole, and long ones share the rest."""
    fitted = list(texts[-max(room // (_LEAST_MESSAGE_TOKENS + _FRAMING_TOKENS), 1) :])
    for done, index in enumerate(sorted(range(len(fitted)), key=lambda i: len(fitted[i]))):
        share = room // (len(fitted) - done) - _FRAMING_TOKENS
        fitted[index] = tokens.clip(fitted[index], share)
        room -= tokens.count(fitted[index]) + _FRAMING_TOKENS
    return fitted


def refitted(told: str, window: int, tokens: Tokens) -> str:
    """A turn's text, with its messages as long as they would have been in this window."""
    texts = [found[2] for found in _MESSAGE.finditer(told)]
    fitted = fit_messages(texts, int(window * BOARD_SHARE), tokens)
    bodies = iter(["[…]"] * (len(texts) - len(fitted)) + fitted)
    return _MESSAGE.sub(lambda found: found[1] + next(bodies), told)
