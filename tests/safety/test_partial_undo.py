import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from autoagent import Agent, command
from autoagent.runs import undo_marks
from autoagent.snapshots import restore
from autoagent.snapshots.blobs import Blobs
from tests.safety.chores import contents
from tests.scripted import call, done


@pytest.fixture
def work(server, workspace):
    """`work("echo 1 >a", ...)` does a run with one step for each of these shell lines."""

    def run(*lines):
        @command(effect="write")
        def act(number: int) -> str:
            """Do the next thing."""
            subprocess.run(lines[number], shell=True, cwd=workspace, check=True)
            return "Done."

        server.script(*(call("act", number=n) for n in range(len(lines))), done())
        options = {"workspace": workspace, "base_url": server.url, "model": "test-model"}
        return Agent("Go.", commands=[act], **options).run().run

    return run


def write(file, text):
    return call("write_to_file", file=file, text=text)


def test_paths_and_the_run_are_read_as_users_type_them(work, cli, workspace, tmp_path, monkeypatch):
    run = work("mkdir d; echo 1 | tee a b d/c d/e dd $(date -u +%Y)")
    (tmp_path / "alias").symlink_to(workspace)
    monkeypatch.chdir(workspace.parent)

    def shown(*args):
        out = cli("diff", "-w", workspace, *args).out
        return [line[6:] for line in out.splitlines() if line.startswith("+++")]

    for args in (
        ["--only", "a", "b"],
        ["--only", "./a", "--only", workspace / "b"],
        ["--only=a", tmp_path / "alias" / "b"],
        ["--only", "d/../a", f"{workspace.name}/b"],
        [run, "--only", "a", "b"],
        ["--only", "a", "b", run],
        ["--only", "a", "b", run[-4:]],
    ):
        assert shown(*args) == ["a", "b"], args
    assert shown("--only", "d/") == ["d/c", "d/e"]
    assert shown("--only", "a", run[:4]) == [run[:4], "a"]
    assert shown("--only", ".") == shown()


def test_a_bad_path_is_named_and_nothing_is_undone(work, again, cli, workspace):
    work("mkdir docs; echo 1 | tee a docs/report.md")
    after = contents(workspace)
    for path, said in (
        ("docs/reprot.md", 'Did you mean "docs/report.md"?'),
        ("report.md", 'Did you mean "docs/report.md"?'),
        (workspace.parent / "x", "outside the run's workspace"),
        ("", "empty path"),
    ):
        for name in ("undo", "diff"):
            refused = cli(name, "--only", "a", path, "-w", workspace)
            assert (refused.code, said in refused.err) == (2, True)
    assert contents(workspace) == after


def test_every_view_and_a_resume_follow_a_partial_undo(play, again, cli, server, workspace):
    steps = write("a.txt", "one\n"), write("b.txt", "two\n"), done()
    assert play(*steps, flags=["--check", "test -f b.txt"]).result["verified"]
    assert again("undo", "--only", "a.txt").result["removed"] == ["a.txt"]
    for result in (again("show").result, again("resume").result):
        assert (result["files"], result["verified"], result["steps"]) == (["b.txt"], False, 3)
    assert "a.txt" not in cli("diff", "-w", workspace).out
    assert "Taken back: a.txt" in cli("show", "-w", workspace).out
    cli("report", "-w", workspace, "-o", workspace.parent / "r.html")
    assert "Taken back" in (workspace.parent / "r.html").read_text()

    server.script(write("a.txt", "three\n"), done())
    assert again("resume", "-m", "Write it anew.").result["files"] == ["a.txt", "b.txt"]
    assert "took back this run's changes to: a.txt" in str(server.requests[3])
    assert "two" in str(server.requests[3])
    assert again("undo").result["removed"] == ["a.txt", "b.txt"]


def test_to_step_takes_files_part_way_and_no_undo_brings_work_back(work, again, cli, workspace):
    work("echo 1 | tee a b c", "echo 2 | tee a b c", "echo 3 | tee a b c")

    def now():
        return "".join(p.read_text()[0] if (p := workspace / n).exists() else "-" for n in "abc")

    for args, expected in (
        (["--only", "a", "--to-step", 1], "133"),
        (["--only", "a", "--to-step", 2], "133"),
        (["--only", "b"], "1-3"),
        (["--only", "b"], "1-3"),
        (["--to-step", 2], "1-2"),
    ):
        assert (again("undo", *args).code, now()) == (0, expected)
    patch = cli("diff", "-w", workspace).out.splitlines()
    assert [line for line in patch if line[0] == "+"] == ["+++ b/a", "+1", "+++ b/c", "+2"]
    assert (again("undo", "--to-step", 1).code, now()) == (0, "1-1")
    assert (again("undo").code, now()) == (0, "---")


def test_only_an_edit_of_a_named_file_stops_it(work, again, workspace):
    work("echo 1 | tee a b c")
    (workspace / "a").write_text("mine")
    assert again("undo", "--only", "b").code == 0
    assert "--force" in again("undo", "--only", "a", "c").err
    assert (workspace / "c").exists()
    forced = again("undo", "--only", "a", "--force").result
    assert Path(forced["rescue"], "a").read_text() == "mine"
    (workspace / "a").write_text("mine again")
    assert again("undo").result["removed"] == ["c"]
    assert (workspace / "a").read_text() == "mine again"


def test_folders_come_and_go_with_their_files(work, again, workspace):
    subprocess.run("mkdir -m700 old swap; touch old/a old/b swap/a", shell=True, cwd=workspace)
    before = contents(workspace)
    work("rm -r old swap; mkdir -p new/deep; touch swap new/deep/a new/b")
    assert again("undo", "--only", "new/deep/a").result["removed"] == ["new/deep", "new/deep/a"]
    assert again("undo", "--only", "old/a").result["put_back"] == ["old", "old/a"]
    assert stat.S_IMODE((workspace / "old").stat().st_mode) == 0o700
    assert 'Name "swap" itself' in again("undo", "--only", "swap/a").err
    assert again("undo").code == 0
    assert contents(workspace) == before


def test_a_file_with_no_snapshot_stays_and_its_move_needs_both_names(
    work, again, workspace, monkeypatch
):
    (workspace / "a").write_text("first")
    (workspace / "old").write_text("the only copy")
    work("echo second >a; mv old new")
    monkeypatch.setattr(Blobs, "holds", lambda *_: False)
    assert again("undo", "--only", "a").code == 1
    assert again("show").result["files"] == ["a", "new"]
    assert "Name both" in again("undo", "--only", "new").err
    assert again("undo", "--only", "new", "old").code == 0
    assert (workspace / "old").read_text() == "the only copy"


@pytest.mark.parametrize("where", [(restore._Undo, "_finish_removal"), (undo_marks, "unmark")])
def test_a_killed_partial_undo_is_run_again(work, again, workspace, monkeypatch, where):
    class Killed(BaseException):
        pass

    def die(*_):
        raise Killed

    work("echo 1 | tee a b c")
    with monkeypatch.context() as patch:
        patch.setattr(*where, die)
        with pytest.raises(Killed):
            again("undo", "--only", "a", "b")
    for args in (["resume"], ["undo", "--only", "a"], ["undo", "--to-step", 1]):
        assert "--to-step 0 --only ./a ./b" in again(*args).err
    assert again("undo", "--only", "./a", "./b").code == 0
    assert again("resume").result["files"] == ["c"]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_repository_is_undone_whole_or_not_at_all(work, again, workspace):
    def shell(line):
        return subprocess.check_output(line, shell=True, cwd=workspace, text=True)

    commit = "git add .; git -c user.name=a -c user.email=a@b commit -qm"
    shell(f"git init -q; echo 0 | tee a b; {commit} first")
    # Within one second of the first commit, git tells versions apart only by their size.
    work(f"echo longer | tee a b; {commit} second")
    assert 'Name ".git"' in again("undo", "--only", ".git/refs").err
    assert again("undo", "--only", "a").code == 0
    assert (
        shell("git log --format=%s; git --no-optional-locks status -s") == "second\nfirst\n M a\n"
    )
    assert again("undo", "--only", ".git").result["kept_commits"]
    assert shell("git fsck --no-dangling; git log --format=%s; git status -s") == "first\n M b\n"
