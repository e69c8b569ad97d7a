"""The job that every agent is given, and the replies that lead each through it."""

import json
import random
from pathlib import Path
from typing import Any

MODEL = "gpt-6.1-terra"
GOAL = "Read each of the numbered notes, one at a time."
NOTE_BYTES = 2048
_WORDS = (
    "the of and to in was for with that from report river market winter garden engine letter "
    "number morning village bridge quiet early green built opened carried measured found wrote"
)

Json = dict[str, Any]


def note_name(step: int) -> str:
    return f"note-{step:04}.txt"


def note_end(step: int) -> str:
    """A note's last words: a request that holds them shows that the note was read whole."""
    return f"End of note {step}."


def write_notes(workspace: Path, count: int) -> None:
    workspace.mkdir(parents=True)
    words = _WORDS.split()
    for step in range(1, count + 1):
        choose = random.Random(step).choices
        text = "\n".join(" ".join(choose(words, k=12)) + "." for _ in range(NOTE_BYTES // 32))
        end = f"\n{note_end(step)}\n"
        (workspace / note_name(step)).write_text(text[: NOTE_BYTES - len(end)] + end)


def reply(agent: str, request: Json, step: int, last: bool, tokens: int) -> tuple[str, bytes]:
    """The content type and body that make the agent read its next note, or finish."""
    if "input" in request:
        body = _response(step, last, tokens)
        return "application/json", json.dumps(body).encode()
    text = _code(step, last) if agent == "smolagents" else _command(step, last)
    head = {"id": f"chat-{step}", "created": 1, "model": MODEL}
    usage = {"prompt_tokens": tokens, "completion_tokens": 40, "total_tokens": tokens + 40}
    message = {"role": "assistant", "content": text}
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return "application/json", json.dumps(body).encode()
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
        {"choices": [], "usage": usage},
    ]
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return "text/event-stream", "".join(f"data: {e}\n\n" for e in [*events, "[DONE]"]).encode()


def _command(step: int, last: bool) -> str:
    thoughts = {
        "text": f"Note {step} is next.",
        "reasoning": "It is unread.",
        "plan": "Read on in order.",
        "criticism": "None.",
        "speak": "Reading.",
    }
    name, args = (
        ("task_complete", {"reason": "Done."}) if last else ("read_file", {"file": note_name(step)})
    )
    pairs = [{"key": key, "value": value} for key, value in args.items()]
    return json.dumps({"thoughts": thoughts, "command": {"name": name, "args": pairs}})


def _code(step: int, last: bool) -> str:
    code = 'final_answer("Done.")' if last else f'print(read_file("{note_name(step)}"))'
    return f"Thought: Note {step} is next.\n<code>\n{code}\n</code>"


def _response(step: int, last: bool, tokens: int) -> Json:
    """For the Responses API, which openai-agents and pydantic-ai use by default."""
    item: Json = {"id": f"item-{step}", "status": "completed"}
    if last:
        content = [{"type": "output_text", "text": "Done.", "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
    else:
        item |= {"type": "function_call", "call_id": f"call-{step}", "name": "read_file"}
        item["arguments"] = json.dumps({"file": note_name(step)})
    return {
        "id": f"response-{step}",
        "object": "response",
        "created_at": 1,
        "model": MODEL,
        "status": "completed",
        "output": [item],
        "usage": {
            "input_tokens": tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 40,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens + 40,
        },
    }
