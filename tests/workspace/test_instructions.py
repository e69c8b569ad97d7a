"""AGENTS.md and skills, by their published conventions."""

import os
import subprocess

import pytest

from autoagent.app.assembly import user_skills
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.engine.instructing import paths_in
from autoagent.workspace.instructions import Instructions, Unasked
from autoagent.workspace.instructions.guides import imports_in
from autoagent.workspace.paths import Workspace
from tests.commands.test_repository import fill
from tests.scripted import call, done

SKILLS = ".agents/skills"


def skill(name, *fields, body="Do it."):
    return "\n".join(["---", f"name: {name}", "description: For it.", *fields, "---", body])


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.fixture
def load(workspace, environment):
    def loaded(files, *, below="", planted=(), **options):
        def judge(file, _):
            return Unasked("R", file, None, True) if file.name in planted else None

        fill(workspace, files)
        settings = Settings(workspace=str(workspace / below), **options)
        found = Instructions(place := Workspace(settings, environment), settings)
        found.load(judge, found.problems.append)
        found.workspace, found.names = place, [guide.name for guide in found.guides]
        return found

    return loaded


@pytest.fixture
def environment():
    return Environment({})


@pytest.fixture
def _in_git(workspace):
    subprocess.run(["git", "init", "-q", workspace], check=True)


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("@docs/a.md", ["docs/a.md"]),
        ("See @README, and (@./b.md#style). Also **@../c.md**.", ["README", "./b.md", "../c.md"]),
        ("参见@规则.md。", ["规则.md"]),
        (r"- @my\ rules.md", ["my rules.md"]),
        ("zoe@example.com https://x.example/@a.md `@b.md` ``a ` @c.md`` <!--\n@d.md -->", []),
        ("````\n```\n@a.md\n```\n````\n@b.md\n~~~\n@c.md", ["b.md"]),
        ("```x``` @a.md", ["a.md"]),
    ],
)
def test_an_import_is_an_at_sign_outside_code(text, paths):
    assert imports_in(text) == paths


def test_imports_start_from_their_own_file_and_come_once(load):
    files = {"docs/a.md": "A @b.md @../CLAUDE.md", "docs/b.md": "B @a.md"}
    found = load({"CLAUDE.md": "@docs/a.md @docs/b.md Ask @zoe for @types/node.", **files})
    assert (found.names, found.problems) == (["CLAUDE.md", "docs/a.md", "docs/b.md"], [])


def test_imports_stop_five_deep_and_say_so(load):
    found = load({"AGENTS.md": "@1.md", **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 8)}})
    assert found.names[-1] == "5.md"
    assert "5.md is followed without @6.md" in found.problems[0]


@pytest.mark.usefixtures("_in_git")
def test_no_import_or_link_brings_a_secret_an_outside_file_or_a_runs_words(load, workspace):
    fill(workspace.parent, {"private.md": "HIDDEN", "mine.md": "Mine."})
    reasons = {
        ".env": "may hold secrets",
        "same.md": "may hold secrets",
        "env.md": "may hold secrets",
        "deploy.pem": "may hold secrets",
        "local.yml": "git ignores it",
        ".git/description": "lies in .git",
        "node_modules/a/b.md": "lies in node_modules",
        "../private.md": "leads out of the repository",
        "out.md": "leads out of the repository",
        "notes.md": "run R wrote notes.md unasked",
        "gone.md": "no such file",
        "pipe.md": "not a regular file",
    }
    hidden = (".env", "deploy.pem", "local.yml", "node_modules/a/b.md", "notes.md")
    fill(workspace, dict.fromkeys(hidden, "HIDDEN"))
    os.link(workspace / ".env", workspace / "same.md")
    os.mkfifo(workspace / "pipe.md")
    link(workspace / "env.md", ".env")
    link(workspace / "out.md", "../private.md")
    text = " ".join(f"@{name}" for name in [*reasons, "../mine.md"])
    found = load(
        {"AGENTS.md": text, ".gitignore": "local.yml"},
        planted=["notes.md"],
        allow_read=(str(workspace.parent), str(workspace.parent / "mine.md")),
    )
    assert [guide.text for guide in found.guides] == [text, "Mine."]
    for problem, reason in zip(found.problems, reasons.values(), strict=True):
        assert reason in problem


@pytest.mark.parametrize(
    ("files", "read", "passed_over"),
    [
        ({"AGENTS.override.md": "O", "AGENTS.md": "A"}, ["AGENTS.override.md"], ["AGENTS.md"]),
        ({"AGENTS.override.md": " \n", "AGENTS.md": "A"}, ["AGENTS.md"], []),
        ({"AGENTS.md": "A", "CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "A"}, ["AGENTS.md"], []),
        ({"AGENTS.md": "@CLAUDE.md", "CLAUDE.md": "C"}, ["AGENTS.md", "CLAUDE.md"], []),
        (
            {".claude/CLAUDE.md": "C", "CLAUDE.local.md": "L", "GEMINI.md": "G"},
            [".claude/CLAUDE.md", "CLAUDE.local.md"],
            ["GEMINI.md"],
        ),
    ],
)
def test_one_file_speaks_for_a_folder_and_the_others_are_named(load, files, read, passed_over):
    found = load(files)
    assert (found.names, [text.split()[0] for text in found.problems]) == (read, passed_over)


def test_in_a_small_window_imports_give_way_at_the_end_of_a_line(load):
    found = load({"AGENTS.md": "@long.md", "long.md": "A rule.\n" * 900, "CLAUDE.local.md": "L"})
    first, long, last = found.fitting(found.guides, 809)
    assert (first.text, last.text, long.next_line) == ("@long.md", "L", 101)
    assert "800 characters of long.md" in found.problems[0]
    assert "--context-tokens" in found.problems[0]


@pytest.mark.usefixtures("_in_git")
def test_skills_are_found_in_groups_above_below_and_behind_links(load, workspace):
    link(workspace / SKILLS / "linked", "../../shared/linked")
    link(workspace / ".claude/skills/lint", f"../../{SKILLS}/checks/lint")
    link(workspace / SKILLS / "circle", ".")
    files = {
        f"{SKILLS}/checks/lint/SKILL.md": skill("lint"),
        f"{SKILLS}/checks/lint/more.md": "More.",
        f"{SKILLS}/checks/lint/.env": "A=1",
        f"{SKILLS}/build/SKILL.md": skill("build"),
        "shared/linked/SKILL.md": skill("linked"),
        "api/.claude/skills/build/SKILL.md": skill("build", body="Nearer."),
        f"api/v2/{SKILLS}/deep/SKILL.md": skill("deep"),
        "other.md": "Other.",
    }
    found = load(files, below="api")
    bodies = {each.name: found.workspace.read_bytes(each.file)[-7:] for each in found.offered}
    assert bodies == {"lint": b"\nDo it.", "linked": b"\nDo it.", "build": b"Nearer."}
    [problem] = found.problems
    assert problem.endswith(".claude/skills/build/SKILL.md has its name.")
    assert found.workspace.read_bytes(f"../{SKILLS}/checks/lint/more.md") == b"More."
    for closed in (".env", "../../../../other.md"):
        with pytest.raises(CommandError):
            found.workspace.read_bytes(f"../{SKILLS}/checks/lint/{closed}")
    assert found.on_the_way_to(["v2/a.py"])["v2"][1][0].name == "deep"


def test_a_skill_that_is_passed_over_gets_its_true_reason(load, workspace, tmp_path):
    fill(tmp_path, {"away/SKILL.md": skill("away")})
    link(workspace / SKILLS / "a", tmp_path / "away")
    link(workspace / SKILLS / "b", "nowhere")
    link(workspace / SKILLS / "c/SKILL.md", tmp_path / "away/SKILL.md")
    found = load({f"{SKILLS}/d/SKILL.md": "Bare.", f"{SKILLS}/e/SKILL.md": "\0\0\1" * 9})
    reasons = [f"--skills {tmp_path}/away", "No such file", "leads out", "description", "not text"]
    assert found.skills == []
    for problem, reason in zip(found.problems, reasons, strict=True):
        assert reason in problem
    assert [each.name for each in load({}, skills=(str(tmp_path / "away"),)).offered] == ["away"]


def test_a_skills_settings_say_who_may_start_it(load, workspace, environment, tmp_path):
    skills = {
        "both": skill("both", "disable-model-invocation: false"),
        "user": skill("user", "disable-model-invocation: True # Risky."),
        "odd": skill("odd", "when: Use when: due", 'disable-model-invocation: "true"'),
        "codex": skill("codex"),
        "model": skill("model", "user-invocable: false"),
    }
    policy = {f"{SKILLS}/codex/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false"}
    found = load({f"{SKILLS}/{name}/SKILL.md": text for name, text in skills.items()} | policy)
    assert [each.name for each in found.offered] == ["both", "model"]
    assert found.opened([f"{SKILLS}/user/SKILL.md"]) == []
    menu = user_skills(Settings(workspace=str(workspace)), environment, Home(tmp_path / "state"))
    assert [each.name for each in menu] == ["both", "codex", "odd", "user"]


def test_only_the_start_of_a_message_starts_a_skill(load):
    found = load({f"{SKILLS}/ship/SKILL.md": skill("ship", body="$ARGUMENTS[1]|$ARGUMENTS|$5")})
    for message in ("/ship a b", " $Ship: a b\n"):
        called, arguments = found.called_by(message)
        assert called.text(arguments) == "b|a b|$5"
    for message in ("Then /ship", "/ship/a.py is wrong", "/shipping", "/ship-it", "/ship.py", "$5"):
        assert found.called_by(message) is None


def test_quotes_keep_an_argument_whole(load):
    found = load({f"{SKILLS}/a/SKILL.md": skill("a", body="$ARGUMENTS[0]|$ARGUMENTS[1]")})
    assert found.skills[0].text("\"a b\" it's 'c'") == "a b|it's"


def test_what_only_other_agents_read_is_named_unless_it_came_another_way(load):
    unread = [".claude/rules/a/b.md", ".claude/commands/fix.md", ".codex/skills/a/SKILL.md"]
    known = {"AGENTS.md": "@.cursorrules", ".cursorrules": "Rule.", "AGENT.md": "Rule.\n"}
    found = load({**dict.fromkeys([*unread, "api/.cursor/rules/a.mdc"], "Other."), **known})
    found.on_the_way_to(["api/a.py"])
    assert [text.split(": ")[1].split(". ")[0] for text in found.problems] == [
        ".claude/rules",
        ".claude/commands",
        ".codex/skills",
        "api/.cursor/rules",
    ]


def test_a_skill_may_have_any_name_and_deep_files_and_a_lone_file_is_named(load):
    files = {"venv/SKILL.md": skill("venv"), "venv/a/b/c/d/e/f/g/H.java": "", "README.md": "Ours."}
    found = load({f"{SKILLS}/{n}": text for n, text in (files | {"flat.md": skill("f")}).items()})
    assert [each.name for each in found.offered] == ["venv"]
    [problem] = found.problems
    assert "move it to flat/SKILL.md" in problem


@pytest.mark.parametrize("code", ["cat 'my (app)/a'", r"cat my\ \(app\)/a", """x("my (app)/a")"""])
def test_a_folder_is_noticed_however_code_spells_it(load, code):
    found = load({"my (app)/AGENTS.md": "Rule."})
    assert list(found.on_the_way_to(paths_in(code))) == ["my (app)"]


def test_rules_that_two_folders_import_hold_in_both(play, server, workspace):
    fill(workspace, {"a/AGENTS.md": "@../r.md", "b/AGENTS.md": "@../r.md", "r.md": "Rule."})
    play(*(call("search_files", directory=name) for name in "aba"), done())
    text = server.requests[-1].text
    assert [text.count(f'file="r.md" for="{name}/"') for name in "ab"] == [1, 1]
