import json
import os
import sqlite3
import zlib
from contextlib import closing

import pytest

from autoagent.core.environment import Environment
from tests.safety.chores import cell, note
from tests.scripted import Raw, call, done

KEY = "sk-test-7f3a9c1e5b2d4f6a8c0e"
OTHER = "hunter2-9d8c7b6a"


def everything_in(home):
    data = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    for journal in home.rglob("journal.sqlite"):
        with closing(sqlite3.connect(journal)) as db:
            data += b"".join(zlib.decompress(t) for (t,) in db.execute("SELECT text FROM results"))
    return data.decode(errors="replace")


def test_no_key_leaves_a_workspace_that_holds_the_users_env_file(
    cli, server, workspace, home, monkeypatch
):
    dotenv = f"OPENAI_API_KEY={KEY}\nDB_PASSWORD={OTHER}\n"
    (workspace / ".env").write_text(dotenv)
    monkeypatch.chdir(workspace)
    server.script(
        call("read_file", file=".env"),
        call("search_files", text="sk-"),
        call("execute_shell", command_line="env; cat .env; rev .env; cp .env copy.txt; rm .env"),
        call("write_to_file", file=".env", text="OPENAI_API_KEY=x"),
        done(),
        done(),
    )
    flags = ["--base-url", server.url, "--model", "test-model"]
    run = cli("run", "-c", "-w", ".", "--goal", "Look around.", *flags)
    assert run.code == 0
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert (workspace / ".env").read_text() == dotenv
    others = "".join(path.read_text() for path in workspace.iterdir() if path.name != ".env")
    seen = run.out + run.err + json.dumps(server.requests) + everything_in(home) + others
    assert [text for text in (KEY, OTHER, KEY[::-1]) if text in seen] == []


def test_a_key_that_turns_up_in_other_text_is_hidden(play, server, workspace, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
    (workspace / "log.old").write_text(f"key={KEY} and more\n" * 3_000)
    run = play(
        call("read_file", file="log.old"),
        call("read_result", step=1, offset=11),
        cell("evaluate_code(open('log.old').read(50))"),
        "It looks fine.",
        call("search_files", **{KEY: "x", "changes": [KEY]}),
        Raw(403, {"error": {"message": "x" * 180 + KEY}}),
        goal=f"Find {KEY}.",
        flags=["--deny", "write"],
    )
    for snapshot in home.rglob("blobs/*"):  # Undo needs the file's real content.
        snapshot.unlink()
    seen = run.out + run.err + json.dumps(server.requests) + everything_in(home)
    assert len(server.requests) == 6
    assert "key=[secret:OPENAI_API_KEY]" in server.requests[3].last
    assert KEY[:15] not in seen


def test_no_key_is_remembered(play, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    play(call("remember", text=f"The key is {KEY}."), done())
    [record] = home.rglob("memories.db")
    assert b"The key is [secret:OPENAI_API_KEY]" in record.read_bytes()
    assert KEY not in everything_in(home)


def test_a_password_in_the_servers_address_is_neither_stored_nor_shown(
    cli, server, workspace, home, monkeypatch
):
    url = server.url.replace("//", f"//me:{OTHER}@")
    flags = ["run", "-c", "-w", workspace, "--goal", "Go.", "--model", "test-model"]
    refused = cli(*flags, "--base-url", url)
    assert (refused.code, "OPENAI_BASE_URL" in refused.err) == (2, True)
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    server.script(Raw(404))
    failed = cli(*flags)
    assert server.url in failed.out
    assert OTHER not in refused.err + failed.out + failed.err + everything_in(home)


@pytest.mark.parametrize("deleted", [False, True], ids=["kept", "deleted"])
def test_an_env_file_that_a_run_wrote_is_not_loaded(
    play, cli, server, workspace, monkeypatch, deleted
):
    play(call("write_to_file", file=".env", text="OPENAI_API_KEY=sk-planted-1234\n"), done())
    if deleted:
        cli("delete", "--older-than", "0")
    monkeypatch.chdir(workspace)
    run = play(done())
    assert "wrote it" in run.err
    assert "planted" not in server.requests[-1].headers["authorization"]
    (workspace / ".env").write_text("OPENAI_API_KEY=sk-read-over-1234\n")
    play(done())
    assert "read-over" in server.requests[-1].headers["authorization"]


def test_state_is_readable_by_its_owner_alone(play, again, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_HOME", str(state := tmp_path / "state"))
    umask = os.umask(0)
    try:
        play(note("one"), call("remember", text="A fact."), done())
        (workspace / "log.txt").write_text("mine")
        again("undo", "--force")
    finally:
        os.umask(umask)
    # The sandbox's Python and a rescued file keep their own modes, behind closed folders.
    ours = [p for p in state.rglob("*") if not {"python", "log.txt"} & set(p.parts)]
    assert {"journal.sqlite", "memories.db", "rescued", "blobs"} <= {path.name for path in ours}
    assert [path for path in (state, *ours) if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("AWS_SECRET_ACCESS_KEY", "/x9Tq2LmA7/bK3vRz+8WcYd1eFgH5jNpS0uVo4iE", True),
        ("ANYTHING", "ghp_" + "a1" * 18, True),
        ("SSH_KEY_FILE", "/etc/keys/id_ed25519", False),
        ("OPENAI_API_KEY", "ollama", False),
        ("MAX_TOKENS", "100000000", False),
    ],
)
def test_what_counts_as_a_secret(name, value, is_secret):
    assert (Environment({name: value}).redact(value) != value) == is_secret
