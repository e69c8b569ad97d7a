import pytest

from autoagent.batch.jobs import read_jobs
from autoagent.core.errors import UsageError


@pytest.fixture
def read(tmp_path):
    def read(name, content, warnings=None):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_jobs(tmp_path / name, ([] if warnings is None else warnings).append)

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,goal\n1,"Say é, twice"\n2,Stop\n'),
        ("a.csv", "\ufeffGoals;\r\n;\r\n ID ;GOAL\r\n1;Say é, twice\r\n;\r\n2;Stop\r\n"),
        ("a.csv", "sep=;\nGoal;Id;\nSay é, twice;1;\nStop;2;".encode("cp1252")),
        ("a.txt", "id\tgoal\r1\tSay é, twice\r2\tStop\r".encode("utf-16")),
        ("a.jsonl", '{"id": 1, "Goal": "Say é, twice", "check": null}\n\n{"id":"2","goal":"Stop"}'),
    ],
)
def test_every_way_of_saving_gives_the_same_jobs(read, name, content):
    assert [(j.id, j.goal) for j in read(name, content)] == [("1", "Say é, twice"), ("2", "Stop")]


def test_a_single_column_keeps_its_commas_and_its_line_breaks(read):
    jobs = read("a.csv", 'goal\nOne, two; three\n"Four\nfive"\n')
    assert [job.goal for job in jobs] == ["One, two; three", "Four\nfive"]


def test_ids_stay_the_same_when_lines_are_added(read):
    before = [job.id for job in read("a.txt", "Write a poem\n写诗\nWrite a poem\n")]
    after = [job.id for job in read("a.txt", "# Poems\nNew\nWrite a poem\n写诗\nWrite a poem\n")]
    assert after[1:] == before
    assert len(set(after)) == 4


def test_unknown_columns_are_named(read):
    read("a.csv", "goal,chek\nGo,true\n", warnings := [])
    assert "chek" in warnings[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,goal\nA,x\na,y\n", "line 3: .* duplicate of that on line 2"),
        *[
            ("a.csv", f"id,goal\n{name},x\n", "not a safe folder name")
            for name in ("../x", "a/b", "..", ".batch", "Results.jsonl", "-rf", "x" * 61)
        ],
        ("a.csv", "id,goal\n1,\n", 'line 2: there is no "goal"'),
        ("a.csv", "id,goal\n1,a,b\n", "line 2: more cells"),
        ("a.csv", 'id,goal\n1,"a\n2,b\n', "line 2: a quote opens"),
        ("a.csv", "id,task\n1,a\n", 'header with a "goal" column'),
        ("a.csv", "goal,files\na,missing\n", "which is not there"),
        ("a.jsonl", '{"goal": "a"}\n{"goal": ', "line 2: this is not JSON"),
        ("a.jsonl", '{"goal": ["a"]}', "must be text"),
        ("a.jsonl", "[" * 100_000, "too deep"),
        ("a.txt", "\n\n", "holds no goal"),
        ("a.xlsx", b"PK\3\4\0\0\1\2\0\0\xff\0\1", "is not text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(name, content)
