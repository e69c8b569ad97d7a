"""The branch that a workspace is on, and the files that hold uncommitted work."""

import posixpath
from contextlib import suppress
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.workspace.git import GitError, Repository, ask_git, git

_EMPTY = "EMPTY_GIT_SETTING"


def branch_of(repository: Repository) -> str:
    """Empty if HEAD is detached."""
    name = ask_git(repository.top, "symbolic-ref", "-q", "HEAD").rstrip("\n")
    return escape_name(name.removeprefix("refs/heads/"))


def from_workspace(repository: Repository, path: str) -> str:
    """Git's path from the top, as the run spells it."""
    return escape_name(posixpath.relpath(f"/{path}", f"/{repository.prefix}"))


def uncommitted(repository: Repository, *, whole_folders: bool = False) -> list[str]:
    """Tracked files first. Around a subfolder, only what is staged: a commit would take that."""
    rows: list[str] = []
    with suppress(GitError):
        rows = git_without_filters(
            repository.top,
            "--work-tree=.",
            *("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"),
            f"--untracked-files={'normal' if whole_folders else 'all'}",
        ).split("\0")
    return [
        from_workspace(repository, row[3:]) + ("/" if row.endswith("/") else "")
        for row in rows
        if row and (row[3:].startswith(repository.prefix) or row[0] not in " ?")
    ]


def git_without_filters(top: Path, *words: str, but: str = "") -> str:
    """Even `status` would run them, on each file whose time has changed."""
    keys = git(top, "config", "-z", "--list", "--name-only").split("\0")
    filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
    parts = ("clean", "smudge", "process", "required")
    # `-c` fails on a name with =.
    off = [
        f"--config-env={f}.{part}={_EMPTY}" for f in filters - {f"filter.{but}"} for part in parts
    ]
    return git(top, *off, *words, variables={_EMPTY: ""})
