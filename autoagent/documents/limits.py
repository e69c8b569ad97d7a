"""How much of a document is read. A small file can unpack to a great deal."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line

MAX_DOCUMENT_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_PAGES = 2_000
MAX_CELLS = 1_000_000
MAX_MEMBERS = 100_000
MAX_NESTING = 3
MAX_CHARACTERS = 20_000_000
MAX_SECONDS = 60
LARGE_TABLE_BYTES = 2_000_000
"""Past this, a table is given as its shape and its first rows."""
FIRST_ROWS = 20


class UnreadableError(Exception):
    """Its message finishes a sentence that starts with the file's name."""


class SoundFileError(UnreadableError):
    """Nothing is known to be wrong with the file: it is locked, too large or without text."""


ENCRYPTED = "is encrypted. It needs to be saved without its password"


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn whatever reading a file raises into a `CommandError` that names it."""
    try:
        yield
    except CommandError:
        raise
    except UnreadableError as error:
        raise CommandError(f'"{name}" {error}.') from error
    except Exception as error:  # On a damaged file, the parsers raise errors of every kind.
        cause = one_line(str(error) or type(error).__name__, 120)
        raise CommandError(f'"{name}" is damaged and cannot be read ({cause}).') from error


def past_limit(limit: int, unit: str) -> UnreadableError:
    return SoundFileError(f"is over the limit of {limit:,} {unit}. Read a part of it with code")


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
