"""The one comparison of tables and Office files by meaning: cells, paragraphs and parts.

It serves the damage check, `diff`, the approval prompt, the report and the reviewer.
"""

from collections.abc import Mapping

from autoagent.core.errors import CommandError
from autoagent.documents.bounds import bounded
from autoagent.documents.comparing.findings import (
    MAX_TABLE_BYTES,
    NO_DIFFERENCE,
    Comparison,
    Loss,
)
from autoagent.documents.delimited import is_delimited

__all__ = ["Comparison", "Loss", "compare", "copied_badly", "is_comparable", "readable_diff"]

_OFFICE = (".xlsx", ".xlsm", ".xltx", ".xltm", ".docx", ".docm", ".dotx", ".pptx", ".pptm", ".potx")
CELLS_ONLY = (".xls", ".ods")


def is_comparable(path: str) -> bool:
    is_lock = path.rpartition("/")[2].startswith("~$")
    return is_delimited(path) or (path.lower().endswith(_OFFICE + CELLS_ONLY) and not is_lock)


def compare(path: str, before: bytes | None, after: bytes | None) -> Comparison:
    """`None` is no file. Raises `CommandError` if nothing can be said."""
    return bounded(path, _compare, path, before, after)


def copied_badly(path: str, data: bytes, sources: Mapping[str, bytes]) -> list[Loss]:
    """What was lost on the way from these files into a new one. Raises as `compare` does."""
    return bounded(path, _copied_badly, path, data, sources)


def readable_diff(path: str, before: bytes | None, after: bytes | None) -> str | None:
    """Lines in the manner of a unified diff. `None` where a diff of the lines says more."""
    is_cut = is_delimited(path) and max(len(before or b""), len(after or b"")) > MAX_TABLE_BYTES
    if is_cut or not is_comparable(path):
        return None
    try:
        lines = compare(path, before, after).lines
    except CommandError as error:
        if is_delimited(path):
            return None
        lines = [f" Not compared: {error}"]
    if is_delimited(path) and lines == [NO_DIFFERENCE]:
        return None
    old = "/dev/null" if before is None else f"a/{path}"
    new = "/dev/null" if after is None else f"b/{path}"
    return "\n".join([f"--- {old}", f"+++ {new}", *lines])


# These two run in the worker, so the agent itself imports no parser.
def _compare(path: str, before: bytes | None, after: bytes | None) -> Comparison:
    from autoagent.documents.comparing.versions import compare_versions

    return compare_versions(path, before, after)


def _copied_badly(path: str, data: bytes, sources: Mapping[str, bytes]) -> list[Loss]:
    from autoagent.documents.comparing.copies import losses_in_copy

    return losses_in_copy(path, data, sources)
