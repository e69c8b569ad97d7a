"""An edit and its undo keep what a file has beside its content."""

import os
import struct

import pytest

from autoagent.workspace import disk, hard_links
from tests.safety.guarded import sh
from tests.scripted import call, done

pytestmark = pytest.mark.linux
EDIT = call("edit_file", file="a", old="old", new="new")
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


def linked(*paths):
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.hardlink_to(paths[0]) if path != paths[0] else path.write_text("old\n")
    return paths


def texts(paths):
    return [path.read_text() for path in paths]


def are_one(paths):
    return all(path.samefile(paths[0]) for path in paths)


@pytest.mark.parametrize("flags", [[], ["--copy"]])
def test_an_edit_and_its_undo_reach_all_names_in_the_workspace(play, again, workspace, flags):
    names = linked(workspace / "a", workspace / "sub/b")
    (workspace / "sub/.env").write_text("A=1\n")  # This folder is copied by itself.
    run = play(EDIT, sh("echo 1 >>sub/b; echo 2 >>a"), done(), flags=flags)
    assert (texts(names), are_one(names)) == (["new\n1\n2\n"] * 2, True)
    assert "the change is also in sub/b" in run.results[0]
    assert again("undo").code == 0
    assert (texts(names), are_one(names)) == (["old\n"] * 2, True)


def test_a_link_is_split_from_a_name_that_may_not_change(play, again, workspace, tmp_path):
    places = [tmp_path / "outside", workspace / "node_modules/x", workspace / "kept"]
    pairs = [linked(workspace / name, other) for name, other in zip("abc", places, strict=True)]
    run = play(EDIT, sh("echo new >b; echo new >c"), done(), flags=["--protect", "kept"])
    assert list(map(texts, pairs)) == [["new\n", "old\n"]] * 3
    assert [result.count("keep the old content") for result in run.results[:2]] == [1, 2]
    assert again("undo").code == 0
    assert list(map(texts, pairs)) == [["old\n", "old\n"]] * 3


def test_undo_joins_names_that_code_or_a_stop_has_parted(play, again, workspace, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    stopped = linked(workspace / "a", workspace / "b")
    parted = linked(workspace / "c", workspace / "d", workspace / "e")
    with monkeypatch.context() as patched:
        patched.setattr(hard_links, "_relink", stop)
        play(sh("sed -i s/old/new/ c; mv d moved"), EDIT)
    assert texts(stopped) == ["new\n", "old\n"]
    assert again("undo").code == 0
    assert (texts([*stopped, *parted]), are_one(stopped), are_one(parted)) == (
        ["old\n"] * 5,
        True,
        True,
    )
    assert parted[0].stat().st_nlink == len(parted)  # The rescued copy is no further name.


def test_a_program_that_has_the_file_open_loses_no_later_write(play, again, workspace):
    with (workspace / "a").open("a", buffering=1) as log:
        log.write("old\n")
        play(EDIT, done())
        assert (workspace / "a").read_text() == "new\n"
        assert again("undo").code == 0
        log.write("later\n")
    assert (workspace / "a").read_text() == "old\nlater\n"


@pytest.mark.parametrize(("kind", "is_trusted"), [("ext4", True), ("nfs4", False), ("cifs", False)])
def test_a_refused_lease_shows_no_writer_on_a_network_disk(tmp_path, monkeypatch, kind, is_trusted):
    device, mounts = tmp_path.stat().st_dev, tmp_path / "mounts"
    mounts.write_text(f"1 0 {os.major(device)}:{os.minor(device)} / /m rw shared:1 - {kind} x rw\n")
    monkeypatch.setattr(disk, "_MOUNTS", mounts)
    with mounts.open("a"), disk.parent_of(tmp_path, mounts) as folder:
        assert disk.has_writer("mounts", folder) == is_trusted


def access_list(user):
    entries = [(1, 7, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("I", 2) + b"".join(struct.pack("HHi", *entry) for entry in entries)


def facts(path):
    found = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return found.st_uid, found.st_gid, found.st_mode, attributes


def test_undo_brings_back_attributes_access_lists_and_owners(play, again, cli, workspace):
    (folder := workspace / "sub").mkdir()
    paths = [folder, folder / "tagged", folder / "plain", workspace / "a"]
    for path in paths[1:]:
        path.write_text("old\n")
    try:
        for path in (paths[0], paths[1], paths[3]):
            os.setxattr(path, "user.origin", b"\xffsecret-address")
        os.setxattr(folder, DEFAULT, access_list(1234))
        os.setxattr(paths[1], ACCESS, access_list(1235))
    except OSError:
        pytest.skip("this disk has no extended attributes")
    if os.geteuid() == 0:
        os.chown(paths[2], 1234, 1235)
    before = list(map(facts, paths))
    first = play(done()).result["run"]
    run = play(sh("rm -r sub; sed -i s/old/new/ a"), done())
    assert (folder.exists(), "secret-address" in run.out) == (False, False)
    assert cli("delete", first, "-w", workspace).code == 0  # It clears out the snapshots.
    assert again("undo").code == 0
    assert list(map(facts, paths)) == before


@pytest.mark.parametrize("method", ["bubblewrap"], indirect=True)
def test_undo_takes_back_what_code_did_to_attributes_alone(play, again, workspace, method):
    paths = [workspace / "tagged", workspace / "listed", workspace / "folder"]
    paths[0].touch(), paths[1].touch(), paths[2].mkdir()
    try:
        os.setxattr(paths[0], "user.origin", b"x")
    except OSError:
        pytest.skip("this disk has no extended attributes")
    before = list(map(facts, paths))
    code = f"""import os
os.removexattr("tagged", "user.origin")
os.setxattr(os.open("listed", 0), {ACCESS!r}, rights := {access_list(os.geteuid())!r})
os.setxattr("folder", {DEFAULT!r}, rights)"""
    play(call("execute_python_code", code=code), done())
    assert not any(facts(path) == old for path, old in zip(paths, before, strict=True))
    assert again("undo").code == 0
    assert list(map(facts, paths)) == before
