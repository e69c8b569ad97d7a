import shlex

import pytest

from tests.safety.chores import cell, contents
from tests.scripted import call, done


def write(file, text="text"):
    return call("write_to_file", file=file, text=text)


def notices(run):
    return "\n".join(event["text"] for event in run.events("notice"))


def test_task_complete_counts_only_once_the_check_passes(play, server):
    run = play(done(), write("a.txt"), done(), flags=["--check", "cat a.txt"])
    assert (run.code, run.result["steps"]) == (0, 3)
    assert "a.txt: No such file" in server.requests[1].last
    assert "changed what the check names" not in notices(run)


def test_claiming_success_again_and_again_ends_as_stuck(play):
    run = play(*[done(f"Done {n}.") for n in range(9)], flags=["--check", "false"])
    assert (run.code, run.result["status"]) == (4, "stuck")


def test_a_childs_task_complete_is_not_checked(play):
    replies = cell("print(agent.run('Say it'))"), done("said"), write("a.txt"), done()
    run = play(*replies, flags=["--check", "test -f a.txt"])
    assert (run.code, run.results[1]) == (0, "said")


def test_the_check_is_confined_like_the_code_that_it_runs(play, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    script = f'echo x > {tmp_path}/outside.txt; test -z "$OPENAI_API_KEY"'
    assert play(write("test.sh", script), done(), flags=["--check", "sh test.sh"]).code == 0
    assert not (tmp_path / "outside.txt").exists()


def test_undo_takes_back_what_the_check_changed(play, again, workspace):
    (workspace / "data.txt").write_text("precious")
    before = contents(workspace)
    script = "rm -f data.txt; echo x >> built.txt; test -f a.txt"
    replies = write("test.sh", script), done(), write("a.txt"), done()
    assert play(*replies, flags=["--check", "sh test.sh"]).code == 0
    assert again("undo").code == 0
    assert contents(workspace) == before


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (call("append_to_file", file="tests/a.sh", text="\n"), "tests/a.sh"),
        (call("delete_file", file="tests/a.sh"), "tests/a.sh"),
        (write("tests/conftest.py"), "tests/conftest.py"),
    ],
)
@pytest.mark.parametrize("steps", ["1", "2"], ids=["capped", "completed"])
def test_a_change_to_what_the_check_names_is_reported_once(play, workspace, change, path, steps):
    (workspace / "tests").mkdir()
    (workspace / "tests" / "a.sh").write_text("true")
    run = play(change, done(), flags=["--check", "ls tests", "-l", steps])
    assert notices(run).count(f"The agent changed what the check names: {path}") == 1


def test_a_hidden_toolchain_is_reported_first_with_the_flag_that_mends_it(play, server, tmp_path):
    tool = tmp_path / "kit" / "bin" / "verify"
    tool.parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\nexit 0\n")
    tool.chmod(0o755)
    refused = play(done(), flags=["--check", tool])
    assert (refused.code, server.requests) == (2, [])
    cure = shlex.split(refused.err.split("Add ")[1].strip().rstrip("."))
    assert cure == ["--allow-read", str(tmp_path / "kit")]
    assert play(write("a"), done(), flags=["--check", tool, *cure]).code == 0


def test_a_resume_keeps_the_check_unless_given_another(play, again, server):
    play(done(), flags=["--check", "false", "-l", "1"])
    server.script(done(), done())
    assert again("resume").code == 3
    assert again("resume", "--check", "true").code == 0


def test_without_a_check_a_false_claim_is_sent_back_once(play, server):
    run = play(done("I wrote report.md."), done("I wrote report.md."))
    assert (run.code, run.result["files"]) == (0, [])
    assert "not in the workspace: report.md" in server.requests[-1].last


@pytest.mark.parametrize(
    "claim",
    ["I wrote report.md.", "See out/report.md.", "Pi is 3.14."],
)
def test_a_true_answer_is_not_sent_back(play, claim):
    assert play(write("out/report.md"), done(claim)).code == 0
