"""The part of a run's summary that says what it changed."""

import os
from collections import Counter
from typing import TYPE_CHECKING

from autoagent.core.decoding import unescape_name
from autoagent.core.text import count_of, listed, size_text
from autoagent.sandbox.network import cure_for
from autoagent.snapshots.ranks import is_clutter
from autoagent.ui.plain import short_path
from autoagent.ui.screen import Screen
from autoagent.workspace.ignoring import ignored_files

if TYPE_CHECKING:
    from autoagent.runs.result import Result

_FILES_LISTED = 30
_PLACES_LISTED = 5
_COMMITS_LISTED = 10
_BRANCHES_LISTED = 10


def print_changes(screen: Screen, result: "Result") -> None:
    """Deletions and edits first, then new files; what tools made is one line."""
    aside = ignored_files(result.workspace, [*result.files, *result.deleted])
    made = set(result.created)
    files = [path for path in result.files if path not in aside]
    files.sort(key=lambda path: (path in made, is_clutter(path)))
    if deleted := [path for path in result.deleted if path not in aside]:
        screen.line(("Deleted: ", "bold"), listed(deleted, _FILES_LISTED))
    if files:
        screen.line(f"Made or changed in {short_path(result.workspace)}:")
    for path in files[:_FILES_LISTED]:
        size = os.lstat(result.workspace / unescape_name(path)).st_size
        screen.line(f"  {path}", (f"  {size_text(size)}", "dim"))
    if (more := len(files) - _FILES_LISTED) > 0:
        screen.line(f"  and {more:,} more")
    if aside:
        places = Counter("".join(path.partition("/")[:2]) for path in sorted(aside))
        names = listed([name for name, _ in places.most_common()], _PLACES_LISTED)
        gone = len(aside.intersection(result.deleted))
        count = count_of(len(aside), "ignored file") + f" ({gone:,} deleted)" * bool(gone)
        screen.line((f"Also {count}: {names}", "dim"))
    if not result.all_changes_known:
        screen.line(("Not all of the workspace could be checked: more may have changed.", "yellow"))
    elif not (result.files or result.deleted or result.commits):
        screen.line("No file was made or changed.")
    _print_commits(screen, result.commits)
    if result.stash:
        screen.line(
            ("Work is left in a stash. To get it back: ", "yellow"),
            f"git stash apply {result.stash[:10]}",
        )
    if hosts := result.refused_hosts[:_PLACES_LISTED]:
        flags = " ".join(dict.fromkeys(str(cure_for(host)) for host in hosts))
        refused = listed(result.refused_hosts, _PLACES_LISTED)
        screen.line((f"Code was refused {refused}. To allow that: {flags}", "yellow"))


def _print_commits(screen: Screen, commits: list[dict[str, str]]) -> None:
    places: dict[str, list[dict[str, str]]] = {}
    for commit in commits:
        folder = f" in {commit['repository']}" if "repository" in commit else ""
        places.setdefault((commit["branch"] or "no branch") + folder, []).append(commit)
    for place, own in list(places.items())[:_BRANCHES_LISTED]:
        screen.line(f"{count_of(len(own), 'commit')} on {place}:")
        if earlier := len(own[:-_COMMITS_LISTED]):
            screen.line(f"  {earlier:,} earlier, then")
        for commit in own[-_COMMITS_LISTED:]:
            screen.line((f"  {commit['id'][:7]}  ", "dim"), commit["subject"])
    if more := list(places)[_BRANCHES_LISTED:]:
        screen.line(f"Also commits on {listed(more, _FILES_LISTED)}")
