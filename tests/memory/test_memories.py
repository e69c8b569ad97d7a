import random
import sqlite3
import string
import subprocess
import sys
from contextlib import closing

import pytest

from autoagent.memory import MemoryStoreError, store, words
from autoagent.memory.memories import MAX_STEP_CHARACTERS


def found(memories, query):
    return [memory.text for memory in memories.search(query, 5, lambda notice: None).memories]


def everything(memories):
    return [memory.text for memory in memories.store.newest(None)]


def test_notes_last_across_runs_and_stay_in_their_workspace(open_memories):
    assert open_memories().remember("first", 1, "The invoices are filed by month.")
    assert found(open_memories(), "Where is an invoice filed?") == [
        "The invoices are filed by month."
    ]
    assert found(open_memories("other"), "invoices") == []


def test_a_repeated_note_is_kept_once(open_memories):
    memories = open_memories()
    assert [memories.remember(run, 1, "Use metres. ") for run in "ab"] == [True, False]
    assert everything(memories) == ["Use metres."]


@pytest.mark.parametrize("query", ["北京人口有多少？", "人口", "京", "GDP", "ＧＤＰ", "2185"])
def test_chinese_is_found_without_spaces(open_memories, query):
    memories = open_memories()
    memories.remember("r", 1, "北京的常住人口是2185万，GDP很高。")
    memories.remember("r", 2, "上海的港口很大，工人很多。")
    assert found(memories, query)[0].startswith("北京")


@pytest.mark.parametrize(
    "query",
    [
        '"pears',
        "NOT pears",
        "kind: pears*",
        "NEAR(pears",
        "pears) OR (",
        "^pears\0",
        "pears \ud800",
    ],
)
def test_a_query_is_never_read_as_search_syntax(open_memories, query):
    memories = open_memories()
    memories.remember("r", 1, "pears ripen late")
    assert found(memories, query) == ["pears ripen late"]


def test_any_text_is_a_valid_query(open_memories):
    memories = open_memories()
    memories.remember("r", 1, "龘")
    chance = random.Random(0)
    alphabet = string.printable + "\0\u0301＂＊—€😀字か"
    for _ in range(100):
        query = "".join(chance.choices(alphabet, k=chance.randrange(30)))
        assert found(memories, f"{query} 龘") == ["龘"]


def test_the_name_of_a_kind_matches_only_as_a_word(open_memories):
    memories = open_memories()
    memories.remember("r", 1, "pears ripen late")
    assert found(memories, "note") == []


@pytest.mark.parametrize("seed", range(10))
def test_passages_are_bounded_and_lose_nothing(seed):
    text = "".join(
        random.Random(seed).choices(["word ", "\n\n", "x" * 700, ". ", "字" * 300], k=60)
    )
    passages = list(words.passages(text))
    assert all(0 < len(passage) <= words.PASSAGE_CHARACTERS for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())


def test_a_fact_deep_in_an_archived_page_is_found_with_its_source(open_memories):
    memories = open_memories()
    lines = [f"Line {n} says little." for n in range(4000)]
    lines[3000] = "The vault code is 7391."
    memories.archive("r", [(4, "browse_website(url=x)\n" + "\n".join(lines))])
    (hit,) = memories.search("vault code", 5, lambda notice: None).memories
    assert "7391" in hit.text
    assert (hit.step, hit.source) == (4, "browse_website(url=x)")


def test_archiving_again_adds_nothing(open_memories):
    memories = open_memories()
    for _ in range(2):
        memories.archive("r", [(1, "one"), (2, "two"), (3, "")])
    assert everything(memories) == ["two", "one"]


def test_a_huge_step_keeps_its_ends(open_memories):
    memories = open_memories()
    memories.archive("r", [(1, " ".join(map(str, range(300_000))))])
    kept = everything(memories)
    assert sum(map(len, kept)) < MAX_STEP_CHARACTERS + 100
    assert kept[0].endswith("299999")
    assert kept[-1].startswith("0 1 2")


def test_old_steps_make_room_but_notes_stay(open_memories, monkeypatch):
    monkeypatch.setattr(store, "MAX_ARCHIVED_PASSAGES", 2)
    memories = open_memories()
    memories.remember("r", 1, "note")
    memories.archive("r", [(2, "apple")])
    assert found(memories, "apple") == ["apple"]
    memories.archive("r", [(3, "berry"), (4, "cherry")])
    assert everything(memories) == ["cherry", "berry", "note"]
    assert found(memories, "apple") == []


def test_reminders_are_the_relevant_notes_and_no_steps(open_memories):
    memories = open_memories()
    for text in ["The report is due in May.", "The tutoring report needs sources.", "Cats purr."]:
        memories.remember("r", 1, text)
    memories.archive("r", [(2, "tutoring report tutoring report")])
    memories.store.index_words()
    assert memories.reminders("Write the tutoring report", 3) == [
        "The tutoring report needs sources.",
        "The report is due in May.",
    ]


def test_forgetting_a_run_spares_earlier_steps_and_other_runs(open_memories):
    memories = open_memories()
    memories.archive("undone", [(1, "fruit one"), (3, "fruit three")])
    memories.remember("undone", 2, "fruit two")
    memories.remember("other", 9, "fruit nine")
    memories.forget_run("undone", after_step=1)
    assert sorted(found(memories, "fruit")) == ["fruit nine", "fruit one"]
    memories.forget_run("undone")
    assert found(memories, "fruit") == ["fruit nine"]


def test_secrets_and_deleted_memories_are_not_on_disk(open_memories):
    memories = open_memories(SOME_API_KEY="sk4f9a8b7c6d5e")
    memories.remember("r", 1, "The key is sk4f9a8b7c6d5e.")
    memories.archive("r", [(2, "x" * 993 + "sk4f9a8b7c6d5e"), (3, "zqxjkvbw")])
    memories.store.delete([memories.search("zqxjkvbw", 1, lambda notice: None).memories[0].id])
    on_disk = memories.store.path.read_bytes()
    assert b"The key is [secret:SOME_API_KEY]." in on_disk
    assert b"sk4f9a" not in on_disk
    assert b"qxjkvbw" not in on_disk


def test_steps_archived_while_the_record_is_locked_are_saved_later(open_memories):
    memories = open_memories()
    memories.remember("r", 1, "a note")
    with closing(sqlite3.connect(memories.store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        memories.archive("r", [(2, "kept all the same")])
        assert memories.reminders("note", 3) == []
    memories.close()
    assert found(open_memories(), "kept") == ["kept all the same"]


def test_a_damaged_record_never_stops_a_step_and_is_left_as_it_is(open_memories):
    memories = open_memories()
    memories.store.path.write_bytes(b"not a database" * 100)
    memories.archive("r", [(1, "text")])
    assert memories.reminders("text", 3) == []
    with pytest.raises(MemoryStoreError, match=r"memories\.db.*move it away"):
        memories.remember("r", 2, "text")
    assert memories.store.path.read_bytes() == b"not a database" * 100


def test_a_record_from_a_newer_version_is_refused(open_memories):
    memories = open_memories()
    with closing(sqlite3.connect(memories.store.path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(MemoryStoreError, match="newer autoagent"):
        memories.remember("r", 1, "text")


def test_only_a_search_loads_the_embedder(tmp_path):
    code = """
import pathlib, sys
import autoagent.commands.memory
from autoagent.core import environment, home, settings
from autoagent.memory import Memories

memories = Memories(settings.Settings(), home.Home(pathlib.Path()), environment.Environment({}))
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("a process"))
memories.remember("r", 1, "pears")
memories.archive("r", [(2, "apples")])
print(memories.reminders("pears", 3), {"onnxruntime", "numpy"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output == "['pears'] set()\n"
