"""The folder that the agent works in, and the rules for every path into it."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, reduce
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from unicodedata import normalize

from autoagent.core.credentials import is_credentials_file
from autoagent.core.decoding import escape_name, to_system, unescape_name
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError, did_you_mean
from autoagent.core.prompts import render
from autoagent.core.services import Service
from autoagent.core.settings import Option, Settings
from autoagent.core.spelling import folded, ignores_case, on_disk, real_path
from autoagent.core.text import one_line
from autoagent.workspace.disk import BULKY_FOLDERS, Walk, open_regular, parent_of, replacing
from autoagent.workspace.git import Repository, repository_of
from autoagent.workspace.git_files import GitFiles, is_run_by_git
from autoagent.workspace.globs import glob_matcher, has_wildcards
from autoagent.workspace.hard_links import HardLinks
from autoagent.workspace.inputs import copy_input
from autoagent.workspace.own_git import OwnGit
from autoagent.workspace.own_paths import OwnPaths
from autoagent.workspace.secret_files import SecretFiles, is_secret_name
from autoagent.workspace.watchers import Watchers

MAX_READ_BYTES = 100_000_000
MAX_PATH_BYTES = 1024
_LOOK_SECONDS = 0.5
_GLOB_SECONDS = 5
_MAX_CREDENTIALS_BYTES = 1_000_000


class Workspace(Service):
    """Methods take paths as the model writes them, and fail with `CommandError`."""

    def __init__(self, settings: Settings, environment: Environment) -> None:
        self.root = Path(settings.workspace).resolve()
        self.original = self.root
        """The user's folder, if this is a copy of it. A path into that means the copy's file."""
        self.secrets = environment.secrets
        self.skill_folders = [Path(folder).resolve() for folder in settings.skills]
        self.skills_outside: list[Path] = []
        """The real places of the skills that were found outside the workspace."""
        self._protect = [self._pattern("protect", entry) for entry in settings.protect]
        # A new "Data.CSV" is protected by "*.csv" wherever programs would take one for the other.
        self._fold: Callable[[str], str] = folded if ignores_case(self.root) else str
        matches = glob_matcher(list(map(self._fold, self._protect)))
        self._matches_protected = lambda path: matches(self._fold(path))
        expendable = [self._pattern("allow_loss", entry) for entry in settings.allow_loss]
        self._matches_expendable = glob_matcher(expendable)
        self.watchers, self.own_git = Watchers(), OwnGit(self.root)
        self.own_paths, self.hard_links = OwnPaths(self.root), HardLinks(self.root)
        # The rest are found later, by the snapshots' walk or when they are asked for.
        found = [
            Path(entry.path)
            for entry in Walk(self.root, _LOOK_SECONDS)
            if entry.name == ".git" or is_secret_name(entry.name) or is_credentials_file(entry.name)
        ]
        self.secret_files = SecretFiles(self.root, self.secrets)
        self.secret_files.look_at(found)
        for path in (path for path in found if is_credentials_file(path.name)):
            with suppress(OSError), open_regular(self.root, path) as file:
                self.secrets.notice(file.read(_MAX_CREDENTIALS_BYTES))
        opened = (Path(path).expanduser().resolve() for path in settings.allow_write)
        self.git_files = GitFiles(self.root, [p for p in found if p.name == ".git"], opened)

    @cached_property
    def repository(self) -> Repository | None:
        return repository_of(self.root)

    def resolve(self, path: str) -> Path:
        """Where `path` leads, links followed. It need not exist."""
        written = self._join(path)
        target = Path(os.path.realpath(written))
        # `_join` has spelled what lies plainly inside.
        if target != written or not target.is_relative_to(self.root):
            target = on_disk(target)
        if not target.is_relative_to(self.root):
            raise CommandError(
                f'"{path}" leads outside the workspace. Use a relative path, such as "notes.md".'
            )
        self.secret_files.look_at([written])  # It may be a link to a file of any name.
        if self.secret_files.hides(target):
            raise CommandError(
                f'"{path}" holds the user\'s secrets: it cannot be read, changed or deleted.'
            )
        return target

    def resolve_for_writing(self, path: str) -> Path:
        """As `resolve`, and refuses what is protected, and git's hooks and settings."""
        target = self.resolve(path)
        self._refuse_guarded(path, target)
        return target

    def relative(self, path: str | Path) -> str:
        """The name that the model and the journal use for a path inside the workspace."""
        return escape_name((self.root / path).relative_to(self.root).as_posix())

    def before_losing(self, path: Path) -> None:
        """Call before a file's content is replaced or deleted. Refuses if undo could not help."""
        if self.root not in path.parents:
            return
        self.watchers.refuse_unsaved(path)
        if peer := self.watchers.files_of_peers.get(name := self.relative(path)):
            raise CommandError(
                f'"{name}" holds the work of {peer}, who works beside you. Write another file, or '
                "put the content in your answer."
            )
        if not self.may_lose(name):
            self.watchers.keep_for_undo(path)
        self.watchers.before_write(path)

    def may_lose(self, path: str) -> bool:
        """Whether `--allow-loss` names this workspace-relative path, or a folder above it."""
        return _is_named(path, self._matches_expendable)

    def is_protected(self, path: str) -> bool:
        """Whether `--protect` names this workspace-relative path, or a folder above it."""
        return bool(self._protect) and _is_named(path, self._matches_protected)

    def protected(self) -> list[Path]:
        """What `--protect` names and exists now, without what lies inside a protected folder."""
        found = {self.root / pattern for pattern in self._protect}
        if any(map(has_wildcards, self._protect)):
            entries = (Path(entry.path) for entry in Walk(self.root, _GLOB_SECONDS))
            found.update(path for path in entries if self.is_protected(self.relative(path)))
        return sorted(p for p in found if os.path.lexists(p) and found.isdisjoint(p.parents))

    def skill_folder_of(self, path: str) -> Path | None:
        """The skills' folder outside the workspace that holds this file, which may be read."""
        real = Path(os.path.realpath(self._join(path))) if self.skills_outside else self.root
        for skill in self.skills_outside:
            if real.is_relative_to(skill) and not real.is_relative_to(self.root):
                is_secret = is_secret_name(real.name) or is_credentials_file(real.name)
                if not (is_secret or ".git" in real.relative_to(skill).parts):
                    return skill.parent if real == skill else skill
        written = Path(os.path.normpath(self._join(path))) if self.skill_folders else self.root
        for folder in self.skill_folders:
            if folder in written.parents and self.root not in written.parents:
                # A skill's folder is often a link to where it was installed.
                skill = (folder / written.relative_to(folder).parts[0]).resolve()
                top, real = skill if (skill / "SKILL.md").is_file() else folder, written.resolve()
                if top in real.parents and not is_secret_name(real.name):
                    return top
        return None

    def listing(self, limit: int) -> list[str]:
        """Up to `limit` files, the shallowest first, without secrets or tools' own folders."""
        files = (
            self.relative(entry.path)
            for entry in Walk(self.root, _LOOK_SECONDS)
            if entry.name not in BULKY_FOLDERS
            and not is_secret_name(entry.name)
            and os.path.isfile(entry)
        )
        return list(islice(files, limit))

    def missing(self, path: str) -> CommandError:
        """The error for a file that is not there, naming the nearest one that is."""
        files = self.listing(2000)
        name = Path(path).name.casefold()
        namesakes = [file for file in files if Path(file).name.casefold() == name]
        hint = did_you_mean(path, namesakes, cutoff=0) or did_you_mean(path, files)
        return CommandError(f'No file "{path}" in the workspace.{hint}')

    def read_bytes(self, path: str, limit: int = MAX_READ_BYTES) -> bytes:
        skill = self.skill_folder_of(path)
        target = self._join(path).resolve() if skill else self.resolve(path)
        with _explained("read", path):
            if target.is_dir():
                raise CommandError(f'"{path}" is a folder. Use search_files to list it.')
            if not os.path.lexists(target):
                raise self.missing(path)
            with open_regular(skill or self.root, target) as file:
                if (size := os.fstat(file.fileno()).st_size) > limit:
                    raise CommandError(
                        f'"{path}" is {size:,} bytes, over the limit of {limit:,}. '
                        "Work on it with code."
                    )
                data = file.read(size)
        if b"PRIVATE KEY" in data or is_credentials_file(target.name):
            self.secrets.notice(data)  # One of its lines may be shown alone.
        return data

    def write_bytes(self, path: str, data: bytes, *, over: bytes | None = None) -> None:
        """`over` is the content that `data` was made from. A newer one is not replaced."""
        with self.writing(path, over) as file:
            file.write(data)

    @contextmanager
    def writing(self, path: str, over: bytes | None = None) -> Iterator[BinaryIO]:
        """Stream a file in. It appears whole when the block ends, or not at all."""
        target = self.resolve_for_writing(path)
        with _explained("write", path):
            if target.is_dir() or path.endswith("/"):
                raise CommandError(f'"{path}" is a folder. Name a file; its folders are made.')
            mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
            if mode is not None and not mode & stat.S_IWUSR:
                raise CommandError(f'"{path}" is read-only. Save your version under another name.')
            links = self.hard_links
            others = links.others(target, lambda p: self.resolve_for_writing(self.relative(p)))
            for each in (target, *others):
                self.before_losing(each)
            self._before_changing(target, *others)
            with (
                links.following(target, others),
                replacing(self.root, target, mode, over, keeps_writers=True) as file,
            ):
                yield file
            if is_secret_name(target.name):
                self.secret_files.note_own(target.stat())

    def delete(self, path: str) -> None:
        """Remove a file or an empty folder. Of a link, only the link goes."""
        target = self.resolve_for_deleting(path)
        with _explained("delete", path), parent_of(self.root, target) as folder:
            remove = os.rmdir if stat.S_ISDIR(target.lstat().st_mode) else os.unlink
            self.before_losing(target)
            self._before_changing(target)
            remove(target.name, dir_fd=folder)

    def resolve_for_deleting(self, path: str) -> Path:
        """As `resolve_for_writing`, but it must exist, and a final link is not followed."""
        written = self._join(path)
        if os.path.islink(written) and not is_secret_name(written.name):
            target = self.resolve(escape_name(str(written.parent))) / written.name
            self._refuse_guarded(path, target)
        else:
            target = self.resolve_for_writing(path)
        if target == self.root:
            raise CommandError("The workspace itself cannot be deleted. Name a file in it.")
        if not os.path.lexists(target):
            raise self.missing(path)
        return target

    def copy_in(self, source: Path) -> str:
        """Copy the user's file or folder in, and return its name here. Raises `UsageError`."""
        return self.relative(copy_input(source, self.root))

    def _before_changing(self, *paths: Path) -> None:
        self.own_git.before_changing(*paths)
        for path in paths:
            self.own_paths.note_command(path)

    def _join(self, path: str) -> Path:
        try:
            name = unescape_name(path)
            size = len(os.fsencode(name))
        except UnicodeEncodeError:
            raise CommandError(f"{path!a} is not a valid file name.") from None
        if size > MAX_PATH_BYTES or any(character in name for character in "\0\r\n"):
            raise CommandError(
                f'"{one_line(path, 60)}" is not a file name: a path is one line of at most '
                f"{MAX_PATH_BYTES:,} bytes."
            )
        joined = self.root / (os.path.expanduser(name) if name.startswith("~/") else name)
        if joined.is_relative_to(self.original):
            joined = self.root / joined.relative_to(self.original)
        if not joined.is_relative_to(self.root):
            return joined
        return reduce(self._entry, joined.relative_to(self.root).parts, self.root)

    def _entry(self, folder: Path, name: str) -> Path:
        """The entry that is shown as `name`. On disk it may hold a secret, or accents set apart."""
        placeholders = self.secrets.placeholders_in(name)
        if (name.isascii() and not placeholders) or os.path.lexists(folder / name):
            return on_disk(folder / name, folder)
        with suppress(OSError):
            for entry in sorted(os.listdir(folder)):
                if normalize("NFC", self.secrets.mask(entry)) == normalize("NFC", name):
                    return folder / entry
        if placeholders:
            raise CommandError(render("notices.placeholder", placeholder=placeholders[0]))
        return folder / name

    def _refuse_guarded(self, path: str, target: Path) -> None:
        for spelling in (target, Path(os.path.normpath(self._join(path)))):
            name = os.path.relpath(spelling, self.root)
            if is_run_by_git(name):
                raise CommandError(f'"{path}" is protected: git would run what it names.')
            spelling = self._as_guarded(spelling)
            if self.git_files.guards(spelling):
                raise CommandError(self.git_files.why_guarded(spelling, path))
            if self.is_protected(escape_name(name)):
                raise CommandError(
                    f'"{path}" cannot be changed or deleted: the user gave {Option("protect")} '
                    "for it. Do the job without changing it."
                )

    def _as_guarded(self, path: Path) -> Path:
        """Git would also find a file that is not there yet, if it were made in another case."""
        for guarded in self.git_files.guarded if self._fold is folded else ():
            if Path(folded(str(path))).is_relative_to(folded(str(guarded))):
                return guarded.joinpath(*path.parts[len(guarded.parts) :])
        return path

    def _pattern(self, option: str, entry: str) -> str:
        name = entry if os.path.lexists(self.root / entry) else to_system(entry)
        path = real_path(self.root / os.path.expanduser(name))
        if not entry.strip() or not path.is_relative_to(self.root):
            raise UsageError(Option(option), f' takes a path inside the workspace, not "{entry}".')
        return path.relative_to(self.root).as_posix()


def _is_named(path: str, matches: Callable[[str], bool]) -> bool:
    name = PurePosixPath(unescape_name(path))
    return any(matches(str(p)) for p in (name, *name.parents))


@contextmanager
def _explained(action: str, path: str) -> Iterator[None]:
    try:
        yield
    except NotADirectoryError as error:
        raise CommandError(f'Cannot {action} "{path}": part of that path is a file.') from error
    except OSError as error:
        raise CommandError(f'Cannot {action} "{path}": {error.strerror or error}.') from error
