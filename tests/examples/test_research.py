"""The research examples. Figures are drawn for the site alone: the model must read them there."""

import json
import random
import re
from pathlib import Path

from openpyxl import load_workbook

from tests.scripted import call, done
from tests.web.loopback import duckduckgo_page, names, point_ddgs_at, serve

__all__ = ["names", "serve"]

EXAMPLES = Path(__file__).parents[2] / "examples"

SAVE_WORKBOOK = """
from openpyxl import Workbook
book = Workbook()
book.active.append(["Company", "Revenue (USD)", "Students", "Source"])
for row in sorted(ROWS, key=lambda row: -row[1])[:10]:
    book.active.append(row)
    book.active.cell(book.active.max_row, 1).data_type = "s"
book.save("market-report.xlsx")
"""

INTRODUCE = """
sizes = {city: agent.run(f"Search for the population of <{city}>.", int) for city in CITIES}
with open("cities.md", "w") as file:
    for city, size in sizes.items():
        if size > 15_000_000:
            file.write(f"## {city} ({size:,})\\n{agent.run(f'Introduce <{city}>.')}\\n")
"""


def as_model(server, script):
    """Play a generator that yields replies, and is sent the user turn that follows each."""
    next(script)
    server.respond = lambda request: script.send(request.last)


def figure(label, text):
    return int(re.search(rf"{label}\D*([\d,]*\d)", text)[1].replace(",", ""))


def analyst():
    yield
    found = yield call("google", input="largest maths tutoring companies United States")
    ranking = yield call("browse_website", url=re.search(r"http://\S+", found)[0])
    rows = []
    for name, url in re.findall(r"\[([^]]+)\]\((http://\S+)\)", ranking):
        page = yield call("browse_website", url=url, question="revenue and students")
        rows.append([name, figure(r"\| Revenue", page), figure(r"\| Students", page), url])
    yield call("execute_python_code", code=SAVE_WORKBOOK.replace("ROWS", repr(rows)))
    sheet = yield call("read_file", file="market-report.xlsx")
    yield done("Checked.") if "Revenue (USD)" in sheet else call("give_up", reason=sheet)


def test_the_market_report_holds_the_figures_of_the_pages_and_their_sources(
    play, server, serve, workspace, monkeypatch
):
    site = serve({})
    point_ddgs_at(site, monkeypatch)
    chance = random.Random(5)
    firms = ["=SUM(1,2) Tutors", *(f"Example Maths {letter}" for letter in "ABCDEFGHIJ")]
    rows = [
        (name, chance.randrange(10**6, 10**9), chance.randrange(10**5), f"{site.url}/firms/{n}")
        for n, name in enumerate(firms)
    ]
    history = f"<h2>History</h2><p>{'It began in one classroom. ' * 30}" * 15
    for n, (name, revenue, students, _) in enumerate(rows):
        # The first page is too long to show, with its figures in the middle.
        site.pages[f"/firms/{n}"] = (
            f"<nav>Revenue 0</nav><h1>{name}</h1>{history * (n == 0)}<table><tr><th>Fact<th>Value"
            f"<tr><td>Revenue<td>${revenue:,}<tr><td>Students<td>{students:,}</table>"
            f"{history * (n == 0)}"
        )
    links = (f'<li><a href="firms/{n}">{name}</a>' for n, name in enumerate(firms))
    site.pages["/ranking"] = f"<ul>{''.join(links)}</ul>"
    site.pages["/html/"] = duckduckgo_page([("Tutors", f"{site.url}/ranking", "A directory")])

    as_model(server, analyst())
    run = play(goal=None, flags=["-C", EXAMPLES / "market-report.yaml", "--allow-host", site.host])

    assert (run.code, run.result["files"]) == (0, ["market-report.xlsx"])
    assert "ten largest maths tutoring companies" in server.requests[0].text
    sheet = load_workbook(workspace / "market-report.xlsx").active
    assert list(sheet.values)[1:] == sorted(rows, key=lambda row: -row[1])[:10]
    assert [cell.data_type for cell in sheet["A"] if cell.value.startswith("=")] == ["s"]


def guide(server):
    yield
    listed = re.search(r"each of (.*?), as an int", server.requests[0].text)[1]
    cities = re.split(", | and ", listed)
    turn = yield call("execute_python_code", code=INTRODUCE.replace("CITIES", repr(cities)))
    while tasks := re.findall(r"(population of|Introduce) <(\w+)>", turn):
        wanted, city = tasks[-1]
        code = f"print('Found:', google({city!r})[0]['snippet'])"
        found = yield call("execute_python_code", code=code)
        snippet = re.search("Found: (.*)", found)[1]
        turn = yield done(snippet if wanted == "Introduce" else str(figure("population", snippet)))
    yield done()


def test_only_the_cities_over_15_million_are_introduced(
    play, server, serve, workspace, monkeypatch
):
    # Not the real figures, so that only what was searched can give this result.
    sizes = {
        "Chengdu": 15_000_000,
        "Shanghai": 24_100_007,
        "Hangzhou": 9_300_000,
        "Beijing": 14_999_999,
        "Xiamen": 15_000_001,
    }

    def search(request):
        city = request.query["q"]
        hit = {"url": "https://atlas.test/", "content": f"{city}, population {sizes[city]:,}."}
        return json.dumps({"results": [hit]})

    monkeypatch.setenv("SEARXNG_URL", serve({"/search": search}).url)
    as_model(server, guide(server))
    run = play(goal=None, flags=["-C", EXAMPLES / "big-cities.yaml"])

    assert run.code == 0
    assert (workspace / "cities.md").read_text().splitlines() == [
        "## Shanghai (24,100,007)",
        "Shanghai, population 24,100,007.",
        "## Xiamen (15,000,001)",
        "Xiamen, population 15,000,001.",
    ]
    assert "Found:" not in server.requests[-1].text, "the children's steps stay out of the parent"
