"""Tracing, through whole runs: what counts as read, typed and cited."""

import pytest

from benchmarks.goals.site import serve
from tests.scripted import call, done

PAGES = {
    "/acme": "<title>Acme's year</title><p>Acme's revenue was 268.3 million euros. Its chief said "
    "that demand for heat pumps had never been stronger. <a href='/linked'>More</a></p>",
    "/bolt": "<p>Bolt shipped 4,812 units of its newest model last year.</p>",
    "/linked": "<p>Nobody opens this.</p>",
}
SALES = "region,amount\n" + "".join(f"r{n},{n * 7.5 + 13}\n" for n in range(80))
TOTAL = "import csv\nprint(sum(float(r['amount']) for r in csv.DictReader(open('sales.csv'))))"


@pytest.fixture(scope="module")
def site():
    with serve(PAGES) as host:
        yield f"http://{host}"


@pytest.fixture
def research(play, site):
    def run(*replies, pages=("acme", "bolt"), answer="See the report."):
        opened = [call("browse_website", url=f"{site}/{page}") for page in pages]
        ends = [done(answer.replace("SITE", site))] * 2
        replies = [reply.replace("SITE", site) for reply in replies]
        return play(*opened, *replies, *ends, flags=["--allow-host", site.partition("//")[2]])

    return run


def write(text, file="report.md"):
    return call("write_to_file", file=file, text=text)


def code(text):
    return call("execute_python_code", code=text)


def statuses(run):
    return [(claim["text"], claim["status"]) for claim in run.result["claims"]]


def test_a_mistyped_figure_is_heard_with_the_nearest_and_can_be_mended(
    research, site, cli, workspace
):
    wrong = "Revenue was 286.3 million [[1]](SITE/acme)[[2]](SITE/bolt)."
    run = research(write(wrong), done(), write(wrong.replace("286", "268")))
    assert "286.3 million in report.md" in run.results[3]
    assert "The nearest is 268.3 million" in run.results[3]
    [claim] = run.result["claims"]
    assert (claim["file"], claim["status"], claim["source"]) == (
        "report.md",
        "sourced",
        f"{site}/acme",
    )
    assert "revenue was 268.3 million" in claim["excerpt"]
    assert (run.result["doubts"], [page["cited"] for page in run.result["pages"]]) == (
        [],
        [True] * 2,
    )
    assert "Traced 1 of 1 figure" in cli("show", "-w", workspace).out


def test_reading_ones_own_words_back_traces_nothing(research):
    text = 'Revenue was 286.3 million. She said "we will double our sales by June".'
    echoes = code("total = 286.3"), code("print(total, open('report.md').read())")
    run = research(write(text), call("read_file", file="report.md"), *echoes)
    assert [status for _, status in statuses(run)] == ["untraced"] * 2
    assert (run.code, len(run.result["doubts"])) == (0, 2)


def test_a_page_that_code_read_is_a_source_and_not_anothers(research, site):
    reading = code("for p in 'acme', 'bolt':\n    print(browse_website('SITE/' + p))")
    text = "Bolt shipped 4,812 units [a](SITE/bolt).\n\nRevenue was 268.3 million [b](SITE/bolt)."
    run = research(reading, write(text), pages=())
    assert statuses(run) == [("4,812", "sourced"), ("268.3 million", "untraced")]
    assert run.result["doubts"][0].endswith(f"It is in {site}/acme.")


def test_a_citation_counts_only_if_it_was_read(research, site):
    text = (
        "It grew [a](SITE/acme).[^1] [Acme](SITE/acme)'s year—[b](SITE/bolt)—was good, as "
        "[a study](SITE/linked) and [another](SITE/gone) say.\n\n[^1]: SITE/bolt"
    )
    run = research(write(text), pages=("acme", "bolt", "gone"))
    assert run.result["doubts"] == [f"Cited, but never opened: {site}/gone, {site}/linked"]


def test_a_link_that_was_seen_may_be_passed_on(research):
    assert research(answer="There is more at SITE/linked").result["doubts"] == []


def test_rows_that_are_added_by_eye_are_doubted_only_if_the_sum_is_wrong(play, workspace):
    (workspace / "sales.csv").write_text(SALES)
    wrong, right = (done(f"The 80 rows come to {total}.") for total in ("24,470", "24,740"))
    run = play(call("read_file", file="sales.csv"), wrong, right)
    assert "24,470 in the answer" in run.results[1]
    assert "The nearest is 24740" in run.results[1]
    assert statuses(run) == [("80", "computed"), ("24,740", "computed")]


def test_a_figure_that_was_typed_is_traced_once_code_has_computed_it(play, workspace):
    (workspace / "sales.csv").write_text(SALES)
    answer = done("They come to 24,740.")
    run = play(code("print(open('sales.csv').read(30))"), answer, code(TOTAL), answer)
    assert "24,740 in the answer" in run.results[1]
    assert [(c["status"], c["source"]) for c in run.result["claims"]] == [("computed", "step 3")]


def test_a_workbooks_typed_cells_are_claims_and_its_formulas_are_computed(play, workspace):
    (workspace / "notes.txt").write_text("North sold 1000.25, south 405.25 and west 77.5.")
    build = (
        "import openpyxl\nbook = openpyxl.Workbook()\n"
        "for row in [('Region', 'Sold', 'Days'), ('North', 1000.25, 400 - 35), ('South', 405.25),"
        " ('Total', '=SUM(B2:B3)'), ('West', 75.7)]:\n    book.active.append(row)\n"
        "book.save('out.xlsx')"
    )
    answer = done("The total is 1,450.5, or was it 1,405.5?")
    run = play(call("read_file", file="notes.txt"), code(build), answer, answer)
    assert [(c["text"], c["cell"]) for c in run.result["claims"] if c["status"] == "untraced"] == [
        ("75.7", "Sheet!B5"),
        ("1,450.5", ""),
    ]
    assert "The nearest is 1405.5" in run.result["doubts"][1]
    assert len(run.result["claims"]) == 5


def test_only_what_the_run_added_to_a_file_is_a_claim(research, workspace):
    (workspace / "report.md").write_text("We had 731 clients, see https://old.example/a.\n")
    run = research(call("append_to_file", file="report.md", text="\nBolt shipped 4,812 units.\n"))
    assert (statuses(run), run.result["doubts"]) == ([("4,812", "sourced")], [])


def test_a_line_added_to_a_long_text_is_traced(research, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.proof.claims.deliverables._LONG_TEXT", 100)
    monkeypatch.setattr("autoagent.proof.claims.deliverables.MAX_CHARACTERS", 200)
    (workspace / "log.txt").write_text("We had 731 clients, see https://old.example/a.\n" * 9)
    run = research(call("append_to_file", file="log.txt", text="Bolt shipped 4,812 units.\n"))
    assert (statuses(run), run.result["doubts"]) == ([("4,812", "sourced")], [])


def test_a_run_that_read_no_data_makes_no_claim(play, workspace):
    (workspace / "app.py").write_text("WAIT = 30\n")
    (workspace / "README.md").write_text("An app.\n")
    reads = (call("read_file", file=name) for name in ("app.py", "README.md"))
    edit = call("edit_file", file="app.py", old="30", new="45")
    run = play(*reads, edit, done("It now waits 45 s, which covers 99.5% of requests."))
    assert (run.result["claims"], run.result["doubts"]) == ([], [])


def test_figures_from_memory_are_doubted_if_sources_were_asked_for(play):
    report = write("Pump A costs $4,270.\n")
    run = play(report, done(), done(), goal="Compare heat pumps in report.md, with sources")
    assert statuses(run) == [("4,270", "untraced")]
    assert "4,270" in run.result["doubts"][0]


def test_cells_side_by_side_are_not_one_number(play, workspace):
    (workspace / "a.csv").write_text("item,year,sold,price\nbolt,2023,120,450\nnut,2024,51340,19\n")
    answer = done("We sold 51,340 nuts. The bolts are worth 120,450.")
    run = play(call("read_file", file="a.csv"), answer, answer)
    assert statuses(run) == [("51,340", "sourced"), ("120,450", "untraced")]


@pytest.mark.parametrize(
    "looking",
    [call("execute_shell", command_line="grep -r Total ."), call("query_table", sql="FROM out")],
    ids=["grep", "query"],
)
def test_checking_ones_own_file_computes_nothing(play, workspace, looking):
    (workspace / "bill.txt").write_text("The bill is 1487.50 euros.")
    wrong = write("item,amount\nTotal due,1847.5\nTip,2\n", "out.csv")
    run = play(call("read_file", file="bill.txt"), wrong, looking, done(), done())
    assert statuses(run) == [("1847.5", "untraced")]


def test_what_a_subtask_made_up_is_not_computed_by_saving_it(play, workspace):
    (workspace / "bill.txt").write_text("The bill is 4171.25 euros.")
    saving = code(
        "[total] = agent.map('Total?', float, files=['bill.txt'])\n"
        "open('out.csv', 'w').write(f'file,total\\nbill,{total}\\n')"
    )
    assert statuses(play(saving, done("9999.75"), done(), done())) == [("9999.75", "untraced")]


def test_a_user_who_asks_about_a_figure_does_not_vouch_for_it(research, again, server):
    research(write("Revenue was 286.3 million."))
    server.script(done(), done())
    assert statuses(again("resume", "-m", "Why 286.3 million?")) == [("286.3 million", "untraced")]
