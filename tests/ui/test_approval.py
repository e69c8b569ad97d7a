import io
import threading

import pytest

from autoagent.core.commands import Effect
from autoagent.core.events import Notice
from autoagent.engine.policy import Approval
from autoagent.ui.approval import Prompt
from autoagent.ui.screen import Screen
from autoagent.ui.terminal import Terminal
from tests.scripted import call, done


def write(name):
    return call("write_to_file", file=name, text=f"text of {name}\n")


@pytest.fixture
def answer(cli, server, run_flags):
    def run(answers, *replies, flags=()):
        server.script(*replies)
        return cli("run", *run_flags, "--goal", "Write.", *flags, stdin=answers)

    return run


def names(workspace):
    return sorted(path.name for path in workspace.iterdir())


def test_y_runs_one_command_and_n_stops(answer, workspace):
    assert answer("y\nn\n", write("a"), write("b")).code == 130
    assert names(workspace) == ["a"]


def test_y_n_counts_this_command_and_the_end_of_input_stops(answer, workspace):
    assert answer("y -2\n", write("a"), write("b"), write("c")).code == 130
    assert names(workspace) == ["a", "b"]


def test_a_allows_that_command_alone(answer, workspace):
    run = answer("a\nn\n", write("a"), write("b"), call("delete_file", file="a"))
    assert (run.code, names(workspace)) == (130, ["a", "b"])


def test_other_text_skips_the_command_and_reaches_the_model(answer, server, workspace):
    assert answer("Use Markdown\ny\n", write("a"), done()).code == 0
    assert names(workspace) == []
    assert "Feedback from the user: Use Markdown" in server.requests[1].last


def test_a_slip_of_the_keys_asks_again(answer, workspace):
    run = answer("\ny -x\ny -0\nY\ny\n", write("a"), done())
    assert (run.code, names(workspace), run.out.count("Run write_to_file?")) == (0, ["a"], 4)


def test_a_write_shows_its_diff_before_it_is_approved(answer, workspace):
    (workspace / "a").write_text("one\ntwo\n")
    shown = answer("n\n", call("edit_file", file="a", old="two", new="three")).out
    assert shown.index("-two") < shown.index("+three") < shown.index("Run edit_file?")


def test_long_code_is_shown_whole_before_it_is_approved(answer):
    code = "x = 1\n" * 40 + "shutil.rmtree('data')"
    assert "shutil.rmtree('data')" in answer("n\n", call("execute_python_code", code=code)).out


def test_what_is_allowed_runs_unasked(answer, workspace):
    run = answer("y\n", write("a"), done(), flags=["--allow", "write"])
    assert (run.code, names(workspace)) == (0, ["a"])


def test_with_json_the_questions_stay_off_standard_output(answer):
    run = answer("y\ny\n", write("a"), done(), flags=["--json"])
    assert run.result["status"] == "completed"
    assert "Run write_to_file?" in run.err


def test_a_command_that_was_turned_down_does_not_run_on_resume(answer, cli, server, workspace):
    answer("n\n", write("a"))
    server.script(done())
    assert cli("resume", "-c", "-w", workspace).code == 0
    assert names(workspace) == []


def asked_about(monkeypatch, **args):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    Prompt(Screen(shown := io.StringIO()))(Approval("act", args, Effect.EXECUTE))
    return shown.getvalue()


def test_the_question_itself_shows_what_will_run(monkeypatch):
    assert asked_about(monkeypatch, line="ls  -l").splitlines()[1:] == ['Run act(line="ls  -l")? ']
    assert "  if x:\n      a()\n  b()\n" in asked_about(monkeypatch, code="if x:\n    a()\nb()")


def test_other_threads_neither_draw_over_a_question_nor_wait_for_it(monkeypatch):
    screen = Screen(shown := io.StringIO())

    class SlowUser(io.StringIO):
        def readline(self):
            worker = threading.Thread(target=Terminal(screen), args=[Notice(text="Meanwhile.")])
            worker.start()
            worker.join()
            assert shown.getvalue().endswith("Run act? ")
            return "y\n"

    monkeypatch.setattr("sys.stdin", SlowUser())
    assert Prompt(screen)(Approval("act", {}, Effect.READ)) is True
    assert shown.getvalue().endswith("Run act? \nMeanwhile.\n")
