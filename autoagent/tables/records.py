"""What passes between the agent and the worker that runs its SQL."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from autoagent.core.errors import Finding

# A cell that spans lines is in quotes.
_BEFORE_COLUMNS = re.compile(r'(?:"[^"]*"|[^"])*?(?=\n\nTable )')


class File(NamedTuple):
    """One that the workspace has allowed to be read."""

    path: str
    name: str
    """In SQL."""
    target: Path
    encoding: str | None = None
    digest: str | None = None
    """Before it was read. `None` for a large one that is only queried."""


class Site(NamedTuple):
    root: Path
    files: Sequence[File]
    scratch: Path
    others: Sequence[str] = ()
    """The names of the workspace's other tables, for an error to offer."""


class Answer(NamedTuple):
    rows: str
    tables: str
    """The typed columns of those that were read, and what was assumed."""
    value: object
    files: Sequence[File]
    size: int = 0
    finding: Finding = ""
    warnings: tuple[str, ...] = ()
    """Why the rows may be wrong. `rows` ends with them too."""


class Edit(NamedTuple):
    file: File
    digest: str
    """Of the content that was changed."""
    data: bytes | None
    text: str
    preview: str
    finding: Finding = ""
    cure: str = ""


def without_columns(text: str) -> str:
    """A query's result, without the description of its tables that follows it."""
    return found[0] if (found := _BEFORE_COLUMNS.match(text)) else text


def rows_in(text: str) -> list[str]:
    """The lines of a query's result, without its header and its notes."""
    lines = without_columns(text).split("\n")[1:]
    return [line for line in lines if line.strip('",') and not line.endswith(".]")]
