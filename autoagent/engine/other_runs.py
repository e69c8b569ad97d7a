"""The footprints of a workspace's other runs.

Those of ended runs are in an index, so that each journal is read once. It can be deleted at any
time, and is then made again.
"""

import json
import sqlite3
import threading
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from autoagent.core.errors import AutoagentError
from autoagent.core.records import FileState
from autoagent.engine.exposure import Footprint, Made, Original
from autoagent.journal.heartbeat import last_alive
from autoagent.journal.held import RunWatch, stamp_of
from autoagent.journal.runs import is_running
from autoagent.journal.store import Journal

_FILE = "footprints-v1.sqlite"
_UNKNOWN = "unknown"
_TABLES = """
CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, stamp TEXT, private INTEGER);
CREATE TABLE IF NOT EXISTS spans (run TEXT, start REAL, end REAL, writable TEXT);
CREATE TABLE IF NOT EXISTS facts (
    kind TEXT, key TEXT, time REAL, run TEXT, detail,
    PRIMARY KEY (kind, key, time, run)) WITHOUT ROWID;
"""


class OtherRuns:
    def __init__(self, runs: Path, own: Path) -> None:
        self._runs, self._own, self._lock = runs, own.name, threading.RLock()
        self._file: Path | None = runs.with_name(_FILE)
        self._reset()

    def _reset(self) -> None:
        self._watch = RunWatch(self._runs)
        self._db: sqlite3.Connection | None = None
        self._indexed: dict[str, str] = {}
        self._open: dict[str, tuple[str, Footprint]] = {}
        """Runs that are at work, or cannot be read now."""
        self._starts: list[float] = []
        self._ends: list[float] = []
        """For each start, the latest end of the spans up to it."""

    def catch_up(self) -> None:
        with self._lock:
            try:
                self._catch_up()
            except (sqlite3.Error, OSError):
                self._do_without_file()
            except BaseException:  # A conversation goes on after Ctrl-C, and must miss no run.
                self._reset()
                raise

    @property
    def unindexed(self) -> list[Footprint]:
        return [footprint for _, footprint in list(self._open.values())]

    def about(self, digest: str) -> Footprint:
        """What the indexed runs did with one content, as if they were one run."""
        found, first = Footprint(), "SELECT time, detail FROM facts WHERE kind = ? AND key = ?"
        first += " ORDER BY time LIMIT 1"
        for time, is_private in self._rows(first, "made", digest):
            found.made[digest] = Made(time, bool(is_private))
        for time, detail in self._rows(first, "original", digest):
            found.originals[digest] = _original(time, detail)
        found.fetched.update(digest for _ in self._rows(first, "fetched", digest))
        return found

    def originals(self) -> Iterator[Original]:
        query = "SELECT min(time), detail FROM facts WHERE kind = 'original' GROUP BY key"
        return (_original(*row) for row in self._rows(query))

    def has_size(self, size: int) -> bool:
        query = "SELECT 1 FROM facts WHERE kind = 'size' AND key = ? LIMIT 1"
        return bool(self._rows(query, str(size)))

    @property
    def had_code(self) -> bool:
        return bool(self._starts)

    def had_code_at(self, moment: float) -> bool:
        with self._lock:
            count = bisect_right(self._starts, moment)
            return bool(count) and moment <= self._ends[count - 1]

    def writable_at(self, moment: float) -> list[str]:
        rows = self._rows("SELECT writable FROM spans WHERE ? BETWEEN start AND end", moment)
        return [folder for (folders,) in rows for folder in json.loads(folders)]

    def private(self, *, with_code: bool = False) -> set[str]:
        """The names of those that saw private data."""
        query = "SELECT run FROM runs WHERE private AND (NOT ? OR run IN (SELECT run FROM spans))"
        with self._lock:
            return {name for (name,) in self._rows(query, with_code)} | {
                name
                for name, (_, run) in self._open.items()
                if run.private and (run.spans or not with_code)
            }

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._db.execute(query, values).fetchall() if self._db else []
            except sqlite3.Error:
                self._do_without_file()
                return self._rows(query, *values)

    def _do_without_file(self) -> None:
        """It is damaged, or its disk is full. The next run makes another."""
        if not self._file:
            raise AutoagentError(f"Cannot read the earlier runs in {self._runs}.")
        forget_footprints(self._runs)
        self._file = None
        self._reset()
        self.catch_up()

    def _catch_up(self) -> None:
        stamps = {name: stamp for name, stamp in self._watch.stamps() if name != self._own}
        if is_first := not self._db:
            if not any(stamps.values()):
                return
            self._db = self._connect()
            self._indexed = dict(self._db.execute("SELECT run, stamp FROM runs"))
            self._indexed.pop(self._own, None)  # Its own state holds more.
            stamps = dict.fromkeys(self._indexed, "") | stamps
        assert self._db
        stale = [name for name, stamp in stamps.items() if stamp != self._indexed.get(name, "")]
        for name in {*stale, *self._open}:
            self._enter(self._db, name)
        if stale or is_first:
            spans = self._db.execute("SELECT start, end FROM spans ORDER BY start").fetchall()
            self._starts = [start for start, _ in spans]
            self._ends = list(accumulate((end for _, end in spans), max))

    def _connect(self) -> sqlite3.Connection:
        if self._file:
            self._file.touch(mode=0o600)
        db = sqlite3.connect(self._file or ":memory:", check_same_thread=False)
        weakref.finalize(self, db.close)
        db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_TABLES}")
        return db

    def _enter(self, db: sqlite3.Connection, name: str) -> None:
        folder, footprint, newest = self._runs / name, Footprint(), 0.0
        is_live, stamp = is_running(folder), stamp_of(folder)
        known = self._open.get(name)
        if known and known[0] == stamp and (is_live or known[1].private == _UNKNOWN):
            return
        try:
            if stamp:
                with Journal(folder) as journal:
                    for event in journal.each(*Footprint.EVENTS):
                        footprint.apply(event)
                        newest = max(newest, event.time)
        except AutoagentError:
            footprint.private = _UNKNOWN
        if newest and not is_live:
            footprint.end_span(last_alive(folder, newest))
        if is_live or footprint.private == _UNKNOWN:
            self._open[name] = stamp, footprint
            return
        with db:
            if db.execute("DELETE FROM runs WHERE run = ?", (name,)).rowcount:
                db.execute("DELETE FROM spans WHERE run = ?", (name,))
                db.execute("DELETE FROM facts WHERE run = ?", (name,))
            if stamp:
                _store(db, name, stamp, footprint)
        self._indexed[name] = stamp
        self._open.pop(name, None)


def forget_footprints(runs: Path) -> None:
    """The index names files, so it goes whenever a run is deleted."""
    for suffix in ("-wal", "-shm", ""):
        with suppress(OSError):
            runs.with_name(_FILE + suffix).unlink()


def _store(db: sqlite3.Connection, name: str, stamp: str, run: Footprint) -> None:
    writable = json.dumps(sorted(run.writable))
    facts = [
        *(("made", digest, made.time, made.is_private) for digest, made in run.made.items()),
        *(("fetched", digest, 0, None) for digest in run.fetched),
        *(("size", str(size), 0, None) for size in run.sizes),
        *(
            ("original", digest, old.time, json.dumps([old.path, old.state.model_dump()]))
            for digest, old in run.originals.items()
        ),
    ]
    db.execute("INSERT INTO runs VALUES (?, ?, ?)", (name, stamp, bool(run.private)))
    db.executemany(
        "INSERT INTO spans VALUES (?, ?, ?, ?)", [(name, *span, writable) for span in run.spans]
    )
    db.executemany(
        "REPLACE INTO facts (run, kind, key, time, detail) VALUES (?, ?, ?, ?, ?)",
        ((name, *fact) for fact in facts),
    )


def _original(time: float, detail: str) -> Original:
    path, state = json.loads(detail)
    return Original(path, FileState.model_validate(state), time)
