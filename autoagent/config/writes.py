"""An index of what runs wrote, and when they could write. It is made from their journals.

It outlasts a deleted run, and so holds files' paths and contents only as digests.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home

_FILE = "writes-v1.sqlite"
_TABLES = """
CREATE TABLE IF NOT EXISTS runs (run TEXT PRIMARY KEY, stamp TEXT, workspace BLOB, commits TEXT);
CREATE TABLE IF NOT EXISTS spans (
    run TEXT, start REAL, scope BLOB, unseen INTEGER, end REAL,
    PRIMARY KEY (run, start, scope, unseen));
CREATE TABLE IF NOT EXISTS versions (
    place BLOB, digest TEXT, run TEXT, first REAL, last REAL, previous TEXT,
    PRIMARY KEY (place, digest)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_digest ON versions (digest);
"""


class Span(NamedTuple):
    """A time in which a run could write beneath a folder."""

    run: str
    start: float
    scope: Path
    unseen: bool
    """Its journal may not list what it wrote."""
    end: float


class Version(NamedTuple):
    """One content that a path has had."""

    run: str | None
    """The run that wrote it unasked. `None` if it is the user's."""
    last: float
    """When a run or an undo last wrote there."""
    previous: str | None
    """The digest of the content that it replaced."""


class Writes:
    def __init__(self, home: Home) -> None:
        self._path = home.folder() / _FILE
        with self._explained():
            self._path.touch(mode=0o600)
            self._db = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
            self._db.executescript(_TABLES)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Call the other methods inside this."""
        with self._explained(), self._db:
            yield

    def close(self) -> None:
        self._db.close()

    def stamp_of(self, run: str) -> str | None:
        row = self._db.execute("SELECT stamp FROM runs WHERE run = ?", (run,)).fetchone()
        return str(row[0]) if row else None

    def note_run(self, run: str, stamp: str, workspace: Path, commits: str) -> None:
        row = (run, stamp, os.fsencode(workspace), commits)
        self._db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?)", row)

    def start_of(self, run: str) -> tuple[Path, str]:
        """The run's workspace, and git's newest commits as it began."""
        query = "SELECT workspace, commits FROM runs WHERE run = ?"
        workspace, commits = self._db.execute(query, (run,)).fetchone()
        return Path(os.fsdecode(workspace)), commits

    def add_span(self, span: Span) -> None:
        row = span._replace(scope=os.fsencode(span.scope))  # type: ignore[arg-type]
        self._db.execute("REPLACE INTO spans VALUES (?, ?, ?, ?, ?)", row)

    def drop_spans(self, run: str, since: float) -> None:
        self._db.execute("DELETE FROM spans WHERE run = ? AND start >= ?", (run, since))

    def first_call_of(self, run: str) -> float:
        row = self._db.execute("SELECT min(start) FROM spans WHERE run = ?", (run,)).fetchone()
        return float(row[0] or 0)

    def spans_at(self, moment: float) -> list[Span]:
        rows = self._db.execute("SELECT * FROM spans WHERE ? BETWEEN start AND end", (moment,))
        return [Span(run, start, Path(os.fsdecode(s)), *rest) for run, start, s, *rest in rows]

    def add_version(
        self, path: Path, digest: str, run: str | None, time: float, previous: str | None = None
    ) -> None:
        """A content belongs to whoever had it there first. A `time` of 0 settles that."""
        self._db.execute(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (place, digest) "
            "DO UPDATE SET run = CASE WHEN excluded.first < first THEN excluded.run ELSE run END, "
            "first = min(first, excluded.first), last = max(last, excluded.last), "
            "previous = coalesce(previous, excluded.previous)",
            (_place(path), digest, run, time, time, previous),
        )

    def note_undo(self, path: Path, time: float) -> None:
        query = "UPDATE versions SET last = max(last, ?) WHERE place = ?"
        self._db.execute(query, (time, _place(path)))

    def versions_at(self, path: Path) -> dict[str, Version]:
        query = "SELECT digest, run, last, previous FROM versions WHERE place = ?"
        return {row[0]: Version(*row[1:]) for row in self._db.execute(query, (_place(path),))}

    def writers_of(self, digest: str) -> set[str]:
        """The runs that wrote this content unasked, under any name."""
        query = "SELECT run FROM versions WHERE digest = ? AND run IS NOT NULL"
        return {run for (run,) in self._db.execute(query, (digest,))}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise AutoagentError(
                f"Cannot use {self._path}: {error}. Check that its disk has room. If it is "
                "damaged, delete it: it is made again from the runs that you have kept."
            ) from error


def _place(path: Path) -> bytes:
    return hashlib.sha256(os.fsencode(path)).digest()[:16]
