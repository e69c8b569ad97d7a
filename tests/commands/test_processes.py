import os
import signal
import sys

import pytest

from autoagent.sandbox import background
from tests.sandbox.sandboxes import running
from tests.scripted import call, done

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These tests read /proc")


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(background, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(background, "_PROMPT_SECONDS", 0.05)


def sh(line, **args):
    return call("execute_shell", command_line=line, **args)


def use(number, **args):
    return call("use_process", id=number, **args)


def test_a_process_on_a_terminal_can_be_typed_into_interrupted_and_stopped(play):
    repl = "test -t 0 && while read -p '> ' line; do echo \"got $line\"; done"
    run = play(
        sh(repl, background=True),
        use(1, input="hello", wait=30),
        use(1),
        use(1, input="\x03", wait=30),
        use(1, input="late"),
        sh("sleep 100.314159 &"),
        use(2, stop=True),
        use(3),
        sh("sleep 9", timeout=0.05),
        sh("cd /tmp"),
        done(),
    )
    started, typed, idle, interrupted, late, left, stopped, unknown, slow, moved, _ = run.results
    assert started == ">\n[Process 1 is running.]"
    assert typed == "hello\ngot hello\n>\n[Process 1 is running.]"
    assert idle == "[Process 1 is running, and printed nothing new.]"
    assert "exited with code 130" in interrupted
    assert late.startswith("Nothing was typed")
    assert "runs on, as process 2" in left
    assert "Process 2 was stopped" in stopped
    assert "There is no process 3" in unknown
    assert "background=true" in slow
    assert "cd and export do not last" in moved


def test_what_a_process_writes_between_steps_is_listed_and_undone(play, cli, workspace):
    def once_it_has_written(request):
        (workspace / "go").touch()
        while not (workspace / "late.txt").exists():
            os.sched_yield()
        return done()

    writer = "echo up; until [ -e go ]; do sleep 0.01; done; touch late.txt; sleep 100.161803"
    run = play(sh(writer, background=True), once_it_has_written)
    assert "late.txt" in run.result["files"]
    assert running("100.161803") == 0
    assert cli("undo", "-w", workspace).code == 0
    assert not (workspace / "late.txt").exists()


def test_leave_running_needs_no_sandbox_and_names_the_way_to_end_it(play):
    assert "Add --no-sandbox" in play(flags=["--leave-running"]).err
    line = "echo up; exec sleep 100.141421"
    run = play(sh(line, background=True), done(), flags=["--leave-running", "--no-sandbox"])
    (notice,) = [e["text"] for e in run.events("notice") if "outlive" in e["text"]]
    assert running("100.141421") == 1
    os.killpg(int(notice.rpartition("-")[2]), signal.SIGKILL)
