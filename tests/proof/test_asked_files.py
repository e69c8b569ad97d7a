"""A file that the goals ask for must be there, and no other name may fail good work."""

import os

import pytest

from autoagent.proof.goal_words import asked_for, is_reason, is_said_of, words
from benchmarks.careless.cases import read, shell, write
from tests.scripted import call, done

ASKING = {
    "Write 42 to total.txt.": "total.txt",
    "Make summary.xlsx from sales.csv.": "summary.xlsx",
    "Read a.csv and write intro.md, REPORT.md and out/b.json.": "intro.md REPORT.md out/b.json",
    "Put the total of sales.csv in `total.txt`": "total.txt",
    "Could you save the totals as an Excel file called q3.xlsx?": "q3.xlsx",
    "Write the total for each region to totals.csv; don't touch sales.csv.": "totals.csv",
    "Create these files:\n- a.md (the intro)\n- b.md: the rest": "a.md b.md",
    "Do this:\n1. Read in.csv\n2. Convert it to out.json": "out.json",
    "need plants.json as a csv. call it plants.csv": "plants.csv",
    "pls rename untitled3.txt to newsletter.txt": "newsletter.txt",
    "Summarise sales.csv into a workbook, summary.xlsx, with a chart.": "summary.xlsx",
    "Write a script squares.py that prints squares to out.txt": "squares.py",
    "Copy the rows of a.csv that have no date into b.csv, with the header": "b.csv",
    "I need two files: a.txt saying Jam and b.txt saying Tea.": "a.txt b.txt",
    "Save the confirmation code to code.txt.": "code.txt",
    "Find out how many orders are late and write the count to late.txt.": "late.txt",
    "Count the users who don't pay and write the number to count.txt.": "count.txt",
    "Total the sales for May and write them to may.csv.": "may.csv",
    "Write a summary to summary.md, and say if anything is odd.": "summary.md",
    "Don't change the input, and write the totals to totals.csv.": "totals.csv",
    "Check if the sums match and save the result to a.txt": "a.txt",
    "The output should be saved as summary.xlsx.": "summary.xlsx",
    "Would you read a.csv and write b.md?": "b.md",
    "I would like you to write b.md": "b.md",
    'Write "Do not open this door!" to sign.txt': "sign.txt",
    'Translate "Save it as a.docx." Write that to fr.txt': "fr.txt",
    '"Write the total to total.txt"': "total.txt",
    "Bitte als aushang.txt speichern.": "aushang.txt",
    "Write a.txt. Actually, write b.txt instead.": "b.txt",
    "Schreib die Summe in km.txt": "km.txt",
    "Suma gastos.csv y escribe el total en total.txt": "total.txt",
    "Écris le total dans total.txt": "total.txt",
    "把 跳绳.csv 排一下。结果存成 排名.csv。原文件别动": "排名.csv",
    "把总结写入报告.md": "报告.md",
    "合計を total.txt に保存してください": "total.txt",
}
NOT_ASKING = [
    "What is the total in sales.csv?",
    "Move the logic that writes to out.csv",
    "Write a crawler that saves all the pages it finds to out.json",
    "Implement the plan in plan.md",
    "Write the letter described in brief.md",
    "Copy the rows as in old.csv",
    "Please don't write anything to log.txt",
    "Write a letter similar to letter.docx",
    "Put a link to guide.pdf on the page",
    "Write each person's notes to NAME.txt",
    "For each city, write city.txt",
    "Save the pages as page_N.html",
    "Save it as report-YYYY-MM-DD.md",
    "Write them to <id>.json, {id}_raw.json or *.out.txt",
    "Create one file for each, e.g. alice.txt",
    "Create files such as a.txt and b.txt",
    "Delete old.log and notes.txt",
    "Do not create setup.py",
    "Never edit the docs, or write to index.html",
    "Do not:\n- create setup.py\n- write notes.md",
    "Write tmp.txt. Afterwards delete tmp.txt.",
    "If any rows are bad, write them to errors.csv",
    "Save the bad rows to errors.csv if there are any",
    "Write report.md or report.docx",
    "Write a script that saves its results to out.csv",
    "Write a function to export the rows to out.csv",
    "The tool should read the rows and write out.csv",
    "The app must:\n- save the tasks to todo.json",
    "Make the exporter write to out.csv",
    "Make config.yaml optional",
    "Make sure that secrets.json is ignored",
    "Put secrets.json in the ignore list",
    "Create a package.json parser",
    "Write a guide on how to install it and create config.yaml",
    "Save it to report.pdf on the shared drive",
    "Create notes.txt in /srv/share",
    "Save it as C:\\Users\\me\\out.txt",
    "Save it to ~/out.txt and /srv/b.txt",
    "Create a.txt inside backup.zip",
    "Fix this.\n\nSteps to reproduce:\n1. Create main.py with a loop\n2. Run it",
    "Why does this fail?\n```\ncreate a.txt\n```\n> Write b.txt",
    "He said: write plan.md. Is that polite?",
    "Is it better to load the data and save it as data.parquet?",
    'Put into French "Open it, then save the file as report.docx."',
    "Proofread this: Open the app, then save the file as budget.xlsx.",
    "Write any failures to errors.txt.",
    "I can't open the file and save it as a.docx",
    "Don't sum the rows and write a.txt",
    "Fix the bug where we open the database and write to app.log",
    "Find the jobs that read the rows and write to out.csv",
    "Let users pick a day and export it to day.csv",
    "Erstelle keine notizen.txt",
    "不要生成 a.txt",
    "如果有错误，写入错误.txt",
]


def test_a_name_is_asked_for_only_as_the_object_of_a_plain_order():
    assert {goal: " ".join(asked_for(goal)) for goal in ASKING} == ASKING
    assert [goal for goal in NOT_ASKING if asked_for(goal)] == []
    assert asked_for("Write a summary of the data in sales.csv") == {"sales.csv": False}
    assert asked_for("Put the prices of the shops in a.csv in a workbook") == {"a.csv": False}


def test_a_file_that_is_never_made_is_partial_until_a_resume_makes_it(play, again, server):
    run = play(write("a.md", "A"), done(), done(), goal="Write a.md, and a report on it in b.md.")
    assert "`meant`" in run.results[1]
    assert (run.code, run.result["doubts"]) == (5, [])
    assert run.result["unmet"] == ["The goals ask for b.md, which is not in the workspace."]
    server.script(write("b.md", "B"), done())
    assert again("resume").code == 0
    server.script(call("delete_file", file="b.md"), done())
    assert again("resume", "--message", "One is enough.").code == 0


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        (None, "No row is bad.", 0),
        ("Anything.", None, 5),
        (["bad.csv: none is bad."], None, 0),
        (None, "N/A", 5),
        ("All is well.", "All is well.", 5),
    ],
    ids=["in answer", "unasked and unnamed", "named", "empty", "said anyway"],
)
def test_a_reason_in_meant_leaves_a_doubt(play, first, second, code):
    claims = (call("task_complete", reason="Done.", meant=meant) for meant in (first, second))
    run = play(write("bad.csv", ""), *claims, goal="Write the bad rows to bad.csv")
    assert run.code == code
    assert ["is bad." in doubt for doubt in run.result["doubts"]] == [True] * (code == 0)


@pytest.mark.parametrize(
    ("goal", "step"),
    [
        ("Build a to-do app. Save the tasks to todo.json.", write("app.py", "F = 'todo.json'")),
        ("Create an empty done.txt and workspace/a.txt", shell("touch done.txt; echo A >a.txt")),
        ("Write an invalid fixture, bad.json", write("bad.json", "{")),
        ("Write a summary of the talk in talk.txt", shell("echo talk.txt | tee a.md")),
        ("Have CI run the tests, and save coverage to c.xml.", write("ci.yml", "run: t c.xml")),
    ],
    ids=["a program's file", "empty, and a longer path", "broken on purpose", "an input", "set up"],
)
def test_good_work_stays_completed(play, goal, step):
    assert play(step, done(), done(), goal=goal).code == 0


@pytest.mark.parametrize(("given", "code"), [("sales.csv", 5), ("Q3.xlsx", 0)])
def test_a_name_that_may_be_an_input_is_judged_by_what_the_run_read(play, workspace, given, code):
    (workspace / given).write_text("May,3")
    steps = shell(f"cat {given}"), shell("false summary.xlsx"), done(), done()
    assert play(*steps, goal="Total the sales by month in summary.xlsx, with a chart").code == code


def test_neither_a_namesake_nor_a_folder_stands_in_for_a_file(play, workspace):
    for path in ("2023/a.md", "old b.md"):
        (workspace / path).parent.mkdir(exist_ok=True)
        (workspace / path).write_text("Old")
        os.utime(workspace / path, (1e9, 1e9))
    step = shell("cat 2023/a.md; mkdir c.csv tmp; echo D >tmp/d.md; echo '# a.md' >try.py")
    result = play(step, done(), done(), goal="Write a.md, b.md, c.csv and d.md.").result
    assert [text.split()[4] for text in result["unmet"]] == ["a.md,", "b.md,", "c.csv,"]
    assert [doubt.split()[-1] for doubt in result["doubts"]] == ["tmp/d.md"]


def test_an_empty_word_is_no_reason_and_a_complaint_withdraws_nothing():
    assert not any(map(is_reason, ["N/A", "none", "-", "Not applicable.", "a.md: n/a"]))
    assert all(map(is_reason, ["No failures", "没有错误"]))
    complaints = ["It is not there. Try again.", "You only wrote one.", "Don't skip it, just do it"]
    assert not any(map(words("second_thoughts").search, complaints))
    assert all(map(words("second_thoughts").search, ["Just answer here.", "I don't need it."]))


def test_from_marks_only_the_file_that_follows_it_as_a_source():
    answer = "I updated total.txt with the sum from sales.csv."
    assert [is_said_of(n, answer, "left_alone") for n in ("total.txt", "sales.csv")] == [0, 1]


def test_a_later_message_can_withdraw_a_file(play, again, server):
    assert play(write("a.md", "A"), flags=["-l", 1], goal="Write a.md and b.xlsx.").code == 3
    server.script(done(), done())
    assert again("resume", "-l", 5, "--message", "Skip the workbook.").code == 0


def test_an_earlier_runs_file_is_in_doubt_unless_it_is_written_again(play, workspace):
    play(write("total.txt", "40"), done())
    os.utime(workspace / "total.txt", (1e9, 1e9))
    claim = done("I updated total.txt to 90.")
    doubts = play(read("total.txt"), claim, claim, goal="Update the total.").result["doubts"]
    assert "There from before, and not written by this run: total.txt" in doubts
    asking = play(read("total.txt"), done("total.txt says 40."), goal="What is in total.txt?")
    rewriting = play(shell("printf 40 >total.txt"), done(), goal="Write the total to total.txt")
    assert asking.result["doubts"] == rewriting.result["doubts"] == []
