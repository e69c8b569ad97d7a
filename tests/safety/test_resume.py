import json
import os
import signal
import threading
import time
from itertools import count

import pytest

from autoagent.engine import recovery
from autoagent.engine.state import RunState
from autoagent.journal.store import Journal
from tests.safety import chores
from tests.safety.chores import cell, note
from tests.safety.crashes import Crash, crashing, until
from tests.scripted import Raw, Stream, call, done

SLEEP = "import time; open('begun.txt', 'a').write('x'); time.sleep(60)"


@pytest.mark.parametrize("stored", [True, False], ids=["after an event", "before an event"])
def test_a_stop_at_every_event_repeats_no_effect(play, again, server, workspace, stored):
    """Each process gets one event further than the last, until it meets a command's result.

    A cut cell takes its remaining events with it; the next test stops at each of those.
    """
    chores.furnish(workspace)
    before = chores.contents(workspace)
    server.respond = chores.model(4)
    with crashing(lambda event: event.type == "replied", stored=stored), pytest.raises(Crash):
        play()
    for _ in range(60):
        seen = count(1)

        def is_next(event, seen=seen):
            closing = getattr(event, "status", "") == "unknown"
            is_work = event.type not in ("run_started", "told") and not closing
            return is_work and next(seen) > (not stored)

        try:
            with crashing(is_next, stored=stored):
                assert again("resume").code == 0
                break
        except Crash:
            assert chores.repeated_effects(workspace) == []
    shown = again("show")
    assert shown.result["status"] == "completed"
    assert chores.lost_steps(workspace, shown.lines, 4) == []
    assert again("undo").code == 0
    assert chores.contents(workspace) == before


@pytest.mark.parametrize("number", range(8))
def test_a_stop_at_every_event_of_a_cell_repeats_no_effect(play, again, server, workspace, number):
    chores.furnish(workspace)
    before = chores.contents(workspace)
    server.script(chores.chore(1)[0], note("chore-1b"), done("Noted."))
    inside = count()

    def is_due(event):
        return (event.frame or getattr(event, "from_code", False)) and next(inside) == number

    with crashing(is_due, stored=False), pytest.raises(Crash):
        play()
    log = (workspace / chores.LOG).read_text()
    server.script(done())
    assert again("resume").code == 0
    assert (workspace / chores.LOG).read_text() == log
    assert "Outcome unknown" in server.requests[-1].last
    assert "changed meanwhile: log.txt" in server.requests[-1].last
    again("undo")
    assert chores.contents(workspace) == before


def test_resume_after_a_dead_server_keeps_the_window_and_the_spending(play, again, server):
    first = play(note("one"), note("two"), *[Raw(502)] * 11)
    assert (first.code, first.result["status"]) == (1, "failed")
    unanswered = server.requests[-1]
    server.script(Stream(done(), usage={"prompt_tokens": 7, "completion_tokens": 3}))
    second = again("resume")
    assert server.requests[-1] == unanswered
    assert (second.code, second.result["steps"]) == (0, 3)
    assert second.result["usage"]["total_tokens"] == first.result["usage"]["total_tokens"] + 10


def test_a_finished_run_goes_on_only_with_a_message(play, again, server, workspace):
    play(note("one"), done())
    assert (again("resume").code, len(server.requests)) == (0, 2)
    server.script(note("two"), done())
    assert again("resume", "--message", "Add a second line.").code == 0
    assert "Add a second line." in server.requests[2].last
    assert (workspace / chores.LOG).read_text() == "one\ntwo\n"


def test_a_message_is_read_even_if_the_run_stopped_just_as_it_finished(play, again, server):
    with crashing(lambda event: event.type == "call_started"), pytest.raises(Crash):
        play(done("Early."))
    server.script(done("Late."))
    assert again("resume", "--message", "One more thing.").result["reason"] == "Late."
    assert "One more thing." in server.requests[-1].last


def test_a_cut_cell_keeps_the_values_of_its_finished_children(play, again, server):
    code = "print([agent.run(f'Name colour {n}') for n in range(3)])"
    assert play(cell(code), done("red"), done("green"), flags=["-l", "3"]).code == 3
    server.script(call("read_result", step=1), done())
    resumed = again("resume")
    assert [row["answer"] for row in json.loads(resumed.results[0])] == ["red", "green"]
    assert '"green"' in server.requests[3].last
    assert "Python variables and /tmp are gone" in server.requests[3].last


def test_kill_9_ends_the_code_and_frees_the_run_that_a_second_process_was_refused(
    forks, server, run_flags, again, cli, workspace, tmp_path
):
    server.script(cell(SLEEP), done())
    forks.start("run", "-c", "--goal", "Go.", *run_flags, output=tmp_path / "out")
    until((workspace / "begun.txt").exists)
    [row] = cli("runs", "--json").lines
    assert row["status"] == "running"
    for refused in (again("resume"), again("undo"), cli("delete", row["run"])):
        assert refused.code == 1
        assert "in use by another process" in refused.err
    forks.end()
    assert cli("runs", "--json").result["status"] == "interrupted"
    resumed = again("resume")
    assert (resumed.code, resumed.result["files"]) == (0, ["begun.txt"])
    assert "Outcome unknown" in server.requests[-1].last


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_code_stops_resumably(
    forks, server, run_flags, again, workspace, tmp_path, number
):
    server.script(cell(SLEEP), done())
    forks.start("run", "-c", "--goal", "Go.", *run_flags, output=tmp_path / "out")
    until(lambda: (workspace / "begun.txt").exists() and (workspace / "begun.txt").read_text())
    forks.send(number)
    assert forks.wait() == 130
    said = (tmp_path / "out").read_text()
    assert "autoagent resume" in said
    assert "Traceback" not in said
    assert again("resume").code == 0
    assert (workspace / "begun.txt").read_text() == "x"


def test_ctrl_c_during_a_map_keeps_the_answers_that_had_come(
    forks, server, run_flags, again, tmp_path
):
    release = threading.Event()

    def respond(request):
        if "Subtask: slow" in request.last:
            release.wait(30)
        is_child = "Subtask:" in request.last
        return done("an early answer") if is_child else cell("agent.map(['quick', 'slow'])")

    server.respond, output = respond, tmp_path / "out"
    forks.start("run", "-c", "--json", "--goal", "Go.", *run_flags, output=output)
    until(lambda: "frame_ended" in output.read_text() and len(server.requests) == 3)
    forks.send(signal.SIGINT)
    until(lambda: '"type": "result"' in output.read_text())
    release.set()
    assert forks.wait() == 130
    assert json.loads(output.read_text().splitlines()[-1])["status"] == "stopped"
    server.script(done())
    assert again("resume").code == 0
    assert server.requests[-1].last.count("an early answer") == 1


def test_a_command_that_ctrl_c_turned_down_is_not_run_by_resume(
    forks, server, run_flags, again, workspace, tmp_path
):
    server.script(note("unwanted"), done())
    os.mkfifo(keys := tmp_path / "keys")
    forks.start("run", "--goal", "Go.", *run_flags, output=tmp_path / "out", stdin=keys)
    until(lambda: "Run append_to_file?" in (tmp_path / "out").read_text())
    forks.send(signal.SIGINT)
    assert forks.wait() == 130
    assert again("resume", "-c").code == 0
    assert "It did not run" in server.requests[-1].last
    assert not (workspace / chores.LOG).exists()


def test_a_disk_that_fills_up_stops_the_run_clearly_and_resumably(
    forks, server, run_flags, again, workspace, tmp_path
):
    server.respond = lambda _: note(f"line-{len(server.requests)}")
    flags = ["-c", "--goal", "Go.", *run_flags]
    forks.start("run", *flags, output=tmp_path / "out", largest_file=200_000)
    assert forks.wait() == 1
    said = (tmp_path / "out").read_text()
    assert "has room" in said
    assert "Traceback" not in said
    server.script(done())
    assert again("resume").code == 0
    assert chores.repeated_effects(workspace) == []
    assert again("undo").code == 0
    assert chores.contents(workspace) == {}


def _cut_short(path):
    path.write_bytes(path.read_bytes()[:6_000])


def _flip_a_letter(path):
    path.write_bytes(path.read_bytes().replace(b"first-line", b"first-lime"))


def _from_the_future(path):
    data = path.read_bytes()
    path.write_bytes(data[:60] + (99).to_bytes(4) + data[64:])


@pytest.mark.parametrize(
    ("harm", "message", "status"),
    [
        (_cut_short, "is damaged", "damaged"),
        (_flip_a_letter, "is damaged", "damaged"),
        (lambda path: path.write_bytes(b""), "is damaged", "damaged"),
        (lambda path: path.write_bytes(b"not a database" * 999), "is damaged", "damaged"),
        (_from_the_future, "Upgrade autoagent", "unreadable"),
    ],
)
def test_a_bad_journal_is_named_and_harms_nothing_else(
    play, again, cli, runs, workspace, harm, message, status
):
    play(done())
    play(note("first-line"), flags=["-l", "1"])
    harm(runs()[1] / "journal.sqlite")
    for subcommand in ("resume", "undo", "show"):
        refused = again(subcommand)
        assert (refused.code, message in refused.err) == (1, True)
    assert (workspace / chores.LOG).read_text() == "first-line\n"
    assert [row["status"] for row in cli("runs", "--json").lines] == ["completed", status]
    assert cli("delete", runs()[1].name).code == 0
    assert again("show").result["status"] == "completed"


def test_the_time_for_which_a_run_lay_dead_is_not_counted(play, again, server, runs, monkeypatch):
    with crashing(lambda e: e.type == "call_finished", stored=False), pytest.raises(Crash):
        play(note("one"))
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(recovery, "time", type("Clock", (), {"time": lambda: tomorrow}))
    assert again("undo").code == 0
    with Journal(runs()[0]) as journal:
        assert RunState.load(journal).seconds < 3_600
