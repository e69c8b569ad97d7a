"""A sandbox's temporary folder, which goes when the agent and all of its code have ended."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# An agent that ends in order sends a line first.
_WAIT = 'if read -r _; then read -r _; else "$@"; fi'
# Code may have left folders that are unreadable or nested very deep; these tools cope.
_REMOVE = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
_REMOVAL_SECONDS = 5
# A socket's path has 104 bytes, and a process pool's needs the rest. A Mac's own folder is longer.
_LONGEST_PARENT = 45


class Scratch:
    def __init__(self, after_kill: Sequence[str] = ()) -> None:
        """`after_kill` is run first, if the agent dies without closing this."""
        is_long = len(os.fsencode(os.path.realpath(tempfile.gettempdir()))) > _LONGEST_PARENT
        parent = "/tmp" if is_long and os.access("/tmp", os.W_OK) else None
        self.root = Path(tempfile.mkdtemp(prefix="autoagent-", dir=parent)).resolve()
        reader, self.lifeline = os.pipe()
        """The folder stays while any process holds this open."""
        self._remover = subprocess.Popen(
            ["/bin/sh", "-c", f"{_WAIT}; {_REMOVE}", self.root, *after_kill],
            stdin=reader,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath, "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},
            start_new_session=True,
        )
        os.close(reader)

    def folder(self, *parts: str) -> Path:
        path = self.root.joinpath(*parts)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def close(self, *, wait: bool = True) -> None:
        with suppress(OSError):
            os.write(self.lifeline, b"\n")
        os.close(self.lifeline)
        with suppress(subprocess.TimeoutExpired):
            self._remover.wait(_REMOVAL_SECONDS if wait else 0)
