"""Fixtures for running the real product against a scripted server."""

import gc
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from uuid import uuid4

import pytest
from hypothesis import settings

from autoagent.models.listings import Listing
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.view import system_paths
from tests.scripted import ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the processes that tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["AUTOAGENT_SETTINGS"] = os.devnull  # For fixtures that outlast one test.
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads spin.

_SETTINGS = ("OPENAI_", "AUTOAGENT_", "SMART_LLM", "FAST_LLM", "SEARXNG_", "BRAVE_", "TW_", "X_")
_SETTINGS += ("ANTHROPIC_", "GEMINI_", "DEEPSEEK_", "OPENROUTER_", "DASHSCOPE_", "AZURE_OPENAI_")
_SETTINGS += ("GOOGLE_API_KEY",)


def pytest_runtest_setup(item):
    if sys.platform != "linux" and item.get_closest_marker("linux"):
        pytest.skip("needs Linux")


@pytest.fixture(scope="session")
def _private(tmp_path_factory):
    """Apart from the others, since pytest lists all of those for each `tmp_path`."""
    return tmp_path_factory.mktemp("private")


@pytest.fixture(autouse=True)
def _isolated(request, _private, monkeypatch):
    """No test sees the developer's keys, `.env` or runs, or reaches a hub."""
    for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
        monkeypatch.delenv(name)
    (home := _private / f"home-{uuid4().hex}").mkdir(0o700)
    (cwd := _private / f"cwd-{uuid4().hex}").mkdir(0o700)
    monkeypatch.setenv("AUTOAGENT_HOME", str(home))
    monkeypatch.setenv("AUTOAGENT_SETTINGS", os.devnull)
    monkeypatch.setenv("AUTOAGENT_RETRY_SECONDS", "0.001")
    monkeypatch.chdir(cwd)
    if not request.node.get_closest_marker("real_model"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Modules and collected tests stay for good, so the garbage collector need not walk them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        gc.enable()


@pytest.fixture(autouse=True)
def _no_window_probes(request, monkeypatch):
    """The scripted server has no window to find, and five requests a run would look for one."""
    if request.path.parent.name not in ("models", "cli", "release"):
        monkeypatch.setattr("autoagent.models.listings.look_up", lambda *_: Listing())


@pytest.fixture(autouse=True)
def _no_installed_plugins(request, monkeypatch):
    """Each run would look through every installed package. The plugins' own tests still do."""
    if request.path.parent.name not in ("config", "cli", "release", "docs"):
        monkeypatch.setattr("autoagent.config.plugins._entry_points", lambda _: ())


_PROVEN = set()
_system_paths = cache(system_paths)


@pytest.fixture(autouse=True)
def _probe_once(request, monkeypatch):
    """Code is confined in every test, but only the sandbox's own tests probe and list again."""
    if request.path.parent.name == "sandbox":
        return
    monkeypatch.setattr("autoagent.sandbox.access.system_paths", _system_paths)
    probe = Sandbox._probe

    def remembered(sandbox, method):
        case = (method, os.environ.get("PATH"), sandbox._settings.allow_network)
        if (case := (*case, sandbox._has_guard)) in _PROVEN:
            return None
        if not (problem := probe(sandbox, method)):
            _PROVEN.add(case)
        return problem

    monkeypatch.setattr(Sandbox, "_probe", remembered)


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def server():
    scripted = ScriptedServer()
    yield scripted
    scripted.close()
    if scripted.errors:
        raise scripted.errors[0]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def result(self):
        return self.lines[-1]

    def events(self, kind):
        return [line for line in self.lines if line["type"] == kind]

    @property
    def results(self):
        """What the model was shown for each of its commands."""
        return [e["text"] for e in self.events("call_finished") if not e["from_code"]]


@pytest.fixture
def cli(monkeypatch):
    """`cli("undo", "-w", workspace)` runs the command line in this process, which is quick."""
    from autoagent.cli.main import invoke

    def run(*args, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        out = io.TextIOWrapper(io.BytesIO(), "utf-8", "surrogateescape", "", write_through=True)
        with redirect_stdout(out), redirect_stderr(io.StringIO()) as err:
            code = invoke([str(arg) for arg in args])
        return Finished(code, os.fsdecode(out.buffer.getvalue()), err.getvalue())

    return run


@pytest.fixture
def run_flags(server, workspace):
    """What points `run` at the scripted server and the test's workspace."""
    return ["-w", str(workspace), "--base-url", server.url, "--model", "test-model"]


@pytest.fixture
def play(cli, server, run_flags):
    """`play(call(...), done(), flags=[...])` does a whole `run -c --json` on those replies."""

    def run(*replies, flags=(), goal="Do the job."):
        if replies:
            server.script(*replies)
        return cli("run", "-c", "--json", *run_flags, *(["--goal", goal] if goal else []), *flags)

    return run


@pytest.fixture
def again(cli, workspace):
    """`again("resume", ...)` runs a subcommand on the newest run, with `--json`."""
    return lambda *args: cli(*args, "--json", "-w", workspace)


@pytest.fixture
def spawn():
    """Start the command line as a real process, for signals and kills. Costs about a second."""
    processes = []

    def start(*args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "autoagent", *map(str, args)]
        processes.append(subprocess.Popen(command, text=True, **pipes | options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
