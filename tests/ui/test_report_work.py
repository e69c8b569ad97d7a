"""The work as a reader gets it: claims, pictures, footnotes, charts, and what is kept back."""

import base64
import io
import re

import docx
import openpyxl
import PIL.Image
import pptx
import pytest
from bs4 import BeautifulSoup
from openpyxl.chart import BarChart, Reference
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from autoagent.core import events as ev
from autoagent.core.environment import Environment
from autoagent.core.records import Claim, Decision, FileChange, FileState, Outcome, Usage
from autoagent.core.settings import Settings
from autoagent.documents.charts import OfficeChart, Series, number_in, office_chart
from autoagent.documents.markup import parse
from autoagent.documents.sheets import Sheet
from autoagent.ui.report import render_report
from autoagent.ui.report.claims import Listed
from autoagent.ui.report.plots import plot_of
from autoagent.ui.report.prose import Prose
from autoagent.ui.report.workings import sliced
from tests.documents.making import saved
from tests.scripted import call, done

NEWS, OTHER = "https://news.test/a", "https://other.test/b"


def png(width):
    return saved(lambda file: PIL.Image.new("RGB", (width, 10)).save(file, "png"))


def texts(page, selector):
    return [found.get_text().strip() for found in page.select(selector)]


def claim(text, before="", status="sourced", file="report.md", excerpt="", **more):
    start = excerpt.find(more.pop("marked", text))
    mark = (start, start + len(text)) if start >= 0 else None
    return Claim(
        text=text, before=before, status=status, file=file, excerpt=excerpt, mark=mark, **more
    )


def page_of(files, *, code="", work_only=False, goal="Do it.", old=(), reason="Done.", **ending):
    """A run that reads two pages, and then makes `files` by `code`."""
    blobs = {}

    def state(data):
        data = data.encode() if isinstance(data, str) else data
        blobs[digest := str(hash(data))] = data
        return FileState(kind="file", mode=0o644, size=len(data), digest=digest)

    old = {path: state(data) for path, data in dict(old).items()}
    changes = [
        FileChange(path=path, before=old.get(path), after=data and state(data))
        for path, data in files.items()
    ]
    about = {"model": "model-x", "profile": "standard", "context_tokens": 9_000, "step_cap": None}
    events = [ev.RunStarted(run="run-x", settings=Settings(goals=(goal,)), **about)]
    steps = [
        ("browse_website", {"sources": (NEWS,), "title": "The news", "date": "2024-03-05"}),
        ("browse_website", {"sources": (OTHER,)}),
        ("execute_python_code", {"changes": changes}),
    ]
    for n, (name, result) in enumerate(steps, 1):
        ids, decision = (
            {"step": n, "call": n, "name": name},
            Decision(name=name, args={"code": code}),
        )
        events += [
            ev.Replied(
                step=n, text="", decision=decision, model="model-x", usage=Usage(), cost_usd=7.77
            ),
            ev.CallStarted(args={}, **ids),
            ev.CallFinished(status="ok", text="PRIVATE result", **ids, **result),
        ]
    ending = {"status": "completed", "reason": reason, **ending}
    history = [(event, True) for event in [*events, ev.RunEnded(outcome=Outcome(**ending))]]
    environment = Environment({"MY_TOKEN": "shell-secret-1"})
    html = render_report(history, blobs.get, environment, is_running=False, work_only=work_only)
    page = BeautifulSoup(html, "lxml")
    ids = [each["id"] for each in page.select("[id]")]
    assert len(ids) == len(set(ids))
    assert {a["href"][1:] for a in page.select('a[href^="#"]')} <= {*ids, "closed"}
    return page


@pytest.mark.parametrize(
    ("markdown", "claims", "marked"),
    [
        (
            "Of 40 shops, **only** 40 won",
            [("40", "Of 40 shops, only ")],
            "Of 40 shops, only <40> won",
        ),
        ("140 and 40.5 and 40%", [("40%", "140 and 40.5 and ")], "140 and 40.5 and <40%>"),
        ("|a|b|\n|-|-|\n|1.25|25|\n|€25|x 25|", [("25", "")], "a b 1.25 <25> €25 x 25"),
        ("|a|b|\n|-|-|\n|25|25|", [("25", ""), ("25", "")], "a b <25> <25>"),
        ("|a|b|\n|-|-|\n|1|25|\n|125||", [("125", "")], "a b 1 25 <125>"),
        ("“We *did* win.”", [("We did win.", "“")], "“<We ><did>< win.>”"),
        ("[It was 26 m](https://a.test)", [("26 m", "It was ")], "It was <26 m>\u2060↗"),
        ("A[^x] 15.\n\n[^x]: 17\n\n17", [("15", "A[^x] "), ("17", "")], "A1 <15>. 17 <17> ↑"),
        ("营收4.126亿元", [("4.126亿", "营收")], "营收<4.126亿>元"),
        ("It was 15.", [("15", "In the part that was cut off ")], "It was 15."),
    ],
)
def test_a_claim_is_marked_at_its_own_place_or_not_at_all(markdown, claims, marked):
    listed = [Listed(n, claim(*each), "From") for n, each in enumerate(claims)]
    page = BeautifulSoup(Prose("1", listed).drawn(markdown, "markdown").html, "html.parser")
    assert not page.select("a a")
    for found in page.select(".claim"):
        found.string = f"<{found.string}>"
    assert " ".join(page.get_text().split()) == marked


def test_each_claim_leads_to_its_passage_or_its_step_and_none_is_lost():
    claims = (
        claim("268.3", "Sales were ", source=NEWS, excerpt="<b>It sold 268.3 tons", step=1),
        claim(
            "286.3",
            "were 268.3, not ",
            "untraced",
            source=NEWS,
            excerpt="It sold 268.3",
            marked="268.3",
        ),
        claim("77", "Cut off: ", source="a.csv", excerpt="shell-secret-1,77"),
        claim(
            "1,405",
            "It is ",
            "computed",
            None,
            "sum 1405.",
            marked="1405.",
            source="step 3",
            step=3,
        ),
    )
    files = {"report.md": "# Tea in 2024\nSales were 268.3, not 286.3."}
    page = page_of(files, reason="It is 1,405.", claims=claims, cited=(OTHER,))
    entries = {a.string: page.select_one(a["href"]) for a in page.select(".rendered .claim")}
    assert {text: each.mark.string for text, each in entries.items()} == {
        "1,405": "1405.",
        "268.3": "268.3",
        "286.3": "268.3",
    }
    assert entries["1,405"].select_one('a[href="#step-3"]')
    assert texts(entries["268.3"], "blockquote") == ["<b>It sold 268.3 tons"]
    assert texts(page, ".rendered .untraced") == ["286.3"]
    assert texts(page, ".traces b") == ["286.3", "1,405", "268.3", "77"]
    assert "shell-secret-1" not in str(page)
    assert "not that it was used rightly" in page.select_one("#claims").get_text()
    assert [texts(page, f"#{kind} a") for kind in ("cited", "used")] == [[OTHER], ["The news"]]
    assert (page.title.string, page.h1.string) == ("Tea in 2024", "Tea in 2024")


def test_pictures_and_footnotes_are_in_place_and_no_picture_comes_from_elsewhere(tmp_path):
    (tmp_path / "outside.png").write_bytes(png(9))
    elsewhere = ["https://a.test/a.png", "../../a.png", tmp_path / "outside.png", "a.png"]
    report = "".join(f"![]({each})" for each in [*elsewhere, "../my%20chart.png"])
    report += f" A[^1] B[^1]\n\n[^1]: {NEWS}\n[^spare]: Kept."
    files = {
        "out/r.md": report,
        "out/s.md": "C[^1]\n\n[^1]: D",
        "my chart.png": png(7),
        "a.png": png(8),
    }
    page = page_of(files)
    assert (len(page.select(".rendered img")), texts(page, ".gallery code")) == (1, ["a.png"])
    notes = [page.select_one(a["href"]).get_text().strip(" ↑\n") for a in page.select("sup a")]
    assert notes == [NEWS, NEWS, "D"]
    assert "Kept." in texts(page, ".footnotes li")
    assert [texts(page, f"#{kind} a") for kind in ("cited", "opened")] == [["The news"], [OTHER]]


def workbook():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Ann's tea"
    for row in [("Kind", "Sold"), ("Green", 12.345), ("Black", "=B2*2"), ("PRIVATE", 900)]:
        sheet.append(row)
    sheet["B2"].number_format = "0.0"
    sheet.row_dimensions[4].hidden = True
    chart = BarChart()
    chart.title = "<b>shell-secret-1"
    chart.add_data(Reference(sheet, 2, 1, 2, 4), titles_from_data=True)
    chart.set_categories(Reference(sheet, 1, 2, 1, 4))
    sheet.add_chart(chart, "D1")
    book.create_sheet("Pay").append(["PRIVATE"])
    book["Pay"].sheet_state = "hidden"
    return saved(book.save)


def test_a_workbook_has_its_chart_and_its_claims_but_sends_on_nothing_hidden():
    formula = {"excerpt": "Black Ann's tea!B3: 24.69", "source": "tea.xlsx", "step": 3}
    claims = (
        claim("12.345", file="tea.xlsx", cell="Ann's tea!B2"),
        claim("900", file="tea.xlsx", cell="Ann's tea!B4", excerpt="PRIVATE 900"),
        claim("24.69", "", "computed", None, **formula),
    )
    page = page_of({"tea.xlsx": workbook()}, claims=claims, work_only=True)
    assert texts(page, ".sheet .claim") == ["12.3"]
    assert texts(page, ".traces .verbatim") == ["=B2*2"]
    assert texts(page, ".graph rect") == ["Sold, Green: 12.345", "Sold, Black: 24.69"]
    green, black = (float(bar["height"][:-1]) for bar in page.select(".graph rect"))
    assert black == pytest.approx(2 * green, abs=0.02)
    assert texts(page, ".graph figcaption") == ["<b>[secret:MY_TOKEN]"]
    assert "PRIVATE" not in str(page)


def test_word_and_slides_have_their_pictures_as_cropped_and_their_charts_but_no_comments():
    document = docx.Document()
    document.add_heading("Tea", 0)
    document.add_picture(io.BytesIO(png(30)))
    document.add_comment(document.add_paragraph("After").runs, "PRIVATE [a] note", "Ann")
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_picture(io.BytesIO(png(40)), 0, 0).crop_left = 0.5
    data = CategoryChartData()
    data.categories = ["A", "B"]
    data.add_series("Share", [1, 3])
    for kind in (XL_CHART_TYPE.PIE, XL_CHART_TYPE.RADAR):
        shapes.add_chart(kind, 0, 0, 9, 9, data)
    files = {"a.pptx": saved(deck.save), "b.docx": saved(document.save)}
    page = page_of(files, claims=[claim("3", "A = 1, B = ", "untraced", "a.pptx")], work_only=True)
    assert texts(page, ".graph details[open] .untraced") == ["3"]
    assert "PRIVATE" not in str(page)
    pictures = [base64.b64decode(each["src"].partition(",")[2]) for each in page.select("img")]
    assert [PIL.Image.open(io.BytesIO(each)).width for each in pictures] == [30, 20]
    assert page.img.find_next_sibling().string == "After"
    assert texts(page, ".slide .legend span") == ["A: 1 (25%)", "B: 3 (75%)"]
    assert "Chart (radar)" in page.select_one(".slide").get_text()


@pytest.mark.parametrize("shape", ["bar", "line", "area", "scatter"])
@pytest.mark.parametrize("stacking", ["", "stacked", "percentStacked"])
def test_every_mark_of_a_chart_lies_inside_its_plot(shape, stacking):
    for values in ([0, 0], [5], [-3, None, 7e9], [-2, -1], [1e-7, 3e-7], [*range(900, 999)]):
        labels = [str(n) for n in range(len(values))]
        series = [Series("s", shape, values, labels, stacking=stacking) for _ in range(2)]
        series.append(Series("t", "line", values, [], is_secondary=True))
        marks = plot_of(OfficeChart("", series)).marks
        places = [place for mark in marks for point in mark.points for place in point]
        assert -0.01 < min(places) <= max(places) < 100.01


@pytest.mark.parametrize(("source", "values"), [("", [1, 2]), ("<pivotSource/>", [7])])
def test_cells_beat_a_charts_own_copy_unless_they_are_a_pivot_table(source, values):
    copy = '<numCache><pt idx="0"><v>7</v></pt></numCache>'
    bars = f"<barChart><ser><val><numRef><f>S!$A$1:$A$2</f>{copy}</numRef></val></ser></barChart>"
    root = parse(f"<space>{source}<chart><plotArea>{bars}</plotArea></chart></space>".encode())
    chart = office_chart(root, lambda: [Sheet("S", cells={(1, 1): "1", (2, 1): "2"})])
    assert chart.series[0].values == values


def test_a_chart_plots_only_cells_that_hold_numbers():
    cells = {"-€1200.5": -1200.5, "12%": 0.12, "2 kg": 2, "5000 (shown as 5k)": 5000, "1e-07": 1e-7}
    cells |= dict.fromkeys(["2024-03-05", "#N/A", "=A1", "Q1", "", "1e999"])
    assert {text: number_in(text) for text in cells} == cells


CODE = """
import pandas as pd  # PRIVATE
names = ["PRIVATE", "b", "c", "d"]
unused = "PRIVATE"
sales = pd.read_csv("sales.csv")
sales["net"] = sales.gross - sales.tax
print("PRIVATE:", unused)
sales.to_csv("PRIVATE.csv")
total = sales[~sales.name.isin(names)].net.sum()
print(f"Total: {total}")
"""


def test_a_working_is_only_the_code_that_led_to_the_figure():
    assert sliced(CODE, "Total: 1405.5").splitlines() == [
        "names = ...",
        "sales = pd.read_csv('sales.csv')",
        "sales['net'] = sales.gross - sales.tax",
        "total = sales[~sales.name.isin(names)].net.sum()",
        "print(f'Total: {total}')",
    ]
    assert sliced("x * 2", "6", earlier=["x = 9", "y = 1\nx = 3"]) == "x = 3\nx * 2"
    filled = "book = Workbook()\nsheet = book.active\nsheet.append([x * 2])\nbook.save('t.xlsx')"
    assert sliced(f"y = 1\n{filled}", "", "t.xlsx") == filled
    main = "def main():\n y = 1\n for x in xs:\n  print('Name', y)\n  print('Sum', x)\nmain()"
    assert sliced(main, "Sum 6") == "for x in xs:\n    ...\n    print('Sum', x)"
    assert sliced("print(", "6") == ""


def test_the_page_to_send_on_holds_the_work_and_nothing_else_of_the_run():
    files = {
        "report.md": f"Sales were 1,405.5 and 268.3, or 55 ([news]({NEWS})).",
        "summary.txt": "It is 40.",
        **dict.fromkeys(["extract.csv", "notes.md", "run.py"], "PRIVATE 31"),
        "backup.docx": "PRIVATE file",
        "mine.docx": None,
        "crop.png": png(5),
    }
    memo = "PRIVATE plans. We sold 268.3 tons. More PRIVATE plans."
    claims = (
        claim(
            "1,405.5", "Sales were ", "computed", excerpt="Total: 1405.5", source="step 3", step=3
        ),
        claim("268.3", "1,405.5 and ", excerpt=memo, source="memo.docx"),
        claim("55", "268.3, or ", "untraced", excerpt="PRIVATE,55.9", source="PRIVATE.csv"),
        claim("40", "It is ", file="summary.txt", excerpt="40 tons", source=NEWS),
        claim("31", "PRIVATE ", file="extract.csv", excerpt="PRIVATE 31", source="a.csv"),
    )
    run = {"code": CODE, "goal": "PRIVATE wish: report.md", "old": {"mine.docx": "PRIVATE file"}}
    ending = {"claims": claims, "doubts": ("PRIVATE doubt",), "check_output": "PRIVATE"}
    page = page_of(files, work_only=True, reason="See summary.txt.", **run, **ending)
    assert not re.search("PRIVATE|run-x|model-x|7\\.77|other\\.test|<img|<script", str(page))
    assert texts(page, ".rendered .claim") == ["1,405.5", "268.3", "55", "40"]
    assert ".net.sum()" in page.select_one(".traces .computed .verbatim").string
    assert "268.3" in texts(page, "blockquote")
    assert "We sold" not in str(page)
    assert "1 doubt" in page.header.get_text()
    capped = page_of({}, work_only=True, status="capped", reason="PRIVATE cost")
    assert ("PRIVATE" in str(capped), "not finished" in str(capped)) == (False, True)


def test_the_flag_leaves_out_the_steps(play, cli, workspace, tmp_path):
    play(call("write_to_file", file="a.md", text="# Tea"), done(f"See {workspace}/a.md."))
    assert cli("report", "--work-only", "-w", workspace, "-o", tmp_path / "a.html").code == 0
    html = (tmp_path / "a.html").read_text()
    assert "<title>Tea</title>" in html
    assert not any(text in html for text in ("write_to_file", "Tokens", str(workspace)))
