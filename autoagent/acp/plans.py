"""The model's plan, which it writes as free text, as an editor's list."""

import re
from collections.abc import Sequence

from acp import schema

from autoagent.core.events import Replied
from autoagent.core.records import Requirement
from autoagent.core.text import one_line
from autoagent.ui.plain import printable

_MOST_ENTRIES = 30
_BOX = re.compile(r"^\s*(?:[-*]|\d+[.)]) \[([ xX])\] (.+)", re.M)
_BETWEEN_STEPS = re.compile(r"(?:^|\n)\s*[-*•]\s|\n|;\s|(?:^|\s)\(?\d{1,2}[.)]\s|,? then\s")


def plan_in(reply: Replied) -> list[schema.PlanEntry]:
    """Its steps left. A model that calls tools has no place for them, but may write a checklist."""
    text = reply.thoughts.plan or (reply.text if reply.is_native else "")
    steps = [(step, mark != " ") for mark, step in _BOX.findall(text)] or [
        (step, False) for step in _BETWEEN_STEPS.split(reply.thoughts.plan) if step.strip()
    ]
    entries = [_entry(step, is_done) for step, is_done in steps[:_MOST_ENTRIES]]
    if first := next((entry for entry in entries if entry.status == "pending"), None):
        first.status = "in_progress"
    return entries


def plan_of(requirements: Sequence[Requirement]) -> list[schema.PlanEntry]:
    return [_entry(each.text, each.status == "met") for each in requirements]


def at_rest(plan: Sequence[schema.PlanEntry], *, is_done: bool) -> list[schema.PlanEntry]:
    return [_entry(entry.content, is_done or entry.status == "completed") for entry in plan]


def _entry(text: str, is_done: bool) -> schema.PlanEntry:
    return schema.PlanEntry(
        content=printable(one_line(text, 300)),
        priority="medium",
        status="completed" if is_done else "pending",
    )
