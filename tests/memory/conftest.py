import sys
from pathlib import Path

import pytest

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.memory import Memories

TINY_WORKER = (sys.executable, str(Path(__file__).with_name("tiny_worker.py")))


@pytest.fixture
def open_memories(tmp_path):
    """Opens a workspace's memories. By default no worker can start, so words alone are used."""
    opened = []

    def open_memories(workspace="work", meaning=False, **variables):
        settings = Settings(workspace=str(tmp_path / workspace))
        memories = Memories(settings, Home(tmp_path / "home"), Environment(variables))
        if meaning != "real":
            memories.semantic.worker = TINY_WORKER if meaning else (str(tmp_path / "missing"),)
        opened.append(memories)
        return memories

    yield open_memories
    for memories in opened:
        memories.close()
