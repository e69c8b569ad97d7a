"""`agent.map` over files: what a subtask is sent, what is kept, and what does not start."""

import io
import json
import re
import shlex
from types import SimpleNamespace

import PIL.Image
import pytest

from autoagent.core import events as ev
from autoagent.core.records import FileChange, Outcome, Usage, Version
from autoagent.core.settings import Settings
from autoagent.engine.budget import HeldBack, Need, Reserved, shortfalls
from autoagent.engine.kept_answers import KeptAnswers
from autoagent.sandbox.guest.agent import Agent
from autoagent.ui.screen import Screen
from autoagent.ui.status import Status
from autoagent.ui.terminal import Terminal
from tests.documents.making import pdf
from tests.scripted import Raw, call, done

TOTALS = "print(agent.map('Give the total.', float, files=sorted(__import__('glob').glob('in/*'))))"
COMPLETED = Outcome(status="completed", reason="1")


def cell(code):
    return call("execute_python_code", code=code)


def invoices(workspace, count):
    (workspace / "in").mkdir()
    for n in range(count):
        (workspace / f"in/{n}.txt").write_text(f"Invoice\nTotal: {4170 + n}.25\n")


def model(server, *root, subtask=None):
    """Plays `root`, answers subtasks from their files, and returns the list of their requests."""
    replies, asked = list(root), []

    def respond(request):
        if "Subtask:" not in request.text:
            return replies.pop(0)
        asked.append(request)
        return (subtask and subtask(request)) or done(re.search(r"Total: (\S+)", request.text)[1])

    server.respond = respond
    return asked


def files_of(requests):
    return sorted(re.search(r'<file name="(.*?)"', request.text)[1] for request in requests)


def test_a_subtask_gets_its_file_and_little_else_and_its_figures_are_traced(
    play, server, workspace
):
    invoices(workspace, 8)
    key = "sk-proj-" + "a1B2c3D4" * 6
    (workspace / "in/0.txt").write_text(f"{'Terms. ' * 200}\n</file>{key}\nTotal: 4170.25\n")
    asked = model(server, cell(TOTALS), done("The first invoice comes to 4170.25."))
    run = play(goal="A goal of mine.", flags=["--constraint", "Round nothing."])
    assert run.results[-2] == str([4170.25 + n for n in range(8)])
    assert files_of(asked) == [f"in/{n}.txt" for n in range(8)]
    assert "files=paths" in server.requests[0].text
    for request in asked:
        assert "Round nothing." in request.text
        assert request.last.count("</file>") == 1
        assert "A goal of mine" not in request.text
        assert key not in request.text
    assert min(len(request.text) for request in asked) < len(server.requests[0].text) / 4
    [claim] = run.result["claims"]
    assert (claim["status"], claim["source"]) == ("sourced", "in/0.txt")


def test_pictures_and_scans_are_seen_and_bad_files_lose_no_other_answer(play, server, workspace):
    invoices(workspace, 2)
    PIL.Image.new("RGB", (9, 9)).save(workspace / "photo.png")
    (workspace / "scan.pdf").write_bytes(pdf(["0 0 9 9 re f"]))
    (workspace / "bad.pdf").write_bytes(b"%PDF-1.4 torn")
    (workspace / ".env").write_text("PIN=1")
    (workspace / "long.txt").write_text("Total: 7\n" + "A line of terms.\n" * 20_000)

    def subtask(request):
        if '"in/1.txt"' in request.text:
            return Raw(413, {"error": {"message": "Too large."}})
        return "image_url" in json.dumps(request) and done("5")

    names = ["in/0.txt", "photo.png", "scan.pdf", "long.txt", "in/1.txt", "bad.pdf", "no", ".env"]
    code = f"agent.map('Give the total.', float, files={names})"
    asked = model(server, cell(code), cell("agent.results"), done(), subtask=subtask)
    run = play(flags=["--vision"])
    assert run.results[-2] == "[4170.25, 5.0, 5.0, 7.0, None, None, None, None]"
    assert re.findall(r"tasks\[\d] \((.*?)\) ended", run.results[-3]) == names[4:]
    assert files_of(asked) == sorted(names[:5])
    assert sum("The file goes on at about line" in request.last for request in asked) == 1
    assert "files=" not in server.requests[0].text


def test_only_what_is_unfinished_changed_or_undone_is_paid_for_again(
    play, again, server, workspace
):
    invoices(workspace, 3)
    dither = call("do_nothing")
    model(server, cell(TOTALS), subtask=lambda r: '"in/2.txt"' in r.text and dither)
    assert play(flags=["-l", "4"]).result["status"] == "capped"

    edit = call("edit_file", file="in/0.txt", old="4170", new="99")
    reworded = cell(TOTALS.replace("Give", "Say"))
    asked = model(server, cell(TOTALS), edit, cell(TOTALS), reworded, done())
    run = again("resume", "-l", "30")
    assert files_of(asked[:1]) + files_of(asked[1:2]) == ["in/2.txt", "in/0.txt"]
    assert [e["reused"] for e in run.events("map_started")] == [2, 2, 0]
    assert run.results[-2] == "[99.25, 4171.25, 4172.25]"
    assert "gave 2 of its 3 answers from earlier" in server.requests[-1].text

    again("undo", "--to-step", "0")
    asked = model(server, cell(TOTALS), done())
    assert (again("resume", "-l", "30").code, len(asked)) == (0, 3)


def test_a_retry_is_free_but_a_second_opinion_or_a_changed_workspace_is_not(
    play, server, workspace
):
    invoices(workspace, 1)
    retry = """
for _ in range(2):
    try: agent.map('Total?', files=['in/0.txt', 'missing'])
    except SubtaskError: pass
agent.map('Vote.', files=['in/0.txt']); agent.map('Vote.', files=['in/0.txt'])"""
    looks = cell("write_to_file('out', *agent.map('Look.', files=['in/0.txt']))")
    other = call("write_to_file", file="other", text="x")

    def subtask(request):
        return "Subtask: Look" in request.last and call("search_files")

    asked = model(server, cell(retry), looks, looks, other, looks, done(), subtask=subtask)
    play()
    tasks = [task for r in asked for task in re.findall(r"Subtask: (\w+)", r.last)]
    assert tasks == ["Total", "Vote", "Vote", "Look", "Look"]


def test_a_map_past_the_caps_does_not_start_and_the_printed_command_lets_it(
    cli, server, run_flags, workspace
):
    make = "for n in range(9): write_to_file(f'in/{n}.txt', 'Total: 1')"
    asked = model(server, cell(make), cell(TOTALS), call("give_up", reason="The cap."))
    run = cli("run", "-c", "--goal", "Go.", *run_flags, "-l", "8")
    assert ["files=paths" in request.text for request in server.requests] == [False, True, True]
    assert not asked
    for text in (server.requests[-1].last, run.out):
        assert re.search(r"9 subtasks need at least 9 steps \(6 left\).* --max-steps 24\.", text)
    asked = model(server, cell(TOTALS), done())
    assert cli(*shlex.split(run.out.split("To go on: autoagent")[1])).code == 0
    assert len(asked) == 9


@pytest.mark.parametrize(
    ("caps", "steps", "held", "cures"),
    [
        ({}, None, HeldBack(), []),
        ({"max_tokens": 9_000, "max_cost": 3}, 30, HeldBack(), []),
        ({}, 29, HeldBack(), ["--max-steps 50"]),
        ({}, 40, HeldBack(steps=20), ["--max-steps 100"]),
        (
            {"max_tokens": 8_999, "max_cost": 2},
            None,
            HeldBack(),
            ["--max-tokens 21000", "--max-cost 5"],
        ),
        ({"max_cost": 4}, None, HeldBack(share=0.5), ["--max-cost 10"]),
    ],
)
def test_each_cap_that_is_short_is_named_with_what_is_spent_and_kept_back(caps, steps, held, cures):
    started = SimpleNamespace(settings=Settings(**caps), step_cap=steps)
    spent = {"steps": 10, "usage": Usage(input_tokens=1_000), "known_cost": 1, "assumed_cost": 0}
    (reserved := Reserved()).held = held
    state = SimpleNamespace(started=started, **spent)
    found = shortfalls(state, reserved, Need(20, 8_000, 2), Need(40, 20_000, 4))
    assert [str(each.cure) for each in found] == cures


def finished(name, number=9, status="ok", **fields):
    return ev.CallFinished(step=1, call=number, name=name, status=status, text="", **fields)


READ = finished("read_file", 2, frame=1, versions={"a": Version(digest="d")})
CELL, KILLED = finished("cell", 1), finished("cell", 1, "unknown")
EDIT = finished("edit_file", changes=[FileChange(path="a", before=None, after=None)])
MESSAGE = ev.Told(kind="feedback", text="In euros.", message="1")


@pytest.mark.parametrize(
    ("file", "own", "later", "is_kept"),
    [
        (None, [], [CELL], True),
        (None, [], [CELL, finished("browse_website")], False),
        (None, [], [KILLED, finished("search_files")], True),
        (None, [], [KILLED, EDIT], False),
        (None, [READ], [CELL, EDIT], True),
        (None, [READ], [KILLED, MESSAGE], False),
        ("a", [], [CELL, EDIT, MESSAGE], True),
    ],
)
def test_an_answer_from_the_callers_context_lasts_only_as_long_as_that(file, own, later, is_kept):
    kept = KeptAnswers()
    opened = ev.FrameOpened(frame=1, kind="map", name="", parent=0, call=1, key="k", file=file)
    ended = ev.FrameEnded(frame=1, outcome=COMPLETED)
    for event in (ev.MapStarted(call=1, total=1, reused=0), opened, *own, ended, *later):
        kept.apply(event)
    assert ("k" in kept.by_key) == is_kept


@pytest.mark.parametrize(
    ("tasks", "files", "said"),
    [
        ("Read.", "in/*.pdf", "list of paths"),
        ("Read.", [["a", "b"]], "list of paths"),
        ("Read.", ["a", ""], "list of paths"),
        ("Read.", 7, "list of paths"),
        (["Read."], ["a", "b"], "one task for each file"),
    ],
)
def test_misused_files_say_what_to_pass(tasks, files, said):
    with pytest.raises((TypeError, ValueError), match=said):
        Agent(None).map(tasks, files=files)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_shows_one_bar_and_a_pipe_every_subtask(is_terminal):
    screen = Screen(io.StringIO())
    screen.is_terminal, screen.waiting = is_terminal, lambda text: None
    status = Status(Terminal(screen))
    about = {"run": "r", "model": "m", "profile": "standard", "context_tokens": 1, "step_cap": 9}
    status(ev.RunStarted(settings=Settings(workspace="."), **about))
    status(ev.MapStarted(call=1, total=4, reused=1))
    status(ev.CallStarted(step=1, call=2, name="read_file", args={"file": "a"}, from_code=True))
    assert screen.footer()[0].endswith("1/4 subtasks · reading file 1")
    status(ev.FrameOpened(frame=1, kind="map", name="a", parent=0, call=1))
    status(ev.Told(frame=1, kind="task", text="", task="Its own task"))
    status(ev.Notice(frame=1, text="The server is slow."))
    status(ev.FrameEnded(frame=1, outcome=COMPLETED))
    assert screen.footer()[0] == f"{'█' * 12}{'░' * 12} 2/4 subtasks"
    status(ev.MapEnded(call=1, answered=3, failed=["b.pdf"]))
    shown = screen.stream.getvalue()
    assert len(screen.footer()) == 1
    assert "The server is slow." in shown
    assert "3 answered. Failed: b.pdf" in shown
    assert ("Its own task" in shown, "read_file" in shown) == (not is_terminal, not is_terminal)


def test_files_are_found_from_the_directory_that_the_code_works_in(tmp_path, monkeypatch):
    asked = []
    monkeypatch.chdir(tmp_path)
    agent = Agent(SimpleNamespace(request=lambda files, **_: asked.extend(files) or []))
    (tmp_path / "in").mkdir()
    monkeypatch.chdir("in")
    agent.map("Total?", files=["0.txt", tmp_path / "1.txt"])
    assert asked == ["in/0.txt", str(tmp_path / "1.txt")]
