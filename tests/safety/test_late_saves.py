"""The user saves while a command is at work."""

import threading

import pytest

from autoagent.engine import gate
from autoagent.workspace import renames
from autoagent.workspace.disk import SavedError, replacing
from tests.safety.crashes import until
from tests.safety.guarded import sh, with_guard
from tests.scripted import call, done


def before_each(monkeypatch, name, file, saves):
    rename = getattr(renames, name)

    def saving(folder, source, target):
        if saves and target == file.name:
            text = saves.pop(0)
            file.unlink() if text is None else file.write_text(text)
        return rename(folder, source, target)

    monkeypatch.setattr(renames, name, saving)


@pytest.mark.parametrize(
    ("old", "rename", "saves"),
    [(b"", "rename_if_free", ["mine"]), (b"one", "exchange", ["first", "second"])],
    ids=["a new file", "saved twice"],
)
def test_every_save_stays(tmp_path, monkeypatch, old, rename, saves):
    (folder := tmp_path / "folder").mkdir()
    if old:
        (folder / "a").write_bytes(old)
    before_each(monkeypatch, rename, folder / "a", [*saves])
    with pytest.raises(SavedError) as error, replacing(tmp_path, folder / "a", None, old) as file:
        file.write(b"ours")
    assert [(tmp_path / path).read_text() for path in error.value.paths] == saves
    assert len([*folder.iterdir()]) == len(saves)


@pytest.mark.parametrize("save", ["mine", None], ids=["saved", "deleted"])
def test_a_save_that_stops_an_edit_is_not_the_runs_to_undo(play, cli, workspace, monkeypatch, save):
    (file := workspace / "a.txt").write_text("one")
    before_each(monkeypatch, "exchange", file, [save])
    edit, other = call("edit_file", file="a.txt", old="one", new="two"), {"file": "b", "text": "B"}
    result = play(edit, call("write_to_file", **other), done()).result
    assert (result["files"], result["deleted"]) == (["b"], [])
    cli("undo", "-w", workspace)
    assert [path.read_text() for path in workspace.iterdir()] == ([save] if save else [])


def test_undo_leaves_another_file_that_was_saved_during_an_edit(play, cli, workspace, monkeypatch):
    rename = renames.rename_if_free
    mine = workspace / "mine"
    monkeypatch.setattr(renames, "rename_if_free", lambda *a: (mine.touch(), rename(*a)))
    assert play(call("write_to_file", file="a/b/c", text="C"), done()).result["files"] == ["a/b/c"]
    cli("undo", "-w", workspace)
    assert list(workspace.iterdir()) == [mine]


@with_guard
def test_undo_leaves_saves_beside_the_work_of_code(play, again, workspace, method):
    saved = [workspace / name for name in ("docs/a", "touched", "new/a")]
    (workspace / "docs").mkdir()
    saved[0].touch(), saved[1].touch()

    def save():
        until((workspace / "waiting").exists)
        for path in saved:
            path.write_text("mine")
        (workspace / "waiting").unlink()

    threading.Thread(target=save, daemon=True).start()
    wait = "touch waiting; while [ -e waiting ]; do sleep 0.01; done"
    work = sh(f"mkdir -p docs new; touch docs docs/out; {wait}")
    assert play(sh("touch touched"), work, done()).result["files"] == ["docs/out"]
    assert again("undo").code == 0
    assert [path.read_text() for path in saved] == ["mine"] * 3


def test_a_stop_just_before_the_result_loses_no_change(play, cli, workspace, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gate, "commits_of", stop)
    assert play(sh("echo 1 >a")).result["files"] == ["a"]
    cli("undo", "-w", workspace)
    assert not list(workspace.iterdir())
