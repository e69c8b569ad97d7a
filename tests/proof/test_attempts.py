import pytest

from autoagent import Agent, command
from benchmarks.careless.cases import write
from tests.safety.chores import contents
from tests.safety.crashes import Crash, crashing
from tests.scripted import call, done

GIVE_UP = call("give_up", reason="A dead end.")


@pytest.mark.parametrize(
    "ending",
    [
        [GIVE_UP],
        [call("task_complete", reason="Half.", unmet=["The rest."])],
        [call("do_nothing")] * 6,
        [write(f"{n}.txt", "x") for n in range(9)],
    ],
    ids=["gave up", "partial", "stuck", "out of steps"],
)
def test_a_failed_attempt_is_undone_and_the_next_is_told_why(play, server, workspace, ending):
    run = play(
        write("first.txt", "1"),
        *ending,
        write("second.txt", "2"),
        done(),
        flags=["--attempts", 2, "-l", 20],
    )
    assert (run.code, run.result["files"], list(contents(workspace))) == (
        0,
        ["second.txt"],
        ["second.txt"],
    )
    assert len(server.requests[-2]["messages"]) == 2
    assert "Attempt 1" in server.requests[-2].last


def test_the_users_edits_and_the_last_attempts_files_stay(play, workspace):
    def user_edits(_):
        (workspace / "a").write_text("mine")
        (workspace / "b").write_text("mine")
        return call("append_to_file", file="b", text=" and the agent's")

    run = play(
        write("a", "1"),
        write("b", "1"),
        user_edits,
        GIVE_UP,
        write("c", "2"),
        GIVE_UP,
        flags=["--attempts", 2],
    )
    assert run.code == 4
    assert {p.name: p.read_text() for p in workspace.iterdir()} == {
        "a": "mine",
        "b": "mine",
        "c": "2",
    }


def test_an_attempt_at_a_follow_up_leaves_the_finished_work(play, again, server, workspace):
    play(write("a", "1"), done(), flags=["--attempts", 2, "--check", "test -f a"])
    server.script(write("b", "1"), GIVE_UP, done())
    assert again("resume", "--message", "Now more.").result["files"] == ["a"]
    assert "Now more." in server.requests[-1].text


def test_no_attempt_follows_one_that_cannot_be_undone(server, workspace):
    @command(effect="publish")
    def announce() -> str:
        """Tell the world."""
        return "Told."

    events = []
    server.script(call("announce"), GIVE_UP)
    place = {"workspace": workspace, "base_url": server.url, "model": "m"}
    agent = Agent(
        "Go.", commands=[announce], allow=["announce"], attempts=3, on_event=events.append, **place
    )
    assert agent.run().status == "gave_up"
    assert "cannot take back announce" in [e.text for e in events if e.type == "notice"][-1]


@pytest.mark.parametrize("kind", ["attempt_ended", "attempt_started", "told"])
@pytest.mark.parametrize("stored", [True, False])
def test_a_kill_between_attempts_repeats_nothing(play, again, server, workspace, kind, stored):
    def is_due(event):
        return event.type == kind and len(server.requests) == 2

    with crashing(is_due, stored=stored), pytest.raises(Crash):
        play(write("a", "1"), GIVE_UP, write("b", "2"), GIVE_UP, flags=["--attempts", 2])
    assert (again("resume").code, list(contents(workspace)), len(server.requests)) == (4, ["b"], 4)
    assert server.requests[2].text.count("Attempt 1") == 1
