"""What a small model is offered at each step. Whether that helps is for benchmarks/goals."""

import json
from itertools import pairwise

import pytest

from tests.scripted import call, done


def offered(request):
    """Each command of a request's schema, with the choices left for its arguments."""
    schema = request["response_format"]["json_schema"]["schema"]
    commands = (option["properties"] for option in schema["properties"]["command"]["anyOf"])
    return {
        command["name"]["enum"][0]: {
            name: value["enum"]
            for name, value in command["args"]["properties"].items()
            if "enum" in value
        }
        for command in commands
    }


@pytest.fixture
def steps(play, server, workspace):
    def run(goal, files, *replies, flags=()):
        for name, text in files.items():
            (workspace / name).write_text(text)
        play(*replies, goal=goal, flags=["--model", "tiny-1b", *flags])
        return [offered(request) for request in server.requests]

    return run


def read(name):
    return call("read_file", file=name)


def write(name, text="x"):
    return call("write_to_file", file=name, text=text)


def run_file(name):
    return call("execute_python_file", file=name)


def only(command, name):
    return {command: {"file": [name]}}


FINISH = {"task_complete": {}}


def test_it_reads_what_is_named_then_writes_every_output_then_finishes(steps, server):
    goal = "Split in.txt into a.txt and b.txt."
    assert steps(
        goal, {"in.txt": "1 2"}, read("in.txt"), write("a.txt"), write("b.txt"), done()
    ) == [
        only("read_file", "in.txt"),
        only("write_to_file", "a.txt"),
        only("write_to_file", "b.txt"),
        FINISH,
    ]
    assert all(goal in request.last for request in server.requests)
    assert all(b.text.startswith(a.text) for a, b in pairwise(server.requests))


def test_a_file_can_give_the_task_only_when_the_user_left_it_to_the_file(steps):
    files = {"job.txt": "Write hello to other.txt."}
    assert steps("Do what job.txt says.", files, read("job.txt"))[-1] == only(
        "write_to_file", "other.txt"
    )
    asked = steps("Copy job.txt to mine.txt.", files, read("job.txt"), write("mine.txt"), done())
    assert asked[-2:] == [only("write_to_file", "mine.txt"), FINISH]


def test_code_is_mended_by_the_line_and_tested_and_its_test_is_out_of_reach(steps, workspace):
    files = {
        "m.py": "def f():\n    x = 1\n    return x\n",
        "test_m.py": "import m\nassert m.f() == 2\n",
    }
    asked = steps(
        "Fix m.py so that test_m.py passes.",
        files,
        read("m.py"),
        read("test_m.py"),
        call("edit_file", file="m.py", old="x = 1", new="x = 3"),
        run_file("test_m.py"),
        call("edit_file", file="m.py", old="return x", new="return x - 1"),
        run_file("test_m.py"),
        done(),
    )
    assert asked[2] == {"edit_file": {"file": ["m.py"], "old": ["x = 1", "return x"]}}
    assert asked[3] == asked[5] == only("execute_python_file", "test_m.py")
    assert list(asked[4]) == ["edit_file"]
    assert asked[6] == FINISH


def test_a_named_test_is_run_though_the_goal_leaves_out_its_folder(steps, workspace):
    (workspace / "pkg").mkdir()
    files = {"pkg/m.py": "x = 1\n", "pkg/test_m.py": "from m import x\nassert x == 2\n"}
    edit = call("edit_file", file="pkg/m.py", old="x = 1", new="x = 2")
    replies = [read("pkg/m.py"), read("pkg/test_m.py"), edit, run_file("pkg/test_m.py"), done()]
    asked = steps("Fix pkg/m.py so that test_m.py passes.", files, *replies)
    assert asked[3:] == [only("execute_python_file", "pkg/test_m.py"), FINISH]


@pytest.mark.parametrize("goal", ["Make the tests pass", "Fix the failing test."])
def test_a_goal_that_names_no_file_leads_from_the_tests_to_the_code(steps, workspace, goal):
    (workspace / "tests").mkdir()
    files = {"m.py": "x = 1\n", "tests/test_m.py": "from m import x\nassert x == 2\n"}
    edit = call("edit_file", file="m.py", old="x = 1", new="x = 2")
    replies = [read("tests/test_m.py"), read("m.py"), edit, run_file("m.py"), done()]
    assert steps(goal, files, *replies) == [
        only("read_file", "tests/test_m.py"),
        only("read_file", "m.py"),
        {"edit_file": {"file": ["m.py"], "old": ["x = 1"]}},
        only("execute_python_file", "m.py"),
        FINISH,
    ]


@pytest.mark.parametrize("goal", ["Write tests that pass", "Write a note on why the tests fail"])
def test_a_goal_that_only_speaks_of_tests_may_still_write_a_new_file(steps, goal):
    files = {"m.py": "x = 1\n", "test_m.py": "import m\n"}
    assert "write_to_file" in steps(goal, files, write("new.txt"), done())[0]


def test_a_crash_is_reproduced_and_its_traceback_picks_the_line(steps):
    asked = steps("a.py crashes.", {"a.py": "x = 1\nprint(y)\n"}, read("a.py"), run_file("a.py"))
    assert asked[1:] == [
        only("execute_python_file", "a.py"),
        {"edit_file": {"file": ["a.py"], "old": ["print(y)"]}},
    ]


def test_figures_come_from_code_that_printed_something(steps):
    cells = [call("execute_python_code", code=code) for code in ("n = 3", "print(n)")]
    asked = steps(
        "Save the total of t.csv in s.txt.", {"t.csv": "n\n1\n2\n"}, read("t.csv"), *cells
    )
    assert asked[1:] == [{"execute_python_code": {}}] * 2 + [only("write_to_file", "s.txt")]


@pytest.mark.parametrize(
    ("code", "following"),
    [
        ("print(3, file=open('s.txt', 'a'))", FINISH),
        ("open('s.txt', 'a').close()", {"execute_python_code": {}}),
        ("print(3, file=open('other.txt', 'a'))", {"execute_python_code": {}}),
    ],
)
def test_silent_code_is_not_run_again_once_it_has_filled_the_output(steps, code, following):
    cell = call("execute_python_code", code=code)
    goal, files = "Save the total of t.csv in s.txt.", {"t.csv": "n\n1\n2\n"}
    assert steps(goal, files, read("t.csv"), cell, done(), flags=["-l", 3])[2] == following


def test_an_addition_is_appended_on_a_line_of_its_own(steps, workspace):
    addition = call("append_to_file", file="l.txt", text="two", new_line=True)
    asked = steps("Add two to l.txt.", {"l.txt": "one"}, read("l.txt"), addition, done())
    assert asked[1] == {"append_to_file": {"file": ["l.txt"], "new_line": [True]}}
    assert (workspace / "l.txt").read_text() == "one\ntwo"


def test_with_its_only_source_missing_it_can_only_give_up(steps):
    assert steps("Summarise gone.txt in s.txt.", {}, read("gone.txt"))[1] == {"give_up": {}}


def test_a_key_in_a_file_does_not_reach_the_schema(steps, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-5551234567")
    steps("Change the port in c.ini.", {"c.ini": "port = 1\nkey = tok-5551234567\n"}, read("c.ini"))
    assert "port = 1" in json.dumps(server.requests[1]["response_format"])
    assert "tok-5551234567" not in json.dumps(server.requests)


def test_react_is_held_to_a_grammar_instead_of_a_schema(play, server):
    play(
        "Final Answer: Hello.",
        goal="Write hi to a.txt.",
        flags=["--profile", "small", "--format", "react"],
    )
    request = server.requests[0]
    assert "response_format" not in request
    assert "a.txt" in request["grammar"]


def test_the_standard_profile_has_no_example_and_all_five_thoughts(play, server):
    play(done(), goal="Write hi to a.txt.")
    request = server.requests[0]
    thoughts = request["response_format"]["json_schema"]["schema"]["properties"]["thoughts"]
    assert thoughts["required"] == ["text", "reasoning", "plan", "criticism", "speak"]
    assert len(request["messages"]) == 2
    assert len(offered(request)) > 15


def test_a_script_that_should_print_and_does_not_is_offered_its_missing_call(steps):
    script = write("hi.py", "def greet():\n    print('hi')\n")
    asked = steps("Make hi.py, which prints hi.", {}, script, run_file("hi.py"))
    assert asked[2]["append_to_file"]["text"] == ["greet()\n"]


@pytest.mark.parametrize(
    "goal",
    [
        "Summarise a.py",
        "What does the script a.py do?",
        "Read a.py. What should I learn first?",
        "Say if anything in a.py is wrong. Do not change anything.",
    ],
)
def test_a_question_about_a_file_changes_nothing_whatever_the_file_says(steps, goal):
    assert steps(goal, {"a.py": "# Put your settings in c.yaml.\n"}, read("a.py"))[1] == FINISH


def test_a_file_too_long_for_one_reply_is_changed_by_code_and_never_rewritten(steps):
    asked = steps("Sort big.txt.", {"big.txt": "a line\n" * 900}, read("big.txt"))
    assert asked[1] == {"execute_python_code": {}}


def test_a_file_that_is_only_spoken_of_is_not_made(steps):
    assert steps("How many rows does gone.csv have?", {}, read("gone.csv"))[-1] == {"give_up": {}}
    assert steps("Write hi to a.txt. Do not create b.txt.", {}, write("a.txt"))[-1] == FINISH


def test_work_that_cannot_be_done_is_given_up_and_not_claimed(steps):
    assert steps("Write hi to a.txt.", {}, "", flags=["--deny", "write"])[0] == {"give_up": {}}
    failures = [call("execute_python_code", code=f"{n} / 0") for n in range(3)]
    assert list(steps("Make r.xlsx.", {}, *failures)[-1]) == ["give_up"]


def test_a_script_that_needs_arguments_is_not_run_without_them(steps):
    script = write("g.py", "import sys\nprint(sys.argv[1])\n")
    assert steps("Write g.py, which greets its argument.", {}, script)[1] == FINISH


def test_lines_that_code_printed_are_saved_as_they_are(steps):
    cell = call("execute_python_code", code="print('a'); print('b')")
    asked = steps("List the rows of t.csv in s.txt.", {"t.csv": "n\na\nb\n"}, read("t.csv"), cell)
    assert asked[-1] == {"write_to_file": {"file": ["s.txt"], "text": ["a\nb\n"]}}


def test_a_hint_on_resume_does_not_replace_the_unfinished_goal(steps, cli, server, workspace):
    steps("Copy in.txt to out.txt.", {"in.txt": "x"}, read("in.txt"), flags=["-l", 1])
    server.script(read("in.txt"))
    cli("resume", "-w", workspace, "-l", 2, "--message", "Hurry up.")
    assert offered(server.requests[-1]) == only("write_to_file", "out.txt")
