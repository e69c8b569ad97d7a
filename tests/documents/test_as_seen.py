"""Whatever a person sees is read in the order that they see it, and a value is given as stored."""

import docx
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from autoagent.documents import document_text
from autoagent.documents.formats import Kind, kind_of
from autoagent.documents.fragile_parts import fragile_parts
from autoagent.documents.reading_order import Box, slide_texts
from autoagent.documents.sheets import margin_notes
from tests.documents.costly import odt
from tests.documents.making import SAVED, rezipped, saved, unzipped, word, workbook, zipped

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ([("c", 60, 9), ("a", 0, 12), ("b", 30, 10)], "a b c"),
        ([("b", 0, 30), ("a", 5, 0)], "a b"),
        (
            [("c", 50, 0), ("d\nd", 50, 10), ("a", 0, 0), ("b\nb", 0, 10), ("e", 0, 80)],
            "a b\nb c d\nd e",
        ),
        ([("c", 0, 50), ("b", 50, 10), ("a", -1, -1, 99, 99)], "a b c"),
        ([("ב", 0, 0), ("א", 50, 0)], "א ב"),
        ([("b", 120, 0), ("a", 0, 50)], "a [Beside the slide, not shown: b]"),
        (
            [("9", 50, 0), ("4", 50, 20), ("Sales", 0, 0), ("Costs", 0, 20)],
            "| Sales | 9 |\n| --- | --- |\n| Costs | 4 |",
        ),
        ([(str(n), 0, 0, 0, 0) for n in range(999)], " ".join(map(str, range(999)))),
    ],
    ids=["across", "down", "columns", "background", "hebrew", "beside", "grid", "many"],
)
def test_boxes_are_read_in_the_order_seen(boxes, expected):
    sized = [Box(*(*box, 20, 10)[:5]) for box in boxes]
    assert " ".join(slide_texts(sized, 100, 100)) == expected


def add_box(shapes, text, top):
    (box := shapes.add_textbox(900_000, top, 900_000, 200_000)).text = text
    return box


def test_a_slide_is_ordered_through_its_layout_and_its_groups():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.placeholders[1].text = "Body"
    add_box((group := slide.shapes.add_group_shape()).shapes, "Last", 0)
    group.top = 6_500_000
    add_box(slide.shapes, "First", 1_000_000)
    slide.shapes.title.text = "Title"
    text = document_text(saved(deck.save), "a.pptx")
    assert text.split("\n\n") == ["## Slide 1", "### Title", "First", "Body", "Last"]


def test_text_on_a_layout_or_a_master_is_read_where_it_shows():
    deck = pptx.Presentation()
    layout = deck.slide_layouts[1]
    first, second = (deck.slides.add_slide(layout) for _ in range(2))
    layout.shapes._spTree.append(add_box(first.shapes, "In thousands", 0).element)
    deck.slide_master.shapes._spTree.append(add_box(first.shapes, "Draft", 900_000).element)
    second.element.set("showMasterSp", "0")
    assert document_text(saved(deck.save), "a.pptx") == (
        "## Slide 1\n\n[From the layout: In thousands; Draft]\n\n## Slide 2\n\n[Empty.]"
    )


def opendocument(body, styles=""):
    content = f"<document-content><body>{body}</body></document-content>"
    parts = {"content.xml": content, "styles.xml": f"<styles>{styles}</styles>"}
    return zipped({"META-INF/manifest.xml": "<manifest/>", **parts})


def test_open_slides_are_ordered_and_have_their_master():
    def frame(text, y, more=""):
        place = f'x="1cm" y="{y}" width="9cm" height="1cm" {more}'
        return f"<frame {place}><text-box><p>{text}</p></text-box></frame>"

    page = f'<page master-page-name="m">{frame("b", "2in")}{frame("a", "3cm")}</page>'
    master = frame("In thousands", "9cm") + frame("Click to edit", "0cm", 'class="title"')
    data = opendocument(
        f"<presentation>{page}</presentation>", f'<master-page name="m">{master}</master-page>'
    )
    assert document_text(data, "a") == "## Slide 1\n\na\n\nb\n\n[From the layout: In thousands]"


def merged_in_word():
    table = (document := docx.Document()).add_table(2, 3)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "500"
    table.cell(0, 1).merge(table.cell(0, 2)).text = "2024"
    return saved(document.save)


def merged_on_a_slide():
    slide = (deck := pptx.Presentation()).slides.add_slide(deck.slide_layouts[6])
    table = slide.shapes.add_table(2, 3, 0, 0, 900, 900).table
    for first, last, text in (((0, 0), (1, 0), "500"), ((0, 1), (0, 2), "2024")):
        table.cell(*first).merge(table.cell(*last))
        table.cell(*first).text = text
    return saved(deck.save)


def merged_in_opendocument():
    return odt(
        '<table><table-row><table-cell number-rows-spanned="2"><p>500</p></table-cell>'
        '<table-cell number-columns-spanned="2"><p>2024</p></table-cell><covered-table-cell/>'
        "</table-row><table-row><covered-table-cell/><table-cell/><table-cell/></table-row></table>"
    )


@pytest.mark.parametrize("make", [merged_in_word, merged_on_a_slide, merged_in_opendocument])
def test_a_merged_cell_is_not_taken_for_a_value_and_a_blank(make):
    expected = "| 500 | 2024 | [merged ←] |\n| --- | --- | --- |\n| [merged ↑] |  |  |"
    assert document_text(make(), "a").endswith(expected)


def test_a_watermark_is_read():
    art = '<w:r><w:pict><textpath string="DRAFT"/></w:pict></w:r>'
    assert document_text(word(art), "a.docx") == "DRAFT"


def test_clauses_are_numbered_through_a_list_style():
    document = docx.Document()
    for xml in (
        '<w:abstractNum {} w:abstractNumId="90"><w:styleLink w:val="S"/><w:lvl w:ilvl="0">'
        '<w:numFmt w:val="decimalZero"/><w:lvlText w:val="%1."/></w:lvl></w:abstractNum>',
        '<w:abstractNum {} w:abstractNumId="91"><w:numStyleLink w:val="S"/></w:abstractNum>',
        '<w:num {} w:numId="92"><w:abstractNumId w:val="91"/></w:num>',
    ):
        document.part.numbering_part.element.append(parse_xml(xml.format(nsdecls("w"))))
    settings = document.add_paragraph("Notice")._p.get_or_add_pPr()
    settings.get_or_add_numPr().get_or_add_numId().val = 92
    assert document_text(saved(document.save), "a.docx") == "01. Notice"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('&L&"Arial,Bold"&12&KFF0000R&&D in thousands&RPage &P of &N', "R&D in thousands"),
        ("&LDraft &D&C&A&RSecret", "Draft {date}; Secret"),
        ("&C€", "€"),
        ("&C&P", None),
    ],
)
def test_a_footer_is_read_without_its_codes(code, expected):
    assert list(margin_notes("Footer", code)) == ([f"[Footer: {expected}]"] if expected else [])


def test_a_sheet_gives_the_footers_that_are_in_use():
    book = workbook([1])
    book.active.oddFooter.center.text = "In thousands"
    book.active.evenFooter.center.text = "Unused"
    text = document_text(saved(book.save), "a.xlsx")
    assert "[Footer: In thousands]" in text
    assert "Unused" not in text


@pytest.mark.parametrize(
    ("attributes", "shown", "expected"),
    [
        ('time-value="PT13H20M45S"', "1:20 PM", "13:20:45"),
        ('time-value="P1DT12H"', "12:00", "36:00:00"),
        ('boolean-value="true"', "WAHR", "TRUE"),
        ('value="12345678901234567891"', "1", "12345678901234567891"),
        ('value="0.12345" value-type="percentage"', "12%", "12.345%"),
        ('value="1200.5"', "$1,200.50", "$1,200.50"),
        ('value="1234"', "1.234 €", "1234 (shown as 1.234 €)"),
    ],
)
def test_an_open_sheet_gives_its_values_as_stored(attributes, shown, expected):
    row = f"<table-row><table-cell {attributes}><p>{shown}</p></table-cell></table-row>"
    data = opendocument(f"<spreadsheet><table>{row}</table></spreadsheet>")
    assert document_text(data, "a.ods").endswith(f"| 1 | {expected} |")


def test_a_table_in_a_text_gives_the_value_behind_a_rounded_one():
    cells = '<table-cell value="2.46"><p>2.5</p></table-cell><table-cell value="3"><p>3.00</p>'
    data = odt(f"<table><table-row>{cells}</table-cell></table-row></table>")
    assert document_text(data, "a.odt").startswith("| 2.46 (shown as 2.5) | 3.00 |")


def test_a_long_whole_number_keeps_every_digit():
    data = rezipped(saved(workbook([777]).save), (b">777<", b">12345678901234567891<"))
    assert "| 12345678901234567891 |" in document_text(data, "a.xlsx")


def test_an_id_that_is_used_twice_is_no_damage():
    assert document_text(odt('<p xml:id="a">1</p><p xml:id="a">2</p>'), "a.odt") == "1\n\n2"


@pytest.mark.parametrize(
    ("name", "folder"), [("prices.xlsx", "xl/"), ("terms.docx", "word/"), ("talk.pptx", "ppt/")]
)
def test_the_parts_of_an_office_file_may_lie_anywhere(name, folder):
    data = (SAVED / name).read_bytes()
    parts = unzipped(data)
    parts["_rels/.rels"] = parts["_rels/.rels"].replace(f'"{folder}'.encode(), b'"/x/')
    moved = zipped({path.replace(folder, "x/"): content for path, content in parts.items()})
    assert kind_of(moved, "download") == Kind(name[-4:])
    assert document_text(moved, "download") == document_text(data, name)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "start",
    [
        "From ada@example.com Mon Jan  5 09:00:00 2026",
        "From - Mon Jan 05 09:00:00 2026",
        "From ada at example.com  Mon Jan  5 09:00:00 2026",
        "From 17@xxx Mon Jan 05 09:00:00 +0000 2026",
        "From MAILER-DAEMON",
    ],
)
def test_a_sentence_that_starts_with_from_stays_in_its_message(start, end):
    body = "From 1 March 2026 the rent is 900.\n\nFrom 2 May 2026, 10:00\nSubject: rent\n"
    message = f"{start}\nX-A: 1\n 2\nSubject: Rent\n\n{body}>From then on\n\n".replace("\n", end)
    text = document_text((message * 2).encode(), "a.mbox")
    assert text.count("## Message") == text.count(f"Subject: Rent\n\n{body}From then on") == 2


def test_what_a_library_would_drop_is_found_and_nothing_else():
    def write(buffer):
        with xlsxwriter.Workbook(buffer) as book:
            (sheet := book.add_worksheet()).write_row(0, 0, [1, "=A1"])
            sheet.insert_textbox("C3", "Note")
            sheet.add_sparkline("C1", {"range": "A1:B1"})

    held = ["shapes and text boxes", "sparklines", "the stored values of formulas"]
    assert fragile_parts(saved(write)) == held
    assert fragile_parts(saved(workbook(["a", 1, "=B1"]).save)) == []
