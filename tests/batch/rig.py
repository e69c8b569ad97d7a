"""A Dask cluster of separate processes on loopback, and a model that does numbered jobs."""

import json
import os
import re
import subprocess
import sys
import time

from tests.scripted import call, done

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def job_of(request):
    return re.search(r"Do job (\w+)", request.text)[1]


def is_first(request):
    return "write_to_file" not in "".join(request.texts[2:])


def two_steps(request):
    return (
        call("write_to_file", file="out.txt", text=job_of(request)) if is_first(request) else done()
    )


def results(out):
    path = out / "results.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.02)
    return value


class SeparateCluster:
    """Each process has its own current folder and home. A worker's key is `key-of-NAME-1`."""

    def __init__(self, root, workers):
        self._root = root
        self.processes = {}
        contact = ["--scheduler-file", str(root / "scheduler.json")]
        self._start("scheduler", "dask_scheduler", "--port", "0", *contact)
        for name in workers:
            options = ["--name", name, "--no-nanny", "--nthreads", "1", "--local-directory", "."]
            self._start(name, "dask_worker", *contact, *options)

    @property
    def address(self):
        path = self._root / "scheduler.json"
        until(lambda: path.exists() and path.read_text().rstrip().endswith("}"))
        return json.loads(path.read_text())["address"]

    def wait_for_workers(self):
        log, workers = self._root / "scheduler/log", len(self.processes) - 1
        until(lambda: log.read_text().count("Starting worker compute stream") == workers)

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.wait()

    def _start(self, name, module, *options):
        folder = self._root / name
        folder.mkdir(parents=True)
        own = {"AUTOAGENT_HOME": str(folder / "home"), "OPENAI_API_KEY": f"key-of-{name}-1"}
        with (folder / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.{module}", *_LOOPBACK, *options],
                cwd=folder,
                env=os.environ | own,
                stdout=log,
                stderr=log,
            )
