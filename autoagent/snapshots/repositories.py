"""Keeping git repositories whole through an undo: no ref may come back without its objects."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange, FileState
from autoagent.core.text import listed
from autoagent.snapshots.folder_modes import FolderModes
from autoagent.snapshots.ranks import is_git_object, repository_of_objects
from autoagent.snapshots.scan import MAX_FILE_BYTES, same, state_at
from autoagent.snapshots.store import Snapshots
from autoagent.snapshots.undo_plan import PathUndo
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError, repository_of
from autoagent.workspace.git import git as run_git
from autoagent.workspace.git_state import INDEX, Moves, State

_INDEX_FILE = ".git/index"
_IN_LFS = re.compile(r"\.git/(?:modules/.+/)?lfs/objects(?:/|$)")


def with_pruned(changes: Sequence[FileChange], pruned: Sequence[FileChange]) -> list[FileChange]:
    """The changes, and the objects that git has since dropped from the repositories in them."""
    first = {change.path: change for change in reversed(changes)}
    folders = {str(folder) for path in first if ".git" in path for folder in Path(path).parents}
    return [
        *changes,
        *(
            change
            for change in pruned
            if (git := repository_of_objects(change.path)) in folders
            and (git not in first or first[git].before)
            and change.path not in first
        ),
    ]


def with_refreshes(snapshots: Snapshots, changes: Sequence[FileChange]) -> list[FileChange]:
    """The changes, and each rewriting of the index that staged nothing, as by `git status`."""
    joined, last = [], None

    def lead_to(state: FileState | None) -> None:
        if last and state and not same(last, state):
            with suppress(GitError, OSError):
                if _staged(snapshots, last) == _staged(snapshots, state):
                    joined.append(FileChange(path=_INDEX_FILE, before=last, after=state))

    for change in changes:
        if change.path == _INDEX_FILE:
            lead_to(change.before)
            last = change.after
        joined.append(change)
    if last and not (snapshots.root / ".git").is_symlink():
        lead_to(state_at(snapshots.root / _INDEX_FILE, snapshots.blobs))
    return joined


def _staged(snapshots: Snapshots, index: FileState) -> str:
    with NamedTemporaryFile(prefix="autoagent-") as file:
        file.write(snapshots.content(index, MAX_FILE_BYTES) or b"")  # Git refuses an empty one.
        file.flush()
        words = ("--git-dir=.git", "ls-files", "-svz")
        return run_git(snapshots.root, *words, variables={"GIT_INDEX_FILE": file.name})


def keep_whole(root: Path, steps: list[PathUndo], folders: FolderModes) -> list[PathUndo]:
    """The plan, with objects only ever added, and each repository undone whole or not at all."""
    for git in [step for step in steps if _is_new_repository(step)]:
        inside = [step for step in steps if git.path in step.path.parents]
        git.whole, git.edited = True, any(step.edited or step.overwritten for step in inside)
        steps = [step for step in steps if git.path not in step.path.parents]

    kept, broken = [], set()
    for step in steps:
        name = step.path.relative_to(root).as_posix()
        if git_name := repository_of_objects(name):
            # The user's own git packs and prunes here, which is no edit of theirs.
            step.edited, step.overwritten, step.between = False, [], []
            if not (step.wants_folder or (step.wanted and is_git_object(name))):
                continue
            if step.lost:
                broken.add(root / git_name)
        elif _IN_LFS.search(name) and not step.wanted:
            continue  # A commit that stays holds only a pointer to it.
        kept.append(step)
    left_alone = [PathUndo(git, None, None, found=folders.look(git), lost=True) for git in broken]
    return [s for s in kept if broken.isdisjoint((s.path, *s.path.parents))] + left_alone


def moves_to_undo(root: Path, changes: Sequence[FileChange], *, force: bool) -> Moves:
    """What puts back a repository that lies outside the workspace. Its objects stay."""
    made = git_state.net_moves(changes)
    if not made or not (repository := repository_of(root)):
        return {}
    with _explained():
        now = git_state.read_state(repository)
    moves = {name: (now.get(name), old) for name, (old, _) in made.items() if now.get(name) != old}
    theirs = moved_by_others(changes, now)
    moved_since = [name for name in moves if name in theirs and not name.startswith(INDEX)]
    if moved_since and not force:
        raise AutoagentError(
            f"Nothing was undone, as these were moved outside the run: {listed(moved_since, 10)}. "
            "Add --force to undo all the same; your commits are kept, and undo says where."
        )
    return moves


def moved_by_others(changes: Sequence[FileChange], now: State) -> dict[str, list[str]]:
    """Of the names that the run moved, the values that others gave them in between or since."""
    left: dict[str, str | None] = {}
    theirs: dict[str, list[str]] = {}
    for change in changes:
        for name, (old, new) in git_state.net_moves([change]).items():
            if left.get(name, old) != old:
                theirs.setdefault(name, []).append(old or "")
            left[name] = new
    for name in (name for name, value in left.items() if now.get(name) != value):
        theirs.setdefault(name, []).append(now.get(name, ""))
    return theirs


def move_back(root: Path, moves: Moves) -> list[str]:
    """Returns names for what was put back."""
    if moves and (repository := repository_of(root)):
        with _explained():
            git_state.apply(repository, moves, "autoagent undo")
    return sorted({f".git/{'index' if name.startswith(INDEX) else name}" for name in moves})


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise AutoagentError(f"Undo stopped, as git said: {error}") from error


def is_git_folder(path: Path) -> bool:
    """A `.git`, a submodule's folder in one, or a bare repository of any name."""
    has_refs = path.name.endswith(".git") or (
        os.path.isfile(path / "HEAD") and os.path.isdir(path / "refs")
    )
    return has_refs and os.path.isdir(path / "objects")


def _is_new_repository(step: PathUndo) -> bool:
    return step.is_folder and not step.wants_folder and is_git_folder(step.path)
