import os

import pytest

from autoagent.batch import transfer
from autoagent.batch.transfer import Entry, TransferError, pack, unpack


def file(path):
    return Entry(path, "file", 0o644, b"x")


def link(path, target):
    return Entry(path, "link", 0o777, target)


def test_a_folder_travels_whole_but_for_secrets_and_links_out(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    (source / "deep/empty").mkdir(parents=True)
    (source / "run.sh").write_text("true")
    (source / "run.sh").chmod(0o4755)
    (source / "deep/inside").symlink_to(source / "run.sh")
    (source / "outside").symlink_to(tmp_path)
    (source / "settings").write_text("PASSWORD=other")
    (source / ".env").symlink_to("settings")
    (source / "notes.txt").write_text("the key is sk-12345678")
    os.mkfifo(source / "pipe")

    entries, left_out = pack(source, ["sk-12345678"])
    unpack(entries, copy)

    assert left_out == [".env", "notes.txt", "outside", "pipe", "settings"]
    assert sorted(os.listdir(copy)) == ["deep", "run.sh"]
    assert (copy / "deep/empty").is_dir()
    assert (copy / "deep/inside").resolve() == copy / "run.sh"
    assert (copy / "run.sh").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    "entries",
    [
        [file(b"../escaped")],
        [file(b"a/../../escaped")],
        [file(b"a\0b")],
        [file(b".env")],
        [link(b"a", b"..")],
        [link(b"a", b"/")],
        [link(b"d/up", b".."), link(b"a", b"d/up/..")],
        [link(b"here", b"."), link(b"here/a", b"..")],
        [link(b"a", b"b"), file(b"a")],
    ],
)
def test_nothing_from_a_worker_reaches_or_points_outside(tmp_path, entries):
    with pytest.raises(TransferError):
        unpack(entries, tmp_path / "job")
    assert set(os.listdir(tmp_path)) <= {"job"}


def test_an_absolute_path_is_refused(tmp_path):
    with pytest.raises(TransferError, match="not allowed"):
        unpack([file(bytes(tmp_path / "escaped"))], tmp_path / "job")
    assert not os.listdir(tmp_path)


def test_both_ends_hold_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_BYTES", 1)
    (tmp_path / "big").write_text("xx")
    with pytest.raises(TransferError, match="limit of 1 bytes"):
        pack(tmp_path, [])
    with pytest.raises(TransferError, match="limit"):
        unpack([file(b"a"), file(b"b")], tmp_path / "job")
