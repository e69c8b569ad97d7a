import io
import re

import pytest
import xlsxwriter
from openpyxl.chart import BarChart, Reference

from autoagent.documents import document_text, excel_parts, formulas, limits, problems_in
from autoagent.documents.delimited import table_preview
from autoagent.documents.marks import PLAIN, marked
from autoagent.documents.number_formats import number_text
from autoagent.documents.package import Package, Part
from tests.documents.making import SAVED, pdf, rezipped, saved, workbook, zipped


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (120, '"£"#,##0.00', "£120"),
        (1200.5, "#,##0.00\\ [$€-407]", "1200.5 €"),
        (-5, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_)', "-$5"),
        (-5, '0" kg";[Red]-0" kg"', "-5 kg"),
        (0.12345, "0.0%", "12.345%"),
        (5, '0"%"', "5%"),
        (1_250_000, '0.0,,"M"', "1250000 (shown as 1.3M)"),
        (2500, '[>=1000]0.0,"k";0', "2500 (shown as 2.5k)"),
        (5551234, "000-0000", "555-1234"),
        (1, '"Yes";;"No"', "1 (shown as Yes)"),
        (0.25, "# ?/8", "0.25"),
        (1500, "0.00E+00", "1500"),
        (3, 'General" days"', "3 days"),
        (45323.5, "d mmm yy", "2024-02-01 12:00:00"),
        (1.5, "[h]:mm", "36:00:00"),
    ],
)
def test_a_number_keeps_its_digits_and_gains_its_unit(number, code, expected):
    assert number_text(number, code) == expected


def test_odd_but_valid_workbooks_are_read():
    data = rezipped(
        saved(workbook(["one_x000D_\ntwo", 5]).save),
        (b"schemas.openxmlformats.org/spreadsheetml/2006/main", b"purl.oclc.org/ooxml/s/main"),
        (b"schemas.openxmlformats.org/officeDocument/2006/", b"purl.oclc.org/ooxml/o/"),
        (b'<c r="B1"', b'<c s=""'),
    )
    assert "| 1 | one<br>two | 5 |" in document_text(data, "a.xlsx")


@pytest.mark.parametrize("prefix", ["", "x:"])
def test_shared_texts_are_found_wherever_a_read_ends(prefix, monkeypatch):
    monkeypatch.setattr(excel_parts, "_CHUNK_BYTES", 7 + 60 * bool(prefix))
    entries = "<si/>" + "".join(f"<si><t>{n} &amp; up</t></si>" for n in range(1, 40))
    xml = re.sub("</?", rf"\g<0>{prefix}", f'<sst xmlns:x="x">{entries}</sst>')
    strings = excel_parts.SharedStrings(Part(Package(zipped({"s": xml})), "s"))
    found = [marked(strings.runs(n, (PLAIN, ""))) for n in (39, *range(39))]
    assert found == ["39 & up", "", *(f"{n} & up" for n in range(1, 39))]


def test_formulas_are_computed_and_errors_circles_and_charts_are_named():
    book = workbook([2, "=A1*3", "=A1/0"], [4, "=A2*3", "=D2", "=C2+1"], ["=SUM(A1:A3)"])
    book.active["B1"].number_format = '"$"0'
    (chart := BarChart()).add_data(Reference(book.active, 2, 1, 2, 2))
    chart.title = "Sales"
    book.active.add_chart(chart)
    book.create_chartsheet("Plot").add_chart(BarChart())
    text = document_text(data := saved(book.save), "a.xlsx")
    assert "| 1 | 2 | $6 | #DIV/0! |" in text
    assert "B1 =A1*3 and the like to B2" in text
    assert "[Chart (bar): \"Sales\"; series 0: 'Sheet'!$B$1:$B$2]" in text
    assert problems_in(data, "a.xlsx") == [
        '"a.xlsx", sheet Sheet: #DIV/0! in C1 (=A1/0).',
        '"a.xlsx", sheet Sheet: A circular reference in C2 (=D2), D2 (=C2+1), A3 (=SUM(A1:A3)).',
    ]


def test_the_zeros_that_xlsxwriter_stores_are_not_taken_for_values():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        (sheet := book.add_worksheet()).write_row(0, 0, [2, "=A1+1"])
        sheet.write_array_formula("C1:D1", "{=A1:B1*2}")
        book.define_name("Rate", "=0.2")
        sheet.write("E1", "=Rate*2")
    assert "| 1 | 2 | 3 | 4 | 6 | 0.4 |" in document_text(buffer.getvalue(), "a.xlsx")


@pytest.mark.usefixtures("in_process")
def test_what_cannot_be_computed_is_said_and_is_no_fault(monkeypatch):
    data = saved(workbook(["=[1]Other!A1", "=A1+1", '=CUBEVALUE("a")']).save)
    assert "[Not computed: 3 formulas" in document_text(data, "a.xlsx")
    assert problems_in(data, "a.xlsx") == []
    monkeypatch.setattr(formulas, "MAX_SECONDS", 0)
    assert "limit of 0 seconds" in document_text(data, "a.xlsx")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.xlsx", b"name,price\n", "does not open as a .xlsx file"),
        ("a.pptx", (SAVED / "terms.docx").read_bytes(), "holds a .docx file"),
        ("a.docx", (SAVED / "terms.docx").read_bytes()[:900], "damaged"),
        ("a.png", b"", "holds nothing"),
        ("a.xlsx", saved(workbook(["=SUMM(1)"]).save), "#NAME? in A1"),
        ("a.xlsx", saved(workbook(["=SUM(1"]).save), "does not parse"),
        ("a.xlsx", saved(workbook(['=CONCAT("a")']).save), "_xlfn.CONCAT"),
        ("a.pdf", pdf([]), None),
        ("a.pdf", pdf([], password="p"), None),
        ("a.pptx", (SAVED / "talk.pptx").read_bytes(), None),
        ("a.md", b"", None),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_made_file_has_a_problem_only_if_it_is_broken(name, data, cause):
    assert [cause in problem for problem in problems_in(data, name)] == [True] * bool(cause)


@pytest.mark.parametrize("declared", [b"A1:B300", b"A1"])
@pytest.mark.usefixtures("in_process")
def test_a_large_sheet_gives_its_shape_and_first_rows(declared, monkeypatch):
    monkeypatch.setattr(limits, "LARGE_TABLE_BYTES", 20_000)
    data = rezipped(saved(workbook(*([n, "x"] for n in range(300))).save), (b"A1:B300", declared))
    text = document_text(data, "a.xlsx")
    assert "300 rows, any header included, and 2 columns" in text
    assert text.endswith("| 20 | 19 | x |")
    assert document_text(data, "a.xlsx", whole=True).endswith("| 300 | 299 | x |")


@pytest.mark.parametrize(
    ("row", "encoding"), [('1;"two\nlines";é', "cp1252"), ('1\t5" pipe\té', "utf-16")]
)
def test_a_large_csv_counts_rows_and_not_lines(row, encoding, monkeypatch):
    monkeypatch.setattr(limits, "LARGE_TABLE_BYTES", 100)
    data = "\r\n".join([row] * 50).encode(encoding)
    text = table_preview(io.BytesIO(data), len(data))
    assert "50 rows, any header included, and 3 columns" in text
    assert text.count("é") == limits.FIRST_ROWS
