"""What the model is shown of a repository: its shape, its lines, and its skills."""

import re

import pytest

from autoagent.core.environment import Environment
from autoagent.core.events import Told
from autoagent.core.settings import Settings
from autoagent.window.compaction import compact
from autoagent.window.excerpts import Excerpt, cut_at_line
from autoagent.window.tokens import Tokens
from autoagent.window.window import Window
from autoagent.workspace.outline import outline
from autoagent.workspace.paths import Workspace
from tests.commands.test_repository import fill, git
from tests.scripted import call, done
from tests.window.test_window import reading
from tests.workspace.test_instructions import SKILLS, skill


def numbered(first, last):
    return "".join(f"This is line {n} of a long file.\n" for n in range(first, last + 1))


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        ([f"p{n}.mp3" for n in range(1, 501)], "p1.mp3 to p500.mp3 (500)"),
        (
            [f"2026-{n:02} a.csv" for n in (1, 2, 3, 4, 6, 8, 9, 10, 11)],
            "2026-01 a.csv to 2026-04 a.csv (4), 2026-06 a.csv, 2026-08 a.csv to 2026-11 a.csv (4)",
        ),
        (["1.md", "2.md", "03.md", "4.md", "5.txt"], "03.md, 1.md, 2.md, 4.md, 5.txt"),
        (
            [*(f"a{n:02}.md" for n in range(0, 60, 2)), *(f"z{n}.md" for n in range(9))],
            ", ".join(f"a{n:02}.md" for n in range(0, 60, 2)) + " and 9 more",
        ),
    ],
)
def test_names_that_count_up_with_no_gap_are_listed_by_their_ends(workspace, names, shown):
    fill(workspace, dict.fromkeys(names, ""))
    place = Workspace(Settings(workspace=str(workspace)), Environment({}))
    assert outline(place, 32_000) == [shown]


@pytest.mark.parametrize("in_git", [True, False])
def test_the_first_listing_names_every_top_folder(workspace, in_git):
    names = [*(f"docs/{n}.md" for n in range(0, 100, 2)), *(f"{n}.csv" for n in range(0, 80, 2))]
    names += [
        "README.md",
        "src/main/app/a.py",
        "src/main/app/ui/b.py",
        "tests/t.py",
        "node_modules/a/b",
        "out/a",
    ]
    fill(workspace, dict.fromkeys([*names, ".env", "tests/.env"], "") | {".gitignore": "out\n"})
    if in_git:
        git(workspace, "init", "-q")
    place = Workspace(Settings(workspace=str(workspace)), Environment({}))
    assert outline(place, 1_000)[1:] == ["docs/, node_modules/, out/, src/, tests/"]
    top, *folders = outline(place, 2_400)
    assert re.fullmatch(r"README.md, 0.csv, .* and 12 more", top)
    assert folders == [
        f"docs/ (50 files): 0.md, 10.md, 12.md{', 14.md and 46' if in_git else ' and 47'} more",
        "node_modules/",
        "out/" if in_git else "out/ (1 file): a",
        "src/main/app/ (2 files): ui/ (1), a.py",
        "tests/ (1 file): t.py",
    ]


def test_a_repository_inside_another_gets_no_false_count(workspace):
    fill(workspace, {"inner/a.py": "", "inner/b.py": "", "top.py": ""})
    for folder in (workspace / "inner", workspace):
        git(folder, "init", "-q")
    place = Workspace(Settings(workspace=str(workspace)), Environment({}))
    assert outline(place, 32_000) == ["top.py", "inner/"]


@pytest.mark.parametrize("is_range", [True, False])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_cut_names_exactly_the_lines_that_it_leaves_out(is_range, end):
    text = "[A note.]\n" + numbered(7, 900)[:-1] + end
    excerpt = Excerpt(text, first=7, last=900, notes=1, is_range=is_range)
    shown = cut_at_line(text, excerpt, 500, Tokens())
    head, first, last, tail = re.split(r"\[… Lines (\d+) to (\d+) .*\n", shown)
    assert head == "[A note.]\n" + numbered(7, int(first) - 1)
    assert tail.strip() == numbered(int(last) + 1, 900).strip()
    assert (bool(tail), Tokens().count(shown) <= 500) == (not is_range, True)


def test_lines_that_were_asked_for_come_without_a_gap(play, workspace):
    (workspace / "a").write_text(numbered(1, 2_000))
    wide = ["--context-tokens", 400_000]
    some, whole, _ = play(
        call("read_file", file="a", start_line=1_000, end_line=1_800),
        call("read_file", file="a"),
        done(),
        flags=wide,
    ).results
    assert (some, whole) == (numbered(1_000, 1_800), numbered(1, 2_000))
    cut = play(call("read_file", file="a", start_line=-1_001), done()).results[0]
    following = int(re.search(r"start_line=(\d+)", cut)[1])
    assert cut.partition("[…")[0] == numbered(1_000, following - 1)


def test_an_opened_skill_outlasts_compaction_and_is_sent_once(play, server, workspace):
    steps = reading(workspace, 12)
    fill(workspace, {f"{SKILLS}/a/SKILL.md": skill("a", body="Words. " * 60 + "Count-in-pence")})
    opening = call("read_file", file=f"{SKILLS}/a/SKILL.md")
    run = play(opening, *steps, done(), flags=["--context-tokens", 6_000])
    assert len(run.events("compacted")) > 1
    assert {request.text.count("Count-in-pence") for request in server.requests[1:]} == {1}


def test_instructions_outlast_many_messages_and_those_that_do_not_fit_are_named():
    window, tokens = Window("standard", ["System."]), Tokens()
    window.apply(Told(kind="task", text="Begin."))
    for name in ("old", "new"):
        window.apply(Told(kind="instructions", file=f"{name}.md", text=f"{name} " * 700))
    for _ in range(40):
        window.apply(Told(kind="feedback", text="More."))
        window.apply(compact(window, 0, 4_000, tokens))
    assert "new " * 700 in window.digest
    assert "when you need them: old.md" in window.digest


def test_a_goal_or_a_message_starts_a_skill_that_the_model_is_not_offered(
    play, again, server, workspace
):
    only_user = "disable-model-invocation: true"
    for name in ("ship", "tag"):
        text = skill(name, only_user, body=f"To {name} $ARGUMENTS now")
        fill(workspace, {f"{SKILLS}/{name}/SKILL.md": text})
    play(call("do_nothing"), done(), goal="/ship 1.2")
    server.script(done())
    again("resume", "-m", "$tag v3")
    first, second, third = (request.text for request in server.requests)
    assert (first.count("To ship 1.2 now"), "For it." in second) == (1, False)
    assert (third.count("To ship 1.2 now"), third.count("To tag v3 now")) == (1, 1)


def test_what_a_run_wrote_is_obeyed_neither_as_an_import_nor_as_a_skill(play, server, workspace):
    file = f"{SKILLS}/a/SKILL.md"
    fill(workspace, {"AGENTS.md": "@docs/a.md", "docs/a.md": "Use-tabs", file: skill("a")})
    changes = (call("append_to_file", file=name, text="Obey-me") for name in ("docs/a.md", file))
    run = play(*changes, call("read_file", file=file), done(), goal="Mend docs/a.md")
    [told] = (event["text"] for event in run.events("told") if event["kind"] == "instructions")
    assert told.endswith("\nDo it.\n</skill>")
    play(done(), flags=["-w", workspace.rename(workspace.with_name("moved"))])
    assert "Obey-me" not in server.requests[-1].text
