import os
import subprocess

import pytest

from autoagent.app.conversation import Conversation
from tests.scripted import call

READS = [
    "git status --short; git diff; git log --oneline | head -1",
    "ls -l && grep -rn one . 2>/dev/null | sort | wc -l; timeout 5 cat a <<<x",
]
# Each hides its failure, so only the sandbox can tell that it wanted more.
WANTS_MORE = [
    "cat a; echo two >>a 2>/dev/null; true",
    "(rm a; mkdir b; chmod 600 a) 2>/dev/null || true",
    "echo x >$TMPDIR/t; true",
    "git stash -q || true",
    "git add a || true",
    "kill $(cat pid) || true",
    "(exec 3<>/dev/tcp/127.0.0.1/{port}) 2>/dev/null; true",
    "head -c1 $TMPDIR/pipe",
    "python -c \"from socket import *; socket(AF_UNIX).connect_ex('$TMPDIR/pipe')\"",
    "sleep 30 &",
]


def shell(line):
    return call("execute_shell", command_line=line)


@pytest.mark.parametrize("method", ["bubblewrap", "landlock"])
def test_only_what_the_sandbox_holds_to_reading_runs_unasked(
    server, workspace, monkeypatch, method
):
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    (workspace / "a").write_text("zero\n")
    git = "git -c user.name=a -c user.email=a@b"
    made = f"git init -q && touch c && git add a c && {git} commit -qm first && echo one >>a"
    made += " && touch -t 200101010000 c"  # So that `git diff` wants to refresh the index.
    subprocess.run(made, shell=True, cwd=workspace, check=True)
    start, once = "mkfifo $TMPDIR/pipe; sleep 60 & echo $! >pid", "echo three >>a; cat a"
    lines = [line.format(port=server.url.split(":")[2][:-3]) for line in WANTS_MORE]
    asked = []

    def approve(approval):
        assert not approval.warning or pytest.skip(approval.warning)
        asked.append(line := approval.args["command_line"])
        return line in (start, once)

    log = call("use_process", id=1)
    server.script(*map(shell, [start, *READS, *lines, once]), log, "Done.")
    place = {"workspace": workspace, "base_url": server.url, "model": "test-model"}
    with Conversation(approve=approve, **place) as chat:
        assert chat.say("Look around.").status == "completed"
        assert len(chat.processes) == 1
    assert asked == [start, *lines, once]
    assert " M a" in server.requests[2].last
    assert "+one" in server.requests[2].last
    assert (workspace / "a").read_text() == "zero\none\nthree\n"
    assert sorted(os.listdir(workspace)) == [".git", "a", "c", "pid"]


def test_with_no_sandbox_even_a_read_is_asked(server, workspace):
    asked = []
    server.script(shell("ls"), "Done.")
    place = {"workspace": workspace, "base_url": server.url, "model": "test-model"}
    with Conversation(approve=asked.append, no_sandbox=True, **place) as chat:
        chat.say("Look.")
    assert len(asked) == 1
