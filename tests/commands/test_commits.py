"""What the model is told of a repository, and what the user is told of the run's commits."""

import os
import shutil
import threading

import pytest

from autoagent.proof.drafts import asks_to_commit
from autoagent.sandbox import git_mirror
from autoagent.sandbox.process import Process
from autoagent.workspace.checkout import uncommitted
from autoagent.workspace.git import repository_of
from tests.commands.test_repository import _identity, fill, git, repository, sh  # noqa: F401
from tests.safety.crashes import until
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call, done

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

FILES = {"a.txt": "one\n", "draft.md": "Title\n"}


@pytest.fixture
def checkout(workspace, tmp_path, monkeypatch):
    def make(place, method="bubblewrap"):
        confined(tmp_path, method).close()
        monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
        if place == "top":
            repository(workspace, FILES)
        elif place == "subfolder":
            fill(workspace, FILES)
            repository(tmp_path, {".gitignore": "state\n"})
        else:
            main = repository(tmp_path / "main", FILES)
            git(main, "switch", "-qc", "parked")
            git(main, "worktree", "add", "-q", workspace, "main")

    return make


def listed(run):
    return [(commit["branch"], commit["subject"]) for commit in run.result["commits"]]


def commit_on(branch):
    return f"git switch -qc {branch} && echo {branch} >>a.txt && git commit -qam {branch.upper()}"


@pytest.mark.parametrize("method", METHODS[:1])
def test_undo_leaves_what_the_user_committed_meanwhile(play, again, workspace, checkout, method):
    checkout("top", method)

    def commit():
        until((workspace / "waiting").exists)
        git(workspace, "commit", "-q", "--allow-empty", "-m", "Mine")
        (workspace / "waiting").unlink()

    threading.Thread(target=commit, daemon=True).start()
    wait = sh("git status; touch new waiting; while [ -e waiting ]; do sleep 0.01; done")
    play(wait, call("delete_file", file=".git/logs/HEAD"), done())
    assert (again("undo").code, (workspace / "new").exists()) == (0, False)
    assert git(workspace, "log", "-1", "--format=%s").strip() == "Mine"
    assert "Mine" in (workspace / ".git/logs/HEAD").read_text()


@pytest.mark.parametrize("method", METHODS)
def test_a_commit_of_the_users_during_a_command_is_not_the_runs(
    play, cli, workspace, checkout, method
):
    checkout("top", method)
    fill(workspace, {"draft.md": "Title\nMine\n"})

    def commit():
        until((workspace / "waiting").exists)
        git(workspace, "commit", "-qam", "Mine")
        (workspace / "waiting").unlink()

    threading.Thread(target=commit, daemon=True).start()
    wait = "touch waiting; while [ -e waiting ]; do sleep 0.01; done"
    empty = "git commit -q --allow-empty -m"
    run = play(sh(f"{empty} Before; {wait}; {empty} After"), done())
    assert git(workspace, "log", "-3", "--format=%s").split() == ["After", "Mine", "Before"]
    assert [subject for _, subject in listed(run)] == ["Before", "After"]
    assert "draft.md" not in str(run.result["doubts"])
    assert "you committed while the run used git" in cli("undo", "-w", workspace).err
    assert git(workspace, "log", "-1", "--format=%s") == "After"
    assert "refs/autoagent/kept/" in cli("undo", "--force", "-w", workspace).out
    assert "Mine" in git(workspace, "log", "--glob=refs/autoagent/kept", "--format=%s")


def test_undo_takes_the_runs_commit_and_leaves_what_the_user_did_beside_it(
    play, again, workspace, tmp_path, checkout
):
    checkout("top", METHODS[0])
    git(workspace, "worktree", "add", "-qb", "mine", tmp_path / "tree")

    def commit():
        until((workspace / "waiting").exists)
        fill(workspace, {"draft.md": "Saved\n", "new/mine.md": "New\n"})
        git(tmp_path / "tree", "commit", "-q", "--allow-empty", "-m", "Mine")
        (workspace / "waiting").unlink()

    threading.Thread(target=commit, daemon=True).start()
    wait = "touch waiting; while [ -e waiting ]; do sleep 0.01; done"
    run = play(sh(f"mv a.txt b; echo 2 >a.txt; git commit -qam Work; {wait}"), done())
    assert (run.result["files"], again("undo").code) == (["a.txt", "b"], 0)
    names = ("a.txt", "draft.md", "new/mine.md")
    assert [(workspace / name).read_text() for name in names] == ["one\n", "Saved\n", "New\n"]
    assert [git(workspace, "log", "-1", "--format=%s", b) for b in ("main", "mine")] == [
        "First",
        "Mine",
    ]


def test_undo_tells_the_users_git_status_from_their_git_add(play, again, workspace, checkout):
    checkout("top", METHODS[0])

    def look(second):
        os.utime(workspace / "draft.md", (second, second))
        return git(workspace, "status", "-s")

    edit = sh("echo 2 >a.txt; git add a.txt")
    play(edit, lambda _: look(1) and sh("git commit -qm Work"), done())
    git(workspace, "rm", "-q", "--cached", "draft.md")
    assert "edited outside the run: .git/index" in again("undo").err
    git(workspace, "add", "draft.md")
    look(2)
    assert (again("undo").code, look(3)) == (0, "")


def test_every_stash_that_a_run_leaves_is_kept_and_named(play, again, workspace, checkout):
    checkout("worktree", METHODS[0])
    stashes = sh("for n in 1 2 3 4; do echo $n >a.txt; git stash -q; done")
    result = play(stashes, sh("git stash drop -q stash@{2}"), done()).result
    git(workspace, "prune")
    left = [result["stash"], *result["older_stashes"]]
    newest, *older = (git(workspace, "show", f"{stash}:./a.txt") for stash in left)
    assert (newest, sorted(older)) == ("4", ["1", "3"])
    assert again("undo").code == 0
    assert "autoagent/stash" not in git(workspace, "for-each-ref")


@pytest.mark.parametrize(
    ("place", "method"),
    [("top", "bubblewrap"), ("worktree", "landlock"), ("subfolder", "bubblewrap")],
)
def test_commits_are_listed_by_branch_through_undo_and_resume(
    checkout, play, cli, again, server, workspace, tmp_path, place, method
):
    checkout(place, method)
    run = play(
        sh(f"{commit_on('x')} && {commit_on('y')} && git switch -q main"),
        sh("git switch -q y && git commit -q --amend -m '<Better>' && git switch -q main"),
        done(),
    )
    assert listed(run) == [("x", "X"), ("y", "<Better>")]
    tip = git(workspace, "rev-parse", "x")
    assert run.result["commits"][0] == {"branch": "x", "id": tip, "subject": "X"}
    shown = cli("show", "-w", workspace).out
    assert f"1 commit on x:\n  {tip[:7]}  X" in shown
    assert "No file was made" not in shown
    assert again("undo", "--to-step", "1").code == 0
    server.script(done())
    assert listed(again("resume")) == [("x", "X"), ("y", "Y")]
    if place == "top":
        cli("report", "-w", workspace, "-o", tmp_path / "report.html")
        assert '<bdi>Y</bdi> <span class="dim">on y' in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("place", "flags"), [("top", []), ("worktree", ["--no-sandbox"])])
def test_the_users_commits_and_fetched_ones_are_not_the_runs(
    checkout, play, workspace, place, flags
):
    checkout(place)
    git(workspace, "clone", "-q", ".", "upstream")
    git(workspace / "upstream", "commit", "-qm", "Theirs", "--allow-empty")
    fill(workspace, {"draft.md": "Title\nMine\n"})

    def user_commits(_):
        git(workspace, "commit", "-qam", "The user's")
        return sh("echo more >>draft.md && git commit -qam Own")

    fetch = sh("git pull -q upstream main && git clone -q upstream copy")
    run = play(fetch, user_commits, done(), flags=flags)
    assert git(workspace, "log", "--format=%s").split("\n")[:3] == ["Own", "The user's", "Theirs"]
    assert (listed(run), run.result["doubts"]) == ([("main", "Own")], [])


@pytest.mark.parametrize(
    ("place", "line", "goal", "is_doubted"),
    [
        ("top", "git commit -qam Work", "Commit draft.md too.", False),
        ("subfolder", "echo own >>draft.md; git commit -qam Work", "Fix it and commit.", True),
        ("top", "git stash -q; echo own >>draft.md; git commit -qam Work", "Fix it.", False),
    ],
)
def test_a_committed_draft_is_a_doubt(checkout, play, workspace, place, line, goal, is_doubted):
    checkout(place)

    def user_saves(_):
        fill(workspace, {"draft.md": "Title\nHalf a thought\n"})
        return sh(line)

    answers = [done(), done()] if is_doubted else [done()]
    run = play(sh("echo two >>a.txt"), user_saves, *answers, goal=goal)
    assert listed(run) == [("main", "Work")]
    assert [d.rpartition(": ")[2] for d in run.result["doubts"]] == ["draft.md"] * is_doubted


def test_only_a_goal_that_means_the_draft_asks_to_commit_it():
    asking = ["Commit my changes.", "Finish draft.md and commit it.", "Commit docs/", "Commit all."]
    others = ["Fix docs/draft.md, then commit.", "Do not commit draft.md.", "Commit all your work."]
    others += [
        "Commit everything except draft.md",
        "Commit old-draft.md",
        "Avoid committing draft.md",
    ]
    others += ["Fix a.txt and commit it, leaving draft.md alone.", "Commit all the tests you add."]
    others += ["Commit the fix, excluding draft.md.", "Commit everything other than draft.md"]
    others += ["Fix it and commit to current branch.", "Commit the fix, then read draft.md"]
    assert [goal for goal in asking + others if asks_to_commit(goal, "docs/draft.md")] == asking


def test_the_model_is_told_the_branch_and_the_drafts_once(play, again, server, workspace):
    repository(workspace, FILES)
    fill(workspace, {"draft.md": "New", **{f"note{n:02}": "" for n in range(30)}})
    play(sh("true"), done())
    git(workspace, "switch", "-qc", "other")
    server.script(done())
    assert not again("resume", "--message", "Go on.").events("briefed")
    first, *_, last = (request["messages"] for request in server.requests)
    assert last[: len(first)] == first
    assert "Git is on branch main.\nThe user's uncommitted work" in first[1]["content"]
    assert ": draft.md, note00," in first[1]["content"]
    assert "note08 and 21 more" in first[1]["content"]


def test_asking_for_drafts_runs_nothing_that_settings_name(workspace):
    repository(workspace, FILES | {".gitattributes": "a.txt filter=a=b\n*.md filter=long\n"})
    for key in ("filter.a=b.clean", "filter.long.process", "core.fsmonitor"):
        git(workspace, "config", key, "touch ran")
    git(workspace, "config", "filter.long.required", "true")
    fill(workspace, {"a.txt": "one\n", "draft.md": "TITLE\n"})
    assert uncommitted(repository_of(workspace)) == ["draft.md"]
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize("method", METHODS)
def test_a_stop_keeps_a_worktrees_commit_and_stash(
    checkout, play, cli, workspace, monkeypatch, method
):
    checkout("worktree", method)
    fill(workspace, {"draft.md": "Mine\n"})
    finish, asked = Process.finish, []

    def stop_once_stashed(process, timer):
        def checkpoint(original=timer._checkpoint):
            if (workspace / "stashed").exists() and not asked:
                asked.append(True)
                raise KeyboardInterrupt
            original()

        timer._checkpoint = checkpoint
        return finish(process, timer)

    monkeypatch.setattr(Process, "finish", stop_once_stashed)
    work = "echo two >>a.txt; git commit -qm Work a.txt; git stash -q; touch stashed; sleep 50"
    run = play(sh(f"{work}; git stash pop"))
    assert (run.result["status"], listed(run)) == ("stopped", [("main", "Work")])
    assert git(workspace, "show", f"{run.result['stash']}:draft.md") == "Mine"
    assert cli("undo", "-w", workspace).code == 0
    assert git(workspace, "log", "--format=%s") == "First"
    assert (workspace / "draft.md").read_text() == "Mine\n"


@pytest.mark.parametrize("lock", ["index.lock", "HEAD.lock"])
def test_a_locked_worktree_takes_all_of_a_commit_or_nothing(
    checkout, play, workspace, tmp_path, lock
):
    checkout("worktree")
    (tmp_path / "main/.git/worktrees/workspace" / lock).touch()
    run = play(sh(commit_on("x")), done())
    assert "did not take this change" in run.results[0]
    assert run.events("call_finished")[0]["status"] == "error"
    assert (listed(run), git(workspace, "branch", "--list", "x")) == ([], "")
    assert git(workspace, "diff", "--cached") == ""


def test_commits_are_no_longer_listed_once_the_repository_is_undone(play, again, workspace):
    repository(workspace, FILES)
    play(
        sh("echo two >>a.txt; git commit -qam One"),
        sh("git commit -q --allow-empty -m Two"),
        done(),
    )
    again("undo", "--only", ".git", "--to-step", 1)
    assert listed(again("show")) == [("main", "One")]


@pytest.mark.parametrize("times", [1, 99])
def test_a_commit_while_the_mirror_is_made_is_not_rewound(
    checkout, play, workspace, monkeypatch, times
):
    checkout("worktree")
    script, made = git_mirror.GitMirror._script, []

    def then_commit(mirror, text):
        script(mirror, text)
        if text is git_mirror._REFRESH and len(made) < times:
            fill(workspace, {"draft.md": f"Version {len(made)}\n"})
            git(workspace, "commit", "-qam", "Mine")
            made.append(git(workspace, "rev-parse", "HEAD"))

    monkeypatch.setattr(git_mirror.GitMirror, "_script", then_commit)
    monkeypatch.setattr(git_mirror, "_REFRESH_TRIES", 2, raising=False)
    play(sh("echo b >b.txt; git add b.txt; git commit -qm Work"), done())
    assert set(made) <= set(git(workspace, "rev-list", "HEAD").split())
    assert "draft.md" not in git(workspace, "status", "-s")
    assert ("Work" in git(workspace, "log", "--format=%s")) == (times == 1)


def test_ctrl_c_while_the_mirror_is_made_leaves_the_index(checkout, play, workspace, monkeypatch):
    checkout("worktree")
    script, stops = git_mirror.GitMirror._script, []

    def half_done(mirror, text):
        if text is git_mirror._REFRESH and stops:
            script(mirror, text.partition("for file")[0])
            raise stops.pop()
        script(mirror, text)

    def user_commits(_):
        git(workspace, "commit", "--allow-empty", "-qm", "Mine")
        stops.append(KeyboardInterrupt())
        return sh("true")

    monkeypatch.setattr(git_mirror.GitMirror, "_script", half_done)
    assert play(sh("git status"), user_commits, done()).code == 130
    assert git(workspace, "ls-files").split() == list(FILES)
    assert git(workspace, "log", "--format=%s").split() == ["Mine", "First"]
