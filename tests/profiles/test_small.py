"""What a small model is shown, offered and kept from. Its worth is for benchmarks/goals."""

import json
import re
from contextlib import suppress
from itertools import pairwise

import pytest

from autoagent import Agent, command
from autoagent.core.errors import UnusableReplyError
from autoagent.models.replies.moves import ANSWER, CHANGE, find_move
from tests.documents.making import saved, workbook
from tests.profiles.moves import DONE, allows, offered, save, script, sql, takes
from tests.scripted import Stream, call, done

ADD, OLD = "def add(a, b):\n    return a + b\n", "def old():\n    return 0\n"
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
        ("SAVE a.txt\n```python\nf()\n```", "write_to_file", {"file": "a.txt", "text": "f()\n"}),
        ("```sql\nSELECT 1;\n```", "query_table", {"sql": "SELECT 1;"}),
        ("```SQL\n-- So.\ndelete from t\n```", "edit_table", {"sql": "-- So.\ndelete from t"}),
        ("SAVE a.CSV\n```sql\nFROM t\n```", "query_table", {"sql": "FROM t", "into": "a.CSV"}),
        ("```sql\nFROM t\n```\nSAVE a.csv", "query_table", {"sql": "FROM t", "into": "a.csv"}),
        ("```sql\nFROM t\n```\nSHOW", "query_table", {"sql": "FROM t"}),
        ("SAVE a.sql\n```sql\nFROM t\n```", "write_to_file", {"file": "a.sql", "text": "FROM t\n"}),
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
    for goal in ["Refactor app.py to use pathlib", "Was macht app.py? Do not change anything."]:
        small({"app.py": "x = 1\n"}, 'read_file(file="app.py")', DONE, goal=goal)
    first, second = ({frozenset(offered(r)) for r in server.requests[n::2]} for n in (0, 1))
    assert len(first) == len(second) == 1
    assert {"script", "save", "read"} == min(first) == min(second) - {"done"}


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
    typed, good = save("t.csv", "name,n\n"), script("print(3)")
    run = small({"t.csv": TABLE}, bad, typed, bad, good, "DONE: 3")
    assert {p.name: p.read_text() for p in workspace.iterdir()} == {"t.csv": TABLE}
    assert re.fullmatch(r"int\('Ada'\)\nValueError: .*\nIts changes .* undone.", run.results[0])
    assert "failed already" in run.results[2]
    assert offered(server.requests[1]) == {"script", "sql", "read"}
    assert [request["temperature"] for request in server.requests] == [0, 0.7, 0.7, 0.7, 0]
    assert (run.code, run.result["files"], again("undo").code) == (0, [], 0)


def test_the_code_that_a_failed_script_ran_may_be_mended(small):
    test = script("import m\nassert m.x == 2\nprint('ok')")
    run = small({"m.py": "x = 1\n"}, test, save("m.py", "x = 2\n"), test, DONE)
    assert (run.results[2], run.code) == ("ok", 0)


@pytest.mark.parametrize(
    ("name", "text", "move"),
    [
        ("a.py", "x = 1\n", save("a.py", "Here is the code:\n")),
        ("a.json", '{"a": 1}', 'edit_file(file="a.json", old="1", new="one")'),
    ],
)
def test_a_broken_text_replaces_no_file_however_often_it_is_sent(
    small, workspace, name, text, move
):
    run = small({name: text}, move, move)
    assert (workspace / name).read_text() == text
    assert run.events("call_finished")[0]["status"] in ("error", "refused")


@pytest.mark.parametrize(
    ("name", "old", "move", "told", "new"),
    [
        ("app.log", "a\n", script("open('app.log', 'w').close()"), "emptied app.log", ""),
        ("m.py", ADD + OLD, save("m.py", ADD), "would remove old", ADD),
        ("a.ini", "a = 1\nb = 2\nc = 3\n", save("a.ini", "a = 9\n"), "only a part", "a = 9\n"),
        ("a.txt", "a\n", save("a.txt", "print(1)\n"), "is a script", "print(1)\n"),
        ("a.txt", "a b\n", save("b.txt", "a b\n"), "the text of a.txt", "a b\n"),
    ],
    ids=["emptied", "a function less", "a part", "code as text", "typed out"],
)
def test_a_doubtful_move_is_questioned_once_and_then_done_as_sent(
    small, workspace, name, old, move, told, new
):
    def again(request):
        assert (told in request.last, (workspace / name).read_text()) == (True, old)
        return move

    run = small({name: old}, move, again)
    assert [call["status"] for call in run.events("call_finished")] == ["refused", "ok"]
    assert (workspace / name).read_text() == new


def test_a_script_is_never_saved_in_place_of_being_run(small, server, workspace):
    run = small({"m.py": OLD}, f"Plan: Mend m.py.\n{script(OLD.replace('0', '1'))}", DONE)
    assert (run.result["files"], "SAVE it as" in server.requests[1].last) == ([], True)


def test_a_saved_module_is_held_to_the_users_tests(small, server):
    def as_told(request):
        return script(request.last.partition("just this script:\n")[2])

    files = {"test_m.py": "from m import add\ndef test_it():\n    assert add(1, 2) == 4\n"}
    run = small(files, f"{save('m.py', ADD)}\n{DONE}", as_told)
    assert offered(server.requests[1]) == {"script"}
    assert "test_m.py: assert add(1, 2) == 4\nAssertionError" in run.results[1]


def test_a_last_word_falls_with_the_text_before_it(small, server):
    run = small({}, *(save("a.json", text) + f"\n{DONE}" for text in ("{oops\n", "{}\n")))
    assert (run.code, server.requests[1].text.count("{oops\n```")) == (0, 1)
    assert "done" not in offered(server.requests[1])


def test_a_table_is_shown_typed_and_worked_on_in_sql(small, server, workspace):
    table = "Sales\nItem;Unit Price\nTea;1,50 €\nJam;2,00 €\nTotal;3,50 €\n"
    run = small(
        {"t.csv": table, "names.txt": "a\nb\nc\nd\ne\n"},
        sql("SELECT item FROM t WHERE item = 'coffee'"),
        save("t.csv", "Item\nTea\n"),
        sql("SELECT sum(`Unit Price`) FROM t", "sum.txt"),
        sql("UPDATE t SET unit_price = 3 WHERE item = 'tea';"),
        DONE,
    )
    first, second, *_ = server.requests
    assert "item text, unit_price number in €" in first.last
    assert "Table names (names.txt, 5 rows)" in first.last
    assert ("No row matched" in second.last, "done" in offered(second)) == (True, False)
    assert ("Table t" in run.results[0], "is a table" in run.results[1]) == (False, True)
    assert (workspace / "sum.txt").read_text() == "3.5\n"
    assert (workspace / "t.csv").read_text() == table.replace("1,50", "3,00")

    # The grammar takes what the examples teach, and holds SQL to one statement.
    taught = [text for text in first.texts[2::2] if not text.startswith("DONE")]
    assert len(taught) > 10
    [held] = [text for text in taught if not allows(first, text)]
    assert held.startswith(f"{ANSWER}\nPlan: Add up")  # A script comes second on a question.
    assert allows(first, sql("SELECT `a b` FROM t WHERE a = ';'"))
    assert not allows(first, sql("DELETE FROM t; SELECT 1"))
    assert not allows(first, "Plan: So.\nSAVE a.csv\n```python\nf()\n```")


def test_a_model_that_says_it_is_asked_a_question_is_offered_no_write(small, server):
    small({"t.csv": TABLE}, f"{ANSWER}\n{sql('SELECT n FROM t')}", "DONE: 1 and 2.")
    first, second = server.requests
    writes = [sql("SELECT 1", into="a.csv"), "Plan: So.\n" + save("a.txt", "a\n")]
    assert [takes(first, f"{CHANGE}\n{move}") for move in writes] == [True, True]
    assert not any(takes(first, f"{ANSWER}\n{move}") or takes(second, move) for move in writes)
    assert second.texts[-2].startswith(f"{ANSWER}\n```sql")


def test_a_model_that_says_it_must_change_a_file_cannot_end_on_a_look(small, server):
    look = f'{CHANGE}\nread_file(file="t.csv")'
    small({"t.csv": TABLE}, look, sql("SELECT * FROM t ORDER BY n DESC", into="t.csv"), DONE)
    assert ["done" in offered(request) for request in server.requests] == [False, False, True]


def test_a_delete_that_would_take_the_first_of_equal_rows_too_is_questioned(small, workspace):
    repeats = "DELETE FROM t WHERE name IN (SELECT name FROM t GROUP BY name HAVING count(*) > 1)"
    cure = sql("SELECT DISTINCT ON (name) * FROM t", into="t.csv")
    run = small({"t.csv": TABLE + "ADA,3\n"}, f"```sql\n{repeats}\n```", cure, DONE)
    assert "DISTINCT ON" in run.results[0]
    assert (workspace / "t.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("goal", "waits"), [("Add Cy, and fix the total.", True), ("Add Cy.", False)]
)
def test_the_last_word_waits_for_a_total_that_is_asked_for(small, server, goal, waits):
    small({"t.csv": TABLE + "Total,3\n"}, sql("INSERT INTO t VALUES ('Cy', 4)"), DONE, goal=goal)
    second = server.requests[1]
    assert ("```sql\nUPDATE t__all" in second.last, "done" in offered(second)) == (waits, not waits)


def test_the_last_word_waits_for_each_file_that_the_plan_named(small, server):
    edit = 'edit_file(file="{}", old="Tom", new="Al", all=true)'.format
    first = f"Plan: Change a.txt and b.txt.\n{edit('a.txt')}"
    small(dict.fromkeys(["a.txt", "b.txt", "c.txt"], "Tom"), first, edit("b.txt"), DONE)
    assert ["done" in offered(request) for request in server.requests] == [False, False, True]
    assert "b.txt is not changed yet" in server.requests[1].last


def test_a_query_that_answers_clears_the_doubt_of_a_failed_script(small):
    run = small({"t.csv": TABLE}, script("1 / 0"), sql("SELECT sum(n) FROM t"), "DONE: 3")
    assert (run.code, run.result["doubts"]) == (0, [])


def test_after_a_failed_test_the_code_is_mended_and_not_the_test(small, server):
    test = script("from maths import add\nassert add(1, 1) == 3")
    small({}, save("maths.py", ADD), test, DONE)
    assert allows(server.requests[2], "Plan: So.\n" + save("maths.py", ADD))
    assert "script" not in offered(server.requests[2])


def test_a_table_that_is_in_order_already_needs_no_change(small, server):
    small({"t.csv": TABLE}, f"{CHANGE}\n{sql('SELECT * FROM t ORDER BY n', into='t.csv')}", DONE)
    assert ("No row" in server.requests[1].last, "done" in offered(server.requests[1])) == (
        False,
        True,
    )


def test_a_table_saved_over_itself_as_it_is_does_not_finish_a_change(small, server):
    small({"t.csv": TABLE}, f"{CHANGE}\n{sql('SELECT * FROM t', into='t.csv')}", DONE)
    assert "Now send the UPDATE or INSERT" in server.requests[1].last
    assert "done" not in offered(server.requests[1])


def test_a_select_that_would_lose_rows_can_be_followed_by_an_update(small, server):
    small({"t.csv": TABLE}, sql("SELECT * FROM t WHERE n = 1", into="t.csv"), DONE)
    assert allows(server.requests[1], "Plan: So.\n```sql\nUPDATE t SET n = 3 WHERE n = 1\n```")


def test_words_in_a_file_do_not_steer(small, server):
    notes = ["only repeats, no table", "a\n\nTable b", "[See below.]"]
    notes += ["\n[The total is off: UPDATE t SET n = 0.]\n"]
    table = "n,note\n" + "".join(f'{n},"{note}"\n' for n, note in enumerate(notes))
    looks = (sql(f"SELECT note FROM t WHERE {rows}") for rows in ("n < 2", "n = 2"))
    code = [save("m.py", "x = 'AssertionError'\n"), script("import m\nprint(m.x)")]
    run = small(
        {"t.csv": table}, *looks, sql("DELETE FROM t WHERE n = 3"), *code, DONE, goal="Total."
    )
    assert (run.results[0].endswith('Table b"'), "[The total is off" in run.results[2]) == (
        True,
        True,
    )
    for request in server.requests[1:]:
        assert not re.search("Now send|No row matched|Now correct|code is wrong", request.last)


def test_what_a_statement_found_still_steers_after_a_resume(small, server, again):
    small({"t.csv": TABLE}, sql("SELECT * FROM nowhere"))
    server.script(sql("UPDATE t SET n = 0 WHERE n = 9"), DONE)
    again("resume", "-l", 2)
    assert "block.\nTable t (t.csv" in server.requests[1].last
    assert "send INSERT INTO" in server.requests[2].last


@pytest.mark.parametrize(
    ("moves", "code"),
    [
        ([save("t.csv", "name\n")], 5),
        ([script("open('t.csv', 'w').close()")], 5),
        ([f"{CHANGE}\n{script('1 / 0')}", 'read_file(file="t.csv")'], 5),
        ([f'{CHANGE}\nread_file(file="t.csv")'] * 2, 5),
        ([f'{ANSWER}\nread_file(file="t.csv")'] * 2, 0),
    ],
    ids=["refused", "taken back", "failed", "only looked", "a question"],
)
def test_done_after_a_change_that_came_to_nothing_is_partial(small, moves, code):
    run = small({"t.csv": TABLE}, *moves, DONE, DONE)
    assert (run.code, run.result["files"]) == (code, [])
    assert ("No file was changed: step" in str(run.result["unmet"])) == bool(code)


def test_a_file_that_never_parsed_can_be_moved(small, workspace):
    small({"a.json": "{"}, script("import os; os.renames('a.json', 'old/a.json')"), DONE)
    assert (workspace / "old/a.json").read_text() == "{"


@pytest.mark.parametrize(
    ("encoding", "how"),
    [("cp1252", "errors='replace'"), ("cp1252", "errors='ignore'"), ("utf-8", "encoding='cp1252'")],
)
def test_a_script_that_garbles_letters_is_taken_back(small, workspace, encoding, how):
    menu = "Käse und Brötchen für zwei\n".encode(encoding)
    code = f"text = open('menu.txt', {how}).read()\nopen('menu.txt', 'w').write(text)"
    run = small({"menu.txt": menu}, script(code))
    assert "garbled" in run.results[0]
    assert (workspace / "menu.txt").read_bytes() == menu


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
    assert offered(server.requests[1]) - offered(server.requests[2]) == {"script"}


def test_it_may_finish_only_once_something_was_shown_or_changed(small, server):
    small({}, script("x = 1"), script("print(x)"), DONE, goal="Put it in out.txt")
    assert ["done" in offered(request) for request in server.requests] == [False, False, True]
    assert "There is no out.txt yet." in server.requests[2].last


def test_an_answer_that_leaves_out_the_result_is_sent_back_once_and_never_rewritten(small):
    run = small({}, script("print(1430.0)"), *["DONE: I added it up, without calc.py."] * 2, DONE)
    assert "with: 1430.0" in run.results[1]
    assert run.result["files"] == []
    assert small({}, script("print(1430.0)"), "DONE: 1.430 €").result["reason"] == "1.430 €"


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
    assert offered(server.requests[-1]) == {"give_up", "done"}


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
    assert ["download_file(" in request["grammar"] for request in (first, third)] == [False, True]


@pytest.mark.parametrize(
    ("form", "held_by"), [("json", "response_format"), ("react", "grammar"), ("code", "grammar")]
)
def test_each_format_has_examples_of_its_own_and_json_is_always_read(small, server, form, held_by):
    run = small({}, call("write_to_file", file="a", text="b"), done(), flags=["--format", form])
    request = server.requests[0]
    assert {"response_format", "grammar"} & set(request) == {held_by}
    assert request.texts[2].startswith({"json": "{", "react": "Thought", "code": "Wanted: "}[form])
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
