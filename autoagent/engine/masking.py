"""Masking a long result in pieces, so that a cap or a stop need not wait for all of it."""

from collections.abc import Callable

from autoagent.core.secrets import Secrets

_PIECE = 2_000_000
# What stands near a line tells whether it is secret, as in a private key. This is past that reach.
_MARGIN = 50_000


def masked(text: str, secrets: Secrets, checkpoint: Callable[[], None]) -> str:
    if len(text) <= _PIECE:
        return secrets.mask(text)
    text = secrets.mask_variables(text)  # Only these may span lines.
    once = _in_pieces(text, secrets, checkpoint)
    # A password that a late piece gave away may also stand bare in an early one.
    return once if once == text else _in_pieces(once, secrets, checkpoint)


def _in_pieces(text: str, secrets: Secrets, checkpoint: Callable[[], None]) -> str:
    """Masking keeps the line numbers, so the margins can be cut off again by counting lines."""
    pieces, start = [], 0
    while start < len(text):
        checkpoint()
        end = _line_end(text, start + _PIECE)
        first = text.rfind("\n", 0, max(start - _MARGIN, 0)) + 1
        last = _line_end(text, end + _MARGIN)
        window = secrets.mask(text[first:last])
        if window.count("\n") != text.count("\n", first, last):
            return secrets.mask(text)
        piece = window.split("\n", text.count("\n", first, start))[-1]
        if end < len(text):
            piece = piece.rsplit("\n", text.count("\n", end, last) + 1)[0] + "\n"
        pieces.append(piece)
        start = end
    return "".join(pieces)


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)
