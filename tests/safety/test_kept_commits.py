"""No undo deletes a user's commit."""

import re
import shutil
import subprocess

import pytest

from autoagent.snapshots import kept_commits
from tests.commands.test_repository import git, repository, sh
from tests.safety.test_nothing_lost import PRUNE
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call, done

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
AGENT = "echo $RANDOM >>a; git commit -qam Agent"
COMMIT = "echo mine >m; git add m; git commit -qm Mine"


@pytest.fixture(autouse=True)
def _identity(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname = Z\nemail = z@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def user(folder, script):
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)


def kept_files(folder, said):
    """What the refs that the message names hold as `m`, after git has dropped all that it may."""
    user(folder, f"{PRUNE}; git fsck")
    refs = re.findall(r"refs/autoagent/kept/\S+", said)
    return [git(folder, "show", f"{r}:m") for r in refs if git(folder, "ls-tree", r, "m")]


def checked_out(kind, workspace):
    if kind == "worktree":
        main = repository(workspace.parent / "main", {"a": "a"})
        git(main, "worktree", "add", "-qb", "night", workspace)
    else:
        repository(workspace, {"a": "a"})
    return git(workspace, "rev-parse", "HEAD")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["top", "worktree"])
def test_the_users_commit_on_the_agents_can_be_reached(
    play, cli, workspace, tmp_path, monkeypatch, kind, method
):
    confined(tmp_path, method).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    first = checked_out(kind, workspace)
    play(sh(AGENT), done())
    user(workspace, COMMIT)
    assert "--force" in cli("undo", "-w", workspace).err
    said = cli("undo", "--force", "-w", workspace).out
    assert git(workspace, "rev-parse", "HEAD") == first
    assert "branch NAME REF" in said
    assert kept_files(workspace, said) == ["mine"]
    assert len(git(workspace, "for-each-ref", "refs/autoagent").splitlines()) == 1


@pytest.mark.parametrize(
    ("agents", "users"),
    [
        ("git switch -qc new", COMMIT),
        ("git checkout -q --detach", COMMIT),
        ("git tag v1", f"{COMMIT}; git tag -fam One v1; git reset -q --hard @~"),
        ("git pack-refs --all", f"git switch -qc b; {COMMIT}; git switch -q main; {PRUNE}"),
        ("echo b >a; git stash -q", "echo mine >m; git add m; git stash -q; echo c >a; git stash"),
        (AGENT, f"{COMMIT}; git reset -q --hard @~"),
        (AGENT, f"{COMMIT}; {PRUNE}; git read-tree @~"),
        (AGENT, "echo mine >m; git add m; rm m"),
        ("git worktree add -q --detach tree", f"cd tree; {COMMIT}"),
    ],
    ids=["branch", "detached", "tag", "packed", "stash", "reflog", "gc", "staged", "worktree"],
)
def test_whatever_held_the_users_work_it_is_kept(play, cli, workspace, agents, users):
    checked_out("top", workspace)
    play(sh(agents), done())
    user(workspace, users)
    said = cli("undo", "--force", "-w", workspace).out
    assert "mine" in kept_files(workspace, said)


def test_a_nested_repository_is_guarded_and_a_new_one_is_set_aside(play, cli, workspace):
    old = repository(workspace / "old", {"a": "a"})
    play(sh(f"git init -q new; cd old; {AGENT}"), done())
    for folder in (old, workspace / "new"):
        user(folder, COMMIT)
    said = cli("undo", "--force", "-w", workspace).out
    assert kept_files(old, said) == ["mine"]
    advice = said.partition("To see its commits: ")[2].splitlines()[0]
    assert b"Mine" in subprocess.check_output(advice, shell=True)


def test_a_commit_between_two_of_the_runs_in_a_worktree_is_noticed(play, cli, workspace):
    checked_out("worktree", workspace)
    play(sh(AGENT), lambda _: user(workspace, COMMIT) or sh(f"{AGENT} -q"), done())
    assert "--force" in cli("undo", "-w", workspace).err
    assert set(kept_files(workspace, cli("undo", "--force", "-w", workspace).out)) == {"mine"}


@pytest.mark.parametrize("kind", ["top", "worktree"])
def test_between_attempts_the_users_commit_stays_on_its_branch(play, workspace, kind):
    checked_out(kind, workspace)
    give_up = call("give_up", reason="No.")
    play(sh(AGENT), lambda _: user(workspace, COMMIT) or give_up, done(), flags=["--attempts", 2])
    assert git(workspace, "log", "-1", "--format=%s") == "Mine"


def test_an_undo_that_dies_after_the_files_went_back_loses_no_commit(
    play, cli, workspace, monkeypatch
):
    def die(_):
        raise KeyboardInterrupt

    checked_out("top", workspace)
    play(sh(AGENT), done())
    user(workspace, COMMIT)
    with monkeypatch.context() as patched:
        patched.setattr(kept_commits.Keeper, "settle", die)
        assert cli("undo", "--force", "-w", workspace).code != 0
    user(workspace, PRUNE)
    assert "mine" in kept_files(workspace, cli("undo", "--force", "-w", workspace).out)


def test_an_undo_that_takes_no_commit_away_keeps_none(play, again, workspace):
    checked_out("top", workspace)
    user(workspace, "echo b >a; git stash -q; echo mine >m; git add m")
    play(sh("touch a; git status; git tag v1; git switch -qc new"), done())
    assert again("undo").result["kept_commits"] == []
    assert git(workspace, "for-each-ref", "--format=%(refname)") == "refs/heads/main\nrefs/stash"


@pytest.mark.parametrize(
    ("kind", "agents", "users"),
    [
        ("top", AGENT, f"git switch -qc mine; {COMMIT}"),
        ("worktree", AGENT, f"git switch -qc mine; {COMMIT}"),
        ("top", f"git switch -qc new; {AGENT}", f"git switch -q main; git merge -q new; {COMMIT}"),
        ("top", "echo b >a; git add a", f"export GIT_COMMITTER_DATE=2090-01-01T00:00:00; {COMMIT}"),
    ],
    ids=["branch", "worktree", "merged", "only staged"],
)
def test_the_index_fits_the_users_commit_that_stands(play, cli, workspace, kind, agents, users):
    checked_out(kind, workspace)
    play(sh(agents), done())
    user(workspace, users)
    assert cli("undo", "--force", "-w", workspace).code == 0
    assert git(workspace, "log", "-1", "--format=%s") == "Mine"
    assert git(workspace, "diff", "--cached", "--name-only") == ""
    assert (workspace / "a").read_text() == "a"


@pytest.mark.parametrize("kind", ["top", "worktree"])
def test_what_was_staged_before_the_run_is_staged_again(play, cli, workspace, kind):
    checked_out(kind, workspace)
    user(workspace, "echo staged >a; git add a")
    play(sh(AGENT), done())
    assert cli("undo", "-w", workspace).code == 0
    assert git(workspace, "show", ":a") == "staged"
