"""Putting a call's arguments together from a stream that may repeat itself."""

import json
from collections.abc import Sequence
from itertools import pairwise

_DECODER = json.JSONDecoder(strict=False)


def readings(pieces: Sequence[str]) -> list[str]:
    """The different objects that the pieces spell. If that is unclear, their text as it came."""
    pieces = [piece for piece in pieces if piece]
    text = "".join(pieces)
    if (found := _objects(text)) is None:
        said = [piece for piece in pieces if piece.strip() != "{}"]
        # Each piece holds all so far, or the last one starts again and goes to the end.
        grows = all(later.startswith(earlier) for earlier, later in pairwise(said))
        if said and (grows or said[-1].startswith("".join(said[:-1]))):
            found = _objects(said[-1])
    return [text] if found is None else found or ["{}"]


def joined(pieces: Sequence[str]) -> str:
    """Two different objects stay side by side, which no reader takes."""
    return "".join(readings(pieces))


def is_whole(text: str) -> bool:
    return text.rstrip().endswith("}") and _objects(text) is not None


def _objects(text: str) -> list[str] | None:
    """Each as it was written, without repeats and empty ones. `None` if there is anything else."""
    found: dict[str, str] = {}
    at = 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        try:
            value, end = _DECODER.raw_decode(text, at)
            if not isinstance(value, dict):
                return None
            if value:
                found.setdefault(json.dumps(value, sort_keys=True), text[at:end])
        except (ValueError, RecursionError):
            return None
        at = end
    return list(found.values())
