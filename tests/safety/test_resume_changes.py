"""A resume under other flags, or from another place."""

from datetime import date
from pathlib import Path

import pytest

from autoagent import Agent
from tests.scripted import call, done


def write(name):
    return call("write_to_file", file=name, text="x")


@pytest.fixture
def resume(cli, server, workspace):
    def go(*replies, flags=(), stdin=""):
        server.script(*replies)
        return cli("resume", "--json", "-l", 5, "-w", workspace, *flags, stdin=stdin)

    return go


def test_a_new_denial_adds_to_the_stored_ones(play, resume, workspace):
    play(call("search_files"), flags=["-l", 1, "--deny", "write"])
    run = resume(write("a"), done(), flags=["--deny", "web"])
    assert run.events("run_started")[0]["settings"]["deny"] == ["write", "web"]
    assert not (workspace / "a").exists()


def test_another_folder_does_not_hand_the_run_to_another_model(cli, server, workspace, resume):
    Path(".env").write_text(f"OPENAI_BASE_URL={server.url}\nAUTOAGENT_MODEL=large-one\n")
    server.script(write("a"))
    cli("run", "-c", "-l", 1, "-w", workspace, "--goal", "Go.")
    Path(".env").unlink()
    refused = resume()
    assert (refused.code, refused.out) == (2, "")
    assert all(text in refused.err for text in ("large-one", "embedded model", "--model"))

    Path(".env").write_text(f"OPENAI_BASE_URL={server.url}\nAUTOAGENT_MODEL=other-one\n")
    assert '"other-one"' in resume().err
    assert resume(done(), flags=["--model", "other-one"]).code == 0


def test_the_model_hears_of_a_new_check_once(play, resume, server):
    play(write("a"), flags=["-l", 1])
    first = resume(write("b"), flags=["-l", 1, "--check", "test -f b"])
    second = resume(done())
    assert ["test -f b" in request.system for request in server.requests] == [False, True, True]
    assert [len(run.events("briefed")) for run in (first, second)] == [1, 0]


def test_another_day_alone_keeps_the_prompt(play, resume, server, monkeypatch):
    class LongAgo(date):
        @classmethod
        def today(cls):
            return cls(2020, 1, 2)

    with monkeypatch.context() as patch:
        patch.setattr("autoagent.app.assembly.date", LongAgo)
        play(write("a"), flags=["-l", 1])
    resume(done())
    assert "2020-01-02" in server.requests[1].system


def test_another_profile_brings_its_own_prompt_and_keeps_the_goal(play, resume, server):
    play(write("a"), flags=["-l", 1], goal="Count the herons.")
    resume(write("b"), flags=["-l", 1, "--profile", "small"])
    play(write("c"), flags=["-l", 1, "--profile", "small", "--format", "json"])
    standard, switched, small = server.requests
    assert switched.system == small.system != standard.system
    assert "Count the herons." in switched.texts[-3]


def test_a_program_that_brings_an_approver_is_asked(play, server, workspace):
    play(write("a"), flags=["-l", 1])
    asked = []
    for options, name in (({}, "b"), ({"continuous": True}, "c")):
        server.script(write(name))
        Agent(workspace=workspace, approve=asked.append, **options).resume()
    assert [approval.args["file"] for approval in asked] == ["b"]
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "c"]


def test_json_shows_the_steps_of_a_run_that_asks(cli, server, run_flags, resume):
    server.script(write("a"))
    cli("run", *run_flags, "--goal", "Go.", stdin="n\n")
    shown = resume(call("read_file", file="a  b"), stdin="n\n").err
    assert shown.index("Step 2") < shown.index('Run read_file(file="a  b")?')


def test_json_and_ask_know_a_sub_agent_from_before(play, resume):
    play(call("start_agent", name="aide", task="Wait.", prompt="a waiter"), done(), flags=["-l", 2])
    replies = call("message_agent", key="aide", message="Hi"), done(), done()
    run = resume(*replies, flags=["--ask"], stdin="y -9\n")
    assert (run.code, "aide: Hi" in run.err) == (0, True)


def test_an_oversized_message_is_refused_and_changes_nothing(play, resume, cli, workspace):
    play(done(), flags=["--context-tokens", 8000])
    run = resume(flags=["-m", "word " * 5000])
    assert (run.code, run.out, "room for" in run.err) == (2, "", True)
    assert cli("show", "--json", "-w", workspace).result["status"] == "completed"
