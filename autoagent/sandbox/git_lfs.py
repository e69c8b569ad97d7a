"""Carrying the contents that Git LFS stored in a mirror to the user's repository."""

import hashlib
import re
from pathlib import Path

from autoagent.workspace.disk import open_regular, replacing
from autoagent.workspace.git import GitError, Repository, ask_git

_OBJECT = re.compile(r"(..)/(..)/\1\2[0-9a-f]{60}")
_PART_BYTES = 1 << 20


def storage_of(repository: Repository) -> Path:
    """Relative to the git folder, unless the user named an absolute path."""
    return Path(ask_git(repository.top, "config", "lfs.storage").rstrip("\n") or "lfs")


def carry_over(mirror: Path, repository: Repository) -> None:
    """A commit holds only pointers, and the mirror does not outlast the run."""
    storage = storage_of(repository)
    if storage.is_absolute() or ".." in storage.parts:
        return  # Code's git wrote there itself, or failed.
    objects = storage / "objects"
    for source in (mirror / objects).glob("*/*/*"):
        name = source.relative_to(mirror / objects)
        target = repository.common_dir / objects / name
        if _OBJECT.fullmatch(name.as_posix()) and not target.exists():
            # The user's own folder may be a link to a larger disk.
            (repository.common_dir / objects).mkdir(parents=True, exist_ok=True)
            with (
                open_regular(mirror, source) as old,
                replacing(repository.common_dir / objects, target, None) as new,
            ):
                digest = hashlib.sha256()
                while part := old.read(_PART_BYTES):
                    digest.update(part)
                    new.write(part)
                if digest.hexdigest() != source.name:
                    raise GitError(f"Git LFS's object {source.name} is damaged.")
