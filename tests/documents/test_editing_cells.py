"""The editors of workbooks and CSV files, and the values that they leave in formulas."""

import io
import re
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter
from openpyxl.comments import Comment

from autoagent.core.errors import CommandError
from autoagent.documents import formulas, problems_in
from autoagent.documents.editing import delimited
from autoagent.documents.editing.recalculation import with_values
from autoagent.documents.editing.setting import in_workbook
from autoagent.documents.editing.workbook import with_cells, with_rows
from autoagent.documents.ooxml.references import copied
from tests.documents.making import rezipped, saved, workbook


def made(fill):
    """As Excel saves it: with values, and no request to calculate."""
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        fill(book, book.add_worksheet("My Data"))
    return rezipped(buffer.getvalue(), (b' fullCalcOnLoad="1"', b""))


def sales(book, sheet):
    sheet.write_row("A1", ["Item", "Count", "Twice"])
    for row, item in enumerate("abc", 2):
        sheet.write(f"A{row}", item)
        sheet.write(f"B{row}", row, book.add_format({"bold": True}))
        sheet.write_formula(f"C{row}", f"=B{row}*2", None, row * 2)
        sheet.write_formula(f"D{row}", f"=SUM($B$2:B{row})", None, sum(range(2, row + 1)))
    sheet.write_formula("B5", "=SUM(B2:B4)", None, 9)
    sheet.merge_range("A7:C7", "End")
    sheet.write_comment("A3", "goes")
    sheet.write_comment("A4", "stays")
    sheet.data_validation("B2:B4", {"validate": "integer", "criteria": ">", "value": "=$B$9"})
    sheet.conditional_format("B3", {"type": "formula", "criteria": "=B3>1"})
    sheet.insert_textbox("F9", "A box")
    (chart := book.add_chart({"type": "bar"})).add_series({"values": "='My Data'!$B$2:$B$4"})
    book.define_name("Total", "='My Data'!$B$5")
    (other := book.add_worksheet("Other")).insert_chart("C3", chart)
    other.write_formula("A1", "=Total+1", None, 10)


SALES = made(sales)


def parts(data):
    with zipfile.ZipFile(io.BytesIO(data)) as file:
        return {name: file.read(name).decode() for name in file.namelist()}


def opened(data, *, values=True):
    return openpyxl.load_workbook(io.BytesIO(data), data_only=values)


def test_a_cell_changes_with_the_values_that_depend_on_it_and_no_other_part():
    new = with_cells(SALES, "my data", {(2, 2): 10})
    changed = {name for name, content in parts(SALES).items() if parts(new)[name] != content}
    assert changed == {"xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"}
    sheet, other = opened(new)
    assert [sheet[at].value for at in ("B2", "C2", "C3", "B5")] == [10, 20, 6, 17]
    assert sheet["B2"].font.bold
    assert other["A1"].value == 18
    assert with_cells(SALES, "My Data", {(2, 2): 2}) == SALES


def test_text_stays_text_and_what_is_plainly_a_number_or_a_date_is_one():
    given = ["00501", "+4930123", "12.5", "'12", "'=A1", 10**17 + 1, "2030-01-31", " a\x01<", True]
    data = saved(workbook([1] * len(given)).save)
    new = in_workbook(data, "", {f"{c}1": v for c, v in zip("ABCDEFGHI", given, strict=True)}).data
    assert [cell.value for cell in opened(new).active[1]] == [
        *("00501", "+4930123", 12.5, "12", "=A1", "100000000000000001"),
        *(datetime(2030, 1, 31), " a_x0001_<", True),
    ]
    new = with_cells(data, "", {(3, 2): "=1+1", (2, 1): date(2030, 1, 31)})
    assert opened(new, values=False).active["B3"].data_type == "s"


@pytest.mark.parametrize(
    ("sheet", "cells", "cause"),
    [
        ("", {"A1": 1}, "Say which sheet. The workbook has: My Data, Other"),
        ("Other", {"A1:B2": 1}, "is not one cell"),
        ("Other", {"'My Data'!B7": 1}, "merged cells A7:C7. Set A7"),
        ("Other", {"A1": "=SUM(1;2)"}, "no formula that Excel would take"),
        ("Other", {"A1": "x" * 40_000}, "at most 32,767"),
        ("Other", {"A1": float("nan")}, "cannot hold"),
    ],
)
def test_what_would_spoil_a_workbook_is_refused(sheet, cells, cause):
    with pytest.raises(CommandError, match=cause):
        in_workbook(SALES, sheet, cells)


def test_cells_that_share_a_formula_keep_it_when_the_first_is_overwritten():
    shared = [
        (b"<f>B2*2</f>", b'<f t="shared" ref="C2:C4" si="0">B2*2</f>'),
        *((b"<f>B%d*2</f>" % n, b'<f t="shared" si="0"/>') for n in (3, 4)),
    ]
    new = with_cells(rezipped(SALES, *shared), "My Data", {(2, 3): 0})
    assert [c.value for c in opened(new, values=False).active["C"][1:4]] == [0, "=B3*2", "=B4*2"]


def test_a_value_that_cannot_be_computed_goes_only_if_it_is_out_of_date():
    def fill(book, sheet):
        sheet.write_row("A1", [1, 2])
        sheet.write_formula("A2", "=CUBEVALUE(A1)", None, 50)
        sheet.write_formula("A3", "=IFERROR(A2,0)", None, 50)
        sheet.write_formula("A4", "=CUBEVALUE(B1)", None, 70)
        sheet.write_formula("A5", "=A4+A1", None, 71)
        sheet.write_formula("A6", '=SUMSQ("2",A1)', None, 5)  # The calculator makes that 1.

    done = in_workbook(made(fill), "", {"A1": 3})
    assert [cell.value for cell in opened(done.data).active["A"]] == [3, None, None, 70, 73, None]
    assert done.unknown == ("My Data!A2", "My Data!A3", "My Data!A6")
    assert "fullCalcOnLoad" in parts(done.data)["xl/workbook.xml"]

    (book := opened(made(fill), values=False)).active["A1"] = 3
    new, _ = with_values(saved(book.save), made(fill))
    assert [cell.value for cell in opened(new).active["A"]] == [3, None, None, 70, 73, None]


def test_the_old_values_that_another_library_kept_are_replaced():
    stale = rezipped(SALES, (b'"B3" s="1"><v>3<', b'"B3" s="1"><v>30<'))
    assert opened(new := with_values(stale, SALES)[0])["Other"]["A1"].value == 37
    assert with_values(new, new)[0] == new
    assert with_values(SALES, None)[0] == SALES
    assert opened(with_cells(stale, "Other", {(9, 9): 1}))["Other"]["A1"].value == 37


def test_the_calculator_is_given_what_it_would_misread_in_plainer_words():
    cases = {
        "=(A1+B1)%": 0.05,
        "=(A1&B1)*2": 46,
        "=-(A1*B1)^2": 36,
        '="is "&(A1<B1)': "is TRUE",
        "=SUM(Sheet:Last!A1)": 9,
        "=VLOOKUP(7,Last!A:B,2,0)": "x",
    }
    book = workbook([2, 3], list(cases))
    book.create_sheet("Last").append([7, "x"])
    new, _ = with_values(saved(book.save), None)
    assert [cell.value for cell in opened(new).active[2]] == list(cases.values())


@pytest.mark.usefixtures("in_process")
def test_a_comment_does_not_keep_an_error_from_being_found():
    (book := workbook([1, 0, "=A1/B1"])).active["A1"].comment = Comment("Look", "Ann")
    assert problems_in(saved(book.save), "a.xlsx") == [
        '"a.xlsx", sheet Sheet: #DIV/0! in C1 (=A1/B1).'
    ]


def test_without_a_calculator_no_value_stays_stale(monkeypatch):
    monkeypatch.setattr(formulas, "MAX_SECONDS", 0)
    sheet = opened(with_cells(SALES, "My Data", {(2, 2): 10})).active
    assert [sheet[at].value for at in ("C2", "C3", "B5")] == [None, 6, None]


def test_all_that_refers_to_rows_follows_them():
    new = with_rows(SALES, "My Data", deleted=[3], inserted_after=4, rows=[{2: 10}, {2: 20}])
    sheet, xml = (book := opened(new, values=False)).active, parts(new)
    assert [cell.value for cell in sheet["B"][1:6]] == [2, 4, 10, 20, "=SUM(B2:B5)"]
    assert [cell.value for cell in sheet["D"][1:5]] == [f"=SUM($B$2:B{n})" for n in range(2, 6)]
    assert sheet["B5"].font.bold
    assert sheet["C5"].value == "=B5*2"
    assert opened(new)["Other"]["A1"].value == 37
    assert str(sheet.merged_cells) == "A8:C8"
    assert not sheet.conditional_formatting
    (rule,) = sheet.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("B2:B5", "$B$10")
    assert book.defined_names["Total"].value == "'My Data'!$B$6"
    assert [cell.comment and cell.comment.text for cell in sheet["A"][2:4]] == ["stays", None]
    assert re.findall(r"<x:Row>(\d+)", xml["xl/drawings/vmlDrawing1.vml"]) == ["2"]
    assert "'My Data'!$B$2:$B$5" in xml["xl/charts/chart1.xml"]
    assert "<xdr:row>9</xdr:row>" in xml["xl/drawings/drawing1.xml"]


def test_a_table_grows_above_its_totals_and_its_formulas_follow_a_new_header():
    def fill(book, sheet):
        columns = [{"header": "N", "total_function": "sum"}, {"formula": "=T[@[N]]*2"}]
        options = {"name": "T", "total_row": True, "data": [[1], [2]], "columns": columns}
        sheet.add_table("A1:B4", options)

    new = with_cells(made(fill), "", {(1, 1): "Net sum"})
    sheet = opened(with_rows(new, "", inserted_after=3, rows=[{1: 4}])).active
    assert (sheet.tables["T"].ref, sheet.tables["T"].autoFilter.ref) == ("A1:B5", "A1:B4")
    assert sheet.tables["T"].column_names[0] == "Net sum"
    assert (sheet["B4"].value, sheet["A5"].value) == (8, 7)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("=A2+1", "My Data!C9 refers to A2, which would be deleted"),
        ('=INDIRECT("A3")', "INDIRECT"),
        ("=SUM('My Data:Last'!A3)", "several sheets"),
    ],
)
def test_rows_stay_if_something_cannot_follow(formula, cause):
    def fill(book, sheet):
        book.add_worksheet("Last")
        sheet.write_column("A1", [1, 2, 3])
        sheet.write_formula("C9", formula, None, "")

    with pytest.raises(CommandError, match=cause):
        with_rows(made(fill), "My Data", deleted=[2])


def test_only_references_move_in_a_formula():
    text = "LOG10(A1)&\"A1\"&'A1 ''x'!$A1+T[A1]+YTD2024+1E5+SUM(2:3,A:A,B$1:C2)+#REF!"
    moved = "LOG10(A2)&\"A1\"&'A1 ''x'!$A2+T[A1]+YTD2024+1E5+SUM(3:4,A:A,B$1:C3)+#REF!"
    assert copied(text, 1) == moved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("old", "cells", "new"),
    [
        ("é,b\r\n00501,NA\n+49,1", {(3, 2): 2}, "é,b\r\n00501,NA\n+49,2"),
        ('"é","b"\n"x\ny","1"\n', {(2, 2): 'a"'}, '"é","b"\n"x\ny","a"""\n'),
        ("é;b\nx;1,50\ny;\n", {(3, 2): 2.5, (2, 1): "a;b"}, 'é;b\n"a;b";1,50\ny;2,5\n'),
        ('é,b\n"x,y",1\nz,2\n', {(2, 1): "w"}, "é,b\nw,1\nz,2\n"),
        ("é\tb\r\r1\t2", {(3, 4): True, (4, 1): None}, "é\tb\r\r1\t2\t\tTRUE\r\t"),
    ],
)
def test_a_csv_file_keeps_every_other_byte(old, cells, new, encoding):
    assert delimited.with_cells(old.encode(encoding), "", cells) == new.encode(encoding)


def test_new_csv_rows_look_like_the_old():
    data, rows = b'a,b\r\n"x",1\r\n"y",2', [{1: "z"}]
    new = delimited.with_rows(data, "", deleted=[2], inserted_after=3, rows=rows)
    assert new == b'a,b\r\n"y",2\r\n"z",'
    assert delimited.with_rows(data, "", inserted_after=1, rows=rows) == data.replace(
        b"b\r\n", b'b\r\n"z",\r\n'
    )


def test_nothing_is_written_to_a_csv_file_that_rests_on_a_guessed_encoding():
    data = "город,n\nМосква,1\n".encode("cp1251")
    with pytest.raises(CommandError, match="only a guess"):
        delimited.with_cells(data, "", {(2, 1): "Тверь"})
    new = delimited.with_cells(data, "", {(2, 1): "Тверь"}, encoding="cp1251")
    assert new.decode("cp1251") == "город,n\nТверь,1\n"


def misread(book, sheet):
    sheet.write_row("A1", [1, 2])
    for column in "AB":  # The calculator leaves out the 4.
        sheet.write_formula(f"{column}2", f'=SUMSQ("2",{column}1)', None, 5 if column == "A" else 8)
    sheet.write_formula("A3", "=A2*2", None, 10)


def by_openpyxl(data, code):
    exec(code, {"book": (book := opened(data, values=False)), "sheet": book.active})
    return with_values(saved(book.save), data)[0]


def test_what_the_calculator_misreads_gets_no_value_from_later_edits_or_from_reading():
    first = with_cells(made(misread), "", {(1, 1): 3})
    for later in (with_cells(first, "", {(1, 2): 4}), by_openpyxl(first, "sheet['B1'] = 4")):
        assert [opened(later).active[at].value for at in ("A2", "A3", "B2")] == [None] * 3
    assert formulas.compute(later, {("My Data", 3, 1): "=A2*2"}, set()) == {}
    assert opened(in_workbook(first, "", {"A2": "=A1+1"}).data).active["A3"].value == 8


def test_a_function_of_a_range_within_sumproduct_is_left_to_excel():
    cases = ["=IFERROR(SUMPRODUCT(--(LEN(A1:B1)>0),A1:B1),0)", "=SUMPRODUCT((A1:B1)*2)/SUM(A1:B1)"]
    new, _ = with_values(saved(workbook([1, 2], cases).save), None)
    assert [cell.value for cell in opened(new).active[2]] == [None, 2]


@pytest.mark.parametrize(
    "code", ["del book['My Data']", "sheet.title = 'New'", "sheet.row_dimensions[1].hidden = True"]
)
def test_no_old_value_outlives_its_sheet_or_the_hiding_of_its_row(code):
    def fill(book, sheet):
        sheet.write_column("A1", [1, 2])
        book.add_worksheet("Top").write_formula("A1", "=SUBTOTAL(109,'My Data'!A1:A2)", None, 3)

    assert opened(by_openpyxl(made(fill), code))["Top"]["A1"].value in (None, "#REF!")


def test_empty_sheets_need_not_be_told_from_the_one_in_use():
    (book := workbook([1])).create_sheet("Sheet2")
    assert in_workbook(saved(book.save), "", {"A1": 2}).changes == [("Sheet!A1", "1", "2")]
