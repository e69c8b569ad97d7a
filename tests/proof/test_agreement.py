"""Without a check, a result counts once two attempts have come to it."""

from itertools import product

import pytest

from autoagent.core.records import Findings
from autoagent.proof.agreement import agree
from autoagent.proof.values import values_of
from benchmarks.careless.cases import write
from tests.profiles.moves import allows, offered, save, script, sql
from tests.safety.crashes import Crash, crashing
from tests.scripted import Raw, call, done

SMALL = ["--model", "tiny-1b"]
DELETE = call("delete_file", file="old.txt")
GIVE_UP = call("give_up", reason="A dead end.")


def attempts(*texts, name="a.txt"):
    return [
        reply for n, text in enumerate(texts) for reply in (write(name, text), done(f"No. {n}"))
    ]


def texts(workspace):
    return {path.name: path.read_text() for path in workspace.iterdir()}


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("a.json", '{"a": 47.0}', '{\n  "a": 47\n}\n'),
        ("a.py", "def f(x):\n    return x\n", "def f(y):\n    'Same.'\n    return y  # so\n"),
    ],
)
def test_two_that_differ_only_in_layout_agree(play, server, workspace, name, one, other):
    run = play(*attempts(one, other, name=name), flags=[*SMALL, "--attempts", 2])
    assert (run.code, run.result["doubts"], texts(workspace)) == (0, [], {name: one})
    assert [request["temperature"] for request in server.requests] == [0, 0, 0.7, 0.7]
    assert server.requests[2].text == server.requests[0].text


@pytest.mark.parametrize(
    ("name", "one", "same", "other"),
    [
        ("a.txt", "1\n23", "1.0 \r\n23\r\n", "12\n3"),
        ("a.txt", "a b", "a  b\n", "ab"),
        ("a.csv", '"a,b",c\n1.50,007', '"a,b","c"\r\n1.5, 007\r\n', 'a,"b,c"\n1.50,007'),
        ("a.csv", "id,version\n1,3.10", "id,version\n1.0,3.10", "id,version\n1,3.1"),
        (".python-version", "3.10", "3.10\n", "3.1"),
        ("version.txt", "3.10", "3.10\n", "3.1"),
        ("a.json", '{"a": 1, "b": "x y"}', '{"b":"x y","a":1.0}', '{"a": "1", "b": "x y"}'),
        ("a.yaml", "a:\n  b: 1", "a: {b: 1}", "a:\nb: 1"),
        ("a.yml", "python: 3.10", "{python: 3.10}", "python: 3.1"),
        ("a.csv", "a;b\n12.500;0.250", "a;b\n12.500;0.25", "a;b\n12.5;0.25"),
        ("a.md", "Section 2.10", "Section  2.10", "Section 2.1"),
        ("a.toml", "a = 1", "a=1 # so", "a = true"),
        ("a.sh", "echo 'a b'", "echo 'a b'\n", "echo a b"),
    ],
)
def test_files_agree_only_in_their_values(name, one, same, other):
    first, second, third = (values_of(name, text.encode()) for text in (one, same, other))
    assert first == second != third


def test_a_new_tables_computed_column_may_have_any_name():
    texts = (b"name,total\nBo,2", b"Name,sum_of_hours\nBo,2", b"who,total\nBo,2")
    for is_new in (True, False):
        first, second, third = (values_of("a.csv", text, is_new=is_new) for text in texts)
        assert (first == second, first == third) == (is_new, False)


@pytest.mark.parametrize(("end", "code"), [("", 0), (" ORDER BY n", 5)])
def test_the_order_of_new_rows_counts_only_if_an_attempt_sorts_them(play, workspace, end, code):
    (workspace / "a.csv").write_text("n\n2\n")
    (workspace / "b.csv").write_text("n\n1\n")
    one, other = "FROM a UNION ALL FROM b", f"FROM b UNION ALL FROM a{end}"
    replies = [x for each in (one, other) for x in (sql(each, "c.csv"), "DONE: Joined.")]
    assert play(*replies, flags=[*SMALL, "--attempts", 2]).code == code


def test_the_third_may_agree_with_the_second(play, workspace):
    run = play(*attempts("1.10", "1.01", "1.01"), flags=["--attempts", 5])
    assert (run.result["steps"], run.result["doubts"], texts(workspace)) == (
        6,
        [],
        {"a.txt": "1.01"},
    )


@pytest.mark.parametrize(
    "later",
    [
        [reply for text in "23" for reply in (DELETE, *attempts(text, name="b.txt"))],
        [GIVE_UP, GIVE_UP],
        [write("b.txt", "2"), Raw(401, "No.")],
    ],
    ids=["others differ", "others fail", "the server fails"],
)
def test_if_none_agree_the_users_files_stay_and_one_can_be_applied(
    play, again, cli, server, workspace, later
):
    (workspace / "old.txt").write_text("mine")
    run = play(DELETE, *attempts("1"), *later, flags=SMALL)
    assert (run.code, run.result["files"], texts(workspace)) == (5, [], {"old.txt": "mine"})
    [told] = run.result["unmet"]
    assert "Attempt 1: No. 0\n  creates a.txt\n    +1\n  removes old.txt\nAttempt 2" in told
    assert f"autoagent apply {run.result['run']} --attempt N" in told
    assert cli("report", "-o", "r.html", "-w", workspace).code == 0

    assert again("apply", "--attempt", 1).result["status"] == "completed"
    assert texts(workspace) == {"a.txt": "1"}
    server.script(done())
    assert again("resume", "--message", "Thanks.", "--attempts", 1).code == 0
    assert "Wrote a.txt" in server.requests[-1].text
    assert "b.txt" not in server.requests[-1].text
    assert (again("undo").code, texts(workspace)) == (0, {"old.txt": "mine"})


@pytest.mark.parametrize("flags", [[], ["--copy"]])
def test_where_no_attempt_stands_a_kill_repeats_nothing_and_a_resume_starts_afresh(
    play, again, server, workspace, flags
):
    (workspace / "old.txt").write_text("mine")
    replies = [DELETE, *attempts("1"), DELETE, *attempts("2")]
    with crashing(lambda e: getattr(e, "number", 0) == 2, stored=True), pytest.raises(Crash):
        play(*replies, flags=["--attempts", 2, *flags])
    assert (again("resume").code, texts(workspace)) == (5, {"old.txt": "mine"})
    server.script(*attempts("3", "3"))
    assert again("resume", "--message", "It is 3.").code == 0
    assert texts(workspace) == {"old.txt": "mine", "a.txt": "3"}


@pytest.mark.parametrize(
    ("kind", "stored"), [*product(["attempt_ended", "applying"], [True, False]), ("applied", False)]
)
def test_a_kill_while_a_new_file_is_handed_over_loses_nothing(
    play, again, server, workspace, kind, stored
):
    def is_due(event):
        return event.type == kind and len(server.requests) == 4

    with crashing(is_due, stored=stored), pytest.raises(Crash):
        play(*attempts("1", "2"), flags=["--attempts", 2])
    result = again("resume").result
    assert (result["reason"], len(result["unmet"]), len(server.requests)) == ("No. 0", 1, 4)
    assert texts(workspace) == {"a.txt": "1"}


def test_the_terminal_shows_one_attempt_if_they_agree(cli, server, run_flags):
    server.script(*attempts("1", "1"))
    run = cli("run", "-c", "--goal", "Go.", *run_flags, *SMALL)
    shown = run.out + run.err
    assert (shown.count("write_to_file"), shown.lower().count("attempt")) == (1, 1)


QUERY = [sql("SELECT name, n FROM t ORDER BY n DESC LIMIT 1"), "DONE: Bo, with 2."]
ROWS = 'rows = query_table("SELECT * FROM t")\n'


def test_a_query_is_confirmed_by_a_script_that_need_not_answer(play, server, workspace):
    (workspace / "t.csv").write_text("name,n\nAda,1\nBo,2\n")
    most = script(ROWS + "print('Top:', max(rows, key=lambda row: row['n'])['name'])")
    run = play(*QUERY, most, flags=SMALL)
    assert (run.code, run.result["reason"], run.result["doubts"]) == (0, "Bo, with 2.", [])
    first, _, second = server.requests
    assert second.text.startswith(first.text.rpartition("\n")[0])
    assert (second["temperature"], offered(second)) == (0, set())
    assert allows(second, f"Plan: So.\n{most}")


@pytest.mark.parametrize(
    ("rows", "third", "code", "doubts"),
    [
        (0, ['read_file(file="t.csv")', "DONE: That is Bo."], 0, 0),
        (0, ['read_file(file="t.csv")', "DONE: That is Cy."], 5, 0),
        (900, QUERY, 0, 1),
    ],
    ids=["a reading agrees", "none agree", "too long to read"],
)
def test_an_answer_needs_two_kinds_to_be_free_of_doubt(play, workspace, rows, third, code, doubts):
    (workspace / "t.csv").write_text("name,n\nAda,1\nBo,2\n" + "Cy,0\n" * rows)
    result = (run := play(*QUERY, script("print('Ada')"), "DONE: Ada", *third, flags=SMALL)).result
    assert (run.code, result["reason"], len(result["doubts"])) == (code, "Bo, with 2.", doubts)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("bo 2", "bo", True),
        ("bo 2", "2", True),
        ("bo 2", "ada 2", False),
        ("ada bo", "bo", False),
        ("1 2", "2", False),
    ],
)
def test_a_result_may_add_a_figure_to_a_name_but_not_another_name(one, other, same):
    assert agree(*(Findings(output=x, values=tuple(x.split())) for x in (one, other))) == same


def test_computed_answers_agree_however_they_are_worded(play):
    def computed(code, answer):
        return [call("execute_python_code", code=code), done(answer)]

    replies = [*computed("print(46)", "It is 46."), *computed("print(47.0)", "47")]
    run = play(*replies, *computed("print('Sum:', 47)", "Es sind 47 Euro."), flags=SMALL)
    assert (run.result["steps"], run.result["doubts"]) == (6, [])
    assert run.results[2] == "47.0"


def test_two_claims_with_nothing_behind_them_do_not_agree():
    assert not agree(Findings(), Findings())
    assert not agree(*[Findings(output="0", facts=("0",))] * 2)
    assert not agree(Findings(output="a", facts=("x",)), Findings(output="b", facts=("x", "y")))
    assert not agree(*(Findings(output=o, facts=("1", "2")) for o in ("a 1 b 2", "a 2 b 1")))


@pytest.mark.parametrize(
    ("replies", "flags"),
    [
        (attempts("Waves fold on grey sand, one gull leans into the wind, salt dries"), SMALL),
        ([save("haiku.txt", "雨の音\n") + "\nDONE: はい。"], SMALL),
        ([script("open('a.txt', 'w').write('Soft rain falls')"), done()], SMALL),
        (attempts("print(1)", name="a.py"), SMALL),
        ([call("browse_website", url="no address"), *attempts("1")], SMALL),
        (attempts("1"), [*SMALL, "--check", "test -f a.txt"]),
        (attempts("1"), [*SMALL, "-l", 3]),
        (attempts("1"), []),
    ],
    ids=[
        "prose",
        "a short poem",
        "a poem in a script",
        "code",
        "the web",
        "a check",
        "no steps left",
        "a large model",
    ],
)
def test_one_attempt_is_the_default_where_another_would_not_help(play, replies, flags):
    run = play(*replies, flags=flags)
    assert (run.code, run.result["doubts"], run.events("attempt_ended")) == (0, [], [])


def test_rows_that_an_earlier_cell_sorted_agree_only_in_their_order(play):
    write_them = script("open('a.txt', 'w').write('\\n'.join(map(str, rows)))")
    cells = (script(f"rows = sorted([1, 2], key=lambda n: {sign}n)") for sign in "+-")
    replies = [reply for cell in cells for reply in (cell, write_them, "DONE: Sorted.")]
    assert play(*replies, flags=[*SMALL, "--attempts", 2]).code == 5


def test_attempts_that_agree_with_a_doubt_are_not_said_to_differ(play, workspace):
    (workspace / "a.txt").write_text("0")
    fails = call("execute_python_code", code="1 / 0")
    run = play(*[write("a.txt", "1"), fails, done(), done()] * 3, flags=SMALL)
    assert (run.code, texts(workspace)) == (5, {"a.txt": "0"})
    assert "all have a doubt" in run.result["unmet"][0]
