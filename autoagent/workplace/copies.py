"""A run's copies of the workspace: making one, giving it a sandbox, and removing it."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.events import Copied
from autoagent.core.home import Home
from autoagent.core.relocation import Relocation, mention_of, repointed
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.core.text import one_line, size_text
from autoagent.journal.runs import is_running, locked
from autoagent.journal.store import Journal
from autoagent.memory import Memories
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import Checkpoint
from autoagent.snapshots.store import Snapshots
from autoagent.workplace import copy_git
from autoagent.workplace.copy_files import Survey, copy_tree, remove_tree, repoint, survey
from autoagent.workspace.git import GitError, Repository, ask_git, git
from autoagent.workspace.git_state import read_state
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace

_COPIES, _BORROWED, _TRASH = "copies", "borrowed-git", "trash"
READY = "ready-v1"
"""Written last, with the number of entries that were copied."""
MAX_UNASKED_BYTES = 2_000_000_000
# Removing more takes seconds, which nobody should wait for.
_MOST_REMOVED_AT_ONCE = 5_000
_SPARE_BYTES = 100_000_000


class CannotCopyError(AutoagentError):
    pass


@dataclass(frozen=True)
class Copy:
    run_folder: Path
    workspace: Path
    """The user's."""
    event: Copied

    @property
    def folder(self) -> Path:
        """It also holds the copy's baseline, out of code's sight."""
        return self.run_folder.resolve() / _COPIES / self.event.name

    @property
    def relocation(self) -> Relocation:
        original = (self.workspace, *self.workspace.parents)[self.event.depth]
        top, borrowed = self.folder / "files" / original.name, self.folder.with_name(_BORROWED)
        return Relocation(top, original, self.event.at_own_path, borrowed)

    @property
    def root(self) -> Path:
        return self.relocation.inside(self.workspace)

    @property
    def repository(self) -> Repository:
        top = self.relocation.copy
        return Repository(self.root, top, top / ".git", top / ".git")

    @property
    def exists(self) -> bool:
        return (self.folder / READY).exists()

    def is_missed_by(self, text: str) -> bool:
        """Whether it names the user's folder, where that would not lead code to this copy."""
        moved = self.relocation
        return not moved.at_own_path and bool(re.search(mention_of(moved.original), text))

    def snapshots(self, home: Home) -> Snapshots:
        return Snapshots(Settings(workspace=str(self.root)), Home(home.root, self.relocation))

    def remove(self) -> None:
        _remove(self.folder)


@dataclass(frozen=True)
class Branch:
    """What a copy for `--branch` checks out."""

    name: str
    ref: str | None = None
    """The branch that the run has made already. Otherwise it starts at HEAD."""
    kept: Sequence[Path] = ()
    """Files that git does not track, and that the run needs all the same."""


def plan_copy(users: Services, run_folder: Path, name: str, source: Copy | None = None) -> Copy:
    """A copy of the user's folder, or of another copy. Nothing is made yet."""
    if source:
        update = {"name": name, "source": source.event.name, "in_attempt": 0}
        return replace(source, event=source.event.model_copy(update=update))
    workspace = users.get(Workspace)
    repository = workspace.repository
    event = Copied(
        name=name,
        depth=repository.prefix.count("/") if repository else 0,
        at_own_path=users.get(Sandbox).method == "bubblewrap",
        has_git=bool(repository),
    )
    return Copy(run_folder, workspace.root, event)


def measure(users: Services, copy: Copy, checkpoint: Checkpoint, times: int = 1) -> Survey:
    """Raises `CannotCopyError` if the disk has no room for so many."""
    top, state = _source_of(copy).relocation.copy, users.get(Home).root.resolve()
    skipped = []
    if not copy.event.source:
        top = copy.relocation.original
        skipped = [state, top / ".git"] if copy.event.has_git else [state]
    found = survey(top, skipped, checkpoint)
    free = shutil.disk_usage(copy.run_folder).free
    if (needed := found.size * times) + min(_SPARE_BYTES, found.size) > free:
        what = "A copy" if times == 1 else f"{times} copies"
        raise CannotCopyError(
            f"{what} of {copy.relocation.original} would take {size_text(needed)}, and the disk of "
            f"{state} has {size_text(free)} free. Make room, or set AUTOAGENT_HOME to another disk."
        )
    return found


def fits_unasked(users: Services, copy: Copy, checkpoint: Checkpoint, task: str) -> bool:
    """Whether a copy that the user did not ask for is quick, and would not trip up the task."""
    with suppress(CannotCopyError):
        found = measure(users, copy, checkpoint)
        texts = chain([task], () if copy.relocation.at_own_path else found.scripts())
        return found.size <= MAX_UNASKED_BYTES and not any(map(copy.is_missed_by, texts))
    return False


def make_copy(
    users: Services, copy: Copy, checkpoint: Checkpoint, branch: Branch | None = None
) -> None:
    """Raises `CannotCopyError`, and then leaves nothing behind."""
    found = measure(users, copy, checkpoint)
    copy.remove()
    try:
        copy.relocation.copy.mkdir(parents=True)
        # So that a repository around our state takes no copy for a part of itself.
        copy.folder.with_name(".gitignore").write_text("*\n")
        _fill(users, copy, found, branch, checkpoint)
        (copy.folder / READY).write_text(str(found.entries))
    except BaseException as error:
        copy.remove()
        if not isinstance(error, OSError | GitError):
            raise
        why = one_line(str(getattr(error, "strerror", None) or error), 400).rstrip(".")
        raise CannotCopyError(f"{found.top} could not be copied: {why}.") from error


def _fill(
    users: Services, copy: Copy, found: Survey, branch: Branch | None, checkpoint: Checkpoint
) -> None:
    moved = copy.relocation
    repository = None if copy.event.source else users.get(Workspace).repository
    top = moved.copy
    if repository:
        # Before the files: a commit made in between then looks like a draft, not like a revert.
        copy_git.make_repository(repository, top, moved.borrowed)
    copy_tree(found, top, () if copy.event.source else _hidden(users, found), checkpoint)
    if repository:
        copy_git.repoint_submodules(repository, top, found.git_pointers)
    if repository and branch:
        start = git(repository.top, "rev-parse", "--verify", branch.ref or "HEAD").strip()
        kept = [os.path.relpath(path, repository.top) for path in branch.kept]
        copy_git.check_out(top, branch.name, start, is_users=not branch.ref, kept=kept)
        copy_git.Base(read_state(copy.repository), start, branch.ref).save(copy.folder)
    elif repository:
        copy_git.Base(read_state(copy.repository)).save(copy.folder)
    elif copy.event.has_git:
        shutil.copy(_source_of(copy).folder / copy_git.BASE_FILE, copy.folder)
    if not moved.at_own_path:
        for path in (*found.with_paths, found.top / ".git/config"):
            repoint(top / path.relative_to(found.top), top, found.top, top)


def _source_of(copy: Copy) -> Copy:
    return replace(copy, event=copy.event.model_copy(update={"name": copy.event.source or ""}))


def _hidden(users: Services, found: Survey) -> set[Path]:
    """The secrets that code could not read anyway. Our state is no place for them."""
    workspace = users.get(Workspace)
    workspace.secret_files.look_at(found.secrets)
    if not users.get(Sandbox).method:
        return set()
    secrets = {*found.secrets, *workspace.secret_files.paths()}
    if secrets and workspace.repository:
        words = ("--literal-pathspecs", "ls-files", "-z", "--", *map(str, secrets))
        secrets -= {found.top / name for name in ask_git(found.top, *words).split("\0")}
    return secrets


@contextmanager
def services_in(users: Services, copy: Copy, *, is_throwaway: bool = False) -> Iterator[Services]:
    """The memory, the instructions, and the sandbox's home and Python are the user's folder's."""
    moved, settings = copy.relocation, users.get(Settings)

    def inside(names: Sequence[str]) -> tuple[str, ...]:
        paths = (Path(name).expanduser() for name in names)
        return tuple(
            str(moved.inside(p.resolve())) if p.is_absolute() else n
            for p, n in zip(paths, names, strict=True)
        )

    def in_text(text: str) -> str:
        changed = repointed(os.fsencode(text), moved.original, moved.shown(moved.copy))
        return os.fsdecode(changed)

    settings = replace(
        settings,
        workspace=str(copy.root),
        protect=inside(settings.protect),
        allow_loss=inside(settings.allow_loss),
        allow_read=inside(settings.allow_read),
        allow_write=() if is_throwaway else inside(settings.allow_write),
        skills=inside(settings.skills),
        env=tuple(map(in_text, settings.env)),
        leave_running=False,
    )
    home = Home(users.get(Home).root, moved)
    shared = (users.get(Environment), users.get(Instructions), users.get(Memories))
    with closing(Services(settings, home, *shared)) as services:
        workspace, original = services.get(Workspace), users.get(Workspace)
        workspace.original, workspace.skills_outside = original.root, original.skills_outside
        # What the user's git would run is decided by their settings, which name their folder.
        theirs = (p for p in original.git_files.guarded if p.name != ".git")
        workspace.git_files.guarded = sorted(
            {*workspace.git_files.guarded, *map(moved.inside, theirs)}
        )
        services.get(Sandbox).confine_like(users.get(Sandbox))
        yield services


def copy_folders(run_folder: Path) -> list[Path]:
    return [ready.parent for ready in run_folder.glob(f"{_COPIES}/*/{READY}")]


def remove_copies(run_folder: Path, but: Collection[str] = ()) -> None:
    copies = run_folder / _COPIES
    if copies.exists():
        for folder in copies.iterdir():
            if folder.name not in but and folder.is_dir() and not folder.is_symlink():
                _remove(folder)
        if not but:
            remove_tree(copies)


def remove_if_unused(run_folder: Path) -> None:
    """Those of a run that was killed before it had recorded any."""
    if (run_folder / _COPIES).exists() and not is_running(run_folder):
        with suppress(AutoagentError), locked(run_folder), Journal(run_folder) as journal:
            if not journal.last(Copied):
                remove_copies(run_folder)


def _remove(folder: Path) -> None:
    with suppress(OSError, ValueError):
        entries = (folder / READY).read_text()
        (folder / READY).unlink()  # First, so that half a copy is never taken for one.
        if int(entries) > _MOST_REMOVED_AT_ONCE:
            # Beside `runs`. Emptying all of it also clears what a power cut has left.
            (trash := folder.parents[3] / _TRASH).mkdir(0o700, exist_ok=True)
            folder.rename(trash / os.urandom(8).hex())
            remove_tree(trash, wait=False)
    if folder.exists():
        remove_tree(folder)
