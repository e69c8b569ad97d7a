"""What a release stored opens whole: its journal, snapshots and memories."""

import os

import pytest

from tests.release.record_run import NOTES, STORED, put_in_place
from tests.scripted import call, done


@pytest.fixture(autouse=True, params=sorted(os.listdir(STORED)))
def stored_events(request, workspace):
    return put_in_place(STORED / request.param, workspace)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_it_is_shown_with_every_stored_value(cli, workspace, stored_events):
    shown = cli("show", "-w", workspace)
    assert (shown.code, "Undone to step 15" in shown.out) == (0, True)
    assert holds(cli("show", "--json", "-w", workspace).lines[:-1], stored_events)
    assert cli("runs", "--json").result["status"] == "capped"


def test_its_report_has_diffs_from_its_snapshots(cli, workspace, tmp_path):
    assert cli("report", "-w", workspace, "-o", tmp_path / "run.html").code == 0
    page = (tmp_path / "run.html").read_text()
    assert "Out of date." in page  # Deleted by the run, so only a snapshot has it.
    assert "No snapshot holds" not in page


def test_its_memories_are_listed_and_found(cli, workspace):
    for words in (["list"], ["search", "Ida"]):
        found = cli("memories", *words, "--json", "-w", workspace).lines
        assert found[0]["text"] == "The keeper's name is Ida."


def test_it_is_undone(cli, workspace):
    assert cli("undo", "-w", workspace).code == 0
    assert sorted(os.listdir(workspace)) == ["dot.png", "notes.txt", "old.txt"]
    assert (workspace / "notes.txt").read_text() == NOTES
    assert (workspace / "old.txt").read_text() == "Out of date.\n"


def test_it_is_resumed_and_then_undone(cli, server, workspace):
    greeting = call("message_agent", key="aide", message="Hi")
    edit = call("append_to_file", file="notes.txt", text="More.\n")
    server.script(call("read_result", step=4), greeting, done("Hi again."), edit, done())
    resumed = cli("resume", "--json", "-l", "9", "-w", workspace, "--base-url", server.url)
    assert (resumed.code, resumed.result["steps"]) == (0, 23)
    assert resumed.result["files"] == ["colours.txt", "notes.txt"]
    assert resumed.results[0].startswith("The lamp is lit")
    assert "Keep the lighthouse's records." in server.requests[0].system
    assert "Add a note." in server.requests[0].text

    assert cli("undo", "-w", workspace).code == 0
    assert sorted(os.listdir(workspace)) == ["dot.png", "notes.txt", "old.txt"]
    assert (workspace / "notes.txt").read_text() == NOTES
