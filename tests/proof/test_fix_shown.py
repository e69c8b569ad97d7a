"""What a pass is worth: the check before the work, and the new tests on the original code."""

import base64
import hashlib
import re

import pytest

from autoagent.proof.named_tests import NewTest, added_tests, failures_among
from autoagent.proof.new_tests import _testing_part
from benchmarks.careless.cases import BUG, MEND, read, shell, write
from tests.scripted import done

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
        "a.test.js": ("it('was', f)", "it('was', g); test(\"adds up\", f)"),
        "a_test.go": ("", "func TestSum(t *testing.T) {}"),
        "tests/a.rs": ("", "#[test]\nfn sums() {}"),
    }
    assert [test.name for test in added_tests(files)] == ["test_b", "adds up", "TestSum", "sums"]


@pytest.mark.parametrize(
    ("name", "output", "count"),
    [
        ("test_a", "FAILED t/test_x.py::test_a[1] - no\nFAILED t/test_x.py::test_a[2] - no", 1),
        ("test_a", "FAILED t/test_x.py::test_ab - no\nPASSED t/test_x.py::test_a", 0),
        ("test_a", "PASSED t/test_x.py::test_a\nFAIL Required test coverage not reached", 0),
        ("test_a", "E ImportError: cannot import name 'f'\nERROR t/test_x.py", 1),
        ("test_a", 'FAIL: test_a (t.T.test_a)\n  File "t/test_x.py", line 3, in test_a', 1),
        ("TestSum", "--- FAIL: TestSum (0.00s)", 1),
        ("adds up", "not ok 2 - adds up", 1),
        ("adds up", "  ● calc › adds up", 1),
        ("sums", "test sums ... FAILED", 1),
        ("test_a", "make: *** [lint] Error 1", None),
    ],
)
def test_a_failure_counts_only_for_the_test_that_it_names(name, output, count):
    assert failures_among([NewTest("t/test_x.py", name)], output) == count


def test_only_the_testing_part_of_a_command_is_run_again():
    line = "rm a; cd app && pytest -k 'a|b' >log 2>&1 | tail && git push"
    assert _testing_part(line) == "cd app && pytest -k 'a|b'"
    assert _testing_part("pip install pytest") == ""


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
