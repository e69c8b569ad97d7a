"""The part of a run's summary that says what it changed."""

import os
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from autoagent.cli.output import program
from autoagent.core.decoding import unescape_name
from autoagent.core.text import count_of, listed, size_text
from autoagent.sandbox.network import cure_for
from autoagent.snapshots.ranks import is_clutter
from autoagent.ui.plain import short_path
from autoagent.ui.screen import Screen
from autoagent.workspace.ignoring import ignored_files

if TYPE_CHECKING:
    from autoagent.core.events import Applied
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
    if lost := _users_own([path for path in result.deleted if path in aside]):
        screen.line(("Deleted, and not in git: ", "bold yellow"), listed(lost, _FILES_LISTED))
        aside.difference_update(lost)
    if files:
        screen.line(f"Made or changed {_place_of(result)}:")
    for path in files[:_FILES_LISTED]:
        size = ""
        with suppress(OSError):
            if result.applied:
                size = f"  {size_text(os.lstat(result.workspace / unescape_name(path)).st_size)}"
        edits = result.edits.get(path)
        screen.line(f"  {path}", (size, "dim"), f"  {edits}" if edits else "")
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
    elif not (result.files or result.deleted or result.commits or result.conflicts):
        screen.line("No file was made or changed.")
    _print_delivery(screen, result)
    for stash in filter(None, (result.stash, *result.older_stashes)):
        screen.line(
            ("Work is left in a stash. To get it back: ", "yellow"),
            f"git stash apply {stash[:10]}",
        )
    if hosts := result.refused_hosts[:_PLACES_LISTED]:
        flags = " ".join(dict.fromkeys(str(cure_for(host)) for host in hosts))
        refused = listed(result.refused_hosts, _PLACES_LISTED)
        screen.line((f"Code was refused {refused}. To allow that: {flags}", "yellow"))


def _users_own(deleted: list[str]) -> list[str]:
    """Of ignored files. One that is alone of its kind comes first, so that logs cannot hide it."""
    tools = [path for path in deleted if is_clutter(path)]
    # A few files in a folder such as `build` may as well be a person's.
    own = set(deleted).difference(tools if len(tools) > _PLACES_LISTED else ())
    kinds = {path: (path.partition("/")[0], os.path.splitext(path)[1]) for path in own}
    sizes = Counter(kinds.values())
    return sorted(own, key=lambda path: (is_clutter(path), sizes[kinds[path]], path))


def print_application(screen: Screen, event: "Applied", result: "Result") -> None:
    changes = [c for c in event.changes if c.before != c.after and ".git" not in c.path.split("/")]
    for title, states in (
        ("Applied", [(c.path, c.after) for c in changes]),
        ("Deleted", [(c.path, c.before) for c in changes if not c.after]),
    ):
        if paths := sorted((p for p, s in states if s and s.kind != "folder"), key=is_clutter):
            screen.line((f"{title}: ", "bold"), listed(paths, _FILES_LISTED))
    for _, text in event.problems or ():
        screen.line(("Not done: ", "bold yellow"), text)
    if not (event.changes or event.problems):
        screen.line("No file needed changing.")
    _print_delivery(screen, result)


def _place_of(result: "Result") -> str:
    if result.applied:
        return "here" if (path := short_path(result.workspace)) == "." else f"in {path}"
    return (
        f"on the branch {result.branch}"
        if result.branch and not result.is_waiting
        else "in the run's copy"
    )


def _print_delivery(screen: Screen, result: "Result") -> None:
    if result.merged:
        unchecked = " What passed was the run's version, without yours." if result.proof else ""
        screen.line(
            f"Merged with your own changes: {listed(result.merged, _FILES_LISTED)}.{unchecked}"
        )
    if result.conflicts:
        screen.line(
            ("Left as you have them: ", "bold yellow"), listed(result.conflicts, _FILES_LISTED)
        )
    if result.kept_in:
        what = (
            "What is on no branch, such as ignored files, is"
            if result.branch
            else "The run's version is"
        )
        screen.line(f"{what} in {result.kept_in}")
    _print_commits(screen, result.commits)
    if result.is_waiting:
        screen.line(
            "Work waits in the run's copy. To merge it in: ",
            (f"{program()} apply {result.run}", "bold"),
        )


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
