import os
import re
import subprocess
import threading
import time
from hashlib import sha256
from pathlib import Path
from unittest.mock import Mock

import pytest

from autoagent.core.environment import Environment
from autoagent.core.events import CallStarted, Compared, Judged
from autoagent.core.records import FileChange, FileState
from autoagent.core.settings import Settings
from autoagent.engine.state import RunState
from autoagent.proof.damage import damage_doubts
from autoagent.proof.damage_hook import DamageHook
from autoagent.workplace.own_writes import OwnWrites
from autoagent.workspace.paths import Workspace
from tests.documents.making import saved, workbook
from tests.scripted import call, done


@pytest.fixture(autouse=True)
def _no_worker(monkeypatch):
    monkeypatch.setattr("autoagent.documents.bounds._ask", lambda name, job: job())


PEOPLE = "name,zip,age\nAnn,00501,30\nBob,10115,40\n"
# As a library that guesses types would do it, without the time that importing one takes.
CARELESS = """
def to_csv(file):
    text = open("people.csv").read().replace("005", "5").replace("Bob", "Rob")
    with open(file, "w") as out:
        out.write(text)
"""
IN_PLACE = call("execute_python_code", code=CARELESS + "to_csv('people.csv')")
MANGLED = "name,zip,age\nAnn,501,30\nRob,10115,40\n"
LOST = 'leading zeros in 1 cell of column "zip" (00501 → 501)'


@pytest.fixture
def people(workspace):
    (workspace / "people.csv").write_text(PEOPLE)
    return workspace / "people.csv"


def test_damage_is_put_back_and_kept_and_the_cure_leaves_no_doubt(play, people):
    cure = call("edit_file", file="people.csv", old="Bob", new="Rob")
    run = play(IN_PLACE, cure, done())
    assert LOST in run.results[0]
    assert "edit_table" in run.results[0]
    assert people.read_text() == PEOPLE.replace("Bob", "Rob")
    [kept] = Path(os.environ["AUTOAGENT_HOME"]).glob("rescued/*/people.csv")
    assert kept.read_text() == MANGLED
    assert (run.result["doubts"], run.result["steps"]) == ([], 3)
    assert run.result["edits"] == {"people.csv": "1 cell changed"}


def test_the_user_is_shown_the_loss_when_the_model_insists_and_it_is_then_a_doubt(
    cli, server, run_flags, people
):
    server.script(IN_PLACE, IN_PLACE, done(), done())
    run = cli("run", *run_flags, "--goal", "Bob is Rob.", stdin="a\ny\na\n")
    assert people.read_text() == MANGLED
    asked = run.out[run.out.index("--- a/people.csv") :]
    assert (
        asked.index("-B2 (zip): 00501") < asked.index("def to_csv") < asked.index("undone before")
    )
    assert f"- people.csv has lost {LOST}" in run.out


@pytest.mark.linux
def test_rows_that_went_cost_no_step_and_are_named_to_both(cli, server, run_flags, people):
    server.script(call("execute_shell", command_line="sed -i -e 1p -e /Bob/d people.csv"), done())
    run = cli("run", "-c", *run_flags, "--goal", "Tidy it.")
    assert "1 row removed: row 3 (Bob | 10115 | 40). 1 repeated header" in server.requests[1].last
    assert "bytes  1 row removed, 1 repeated header added" in run.out
    assert "doubt" not in run.out


def test_a_value_mangled_into_a_new_file_is_a_doubt_until_it_is_mended(play, people):
    careless = call("execute_python_code", code=CARELESS + "to_csv('out.csv')")
    mend = call("execute_shell", command_line="cp people.csv out.csv")
    run = play(careless, done(), mend, done())
    assert "from people.csv into out.csv" in run.results[0]
    assert "out.csv has lost leading zeros" in run.results[1]
    assert run.result["doubts"] == []


@pytest.mark.parametrize(
    ("meant", "has_objected", "is_doubt"),
    [
        (None, True, True),
        ("All is as asked.", False, True),
        ("All is as asked.", True, False),
        ("The goals want plain numbers in people.csv.", False, False),
    ],
)
def test_meant_settles_a_loss_if_it_names_the_file_or_answers_the_doubt(
    meant, has_objected, is_doubt
):
    state, file = RunState(), FileState(kind="file", mode=0o644)
    state.apply(Compared(step=2, path="people.csv", lost=LOST, unasked=("leading zeros/zip",)))
    state.apply(CallStarted(step=4, call=4, name="task_complete", args={"meant": meant}))
    objection = Judged(layer="doubts", claim=3, doubts=("people.csv has lost",))
    evidence = Mock(
        run=Mock(state=state),
        calls=[],
        judged=[objection] if has_objected else [],
        changes={"people.csv": FileChange(path="people.csv", before=file, after=file)},
    )
    assert bool(damage_doubts(evidence)) == is_doubt
    assert LOST in state.compared[0].in_words(())


def test_a_step_that_was_cut_off_is_judged_at_the_end(play, again, server, people, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(DamageHook, "after_call", Mock(side_effect=KeyboardInterrupt))
        play(IN_PLACE)
    server.script(done(), done())
    assert again("resume", "-c").result["doubts"] == [f"people.csv has lost {LOST}"]


@pytest.mark.linux
def test_a_save_of_the_users_after_the_steps_own_write_stays(play, people, workspace):
    def save():
        while people.read_text() != MANGLED:
            time.sleep(0.01)
        people.write_text(MANGLED + "Cy,20095,50\n")
        (workspace / "saved").touch()

    threading.Thread(target=save, daemon=True).start()
    wait = "\nimport os, time\nwhile not os.path.exists('saved'): time.sleep(0.01)"
    run = play(
        call("execute_python_code", code=f"{CARELESS}to_csv('people.csv'){wait}"), done(), done()
    )
    assert people.read_text().endswith("Cy,20095,50\n")
    assert "It was left so" in run.results[0]


def test_a_save_of_the_users_is_not_blamed_on_a_step_that_reads_the_file(play, people, workspace):
    def save():
        while not (workspace / "begun").exists():
            time.sleep(0.01)
        people.write_text(MANGLED)

    threading.Thread(target=save, daemon=True).start()
    wait = "cat people.csv > begun; until grep -q ,501 people.csv; do sleep 0.01; done"
    run = play(call("execute_shell", command_line=wait), done())
    assert (people.read_text(), run.result["doubts"]) == (MANGLED, [])


def test_a_small_models_next_script_starts_from_the_file_as_it_was_put_back(play, people):
    careful = "text = open('people.csv').read()\nopen('people.csv', 'w').write(text + 'Cy,7,5\\n')"
    mend = call("execute_python_code", code=careful)
    run = play(IN_PLACE, mend, done(), flags=["--profile", "small", "--attempts", "1"])
    assert LOST in run.results[0]
    assert people.read_text() == PEOPLE + "Cy,7,5\n"


@pytest.mark.parametrize("writers", ["run", "run run", "user run", "run user", "run user run"])
@pytest.mark.linux
def test_a_file_is_the_runs_alone_only_if_each_write_was_announced(people, workspace, writers):
    place = Workspace(Settings(workspace=str(workspace)), Environment({}))
    before = FileState(kind="file", mode=0o644, digest=sha256(people.read_bytes()).hexdigest())
    writes = OwnWrites(place)
    for number, writer in enumerate(writers.split()):
        if writer == "run":
            place.write_bytes("people.csv", b"%d" % number)
        else:
            people.write_text("saved")
    is_shared = writes.is_shared(FileChange(path="people.csv", before=before, after=None))
    writes.close()
    assert is_shared == ("user" in writers)


def test_diff_is_by_cell_when_asked_and_a_patch_in_a_pipe(play, cli, workspace, tmp_path):
    old, new = (saved(workbook(["item", "qty"], ["pen", n]).save) for n in (2, 5))
    (workspace / "a.xlsx").write_bytes(old)
    (workspace / "new.bin").write_bytes(new)
    play(call("execute_shell", command_line="cp new.bin a.xlsx; echo hi > note.txt"), done())
    readable = cli("diff", "--readable", "-w", workspace).out
    assert "-B2 (qty): 2\n+B2 (qty): 5\n" in readable
    assert "\n+hi\n" in readable
    (tmp_path / "a.xlsx").write_bytes(old)
    patch = os.fsencode(cli("diff", "-w", workspace).out)
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path, check=True)
    assert (tmp_path / "a.xlsx").read_bytes() == new


def test_what_git_or_a_copy_of_the_users_own_file_brings_stays(play, people, workspace):
    (workspace / "export.csv").write_text(MANGLED + "Cy,1,2\n")
    (workspace / "other.csv").write_text(PEOPLE)
    people.write_text(MANGLED)
    commit = "git add .; git -c user.name=a -c user.email=a@b commit -qm."
    subprocess.run(f"git init -q; {commit}", shell=True, cwd=workspace, check=True)
    people.write_text(PEOPLE)
    line = "git checkout people.csv", "cp export.csv other.csv"
    run = play(*(call("execute_shell", command_line=each) for each in line), done())
    assert (people.read_text(), run.result["doubts"]) == (MANGLED, [])
    assert (workspace / "other.csv").read_text().startswith(MANGLED)


def test_our_commands_excuse_only_the_file_that_they_edited(play, people):
    text = "text = ''.join(open('people.csv').read().split('00'))\n"
    codes = [
        text
        + "with open('people.csv', 'w') as f: print(text, file=f)\nappend_to_file('n.txt', 'x')",
        text + "write_to_file('people.csv', text)",
    ]
    run = play(*(call("execute_python_code", code=code) for code in codes), done())
    assert [LOST in result for result in run.results[:2]] == [True, True]
    assert people.read_text() == PEOPLE


def test_the_same_save_after_other_cells_is_not_insisting(play, people):
    save = call("execute_python_code", code="to_csv('people.csv')")
    define = call("execute_python_code", code=CARELESS)
    run = play(define, save, define, save, done())
    assert (people.read_text(), run.result["doubts"]) == (PEOPLE, [])


def test_a_folder_edit_splits_no_cell_and_names_what_it_passed_over(play, people, workspace):
    for name in ("a.txt", "b.xltx", "~$c.docx"):
        (workspace / name).write_text("Bob")
    run = play(call("edit_file", file=".", old="Bob", new="Bob, Jr", all=True), done(), done())
    assert people.read_text() == PEOPLE
    assert "people.csv. That would give some rows another number of columns" in run.results[0]
    assert "Not searched: b.xltx." in run.results[0]
    assert "~$" not in run.results[0]


def test_the_report_and_the_reviewer_are_shown_a_workbooks_old_and_new_cell(
    play, cli, server, workspace, tmp_path
):
    (workspace / "a.xlsx").write_bytes(saved(workbook(["item", "qty"], ["pen", 2]).save))
    edit, verdict = call("set_cells", file="a.xlsx", cells={"B2": 5}), done("1 | unmet | | No.")
    play(edit, done(), "1. There are 5 pens.", *[verdict] * 3, flags=["--verify"])
    assert any("-B2 (qty): 2\n+B2 (qty): 5" in request.text for request in server.requests)
    cli("report", "-w", workspace, "-o", page := tmp_path / "report.html")
    assert re.findall(r"B2 \(qty\): (\d)", page.read_text())[:2] == ["2", "5"]
