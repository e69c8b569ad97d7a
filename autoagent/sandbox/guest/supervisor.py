"""Starts one program, holds it to its limits, and ends all that it started.

Its control is a socket to the agent, on which it reports in lines of a word and a value. When that
closes, as it does even on `kill -9`, it ends everything, unless the program is to outlive the run.
"""

import fcntl
import marshal
import os
import resource
import select
import sys
import termios
import time

from .callers import open_process
from .process_tree import ProcessTree, adopt_orphans, exceeds_memory, kill, libc

TYPE_CHECKING = False  # `typing` takes as long to import as all the rest.
if TYPE_CHECKING:
    from typing import Any, NoReturn

ASK_TO_END, END = b"t", b"."
_SIGHUP, _SIGINT, _SIGQUIT, _SIGKILL, _SIGPIPE, _SIGTERM, _SIGXFSZ = 1, 2, 3, 9, 13, 15, 25
STOP_SIGNALS = (_SIGHUP, _SIGINT, _SIGQUIT, _SIGTERM)
_WATCH_SECONDS = 0.05 if sys.platform == "linux" else 0.5
_PR_SET_PDEATHSIG = 1
_SPARE_THREADS = 4096


def supervise(descriptors: list[int], broker: "dict[str, Any] | None") -> "NoReturn":
    """`descriptors` are the control, the program's input and output, and the output's far end."""
    try:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        _Supervisor(*descriptors).run(broker)
        os._exit(0)
    finally:
        os._exit(1)


class _Supervisor:
    def __init__(self, control: int, source: int, output: int, reader: int) -> None:
        self._control, self._source, self._output, self._reader = control, source, output, reader
        self._job = receive(control)
        self._tree = ProcessTree()
        self._broker: Any = None
        self._poll = select.poll()
        self._leader = 0
        self._code: int | None = None

    def run(self, broker: "dict[str, Any] | None") -> None:
        adopt_orphans()
        if broker and (first_filter := self._job["only_reads"]):
            from .reading import ReadingBroker

            self._broker = ReadingBroker(first_filter, self._end_for_more, **broker)
        elif broker:
            from .broker import Broker

            self._broker = Broker(**broker)
            self._broker.files.terminal = self._output if self._job["terminal"] else -1
        self._leader = os.fork()
        if self._leader == 0:
            self._exec_program()
        os.close(self._source)
        self._report("pid", self._leader)
        try:
            ending = self._watch()
        finally:
            self._tree.end(self._leader)
        self._report("ended", ending)

    def _end_for_more(self) -> None:
        self._report("needs_more", 1)
        kill(self._tree.members(), _SIGKILL)

    def _report(self, word: str, value: object) -> None:
        try:  # noqa: SIM105 (importing contextlib would slow every start)
            os.write(self._control, f"{word} {value}\n".encode())
        except OSError:
            pass

    def _exec_program(self) -> "NoReturn":
        job = self._job
        try:
            for number, descriptor in enumerate((self._source, self._output, self._output)):
                os.dup2(descriptor, number)
            os.setsid()
            os.nice(5)
            for number in (*STOP_SIGNALS, _SIGPIPE, _SIGXFSZ):  # Programs would inherit "ignore".
                # On a terminal, `server &` would be hung up on when its shell ends.
                if not (number == _SIGHUP and job["terminal"]):
                    libc.signal(number, None)
            if job["terminal"]:
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            _lower(resource.RLIMIT_CORE, 0)
            if sys.platform == "linux":
                libc.prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)
                _lower(resource.RLIMIT_DATA, job["memory"])
                # A backstop between two looks. It counts all of the user's threads.
                load = os.read(os.open("/proc/loadavg", os.O_RDONLY), 256)
                threads = int(load.split()[3].split(b"/")[1])
                _lower(resource.RLIMIT_NPROC, threads + _SPARE_THREADS)
            os.chdir(job["folder"])
            if self._broker:
                self._broker.confine()
            os.execve(job["argv"][0], job["argv"], job["environment"])
        except BaseException as error:
            name = os.fsdecode(job["argv"][0])
            os.write(2, f"Cannot start {name}: {error}\n".encode(errors="replace"))
        os._exit(126)

    def _watch(self) -> object:
        """Wait for the end, and name it: an exit code, "processes", "memory" or "stopped"."""
        job, poll = self._job, self._poll
        poll.register(self._control, select.POLLIN)
        if self._broker:
            self._broker.start()
        leader_end = -1  # Without it, the end is seen at the next look.
        if sys.platform == "linux":
            try:  # noqa: SIM105
                poll.register(leader_end := open_process(self._leader), select.POLLIN)
            except OSError:
                pass
        next_look, has_children, lingers = time.monotonic() + _WATCH_SECONDS, False, False
        while True:
            for descriptor, _ in poll.poll(_WATCH_SECONDS * 1000):
                if descriptor == self._control and not self._obey():
                    return "stopped"
                if descriptor == self._reader:
                    os.read(self._reader, 1 << 16)
                elif descriptor == leader_end:
                    poll.unregister(leader_end)
                    next_look = time.monotonic() + _WATCH_SECONDS  # A moment for stragglers.
            if not self._reap():
                return self._code
            if self._code is not None and job["leftover_notice"]:
                if job["only_reads"]:  # It wants to run on in the background.
                    self._report("needs_more", 1)
                os.write(self._output, job["leftover_notice"].encode())
                return self._code
            if time.monotonic() >= next_look:
                members = self._tree.members()
                if len(members) > job["processes"]:
                    return "processes"
                if exceeds_memory(members, job["memory"]):
                    return "memory"
                if self._code is not None and not lingers:
                    lingers = True
                    self._report("lingers", self._code)
                if job["reports_children"] and has_children != (len(members) > 1):
                    has_children = not has_children
                    self._report("children", int(has_children))
                next_look = time.monotonic() + _WATCH_SECONDS

    def _obey(self) -> bool:
        """Act on the agent's word. Returns whether the program goes on."""
        try:
            word = os.read(self._control, 1)
        except OSError:
            word = b""
        if word == ASK_TO_END:
            kill(self._tree.members(), _SIGTERM)
        elif (
            not word and self._job["outlives"] and (self._job["terminal"] or self._code is not None)
        ):
            self._poll.unregister(self._control)
            self._poll.register(self._reader, select.POLLIN)  # Or its output would fill up.
        else:
            return False
        return True

    def _reap(self) -> bool:
        """Returns whether any process is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._leader:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self._code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        return True


def receive(descriptor: int) -> "Any":
    """A value that the agent has sent, after its size."""
    return marshal.loads(_read(descriptor, int.from_bytes(_read(descriptor, 4))))


def _read(descriptor: int, size: int) -> bytes:
    data = b""
    while len(data) < size and (part := os.read(descriptor, size - len(data))):
        data += part
    return data


def _lower(kind: int, limit: int) -> None:
    limit = min(n for n in (limit, *resource.getrlimit(kind)) if n != resource.RLIM_INFINITY)
    resource.setrlimit(kind, (limit, limit))
