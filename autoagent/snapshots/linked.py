"""Joining the names of a hard-linked file again, after each has been written by itself."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.records import FileState
from autoagent.snapshots.undo_plan import is_in_state
from autoagent.workspace.hard_links import join


def rejoin(root: Path, written: Mapping[str, FileState]) -> None:
    """Link each file that was just written to another of its names that has the same content."""
    for name, state in (item for item in written.items() if item[1].links):
        # One that was not written has the first claim: it may have further names.
        for source in sorted((name, *state.links), key=lambda each: (each in written, each)):
            old, new = (root / unescape_name(each) for each in (source, name))
            if join(root, old, new, partial(is_in_state, state=state)):
                break
