"""Which of a run's files are tools' own, and so of little interest to a person."""

from collections.abc import Sequence
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.git import ask_git, ignored, repository_of


def ignored_files(workspace: Path, paths: Sequence[str]) -> set[str]:
    """Those that git ignores, and those in folders such as node_modules that it does not track."""
    bulky = {path for path in paths if not BULKY_FOLDERS.isdisjoint(path.split("/")[:-1])}
    if not paths or not repository_of(workspace):
        return bulky
    found = bulky | set(
        map(escape_name, ignored(workspace, map(unescape_name, set(paths) - bulky)))
    )
    tracked = ask_git(workspace, "ls-files", "-z").split("\0") if found else []
    return found - set(map(escape_name, tracked))
