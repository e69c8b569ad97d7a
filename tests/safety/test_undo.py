import stat
import threading
from pathlib import Path

import pytest

from autoagent import Agent, Effect, command
from autoagent.journal import heartbeat
from autoagent.memory.store import Store
from autoagent.snapshots import restore, scan
from tests.safety import chores
from tests.safety.chores import LOG, cell, contents, note
from tests.safety.crashes import Crash, crashing, until
from tests.scripted import call, done


def write(file, text="text"):
    return call("write_to_file", file=file, text=text)


def test_undo_takes_back_what_commands_code_and_the_shell_did(play, again, server, workspace):
    chores.furnish(workspace)
    before = contents(workspace)
    server.respond = chores.model(5)
    assert play().code == 0
    assert contents(workspace) != before
    undone = again("undo").result
    assert contents(workspace) == before
    assert undone["put_back"] == ["log.txt", "old/data.bin", "run.sh"]
    assert "chore-4" in Path(undone["rescue"], LOG).read_text()
    assert again("undo").result["put_back"] == []


def test_resume_goes_on_from_the_step_undone_to(play, again, server, workspace):
    first = play(note("one"), note("two"), note("three"), done())
    assert again("undo", "--to-step", "1").code == 0
    server.script(note("other"), done())
    resumed = again("resume")
    assert server.requests[4] == server.requests[1]
    assert (workspace / LOG).read_text() == "one\nother\n"
    assert resumed.result["usage"]["total_tokens"] > first.result["usage"]["total_tokens"]
    # Step 3 no longer stands, so the run goes back to the last one before it that does.
    assert again("undo", "--to-step", "3").result["to_step"] == 1
    assert (workspace / LOG).read_text() == "one\n"


def test_a_step_inside_a_cell_rounds_down_and_says_so(play, cli, again, server, workspace):
    play(note("one"), cell("agent.run('Write')"), note("two"), done(), note("three"), done())
    said = cli("undo", "--to-step", "3", "-w", workspace).out
    assert "Step 3 lies inside step 2" in said
    assert (workspace / LOG).read_text() == "one\n"
    server.script(done())
    assert again("resume").code == 0
    assert server.requests[-1] == server.requests[1]


def test_a_sub_agent_undone_half_way_goes_on_and_answers_anew(play, again, server, workspace):
    start = call("start_agent", name="aide", task="Note", prompt="Note it.")
    play(start, note("one"), note("two"), done("old " * 9_000), done())
    again("undo", "--to-step", "2")
    server.script(done("new " * 9_000), call("read_result", step=1), done())
    resumed = again("resume")
    assert resumed.code == 0
    assert resumed.results[2].startswith("new new")
    assert (workspace / LOG).read_text() == "one\n"


@pytest.mark.parametrize("step", ["-1", "3"])
def test_a_step_that_the_run_never_took_is_refused(play, again, step):
    play(note("one"), done())
    refused = again("undo", "--to-step", step)
    assert (refused.code, "from 0 to 2" in refused.err) == (2, True)


def test_the_users_edit_stops_undo_and_force_keeps_a_private_copy(play, cli, again, workspace):
    play(write("a.txt"), write("b.txt"), done())
    (workspace / "a.txt").write_text("mine")
    refused = again("undo")
    assert (refused.code, "a.txt" in refused.err) == (1, True)
    assert (workspace / "b.txt").exists()
    assert again("resume").code == 0
    rescue = Path(again("undo", "--force").result["rescue"])
    assert contents(workspace) == {}
    assert (
        stat.S_IMODE(rescue.stat().st_mode) == stat.S_IMODE(rescue.parent.stat().st_mode) == 0o700
    )
    cli("delete", "--older-than", "0")
    assert (rescue / "a.txt").read_text() == "mine"


def test_a_file_that_was_let_go_is_named_and_what_may_hold_it_is_rescued(
    play, cli, workspace, home, monkeypatch
):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 100)
    (workspace / "big.txt").write_text("x" * 101)
    steps = write("summary.txt"), call("delete_file", file="big.txt"), done()
    play(*steps, flags=["--allow-loss", "big.txt"])
    said = cli("undo", "-w", workspace).out.replace("\n", "")
    [copy] = home.glob("rescued/*/summary.txt")
    assert str(copy.parent) in said
    assert "no snapshot to put back: big.txt" in said


def test_what_acts_outside_the_workspace_is_named_before_and_after(server, workspace, again):
    @command(effect=Effect.PUBLISH)
    def announce(text: str) -> str:
        """Tell the world."""
        return "Told."

    events = []
    server.script(call("announce", text="Hello"), done())
    options = {"workspace": workspace, "base_url": server.url, "model": "test-model"}
    Agent("Go.", commands=[announce], allow=["announce"], on_event=events.append, **options).run()
    notice, started = [e for e in events if e.type in ("notice", "call_started")][:2]
    assert ("Undo cannot take back" in notice.text, started.name) == (True, "announce")
    assert again("undo").result["lasting"] == ["announce"]


def test_undo_after_a_crash_takes_back_the_cut_command(play, again, workspace):
    with crashing(lambda e: e.type == "call_finished", stored=False), pytest.raises(Crash):
        play(write("a.txt"))
    assert again("undo").result["removed"] == ["a.txt"]


def test_what_the_user_did_after_a_crash_is_not_taken_for_the_runs(
    play, again, workspace, monkeypatch
):
    (workspace / "essay.txt").write_text("draft")
    with crashing(lambda e: e.type == "call_finished", stored=False), pytest.raises(Crash):
        play(call("delete_file", file="essay.txt"))
    monkeypatch.setattr(heartbeat, "_SLACK_SECONDS", -1)  # In place of waiting for a second.
    (workspace / "mine.txt").write_text("an hour's work")
    assert again("undo").result["changed_later"] == ["mine.txt"]
    assert (workspace / "mine.txt").read_text() == "an hour's work"
    assert (workspace / "essay.txt").read_text() == "draft"


def test_a_cap_in_one_members_cell_does_not_hide_its_changes_behind_anothers(
    play, again, server, workspace, tmp_path
):
    members = "[{name: ann, role: Thinks}, {name: bob, role: Thinks}, {name: cy, role: Merges}]"
    (tmp_path / "team.yaml").write_text(f"{{mode: brainstorm, members: {members}}}")

    def respond(request):
        if not first.acquire(blocking=False):
            until((workspace / "a.txt").exists)
            return write("b.txt")
        return cell("import time; open('a.txt', 'w').close(); time.sleep(0.2); agent.run('Go')")

    first, server.respond = threading.Lock(), respond
    assert play(flags=["--team", tmp_path / "team.yaml", "-l", "2"]).result["files"] == ["a.txt"]
    assert again("undo").code == 0
    assert contents(workspace) == {}


def test_a_long_command_is_known_to_have_been_alive(tmp_path):
    with heartbeat.heartbeat(tmp_path):
        until(lambda: heartbeat.last_alive(tmp_path, started=0) > 1_000)
    assert heartbeat.last_alive(tmp_path, started=0) > (tmp_path / "pulse").stat().st_mtime


def test_an_interrupted_undo_must_and_can_be_run_again(play, again, server, workspace, monkeypatch):
    for name in "ab":
        (workspace / name).write_text(name)
    before = contents(workspace)
    play(call("delete_file", file="a"), call("delete_file", file="b"), write("c"), done())
    put_back = restore._Undo._put_back

    def dying(*args):
        put_back(*args)
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(restore._Undo, "_put_back", dying)
        with pytest.raises(Crash):
            again("undo")
    with crashing(lambda event: event.type == "undone", stored=False), pytest.raises(Crash):
        again("undo")
    for refused in (again("resume", "--message", "Go on."), again("undo", "--to-step", "2")):
        assert (refused.code, "--to-step 0" in refused.err) == (1, True)
    assert again("undo").code == 0
    assert contents(workspace) == before
    server.script(done())
    assert again("resume").result["files"] == []


def test_undo_forgets_what_the_undone_steps_remembered(play, again, home):
    play(call("remember", text="Keep this."), call("remember", text="Drop this."), done())
    assert again("undo", "--to-step", "1").result["lasting"] == []
    [record] = home.rglob("memories.db")
    assert [memory.text for memory in Store(record).newest(None)] == ["Keep this."]
