"""Snapshots and restore, together: what one records, the other must put back."""

import errno
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.settings import Settings
from autoagent.snapshots import blobs, scan
from autoagent.snapshots.restore import restore
from autoagent.snapshots.store import Snapshots


class Run:
    def __init__(self, folder):
        self.root, self.home, self.rescue = folder / "ws", folder / "home", folder / "rescue"
        self.root.mkdir()
        self.snapshots = Snapshots(Settings(workspace=str(self.root)), Home(self.home))
        self.tracker = self.snapshots.tracker(self.home)
        self.changes = []

    def put(self, name, text="x"):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def __enter__(self):
        self.tracker.before()

    def __exit__(self, *error):
        stored = (change.model_dump_json() for change in self.tracker.changes())
        self.changes += map(FileChange.model_validate_json, stored)

    def undo(self, force=False):
        return restore(self.snapshots, self.changes, force=force, rescue=self.rescue)


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path)
    with closing(run.tracker):
        yield run


@pytest.fixture
def bound_by_modes(tmp_path):
    (tmp_path / "probe").touch(mode=0)
    if os.access(tmp_path / "probe", os.R_OK):
        pytest.skip("file modes do not bind this user")


def picture(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(p.relative_to(root)): (p.lstat().st_mode, content(p)) for p in root.rglob("*")}


def change_at_random(root, rng):
    odd = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "c"  # A Mac takes only UTF-8.
    names = ["a", "b", "中", odd, ".git"]
    path = root.joinpath(*rng.choices(names, k=rng.randint(1, 3)))
    if any(p.is_symlink() or p.is_file() for p in path.parents if root in p.parents):
        return
    folders = {p: p.stat().st_mode for p in root.rglob("*") if stat.S_ISDIR(p.lstat().st_mode)}
    for folder in folders:
        folder.chmod(0o755)
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = rng.choice(["file", "file", "folder", "link", "nothing", "mode"])
    if kind != "mode":
        shutil.rmtree(path) if path in folders else path.unlink(missing_ok=True)
        folders = {p: mode for p, mode in folders.items() if p.exists()}
    if kind == "file":
        path.write_bytes(rng.randbytes(rng.randint(0, 2)))
    elif kind == "folder":
        path.mkdir()
    elif kind == "link":
        path.symlink_to(rng.choice([*names, root.parent / "outside"]))
    for folder, mode in folders.items():
        folder.chmod(mode)
    if kind == "mode" and not path.is_symlink() and path.exists():
        path.chmod(rng.choice([0o500, 0o555, 0o700, 0o755]))


def random_history(run, rng):
    """The tree before each step, and how many changes had been made by then."""
    (run.root.parent / "outside").mkdir()
    for _ in range(20):
        change_at_random(run.root, rng)
    history = []
    for _ in range(3):
        history.append((picture(run.root), len(run.changes)))
        with run:
            for _ in range(8):
                change_at_random(run.root, rng)
    return history


SEEDS = range(int(os.environ.get("UNDO_SEEDS", "15")))


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_gives_back_the_identical_tree_at_any_step(run, seed):
    history = random_history(run, random.Random(seed))
    for expected, count in (history[2], history[0]):
        restore(run.snapshots, run.changes[count:], force=False, rescue=run.rescue)
        del run.changes[count:]
        assert picture(run.root) == expected
    assert not os.listdir(run.root.parent / "outside")


@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_that_keeps_being_interrupted_still_gets_there(run, seed, monkeypatch):
    expected, _ = random_history(run, random.Random(seed))[0]

    def then_interrupt(move):
        def moved(path, *args, **options):
            move(path, *args, **options)
            if run.root in path.parents:
                raise KeyboardInterrupt

        return moved

    for name in ("replace", "rmdir", "mkdir"):
        monkeypatch.setattr(Path, name, then_interrupt(getattr(Path, name)))
    for _ in range(200):
        try:
            run.undo()
            break
        except KeyboardInterrupt:
            continue
    assert picture(run.root) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_forced_undo_loses_nothing_that_the_user_wrote(run, seed):
    rng = random.Random(seed)
    random_history(run, rng)
    left = picture(run.root)
    for _ in range(8):
        change_at_random(run.root, rng)
    theirs = {
        content
        for name, (mode, content) in picture(run.root).items()
        if stat.S_ISREG(mode) and content != left.get(name, (0, None))[1]
    }
    run.undo(force=True)
    remaining = [*picture(run.root).values(), *picture(run.rescue).values()]
    assert theirs <= {content for _, content in remaining}
    assert not os.listdir(run.root.parent / "outside")


def test_a_new_process_sees_what_a_crashed_call_changed_as_often_as_it_asks(run):
    run.put("a", "old")
    assert run.tracker.changes() == []
    run.tracker.before()
    run.put("a", "new")
    with closing(run.snapshots.tracker(run.home)) as tracker:
        (change,) = tracker.changes()
        assert tracker.changes() == [change]
    assert [run.snapshots.read(s.digest) for s in (change.before, change.after)] == [b"old", b"new"]


def test_a_rewrite_within_one_clock_tick_is_noticed(run, monkeypatch):
    run.put("a", "1")
    frozen = (run.root / "a").stat().st_ctime_ns
    monkeypatch.setattr(scan.time, "time_ns", lambda: frozen)
    monkeypatch.setattr(scan, "_stamp", lambda info: "the same size and times")
    with run:
        run.put("a", "2")
    assert [change.path for change in run.changes] == ["a"]


def test_a_step_reads_only_what_changed_even_if_its_mtime_was_put_back(run, monkeypatch):
    monkeypatch.setattr(scan, "_is_racy", lambda *_: False)
    for name in "abc":
        run.put(name, "1")
    run.tracker.before()
    read, old = [], (run.root / "b").stat()
    monkeypatch.setattr(
        scan, "open_unfollowed", lambda p: read.append(p) or blobs.open_unfollowed(p)
    )
    with run:
        while (run.root / "b").stat().st_ctime_ns == old.st_ctime_ns:
            run.put("b", "2")
        os.utime(run.root / "b", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert [Path(path).name for path in read] == [change.path for change in run.changes] == ["b"]


def test_a_file_that_vanishes_during_the_walk_is_simply_not_there(run, monkeypatch):
    run.put("a")
    monkeypatch.setattr(scan, "open_unfollowed", lambda p: os.unlink(p) or blobs.open_unfollowed(p))
    with run:
        pass
    assert run.changes == []


def test_secrets_stay_out_of_snapshots_but_their_changes_are_undone(run):
    run.put(".env", "KEY=hush-1")
    run.put("keys.txt", "KEY=hush-2")
    (run.root / ".env.local").symlink_to("keys.txt")
    expected = picture(run.root)
    with run:
        (run.root / ".env").rename(run.root / "moved")
        run.put("app/.env", "KEY=hush-3")
    assert not [p for p in run.home.rglob("*") if p.is_file() and b"hush" in p.read_bytes()]
    assert run.tracker.large_files.of_user() == []
    assert run.undo().removed == ["app", "app/.env", "moved"]
    assert picture(run.root) == expected


def test_files_past_the_limits_are_known_beforehand_and_named_afterwards(run, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 10)
    monkeypatch.setattr(scan, "MAX_TOTAL_BYTES", 12)
    for name, size in {"big": 11, "mine": 9, "node_modules/lib": 5}.items():
        run.put(name, "x" * size)
    with run:
        assert sorted(run.tracker.large_files.of_user()) == ["big", "node_modules/lib"]
        (run.root / "big").unlink()
        run.put("big.gz", "gz")
    restored = run.undo()
    assert (restored.not_restored, restored.rescued) == (["big"], ["big.gz"])
    assert (run.rescue / "big.gz").read_text() == "gz"


def test_a_file_too_large_to_keep_is_moved_back(run, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FILE_BYTES", 1)
    run.put("old/big", "large")
    expected = picture(run.root)
    with run:
        (run.root / "old").rename(run.root / "new")
    assert run.undo().not_restored == []
    assert picture(run.root) == expected


def test_too_many_files_are_refused(run, monkeypatch):
    monkeypatch.setattr(scan, "MAX_ENTRIES", 1)
    run.put("a/b")
    with pytest.raises(AutoagentError, match="too many"):
        run.tracker.before()


@pytest.mark.parametrize("between_steps", [False, True])
def test_a_users_edit_stops_the_undo_and_force_keeps_a_copy(run, between_steps):
    run.put("notes", "first")
    with run:
        run.put("notes", "agent")
        run.put("other")
    run.put("notes", "user")
    if between_steps:
        with run:
            run.put("notes", "agent again")
    untouched = picture(run.root)
    with pytest.raises(AutoagentError, match=r"outside the run: notes\. "):
        run.undo()
    assert picture(run.root) == untouched
    assert run.undo(force=True).rescued == ["notes", "other"]
    assert (run.root / "notes").read_text() == "first"
    assert "user" in [path.read_text() for path in run.rescue.glob("notes*")]


def test_a_new_folder_stays_for_the_users_files_but_not_for_caches(run):
    with run:
        run.put("kept/made")
        run.put("gone/__pycache__/a.pyc")
        os.mkfifo(run.root / "gone/pipe")
    run.put("kept/theirs")
    assert run.undo().removed == ["gone", "kept/made"]
    assert sorted(picture(run.root)) == ["kept", "kept/theirs"]


def test_undo_does_not_follow_a_link_that_replaced_a_folder(run, tmp_path):
    run.put("sub/a", "old")
    with run:
        run.put("sub/a", "new")
    (run.root / "sub").rename(tmp_path / "outside")
    (run.root / "sub").symlink_to(tmp_path / "outside")
    run.undo(force=True)
    assert [(f / "a").read_text() for f in (run.root / "sub", tmp_path / "outside")] == [
        "old",
        "new",
    ]


def test_a_forced_undo_keeps_git_objects_that_later_commits_may_need(run):
    run.put(".git/index", "0")
    with run:
        run.put(".git/index", "1")
        run.put(".git/objects/ab/cd")
    run.put(".git/index", "2")
    run.undo(force=True)
    assert (run.root / ".git/objects/ab/cd").exists()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("user_branches", [False, True])
def test_a_commit_is_undone_without_breaking_a_branch_that_the_user_made_of_it(run, user_branches):
    def git(*args):
        options = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
        alone = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *options, *args], cwd=run.root, env=alone)

    git("init", "-q")
    git("commit", "--allow-empty", "-m", "first")
    expected = picture(run.root)
    with run:
        run.put("a", "work")
        git("add", "a")
        git("commit", "-m", "second")
    if user_branches:
        git("branch", "keep")
        os.utime(run.root / ".git/refs/heads/keep", (time.time() + 9,) * 2)
    run.undo()
    if user_branches:
        assert git("show", "keep:a") == b"work"
    else:
        now = picture(run.root)
        assert {
            name: now[name] for name in now if name in expected or "/objects/" not in name
        } == expected


@pytest.mark.usefixtures("bound_by_modes")
def test_closing_or_opening_a_folder_is_not_taken_for_a_change_of_its_files(run):
    for name in ("open/a", "closed/b", "file"):
        run.put(name)
    expected = picture(run.root)
    (run.root / "closed").chmod(0)
    with run:
        (run.root / "open").chmod(0)
        (run.root / "file").chmod(0)
        (run.root / "closed").chmod(0o755)
    assert run.undo().put_back == ["closed", "file", "open"]
    (run.root / "closed").chmod(expected["closed"][0])
    assert picture(run.root) == expected


def test_a_damaged_snapshot_is_never_written_back(run):
    run.put("a", "old")
    with run:
        run.put("a", "new")
    next(run.home.rglob(run.changes[0].before.digest)).write_text("bad")
    assert run.undo().not_restored == ["a"]
    assert (run.root / "a").read_text() == "new"


def test_collecting_frees_what_is_not_kept_and_a_live_run_stores_it_again(run, monkeypatch):
    monkeypatch.setattr(scan, "_is_racy", lambda *_: False)
    run.put("a", "12345")
    run.tracker.before()
    assert run.snapshots.collect(run.tracker.digests()) == 0
    assert run.snapshots.collect(set()) == 5
    with run:
        run.put("a", "new")
    assert run.undo().put_back == ["a"]


def test_a_full_disk_is_a_clear_error_and_the_next_try_works(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run.put("a", "old")
    with monkeypatch.context() as patch:
        patch.setattr(blobs.os, "replace", full)
        with pytest.raises(AutoagentError, match="No space left"):
            run.tracker.before()
    with run:
        run.put("a", "new")
    assert run.undo().put_back == ["a"]


def test_a_damaged_or_newer_baseline_is_refused(run, tmp_path):
    with closing(sqlite3.connect(tmp_path / "baseline.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(AutoagentError, match="newer"):
        run.snapshots.tracker(tmp_path)
    (tmp_path / "baseline.sqlite").write_text("not a database" * 99)
    with pytest.raises(AutoagentError, match="damaged"):
        run.snapshots.tracker(tmp_path)


def test_state_is_private(run):
    run.put("a")
    run.tracker.before()
    assert not [path for path in run.home.rglob("*") if path.stat().st_mode & 0o077]
