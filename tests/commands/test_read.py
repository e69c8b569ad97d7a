"""`read_file` on archives, large tables and pages."""

import base64
import io
import json
import re
import shutil

import PIL.Image
import pytest

from autoagent.commands import libreoffice
from autoagent.commands import read as reading
from autoagent.documents import limits
from tests.documents.making import SAVED, pdf, zipped
from tests.scripted import call, done


def read(file, **arguments):
    return call("read_file", file=file, **arguments)


def test_a_member_of_an_archive_is_read_as_its_own_kind(play, workspace):
    files = {"d/terms.docx": (SAVED / "terms.docx").read_bytes(), ".env": "KEY=private-value"}
    (workspace / "a.zip").write_bytes(zipped(files))
    listing, terms, secrets, _ = play(
        read("a.zip"), read("a.zip/d/terms.docx"), read("a.zip/.env"), done()
    ).results
    assert '"a.zip/d/terms.docx"' in listing
    assert "10^6" in terms
    assert "cannot be read" in secrets


def test_a_workbook_says_what_a_library_would_drop_and_what_keeps_it(play, workspace):
    shutil.copy(SAVED / "prices.xlsx", workspace)
    note = play(read("prices.xlsx"), done()).results[0].partition("\n")[0]
    assert re.search("openpyxl.*formatting inside cells.*set_cells and edit_table", note)


def test_a_large_table_is_previewed_unless_lines_are_asked_for(play, workspace, monkeypatch):
    monkeypatch.setattr(limits, "LARGE_TABLE_BYTES", 100)
    (workspace / "a.csv").write_text("".join(f"{n},x\n" for n in range(99)))
    preview, last, _ = play(read("a.csv"), read("a.csv", start_line=-1), done()).results
    assert "99 rows" in preview
    assert last == "98,x\n"


@pytest.mark.parametrize("chunk", [1, 2, 3, 99])
@pytest.mark.parametrize("last", ["end", "end\r\n"])
def test_a_range_of_lines_is_found_wherever_a_chunk_ends(chunk, last, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_CHARACTERS", chunk)
    lines = ["a\r\n", "\r", "b\fc\n", "\n", "\r\n", last]
    for start in range(1, 7):
        for end in range(start, 9):
            assert reading._line_range("".join(lines), start, end)[0] == "".join(
                lines[start - 1 : end]
            )
        assert reading._line_range("".join(lines), -start, -1) == (
            "".join(lines[-start:]),
            7 - start,
        )


def test_a_scanned_page_is_shown_to_a_model_that_can_see(play, server, workspace):
    (workspace / "a.pdf").write_bytes(
        pdf([(9, 9, "Text")], ["1 0 0 rg", *["0 0 612 792 re f"] * 20])
    )
    steps = read("a.pdf"), read("a.pdf", page=3), read("a.pdf", page=2), done()
    whole, absent, shown, _ = play(*steps, flags=["--model", "gpt-4o"]).results
    assert whole.startswith("[Page 2 of 2 is shown as a picture.]")
    assert "base64," in json.dumps(server.requests[1])
    assert "has 2 pages" in absent
    assert shown == 'Page 2 of 2 of "a.pdf".'
    sent = re.search(r"base64,([\w+/=]+)", json.dumps(server.requests[-1]))[1]
    assert PIL.Image.open(io.BytesIO(base64.b64decode(sent))).getpixel((9, 9)) == (255, 0, 0)


def test_without_libreoffice_a_page_of_slides_says_so(play, workspace, monkeypatch):
    monkeypatch.setattr(libreoffice, "_PROGRAMS", ())
    shutil.copy(SAVED / "talk.pptx", workspace)
    assert "LibreOffice is not installed" in play(read("talk.pptx", page=1), done()).results[0]


@pytest.mark.skipif(
    not (shutil.which("soffice") and shutil.which("bwrap")), reason="needs LibreOffice, bubblewrap"
)
def test_libreoffice_lays_out_the_pages_of_slides(play, workspace):
    shutil.copy(SAVED / "talk.pptx", workspace)
    run = play(read("talk.pptx", page=1), read("talk.pptx", page=2), done())
    assert "Page 1 of 2" in run.results[0]
    assert "Lagos" in run.results[1]
    assert [path.name for path in workspace.iterdir()] == ["talk.pptx"]


@pytest.mark.skipif(
    not (shutil.which("soffice") and shutil.which("bwrap")), reason="needs LibreOffice, bubblewrap"
)
def test_the_shell_can_convert_a_file_with_libreoffice(play, workspace):
    (workspace / "a.txt").write_text("Hello")
    play(call("execute_shell", command_line="soffice --headless --convert-to pdf a.txt"), done())
    assert (workspace / "a.pdf").read_bytes().startswith(b"%PDF")
