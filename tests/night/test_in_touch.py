import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pexpect
import pytest

from autoagent import Agent, AutoagentError
from autoagent.runs.inbox import Inbox
from tests.safety.crashes import Crash, until
from tests.scripted import Raw, call, done

NOTHING = call("do_nothing")
QUESTION = call("ask_user", question="Which currency?", default="Euros")


def write(file):
    return call("write_to_file", file=file, text="x")


@pytest.fixture
def agent(server, workspace):
    place = {"workspace": workspace, "base_url": server.url, "model": "m"}
    return lambda **options: Agent("Do the job.", **place, **options)


@pytest.fixture
def terminal():
    opened = []

    def spawn(*args):
        variables = {**os.environ, "TERM": "xterm", "NO_COLOR": "1", "PROMPT_TOOLKIT_NO_CPR": "1"}
        command = ["-m", "autoagent", *map(str, args)]
        options = {"encoding": "utf-8", "timeout": 60, "dimensions": (30, 60), "env": variables}
        opened.append(pexpect.spawn(sys.executable, command, **options))
        opened[-1].delaybeforesend = None
        return opened[-1]

    yield spawn
    for each in opened:
        each.close(force=True)


def has_mail():
    return bool(list(Path(os.environ["AUTOAGENT_HOME"]).rglob("inbox/*.txt")))


def test_a_message_during_the_last_step_is_read_before_the_run_ends(agent, server):
    running = agent()
    server.script(lambda _: running.tell("Use euros.") or done(), done("In euros."))
    assert running.run().reason == "In euros."
    assert "goals still stand" in server.requests[1].last
    assert server.requests[1].last.count("Use euros.") == 1
    with pytest.raises(AutoagentError, match="not at work"):
        running.tell("Too late.")


def test_a_message_that_came_too_late_is_reported_and_read_on_resume(agent, server):
    running = agent(max_steps=1)
    server.script(lambda _: running.tell("Use euros.") or done(), done())
    assert running.run().unread == ["Use euros."]
    assert running.resume().unread == []
    assert "Use euros." in server.requests[1].last


def test_a_kill_just_after_a_message_is_recorded_does_not_repeat_it(agent, server, monkeypatch):
    def die(*_):
        raise Crash

    running = agent()
    server.script(lambda _: running.tell("Use euros.") or NOTHING, done())
    with monkeypatch.context() as patch:
        patch.setattr(Inbox, "remove", die)
        with pytest.raises(Crash):
            running.run()
    running.resume()
    assert server.requests[-1].text.count("Use euros.") == 1


def test_a_question_takes_its_default_under_c_and_waits_otherwise(
    play, cli, server, run_flags, workspace
):
    run = play(QUESTION, done())
    assert run.result["assumptions"] == [{"question": "Which currency?", "default": "Euros"}]
    assert "Assumed: Which currency? Euros" in cli("show", "-w", workspace).out
    server.script(QUESTION, done())
    asked = cli("run", "--goal", "Go.", "--json", *run_flags, stdin="Yen\ny\n")
    assert (asked.results[0], asked.result["assumptions"]) == ("The user answered: Yen", [])


def test_runs_tell_and_stop_reach_a_run_at_work(agent, cli, server, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.cli.live_runs.DELIVERY_SECONDS", 0)
    server.respond = lambda _: write(f"{len(server.requests)}.txt")
    results, running = [], agent(max_steps=5_000)
    (thread := threading.Thread(target=lambda: results.append(running.run()))).start()
    until(lambda: server.requests[1:])
    assert cli("runs", "--json").result["doing"].startswith("write_to_file")
    monkeypatch.chdir(workspace)
    assert cli("tell", "Use euros.").code == 0
    until(lambda: "Use euros." in server.requests[-1].text)
    assert cli("stop").code == 0
    thread.join()
    assert (results[0].status, cli("tell", "Hello?").code, cli("attach").code) == (
        "stopped",
        1,
        130,
    )


def test_the_end_is_notified_and_the_address_is_a_secret(play, server):
    class Phone(BaseHTTPRequestHandler):
        def do_POST(self):
            sent.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(200 if len(sent) == 1 else 500)
            self.end_headers()

    sent = []
    with HTTPServer(("127.0.0.1", 0), Phone) as phone:
        threading.Thread(target=phone.serve_forever, args=[0.01]).start()
        flags = ["--notify", f"json://127.0.0.1:{phone.server_port}/topic-9f8e7d"]
        try:
            heard = play(done("See a.txt."), done("See a.txt."), flags=flags)
            unheard = play(done(), flags=flags)
        finally:
            phone.shutdown()
    assert ("completed" in sent[0]["title"], "Doubt: " in sent[0]["message"]) == (True, True)
    assert "topic-9f8e7d" not in heard.out + heard.err
    assert (unheard.code, "could not be sent" in unheard.err) == (0, True)
    refused = play(flags=["--notify", "nonsense-9f8e7d"])
    assert (refused.code, "9f8e7d" in refused.err) == (2, False)


def test_a_line_typed_during_a_run_reaches_the_model(terminal, server, run_flags):
    def wait_for_it(_):
        until(has_mail)
        return NOTHING

    server.script(wait_for_it, done("# Result\n\n- **Bold** <b>text</b>"))
    run = terminal("run", "-c", "--goal", "Go.", *run_flags)
    run.expect_exact("0% of steps")
    run.send("Use dollx\x7fars.")
    run.expect_exact("> Use dollars.")
    run.send("\r")
    run.expect(pexpect.EOF)
    assert "Use dollars." in server.requests[1].last
    assert "**" not in run.before.rpartition("Completed")[2]
    assert "<b>text</b>" in run.before.rpartition("Completed")[2]


def test_attach_follows_talks_and_exits_as_the_run_does(terminal, agent, server, workspace):
    def wait_for_it(_):
        until(has_mail)
        return NOTHING

    server.script(write("a.txt"), wait_for_it, call("give_up", reason="As told."))
    (thread := threading.Thread(target=agent().run)).start()
    until(lambda: server.requests[1:])
    attached = terminal("attach", "-w", workspace)
    attached.expect_exact("Type to talk")
    assert "a.txt" in attached.before
    attached.sendline("Give up.")
    attached.expect(pexpect.EOF)
    thread.join()
    assert (attached.wait(), "Give up." in server.requests[-1].last) == (4, True)


def test_a_broken_pipe_does_not_fail_a_continuous_run(spawn, server, run_flags):
    process = spawn("run", "-c", "--goal", "Go.", *run_flags)
    server.script(lambda _: process.stdout.close() or NOTHING, write("a"), done())
    assert (process.wait(), process.stderr.read()) == (0, "")
    process.stdout = None


def test_detach_lets_go_of_its_pipes_and_the_run_goes_on(spawn, cli, server, run_flags, workspace):
    release = threading.Event()
    server.script(lambda _: release.wait(60) and done())
    process = spawn("run", "--detach", "--json", "--goal", "Go.", *run_flags)
    said = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, cli("runs", "--json").result["status"]) == (0, "running")
    release.set()
    assert cli("attach", said["run"]).code == 0


def test_detach_reports_a_bad_start_itself(spawn, server, run_flags):
    server.script(Raw(401))
    process = spawn("run", "--detach", "--json", "--goal", "Go.", *run_flags)
    result = json.loads(process.communicate()[0])
    assert (process.returncode, "key" in result["reason"]) == (1, True)
