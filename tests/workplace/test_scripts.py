"""A small model's scripts run on a copy, so that dropping one never touches the user's saves."""

import threading

import pytest

from tests.commands.test_repository import fill, git, repository, sh
from tests.safety.crashes import until
from tests.safety.test_kept_commits import user
from tests.scripted import call, done
from tests.workplace.folders import meanwhile, texts

SMALL = ["--profile", "small", "--format", "json", "--attempts", 1]


def python(code):
    return call("execute_python_code", code=code)


@pytest.mark.parametrize(("end", "made"), [("false", {}), ("true", {"waiting": ""})])
def test_a_save_during_a_script_stays_the_users(play, again, workspace, method, copies, end, made):
    fill(workspace, {"essay.md": "old", "tests/a": "old"})

    def save():
        until(lambda: any((copy / "workspace/waiting").exists() for copy in copies()))
        user(workspace, "printf mine | tee essay.md tests/a")
        (copies()[0] / "workspace/saved").touch()

    threading.Thread(target=save, daemon=True).start()
    script = f"touch waiting; until rm saved; do sleep 0.01; done; {end}"
    run = play(sh(script), flags=[*SMALL, "--protect", "tests", "-l", 1])
    mine = {"essay.md": "mine", "tests/a": "mine"}
    assert (texts(workspace), run.result["files"], copies()) == (mine | made, list(made), [])
    assert (again("undo").code, texts(workspace)) == (0, mine)


def test_scripts_keep_their_variables_and_see_every_save(play, workspace):
    run = play(
        python("x = 1; open('a', 'w').write('a')"),
        python("open('b', 'w').write('b'); 1 / 0"),
        meanwhile(
            workspace,
            "test -f a; printf mine >c",
            python("import os; print(x, sorted(os.listdir()))"),
        ),
        done(),
        flags=SMALL,
    )
    assert (run.results[2], texts(workspace)) == ("1 ['a', 'c']", {"a": "a", "c": "mine"})


def test_in_place_only_the_file_that_a_script_spoilt_goes_back(play, workspace):
    fill(workspace, {"a.json": "{}"})
    run = play(sh("echo { >a.json; echo b >b # git"), flags=[*SMALL, "-l", 1])
    assert texts(workspace) == {"a.json": "{}", "b": "b\n"}
    assert any("a.json was taken back" in notice["text"] for notice in run.events("notice"))


def test_a_scripts_commits_and_tags_reach_the_user_and_variables_outlast_theirs(
    play, again, workspace
):
    repository(workspace, {"release.sh": "echo 2 >b; git add b; git commit -qm Second; git tag v2"})
    mine = meanwhile(workspace, "git commit -q --allow-empty -m Mine", sh("sh release.sh"))
    run = play(python("x = 41"), mine, python("print('git', x)"), done(), flags=SMALL)
    assert git(workspace, "log", "--format=%s", "v2").split() == ["Second", "Mine", "First"]
    assert (git(workspace, "status", "-s"), run.results[2]) == ("", "git 41")
    assert [commit["subject"] for commit in run.result["commits"]] == ["Second"]


def test_a_script_that_names_the_folder_runs_under_either_sandbox(play, workspace, method):
    fill(workspace, {"a": "1", "show.sh": f"cat {workspace}/a"})
    assert play(sh("sh show.sh"), done(), flags=SMALL).results[0] == "1"
