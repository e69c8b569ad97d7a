"""Copying a folder, so that the paths in the copy lead to the copy."""

import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

from autoagent.core.relocation import repointed
from autoagent.sandbox.process import Checkpoint
from autoagent.workspace.disk import BULKY_FOLDERS, Walk, open_regular, replacing
from autoagent.workspace.hard_links import is_installed, join
from autoagent.workspace.secret_files import is_secret_name

_CLONE = "-c" if sys.platform == "darwin" else "--reflink=auto"
_NAMES_AT_ONCE = 200
# The user goes on working meanwhile. What they cannot read, code could not read either.
_HARMLESS = re.compile(
    rb"Permission denied|No such file|not permitted|replaced while being copied|is a socket"
)
# The files in which installers write the project's own path.
_HOLDS_PATH = re.compile(
    r"/(?:site-packages/(?:[^/]+\.(?:pth|egg-link)|_[^/]*editable[^/]*\.py|[^/]+/direct_url\.json)"
    r"|node_modules/(?:\.bin/[^/]+|\.modules\.yaml|\.pnpm-workspace-state[^/]*)"
    r"|pyvenv\.cfg|\.git/config)$"
)
_SCRIPTS = (".py", ".sh", ".js", ".R", ".toml", ".ini", ".cfg", ".yaml", ".yml", ".json")
_LOOK_SECONDS = 1
_LARGEST_SCRIPT_BYTES = 1_000_000
_PATH = {"PATH": f"{os.defpath}:/run/current-system/sw/bin", "LC_ALL": "C"}
# Code may have left folders that are closed or nested very deep; these tools cope.
_REMOVE = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'


@dataclass
class Survey:
    """What a copy of a folder would take, and what in it needs care."""

    top: Path
    skipped: Collection[Path]
    size: int = 0
    entries: int = 0
    links: list[Path] = field(default_factory=list)
    secrets: list[Path] = field(default_factory=list)
    with_paths: list[Path] = field(default_factory=list)
    git_pointers: list[Path] = field(default_factory=list)
    hard_links: dict[tuple[int, int], list[Path]] = field(default_factory=dict)
    """By device and inode."""

    def scripts(self) -> Iterator[str]:
        """The texts of the user's own scripts and settings, as far as a moment allows."""
        for entry in Walk(self.top, _LOOK_SECONDS):
            if entry.name.endswith(_SCRIPTS) or "." not in entry.name:
                with suppress(OSError), open_regular(self.top, Path(entry.path)) as file:
                    yield os.fsdecode(file.read(_LARGEST_SCRIPT_BYTES))


def survey(top: Path, skipped: Collection[Path], checkpoint: Checkpoint) -> Survey:
    found, folders, names = Survey(top, skipped), [str(top)], set(map(str, skipped))
    while folders:
        checkpoint()
        folder = folders.pop()
        has_scripts = folder.endswith("/bin") and os.path.exists(f"{folder}/../pyvenv.cfg")
        for entry, info in _entries(folder):
            if entry.path in names:
                continue
            found.size += info.st_blocks * 512
            found.entries += 1
            is_linked = stat.S_ISREG(info.st_mode) and info.st_nlink > 1
            if is_linked and not is_installed(entry.path.removeprefix(str(top))):
                found.hard_links.setdefault((info.st_dev, info.st_ino), []).append(Path(entry.path))
            if stat.S_ISDIR(info.st_mode):
                folders.append(entry.path)
            elif stat.S_ISLNK(info.st_mode):
                found.links.append(Path(entry.path))
            elif entry.name == ".git":
                found.git_pointers.append(Path(entry.path))
            elif is_secret_name(entry.name):
                if BULKY_FOLDERS.isdisjoint(Path(folder).relative_to(top).parts):
                    found.secrets.append(Path(entry.path))
            elif has_scripts or _HOLDS_PATH.search(entry.path):
                found.with_paths += (
                    [Path(entry.path)] if info.st_size < _LARGEST_SCRIPT_BYTES else []
                )
    return found


def _entries(folder: str) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                yield entry, entry.stat(follow_symlinks=False)


def copy_tree(found: Survey, target: Path, blank: Collection[Path], checkpoint: Checkpoint) -> None:
    """The `blank` files are copied without their content. Raises `OSError`."""
    left_out = {*found.skipped, *blank}
    above = {folder for path in left_out for folder in path.parents}

    def copy(folder: Path, into: Path) -> None:
        into.mkdir(exist_ok=True)
        paths = [Path(entry.path) for entry, _ in _entries(str(folder))]
        entered = {path for path in paths if path in above and not path.is_symlink()}
        whole = [path for path in paths if path not in left_out and path not in entered]
        for start in range(0, len(whole), _NAMES_AT_ONCE):
            _cp(whole[start : start + _NAMES_AT_ONCE], into, checkpoint)
        for path in paths:
            if path in entered:
                copy(path, into / path.name)
            elif path in blank:
                (into / path.name).touch(0o600)
        with suppress(FileNotFoundError):
            shutil.copymode(folder, into)

    copy(found.top, target)
    # One `cp` keeps a file's names together, but it may have taken several.
    for family in (names for names in found.hard_links.values() if left_out.isdisjoint(names)):
        first, *others = (target / name.relative_to(found.top) for name in family)
        for other in others:
            join(target, first, other, lambda _: True)
    for link in found.links:
        with suppress(OSError):
            _relink(link, found.top, target)


def _cp(paths: list[Path], into: Path, checkpoint: Checkpoint, *, clone: bool = True) -> None:
    argv = ["cp", "-a", *([_CLONE] if clone else []), "--", *map(str, paths), str(into)]
    with TemporaryFile() as errors:
        with subprocess.Popen(argv, stderr=errors, env=_PATH) as process:
            try:
                while process.returncode is None:
                    checkpoint()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.05)
            finally:
                process.kill()
        errors.seek(0)
        faults = [line for line in errors if not _HARMLESS.search(line)]
    if clone and any(b"clonefile" in line for line in faults):  # A Mac, from another disk.
        for path in paths:
            remove_tree(into / path.name)
        _cp(paths, into, checkpoint, clone=False)
    elif faults or process.returncode < 0:
        raise OSError(0, os.fsdecode(faults[0]).strip() if faults else "cp was killed")


def _relink(link: Path, top: Path, target: Path) -> None:
    """One that leads into the folder becomes relative, and one that leads out absolute."""
    made = target / link.relative_to(top)
    text = made.readlink()
    leads_to = Path(os.path.normpath(link.parent / text))
    if text.is_absolute():
        leads_to = Path(os.path.realpath(leads_to.parent), leads_to.name)
    if (is_inside := leads_to.is_relative_to(top)) == text.is_absolute():
        made.unlink()
        made.symlink_to(os.path.relpath(leads_to, link.parent) if is_inside else leads_to)


def repoint(path: Path, root: Path, old: Path, new: Path) -> None:
    """Have a script or a setting beneath `root` name another folder."""
    with suppress(OSError):
        with open_regular(root, path) as file:
            data, mode = file.read(), stat.S_IMODE(os.fstat(file.fileno()).st_mode)
        if b"\0" not in data and (changed := repointed(data, old, new)) != data:
            if " " in str(new):  # A script's first line would end at the space.
                start = rb"\A#!(" + re.escape(os.fsencode(new)) + rb"\S*)"
                changed = re.sub(start, rb'#!/usr/bin/env -S "\1"', changed)
            with replacing(root, path, mode) as file:
                file.write(changed)


def remove_tree(folder: Path, *, wait: bool = True) -> None:
    quiet = subprocess.DEVNULL
    argv = ["/bin/sh", "-c", _REMOVE if wait else f"({_REMOVE}) &", str(folder)]
    subprocess.run(
        argv, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", env=_PATH, start_new_session=True
    )
