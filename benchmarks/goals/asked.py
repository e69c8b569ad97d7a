"""The baseline without an agent: one plain request, with the task's file in it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.goals.task import Task

if TYPE_CHECKING:
    from openai import OpenAI


def ask(client: "OpenAI", model: str, task: Task, workspace: Path) -> list[dict[str, Any]]:
    """Saves any code in the reply as the task's file. Returns events as `--json` prints them."""
    ((name, text),) = task.files.items()
    wanted = "Reply with just the answer." if task.answer else "Reply with just the whole file."
    content = f"{name}:\n```\n{text}```\n{task.goal} {wanted}"
    reply = client.chat.completions.create(
        model=model, messages=[{"role": "user", "content": content}], temperature=0, max_tokens=1000
    )
    said = reply.choices[0].message.content or ""
    if not task.answer:
        block = re.search(r"```\w*\n(.*?)```", said, re.S)
        # After the original, so that its imports and helpers hold even if the reply drops them.
        (workspace / name).write_text(f"{text}\n{block[1] if block else said}", "utf-8")
    return [{"type": "result", "status": "completed", "reason": said, "steps": 1}]
