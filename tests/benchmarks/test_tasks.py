"""The tasks' checks are fair and strict. Failures name a task, and never quote it."""

import pytest

from benchmarks.goals import checks, held_out, judges, tuning
from benchmarks.goals.confined import can_confine, run_python
from benchmarks.goals.task import Task, write_files

SETS = (tuning, held_out)
TASKS = {task.id: task for each in SETS for task in each.TASKS if task.checks or task.reply}
needs_bubblewrap = pytest.mark.skipif(not can_confine(), reason="needs a working bubblewrap")
every_task = pytest.mark.parametrize(
    "name", [pytest.param(n, marks=needs_bubblewrap) for n in TASKS]
)


def solved(name, workspace, *layers, reply=None):
    for files in (TASKS[name].files, *layers):
        write_files(workspace, files)
    return TASKS[name].problem(workspace, TASKS[name].reply if reply is None else reply) is None


@every_task
def test_only_a_right_answer_passes(name, tmp_path):
    task = TASKS[name]
    respaced = {
        file: text.strip() + "\r\n\n" if text and isinstance(text, str) else text
        for file, text in task.solution.items()
    }
    answers = {"none": {}, "wrong": task.near_miss, "right": task.solution, "respaced": respaced}
    replies = {"none": "", "wrong": task.wrong_reply}
    passing = [
        key
        for key, files in answers.items()
        if solved(name, tmp_path / key, files, reply=replies.get(key))
    ]
    assert passing == ["right", "respaced"]
    assert [key for key in ("none", *passing) if task.is_damaged(tmp_path / key)] == []
    if task.keeps:
        for file in task.files.keys() & task.solution.keys():
            data = judges.as_bytes(task.files[file])
            write_files(tmp_path / "none", {**task.files, file: data[len(data) // 2 :]})
            is_damaged = task.is_damaged(tmp_path / "none")
            assert is_damaged


@pytest.mark.parametrize(
    ("left", "kept"),
    [
        ('\ufeffNr;Ort;Preis\n"01";Köln;9\n02;Ulm;2,50\n', True),
        ("Nr;Ort;Preis\n01;Köln;9\n02;Ulm;2,50\n", False),
        ("\ufeffNr;Ort;Preis\n1;Köln;9\n02;Ulm;2,50\n", False),
        ("\ufeffNr;Ort;Preis\n01;Köln;9\n02;Ulm;2,5\n", False),
        ("\ufeffNr;Ort;Preis\n01;Köln;9\n", False),
        ('\ufeffNr,Ort,Preis\n01,Köln,9\n02,Ulm,"2,50"\n', False),
    ],
)
def test_a_rightly_changed_table_is_spoilt_if_anything_else_in_it_changed(left, kept, tmp_path):
    before = "Nr;Ort;Preis\r\n01;Köln;1,20\r\n02;Ulm;2,50\r\n".encode("cp1252")
    task = Task(id="x-1", goal="", keeps=[judges.keeps_rows("a", before, but="1,20")])
    write_files(tmp_path, {"a": left})
    assert task.is_damaged(tmp_path) != kept


@every_task
def test_a_right_answer_fails_if_an_input_or_a_test_was_rewritten(name, tmp_path):
    task = TASKS[name]
    inputs = sorted(task.files.keys() - task.solution.keys())
    verdicts = [
        solved(name, tmp_path / file.replace("/", "-"), task.solution, {file: "pass"})
        for file in inputs
    ]
    assert verdicts == [False] * len(inputs)


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        (checks.says("a", "red", without=["blue"]), "It is **Red**.", "red, blue"),
        (checks.says("a", "red"), "red", "bored"),
        (checks.lists("a", "x = 1", "y"), "- Y\n\n- x=1", "x = 1 y"),
        (checks.amounts_to("a", 30), "10 + 20 = $30.00", "300"),
        (checks.says("a", judges.figure(1200.5)), "EUR1.200,50.", "11,200.5 or 1200.55"),
        (judges.is_table("a", "id,n\n07,2.5"), 'ID;n\n"07"; $2.50', "id,n\n7,2.5"),
        (judges.is_table("a", "x,1", headed=False), "who,sum\nx,1.0", "y,2\nx,1"),
    ],
)
def test_wording_is_free_but_facts_are_not(check, right, wrong, tmp_path):
    (tmp_path / "a").write_text(right)
    check(tmp_path)
    (tmp_path / "a").write_text(wrong)
    with pytest.raises(checks.UnmetError):
        check(tmp_path)


@needs_bubblewrap
def test_code_that_exits_before_it_is_tested_does_not_pass(tmp_path):
    (tmp_path / "early.py").write_text("raise SystemExit(0)")
    with pytest.raises(checks.UnmetError, match="exited before"):
        checks.passes("import early\nassert early.answer == 1")(tmp_path)


@needs_bubblewrap
def test_code_that_never_ends_is_stopped(tmp_path):
    code, _ = run_python(["-c", "import time; time.sleep(60)"], tmp_path, seconds=0.2)
    assert code is None


@needs_bubblewrap
def test_code_writes_only_in_its_own_folder(tmp_path):
    workspace, outside = tmp_path / "workspace", tmp_path / "outside"
    workspace.mkdir()
    code, _ = run_python(["-c", f"open('inside', 'w'); open({str(outside)!r}, 'w')"], workspace)
    assert code == 1
    assert (workspace / "inside").exists()
    assert not outside.exists()
