"""The Chroma index of a record: vectors under their texts' digests, and no text."""

import shutil
import threading
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

MIN_SIMILARITY = 0.2
"""Below this cosine, the nearest memory is only the least unrelated one."""
_BATCH = 1_000
# Look-alike steps form tight clusters, in which Chroma's default search loses its way and misses
# a lone note. With these it comes close to an exact search.
_HNSW: Any = {"space": "cosine", "max_neighbors": 48, "ef_construction": 400, "ef_search": 2_000}

T = TypeVar("T")


class VectorIndex:
    """Chroma is not safe across processes, so they take turns, and reopen it after another's."""

    def __init__(self, parent: Path) -> None:
        self._folder = parent / "vectors-1"
        self._file_lock = FileLock(parent / "vectors.lock")
        self._last_user = parent / "vectors.user"
        self._name = uuid.uuid4().hex
        self._client: Any = None
        self._collection: Any = None
        self._digests: set[str] = set()
        self.in_use = threading.Lock()

    def reconcile(self, read_digests: Callable[[], list[str]]) -> list[str]:
        """Drop the vectors of texts that have left the record; return the digests with none."""

        def act() -> list[str]:
            stale = list(self._digests.difference(digests))
            for start in range(0, len(stale), _BATCH):
                self._collection.delete(stale[start : start + _BATCH])
            self._digests.difference_update(stale)
            return [digest for digest in digests if digest not in self._digests]

        with self._file_lock:  # Or a vector that another process adds now would look stale.
            digests = read_digests()
            return self._in_turn(act)

    def add(self, vectors: Mapping[str, list[float]]) -> None:
        def act() -> None:
            new = [digest for digest in vectors if digest not in self._digests]
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                self._collection.add(batch, [vectors[digest] for digest in batch])
            self._digests.update(new)

        self._in_turn(act)

    def nearest(self, vector: list[float], limit: int) -> list[str]:
        def act() -> list[str]:
            hits = self._collection.query([vector], n_results=limit, include=["distances"])
            pairs = zip(hits["ids"][0], hits["distances"][0], strict=True)
            return [digest for digest, distance in pairs if 1 - distance >= MIN_SIMILARITY]

        return self._in_turn(act)

    def _in_turn(self, act: Callable[[], T]) -> T:
        with self._file_lock, self.in_use:
            # The name is blank during a turn, so a blank one tells of a process that died in it.
            last_user = self._last_user.read_bytes() if self._last_user.exists() else b""
            self._last_user.write_bytes(b"")
            try:
                if last_user != self._name.encode():
                    self._open(afresh=not last_user)
                result = act()
            except Exception:  # Whatever is wrong with the index, the record can replace it.
                self._open(afresh=True)
                result = act()
            self._last_user.write_text(self._name)
            return result

    def _open(self, afresh: bool) -> None:
        import chromadb
        from chromadb.api.shared_system_client import SharedSystemClient

        with suppress(Exception):
            self._client.close()
        # A client that failed to open stays in this cache, and would be handed out again.
        SharedSystemClient.clear_system_cache()
        if afresh:
            shutil.rmtree(self._folder, ignore_errors=True)
        settings = chromadb.config.Settings(anonymized_telemetry=False)
        self._client = chromadb.PersistentClient(self._folder, settings)
        self._collection = self._client.get_or_create_collection(
            "memories", configuration={"hnsw": _HNSW}, embedding_function=None
        )
        self._digests = set(self._collection.get(include=[])["ids"])
