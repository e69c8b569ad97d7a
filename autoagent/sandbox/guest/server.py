"""Starts a supervisor for each program that the agent asks for, by a fork, which is quick.

Under bubblewrap this is the sandbox's first process: code cannot kill it, and when it ends, so
does everything else. Under the other methods it stays outside. It ends when its line to the agent
closes, as it does even on `kill -9`.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import os
import select
import struct

from .process_tree import ADOPTS, ProcessTree, adopt_orphans, kill, libc
from .supervisor import STOP_SIGNALS, receive, supervise

START, SOCKET = b"j", b"s"
_PR_SET_DUMPABLE, _PR_SET_NAME = 4, 15
_SIG_IGN = _CLOSE_ON_EXEC = 1
_LOOK_MILLISECONDS = 200


def main() -> None:
    line = _socket.socket(fileno=0)
    settings = receive(0)
    for descriptor in settings["inherited"]:
        os.set_inheritable(descriptor, False)
    for number in STOP_SIGNALS:
        libc.signal(number, ctypes.c_void_p(_SIG_IGN))
    adopt_orphans()
    if os.getpid() == 1:
        _shield()
    if settings["broker"]:
        from . import broker  # noqa: F401 (once, for all supervisors)

        settings["broker"]["lock"] = libc.memfd_create(b"lock", _CLOSE_ON_EXEC)
    line.send(b".")
    poll = select.poll()
    poll.register(0, select.POLLIN)
    supervisors: set[int] = set()
    while True:
        if poll.poll(_LOOK_MILLISECONDS):
            request, rights, _, _ = line.recvmsg(1, _socket.CMSG_SPACE(16))
            if request == SOCKET:
                _send_socket(line)
            elif request == START:
                descriptors = list(memoryview(rights[0][2]).cast("i"))
                line.send(b".")
                if (pid := os.fork()) == 0:
                    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                    supervise(descriptors, settings["broker"])
                supervisors.add(pid)
                for descriptor in descriptors:
                    os.close(descriptor)
            else:
                os._exit(0)
        _reap(supervisors)


def _shield() -> None:
    """Code sees these processes. It may not trace them, and `pkill python` must miss them."""
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    libc.prctl(_PR_SET_NAME, b"sandbox", 0, 0, 0)
    with open("/proc/self/stat", "rb") as file:
        start, end = map(int, file.read().rpartition(b")")[2].split()[45:47])
    ctypes.memmove(start, b"sandbox".ljust(end - start, b"\0"), end - start)


def _send_socket(line: _socket.socket) -> None:
    """A socket belongs to the network that it was made in, whoever uses it."""
    made = _socket.socket()
    line.sendmsg(
        [b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", made.fileno()))]
    )
    made.close()


def _reap(supervisors: set[int]) -> None:
    """Nothing may run unwatched: wake a stopped supervisor, and end what a killed one left."""
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
        except ChildProcessError:
            return
        if not pid:
            return
        if os.WIFSTOPPED(status):
            os.kill(pid, _signal.SIGCONT)
            continue
        supervisors.discard(pid)
        if status and not ADOPTS:
            kill(ProcessTree(pid).members())
        elif status:
            members = ProcessTree().members()
            strays = {p for p, m in members.items() if m.parent == os.getpid()} - supervisors
            for member, info in members.items():  # Parents come first.
                if info.parent in strays:
                    strays.add(member)
            kill(strays)
