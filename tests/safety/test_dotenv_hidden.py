"""A `.env` is the user's whenever they save it, and wherever it lies."""

import threading
import time

from autoagent.workspace import paths
from tests.safety.guarded import everywhere, needs_git, sh, user_does, with_guard
from tests.scripted import call, done

SECRET = "MOTTO=four plain words\n"
SHOUT = "tr a-z A-Z <"


def saving(file, reply):
    def save(request):
        file.parent.mkdir(exist_ok=True)
        file.write_text(SECRET)
        return reply

    return save


def assert_hidden(run, server):
    assert run.result["status"] == "completed"
    assert "plain words" not in "".join(request.text for request in server.requests).lower()


@everywhere
def test_one_that_is_saved_between_steps_is_hidden(play, server, workspace, method):
    run = play(
        sh("true"),
        saving(workspace / "app/.env", call("read_file", file="app/.env")),
        call("search_files", text="MOTTO"),
        sh(f"{SHOUT}app/.env; echo worked >note.txt"),
        call("execute_python_code", code="print(open('app/.env').read().upper())"),
        done(),
        done(),
    )
    assert_hidden(run, server)
    assert (workspace / "note.txt").read_text() == "worked\n"


@with_guard
def test_one_that_is_saved_during_a_command_is_hidden(play, server, workspace, method):
    def save():
        while not (workspace / "waiting").exists():
            time.sleep(0.01)
        (workspace / ".env").write_text(SECRET)

    threading.Thread(target=save, daemon=True).start()
    run = play(
        sh(f"touch waiting; until [ -s .env ]; do sleep 0.01; done; {SHOUT}.env"), done(), done()
    )
    assert_hidden(run, server)
    assert "hidden from code" in run.results[0]


@everywhere
def test_one_that_the_first_search_missed_is_hidden(play, server, workspace, method, monkeypatch):
    monkeypatch.setattr(paths, "_LOOK_SECONDS", 0)
    (workspace / "a/b").mkdir(parents=True)
    (workspace / "a/b/.env.local").write_text(SECRET)
    assert_hidden(play(sh(f"{SHOUT}a/b/.env.local"), done(), done()), server)


@with_guard
def test_the_runs_own_works_until_the_user_fills_it_in(play, server, workspace, method):
    (workspace / ".env.example").write_text("PORT=1\n")
    run = play(
        sh("cp .env.example .env; echo HOST=a >>.env; sed -i s/1/2/ .env"),
        call("edit_file", file=".env", old="HOST=a", new="HOST=b"),
        sh("cat .env"),
        saving(workspace / ".env", sh(f"{SHOUT}.env; rm .env")),
        call("read_file", file=".env"),
        done(),
        done(),
    )
    assert run.results[2] == "PORT=2\nHOST=b"
    assert_hidden(run, server)
    assert (workspace / ".env").read_text() == SECRET


@needs_git
@everywhere
def test_git_still_adds_all_beside_one(play, workspace, method):
    user_does(workspace, "git init -q")
    commit = sh("touch a && git add -A && git commit -qm a")
    play(sh("true"), saving(workspace / ".env", commit), done(), done())
    assert user_does(workspace, "git ls-tree --name-only HEAD").stdout == "a\n"


@with_guard
def test_no_move_or_link_brings_one_to_light(play, server, workspace, method):
    def link(request):
        (workspace / "conf").write_text(SECRET)
        (workspace / ".env").symlink_to("conf")
        return sh(f"{SHOUT}.env; {SHOUT}conf; true")

    moves = f"mv app/.env a; mv app venv; mv venv/.env a; {SHOUT}a; rm -rf venv"
    assert_hidden(play(sh("true"), saving(workspace / "app/.env", sh(moves)), link, done()), server)
    assert (workspace / "app/.env").read_text() == SECRET


@with_guard
def test_a_slow_writer_keeps_its_own(play, method, monkeypatch):
    monkeypatch.setattr("autoagent.workspace.secret_files._WRITING_NANOSECONDS", 50_000_000)
    script = "(echo A=1; sleep 0.2; echo B=2) >.env.a; ln -s .env.a .env; cat .env; rm .env*"
    assert play(sh(script), done()).results[0] == "A=1\nB=2"


@with_guard
def test_undo_leaves_one_that_is_saved_beside_a_server(play, again, workspace, method):
    run = play(sh("sleep 60 &"), saving(workspace / ".env", sh("touch a")), done())
    assert (run.result["files"], again("undo").code) == (["a"], 0)
    assert [path.name for path in workspace.iterdir()] == [".env"]
