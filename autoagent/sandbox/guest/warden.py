"""Starts one program, holds it to its limits, and ends all that it started.

The warden stays outside the sandbox. Its lifeline is a socket to the agent: when that closes,
as it does even on `kill -9`, the warden ends everything and removes the temporary folder.
"""

import ctypes
import marshal
import os
import resource
import select
import sys
import time

from .family import Family, outweighs

TYPE_CHECKING = False  # `typing` takes as long to import as all the rest.
if TYPE_CHECKING:
    from typing import Any, NoReturn

_WATCH_SECONDS = 0.05 if sys.platform == "linux" else 0.5
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SIGKILL, _SIGPIPE, _SIGXFSZ = 9, 13, 25
_SPARE_THREADS = 4096
libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    lifeline = int(sys.argv[1])
    os.set_inheritable(lifeline, False)
    with open(lifeline, "rb", closefd=False) as stream:
        orders = marshal.load(stream)
    if sys.platform == "linux":
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    broker = None
    if orders["landlock"]:
        from .broker import Broker

        broker = Broker(**orders["landlock"])
    leader = os.fork()
    if leader == 0:
        _become(orders, broker)
    for descriptor in orders["descriptors"]:
        os.close(descriptor)
    family = Family()
    try:
        verdict = _watch(orders, leader, lifeline, family, broker)
    finally:
        family.end(leader)
    try:
        os.write(lifeline, f"{verdict}\n".encode())
        while os.read(lifeline, 1):  # The agent may want a look at the folder first.
            pass
    except OSError:
        pass
    _remove(orders["temporary"])


def _become(orders: "dict[str, Any]", broker: "Any") -> "NoReturn":
    try:
        os.setsid()
        os.nice(5)
        for number in (_SIGPIPE, _SIGXFSZ):  # Python ignores them, and programs would inherit that.
            libc.signal(number, None)
        _lower(resource.RLIMIT_CORE, 0)
        if sys.platform == "linux":
            libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
            _lower(resource.RLIMIT_DATA, orders["memory"])
            # A backstop between two looks of the warden. It counts all of the user's threads.
            with open("/proc/loadavg", "rb") as load:
                threads = int(load.read().split()[3].split(b"/")[1])
            _lower(resource.RLIMIT_NPROC, threads + _SPARE_THREADS)
        os.chdir(orders["folder"])
        if broker:
            broker.confine()
        os.execve(orders["argv"][0], orders["argv"], orders["environment"])
    except BaseException as error:
        os.write(2, f"Cannot start {orders['argv'][0]}: {error}\n".encode(errors="replace"))
    os._exit(126)


def _lower(kind: int, limit: int) -> None:
    limit = min(n for n in (limit, *resource.getrlimit(kind)) if n != resource.RLIM_INFINITY)
    resource.setrlimit(kind, (limit, limit))


def _watch(
    orders: "dict[str, Any]", leader: int, lifeline: int, family: Family, broker: "Any"
) -> str:
    """Wait for the end, and name it: an exit code, "processes", "memory" or "stopped"."""
    poll = select.poll()
    poll.register(lifeline, select.POLLIN)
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
            if descriptor == lifeline:
                return "stopped"
            if descriptor == listener and event & select.POLLIN:
                broker.answer(family)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == leader:
                if orders["leftover_notice"] and family.members():
                    os.write(1, orders["leftover_notice"].encode())
                code = os.waitstatus_to_exitcode(ended[1])
                return str(code if code >= 0 else 128 - code)
        if time.monotonic() >= next_look:
            members = family.members()
            if len(members) > orders["processes"]:
                return "processes"
            if outweighs(members, orders["memory"]):
                return "memory"
            next_look = time.monotonic() + _WATCH_SECONDS


def _remove(folder: str) -> None:
    # Code may have left folders that are unreadable or nested very deep; these tools cope.
    script = 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
    os.execve("/bin/sh", ["sh", "-c", script, folder], {"PATH": os.defpath})
