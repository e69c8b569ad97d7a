"""A process that runs readers, as the agent sees it. `worker_main` is what runs inside."""

import atexit
import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoagent.documents.worker_main import Job

POLL_SECONDS = 0.02
_PS_SECONDS = 0.1
_HAS_PROC = os.path.exists("/proc/self/statm")
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from autoagent.documents.worker_main import serve; serve()"
)
# A reader gets none of the user's keys.
_PASSED_ON = ("PATH", "HOME", "TMPDIR", "PYTHON", "LD_", "DYLD_", "FONTCONFIG_")

_living: set["Worker"] = set()


class WorkerEndedError(Exception):
    """Its message says how, as in "crashed (Segmentation fault)"."""


class Worker:
    """It is a new interpreter, since a fork is unsafe in a program with threads."""

    def __init__(self) -> None:
        variables = {k: v for k, v in os.environ.items() if k.startswith(_PASSED_ON)}
        self._socket, theirs = socket.socketpair()
        with theirs:
            theirs.setblocking(True)  # Whatever default a library has set.
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-X", "utf8", "-c", _START, *_import_path()],
                stdin=subprocess.PIPE,  # Never written. It closes when the agent dies.
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                # NumPy would map memory for each core, and glibc for each thread.
                env=variables | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
                start_new_session=True,
            )
        self._socket.settimeout(POLL_SECONDS)
        self._weighed = (-math.inf, 0)
        self.mapped_bytes = 0
        """Its address space when it was last weighed, where the system tells."""
        _living.add(self)

    def ask(self, job: Job, check: Callable[[], None]) -> object:
        """The job's result or error. If this raises, the worker is of no further use."""
        try:
            unsent = memoryview(pickle.dumps(job))
            while unsent:
                try:
                    unsent = unsent[self._socket.send(unsent) :]
                except TimeoutError:
                    check()
            size = int.from_bytes(self._receive(8, check))
            return pickle.loads(self._receive(size, check))
        except ConnectionError:
            raise WorkerEndedError(self._ending()) from None

    def _receive(self, size: int, check: Callable[[], None]) -> bytearray:
        missing = memoryview(received := bytearray(size))
        while missing:
            try:
                if not (count := self._socket.recv_into(missing)):
                    raise ConnectionResetError
                missing = missing[count:]
            except TimeoutError:
                check()
        return received

    def _ending(self) -> str:
        self.kill()
        code = self._process.returncode
        return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def resident_bytes(self) -> int:
        """Without /proc, as on macOS, this counts the programs that it has started too."""
        pid = self._process.pid
        with suppress(OSError, ValueError):
            if _HAS_PROC:
                mapped, resident = Path(f"/proc/{pid}/statm").read_bytes().split()[:2]
                # One that is ending has none left.
                self.mapped_bytes = int(mapped) * os.sysconf("SC_PAGE_SIZE") or self.mapped_bytes
                return int(resident) * os.sysconf("SC_PAGE_SIZE")
            if time.monotonic() > self._weighed[0] + _PS_SECONDS:
                command = ["/bin/ps", "-o", "rss=", "-g", str(pid)]
                sizes = subprocess.run(command, capture_output=True).stdout
                self._weighed = time.monotonic(), sum(map(int, sizes.split())) * 1024
        return self._weighed[1]

    def kill(self) -> None:
        """End it, and any program that it has started."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses, for a zombie.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.let_go()

    def let_go(self) -> None:
        _living.discard(self)
        self._socket.close()
        assert self._process.stdin is not None
        self._process.stdin.close()


def _import_path() -> list[str]:
    """The agent's own, without the current folder: a run may have left an `lxml.py` there."""
    ours = str(Path(__file__).parents[2])
    others = ["", os.curdir]
    with suppress(OSError):
        others.append(os.getcwd())
    kept = [path for path in sys.path if path == ours or path not in others]
    return [*map(os.path.abspath, kept), ours]


def _for_all(action: Callable[[Worker], None]) -> None:
    for worker in list(_living):
        action(worker)


atexit.register(_for_all, Worker.kill)
# A forked process must not hold the pipes open, or the workers would outlive the agent.
os.register_at_fork(after_in_child=lambda: _for_all(Worker.let_go))
