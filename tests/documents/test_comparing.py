import io
from pathlib import Path

import docx
import openpyxl
import PIL.Image
import pptx
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font, PatternFill
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.table import Table

from autoagent.documents.comparing import compare, copied_badly, findings, readable_diff
from autoagent.documents.comparing.findings import in_words
from autoagent.documents.comparing.intent import only_reads, saves_files, unasked
from autoagent.documents.comparing.values import mangling
from tests.documents.making import rezipped, saved, workbook

pytestmark = pytest.mark.usefixtures("in_process")

PEOPLE = "name,zip,phone,land\nAnn,00501,+4930123,NA\nBob,10115,0161555201,DE\nCy,20095,555,FR\n"


def of_csv(old, new):
    return compare("t.csv", old.encode(), new.encode())


def harm(name, old, new, code=""):
    return in_words(unasked(compare(name, old, new).losses.values(), code))


def sales():
    book = workbook(["item", "qty", "double"], ["pen", 2, "=B2*2"], ["ink", 3, "=B3*2"])
    sheet, chart, rule = book.active, BarChart(), DataValidation(type="whole", sqref="B2:B3")
    sheet["A1"].font = Font(bold=True)
    chart.add_data(Reference(sheet, 2, 2, 2, 3))
    sheet.add_chart(chart)
    sheet.add_data_validation(rule)
    book.create_sheet("Notes")["A1"] = "Keep this"
    return saved(book.save)


def letter():
    document = docx.Document()
    document.add_paragraph("Dear Ann,")
    paragraph = document.add_paragraph("Pay by ")
    paragraph.add_run("1 March").bold = True
    paragraph.add_run().add_picture(io.BytesIO(saved(PIL.Image.new("1", (2, 2)).save, "png")))
    document.add_paragraph("Yours, Bob")
    return saved(document.save)


def deck():
    slides = pptx.Presentation()
    for title in ("Plans", "Costs", "Risks"):
        shape = slides.slides.add_slide(slides.slide_layouts[5]).shapes.title
        shape.text = f"{title} for 2026"
        shape.text_frame.paragraphs[0].runs[0].font.italic = True
    return saved(slides.save)


FILES = {"xlsx": sales(), "docx": letter(), "pptx": deck()}
OPEN = {"xlsx": openpyxl.load_workbook, "docx": docx.Document, "pptx": pptx.Presentation}


def edited(kind, code):
    file = OPEN[kind](io.BytesIO(FILES[kind]))
    exec(code, {"f": file, "Font": Font})
    return saved(file.save)


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("00501", "501", "leading zeros"),
        ("0161555201", "161555201.0", "leading zeros"),
        ("+4930123", "4930123", "the plus sign"),
        ("12345678901234567890", "1.2345678901234567e+19", "digits"),
        ("4930123456789", "4.93012E+12", "digits"),
        ("NA", "", "text"),
        ("19.90", "19.9", "the spelling of the value"),
        ("7", "7.0", "the spelling of the value"),
        ("TRUE", "True", "the spelling of the value"),
        ("Zoë", "ZoÃ«", "accented or foreign letters"),
        ("Zoë", "Zo?", "accented or foreign letters"),
        ("1,50", "1.5", "the spelling of the value"),
        ("1.200,00", "1200.0", "the spelling of the value"),
        ("1,200.50", "1200.5", "the spelling of the value"),
        ("1,5", "1,50", None),
        ("1,50", "1,60", None),
        ("1,2,3", "123", None),
        ("501", "00501", None),
        ("19.9", "19.90", None),
        ("00501", "00502", None),
        ("12345678901234567891", "12345678901234567892", None),
        ("-5", "5", None),
        ("Ann", "", None),
        (" Ann", "Ann", None),
        ("Zoë", "Zoe", None),
    ],
)
def test_a_mangled_value_is_told_from_a_changed_one(old, new, lost):
    assert mangling(old, new) == lost


def test_mangled_cells_are_found_even_if_the_rows_were_sorted_and_got_an_index():
    new = ",name,zip,phone,land\n0,Cy,20095,555,FR\n1,Ann,501,4930123,\n2,Bob,10115,161555201,DE\n"
    found = of_csv(PEOPLE, new)
    assert [str(loss) for loss in found.losses.values()] == [
        'leading zeros in 1 cell of column "zip" (00501 → 501)',
        'the plus sign in 1 cell of column "phone" (+4930123 → 4930123)',
        'text in 1 cell of column "land" (NA → "")',
        'leading zeros in 1 cell of column "phone" (0161555201 → 161555201)',
    ]
    assert found.summary == "1 column added, 4 cells changed, 1 table reordered"


@pytest.mark.parametrize(
    ("old", "new", "summary"),
    [
        ("a,b\nx,1\ny,2\nz,3\n", "a,b\nx,9\nz,3\n", "1 cell changed, 1 row removed"),
        ("a,b\nx,1\n", "a,b\na,b\nx,2\n", "1 cell changed, 1 repeated header added"),
        ("a,b\nx,1\ny,2\n", "a,b\nx,1\nz,3\n", "1 row removed, 1 row added"),
        ("a,b\nx,1\nx,1\nx,1\n", "a,b\nx,2\nx,1\nx,1\n", "1 cell changed"),
        ("a,b,c\nx,1,u\ny,2,v\n", "a,c\nx,u\ny,v\n", "1 column removed"),
        ("a,b\nx,1\ny,2\n", "a,price\nx,5\ny,6\n", "3 cells changed"),
        ("a\nx\ny\n", "a\nx\nz\n", "1 cell changed"),
        ("a,b\nx,1\n", "a,b\n", "1 row removed"),
        ("", "a,b\nx,1\n", "2 rows added"),
        ("a;b\nx;1,5\n", 'a,b\nx,"1,5"\n', "separator now comma (was semicolon)"),
        ('"a","b"\n"x","1"\n', "a,b\nx,1", ""),
        ("a,b\nx,0.00\ny,1.00\nz,2.00\n", "a,b\nx,0.0\ny,1.1\nz,2.2\n", "3 cells changed"),
    ],
)
def test_rows_and_columns_that_went_and_came_are_counted_and_are_no_damage(old, new, summary):
    found = of_csv(old, new)
    assert (found.summary, unasked(found.losses.values(), "")) == (summary, [])


def test_a_table_that_was_emptied_by_mistake_or_cut_off_by_a_failure_is_damaged():
    old = PEOPLE.encode()
    assert harm("t.csv", old, b"", "sort t.csv > t.csv") == "all its rows"
    assert harm("t.csv", old, b"", ": > t.csv") == ""
    cut = compare("t.csv", old, old[: old.index(b"Bob")]).losses.values()
    assert in_words(unasked(cut, "", has_failed=True)) == "2 last rows"


@pytest.mark.parametrize(
    ("code", "may_write"),
    [
        ("pd.read_csv('in/t.csv').to_csv('out.csv')", False),
        ("f = 't.csv'\nbig = [row for row in open(f) if len(row) > 3.5]", False),
        ("cat t.csv > out.csv", False),
        ("pd.read_csv('t.csv').to_csv('t.csv')", True),
        ("f = 't.csv'\npd.read_csv(f).to_csv(f)", True),
        ("open('t.csv', 'w').write(text)", True),
        ("sort old.csv > t.csv", True),
    ],
)
def test_with_no_sandbox_a_step_that_only_reads_a_file_is_not_taken_for_its_writer(code, may_write):
    assert (saves_files(code) and not only_reads(code, "t.csv")) == may_write


def test_another_encoding_of_the_same_text_changes_no_cell():
    text = "имя,город\nАнна,Москва\nБорис,Санкт-Петербург\nВера,Нижний Новгород\n"
    found = compare("t.csv", text.encode("cp1251"), text.encode())
    assert found.summary == "encoding now utf-8 (was cp1251)"


@pytest.mark.parametrize(
    ("code", "is_asked"),
    [
        ("df.loc[0, 'name'] = 'Al'\ndf.to_csv(f)", False),
        ("df['age'] = df['age'].astype(int)\ndf.to_csv(f)", False),
        ("df['zip'] = df['zip'].astype(str)  # not int(zip)\ndf.to_csv(f)", False),
        ("df['zip'] = df['zip'].fillna('')\ndf.to_csv(f)", False),
        ("df.loc[df.n > 1, 'zip'] = df.zip.round(2)\ndf.to_csv(f)", False),
        ("df['zip'] = df['zip'].astype(int)\ndf.to_csv(f)", True),
        ("row = [int(c) if c.isdigit() else c for c in row]", False),
        ("row['zip'] = int(row['zip'])", True),
        ("row[1] = row[1].lstrip('0')", True),
        ("sed -i 's/,0*/,/' t.csv", True),
        ("rows[1][1] = '501'", True),
    ],
)
def test_a_conversion_is_no_damage_where_the_step_asks_for_it(code, is_asked):
    assert bool(harm("t.csv", b"name,zip\nAnn,00501\n", b"name,zip\nAnn,501\n", code)) != is_asked


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("xlsx", "f.active['B2'] = 5"),
        ("xlsx", "f.active['C2'] = 5"),
        ("xlsx", "f.active['C2'] = None"),
        ("xlsx", "f.active.delete_rows(3)"),
        ("xlsx", "f.active.delete_rows(2)\nf.active['C2'] = '=B2*2'"),
        ("xlsx", "f.active.delete_cols(3)"),
        ("xlsx", "f.active.insert_cols(3)"),
        ("xlsx", "f['Notes'].insert_rows(1)"),
        ("xlsx", "del f['Notes']"),
        ("xlsx", "f['Notes'].title = 'Sales'"),
        ("xlsx", "f.active._charts = []"),
        ("xlsx", "f.active.data_validations.dataValidation.clear()"),
        ("xlsx", "f.active['A1'].font = Font(italic=True)"),
        ("docx", "f.paragraphs[0].text = 'Hello'"),
        ("docx", "f.paragraphs[1].runs[1].text = '2 May'"),
        ("docx", "f.paragraphs[1].runs[1].text = ''"),
        ("docx", "f.paragraphs[1].runs[1].bold = False"),
        ("docx", "p = f.paragraphs[1]._p\np.getparent().remove(p)"),
        ("docx", "for s in f.inline_shapes:\n    s._inline.getparent().remove(s._inline)"),
        ("docx", "f.paragraphs[1].insert_paragraph_before('New')"),
        ("pptx", "f.slides[1].shapes.title.text_frame.paragraphs[0].runs[0].text = 'Other'"),
        ("pptx", "del f.slides._sldIdLst[0]"),
        ("pptx", "ids = f.slides._sldIdLst\nids.append(ids[0])"),
        ("pptx", "s = f.slides[0].shapes.title._element\ns.getparent().remove(s)"),
    ],
)
def test_a_harmless_edit_or_one_that_is_plainly_asked_for_is_no_damage(kind, code):
    after = edited(kind, code)
    assert compare(f"a.{kind}", FILES[kind], after).summary
    assert harm(f"a.{kind}", FILES[kind], after, code) == ""


@pytest.mark.parametrize(
    ("kind", "code", "lost"),
    [
        (
            "docx",
            "p = f.paragraphs[1]\np.text = p.text.replace('Pay', 'Reply')  # remove no picture",
            '1 picture, bold in 1 paragraph ("1 March")',
        ),
        (
            "docx",
            "f.paragraphs[1].text = 'Pay by 2 May'\nf.element.body.remove(f.paragraphs[0]._p)",
            '1 picture, bold in 1 paragraph ("1 March")',
        ),
        (
            "pptx",
            "f.slides[1].shapes.title.text = 'Costs for 2027'",
            'italics in 1 paragraph of slide 2 ("Costs for 2026")',
        ),
    ],
)
def test_setting_a_paragraphs_text_loses_what_it_held(kind, code, lost):
    assert harm(f"a.{kind}", FILES[kind], edited(kind, code), code) == lost


def test_a_format_that_the_text_inherits_anyway_is_not_lost():
    document = docx.Document()
    document.add_heading("").add_run("Terms of sale").bold = True
    before = saved(document.save)
    document.paragraphs[0].text = "Terms of hire"
    assert harm("a.docx", before, saved(document.save)) == ""


def test_a_workbook_written_from_a_frame_has_lost_all_but_its_values():
    book = workbook(["item", "qty", "double"], ["pen", 5], ["ink", 3])
    book.active.title = "Sheet1"
    lost = harm("a.xlsx", FILES["xlsx"], saved(book.save), "del df['x']\ndf.dropna().to_excel(f)")
    for what in ('name "Sheet"', "bold", "2 formulas", "1 validation rule", "1 chart", '"Notes"'):
        assert what in lost


def test_a_part_of_an_unknown_kind_is_missed_too():
    plain = saved(workbook(["a"]).save)
    odd = rezipped(plain, (b'relationships/theme"', b'relationships/future"'))
    assert harm("a.xlsx", odd, plain) == "1 future part"


def test_formulas_that_are_stored_once_equal_those_that_are_spelled_out():
    plain = saved(workbook([1, "=A1*$A$1"], [2, "=A2*$A$1"]).save)
    first = (b"<f>A1*$A$1</f>", b'<f t="shared" si="0" ref="B1:B2">A1*$A$1</f>')
    second = (b"<f>A2*$A$1</f>", b'<f t="shared" si="0"/>')
    shared = rezipped(plain, first, second)
    assert compare("a.xlsx", shared, plain).summary == ""
    # Overwriting the first cell takes the formula from all the others.
    broken = rezipped(plain, (first[0], b""), second)
    assert "B2" in harm("a.xlsx", shared, broken, "sheet['B1'] = None")


def test_sorting_values_under_banded_rows_loses_no_formatting():
    def banded(*names):
        book = workbook(["name"], *([name] for name in names))
        book.active["A2"].fill = PatternFill("solid", fgColor="EEEEEE")
        return saved(book.save)

    assert harm("a.xlsx", banded("b", "a"), banded("a", "b")) == ""


def test_a_file_that_no_longer_opens_has_lost_everything():
    assert harm("a.docx", FILES["docx"], FILES["docx"][:500]).startswith("everything")


@pytest.mark.parametrize(
    ("new", "lost"),
    [
        ("name,zip\nAnn,501\n", ["leading zeros"]),
        ("postcode,people\n501,1\n10115,1\n", ["leading zeros"]),
        ("name,phone,land\nAnn,4930123.0,\n", ["the plus sign", "text"]),
        ("name,zip,land\nAnn,00501,NA\nNew,1,\n", []),
        ("name,total\nAnn,501\nBob,77\n", []),
    ],
)
def test_values_are_traced_from_a_source_into_a_new_table(new, lost):
    found = copied_badly("out.csv", new.encode(), {"people.csv": PEOPLE.encode()})
    assert [loss.kind for loss in found] == lost


def test_a_new_table_may_spell_amounts_and_months_as_numbers():
    source = b"month,price,change,stock\n01,19.90,+5.2,NA\n02,7.00,-1,4\n"
    book = workbook(["month", "price", "change", "stock"], [1, 19.9, 5.2], [2, 7, -1, 4])
    assert copied_badly("out.xlsx", saved(book.save), {"in.csv": source}) == []


def test_a_document_saved_under_another_name_is_compared_with_its_original():
    after = edited("docx", "f.paragraphs[1].text = 'Pay by 1 March.'")
    lost = copied_badly("new.docx", after, {"old.docx": FILES["docx"], "a.xlsx": FILES["xlsx"]})
    assert [(loss.kind, loss.source) for loss in lost] == [
        ("bold", "old.docx"),
        ("picture", "old.docx"),
    ]


def test_the_readable_diff_shows_lost_parts_first_and_then_each_cell():
    after = edited("xlsx", "f.active['B2'] = 5\nf.active.append(['cap', 1])\ndel f['Notes']")
    assert readable_diff("a.xlsx", FILES["xlsx"], after).splitlines() == [
        "--- a/a.xlsx",
        "+++ b/a.xlsx",
        "@@ parts @@",
        '-the sheet "Notes"',
        "@@ Sheet @@",
        "-B2 (qty): 2",
        "+B2 (qty): 5",
        "+row 4: cap | 1",
        "@@ Notes @@",
        "-row 1: Keep this",
    ]


def test_the_readable_diff_covers_new_deleted_and_broken_documents_and_no_other_files():
    assert "\n+Pay by 1 March\n" in readable_diff("a.docx", None, FILES["docx"])
    assert "\n-Costs for 2026\n" in readable_diff("a.pptx", FILES["pptx"], None)
    assert "Not compared" in readable_diff("a.xlsx", b"junk", FILES["xlsx"])
    assert readable_diff("a.txt", b"a", b"b") is None


def test_a_cell_cannot_forge_a_line_of_the_diff():
    diff = readable_diff("t.csv", b"a,b\nx,1\n", b'a,b\nx,"2\n-row 9: gone"\n')
    assert diff.splitlines()[-1] == "+B2 (b): 2⏎-row 9: gone"


def test_past_the_limit_only_the_start_is_compared_and_that_is_said(monkeypatch):
    monkeypatch.setattr(findings, "MAX_CELLS", 4)
    rows = [["code", "n"], ["007", 1], ["b", 2], ["c", 3]]
    old, new = (saved(workbook(*r).save) for r in (rows, [rows[0], [7, 1], *rows[3:]]))
    found = compare("a.xlsx", old, new)
    assert found.summary == "1 cell changed, only the first 2 rows of Sheet compared"
    assert "leading zeros" in in_words(found.losses.values())


def totals(code=""):
    book = workbook(["item", "qty"], ["pen", 2], ["ink", 3], ["cap", 4], ["All", "=SUM(B2:B4)"])
    book.create_sheet("Top").append(["=Sheet!B5", "=SUM(Sheet!B:B)"])
    exec(code, {"f": book, "s": book.active})
    return saved(book.save)


@pytest.mark.parametrize(
    ("code", "stale"),
    [
        ("s.insert_rows(2)", ["B6", "A1"]),
        ("s.delete_rows(3)", ["B4", "A1"]),
        ("s.insert_cols(1)", ["C5", "A1", "B1"]),
        ("s.title = 'Sales'", ["A1", "B1"]),
        ("del f['Sheet']", ["A1", "B1"]),
        ("s.insert_rows(2); s['B6'] = '=SUM(B2:B5)'; f['Top']['A1'] = '=Sheet!B6'", []),
        ("s['A2'], s['B2'], s['A4'], s['B4'] = 'cap', 4, 'pen', 2", []),
        ("s['A2'], s['B2'], s['A3'], s['B3'] = 'ink', 3, 'cap', 4", []),
        ("s.append(['Note'])", []),
    ],
)
def test_a_formula_that_did_not_follow_its_cells_is_damage(code, stale):
    lost = unasked(compare("a.xlsx", totals(), totals(code)).losses.values(), code)
    assert [at for loss in lost for at in loss.examples] == stale


@pytest.mark.parametrize("code", ["s.delete_rows(3)", "s['C3'].value = None"])
def test_removing_something_else_does_not_excuse_formulas_that_became_their_values(code):
    old = rezipped(saved(workbook(["a", 2]).save), (b"<v>2</v>", b"<f>1+1</f><v>2</v>"))
    assert harm("a.xlsx", old, saved(workbook(["a", 2]).save), code) == "1 formula in Sheet (B1)"


def test_a_formula_that_was_typed_over_is_named():
    found = compare("a.xlsx", FILES["xlsx"], edited("xlsx", "f.active['C2'] = 5"))
    assert found.news == ["1 formula replaced by a value: Sheet C2"]


@pytest.mark.parametrize("code", ["f.active.delete_rows(3)", "del f['Notes']"])
def test_a_copy_with_a_little_taken_out_is_still_compared_with_its_original(code):
    after = edited("xlsx", f"{code}\nf.active._charts = []")
    lost = unasked(copied_badly("b.xlsx", after, {"a.xlsx": FILES["xlsx"]}), code)
    assert [loss.kind for loss in lost if loss.kind == "chart"] == ["chart"]


def test_where_cells_would_not_show_a_change_of_a_csv_file_its_lines_must(monkeypatch):
    assert readable_diff("t.csv", b'a,b\n"1","x"\n', b"a,b\n1,x\n") is None
    monkeypatch.setattr("autoagent.documents.comparing.MAX_TABLE_BYTES", 8)
    assert readable_diff("t.csv", b"a,b\n1,x\n2,y\n", b"a,b\n1,x\n2,z\n") is None


def test_the_diff_shows_names_links_and_rules_and_else_the_parts_that_differ():
    def made(n, width=9):
        book = workbook(["a"])
        book.active["A1"].hyperlink = f"https://example.com/{n}"
        book.active.column_dimensions["A"].width = width
        book.active.add_data_validation(DataValidation("list", f'"{n},9"', sqref="B1"))
        book.defined_names["Rate"] = openpyxl.workbook.defined_name.DefinedName("Rate", attr_text=n)
        return saved(book.save)

    found = compare("a.xlsx", made("1"), made("2"))
    assert found.summary == "1 link changed, 1 name changed, 1 validation rule changed"
    assert {"-the name Rate = 1", "+the link to https://example.com/2"} < {*found.lines}
    assert "sheet1.xml" in readable_diff("a.xlsx", made("1"), made("1", 20))


def test_a_word_changed_in_a_list_item_with_a_level_and_a_bullet_loses_neither():
    def made(text):
        slides = pptx.Presentation()
        slide = slides.slides.add_slide(slides.slide_layouts[5])
        paragraph = slide.shapes.title.text_frame.paragraphs[0]
        paragraph.text, paragraph.level = text, 1
        layout = paragraph._p.pPr
        layout.append(layout.makeelement(layout.tag.replace("pPr", "buChar"), {"char": "-"}))
        return saved(slides.save)

    assert harm("a.pptx", made("the cat and the dog"), made("one cat and the dog")) == ""


def test_a_charts_automatic_title_is_lost_when_openpyxl_writes_none_into_it():
    before = rezipped(FILES["xlsx"], (b"<chart>", b"<chart><title/>"))
    after = saved(openpyxl.load_workbook(io.BytesIO(before)).save)
    assert "-1 automatic chart title" in readable_diff("a.xlsx", before, after)


def test_a_shared_formula_over_whole_columns_moves_with_its_cell():
    plain = saved(workbook([1, 2, "=SUM(A:A)", "=SUM(B:B)"]).save)
    first = (b"<f>SUM(A:A)</f>", b'<f t="shared" si="0" ref="C1:D1">SUM(A:A)</f>')
    shared = rezipped(plain, first, (b"<f>SUM(B:B)</f>", b'<f t="shared" si="0"/>'))
    assert shared != rezipped(plain)
    assert compare("a.xlsx", shared, plain).summary == ""


def test_a_part_that_is_linked_with_backslashes_is_missed_too():
    plain = saved(workbook(["a"]).save)
    link = (b'Target="theme/theme1', b'Target="..\\xl\\theme\\theme1')
    odd = rezipped(plain, (b'relationships/theme"', b'relationships/future"'), link)
    assert link[1] in odd
    assert harm("a.xlsx", odd, plain) == "1 future part"


def pointed_at(code=""):
    book = workbook(["item", "qty", "price"], ["pen", 2, 5], ["ink", 3, 6], ["cap", 4, 7])
    sheet, chart = book.active, BarChart()
    chart.add_data(Reference(sheet, 2, 2, 3, 4))
    book.create_chartsheet("Plot").add_chart(chart)
    sheet.add_data_validation(rule := DataValidation(type="whole", sqref="B2:B99"))
    book.defined_names["Ink"] = name = DefinedName("Ink", attr_text="Sheet!$C$3")
    exec(code, {"s": sheet, "lines": [x.val.numRef for x in chart.ser], "rule": rule, "ink": name})
    return saved(book.save)


SORTED = "for c in 'ABC': s[c + '2'], s[c + '3'] = s[c + '3'].value, s[c + '2'].value"
MENDED = (
    "s.insert_cols(1); rule.sqref = 'C2:C99'; ink.attr_text = 'Sheet!$D$3';"
    "lines[0].f = lines[1].f; lines[1].f = 'Sheet!$D$2:$D$4'"
)


@pytest.mark.parametrize(
    ("code", "stale"),
    [
        ("s.insert_rows(1)", {"validation", "chart", "named"}),
        ("s.insert_cols(1)", {"validation", "chart", "named"}),
        ("s.insert_rows(4)", {"chart"}),
        ("s.delete_rows(2)", {"named"}),
        ("s.title = 'Sales'", {"chart", "named"}),
        (MENDED, set()),
        ("s.append(['nib', 1, 1])", set()),
        (SORTED, set()),
    ],
)
def test_a_name_chart_or_rule_that_did_not_follow_its_cells_is_damage(code, stale):
    lost = unasked(compare("a.xlsx", pointed_at(), pointed_at(code)).losses.values(), code)
    assert {loss.kind for loss in lost} == {f"correct {kind} range" for kind in stale}


RULE = "s.conditional_formatting.add('A2:C99', FormulaRule(['$B2>2']))"
TABLE, LINK = "s.add_table(Table(displayName='T', ref='A1:C4'))", "s['A3'].hyperlink = "


@pytest.mark.parametrize(
    ("setup", "code", "lost"),
    [
        (RULE, "s.delete_rows(2)", ""),
        (RULE, "s.insert_cols(2)", "correct conditional format range"),
        ("s.merge_cells('A6:C6'); s['A6'] = 'Net'", "s.insert_cols(2)", ""),
        ("s.merge_cells('A6:C6'); s['A6'] = 'Net'", "s.insert_rows(2)", "correct merged range"),
        ("s.auto_filter.ref = 'A1:C4'", "s.insert_rows(1)", "correct filter range"),
        (TABLE, "s.insert_rows(3)", "correct table range"),
        (TABLE, "s.delete_cols(3)", "table column name"),
        (TABLE, "s['B1'] = 'count'", "table column name"),
        (TABLE, "s['B1'] = s.tables['T'].tableColumns[1].name = 'count'", ""),
        (LINK + "'https://example.com'", SORTED, "correct link range"),
        (LINK + "Hyperlink('A3', 'Sheet!C4')", "s.insert_rows(4)", "correct link range"),
    ],
)
def test_tables_links_and_the_like_are_damaged_only_if_they_went_wrong(setup, code, lost):
    book = workbook(["item", "qty", "price"], ["pen", 2, 5], ["ink", 3, 6], ["cap", 4, 7])
    exec(setup, {"s": book.active} | {c.__name__: c for c in (FormulaRule, Hyperlink, Table)})
    book = openpyxl.load_workbook(io.BytesIO(old := saved(book.save)))
    exec(code, {"s": book.active})
    losses = unasked(compare("a.xlsx", old, saved(book.save)).losses.values(), code)
    assert "".join(loss.kind for loss in losses) == lost


def test_a_text_that_is_named_xls_is_compared_as_the_table_that_it_is():
    assert "00501" in harm("a.xls", b"zip\tn\n00501\t2\n", b"zip\tn\n501\t2\n")
    assert "is a web page" in readable_diff("a.xls", b"<table>1", b"<table>2")


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_an_old_or_open_workbook_is_compared_by_its_cells(kind):
    folder = Path(__file__).parent / "saved"
    old, new = ((folder / f"{name}.{kind}").read_bytes() for name in ("week", "week_in_cents"))
    assert "+C3 (amount): 8000" in readable_diff(f"a.{kind}", old, new)
    assert "no longer opens" in harm(f"a.{kind}", old, b"id,region,amount")
