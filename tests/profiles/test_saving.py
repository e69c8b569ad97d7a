"""A file that a small model types out may be less than it means."""

import pytest

from tests.profiles.moves import DONE, save, script

CONFIG = "[db]\nhost = a\nport = 1\n\n[log]\nlevel = info\n"
CHANGED = CONFIG.replace("1", "2")
PART = "[db]\nport = 2\n"


def test_the_changed_part_alone_does_not_replace_a_file(small, workspace):
    run = small({"a.ini": CONFIG}, save("a.ini", PART), save("a.ini", CHANGED), DONE)
    assert "only a part of a.ini" in run.results[0]
    assert (workspace / "a.ini").read_text() == CHANGED


@pytest.mark.parametrize(("name", "text"), [("a.ini", PART), ("b.ini", CONFIG)])
def test_what_is_questioned_is_saved_when_it_is_sent_again(small, workspace, name, text):
    run = small({"a.ini": CONFIG}, save(name, text), save(name, text), DONE)
    assert "Not saved" in run.results[0]
    assert (workspace / name).read_text() == text


@pytest.mark.parametrize(
    "text",
    [CHANGED, "[log]\nlevel = info\n", CONFIG.upper(), CONFIG.replace(" = ", "=")],
    ids=["a change", "a removal", "a rewrite", "a new layout"],
)
def test_an_ordinary_edit_is_not_questioned(small, workspace, text):
    small({"a.ini": CONFIG}, save("a.ini", text))
    assert (workspace / "a.ini").read_text() == text


def test_a_file_is_renamed_by_a_script_and_not_typed_out(small, workspace):
    rename = script("import os\nos.rename('a.ini', 'b.ini')")
    run = small({"a.ini": CONFIG}, save("b.ini", CONFIG), rename, DONE)
    assert "that is the text of a.ini" in run.results[0]
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"b.ini": CONFIG}
