import subprocess
import sys
import time

import pexpect
import pytest

from autoagent.engine import loop
from tests.safety.chores import cell
from tests.scripted import Raw, call, done

BRIEF = "Write a report.\n\nKeep it short.\nSave it as a file."


def test_a_paste_is_one_goal_and_an_answer_typed_early_approves_nothing(
    server, run_flags, workspace
):
    (workspace / "keep").touch()
    arguments = ["-m", "autoagent", "run", "--name", "A", "--role", "B", *run_flags]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=60) as terminal:

        def type_early(_):
            terminal.sendline("y")
            return call("delete_file", file="keep")

        server.script(type_early)
        terminal.expect_exact("Goal 1: ")
        terminal.send(BRIEF)
        time.sleep(0.3)
        for question, answer in [("", ""), ("Goal 2: ", ""), ("Save", "n"), ("Run delete", "n")]:
            terminal.expect_exact(question)
            terminal.sendline(answer)
        terminal.expect(pexpect.EOF)
    assert BRIEF in server.requests[0].system
    assert (terminal.exitstatus, (workspace / "keep").exists()) == (130, True)


def test_a_message_to_an_unfinished_run_leaves_its_goals_standing(play, again, server):
    play(call("do_nothing"), flags=["-l", "1"])
    server.script(done())
    again("resume", "--message", "Keep README")
    assert "goals still stand" in server.requests[-1].last
    assert "task_complete" not in server.requests[-1].last


def test_a_crash_in_one_child_keeps_the_others_answers(play, server, monkeypatch):
    think = loop.think

    def crashing(frame):
        if frame.state.task == "bad":
            raise AttributeError("half imported")
        think(frame)

    monkeypatch.setattr(loop, "think", crashing)
    code = "try: agent.map(['bad', 'good'])\nexcept Exception as e: print(e, agent.results)"
    run = play(cell(code), done("fine"), done())
    assert "half imported [None, 'fine']" in run.results[-2]


@pytest.mark.parametrize("flag", ["--team", "-C"])
def test_an_escape_past_unicode_is_a_plain_error(play, tmp_path, flag):
    (tmp_path / "a.yaml").write_text('# One\nmode: "\\U0011ffff"')
    run = play(flags=[flag, tmp_path / "a.yaml"])
    assert (run.code, "line 2" in run.err) == (2, True)


def test_an_event_nested_too_deep_is_asked_for_again(play):
    deep = Raw(200, "data: " + "[" * 100_000 + "\n\n", {"Content-Type": "text/event-stream"})
    assert play(deep, done()).code == 0


def test_windows_is_pointed_to_wsl():
    code = "import signal; del signal.SIGHUP; from autoagent.cli.main import main; main()"
    run = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True)
    assert (run.returncode, run.stderr.count("\n"), "WSL" in run.stderr) == (1, 1, True)
