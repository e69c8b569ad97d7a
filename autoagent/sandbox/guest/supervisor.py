"""Starts one program, holds it to its limits, and ends all that it started.

The supervisor stays outside the sandbox. Its control is a socket to the agent: when that closes,
as it does even on `kill -9`, the supervisor ends everything and removes the temporary folder.
"""

import ctypes
import marshal
import os
import resource
import select
import sys
import time

from .process_tree import ProcessTree, exceeds_memory

TYPE_CHECKING = False  # `typing` takes as long to import as all the rest.
if TYPE_CHECKING:
    from typing import Any, NoReturn

_WATCH_SECONDS = 0.05 if sys.platform == "linux" else 0.5
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25
_SPARE_THREADS = 4096
libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    control = int(sys.argv[1])
    os.set_inheritable(control, False)
    with open(control, "rb", closefd=False) as stream:
        job = marshal.load(stream)
    if sys.platform == "linux":
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    broker = None
    if job["landlock"]:
        from .broker import Broker

        broker = Broker(**job["landlock"])
    leader = os.fork()
    if leader == 0:
        _exec_program(job, broker)
    for descriptor in job["descriptors"]:
        os.close(descriptor)
    tree = ProcessTree()
    try:
        ending = _watch(job, leader, control, tree, broker)
    finally:
        tree.end(leader)
    try:
        os.write(control, f"{ending}\n".encode())
        while os.read(control, 1):  # The agent may want a look at the folder first.
            pass
    except OSError:
        pass
    _remove(job["temporary"])


def _exec_program(job: "dict[str, Any]", broker: "Any") -> "NoReturn":
    try:
        os.setsid()
        os.nice(5)
        for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores them, and programs would inherit that.
            libc.signal(number, None)
        _lower(resource.RLIMIT_CORE, 0)
        if sys.platform == "linux":
            libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
            _lower(resource.RLIMIT_DATA, job["memory"])
            # A backstop between two looks of the supervisor. It counts all of the user's threads.
            with open("/proc/loadavg", "rb") as load:
                threads = int(load.read().split()[3].split(b"/")[1])
            _lower(resource.RLIMIT_NPROC, threads + _SPARE_THREADS)
        os.chdir(job["folder"])
        if broker:
            broker.confine()
        os.execve(job["argv"][0], job["argv"], job["environment"])
    except BaseException as error:
        os.write(2, f"Cannot start {job['argv'][0]}: {error}\n".encode(errors="replace"))
    os._exit(126)


def _lower(kind: int, limit: int) -> None:
    limit = min(n for n in (limit, *resource.getrlimit(kind)) if n != resource.RLIM_INFINITY)
    resource.setrlimit(kind, (limit, limit))


def _watch(
    job: "dict[str, Any]", leader: int, control: int, tree: ProcessTree, broker: "Any"
) -> str:
    """Wait for the end, and name it: an exit code, "processes", "memory" or "stopped"."""
    poll = select.poll()
    poll.register(control, select.POLLIN)
    listener = broker.listen() if broker else None
    if listener is not None:
        poll.register(listener, select.POLLIN)
    try:  # noqa: SIM105
        poll.register(os.pidfd_open(leader), select.POLLIN)
    except (AttributeError, OSError):
        pass  # Then the end is seen at the next look.
    next_look = time.monotonic() + _WATCH_SECONDS
    while True:
        for descriptor, event in poll.poll(_WATCH_SECONDS * 1000):
            if descriptor == control:
                return "stopped"
            if descriptor == listener and event & select.POLLIN:
                broker.answer(tree)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == leader:
                if job["leftover_notice"] and tree.members():
                    os.write(1, job["leftover_notice"].encode())
                code = os.waitstatus_to_exitcode(ended[1])
                return str(code if code >= 0 else 128 - code)
        if time.monotonic() >= next_look:
            members = tree.members()
            if len(members) > job["processes"]:
                return "processes"
            if exceeds_memory(members, job["memory"]):
                return "memory"
            next_look = time.monotonic() + _WATCH_SECONDS


def _remove(folder: str) -> None:
    # Code may have left folders that are unreadable or nested very deep; these tools cope.
    script = 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
    os.execve("/bin/sh", ["sh", "-c", script, folder], {"PATH": os.defpath})
