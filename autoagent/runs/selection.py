"""The paths that `--only` names, among those that a run changed."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from posixpath import basename, dirname

from autoagent.core.decoding import escape_name
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.events import CallFinished
from autoagent.journal.store import Journal

WORKSPACE = "."


def select(typed: Sequence[str], root: Path, journal: Journal) -> list[str]:
    """Each path as the journal spells it. One that has been undone since still counts."""
    changed = {change.path for call in journal.find(CallFinished) for change in call.changes}
    known = {WORKSPACE, *changed, *(folder for path in changed for folder in folders_above(path))}
    return sorted({_find(path, root, known) for path in typed})


def is_within(path: str, names: Collection[str]) -> bool:
    return any(each in names for each in (WORKSPACE, path, *folders_above(path)))


def folders_above(path: str) -> Iterator[str]:
    """The nearest first, and not the workspace itself."""
    while (path := dirname(path)).strip("/"):
        yield path


def _find(typed: str, root: Path, known: set[str]) -> str:
    if not typed:
        raise UsageError("--only was given an empty path. Name a file or a folder.")
    names = list(_readings(typed, root))
    if not names:
        raise UsageError(f'"{escape_name(typed)}" is outside the run\'s workspace, {root}.')
    if found := next((name for name in names if name in known), None):
        return found
    hint = _nearest(names[0], (name for name in known if ".git" not in name.split("/")[:-1]))
    raise UsageError(
        f'The run did not change "{names[0]}".{hint} `autoagent diff --stat` lists what it did.'
    )


def _readings(typed: str, root: Path) -> Iterator[str]:
    """From the workspace, then from the current folder, as a shell completes it."""
    for start in (root, Path()):
        path = Path(os.path.abspath(start / os.path.expanduser(typed)))
        # The way to the workspace may lead through a link. A link in it is a file of its own.
        real = Path(os.path.realpath(path))
        for each in (path, Path(os.path.realpath(path.parent), path.name), real):
            if each.is_relative_to(root):
                yield escape_name(each.relative_to(root).as_posix())
                break


def _nearest(name: str, known: Iterable[str]) -> str:
    choices = sorted(set(known) - {WORKSPACE})
    if namesakes := [each for each in choices if basename(each) == basename(name)]:
        return did_you_mean(name, namesakes, 0)
    return did_you_mean(name, choices, 0.4)
