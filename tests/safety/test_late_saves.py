"""The user saves in the moment in which a command puts its own version in place."""

import pytest

from autoagent.workspace import renames
from autoagent.workspace.disk import SavedError, replacing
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
