"""The process that speaks to Chroma. For each line in, it levels the replica with the server."""

import gc
import json
import os
import queue
import random
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from autoagent.core.errors import AutoagentError
from autoagent.core.text import encodable, one_line
from autoagent.memory.replica import Record, Replica
from autoagent.memory.store import MAX_NOTE_CHARACTERS

MAX_NOTES = 20_000
# Marks our records and gives their format, so that no other record is read or deleted.
_OURS = {"autoagent": 1}
_PAGE, _PAGE_OF_IDS = 250, 5_000
T = TypeVar("T")


def main() -> None:
    gc.set_threshold(100_000)  # Importing the client makes many objects, and no garbage.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not be read as a reply.
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(json.loads(line))
        os._exit(0)  # The run has ended, or died. What was not confirmed is sent again.

    threading.Thread(target=listen, daemon=True).start()
    replica, client = Replica(Path(sys.argv[1])), None
    while request := requests.get():
        server, _, name = request["address"].rpartition("/")
        problem = ""
        try:
            client = client or connect(server, request["headers"])
            sync(replica, client.get_or_create_collection(name, embedding_function=None))
        except Exception as error:  # The client raises plain `Exception` too.
            problem = _explained(error)
        print(json.dumps(problem), file=replies, flush=True)


def connect(server: str, headers: dict[str, str]) -> Any:
    import chromadb
    from chromadb.config import Settings

    settings = Settings(anonymized_telemetry=False)
    is_secure = server.startswith("https")
    return chromadb.HttpClient(server, ssl=is_secure, headers=headers, settings=settings)


def sync(replica: Replica, collection: Any) -> None:
    """Each step can be repeated, so it may be cut off anywhere, and several may run at once."""
    replica.meet(str(collection.id))
    for notes in _pages(replica.records("waiting")):
        collection.upsert(
            ids=[note.id for note in notes],
            documents=[note.text for note in notes],
            metadatas=[_OURS | {"run": n.run, "step": n.step, "created": n.created} for n in notes],
            # Chroma demands a vector. Each machine searches by its own, if it has the embedder.
            embeddings=[[random.random()] for _ in notes],
        )
        replica.move((note.id for note in notes), "waiting", "held")
    for ids in _pages([note.id for note in replica.records("doomed")]):
        collection.delete(ids=ids)
        replica.move(ids, "doomed", "gone")

    # In this order, or a note that another process sends now would look deleted.
    states = replica.states()
    there = _ids_in(collection)
    for ids in _pages([id for id in there if states.get(id) == "gone"]):
        collection.delete(ids=ids)  # A slow request brought it after its deletion.
    for ids in _pages([id for id in states.keys() - there if states[id] == "held"]):
        # Asked again by name, as a deletion between two pages shifts the later ones.
        replica.drop(set(ids).difference(collection.get(ids=ids, include=[])["ids"]))
    for ids in _pages(sorted(there - states.keys())):
        got = collection.get(ids=ids, include=["documents", "metadatas"])
        replica.take(map(_record, got["ids"], got["documents"], got["metadatas"]))


def _ids_in(collection: Any) -> set[str]:
    found: set[str] = set()
    for offset in range(0, MAX_NOTES + 1, _PAGE_OF_IDS):
        ids = collection.get(where=_OURS, include=[], limit=_PAGE_OF_IDS, offset=offset)["ids"]
        found.update(ids)
        if len(ids) < _PAGE_OF_IDS:
            break
    if len(found) > MAX_NOTES:
        raise AutoagentError(f"it holds over {MAX_NOTES:,} notes; name another collection")
    return found


def _record(id: str, text: str | None, about: Mapping[str, Any] | None) -> Record:
    """Whoever can reach the server may have written it."""

    def number(name: str, most: float) -> float:
        value = (about or {}).get(name)
        return value if isinstance(value, int | float) and 0 <= value <= most else most

    run = one_line(encodable(str((about or {}).get("run") or "unknown")), 60)
    text = encodable((text or "")[:MAX_NOTE_CHARACTERS]).strip()
    return Record(id, run, int(number("step", 1e9)), number("created", time.time()), text)


def _pages(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _PAGE] for start in range(0, len(items), _PAGE))


def _explained(error: BaseException) -> str:
    """The client wraps the error that tells the cause in others."""
    cause: BaseException | None = error
    while cause:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403):
            return "it refused the login; put the URL with its password in AUTOAGENT_MEMORY"
        if status and status not in (400, 422):
            return f"it answered with status {status}"
        if isinstance(cause, OSError):
            return f"it cannot be reached ({one_line(cause.strerror or str(cause), 100)})"
        cause = cause.__cause__ or cause.__context__
    if "dimension" in str(error):
        return "that collection holds another program's vectors; name another"
    return one_line(str(error) or type(error).__name__, 200).rstrip(".")


if __name__ == "__main__":
    main()
