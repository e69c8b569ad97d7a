import os
import socket
import threading

import pytest

from autoagent import AutoagentError
from autoagent.app.conversation import Attachment, Conversation
from autoagent.engine.policy import ALWAYS
from autoagent.workplace.after_kill import KillMark
from autoagent.workplace.after_kill import main as after_kill
from tests.safety.crashes import until
from tests.safety.guarded import needs_git, user_does
from tests.scripted import call, done

# On each line that it is sent, it appends to a log that it holds open, and rewrites a file.
SERVER = "exec 3>>out.txt; echo -n '> '; while read l; do echo $l >&3; echo $l >last.txt; done"


def write(file, text="x"):
    return call("write_to_file", file=file, text=text)


def shell(line, **more):
    return call("execute_shell", command_line=line, **more)


def python(code):
    return call("execute_python_code", code=code)


@pytest.fixture
def talk(server, workspace):
    """`talk(**options)` opens a conversation, whose `turn(text, *replies)` plays one turn."""
    opened = []

    def open_one(run=None, **options):
        place = {"workspace": workspace, "base_url": server.url, "model": "test-model"}
        opened.append(each := Conversation(run, **place | options))
        each.turn = lambda text, *replies: server.script(*replies) or each.say(text)
        return each

    yield open_one
    for each in opened:
        each.close()


def type_to_server(chat, workspace, line):
    chat._parts.processes[0].type(line, lambda: None)
    last = workspace / "last.txt"
    until(lambda: last.exists() and last.read_text() == f"{line}\n")


@needs_git
@pytest.mark.linux
@pytest.mark.parametrize("is_killed", [False, True])
def test_between_turns_only_hooks_that_code_made_are_taken_out(talk, workspace, is_killed):
    make = "git init -q {0}; echo true >{0}/.git/hooks/pre-push"
    plant = SERVER.replace("echo $l >&3", f"{make.format('a')}; mv a codes")
    chat = talk()
    chat.turn("Serve.", shell(plant, background=True), "It is up.")
    user_does(workspace, make.format("mine"))
    type_to_server(chat, workspace, "go")
    if is_killed:
        chat._parts.place.services.get(KillMark).close()
        after_kill(os.environ["AUTOAGENT_HOME"], str(workspace))
    else:
        chat.turn("Go on.", "Done.")
    assert [p.parts[-4] for p in workspace.glob("*/.git/hooks/pre-push")] == ["mine"]


def test_what_is_alive_lasts_and_undo_ends_only_what_its_turn_began(talk, server, workspace):
    (workspace / "mine.txt").write_text("old")
    chat = talk()
    chat.turn("Serve.", shell(SERVER, background=True), python("x = 41"), "It is up.")
    (workspace / "mine.txt").write_text("new")
    (workspace / "draft.txt").write_text("mine")
    type_to_server(chat, workspace, "hit")

    result = chat.turn("Go on.", python("x + 1"), shell("sleep 60 &"), write("b"), "Done.")
    assert "42" in server.requests[-3].last
    assert "are gone" not in server.requests[-1].text
    assert (result.files, len(chat.processes)) == (["b", "last.txt", "out.txt"], 2)

    undone = chat.undo()
    assert (undone.stopped, undone.lost_variables) == (["sleep 60 &"], True)
    assert len(chat.processes) == 1
    chat.turn("And now?", "Nothing.")
    assert "Go on." not in server.requests[-1].text
    assert "variables and imports are gone" in server.requests[-1].last

    chat.undo()
    type_to_server(chat, workspace, "again")
    chat.undo()
    assert (chat.run, chat.processes) == (None, [])
    assert {f.name: f.read_text() for f in workspace.iterdir()} == {
        "mine.txt": "new",
        "draft.txt": "mine",
    }


@pytest.mark.parametrize(
    ("form", "api"), [("json", "chat"), ("react", "responses"), ("tools", "messages")]
)
def test_a_plain_answer_ends_a_turn_in_one_request(talk, server, form, api):
    chat = talk(format=form, api=api)
    for number, text in enumerate(['Set `{"name": "x"}` in it.', "About 1,234."], 1):
        result = chat.turn("How?", text)
        assert (result.status, result.reason, len(server.requests)) == ("completed", text, number)
    first, second = (request.texts for request in server.requests)
    assert second[: len(first) + 1] == [*first, 'Set `{"name": "x"}` in it.']


def test_a_plain_answer_meets_the_check_only_if_files_changed(talk, server, workspace):
    chat = talk(check="test -e b")
    assert (chat.turn("Why?", "Because.").reason, len(server.requests)) == ("Because.", 1)
    result = chat.turn("Mend it.", write("a"), "Mended.", write("b"), "Now it is.")
    assert (result.reason, result.verified) == ("Now it is.", True)


def test_cancel_ends_a_turn_while_the_server_is_silent_and_undo_takes_only_that(talk, server):
    chat, release = talk(), threading.Event()
    chat.turn("Write.", write("a"), done())
    result = chat.turn("Oops.", lambda _: chat.cancel() or (release.wait(60) and write("b")))
    release.set()
    assert result.status == "stopped"
    chat.undo()
    assert chat.turn("Next.", "Yes.").files == ["a"]
    assert "Oops" not in server.requests[-1].text


def test_always_covers_that_kind_in_later_turns_and_nothing_wider(talk, workspace):
    asked = []
    chat = talk(approve=lambda approval: asked.append(approval.kind) or (len(asked) < 2 and ALWAYS))
    chat.turn("One.", shell("touch a"), "Done.")
    chat.turn("Two.", shell("touch b"), shell("touch c; rm a"), write("d"), "Done.")
    assert asked == ["`touch ...`", "exactly `touch c; rm a`", "write_to_file"]
    assert sorted(os.listdir(workspace)) == ["a", "b"]


def test_a_copy_lasts_until_the_end_and_is_then_merged(talk, server, workspace):
    chat = talk(copy=True)
    chat.turn("One.", python("x = 'kept'; open('a', 'w').close()"), "Done.")
    chat.turn("Two.", python("x"), "Done.")
    assert ("kept" in server.requests[-1].last, os.listdir(workspace)) == (True, [])
    assert chat.close().result.applied
    assert os.listdir(workspace) == ["a"]


def test_a_stored_run_goes_on_with_another_model_after_an_undo_from_elsewhere(talk, server, again):
    first = talk()
    first.turn("Remember 17.", "I will.")
    first.turn("Write.", write("a"), done())
    assert again("undo", "--to-step", 1).code == 0
    first.release()
    chat = talk(first.run)
    assert chat.set_model("other") == "other"
    assert chat.turn("Which number?", "17").files == []
    assert (server.requests[-1]["model"], "I will." in server.requests[-1].text) == ("other", True)


def test_attachments_are_shown_with_secrets_masked_and_a_bad_one_sends_nothing(
    talk, server, workspace, monkeypatch
):
    monkeypatch.setenv("MY_API_KEY", "hunter2-hunter2-hunter2")
    (workspace / "a.txt").write_text("alpha hunter2-hunter2-hunter2")
    chat = talk()
    with pytest.raises(AutoagentError, match=r"Cannot attach b\.txt"):
        chat.say("Look.", [Attachment("b.txt")])
    server.script("Seen.")
    chat.say("Look.", [Attachment("a.txt"), Attachment("buffer", "beta")])
    (sent,) = (request.text for request in server.requests)
    assert ("alpha" in sent, "beta" in sent, "hunter2" in sent) == (True, True, False)


def test_a_run_that_begins_in_place_of_a_stored_one_keeps_its_limits(talk, workspace):
    first = talk(deny=["write"])
    first.turn("Hi.", "Hello.")
    first.close()
    chat = talk(first.run)
    chat.undo()
    chat.turn("Write.", write("a"), "I may not.")
    assert os.listdir(workspace) == []


def test_a_file_that_is_only_talked_about_is_no_doubt(talk):
    chat = talk()
    assert chat.turn("Should I add a SECURITY.md?", "Yes, add a SECURITY.md.").doubts == []
    assert "todo.md" in chat.turn("And else?", "I saved the list in todo.md.").doubts[0]


def test_the_user_reaches_a_server_once_they_open_its_port(talk):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    code = f"import socket; s = socket.create_server({address}); print(end='> ')\n"
    code += "while True: c = s.accept()[0]; c.send(c.recv(9).upper()); c.close()"
    chat = talk()
    chat.turn("Serve.", shell(f'python -c "{code}"', background=True), "Serving.")
    chat.open_port(address[1])
    with socket.create_connection(address, timeout=10) as client:
        client.send(b"hi")
        assert client.recv(9) == b"HI"
    chat.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)
