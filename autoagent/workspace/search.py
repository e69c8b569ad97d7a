"""Finding files in the workspace by name and by content."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from unicodedata import normalize

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError, did_you_mean
from autoagent.core.text import count_of
from autoagent.workspace.disk import BULKY_FOLDERS, Walk
from autoagent.workspace.paths import Workspace
from autoagent.workspace.textfiles import with_line_ends

MAX_RESULTS = 10_000
MAX_SECONDS = 20
_SHOWN_AROUND_MATCH = 100


class Search:
    """`results` are paths or, with `text`, lines as `path:number: line`."""

    def __init__(
        self,
        workspace: Workspace,
        directory: str,
        pattern: str | None,
        text: str | None,
        checkpoint: Callable[[], None],
    ) -> None:
        self._workspace = workspace
        self._top = workspace.resolve(directory)
        self._walk = Walk(self._top, MAX_SECONDS)
        self._pattern = pattern
        self._checkpoint = checkpoint
        self._skipped: list[str] = []
        self.results: list[str] = []
        self.cut_short = False
        limits = f"{MAX_RESULTS:,} results or {MAX_SECONDS} seconds"
        self.limit = f"Stopped at the limit of {limits}. Narrow the search."
        if not os.path.exists(self._top):
            folders = {str(p) for file in workspace.listing(2000) for p in Path(file).parents}
            hint = did_you_mean(directory, folders) or ' The workspace itself is ".".'
            raise CommandError(f'No folder "{directory}" in the workspace.{hint}')
        for result in self._lines_with(text) if text else sorted(self._names()):
            if len(self.results) == MAX_RESULTS:
                self.cut_short = True
                break
            self.results.append(result)
        self.cut_short |= self._walk.cut_short

    @property
    def notes(self) -> list[str]:
        """What the results leave out."""
        notes = [f"[{self.limit}]"] if self.cut_short else []
        if self._skipped:
            names = ", ".join(self._skipped[:5]) + ", …" * (len(self._skipped) > 5)
            notes.append(f"[Not searched: {count_of(len(self._skipped), 'path')} ({names}).]")
        return notes

    def _names(self) -> Iterator[str]:
        """Files; and with a slash after them, the folders that would otherwise not show."""
        for path in map(Path, self._walk) if os.path.isdir(self._top) else [self._top]:
            self._checkpoint()
            name = self._workspace.relative(path)
            if not os.path.isdir(path):
                if self._matches(path):
                    yield name
            elif self._matches(path) and (
                path.name in BULKY_FOLDERS or path.is_symlink() or _is_empty(path)
            ):
                yield f"{name}/"

    def _matches(self, path: Path) -> bool:
        if not self._pattern:
            return True
        pattern = normalize("NFC", self._pattern).casefold().removeprefix("./")
        if not set(pattern) & set("*?["):
            pattern = f"*{pattern}*"
        places = (self._top, self._workspace.root)
        names = [str(path.relative_to(p)) for p in places] if "/" in pattern else [path.name]
        return any(
            fnmatchcase(normalize("NFC", name).casefold(), spelling)
            for name in names
            for spelling in (pattern, pattern.replace("**/", ""))
        )

    def _lines_with(self, text: str) -> Iterator[str]:
        wanted = re.compile(re.escape(with_line_ends(text, "\n")), re.IGNORECASE)
        for name in self._names():
            content = self._content(name)
            number, counted, position = 1, 0, 0
            while match := wanted.search(content, position):
                start = content.rfind("\n", 0, match.start()) + 1
                end = content.find("\n", match.end() - 1) % (len(content) + 1)
                number, counted = number + content.count("\n", counted, start), start
                start = max(start, match.start() - _SHOWN_AROUND_MATCH)
                shown = content[start : min(end, match.end() + _SHOWN_AROUND_MATCH)]
                yield f"{name}:{number}: {shown.strip()}"
                position = end + 1

    def _content(self, name: str) -> str:
        with suppress(CommandError):
            if not (decoded := decode(self._workspace.read_bytes(name))).binary:
                return with_line_ends(decoded.text, "\n")
        if not _is_empty(self._workspace.root / name):
            self._skipped.append(name)
        return ""


def _is_empty(folder: Path) -> bool:
    if not os.path.islink(folder):
        with suppress(OSError), os.scandir(folder) as entries:
            return next(entries, None) is None
    return False
