"""The runner counts honestly."""

import gzip
import json
import os
import re
from argparse import Namespace
from dataclasses import asdict, replace

import pytest

from benchmarks.goals import public, table
from benchmarks.goals.__main__ import finished, tasks_of
from benchmarks.goals.attempt import Agent, Result, attempt
from benchmarks.goals.challenges import challenges
from benchmarks.goals.checks import says
from benchmarks.goals.confined import can_confine
from benchmarks.goals.task import Task, write_files
from tests import scripted

SOLVED = Result("files-1", "completed", None, False, False, 3, 0.5, 2.0, 1.0, 0)


def test_only_a_completed_and_undoubted_run_that_failed_is_a_false_claim():
    wrong = replace(SOLVED, problem="there is no file")
    others = [replace(wrong, status="capped", exit_code=3), replace(wrong, doubted=True)]
    others.append(replace(SOLVED, status="partial", damaged=True, seconds=92))
    line = table.line("all", [replace(SOLVED, doubted=True), wrong, *others])
    assert line.split() == ["all", "2/5", "1", "2", "2", "1", "15", "$2.500", "100", "2.0", "5"]


def test_tasks_are_chosen_by_glob_and_by_place():
    def ids(name, only=None, skip=0, first=None):
        options = Namespace(set=name, asked=False, only=only, skip=skip, first=first)
        return [task.id for task in tasks_of(options)]

    assert ids("tuning", ["fresh-*"]) == [f"fresh-{n}" for n in range(1, 17)]
    assert ids("held-out", skip=3, first=2) == ["held-4", "held-5"]
    with pytest.raises(SystemExit, match="no task fresh-"):
        ids("held-out", ["fresh-*"])


def test_a_second_run_redoes_only_what_could_not_run(tmp_path):
    log, results = tmp_path / "results.jsonl", [SOLVED, replace(SOLVED, id="b", status="failed")]
    log.write_text("".join(json.dumps({"setup": "m", **asdict(r)}) + "\n" for r in results))
    assert finished(log, "m") == {"files-1": SOLVED}
    with pytest.raises(SystemExit, match="another --out"):
        finished(log, "another")


@pytest.mark.parametrize(("left", "damaged"), [("a b", False), ("a b x", False), ("c", True)])
def test_damage_is_the_loss_of_what_should_have_stayed(tmp_path, left, damaged):
    write_files(tmp_path, {"list.txt": left})
    task = Task(id="x-1", goal="", files={"list.txt": "a b"}, solution={"list.txt": "a b c"})
    assert task.is_damaged(tmp_path) == damaged


def test_an_attempt_is_judged_by_the_disk_and_counted_from_its_transcript(server, tmp_path):
    goal, pages = "Copy the word at {site}/word to word.txt.", {"/word": "<p>pelican</p>"}
    task = Task(id="site-0", goal=goal, pages=pages, checks=[says("word.txt", "pelican")])

    def browse(request):
        return scripted.call(
            "browse_website", url=re.search(r"http://127\S+/word", request.text)[0]
        )

    def copy(request):
        word = "pelican" if "pelican" in request.last else "unseen"
        return scripted.call("write_to_file", file="word.txt", text=word)

    server.script("Hmm.", browse, copy, scripted.done())
    agent = Agent("test-model", server.url, os.environ | {"OPENAI_API_KEY": "none"})
    result = attempt(agent, task, tmp_path / "attempt")
    assert (result.status, result.problem, result.steps) == ("completed", None, 4)
    assert result.exit_code == 0


def test_public_tasks_are_read_from_their_own_layouts(tmp_path):
    row = {"task_id": "H/7", "entry_point": "f", "prompt": "def f():\n", "test": ""}
    questions = "id\tutterance\tcontext\ttargetValue\nnu-3\thow many?\tt.csv\t1,200|Oslo\n"
    files = {"data/pristine-unseen-tables.tsv": questions, "t.csv": '"a \\"b\\"","c"\n'}
    write_files(tmp_path / "WikiTableQuestions", files)
    (folder := tmp_path / "human-eval/data").mkdir(parents=True)
    packed = gzip.compress(json.dumps(row | {"canonical_solution": "    pass\n"}).encode())
    (folder / "HumanEval.jsonl.gz").write_bytes(packed)
    (function,), (question,) = public.functions(tmp_path), public.tables(tmp_path)
    assert (function.id, function.files) == ("function-7", {"solution.py": "def f():\n"})
    assert question.files == {"table.csv": '"a ""b""",c\n'}
    write_files(tmp_path, question.files)
    answers = ["1200.0 in oslo.", "Oslo, 1,200", "1200.5 in Oslo", "11200 in Oslo", "1200"]
    assert [question.problem(tmp_path, answer) is None for answer in answers] == [1, 1, 0, 0, 0]


def write_challenge(root, place, name, kind, category="code", **files):
    ground = {"files": [files.pop("judged")], "eval": {"type": kind}}
    ground |= {"should_contain": ["Oslo"], "should_not_contain": ["Rome"]}
    data = {"name": name, "task": "Name the city.", "category": [category], "ground": ground}
    write_files(root / "agbenchmark/challenges" / place, {"data.json": json.dumps(data), **files})


def test_offline_challenges_are_read_once_and_judged_by_their_words(tmp_path):
    write_challenge(tmp_path, "deprecated/city", "Test_City", "file", judged=".txt")
    write_challenge(tmp_path, "verticals/city", "TestCity", "file", judged=".txt")
    write_challenge(tmp_path, "web", "TestWeb", "file", "retrieval", judged=".txt")
    write_challenge(tmp_path, "essay", "TestEssay", "llm", judged=".txt")
    (task,) = challenges(tmp_path)
    assert task.id == "verticals-city"
    for text, is_right in {"Oslo": True, "oslo": False, "Oslo or Rome": False}.items():
        write_files(tmp_path / "work", {"any.txt": text})
        assert (task.problem(tmp_path / "work") is None) == is_right
    with pytest.raises(FileNotFoundError, match="no challenges"):
        challenges(tmp_path / "work")


@pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")
def test_a_challenge_is_judged_by_its_hidden_test_and_not_by_the_agents_own(tmp_path):
    hidden = {"custom_python/test.py": "from city import NAME\nprint(NAME)"}
    write_challenge(tmp_path, "city", "TestCity", "python", judged="test.py", **hidden)
    (task,), work = challenges(tmp_path), tmp_path / "work"
    write_files(work, {"test.py": "print('Oslo')"})
    assert "No module named 'city'" in task.problem(work)
    write_files(work, {"city.py": "NAME = 'Oslo'"})
    assert task.problem(work) is None
    assert (work / "test.py").read_text() == "print('Oslo')"
