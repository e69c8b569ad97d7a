import os
import sys
from contextlib import closing

import pytest

from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.snapshots.store import Snapshots

CHANGES = {
    "an edit": lambda root: (root / "a/b/file").write_text("new"),
    "a mode": lambda root: (root / "a/b/file").chmod(0o700),
    "a deletion": lambda root: (root / "a/b/file").unlink(),
    "a move out": lambda root: (root / "a/b").rename(root.parent / "b"),
    "a new folder": lambda root: (root / "a/c").mkdir(),
    "another root": lambda root: (root.rename(root.parent / "old"), root.mkdir()),
    "an edit by a hard link": lambda root: (root.parent / "link").write_text("new"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux spares the walk")
@pytest.mark.parametrize("name", CHANGES)
def test_sparing_a_walk_misses_no_change(tmp_path, workspace, name):
    (workspace / "a/b").mkdir(parents=True)
    (workspace / "a/b/file").write_text("old")
    if "hard link" in name:
        os.link(workspace / "a/b/file", tmp_path / "link")
    snapshots = Snapshots(Settings(workspace=str(workspace)), Home(tmp_path / "state"))
    with closing(snapshots.tracker(tmp_path)) as tracker:
        tracker.before()
        assert tracker.changes(all_ended=True) == []
        CHANGES[name](workspace)
        changes = tracker.changes(all_ended=True)
        assert changes
        assert changes == tracker.changes()
