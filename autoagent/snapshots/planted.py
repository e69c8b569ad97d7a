"""Taking what git would run out of the repositories that a call made.

Code must be free to make and copy repositories, and any folder can become one by a last small
change. So this is enforced after the call, and what is taken out is kept.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileChange
from autoagent.core.text import listed
from autoagent.snapshots.rescue import Rescue
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.disk import CACHE_FOLDERS, open_regular, replacing
from autoagent.workspace.git import GitError
from autoagent.workspace.git_files import (
    SETTINGS,
    is_run_by_git,
    settings_in,
    settings_text,
    what_it_runs,
)

_MARKS = ("HEAD", "objects", "refs", "commondir")
_NAMES = {*_MARKS, *SETTINGS, "hooks", ".git", "rebase-merge"}
_REBASE_PLAN = "rebase-merge/git-rebase-todo"
_EXEC_LINE = re.compile(rb"^[ \t\r]*(?:x|exec)[ \t].*\n?", re.M)
_LARGEST_BYTES = 10_000_000


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AutoagentError(
            f"Look at {error.filename} before you use git here. Git may run what it names, "
            f"and that could not be taken out: {error.strerror}."
        ) from error


def taken_out(names: Sequence[str]) -> str:
    return f"What git would run later, outside the sandbox, was taken out of {listed(names, 5)}."


@_explained()
def disarm(
    snapshots: Snapshots,
    changes: Sequence[FileChange],
    pointers: Callable[[], Sequence[Path]],
    is_guarded: Callable[[Path], bool],
    state_folder: Path,
    top: Path,
    rescue_folder: Path,
) -> list[str]:
    """Returns the names of the files that were changed. `is_guarded` ones are not code's work.

    `pointers` gives every `.git` and `commondir` of the workspace that is a file or a link.
    `top` is the workspace, or the whole of the copy that it lies in.
    """
    root = snapshots.root
    changed = {
        root / unescape_name(change.path): change
        for change in changes
        if change.after and not _NAMES.isdisjoint(change.path.split("/")[-2:])
    }
    # What the call only moved was the user's before.
    moved = {
        change.before.digest
        for change in changes
        if change.before and not change.after and is_run_by_git(change.path)
    }
    rescue = Rescue(root, rescue_folder, snapshots.blobs)
    for folder in {p.parent for path in changed for p in (path, path.parent) if p.name in _NAMES}:
        if os.path.realpath(folder) != str(folder):
            continue
        is_new = any(_is_new(changed.get(folder / name)) for name in _MARKS)
        for path in _risky_in(folder):
            change = changed.get(path)
            is_moved = change and change.after and change.after.digest in moved
            is_plan = path == folder / _REBASE_PLAN  # Code writes it whenever it rebases.
            if is_moved or not (change or is_new) or (is_guarded(path) and not is_plan):
                continue
            with suppress(FileNotFoundError):
                if is_plan and not path.is_symlink():
                    _strip_plan(root, path, rescue)
                elif path.name in SETTINGS and not path.is_symlink():
                    before = change and not is_new and change.before
                    old = snapshots.content(before or None, _LARGEST_BYTES)
                    _strip(root, path, old or b"", rescue)
                else:
                    rescue.move(path)
    # A new link can turn an old pointer. Nothing looks into caches, or into code's home folder.
    if changed or any(change.after and change.after.kind == "link" for change in changes):
        for pointer in pointers():
            with suppress(FileNotFoundError):
                target = _leads_to(root, pointer)
                inside = target.relative_to(root).parts if root in target.parents else ()
                # A copy lies in the state folder itself.
                is_in_state = target.is_relative_to(state_folder) and not target.is_relative_to(top)
                if is_in_state or not CACHE_FOLDERS.isdisjoint(inside):
                    rescue.move(pointer)
    return sorted(rescue.names)


def _is_new(change: FileChange | None) -> bool:
    return bool(change and change.after and not change.before)


def _risky_in(folder: Path) -> list[Path]:
    """Git takes a folder for a repository by what it holds, whatever its name."""
    has = {name for name in _NAMES if os.path.lexists(folder / name)}
    names = []
    if has >= {"objects", "refs"} or has >= {"HEAD", "commondir"}:
        names += [name for name in SETTINGS if name in has]
        names.append("rebase-merge" if (folder / "rebase-merge").is_symlink() else _REBASE_PLAN)
        if (folder / "hooks").is_symlink():
            names.append("hooks")
        elif (folder / "hooks").is_dir():
            hooks = (name for name in os.listdir(folder / "hooks") if ".sample" not in name)
            names += [f"hooks/{name}" for name in hooks]
    return [folder / name for name in names]


def _leads_to(root: Path, pointer: Path) -> Path:
    named = pointer.name
    if stat.S_ISREG(pointer.lstat().st_mode):
        with open_regular(root, pointer) as file:
            named = os.fsdecode(file.read(4096)).removeprefix("gitdir: ").strip("\0\r\n")
    return Path(os.path.realpath(pointer.parent / named.partition("\0")[0]))


def _strip_plan(root: Path, plan: Path, rescue: Rescue) -> None:
    """`git rebase --continue` would run its `exec` lines."""
    with open_regular(root, plan) as file:
        data = file.read(_LARGEST_BYTES)
    if (kept := _EXEC_LINE.sub(b"", data)) != data or len(data) == _LARGEST_BYTES:
        rescue.copy(plan)
        with replacing(root, plan, None) as file:
            file.write(kept)


def _strip(root: Path, config: Path, old: bytes, rescue: Rescue) -> None:
    if not stat.S_ISREG(mode := config.lstat().st_mode):
        return
    with open_regular(root, config) as file:
        data = file.read(_LARGEST_BYTES)
    added = what_it_runs(config, data) - what_it_runs(config, old)
    if not added and len(data) < _LARGEST_BYTES:
        return
    kept = []
    with suppress(GitError):
        kept = [entry for entry in settings_in(data) if entry not in added]
    rescue.copy(config)
    with replacing(root, config, stat.S_IMODE(mode)) as file:
        file.write(os.fsencode(settings_text(kept)))
