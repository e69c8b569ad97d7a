"""A small model's Python is saved where it was meant, whole, and held to the user's tests."""

import pytest

from autoagent.profiles.python_files import completed
from tests.profiles.moves import DONE, offered, save, script

MEAN = "def mean(xs):\n    return sum(xs) / len(xs)\n"
OLD_MID = 'def mid(xs):\n    """The middle\n    one."""\n    return xs[0]\n'
NEW_MID = "def mid(xs):\n    return xs[1]\n"
KEPT_MID = OLD_MID.replace("[0]", "[1]")
STATS = f'"""Sums."""\nimport os\n\n{MEAN}\n\n# By place.\n{OLD_MID}\n\nprint(mid([1, 2, 3]))\n'
TOP = "def top(xs):\n    return max(xs)\n"
ADD = "    def add(self, x):\n        self.xs.append(x)\n"
NEW_ADD = ADD.replace("append", "extend")
SIZE = "    @property\n    def size(self):\n        return len(self.xs)\n"
CART = f"class Cart:\n{ADD}\n{SIZE}"
TOOL = "import sys\nprint(sys.argv[1].upper())\n"
HALF = 'def half(n):\n    """\n    >>> half(8)\n    4\n    """\n'


@pytest.mark.parametrize(
    ("saved", "code", "whole"),
    [
        (STATS, NEW_MID, STATS.replace("[0]", "[1]")),
        (OLD_MID, KEPT_MID.replace("\n    one.", ""), KEPT_MID),
        (OLD_MID, KEPT_MID.replace("one", "item"), KEPT_MID.replace("one", "item")),
        (HALF, 'def half(n):\n    """Halve it."""\n    return n\n', f"{HALF}    return n\n"),
        (
            STATS,
            f"import os\nimport re\n{NEW_MID}",
            STATS.replace("[0]", "[1]").replace("os\n", "os\nimport re\n"),
        ),
        (STATS, TOP, STATS.replace(OLD_MID, f"{OLD_MID}\n\n{TOP}")),
        (STATS, MEAN.replace("mean", "average"), STATS.replace("mean", "average")),
        (f"{MEAN}{OLD_MID}", f"N = 1\n{NEW_MID}", f"N = 1\n{MEAN}{KEPT_MID}"),
        (f"N = 0\n{MEAN}{OLD_MID}", f"N = 1\n{NEW_MID}", f"N = 1\n{MEAN}{KEPT_MID}"),
        (f"@old\n{OLD_MID}{MEAN}", f"@new\n{NEW_MID}", f"@new\n{KEPT_MID}{MEAN}"),
        (f"import os\n{OLD_MID}", f"import re\n{NEW_MID}", f"import re\n{KEPT_MID}"),
        (STATS, f"{NEW_MID}print(1)\n", f"{KEPT_MID}print(1)\n"),
        (CART, f"class Cart:\n{NEW_ADD}", CART.replace("append", "extend")),
        (CART + TOP, f"class Cart:\n{NEW_ADD}", CART.replace("append", "extend") + TOP),
        (CART, CART.replace("add", "put"), CART.replace("add", "put")),
        (
            CART,
            f"class Cart:\n{NEW_ADD}".replace("    ", "\t", 1).replace("\n    ", "\n\t"),
            CART.replace("append", "extend").replace("\n    ", "\n\t"),
        ),
    ],
)
def test_a_part_of_a_file_replaces_only_that_part(saved, code, whole):
    assert completed(code, saved) == whole


@pytest.mark.parametrize(
    ("saved", "code"),
    [
        (STATS, MEAN),
        (OLD_MID, "def mid(xs):\n    return xs[0]\n"),
        (OLD_MID, "def mid(xs): return xs[1]\n"),
        ("def broken(:\n", TOP),
        ("", TOP),
        (CART, f"class Cart:\n{ADD}"),
    ],
)
def test_a_removal_or_a_new_file_is_saved_as_written(small, workspace, saved, code):
    small({"m.py": saved}, save("m.py", code))
    assert (workspace / "m.py").read_text() == code


@pytest.mark.parametrize("again", [script(MEAN), save("m.py", MEAN)])
def test_the_same_code_again_removes_nothing_and_mends_no_failure(small, workspace, again):
    run = small({"m.py": STATS}, script("import m\nassert m.mean([1]) == 2"), again, DONE)
    assert (workspace / "m.py").read_text() == STATS
    assert "failed" in run.result["doubts"][0]


@pytest.mark.parametrize(
    ("code", "written"), [("print(2)", ["two.py"]), ("import os\nprint(os.listdir())", [])]
)
def test_a_program_that_was_run_is_saved_once_the_model_says_so(small, code, written):
    assert small({}, script(code), "DONE: That is two.py.").result["files"] == written


@pytest.mark.parametrize(("text", "is_tested"), [(TOP, True), (f"{TOP}top([1])\n", False)])
def test_a_saved_module_is_tested_but_a_program_is_not_run_unasked(small, server, text, is_tested):
    small({}, save("m.py", text), DONE)
    assert (offered(server.requests[1]) == {"```python"}) == is_tested


@pytest.mark.parametrize("reply", [script(NEW_MID), save("stats.py", NEW_MID)])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_mended_function_goes_into_its_file(small, workspace, reply, end):
    run = small({"stats.py": STATS.replace("\n", end)}, reply, DONE)
    whole = STATS.replace("[0]", "[1]").replace("\n", end)
    assert (workspace / "stats.py").read_bytes() == whole.encode()
    assert run.results[0] == "Changed stats.py:\n-    return xs[0]\n+    return xs[1]"


@pytest.mark.parametrize(
    ("files", "plan", "code", "written"),
    [
        ({}, "Create top.py.", f"{TOP}print(top([1]))", ["top.py"]),
        ({}, "Try it.", TOP, []),
        ({}, "Find top.py.", "import os\nprint(os.listdir())", []),
        ({}, "Test top.py.", "import top", []),
        ({}, "Run top.py.", "print(open('top.py').read())", []),
        ({"m.py": "a = 1\nprint(a)\n"}, "Mend m.py.", "a = 1\nprint(-a)", ["m.py"]),
        ({"m.py": "a = 1\nprint(a)\n"}, "See what happens.", "a = 1\nprint(-a)", []),
        ({"m.py": STATS}, "Mend m.py.", f"{NEW_MID}print(mid([1, 2]))", []),
        ({"m.py": OLD_MID}, "Mend m.py.", f"{NEW_MID}print(mid([1, 2]))", []),
        ({"m.py": CART}, "Go.", f"class Cart:\n{NEW_ADD}", ["m.py"]),
        ({"m.py": "def f():\n def g(): 1\n"}, "Go.", "def f(): 2", []),
        ({"a.py": OLD_MID, "b.py": OLD_MID}, "Mend it.", NEW_MID, []),
        ({"a.py": OLD_MID, "b.py": OLD_MID}, "Mend b.py.", NEW_MID, ["b.py"]),
        ({"m.py": ""}, "Add top to m.py.", TOP, ["m.py"]),
        ({"m.py": OLD_MID}, "Add top.", TOP, []),
        ({"m.py": "from import\n"}, "Add top to m.py.", TOP, []),
        ({"m.py": OLD_MID}, "Test m.py.", "import m\ndef test(): assert m.mid([1])", []),
    ],
)
def test_a_script_is_saved_only_where_its_file_is_plain(small, files, plan, code, written):
    assert small(files, f"Plan: {plan}\n{script(code)}").result["files"] == written


def test_a_function_that_is_planned_for_a_file_joins_what_is_there(small, workspace):
    small({"m.py": OLD_MID}, f"Plan: Add top to m.py.\n{script(TOP)}")
    assert (workspace / "m.py").read_text() == f"{OLD_MID}\n\n{TOP}"


@pytest.mark.parametrize(
    ("files", "goal", "code", "written"),
    [
        ({}, "Schreib mir up.py", TOOL, ["up.py"]),
        ({}, "up.py please", "print(input().upper())", ["up.py"]),
        ({"check.py": "import top\n"}, "Write top.py for check.py", TOP, ["top.py"]),
        ({}, "Write top.py", f"{TOP}print(top([1]))", []),
        ({}, "Write a.py and b.py", TOP, []),
        ({"up.py": "print(1)\n"}, "What does up.py do?", TOOL, []),
    ],
)
def test_code_that_is_no_use_as_a_script_becomes_the_missing_file(
    small, files, goal, code, written
):
    assert small(files, script(code), goal=goal).result["files"] == written


def test_a_file_that_the_run_removed_is_not_made_again(small, workspace):
    removal = script("import os\nos.remove('old.py')")
    small({"old.py": MEAN}, removal, script(TOP), goal="Remove old.py")
    assert not (workspace / "old.py").exists()


def test_a_program_that_failed_for_want_of_arguments_can_be_saved(small, server, workspace):
    files = {"names.txt": "ida\n", "own.py": "print(1)\n"}
    tries = [save(name, TOOL) for name in (*files, "up.py")]
    small(files, script(TOOL), *tries, goal="I need a tool that shouts its argument")
    assert "SAVE" in offered(server.requests[1])
    assert "no arguments" in server.requests[1].last
    assert {p.name: p.read_text() for p in workspace.glob("*.*")} == files | {"up.py": TOOL}


def test_a_module_that_a_failed_script_lacked_can_be_saved(small, server, workspace):
    small({}, script("import top"), save("top.py", TOP), goal="Write top.py, and top.csv")
    assert '"SAVE " ("top.py\\n```python\\n")' in server.requests[1]["grammar"]
    assert (workspace / "top.py").read_text() == TOP


@pytest.mark.parametrize(
    ("first", "is_asked"), [(script("1"), True), (save("a.txt", "a\n"), False)]
)
def test_an_answer_by_eye_is_suggested_only_while_no_file_has_changed(
    small, server, first, is_asked
):
    small({"n.txt": "3\n"}, first, script("1 / 0"), script("2 / 0"), DONE)
    assert ("just give it" in server.requests[3].last) == is_asked


@pytest.mark.parametrize("flags", [["--deny", "write_to_file"], ["--protect", "stats.py"]])
def test_a_script_is_not_saved_where_saving_is_forbidden(small, workspace, flags):
    small({"stats.py": STATS}, script(NEW_MID), flags=flags)
    assert (workspace / "stats.py").read_text() == STATS


def test_a_secret_in_the_part_that_was_left_out_stays(small, workspace, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-5551234567")
    key = 'KEY = "tok-5551234567"\n'
    run = small({"m.py": key + OLD_MID}, script(NEW_MID), DONE)
    assert ((workspace / "m.py").read_text(), "tok-555" in run.out) == (key + KEPT_MID, False)


@pytest.mark.parametrize(
    ("saved", "tried", "is_new"),
    [
        ("def f():\n    return 1\n", "def f():\n    return 2\nprint(f())", True),
        ("def f():\n    return 1\n", "def f():\n    return 1\nprint(f())", False),
        ("def f():\n    'One.'\n    return 1\n", "def f():\n    return 1\nprint(f())", False),
        ("a = 1\nb = 2\nprint(a - b)\n", "a = 1\nb = 2\nprint(a + b)", True),
        ("a = 'x'\nprint(a)\n", 'a = "x"  # as it is\nprint(a)', False),
        ("import os\nimport re\nprint(1)\n", "import os\nimport re\nprint(2)", False),
    ],
)
def test_code_that_was_only_tried_is_not_taken_for_saved(small, server, saved, tried, is_new):
    small({"m.py": saved}, script(tried), DONE)
    request = server.requests[1]
    assert ("SAVE m.py" in request.last) == is_new
    assert ("DONE" not in offered(request), "```python" not in offered(request)) == (is_new, is_new)


@pytest.mark.parametrize(
    ("files", "test"),
    [
        (
            {"m.py": HALF},
            "import doctest, m\nassert not doctest.testmod(m, verbose=False).failed",
        ),
        (
            {
                "m.py": "def half(n):\n    pass\n",
                "test_m.py": "from m import half\ndef test_8():\n    assert half(8) == 4\n",
            },
            'import runpy\ntests = runpy.run_path("test_m.py")\ntests["test_8"]()',
        ),
        (
            {
                "m.py": "def half(n):\n    pass\n",
                "test.py": "import m\nif __name__ == '__main__':\n    assert m.half(8) == 4\n",
            },
            'import runpy\ntests = runpy.run_path("test.py", run_name="__main__")',
        ),
    ],
)
@pytest.mark.parametrize(("cure", "is_doubted"), [("n // 2", False), ("n - 3", True)])
def test_saved_code_is_held_to_the_users_examples(small, server, files, test, cure, is_doubted):
    wrong, mended = (script(f"def half(n):\n    return {body}") for body in ("n - 2", cure))
    run = small(files, wrong, script(test), mended, script(test), script("print(1)"), DONE)
    for request in server.requests[1:4:2]:
        assert test in request.last
        assert offered(request) == {"```python"}
    assert "AssertionError" in run.results[1]
    assert bool(run.result["doubts"]) == is_doubted


def test_a_test_of_something_else_is_not_run(small, server):
    small({"test.py": "import other\nother.check()\n"}, save("m.py", TOP), DONE)
    assert "import from m" in server.requests[1].last


def test_comments_are_no_script_and_are_not_asked_for_again(small, server):
    run = small({"m.py": TOP}, script("# Run it."), script("# Run it again."), DONE)
    assert "only comments" in run.results[0]
    assert ["```python" in offered(request) for request in server.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("moves", "may"),
    [
        ([], False),
        ([save("a.txt", "A\n")], True),
        ([script("x = 1")], True),
        ([script("1 / 0"), script("1 / 0")], False),
    ],
    ids=["useful", "repeated", "idle", "failed"],
)
def test_a_plan_may_end_the_work_only_after_a_wasted_move(small, server, moves, may):
    run = small({}, save("a.txt", "A\n"), *moves, f"Plan: Nothing is left to do.\n{DONE}", DONE)
    root = server.requests[len(moves) + 1]["grammar"].partition("\n")[0]
    assert (root.count('"DONE: "'), run.result["reason"]) == (1 + may, "Finished.")


def test_a_save_that_keeps_coming_back_as_a_script_takes_both_moves_away(small, server):
    small({"m.py": OLD_MID}, *[script(NEW_MID)] * 3, DONE)
    assert [len(offered(r) & {"SAVE", "```python"}) for r in server.requests[2:]] == [1, 0]


@pytest.mark.parametrize(("text", "note"), [("a = 1\nfrom import\n", "line 2)):"), (TOP, "m.py:")])
def test_python_that_does_not_parse_is_shown_as_such(small, server, text, note):
    small({"m.py": text}, DONE)
    assert note in server.requests[0].last


def test_a_failed_example_is_shown_without_the_tally(small):
    test = script("import doctest, m\nassert not doctest.testmod(m, verbose=False).failed")
    result = small({"m.py": f"{HALF}    return n - 2\n"}, test).results[0]
    assert "half(8)\nExpected:\n    4\nGot:\n    6\nassert" in result
