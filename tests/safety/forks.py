"""Real processes of the command line that start at once: forks of one that has imported it."""

import gc
import json
import os
import resource
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_IMPORTED = ("cli.main", "cli.run_agent", "cli.past_runs", "models.transport", "commands.catalog")
# What a run imports late, and so each fork would import again.
_IMPORTED += ("proof.claims.of_run", "documents.html")


class Forks:
    """One process at a time. It takes the caller's folder and variables as they are at `start`."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        top = Path(__file__).parents[2]
        command = [sys.executable, "-m", "tests.safety.forks"]
        self._server = subprocess.Popen(command, cwd=top, text=True, bufsize=1, **pipes)
        self._pid = None

    def start(self, *args, output, stdin=os.devnull, largest_file=None):
        """Both of its output streams go to the file `output`."""
        order = {"args": args, "output": output, "stdin": stdin, "largest_file": largest_file}
        order |= {"folder": os.getcwd(), "variables": dict(os.environ)}
        Path(output).write_bytes(b"")
        print(json.dumps(order, default=str), file=self._server.stdin)
        self._pid = int(self._server.stdout.readline())

    def send(self, number):
        os.kill(self._pid, number)  # It is not reaped before `wait`, so the id is still its own.

    def wait(self):
        print(file=self._server.stdin)
        self._pid = None
        return int(self._server.stdout.readline())

    def end(self):
        if self._pid:
            self.send(signal.SIGKILL)
            self.wait()

    def close(self):
        self.end()
        self._server.communicate()


def _become(order):
    os.chdir(order["folder"])
    os.environ.clear()
    os.environ.update(order["variables"])
    os.dup2(os.open(order["stdin"], os.O_RDWR), 0)
    os.dup2(os.open(order["output"], os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(1, 2)
    sys.stdin = os.fdopen(0, closefd=False)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if limit := order["largest_file"]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    sys.argv = ["autoagent", *map(str, order["args"])]
    try:
        import_module("autoagent.cli.main").main()
    except SystemExit as done:
        os._exit(done.code)
    finally:
        traceback.print_exc()
        os._exit(70)


def _serve():
    gc.disable()
    for name in _IMPORTED:
        import_module(f"autoagent.{name}")
    for event in import_module("autoagent.core.events").EVENT_TYPES.values():
        event.model_rebuild()
    list(import_module("autoagent.commands.catalog").builtin_commands())
    import_module("autoagent.models.prices").context_window("any", None)
    import_module("httpcore2")
    import_module("autoagent.core.decoding").decode("Déjà vu".encode("cp1252"))
    gc.freeze()  # Or a fork's first collection would copy every page.
    gc.enable()
    with suppress(EOFError):
        while order := json.loads(input()):
            pid = os.fork() or _become(order)
            print(pid, flush=True)
            input()
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
