"""What the agent keeps across the runs of one workspace, found by words and by meaning."""

from autoagent.memory.memories import Memories
from autoagent.memory.store import Memory, MemoryStoreError

__all__ = ["Memories", "Memory", "MemoryStoreError"]
