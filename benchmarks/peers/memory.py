"""Peak memory of a process and all its descendants, read from Linux's /proc."""

import re
from contextlib import suppress
from pathlib import Path


def peak_megabytes(root: int) -> float:
    """The sum of each living process's own peak resident size."""
    parents, peaks = {}, {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):  # It ended meanwhile.
            fields = dict(re.findall(rb"^(Pid|PPid|VmHWM):\s+(\d+)", path.read_bytes(), re.M))
            pid = int(fields[b"Pid"])
            parents[pid], peaks[pid] = int(fields[b"PPid"]), int(fields.get(b"VmHWM", 0))

    def total(pid: int) -> int:
        return peaks.get(pid, 0) + sum(total(c) for c, parent in parents.items() if parent == pid)

    return total(root) * 1024 / 1e6
