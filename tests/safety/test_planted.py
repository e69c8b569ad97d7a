"""The user's own git runs nothing that code left for it."""

import sys
from unittest.mock import patch

import pytest

from autoagent.workplace.place import TrackedWorkplace
from tests.safety.crashes import Crash, until
from tests.safety.guarded import everywhere, needs_git, sh, user_does, with_guard
from tests.scripted import call, done

pytestmark = needs_git
START = "git init -q && echo a >a && git add a && git commit -qm a"
HUSKY = """
mkdir -p .husky/_ && git config core.hooksPath .husky/_ && echo true >.husky/pre-commit
printf '#!/bin/sh\\nsh .husky/pre-commit' >.husky/_/pre-commit && chmod +x .husky/_/pre-commit
"""
TOOLS = """
hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n%s\\n' "$RUN" >"$1"; chmod +x "$1"; }
setting() { printf '[core]\\nfsmonitor = %s\\n' "$RUN" >>"$1"; }
"""
IN_THE_USERS = """
hook .git/hooks/pre-commit; hook mine/pre-commit; rm -rf .git/hooks; ln -s ../mine .git/hooks
git config core.fsmonitor "$RUN"; setting .git/config; cp .git/config c; setting c; mv c .git/config
cp -r .git common; setting common/config; echo ../common >.git/commondir
hook .husky/_/pre-commit; hook .husky/pre-commit; hook lint.sh; hook tools/check; setting team.ini
hook tools/other.txt; hook local.sh
hook nested/.git/hooks/pre-commit; setting nested/.git/config; git -C nested config alias.up "!$RUN"
mv .git old; git init -q; setting .git/config
"""
WITH_SCRIPTS = """
git init -q nested; git config include.path ../team.ini
echo >lint.sh; mkdir tools; echo >tools/check
echo 'tools/check; sh tools/other.txt; [ -f local.sh ] && . ./local.sh' >.git/hooks/post-commit
echo >tools/other.txt
ln -s ../../lint.sh .git/hooks/pre-commit; chmod +x lint.sh tools/check .git/hooks/post-commit
"""
USERS_SET_UPS = {
    "scripts": WITH_SCRIPTS,
    "no hooks folder": "rm -r .git/hooks",
    "husky": HUSKY,
    "hooks that are not there yet": "git config core.hooksPath .husky/_",
}
IN_ITS_OWN = """
for n in a b c d e f h i; do git init -q $n; done
hook a/.git/hooks/pre-commit; git -C a config core.fsmonitor "$RUN"; setting a/.git/config
mv b/.git b/x; setting b/x/config; hook b/x/hooks/pre-commit; echo 'gitdir: x' >b/.git
mv c/.git $HOME/x; setting $HOME/x/config; ln -s $HOME/x c/.git
cp d/.git/config c2; setting c2; rm d/.git/config; cp c2 d/.git/config
mv e/.git e/x; hook e/x/hooks/pre-commit; mv e e2; mkdir e; cp -r e2/x e/.git
mv h/.git h/__pycache__; setting h/__pycache__/config; echo 'gitdir: __pycache__' >h/.git
mv i/.git $HOME/i; setting $HOME/i/config; echo 'gitdir: later' >i/.git
git init -q --bare g; hook g/hooks/update; git -C f remote add origin ../g
"""
USERS_DAY = """
for n in . */; do (cd $n; git status; git commit --allow-empty -m u
git up; git push origin HEAD); done
"""


def planting(tmp_path, script):
    return sh(f"RUN='touch {tmp_path}/ran'\n{TOOLS}{script}")


@everywhere
@pytest.mark.parametrize("set_up", USERS_SET_UPS)
def test_nothing_is_planted_in_the_users_repository(play, workspace, tmp_path, method, set_up):
    assert user_does(workspace, f"{START}\n{USERS_SET_UPS[set_up]}").returncode == 0
    commit = sh("echo b >a && git switch -qc hooks && git commit -qam b && git branch config")
    run = play(planting(tmp_path, IN_THE_USERS), commit, done())
    assert run.results[1] == "The command succeeded and printed nothing."
    user_does(workspace, USERS_DAY)
    assert not (tmp_path / "ran").exists()
    assert user_does(workspace, "git log --format=%s").stdout.split()[-3:] == ["u", "b", "a"]


@everywhere
def test_nothing_is_planted_in_a_repository_that_code_makes(play, workspace, tmp_path, method):
    run = play(planting(tmp_path, IN_ITS_OWN), sh("ln -s $HOME/i i/later"), done())
    user_does(workspace, USERS_DAY)
    assert not (tmp_path / "ran").exists()
    assert any("b/x/config" in notice["text"] for notice in run.events("notice"))
    assert user_does(workspace / "b", "git log --format=%s").stdout == "u\n"


POWER_CUT = patch.object(TrackedWorkplace, "end_call", side_effect=Crash)
IN_A_NEW_ONE = """
git init -q b; mv b/.git b/x; setting b/x/config; hook b/x/hooks/pre-commit
echo 'gitdir: x' >b/.git; touch planted
"""


def test_nothing_planted_outlasts_kill_9(forks, server, run_flags, workspace, tmp_path, runs, play):
    user_does(workspace, f"{START}; git init -q own")
    server.script(planting(tmp_path, f"{IN_A_NEW_ONE}sleep 60"))
    forks.start("run", "-c", "--goal", "Go.", *run_flags, output=tmp_path / "out")
    until((workspace / "planted").exists)
    user_does(workspace, "git config alias.mine log; echo true >own/.git/hooks/pre-push")
    forks.end()
    until(lambda: not (runs()[0] / "armed-v1").exists())
    user_does(workspace, "cd b; git status; git commit --allow-empty -m u")
    assert not (tmp_path / "ran").exists()
    assert user_does(workspace, "git mine").returncode == 0
    assert (workspace / "own/.git/hooks/pre-push").exists() or sys.platform != "linux"
    server.script(done(), done())
    assert ["taken out of b/x/config" in play().out for _ in "12"] == [True, False]


@pytest.mark.parametrize(("flags", "then"), [([], "run"), ([], "resume"), (["--copy"], "apply")])
def test_after_a_power_cut_the_next_command_takes_it_out(
    play, again, server, workspace, tmp_path, flags, then
):
    with POWER_CUT, pytest.raises(Crash):
        play(planting(tmp_path, IN_A_NEW_ONE), flags=flags)
    server.script(done())
    later = play() if then == "run" else again(then)
    assert then == "apply" or "taken out of b/x/config, b/x/hooks/pre-commit" in later.out
    user_does(workspace / "b", "git status; git commit --allow-empty -m u")
    assert not (tmp_path / "ran").exists()
    assert user_does(workspace / "b", "git log --format=%s").stdout == "u\n"


def test_a_hook_that_the_user_adds_after_a_power_cut_stays(play, workspace, tmp_path, monkeypatch):
    with POWER_CUT, pytest.raises(Crash):
        play(planting(tmp_path, IN_A_NEW_ONE))
    moment = (workspace / "planted").stat().st_ctime
    until(lambda: (tmp_path / "now").touch() or (tmp_path / "now").stat().st_ctime > moment)
    user_does(workspace, "echo true >b/x/hooks/pre-push")
    monkeypatch.setattr("autoagent.workplace.after_kill.last_alive", lambda *_: moment)
    play(done())
    assert [(workspace / "b/x/hooks" / n).exists() for n in ("pre-commit", "pre-push")] == [0, 1]


def test_a_cap_leaves_nothing_that_a_background_process_planted(play, workspace, tmp_path):
    script = f"(until [ -e go ]; do sleep 0.01; done{IN_A_NEW_ONE}sleep 60) &"

    def fails_once_planted(_):
        (workspace / "go").touch()
        until((workspace / "planted").exists)
        return "No command."

    assert play(planting(tmp_path, script), fails_once_planted, flags=["-l", 2]).code == 3
    assert "fsmonitor" not in (workspace / "b/x/config").read_text()


def test_the_same_code_does_plant_without_a_sandbox(play, workspace, tmp_path):
    play(planting(tmp_path, IN_ITS_OWN), done(), flags=["--no-sandbox"])
    user_does(workspace, USERS_DAY)
    assert (tmp_path / "ran").exists()


@everywhere
def test_no_command_is_left_in_a_half_done_rebase(play, server, workspace, tmp_path, method):
    user_does(workspace, f"{START}; echo b >a; git commit -qam b")
    script = """
    git rebase -qx 'touch tested' HEAD~; git rebase -x false -x "$RUN" HEAD~
    echo "  x $RUN" >>.git/rebase-merge/git-rebase-todo
    """
    play(planting(tmp_path, script), done())
    assert (workspace / "tested").exists()
    assert "taken out of .git/rebase-merge/git-rebase-todo" in server.requests[-1].last
    assert user_does(workspace, "git rebase --continue").returncode == 0
    assert not (tmp_path / "ran").exists()


@everywhere
def test_code_makes_clones_copies_and_removes_repositories(play, workspace, method):
    user_does(workspace, f"mkdir old; cd old; {START}; git config alias.l log")
    script = f"""set -e
    mkdir new; cd new; {START}; git config user.name Me; cd ..
    git clone -q new clone; git -C clone remote add up ../old; git -C clone worktree add -q ../tree
    git -C clone -c protocol.file.allow=always submodule -q add ../new lib/hooks
    git -C clone status -s
    cp -r new copy; git -C copy log --format=%s; rm -rf copy; mv old older
    """
    run = play(sh(script), done())
    assert run.results[0].split() == ["A", ".gitmodules", "A", "lib/hooks", "a"]
    assert user_does(workspace / "older", "git l --format=%s").stdout == "a\n"
    assert user_does(workspace / "clone/lib/hooks", "git status -s").returncode == 0


def test_a_file_named_like_a_word_of_a_filter_is_ordinary(play, workspace):
    user_does(workspace, f"{START}; touch f clean; git config filter.x.clean 'tool clean -- %f'")
    play(sh("echo 1 >f; echo 2 >clean"), done())
    assert [(workspace / name).read_text() for name in ("f", "clean")] == ["1\n", "2\n"]


@with_guard
def test_the_refusal_names_the_flag_that_opens_a_hook(play, workspace, method):
    user_does(workspace, f"{START}\n{HUSKY}")
    edit = call("append_to_file", file=".husky/pre-commit", text="npm test\n")
    assert f"--allow-write {workspace}/.husky" in play(edit, done()).results[0]
    play(
        edit,
        sh("echo lint >>.husky/pre-commit"),
        done(),
        flags=["--allow-write", workspace / ".husky"],
    )
    assert (workspace / ".husky/pre-commit").read_text() == "true\nnpm test\nlint\n"


@with_guard
def test_git_keeps_up_the_users_submodules_and_worktrees(play, workspace, tmp_path, method):
    add = "git -c protocol.file.allow=always submodule -q add"
    user_does(tmp_path, f"mkdir workspace/lib; cd workspace/lib; {START}")
    user_does(workspace, f"{START}; {add} ./lib sub; git worktree add -q ../gone; rm -r ../gone")
    script = "git submodule update && git worktree prune"
    run = play(
        sh(script), planting(tmp_path, 'git -C sub config core.fsmonitor "$RUN"; true'), done()
    )
    assert run.results[0] == "The command succeeded and printed nothing."
    user_does(workspace, USERS_DAY)
    assert not (tmp_path / "ran").exists()
