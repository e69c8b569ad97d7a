import io
from importlib.util import find_spec
from types import SimpleNamespace

import PIL.Image
import PIL.ImageDraw
import pypdf
import pytest

from autoagent.commands.read_pages import read_page, read_pdf, read_picture
from autoagent.core.errors import CommandError
from autoagent.documents import pictures, scans
from autoagent.documents.formats import pdf_pages
from tests.documents.making import pdf, saved

PAPER = PIL.Image.new("L", (612, 792), "white")


def scan(*texts):
    """A page for each list of texts: a picture, with those on it."""
    writer = pypdf.PdfWriter(io.BytesIO(pdf(*texts)))
    picture = pypdf.PdfReader(io.BytesIO(saved(PAPER.save, "pdf"))).pages[0]
    for page in writer.pages:
        page.merge_page(picture, over=False)
    return saved(writer.write)


def model(*, sees):
    told = []
    return SimpleNamespace(sees_images=sees, from_code=False, tell_user=told.append, told=told)


@pytest.fixture
def recognised(monkeypatch, in_process):
    """Stands in for the OCR engine, and lists what it was asked."""
    asked = []
    monkeypatch.setattr(scans, "lacking", lambda name: None)
    monkeypatch.setattr(scans, "_kept", type(scans._kept)())
    monkeypatch.setattr(
        "autoagent.documents.ocr.recognised",
        lambda page: asked.append(page) or f"Text {len(asked)}",
    )
    return asked


@pytest.fixture
def no_extra(monkeypatch, in_process):
    monkeypatch.setattr(scans, "lacking", lambda name: "needs it")


PROSE = [(50, 400, "A line of text in the middle of the page, and so no stamp")]


@pytest.mark.usefixtures("in_process")
def test_a_stamp_does_not_make_a_scan_a_text():
    stamp = [(50, 20, "Scanned with the app of some company, page 1 of 1")]
    pages, _ = pdf_pages(scan([], stamp, PROSE, ["3 Tr", *PROSE]), "a.pdf")
    assert [page.is_scan for page in pages] == [True, True, False, False]
    assert ["earlier OCR" in page.text for page in pages] == [False, False, False, True]


def test_scans_are_read_once_marked_and_up_to_a_limit(recognised, monkeypatch):
    monkeypatch.setattr(scans, "MAX_PAGES", 2)
    data, call = scan([], PROSE, [], []), model(sees=False)
    text, _ = read_pdf(call, data, "a.pdf", may_show=True)
    assert text.count("[Read by OCR") == 2
    assert text.index("Text 1") < text.index("A line of") < text.index("Text 2")
    assert "page=4 reads it" in text
    assert read_pdf(call, data, "a.pdf", may_show=False)[0] == text
    assert read_page(call, data, "a.pdf", 4).value.endswith("Text 3")


def test_a_model_that_can_see_does_not_wait_for_the_ocr_of_one_page(recognised):
    _, opening = read_pdf(model(sees=True), scan(PROSE, []), "a.pdf", may_show=True)
    assert opening.image
    assert "Page 2 of 2" in opening.text
    assert recognised == []


def test_every_page_of_a_fax_is_read(recognised):
    black = PIL.Image.new("L", (9, 9))
    fax = saved(lambda file: PAPER.save(file, "tiff", save_all=True, append_images=[black]))
    assert "## Page 2" in read_picture(model(sees=False), fax, "a.tif", None).text
    assert [page.getpixel((0, 0))[0] for page in recognised] == [255, 0]
    assert "This is page 2" in read_picture(model(sees=True), fax, "a.tif", -1).text
    with pytest.raises(CommandError, match="has 2 pages"):
        read_picture(model(sees=True), fax, "a.tif", 3)


def test_a_grey_of_sixteen_bits_stays_grey():
    data = saved(PIL.Image.new("I;16", (2, 2), 0x4000).save, "png")
    assert pictures.flattened(data, "a.png", 9, 1).getpixel((0, 0)) == (64, 64, 64)


@pytest.mark.usefixtures("no_extra")
def test_without_the_extra_the_model_and_the_user_are_told_how_to_get_it():
    call, cure = model(sees=False), "OCR needs the ocr extra"
    with pytest.raises(CommandError, match=cure):
        read_pdf(call, scan([]), "a.pdf", may_show=True)
    assert cure in call.told[0]
    assert cure in read_pdf(call, scan(PROSE, []), "a.pdf", may_show=True)[1].text
    assert cure in read_page(call, scan([]), "a.pdf", 1).text
    assert cure in read_picture(call, saved(PAPER.save, "png"), "a.png", None).text


@pytest.mark.skipif(not find_spec("rapidocr"), reason="needs the ocr extra")
def test_a_table_that_was_scanned_upside_down_is_read_row_by_row():
    draw = PIL.ImageDraw.Draw(picture := PIL.Image.new("L", (600, 200), "white"))
    rows = [("Steel bolts and nuts", "6", "1,204.50"), ("Freight to the harbour", "9", "68.90")]
    for y, row in zip((50, 100), rows, strict=True):
        for x, text in zip((20, 350, 450), row, strict=True):
            draw.text((x, y), text, font_size=24)
    text = scans.scanned_texts(saved(picture.rotate(182, 3, fillcolor=255).save, "png"), "a", [1])[
        1
    ]
    assert [line.split() for line in text.splitlines()[1:]] == [" ".join(r).split() for r in rows]
