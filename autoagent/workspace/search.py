"""Finding files in the workspace by name and by content."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from autoagent.core.decoding import decode, escape_name, from_system, to_system
from autoagent.core.errors import CommandError, did_you_mean
from autoagent.core.text import count_of, listed
from autoagent.workspace.disk import BULKY_FOLDERS, Walk
from autoagent.workspace.git import ask_git, ignored
from autoagent.workspace.globs import NamePattern
from autoagent.workspace.paths import MAX_READ_BYTES, Workspace
from autoagent.workspace.ripgrep import FILES, PLACES, ripgrep
from autoagent.workspace.textfiles import with_line_ends

MAX_RESULTS = 10_000
MAX_SECONDS = 20
MAX_TEXT_CHARACTERS = 10_000
_SURVEYED_ENTRIES = 2_000
_MOST_FORCED_FILES = 1_000
_SHOWN_AROUND_MATCH = 100
_NAMED_IN_NOTE = 5
_DOCUMENTS = (".pdf", ".docx", ".xlsx", ".xlsm", ".pptx", ".doc", ".xls", ".odt", ".ods", ".zip")
# "." matches no invalid byte, so these are the files in which ripgrep can match only ASCII.
_NOT_UTF8 = ("--files-with-matches", "--null", "--invert-match", "--regexp=^.*$")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+")
_Place = tuple[str, int, int]
"""A file's name on disk, a line and a column."""


class _DiskPattern(NamePattern):
    """Matches names as the system gives them."""

    def matches(self, path: str) -> bool:
        return super().matches(from_system(path))


class Search:
    """`results` are paths or, with `text`, lines as `path:number: line`."""

    def __init__(
        self,
        workspace: Workspace,
        directory: str,
        pattern: str | None,
        text: str | None,
        checkpoint: Callable[[], None],
        *,
        regex: bool = False,
    ) -> None:
        self._workspace, self._root, self._checkpoint = workspace, workspace.root, checkpoint
        self._top = workspace.resolve(directory)
        if not os.path.exists(self._top):
            folders = {str(p) for file in workspace.listing(2000) for p in Path(file).parents}
            hint = did_you_mean(directory, folders) or ' The workspace itself is ".".'
            raise CommandError(f'No folder "{directory}" in the workspace.{hint}')
        if text and (len(text) > MAX_TEXT_CHARACTERS or "\0" in text):
            raise CommandError(
                f"text takes at most {MAX_TEXT_CHARACTERS:,} characters, and no null character."
            )
        self._start = str(self._top.relative_to(self._root))
        self._pattern = _DiskPattern(pattern, from_system(self._start))
        self._deadline = time.monotonic() + MAX_SECONDS
        self._has_git = bool(workspace.repository) or os.path.exists(self._root / ".git")
        self._heeds_git = self._is_outside_ignored()
        self.cut_short = False
        limits = f"{MAX_RESULTS:,} results or {MAX_SECONDS} seconds"
        self.limit = f"Stopped at the limit of {limits}. Narrow the search."
        with ThreadPoolExecutor(1) as beside:
            self._survey = beside.submit(
                _Survey,
                workspace,
                self._top,
                self._heeds_git and self._has_git,
                self._pattern,
                bool(text),
            )
            found = self._lines(text, regex) if text else self._names()
        self.cut_short |= len(found) > MAX_RESULTS
        self.results = found[:MAX_RESULTS]
        self._has_text = bool(text)

    @property
    def notes(self) -> list[str]:
        """What the results leave out."""
        survey, matches = self._survey.result(), self._pattern.matches
        notes = [f"[{self.limit}]"] if self.cut_short else []
        closed = [*survey.documents, *survey.secrets]
        closed = sorted([*filter(matches, closed), *survey.bulky])
        if closed and self._has_text:
            names = listed(list(map(escape_name, closed)), _NAMED_IN_NOTE)
            notes.append(f"[Not searched: {count_of(len(closed), 'path')} ({names}).]")
        if passed := [escape_name(n) for n in survey.ignored if n[-1] == "/" or matches(n)]:
            names = listed(passed, _NAMED_IN_NOTE)
            notes.append(
                f"[Passed over what git ignores: {names}. Give one as directory to search it.]"
            )
        elif self._heeds_git and (survey.has_clones or (self._has_git and not survey.is_whole)):
            notes.append("[Passed over what git ignores.]")
        return notes

    def _is_outside_ignored(self) -> bool:
        """Whoever names an ignored folder wants to see what is in it."""
        if not BULKY_FOLDERS.isdisjoint(self._start.split("/")):
            return False
        if self._start == "." or not self._has_git:
            return True
        return not ignored(self._root, [self._start, f"{self._start}/any-file"])

    def _goes_on(self) -> bool:
        self._checkpoint()
        self.cut_short |= time.monotonic() > self._deadline
        return not self.cut_short

    def _walk(self, words: Sequence[str]) -> Iterator[tuple[str, tuple[bytes, ...]]]:
        """What ripgrep finds in the files that the pattern takes."""
        rules = ["--hidden", "--no-ignore-dot", *(f"--glob=!{name}/" for name in BULKY_FOLDERS)]
        rules += [] if self._has_git else ["--no-ignore-parent"]
        rules += [] if self._heeds_git else ["--no-ignore"]
        if globs := self._pattern.name_globs():
            rules += [*(f"--type-add=wanted:{glob}" for glob in globs), "--type=wanted"]

        def run(paths: Sequence[str]) -> Iterator[tuple[str, tuple[bytes, ...]]]:
            argv = [*rules, *words, "--", *(f"./{path}" for path in paths)]
            for path, *rest in ripgrep(self._root, argv, self._goes_on):
                name = os.fsdecode(path).removeprefix("./").removeprefix("./")
                if self._pattern.matches(name):
                    yield name, tuple(rest)

        yield from run([self._start])
        if forced := self._survey.result().forced:
            yield from run(forced)

    def _names(self) -> list[str]:
        """Files; and with a slash after them, the folders that would otherwise not show."""
        names = {name for name, _ in islice(self._walk(FILES), MAX_RESULTS + 1)}
        survey = self._survey.result()
        others = [*survey.bulky, *survey.unlisted]
        names.update(name for name in others if self._pattern.matches(name.rstrip("/")))
        return sorted(map(escape_name, names - {".git"}))

    def _lines(self, text: str, regex: bool) -> list[str]:
        text = with_line_ends(text, "\n")
        expression = text if regex else r"\r?\n".join(map(_escaped, text.split("\n")))
        expression = to_system(expression)
        words = [*PLACES, "--ignore-case", "--crlf", "--engine=auto", f"--regexp={expression}"]
        words += ["--multiline"] if "\n" in text or (regex and r"\n" in text) else []
        limit = f"--max-filesize={MAX_READ_BYTES}"
        places: set[_Place] = set()
        for name, hits in groupby(self._walk([limit, *words]), key=lambda hit: hit[0]):
            if self._may_read(name):
                room = MAX_RESULTS + 1 - len(places)
                places.update((name, int(line), int(at)) for _, (line, at) in islice(hits, room))
            if len(places) > MAX_RESULTS:
                break
        if not text.isascii():
            needed = [] if regex else _BEYOND_ASCII.findall(text.casefold())
            for name, _ in self._walk([limit, *_NOT_UTF8]):
                places.update(self._in_decoded(name, words, needed))
        by_file = groupby(sorted(places), key=lambda place: place[0])
        return [line for name, own in by_file for line in self._shown(name, list(own))]

    def _may_read(self, name: str) -> bool:
        with suppress(CommandError):
            return bool(self._workspace.resolve(escape_name(name)))
        return False

    def _content(self, name: str) -> str:
        """The text, which is empty if there is none to show."""
        with suppress(CommandError):
            if not (decoded := decode(self._workspace.read_bytes(escape_name(name)))).binary:
                return decoded.text
        return ""

    def _in_decoded(self, name: str, words: Sequence[str], needed: list[str]) -> Iterator[_Place]:
        """Starting ripgrep takes time, which is spared where a `needed` part is missing."""
        if self._goes_on() and (content := self._content(name)):
            folded, feed = content.casefold(), content.encode()
            if all(part in folded for part in needed):
                for _, line, at in ripgrep(self._root, [*words, "-"], self._goes_on, feed):
                    yield name, int(line), int(at)

    def _shown(self, name: str, places: Sequence[_Place]) -> Iterator[str]:
        lines = self._content(name).split("\n", places[-1][1])
        for number, column in {number: column for _, number, column in places}.items():
            if line := "".join(lines[number - 1 : number]):
                before = len(line.encode()[: column - 1].decode(errors="ignore"))
                start = max(before - _SHOWN_AROUND_MATCH, 0)
                # Masked first, since half a secret would not be recognised.
                shown = self._workspace.secrets.mask(line)
                if len(line) > 3 * _SHOWN_AROUND_MATCH:
                    shown = shown[start : start + 3 * _SHOWN_AROUND_MATCH]
                yield f"{escape_name(name)}:{number}: {shown.strip()}"


class _Survey:
    """What ripgrep passes over in silence, as far as a look at the shallowest entries tells."""

    def __init__(
        self, workspace: Workspace, top: Path, asks_git: bool, pattern: NamePattern, is_slow: bool
    ) -> None:
        """Beside a search that `is_slow`, there is time to look further."""
        root = f"{workspace.root}/"
        most = _SURVEYED_ENTRIES if is_slow or pattern.takes_all else _SURVEYED_ENTRIES // 4
        entries = list(islice(Walk(top, MAX_SECONDS), most))
        self.is_whole = len(entries) < most
        names = {entry.path.removeprefix(root) + "/" * entry.is_dir(): entry for entry in entries}
        self.bulky = [
            n for n, e in names.items() if e.name in BULKY_FOLDERS - {".git"} and e.is_dir()
        ]
        self.has_clones = any(name.rstrip("/").endswith("/.git") for name in names)
        self.documents = [name for name in names if name.lower().endswith(_DOCUMENTS)]
        secrets = (path for path in workspace.secret_files.paths() if path.is_relative_to(top))
        self.secrets = [str(path).removeprefix(root) for path in secrets]
        self.ignored: list[str] = []
        self.forced: list[str] = []
        """Files that git tracks, though its rules name them."""
        if asks_git:
            wanted = (n for n in names if n[-1] == "/" or pattern.matches(n))
            asked = (n.rstrip("/") for n in wanted if names[n].name not in BULKY_FOLDERS)
            hidden = ignored(workspace.root, asked)
            outermost = {n for n in hidden if os.path.dirname(n) not in hidden}
            self.forced = _tracked(workspace.root, outermost) if outermost else []
            outermost -= {*self.forced}
            self.ignored = [name for name in names if name.rstrip("/") in outermost]
            names = {n: e for n, e in names.items() if n.rstrip("/") not in hidden}
        filled = {os.path.dirname(entry.path) for entry in entries}
        self.unlisted = [
            name
            for name, entry in names.items()
            if entry.is_symlink()
            or (
                self.is_whole
                and name[-1] == "/"
                and entry.path not in filled
                and entry.name != ".git"
            )
        ]
        """Links and empty folders."""


def _tracked(root: Path, paths: set[str]) -> list[str]:
    query = ("--literal-pathspecs", "ls-files", "-z", "--", *sorted(paths)[:_MOST_FORCED_FILES])
    names = (name for name in ask_git(root, *query).split("\0") if os.path.isfile(root / name))
    return list(islice(names, _MOST_FORCED_FILES))


def _escaped(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
