"""Headers, totals and types, found without the engine."""

import pytest

from autoagent.documents.limits import UnreadableError
from autoagent.tables.catalog import files_for, names_of
from autoagent.tables.table import tables_in


@pytest.fixture
def read(tmp_path):
    def tables(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        with (tmp_path / name).open("rb") as file:
            return tables_in(file, name, "t", None, tmp_path, by_rows=False)

    return tables


def shape(table):
    return " ".join(c.name for c in table.columns), " ".join(r.at(0) for r in table.sample)


BODY = "a,x,10\nb,y,20\nc,x,90\n"


def test_only_the_data_of_an_untidy_table_are_rows(read):
    top = "name,kind,n\n"
    for text in [
        f"Report\n\n{top}{BODY}",
        f"Report,,\nMade:,2024-01-31,\n,,\n{top}{BODY}",
        f"Account,12345\nPeriod,Q1\n\n{top}{BODY}",
        f"# Exported: today, at noon\nsep=,\n{top}{BODY}".replace("sep=,\n", ""),
        f"sep=;\n{top}{BODY}".replace(",", ";"),
        f"```csv\n{top}{BODY}```\n",
        f"Who,,How much\n{top}{BODY}",
        f"{top},,kg\n{BODY}",
        f"{top}{BODY}Total,,120\n",
        f"{top}Total,all,120\n{BODY}",
        f"{top}{BODY}Total (all kinds),x,120.4\n",
        f"{top}{BODY}Total,3,\n",
        f"Account,DE12\nPeriod,2024-01-01,2024-01-31\nBalance,5,EUR\n\n{top}{BODY}",
        f"{top}{BODY}TOTAL:,,999\n",
        f"{top}{BODY},Total,120\n",
        f"{top}{BODY},,120\n",
        f"{top}{BODY}Yhteensä,,120\n",
        f"{top}{BODY}\nTotal,,120\nAverage,,40\n\nPrices are net\nSource: us\n",
        f"{top}a,x,10\nb,y,20\nSubtotal,,30\nc,x,90\nNorth total,,90\nGrand total,,120\n",
        f"{top}a,x,10\n{top}b,y,20\n,,\n\nc,x,90",
        f"{top}{BODY}".replace("\n", ",\r"),
        f"{top}{BODY}".encode("utf-16"),
    ]:
        [table] = read(text)
        assert shape(table) == ("name kind n", "a b c"), text


def test_data_that_look_like_a_total_or_a_note_stay(read):
    for text, rows in {
        "firm,n\nBP,50\nShell,70\nTotal,40\n": "BP Shell Total",
        "firm,land,n\nBP,UK,50\nTotal,FR,70\nEni,IT,9\n": "BP Total Eni",
        "film,n\nUp,5\nTotal Recall,5\nMean Girls,3\n": "Up Total Recall Mean Girls",
        f"name,kind,n\n{BODY}d,,\n": "a b c d",
        f"name,kind,n\n{BODY}d,x,120\n": "a b c d",
        "name,kind,n\na,x,1\nb,y,2\nc,x,3\nd,,6\n": "a b c d",
        "name,kind,n\na,x,1\nb,y,2\n\nc,x,n/a\nd,x,3\n": "a b c d",
        "name,kind,n\na,x,1\nb,y,2\nc,x,4\n\nd,x,ask\ne,x,3\nf,x,3\n": "a b c d e f",
        "tag,n\n#one,1\n#two,2\n": "#one #two",
        "name,city,note\na,,\nb,Rome,hi\nc,,\nd,,\n": "a b c d",
    }.items():
        [table] = read(text)
        assert shape(table)[1] == rows, text


def test_a_row_that_only_may_be_a_total_is_data_and_is_named(read):
    for text, named in {
        "firm,n\nShell,500\nTotal,450\nEsso,300\n": "firm is 'Total'",
        "rating,n\nBest,12\nGood,30\nAverage,42\nPoor,9\n": "rating is 'Average'",
        "day,to,kind,n\n2024-01-01,a,x,5\n2024-01-02,b,x,6\n2024-01-03,Total,,45\n": "'Total'",
        f"name,kind,n\n{BODY}TV,,120\nd,x,1\n": 'row 5 "TV 120"',
        f"name,kind,n\n{BODY}North total,,99\nd,x,1\n": 'row 5 "North total 99"',
    }.items():
        [table] = read(text)
        assert table.count == text.count("\n") - 1, text
        assert named in next(table.notes()), text


def test_a_last_row_that_is_the_sum_of_the_others_is_named(read):
    [table] = read(f"name,kind,n\n{BODY}Kaikki,x,120\n")
    assert "WHERE rowid <> 5" in next(table.notes())


def test_headers_of_every_shape_give_plain_names(read):
    for text, expected in {
        "Unit Price (€),Order,order,%\n1,2,3,4\n": ("unit_price order order_2 pct", "1"),
        "land,2023,2024\na,5,6\nb,7,8\n": ("land _2023 _2024", "a b"),
        "land,2023,2024\na,2010,6\nb,7,8\n": ("land _2023 _2024", "a b"),
        "name,,city\nann,Lee,Rome\nbob,Ray,Oslo\n": ("name column_2 city", "ann bob"),
        ",x,y\n0,5,6\n1,7,8\n": ("column_1 x y", "0 1"),
        "land,2023,,2024,\n,H1,H2,H1,H2\na,1,2,3,4\nb,1,2,3,4\n": (
            "land _2023_h1 _2023_h2 _2024_h1 _2024_h2",
            "a b",
        ),
        "a,1990\nb,1985\n": ("column_1 column_2", "a b"),
        "a@b.org\nc@d.org\n": ("column_1", "a@b.org c@d.org"),
        "price\n1,5\n2,25\n": ("price", "1,5 2,25"),
        "name,city\nann,Rome\n": ("name city", "ann"),
        "name,city\n": ("name city", ""),
        "Staff\n\nname,city\nann,Rome\nbob,Oslo\n": ("name city", "ann bob"),
        "name,n,remark\na,1,\nb,2,\nc,3,\n": ("name n remark", "a b c"),
    }.items():
        assert shape(read(text)[0]) == expected, text


def test_a_table_below_another_is_its_own(read):
    first, second = read(f"name,kind,n\n{BODY}\nCosts\nitem,cost,day\nink,5,2024-01-31\n")
    assert shape(first) == ("name kind n", "a b c")
    assert (second.name, shape(second)) == ("t_2", ("item cost day", "ink"))
    assert "another table, t_2: item, cost, day" in next(first.notes())


def test_a_column_is_typed_by_all_its_cells(read):
    for cells, label in {
        "1|-2|n/a": "number",
        "1.234,5 €|(7 €)": "number in €",
        "$1,200.50|-$3|$ -": "number in $",
        "12,5 %|3 %": "number in %",
        "1,23,456.5|7": "number",
        "501|00501": "text",
        "+4930123|+4930124": "text",
        "+49301|+49302": "text",
        "1234567890123456789|1": "text",
        "12E3|13E4": "text",
        "1.2.10|1.3.11": "text",
        "31/01/2024|01/02/2024": "date",
        "Jan 5, 2024|2024-01-06|7-Jan-24": "date",
        "1/31/2024 5:30 PM|2/1/2024 9:00 AM": "timestamp",
        "9:30|10:15": "time",
        "TRUE|false": "boolean",
    }.items():
        [column] = read("x;y\n" + "".join(f"{c};a\n" for c in cells.split("|")))[0].columns[:1]
        assert (column.label, column.choices) == (label, {}), cells


def test_what_the_cells_leave_open_is_named_and_not_guessed(read):
    for cells, cure in {
        "01/02/2024|03/04/2024": "day_first(x) or month_first(x)",
        "24-01-15|24-02-20": "day_first(x) or year_first(x)",
        "13/02/2024|02/13/2024": "mixes two ways",
        "1.234|850": "decimal_point(x) or decimal_comma(x)",
        "1,5|2.5|3": "mixes two ways",
        "1|2|about 3": "as_number(x)",
        "2024-01-31|2024-02-01|2024-02-31": "as_date(x)",
        "$5|€6": "mixes units",
        "5%|0.05": "mixes units",
    }.items():
        [column] = read("x;y\n" + "".join(f"{c};a\n" for c in cells.split("|")))[0].columns[:1]
        assert column.reading is None, cells
        assert cure in column.notes[0], cells


def test_a_column_that_leaves_no_doubt_settles_its_neighbours(read):
    a, _, c, _ = read("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n")[0].columns
    assert (a.reading.point, c.reading.order) == (",", "day_first")


def test_a_broken_file_is_refused_with_its_row(read):
    for text, cause in {
        'a,b\n1,"open\n2,x\n': "quote in row 2",
        "a,b\nx,1\ny,2\nSmith, Jo,3\nz,4\n": "3 cells in row 4",
        "\n\n": "is empty",
        "<html><table>": "HTML",
    }.items():
        with pytest.raises(UnreadableError, match=cause):
            read(text)


def test_a_table_is_found_by_any_fair_name():
    paths = ["Sales 2024.csv", "a/list.csv", "b/list.csv", "book.xlsx", "book.txt"]
    names = names_of(paths)
    assert list(names.values()) == ["sales_2024", "a_list", "b_list", "book", "book_txt"]
    for name, expected in {
        "Sales2024": paths[:1],
        "sales_2024_csv": paths[:1],
        "list": paths[1:3],
        "b/list.csv": paths[2:3],
        "book_sheet1": paths[3:4],
        "sale": [],
    }.items():
        assert files_for(name, names) == expected, name


def test_a_total_at_the_foot_is_set_aside_though_it_is_out_of_date(read):
    narrow = "name,n\na,10\nb,20\nc,90\n"
    for text in [
        f"{narrow}Total,200\n",
        f"{narrow}Total,30\n",
        f"{narrow}Grand total,7\n",
        f"{narrow}Total (net),110\n",
        f"{narrow}Total général,30\n",
        f"{narrow}Yhteensä,30\n",
        "name,kind,unit,n\na,x,kg,10\nb,y,kg,20\nc,x,kg,90\nTotal,,kg,200\n",
    ]:
        [table] = read(text)
        assert shape(table)[1] == "a b c", text
        assert "Set aside as a total: row 5" in next(table.notes()), text


def test_a_row_that_may_be_a_stale_total_is_named(read):
    [table] = read("name,n\na,10\nb,20\nc,90\nTotal for May,30\n")
    assert [row.number for row in table.suspects] == [5]


def test_a_last_customer_called_total_stays(read):
    for text in [
        "firm,land,n\nBP,UK,50\nEni,IT,70\nTotal,FR,110\n",
        "firm,day,n\nBP,2024-01-01,50\nEni,2024-01-02,70\nTotal,2024-01-03,900\n",
        "firm,n\nShell,40\nBP,52\nEsso,47\nTotal,61\n",
        "id,firm,n\n1,BP,50\n2,Eni,70\n3,Total,120\n",
        "firm,n\nBP,50\nEni,70\nTotal,20\nEsso,30\nTotal,90\n",
    ]:
        [table] = read(text)
        assert table.count == text.count("\n") - 1, text


NORTH, SOUTH = "North,a,100\nNorth,b,250\nNorth,c,70\n", "South,d,300\nSouth,e,45\nSouth,f,80\n"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Subtotal,,7", "Subtotal,,9"),
        ("North total,,7", "Total South,,9"),
        ("North,North subtotal,7", "South,South total,9"),
        ("Total,,390", "Total,,425\nGrand total,,815"),
        ("Tussentotaal,,420", "Tussentotaal,,425\nAlles,,845"),
        ("North Ergebnis,,400", "South Ergebnis,,425"),
        (",,420", ",,999"),
    ],
)
def test_stale_subtotals_and_those_in_any_language_are_set_aside(read, first, second):
    [table] = read(f"region,item,n\n{NORTH}{first}\n{SOUTH}{second}\n")
    assert [row.at(1) for row in table.sample] == [*"abcdef"]
    assert (table.count, table.last, table.suspects) == (6, 8, [])


@pytest.mark.parametrize(
    ("rows", "numbers", "cause"),
    [
        ("a,100|b,250|c,70|Jami,420|d,5", [5], "is the sum of rows above"),
        ("a,1|b,2|c,4|Jami,9|d,5|e,1|Jami,6|f,2|g,2|Jami,4", [5, 8, 11], "has the label of rows"),
        ("a,100|b,250|West total,7|c,5", [4], "is not the sum"),
        ("a,x,100|b,y,250|c,x,70|Jami,,450", [5], "lacks what other rows have"),
        ("Crest,9|Colgate,5|Colgate Total,7|Oral-B,3", [4], "is not the sum"),
        ("a,100|b,250|c,350|d,5", [], ""),
        ("a,0|b,100|c,200|d,300|e,400", [], ""),
        ("Up,50|Jaws,70|Total Recall,60|Big,5", [], ""),
        ("a,x,10|b,x,20|c,,31|d,x,5|e,,2|f,x,9|g,,1|h,x,4|i,x,4|j,x,3", [], ""),
    ],
)
def test_a_row_with_one_sign_of_a_total_stays_and_its_cause_is_given(read, rows, numbers, cause):
    lines = rows.split("|")
    [table] = read("\n".join(["name,kind,n" if ",x," in rows else "name,n", *lines]))
    assert (table.count, [row.number for row in table.suspects]) == (len(lines), numbers)
    assert cause in "".join(table.warnings())


def fates(read, text):
    """Of the rows marked with *: the numbers of those, of the rows set aside and of the named."""
    lines = text.split("|")
    [table] = read("\n".join(line.lstrip("*") for line in lines))
    marked = [number for number, line in enumerate(lines, 1) if line[0] == "*"]
    return marked, [row.number for _, row in table.aside], [row.number for row in table.suspects]


@pytest.mark.parametrize(
    "text",
    [
        "brand,item,n|Fage,Fage Kids,410|Fage,Fage Total,380|Fage,Split,95|Arla,Skyr,220",
        "brand,item,n|Fage,Fage Kids,41|Fage,Fage Total,80|Arla,Skyr,220|Arla,Milk,9",
        "who,kind,n|Al,x,120|Bo,y,80|Al,x,95|Al,,900|Cy,y,60|Bo,x,75|*,,1330",
        "day,n|2024-01-03,120|2024-01-09,80|2024-02-01,95|,900|2024-03-02,60|2024-03-05,75|*,1330",
        "who,town,n|Al,x,50|Bo,y,50|Anon,,100|Cy,x,20|Di,y,25|Ed,x,10|Anon,,500|Flo,x,30|Gus,y,15",
        "part,maker,qty,cost|Bolt,x,50,12.50|Nut,x,25,4.10|Pin,y,25,3.00|Screw,,100,9.90",
        "order,who,n|1,Al,100|2,Bo,150|3,,250|4,Cy,90|5,Di,30|6,Ed,55|7,,700|8,Fi,20|9,Gu,25",
        "a,b,n|W,c,70|*Yekun,,70|N,a,100|N,b,250|*Yekun,,350|E,q,40|*Yekun,,40|*Hamısı,,460",
        "a,b,n|x,a,500|x,b,-300|*Yekun,,200|y,a,400|y,b,-350|*Yekun,,50|z,a,9|Al,,70|*Yekun,,9",
        "n,b,a|10,p,N|25,q,N|*35,,Yekun.|40,r,W|*40,,Yekun|9,s,S|70,t,S|*79,,YEKUN:",
        "a,b,c,n|A,x,Al,100|A,x,Bo,120|*A,x Yekun,,220|A,y,Cy,90|A,y,Di,80|*A,y Yekun,,170"
        "|*A Yekun,,,390|B,z,Ed,70|B,z,Fi,60|*B,z Yekun,,130|*B Yekun,,,130",
    ],
)
def test_real_rows_with_gaps_stay_and_short_or_nested_subtotals_go(read, text):
    totals, aside, _ = fates(read, text)
    assert aside == totals


@pytest.mark.parametrize(
    "text",
    [
        "cost,n|*Travel,420|Flights,100|Hotels,250|Taxis,70|*Office,345|Rent,300|Paper,45",
        "land,n|*World,720|China,300|India,250|Peru,100|Japan,70",
    ],
)
def test_totals_above_their_rows_are_named(read, text):
    totals, aside, named = fates(read, text)
    assert (aside, named) == ([], totals)


def test_a_misspelt_subtotal_among_others_is_named(read):
    text = "a,b,n|N,p,100|N,q,25|*Yekn,,125|W,r,40|Yekun,,40|S,s,9|S,t,70|Yekun,,79"
    misspelt, aside, named = fates(read, text)
    assert (aside, named) == ([6, 9], misspelt)


def test_subtotals_past_a_large_tables_sample_are_set_aside_too(read, monkeypatch):
    monkeypatch.setattr("autoagent.documents.limits.MAX_CELLS", 45)
    totals, aside, _ = fates(read, "a,b,n" + "|x,p,10|x,q,25|y,,3|y,r,7|*Yekun,,45" * 9)
    assert aside == totals
