"""The rules by which a replay is distrusted. benchmarks/replays tries them on whole runs."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import duckdb
import pytest

from autoagent.core.records import FileState
from autoagent.jobs.answers import is_composed
from autoagent.jobs.baseline import Baseline
from autoagent.jobs.holds import Facts, holds_in
from autoagent.jobs.observation import Observation
from autoagent.jobs.reads import Reads
from autoagent.jobs.shapes import Shape, content_of, digest_of, shape_of
from autoagent.jobs.staleness import Comparison
from autoagent.jobs.table_changes import input_changes
from autoagent.workspace.inputs import FreshInputs
from tests.documents.making import saved, workbook

HEAD = "id,region,amount\n"
WEEK = HEAD + "11,North,120.5\n12,South,80\n13,North,40\n14,North,15\n"
NEXT = HEAD + "15,North,30\n16,South,90\n"
PRINTED = "Total: 255.5\nTop 5\nSales rose. Nothing stands out today.\nBest: North\nReport saved."


@pytest.fixture(autouse=True)
def _read_in_this_process(monkeypatch):
    monkeypatch.setattr("autoagent.documents.worker_main.is_serving", True)


def facts(goals="Sum the sales.", outputs=("out.md",)):
    inputs = {"in/1.csv": content_of("1.csv", WEEK.encode())}
    return Facts(goals, goals, inputs, "255.5", PRINTED, outputs, date(2027, 1, 31), True)


@pytest.mark.parametrize(
    ("code", "holds"),
    [
        ('print("Total: 255.5")', "inputs"),
        ("total = 255.5; print(total)", "inputs"),
        ("print(sum([120.5, 80, 40, 15]))", "inputs"),
        ('print("Nothing stands out today.")', "inputs"),
        ('print(f"Sales rose{x}")', "inputs"),
        ('print("Best: North")', "inputs"),
        ('best = "North"; print(best, by[best])', "inputs"),
        ("df = df.drop(3)", "inputs"),
        ("rows = rows[:2] + rows[3:]", "inputs"),
        ("print(total / 3)", "inputs"),
        ('set_cells("a.xlsx", {"C2": 0})', "inputs"),
        ('edit_table("DELETE FROM a WHERE rowid = 3")', "inputs"),
        ('execute_shell("echo Total: 255.5 > out.md")', "inputs"),
        ('ws["C6"] = "=SUM(C2:C5)"', "rows"),
        ("for i in range(4): pass", "rows"),
        ('x = region == "South"', "values"),
        ('for x in "North South".split(): pass', "values"),
        ('execute_shell("grep -c ,North, in/1.csv")', "values"),
        ('x = due < "2027-01-31"', "inputs day"),
        ("x = date(2027, 1, 24)", "inputs day"),
        ('print(f"Total: {total:.2f}", round(x, 2), x / 100, row[2])', ""),
        ('print("Top 5", df.nlargest(5, "amount"))', ""),
        ('if not odd: print("Nothing stands out today.")', ""),
        ('print("Report saved.")', ""),
        ("limit = 1000; big = [x for x in xs if x > limit]", ""),
        ('open("in/2027-01.csv", encoding="utf-8")', ""),
    ],
)
def test_what_the_model_typed_holds_only_while_its_ground_does(code, holds):
    found = {hold.on for hold in holds_in({"script.py": code}, facts())}
    assert found == set(holds.split())


@pytest.mark.parametrize(
    ("answer", "printed", "code", "composed"),
    [
        ("The total is 255.50.", "255.5", "", False),
        ("The total is 255.5, up 12%.", "255.5", "", True),
        ("South sold least.", "255.5", "", True),
        ("It is mostly tea.", WEEK, "", True),
        ("Nothing looks odd.", "mean 63.9", "describe()", True),
        ("Nothing looks odd.", "[]", "if x < 0", False),
    ],
)
def test_an_answer_found_by_reading_is_told_from_a_printed_one(answer, printed, code, composed):
    assert is_composed(answer, printed, code, facts("What is the total, and odd?", ())) is composed


def seen(files, wrote, *, unread=(), **more):
    data = {digest_of(text): text.encode() for text in (*files.values(), *wrote.values())}

    def states(texts):
        return {
            name: FileState(kind="file", mode=0, size=len(text), digest=digest_of(text))
            for name, text in texts.items()
        }

    opened = files.keys() - {"out.md", *unread}
    before, after = states(files), states(files | wrote)
    return Observation(before, after, opened, set(wrote), lambda _, s: data[s.digest], **more)


def reasons(files, result="Total: 375.5", code="csv.DictReader amount", **more):
    empty = Baseline(day=date.today(), script="", goals="")
    first = seen({"in/1.csv": WEEK}, {"out.md": "Total: 255.5"})
    last = Comparison(empty, first, code, {}, (), {}).next_baseline("script", "")
    files = {"in/1.csv": WEEK, "out.md": "Total: 255.5"} | files
    now = seen(files, {"out.md": result} if result is not None else {}, **more)
    left = {"out.md": [digest_of("Total: 255.5")]}
    now.data_of = lambda name, state, read=now.data_of: (
        b"Total: 255.5" if state.digest in left["out.md"] else read(name, state)
    )
    return " ".join(Comparison(last, now, code, {}, ["out.md"], left).reasons())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (NEXT.replace("amount", "net"), 'lacks the column "amount", and has "net"'),
        (NEXT.replace(",", ";"), "separated by semicolons"),
        (NEXT.replace("30", "n/a"), "had only numbers, and now has text"),
        (NEXT.replace("30", '"30,5"'), "numbers with a comma"),
        (NEXT.replace("0\n", "000\n"), "is around"),
        (NEXT.replace("h,", "h,-"), "changed their sign"),
        (NEXT + "Total,,120\n", "row of totals"),
        (NEXT + "17,North,Ltd,5\n", "more cells"),
        (HEAD, "is empty"),
        (WEEK, "would count twice"),
        (NEXT + "14,North,15\n", "repeats rows of in/1.csv"),
        (NEXT + "16,South,90\n", "rows that repeat"),
        (NEXT + "17,North,5\n18,All,125\n", "row of totals"),
        (NEXT + "17,North,\n", "empty cells"),
        (NEXT + "17,North,30000\n", "reaches about 30000"),
        (NEXT.replace("t\n", "t,fee\n").replace("h,30", "h,30,1").replace("90", "90,2"), '"fee"'),
    ],
)
def test_an_input_of_another_form_wakes_the_model(text, reason):
    assert reason in reasons({"in/2.csv": text})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"result": "Total: 255.5"}, "the same as last time"),
        ({"result": ""}, "is empty"),
        ({"result": "Total: nan"}, "NaN"),
        ({"result": "Total: 0.00"}, "no figure but 0"),
        ({"result": None}, "did not write out.md"),
        ({"unread": ["in/2.csv"]}, "did not read in/2.csv"),
        ({"swallowed": {"key": "KeyError: 'x'"}}, "passed over an error"),
    ],
)
def test_a_result_that_does_not_follow_a_new_input_wakes_the_model(changes, reason):
    assert reason in reasons({"in/2.csv": NEXT}, **changes)


PAID = "day,unit,sum\n02/11/2026,EUR,4\n03/11/2026,EUR,9\n05/11/2026,EUR,7\n09/11/2026,EUR,5\n"
TIGHT = "shift,minutes,note\n1,480,\n2,450,ill\n3,510,\n4,480,\n5,465,\n"
PAGE, LOG = '{"rows": [{"a": 1}], "more": false, "at": "10:00"}', "10:01 up\n" * 4


@pytest.mark.parametrize(
    ("name", "proven", "now", "code", "reason"),
    [
        ("a.csv", PAID, PAID + "13/11/2026,USD,6\n", "sum", "had one value throughout"),
        ("a.csv", PAID, PAID + "13/11/2026,EUR,60\n", "day", ""),
        ("a.csv", PAID, PAID + "11/13/2026,EUR,6\n", "day", "begin with the month"),
        ("a.csv", TIGHT, TIGHT + "6,8,\n", "", "falls to about 8"),
        ("a.csv", TIGHT, TIGHT + "6,4800,\n", "", "reaches about 5000"),
        ("a.csv", TIGHT, TIGHT + "6,240,late\n7,900,\n", "", ""),
        ("a.csv", TIGHT, TIGHT + "5,470,\n", "", "values that repeat"),
        ("a.csv", TIGHT, TIGHT + "6,-470,\n", "", "negative numbers"),
        ("a.csv", TIGHT, TIGHT + "6,-470,\n", "if x < 0", ""),
        ("a.csv", "a,b\nx,yes\ny,no\n", "a,b\nx,yes\ny,true\n", "", "its yes and no"),
        ("a.csv", "a,b\nx,1\n", "a,b,void\nx,1,no\n", "", 'a new column, "void"'),
        ("a.xml", "<a><b>1</b></a>", "<a><b>1</b><c>2</c></a>", "", "a tag"),
        ("a.csv", PAID, PAID + ",EUR,6\n", "sum", ""),
        ("a.csv", "a,b\nx,1\ny,2\n", 'a,b\n"x, y",1\n', "awk -F,", "cells with a comma"),
        ("a.csv", "a,b\nx,1\ny,2\n", 'a,b\n"x, y",1\n', "csv.reader", ""),
        ("a.csv", "May 2026,,\n" + PAID, "June 2026,,\n" + PAID, "", ""),
        ("a.csv", "May 2026,,\n" + PAID, "June 2026 in thousands,,\n" + PAID, "", "a title"),
        ("a.json", PAGE, PAGE.replace("false", "true"), "", "a next page"),
        ("a.json", PAGE, PAGE.replace("10:", "11:"), "", ""),
        ("a.log", LOG, LOG + '{"at": "10:02"}\n', "", "lines of another form"),
        ("a.log", LOG, LOG + "9:02 down\n  at main\n", "", ""),
    ],
)
def test_an_input_must_stay_within_what_the_script_was_proven_on(name, proven, now, code, reason):
    was, shape = (shape_of(name, text.encode(), ()) for text in (proven, now))
    said = " ".join(input_changes(name, shape, [(name, was)], code))
    assert reason in said if reason else not said


def test_a_new_state_ends_a_filter_though_the_goal_names_its_word():
    (hold,) = holds_in({"script.py": 'x == "North"'}, facts("Sum North."))
    assert hold.on == "values"


def test_reordered_columns_matter_only_to_a_script_that_goes_by_place():
    files = {"in/2.csv": "id,amount,region\n15,30,North\n16,90,South\n"}
    assert reasons(files) == ""
    assert "another order" in reasons(files, code="csv.reader")


def test_an_input_may_go_only_if_another_takes_its_place():
    first = seen({"in/1.csv": WEEK, "in/2.csv": NEXT}, {})
    empty = Baseline(day=date.today(), script="", goals="")
    last = Comparison(empty, first, "", {}, (), {}).next_baseline("script", "")
    for files, is_gone in (({}, True), ({"in/3.csv": NEXT.replace("90", "70")}, False)):
        now = seen({"in/1.csv": WEEK} | files, {}, printed="5")
        assert ("is gone" in " ".join(Comparison(last, now, "", {}, (), {}).reasons())) is is_gone


def test_an_edit_of_an_output_is_not_written_over():
    files = {"in/2.csv": NEXT, "out.md": "Total: 255.5\nAsk Ann."}
    assert "would lose that edit" in reasons(files)
    assert reasons(files, "Total: 375.5\nAsk Ann.") == ""


def test_unrelated_files_and_an_unchanged_week_wake_nobody():
    others = {"in/readme.txt": "Hi", "staff.csv": "name,desk\nAnn,4\n"}
    assert reasons({"in/2.csv": NEXT, **others}, unread=others) == ""
    assert reasons({}, "Total: 255.5") == ""


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_reads_by_any_program_are_seen(tmp_path, monkeypatch, platform):
    for name in "abc":
        (tmp_path / name).write_text(name)
    with monkeypatch.context() as other:
        other.setattr("sys.platform", platform)
        reads = Reads(tmp_path, "abc")
    subprocess.run("cat a > b", shell=True, cwd=tmp_path, check=True)
    if (found := reads.end()) is None:
        pytest.skip("This disk keeps no access times.")
    assert found == {"a"}


def test_fresh_inputs_keep_a_copy_that_was_edited(tmp_path, workspace):
    (source := tmp_path / "a.csv").write_text("1")
    (first := FreshInputs(workspace, tmp_path / "aside")).take([str(source)], {})
    (workspace / "a.csv").write_text("edited")
    source.write_text("2")
    (second := FreshInputs(workspace, tmp_path / "aside")).take([str(source)], first.digests)
    assert second.settle(first.digests) == ["a.csv"]
    assert [(p / "a.csv").read_text() for p in (workspace, tmp_path / "aside")] == ["2", "edited"]


@pytest.fixture
def changes_when_large(monkeypatch):
    monkeypatch.setattr("autoagent.jobs.shapes.MAX_BYTES", 500)
    monkeypatch.setattr("autoagent.jobs.sampling.END_ROWS", 20)
    monkeypatch.setattr("autoagent.documents.comparing.findings.MAX_CELLS", 20)

    def said(name, *versions):
        was, shape = (shape_of(name, data, ()) for data in versions)
        return " ".join(input_changes(name, shape, [(name, was)], "read_csv amount"))

    return said


@pytest.mark.parametrize(
    ("row", "reason"),
    [("id,region,net", "now has text"), ("700,North,-5", "negative"), ("700,North,6", "")],
)
def test_the_middle_of_a_large_table_is_looked_at(changes_when_large, row, reason):
    rows = [f"{n},North,{n % 7 + 1}\n" for n in range(1000)]
    proven, rows[700] = HEAD + "".join(rows), f"{row}\n"
    said = changes_when_large("a.csv", proven.encode(), (HEAD + "".join(rows)).encode())
    assert reason in said if reason else not said


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_all_rows_of_a_large_table_are_counted(changes_when_large, name):
    def table(length):
        head, row = (HEAD, "%d,North,5\n") if name == "a.csv" else ("", '{"id": %d}\n')
        return (head + "".join(row % n for n in range(length))).encode()

    assert "exactly 1,000 rows" in changes_when_large(name, table(1100), table(1000))
    assert "from 1,100 rows to 90" in changes_when_large(name, table(1100), table(90))


def test_a_renamed_column_is_noticed_in_large_json_and_in_any_sheet(changes_when_large):
    def book(name):
        made = workbook(["id", "n"], *([n, 5] for n in range(50)))
        sheet = made.create_sheet("Last")
        for row in (["region", name], ["North", 5], ["South", 7]):
            sheet.append(row)
        return saved(made.save)

    def records(name):
        return json.dumps([{"id": n, name: 5} for n in range(200)]).encode()

    for name, make in (("a.xlsx", book), ("a.json", records)):
        assert 'lacks the column "amount"' in changes_when_large(name, make("amount"), make("net"))
        assert not changes_when_large(name, make("amount"), make("amount"))


def test_a_changed_input_that_cannot_be_looked_into_does_not_pass_silently():
    assert "in/2.xlsx cannot be read" in reasons({"in/2.xlsx": "PK, and no workbook"})
    empty = Baseline(day=date.today(), script="", goals="")
    now = seen({"a.sqlite": "SQLite", "b.csv": WEEK}, {})
    assert Comparison(empty, now, "", {}, (), {}).unchecked == ["a.sqlite"]
    assert "in/2.parquet cannot be read" in reasons({"in/2.parquet": "PAR1"})


def changes_between(name, old, new):
    was, now = (shape_of(name, data, ()) for data in (old, new))
    assert was.tables
    return " ".join(input_changes(name, now, [(name, was)], "read_excel amount"))


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("n + 12 AS amount", ""),
        ("n + 10 AS net", 'lacks the column "amount"'),
        ("n * 100 + 1000 AS amount", "is around 1000"),
        ("(n + 10)::TEXT AS amount", "has changed"),
    ],
)
def test_a_parquet_input_is_checked_as_a_csv_file_is(tmp_path, column, change):
    def made(column):
        duckdb.execute(f"COPY (SELECT {column} FROM range(6) r(n)) TO '{tmp_path}/a.parquet'")
        return (tmp_path / "a.parquet").read_bytes()

    found = changes_between("a.parquet", made("n + 10 AS amount"), made(column))
    assert change in found if change else not found


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_an_old_or_open_workbook_is_checked_as_a_csv_file_is(kind):
    folder = Path(__file__).parents[1] / "documents/saved"
    old, new = ((folder / f"{name}.{kind}").read_bytes() for name in ("week", "week_in_cents"))
    assert not changes_between(f"a.{kind}", old, old)
    assert f'"amount" of a.{kind} is around 4000, not 40' in changes_between(f"a.{kind}", old, new)


def test_a_text_that_is_named_as_a_workbook_is_checked_as_a_text():
    old, new = (WEEK.replace("amount", name).encode() for name in ("amount", "net"))
    assert 'lacks the column "amount"' in changes_between("a.xls", old, new)


def test_a_baseline_without_an_inputs_columns_does_not_hold_it_to_anothers():
    known = [("a.xls", Shape("", is_cut=True)), ("b.csv", shape_of("b.csv", b"x,y\n1,2\n", ()))]
    assert not [*input_changes("a.xls", shape_of("a.xls", WEEK.encode(), ()), known, "")]
