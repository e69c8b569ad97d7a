"""The profile of a subtask that starts with its file read. Its prompt is paid for once a file."""

from collections.abc import Sequence

from autoagent.core.model import Tool
from autoagent.core.profile import Guard, Opening, Persona, Profile, Situation, Steering
from autoagent.core.prompts import render
from autoagent.core.records import INDIRECT_TOOL
from autoagent.models.schema import ALL_THOUGHTS, open_schema

_TOOLS = ("task_complete", "give_up", INDIRECT_TOOL)
# It may call all that its caller may, and a search finds the others.
_FURTHER = {
    "read_file": "file, start_line?, page?",
    "execute_python_code": "code",
    "search_functions": "query",
}


class Lean:
    guard: Guard | None = None

    def __init__(self, full: Profile) -> None:
        self._full, self.name = full, full.name

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        names = {command.name for command in situation.commands}
        further = [f"{name}({args})" for name, args in _FURTHER.items() if name in names]
        return [render("notices.file_system", format=situation.format, further=further)]

    def opening(self, persona: Persona, situation: Situation, task: str) -> Opening:
        return Opening(task)

    def tools(self, situation: Situation) -> Sequence[Tool]:
        tools = self._full.tools(situation)
        has_indirect = any(tool.name == INDIRECT_TOOL for tool in tools)
        return [tool for tool in tools if tool.name in _TOOLS or not has_indirect]

    def steer(self, situation: Situation) -> Steering:
        if situation.format != "json":
            return Steering()
        nested = any(not command.is_built_in for command in situation.commands)
        return Steering(schema=open_schema({"text": ALL_THOUGHTS["text"]}, nested))


def lean(full: Profile) -> Profile:
    """A small model needs its examples, and a local server has them cached."""
    return full if full.guard else Lean(full)
