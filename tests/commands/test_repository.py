"""Work in a repository: git, its instructions, search, and the morning after."""

import shutil
import subprocess

import pytest

from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call, done

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def sh(line):
    return call("execute_shell", command_line=line)


def git(folder, *words, feed=None):
    return subprocess.check_output(["git", "-C", folder, *words], input=feed).decode().strip()


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def repository(folder, files):
    fill(folder, files)
    git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "First")
    return folder


@pytest.fixture(autouse=True)
def _identity(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname = Zoë Q\nemail = zoe@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


@pytest.mark.parametrize("method", METHODS)
def test_a_commit_in_a_worktree_is_the_users_and_can_be_undone(
    play, cli, workspace, tmp_path, monkeypatch, method
):
    confined(tmp_path, method).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    main = repository(tmp_path / "main", {"a.txt": "one\n", ".env.test": "A=1\n"})
    git(main, "worktree", "add", "-qb", "night", workspace)
    first = git(main, "rev-parse", "main")
    run = play(
        sh("echo two >>a.txt; echo b >b.txt; git add -A && git commit -qm Second"),
        sh("git update-ref refs/heads/main HEAD"),
        sh(
            f"rm -rf {main}/.git/objects {main}/.git/refs 2>/dev/null; "
            "git status --short; git log --format=%s main"
        ),
        done(),
    )
    assert "refs/heads/main is not yours to move" in run.results[1]
    assert run.results[2] == "First"
    assert git(main, "log", "-1", "--format=%s by %an", "night") == "Second by Zoë Q"
    assert (git(main, "rev-parse", "main"), git(workspace, "status", "--short")) == (first, "")
    assert run.result["files"] == ["a.txt", "b.txt"]
    assert cli("undo", "-w", workspace).code == 0
    assert (git(main, "rev-parse", "night"), git(workspace, "status", "--short")) == (first, "")
    git(main, "fsck", "--strict")


def test_a_commit_from_a_subfolder_leaves_the_rest_alone(play, server, workspace, tmp_path):
    confined(tmp_path, "bubblewrap").close()
    files = {"workspace/a": "a", "other/b": "b", "AGENTS.md": "Use tabs.", ".gitignore": "state\n"}
    top = repository(tmp_path, files)
    fill(top, {"other/b": "the user's edit", "other/.env": "KEY=hidden", "other/new": ""})
    run = play(
        sh(
            "cat ../other/b ../other/.env 2>/dev/null; "
            "echo c >c; git add -A :/ && git commit -qam Second"
        ),
        sh("git rm -q --cached --sparse ../other/b; git commit -qm Third"),
        done(),
    )
    printed, note = run.results[0].splitlines()
    assert (printed, "hidden from code" in note) == ("the user's edit", True)
    assert "outside the workspace" in run.results[1]
    assert git(top, "show", "--name-status", "--format=%s").split() == [
        "Second",
        "A",
        "workspace/c",
    ]
    assert "Use tabs." in server.requests[0].system


def test_a_tracked_env_file_breaks_nothing_and_its_edits_stay_hidden(play, workspace, tmp_path):
    confined(tmp_path, "bubblewrap").close()
    repository(workspace, {"a": "a", ".env.test": "A=tracked\n"})
    fill(workspace, {".env.test": "A=private\n", ".env": "B=private\n"})
    work = "echo b >>a; git stash -q && git stash pop -q && git add -A && git commit -qam Second"
    run = play(
        sh(f"{work} && git status --short && cat .env.test"),
        sh("git branch -m night"),
        sh("true"),
        done(),
    )
    assert run.results[0] == "A=tracked"
    assert "took effect" in run.results[1]
    assert git(workspace, "show", "night:.env.test") == "A=tracked"
    assert (workspace / ".env.test").read_text() == "A=private\n"


def test_instructions_and_skills_reach_the_model_when_they_matter(
    play, server, workspace, tmp_path
):
    skill = "---\nname: {0}\ndescription: Use when: {0} is due\n---\nThe steps of {0}."
    fill(tmp_path, {"skills/release/SKILL.md": skill.format("release"), "private.md": "Private."})
    fill(
        workspace, {"AGENTS.md": "Top rule.", "CLAUDE.md": "Unused.", "api/CLAUDE.md": "Api rule."}
    )
    fill(
        workspace,
        {".agents/skills/lint/SKILL.md": skill.format("lint"), "api/a": "a", "web/a": "a"},
    )
    (workspace / "web/AGENTS.md").symlink_to(tmp_path / "private.md")
    files = [
        "api/a",
        "web/a",
        "api/a",
        f"{tmp_path}/skills/release/SKILL.md",
        f"{tmp_path}/skills/../private.md",
    ]
    run = play(
        *(call("read_file", file=f) for f in files), done(), flags=["--skills", tmp_path / "skills"]
    )
    system, last = server.requests[0].system, server.requests[-1].text
    assert all(text in system for text in ("Top rule.", "lint is due", "release is due"))
    assert not any(text in system for text in ("Unused.", "Api rule.", "The steps"))
    assert "Api rule." in server.requests[1].last
    assert (last.count("Api rule."), last.count("Private.")) == (1, 0)
    assert run.results[3].endswith("The steps of release.")


def test_search_takes_expressions_and_braces_and_passes_over_what_git_ignores(play, workspace):
    files = {"src/a.ts": "let total_1", "app/[id]/page.js": "total_22", "dist/a.js": "total_3"}
    repository(workspace, {**files, ".gitignore": "dist/\n*.gen\n", "kept.gen": "total_4"})
    git(workspace, "add", "-f", "kept.gen")
    searches = [
        {"pattern": "*.{js,ts}"},
        {"pattern": "app/[id]/page.js"},
        {"text": r"total_\d+$", "regex": True},
        {"text": "total", "directory": "dist"},
        {"text": "(", "regex": True},
    ]
    results = play(*(call("search_files", **args) for args in searches), done()).results
    passed = "\n[Passed over what git ignores: dist/. Give one as directory to search it.]"
    assert results[:4] == [
        f"app/[id]/page.js\nsrc/a.ts{passed}",
        f"app/[id]/page.js{passed}",
        f"app/[id]/page.js:1: total_22\nkept.gen:1: total_4\nsrc/a.ts:1: let total_1{passed}",
        "dist/a.js:1: total_3",
    ]
    assert "cannot use this expression" in results[4]


def test_edits_show_their_lines_and_protected_files_are_refused(play, workspace):
    (workspace / "a").write_bytes("é old\r\nkept\r\nold old\r\n".encode("cp1252"))
    run = play(
        call("edit_file", file="a", old="old", new="new", all=True, encoding="cp1252"),
        call("write_to_file", file="tests/deep/new.py", text=""),
        call("write_to_file", file="web/b.lock", text=""),
        done(),
        flags=["--protect", "tests", "--protect", "*.lock"],
    )
    assert run.results[0].endswith("3 places (now 22 bytes, as cp1252).\n1: é new\n3: new new")
    assert (workspace / "a").read_bytes() == "é new\r\nkept\r\nnew new\r\n".encode("cp1252")
    assert all("--protect" in result for result in run.results[1:3])


def test_the_summary_leads_with_the_edit_and_the_diff_applies(
    play, cli, workspace, tmp_path, monkeypatch
):
    repository(workspace, {"src/z.js": "old", "gone": "unwanted\n", ".gitignore": "out\n"})
    git(tmp_path, "clone", "-q", workspace, "clone")
    play(
        sh(
            "mkdir node_modules out; touch node_modules/{1..40} out/a; echo new >src/z.js; "
            "rm gone; printf '\\0\\377' >'a \"é.bin'; printf 'x\\r\\n' >run; "
            "chmod +x run; ln -s run link"
        ),
        done(),
    )
    monkeypatch.chdir(workspace / "src")
    summary = cli("show").out.partition("Made or changed")[2]
    assert summary.splitlines()[1].split()[0] == "src/z.js"
    assert "Also 41 ignored files: node_modules/, out/" in summary
    assert "5 files changed" in cli("diff", "--stat").out
    git(tmp_path / "clone", "apply", "--whitespace=nowarn", feed=cli("diff").out.encode())
    shutil.rmtree(workspace / "node_modules")
    for folder in (workspace, tmp_path / "clone"):
        git(folder, "add", "-A")
    assert git(tmp_path / "clone", "write-tree") == git(workspace, "write-tree")


def test_what_is_copied_in_is_read_and_protected_from_the_start(play, server, tmp_path):
    confined(tmp_path, "bubblewrap").close()
    fill(tmp_path, {"AGENTS.md": "Given rule.", "skills/bare/SKILL.md": "No front matter."})
    flags = [
        "-f",
        tmp_path / "AGENTS.md",
        "--protect",
        "AGENTS.md",
        "--skills",
        tmp_path / "skills",
    ]
    run = play(sh("echo >AGENTS.md; cat AGENTS.md"), done(), flags=flags)
    assert '\nGiven rule.\n["AGENTS.md" cannot be changed' in run.results[0]
    assert "Given rule." in server.requests[0].system
    assert "it needs a description" in run.events("notice")[0]["text"]
