"""Which files the user's git would later run or obey, outside any sandbox."""

from pathlib import PurePath

_SETTINGS = frozenset({"config", "config.worktree", "commondir"})


def is_run_by_git(path: str) -> bool:
    """For a path relative to the workspace. A file named `.git` points to another repository."""
    parts = PurePath(path.lower()).parts
    if ".git" not in parts:
        return False
    inner = parts[parts.index(".git") + 1 :]
    return not inner or "hooks" in inner or inner[-1] in _SETTINGS
