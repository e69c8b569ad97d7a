"""Commits that are made in a copy: on the user's branch, or on a new one."""

import pytest

from benchmarks.careless.cases import write
from tests.commands.test_repository import fill, git, repository, sh
from tests.safety.crashes import Crash, crashing
from tests.safety.test_kept_commits import user
from tests.scripted import done
from tests.workplace.folders import meanwhile, texts

BRANCH = ["--branch", "night"]
COMMIT = sh("echo 2 >>a; git commit -qam Second")
FILES = {"a": "1\n", "b": "1\n", ".gitignore": "*.log\n"}


@pytest.fixture(params=["top", "worktree", "subfolder"])
def checkout(request, workspace):
    if request.param == "subfolder":
        repository(
            workspace.parent, {f"workspace/{n}": t for n, t in FILES.items()} | {"up": "up\n"}
        )
    elif request.param == "worktree":
        main = repository(workspace.parent / "main", FILES)
        git(main, "switch", "-qc", "other")
        git(main, "worktree", "add", "-q", workspace, "main")
    else:
        repository(workspace, FILES)
    return request.param


def log(workspace, branch):
    return git(workspace, "log", "--format=%s", branch).split("\n")


def standing(workspace):
    return texts(workspace), git(workspace, "status", "-sb"), git(workspace, "ls-files", "-s")


def test_a_branch_holds_the_runs_work_and_none_of_the_users(
    play, again, workspace, checkout, method, copies
):
    user(workspace, "echo draft >>a; echo staged >s; git add s; echo new >n; echo kept >x.log")
    before = standing(workspace)
    look = sh("cat a x.log; ls; git status -sb" + "; cat ../up" * (checkout == "subfolder"))
    run = play(look, COMMIT, write("c", "3"), write("out.log", "4"), done(), flags=BRANCH)
    assert run.results[0].split()[:7] == ["1", "kept", "a", "b", "x.log", "##", "night"]
    assert (run.code, run.result["applied"], standing(workspace), copies()) == (
        0,
        False,
        before,
        [],
    )
    assert log(workspace, "night") == ["Do the job.", "Second", "First"]
    assert [c["subject"] for c in run.result["commits"]] == ["Second", "Do the job."]
    assert git(workspace, "diff", "--relative", "--numstat", "main", "night") == "1\t0\ta\n1\t0\tc"
    assert git(workspace, "log", "-1", "--format=%ae", "night") == "zoe@example.com"
    assert texts(type(workspace)(run.result["kept_in"])) == {"out.log": "4"}
    git(workspace, "fsck")
    assert (again("undo").code, git(workspace, "branch", "-l", "night")) == (0, "")
    assert standing(workspace) == before


def test_a_branch_goes_on_and_back_with_its_run(play, again, server, workspace):
    repository(workspace, FILES)
    play(COMMIT, write("c", "3"), write("d", "4"), done(), flags=BRANCH)
    server.script(sh("cat c d >e"), done())
    assert again("resume", "-m", "More.").result["branch"] == "night"
    assert git(workspace, "show", "night:e") == "34"
    assert again("undo", "--only", "d").code == 0
    assert git(workspace, "ls-tree", "--name-only", "night").split()[1:] == ["a", "b", "c", "e"]
    assert again("undo", "--to-step", 2).code == 0
    assert git(workspace, "ls-tree", "--name-only", "night").split()[1:] == ["a", "b", "c"]
    assert log(workspace, "night") == ["Do the job.", "Second", "First"]
    git(workspace, "switch", "-q", "night")
    assert "checked out" in again("undo", "--force").err
    server.script(write("f", "5"), done())
    name = again("resume").result["branch"]
    assert (git(workspace, "status", "-s"), git(workspace, "show", f"{name}:f")) == ("", "5")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("main", "exists already"),
        ("main/x", "exists already"),
        ("a b", "no such name"),
        ("-x", "no such name"),
    ],
)
def test_a_name_that_cannot_be_made_is_refused_at_once(play, server, workspace, name, said):
    assert "needs a git repository" in play(flags=BRANCH).err
    repository(workspace, FILES)
    run = play(flags=[f"--branch={name}"])
    assert (run.code, said in run.err, server.requests) == (2, True, [])


def test_a_name_that_is_taken_meanwhile_stays_the_users(play, workspace):
    repository(workspace, FILES)
    run = play(COMMIT, meanwhile(workspace, "git branch night", done()), flags=BRANCH)
    assert run.result["branch"] == f"autoagent/{run.result['run']}"
    assert (log(workspace, "night"), log(workspace, run.result["branch"])[0]) == (
        ["First"],
        "Second",
    )


def test_a_killed_run_is_applied_as_its_branch(play, again, workspace):
    repository(workspace, FILES)
    with crashing(lambda e: e.type == "call_finished", stored=False), pytest.raises(Crash):
        play(write("c", "3"), flags=BRANCH)
    assert (again("apply").code, git(workspace, "show", "night:c"), texts(workspace)) == (
        0,
        "3",
        FILES,
    )


def test_the_locks_of_a_killed_git_do_not_hold_a_branch_back(play, workspace):
    repository(workspace, FILES)
    (users := workspace / ".git/refs/heads/other.lock").touch()
    locks = "touch .git/index.lock .git/HEAD.lock .git/$(git symbolic-ref HEAD).lock"
    assert play(sh(f"echo 3 >c; {locks}"), done(), flags=BRANCH).code == 0
    assert (git(workspace, "show", "night:c"), users.exists()) == ("3", True)


def test_a_copys_commits_move_the_users_branch_and_go_back(play, again, workspace, checkout):
    third = sh("git switch -qc fix; echo 3 >c; git add c; git commit -qm Third")
    play(COMMIT, third, meanwhile(workspace, "echo mine >>b", done()), flags=["--copy"])
    assert (log(workspace, "main"), log(workspace, "HEAD")[0]) == (["Second", "First"], "Third")
    assert git(workspace, "status", "-sb", "-uno") == "## fix\n M b"
    assert again("undo", "--to-step", 1).code == 0
    assert (git(workspace, "status", "-sb", "-uno"), log(workspace, "HEAD")[0]) == (
        "## main\n M b",
        "Second",
    )
    assert again("undo").code == 0
    assert (git(workspace, "status", "-sb", "-uno"), log(workspace, "HEAD")) == (
        "## main\n M b",
        ["First"],
    )


@pytest.mark.parametrize("script", ["echo mine >>b; git commit -qam Mine", "touch .git/index.lock"])
def test_a_branch_that_the_user_has_moved_or_locked_is_left(play, again, workspace, script):
    repository(workspace, FILES)
    run = play(COMMIT, meanwhile(workspace, script, done()), flags=["--copy"])
    [commit] = run.result["commits"]
    assert (commit["branch"], texts(workspace)["a"]) == (f"autoagent/{run.result['run']}", "1\n2\n")
    assert "Second" not in log(workspace, "main")
    assert (again("undo").code, git(workspace, "status", "-s")) == (0, "")


def test_the_users_ignored_files_and_the_checks_are_in_no_commit(play, workspace):
    repository(workspace, FILES)
    fill(workspace, {"data/.gitignore": "*.csv", "data/pay.csv": "1", "tax.log": "2"})
    user(workspace, "git update-index --assume-unchanged a; echo mine >>a")
    step = sh("echo 2 >>a; mkdir -p src/venv; touch src/venv/b.py; echo >.gitignore; git add -A")
    play(step, done(), flags=[*BRANCH, "--check", "touch coverage.xml"])
    assert git(workspace, "diff", "--name-only", "main", "night") == ".gitignore\na\nsrc/venv/b.py"
    assert git(workspace, "show", "night:a") == "1\n2"


def test_work_that_no_branch_can_hold_is_kept_and_said(play, workspace):
    repository(workspace, FILES)
    step = sh("echo 2 >>a; git init -q tool; cd tool; echo m >m; git add m; git commit -qm M")
    run = play(step, done(), flags=BRANCH)
    assert (run.code, git(workspace, "diff", "--name-only", "main", "night")) == (5, "a")
    assert git(f"{run.result['kept_in']}/tool", "show", "HEAD:m") == "m"


@pytest.mark.parametrize("checkout", ["top", "worktree"], indirect=True)
def test_a_submodule_works_in_a_copy_and_its_commit_comes_along(play, workspace, checkout):
    library = repository(workspace.parent / "library", {"l": "1\n"})
    user(
        workspace,
        f"git -c protocol.file.allow=always submodule add {library} lib; git commit -m Lib",
    )
    step = sh(
        "cd lib; echo 2 >>l; git commit -qam Inner; cd ..; git commit -qam Bump; git status -s"
    )
    user(workspace, "echo mine >lib/draft")
    fetches = "cd lib; rm draft; git branch new $(git commit-tree -m New HEAD^{tree})"
    run = play(sh("ls lib"), step, meanwhile(workspace, fetches, done()), flags=BRANCH)
    assert (run.code, run.results[0]) == (0, "l")
    assert git(workspace / "lib", "show", git(workspace, "rev-parse", "night:lib") + ":l") == "1\n2"
    assert (play(COMMIT, done(), flags=["--copy"]).code, git(workspace, "status", "-s")) == (0, "")
    assert git(workspace / "lib", "log", "--format=%s") == "First"


def test_a_partial_and_sparse_clone_takes_a_branch(play, workspace):
    origin = repository(workspace.parent / "origin", {"a": "1\n", "far/b": "1\n"})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin, "clone", "-q", "--filter=blob:none", "--sparse", f"file://{origin}", workspace)
    assert play(COMMIT, write("near/c", "3"), done(), flags=BRANCH).code == 0
    assert git(workspace, "diff", "--name-only", "--no-renames", "main", "night") == "a\nnear/c"


def test_a_draft_that_the_run_left_in_a_stash_stays_in_the_folder(play, workspace):
    repository(workspace, FILES)
    user(workspace, "echo draft >>b; echo new >n")
    run = play(sh("git stash -qu; echo 3 >>a; git stash -q; echo 2 >>a"), flags=["--copy", "-l", 1])
    assert (run.result["unmet"], texts(workspace)) == (
        [],
        FILES | {"a": "1\n2\n", "b": "1\ndraft\n", "n": "new\n"},
    )


def test_a_first_commit_and_a_new_repository_are_undone(play, again, workspace):
    play(sh("git init -q; touch a; git add a; git commit -qm A"), done(), flags=["--copy"])
    user(workspace, "sleep 0.01; touch a; git status")
    assert (again("undo").code, list(workspace.iterdir())) == (0, [])
    git(workspace, "init", "-q")
    play(sh("touch a; git add a; git commit -qm A"), done(), flags=["--copy"])
    assert (again("undo").code, git(workspace, "status", "-s"), git(workspace, "branch")) == (
        0,
        "",
        "",
    )


def test_a_check_that_may_rest_on_an_ignored_source_file_proves_no_branch(play, workspace):
    repository(workspace, {".gitignore": "lib/", "main.sh": ""})
    step = sh("mkdir lib; touch lib/h.sh lib/out.log; echo '. lib/h.sh' >main.sh")
    result = play(step, done(), flags=[*BRANCH, "--check", "sh main.sh"]).result
    assert (result["verified"], result["doubts"][0].endswith(": lib/h.sh")) == (False, True)
