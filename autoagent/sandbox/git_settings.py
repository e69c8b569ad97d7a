"""The settings that make code's git commit what the user's own git would, or fail.

A filter that cannot run must stop the commit. In a mirror, that includes any filter but LFS that
keeps its content in `.git`.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from autoagent.core.relocation import Relocation
from autoagent.workspace.disk import open_regular
from autoagent.workspace.git import Repository, ask_git
from autoagent.workspace.git_files import settings_text

_DEFAULTS = {"user.name": "autoagent", "user.email": "autoagent@localhost"}
# What decides a commit's content and author. Nothing that signs, fetches or logs in.
_COPIED = re.compile(
    r"(?:user|author|committer)\.(?:name|email)|init\.defaultbranch|i18n\.commitencoding"
    r"|core\.(?:autocrlf|eol|safecrlf|checkroundtripencoding|filemode|symlinks|precomposeunicode)"
    r"|merge\.renormalize|lfs\.(?:storage|extension\..+)"
)
_FILTER = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
_CONDITIONAL = re.compile(r"includeif\.(.+)\.path")
_MAY_SET_FILTERS = re.compile(r"^\s*\[(?:filter|include)", re.M | re.I)
# The setting, and the name of its file in the user's ~/.config/git.
_LISTS = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}
_SYSTEM_ATTRIBUTES = Path("/etc/gitattributes")
_MOST_INNER_REPOSITORIES = 200
_LARGEST_FILE_BYTES = 1_000_000
_FAILED = (
    "Git stopped, as the user's filter {name} failed, and files would be wrong without it. If the "
    "sandbox hides its program or its store, the user can pass --allow-read or --allow-write with "
    "that folder. Otherwise leave the commit to the user."
)
# A pipeline's early stage may fail honestly, as grep does with no match. It may not be missing
# (126 or 127), nor miss its script, which an interpreter reports only in words.
_STAGES = """
set -- "$?" "${PIPESTATUS[@]}"; case " $* " in *" 12"[67]" "*) exit 127; esac; exit "$1"
"""
_PIPELINE = """exec 3>&1; said=$(exec 2>&1 >&3 3>&-; eval {command}); status=$?
[ -z "$said" ] || printf '%s\\n' "$said" >&2
case $said in *"No such file"* | *"Permission denied"* | *"not found"* | *"Cannot find"*) false ;;
*) [ $status = 0 ] ;; esac"""


class _Row(NamedTuple):
    scope: str
    origin: str
    key: str
    value: str


class GitSettings:
    """Writes into a folder that code can read.

    It has the user's identity, filters and lists, and none of their settings that sign or log in.
    Git reads `gitconfig` before a repository's own settings, and `gitconfig-last` after them.
    """

    def __init__(
        self,
        folder: Path,
        root: Path,
        repository: Repository | None,
        user_home: Path,
        bash: str,
        relocation: Relocation | None,
    ) -> None:
        self._relocation = relocation
        self._folder, self._root, self._repository = folder, root, repository
        self._top = repository.top if repository else root
        self._user_home, self._bash = user_home, bash
        self._numbers = count()
        self._also_ignored = ""

    def write(self, also_ignored: Iterable[str], mirror: Path) -> None:
        self._also_ignored = "".join(f"\n{pattern}" for pattern in also_ignored)
        # Asked in the workspace, since a setting may hold for some folders only.
        rows = self._rows()
        if self._relocation:
            # So does one that the user has for the original's.
            users = self._rows(folder=self._relocation.outside(self._root))
            is_local = ("local", "worktree").__contains__
            rows = [r for r in users if not is_local(r.scope)] + [
                r for r in rows if is_local(r.scope)
            ]
        own = Path(os.environ.get("XDG_CONFIG_HOME") or self._user_home / ".config") / "git"
        rows[:0] = [_Row("global", "", key, str(own / name)) for key, name in _LISTS.items()]
        found = _DEFAULTS | self._settings(rows)
        found |= {"safe.directory": "*", "gc.auto": "0"}
        first = settings_text([*found.items(), *self._conditional(rows)])
        own_folders = [self._repository.git_dir, mirror] if self._repository else []
        last = [*self._own_filters(rows, own_folders)]
        for inner in self._inner_repositories():
            last += self._own_filters(self._rows(git_dir=inner), [inner])
        for name, text in (("gitconfig", first), ("gitconfig-last", settings_text(last))):
            (self._folder / name).write_bytes(os.fsencode(text))

    def _rows(
        self, *source: str, git_dir: Path | None = None, folder: Path | None = None
    ) -> list[_Row]:
        place = [f"--git-dir={git_dir}"] if git_dir else []
        words = ("--list", "-z", "--includes", "--show-scope", "--show-origin")
        fields = iter(ask_git(folder or self._root, *place, "config", *source, *words).split("\0"))
        return [
            _Row(scope, origin.removeprefix("file:"), *[*entry.split("\n", 1), "true"][:2])
            for scope, origin, entry in zip(fields, fields, fields, strict=False)
        ]

    def _settings(self, rows: list[_Row]) -> dict[str, str]:
        found: dict[str, str] = {}
        last = {row.key: row for row in rows if _is_taken(row)}
        stores = {row.key: row.value for row in rows if row.key.endswith(".storage")}
        for key, row in last.items():
            if key in _LISTS:
                found[key] = self._write(f"git{_LISTS[key]}", self._list(key, row.value))
            elif _COPIED.fullmatch(key):
                found[key] = row.value
            elif (named := _FILTER.fullmatch(key)) and row.value:
                found = _required(named[1]) | found
                storage = stores.get(f"{named[1]}.storage", "")
                check = _sees(storage) if storage[:1] == "/" else ""
                found[key] = self._filter(named[1], check + row.value, is_piped="|" in row.value)
        return found

    def _list(self, key: str, name: str) -> str:
        text = self._read(self._top / self._expanded(name))
        if key == "core.excludesfile":
            return f"{text}{self._also_ignored}\n"
        return f"{self._read(_SYSTEM_ATTRIBUTES)}\n{text}"

    def _filter(self, name: str, command: str, *, is_piped: bool) -> str:
        """A pipeline fails if a program in it is hidden, where sh would commit an empty file."""
        pieces = (
            '"$(printf %q "$1")"' if piece == "%f" else shlex.quote("%" if piece == "%%" else piece)
            for piece in re.split(r"(%[f%])", command)
        )
        failed = shlex.quote(_FAILED.format(name="lfs (Git LFS)" if name == "lfs" else name))
        quoted = "".join(pieces)
        piped = _PIPELINE.format(command=quoted + shlex.quote(_STAGES))
        run = piped if is_piped else f"(eval {quoted})"
        script = f"{run} && exit\necho {failed} >&2; exit 1\n"
        words = shlex.join([self._bash, self._write("git-filter", script)])
        return f"{words} %f" if "%f" in command else words

    def _conditional(self, rows: list[_Row]) -> Iterator[tuple[str, str]]:
        """Includes that do not hold in the workspace, but may in a repository inside it."""
        in_force = {os.path.realpath(row.origin) for row in rows}
        for row in rows:
            if (found := _CONDITIONAL.fullmatch(row.key)) and row.scope in ("system", "global"):
                folder = Path(row.origin).parent
                file = folder / self._expanded(row.value)
                if os.path.realpath(file) not in in_force and file.is_relative_to("/"):
                    text = settings_text(self._settings(self._rows("--file", str(file))).items())
                    kind, _, pattern = found[1].partition(":")
                    if pattern.startswith("./"):
                        pattern = f"{folder}{pattern[1:]}"
                    key = f"includeif.{kind}:{self._expanded(pattern)}.path"
                    yield key, self._write("gitconfig-part", text)

    def _own_filters(self, rows: list[_Row], git_dirs: list[Path]) -> Iterator[tuple[str, str]]:
        """Includes that guard, in those git folders alone, the filters that they have a say in."""
        names = {
            row.key.rpartition(".")[0]
            for row in rows
            if row.key.startswith("filter.") and row.scope in ("local", "worktree")
        }
        values = {row.key: row.value for row in rows}
        # An empty `process` turns the whole filter off.
        names = {name for name in names if values.get(f"{name}.process") != ""}
        if names:
            found = self._settings([row for row in rows if row.key not in _LISTS])
            text = settings_text(
                item for item in found.items() if item[0].rpartition(".")[0] in names
            )
            file = self._write("gitconfig-part", text)
            shown = map(self._relocation.shown, git_dirs) if self._relocation else ()
            for folder in dict.fromkeys([*git_dirs, *shown]):
                pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", os.path.realpath(folder))
                yield f"includeif.gitdir:{pattern.replace(chr(10), '?')}.path", file

    def _inner_repositories(self) -> list[Path]:
        """The git folders of submodules, and of repositories in the workspace, with filters."""
        files = [*islice(self._root.glob("*/.git/config"), _MOST_INNER_REPOSITORIES)]
        if self._repository:
            modules = self._repository.common_dir.glob("modules/*/config")
            files += islice(modules, _MOST_INNER_REPOSITORIES)
        return [file.parent for file in files if _MAY_SET_FILTERS.search(self._read(file))]

    def _expanded(self, name: str) -> str:
        return f"{self._user_home}{name[1:]}" if name.startswith("~/") else name

    def _read(self, path: Path) -> str:
        """In the workspace no link is followed: code could point it at any file."""
        with suppress(OSError):
            top = self._root if path.is_relative_to(self._root) else None
            path = path if top else Path(os.path.realpath(path))
            with open_regular(top or path.parent, path) as file:
                return os.fsdecode(file.read(_LARGEST_FILE_BYTES))
        return ""

    def _write(self, name: str, text: str) -> str:
        file = self._folder / f"{name}-{next(self._numbers)}"
        file.write_bytes(os.fsencode(text))
        return str(file)


def _is_taken(row: _Row) -> bool:
    if row.scope not in ("local", "worktree") or _FILTER.fullmatch(row.key):
        return True
    # Git reads a repository's own file itself, but may not see one that it includes. Code may
    # have written either, so they name no file for us to read.
    return row.key not in _LISTS and Path(row.origin).stem != "config"


def _sees(folder: str) -> str:
    """Where the user's own folder is hidden, LFS might store files in a temporary namesake."""
    inode = os.stat(folder).st_ino if os.path.isdir(folder) else "none"
    return f"ls -Ldi {shlex.quote(folder).replace('%', '%%')} | grep -q '^ *{inode} ' || exit; "


def _required(name: str) -> dict[str, str]:
    """Git passes over a filter that fails, unless it is required. Then it needs both directions."""
    values = {"required": "true", "clean": "cat", "smudge": "cat"}
    return {f"filter.{name}.{key}": value for key, value in values.items()}
