"""The process of a search by meaning: JSON lines in and out, and the backlog in between."""

import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from autoagent.core.errors import AutoagentError
from autoagent.core.text import one_line
from autoagent.memory import embedder
from autoagent.memory.store import MemoryStoreError, Store
from autoagent.memory.vectors import VectorIndex

CATCH_UP_SECONDS = 2.0
"""How long a search spends on memories that have no vector, before it answers without them."""
_BATCH = 16


def main(load: Callable[[Path, Callable[[str], None]], embedder.Embed] = embedder.load) -> None:
    record, models = map(Path, sys.argv[1:])
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not be read as a reply.

    def send(**reply: object) -> None:
        print(json.dumps(reply), file=replies, flush=True)

    index = VectorIndex(record.parent)
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            requests.put(json.loads(line))
        with index.in_use:  # The run has ended, or died. Finish a write, and nothing else.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        embed = load(models, lambda text: send(notice=text))
        _serve(Store(record), index, embed, requests, send)
    except AutoagentError as error:
        send(failure=str(error))
    except Exception as error:
        send(failure=one_line(f"{type(error).__name__}: {error}", 200))
    os._exit(1)  # A normal exit would wait for the listener's hold on standard input.


def _serve(
    store: Store,
    index: VectorIndex,
    embed: embedder.Embed,
    requests: queue.SimpleQueue[dict[str, Any]],
    send: Callable[..., None],
) -> None:
    waiting = 0
    while True:
        if waiting and requests.empty():
            waiting = _catch_up(store, index, embed, must_stop=lambda: not requests.empty())
            continue
        request = requests.get()
        waiting = _catch_up(store, index, embed, must_stop=lambda: False)
        send(digests=index.nearest(embed(request["query"]), request["limit"]), waiting=waiting)


def _catch_up(
    store: Store, index: VectorIndex, embed: embedder.Embed, must_stop: Callable[[], bool]
) -> int:
    """Embed for a short while, notes first, and return how many memories still wait."""
    vectors: dict[str, list[float]] = {}
    try:
        missing = index.reconcile(store.digests)
        deadline = time.monotonic() + CATCH_UP_SECONDS
        batches = (missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH))
        for digest, memory in (pair for b in batches for pair in store.with_digests(b).items()):
            if must_stop() or time.monotonic() > deadline:
                break
            vectors[digest] = embed(memory.text)
    except MemoryStoreError:  # The run reports a bad record itself; a busy one can wait.
        return 0
    if vectors:
        index.add(vectors)
    return len(missing) - len(vectors)


if __name__ == "__main__":
    main()
