"""A record's vectors, under their texts' digests and with no text, searched exactly."""

import shutil
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_SIMILARITY = 0.2
"""Below this cosine, the nearest memory is only the least unrelated one."""
_BUSY_SECONDS = 30


class VectorIndex:
    """The search runs in memory. The file only saves embedding the texts again."""

    def __init__(self, parent: Path) -> None:
        self._file = parent / "vectors-2.sqlite"
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self.in_use = threading.Lock()
        # The first format. Left there, it would keep the vectors of notes that get deleted.
        shutil.rmtree(parent / "vectors-1", ignore_errors=True)

    def reconcile(self, read_digests: Callable[[], list[str]]) -> list[str]:
        """Drop the vectors of texts that have left the record; return the digests with none."""
        # In this order, or a vector that another process adds now would look stale.
        stored = {digest for (digest,) in self._run("SELECT digest FROM vectors")}
        digests = read_digests()
        if stale := stored.difference(digests):
            self._run("DELETE FROM vectors WHERE digest = ?", [(digest,) for digest in stale])
        unread = [(digest,) for digest in (stored - stale).difference(self._vectors)]
        for digest, data in self._run("SELECT * FROM vectors WHERE digest = ?", unread):
            self._vectors[digest] = np.frombuffer(data, np.float32)
        self._vectors = {d: self._vectors[d] for d in digests if d in self._vectors}
        return [digest for digest in digests if digest not in self._vectors]

    def add(self, vectors: Mapping[str, list[float]]) -> None:
        units = {digest: _unit(vector) for digest, vector in vectors.items()}
        self._run(
            "REPLACE INTO vectors VALUES (?, ?)", [(d, v.tobytes()) for d, v in units.items()]
        )
        self._vectors |= units

    def nearest(self, vector: list[float], limit: int) -> list[str]:
        if not (digests := list(self._vectors)):
            return []
        cosines = np.stack(list(self._vectors.values())) @ _unit(vector)
        best = np.argsort(-cosines, kind="stable")[:limit]
        return [digests[index] for index in best if cosines[index] >= MIN_SIMILARITY]

    def _run(self, statement: str, rows: Sequence[tuple[object, ...]] = ((),)) -> list[Any]:
        """Once for each row of values, in one transaction."""
        with self.in_use:
            try:
                return self._transact(statement, rows)
            except sqlite3.OperationalError:
                raise  # The disk is full or the file is busy, which starting afresh cannot mend.
            except sqlite3.DatabaseError:
                self._file.unlink(missing_ok=True)
                return self._transact(statement, rows)

    def _transact(self, statement: str, rows: Sequence[tuple[object, ...]]) -> list[Any]:
        with closing(sqlite3.connect(self._file, timeout=_BUSY_SECONDS)) as db, db:
            db.execute("PRAGMA secure_delete = ON")
            db.execute("CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB)")
            return [found for row in rows for found in db.execute(statement, row)]


def _unit(vector: list[float]) -> NDArray[np.float32]:
    array = np.array(vector, np.float32)
    return array / (np.linalg.norm(array) or np.float32(1))
