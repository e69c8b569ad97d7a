"""Copying the files that the user names into the workspace."""

import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from autoagent.core.errors import UsageError
from autoagent.core.settings import Option
from autoagent.workspace.disk import parent_of, replacing
from autoagent.workspace.secret_files import is_secret_name


def copy_input(source: Path, root: Path) -> Path:
    """Copy a file or folder to the top of the workspace; nothing there is ever replaced."""
    real = Path(os.path.realpath(source))
    name = Path(os.path.abspath(source)).name
    try:
        if not real.exists():
            raise UsageError(f"There is no file or folder {source} to copy into the workspace.")
        if not (real.is_file() or real.is_dir()):
            raise UsageError(f"{source} is not a regular file. Save its content to one first.")
        if real.is_file() and (is_secret_name(name) or is_secret_name(real.name)):
            raise UsageError(f"{source} is a file of secrets, which the agent may not be given.")
        if real.is_relative_to(root):
            return real
        pairs = [(path, root / name / path.relative_to(real)) for path in _tree(real, real, root)]
        # Every clash is found before the first copy is made.
        for path, copy in [pair for pair in pairs if _is_needed(*pair)]:
            _copy(path, copy, root)
    except OSError as error:
        raise UsageError(
            f"Cannot copy {error.filename or source} into the workspace: {error.strerror}."
        ) from error
    return root / name


def copies_of(sources: Iterable[str], root: Path) -> dict[str, Path]:
    """By its name in the workspace, each file that `copy_input` would put there."""
    found = {}
    for source in sources:
        real, name = Path(os.path.realpath(source)), Path(os.path.abspath(source)).name
        for path in () if real.is_relative_to(root) else _tree(real, real, root):
            if path.is_file() and not path.is_symlink():
                found[(name / path.relative_to(real)).as_posix()] = path
    return found


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FreshInputs:
    """A job's inputs, taken anew. What they replace is moved to `aside`, and can be put back."""

    def __init__(self, root: Path, aside: Path) -> None:
        self._root, self.aside = root, aside
        self.digests: dict[str, str] = {}
        self._added: list[str] = []
        self._moved: list[str] = []
        self._folders: list[Path] = []

    def take(self, sources: Collection[str], earlier: Mapping[str, str]) -> None:
        """`earlier` has the digests of those that were taken last time. Any not given now go."""
        try:
            copies = copies_of(sources, self._root)
            self.digests = {name: sha256_of(path) for name, path in copies.items()}
            for name in {*copies, *earlier}:
                path = self._root / name
                held = sha256_of(path) if path.is_file() and path.resolve() == path else None
                is_new = name in copies and held != self.digests[name]
                self._added += [name] if is_new else []
                self._folders += [each for each in path.parents if not os.path.lexists(each)]
                if held and (is_new or (name not in copies and held == earlier[name])):
                    (self.aside / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(path, self.aside / name)
                    self._moved.append(name)
        except OSError as error:
            raise UsageError(f"Cannot take {error.filename} afresh: {error.strerror}.") from error
        for source in sources:
            copy_input(Path(source), self._root)

    def put_back(self) -> None:
        for name in self._added:
            with suppress(OSError):
                if sha256_of(self._root / name) == self.digests[name]:
                    (self._root / name).unlink()
        for name in self._moved:
            with suppress(OSError):
                if not os.path.lexists(self._root / name):
                    shutil.move(self.aside / name, self._root / name)
        _remove_empty(self._folders)

    def settle(self, earlier: Mapping[str, str]) -> list[str]:
        """Drop the old copies that nobody had changed, and return the others' names."""
        for name in self._moved:
            with suppress(OSError):
                if name in self.digests and sha256_of(self.aside / name) == earlier.get(name):
                    (self.aside / name).unlink()
        kept = [name for name in self._moved if (self.aside / name).exists()]
        _remove_empty([self.aside, *self.aside.rglob("*")])
        return sorted(kept)


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()


def _tree(path: Path, top: Path, root: Path) -> Iterator[Path]:
    if path.is_symlink():
        if Path(os.path.realpath(path)).is_relative_to(top) and not is_secret_name(path.name):
            yield path
    elif path.is_dir():
        if path != root:
            yield path
            for child in sorted(path.iterdir()):
                yield from _tree(child, top, root)
    elif path.is_file() and not is_secret_name(path.name):
        yield path


def _link_text(link: Path) -> str:
    """Relative, so that the copy points into the copy."""
    return os.path.relpath(os.path.realpath(link), link.parent)


def _is_needed(path: Path, copy: Path) -> bool:
    if not os.path.lexists(copy):
        return True
    if path.is_symlink() or copy.is_symlink():
        is_same = path.is_symlink() and copy.is_symlink() and _link_text(path) == _link_text(copy)
    else:
        is_same = copy.is_dir() if path.is_dir() else filecmp.cmp(path, copy, shallow=False)
    if not is_same:
        raise UsageError(
            f"The workspace already holds a different {copy}, so {path} was not copied. "
            "Remove or rename one of them, or choose another workspace with ",
            Option("workspace"),
        )
    return False


def _copy(path: Path, copy: Path, root: Path) -> None:
    if path.is_symlink():
        with parent_of(root, copy) as folder:
            os.symlink(_link_text(path), copy.name, dir_fd=folder)
    elif path.is_dir():
        with parent_of(root, copy) as folder:
            os.mkdir(copy.name, dir_fd=folder)
    else:
        mode = path.stat().st_mode & 0o777 | stat.S_IWUSR
        with path.open("rb") as original, replacing(root, copy, mode) as file:
            shutil.copyfileobj(original, file)
