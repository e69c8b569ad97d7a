import datetime
import io
import random

import docx
import PIL.Image
import pytest

from autoagent.core.errors import CommandError
from autoagent.documents import document_text, is_document, limits, pictures
from tests.documents.making import pdf, rezipped, saved, workbook

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)


def test_a_pdf_keeps_its_pages_and_says_which_have_no_text():
    text = document_text(pdf([(50, 700, "First")], []), "a.pdf")
    assert text.startswith("## Page 1\n\nFirst\n\n## Page 2\n\n[No text")


def test_a_pdf_table_keeps_its_columns_around_an_empty_cell():
    cells = [(50, 700, "City"), (200, 700, "Area"), (350, 700, "People")]
    cells += [(50, 680, "Lagos"), (350, 680, "15")]
    header, row = document_text(pdf(cells), "a.pdf").splitlines()[2:]
    assert abs(header.index("People") - row.index("15")) <= 2


def test_two_columns_of_prose_are_read_one_after_the_other():
    lines = [
        (x, 700 - 12 * n, f"line {n} of the column at {x}") for x in (50, 350) for n in range(4)
    ]
    text = document_text(pdf(lines), "a.pdf")
    assert text.index("line 3 of the column at 50") < text.index("line 0 of the column at 350")


def test_a_pdf_locked_only_against_editing_is_read():
    assert "Open" in document_text(pdf([(50, 700, "Open")], password=""), "a.pdf")


def test_word_keeps_order_headings_lists_merged_cells_and_tracked_insertions():
    document = docx.Document()
    document.add_heading("Prices", 2)
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Item"
    for place, text in {(0, 2): "Cost", (1, 0): "a|b", (1, 2): "1\n2"}.items():
        table.cell(*place).text = text
    document.add_paragraph("Added", "List Bullet")
    document.sections[0].header.paragraphs[0].text = "Draft"
    run = b"<w:r><w:t>Added</w:t></w:r>"
    data = rezipped(saved(document.save), (run, b"<w:ins>" + run + b"</w:ins>"))
    assert document_text(data, "a.docx") == (
        "## Prices\n\n| Item | [merged ←] | Cost |\n| --- | --- | --- |\n| a\\|b |  | 1<br>2 |\n\n"
        "- Added\n\n[Header: Draft]\n"
        "[It has tracked changes. They are read as accepted, so deleted text is left out.]"
    )


def test_excel_keeps_sheets_addresses_and_values_as_people_see_them():
    book = workbook(["Day", "Share", "Zip"], [], [datetime.date(2024, 2, 1), 0.07, 501, 0.1 + 0.2])
    book.active["B3"].number_format, book.active["C3"].number_format = "0%", "00000"
    book.create_sheet("Old").sheet_state = "hidden"
    assert document_text(saved(book.save), "a.xlsx") == (
        "## Sheet: Sheet\n\n|  | A | B | C | D |\n| --- | --- | --- | --- | --- |\n"
        "| 1 | Day | Share | Zip |\n| 3 | 2024-02-01 | 7% | 00501 | 0.3 |\n\n"
        "## Sheet: Old (hidden)\n\n[Empty.]"
    )


def test_a_formula_shows_its_stored_result_or_else_a_computed_one():
    data = saved(workbook(["=1+1", "=2+2"]).save)
    data = rezipped(
        data, (b"1+1</f><v></v>", b"1+1</f><v>7</v>"), (b"1+1</f><v/>", b"1+1</f><v>7</v>")
    )
    assert "| 1 | 7 | 4 |" in document_text(data, "a.xlsx")


def test_a_sheet_that_understates_its_size_is_read_whole():
    data = rezipped(saved(workbook([1, 2], [3, 4]).save), (b'ref="A1:B2"', b'ref="A1"'))
    assert "| 2 | 3 | 4 |" in document_text(data, "a.xlsx")


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: pdf([]), "scanned"),
        ("a.pdf", lambda: pdf([(1, 1, "x")], password="p"), "encrypted"),
        ("a.pdf", lambda: pdf([(1, 1, "x")])[:200], "damaged"),
        ("a.xlsx", lambda: saved(workbook([1]).save)[:900], "damaged"),
        ("a.xlsx", lambda: OLE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.doc", lambda: OLE, "old Office format"),
    ],
)
def test_an_unreadable_document_says_why(name, make, cause):
    data = make()
    assert is_document(data, name)
    with pytest.raises(CommandError, match=cause):
        document_text(data, name)


@pytest.mark.parametrize(
    "limit", ["DOCUMENT_BYTES", "UNPACKED_BYTES", "CELLS", "CHARACTERS", "PAGES"]
)
@pytest.mark.usefixtures("in_process")
def test_each_limit_is_named_when_it_is_passed(limit, monkeypatch):
    monkeypatch.setattr(limits, f"MAX_{limit}", 0)
    data = pdf([(1, 1, "x")]) if limit == "PAGES" else saved(workbook([1]).save)
    with pytest.raises(CommandError, match="over the limit of 0 "):
        document_text(data, "a")


def test_content_decides_what_a_document_is():
    assert is_document(saved(workbook([1]).save), "download")
    assert not is_document(b"name\tprice\n", "export.xls")
    assert not is_document(b"Such a file starts with %PDF-1.7", "notes.md")


@pytest.mark.usefixtures("in_process")
def test_a_large_picture_is_shrunk_to_fit(monkeypatch):
    monkeypatch.setattr(pictures, "MAX_SHOWN_BYTES", 20_000)
    noise = PIL.Image.frombytes("L", (2000, 100), random.Random(0).randbytes(200_000))
    output = pictures.picture_output(saved(noise.save, "png"), "a.png", show=True)
    assert "2000 x 100" in output.text
    assert len(output.image.data) <= 20_000
    assert PIL.Image.open(io.BytesIO(output.image.data)).width <= pictures.MAX_SHOWN_SIDE


def test_a_transparent_picture_is_shown_on_white():
    data = saved(PIL.Image.new("RGBA", (2, 2)).save, "png")
    shown = pictures.picture_output(data, "a.png", show=True).image
    assert PIL.Image.open(io.BytesIO(shown.data)).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.usefixtures("in_process")
def test_a_damaged_or_huge_picture_says_so(monkeypatch):
    data = saved(PIL.Image.new("RGB", (9, 9)).save, "png")
    with pytest.raises(CommandError, match="damaged"):
        pictures.picture_output(data[:45], "a.png", show=True)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 80)
    with pytest.raises(CommandError, match="limit of 80 pixels"):
        pictures.picture_output(data, "a.png", show=True)
