"""What the agent keeps across the runs of one workspace, found by words and by meaning."""

from autoagent.memory.longterm.memories import Memories
from autoagent.memory.longterm.store import Memory, MemoryStoreError

__all__ = ["Memories", "Memory", "MemoryStoreError"]
