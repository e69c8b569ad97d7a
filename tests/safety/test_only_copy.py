"""No step destroys a file that undo lacks, or reaches past the workspace, or takes a file over."""

import os
import threading
import time

import pytest

from autoagent.snapshots import large_files, scan
from tests.safety.guarded import NO_GUARD, everywhere, sh, with_guard
from tests.scripted import call, done

CONTENT = b"only copy\n" * 100
DESTROYING = {
    "a": call("delete_file", file="a"),
    "b": call("append_to_file", file="b", text="more"),
    "c": sh("rm c; echo >d; echo more >>e; truncate -s 1 f; echo >new; mv -f new g; mv h $TMPDIR"),
    "i": sh("mv i moved; rm -r dist"),
    "j": sh("rm moved"),
}
NAMES = [*"abcdefghi", "dist/film"]


@pytest.fixture
def large(workspace, monkeypatch):
    """Files that the snapshots pass over. They share a size and a time, as an archive's do."""
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 100)
    (workspace / "dist").mkdir()
    for name in NAMES:
        (workspace / name).write_bytes(CONTENT + name[0].encode())
        os.utime(workspace / name, (1, 1))
    return contents(workspace)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@with_guard
def test_undo_brings_back_large_files_however_they_went(play, again, workspace, large, method):
    play(*DESTROYING.values(), done())
    assert sorted(contents(workspace)) == ["b", "d", "e", "f", "g"]
    again("delete", "--older-than", "1")
    assert again("undo", "--to-step", "4").code == 0
    assert contents(workspace)["moved"] == large["i"]
    assert again("undo").code == 0
    assert contents(workspace) == large


@with_guard
def test_what_is_too_large_even_then_needs_a_flag(play, workspace, large, method, monkeypatch):
    monkeypatch.setattr(large_files, "MAX_BYTES", 100)
    run = play(*DESTROYING.values(), done())
    large["moved"] = large.pop("i")
    assert contents(workspace) == large | {"new": b"\n"}
    assert all("--allow-loss" in result for result in run.results[:-1])
    play(
        DESTROYING["a"],
        sh("rm -r b dist"),
        done(),
        flags=["--allow-loss", "a", "--allow-loss", "dist"],
    )
    assert sorted(large.keys() - contents(workspace).keys()) == ["a", "dist/film"]


@everywhere
def test_work_beside_a_large_file_copies_nothing(play, workspace, large, home, method, monkeypatch):
    monkeypatch.setattr(large_files, "MAX_BYTES", 2000)
    run = play(sh("wc -c <a >size; seq 1000 >own"), sh("echo >>own"), sh("rm own"), done())
    assert (workspace / "size").read_text() == "1001\n"
    assert {event["status"] for event in run.events("call_finished")} == {"ok"}
    assert not any(CONTENT in data for data in contents(home).values())


@pytest.mark.parametrize("method", [NO_GUARD], indirect=True)
def test_with_no_guard_large_files_are_read_only_to_code(play, again, workspace, large, method):
    run = play(DESTROYING["a"], DESTROYING["c"], done())
    assert "--allow-loss" in run.results[1]
    assert again("undo").code == 0
    assert contents(workspace) == large


@everywhere
def test_no_write_goes_through_a_hard_link(play, again, workspace, tmp_path, method):
    (store := tmp_path / "store").mkdir()
    (packages := workspace / "node_modules").mkdir()
    for name in "abcdef":
        (store / name).write_text("shared\n")
        (packages / name).hardlink_to(store / name)
    before = contents(store), (store / "d").stat().st_mode
    script = "cd node_modules; echo new >a; echo new >>b; truncate -s 1 c; chmod 700 d; ln e ../e"
    play(sh(script), sh("echo new >e; ln node_modules/f $TMPDIR && echo new >$TMPDIR/f"), done())
    assert (contents(store), (store / "d").stat().st_mode) == before
    if method != NO_GUARD:
        assert [(packages / name).read_text() for name in "abc"] == ["new\n", "shared\nnew\n", "s"]
    again("undo")
    assert contents(packages) == contents(store) == before[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can write for another user")
@with_guard
def test_an_edit_and_its_undo_keep_the_owner(play, again, workspace, method):
    for name in "abc":
        (workspace / name).write_text("old")
        os.chown(workspace / name, 1234, 1235)

    def owners():
        return {(path.stat().st_uid, path.stat().st_gid) for path in workspace.iterdir()}

    edit = call("edit_file", file="a", old="old", new="new")
    play(edit, sh("sed -i s/old/new/ b; printf new >c"), done())
    assert (set(contents(workspace).values()), owners()) == ({b"new"}, {(1234, 1235)})
    again("undo")
    assert (set(contents(workspace).values()), owners()) == ({b"old"}, {(1234, 1235)})


def test_an_edit_keeps_the_owner_where_a_file_cannot_be_given_away(play, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.workspace.disk.take_owner", lambda *_: False)
    (file := workspace / "shared.txt").write_text("an old text")
    inode = file.stat().st_ino
    play(call("edit_file", file="shared.txt", old="an old", new="new"), done())
    assert (contents(workspace), file.stat().st_ino) == ({"shared.txt": b"new text"}, inode)


@with_guard
def test_a_large_file_is_followed_through_copies_and_caches(
    play, again, workspace, tmp_path, large, method
):
    (tmp_path / "outside").hardlink_to(workspace / "a")
    hide = "chmod +x a; mkdir __pycache__; mv b dist __pycache__"
    play(sh(hide), sh("rm a; rm -rf __pycache__; true"), done())
    assert again("undo").code == 0
    assert contents(workspace).items() >= large.items()


@with_guard
def test_a_large_file_that_arrives_during_a_command_stays(play, workspace, method, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 100)

    def save():
        while not (workspace / "waiting").exists():
            time.sleep(0.01)
        (workspace / "new.bin").write_bytes(CONTENT)

    threading.Thread(target=save, daemon=True).start()
    own = "mkdir a; seq 99 >a/own; mv a b; rm -r b"
    wait = "touch waiting; until [ -s new.bin ]; do sleep 0.01; done"
    run = play(sh(f"{own}; {wait}; rm *; true"), done())
    assert (contents(workspace), "try again" in run.results[0]) == ({"new.bin": CONTENT}, True)
