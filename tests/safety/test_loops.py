import pytest

from tests.safety.chores import note
from tests.scripted import call, done


def read(name):
    return call("read_file", file=f"{name}.txt")


@pytest.fixture(autouse=True)
def _files(workspace):
    for number in range(12):
        (workspace / f"{number}.txt").write_text("The same in each.")


def slow_test(number):
    return call("execute_shell", command_line=f"echo 1 failed in 0.{number}1s; exit 1")


@pytest.mark.parametrize(
    ("replies", "steps", "warning"),
    [
        ([read(0)] * 9, 6, "repeating the same read_file"),
        ([call("do_nothing")] * 9, 6, "repeating the same do_nothing"),
        ([read(0), call("search_files")] * 9, 7, "circle: search_files, read_file"),
        ([read(0), read(1), read(2)] * 9, 8, "circle"),
        ([call("edit_file", file="no.txt", old=f"{n}", new="") for n in range(9)], 6, "same error"),
        ([call("no_such_command", n=n) for n in range(9)], 6, "same error"),
        ([slow_test(n) for n in range(9)], 6, "same error"),
        ([call("write_to_file", file="new.txt", text="x")] * 9, 7, "repeating the same"),
        ([note("the same line")] * 9, 6, "repeating the same append_to_file"),
        ([call("execute_shell", command_line="date +%s.%N; mktemp; exit 1")] * 9, 6, "same error"),
        ([call("execute_shell", command_line="grep -r word .")] * 9, 6, "same error"),
    ],
)
def test_a_loop_is_named_to_the_model_and_then_ends_the_run(play, server, replies, steps, warning):
    run = play(*replies)
    assert (run.code, run.result["status"], run.result["steps"]) == (4, "stuck", steps)
    assert warning in server.requests[-1].text
    assert "end the run" not in server.requests[2].text


@pytest.mark.parametrize(
    "replies",
    [
        [read(n) for n in range(12)],
        [read(f"missing-{n}") for n in range(8)],
        [note(f"line {n}") for n in range(8)],
        [call("execute_shell", command_line=f"grep -r word{n} .") for n in range(7)],
    ],
    ids=["many files", "different errors", "a growing file", "searches that find nothing"],
)
def test_progress_is_no_loop(play, replies):
    run = play(*replies, done())
    assert run.code == 0
    assert [e for e in run.events("told") if e["kind"] == "loop"] == []


def test_polling_something_that_changes_is_no_loop(play, server, workspace):
    def poll(_):
        (workspace / "0.txt").write_text(f"Running for {len(server.requests)} s")
        return read(0)

    assert play(*[poll] * 9, done()).code == 0
    assert "end the run" not in server.requests[-1].text


@pytest.mark.parametrize("poll", ["sleep 0.1; test -f built", "sleep 0.1; echo building"])
def test_a_poll_that_waits_is_no_loop(play, monkeypatch, poll):
    monkeypatch.setattr("autoagent.engine.stuck.POLL_SECONDS", 0.1)
    run = play(*[call("execute_shell", command_line=poll), read(0)] * 7, done(), done())
    assert run.code == 0
    assert [e for e in run.events("told") if e["kind"] == "loop"] == []


def test_reading_several_files_a_second_time_is_not_stuck(play):
    assert play(*[read(n) for n in range(7)] * 2, done()).code == 0


def test_a_new_action_that_succeeds_resets_the_count(play):
    assert play(*[read(0)] * 5, read(1), *[read(0)] * 4, note(1), *[read(0)] * 4, done()).code == 0


def test_the_count_outlasts_a_resume_but_a_stuck_run_gets_a_new_try(play, again, server):
    play(*[read(0)] * 6, flags=["-l", "4"])
    assert again("resume").result["status"] == "stuck"
    server.script(read(0), done())
    assert again("resume").code == 0


def test_a_stuck_child_fails_its_call_and_not_the_run(play):
    start = call("start_agent", name="aide", task="Work", prompt="Work.")
    run = play(start, *[read(0)] * 6, done())
    assert run.code == 0
    assert "aide did not finish (stuck)" in run.results[-2]
