"""Disks that ignore case. Where this one does not, look-ups are made to, or the test skips."""

import os
import subprocess
from pathlib import Path
from unicodedata import normalize

import pytest

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.core.spelling import ignores_case, twins
from autoagent.workspace.paths import Workspace
from tests.scripted import call, done


@pytest.fixture
def any_case(workspace, monkeypatch):
    def key(name):
        return normalize("NFD", name).casefold()

    def lexists(path, exact=os.path.lexists):
        folder, name = Path(path).parent, Path(path).name
        return exact(path) or (folder.is_dir() and key(name) in map(key, os.listdir(folder)))

    for name in ("tests/test_a.py", "data.csv", normalize("NFD", "Résumé.txt")):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text("the user's")
    monkeypatch.setattr(os.path, "lexists", lexists)


def opened(folder, *protect):
    return Workspace(Settings(workspace=str(folder), protect=protect), Environment({}))


@pytest.mark.parametrize(
    ("protect", "path"),
    [
        ("tests", "Tests/test_a.py"),
        ("TESTS", "tests/new.py"),
        ("*.csv", "DATA.CSV"),
        ("*.csv", "New.CSV"),
        ("Tests/*.PY", "tests/test_a.py"),
        ("later", "LATER/a"),
        ("résumé.txt", "RÉSUMÉ.TXT"),
    ],
)
def test_protect_holds_in_any_spelling(any_case, workspace, protect, path):
    with pytest.raises(CommandError, match="cannot be changed"):
        opened(workspace, protect).write_bytes(path, b"x")


def test_the_sandbox_and_the_records_get_the_listed_spelling(any_case, workspace):
    assert opened(workspace, "TESTS").protected() == [workspace / "tests"]
    assert opened(workspace).resolve("Tests/New.py") == workspace / "tests/New.py"
    assert Home.key_of(workspace.with_name("WorkSpace")) == Home.key_of(workspace)


def test_a_file_that_git_would_run_cannot_be_made_in_another_case(any_case, workspace):
    script = "git init -q && git config core.hooksPath checks"
    subprocess.run(script, shell=True, cwd=workspace, check=True)
    with pytest.raises(CommandError, match="git would run"):
        opened(workspace).write_bytes("Checks/pre-commit", b"x")


def test_where_case_counts_another_spelling_is_another_file(workspace):
    (workspace / "data.csv").touch()
    if (workspace / "DATA.CSV").exists():
        pytest.skip("This disk ignores case")
    opened(workspace, "data.csv").write_bytes("DATA.CSV", b"x")
    assert (len(os.listdir(workspace)), ignores_case(workspace)) == (2, False)
    assert twins(map(Path, ["a/b", "A/B", "a/c"])) == {Path("a/b"), Path("A/B")}


@pytest.mark.parametrize("flags", [[], ["--copy"]], ids=["in place", "on a copy"])
def test_a_rename_of_case_alone_is_applied_and_undone(play, again, workspace, flags):
    if not ignores_case(workspace):
        pytest.skip("needs a disk that ignores case")
    for name in ("readme.md", "src/a.py"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(name)
    rename = "mv readme.md x; mv x README.md; mv src x; mv x Src"
    play(call("execute_shell", command_line=rename), done(), flags=flags)
    assert sorted(os.listdir(workspace)) == ["README.md", "Src"]
    assert again("undo").code == 0
    assert sorted(os.listdir(workspace)) == ["readme.md", "src"]
    assert (workspace / "src/a.py").read_text() == "src/a.py"
