"""What a query that is saved over its own table leaves of the file."""

import io

import openpyxl
import pytest
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.table import Table

from autoagent.core.errors import CommandError
from autoagent.tables import access

LIST = "name,n\nZoe,1\nAbe,5\nZoe,2\nMax,3\n"
SORT = "FROM t ORDER BY name"


@pytest.fixture
def saved(folder):
    def run(content, sql=SORT, name="t.csv"):
        if isinstance(content, openpyxl.Workbook):
            content.save(buffer := io.BytesIO())
            content, name = buffer.getvalue(), "t.xlsx"
        folder.put(name, content)
        return access.edited(folder.workspace, sql, lambda path: None, is_query=True)

    return run


def book_with(**cells):
    book = openpyxl.Workbook()
    for row in (["name", "n", "x"], ["Zoe", 1, 4], ["Abe", 5, 7], ["Max", 3, 9]):
        book.active.append(row)
    book.create_sheet("Other")
    for place, value in cells.items():
        book["Other" if place.islower() else "Sheet"][place.upper()] = value
    return book


def sheet_of(edit):
    return openpyxl.load_workbook(io.BytesIO(edit.data)).active


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DISTINCT ON (1) * FROM t",
        "FROM t QUALIFY row_number() OVER (PARTITION BY name ORDER BY n) = 1",
    ],
)
def test_only_repeats_are_dropped(saved, sql):
    assert saved(LIST, sql).data.decode() == LIST.replace("Zoe,2\n", "")


@pytest.mark.parametrize(
    ("text", "sql", "why"),
    [
        (LIST, "SELECT DISTINCT ON ('name') * FROM t", "single quotes"),
        (LIST, "FROM t USING SAMPLE 2", "lose 2 rows"),
        (LIST, "FROM t QUALIFY count(*) OVER (PARTITION BY name) > 1", "lose 2 rows"),
        (LIST, "SELECT *, unnest([1, 2]) AS k FROM t", "several rows"),
        ("name,n\nZoe,100\nAbe,50\nMax,30\nAll,180\n", SORT, "row 5"),
        ("name,n\nPear,1\nFig,2\n\nGreens,\nKale,3\nBean,4\n", SORT, "row 5"),
        ('name, note\nZoe, "a\nb"\nMax, "c"\nAbe, "d"\n', SORT, "irregular"),
        ("a,b,,c,d\nx,1,,p,5\nx,2,,q,6\n", "SELECT DISTINCT ON (a) * FROM t", "another table"),
    ],
)
def test_what_would_spoil_a_table_is_refused(saved, text, sql, why):
    with pytest.raises(CommandError, match=why):
        saved(text, sql)


def test_rows_whose_key_is_a_dash_are_no_repeats(saved):
    edit = saved(
        "name,mail\nA,-\nB,-\nC,N/A\nD,N/A\nE,e@x.de\n", "SELECT DISTINCT ON (mail) * FROM t"
    )
    assert edit.data is None


def test_dropping_repeats_names_a_stale_total_and_an_order_that_sorted_nothing(saved):
    text = saved(LIST + "Total,11\n", "SELECT DISTINCT ON (name) * FROM t ORDER BY name").text
    assert "total in row 6" in text
    assert "Not sorted" in text


@pytest.mark.parametrize("key", ["name", "1"])
def test_an_accent_does_not_sort_last(saved, key):
    edit = saved("name,n\nZoe,1\nÉmile,2\nabe,3\n", f"FROM t ORDER BY {key}")
    assert edit.data.decode() == "name,n\nabe,3\nÉmile,2\nZoe,1\n"


def test_a_new_column_is_previewed_and_leaves_no_row_short(saved):
    edit = saved("name,n\nA,1\nB,\nC,2\nTotal,3\n", "SELECT *, n * 2 AS m FROM t")
    assert edit.data.decode() == "name,n,m\nA,1,2\nB,,\nC,2,4\nTotal,3,\n"
    assert "+C,2,4" in edit.preview


@pytest.mark.parametrize(
    "cells",
    [{"a1": "=Sheet!B2"}, {"a1": "=SUM(Sheet!B2:B3)"}, {"C3": "=$B$2"}, {"C3": "=Other!A3"}],
)
def test_no_formula_comes_to_read_another_row(saved, cells):
    with pytest.raises(CommandError, match="the formula in"):
        saved(book_with(**cells), "FROM t_sheet ORDER BY name" if "a1" in cells else SORT)


def test_no_name_comes_to_mean_another_row(saved):
    (book := book_with()).defined_names["Rate"] = DefinedName("Rate", attr_text="Sheet!$B$2")
    with pytest.raises(CommandError, match="the name Rate"):
        saved(book)


def test_a_link_and_a_look_up_follow_their_row(saved):
    book = book_with(C2="=COUNTIF(A:A,A2)+SUM($B$2:$B$4)")
    book.active["A2"].hyperlink = "mailto:zoe@example.org"
    sheet = sheet_of(saved(book))
    assert sheet["A4"].hyperlink.target == "mailto:zoe@example.org"
    assert sheet["C4"].value == "=COUNTIF(A:A,A4)+SUM($B$2:$B$4)"


def test_a_new_column_joins_the_table_or_the_filter(saved):
    one, other, sql = book_with(), book_with(), "SELECT *, n * 2 AS m FROM t"
    one.active.add_table(Table(displayName="T", ref="A1:C4"))
    other.active.auto_filter.ref = "A1:C4"
    table = sheet_of(saved(one, sql)).tables["T"]
    assert (table.ref, table.column_names) == ("A1:D4", ["name", "n", "x", "m"])
    assert sheet_of(saved(other, sql)).auto_filter.ref == "A1:D4"


@pytest.mark.parametrize(
    ("file", "first", "count"),
    [
        ("books.txt", "The Jungle Book", 3),
        ("books.txt", "The Name of the Rose", 3),
        ("fruit and veg.txt", "salt and pepper", 3),
        ("books.txt", "Book", 2),
        ("einkauf.txt", "Einkaufsliste", 2),
    ],
)
def test_an_item_is_no_title_for_sharing_a_word_with_its_file(folder, file, first, count):
    folder.put(file, f"{first}\nDune\nEmma\n")
    assert folder.rows(f'SELECT count(*) FROM "{file}"') == [str(count)]


def test_the_title_of_a_list_is_not_sorted_in(saved):
    def in_order(text):
        return saved(text, "FROM guests ORDER BY 1", "guests.txt").data.decode()

    for title in ("Our guests\n", "Wedding list\n", "WEDDING\n", "Wedding\n=======\n"):
        assert in_order(f"{title}Max\nAbe\nKim\n") == f"{title}Abe\nKim\nMax\n"
    assert in_order("Wedding\n- Max\n- Abe\n") == "Wedding\n- Abe\n- Max\n"
    assert in_order("Zoe Lee\nMax\nAbe\n") == "Abe\nMax\nZoe Lee\n"
    assert in_order("Guest Z\nGuest M\nGuest A\n") == "Guest A\nGuest M\nGuest Z\n"
