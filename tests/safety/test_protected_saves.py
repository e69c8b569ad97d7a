"""What `--protect` keeps from the agent is still the user's to change."""

import threading
import time

from tests.safety.guarded import sh, with_guard
from tests.scripted import done


@with_guard
def test_a_protected_file_that_the_user_saves_meanwhile_stays(play, again, workspace, method):
    (tests := workspace / "tests").mkdir()
    (tests / "a.txt").write_text("old")

    def save():
        while not (workspace / "waiting").exists():
            time.sleep(0.01)
        (tests / "a.txt").write_text("mine")
        (tests / "b.txt").write_text("mine")

    threading.Thread(target=save, daemon=True).start()
    wait = "touch waiting; until [ -s tests/b.txt ]; do sleep 0.01; done; rm -r tests; true"
    run = play(sh(wait), done(), flags=["--protect", "tests", "--check", "true"])
    assert (run.result["verified"], run.result["files"]) == (True, ["waiting"])
    again("undo")
    assert [path.read_text() for path in tests.iterdir()] == ["mine", "mine"]
