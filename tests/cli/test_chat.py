import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pexpect
import pytest
from prompt_toolkit.document import Document

from autoagent.cli import detaching
from autoagent.cli.chat_detach import night_words
from autoagent.cli.chat_input import ChatCompleter, command_in, mentions
from tests.scripted import call

PROMPT = "\x1b[?2004h"  # The editor asks the terminal to mark pastes.


def write(file):
    return call("write_to_file", file=file, text="x\n")


def test_a_conversation_in_a_repository_at_a_terminal(server):
    subprocess.run(["git", "init", "-q"], check=True)
    Path("notes.txt").write_text("The answer is 42.")
    words = ["-m", "autoagent", "chat", "--base-url", server.url, "--model", "test-model"]
    variables = {**os.environ, "TERM": "xterm", "NO_COLOR": "1"}
    release = threading.Event()
    with pexpect.spawn(sys.executable, words, encoding="utf-8", timeout=40, env=variables) as chat:
        chat.delaybeforesend = None

        def send(keys, *replies, end):
            if replies:
                server.script(*replies)
            chat.expect_exact(PROMPT)
            chat.send(keys)
            chat.expect_exact(end)

        chat.expect_exact("Working on the repository")
        send("/help\r", end="/detach")
        send("Read @no\t", "It is 42.", end="tes.txt")
        chat.send("\r")
        chat.expect_exact("It is 42.")
        assert [("The answer is 42." in each.text) for each in server.requests] == [True]

        send("Regrettable.\r", write("a"), write("b"), write("c"), "Written.", end="+x")
        send("\x1b[200~Not a.\r\rUse b.\x1b[201~\r", end="+x")
        send("a\r", end="Written.")
        assert "Not a.\n\nUse b." in server.requests[2].last
        send("/diff\r", end="b/c")
        send("/undo\r", end="b, c")

        send("Slow.\r", lambda _: (chat.sendintr(), release.wait(60)) and "Late.", end="Stopped")
        release.set()
        send("Last.\r", "Bye.", end="Bye.")
        send("\x04", end="chat --resume")
        chat.expect(pexpect.EOF)
        assert (chat.wait(), sorted(os.listdir())) == (0, [".git", "notes.txt"])
    assert "Regrettable" not in server.requests[-1].text


def test_a_command_at_an_approval_ends_the_turn_and_detach_hands_the_run_on(
    cli, server, run_flags, workspace, monkeypatch
):
    started = []
    server.script("Hello.")
    assert cli("chat", *run_flags, stdin="Hi.\n/cots\n").out.count('Did you mean "/cost"?') == 1
    monkeypatch.setattr(detaching, "detach", lambda words: started.append(words) or 0)
    server.script(write("a"))
    typed = "Write.\n/cost\n/detach Use b.\n"
    assert cli("chat", "--continue", "--no-verify", *run_flags, stdin=typed).code == 0
    assert ("Hello." in server.requests[1].text, os.listdir(workspace)) == (True, [])

    server.script(write("b"), call("task_complete", reason="Done."))
    assert cli(*started[0]).code == 0
    assert ("Use b." in server.requests[2].last, os.listdir(workspace)) == (True, ["b"])


def test_detach_keeps_the_caps_of_a_settings_file():
    words = night_words(SimpleNamespace(run="r", cost_usd=0), "", {}, {"max_cost": 1})
    assert words[-1] == "--max-cost=1"


def test_a_skill_is_a_command(cli, server, run_flags, workspace):
    (skill := workspace / ".agents/skills/release").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: Ship it.\n---\nTag $ARGUMENTS.")
    server.script("Tagged.")
    out = cli("chat", *run_flags, stdin="/help\n/release 1.2\n/re-lease\n").out
    assert ("Ship it." in out, 'Did you mean "/release"?' in out) == (True, True)
    assert ["Tag 1.2." in each.last for each in server.requests] == [True]


def test_run_in_a_repository_points_to_it(cli, server):
    subprocess.run(["git", "init", "-q"], check=True)
    assert "add -w ." in cli("run", "-c", "--goal", " ").out


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("/Model a b", ("/model", "a b")),
        ("/hepl", ("/hepl", "")),
        ("/etc/hosts is wrong", None),
        ("/usr is full", None),
        ("a /help", None),
    ],
)
def test_a_path_is_no_command(text, command):
    assert command_in(text) == command


def test_mentions_and_their_completion(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("src/app.py", "my notes.md"):
        (tmp_path / name).touch()
    text = 'See @src/app.py:12, (@"my notes.md") and @gone.py. Mail a@src; use @property.'
    assert mentions(text, tmp_path) == (["src/app.py", "my notes.md"], ["gone.py"])
    completer = ChatCompleter(tmp_path, lambda: {"/do-it": "A skill."})
    for typed, offered in {
        "/d": ["/diff", "/detach", "/do-it"],
        "see @s": ["@src/"],
        "@app": ["@src/app.py"],
        "@my": ['@"my notes.md"'],
        "a@s": [],
    }.items():
        found = completer.get_completions(Document(typed), None)
        assert [each.text for each in found] == offered
