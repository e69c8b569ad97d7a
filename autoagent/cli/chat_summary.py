"""How a turn of `chat` ended, for people."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoagent.app.conversation import UndoneTurn
from autoagent.cli.changes import print_changes
from autoagent.cli.output import program
from autoagent.cli.summary import STATUS_STYLES, print_standing
from autoagent.core.records import FileChange
from autoagent.core.settings import Option
from autoagent.core.text import count_of, listed
from autoagent.runs.result import Result
from autoagent.snapshots.ranks import is_clutter
from autoagent.ui.plain import cost_text
from autoagent.ui.screen import Screen


def of_turn(result: Result, last: Result | None, changes: dict[str, FileChange]) -> Result:
    """Without what earlier turns did, and what their summaries said."""
    states = {
        path: (change.before, change.after)
        for path, change in sorted(changes.items())
        if change.before != change.after and ".git" not in Path(path).parts
    }
    files = [path for path, (_, new) in states.items() if new and new.kind != "folder"]
    deleted = [
        path for path, (old, new) in states.items() if old and old.kind != "folder" and not new
    ]
    news: dict[str, Any] = {
        name: [each for each in getattr(result, name) if each not in getattr(last, name, ())]
        for name in ("doubts", "commits", "assumptions", "refused_hosts", "claims")
    }
    created = [path for path in files if not states[path][0]]
    return replace(result, files=files, deleted=deleted, created=created, **news)


def print_turn(
    screen: Screen, result: Result, cure: Option | None, processes: Sequence[str]
) -> None:
    """The end of a conversation's turn. What matters most comes last, beside the prompt."""
    screen.line()
    if result.status in ("completed", "partial"):
        screen.markdown(result.reason)
    else:
        title = result.status.replace("_", " ").capitalize()
        screen.line((f"{title}: ", STATUS_STYLES.get(result.status, "bold yellow")), result.reason)
    has_changed = bool(result.files or result.deleted or result.commits or result.conflicts)
    if has_changed or result.refused_hosts or not result.all_changes_known:
        screen.line()
        print_changes(screen, replace(result, is_waiting=False))
    if has_changed and result.is_waiting:
        screen.line(("/apply merges it in now.", "dim"))
    print_standing(screen, result, is_work=has_changed)
    figures = [f"{count_of(result.usage.total, 'token')} so far", cost_text(result.cost_usd)]
    figures += [f"running: {listed(processes, 3)}"] if processes else []
    screen.line((" · ".join(figures), "dim"))
    if cure:
        screen.line("To go on: ", (f"{program()} chat --resume {result.run} {cure}", "bold"))


def print_undone_turn(screen: Screen, undone: UndoneTurn) -> None:
    files, restored = undone.files, undone.files.restored
    for title, names in (
        ("Put back", restored.put_back),
        ("Removed", restored.removed),
        ("Dropped from the copy", files.dropped),
        (f"Copies are kept in {files.rescue}", restored.rescued),
        ("Could not be put back", restored.not_restored),
        ("Outside the workspace, so not undone", files.lasting),
    ):
        if names:
            screen.line((f"{title}: ", "bold"), listed(sorted(names, key=is_clutter), 10))
    for line in files.about_commits():
        screen.line(line)
    screen.line(
        "The last turn is undone." + " Python's variables are gone." * undone.lost_variables
    )
