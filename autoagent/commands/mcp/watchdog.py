"""Runs a server, and ends it and all that it started when it or the agent ends.

A script, on the standard library alone: `watchdog.py AGENT_PID COMMAND [ARG...]`. The SDK starts it
as the leader of a process group. Most servers leave when their input closes; this is for the rest.
"""

import os
import signal
import subprocess
import sys
import time

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 1


def watch(agent: int, argv: list[str]) -> None:
    try:
        server = subprocess.Popen(argv)
    except OSError as error:
        cure = 'Install it, or give its full path in "command" and its arguments in "args".'
        sys.exit(f"Cannot run {argv[0]}: {error.strerror}. {cure}")
    while server.poll() is None and os.getppid() == agent:
        time.sleep(_POLL_SECONDS)
    if server.returncode is None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(0, signal.SIGTERM)
        time.sleep(_GRACE_SECONDS)
    else:
        print(f"(exit code {server.returncode})", file=sys.stderr, flush=True)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    watch(int(sys.argv[1]), sys.argv[2:])
