"""The settings that make code's git commit what the user's own git would, or fail."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from autoagent.workspace.disk import open_regular
from autoagent.workspace.git import Repository, ask_git

_DEFAULTS = {"user.name": "autoagent", "user.email": "autoagent@localhost"}
# What decides a commit's content and author. Nothing that signs, fetches or logs in.
_COPIED = re.compile(
    r"(?:user|author|committer)\.(?:name|email)|init\.defaultbranch|i18n\.commitencoding"
    r"|core\.(?:autocrlf|eol|safecrlf|checkroundtripencoding|filemode|symlinks|precomposeunicode)"
    r"|merge\.renormalize|lfs\.(?:storage|extension\..+)"
)
_FILTER = re.compile(r"filter\.(.+)\.(clean|smudge|process)")
_CONDITIONAL = re.compile(r"includeif\.(.+)\.path")
_FILTER_SECTION = re.compile(r'^\s*\[filter "([^"\\\n]+)"\]', re.M)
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


class _Row(NamedTuple):
    scope: str
    origin: str
    key: str
    value: str


class GitSettings:
    """Writes `gitconfig` into a folder that code can read, beside the files that it names."""

    def __init__(
        self, folder: Path, root: Path, repository: Repository | None, user_home: Path, bash: str
    ) -> None:
        self._folder, self._root, self._repository = folder, root, repository
        self._top = repository.top if repository else root
        self._user_home, self._bash = user_home, bash
        self._numbers = count()
        self._also_ignored = ""

    def write(self, also_ignored: Iterable[str]) -> None:
        self._also_ignored = "".join(f"\n{pattern}" for pattern in also_ignored)
        # Asked in the workspace, since a setting may hold for some folders only.
        rows = self._rows()
        own = Path(os.environ.get("XDG_CONFIG_HOME") or self._user_home / ".config") / "git"
        rows[:0] = [_Row("global", "", key, str(own / name)) for key, name in _LISTS.items()]
        found = _DEFAULTS | self._settings(rows)
        for name in self._inner_filters():
            found = _required(name) | found
        found |= {"safe.directory": "*", "gc.auto": "0"}
        self._write("gitconfig", _as_text([*found.items(), *self._conditional(rows)]))

    def _rows(self, *source: str) -> list[_Row]:
        words = ("--list", "-z", "--includes", "--show-scope", "--show-origin")
        fields = iter(ask_git(self._root, "config", *source, *words).split("\0"))
        return [
            _Row(scope, origin.removeprefix("file:"), *[*entry.split("\n", 1), "true"][:2])
            for scope, origin, entry in zip(fields, fields, fields, strict=False)
        ]

    def _settings(self, rows: list[_Row]) -> dict[str, str]:
        found: dict[str, str] = {}
        last = {row.key: row for row in rows if _is_taken(row)}
        for key, row in last.items():
            if key in _LISTS:
                found[key] = self._write(f"git{_LISTS[key]}", self._list(key, row.value))
            elif _COPIED.fullmatch(key):
                found[key] = row.value
            elif (named := _FILTER.fullmatch(key)) and row.value:
                found = _required(named[1]) | found
                storage = last.get(f"{named[1]}.storage")
                check = _sees(storage.value) if storage and storage.value[:1] == "/" else ""
                found[key] = self._filter(named[1], check + row.value)
        return found

    def _list(self, key: str, name: str) -> str:
        text = self._read(self._top / self._expanded(name))
        if key == "core.excludesfile":
            return f"{text}{self._also_ignored}\n"
        return f"{self._read(_SYSTEM_ATTRIBUTES)}\n{text}"

    def _filter(self, name: str, command: str) -> str:
        """A pipeline fails with its first program too, where sh would commit an empty file."""
        pieces = (
            '"$(printf %q "$1")"' if piece == "%f" else shlex.quote("%" if piece == "%%" else piece)
            for piece in re.split(r"(%[f%])", command)
        )
        failed = shlex.quote(_FAILED.format(name="lfs (Git LFS)" if name == "lfs" else name))
        script = f"(set -o pipefail; eval {''.join(pieces)}) && exit\necho {failed} >&2; exit 1\n"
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
                    text = _as_text(self._settings(self._rows("--file", str(file))).items())
                    kind, _, pattern = found[1].partition(":")
                    if pattern.startswith("./"):
                        pattern = f"{folder}{pattern[1:]}"
                    key = f"includeif.{kind}:{self._expanded(pattern)}.path"
                    yield key, self._write("gitconfig-part", text)

    def _inner_filters(self) -> Iterator[str]:
        """The names of those that submodules, and repositories in the workspace, set up."""
        files = [*islice(self._root.glob("*/.git/config"), _MOST_INNER_REPOSITORIES)]
        if self._repository:
            modules = self._repository.common_dir.glob("modules/*/config")
            files += islice(modules, _MOST_INNER_REPOSITORIES)
        for file in files:
            yield from _FILTER_SECTION.findall(self._read(file))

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
        file = self._folder / (name if name == "gitconfig" else f"{name}-{next(self._numbers)}")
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


def _as_text(settings: Iterable[tuple[str, str]]) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        title = f"{section} {_quoted(subsection)}" if subsection else section
        lines.append(f"[{title}]\n{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
