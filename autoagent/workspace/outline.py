"""The shape of a workspace that has too many files to name: each top folder, on a line."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.core.text import count_of, listed, one_line
from autoagent.workspace.disk import BULKY_FOLDERS, Walk
from autoagent.workspace.git import ask_git
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name

MAX_FOLDERS, MAX_FILES = 300, 30
# How many of the top folders' own entries are named, in all.
_INNER = 100
# A smaller window gets that much less.
_AMPLE_WINDOW = 32_000
_MOST_PATHS, _SECONDS = 200_000, 0.5
_NAME_CHARACTERS = 80
_LAST_NUMBER = re.compile(r"[0-9]+(?=[^0-9]*$)")
_SHORTEST_SERIES = 4

_Entry = tuple[str, int]
"""As it is shown, and how many names it stands for."""


def outline(workspace: Workspace, context_tokens: int) -> list[str]:
    share = min(context_tokens / _AMPLE_WINDOW, 1)
    paths, is_whole = _paths(workspace)
    _, inside = _split([p for p in paths if not is_secret_name(p.rpartition("/")[2])])
    files, folders = _top(workspace.root)
    lines = [_named(_telling_first(files), MAX_FILES)] if files else []
    if len(folders) > (room := int(_INNER * share)):
        names = [f"{_shown(name)}/" for name in folders]
        return [*lines, listed(names, int(MAX_FOLDERS * share))]
    contents = {name: _contents(name, inside[name]) for name in folders if name in inside}
    # What a small folder does not need goes to the large ones.
    sizes = [len(entries) for name, (_, entries) in contents.items() if name[0] != "."]
    most = max(n for n in range(MAX_FILES + 1) if sum(min(n, size) for size in sizes) <= room)
    for name in folders:
        if name not in contents:  # Empty, ignored, a link or a tool's own.
            lines.append(f"{_shown(name)}/")
            continue
        path, entries = contents[name]
        head = f"{path}/ ({'' if is_whole else 'at least '}{count_of(len(inside[name]), 'file')})"
        lines.append(f"{head}: {_named(entries, most)}" if entries and name[0] != "." else head)
    return lines


def _top(root: Path) -> tuple[list[str], list[str]]:
    """The files, and the folders with the hidden ones last."""
    files: list[str] = []
    folders: list[str] = []
    with suppress(OSError), os.scandir(root) as entries:
        for entry in islice(entries, _MOST_PATHS):
            if entry.name != ".git" and not is_secret_name(entry.name):
                (folders if os.path.isdir(entry) else files).append(entry.name)
    return files, sorted(folders, key=lambda name: (name[0] == ".", name))


def _paths(workspace: Workspace) -> tuple[list[str], bool]:
    """The files, without what git ignores, and whether those are all."""
    root = workspace.root
    if workspace.repository:
        words = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        found = ask_git(root, *words, *(f"--exclude={name}/" for name in BULKY_FOLDERS))
        if paths := found.split("\0", _MOST_PATHS)[:-1]:
            # A repository inside this one comes as a single entry, which is no file.
            return [path for path in paths if path[-1] != "/"], len(paths) < _MOST_PATHS
    walk = Walk(root, _SECONDS)
    paths = [e.path.removeprefix(f"{root}/") for e in walk if e.is_file(follow_symlinks=False)]
    return paths, not walk.cut_short


def _split(paths: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """A folder's own files, and the paths in each of its subfolders."""
    files, folders = [], defaultdict(list)
    for path in paths:
        name, slash, rest = path.partition("/")
        if slash:
            folders[name].append(rest)
        elif name:
            files.append(name)
    return files, folders


def _contents(name: str, paths: Sequence[str]) -> tuple[str, list[_Entry]]:
    """Its path, and its entries: the largest subfolders first."""
    name, files, folders = _descended(name, paths)
    largest = sorted(folders.items(), key=lambda each: (-len(each[1]), each[0]))
    inner = [(f"{_descended(*each)[0]}/ ({len(each[1]):,})", 1) for each in largest]
    return name, inner + _telling_first(files)


def _descended(name: str, paths: Sequence[str]) -> tuple[str, list[str], dict[str, list[str]]]:
    """Through folders that hold nothing but one folder, as in src/main/java."""
    files, folders = _split(paths)
    while not files and len(folders) == 1:
        [(inner, paths)] = folders.items()
        name, (files, folders) = f"{name}/{inner}", _split(paths)
    return _shown(name), files, folders


def _telling_first(files: Sequence[str]) -> list[_Entry]:
    """Five hundred tables must not crowd out the README."""
    kinds = Counter(os.path.splitext(file)[1] for file in files)

    def rank(series: list[str]) -> tuple[bool, bool, str]:
        file = series[0]
        is_common = kinds[os.path.splitext(file)[1]] > MAX_FILES // 3
        return file[0] == ".", is_common and not file.upper().startswith("README"), file

    return [
        (_shown(each[0]) + f" to {_shown(each[-1])} ({len(each):,})" * (len(each) > 1), len(each))
        for each in sorted(_series(files), key=rank)
    ]


def _series(files: Sequence[str]) -> Iterator[list[str]]:
    """Names that count up with no gap go together, since their ends tell all the others."""
    numbered = defaultdict(list)
    for file in files:
        stem, suffix = os.path.splitext(file)
        if found := _LAST_NUMBER.search(stem):
            numbered[stem[: found.start()], stem[found.end() :] + suffix].append((found[0], file))
        else:
            yield [file]
    for alike in numbered.values():
        # "9" and "10" are of one series, and so are "09" and "10", but not "09" and "9".
        width = min(len(digits) for digits, _ in alike)
        yield from ([file] for digits, file in alike if digits != f"{int(digits):0{width}}")
        counted = sorted((int(d), file) for d, file in alike if d == f"{int(d):0{width}}")
        for _, run in groupby(enumerate(counted), lambda each: each[1][0] - each[0]):
            names = [file for _, (_, file) in run]
            yield from [names] if len(names) >= _SHORTEST_SERIES else ([name] for name in names)


def _named(entries: Sequence[_Entry], limit: int) -> str:
    more = sum(count for _, count in entries[limit:])
    return ", ".join(text for text, _ in entries[:limit]) + f" and {more:,} more" * bool(more)


def _shown(name: str) -> str:
    return one_line(escape_name(name), _NAME_CHARACTERS)
