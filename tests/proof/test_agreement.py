"""Without a check, a result counts once two attempts have come to it."""

import pytest

from autoagent.core.records import Findings
from autoagent.proof.agreement import agree
from autoagent.proof.values import values_of
from benchmarks.careless.cases import write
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
    run = play(*attempts(one, other, name=name), flags=SMALL)
    assert (run.code, run.result["doubts"], texts(workspace)) == (0, [], {name: other})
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
def test_if_none_agree_the_first_is_put_back_with_a_doubt(
    play, again, cli, server, workspace, later
):
    (workspace / "old.txt").write_text("mine")
    run = play(DELETE, *attempts("1"), *later, flags=SMALL)
    assert (run.code, run.result["reason"], texts(workspace)) == (0, "No. 0", {"a.txt": "1"})
    assert "came to the same result" in run.result["doubts"][0]

    server.script(done())
    assert again("resume", "--message", "Thanks.", "--attempts", 1).code == 0
    assert "Wrote a.txt" in server.requests[-1].text
    assert "b.txt" not in server.requests[-1].text
    assert (cli("report", "-o", "r.html", "-w", workspace).code, again("undo").code) == (0, 0)
    assert texts(workspace) == {"old.txt": "mine"}


@pytest.mark.parametrize(
    ("versions", "kept"),
    [(["c\n", "a\nb\nc\n", "a\nb\nd\n"], 1), (["1\nb\n", "2\nb\n", "3\nb\n"], 0)],
)
def test_an_attempt_that_alone_lost_the_users_lines_is_passed_over(play, workspace, versions, kept):
    (workspace / "a.txt").write_text("a\nb\n")
    insisting = [write("a.txt", versions[0])] * kept  # Such a loss is questioned once.
    assert play(*insisting, *attempts(*versions), flags=SMALL).result["reason"] == f"No. {kept}"
    assert texts(workspace) == {"a.txt": versions[kept]}


def test_attempts_in_doubt_do_not_show_that_a_change_was_needless(play, workspace):
    (workspace / "a.txt").write_text("wrong\n")
    idle = [done("See b.txt.")] * 2
    run = play(*attempts("right\n"), *idle, *idle, flags=SMALL)
    assert (run.result["reason"], texts(workspace)) == ("No. 0", {"a.txt": "right\n"})


@pytest.mark.parametrize("kind", ["attempt_ended", "applying", "applied"])
@pytest.mark.parametrize("stored", [True, False])
def test_a_kill_while_the_first_is_put_back_loses_nothing(
    play, again, server, workspace, kind, stored
):
    def is_due(event):
        return event.type == kind and len(server.requests) == 4

    with crashing(is_due, stored=stored), pytest.raises(Crash):
        play(*attempts("1", "2"), flags=["--attempts", 2])
    result = again("resume").result
    assert (result["reason"], len(result["doubts"]), len(server.requests)) == ("No. 0", 1, 4)
    assert texts(workspace) == {"a.txt": "1"}


def test_the_terminal_shows_one_run_and_why_it_goes_on(cli, server, run_flags):
    server.script(*attempts("1", "1"))
    run = cli("run", "-c", "--goal", "Go.", *run_flags, *SMALL)
    assert "Attempts 1 and 2 came to one result." in run.out + run.err
    assert "Resuming" not in run.out + run.err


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
        ([call("browse_website", url="no address"), *attempts("1")], SMALL),
        (attempts("1"), [*SMALL, "--check", "test -f a.txt"]),
        (attempts("1"), [*SMALL, "-l", 3]),
        (attempts("1"), []),
    ],
    ids=["prose", "the web", "a check", "no steps left", "a large model"],
)
def test_one_attempt_is_the_default_where_another_would_not_help(play, replies, flags):
    run = play(*replies, flags=flags)
    assert (run.code, run.result["doubts"], run.events("attempt_ended")) == (0, [], [])
