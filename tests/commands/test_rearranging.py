"""A query that is saved over its own table, and words that are replaced only where whole."""

import json

import openpyxl
import pytest

from tests.scripted import call, done

TOP, END = "Stand Mai;;\r\nNr;Name;Preis\r\n", "Summe;;6,70"
ROWS = ["007;Zoë;1,20\r\n", '011;"abel; jr";3,00\r\n', "002;ZOË ;0,50\r\n", "003;;1,00\r\n"]
ROWS += ["004;;1,00\r\n"]


def table(*order):
    return ("\ufeff" + TOP + "".join(ROWS[n] for n in order) + END).encode()


@pytest.fixture
def saved_over(play, workspace):
    def run(sql, name="t.csv"):
        if name == "t.csv":
            (workspace / name).write_bytes(table(0, 1, 2, 3, 4))
        return play(call("query_table", sql=sql, into=name), done()).results[0]

    return run


@pytest.mark.parametrize(
    ("sql", "order"),
    [
        ("SELECT * FROM t ORDER BY name", (1, 0, 2, 3, 4)),
        ("SELECT nr, name, preis FROM t ORDER BY 3 DESC", (1, 0, 3, 4, 2)),
        ("SELECT DISTINCT ON (name) * FROM t", (0, 1, 3, 4)),
        ("SELECT DISTINCT ON (name) * FROM t ORDER BY name, preis", (1, 2, 3, 4)),
        ("SELECT DISTINCT * FROM t", (0, 1, 2, 3, 4)),
    ],
)
def test_rows_move_whole_between_the_title_and_the_total(saved_over, workspace, sql, order):
    saved_over(sql)
    assert (workspace / "t.csv").read_bytes() == table(*order)


@pytest.mark.parametrize(
    ("sql", "cure"),
    [
        ("SELECT name FROM t ORDER BY name", "SELECT *"),
        ("SELECT * EXCLUDE (nr) FROM t", "SELECT *"),
        ("SELECT *, preis * 2 AS preis FROM t", "UPDATE"),
        ("SELECT * FROM t WHERE preis > 1", "DELETE"),
        ("SELECT DISTINCT * FROM t WHERE preis > 1", "DELETE"),
        ("SELECT name, count(*) FROM t GROUP BY name", "DISTINCT ON"),
    ],
)
def test_no_other_row_or_column_is_lost(saved_over, workspace, sql, cure):
    assert cure in saved_over(sql)
    assert (workspace / "t.csv").read_bytes() == table(0, 1, 2, 3, 4)


def test_a_new_column_is_written_in_the_tables_style(saved_over, workspace):
    saved_over('SELECT *, preis * 2 AS "Zwei Stück" FROM t')
    lines = (workspace / "t.csv").read_bytes().decode().split("\r\n")
    assert lines[1:3] == ["Nr;Name;Preis;Zwei Stück", "007;Zoë;1,20;2,4"]


@pytest.mark.parametrize("last", ["=B3*2", "=C2+B3"])
def test_a_sheets_rows_take_their_looks_and_their_own_formulas_along(saved_over, workspace, last):
    book = openpyxl.Workbook()
    for row in (["Name", "N", "Twice"], ["Zoe", 1, "=B2*2"], ["Abe", 5, last]):
        book.active.append(row)
    book.active["A3"].font = openpyxl.styles.Font(bold=True)
    book.save(path := workspace / "b.xlsx")
    before, said = path.read_bytes(), saved_over("SELECT * FROM b ORDER BY name", "b.xlsx")
    if last == "=C2+B3":
        assert ("the formula in C3" in said, path.read_bytes()) == (True, before)
        return
    sheet, values = (openpyxl.load_workbook(path, data_only=x).active for x in (False, True))
    assert list(sheet.values)[1:] == [("Abe", 5, "=B2*2"), ("Zoe", 1, "=B3*2")]
    assert (sheet["A2"].font.b, values["C2"].value) == (True, 10)


def test_rows_are_saved_as_json_with_their_headers_and_types(play, workspace):
    (workspace / "t.csv").write_bytes(table(0))
    play(call("query_table", sql="FROM t", into="t.json"), done())
    [row, *_] = json.loads((workspace / "t.json").read_bytes())
    assert row == {"Nr": "007", "Name": "Zoë", "Preis": 1.2}


@pytest.mark.parametrize(
    ("old", "whole", "text", "told"),
    [
        ("Tom", True, "X's hat. Tomorrow 叫X来", "Left as it was inside: Tomorrow"),
        ("Tom", False, "X's hat. Xorrow 叫X来", "Also changed inside: Tomorrow"),
        ("morrow", True, "Tom's hat. Tomorrow 叫Tom来", "only in Tomorrow"),
    ],
)
def test_a_word_inside_a_longer_one_is_named(play, workspace, old, whole, text, told):
    (workspace / "a.txt").write_text("Tom's hat. Tomorrow 叫Tom来")
    run = play(call("edit_file", file=".", old=old, new="X", all=True, whole_words=whole), done())
    assert ((workspace / "a.txt").read_text(), told in run.results[0]) == (text, True)


@pytest.mark.parametrize(("old", "longer"), [("राम", "रामायण"), ("Ann Lee", "Ann Leeds")])
def test_a_vowel_sign_or_a_second_word_does_not_hide_a_longer_one(play, workspace, old, longer):
    (workspace / "a.txt").write_text(f"{old} {longer}")
    run = play(call("edit_file", file=".", old=old, new="X", all=True, whole_words=True), done())
    assert ((workspace / "a.txt").read_text(), longer in run.results[0]) == (f"X {longer}", True)


def test_no_part_of_a_key_is_named_as_a_longer_word(play, workspace, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "k9-Zq81xTomw7Lp3Rv5-u2Hd")
    (workspace / "a.txt").write_text(f"Tom\n{key}\n")
    run = play(call("edit_file", file=".", old="Tom", new="X", all=True, whole_words=True), done())
    assert "Zq81x" not in run.results[0]
