"""The repository around a workspace, and asking git about it from outside the sandbox."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from autoagent.core.settings import Settings

_SECONDS = 60
# Code may have written the repository's settings, so nothing that they name may run.
_INERT = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "safe.directory=*")
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_KEPT_VARIABLES = ("GIT_CONFIG", "GIT_AUTHOR_", "GIT_COMMITTER_")


class GitError(Exception):
    """Git failed. The message is its own."""


def git_program(workspace: Path) -> str | None:
    """Never one in the workspace, where the user's PATH may lead."""
    return shutil.which("git", path=_path_outside(workspace, tuple(os.get_exec_path())))


@lru_cache
def _path_outside(workspace: Path, path: tuple[str, ...]) -> str:
    folders = [f for f in map(Path, path) if f.is_absolute()]
    return ":".join([*(str(f) for f in folders if not f.is_relative_to(workspace)), os.defpath])


def git(
    folder: Path, *words: str, feed: bytes = b"", variables: Mapping[str, str] | None = None
) -> str:
    """Run git in `folder`. Use only commands that apply no filter to the files there."""
    if not (program := git_program(folder)):
        raise GitError("git is not installed")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    try:
        done = subprocess.run(
            [program, *_INERT, *words],
            cwd=folder,
            env=inherited | _OFFLINE | dict(variables or {}),
            input=feed,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(str(error)) from error
    if done.returncode:
        raise GitError(os.fsdecode(done.stderr).strip())
    return os.fsdecode(done.stdout)


def ask_git(folder: Path, *words: str, feed: bytes = b"") -> str:
    """As `git`, for a question whose answer is empty if git has none."""
    with suppress(GitError):
        return git(folder, *words, feed=feed)
    return ""


def ignored(workspace: Path, paths: Iterable[str]) -> set[str]:
    """Those of the workspace-relative paths that git's ignore rules name, tracked or not."""
    feed = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
    words = ["check-ignore", "-z", "--stdin", "--no-index"]
    found = ask_git(workspace, *words, feed=feed) if feed else ""
    return {path.removeprefix("./") for path in found.split("\0") if path}


@dataclass(frozen=True)
class Repository:
    workspace: Path
    top: Path
    git_dir: Path
    """It holds HEAD and the index."""
    common_dir: Path
    """It holds objects, branches and settings. Only in a linked worktree is it another folder."""

    @property
    def prefix(self) -> str:
        """The workspace's path from the top, with a final slash; empty at the top."""
        return "".join(f"{part}/" for part in self.workspace.relative_to(self.top).parts)

    @property
    def lies_outside(self) -> bool:
        return not self.common_dir.is_relative_to(self.workspace)


def repository_of(workspace: Path) -> Repository | None:
    """The repository that the workspace is a part of, and does not merely lie in."""
    top = next((f for f in (workspace, *workspace.parents) if os.path.lexists(f / ".git")), None)
    if top is None or (top != workspace and not _is_part(workspace, top)):
        return None
    folders = ask_git(top, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
    if len(folders) != 2:
        return None
    git_dir, common_dir = ((top / folder).resolve() for folder in folders)
    found = Repository(workspace, top, git_dir, common_dir)
    return found if not found.lies_outside or _points_back(found) else None


def _is_part(workspace: Path, top: Path) -> bool:
    """Not so under a home folder kept in git, where git ignores it, or for a plain ./workspace."""
    if (top / ".git").lstat().st_uid not in (os.geteuid(), workspace.stat().st_uid):
        return False  # Anyone can make /tmp/.git.
    if Path.home().resolve().is_relative_to(top) or ignored(workspace, ["any-file"]):
        return False
    return workspace.name != Settings.workspace or bool(ask_git(workspace, "ls-files"))


def _points_back(found: Repository) -> bool:
    """Code can write a `.git` that names any repository, so that one must name this folder too."""
    if found.top != found.workspace:
        return True
    if found.git_dir == found.common_dir:
        named = ask_git(found.top, "config", "--local", "core.worktree").rstrip("\n")
        return bool(named) and (found.git_dir / named).resolve() == found.top
    with suppress(OSError):
        named = os.fsdecode((found.git_dir / "gitdir").read_bytes()).rstrip("\n")
        is_listed = found.git_dir.parent == found.common_dir / "worktrees"
        return is_listed and (found.git_dir / named).parent.resolve() == found.top
    return False
