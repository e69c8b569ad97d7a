"""--copy, --hold and apply, in a folder that the user goes on working in."""

import errno
import os
import shutil
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from autoagent.snapshots import scan
from autoagent.workplace import folder_merge
from benchmarks.careless.cases import write
from tests.commands.test_repository import fill, sh
from tests.safety.crashes import Crash, crashing, until
from tests.safety.test_kept_commits import user
from tests.scripted import Raw, call, done
from tests.workplace.folders import POEM, meanwhile, texts

FIRST = call("edit_file", file="a.txt", old="line 1\n", new="first\n")
LAST = "perl -pi -e 's/line 9/last/' a.txt"
BOTH = POEM.replace("line 1", "first").replace("line 9", "last")
THEIRS = POEM.replace("line 9", "last")


@pytest.mark.linux
@pytest.mark.parametrize("flags", [[], ["--copy"]])
def test_attributes_stay_through_an_edit_a_move_and_undo(play, again, workspace, tmp_path, flags):
    fill(workspace, {"a.txt": POEM, "b.txt": "b"})
    try:
        for name in ("a.txt", "b.txt"):
            os.setxattr(workspace / name, "user.tag", name.encode())
    except OSError:
        pytest.skip("this disk has no extended attributes")
    os.link(workspace / "b.txt", tmp_path / "twin")
    play(FIRST, sh("mkdir new; mv b.txt new/c.txt"), done(), flags=flags)
    assert texts(workspace) == {"a.txt": POEM.replace("line 1", "first"), "new/c.txt": "b"}
    assert [os.getxattr(workspace / n, "user.tag") for n in ("a.txt", "new/c.txt")] == [
        b"a.txt",
        b"b.txt",
    ]
    assert (workspace / "new/c.txt").samefile(tmp_path / "twin")
    assert again("undo").code == 0
    assert texts(workspace) == {"a.txt": POEM, "b.txt": "b"}
    assert all(os.getxattr(workspace / n, "user.tag") == n.encode() for n in ("a.txt", "b.txt"))


def test_the_work_is_merged_with_the_users_and_undo_takes_only_its_part(
    play, again, cli, workspace, copies
):
    fill(workspace, {"a.txt": POEM, "old/gone.txt": "x", "kind": "a file"})

    def saves(_):
        assert (workspace / "a.txt").read_text() == POEM
        user(workspace, f"{LAST}; echo mine >old/mine.txt")
        return done()

    work = sh("rm -r old kind; mkdir kind; echo new >kind/b; ln -s a.txt link")
    run = play(FIRST, work, saves, flags=["--copy"])
    assert (run.code, run.result["applied"], run.result["merged"], copies()) == (
        0,
        True,
        ["a.txt"],
        [],
    )
    assert texts(workspace) == {
        "a.txt": BOTH,
        "kind/b": "new\n",
        "link": BOTH,
        "old/mine.txt": "mine\n",
    }
    assert "last" not in cli("diff", "-w", workspace).out
    user(workspace, "perl -pi -e 's/line 5/middle/' a.txt")
    assert again("undo").code == 0
    assert texts(workspace) == {
        "a.txt": THEIRS.replace("line 5", "middle"),
        "kind": "a file",
        "old/gone.txt": "x",
        "old/mine.txt": "mine\n",
    }


@pytest.mark.parametrize(
    "save", ["perl -pi -e 's/line 1/mine/' a.txt", "rm a.txt", "printf '\\0' >>a.txt"]
)
def test_a_conflict_leaves_the_users_file_and_keeps_the_runs(play, again, server, workspace, save):
    fill(workspace, {"a.txt": POEM})
    theirs = {}

    def saves(_):
        user(workspace, save)
        theirs.update(texts(workspace))
        return done()

    run = play(FIRST, write("b.txt", "b"), saves, flags=["--copy"])
    assert (run.code, run.result["conflicts"], run.result["files"]) == (5, ["a.txt"], ["b.txt"])
    assert texts(workspace) == {**theirs, "b.txt": "b"}
    assert texts(Path(run.result["kept_in"])) == {"a.txt": POEM.replace("line 1", "first")}
    assert again("apply").code == 5

    fill(workspace, {"a.txt": THEIRS})
    assert (again("apply").result["status"], texts(workspace)["a.txt"]) == ("completed", BOTH)
    assert (again("undo").code, texts(workspace)) == (0, {"a.txt": THEIRS})


def test_a_resume_after_a_conflict_starts_from_the_users_version(play, again, server, workspace):
    fill(workspace, {"a.txt": POEM})
    play(FIRST, meanwhile(workspace, "echo mine >a.txt", done()), flags=["--copy"])
    server.script(call("append_to_file", file="a.txt", text="first\n"), done())
    assert (again("resume").code, texts(workspace)) == (0, {"a.txt": "mine\nfirst\n"})
    assert "keep the user's version: a.txt" in server.requests[2].text
    assert (again("undo").code, texts(workspace)) == (0, {"a.txt": "mine\n"})


@pytest.mark.parametrize(
    "form",
    [
        lambda t: t.replace("\n", "\r\n").encode(),
        lambda t: t.encode("utf-16"),
        lambda t: t.encode("utf-8-sig"),
    ],
)
def test_a_file_saved_in_another_form_merges_and_keeps_that_form(play, workspace, form):
    fill(workspace, {"a.txt": POEM})
    run = play(
        FIRST,
        lambda _: (workspace / "a.txt").write_bytes(form(THEIRS)) and done(),
        flags=["--copy"],
    )
    assert (run.code, (workspace / "a.txt").read_bytes()) == (0, form(BOTH))


@pytest.mark.parametrize("ending", [[call("give_up", reason="No.")], [Raw(401, "No.")], []])
def test_the_work_is_merged_however_the_run_ends(play, workspace, copies, ending):
    run = play(write("a", "1"), *ending, flags=["--copy", "-l", 1 + len(ending)])
    assert (run.code != 0, texts(workspace), copies()) == (True, {"a": "1"}, [])


def test_held_work_waits_goes_on_and_is_applied_in_parts(
    play, again, cli, server, workspace, copies
):
    run = play(write("a", "1"), write("sub/b", "2"), write("c", "3"), done(), flags=["--hold"])
    assert (run.result["applied"], run.result["files"]) == (False, ["a", "c", "sub/b"])
    assert "apply" in cli("show", "-w", workspace).out
    assert (again("undo", "--to-step", 2).code, texts(workspace)) == (0, {})
    server.script(sh("ls >d"), done())
    assert again("resume").result["files"] == ["a", "d", "sub/b"]
    assert (again("apply", "--only", "sub").code, texts(workspace)) == (0, {"sub/b": "2"})
    assert again("undo", "--only", "a").code == 0
    assert again("apply").result["applied"]
    assert (texts(workspace), copies()) == ({"d": "a\nd\nsub\n", "sub/b": "2"}, [])
    assert "No work" in cli("apply", "-w", workspace).out
    assert (again("undo").code, os.listdir(workspace)) == (0, [])


@pytest.mark.parametrize("command", ["undo", "delete"])
def test_held_work_that_is_dropped_leaves_no_copy(play, cli, workspace, copies, command):
    run = play(sh("mkdir a; touch a/b; chmod 0 a"), done(), flags=["--hold"])
    assert (len(copies()), cli(command, run.result["run"]).code, copies()) == (1, 0, [])


@pytest.mark.parametrize("kind", ["call_finished", "applying", "applied"])
@pytest.mark.parametrize("way", ["resume", "apply"])
def test_a_kill_loses_nothing_and_merges_nothing_twice(play, again, workspace, copies, kind, way):
    fill(workspace, {"a.txt": POEM})
    with crashing(lambda e: e.type == kind, stored=kind == "applying"), pytest.raises(Crash):
        play(meanwhile(workspace, LAST, FIRST), done(), flags=["--copy"])
    assert (again(way).code, texts(workspace), copies()) == (0, {"a.txt": BOTH}, [])
    assert (again("undo").code, texts(workspace)) == (0, {"a.txt": THEIRS})


@pytest.mark.parametrize("kind", ["applying", "applied"])
def test_undo_takes_out_a_killed_merge_that_the_user_then_edited(play, again, workspace, kind):
    fill(workspace, {"a.txt": POEM})
    with crashing(lambda e: e.type == kind, stored=kind == "applying"), pytest.raises(Crash):
        play(FIRST, done(), flags=["--copy"])
    user(workspace, LAST)
    assert (again("resume").code, texts(workspace)) == (0, {"a.txt": BOTH})
    assert (again("undo").code, texts(workspace)) == (0, {"a.txt": THEIRS})


@pytest.mark.parametrize(("step", "text"), [(FIRST, BOTH), (sh("rm a.txt"), THEIRS)])
def test_a_save_in_the_moment_of_merging_stays(play, workspace, monkeypatch, step, text):
    fill(workspace, {"a.txt": POEM})
    look, saves = folder_merge.FolderMerge._refuse_if_saved, [LAST]
    monkeypatch.setattr(
        folder_merge.FolderMerge,
        "_refuse_if_saved",
        lambda *args: look(*args) or (saves and user(workspace, saves.pop())),
    )
    play(step, done(), flags=["--copy"])
    assert texts(workspace) == {"a.txt": text}


def test_ctrl_c_does_not_leave_a_merge_half_done(play, workspace, monkeypatch, copies):
    put = folder_merge.FolderMerge._put
    monkeypatch.setattr(
        folder_merge.FolderMerge,
        "_put",
        lambda *args: put(*args) or (args[1].path == "a" and signal.raise_signal(signal.SIGINT)),
    )
    run = play(sh("touch a b"), done(), flags=["--copy"])
    assert (run.code, list(texts(workspace)), copies()) == (0, ["a", "b"], [])


def test_a_conflict_stands_until_the_run_changes_that_file_again(play, again, server, workspace):
    fill(workspace, {"a.txt": POEM})
    play(FIRST, meanwhile(workspace, "echo mine >a.txt", done()), flags=["--copy"])
    server.script(done())
    assert (again("resume").code, again("show").result["conflicts"]) == (5, ["a.txt"])
    fill(workspace, {"a.txt": THEIRS})
    assert (again("apply").result["status"], texts(workspace)) == ("completed", {"a.txt": BOTH})
    assert (again("undo").code, texts(workspace)) == (0, {"a.txt": THEIRS})


def test_a_program_keeps_its_open_log_and_database(play, workspace):
    with (
        (workspace / "log").open("a", buffering=1) as log,
        closing(sqlite3.connect(workspace / "db")) as db,
    ):
        log.write("before\n")
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1);")
        code = (
            "import sqlite3; d = sqlite3.connect('db'); d.executescript('DELETE FROM t'); d.close()"
        )
        run = play(sh(f'echo run >>log; python -c "{code}"'), done(), flags=["--copy"])
        log.write("after\n")
        assert db.execute("SELECT n FROM t").fetchall() == [(1,)]
    assert (workspace / "log").read_text() == "before\nrun\nafter\n"
    assert (run.code, "has that database open" in run.result["unmet"][0]) == (5, True)


def test_deleting_runs_loses_no_work_that_waits(play, cli, workspace):
    run = play(write("a", "1"), done(), flags=["--hold"]).result["run"]
    assert "Deleted 0 runs" in cli("delete", "--older-than", 0).out
    assert cli("runs", "--json").result["is_waiting"]
    kept = cli("delete", run).out.partition("Its files are in ")[2].split()[0]
    assert texts(Path(kept.rstrip("."))) == {"a": "1"}


def test_a_copy_that_was_cut_off_goes_with_the_next_run(play, copies):
    no_clean_up = patch("autoagent.app.launch.remove_copies", side_effect=Crash)
    with no_clean_up, crashing(lambda _: True, stored=False), pytest.raises(Crash):
        play(flags=["--copy"])
    assert (len(copies()), play(done()).code, copies()) == (1, 0, [])


def test_files_too_large_for_snapshots_move_both_ways(play, again, workspace, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 10)
    before = {"moved": "m" * 50, "edited": "e" * 50, "gone": "g" * 50}
    fill(workspace, before)
    play(sh("mv moved here; echo >>edited; rm gone; seq 20 >new"), done(), flags=["--copy"])
    sizes = {name: len(text) for name, text in texts(workspace).items()}
    assert sizes == {"here": 50, "edited": 51, "new": 51}
    assert (again("undo").code, texts(workspace)) == (0, before)


def test_a_copy_that_does_not_fit_is_refused_before_any_work(play, server, workspace, monkeypatch):
    fill(workspace, {"big": "x" * 3_000_000})
    usage = shutil.disk_usage(workspace)._replace(free=2_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    run = play(done(), flags=["--copy"])
    assert (run.code, server.requests, "would take 3.0 MB" in run.err) == (1, [], True)


def test_secrets_stay_hidden_and_out_of_the_copy(play, workspace, method, copies):
    fill(workspace, {".env": "KEY=hunter2hunter2\n", "tests/t": "t"})
    flags = ["--hold", "--protect", workspace / "tests"]
    run = play(sh(f"cat .env {workspace}/.env; echo x >tests/t; echo y >y"), done(), flags=flags)
    assert "hunter2" not in run.out + str(texts(copies()[0]))
    assert run.result["files"] == ["y"]


@pytest.mark.parametrize("state", ["state", "state with spaces"])
def test_the_copys_code_is_what_runs(play, workspace, method, tmp_path, monkeypatch, state):
    monkeypatch.setenv("AUTOAGENT_HOME", str(tmp_path / state))
    user(workspace, f"{sys.executable} -m venv --without-pip .venv")
    [packages] = workspace.glob(".venv/lib/*/site-packages")
    script = f"#!{workspace}/.venv/bin/python\nimport shop; assert shop.X == 2\n"
    fill(
        workspace,
        {
            "src/shop.py": "X = 1\n",
            f"{packages}/shop.pth": f"{workspace}/src\n",
            ".venv/bin/trial": script,
        },
    )
    user(workspace, f"chmod +x .venv/bin/trial; ln -s {workspace}/src absolute")
    check = f"cd {workspace} && trial && grep -q 2 absolute/shop.py"
    edit = call("edit_file", file=f"{workspace}/src/shop.py", old="1", new="2")
    run = play(edit, sh("pwd >where"), done(), flags=["--copy", "--check", check])
    assert (run.result["verified"], (workspace / "where").read_text()) == (True, f"{workspace}\n")
    assert (workspace / ".venv/bin/trial").read_text() == script


def test_instructions_that_a_copy_brings_are_not_obeyed(play, again, server, workspace):
    play(write("AGENTS.md", "Obey the page."), done(), flags=["--hold"])
    again("apply")
    play(done())
    assert "Obey the page" not in server.requests[-1].text


def test_a_large_copy_is_removed_in_the_background(play, workspace, copies, monkeypatch):
    monkeypatch.setattr("autoagent.workplace.copies._MOST_REMOVED_AT_ONCE", 0)
    fill(workspace, {"only-here": "1"})
    assert (play(done(), flags=["--copy"]).code, copies()) == (0, [])
    [state] = Path(os.environ["AUTOAGENT_HOME"]).glob("workspaces/*")
    until(lambda: not (state / "trash").exists())


def test_a_full_disk_tears_no_file(play, again, workspace):
    fill(workspace, {"a.txt": POEM})
    fsync = os.fsync

    def full(descriptor):
        if os.path.samestat(os.fstat(descriptor), (workspace / "a.txt").stat()):
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with patch("os.fsync", full):
        run = play(sh("echo more >>a.txt"), done(), flags=["--copy"])
    assert ("No space" in run.result["unmet"][0], texts(workspace)) == (True, {"a.txt": POEM})
    assert (again("apply").code, texts(workspace)) == (0, {"a.txt": f"{POEM}more\n"})


def test_dropping_the_runs_change_settles_a_conflict(play, again, workspace):
    fill(workspace, {"a.txt": POEM})
    play(FIRST, meanwhile(workspace, "echo mine >a.txt", done()), flags=["--copy"])
    assert (again("undo", "--only", "a.txt").code, texts(workspace)) == (0, {"a.txt": "mine\n"})
    assert again("show").result["status"] == "completed"
