"""Each example team, on the goal in its own comment. Members act on what the board tells them."""

import re
from pathlib import Path

import pytest

from autoagent.engine.teams.modes import MODES
from tests.engine.casting import cast
from tests.scripted import call, done
from tests.web.loopback import names, serve

__all__ = ["names", "serve"]

TEAMS = Path(__file__).parents[2] / "examples" / "teams"


@pytest.fixture
def example(play):
    def run(mode, *flags):
        goal = re.search(r'--goal "(.*)"', (TEAMS / f"{mode}.yaml").read_text())[1]
        run = play(flags=["--team", TEAMS / f"{mode}.yaml", "--no-sandbox", *flags], goal=goal)
        assert run.code == 0, run.result
        assert {event["status"] for event in run.events("call_finished")} == {"ok"}
        return run

    return run


def messages(request):
    return "\n".join(re.findall(r"<message .*>\n(.*)", request.last))


def result(request):
    return re.search(r"(.*)\n</step_result>", request.last)[1]


def save(file):
    return lambda request: call("write_to_file", file=file, text=messages(request))


def test_every_mode_has_an_example():
    assert {path.stem for path in TEAMS.iterdir()} == set(MODES)


def test_pipeline(example, server, workspace, serve):
    site = serve({"/": "<p>Heat pumps work down to -25 C.</p>"})

    def report(request):
        return done(re.search(r"Heat pumps work.*C\.", request.last)[0] + " Always.")

    cast(
        server,
        researcher=[call("browse_website", url=site.url), report],
        writer=[save("brief.md"), done("Wrote brief.md.")],
        editor=[call("edit_file", file="brief.md", old=" Always.", new=""), done()],
    )
    example("pipeline", "--allow-host", "127.0.0.1")
    assert (workspace / "brief.md").read_text() == "Heat pumps work down to -25 C."


def test_brainstorm(example, server, workspace):
    thinkers = ("customer", "accountant", "outsider")
    ideas = {name: [done(f"{name} 1"), done(f"{name} 2")] for name in thinkers}
    cast(server, **ideas, editor=[save("ideas.md"), done()])
    example("brainstorm")
    saved = (workspace / "ideas.md").read_text().splitlines()
    assert saved == [f"{name} {number}" for number in (1, 2) for name in thinkers]


def test_debate(example, server, workspace):
    def judge(request):
        return done("accept" if "Write to both" in messages(request) else "reject: It locks.")

    plans = ["Rename it.", "Write to both columns, then drop the old one."]
    saves = [call("write_to_file", file="plan.md", text=plan) for plan in plans]
    cast(
        server,
        architect=[saves[0], done(plans[0]), saves[1], done(plans[1])],
        operator=[done("Old code breaks."), done("No objection.")],
        sceptic=[done("No objection.")] * 2,
        judge=[judge] * 2,
    )
    assert example("debate").result["reason"] == (workspace / "plan.md").read_text() == plans[1]


def test_flow(example, server, workspace):
    def verdict(request):
        return done("pass" if result(request) == "a-b" else f"fail: It gave {result(request)}.")

    code = "def slug(title):\n    return '-'.join(title.split())\n"
    trial = call("execute_python_code", code="from slug import slug; print(slug('A b'))")
    mend = call("edit_file", file="slug.py", old="title.split", new="title.lower().split")
    cast(
        server,
        coder=[call("write_to_file", file="slug.py", text=code), done(), mend, done()],
        tester=[trial, verdict] * 2,
        reviewer=[done("approve: slug.py makes lower-case slugs.")],
    )
    verdicts = [post["verdict"] for post in example("flow").events("posted")]
    assert verdicts == [None, "fail", None, "pass", "approve"]


def test_router(example, server, workspace, tmp_path):
    (tmp_path / "sales.csv").write_text("May,9\nJune,2\nJuly,5\n")
    code = "import csv; print(min(csv.reader(open('sales.csv')), key=lambda r: int(r[1]))[0])"
    cast(
        server,
        router=[
            done("analyst: Find it."),
            done("writer: Write it up."),
            done("done: See memo.md."),
        ],
        analyst=[
            call("execute_python_code", code=code),
            lambda r: done(f"{result(r)} is weakest."),
        ],
        writer=[save("memo.md"), done()],
    )
    example("router", "-f", tmp_path / "sales.csv")
    assert "June is weakest." in (workspace / "memo.md").read_text()
