"""What `--protect` keeps from the agent is still the user's to change."""

import threading
import time

import pytest

from autoagent import Agent
from tests.safety.guarded import sh, with_guard
from tests.scripted import done

pytestmark = with_guard
WAIT = "touch waiting; until [ -s tests/b.txt ]; do sleep 0.01; done"


@pytest.fixture
def saved(workspace):
    """The user saves two protected files once a command is waiting for that."""
    (tests := workspace / "tests").mkdir()
    (tests / "a.txt").write_text("old")

    def save():
        while not (workspace / "waiting").exists():
            time.sleep(0.01)
        (tests / "a.txt").write_text("mine")
        (tests / "b.txt").write_text("mine")

    (saving := threading.Thread(target=save, daemon=True)).start()
    yield saving
    assert [path.read_text() for path in tests.iterdir()] == ["mine", "mine"]


def test_a_save_during_a_command_stays(play, again, method, saved):
    flags = ["--protect", "tests", "--check", "true"]
    run = play(sh(f"{WAIT}; rm -r tests; true"), done(), flags=flags)
    assert (run.result["verified"], run.result["files"]) == (True, ["waiting"])
    assert again("undo").code == 0


def test_a_save_during_a_command_that_is_stopped_stays(again, server, workspace, method, saved):
    server.script(sh(f"{WAIT}; sleep 60"), done())
    agent = Agent("Go.", workspace=workspace, base_url=server.url, model="m", protect=["tests"])
    threading.Thread(target=lambda: (saved.join(), agent.stop()), daemon=True).start()
    assert agent.run().files == ["waiting"]
    assert again("resume").result["doubts"] == []
