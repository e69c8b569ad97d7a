"""How much it would hurt to lose a file, which decides its place in the storage budget."""

import re
from enum import IntEnum

# In a repository, a submodule's folder under .git, or a bare repository.
_IN_OBJECTS = re.compile(r"((?:.*/)?(?:\.git/modules/.+|[^/]*\.git))/objects(?:/(.*))?", re.S)
_OBJECT = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38,62}|pack/[\w-]+\.(?:pack|idx|promisor|mtimes)")
_DERIVED_FOLDERS = frozenset(
    {".venv", "venv", "site-packages", ".tox", ".nox", "node_modules", ".pnpm-store", ".yarn"}
    | {"vendor", "Pods", ".gradle", ".terraform", ".cache", ".next", ".nuxt", ".turbo"}
    | {"build", "_build", "dist", "target", "obj"}
)


class Rank(IntEnum):
    OWN = 0
    GIT_OBJECT = 1
    DERIVED = 2
    """Dependencies and build output, which can be fetched or made again."""


def rank_of(path: str) -> Rank:
    if not _DERIVED_FOLDERS.isdisjoint(path.partition(".git/")[0].split("/")[:-1]):
        return Rank.DERIVED
    return Rank.GIT_OBJECT if repository_of_objects(path) else Rank.OWN


def is_clutter(path: str) -> bool:
    """Whether it belongs at the end of a list for people."""
    return ".git" in path.split("/") or rank_of(path) is Rank.DERIVED


def repository_of_objects(path: str) -> str | None:
    """The git folder, if the path is its `objects` or lies in there."""
    found = _IN_OBJECTS.fullmatch(path) if "/objects" in path else None
    return found[1] if found else None


def is_git_object(path: str) -> bool:
    """A loose object or a pack. What else `objects` holds, git can make again."""
    found = _IN_OBJECTS.fullmatch(path) if "/objects/" in path else None
    return bool(found and _OBJECT.fullmatch(found[2] or ""))
