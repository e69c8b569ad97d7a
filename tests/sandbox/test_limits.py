import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from autoagent.core.errors import Halt
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.process import LEFTOVER_NOTICE
from tests.sandbox.sandboxes import METHODS, confined, running, shell

pytestmark = pytest.mark.linux


@pytest.fixture(scope="module", params=[*METHODS, None])
def sandbox(request, tmp_path_factory):
    return confined(tmp_path_factory.mktemp("limits"), request.param).get(Sandbox)


@pytest.fixture
def nap():
    """A long sleep that no other process is having."""
    return f"100.{uuid.uuid4().int % 10**12}"


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def test_a_child_in_a_session_of_its_own_ends_with_the_command(sandbox, nap):
    result = shell(sandbox, f"(setsid sleep {nap} &); echo started")
    assert (result.output, result.failure) == (f"started\n{LEFTOVER_NOTICE}", None)
    assert running(nap) == 0


def test_an_endless_command_is_stopped(sandbox, nap):
    result = shell(sandbox, f"trap '' TERM; sleep {nap}", seconds=0.1)
    assert result.failure == "was stopped at its time limit of 0.1 s"
    assert running(nap) == 0


def test_too_many_processes_are_stopped(sandbox, nap, monkeypatch):
    monkeypatch.setattr(limits, "PROCESSES", 10)
    result = shell(sandbox, f"for n in $(seq 20); do sleep {nap} & done; wait")
    assert result.failure == "was stopped for running over 10 processes at once"
    assert running(nap) == 0


def test_memory_is_limited_for_each_process_and_in_all(sandbox, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_BYTES", 60 * 2**20)
    hold = "python -S -c 'import time; x = b\"x\" * {} * 2**20; time.sleep(60)'"
    result = shell(sandbox, f"{hold.format(70)}; {hold.format(35)} & {hold.format(35)}")
    assert "MemoryError" in result.output
    assert result.failure == "was stopped for using over 60 MB of memory"


def test_a_crash_reads_the_same_every_time(sandbox):
    crash = "echo $TMPDIR; cat; sh -c 'kill -SEGV $$'; exit $?"
    first, second = shell(sandbox, crash), shell(sandbox, crash)
    assert first == second
    assert first.failure == "exited with code 139 (SIGSEGV)"


def test_long_output_keeps_both_ends_and_a_flood_is_stopped(tmp_path):
    sandbox = confined(tmp_path, None).get(Sandbox)
    output = shell(sandbox, "seq 300000").output
    assert output.startswith("1\n2\n")
    assert output.endswith("\n300000\n")
    assert "[... 988,895 bytes left out ...]" in output
    flood = shell(sandbox, "yes")
    assert flood.failure == "was stopped for printing over 10,000,000 bytes"
    assert len(flood.output) < limits.KEPT_OUTPUT_BYTES


def test_stopping_the_run_ends_the_command(tmp_path, nap):
    sandbox = confined(tmp_path, None).get(Sandbox)

    def stop_once_it_runs():
        if running(nap):
            raise Halt("stopped", "Ctrl-C")

    with pytest.raises(Halt):
        sandbox.run(sandbox.shell(f"sleep {nap}"), 60, stop_once_it_runs)
    assert running(nap) == 0


def test_nothing_outlives_an_agent_that_is_killed(sandbox, tmp_path, nap):
    script = f"""if True:
        import os, subprocess, time
        subprocess.run("setsid sleep {nap} &", shell=True)
        os.symlink(os.environ["TMPDIR"], "temporary")
        time.sleep(100)"""
    orders = {"top": str(tmp_path), "method": sandbox.method, "options": {}, "argv": ["-c", script]}
    stand_in = [sys.executable, Path(__file__).with_name("sandboxes.py")]
    link = tmp_path / "workspace" / "temporary"
    with subprocess.Popen(stand_in, stdin=subprocess.PIPE) as agent:
        agent.stdin.write(json.dumps(orders).encode())
        agent.stdin.close()
        wait_until(link.is_symlink)
        assert running(nap) >= 2
        assert link.exists()
        agent.kill()
    wait_until(lambda: not os.path.exists(link))
    assert running(nap) == 0
