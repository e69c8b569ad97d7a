"""Deciding what code may read and write."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from autoagent.core.relocation import Relocation
from autoagent.sandbox import interpreter, limits
from autoagent.sandbox.grants import Grants
from autoagent.sandbox.view import MACOS_DATA, Access, View, system_paths
from autoagent.workspace.disk import Walk, open_regular
from autoagent.workspace.git import Repository, ask_git
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name

_LOOK_SECONDS = 5
_LARGEST_SECRET_FILE_BYTES = 1_000_000
_REGISTRY_LOGINS = (".cargo/credentials", ".cargo/credentials.toml")
Stamps = dict[Path, tuple[bool, object]]
"""For each guarded path: whether an edit counts too, and its stamp."""


def system_view(user_home: Path) -> View:
    view = View()
    view.set(Access.NONE, [user_home] if user_home != Path("/") else [])
    view.set(Access.READ, [*system_paths(), *interpreter.installation()])
    view.set(Access.NONE, map(Path, MACOS_DATA) if sys.platform == "darwin" else [])
    return view


def workspace_view(workspace: Workspace, grants: Grants, dotenv: Path | None, copies: Path) -> View:
    """Make it while no code runs, which could turn any of these paths into a link."""
    root, repository = workspace.root, workspace.repository
    view = system_view(grants.user_home)
    readable = [*grants.reads, *grants.needed, *workspace.skills_outside]
    if environment := interpreter.project_environment(root):
        readable += interpreter.base_of(environment)
    if repository:
        readable += [repository.top]
    view.set(Access.READ, [path for path in readable if not path.is_relative_to(root)])
    view.set(Access.WRITE, [*grants.writes, root])
    if repository and repository.lies_outside:
        view.set(Access.READ, [repository.common_dir])
    guarded = [*workspace.git_files.guarded, *workspace.protected()[: limits.PROTECTED_MOUNTS]]
    view.set(Access.READ, [path for path in guarded if path.resolve() == path])
    view.absent = [path for path in workspace.git_files.guarded if not os.path.lexists(path)]

    tops = [*grants.reads, *grants.writes, *workspace.skill_folders, *workspace.skills_outside]
    secrets = [path for top in tops for path in top.glob(".env*") if is_secret_name(path.name)]
    secrets += [grants.user_home / name for name in _REGISTRY_LOGINS]
    secrets += filter(None, [dotenv, *workspace.secret_files.paths()])
    if repository and repository.top != root:
        entries = Walk(repository.top, _LOOK_SECONDS)
        found = (Path(entry.path) for entry in entries if is_secret_name(entry.name))
        secrets += [path for path in found if root not in path.parents]
    secrets = [path.resolve() for path in secrets if os.path.isfile(path)]
    view.set(Access.NONE, secrets)
    if repository:
        _show_as_tracked(view, repository, secrets, copies)
    return view


def close_original(view: View, relocation: Relocation) -> None:
    """In a copy, a stray path must fail loudly, and not run the user's version of the code."""
    original = relocation.original
    if relocation.at_own_path:
        view.relocation = relocation
        view.rules = {
            path: access
            for path, access in view.rules.items()
            if access is Access.READ or not path.is_relative_to(original)
        }
        view.rules.pop(original, None)
    else:
        # Landlock cannot hide a folder inside one that code may write.
        is_writable = view.access(original) is Access.WRITE
        view.set(Access.READ if is_writable else Access.NONE, [original])
        view.set(Access.READ, [relocation.borrowed])


def unguarded_files(
    workspace: Workspace, large: Iterable[Path], linked: Iterable[Path]
) -> list[Path]:
    """With no guard, what must be read-only: files that undo lacks, and hard links.

    Where they are many, the folders that hold them stand in for them.
    """
    paths = {p for p in (*large, *linked) if not workspace.may_lose(workspace.relative(p))}
    while len(paths) > limits.PROTECTED_MOUNTS:
        deepest = max(len(path.parts) for path in paths)
        paths = {path.parent if len(path.parts) == deepest else path for path in paths}
    return sorted(paths)


def hard_links(root: Path) -> list[Path]:
    """The files with a name outside the workspace. Git never writes to its own."""
    names: dict[tuple[int, int], list[Path]] = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in files:
            with suppress(OSError):
                if (found := os.lstat(f"{folder}/{name}")).st_nlink > 1:
                    names.setdefault((found.st_ino, found.st_nlink), []).append(Path(folder, name))
    return [path for (_, links), paths in names.items() if len(paths) < links for path in paths]


def _show_as_tracked(
    view: View, repository: Repository, secrets: Iterable[Path], copies: Path
) -> None:
    """Git gives code a tracked file's content anyway, and fails if the file itself is hidden.

    So code sees that content, and never what the user has written there since.
    """
    top = repository.top
    names = [str(path.relative_to(top)) for path in secrets if top in path.parents]
    if not names:
        return
    listed = ask_git(top, "--literal-pathspecs", "ls-files", "-sz", "--", *names)
    for row in filter(None, listed.split("\0")):
        details, _, name = row.partition("\t")
        mode, digest, _ = details.split()
        tracked = os.fsencode(ask_git(top, "cat-file", "blob", digest))
        with suppress(OSError), open_regular(top, top / name) as file:
            if file.read(_LARGEST_SECRET_FILE_BYTES).splitlines() == tracked.splitlines():
                view.set(Access.READ, [top / name])
                continue
        view.stand_ins[top / name] = copy = copies / f"{digest}-{mode}"
        copy.write_bytes(tracked)
        copy.chmod(int(mode, 8) & 0o755)


def guard_stamps(view: View, root: Path) -> Stamps:
    """What tells that a mount has lost its hold: the file under it was replaced from outside."""
    stamps: Stamps = {}
    for path, access in view.rules.items():
        if path.is_relative_to(root) or access is Access.NONE or is_secret_name(path.name):
            edits = access is Access.READ and is_secret_name(path.name)
            stamps[path] = (edits, stamp(path, edits=edits))
    return stamps


def replaced(stamps: Stamps) -> list[Path]:
    return [path for path, (edits, old) in stamps.items() if stamp(path, edits=edits) != old]


def stamp(path: Path, *, edits: bool) -> object:
    with suppress(OSError):
        status = path.lstat()
        return (status.st_ino, status.st_mtime_ns, status.st_size) if edits else status.st_ino
    return None
