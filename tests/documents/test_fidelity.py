"""No number or word changes in silence, and what is left out is named."""

import docx
import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf import annotations

from autoagent.documents import document_text
from autoagent.documents.html import html_text
from tests.documents.making import SAVED, pdf, saved, word

MARKS = ["Dose 10^6 of H_2O within ~~30~~60 days", "[the terms](https://example.org/terms)"]
TEXT = ["Share 1/4 each", "±5 µm", "Before tax."]
WRITER = [*TEXT, "# Terms", "[Comment by Ann: Too low?] 4,250[^1]", "3. Payment\n\n  (a) By card"]
CALC = [
    "| £120 | €120 | 2.25",
    "kg",
    "| 2024-02-01 | ~~99~~ |",
    "two<br>lines",
    "| 4.5 | #DIV/0! |",
]
CALC += ["[Comment on A1 by Ann: Too low?]", "[Hidden rows: 3]"]
IMPRESS = ["[Notes: Speak slowly.]\n\n## Slide 2", "| Lagos | 15 |"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (f"terms.{kind}", [*WRITER, "4. Notice", "| Lagos |  | 15 |"])
            for kind in ("docx", "odt")
        ),
        ("terms.pdf", [*TEXT, "4,250^1 a year"]),
        *((f"prices.{kind}", CALC) for kind in ("xlsx", "xls", "ods")),
        *((f"talk.{kind}", IMPRESS) for kind in ("pptx", "odp")),
    ],
)
def test_what_libreoffice_saved_reads_alike_in_every_format(name, expected):
    text = document_text((SAVED / name).read_bytes(), "download")
    assert [part for part in MARKS + expected if part not in text] == []


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def math(name, **parts):
    inner = "".join(f"<m:{k}><m:r><m:t>{text}</m:t></m:r></m:{k}>" for k, text in parts.items())
    return f"<m:oMath><m:{name}>{inner}</m:{name}></m:oMath>"


def field(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


UP = '<w:vertAlign w:val="superscript"/>'
LINK = '<w:r><w:instrText> HYPERLINK "https://example.org/" </w:instrText></w:r>'


@pytest.mark.parametrize(
    ("inner", "expected"),
    [
        (run("10") + run("-", UP) + run("12", UP), "10^-12"),
        (run("2") + run("3", UP) + run("4"), "2^(3)4"),
        (run("3") + run("rd", UP), "3rd"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10^6"),
        (run("30", '<w:strike w:val="0"/>') + run("60", "<w:dstrike/>"), "30~~60~~"),
        (run("1") + run("9", "<w:vanish/>"), "1[hidden: 9]"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        ('<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>' + run("5"), "≥5"),
        (run("2") + math("f", num="1", den="4") + run("5"), "2 1/4 5"),
        (math("f", num="a+b", den="2c"), "(a+b)/(2c)"),
        (math("sSup", e="x", sup="n+1") + run(", ") + math("rad", e="2"), "x^(n+1), √(2)"),
        (
            field("begin") + LINK + field("separate") + run("here") + field("end") + run("."),
            "[here](https://example.org/).",
        ),
        (f"<w:del>{run('30')}</w:del>{run('60')}", "60\n\n[It has tracked changes."),
    ],
)
def test_word_keeps_what_formatting_says(inner, expected):
    assert document_text(word(inner), "a.docx").startswith(expected)


def test_word_follows_styles_to_what_they_strike():
    document = docx.Document()
    document.styles.add_style("Gone", 2).font.strike = True
    document.styles.add_style("Old", 2).base_style = document.styles["Gone"]
    document.add_paragraph().add_run("30", "Old")
    assert document_text(saved(document.save), "a.docx") == "~~30~~"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("H<sub>2</sub>O x<sup>n</sup> <strike>30</strike>60", "H_2O x^n ~~30~~60"),
        ('<span style="text-decoration: line-through">30</span>60', "~~30~~60"),
        ("<style>p .was{text-decoration:line-through}</style><p><i class=was>3</i>6", "*~~3~~*6"),
        ('10<span style="vertical-align:super">6</span>', "10^6"),
        ("2<math><mfrac><mn>1</mn><mn>4</mn></mfrac><annotation>x</annotation></math>", "2 1/4"),
        ("<ul style='text-decoration:line-through'><li>3<li>4", "- ~~3~~\n- ~~4~~"),
        ("<p><span><math><mn>1</mn></math></span><span aria-hidden=true>1</span>", "1"),
        ('5 <font face="Symbol">m</font>g', "5 μg"),
    ],
)
def test_html_keeps_what_formatting_says(html, expected):
    assert html_text(html) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("BT /F 10 Tf 50 700 Td (4,250) Tj /F 6 Tf 4 Ts (1) Tj ET", "4,250^1"),
        ("BT /F 10 Tf 50 700 Td (10) Tj 4 Ts (6) Tj 0 Ts ( m) Tj ET", "10^6 m"),
        ("BT /F 6 Tf 50 700 Td 4 Ts (1) Tj /F 10 Tf 0 Ts (2024 only) Tj ET", "^(1)2024 only"),
        ("BT /F 10 Tf 50 700 Td (3060) Tj ET 50 703 m 61 703 l S", "~~30~~60"),
        ("BT /F 10 Tf 50 700 Td (3060) Tj ET 50 699 m 61 699 l S", "3060"),
        ("BT /F 10 Tf 50 700 Td (3060) Tj ET 9 703 m 400 703 l S", "3060"),
        ("BT /F 10 Tf 0 1 -1 0 90 90 Tm (On its side) Tj ET", "On its side"),
    ],
)
def test_a_pdf_is_read_by_where_its_letters_stand(content, expected):
    assert document_text(pdf([content]), "a.pdf") == f"## Page 1\n\n{expected}"


def test_a_pdf_gives_its_comments():
    note = annotations.Text(rect=(9, 9, 20, 20), text="Too low?")
    assert "[Comment: Too low?]" in document_text(pdf([(50, 700, "4")], notes=[note]), "a.pdf")


def test_slides_give_titles_charts_and_hidden_slides():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Sales"
    slide.element.set("show", "0")
    data = CategoryChartData(number_format="0%")
    data.categories = ["North", "South"]
    data.add_series("Share", [0.25, 0.75])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    assert document_text(saved(deck.save), "a.pptx") == (
        "## Slide 1 (hidden)\n\n### Sales\n\n"
        "[Chart (pie): untitled; series Share: North = 25%, South = 75%]"
    )
