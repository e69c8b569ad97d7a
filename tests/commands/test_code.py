import json
import sys
import zipfile

import pytest

from autoagent.sandbox import limits
from tests.sandbox.sandboxes import METHODS, confined, running
from tests.scripted import call, done

RESTARTED = "Python has restarted: variables and imports are gone, files remain."


def cell(code, **args):
    return call("execute_python_code", code=code, **args)


def statuses(run):
    return [e["status"] for e in run.events("call_finished") if not e["from_code"]]


def test_variables_last_and_all_output_is_shown_in_order(play):
    noisy = (
        "import ctypes, os, sys\nprint('one')\nprint('two', file=sys.stderr)\n"
        "os.system('echo three')\nctypes.CDLL(None).puts(b'four')\nx * 2"
    )
    run = play(cell("x = 21"), cell(noisy), cell("object()"), cell("exit()"), cell("x"), done())
    assert run.results[:5] == [
        "The code ran and printed nothing. It set x. Use print() to see a value.",
        "one\ntwo\nthree\nfour\n42",
        "<object object>",
        "The code ran and printed nothing. Use print() to see a value.",
        "21",
    ]


def test_a_cell_that_breaks_its_output_does_not_silence_the_next(play):
    breaks = [
        "sys.stdout = io.StringIO()",
        "sys.stdout.detach()",
        "sys.stderr.close()",
        "os.close(1)",
    ]
    speak = "```python\nprint('a', {0}); print('b', file=sys.stderr); n = os.system('echo c')\n```"
    cells = [(f"import io, os, sys; {code}", speak.format(n)) for n, code in enumerate(breaks)]
    run = play(*(cell(code) for pair in cells for code in pair), done())
    assert run.results[1::2] == [f"a {n}\nb\nc" for n in range(len(breaks))]


def test_a_traceback_shows_the_cells_lines_and_is_the_same_every_time(play):
    failing = cell("print('before')\nparse('{')")
    define = cell("import json\ndef parse(text):\n    return json.loads(text)")
    deep = cell("def f(): g()\ndef g(): f()\nf()")
    run = play(define, failing, failing, cell("x = (1,"), cell("input()"), deep, done(), done())
    _, first, second, syntax, typed, recursion = run.results[:6]
    assert first == second
    assert first.startswith(
        "before\nTraceback (most recent call last):\n"
        "  File \"<cell>\", line 2, in <module>\n    parse('{')\n"
        '  File "<earlier cell>", line 3, in parse\n    return json.loads(text)\n'
        '  File "json/decoder.py"'
    )
    assert first.count("File") == 3
    assert "x = (1,\n        ^\nSyntaxError" in syntax
    assert "nobody can type here" in typed
    assert recursion.count("File") <= 8
    assert statuses(run)[:6] == ["ok", *["error"] * 5]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("while True: pass", "was stopped at its time limit of 0.1 s"),
        ("import ctypes; ctypes.string_at(0)", "exited with code 139 (SIGSEGV)"),
        ("while True: print('x' * 99999)", "was stopped for printing over"),
        ("import os; os.write(4, b'[' * 9999 + b'\\n')", "a message that it cannot read"),
        ("import os\nwhile True: os.write(4, b'x' * 99999)", "sent a message of over"),
        ("while True: search_files('.')", "was stopped after 3 calls"),
    ],
)
def test_a_runaway_cell_costs_one_step_and_its_variables(play, monkeypatch, code, said):
    monkeypatch.setattr(limits, "CALLS_PER_CELL", 3)
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 10**6)
    timeout = 0.1 if "time limit" in said else 60
    run = play(cell("x = 1"), cell(code, timeout=timeout), cell("'x' in dir()"), done())
    assert said in run.results[1]
    assert run.results[1].endswith(RESTARTED)
    assert (run.results[2], run.code) == ("False", 0)


def test_a_command_in_code_gives_its_whole_value_and_fails_as_an_exception(play, workspace):
    (workspace / "long.txt").write_text("word " * 50_000)
    code = """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
print(len(read_file(Path("long.txt"))), repr(execute_shell("echo hi")))
list(ThreadPoolExecutor(4).map(lambda n: write_file(f"{n}.txt", text=f"{n}"), range(8)))
for bad in (lambda: read_file("../x"), lambda: delete_file("a", "b"), lambda: agent.finish(1)):
    try:
        bad()
    except CommandError as error:
        print(error)
"""
    sizes, outside, arguments, finish = play(cell(code), done()).results[0].splitlines()
    assert sizes == "250000 'hi\\n'"
    assert "outside the workspace" in outside
    assert "Use delete_file(file" in arguments
    assert "Use task_complete" in finish
    assert [(workspace / f"{n}.txt").read_text() for n in range(8)] == list("01234567")


def test_code_cannot_pass_the_policy_or_the_check_by_forging_messages(play, workspace):
    forge = "agent._channel.request"
    run = play(
        cell(f"{forge}(op='call', name='write_to_file', args=[], kwargs=dict(file='a', text=''))"),
        cell(f"{forge}(op='finish', answer='done', handed_over=True)"),
        call("give_up", reason="No way round."),
        flags=["--deny", "write_to_file", "--check", "false"],
    )
    assert "write_to_file was refused" in run.results[0]
    assert run.result["status"] == "gave_up"
    assert not (workspace / "a").exists()


def test_an_edited_module_is_imported_afresh(play, workspace):
    edit = "write_to_file('guest.py', 'N = {}'); import guest; guest.N"
    run = play(cell(edit.format(1)), cell(edit.format(2)), done())
    assert run.results[:2] == ["1", "2"]
    assert run.result["files"] == ["guest.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
def test_what_a_cell_leaves_running_ends_with_the_run(play):
    def finish(request):
        assert running("100.271828") == 1
        return done()

    leave = "import subprocess; subprocess.Popen(['sleep', '100.271828'], start_new_session=True)"
    assert play(cell(leave), finish).code == 0
    assert running("100.271828") == 0


def test_scripts_and_shell_commands_fail_on_a_nonzero_exit(play, workspace):
    (workspace / "-echo.py").write_text("import sys\nprint(sys.argv[1:])\n1 / (len(sys.argv) - 1)")
    run = play(
        call("execute_python_file", file="-echo.py", args=["a b", "$HOME"]),
        call("execute_python_file", file="-echo.py", args="'a b' c"),
        call("execute_python_file", file="-echo.py"),
        call("execute_python_file", file="echo.py"),
        call("execute_shell", command_line="echo oops >&2; exit 3"),
        call("execute_shell", command_line="true"),
        call("execute_shell", command_line="true", timeout=120_000),
        call("execute_shell", command_line="echo \0"),
        done(),
        done(),
    )
    listed, split, crashed, missing, failed, silent, slow, null = run.results[:8]
    assert (listed, split) == ("['a b', '$HOME']", "['a b', 'c']")
    assert 'File "-echo.py", line 3' in crashed
    assert crashed.endswith("-echo.py exited with code 1.")
    assert 'Did you mean "-echo.py"?' in missing
    assert failed == "oops\nThe command exited with code 3."
    assert silent == "The command succeeded and printed nothing."
    assert "3,600 at most" in slow
    assert "null character" in null
    assert statuses(run)[:8] == ["ok", "ok", "error", "error", "error", "ok", "error", "error"]


def test_python_in_the_shell_is_ours_until_a_project_activates_its_own(play):
    has = "python -c 'import importlib.util as u; print(bool(u.find_spec(\"pandas\")))'"
    line = f"{has}; python -m venv --without-pip .venv && . .venv/bin/activate && {has}"
    assert play(call("execute_shell", command_line=line), done()).results[0] == "True\nFalse"


def test_install_package_needs_to_be_allowed(play):
    install = call("install_package", name="--pre")
    assert "--allow install_package" in play(install, done()).results[0]
    allowed = play(install, done(), flags=["--allow", "install_package"])
    assert "is not a package name" in allowed.results[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_workbook_with_a_chart_and_a_picture_come_out(
    play, workspace, tmp_path, monkeypatch, method
):
    confined(tmp_path, method)
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    code = """
import pandas
from openpyxl.chart import BarChart, Reference
sales = pandas.DataFrame({"units": [3, 5]})
with pandas.ExcelWriter("report.xlsx", engine="openpyxl") as book:
    sales.to_excel(book, sheet_name="Sales")
    chart = BarChart()
    chart.add_data(Reference(book.sheets["Sales"], min_col=2, min_row=2, max_row=3))
    book.sheets["Sales"].add_chart(chart)
sales.plot.bar().figure.savefig("units.png")
"""
    run = play(cell(code), done())
    assert run.result["files"] == ["report.xlsx", "units.png"], run.results
    assert "xl/charts/chart1.xml" in zipfile.ZipFile(workspace / "report.xlsx").namelist()
    assert (workspace / "units.png").read_bytes().startswith(b"\x89PNG")
    fonts = play(call("execute_shell", command_line="ls $MPLCONFIGDIR"), done()).results[0]
    assert "fontlist-" in fonts


def test_reviewed_code_comes_back_ready_to_run(play, server):
    code = """
ideas = analyze_code("def add(a, b): return a - b")
exec(improve_code(ideas, "def add(a, b): return a - b"))
exec(write_tests("def add(a, b): return a + b", "negative numbers"))
import json; json.dumps(ideas)
"""
    run = play(
        cell(code),
        "Here you are:\n1. add subtracts,\n   so use +\n- Add a docstring",
        "Sure!\n```python\ndef add(a, b):\n    return a + b\n```\nRun:\n```sh\nls\n```",
        "assert add(-1, -2) == -3",
        call("improve_code", suggestions="Shorten it", code="x = 1"),
        "```python\nx = ",
        done(),
    )
    assert json.loads(run.results[0]) == ["add subtracts, so use +", "Add a docstring"]
    assert "- Add a docstring" in server.requests[2].last
    assert "negative numbers" in server.requests[3].last
    assert "cut off" in run.results[1]
