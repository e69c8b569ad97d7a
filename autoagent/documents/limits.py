"""How much of a document is read. A small file can unpack to a great deal."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line

MAX_DOCUMENT_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_PAGES = 2_000
MAX_CELLS = 1_000_000
MAX_MEMBERS = 100_000
MAX_MESSAGES = 50_000
MAX_HEADER_BYTES = 1_000_000
MAX_NESTING = 3
MAX_CHARACTERS = 20_000_000
MAX_SECONDS = 60
GLANCE_SECONDS = 10
"""For all the files that a small model is shown unasked, at the start or after a step."""
MAX_MEMORY_BYTES = 1_000_000_000
LARGE_TABLE_BYTES = 2_000_000
"""Past this, a table is given as its shape and its first rows."""
FIRST_ROWS = 20


class UnreadableError(Exception):
    """Its message finishes a sentence that starts with the file's name."""


class SoundFileError(UnreadableError):
    """Nothing is known to be wrong with the file: it is locked, too large or without text."""


class UnfinishedError(CommandError):
    """The reader ran out of time or memory, or crashed. Nothing is known about the file."""


ENCRYPTED = "is encrypted. It needs to be saved without its password"
# How libraries in C say that they were refused memory.
_NO_MEMORY = re.compile(
    r"bad_alloc|(failed|unable|cannot) (to )?allocate|allocation failed|out of memory"
    r"|failed to map segment|can't start new thread|Insufficient memory",
    re.IGNORECASE,
)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn whatever reading a file raises into a `CommandError` that names it."""
    try:
        yield
    except (CommandError, MemoryError):
        raise
    except UnreadableError as error:
        raise CommandError(f'"{name}" {error}.') from error
    except Exception as error:  # On a damaged file, the parsers raise errors of every kind.
        if _NO_MEMORY.search(str(error)):
            raise MemoryError from error
        cause = one_line(str(error) or type(error).__name__, 120)
        raise CommandError(f'"{name}" is damaged and cannot be read ({cause}).') from error


def past_limit(limit: float, unit: str) -> UnreadableError:
    return SoundFileError(f"is over the limit of {limit:,} {unit}. Read a part of it with code")


def past_memory(name: str, limit: int) -> UnfinishedError:
    return UnfinishedError(f'"{name}" {past_limit(limit // 1_000_000, "MB of memory")}.')


def join_within_limits(lines: Iterable[str]) -> str:
    kept, characters = [], 0
    for line in lines:
        kept.append(line)
        characters += len(line) + 1
        if characters > MAX_CHARACTERS:
            raise past_limit(MAX_CHARACTERS, "characters")
    return storable("\n".join(kept).strip())


def storable(text: str) -> str:
    """A PDF's font tables can yield half of a surrogate pair, which nothing could store."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
