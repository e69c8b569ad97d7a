"""What a small model is shown, offered and kept from. Its worth is for benchmarks/goals."""

import json
import re
from contextlib import suppress
from itertools import pairwise

import pytest

from autoagent import Agent, command
from autoagent.core.errors import UnusableReplyError
from autoagent.models.replies.moves import find_move
from tests.documents.making import saved, workbook
from tests.profiles.moves import DONE, offered, save, script
from tests.scripted import Stream, call, done

TABLE = "name,n\nAda,1\nBo,2\n"


@pytest.mark.parametrize(
    ("reply", "name", "args"),
    [
        (
            "Sure!\n```py\nprint(1)\n```\nDONE: It is 1.",
            "execute_python_code",
            {"code": "print(1)"},
        ),
        ("```python\nx\n```\nOutput:\n```\n1\n```", "execute_python_code", {"code": "x"}),
        (
            "**SAVE** `a b.txt`\r\n\r\n```text\r\nhi\r\n```",
            "write_to_file",
            {"file": "a b.txt", "text": "hi\n"},
        ),
        (
            "SAVE a.md\n```\n```sh\nls\n```\nDONE\n```",
            "write_to_file",
            {"file": "a.md", "text": "```sh\nls\n```\nDONE\n"},
        ),
        ("<think>\n```python\nno\n```</think>\nDONE: a\nb", "task_complete", {"reason": "a\nb"}),
        (
            "SAVE a.md\n```\nopen('a.md', 'w')\n```",
            "execute_python_code",
            {"code": "open('a.md', 'w')"},
        ),
        ("SAVE a.txt\n```python\nprint(1)\n```", "execute_python_code", {"code": "print(1)"}),
        ("SAVE a.txt\n```python\n47\n```", "write_to_file", {"file": "a.txt", "text": "47\n"}),
        ("SAVE old\n```python\nf()\n```", "execute_python_code", {"code": "f()"}),
        (
            "SAVE run\n```python\n#!/x\nf()\n```",
            "write_to_file",
            {"file": "run", "text": "#!/x\nf()\n"},
        ),
        (
            "SAVE a.py\n```python\nopen('a.py')\n```",
            "execute_python_code",
            {"code": "open('a.py')"},
        ),
        ("SAVE `a.md` (as it was)\n```\nx\n```", "write_to_file", {"file": "a.md", "text": "x\n"}),
        ("SAVE a (2).md\n```\nx\n```", "write_to_file", {"file": "a (2).md", "text": "x\n"}),
        ("google('cats')", "google", {"": "cats"}),
        ('tool(a=true, b=[1, "x"])', "tool", {"a": True, "b": [1, "x"]}),
    ],
)
def test_a_move_is_found_among_prose(reply, name, args):
    decision = find_move(reply, True).decision
    assert (decision.name, decision.args) == (name, args)


@pytest.mark.parametrize(
    "reply",
    [
        "```python\na\n```\n```python\nb\n```",
        "SAVE a.txt\nhello",
        "SAVE a.md\n```\na\n```\nb\n```\n```",
        "edit_file('a', 'b', 'c')",
    ],
)
def test_an_unclear_move_is_refused(reply):
    with pytest.raises(UnusableReplyError):
        find_move(reply, True)


@pytest.mark.parametrize("reply", [script("a = 1\nb = 2"), save("a.txt", "one\ntwo\n")])
def test_no_start_of_a_move_is_taken_for_one(reply):
    for end in range(len(reply)):
        with suppress(UnusableReplyError):
            assert find_move(reply[:end], True) is None


def test_the_moves_are_the_same_whatever_the_goal_says(small, server):
    goals = [
        "Refactor app.py to use pathlib",
        "Was macht app.py?",
        "Do not change anything.",
        "修改",
    ]
    for goal in goals:
        small({"app.py": "x = 1\n"}, 'read_file(file="app.py")', DONE, goal=goal)
    first, second = ({frozenset(offered(r)) for r in server.requests[n::2]} for n in (0, 1))
    assert len(first) == len(second) == 1
    assert {"```python", "SAVE", "google", "remember"} <= min(first) == min(second) - {"DONE"}


def test_files_are_shown_at_the_start_and_changes_after_each_step(small, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-5551234567")
    files = {
        "c.ini": "port = 1\r\nkey = tok-5551234567\r\nname = Müller\r\n".encode("utf-16"),
        "long.log": "".join(f"line {n}\n" for n in range(900)),
        "book.xlsx": saved(workbook(["city"], ["Porto"]).save),
        ".env": "A=hidden-value",
    }
    new = save("c.ini", "port = 2\nkey = [secret:SHOP_TOKEN]\nname = Müller\n")
    run = small(files, new, script("f = open('n.txt', 'w')\nf.write('7'); pass"), DONE)
    opening = server.requests[0].last
    assert all(text in opening for text in ["Müller", "900 lines", "line 4", "Porto"])
    assert "line 5" not in opening
    assert run.results[:2] == ["Changed c.ini:\n-port = 1\n+port = 2", "Created n.txt:\n7"]
    assert not re.search("tok-555|hidden-value", json.dumps(server.requests))
    assert all(b.text.startswith(a.text) for a, b in pairwise(server.requests))


def test_a_long_file_also_shows_how_it_spells_what_the_goal_names(small, server):
    rows = [f"{n},Leeds,a common remark" for n in range(200)]
    rows[70], rows[90], rows[150] = "70,Évora,", "90,ÉVORA,", "150,Port Vila,"
    goal = "any remark on évora or vila?"
    small({"t.csv": "\n".join(rows)}, script("print(0)"), DONE, goal=goal)
    assert "later lines:\n```\n70,Évora,\n150,Port Vila,\n```" in server.requests[0].last


def test_a_line_that_is_cut_short_shows_no_start_of_a_secret(small, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-5551234567")
    monkeypatch.setattr("autoagent.profiles.previews.MAX_BYTES", 300)
    files = {"big.txt": ("." * 190 + "tok-5551234567\n") * 2, "a.txt": "." * 90 + "tok-5551234567"}
    small(files, script("import shutil\nshutil.copy('a.txt', 'b.txt')"), DONE)
    assert "Created b.txt:" in server.requests[1].last
    assert "tok-555" not in json.dumps(server.requests)


def test_nothing_is_shown_that_may_not_be_read(small, server):
    small({"t.csv": TABLE}, DONE, flags=["--deny", "read"])
    assert "Ada" not in server.requests[0].text


def test_a_file_seen_only_in_part_is_not_replaced_unseen(small, workspace):
    small({"long.txt": "a line\n" * 900}, save("long.txt", "short\n"))
    assert (workspace / "long.txt").read_text() == "a line\n" * 900


def test_a_failed_script_is_undone_and_only_a_script_can_mend_it(small, server, workspace, again):
    bad = script("import os\nos.remove('t.csv')\nopen('half.txt', 'w').write('x')\nint('Ada')")
    run = small({"t.csv": TABLE}, bad, save("t.csv", "name,n\n"), bad, script("print(3)"), DONE)
    assert {p.name: p.read_text() for p in workspace.iterdir()} == {"t.csv": TABLE}
    assert re.fullmatch(r"int\('Ada'\)\nValueError: .*\nIts changes .* undone.", run.results[0])
    assert "t.csv as {'name': 'Ada', 'n': '1'}" in server.requests[1].last
    assert "failed already" in run.results[2]
    assert offered(server.requests[1]) & {"```python", "SAVE", "edit_file", "DONE"} == {"```python"}
    assert [request["temperature"] for request in server.requests] == [0, 0.7, 0.7, 0.7, 0]
    assert (run.code, run.result["files"], again("undo").code) == (0, [], 0)


def test_the_code_that_a_failed_script_ran_may_be_mended(small):
    test = script("import m\nassert m.x == 2\nprint('ok')")
    run = small({"m.py": "x = 1\n"}, test, save("m.py", "x = 2\n"), test, DONE)
    assert (run.results[2], run.code) == ("ok", 0)


@pytest.mark.parametrize(
    ("name", "text", "move"),
    [
        ("a.json", "{}", save("a.json", "{oops\n")),
        ("a.py", "x = 1\n", save("a.py", "Here is the code:\n")),
        ("a.py", "x = 1\n", save("a.py", "from a import x\nassert x\n")),
        ("a.py", "x = 1\n", save("a.py", "# a.py\n")),
        ("a.txt", "notes\n", save("a.txt", "")),
        ("t.csv", TABLE, save("t.csv", "import csv\nprint(1, 2)\n")),
        ("t.csv", TABLE, script("open('t.csv', 'w').close()")),
        ("t.csv", TABLE, save("t.csv", "# Nothing to change.\n")),
        ("t.csv", TABLE, save("t.csv", "Sorry, there is no such row.\n")),
        ("t.tsv", "a\tb\n1\t2\n", script("print('Done.\\nAll of it.', file=open('t.tsv', 'w'))")),
        ("a.json", '{"a": 1}', 'edit_file(file="a.json", old="1", new="one")'),
    ],
)
def test_an_empty_or_broken_text_replaces_no_file(small, workspace, name, text, move):
    run = small({name: text}, move)
    assert (workspace / name).read_text() == text
    assert run.events("call_finished")[0]["status"] in ("error", "refused")


def test_a_plan_is_the_thought_and_stays_in_the_window(small, server):
    reply = f"Plan: Count the rows.\n{script('print(2)')}"
    run = small({}, f"{reply}\nThat should do.", DONE)
    assert run.events("replied")[0]["decision"]["thoughts"]["text"] == "Count the rows."
    assert server.requests[1].texts[-2] == reply


def test_a_script_that_only_printed_is_told_that_no_file_changed(small, server):
    small({}, script("print(1)"), save("a.txt", "1\n"), script("print(2)"), DONE)
    assert ["No file has changed" in r.last for r in server.requests] == [False, True, False, False]


def test_a_repeated_move_is_not_run_and_not_offered_again(small, server, workspace):
    add = script("print('x', file=open('a.txt', 'a'))")
    small({}, add, add, DONE)
    assert (workspace / "a.txt").read_text() == "x\n"
    assert offered(server.requests[1]) - offered(server.requests[2]) == {"```python"}


def test_it_may_finish_only_once_something_was_shown_or_changed(small, server):
    small({}, script("x = 1"), script("print(x)"), DONE, goal="Put it in out.txt")
    assert ["DONE" in offered(request) for request in server.requests] == [False, False, True]
    assert "There is no out.txt yet." in server.requests[2].last


@pytest.mark.parametrize(("said", "added"), [("I added it up.", True), ("It is 143.", False)])
def test_an_answer_that_leaves_out_what_was_computed_gets_it(small, said, added):
    reason = small({}, script("print(143.0)"), f"DONE: {said}").result["reason"]
    assert reason == said + "\nIts script printed: 143.0" * added


def test_the_footer_of_a_pandas_series_is_no_answer(small):
    run = small({}, script(r"print('7    Leeds\nName: town, dtype: str')"), "DONE: It is Leeds.")
    assert run.result["reason"] == "It is Leeds."


@pytest.mark.parametrize(("flags", "sent"), [([], [0, 0.7, 0]), (["--temperature", 0], [0, 0, 0])])
def test_an_unusable_reply_is_asked_for_again_warmer(small, server, flags, sent):
    small({}, Stream("```python\nx = 1\nx = 1", "length"), script("print(1)"), DONE, flags=flags)
    assert [request["temperature"] for request in server.requests] == sent


@pytest.mark.parametrize("is_loop", [True, False])
def test_a_reply_that_looped_is_not_shown_back(small, server, is_loop):
    lines = "".join(f"again = {0 if is_loop else n}\n" for n in range(90))
    small({}, Stream(f"```python\n{lines}", "length"), script("print(1)"), DONE)
    request = server.requests[1]
    assert ("repeated itself" in request.last, "again = " in request.text) == (is_loop, not is_loop)


def test_after_many_failures_it_can_only_end(small, server):
    small({}, *(script(f"raise ValueError({n})") for n in range(6)))
    assert offered(server.requests[-1]) == {"give_up", "DONE"}


def test_the_users_own_tools_and_found_commands_are_within_reach(server, workspace):
    @command(effect="read")
    def tide(port: str) -> str:
        """The next high tide."""
        return f"{port}: 6:10"

    server.script('tide(port="Hull")', 'search_functions(query="download")', DONE)
    place = {"workspace": workspace, "base_url": server.url, "model": "tiny-1b"}
    assert Agent("Wann ist Flut?", commands=[tide], **place).run().status == "completed"
    first, second, third = server.requests
    assert "The next high tide." in first.last
    assert "Hull: 6:10" in second.last
    assert {"tide", "download_file"} & (offered(third) - offered(first)) == {"download_file"}


@pytest.mark.parametrize(
    ("form", "held_by"), [("json", "response_format"), ("react", "grammar"), ("code", "grammar")]
)
def test_each_format_has_examples_of_its_own_and_json_is_always_read(small, server, form, held_by):
    run = small({}, call("write_to_file", file="a", text="b"), done(), flags=["--format", form])
    request = server.requests[0]
    assert {"response_format", "grammar"} & set(request) == {held_by}
    assert request.texts[2].startswith({"json": "{", "react": "Thought", "code": "Plan: "}[form])
    assert (run.code, run.result["files"]) == (0, ["a"])


def test_the_code_format_needs_the_small_profile(small):
    run = small({}, DONE, flags=["--format", "code", "--profile", "standard"])
    assert (run.code, "--profile small" in run.err + run.out) == (2, True)


def test_a_model_that_thinks_has_room_for_it(small, server):
    run = small(
        {}, Stream("<think>Hmm", "length"), "Hello!", DONE, flags=["--context-tokens", 8192]
    )
    assert 5_000 < server.requests[0]["max_tokens"] < 7_800
    problems = [event["problem"] for event in run.events("replied")]
    assert ("still thinking" in problems[0], "no move" in problems[1]) == (True, True)


def test_the_standard_profile_has_no_example_and_all_five_thoughts(play, server):
    play(done(), goal="Say hi.")
    request = server.requests[0]
    thoughts = request["response_format"]["json_schema"]["schema"]["properties"]["thoughts"]
    assert thoughts["required"] == ["text", "reasoning", "plan", "criticism", "speak"]
    assert len(request["messages"]) == 2
