"""What a small model is told about a table, and what may replace one."""

import pytest

from tests.profiles.moves import DONE, offered, save, script

TABLE = "name,n\nAda,1\nBo,2\n"
WRAPPED = 'Town,"People\n1998","People\n2008"\n' + "".join(f"T{n},1,2\n" for n in range(400))


def column(heading):
    return script(f"import csv\nprint(next(csv.DictReader(open('t.csv')))[{heading!r}])")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("a;b\nx;1,50\n", 't.csv (sep=";", decimal=","):'),
        ("a\tb\nx\t1,500\n", 't.csv (sep="\\t"):'),
        ("a, b\n1, 5\n", 't.csv (columns ["a", " b"]):'),
        (WRAPPED, 't.csv (columns ["Town", "People\\n1998", "People\\n2008"]) has'),
        ("a,b c\n1,5\n", "t.csv:"),
        ("a\nx\n", "t.csv:"),
    ],
    ids=range(6),
)
def test_a_table_says_what_code_would_not_expect_of_it(small, server, text, note):
    small({"t.csv": text}, DONE)
    assert note in server.requests[0].last


def test_wrapped_headings_do_not_crowd_out_the_first_rows(small, server):
    small({"t.csv": WRAPPED}, DONE)
    assert "T3,1,2\n```" in server.requests[0].last


def test_an_unclosed_quote_does_not_show_the_whole_table(small, server):
    small({"t.csv": 'a,"b\n' + "x,1\n" * 900}, DONE)
    assert server.requests[0].last.partition("```")[2].count("x,1") == 15


@pytest.mark.parametrize(
    ("text", "asked", "told"),
    [
        (WRAPPED, "people 2008", r"is spelt 'People\n2008'"),
        ("Name, Price\nAda, 1\n", "price", "is spelt ' Price'"),
        ("name;n\nAda;1\n", "name", 'with delimiter=";" reads'),
    ],
    ids=range(3),
)
def test_a_column_that_was_not_found_is_spelt_out(small, server, text, asked, told):
    small({"t.csv": text}, column(asked), DONE)
    assert told in server.requests[1].last


@pytest.mark.parametrize(
    ("text", "row"),
    [("a,b\n1\n", "{'a': '1', 'b': None}"), ("a,b\n1,2,3\n", "{'a': '1', 'b': '2', None: ['3']}")],
    ids=["short", "long"],
)
def test_a_ragged_row_is_shown_as_code_reads_it(small, server, text, row):
    small({"t.csv": text}, column("weight"), DONE)
    assert row in server.requests[1].last


def test_no_column_is_suggested_where_none_is_near(small, server):
    small({"t.csv": TABLE}, column("weight"), DONE)
    assert "first row" in server.requests[1].last
    assert "is spelt" not in server.requests[1].last


@pytest.mark.parametrize(
    ("text", "sent"), [("name,n\n", 1), ("NAME\nADA\nBO\n", 1), ("nom,x\nEve,7\n", 2)]
)
def test_a_table_may_lose_its_rows_or_a_column_or_become_another(small, workspace, text, sent):
    small({"t.csv": TABLE}, *[save("t.csv", text)] * sent)
    assert (workspace / "t.csv").read_text() == text


def test_a_model_that_keeps_mistyping_a_table_is_sent_to_a_script(small, server):
    run = small({"t.csv": TABLE}, save("t.csv", "name,n\nA\n"), save("t.csv", "name,n\nB\n"), DONE)
    assert "with a script" in run.results[0]
    assert ["SAVE" in offered(request) for request in server.requests] == [True, True, False]
    assert "```python" in offered(server.requests[2])
