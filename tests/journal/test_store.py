import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from autoagent.core.errors import AutoagentError
from autoagent.core.events import CallFinished, Notice, Undone
from autoagent.core.home import Home
from autoagent.journal import migrations, store
from autoagent.journal.store import FILE_NAME, DamagedJournalError, Journal
from autoagent.memory.longterm.store import Store
from tests.journal.make_fixture import FIXTURES, NOTES, WORKSPACE
from tests.scripted import call, done


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path, create=True) as opened:
        opened.append([Notice(text=text) for text in ("a", "b\udc80", "c")])
        yield opened


def execute(folder, statement, *values):
    with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as db:
        return db.execute(statement, values).fetchall()


def test_history_marks_what_an_undo_took_back(journal):
    journal.append([Undone(to_step=0, since=2)])
    assert [stands for _, _, stands in journal.history()] == [True, False, False, True]
    assert [event.text for event in journal.find(Notice)] == ["a", "b\udc80", "c"]


def test_a_full_disk_stores_none_of_a_batch_and_is_not_called_damage(journal):
    result = CallFinished(step=1, call=1, name="read_file", status="ok", text="start")
    whole = os.urandom(50_000).hex()
    journal._db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(AutoagentError, match=r"disk is full.*has room"):
        journal.append([result, Notice(text="d")], whole)
    assert len(list(journal.history())) == 3
    journal._db.execute("PRAGMA max_page_count = 9999")
    journal.append([result], whole)
    assert journal.result_of(1) == whole


@pytest.mark.parametrize(
    "harm",
    [
        "DELETE FROM events WHERE position = 2",
        "UPDATE events SET data = replace(data, 'a', 'z')",
        "UPDATE events SET type = 'replied'",
        "UPDATE events SET type = CAST(x'ff' AS TEXT)",
        "DROP TABLE events",
    ],
)
def test_damage_is_noticed(journal, harm):
    execute(journal.folder, harm)
    with pytest.raises(DamagedJournalError):
        list(journal.history())


def test_a_migration_is_applied_whole_or_not_at_all(journal, monkeypatch):
    def open_with(*statements):
        for module in (migrations, store):
            monkeypatch.setattr(module, "MIGRATIONS", (*released, statements))
        Journal(journal.folder).close()

    released, step = migrations.MIGRATIONS, "CREATE TABLE later (x)"
    with pytest.raises(AutoagentError):
        open_with(step, "nonsense")
    open_with(step)
    assert execute(journal.folder, "PRAGMA user_version") == [(len(released) + 1,)]


def install(fixture, workspace):
    """Put a recorded run in place, as if it had worked in `workspace`."""
    shutil.copytree(fixture / "workspace", workspace, dirs_exist_ok=True)
    for file in workspace.iterdir():
        file.chmod(0o644)  # Git does not keep modes.
    state = Home(Path(os.environ["AUTOAGENT_HOME"])).of_workspace(workspace)
    shutil.copytree(fixture / "state", state, dirs_exist_ok=True)
    [folder] = (state / "runs").iterdir()
    starts = execute(folder, "SELECT position, data FROM events WHERE type = 'run_started'")
    for position, data in starts:
        moved = data.replace(json.dumps(str(WORKSPACE)), json.dumps(str(workspace)))
        update = "UPDATE events SET data = ?, checksum = ? WHERE position = ?"
        execute(folder, update, moved, zlib.crc32(moved.encode()), position)
    return state


def test_a_run_in_the_first_format_can_be_shown_resumed_and_undone(cli, server, workspace):
    state = install(FIXTURES / "v1", workspace)
    shown = cli("show", "-w", workspace)
    assert (shown.code, "Undone to step 15" in shown.out) == (0, True)

    greeting = call("message_agent", key="aide", message="Hi")
    server.script(call("read_result", step=4), greeting, done("Hi again."), done())
    resumed = cli("resume", "--json", "-l", "9", "-w", workspace, "--base-url", server.url)
    assert (resumed.code, resumed.result["steps"]) == (0, 22)
    assert resumed.result["files"] == ["colours.txt", "notes.txt"]
    assert resumed.results[0].startswith("The lamp is lit")
    assert "Keep the lighthouse's records." in server.requests[0].system
    assert "Add a note." in server.requests[0].text
    [fact] = Store(state / "memory" / "memories.db").newest(None, "note")
    assert fact.text == "The keeper's name is Ida."

    assert cli("undo", "-w", workspace).code == 0
    assert sorted(os.listdir(workspace)) == ["dot.png", "notes.txt", "old.txt"]
    assert (workspace / "notes.txt").read_text() == NOTES
