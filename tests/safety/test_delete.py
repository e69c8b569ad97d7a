import os

import pytest

from autoagent.journal.runs import locked
from tests.safety.chores import LOG, note
from tests.scripted import call, done


def blobs(home):
    return {path.read_text() for path in home.rglob("blobs/*")}


def test_deleting_a_run_frees_only_what_no_other_needs(play, cli, again, runs, home, workspace):
    play(note("one"), note("two"), done())
    play(note("three"), done())
    assert "Deleted 1 run" in cli("delete", runs()[0].name).out
    assert blobs(home) == {"one\ntwo\n", "one\ntwo\nthree\n"}
    assert again("undo").code == 0
    assert (workspace / LOG).read_text() == "one\ntwo\n"


def test_the_last_run_takes_its_snapshots_and_memories_even_if_damaged(play, cli, runs, home):
    play(call("remember", text="A fact."), done())
    play(note("one"), done())
    (runs()[1] / "journal.sqlite").write_bytes(b"rubbish")
    assert cli("delete", "--older-than", "0").code == 0
    assert (runs(), blobs(home)) == ([], set())
    assert "A fact." not in cli("memories", "list").out


def test_nothing_is_freed_under_a_run_that_is_at_work(play, cli, runs, home):
    play(note("one"), note("two"), done())
    play(done())
    before = blobs(home)
    with locked(runs()[1]):
        assert "Deleted 1 run" in cli("delete", "--older-than", "0").out
    assert (len(runs()), blobs(home)) == (1, before)


def test_a_runs_age_is_that_of_its_last_event(play, cli, runs):
    play(done())
    os.utime(runs()[0] / "journal.sqlite", (0, 0))
    assert "Deleted 0 runs" in cli("delete", "--older-than", "1").out


@pytest.mark.parametrize("args", [[], [""], ["nonsense"], ["--older-than", "-1"], ["2"]])
def test_a_vague_order_deletes_nothing(play, cli, runs, args):
    play(done())
    play(done())
    assert (cli("delete", *args).code, len(runs())) == (2, 2)
