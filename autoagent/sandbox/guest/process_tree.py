"""The processes that descend from this one: finding, weighing and ending them."""

import ctypes
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

ADOPTS = sys.platform == "linux"
"""Whether orphans become our children. If not, they are known by their session."""
_SIGKILL = 9
_MOST_ROUNDS = 20
_PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None, use_errno=True)
_PAGE = os.sysconf("SC_PAGE_SIZE")


class ProcessInfo:
    def __init__(self, parent: int, group: int, resident: int) -> None:
        self.parent, self.group, self.resident = parent, group, resident


class ProcessTree:
    def __init__(self, top: int | None = None) -> None:
        self._top = top or os.getpid()
        # A stranger never becomes a descendant, so each is read once.
        self._unrelated = {0}
        self._sessions = {self._top}
        """Those that members were in at the last look, or may have started since."""

    def members(self) -> dict[int, ProcessInfo]:
        if ADOPTS:
            return self._descendants(self._from_proc())
        if not self._sessions:
            return {}
        table = _from_ps()
        sessions = {pid: _session_of(pid) for pid in table}
        for pid, member in table.items():
            if sessions[pid] in self._sessions:
                member.parent = self._top
        found = self._descendants(table)
        self._sessions = {*found, *(sessions[pid] for pid in found)} - {-1}
        return found

    def _descendants(self, table: dict[int, ProcessInfo]) -> dict[int, ProcessInfo]:
        table.pop(self._top, None)
        children: dict[int, list[int]] = {}
        for pid, member in table.items():
            children.setdefault(member.parent, []).append(pid)
            if member.parent in self._unrelated:
                self._unrelated.add(pid)
        found = [self._top]
        for pid in found:
            found += children.pop(pid, ())
        return {pid: table[pid] for pid in found[1:]}

    def _from_proc(self) -> dict[int, ProcessInfo]:
        living = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._unrelated &= living | {0}
        table = {}
        for pid in sorted(living - self._unrelated):
            if fields := _read(f"/proc/{pid}/stat").rpartition(b")")[2].split():
                table[pid] = ProcessInfo(int(fields[1]), int(fields[2]), int(fields[21]) * _PAGE)
        return table

    def end(self, leader: int) -> None:
        """Kill them all, and return once none is left."""
        if not ADOPTS:
            for _ in range(_MOST_ROUNDS):  # A process of another user's, by sudo, cannot be killed.
                if not (members := self.members()):
                    break
                kill([-leader, *members])
            return
        kill([-leader])
        while True:
            try:
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            except ChildProcessError:
                return
            kill(self.members())
            time.sleep(0.001)


def adopt_orphans() -> None:
    """So that no descendant leaves the tree when its parent ends."""
    if ADOPTS:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill(pids: "Iterable[int]", signal: int = _SIGKILL) -> None:
    for pid in pids:
        try:  # noqa: SIM105 (importing contextlib would slow every start)
            os.kill(pid, signal)
        except OSError:
            pass


def exceeds_memory(members: dict[int, ProcessInfo], limit: int) -> bool:
    """Whether they hold more than `limit` bytes. Pages shared since a fork count once."""
    if sum(member.resident for member in members.values()) <= limit:
        return False
    total = 0
    for pid, member in members.items():
        share = _read(f"/proc/{pid}/smaps_rollup").partition(b"\nPss:")[2].split()
        total += int(share[0]) * 1024 if share else member.resident
    return total > limit


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _session_of(pid: int) -> int:
    try:
        return os.getsid(pid)
    except OSError:
        return -1


def _from_ps() -> dict[int, ProcessInfo]:
    import subprocess

    columns = [
        word for name in ("pid", "ppid", "pgid", "rss", "stat") for word in ("-o", f"{name}=")
    ]
    with subprocess.Popen(["/bin/ps", "-A", *columns], stdout=subprocess.PIPE) as ps:
        rows = [line.split() for line in ps.communicate()[0].splitlines()]
    living = (map(int, row[:4]) for row in rows if not row[-1].startswith(b"Z"))
    return {
        pid: ProcessInfo(up, group, kb * 1024) for pid, up, group, kb in living if pid != ps.pid
    }
