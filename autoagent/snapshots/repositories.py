"""Keeping git repositories whole through an undo: no ref may come back without its objects."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.snapshots.folder_modes import FolderModes
from autoagent.snapshots.ranks import is_git_object, repository_of_objects
from autoagent.snapshots.undo_plan import PathUndo
from autoagent.workspace import git_state
from autoagent.workspace.git import GitError, repository_of
from autoagent.workspace.git_state import INDEX, Moves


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
    moved_since = [n for n in moves if now.get(n) != made[n][1] and not n.startswith(INDEX)]
    if moved_since and not force:
        raise AutoagentError(
            f"Nothing was undone, as these have moved since the run: {listed(moved_since, 10)}. "
            "Add --force to undo all the same; `git reflog` will still have the later commits."
        )
    return moves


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


def _is_new_repository(step: PathUndo) -> bool:
    is_new = step.path.name.endswith(".git") and step.is_folder and not step.wants_folder
    return is_new and (step.path / "objects").is_dir()
