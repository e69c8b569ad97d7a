"""Making a script of steps, and putting parameters into it."""

import os
import subprocess
from unittest.mock import patch

import pytest

from autoagent.core.errors import UsageError
from autoagent.core.records import FileChange
from autoagent.jobs import swallowing
from autoagent.jobs.files import job_text
from autoagent.jobs.job import Job, folder_for, load_job
from autoagent.jobs.lifting import ignored_parameters, lifted, would_be_code
from autoagent.jobs.parameters import Parameter, declared_by, filled, values_of
from autoagent.jobs.script import drafts
from autoagent.jobs.steps import PYTHON, Step

WROTE = [FileChange(path="out.txt", before=None, after=None)]
ODD = """O'Neil "$(echo x)" `y` {z} \\ ; --"""


def cell(code, output="", *, writes=False, is_ok=True):
    return Step(PYTHON, {"code": code}, is_ok, output, WROTE if writes else ())


def script(*steps, answer="Done."):
    return next(drafts(steps, answer, "", says=False)).code.split()


def test_looks_are_left_out_and_definitions_kept_without_their_prints():
    made = script(
        Step("read_file", {"file": "a.csv"}, output="1"),
        cell("rows = load()\nprint(rows)", "[1]"),
        cell("print(rows[0])", "1"),
        cell("rows.sort()"),
        cell("save(rows)\nprint(len(rows))", "1", writes=True),
        Step("execute_shell", {"command_line": "cat out.txt"}, output="1"),
    )
    assert made == ["rows", "=", "load()", "rows.sort()", "save(rows)", "print(len(rows))"]


def test_a_failed_cell_gives_what_it_had_defined():
    failed = cell("x = 1\nboom()\nx = 2", 'File "<cell>", line 2, in <module>', is_ok=False)
    assert script(failed, cell("save(x)", writes=True)) == ["x", "=", "1", "save(x)"]


def test_a_cell_that_was_written_again_runs_once():
    first, second = (cell(f"a = 1\nb = 2\nsave(a {sign} b)", writes=True) for sign in "-+")
    assert "-" not in script(first, second)


def test_a_later_step_that_the_answer_drew_on_is_printed():
    steps = cell("save(1)", writes=True), cell("max(xs)", "912"), cell("min(xs)", "304")
    assert script(*steps, answer="At most 912.") == ["save(1)", "print(max(xs))"]


def run_lifted(code, value, **functions):
    made = lifted(code, {"who": Parameter()}, {"who": "Ann"})
    with patch.dict(os.environ, PARAM_WHO=value):
        exec(made, variables := functions)
    return made, variables["got"]


@pytest.mark.parametrize("line", ["printf %s Ann", "printf %s 'Ann'", 'printf %s "Ann"'])
def test_a_value_stays_text_in_a_shell_command(line):
    def shell(line):
        return subprocess.check_output(line, shell=True, text=True)

    made, got = run_lifted(f"got = execute_shell({line!r})", ODD, execute_shell=shell)
    assert (got, would_be_code(made, ODD)) == (ODD, False)


def test_a_value_stays_text_in_a_query():
    import sqlite3

    def query(sql):
        return sqlite3.connect(":memory:").execute(sql).fetchone()[0]

    made, got = run_lifted("got = query_table(\"SELECT 'Ann'\")", ODD, query_table=query)
    assert (got, would_be_code(made, ODD)) == (ODD, False)


def test_a_value_stays_text_in_python():
    assert run_lifted('got = f"{1:>2} Ann, Anna"', ODD)[1] == f" 1 {ODD}, Anna"


@pytest.mark.parametrize("use", ['execute_shell(f"ls {x}")', "query_table(f\"SELECT '{x}'\")"])
def test_a_script_that_pastes_values_into_commands_takes_only_plain_ones(use):
    assert would_be_code(use, ODD)
    assert not would_be_code(use, "South")


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("""execute_shell("awk '$1 == \\"Ann\\"' a")""", {"who": "Ann"}),
        ("rows[:2], round(x, 2)", {"who": "2"}),
        ('os.environ["PARAM_WHO"], name == "ann"', {"who": "Ann"}),
    ],
)
def test_a_value_that_cannot_be_lifted_is_known_to_be_ignored(code, values):
    made = lifted(code, declared_by(values), values)
    assert list(ignored_parameters(made, {"who": "7"}, values)) == ["who"]
    assert list(ignored_parameters(made, values, values)) == []


def test_only_errors_that_nothing_is_done_about_are_noted():
    code = """from contextlib import suppress
try: int("a")
except ValueError: pass
with suppress(KeyError): {}["b"]
try: int("c")
except ValueError: float("1".strip(str(0)))
"""
    with patch.dict("builtins.__dict__"):
        exec(swallowing.SET_UP, {})
        exec(swallowing.noting(code), {})
        noted = swallowing.swallowed_in(eval(swallowing.REPORT)).values()
    assert [text[-3:] for text in noted] == ["'a'", "'b'"]


def test_a_job_reads_back_as_it_was_written():
    values = {"id": "007", "top": "5", "rate": "0.25", "on": "true", "day": "2027-01-31", "x": ODD}
    parameters = declared_by(values)
    job = Job(folder_for("a"), (f"{ODD}\n合计",), {"files": ["a b"]}, parameters, ("{id}.md",))
    assert [each.type for each in parameters.values()] == (
        ["text", "integer", "number", "boolean", "date", "text"]
    )
    assert load_job(job.folder, job_text(job)) == job
    assert job.values() == values
    assert filled("{id} {x} {other}", values) == f"007 {ODD} {{other}}"


@pytest.mark.parametrize(
    ("given", "error"),
    [
        (["dya=1"], 'Did you mean "day"'),
        (["day"], "NAME=VALUE"),
        (["day=31.1."], "YYYY-MM-DD"),
        ([], 'needs a value for "day"'),
    ],
)
def test_unfit_values_are_refused(given, error):
    with pytest.raises(UsageError, match=error):
        values_of({"day": Parameter("date")}, given)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('goals = "a"\noutput = []', 'line 2.*Did you mean "outputs"'),
        ('format = 2\ngoals = "a"', "format 1, not 2"),
        ("goals = []", "no goal"),
        ('goals = "a"\n[parameters]\nn = { type = "integer", default = "x" }', "line 3.*whole"),
    ],
)
def test_a_mistake_in_a_job_gets_its_line(text, error):
    with pytest.raises(UsageError, match=error):
        load_job(folder_for("a"), text.encode())
