"""The record of one workspace's memories: a SQLite file, with an FTS5 index of their words."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autoagent.core.errors import AutoagentError
from autoagent.memory import words

MAX_NOTE_CHARACTERS = 2_000
MAX_ARCHIVED_PASSAGES = 20_000
"""Past this, the oldest passages of steps go. Notes stay."""
_INDEXING_BATCH = 250

# A file's format version is how many of these it has had. Add to them; never edit one.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE memories (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            digest TEXT NOT NULL UNIQUE,
            is_indexed INTEGER NOT NULL DEFAULT 0,
            kind TEXT NOT NULL,
            run TEXT NOT NULL,
            step INTEGER NOT NULL,
            created REAL NOT NULL,
            source TEXT NOT NULL,
            text TEXT NOT NULL
        )""",
        "CREATE INDEX by_kind ON memories (kind, id, digest)",
        "CREATE INDEX unindexed ON memories (kind) WHERE NOT is_indexed",
        "CREATE VIRTUAL TABLE words USING fts5 (kind, text, tokenize = 'porter unicode61')",
        """CREATE TRIGGER unindex AFTER DELETE ON memories WHEN old.is_indexed
            BEGIN DELETE FROM words WHERE rowid = old.id; END""",
    ),
)
_SELECT = "SELECT id, kind, run, step, created, source, text FROM memories"

Kind = Literal["note", "step"]


class MemoryStoreError(AutoagentError):
    """The record cannot be read or written now."""


@dataclass(frozen=True)
class Memory:
    id: int
    kind: Kind
    """A note was given to `remember`; a step is a passage of one that left the window."""
    run: str
    step: int
    created: float
    source: str
    """For a step, the command that gave this text."""
    text: str
    is_shared: bool = False
    """A server holds it, so anyone who can reach that may have written it."""


class Store:
    """Each call has a connection of its own, so threads and processes share the file safely."""

    migrations = MIGRATIONS
    is_shared = False

    def __init__(self, path: Path, wait_seconds: float = 10) -> None:
        self.path = path
        self.wait_seconds = wait_seconds

    def add_note(self, run: str, step: int, text: str) -> bool:
        """Whether the note is new."""
        with self._writing() as db:
            is_new = insert(db, "note", [(run, step, "", text)]) > 0
            index_some(db, "note")
        return is_new

    def add_passages(self, passages: Iterable[tuple[str, int, str, str]]) -> None:
        """Keep each run, step, source and text. `index_words` makes them searchable."""
        with self._writing() as db:
            insert(db, "step", passages)
            db.execute(
                """DELETE FROM memories WHERE kind = 'step' AND id <= (
                SELECT id FROM memories WHERE kind = 'step' ORDER BY id DESC LIMIT 1 OFFSET ?)""",
                [MAX_ARCHIVED_PASSAGES],
            )

    def index_words(self) -> bool:
        """Index a batch of the waiting passages, and say whether more may wait."""
        with self._writing() as db:
            return index_some(db, "step") == _INDEXING_BATCH

    def matching(self, query: str, limit: int, kind: Kind | None = None) -> list[Memory]:
        """The memories that share words with the query, best first."""
        if not (terms := words.match_expression(query)):
            return []
        expression = f"text: ({terms})" + (f" AND kind: {kind}" if kind else "")
        return self._memories(
            """JOIN (SELECT rowid AS hit, bm25(words, 0, 1) AS score FROM words WHERE words MATCH ?
            ORDER BY score, hit DESC LIMIT ?) ON id = hit ORDER BY score, id DESC""",
            [expression, limit],
        )

    def newest(self, limit: int | None, kind: Kind | None = None) -> list[Memory]:
        clause = "WHERE kind = coalesce(?, kind) ORDER BY id DESC LIMIT ?"
        return self._memories(clause, [kind, -1 if limit is None else limit])

    def digests(self) -> list[str]:
        """A name for each text that depends on the text alone: notes first, then the newest."""
        with self._open() as db:
            rows = db.execute("SELECT digest FROM memories ORDER BY kind, id DESC")
            return [digest for (digest,) in rows]

    def with_digests(self, digests: Sequence[str]) -> dict[str, Memory]:
        """Those that still exist, in the order given."""
        with self._open() as db:
            rows = {d: db.execute(f"{_SELECT} WHERE digest = ?", [d]).fetchone() for d in digests}
        return {digest: self._memory(row) for digest, row in rows.items() if row}

    def delete(self, ids: Sequence[int] | None) -> int:
        """Delete these memories, or all with `None`. If one does not exist, none is deleted."""
        with self._writing() as db:
            known = {id for (id,) in db.execute("SELECT id FROM memories")}
            doomed = known if ids is None else set(ids)
            if missing := doomed - known:
                raise KeyError(min(missing))
            db.executemany("DELETE FROM memories WHERE id = ?", [(id,) for id in doomed])
            # Until its segments are merged, FTS5 still holds the words of what was deleted.
            db.execute("INSERT INTO words (words) VALUES ('optimize')")
        return len(doomed)

    def delete_run(self, run: str, after_step: int) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM memories WHERE run = ? AND step > ?", [run, after_step])

    def delete_steps(self, run: str, steps: Iterable[int]) -> None:
        with self._writing() as db:
            db.executemany(
                "DELETE FROM memories WHERE run = ? AND step = ?", [(run, s) for s in steps]
            )

    def _memories(self, clause: str, values: Sequence[object]) -> list[Memory]:
        with self._open() as db:
            return [self._memory(row) for row in db.execute(f"{_SELECT} {clause}", values)]

    def _memory(self, row: tuple[int, Kind, str, int, float, str, str]) -> Memory:
        return Memory(*row, self.is_shared)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            # Only if missing: closing any handle of the file would drop other threads' locks.
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            connection = sqlite3.connect(self.path, timeout=self.wait_seconds, isolation_level=None)
            with closing(connection) as db:
                db.execute("PRAGMA secure_delete = ON")
                self._migrate(db)
                yield db
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            cure = "Try again." if is_busy else "If it is damaged, move it away to start afresh."
            raise MemoryStoreError(
                f"Cannot use the memories in {self.path}: {error}. {cure}"
            ) from error

    def _migrate(self, db: sqlite3.Connection) -> None:
        if _version(db) == len(self.migrations):
            return
        with db:
            db.execute("BEGIN IMMEDIATE")
            if _version(db) > len(self.migrations):
                raise MemoryStoreError(
                    f"A newer autoagent wrote the memories in {self.path}. Upgrade to use them."
                )
            for migration in self.migrations[_version(db) :]:
                for statement in migration:
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {len(self.migrations)}")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def digest_of(kind: Kind, text: str) -> str:
    return hashlib.sha256(f"{kind} {text}".encode()).hexdigest()[:24]


def insert(
    db: sqlite3.Connection,
    kind: Kind,
    rows: Iterable[tuple[str, int, str, str]],
    created: float | None = None,
) -> int:
    """A text that is already kept stays with the run and step that first had it."""
    now = created or time.time()
    return db.executemany(
        """INSERT INTO memories (digest, kind, created, run, step, source, text)
        SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7
        WHERE NOT EXISTS (SELECT 1 FROM memories WHERE digest = ?1)""",
        ((digest_of(kind, row[-1]), kind, now, *row) for row in rows),
    ).rowcount


def index_some(db: sqlite3.Connection, kind: Kind) -> int:
    rows = db.execute(
        "SELECT id, text FROM memories INDEXED BY unindexed WHERE NOT is_indexed AND kind = ? "
        "LIMIT ?",
        [kind, _INDEXING_BATCH],
    ).fetchall()
    for id, text in rows:
        db.execute(
            "INSERT INTO words (rowid, kind, text) VALUES (?, ?, ?)",
            [id, kind, words.indexed(text)],
        )
        db.execute("UPDATE memories SET is_indexed = 1 WHERE id = ?", [id])
    return len(rows)
