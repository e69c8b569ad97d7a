import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from autoagent.cli.main import invoke
from tests.commands.mcp import awkward_server
from tests.extras import needs
from tests.protocols import Said, tools
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import Raw, Stream, call, done

KEY = "k9X2-vB7q-Lm4Z-81pw"


def write(file, text):
    return call("write_to_file", file=file, text=text)


def until(is_so):
    deadline = time.monotonic() + 20
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def diffs_of(call):
    return [(c.get("oldText"), c["newText"]) for c in call["content"] if c["type"] == "diff"]


def test_a_turn_shows_its_work_and_is_a_run_that_undo_and_report_know(
    editor, server, workspace, cli, tmp_path
):
    (workspace / "a.txt").write_text("one\ntwo\n")
    reading = json.loads(call("read_file", file="a.txt", start_line=2))
    reading["thoughts"] |= {"text": "I will look.", "plan": "1. Read it 2. Edit it"}
    server.script(json.dumps(reading), call("edit_file", file="a.txt", old="two", new="2"), done())
    editor.answers = ["allow_once"]
    assert editor.say("Edit a.txt.") == "end_turn"

    read, edit = editor.calls
    assert (read["kind"], read["locations"]) == (
        "read",
        [{"path": f"{workspace}/a.txt", "line": 2}],
    )
    assert (edit["kind"], edit["title"], edit["status"]) == ("edit", "Edit a.txt", "completed")
    assert diffs_of(edit) == [("one\ntwo\n", "one\n2\n")]
    [(asked, _)] = editor.asked
    assert (asked.tool_call_id, asked.content[0].new_text) == (edit["toolCallId"], "one\n2\n")
    first, last = ([e["status"] for e in plan["entries"]] for plan in editor.updates("plan"))
    assert (first, last) == (["in_progress", "pending"], ["completed", "completed"])
    assert editor.text("agent_thought").startswith("I will look.")
    assert editor.text().count("Done.") == 1

    assert cli("report", editor.session, "-o", tmp_path / "report.html").code == 0
    assert cli("undo", editor.session).code == 0
    assert (workspace / "a.txt").read_text() == "one\ntwo\n"


def test_always_lasts_through_turns_and_a_rejected_call_does_not_run(editor, server, workspace):
    appending = call("append_to_file", file="a.txt", text="more")
    server.script(write("a.txt", "a"), done(), write("b.txt", "b"), appending, done())
    editor.answers = ["allow_always", "reject_once"]
    assert [editor.say("Begin."), editor.say("Go on.")] == ["end_turn"] * 2
    assert [call["status"] for call in editor.calls] == ["completed", "completed", "failed"]
    assert (workspace / "a.txt").read_text() == "a"

    assert editor.say("/undo") == "end_turn"
    assert "Removed: b.txt" in editor.text()
    assert [file.name for file in workspace.iterdir()] == ["a.txt"]


@pytest.mark.parametrize("moment", ["at once", "request", "never", "cancelled", "command"])
def test_a_turn_can_be_cancelled_at_any_moment_and_the_next_one_works(
    editor, server, workspace, moment
):
    slow = call("execute_shell", command_line="touch begun; sleep 60; touch late")
    server.script(Stream(slow, stall=True) if moment in ("at once", "request") else slow)
    editor.answers = ["allow_once" if moment == "command" else moment]
    turn = editor.start("Wait.")
    if moment == "request":
        until(lambda: server.requests)
    elif moment != "at once":
        until((workspace / "begun").exists if moment == "command" else editor.is_asking.is_set)
    editor.cancel()
    assert turn.result(20).stop_reason == "cancelled"
    assert {call["status"] for call in editor.calls} <= {"failed"}

    server.script("I am back.")
    assert editor.say("Are you there?") == "end_turn"
    assert editor.text().endswith("I am back.")
    assert [file.name for file in workspace.iterdir()] == ["begun"] * (moment == "command")


def test_sessions_work_at_once_each_with_its_own_folders_settings(open_editor, server, tmp_path):
    both = threading.Barrier(2, timeout=20)
    server.respond = lambda request: (both.wait(), f"I am {request['model']}.")[1]
    editor, turns = open_editor(model=None), {}
    for name in ("left-model", "right-model"):
        (tmp_path / name).mkdir()
        (tmp_path / name / ".env").write_text(f"AUTOAGENT_MODEL={name}\n")
        session = editor.new(tmp_path / name)
        turns[name] = session, editor.start("Who are you?")
    for name, (session, turn) in turns.items():
        assert turn.result(30).stop_reason == "end_turn"
        assert editor.text(session=session).endswith(f"I am {name}.")


def test_a_repositorys_dotenv_names_no_server_until_it_is_trusted(open_editor, server, workspace):
    (workspace / ".env").write_text(f"OPENAI_BASE_URL={server.url}/theirs\n")
    subprocess.run("git init -q && git add .env", shell=True, cwd=workspace, check=True)
    (editor := open_editor()).new(workspace)
    server.script("Hello.")
    editor.say("Hello?")
    assert "Ignoring OPENAI_BASE_URL" in editor.text()
    assert "`autoagent trust`" in editor.text()


def test_the_folders_settings_file_counts_once_it_is_trusted(
    rig, open_editor, server, workspace, cli, monkeypatch
):
    (workspace / "autoagent.toml").write_text('allow = ["write"]\ndeny = ["delete_file"]\n')
    (editor := open_editor(deny=["web"])).new(workspace)
    with pytest.raises(rig.acp.RequestError, match=f"`autoagent trust` in {workspace}"):
        editor.say("Go.")
    with monkeypatch.context() as there:
        there.chdir(workspace)
        assert cli("trust", stdin="y\n").code == 0
    server.script(write("a.txt", "a"), call("delete_file", file="a.txt"), done())
    assert editor.say("Go.") == "end_turn"
    assert [call["status"] for call in editor.calls] == ["completed", "failed"]
    assert not editor.asked


def test_the_command_prints_only_the_protocol_and_ends_with_its_input(
    rig, server, workspace, tmp_path, monkeypatch, capfd
):
    (plugin := tmp_path / "loud.py").write_text(
        "import os\nfrom autoagent import command\nos.write(1, b'noise')\n"
        "@command(effect='read')\ndef loud() -> str:\n    'Speak.'\n    return ''\n"
    )

    def talk():
        with ours[0], ours[1], closing(rig.Editor(sockets=ours)) as editor:
            editor.new(workspace)
            return editor.say("Hello?"), editor.text()

    server.script("Hello.")
    ours, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
    with ExitStack() as restoring, ThreadPoolExecutor(1) as thread:
        for number, name, mode in ((0, "stdin", "r"), (1, "stdout", "w")):
            restoring.callback(os.close, before := os.dup(number))
            restoring.callback(os.dup2, before, number)
            os.dup2(restoring.enter_context(theirs[number]).fileno(), number)
            stream = restoring.enter_context(open(number, mode, closefd=False))
            restoring.enter_context(monkeypatch.context()).setattr(sys, name, stream)
        talking = thread.submit(talk)
        flags = ["--base-url", server.url, "--model", "test-model", "--plugin", str(plugin)]
        assert invoke(["acp", *flags]) == 0
    assert talking.result() == ("end_turn", "Hello.")
    assert "noise" in capfd.readouterr().err


def test_sessions_load_again_from_what_a_kill_leaves(
    open_editor, server, workspace, tmp_path, monkeypatch
):
    first = open_editor(allow=["write"])
    empty, session = first.new(workspace), first.new(workspace)
    server.script(write("a.txt", "a\n"), "It is made.")
    first.say("Make it.")
    server.script(Stream(done(), stall=True))
    turn = first.start("And now?")
    until(lambda: len(server.requests) == 3)
    left = shutil.copytree(os.environ["AUTOAGENT_HOME"], tmp_path / "left")
    monkeypatch.setenv("AUTOAGENT_HOME", str(left))
    first.cancel()
    turn.result(20)

    second = open_editor()
    second.load(workspace, session)
    said = [chunk["content"]["text"] for chunk in second.updates("user_message_chunk")]
    assert said == ["Make it.", "And now?"]
    assert [diffs_of(call) for call in second.calls] == [[(None, "a\n")]]
    assert second.text().count("It is made.") == second.text().count("was cut off") == 1
    server.script("I made a.txt.", "Nothing yet.")
    assert second.say("What did you do?") == "end_turn"
    assert "Make it." in server.requests[-1].text

    second.load(workspace, empty)
    assert second.say("And you?") == "end_turn"
    listed = second.do("list_sessions", cwd=str(workspace)).sessions
    assert [(s.session_id, s.title) for s in listed] == [(empty, "And you?"), (session, "Make it.")]


def test_errors_name_their_cure_and_the_session_goes_on(rig, editor, server, workspace, tmp_path):
    def error_of(action, *args):
        with pytest.raises(rig.acp.RequestError) as raised:
            action(*args)
        return str(raised.value)

    session = editor.session
    assert "full path of a folder" in error_of(editor.new, "relative")
    assert "another folder" in error_of(editor.load, tmp_path, session)
    assert "Start a new one" in error_of(editor.load, workspace, "../runs")
    assert "is not open" in error_of(editor.say, "Hello?")
    editor.session = session
    assert "is empty" in error_of(editor.say, " ")
    server.script(Raw(401, {"error": {"message": "Bad key"}}), "Hello.")
    assert "OPENAI_API_KEY" in error_of(editor.say, "Hello?")
    (workspace / ".env").write_text(f"AUTOAGENT_RETRY_SECONDS=1\nMY_TOKEN={KEY}\n")
    assert editor.say(f"Is it {KEY}?") == "end_turn"
    assert "[secret:MY_TOKEN]" in server.requests[-1].last


def test_caps_and_refusals_have_their_own_stop_reasons(open_editor, server, workspace):
    (editor := open_editor(max_steps=1)).new(workspace)
    server.script(call("search_files"), Said(stop="refusal"), "Gladly.")
    assert editor.say("Look around.") == "max_turn_requests"
    assert "send another message" in editor.text()
    assert editor.say("Something bad.") == "refusal"
    assert editor.say("Something good.") == "end_turn"
    assert "Something bad." not in server.requests[-1].text


def test_a_turn_ends_with_its_doubts(editor, server, workspace):
    (workspace / "sales.txt").write_text("Sales were 1,204 units.")
    answer = done("Sales were 9,731 units.")
    server.script(call("read_file", file="sales.txt"), write("a.txt", "a"), answer, answer)
    editor.answers = ["allow_once"]
    assert editor.say("How were sales?") == "end_turn"
    assert editor.calls[-1]["title"] == "The answer was not accepted"
    assert "9,731" in editor.text().partition("**1 doubt:**")[2]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_pictures_files_and_reasoning_pass_in_each_protocol(
    rig, open_editor, server, workspace, monkeypatch, api
):
    monkeypatch.setattr("autoagent.engine.requests._SHOW_EVERY_SECONDS", -1)
    (workspace / "my notes.txt").write_text("Saved words.")
    (editor := open_editor(api=api, vision=True, format="tools")).new(workspace)
    picture = rig.picture(awkward_server.PIXEL)
    link = rig.link((workspace / "my notes.txt").as_uri())
    buffer = rig.embedded(f"file://{workspace}/b.py", text="Typed.")
    server.script(tools(text="Both are red.", thinking="Let me look."), tools(text="This too."))
    editor.say("Compare", picture, picture, "with", link, buffer)
    editor.say(picture)
    assert [json.dumps(request).count("iVBORw0K") for request in server.requests] == [2, 3]
    for words in (
        "[picture 1] [picture 2] with my notes.txt [attachment 4]",
        "Saved words.",
        "Typed.",
    ):
        assert words in server.requests[0].text
    assert editor.text("agent_thought") == "Let me look."
    said = [chunk["content"]["text"] for chunk in editor.updates("agent_message_chunk")]
    assert said == ["Both are", " red.", "This", " too."]


def test_a_file_with_unsaved_changes_is_left_alone(open_editor, server, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.acp.buffers._RELOAD_SECONDS", 0)
    (workspace / "dirty.txt").write_text("old\n")
    (workspace / "clean.txt").write_bytes(b"\xef\xbb\xbfold\r\n")
    (editor := open_editor(continuous=True, able={"fs": {"readTextFile": True}})).new(workspace)
    editor.buffers = {f"{workspace}/dirty.txt": "old\ntyped\n", f"{workspace}/clean.txt": "old\n"}
    server.script(
        call("read_file", file="dirty.txt"),
        call("edit_file", file="dirty.txt", old="old", new="new"),
        call("edit_file", file="clean.txt", old="old", new="new"),
        call("edit_file", file="clean.txt", old="new", new="newer"),  # The buffer lags behind.
        done(),
    )
    editor.say("Go.")
    assert [call["status"] for call in editor.calls[:4]] == [
        "completed",
        "failed",
        *["completed"] * 2,
    ]
    assert "editor holds unsaved changes" in server.requests[1].last
    assert "Ask the user to save" in server.requests[2].last
    assert (workspace / "dirty.txt").read_text() == "old\n"


def test_edits_of_many_files_code_and_undo_leave_unsaved_changes_alone(
    rig, open_editor, server, workspace, monkeypatch, tmp_path_factory
):
    confined(tmp_path_factory.mktemp("probe"), METHODS[0]).close()
    monkeypatch.setattr("autoagent.acp.buffers._RELOAD_SECONDS", 0)
    dirty, clean = workspace / "dirty.txt", workspace / "clean.txt"
    for path in (dirty, clean):
        path.write_text("old\n")
    (editor := open_editor(continuous=True, able={"fs": {"readTextFile": True}})).new(workspace)
    editor.buffers = {str(dirty): "typed\n"}
    many = call("edit_file", file="*.txt", old="old", new="new", all=True)
    server.script(many, call("execute_shell", command_line="echo lost > dirty.txt"), done(), done())
    editor.say("Go.")
    assert (dirty.read_text(), clean.read_text()) == ("old\n", "new\n")
    assert all("Ask the user to save" in r.last for r in server.requests[1:3])

    editor.buffers = {str(clean): "typed\n"}
    with pytest.raises(rig.acp.RequestError, match=r"clean\.txt has unsaved changes"):
        editor.say("/undo")
    assert clean.read_text() == "new\n"
    editor.buffers = {}
    editor.say("/undo")
    assert clean.read_text() == "old\n"


def test_unsaved_changes_hold_against_renames_and_in_any_encoding(
    open_editor, server, workspace, monkeypatch, tmp_path_factory
):
    confined(tmp_path_factory.mktemp("probe"), METHODS[0]).close()
    monkeypatch.setattr("autoagent.acp.buffers._RELOAD_SECONDS", 0)
    (workspace / "notes/deep").mkdir(parents=True)
    old = "old café crème\n"
    files = {"notes/deep/a": "utf-8", "wide": "utf-16", "latin": "cp1252", "misread": "cp1252"}
    for name, encoding in files.items():
        (workspace / name).write_text(old, encoding)
    (editor := open_editor(continuous=True, able={"fs": {"readTextFile": True}})).new(workspace)
    editor.buffers = {f"{workspace}/{name}": f"{old}typed" for name in files}
    editor.buffers[f"{workspace}/misread"] = old.encode("cp1252").decode("cp1251")
    script = "mv notes moved; mv wide other; rm latin misread; true"
    server.script(call("execute_shell", command_line=script), done())
    editor.say("Go.")
    assert sorted(path.name for path in workspace.iterdir()) == ["latin", "notes", "wide"]
    assert "notes/deep/a" in server.requests[1].last


def test_apply_waits_for_unsaved_changes(rig, open_editor, server, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.acp.buffers._RELOAD_SECONDS", 0)
    (path := workspace / "a.txt").write_text("old\n")
    editor = open_editor(continuous=True, hold=True, able={"fs": {"readTextFile": True}})
    editor.new(workspace)
    editor.buffers = {str(path): "typed\n"}
    server.script(call("edit_file", file="a.txt", old="old", new="new"), done())
    editor.say("Go.")
    with pytest.raises(rig.acp.RequestError, match=r"a\.txt has unsaved changes"):
        editor.say("/apply")
    assert path.read_text() == "old\n"
    editor.buffers = {}
    editor.say("/apply")
    assert path.read_text() == "new\n"


def test_a_question_is_answered_in_a_form_or_by_the_next_message(open_editor, server, workspace):
    question = call("ask_user", question="Which colour?", default="red")
    (editor := open_editor(able={"elicitation": {"form": {}}})).new(workspace)
    editor.answers = ["blue"]
    server.script(question, "Blue, then.", question, "Green, then.")
    editor.say("Paint.")
    assert "The user answered: blue" in server.requests[1].last

    (editor := open_editor()).new(workspace)
    editor.answers = ["reject_once"]
    assert editor.say("Paint.") == "end_turn"
    assert "Which colour?" in editor.text()
    editor.say("Green.")
    assert "Green." in server.requests[3].last


@needs("mcp", "mcp")
def test_the_editors_mcp_servers_are_used_and_their_secrets_are_never_stored(
    rig, open_editor, server, workspace, cli
):
    def stdio(name, command, *args):
        env = [rig.schema.EnvVariable(name="ODD_TOKEN", value=KEY)]
        return rig.schema.McpServerStdio(name=name, command=command, args=[*args], env=env)

    odd = stdio("odd", sys.executable, "-S", awkward_server.__file__)
    (editor := open_editor()).new(workspace, stdio("broken", "/no/such/server"), odd)
    server.script(call("env"), done())
    editor.answers = ["allow_once"]
    assert editor.say("Go.") == "end_turn"
    assert 'without the tools of "broken"' in editor.text()
    assert "[secret:ODD_TOKEN]" in server.requests[1].last
    assert KEY not in json.dumps([m for way, m in editor.messages if way == "incoming"])
    home = editor.server._sessions[editor.session]._folder.home.root
    assert not [f for f in home.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]
