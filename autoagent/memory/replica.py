"""This machine's copy of a server's notes, with what it has yet to tell that server.

A note is written here first and searched here, so a server that is away loses and hides none.
"""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from uuid import uuid4

from autoagent.memory.store import MIGRATIONS, Store, digest_of, index_some, insert

FIRST_ID = 9_000_001
"""Far from the ids of a workspace's own memories, which are listed beside these."""

# "waiting" to be sent, "held" by the server, "doomed" to be deleted there, or "gone" from it.
State = Literal["waiting", "held", "doomed", "gone"]


class Record(NamedTuple):
    """A note on the server. Two runs that keep the same text at once have one each."""

    id: str
    run: str
    step: int
    created: float
    text: str


class Replica(Store):
    is_shared = True
    # The search by meaning opens the file as a plain `Store`, so keep as many as that has.
    migrations = (
        (
            *MIGRATIONS[0],
            """CREATE TABLE records (
                id TEXT PRIMARY KEY, run TEXT, step INTEGER, created REAL, text TEXT,
                digest TEXT, state TEXT
            )""",
            "CREATE INDEX by_digest ON records (digest)",
            "CREATE TABLE collection (id TEXT)",
            f"INSERT INTO sqlite_sequence VALUES ('memories', {FIRST_ID - 1})",
        ),
    )

    def add_note(self, run: str, step: int, text: str) -> bool:
        with self._writing() as db:
            digest = digest_of("note", text)
            if db.execute("SELECT 1 FROM records WHERE digest = ?", [digest]).fetchone():
                return False
            _add(db, [Record(uuid4().hex, run, step, time.time(), text)], "waiting")
        return True

    def delete(self, ids: Sequence[int] | None) -> int:
        with self._writing() as db:
            known = dict(db.execute("SELECT id, digest FROM memories"))
            doomed = known.keys() if ids is None else set(ids)
            if missing := doomed - known.keys():
                raise KeyError(min(missing))
            _doom(db, "digest = ?", [(known[id],) for id in doomed])
        return len(doomed)

    def delete_run(self, run: str, after_step: int) -> None:
        with self._writing() as db:
            _doom(db, "run = ? AND step > ?", [(run, after_step)])

    def delete_steps(self, run: str, steps: Iterable[int]) -> None:
        with self._writing() as db:
            _doom(db, "run = ? AND step = ?", [(run, step) for step in steps])

    def records(self, state: State) -> list[Record]:
        with self._open() as db:
            query = "SELECT id, run, step, created, text FROM records WHERE state = ?"
            return [Record(*row) for row in db.execute(query, [state])]

    def states(self) -> dict[str, State]:
        with self._open() as db:
            return dict(db.execute("SELECT id, state FROM records"))

    def move(self, ids: Iterable[str], old: State, new: State) -> None:
        """One that has left `old` meanwhile, as by an undo, stays where it is."""
        with self._writing() as db:
            query = "UPDATE records SET state = ? WHERE id = ? AND state = ?"
            db.executemany(query, [(new, id, old) for id in ids])

    def take(self, records: Iterable[Record]) -> None:
        with self._writing() as db:
            _add(db, records, "held")

    def drop(self, ids: Iterable[str]) -> None:
        """Those that another machine has deleted."""
        with self._writing() as db:
            db.executemany("DELETE FROM records WHERE id = ? AND state = 'held'", zip(ids))
            _show_records(db)

    def meet(self, collection: str) -> None:
        """A collection that was made anew has lost its notes, which is not to delete them."""
        with self._writing() as db:
            if db.execute("SELECT id FROM collection").fetchone() != (collection,):
                db.execute("UPDATE records SET state = 'waiting' WHERE state = 'held'")
                db.execute("DELETE FROM collection")
                db.execute("INSERT INTO collection VALUES (?)", [collection])


def _add(db: sqlite3.Connection, records: Iterable[Record], state: State) -> None:
    rows = [(*record, digest_of("note", record.text), state) for record in records]
    db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    _show_records(db)


def _doom(db: sqlite3.Connection, which: str, values: Sequence[Sequence[object]]) -> None:
    """Even one that waits: it may be on its way. Only its id stays."""
    change = "UPDATE records SET state = 'doomed', text = '', digest = '', run = ''"
    if db.executemany(f"{change} WHERE {which}", values).rowcount > 0:
        _show_records(db)


def _show_records(db: sqlite3.Connection) -> None:
    """Make the searchable notes those of the records, each text once."""
    stale = db.execute(
        """DELETE FROM memories WHERE NOT EXISTS
        (SELECT 1 FROM records WHERE digest = memories.digest AND run = memories.run)"""
    )
    if stale.rowcount:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
    for run, step, created, text in db.execute(
        """SELECT run, step, created, text FROM records
        WHERE text != '' AND digest NOT IN (SELECT digest FROM memories) ORDER BY created"""
    ).fetchall():
        insert(db, "note", [(run, step, "", text)], created)
    while index_some(db, "note"):
        pass
