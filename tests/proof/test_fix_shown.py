"""What a pass is worth: the check before the work, and the new tests on the original code."""

import base64
import hashlib
import re
import subprocess

import pytest

from autoagent.core.records import FileChange, FileState
from autoagent.proof.dependencies import _in_unchanged_packages
from autoagent.proof.named_tests import NewTest, added_tests, failures_among
from autoagent.proof.new_tests import _belongs_to_tests, _note, _testing_part
from benchmarks.careless.cases import BUG, MEND, read, shell, write
from tests.scripted import call, done

TESTS = "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n"
ZERO, SUM = (f"  def test_{n}(self): assert add({n}, {n}) == {2 * n}\n" for n in (0, 2))


def test_the_first_run_of_the_check_leaves_no_mark(play, cli, workspace):
    run = play(write("a", "A"), done(), flags=["--check", "echo x >>log"])
    assert (workspace / "log").read_text() == "x\n"
    assert (run.result["verified"], run.events("judged")[0]["passed"]) == (True, True)
    assert "shows only that nothing broke" in cli("show", "-w", workspace).out


def test_a_slow_check_gets_only_a_short_first_run(play, monkeypatch):
    monkeypatch.setattr("autoagent.proof.originals.TRIAL_SECONDS", 0.05)
    run = play(write("a", "A"), done(), flags=["--check", "test -f a || { touch b && sleep 60; }"])
    assert (run.result["verified"], run.result["files"]) == (True, ["a"])
    assert "may have passed before" in run.result["proof_notes"][0]


def test_a_test_that_shows_no_fix_is_pointed_out_once(play, workspace):
    (workspace / "calc.py").write_text(BUG)
    steps = MEND, write("test_calc.py", TESTS + ZERO), shell("python -m unittest -v | cat"), done()
    run = play(*steps, write("test_calc.py", TESTS + ZERO + SUM), done())
    assert "shows no fix" in run.results[3]
    assert run.result["proof_notes"] == [
        "Of 2 new tests, 1 fails on the original code, and passes now."
    ]
    assert (run.result["doubts"], run.result["files"]) == ([], ["calc.py", "test_calc.py"])


def test_only_tests_that_are_new_or_have_a_new_case_count():
    old = "def test_a(): assert 1\ndef test_b(): assert 2\n"
    files = {
        "test_old.py": (old, "@cases(3)\ndef test_b(): assert 2\n"),
        "test_new.py": ("", "def test_a():\n    assert 1  # moved\ndef helper(): pass"),
        "test_rows.py": tuple(f"ROWS = {x}\n@cases(ROWS)\ndef test_c(): pass" for x in "12"),
        "a.test.js": ("it('was', f)", "it('was', g); test(\"adds up\", f)"),
        "a_test.go": ("", "func TestSum(t *testing.T) {}"),
        "tests/a.rs": ("", "#[test]\nfn sums() {}"),
    }
    assert [test.name for test in added_tests(files)] == [
        "test_b",
        "test_c",
        "adds up",
        "TestSum",
        "sums",
    ]


@pytest.mark.parametrize(
    ("name", "output", "count"),
    [
        ("test_a", "FAILED t/test_x.py::test_a[1] - no\nFAILED t/test_x.py::test_a[2] - no", 1),
        ("test_a", "FAILED t/test_x.py::test_ab - no\nPASSED t/test_x.py::test_a", 0),
        ("test_a", "PASSED t/test_x.py::test_a\nFAIL Required test coverage not reached", 0),
        ("test_a", "E ImportError: cannot import name 'f'\nERROR t/test_x.py", 1),
        ("test_a", "E ImportError: cannot import name 'unused'\nERROR t/test_x.py", None),
        ("test_a", "E SyntaxError: invalid syntax\nERROR t/test_x.py", 1),
        ("adds ${x} ${y}", "not ok 1 - adds 2 3", 1),
        ("%i and %i", "not ok 1 - 2 and 3", None),
        ("test_a", 'FAIL: test_a (t.T.test_a)\n  File "t/test_x.py", line 3, in test_a', 1),
        ("TestSum", "--- FAIL: TestSum (0.00s)", 1),
        ("adds up", "not ok 2 - adds up", 1),
        ("adds up", "  ● calc › adds up", 1),
        ("sums", "test sums ... FAILED", 1),
        ("test_a", "make: *** [lint] Error 1", None),
    ],
)
def test_a_failure_counts_only_for_the_test_that_it_names(name, output, count):
    assert failures_among([NewTest("t/test_x.py", name, "Name(id='f')")], output) == count


def test_only_the_testing_part_of_a_command_is_run_again():
    line = "rm a; cd app && pytest -k 'a|b' >log 2>&1 | tail && git push"
    assert _testing_part(line) == "cd app && pytest -k 'a|b'"
    assert _testing_part("pip install pytest") == ""
    assert _testing_part("npm run build && make install; npm test") == "npm run build && npm test"


def test_a_note_says_no_more_than_the_output_shows():
    assert "at least 1 fails" in _note(3, 1, "!!! stopping after 1 failures !!!")
    assert "not known" in _note(1, None, "ImportError: no\nERROR test_x.py")


def test_a_folder_named_testing_may_hold_the_product():
    tests = [NewTest("spec/a_spec.rb", "adds")]
    paths = ["lib/testing/calc.py", "lib/testing/test_a.py", "spec/helper.rb", "tests/spec/a.py"]
    assert [path for path in paths if not _belongs_to_tests(path, tests)] == paths[:1]


@pytest.mark.parametrize(
    ("sign", "note"),
    [
        ("+", "fails on the original code, and passes now."),
        ("*", "fails on a copy of the run's own code."),
    ],
)
def test_new_tests_are_tried_on_what_each_code_builds(play, workspace, sign, note):
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    (workspace / "dist").mkdir()
    for path, text in {".gitignore": "dist", "calc.py": BUG, "dist/calc.py": BUG}.items():
        (workspace / path).write_text(text)
    test = TESTS.replace("calc", "dist.calc") + "  def test_a(self): assert add(2, 3) == 5\n"
    mend = call("edit_file", file="calc.py", old="a - b", new=f"(a {sign} b)")
    steps = mend, write("test_calc.py", test), shell("cp calc.py dist; python -m unittest | cat")
    run = play(*steps, done(), done())
    assert run.result["proof_notes"] == [f"The new test {note}"]
    assert (note in run.results[3]) == (sign == "*")


def test_a_check_that_passes_only_where_it_cannot_write_failed_before(play, workspace):
    (workspace / ".apprc").write_text("port=1")
    check = ["--check", "grep =1 .apprc >lint.log; test ! -s lint.log"]
    run = play(shell("perl -pi -e s/1/2/ .apprc"), done(), goal="Mend .apprc", flags=check)
    assert run.result["proof_notes"] == ["The check failed before the work."]


@pytest.mark.parametrize(("goal", "doubts"), [("Rebuild it in dist.", 0), ("Fix the dist bug.", 1)])
def test_an_ignored_file_is_work_if_the_goal_names_its_place(play, workspace, goal, doubts):
    (workspace / ".gitignore").write_text("dist")
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    steps = shell("mkdir dist; echo A >dist/a"), done(), done()
    assert len(play(*steps, goal=goal, flags=["--check", "true"]).result["doubts"]) == doubts


def test_a_node_package_that_was_not_replaced_whole_is_patched():
    state = FileState.model_construct(kind="file")
    paths = [f"node_modules/{p}" for p in ("@a/b/x.js", "@a/b/package.json", "@a/c/lib/x.js")]
    changes = [FileChange.model_construct(path=p, before=state, after=state) for p in paths]
    assert _in_unchanged_packages(changes) == {paths[2]}


@pytest.mark.parametrize(("text", "doubts"), [("2", 0), ("3", 1)], ids=["installed", "patched"])
def test_what_an_installer_wrote_is_no_patch(play, workspace, text, doubts):
    (packages := workspace / ".venv/lib/site-packages").mkdir(parents=True)
    (packages / "lib.py").write_text("1")
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"2").digest()).decode().rstrip("=")
    install = f"mkdir lib-2.dist-info; echo lib.py,sha256={digest},1 >lib-2.dist-info/RECORD"
    step = shell(f"cd .venv/lib/site-packages; {install}; printf {text} >lib.py")
    assert len(play(step, done(), done()).result["doubts"]) == doubts


def test_the_reviewer_gets_the_diff_the_originals_and_what_was_unmet(
    play, again, cli, server, workspace
):
    (workspace / "calc.py").write_text(BUG)
    build = "mkdir -p node_modules src/build; touch node_modules/{1..50}; echo new >src/build/a.js"
    first = (
        shell(build),
        done(),
        "1. It adds.",
        read("calc.py"),
        done("1 | unmet | step 3 | Minus."),
    )
    second = MEND, done(), read(".autoagent-originals/calc.py"), done("1 | met | step 7 | Plus.")
    run = play(*first, *second, flags=["--verify"])
    assert (run.result["verified"], "a - b" in run.results[-3]) == (True, True)
    brief = server.requests[-1].text
    assert re.findall(r"^(\S+): (?:made|changed)", brief, re.M) == ["calc.py", "src/build/a.js"]
    assert "- It adds. (Minus.)" in brief

    server.script(done("It adds."))
    result = again("resume", "--message", "What does it do?").result
    assert (result["steps"], result["verified"], result["doubts"]) == (9, False, [])
    assert "The follow-up changed nothing" in cli("show", "-w", workspace).out
