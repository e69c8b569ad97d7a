"""Undo never destroys the only copy of anything, and never breaks a repository."""

import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from autoagent import Agent, command
from autoagent.journal import heartbeat
from autoagent.journal.runs import locked
from autoagent.snapshots import blobs, scan
from tests.safety.crashes import Crash, crashing
from tests.scripted import call, done

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
PRUNE = "git reflog expire --expire=now --all && git gc -q --prune=now"


def sh(folder, script):
    names = {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **names}
    return subprocess.run(script, shell=True, cwd=folder, env=alone, capture_output=True, text=True)


@pytest.fixture
def step(server, workspace):
    """`step(action)` has the run take one more step, during which `action` happens."""
    actions = []

    @command(effect="write")
    def act(number: int) -> str:
        """Do the next thing."""
        actions.pop()()
        return "Done."

    def take(action):
        actions[:] = [action]
        server.respond = lambda _: call("act", number=len(server.requests))
        options = {"workspace": workspace, "base_url": server.url, "model": "m", "max_steps": 1}
        agent = Agent("Go.", commands=[act], **options)
        return agent.resume() if server.requests else agent.run()

    return take


def texts_in(*folders):
    files = (p for f in folders for p in f.rglob("*") if p.is_file() and ".git" not in p.parts)
    return {path.read_text() for path in files}


@needs_git
@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", "6"))))
def test_no_order_of_steps_saves_kills_git_and_undo_loses_what_the_user_saved(
    step, again, workspace, home, monkeypatch, seed
):
    rng, saved = random.Random(seed), set()
    monkeypatch.setattr(heartbeat, "_SLACK_SECONDS", rng.choice([-1, 1]))
    sh(workspace, "git init -q --template= && git commit -q --allow-empty -m first")

    def write(who):
        path = workspace / rng.choice(["a", "b", "d/a", "d/b"])
        path.parent.mkdir(exist_ok=True)
        if who == "user" and path.exists():
            saved.discard(path.read_text())  # The user's own doing.
        path.write_text(text := f"{who} {rng.random()}")
        return text

    def save():
        saved.add(write("user"))

    def git():
        commit = "git add -A && git commit -q --allow-empty -m more"
        branch = f"git branch b{rng.randrange(999)}"
        sh(workspace, rng.choice([commit, f"{commit} --amend", branch, PRUNE, "git add -A"]))

    def agent_acts():
        remove = lambda: shutil.rmtree(workspace / "d", ignore_errors=True)  # noqa: E731
        rng.choice([lambda: write("agent"), lambda: write("agent"), remove, git])()
        if rng.random() < 0.4:
            save()
        if rng.random() < 0.2:
            raise Crash

    def take_step():
        with suppress(Crash):
            step(agent_acts)

    def undo(*flags):
        steps = again("show").result["steps"]
        flags = flags or ("--to-step", rng.randint(0, steps), *["--force"] * rng.randint(0, 1))
        undone = again("undo", *flags)
        assert undone.code == 0 or "edited outside the run" in undone.err
        checked = sh(workspace, "git fsck")
        assert checked.returncode == 0, checked.stdout + checked.stderr

    save()
    take_step()
    for _ in range(14):
        rng.choice([take_step] * 4 + [save, save, git, undo])()
    undo("--force")
    assert saved <= texts_in(workspace, home / "rescued")


@needs_git
@pytest.mark.parametrize("fits", [True, False])
def test_a_repacked_repository_is_whole_after_undo(step, again, workspace, monkeypatch, fits):
    (workspace / "a").write_bytes(random.Random(1).randbytes(5_000))
    sh(workspace, "git init -q --template= && git add a && git commit -qm a && rm a && git gc -q")
    head = sh(workspace, "git rev-parse HEAD").stdout
    monkeypatch.setattr(scan, "MAX_FILE_BYTES" if fits else "MAX_TOTAL_BYTES", 3_000)
    step(lambda: sh(workspace, f"git commit -qa --allow-empty --amend -m b && {PRUNE}"))
    undone = again("undo")
    assert sh(workspace, "git fsck").returncode == 0
    assert (sh(workspace, "git rev-parse HEAD").stdout == head) == fits
    assert (undone.code, undone.result["not_restored"]) == ((0, []) if fits else (1, [".git"]))


@needs_git
def test_a_repository_that_the_run_made_is_set_aside_in_one_piece(step, again, workspace):
    step(lambda: sh(workspace, "git init -q && git commit -q --allow-empty -m a"))
    sh(workspace, "git branch mine")
    rescue = again("undo").result["rescue"]
    assert os.listdir(workspace) == []
    assert sh(rescue, "git fsck && git log mine").returncode == 0


def test_a_file_saved_during_a_command_is_copied_and_named(step, cli, workspace, home):
    step(lambda: (workspace / "thesis.md").write_text("mine"))
    said = cli("undo", "-w", workspace).out
    [copy] = home.glob("rescued/*/thesis.md")
    assert f"Copies are kept in {copy.parent}: thesis.md" in said


@pytest.mark.parametrize("just_saved", [True, False])
@pytest.mark.parametrize("folder", ["node_modules", "anything"])
def test_a_new_file_of_the_users_is_stored_whatever_fills_the_budget(
    step, again, workspace, monkeypatch, folder, just_saved
):
    monkeypatch.setattr(scan, "_is_racy", lambda *_: just_saved)
    monkeypatch.setattr(scan, "MAX_TOTAL_BYTES", 100)
    (workspace / folder).mkdir()
    for number in range(20):
        (workspace / folder / str(number)).write_text("x" * 10)
    step(lambda: None)
    (workspace / "mine").write_text("y" * 50)
    step(lambda: (workspace / "mine").write_text("agent"))
    assert again("undo").code == 0
    assert (workspace / "mine").read_text() == "y" * 50


def test_a_large_file_costs_what_changed_and_each_version_can_be_had(
    step, cli, again, workspace, home, monkeypatch
):
    def insert(size):
        with closing(sqlite3.connect(workspace / "db", isolation_level=None)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS t (b)")
            db.execute("INSERT INTO t VALUES (?)", [random.Random(size).randbytes(size)])
        versions.append((workspace / "db").read_bytes())

    versions = []
    insert(3_000_000)
    for size in range(1, 7):
        step(lambda size=size: insert(size))
    assert sum(path.lstat().st_size for path in home.rglob("*") if path.is_file()) < 8_000_000
    monkeypatch.setattr("autoagent.snapshots.restore.MAX_OLDER_BYTES", 0)
    assert again("undo").result["in_snapshots"] == ["db"]
    assert (workspace / "db").read_bytes() == versions[0]
    assert cli("recover", "db", "--before-step", 5, "-o", "old", "-w", workspace).code == 0
    assert Path("old").read_bytes() == versions[4]
    assert "1, 2, 3" in cli("recover", "db", "--before-step", 99, "-o", "x", "-w", workspace).err
    assert cli("delete", "--older-than", "0").code == 0
    assert not list(home.rglob("chunks/*"))


def test_the_user_is_told_before_the_disk_fills_and_no_file_is_risked(play, workspace, monkeypatch):
    monkeypatch.setattr(blobs.Blobs, "spare_bytes", lambda _: 100_000)
    write = call("write_to_file", file="a", text="x")
    assert "nearly full" in play(write, done()).events("notice")[0]["text"]
    (workspace / "big").write_bytes(random.Random(1).randbytes(2_000_000))
    run = play(call("delete_file", file="big"))
    assert (run.code, "nearly full" in run.result["reason"]) == (1, True)
    assert (workspace / "big").exists()


def test_a_change_is_listed_though_nothing_more_could_be_stored(step, workspace, monkeypatch):
    def fill_the_disk():
        (workspace / "a").write_text("new")
        monkeypatch.setattr(blobs.os, "replace", full)
        monkeypatch.setattr("autoagent.journal.store.Journal._insert", full)

    def full(*_):
        raise OSError(28, "No space left on device")

    (workspace / "a").write_text("old")
    result = step(fill_the_disk)
    assert (result.status, result.files, result.all_changes_known) == ("failed", ["a"], True)


def test_the_summary_lists_deletions_and_says_when_it_could_not_look(play, cli, workspace):
    (workspace / "a").write_text("x")
    assert play(call("delete_file", file="a"), done()).result["deleted"] == ["a"]
    assert "Deleted: a" in cli("show", "-w", workspace).out
    with crashing(lambda e: e.type == "call_finished", stored=False), pytest.raises(Crash):
        play(call("write_to_file", file="b", text="x"))
    shown = cli("show", "-w", workspace).out
    assert "more may have changed" in shown
    assert "No file was made" not in shown


def test_a_second_run_in_one_workspace_is_warned(play, runs):
    play(done())
    with locked(runs()[0]):
        assert f"Run {runs()[0].name} is at work" in play(done()).events("notice")[0]["text"]


@pytest.mark.parametrize("subcommand", ["resume", "undo"])
@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_workspace_is_refused(play, cli, workspace, subcommand, how):
    run = play(call("write_to_file", file="a", text="x"), flags=["-l", "1"]).result["run"]
    how(workspace, "moved")
    refused = cli(subcommand, run, "-w", "moved")
    assert (refused.code, str(workspace) in refused.err) == (2, True)
    assert workspace.exists() == (how is shutil.copytree)


def test_an_event_of_a_newer_release_asks_for_an_upgrade(play, again, runs):
    play(done())
    with closing(sqlite3.connect(runs()[0] / "journal.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE events SET type = 'dreamt' WHERE position = 3")
    assert "Upgrade autoagent" in again("show").err
