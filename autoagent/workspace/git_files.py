"""Which files the user's git would later run or obey, outside any sandbox."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from pathlib import Path, PurePath

from autoagent.core.settings import Option
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.git import GitError, ask_git, git

SETTINGS = ("config", "config.worktree")
# Of the rest, very many name a program, or another file of settings.
_HARMLESS_KEY = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf|eol|safecrlf|quotepath|sparsecheckout(cone)?|compression|whitespace)"
    r"|remote\..+\.(url|pushurl|fetch|push|tagopt|mirror|promisor|partialclonefilter|prune)"
    r"|submodule\.(active|recurse|.+\.(url|active|branch))|init\.defaultbranch|lfs\.[a-z]*version"
    r"|(commit|tag)\.gpgsign|merge\.(ff|conflictstyle)|receive\.denycurrentbranch|fetch\.prune"
    r"|(user|branch|extensions|pull|push|rebase|advice|color|index|pack|safe|status)\..+"
    r"|gc\.auto|maintenance\.auto|rerere\.enabled|diff\.renames",
    re.S,
)
_NAMES_PROGRAM = re.compile(
    r"core\.(fsmonitor|editor|pager|sshcommand|askpass)|sequence\.editor|diff\.external"
    r"|(filter|diff|merge|hook|credential|gpg)\.(.+\.)?"
    r"(clean|smudge|process|textconv|command|driver|helper|program)",
    re.S,
)
_INCLUDE = re.compile(r"include(if\..+)?\.path", re.S)
_HOOK_NAME = re.compile(r"(pre|post|p4|push|proc|reference|sendemail)-.+|.+-msg|update")
_SCRIPT = re.compile(r"\b(?:sh|bash|python[\d.]*|node|ruby|perl) +\"?(?:\$\w+/)?([\w./-]+\.\w+)")
_WORD = re.compile(r"[\w.@+/-]+")
# Programs that a hook hands over to, and the files in which they find what to run.
_HOOK_RUNNERS = {
    "pre_commit": (".pre-commit-config.yaml",),
    "lefthook": tuple(f"{d}lefthook{s}.yml" for d in ("", ".") for s in ("", "-local")),
}
_LARGEST_HOOK_BYTES = 100_000
_MOST_REPOSITORIES = 50


class Part(Enum):
    """Of a `.git` folder."""

    POINTER = auto()
    """The folder itself, or a file that says where it is."""
    SETTINGS = auto()
    HOOKS = auto()
    HOOK = auto()
    INNER_REPOSITORIES = auto()


_PARTS = dict.fromkeys(SETTINGS, Part.SETTINGS) | {"commondir": Part.POINTER, "hooks": Part.HOOKS}


def part_of_git(path: str | PurePath) -> Part | None:
    """`None` for the parts from which git runs nothing, and outside any `.git`."""
    parts = str(path).lower().split("/")
    if ".git" not in parts:
        return None
    inner = parts[len(parts) - parts[::-1].index(".git") :]
    if not inner:
        return Part.POINTER
    # A branch may have any name, and so may a submodule.
    if {"refs", "logs"} & {*inner[:1], *inner[2:-1]}:
        return None
    if inner[-2:-1] == ["hooks"] and (inner[0] != "modules" or _HOOK_NAME.fullmatch(inner[-1])):
        return None if ".sample" in inner[-1] else Part.HOOK
    is_inner = inner[0] in ("modules", "worktrees") and len(inner) <= 2
    return Part.INNER_REPOSITORIES if is_inner else _PARTS.get(inner[-1])


def is_run_by_git(path: str) -> bool:
    return part_of_git(path) not in (None, Part.INNER_REPOSITORIES)


def is_vetted(root: Path, path: Path) -> bool:
    """Whether the guard decides what code may write there, in a repository of the user's."""
    is_part = part_of_git(path) in (Part.SETTINGS, Part.HOOKS, Part.HOOK)
    return is_part and "objects" not in path.relative_to(root).parts


def settings_in(data: bytes) -> list[tuple[str, str]]:
    """The keys and values of a config file. Raises `GitError`."""
    rows = git(Path("/"), "config", "--file", "-", "--no-includes", "-z", "--list", feed=data)
    pairs = (row.partition("\n") for row in rows.split("\0") if row)
    return [(key, value if has_value else "true") for key, has_value, value in pairs]


def settings_text(settings: Iterable[tuple[str, str]]) -> str:
    """A config file with these keys and values."""
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, dot, name = rest.rpartition(".")
        heading = f"{section} {_quoted(subsection)}" if dot else section
        lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def what_it_runs(path: Path, data: bytes) -> set[tuple[str, str]]:
    """The entries of a config file that could make git run a program."""
    try:
        found = settings_in(data) if data else []
    except GitError:
        return {("it cannot be read", "")}
    # A submodule's says where its files are. Inside a `.git`, a checkout could write hooks.
    is_submodule = "modules" in path.parts
    return {
        (key, value)
        for key, value in found
        if not _HARMLESS_KEY.fullmatch(key)
        and not (key == "core.worktree" and is_submodule and _leads_out_of_git(path, value))
    }


def _leads_out_of_git(config: Path, folder: str) -> bool:
    return ".git" not in os.path.realpath(config.parent / folder).lower().split("/")


class GitFiles:
    """What git runs or obeys in the repositories that the workspace began with."""

    def __init__(self, root: Path, git_folders: Sequence[Path], allowed: Iterable[Path]) -> None:
        """`allowed` are the paths that the user has opened with `--allow-write`."""
        self._root, self._git_folders = root, git_folders
        self._allowed = [path for path in allowed if root in path.parents]
        self._users = set(filter(None, map(_identity, git_folders)))
        self.users_inodes = [inode for _, inode in self._users]
        """Of their `.git` folders. A device's number may change with a restart."""

    def is_in_users(self, path: Path) -> bool:
        """Whether it is in a `.git` that was there at the start, even if that has been moved."""
        return any(p.name == ".git" and _identity(p) in self._users for p in (path, *path.parents))

    @cached_property
    def guarded(self) -> list[Path]:
        """Files and folders that may not change, or come into being."""
        tops = {self._root, *(f.parent for f in self._git_folders[:_MOST_REPOSITORIES])}
        found = set(_in_git_folder(self._root / ".git")) if self._is_repository else set()
        for path in (path for top in tops for path in _named_by_settings(top)):
            spellings = (Path(os.path.normpath(path)), Path(os.path.realpath(path)))
            found.update(p for p in spellings if BULKY_FOLDERS.isdisjoint(self._inside(p)))
        inside = {p for p in found if self._inside(p) and not self._is_allowed(p)}
        return sorted(path for path in inside if inside.isdisjoint(path.parents))

    def inner_settings(self) -> list[Path]:
        """Of submodules and worktrees. Git rewrites these, so where it can, the guard vets them."""
        found, pending = [], [self._root / ".git"] if self._is_repository else []
        for folder in pending:
            is_named_on = folder.name != ".git" and not (folder / "HEAD").exists()  # As in a/b.
            inner = ("*",) if is_named_on else ("worktrees/*", "modules/*")
            pending += [p for glob in inner for p in folder.glob(glob) if not p.is_symlink()]
            found += [] if is_named_on else _in_git_folder(folder)
        return found

    def guards(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.guarded))

    def why_guarded(self, path: Path, name: str) -> str:
        guarded = next(filter(path.is_relative_to, self.guarded))
        cure = (
            "For one command, use git -c KEY=VALUE."
            if ".git" in self._inside(path)
            else f"If the job needs that, they can add {Option('allow_write', str(guarded))}. "
            "If git was to update it, it now looks changed: leave it out of your commits."
        )
        return f'"{name}" is protected: the user\'s own git would run what it names. {cure}'

    @property
    def _is_repository(self) -> bool:
        return self._root / ".git" in self._git_folders

    def _inside(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self._root).parts if self._root in path.parents else ()

    def _is_allowed(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._allowed))


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_dev, status.st_ino
    return None


def _in_git_folder(folder: Path) -> list[Path]:
    """A `.git` that is a file names the repository."""
    if not folder.is_dir() or folder.is_symlink():
        return [folder]
    return [folder / name for name in ("hooks", "commondir", *SETTINGS)]


def _named_by_settings(folder: Path) -> Iterator[Path]:
    """The files outside `.git` that git, when it is run in that folder, is told to run or read."""
    top = next((f for f in (folder, *folder.parents) if os.path.lexists(f / ".git")), folder)
    rows = ask_git(top, "config", "-z", "--list", "--show-origin").split("\0")
    hooks = top / ".git" / "hooks"
    if (top / ".git").is_file():
        hooks = top / ask_git(top, "rev-parse", "--git-common-dir").strip() / "hooks"
    for origin, row in zip(rows[::2], rows[1::2], strict=False):
        if not origin.startswith("file:"):
            continue
        key, _, value = row.partition("\n")
        yield (file := top / origin.removeprefix("file:"))
        if _INCLUDE.fullmatch(key):
            yield file.parent / os.path.expanduser(value)
        elif key == "core.hookspath":
            hooks = top / os.path.expanduser(value)
        elif _NAMES_PROGRAM.fullmatch(key):
            yield from _files_named(top, value)
    # Husky's hooks are in `.husky/_`, and run the scripts beside that folder.
    for hook_folder in (hooks, *([hooks.parent] if hooks.name == "_" else [])):
        yield hook_folder
        for hook in hook_folder.glob("*"):
            if hook.suffix != ".sample" and os.path.isfile(hook):
                yield hook
                yield from _named_by_hook(top, hook, is_stub=hook_folder.name == "_")


def _named_by_hook(top: Path, hook: Path, *, is_stub: bool) -> Iterator[Path]:
    """Its shell scripts. A hook may also run the project's tests, but those may change."""
    with suppress(OSError), hook.open("rb") as file:
        text = "" if is_stub else os.fsdecode(file.read(_LARGEST_HOOK_BYTES))
        code = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("#"))
        for path in _files_named(top, code):
            if path.suffix in (".sh", ".bash") or (not path.suffix and os.access(path, os.X_OK)):
                yield path
        # These need not be there yet.
        yield from (top / w for w in _WORD.findall(code) if w.endswith(".sh") and w[0] != "/")
        yield from (top / name for name in _SCRIPT.findall(code))
        yield from (top / n for word, names in _HOOK_RUNNERS.items() if word in code for n in names)


def _files_named(top: Path, command_line: str) -> Iterator[Path]:
    # A bare word is a program on the PATH, or an argument such as "clean".
    for word in (word for word in set(_WORD.findall(command_line)) if {"/", "."} & set(word)):
        # It may follow a variable that holds the top folder, as in "$root/lint.sh".
        for name in (word, word.partition("/")[2]):
            if name and os.path.isfile(top / name):
                yield top / name
