"""Notes that many machines share through a Chroma server.

Chroma's client runs in a child process. It is slow to import, waits for ever on a silent server,
and obeys the `.env` of whichever folder it starts in.
"""

import hashlib
import json
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec

from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.extras import install_hint
from autoagent.core.home import Home
from autoagent.core.settings import Option
from autoagent.memory.address import VARIABLE, login_headers, without_login
from autoagent.memory.replica import Replica

WAIT_SECONDS = 15.0
"""After this, the run goes on with the replica, and the exchange goes on beside it."""
_STUCK_SECONDS = 120.0
_POLL_SECONDS = 0.1
_FOLDER, _ADDRESS = "shared-notes", "address"


class SharedNotes:
    worker: tuple[str, ...] = (sys.executable, "-m", "autoagent.memory.chroma_worker")

    def __init__(self, url: str, home: Home, environment: Environment) -> None:
        self.address = without_login(url)
        self._headers = login_headers(self.address, url, environment.get(VARIABLE))
        self._environment = environment
        # One for the machine: a batch job's workspace is never used again, to send what waits.
        key = hashlib.sha256(os.fsencode(self.address)).hexdigest()[:16]
        self._folder = home.folder(_FOLDER, key)
        self.store = Replica(self._folder / "notes.db")
        with suppress(OSError):
            if not (self._folder / _ADDRESS).exists():
                (self._folder / _ADDRESS).write_bytes(os.fsencode(self.address))
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._asked: float | None = None
        """When the exchange that has not ended began."""

    @classmethod
    def all_in(cls, home: Home, environment: Environment) -> Iterator["SharedNotes"]:
        """Every collection that this machine has used."""
        for file in home.root.glob(f"{_FOLDER}/*/{_ADDRESS}"):
            with suppress(OSError, UsageError):
                yield cls(os.fsdecode(file.read_bytes()), home, environment)

    @property
    def unsent(self) -> int:
        """How many notes and deletions the server has yet to hear of."""
        return sum(state in ("waiting", "doomed") for state in self.store.states().values())

    def sync(self, checkpoint: Callable[[], None] = lambda: None, *, patient: bool = False) -> str:
        """Exchange what is new, and return the problem, if any.

        Unless `patient`, a server that is known to be slow is not waited for a second time.
        """
        if not find_spec("chromadb"):
            return 'the "chroma" extra is not installed'
        with self._lock:
            deadline = time.monotonic() + WAIT_SECONDS
            if self._asked and time.monotonic() - self._asked > _STUCK_SECONDS:
                self.close()
            try:
                if self._asked and self._answer(0, checkpoint) is None:
                    if not patient:
                        return "it is slow to answer"
                    # A request that was lost never ends, while the server may be back.
                    if self._answer(deadline, checkpoint) is None:
                        self.close()
                        deadline = time.monotonic() + WAIT_SECONDS
                self._ask()
                problem = self._answer(deadline, checkpoint)
            except (OSError, ValueError):
                self.close()
                return "its client has ended"
        return "it is slow to answer" if problem is None else self._environment.redact(problem)

    def close(self) -> None:
        if process := self._process:
            self._process = self._asked = None
            with suppress(OSError), process:
                process.kill()

    def _ask(self) -> None:
        if self._process is None:
            variables = {
                name: value
                for name, value in os.environ.items()
                if not name.upper().startswith(("CHROMA_", "OTEL_"))
            }
            self._process = subprocess.Popen(
                [*self.worker, self.store.path.absolute()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd=self._folder,
                env=variables | {"ANONYMIZED_TELEMETRY": "False"},
                umask=0o077,
                start_new_session=True,  # After Ctrl-C it still has the last notes to send.
            )
        assert self._process.stdin
        request = {"address": self.address, "headers": self._headers}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._asked = time.monotonic()

    def _answer(self, deadline: float, checkpoint: Callable[[], None]) -> str | None:
        assert self._process
        assert self._process.stdout
        poll = select.poll()
        poll.register(self._process.stdout, select.POLLIN)
        while not poll.poll(_POLL_SECONDS * 1000 if deadline else 0):
            if time.monotonic() > deadline:
                return None
            checkpoint()
        self._asked = None
        return str(json.loads(self._process.stdout.readline()))


def refuse_without_client() -> None:
    if not find_spec("chromadb"):
        raise UsageError(Option("memory"), f' needs the "chroma" extra. {install_hint("chroma")}')
