import os
import sqlite3
from contextlib import closing

import pytest

from autoagent.core.errors import AutoagentError
from autoagent.core.events import CallFinished, Notice, Undone
from autoagent.journal import migrations, store
from autoagent.journal.store import FILE_NAME, DamagedJournalError, Journal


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


def test_events_of_some_kinds_come_in_order_across_pages(journal, monkeypatch):
    monkeypatch.setattr(store, "_PAGE", 2)
    result = CallFinished(step=1, call=1, name="read_file", status="ok", text="d")
    journal.append([Undone(to_step=0, since=2), result, Notice(text="e")])
    texts = [event.text for event in journal.each(CallFinished, Notice)]
    assert texts == ["a", "b\udc80", "c", "d", "e"]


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
