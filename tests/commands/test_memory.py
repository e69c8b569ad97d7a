import pytest

from autoagent.memory.semantic import SemanticSearch
from tests.scripted import call, done


@pytest.fixture(autouse=True)
def _words_only(monkeypatch, tmp_path):
    monkeypatch.setattr(SemanticSearch, "worker", (str(tmp_path / "missing"),))


def test_a_later_run_recalls_a_note_and_the_user_is_told_once_of_words_only(play):
    play(call("remember", text="The vault code is 7391."), done())
    run = play(call("recall", query="vault"), call("recall", query="zebra"), done())
    assert "The vault code is 7391." in run.results[0]
    assert run.results[1] == "No memory matches."
    assert run.out.count("words only") == 1


def test_empty_and_overlong_texts_are_refused(play):
    run = play(
        call("remember", text=" "),
        call("remember", text="x" * 2001),
        call("recall", query=""),
        done(),
    )
    assert ["empty" in result for result in run.results[:3]] == [True, False, True]
    assert "2,000" in run.results[1]


def test_steps_that_left_the_window_are_recalled_and_notes_come_back_unasked(
    play, server, workspace
):
    play(call("remember", text="Ledger totals are in euros."), done())
    for number in range(14):
        fact = "The vault code is 7391.\n" * (number == 0)
        (workspace / f"{number}.txt").write_text(f"Filler line of file {number}.\n" * 60 + fact)
    reads = [call("read_file", file=f"{number}.txt") for number in range(14)]
    run = play(
        *reads,
        call("recall", query="vault code"),
        done(),
        goal="Check the ledger.",
        flags=["--context-tokens", "7000"],
    )
    before_recall = server.requests[-2].text
    assert "7391" not in before_recall
    assert "Ledger totals are in euros." in before_recall
    assert run.results[-2].startswith('[Step 1: read_file("0.txt")]')
    assert "7391" in run.results[-2]


def test_steps_that_only_repeat_memory_are_not_archived(play, cli, workspace):
    for number in range(14):
        (workspace / f"{number}.txt").write_text(f"Filler line of file {number}.\n" * 60)
    reads = [call("read_file", file=f"{number}.txt") for number in range(14)]
    notes = [call("remember", text="Pears."), call("recall", query="pears")]
    play(*notes, *reads, done(), flags=["--context-tokens", "6000"])
    kept = cli("memories", "list", "--steps", "-w", workspace).out
    assert "read_file(" in kept
    assert "remember(" not in kept
    assert "recall(" not in kept


def test_undo_forgets_what_the_undone_steps_remembered(play, cli, workspace):
    play(call("remember", text="kept"), call("remember", text="undone"), done())
    assert cli("undo", "-w", workspace, "--to-step", 1).code == 0
    listed = cli("memories", "list", "-w", workspace, "--json").lines
    assert [memory["text"] for memory in listed] == ["kept"]


def test_the_user_lists_searches_and_deletes_memories(play, cli, workspace):
    def memories(*args):
        return cli("memories", *args, "-w", workspace)

    play(call("remember", text="Pears [bold]\x1b[2J"), call("remember", text="Apples"), done())
    listed = memories("list").out
    assert listed.index("Apples") < listed.index("Pears [bold]")
    assert "\x1b" not in listed

    (pears,) = memories("search", "ripe", "pear", "--json").lines
    mistaken = memories("delete", pears["id"], 99)
    assert (mistaken.code, "no memory 99" in mistaken.err) == (2, True)
    assert memories("delete").code == 2
    assert memories("delete", pears["id"]).code == 0
    assert memories("search", "pear").out == "No memory matches.\n"
    assert memories("delete", "--all", "--json").lines == [{"type": "deleted", "count": 1}]
    assert "Nothing is remembered" in memories("list").out
