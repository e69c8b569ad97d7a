import pytest

from autoagent.engine.children import MAX_AGENTS
from autoagent.engine.frame import MAX_DEPTH
from tests.engine.casting import asked, cast, killed_at_every_event
from tests.scripted import call, done

WRITE = call("append_to_file", file="a.txt", text="x")


def start(name, prompt="Count the stock.", **more):
    return call("start_agent", name=name, task="Counting", prompt=prompt, **more)


def message(key, text="And now?"):
    return call("message_agent", key=key, message=text)


def test_a_sub_agent_remembers_and_its_parent_sees_only_answers(play, server):
    cast(server, Agent=[start("sam"), message("sam"), done()], sam=[WRITE, done("7"), done("8")])
    run = play(goal="A private goal.")
    assert (run.code, run.result["steps"], run.result["files"]) == (0, 6, ["a.txt"])
    child, parent = asked(server, "sam")[-1], asked(server, "Agent")[-1]
    assert all(part in child.text for part in ("Count the stock.", "a.txt", "And now?"))
    assert "A private goal." not in child.text
    assert "\n8\n" in parent.last
    assert "a.txt" not in parent.text


def test_agents_are_listed_and_deleted_by_name(play, server):
    listing, delete = call("list_agents"), call("delete_agent", key="sam")
    steps = [start(" sam"), start("sam"), message("sma"), listing, delete, listing, message("sam")]
    cast(server, Agent=[*steps, done()], sam=[done()])
    taken, misspelt, listed, _, empty, gone = play().results[2:-1]
    assert "taken" in taken
    assert 'Did you mean "sam"' in misspelt
    assert (listed, empty) == ("sam: Counting", "No sub-agents.")
    assert "no sub-agent" in gone


def test_a_sub_agents_commands_can_only_narrow(play, server):
    sam = [WRITE, start("tim", commands=["append_to_file"]), start("tim"), done()]
    root = [start("sam", commands=["start_agent"]), start("ula", commands=["google"]), done()]
    cast(server, Agent=root, sam=sam, tim=[WRITE, done()])
    run = play(flags=["--deny", "web"])
    assert run.result["files"] == []
    assert sum("not among your commands" in result for result in run.results) == 2
    assert sum("to pass on" in result for result in run.results) == 2


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_sub_agent_uses_the_fast_model(play, server, monkeypatch, by_flag):
    monkeypatch.setenv("FAST_LLM", "overridden" if by_flag else "cheap")
    cast(server, Agent=[start("sam"), done()], sam=[done()])
    play(flags=["--fast-model", "cheap"] * by_flag)
    assert [request["model"] for request in server.requests] == [
        "test-model",
        "cheap",
        "test-model",
    ]


def test_a_stuck_sub_agent_is_a_result_and_can_be_asked_again(play, server):
    cast(server, Agent=[start("sam"), message("sam"), done()], sam=["?"] * 4 + [done("7")])
    run = play()
    assert run.code == 0
    assert "sam did not finish (stuck)" in run.results[0]
    assert run.results[2] == "7"


def test_the_check_is_for_the_run_and_not_for_a_sub_agent(play, server):
    cast(server, Agent=[start("sam"), WRITE, done()], sam=[done()])
    run = play(flags=["--no-sandbox", "--check", "test -f a.txt"])
    assert (run.code, run.result["steps"]) == (0, 4)


def test_the_number_of_sub_agents_is_capped(play, server):
    names = [f"a{n}" for n in range(MAX_AGENTS + 1)]
    cast(server, Agent=[*map(start, names), done()], **{n: [done(n)] for n in names[:-1]})
    assert f"at most {MAX_AGENTS} sub-agents" in play().results[-2]


def test_their_depth_is_capped(play, server):
    cast(server, Agent=[start("sam"), done()], sam=[start("sam"), done()])
    run = play()
    assert (run.code, len(run.events("frame_opened"))) == (0, MAX_DEPTH + 1)
    assert f"at most {MAX_DEPTH} deep" in run.results[0]


def test_a_task_that_would_fill_the_window_is_refused(play, server):
    cast(server, Agent=[start("sam", "word " * 2500), done()])
    assert "Save the long part in a file" in play(flags=["--context-tokens", 8000]).results[0]


def test_a_cap_stops_a_sub_agent_and_resume_goes_on_inside_it(play, cli, server, workspace):
    cast(server, Agent=[start("sam"), done()], sam=[WRITE, done()])
    assert play(flags=["-l", 2]).code == 3
    assert cli("resume", "-w", workspace).code == 0
    assert (len(server.requests), (workspace / "a.txt").read_text()) == (4, "x")


def test_code_can_use_sub_agents(play, server):
    code = (
        "print(int(start_agent('sam', 'Counting', 'Count.')) + int(message_agent('sam', 'More.')))"
    )
    root = [call("execute_python_code", code=code), done()]
    cast(server, Agent=root, sam=[WRITE, done("7"), done("8")])
    run = play(flags=["--no-sandbox"])
    assert (run.results[-2].strip(), run.result["files"]) == ("15", ["a.txt"])


def test_a_kill_after_any_event_repeats_no_step(server, workspace, monkeypatch):
    root = [start("sam"), message("sam"), done("End.")]
    cast(server, Agent=root, sam=[WRITE, done("7"), done("8")])
    kills = 0
    for result, events in killed_at_every_event(server, workspace, monkeypatch):
        assert (result.reason, result.steps) == ("End.", 6)
        answers = [e.text for e in events if e.type == "call_finished" and "agent" in e.name]
        assert answers == ["7", "8"]
        assert all(file.read_text() == "x" for file in workspace.iterdir())
        kills += 1
    assert kills >= 18
