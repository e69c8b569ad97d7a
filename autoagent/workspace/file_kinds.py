"""The kinds of file that a folder holds."""

from itertools import islice
from pathlib import Path

from autoagent.workspace.disk import Walk

_MOST_ENTRIES, _MOST_SECONDS = 5_000, 0.5


def suffixes_in(folder: Path) -> set[str]:
    """In small letters, and as far as the shallowest entries tell."""
    names = (entry.name for entry in islice(Walk(folder, _MOST_SECONDS), _MOST_ENTRIES))
    return {name[name.rfind(".") :].lower() for name in names if "." in name}
