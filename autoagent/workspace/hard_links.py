"""Keeping a file's names together through an edit.

Such a file is replaced, never written into, and its other names are then linked to the new one.
So a kill leaves each name whole, and nothing can reach a name outside the workspace.
"""

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.core.errors import CommandError
from autoagent.core.text import listed
from autoagent.workspace.disk import BULKY_FOLDERS, draft_name, parent_of

# Installers link these to a store, which all of the user's projects share.
_INSTALLED = BULKY_FOLDERS | {"site-packages", ".pnpm-store"}
_NAMES_TOLD = 5


class HardLinks:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: dict[int, tuple[int, list[Path]]] = {}
        """By inode, its count of links and those that the last walk found."""
        self._made: set[int] = set()
        self._news: dict[str, str] = {}

    def others(self, path: Path, vet: Callable[[Path], object]) -> list[Path]:
        """Its other names, if all are in the workspace and `vet` refuses none of them."""
        found = _look(self._root, path)
        if not found or found.st_nlink == 1 or is_installed(os.path.relpath(path, self._root)):
            return []
        if not self._is_known(path, found):
            self._names = _walk(self._root)
        names = self._names.get(found.st_ino, (0, []))[1]
        others = [name for name in names if name != path]
        with suppress(CommandError):
            for other in others:
                vet(other)
            return others if len(others) == found.st_nlink - 1 else []
        return []

    def has_made(self, found: os.stat_result) -> bool:
        """Such a file never had a name outside, whatever was renamed during a walk."""
        return found.st_ino in self._made

    @contextmanager
    def following(self, path: Path, others: Sequence[Path]) -> Iterator[None]:
        """Replace the file inside the block. The `others` then name the new one too."""
        old = _look(self._root, path)
        yield
        if not old or old.st_nlink == 1:
            return
        joined = [other for other in others if _relink(self._root, path, other, old)]
        if joined and (new := _look(self._root, path)):
            self._made.add(new.st_ino)
            self._names[new.st_ino] = new.st_nlink, [path, *joined]
        name, *rest = (escape_name(os.path.relpath(p, self._root)) for p in (path, *joined))
        self._news[name] = (
            f"{name} is a hard link, so the change is also in {listed(rest, _NAMES_TOLD)}."
            if len(joined) == old.st_nlink - 1
            else split_notice([name])
        )

    def take_news(self) -> list[str]:
        news, self._news = list(self._news.values()), {}
        more = len(news[_NAMES_TOLD:])
        return news[:_NAMES_TOLD] + ([f"{more:,} more hard links were changed."] if more else [])

    def _is_known(self, path: Path, found: os.stat_result) -> bool:
        links, names = self._names.get(found.st_ino, (0, []))
        now = (_look(self._root, name) for name in names)
        is_as_found = all(each and os.path.samestat(each, found) for each in now)
        return links == found.st_nlink and path in names and is_as_found


def split_notice(names: Sequence[str]) -> str:
    return (
        f"Split from hard links that may not be changed from here: {listed(names, _NAMES_TOLD)}. "
        "The other names keep the old content."
    )


def is_installed(name: str) -> bool:
    return not _INSTALLED.isdisjoint(name.split("/"))


def join(root: Path, source: Path, path: Path, is_alike: Callable[[Path], bool]) -> bool:
    """Make `path` another name of `source`, if both are alike. Returns whether they are one."""
    one, other = _look(root, source), _look(root, path)
    if not (one and other):
        return False
    if os.path.samestat(one, other):
        return True
    return is_alike(source) and is_alike(path) and _relink(root, source, path, other)


def _relink(root: Path, source: Path, path: Path, old: os.stat_result) -> bool:
    """In one move, and only if `path` is still `old`: the user may have saved it."""
    draft = draft_name()
    with suppress(OSError), parent_of(root, source) as here, parent_of(root, path) as there:
        os.link(source.name, draft, src_dir_fd=here, dst_dir_fd=there, follow_symlinks=False)
        try:
            now = os.lstat(path.name, dir_fd=there)
            if os.path.samestat(now, old) and now.st_mtime_ns == old.st_mtime_ns:
                os.replace(draft, path.name, src_dir_fd=there, dst_dir_fd=there)
                return True
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=there)
    return False


def _look(root: Path, path: Path) -> os.stat_result | None:
    """Only a regular file, and not by way of a link."""
    with suppress(OSError, ValueError), parent_of(root, path) as folder:
        found = os.lstat(path.name, dir_fd=folder)
        return found if stat.S_ISREG(found.st_mode) else None
    return None


def _walk(root: Path) -> dict[int, tuple[int, list[Path]]]:
    names: dict[int, tuple[int, list[Path]]] = {}
    for top, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in _INSTALLED]
        for name in files:
            with suppress(OSError):
                if (found := os.lstat(f"{top}/{name}")).st_nlink > 1:
                    names.setdefault(found.st_ino, (found.st_nlink, []))[1].append(Path(top, name))
    return names
