"""What a script was seen to do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from autoagent.core.errors import CommandError
from autoagent.core.records import FileState
from autoagent.core.text import one_line, suffix_of
from autoagent.documents.bounds import bounded
from autoagent.jobs.shapes import Content, Shape, content_of, is_table, shape_in, shape_of

PROGRAMS = (".py", ".sh", ".sql", ".r", ".js", ".mjs", ".rb", ".pl", ".awk")
_OTHER_DATA = (".xlsb", ".db", ".sqlite", ".gz", ".zip")


@dataclass
class Observation:
    before: dict[str, FileState]
    after: dict[str, FileState]
    """The workspace's files, without hidden ones and dependencies."""
    opened: set[str] | None
    """Those of `before` that it read, or took away. `None` if that is not known."""
    written: set[str]
    """Those of `after` that it wrote, even with what they held."""
    data_of: Callable[[str, FileState], bytes]
    printed: str = ""
    error: str = ""
    swallowed: dict[str, str] = field(default_factory=dict)
    """By digest, the exceptions that it caught and did nothing about."""
    pages: dict[str, str] = field(default_factory=dict)
    """By address, the text."""
    downloaded: set[str] = field(default_factory=set)
    days: tuple[date, ...] = field(default_factory=lambda: (date.today(),))
    _contents: dict[tuple[str, str], Content] = field(default_factory=dict)
    _shapes: dict[tuple[str, str], Shape] = field(default_factory=dict)

    @property
    def outputs(self) -> list[str]:
        return sorted(path for path in self.written if not is_program(path))

    @property
    def last_error_line(self) -> str:
        return one_line(self.error.strip().rpartition("\n")[2], 300).rstrip(".")

    @cached_property
    def printed_shape(self) -> Shape:
        return shape_in(Content(self.printed), self.days)

    def shape(self, path: str, state: FileState) -> Shape:
        if (key := (path, state.digest)) not in self._shapes:
            try:
                data = self.data_of(path, state)
                shape = bounded(path, shape_of, path, data, self.days)
                if len(data) < state.size:
                    shape = shape._replace(meaning=stamp_of(state), is_cut=True)
                    if suffix_of(path) == ".parquet":  # Pieces of it cannot be read.
                        shape = Shape(stamp_of(state), is_cut=True)
            except CommandError:
                shape = Shape(stamp_of(state), is_unread=True)
            self._shapes[key] = shape
        return self._shapes[key]

    def input_shape(self, path: str) -> Shape:
        state = self.before[path]
        if is_table(path) or suffix_of(path) in (".log", ".txt", ".xml"):
            return self.shape(path, state)
        is_data = suffix_of(path) in _OTHER_DATA
        return Shape(stamp_of(state), lines=min(state.size, 1), is_cut=is_data)

    def content(self, path: str, state: FileState) -> Content:
        if (key := (path, state.digest)) not in self._contents:
            try:
                self._contents[key] = bounded(path, content_of, path, self.data_of(path, state))
            except CommandError:
                self._contents[key] = Content("")
        return self._contents[key]

    def stamps(self, relevant: Iterable[str]) -> dict[str, str]:
        """Of the files that could ever be taken for one of `relevant`; without any, of all."""
        suffixes = set(map(suffix_of, relevant))
        return {
            path: stamp_of(state)
            for path, state in sorted(self.after.items())
            if not suffixes or suffix_of(path) in suffixes or is_table(path)
        }


def programs_of(seen: Observation, paths: set[str]) -> dict[str, str]:
    there = sorted(path for path in paths & seen.after.keys() if is_program(path))
    return {path: seen.content(path, seen.after[path]).text for path in there[:20]}


def stamp_of(state: FileState) -> str:
    return state.digest[:16] if state.kept else f"{state.digest} {state.size}"


def is_program(path: str) -> bool:
    return suffix_of(path) in PROGRAMS
