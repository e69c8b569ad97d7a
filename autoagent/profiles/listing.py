"""A command as a model is told of it: a line of the prompt, or a native tool."""

import json
import re
from collections.abc import Mapping
from textwrap import indent
from typing import Any

from autoagent.core.commands import Command
from autoagent.core.model import Tool
from autoagent.core.prompts import render
from autoagent.core.records import INDIRECT_TOOL
from autoagent.profiles.briefing import Briefing, advertised

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
# OpenAI and Anthropic both refuse these at the top of a tool's schema.
_COMBINATORS = ("oneOf", "anyOf", "allOf", "not", "enum", "$ref")


def entry(briefing: Briefing, command: Command) -> str:
    """Another program's tool is described whole: any part of that may be a warning."""
    if command.foreign_schema is None:
        return briefing.line(command)
    return f"{command.signature}: {indent(command.manual, '  ').strip()}"


def can_be_tool(command: Command) -> bool:
    return bool(_TOOL_NAME.fullmatch(command.name)) and command.name != INDIRECT_TOOL


def tool_of(briefing: Briefing, command: Command) -> Tool:
    if command.foreign_schema is None:
        hint = command.hint(**briefing.services.arguments(command.hint)) if command.hint else ""
        schema = _lean(command.schema)
        if "properties" in schema:
            schema["properties"] = {n: schema["properties"][n] for n in advertised(command)}
        return Tool(command.name, f"{command.summary} {hint}".strip(), schema)
    schema, description = {**command.schema, "type": "object"}, command.description
    if not schema.get("required"):  # Groq refuses an empty list.
        schema.pop("required", None)
    if rules := {name: schema.pop(name) for name in _COMBINATORS if name in schema}:
        description += "\n\n" + render(
            "standard.rules", rules=json.dumps(rules, ensure_ascii=False)
        )
    return Tool(command.name, description, schema)


def indirect_tool() -> Tool:
    """A model can call only what is declared, so this stands for all that is not."""
    properties = {"name": {"type": "string"}, "args": {"type": "object"}}
    schema = {"type": "object", "properties": properties, "required": ["name", "args"]}
    return Tool(INDIRECT_TOOL, render("standard.indirect"), schema)


def _lean(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Without pydantic's titles, and without the nulls that only mean "optional"."""
    lean = {k: v for k, v in schema.items() if k != "title" and (k, v) != ("default", None)}
    if "anyOf" in lean:
        options = [_lean(option) for option in lean.pop("anyOf") if option != {"type": "null"}]
        lean |= options[0] if len(options) == 1 else {"anyOf": options}
    if "properties" in lean:
        lean["properties"] = {name: _lean(field) for name, field in lean["properties"].items()}
    if isinstance(lean.get("items"), Mapping):
        lean["items"] = _lean(lean["items"])
    return lean
