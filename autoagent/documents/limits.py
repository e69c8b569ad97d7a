"""How much of a document is read. A small file can unpack to a great deal."""

import time
from collections.abc import Iterable

MAX_DOCUMENT_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_PAGES = 2_000
MAX_CELLS = 1_000_000
MAX_ROWS = 1_048_576
MAX_CHARACTERS = 20_000_000
MAX_SECONDS = 60


class UnreadableError(Exception):
    """Its message finishes a sentence that starts with the file's name."""


def past_limit(limit: int, unit: str) -> UnreadableError:
    return UnreadableError(f"is over the limit of {limit:,} {unit}. Read a part of it with code")


def join_within_limits(lines: Iterable[str]) -> str:
    deadline = time.monotonic() + MAX_SECONDS
    kept, characters = [], 0
    for line in lines:
        kept.append(line)
        characters += len(line) + 1
        if characters > MAX_CHARACTERS:
            raise past_limit(MAX_CHARACTERS, "characters")
        if time.monotonic() > deadline:
            raise past_limit(MAX_SECONDS, "seconds of reading")
    # A PDF's font tables can yield half of a surrogate pair, which nothing could store.
    return "\n".join(kept).strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")
