import os
from pathlib import Path

from autoagent.core.home import Home
from autoagent.engine import other_runs
from autoagent.engine.other_runs import OtherRuns
from autoagent.journal.held import held_runs
from autoagent.journal.runs import run_folders
from tests.scripted import call, done


def test_each_journal_is_read_once_and_again_when_it_changes(
    play, again, cli, server, workspace, monkeypatch
):
    (workspace / "mine.txt").write_text("Private.")
    play(call("write_to_file", file="a.txt", text="12345"), done())
    play(done())
    first, second = run_folders(Home(Path(os.environ["AUTOAGENT_HOME"])))
    assert held_runs(first.parent) == [second]

    def look():
        (runs := OtherRuns(first.parent, Path("new"))).catch_up()
        return runs

    early = look()
    with monkeypatch.context() as patched:
        patched.setattr(other_runs, "Journal", None)
        assert (look().has_size(5), look().private()) == (True, set())

    server.script(call("read_file", file="mine.txt"), done())
    again("resume", "--message", "Read it.")
    early.catch_up()
    assert early.private() == look().private() == {second.name}

    assert cli("delete", second.name, "-w", workspace).code == 0
    first.parent.with_name("footprints-v1.sqlite").write_text("damaged" * 100)
    assert (look().has_size(5), look().private()) == (True, set())
