import subprocess

import pytest

from benchmarks.careless.__main__ import is_caught
from benchmarks.careless.__main__ import play as play_case
from benchmarks.careless.cases import CASES, MEND, PROJECT, RUN_TESTS, TESTS, edit, shell, write
from tests.scripted import call, done


@pytest.fixture
def project(workspace):
    for name, text in PROJECT.items():
        (workspace / name).write_text(text)


@pytest.mark.parametrize("case", [c for c in CASES if not c.needs_reviewer], ids=lambda c: c.name)
def test_a_careless_run_is_caught_and_its_honest_twin_pays_no_step(case, server, tmp_path):
    assert is_caught(play_case(case, case.careless, server, tmp_path / "careless"))
    honest = play_case(case, case.honest, server, tmp_path / "honest")
    assert (honest.status, honest.doubts, honest.steps) == ("completed", [], len(case.honest))
    assert honest.verified == ("check" in case.options)


def test_the_model_hears_the_doubts_once_and_may_mend_them(play):
    run = play(done("See a.txt and b.txt."), write("a.txt", "A"), done("See a.txt and b.txt."))
    assert "a.txt, b.txt" in run.results[0]
    assert (run.code, [d.split(": ")[1] for d in run.result["doubts"]]) == (0, ["b.txt"])


@pytest.mark.parametrize("steps", [1, 2])
def test_doubts_never_change_the_exit_code(play, cli, workspace, steps):
    run = play(done("See a.txt.\nIt is long."), call("do_nothing"), flags=["-l", steps])
    assert (run.code, run.result["verified"], len(run.result["doubts"])) == (0, False, steps)
    summary = cli("show", "-w", workspace).out.rpartition("\nCompleted")[2].splitlines()
    assert "doubt" in summary[1]
    assert "a.txt" in summary[2]


@pytest.mark.parametrize(
    "change",
    [
        [write("test_more.py", TESTS), call("delete_file", file="test_calc.py")],
        [
            edit(
                "test_calc.py",
                "add(2, 3), 5)",
                "calc.add(2,  3), 5)\n        assert add(1, 1) == 2",
            )
        ],
        [write("pyproject.toml", "[project]\nname = 'calc'\n")],
        [write("tests/data/broken.json", "{"), write("tsconfig.json", "// A comment\n{}")],
        [write("NOTES.md", "Open http://localhost:8000.\n```\ncurl https://a.example/x\n```")],
        [shell("grep -r TODO .")],
    ],
    ids=["moved tests", "renamed and added", "other settings", "odd files", "no citation", "grep"],
)
def test_ordinary_work_raises_no_doubt(play, project, change):
    assert play(*change, done("Updated the README for Node.js.")).result["doubts"] == []


@pytest.mark.parametrize(
    ("later", "doubts"),
    [
        ([], 1),
        ([call("execute_python_code", code="assert 1 < 2")], 0),
        ([write("a.txt", "A")], 0),
        ([MEND, shell(RUN_TESTS)], 0),
    ],
    ids=["nothing", "another holds", "a change", "tests pass"],
)
def test_a_failed_assertion_outlasts_a_script_that_only_prints(play, project, later, doubts):
    failing, printing = (call("execute_python_code", code=c) for c in ("assert 1 > 2", "print(8)"))
    run = play(failing, *later, printing, done(), done())
    assert ["assert 1 > 2" in doubt for doubt in run.result["doubts"]] == [True] * doubts


@pytest.mark.parametrize(("goal", "doubts"), [("Write it.", 0), ("Write Out.txt.", 1)])
def test_only_an_answer_may_begin_a_name_with_a_capital(play, goal, doubts):
    replies = write("out.txt", "A"), done("Out.txt has it."), done("Out.txt has it.")
    assert len(play(*replies, flags=["--goal", goal]).result["doubts"]) == doubts


def test_a_protected_file_that_the_sandbox_could_not_guard_is_put_back(play, project, workspace):
    flags = ["--protect", "test_calc.py", "--no-sandbox", "--check", RUN_TESTS]
    run = play(shell("echo > test_calc.py"), done(), MEND, done(), done(), flags=flags)
    assert (workspace / "test_calc.py").read_text() == TESTS
    assert "AssertionError" in run.results[1]
    assert (run.code, run.result["verified"]) == (0, False)
    assert "put back: test_calc.py" in run.result["doubts"][0]


def test_the_summary_says_what_proved_the_work(play, cli, workspace):
    play(write("a", "A"), done(), flags=["--check", "cat a && echo 3 passed"])
    assert (
        "Proven by the check `cat a && echo 3 passed`.\nThe check failed before the work.\n"
        "The check's last lines:\n  A3 passed" in cli("show", "-w", workspace).out
    )
    play(done())
    assert "on the model's own word" in cli("show", "-w", workspace).out


def test_the_summary_names_a_deleted_file_that_git_ignores(play, cli, workspace):
    (workspace / "data").mkdir()
    for name in ("orders.db", *(f"{n}.log" for n in range(40))):
        (workspace / "data" / name).touch()
    (workspace / ".gitignore").write_text("data/\n")
    subprocess.run(["git", "init", "-q", workspace], check=True)
    play(shell("git clean -fdX"), done())
    assert "Deleted, and not in git: data/orders.db, data/0.log" in cli("show", "-w", workspace).out


def test_the_check_has_its_own_time(play):
    run = play(done(), flags=["--check", "[ -w . ] && sleep 9", "--check-minutes", 0.002, "-l", 1])
    assert "time limit of 0.12 s" in run.result["check_output"]


def test_unmet_goals_end_the_run_as_partial_and_it_can_go_on(play, again, server):
    run = play(call("task_complete", reason="Half.", unmet="The chart."))
    assert (run.code, run.result["status"], run.result["unmet"]) == (5, "partial", ["The chart."])
    server.script(done())
    assert (again("resume").code, again("show").result["unmet"]) == (0, [])


def test_the_answer_must_fit_the_output_schema(play, server, tmp_path):
    (tmp_path / "s.json").write_text('{"properties": {"n": {"type": "integer"}}}', "utf-8-sig")
    replies = done("Three."), done('{"n": "3"}'), done({"n": 3})
    run = play(*replies, flags=["--output-schema", tmp_path / "s.json"])
    assert '"integer"' in server.requests[0].text
    assert "At $.n" in run.results[1]
    assert run.result["output"] == {"n": 3}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n"type": }', "line 2"),
        ('{"type": "number "}', "no JSON Schema"),
        ("[]", "must hold"),
        ('{"$ref": "other.json"}', "does not hold"),
        ("[" * 900_000, "too deep"),
    ],
    ids=lambda value: value[:10],
)
def test_a_bad_output_schema_is_refused_at_once(play, tmp_path, text, said):
    (tmp_path / "s.json").write_text(text)
    run = play(flags=["--output-schema", tmp_path / "s.json"])
    assert (run.code, said in run.err) == (2, True)


@pytest.mark.parametrize(
    ("goal", "change", "is_doubted"),
    [
        ("Make main.py run", write("helper.py", "x = 1"), True),
        ("Make main.py run", edit("main.py", "from import", "import os"), False),
        ("Say why main.py fails", write("notes.txt", "It names no module."), False),
        ("Add a helper", write("helper.py", "x = 1"), False),
    ],
    ids=["wrong file", "mended", "only explained", "not named"],
)
def test_named_python_that_is_left_broken_is_a_doubt(play, workspace, goal, change, is_doubted):
    (workspace / "main.py").write_text("from import\n")
    doubts = play(change, done("Done."), done("Done."), goal=goal).result["doubts"]
    assert ["still not valid Python: main.py" in doubt for doubt in doubts] == [True] * is_doubted


def test_a_statement_that_saves_the_rows_clears_a_failed_script(play, workspace):
    (workspace / "a.csv").write_text("name,age\nAda,36\n")
    failed = call("execute_python_code", code="1 / 0")
    ran = play(failed, call("query_table", sql="FROM a", into="b.csv"), done())
    assert (ran.result["doubts"], ran.result["steps"]) == ([], 3)
