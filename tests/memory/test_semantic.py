import subprocess
import sys
from importlib.util import find_spec

import pytest

from autoagent.core.errors import AutoagentError, Halt
from autoagent.memory import embedder, semantic


def found(memories, query):
    return [memory.text for memory in memories.search(query, 5, pytest.fail).memories]


def test_meaning_and_words_are_merged(open_memories, tmp_path):
    memories = open_memories(meaning=True)
    for text in ["car on level three", "dog food", "invoices by month"]:
        memories.remember("r", 1, text)
    assert found(memories, "vehicle") == ["car on level three"]
    assert sorted(found(memories, "puppy invoice")) == ["dog food", "invoices by month"]

    memories.store.delete([1])
    assert found(memories, "vehicle") == []
    memories.close()
    assert [path for path in (tmp_path / "home").rglob("*") if path.stat().st_mode & 0o077] == []


def test_a_damaged_index_is_rebuilt_and_a_backlog_is_not_waited_for(open_memories):
    memories = open_memories(meaning=True)
    folder = memories.store.path.parent
    (folder / "vectors-1").mkdir()
    (folder / "vectors-1" / "chroma.sqlite3").write_bytes(b"garbage" * 1000)
    (folder / "vectors-2.sqlite").write_bytes(b"garbage" * 1000)
    memories.remember("r", 1, "car keys")
    memories.archive("r", [(step, f"tedious item{step}") for step in range(2, 5000)])

    result = memories.search("vehicle item7", 5, pytest.fail)
    assert {"car keys", "tedious item7"} <= {memory.text for memory in result.memories}
    assert result.words_only > 4000
    assert not (folder / "vectors-1").exists()


def test_two_processes_at_once_lose_nothing(open_memories, tmp_path):
    code = """
import pathlib, sys
from autoagent.core import environment, home, settings
from autoagent.memory import Memories

run, *worker = sys.argv[1:]
chosen = settings.Settings(workspace="work")
memories = Memories(chosen, home.Home(pathlib.Path("home")), environment.Environment({}))
memories.semantic.worker = worker
for step in range(3):
    memories.remember(run, step, f"car {run}{step}")
    memories.archive(run, [(step, f"page {run}{step}")])
    assert memories.search("vehicle", 5, sys.exit).memories
print(flush=True)
input()
print(len(memories.search("vehicle", 50, sys.exit).memories))
memories.close()
"""
    worker = open_memories(meaning=True).semantic.worker
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    runs = [subprocess.Popen([sys.executable, "-c", code, run, *worker], **pipes) for run in "ab"]
    for run in runs:
        run.stdout.readline()
    assert [run.communicate("\n")[0] for run in runs] == ["6\n", "6\n"]
    assert len(open_memories().store.digests()) == 12


def test_with_no_model_words_work_and_the_user_is_told_once(open_memories):
    memories = open_memories(meaning="real", HF_HUB_OFFLINE="1")
    memories.remember("r", 1, "pears")
    notices = []
    for _ in range(2):
        assert len(memories.search("pears", 5, notices.append).memories) == 1
    (notice,) = notices
    assert "words only" in notice
    assert ("HF_HUB_OFFLINE" if find_spec("onnxruntime") else "onnxruntime") in notice


def test_without_onnxruntime_the_model_is_not_downloaded(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(AutoagentError, match="needs onnxruntime"):
        embedder.load(tmp_path, pytest.fail)


def test_a_worker_that_dies_leaves_words(open_memories):
    memories = open_memories()
    memories.semantic.worker = (sys.executable, "-c", "input()")
    memories.remember("r", 1, "pears")
    notices = []
    assert len(memories.search("pears", 5, notices.append).memories) == 1
    assert "its process ended" in notices[0]


def test_a_silent_worker_is_waited_for_once_and_a_stop_ends_the_wait(open_memories, monkeypatch):
    def stop():
        raise Halt("stopped", "by the user")

    first, second = open_memories(), open_memories()
    first.semantic.worker = second.semantic.worker = (sys.executable, "-c", "open(0).read()")
    first.remember("r", 1, "pears")
    with pytest.raises(Halt):
        first.search("pears", 5, pytest.fail, stop)

    monkeypatch.setattr(semantic, "WAIT_SECONDS", 0.01)
    notices = []
    assert len(second.search("pears", 5, notices.append).memories) == 1
    assert "not ready" in notices[0]
    assert len(second.search("pears", 5, pytest.fail, stop).memories) == 1
