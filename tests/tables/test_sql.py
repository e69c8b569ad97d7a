"""Queries, saved rows and edits, on the real engine."""

import io
from datetime import date, datetime

import openpyxl
import pytest

from autoagent.core.errors import CommandError
from autoagent.tables.access import describe_tables

GERMAN = """Umsatz;;;;
Kunde;PLZ;Tag;Betrag (€);Rabatt
Müller ;00501;31.01.2024;1.234,50 €;5%
MÜLLER;10115;01.02.2024;12,00 €;n/a
Ott;20095;15.02.2024;-7,25 €;10%
Summe;;;1.239,25 €;
"""


def test_values_are_read_as_their_owner_reads_them(folder):
    cells = {
        "(1,200.50)": "-1200.5",
        "1.234,5 €": "1234.5",
        "7-": "-7",
        "−3 kg": "-3",
        "1\xa0234,5": "1234.5",
        "1.5E+03": "1500",
        "１２": "12",
        "00501": "00501",
        "31/1/24": "2024-01-31",
        "5 March 2024": "2024-03-05",
        "5 Sept 2024": "2024-09-05",
        "2024年1月2日": "2024-01-02",
        "2024-01-01T10:00:00+05:30": "2024-01-01 04:30:00",
        " New\xa0 York ": "New York",
        '"two\nlines"': '"two\nlines"',
    }
    folder.put(
        "t.csv", ";".join(f"h{n}" for n in range(len(cells))) + "\n" + ";".join(cells) + "\n"
    )
    assert folder.answer("FROM t").rows.partition("\n")[2] == ",".join(cells.values())


def test_other_dialects_and_spellings_are_understood(folder):
    folder.put("Umsatz 2024.csv", GERMAN)
    assert folder.rows(
        "SELECT TOP 1 SUM([Betrag (€)]) AS [Betrag (€)], "
        "MIN(`PLZ`), MAX(DATE_FORMAT(Tag, '%Y-%m')), "
        "MAX(TO_CHAR(tag, 'YYYY')), MAX(DATEDIFF(tag, '2024-01-01')), MAX(STRFTIME('%m', tag)), "
        "MAX(julianday(tag) - julianday('2024-01-30')), COUNT(DISTINCT kunde), 7 / 2, 1 / 0 "
        "FROM 'Umsatz 2024.csv' WHERE kunde = \"müller \" AND tag LIKE '2024%' AND betrag > '11.6';"
    ) == ["1246.5,00501,2024-02,2024,31,02,2,1,3.5,"]
    assert folder.rows("SELECT rowid FROM umsatz_2024 WHERE kunde <> trim(kunde)") == ["3"]


def test_keys_in_which_case_matters_are_kept_apart(folder):
    folder.put("t.csv", "key,n\naB3x,1\nAb3X,2\n")
    assert folder.rows("SELECT n FROM t WHERE key = 'aB3x'") == ["1"]


def test_an_ambiguous_column_is_shown_but_never_computed_with(folder):
    folder.put("t.csv", "d,n\n01/02/2024,1\n03/01/2024,2\n")
    for sql in [
        "FROM t ORDER BY 1",
        "SELECT max(x) FROM (SELECT d x FROM t)",
        "FROM t WHERE d = '2024-02-01'",
    ]:
        with pytest.raises(CommandError, match=r"day_first\(d\) or month_first\(d\)"):
            folder.rows(sql)
    rows = folder.rows("SELECT d, day_first(d) AS day FROM t ORDER BY day")
    assert rows == ["03/01/2024,2024-01-03", "01/02/2024,2024-02-01"]


def test_an_assumed_reading_is_named_and_can_be_overruled(folder):
    folder.put("t.csv", "n,d,born\n1.200 €,01/02/2024,25/03/55\n950 €,03/04/2024,14/07/85\n")
    about = folder.answer("FROM t").tables
    assert all(part in about for part in ("decimal_comma(n)", "month_first(d)", "1969 to 2068"))
    assert folder.rows("SELECT sum(decimal_comma(n)), min(month_first(d)) FROM t") == [
        "2150,2024-01-02"
    ]
    with pytest.raises(CommandError, match="month_first does not fit all of born"):
        folder.rows("SELECT month_first(born) FROM t")


def test_amounts_and_months_are_never_sorted_as_text(folder):
    rows = "9.50,05,$900K,38:30,Jan 2024,00501\n10.25,9,$1.2M,100:00,Feb 2024,10115\n"
    folder.put("t.csv", f"mobile_cost,a,b,c,d,zip\n{rows}")
    assert folder.rows("SELECT max(mobile_cost), max(zip), max(a::TEXT) FROM t") == [
        "10.25,10115,9"
    ]
    for sql in [
        "SELECT max(a) FROM t",
        "FROM t ORDER BY 3",
        "FROM t WHERE c > '4'",
        "FROM t ORDER BY d",
    ]:
        with pytest.raises(CommandError, match="9 comes after 10"):
            folder.rows(sql)


def test_totals_are_known_by_their_formulas_and_can_be_reached(folder):
    rows = [["item", "h"], ["a", 8], ["b", 7], ["Early", "=SUM(B2:B3)"], ["c", 9]]
    folder.put("book.xlsx", {"S": rows})
    folder.put("list.xlsx", {"S": [*rows[:3], ["Ergebnis", "=SUBTOTAL(109,Hours[h])"]]})
    assert folder.rows("SELECT count(*) FROM list") == ["2"]
    sums = "SELECT (SELECT sum(h) FROM book), sum(h) FROM book__all"
    assert folder.rows(sums) == ["24,39"]
    folder.put("t.csv", "to,n\nTotal,6\na,1\nb,2\nc,3\n")
    assert folder.rows("SELECT sum(n) FROM t") == ["6"]
    assert folder.edited("UPDATE t__all SET n = 7 WHERE rowid = 2").startswith(b"to,n\nTotal,7\na")


def test_a_sheet_gives_and_keeps_what_it_stores(folder):
    book = openpyxl.Workbook()
    for row in [["name", "zip"], ["inv 1", "10115"], ["[a](https://x.y) (currency)", "20095"]]:
        book.active.append(row)
    book.active["A2"].hyperlink = "docs/inv1.pdf"
    book.save(folder.root / "t.xlsx")
    folder.put("t.xlsx", folder.edited("UPDATE t SET name = name || '!', zip = zip + 1"))
    for data in (folder.root / "t.xlsx").read_bytes(), folder.saved("FROM t", ".xlsx"):
        assert list(openpyxl.load_workbook(io.BytesIO(data)).active.values)[1:] == [
            ("inv 1!", "10116"),
            ("[a](https://x.y) (currency)!", "20096"),
        ]


def test_tables_that_are_written_differently_are_saved_in_one_form(folder):
    folder.put("a.csv", "d;n;pay\n25/01/2024;1.234,50;€5\n")
    folder.put("b.csv", "d;n;pay\n01/26/2024;1,234.50;$5\n")
    saved = folder.saved("SELECT d, n FROM a UNION ALL SELECT d, n FROM b")
    assert saved == b"d,n\n2024-01-25,1234.5\n2024-01-26,1234.5\n"
    assert "pay mixes units" in folder.rows("SELECT sum(pay) FROM (FROM a UNION ALL FROM b)")[1]
    with pytest.raises(CommandError, match="mixes units"):
        folder.saved("FROM a UNION ALL FROM b", ".xlsx")


def test_an_edit_loses_nothing_that_it_could_not_read_or_did_not_mean(folder):
    text = "item;n;v;rel\na;about 5;1.234;1.1\nb;2;2.500;1.10\nc;3;1.000;2\n"
    folder.put("t.csv", text.replace(";rel", ";x").replace(";1.1", ";x"))
    edited = folder.edited("UPDATE t SET n = as_number(n) * 2, v = decimal_comma(v) + 0.5")
    assert edited.splitlines()[1:3] == [b"a;about 5;1.234,5;x", b"b;4;2.500,5;x0"]
    folder.put("t.csv", text)
    assert folder.edited("DELETE FROM t WHERE rel = '1.10'").count(b"\n") == 3
    folder.put("t.csv", "item,qty,n\na,1,100\nb,2,200\nSubtotal,,300\nVAT,,60\nTotal due,,360\n")
    assert b"c,1,5\nSubtotal" in folder.edited("INSERT INTO t VALUES ('c', 1, 5)")


def test_an_error_names_its_cure(folder):
    folder.put("sales.csv", GERMAN)
    for sql, cure in {
        "SELECT betrg FROM sales": 'Did you mean "betrag"(.|\n)*betrag number in €',
        "FROM sale": 'Did you mean "sales"',
        "SELECT * INTO x FROM sales": "into=",
        "DELETE FROM sales": "edit_table",
        "SELECT 1; SELECT 2": "one statement",
        "SELECT FROM WHERE (": "single quotes",
    }.items():
        with pytest.raises(CommandError, match=cure):
            folder.rows(sql)
    assert "It has 'Ott'" in folder.rows("SELECT 1 FROM sales WHERE kunde = 'Ot'")[0]


def test_a_statement_reaches_nothing_but_the_tables(folder, tmp_path):
    (tmp_path / "outside.csv").write_text("a\nprivate\n")
    folder.put(".env", "KEY=private\n")
    (folder.root / "link.csv").symlink_to(".env")
    for sql in [
        f"FROM '{tmp_path}/outside.csv'",
        f"FROM read_text('{tmp_path}/outside.csv')",
        f"FROM query('FROM ''{tmp_path}/outside.csv''')",
        "FROM link",
        f"COPY (SELECT 1) TO '{tmp_path}/made.csv'",
        "SET enable_external_access = true",
    ]:
        with pytest.raises(CommandError) as refusal:
            folder.rows(sql)
        assert "private" not in str(refusal.value)
    settings = ("enable_external_access", "autoload_known_extensions", "lock_configuration")
    asked = ", ".join(f"current_setting('{name}')" for name in settings)
    assert folder.rows(f"SELECT {asked}") == ["false,false,true"]


def test_sheets_are_tables_and_all_are_described(folder):
    orders = [["Orders"], ["item", "kg", "day"], ["ink", 1.234, date(2024, 1, 2)], ["pen", 2, None]]
    folder.put("book.xlsx", {"Read me": [["Hello"], ["there"]], "Orders": orders})
    folder.put("broken.csv", "")
    assert folder.rows("SELECT sum(kg) FROM book JOIN orders USING (kg)") == ["3.234"]
    text = describe_tables(folder.workspace)
    assert "book_orders (book.xlsx, sheet Orders, 2 rows): item text, kg number, day date" in text
    assert '"broken.csv" is empty' in text


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("x,7,2.125,01/02/2024", "3001,3002.125"),
        ("x,00501,1,01/02/2024", "3001,3001"),
        ("Total,,1500,", "3000,3000"),
        ("x,7", "3001,3000"),
    ],
)
def test_a_large_table_is_typed_by_rows_beyond_its_sample(folder, monkeypatch, row, expected):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    rows = "a,7,1,01/02/2024\n" * 1500
    rows = f"{rows}{row}\n{rows.replace('01/02', '13/02', 1)}"
    folder.put("t.csv", f"Title\nname,zip,n,d\n{rows}Total,,3000,\n")
    found = folder.rows("SELECT count(*), sum(n), month(min(d)), min(zip::TEXT) FROM t")
    assert found == [f"{expected},2,{'00501' if '00501' in row else 7}"]


def test_a_years_total_in_the_middle_of_a_large_table_is_set_aside(folder, monkeypatch):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    rows = "2024-01-02,2\n" * 1500
    folder.put("t.csv", f"day,n\n{rows}2024 Total,3000\n{rows}")
    assert folder.rows("SELECT sum(n) FROM t") == ["6000"]


def test_a_large_table_whose_first_accent_comes_late_is_not_garbled(folder, monkeypatch):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    rows = "Paris,1\n" * 9000
    folder.put("t.csv", f"city,n\n{rows}Köln und München,5\n{rows[:800]}".encode("cp1252"))
    assert folder.rows("SELECT sum(n) FROM t WHERE city LIKE 'köln%'") == ["5"]


def test_saved_rows_keep_their_cells_as_written(folder):
    folder.put("t.csv", GERMAN)
    kept = "".join(GERMAN.splitlines(True)[1:5]).encode()
    assert folder.saved("SELECT * FROM t") == kept
    assert folder.saved("FROM t UNION FROM t") == kept
    assert b";0,00;5%" in folder.saved("SELECT * REPLACE (betrag * 0 AS betrag) FROM t")
    saved = folder.saved("SELECT plz, betrag, betrag * 2 AS twice FROM t WHERE rabatt IS NULL")
    assert saved.decode() == "PLZ;Betrag (€);twice\n10115;12,00 €;24,00\n"


def test_text_stays_text_in_a_saved_file(folder):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "+49 30-123", "@ann", "- buy milk (two)", "007"]
    folder.put("t.csv", "=a;n\n" + "".join(f"{cell};5%\n" for cell in cells))
    lines = folder.saved("SELECT a FROM t").decode().splitlines()
    assert lines == ["'=a", *(f"'{cell}" for cell in cells[:4]), *cells[4:]]
    sheet = openpyxl.load_workbook(io.BytesIO(folder.saved("FROM t", ".xlsx"))).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(c, "s") for c in ["=a", *cells]]
    assert (sheet["B2"].value, sheet["B2"].number_format) == (0.05, "0%")


def test_an_edit_changes_only_its_cells_in_their_own_style(folder):
    def encoded(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    folder.put("t.csv", encoded(GERMAN))
    for sql, (old, new) in {
        "UPDATE t SET betrag = betrag * 2, tag = '2024-03-05', rabatt = 5 WHERE plz = '00501'": (
            "31.01.2024;1.234,50",
            "05.03.2024;2.469,00",
        ),
        "UPDATE t SET kunde = trim(kunde)": ("Müller ", "Müller"),
        "DELETE FROM t WHERE kunde = 'ott'": ("Ott;20095;15.02.2024;-7,25 €;10%\n", ""),
        "INSERT INTO t (kunde, plz, rabatt) VALUES ('=A1', '007', 2.5)": (
            "Summe",
            "'=A1;007;;;2,5%\nSumme",
        ),
    }.items():
        assert folder.edited(sql) == encoded(GERMAN.replace(old, new)), sql


def test_an_unclear_edit_changes_nothing(folder):
    folder.put("t.csv", "id,n\n1,5\n2,6\n")
    folder.put("new.csv", "id,n\n1,7\n1,8\n")
    for sql, cure in {
        "UPDATE t SET n = new.n FROM new WHERE new.id = t.id": "several rows",
        "DELETE FROM t WHERE id = 9": "No row matches",
        "INSERT INTO t VALUES (3)": "Name the columns",
        "DROP TABLE t": "UPDATE, INSERT or DELETE",
    }.items():
        with pytest.raises(CommandError, match=cure):
            folder.edited(sql)


def test_an_edit_of_a_sheet_keeps_its_formulas(folder):
    rows = [["item", "n", "day", "twice"], ["ink", 5, date(2024, 1, 2), "=B2*2"]]
    rows += [["pen", 6, date(2024, 1, 3), "=B3*2"], ["Total", "=SUM(B2:B3)"]]
    folder.put("t.xlsx", {"S": rows})
    with pytest.raises(CommandError, match="D2, D3 would lose a formula"):
        folder.edited("UPDATE t SET twice = 0")
    folder.put(
        "t.xlsx", folder.edited("INSERT INTO t (item, n, day) VALUES ('=x', 7, '2024-02-01')")
    )
    *_, added, total = openpyxl.load_workbook(folder.root / "t.xlsx").active.values
    assert added == ("=x", 7, datetime(2024, 2, 1), "=B4*2")
    assert total[:2] == ("Total", "=SUM(B2:B4)")


@pytest.mark.parametrize(
    ("row", "total", "told"),
    [
        ("North,Total,1500", 3000, "Set aside as a total: row 1502"),
        ("North,North total,1500", 3000, "Set aside as a total: row 1502"),
        ("Up,Total,1500", 4500, "'Total' count as data"),
        ("North,,1500", 4500, "perhaps a total: row 1502"),
        (
            "North,Total Recall,5",
            3005,
            "(t.csv):",
        ),  # Rows that were not counted were read at speed.
    ],
)
def test_a_total_amid_a_large_table_is_noticed_in_any_column(folder, monkeypatch, row, total, told):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    north, south = "North,ink,1\n" * 1500, "South,pen,1\n" * 1500
    folder.put("t.csv", f"region,item,n\n{north}{row}\n{south}")
    answer = folder.answer("SELECT sum(n) FROM t")
    assert answer.rows.splitlines()[1] == str(total)
    assert told in answer.tables


def test_a_numbered_total_amid_a_large_table_is_not_added(folder, monkeypatch):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    rows = [f"{n},ink,2,10\n" for n in range(1, 600)]
    rows[300] = "301,Total so far,,3000\n"
    folder.put("t.csv", "id,item,count,n\n" + "".join(rows))
    assert folder.rows("SELECT sum(n) FROM t") == ["5980"]


def test_a_sum_leaves_out_subtotals_that_only_later_rows_prove(folder):
    folder.put("t.csv", "a,b,n\nx,p,10\ny,q,25\nJami,,40\nz,p,7\nw,q,9\nJami,,16\n")
    assert folder.rows("SELECT sum(n), (SELECT count(*) FROM t__all) FROM t") == ["51,6"]


def test_a_doubtful_total_is_named_in_the_result_until_the_query_chooses(folder):
    folder.put("t.csv", "name,n\na,100\nb,250\nc,70\nJami,420\nd,5\n")
    total, warning = folder.rows("SELECT sum(n) FROM t")
    assert total == "845"
    assert 'row 5 "Jami 420". It is the sum of rows above it' in warning
    assert folder.rows("SELECT sum(n) FROM t WHERE rowid <> 5") == ["425"]


@pytest.mark.parametrize("rest", ["x,,3000\n" + "a,b,2\n" * 99, "Jami,b,3000\n"])
def test_a_large_tables_total_in_an_unknown_language_is_named(folder, monkeypatch, rest):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    folder.put("t.csv", "name,kind,n\n" + "a,b,1\na,b,3\na,b,3\na,b,1\n" * 375 + rest)
    assert "perhaps a total: row 1502" in folder.rows("SELECT sum(n) FROM t")[1]


def test_amounts_beyond_a_large_tables_sample_keep_their_value(folder, monkeypatch):
    monkeypatch.setattr("autoagent.documents.limits.LARGE_TABLE_BYTES", 1000)
    rows = "a;1,25 €;1\n" * 200
    odd = "b;-2,50 €;1,5\nc;0,125 €;-2\nd;1.000,00 €;3\ne;7 €;0\n"
    folder.put("t.csv", f"name;x;n\n{rows}{odd}{rows}")
    assert folder.rows("SELECT sum(x), sum(n) FROM t")[0] == "1504.625,402.5"


def test_dates_with_months_in_another_language_are_not_sorted_as_text(folder):
    folder.put("t.csv", "day,n\n5 mars 2024,1\n12 février 2024,2\n")
    with pytest.raises(CommandError, match="not in English"):
        folder.rows("SELECT max(day) FROM t")
