"""`query_table` and `edit_table`, through the real engine and its worker."""

import pytest

from autoagent import Agent
from tests.scripted import call, done

TABLE = "name,zip,amount\nAnn,00501,1200.25\nBob,10115,317.50\n"
UPDATE = "UPDATE t SET amount = 1 WHERE name = 'bob'"


@pytest.fixture(autouse=True)
def _table(workspace):
    (workspace / "t.csv").write_text(TABLE)


def test_a_computed_figure_is_traced_and_its_table_is_private(play, workspace):
    query = call("query_table", sql="SELECT sum(amount) AS total FROM t", into="sum.csv")
    run = play(query, done("The total is 1,517.75."))
    assert (workspace / "sum.csv").read_text() == "total\n1517.75\n"
    assert {claim["status"] for claim in run.result["claims"]} == {"computed"}
    assert not run.result["doubts"]
    assert run.events("call_finished")[0]["private"] == "t.csv"


def test_the_model_hears_of_a_doubtful_total_that_its_code_summed(play, workspace):
    (workspace / "t.csv").write_text("name,n\na,100\nb,250\nc,70\nJami,420\nd,5\n")
    code = call("execute_python_code", code="print(sum(r['n'] for r in query_table('FROM t')))")
    run = play(code, call("execute_python_code", code="print(1)"), done())
    assert 'perhaps a total: row 5 "Jami 420"' in run.results[0]
    assert "Jami" not in run.results[1]


def test_no_file_is_lost_to_a_statement(play, workspace):
    (workspace / "old.csv").write_text("a\n1\n")
    run = play(
        call("edit_table", sql=UPDATE),
        call("query_table", sql="SELECT 1"),
        call("query_table", sql="FROM t", into="old.csv"),
        call("query_table", sql="FROM old LIMIT 0", into="old.csv"),
        call("execute_python_code", code="query_table('FROM t', into='old.csv')"),
        call("query_table", sql="FROM t", into="./new.xlsx"),
        call("query_table", sql="FROM t LIMIT 1", into="new.xlsx"),
        done(),
        flags=["--protect", "t.csv"],
    )
    assert "--protect" in run.results[0]
    assert "you have not read it" in run.results[2]
    assert "would lose 1 row" in run.results[3]
    assert "you have not read it" in run.results[4]
    assert run.results[6].startswith("Saved 1 row")
    assert [(workspace / name).read_text() for name in ("t.csv", "old.csv")] == [TABLE, "a\n1\n"]


def test_a_run_that_may_not_write_can_query_but_not_save(play, workspace):
    query = {"sql": "SELECT zip FROM t"}
    replies = call("query_table", **query), call("query_table", **query, into="a.csv"), done()
    run = play(*replies, flags=["--deny", "write"])
    assert run.results[0].startswith("zip\n00501\n10115\n")
    assert "refused" in run.results[1]
    assert not (workspace / "a.csv").exists()


def test_an_edit_is_previewed_and_waits_for_a_second_look_at_a_changed_file(server, workspace):
    asked = []

    def approve(approval):
        asked.append(approval)
        if len(asked) == 1:
            (workspace / "t.csv").write_text(TABLE + "Cy,007,3.00\n")
        return True

    edit = call("edit_table", sql=UPDATE)
    server.script(call("query_table", sql="FROM t"), edit, edit, done())
    options = {"base_url": server.url, "model": "test-model", "allow": ["read"]}
    Agent(goals=["Do it."], workspace=workspace, approve=approve, **options).run()
    assert [a.diff.splitlines()[2:] for a in asked] == [
        ["-3: Bob,10115,317.50", "+3: Bob,10115,1.00"]
    ] * 2
    assert (workspace / "t.csv").read_text() == TABLE.replace("317.50", "1.00") + "Cy,007,3.00\n"


def test_an_endless_query_is_stopped(play, monkeypatch):
    monkeypatch.setattr("autoagent.documents.limits.MAX_SECONDS", 0.3)
    sql = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"
    run = play(call("query_table", sql=sql), done())
    assert "The query is over the limit of 0.3 seconds" in run.results[0]


@pytest.mark.parametrize("name", ["t", "t__all"])
def test_a_typed_total_is_left_and_the_statement_that_corrects_it_is_given(play, workspace, name):
    path, rows = workspace / "t.csv", "what,cost\nTea,£1.50\nJam,£2.00\n"
    path.write_text(rows + "Total,£3.50")
    told = play(call("edit_table", sql=f"INSERT INTO {name} VALUES ('Pie', 4)"), done()).results[0]
    assert path.read_text() == rows + "Pie,£4.00\nTotal,£3.50"
    play(call("edit_table", sql=told[told.index("UPDATE") : -2]), done())
    assert path.read_text() == rows + "Pie,£4.00\nTotal,£7.50"
