"""The editors and the values of formulas, through the real engine."""

import threading
import time

import docx
import openpyxl

from tests.documents.making import saved, workbook
from tests.scripted import call, done


def value(path, cell):
    return openpyxl.load_workbook(path, data_only=True).active[cell].value


def test_the_editors_are_described_only_where_there_are_files_for_them(play, server, workspace):
    play(done())
    assert not any(word in str(server.requests[-1]) for word in ("set_cells", "Word", "wolfxl"))

    workbook([2, "=A1*3"]).save(workspace / "a.xlsx")
    (workspace / "a.csv").write_bytes(b"Acme,n\r\n00501,1\r\n")
    (workspace / "kept.md").write_text("Acme")
    (document := docx.Document()).add_paragraph("Acme pays.")
    document.save(workspace / "a.docx")
    run = play(
        call("set_cells", file="a.xlsx", cells='{"A1": 5}'),
        call("set_cells", file="a.csv", cells=["B2=7"]),
        call("edit_file", file=".", old="Acme", new="Zenith", all=True),
        call("edit_file", file="*.docx", old="pays", new="owes", all=True),
        done(),
        flags=["--protect", "kept.md"],
    )
    assert "set_cells(file, cells, sheet?)" in str(server.requests[-1])
    assert run.results[0] == "Edited a.xlsx.\nSheet!A1: 2 -> 5\nComputed: Sheet!B1 is 15."
    assert run.results[2].startswith("Edited 2 files in 2 places.\nNot changed: kept.md.")
    assert "Not searched: a.xlsx" in run.results[2]
    assert (workspace / "a.csv").read_bytes() == b"Zenith,n\r\n00501,7\r\n"
    assert docx.Document(workspace / "a.docx").paragraphs[0].text == "Zenith owes."


def test_only_workbooks_that_code_wrote_get_values_and_undo_takes_those_back(
    play, again, workspace
):
    original, theirs = (saved(workbook([n, "=A1*3"]).save) for n in (2, 4))
    (workspace / "a.xlsx").write_bytes(original)

    def save_meanwhile():
        while not (workspace / "backup.xlsx").exists():
            time.sleep(0.01)
        (workspace / "users.xlsx").write_bytes(theirs)

    threading.Thread(target=save_meanwhile, daemon=True).start()
    code = """
import openpyxl, os, shutil, time
shutil.copy("a.xlsx", "backup.xlsx")
book = openpyxl.load_workbook("a.xlsx")
book.active["A1"] = 5
book.save("a.xlsx")
book.save("new.xlsx")
while len(os.listdir()) < 4:
    time.sleep(0.01)
"""
    play(call("execute_python_code", code=code), done())
    assert value(workspace / "a.xlsx", "B1") == value(workspace / "new.xlsx", "B1") == 15
    assert (workspace / "backup.xlsx").read_bytes() == original
    assert (workspace / "users.xlsx").read_bytes() == theirs
    assert again("undo").code == 0
    assert (workspace / "a.xlsx").read_bytes() == original
