"""Notes that outlast the run, and the way back to steps that have left the window."""

from datetime import date

from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.errors import CommandError
from autoagent.memory import Memories, Memory
from autoagent.memory.memories import SHARED
from autoagent.memory.store import MAX_NOTE_CHARACTERS

_HITS = 5


@command(effect=Effect.WRITE, echoes=True, reentrant=True, masked=("text",), stores_note=True)
def remember(call: Call, memories: Memories, text: str) -> str:
    """Keep a short fact for later steps and runs."""
    if not text.strip():
        raise CommandError("The text is empty. Give the fact to keep, as a full sentence.")
    if len(text) > MAX_NOTE_CHARACTERS:
        raise CommandError(
            f"The text has {len(text):,} characters, and a memory holds {MAX_NOTE_CHARACTERS:,}. "
            "Remember one fact at a time, or write a file."
        )
    is_new = memories.remember(call.run_id, call.step, text, call.checkpoint)
    return "Remembered." if is_new else "That was already remembered."


@command(effect=Effect.READ, echoes=True, reentrant=True, masked=("query",))
def recall(call: Call, memories: Memories, query: str) -> Output:
    """Search remembered facts, and old steps that you no longer see."""
    if not query.strip():
        raise CommandError("The query is empty. Say what to look for.")
    found = memories.search(query, _HITS, call.tell_user, call.checkpoint)
    parts = [f"[{_origin(memory, call.run_id)}]\n{memory.text}" for memory in found.memories]
    parts = parts or ["No memory matches."]
    if found.words_only:
        parts.append(f"{found.words_only:,} of the memories could only be matched by their words.")
    return Output(
        "\n\n".join(parts),
        value=[memory.text for memory in found.memories],
        recalled=tuple(memory.run for memory in found.memories),
    )


def _origin(memory: Memory, run_id: str) -> str:
    day = date.fromtimestamp(memory.created)
    if memory.is_shared and memory.run != run_id:
        return f"A note of {day}, {SHARED}"
    if memory.kind == "note":
        return f"Remembered on {day}"
    # Another run's step number would send the model to the wrong `read_result`.
    when = f"Step {memory.step}" if memory.run == run_id else f"Another run, {day}"
    return f"{when}: {memory.source}"
