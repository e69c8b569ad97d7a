"""What runs inside a worker: one job after another, until the agent is gone.

The agent watches its time and memory. The limits set here hold when the agent cannot look, as
after Ctrl-Z, and refuse a huge allocation before it is made.
"""

import fcntl
import os
import pickle
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.documents.limits import explained, past_memory

_SPARE_SECONDS = 2
# The agent must hold the answer, so it counts several times against the limit of memory.
_ANSWER_SHARE = 0.2

is_serving = False


class Job(NamedTuple):
    name: str
    read: Callable[[], object]
    seconds: float
    memory_bytes: int
    mapped_bytes: int
    """The limit of its address space."""


def serve() -> None:
    global is_serving
    is_serving = True
    # Standard output is the agent's socket, which a library's warnings must not reach.
    channel = os.dup(1)
    os.dup2(2, 1)
    _die_with_the_agent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # If the machine runs out of memory, Linux then ends this first.
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    with open(channel, "rb", closefd=False) as jobs, open(channel, "wb", closefd=False) as answers:
        while True:
            answer = _answer(pickle.load(jobs))
            answers.writelines([len(answer).to_bytes(8), answer])
            answers.flush()
            del answer


def _answer(job: Job) -> bytes:
    if sys.platform == "linux":  # On macOS, every process starts with gigabytes mapped.
        with suppress(ValueError, OSError):
            hard = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (job.mapped_bytes, hard))
    signal.setitimer(signal.ITIMER_REAL, job.seconds + _SPARE_SECONDS)
    try:
        with suppress(MemoryError), explained(job.name):
            if len(answer := pickle.dumps(job.read())) <= job.memory_bytes * _ANSWER_SHARE:
                return answer
        return pickle.dumps(past_memory(job.name, job.memory_bytes))
    except CommandError as error:
        return pickle.dumps(error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _die_with_the_agent() -> None:
    """Standard input is a pipe that only the agent holds open."""
    fatal = {signal.SIGALRM, signal.SIGIO}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, fatal)
    for number in fatal:
        signal.signal(number, signal.SIG_DFL)
    # On Linux, SIGIO then ends the whole group, even while C code holds the interpreter.
    with suppress(OSError):
        fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(0, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()  # macOS ignores SIGIO.
