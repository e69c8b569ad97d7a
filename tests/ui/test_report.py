"""Reports of real runs, read as a tree and in a real browser."""

import io
import json
import shutil

import PIL.Image
import pytest
from bs4 import BeautifulSoup

from autoagent.core import events as ev
from autoagent.core.environment import Environment
from autoagent.core.records import Decision, FileChange, FileState, Outcome, Requirement, Usage
from autoagent.core.settings import Settings
from autoagent.ui.report import changes, render_report, timeline
from tests.documents.making import SAVED
from tests.scripted import call, done

HOSTILE = '</p></title></style><script>document.title="ran"</script><img src="beside.png">{{7*7}}'
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>alert(1)</script></svg>'


def write(file, text):
    return call("write_to_file", file=file, text=text)


@pytest.fixture
def report(cli, workspace, tmp_path):
    def make():
        made = cli("report", "-w", workspace, "-o", tmp_path / "report.html")
        assert made.code == 0, made.err
        return BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")

    return make


def texts(page, selector):
    return [found.get_text() for found in page.select(selector)]


def made_up(steps=1, files=(), cost=lambda step: 0.01, text="ok", **ending):
    """The page of a run that is too long or too odd to play. `files` has (path, old, new)."""
    blobs = {}

    def state(data):
        blobs[digest := str(hash(data))] = data
        return FileState(kind="file", mode=0o644, size=len(data), digest=digest)

    changed = [
        FileChange(path=p, before=old and state(old), after=state(new)) for p, old, new in files
    ]
    about = {"model": "m", "profile": "standard", "context_tokens": 9_000, "step_cap": None}
    events = [ev.RunStarted(run="r", settings=Settings(goals=(text,)), **about)]
    for n in range(1, steps + 1):
        paid = {"model": "m", "usage": Usage(input_tokens=n, output_tokens=9), "cost_usd": cost(n)}
        ids = {"step": n, "call": n, "name": "read_file"}
        decision = Decision(name="read_file", args={"file": text})
        events += [
            ev.Replied(step=n, text="", decision=decision, **paid),
            ev.CallStarted(args={}, **ids),
            ev.CallFinished(
                status="ok", text=text, sources=(text,), changes=changed if n == 1 else (), **ids
            ),
        ]
    events.append(ev.RunEnded(outcome=Outcome(status="completed", reason=text, **ending)))
    history = ((event, True) for event in events)
    return render_report(history, blobs.get, Environment({}), is_running=False)


def test_frames_nest_under_their_calls_and_undone_steps_are_marked(
    play, cli, report, workspace, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "a-paid-server")
    code = "write_to_file('a.txt', 'x')\nagent.run('Count.', int)"
    play(
        call("execute_python_code", code=code),
        done("3"),
        call("start_agent", name="ann", task="Check.", prompt="A checker"),
        "not a reply",
        done("Fine."),
        write("late.txt", "late"),
        done(),
        flags=["--no-sandbox", "--allow", "execute"],
    )
    cli("undo", "-w", workspace, "--to-step", 5)
    page = report()
    assert texts(page, ".card > .action > summary .number") == ["1", "3", "6", "7"]
    assert texts(page, ".card > .inner > .action > summary .name") == ["write_to_file"]
    assert texts(page, ".turn > summary b") == ["Self-call", "Sub-agent ann"]
    assert [texts(turn, ".number") for turn in page.select(".turn")] == [["2"], ["4", "5"]]
    assert texts(page, ".tag.unusable") == ["unusable"]
    assert texts(page, ".action.undone .number") == ["6", "7"]
    assert texts(page, "#files summary code") == ["a.txt"]
    assert "unknown" in texts(page, ".figures dd")


def test_a_team_has_its_members_and_its_board(play, report, tmp_path):
    members = [{"name": name, "role": "Works"} for name in ("ann", "bob")]
    (tmp_path / "team.yaml").write_text(json.dumps({"mode": "pipeline", "members": members}))
    play(done("Facts."), done("Story."), flags=["--team", tmp_path / "team.yaml"])
    page = report()
    assert texts(page, ".turn > summary b") == ["Member ann", "Member bob"]
    assert texts(page, "#board .prose") == ["Facts.", "Story."]


def test_diffs_show_the_change_and_no_secret(play, report, workspace, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "shell-secret-1")
    (workspace / ".env").write_text("PASSWORD=dotenv-secret-1")
    secrets = ["shell-secret-1", "dotenv-secret-1", "sk-" + "a1" * 12]
    (workspace / "app.cfg").write_text("\n".join([*"abcdefg", *secrets, "old"]))
    play(call("edit_file", file="app.cfg", old="old", new="new"), done())
    page = report()
    rows = texts(page, "#files .diff p")
    assert rows.pop(3).startswith("[secret:api_")
    assert rows == [
        "line 8",
        "[secret:MY_TOKEN]",
        "[secret:PASSWORD]",
        "old",
        "new",
    ]
    assert not any(secret in str(page) for secret in secrets)


def test_a_page_stays_within_its_limits(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_ENTRIES", 3)
    files = [
        ("long", None, b"x\n" * 9_000),
        ("wide", b"a", b"y" * 9_000),
        ("big", None, b"z" * 2**20),
    ]
    html = made_up(5, files, text="t" * 1_000_000)
    assert len(html) < 100_000
    assert f"{9_000 - changes.MAX_DIFF_LINES:,} more lines" in html
    assert "so no diff is shown" in html
    assert "its limit of" in html


def test_the_answer_and_its_proof_come_first_then_the_work_and_the_timeline_is_folded():
    files = [(name, None, (SAVED / name).read_bytes()) for name in ("prices.xlsx", "talk.pptx")]
    files += [("a.csv", None, b"sum;n\n2*3*4;1,5"), ("b.md", None, b"# Hi\n[x](javascript:a) <b>")]
    met = Requirement(text="Has prices", status="met", evidence="Step 1")
    ending = {"proof": ("The check passed.",), "doubts": ("No chart.",), "requirements": (met,)}
    page = BeautifulSoup(made_up(1, files, text="**Done**", **ending), "html.parser")
    order = [section["id"] for section in page.select("section")]
    assert order == ["proof", "work", "sources", "files", "usage", "timeline"]
    assert texts(page, "header #answer strong") == ["Done"]
    assert texts(page, "#proof .tag") == ["proven", "in doubt", "met"]
    assert {"2*3*4", "1,5", "£120", "2.3 kg", "Lagos"} <= {*texts(page, "#work td")}
    assert texts(page, "#work h3 + p") == ["[x](javascript:a) <b>"]
    assert {a["href"] for a in page.select("#work a, #sources a")} == {"https://example.org/terms"}
    assert not page.select_one("#timeline > details").has_attr("open")


def test_every_attempt_and_assumption_is_listed():
    about = {"model": "m", "profile": "standard", "context_tokens": 9_000, "step_cap": None}
    failed = Outcome(status="failed", reason="The check failed.")
    history = [
        (ev.RunStarted(run="r", settings=Settings(goals=("Go.",)), **about), True),
        (ev.AttemptEnded(number=1, outcome=failed, to_step=0, lesson="Use euros."), False),
        (ev.Asked(question="Which year?", answer="2025", assumed=True), True),
        (ev.RunEnded(outcome=Outcome(status="partial", reason="Half.", unmet=("Slides",))), True),
    ]
    html = render_report(history, {}.get, Environment({}), is_running=False)
    page = BeautifulSoup(html, "html.parser")
    assert texts(page, "#proof ul .tag") == ["not done", "assumed", "unproven"]
    assert texts(page, "#attempts b") == [
        "Failed, and dropped",
        "Partial, and kept: the one that this page shows",
    ]
    assert texts(page, "#attempts .prose") == ["The check failed.", "Use euros."]


def test_an_unknown_cost_is_not_drawn_as_nothing():
    page = BeautifulSoup(made_up(3, cost=lambda step: None if step == 2 else 0.5), "html.parser")
    assert [len(page.select(f"rect.{kind}")) for kind in ("usd", "unpriced")] == [2, 1]
    assert "cost unknown" in page.select_one("rect.unpriced").parent.title.get_text()


def test_a_page_that_cannot_be_written_is_a_clear_error(play, cli, workspace, tmp_path):
    play(done())
    failed = cli("report", "-w", workspace, "-o", tmp_path / "absent/report.html")
    assert (failed.code, "No such file or directory" in failed.err) == (2, True)


def test_on_a_phone_a_long_hostile_run_is_only_text_and_fits(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the browser extra")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    PIL.Image.new("RGB", (900, 30)).save(png := io.BytesIO(), "png")
    table = b"\n\n|" + b"wide|" * 40 + b"\n|" + b"-:|" * 40 + b"\n\n![x](http://127.0.0.1:9/x)"
    files = [("a.png", None, png.getvalue()), ("b.svg", None, SVG.encode())]
    files += [(name, None, HOSTILE.encode() + table) for name in ("c.md", "d.csv")]
    files.append((HOSTILE.replace("/", ""), None, HOSTILE.encode() * 9))
    (path := tmp_path / "report.html").write_text(made_up(1_000, files, text=HOSTILE))
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        page, requests, complaints = (
            browser.new_page(viewport={"width": 360, "height": 740}),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"{path.as_uri()}#step-500")

        assert (requests, complaints) == ([path.as_uri()], [])
        assert page.locator("#step-500").is_visible()
        assert page.locator("#step-500 dd").last.inner_text() == HOSTILE
        assert page.evaluate("document.scripts.length") == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth)") == [900, 9]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("document.documentElement.scrollHeight") < 10_000
