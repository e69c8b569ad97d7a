"""Which files are the user's, and which are the work of a run, this one or another."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from math import inf
from pathlib import Path

from autoagent.core.decoding import escape_name
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.engine.exposure import Footprint, Original
from autoagent.engine.other_runs import OtherRuns
from autoagent.engine.recorder import Recorder
from autoagent.engine.stock import Stock
from autoagent.snapshots.scan import time_digest
from autoagent.snapshots.store import Tracker
from autoagent.workplace.copies import READY
from autoagent.workspace.disk import BULKY_FOLDERS, CACHE_FOLDERS, open_regular
from autoagent.workspace.secret_files import is_secret_name


class Origin(Enum):
    USER = auto()
    WEB = auto()
    RUN = auto()
    """A run wrote it before it had seen private data."""
    PRIVATE_RUN = auto()
    UNSURE = auto()
    """It changed between two calls, while a run's code was alive."""

    @property
    def is_private(self) -> bool:
        return self not in (Origin.WEB, Origin.RUN)

    @property
    def gives_addresses(self) -> bool:
        return self in (Origin.USER, Origin.WEB)


class Authors:
    """The runs that could write somewhere, as they stand now."""

    def __init__(self, own: Footprint, others: Sequence[OtherRuns] = ()) -> None:
        self._own, self._others = own, others
        self._runs = [own, *(run for each in others for run in each.unindexed)]

    def beside(self, others: OtherRuns) -> "Authors":
        return Authors(self._own, [*self._others, others])

    def of(self, digests: Collection[str], changed: float | None) -> Origin:
        """`changed` is the file's ctime, which code cannot set; `None` for a stored content."""
        moment = inf if changed is None else changed
        pairs = [(run, digest) for run in self._runs for digest in digests]
        pairs += [(each.about(d), d) for each in self._others for d in digests if d]
        # A run that copies the user's file does not become the author of the first.
        made = [run.made[d] for run, d in pairs if d in run.made and run.made[d].time <= moment]
        first = min(made, key=lambda each: each.time, default=None)
        replaced = (run.originals[d].time for run, d in pairs if d in run.originals)
        if any(first is None or time <= first.time for time in replaced):
            return Origin.USER
        if any(d in run.fetched for run, d in pairs):
            return Origin.WEB
        if first:
            return Origin.PRIVATE_RUN if first.is_private else Origin.RUN
        return Origin.UNSURE if changed and self.had_code_at(changed) else Origin.USER

    @property
    def had_code(self) -> bool:
        return any(run.spans for run in self._runs) or any(o.had_code for o in self._others)

    def had_code_at(self, moment: float) -> bool:
        return any(run.had_code_at(moment) for run in self._runs) or any(
            each.had_code_at(moment) for each in self._others
        )

    def writable_at(self, moment: float) -> Iterator[str]:
        """The folders outside the workspace that code could write then."""
        yield from (f for run in self._runs if run.had_code_at(moment) for f in run.writable)
        yield from (folder for each in self._others for folder in each.writable_at(moment))

    def may_have_made(self, size: int) -> bool:
        return any(size in run.sizes for run in self._runs) or any(
            each.has_size(size) for each in self._others
        )

    def originals(self) -> Iterator[Original]:
        yield from (old for run in self._runs for old in list(run.originals.values()))
        yield from (old for each in self._others for old in each.originals())


class UserFiles:
    def __init__(self, root: Path, home: Home, recorder: Recorder, tracker: Tracker) -> None:
        self.root = root
        self._home, self._recorder, self._tracker = home, recorder, tracker
        self._runs: dict[Path, OtherRuns] = {}
        self._digests: dict[tuple[int, int, int], str] = {}
        self._original = home.original(root)
        self.stock = Stock(self._original, home.of_workspace(root))
        self._has_added_stock = False
        self._at_start: set[str] | None = None
        self._doubtful: set[str] = set()

    def other_runs(self, folder: Path | None = None) -> OtherRuns:
        """Those whose workspace is `folder`, by default this run's."""
        runs = self._home.of_workspace(folder or self._original) / "runs"
        if runs not in self._runs:
            self._runs[runs] = OtherRuns(runs, self._recorder.journal.folder)
        self._runs[runs].catch_up()
        return self._runs[runs]

    def authors(self) -> Callable[[Path], Authors]:
        """For one search: the runs whose workspace holds a folder."""
        keys = {path.name for path in self._home.folder("workspaces").iterdir()}
        known: dict[Path, Authors] = {}
        own = Authors(self._recorder.state.footprint)

        def of_folder(folder: Path) -> Authors:
            if (folder := self._home.original(folder)) not in known:
                outer = own if folder.parent == folder else of_folder(folder.parent)
                has_runs = self._home.key_of(folder) in keys
                known[folder] = outer.beside(self.other_runs(folder)) if has_runs else outer
            return known[folder]

        return of_folder

    def first_private(
        self, top: Path, wanted: Callable[[str], bool], *, tracked: bool = False
    ) -> str | None:
        """The name of a file at or beneath `top` that may hold the user's data."""
        authors, unrecorded = self.authors(), None
        for path, info in walk(self.root / top, CACHE_FOLDERS):
            if not wanted(name := self._name(path)):
                continue
            origin = self._origin(path, info, authors(path.parent))
            if origin is Origin.UNSURE and (tracked or self._recorder.state.is_changing):
                if unrecorded is None:
                    unrecorded = {c.path: c for c in self._tracker.changes()}
                if name in unrecorded and not self.private_among([unrecorded[name]]):
                    continue
            if origin.is_private:
                return name
        return None

    def private_among(self, changes: Sequence[FileChange]) -> str | None:
        """The name of a file that held the user's data before it was changed."""
        old = [(c.path, s.digest) for c in changes if (s := c.before) and s.size]
        if not old:
            return None
        authors = self.authors()
        for path, digest in old:
            if authors((self.root / path).parent).of([digest], None).is_private:
                return path
        return None

    def take_stock(self) -> None:
        """Before this process first changes the workspace, note what is in it."""
        if self._at_start is not None:
            return
        self._at_start, authors = self._tracker.digests(), self.authors()(self.root)
        if authors.had_code:
            files = walk(self.root, BULKY_FOLDERS)
            self._doubtful = {
                self._name(p) for p, info in files if authors.had_code_at(self.changed_at(p, info))
            }

    def before_code(self) -> None:
        if not self._has_added_stock:
            self._has_added_stock, authors = True, self.authors()
            files = walk(self._original, BULKY_FOLDERS)
            self.stock.add(f for f in files if not authors(f[0].parent).had_code_at(f[1].st_ctime))

    def originals_in(self, changes: Sequence[FileChange]) -> tuple[str, ...]:
        own = (c for c in changes if BULKY_FOLDERS.isdisjoint(c.path.split("/")))
        return tuple(
            c.before.digest
            for c in own
            if c.before
            and c.before.digest in (self._at_start or ())
            and (c.path not in self._doubtful or self.stock.holds(c.before.digest))
        )

    def changed_at(self, path: Path, info: os.stat_result) -> float:
        """Copying is no change: a file that is still as it was copied has its original's time."""
        if (moved := self._home.relocation) and path.is_relative_to(moved.copy):
            with suppress(OSError):
                original, copied = (
                    moved.outside(path).lstat(),
                    moved.copy.parent.with_name(READY).stat(),
                )
                if info.st_mtime_ns == original.st_mtime_ns and info.st_ctime <= copied.st_mtime:
                    return original.st_ctime
        return info.st_ctime

    def _name(self, path: Path) -> str:
        return escape_name(path.relative_to(self.root).as_posix())

    def _origin(self, path: Path, info: os.stat_result, authors: Authors) -> Origin:
        stamp = info.st_ino, info.st_size, info.st_ctime_ns
        if stamp not in self._digests and authors.may_have_made(info.st_size):
            with suppress(OSError), open_regular(self.root, path) as file:
                self._digests[stamp] = hashlib.file_digest(file, "sha256").hexdigest()
        return authors.of(
            [self._digests.get(stamp, ""), time_digest(info)], self.changed_at(path, info)
        )


def walk(top: Path, skipped: Collection[str]) -> Iterator[tuple[Path, os.stat_result]]:
    """The files that hold anything, the shallowest first, without links and hidden secrets."""
    if top.is_file():
        with suppress(OSError):
            if (info := top.stat()).st_size:
                yield top, info
        return
    folders = deque([top])
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        folders.extend([] if entry.name in skipped else [Path(entry.path)])
                    elif entry.is_file(follow_symlinks=False):
                        info = entry.stat(follow_symlinks=False)
                        if info.st_size and not is_secret_name(entry.name):
                            yield Path(entry.path), info
