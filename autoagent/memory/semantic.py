"""Search by meaning, asked of a child process that starts at the first search.

The model takes memory, a backlog takes a core, and a download can hang. In a process of their own,
none of these holds up the run, and it can always stop waiting.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.memory.store import Store

WAIT_SECONDS = 30
"""After this, a search goes on with words alone."""
_POLL_SECONDS = 0.1


class SemanticSearch:
    worker: tuple[str, ...] = (sys.executable, "-m", "autoagent.memory.worker")

    def __init__(self, home: Home, environment: Environment) -> None:
        self._home = home
        self._environment = environment
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._is_answer_owed = False
        self._has_failed = False

    def nearest(
        self,
        store: Store,
        query: str,
        limit: int,
        tell_user: Callable[[str], None],
        checkpoint: Callable[[], None],
    ) -> tuple[list[str], int]:
        """The digests of the nearest memories, and how many memories have no vector yet."""
        with self._lock:
            if self._is_answer_owed:  # To a search that gave up: do not wait a second time.
                self._answer(0, tell_user, checkpoint)
            if self._has_failed or self._is_answer_owed:
                return [], 0
            self._is_answer_owed = True
            try:
                self._ask(store, {"query": query, "limit": limit})
            except OSError as error:
                self._replies.put({"failure": f"its process cannot be reached ({error})"})
            answer = self._answer(WAIT_SECONDS, tell_user, checkpoint)
            if self._is_answer_owed:
                tell_user("Search by meaning is not ready. Until it is, memory searches by words.")
            return answer

    def close(self) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()
            try:
                self._process.wait(5)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def _answer(
        self, seconds: float, tell_user: Callable[[str], None], checkpoint: Callable[[], None]
    ) -> tuple[list[str], int]:
        deadline = time.monotonic() + seconds
        while self._is_answer_owed and (time.monotonic() < deadline or not self._replies.empty()):
            checkpoint()
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if "notice" in reply:
                tell_user(reply["notice"])
                continue
            self._is_answer_owed = False
            if "failure" not in reply:
                return reply["digests"], reply["waiting"]
            self._has_failed = True
            tell_user(f"Memory searches by words only, not by meaning: {reply['failure']}.")
        return [], 0

    def _ask(self, store: Store, request: dict[str, object]) -> None:
        if self._process is None:
            record, models = store.path.absolute(), self._home.folder("models").absolute()
            self._process = subprocess.Popen(
                [*self.worker, record, models],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=record.parent,  # Where there is no module to import by mistake.
                env=self._variables(),
                umask=0o077,
                start_new_session=True,  # Ctrl-C must not stop it half way through a write.
            )
            threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()
        assert self._process.stdin
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()

    def _read(self, replies: IO[bytes]) -> None:
        with replies:
            for line in replies:
                with suppress(ValueError):  # Something printed before the worker took over.
                    self._replies.put(json.loads(line))
        self._replies.put({"failure": "its process ended"})

    def _variables(self) -> dict[str, str]:
        variables = dict(os.environ)
        for name in ("HF_HUB_OFFLINE", "HF_ENDPOINT"):
            if value := self._environment.get(name):
                variables[name] = value
        return variables | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
