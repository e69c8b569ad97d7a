"""One request a step, with a fixed schema or fixed tools, and no example or guidance."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from autoagent.core.commands import Command
from autoagent.core.model import Tool
from autoagent.core.profile import Guard, Opening, Persona, Situation, Steering
from autoagent.core.prompts import render
from autoagent.models.schema import ALL_THOUGHTS, open_schema
from autoagent.models.traits import guards_its_reasoning
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.listing import can_be_tool, entry, indirect_tool, tool_of
from autoagent.window.tokens import estimate

MOST_LISTED = 60
_LIST_SHARE = 0.2
_FINDER = "search_functions"
_BASIC = ("read_file", "write_to_file", "edit_file", "search_files", "execute_python_code")


@cache
def _schema(left_out: str | None, nested: bool) -> dict[str, Any]:
    return open_schema(
        {name: kind for name, kind in ALL_THOUGHTS.items() if name != left_out}, nested
    )


def _may_nest(situation: Situation) -> bool:
    return any(not command.is_built_in for command in situation.commands)


def _is_indirect(command: Command) -> bool:
    """Results tell a model to call the essential ones, so those must be tools."""
    return command.rare and not command.essential


class Standard:
    name = "standard"
    guard: Guard | None = None

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._tools: dict[tuple[object, ...], list[Tool]] = {}

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        settings = self._briefing.settings
        listed, native = self._listed(situation), situation.format == "tools"
        rare = [c for c in listed if (_is_indirect(c) if native else c.rare)]
        system = render(
            "standard.system",
            name=persona.name,
            role=persona.role,
            goals=persona.goals,
            date=self._briefing.date,
            constraints=settings.constraints,
            resources=settings.resources,
            check=self._briefing.check if persona.goals else None,
            commands=[
                entry(self._briefing, command) for command in listed if not (native or command.rare)
            ],
            rare=[f"{c.name}({', '.join(c.required)})" for c in rare],
            nested=_may_nest(situation),
            unlisted=sum(not c.for_files for c in situation.commands) - len(listed),
            format=situation.format,
            reasoning=not guards_its_reasoning(situation.model),
            repository=self._briefing.instructions(situation.context_tokens),
        )
        return [system]

    def opening(self, persona: Persona, situation: Situation, task: str) -> Opening:
        own = None if persona.goals else task  # The root's goals are in its system message.
        checkout = self._briefing.checkout(is_first=own is None)
        files = self._briefing.files(situation.context_tokens)
        # Files come and go, so these are not in the preamble, which a resume writes anew.
        further = self._briefing.for_present_files(situation.commands)
        text = render(
            "standard.opening",
            task=own,
            checkout=checkout,
            format=situation.format,
            **files,
            **further,
        )
        return Opening(text)

    def tools(self, situation: Situation) -> Sequence[Tool]:
        if (key := (situation.context_tokens, *situation.commands)) not in self._tools:
            tools = [
                tool_of(self._briefing, c) for c in self._listed(situation) if not _is_indirect(c)
            ]
            self._tools[key] = tools + [indirect_tool()] * (len(tools) < len(situation.commands))
        return self._tools[key]

    def steer(self, situation: Situation) -> Steering:
        if situation.format != "json":
            return Steering()
        guarded = "reasoning" if guards_its_reasoning(situation.model) else None
        return Steering(schema=_schema(guarded, _may_nest(situation)))

    def _listed(self, situation: Situation) -> list[Command]:
        """As many commands as fit their share of the window; a search finds the rest."""
        native = situation.format == "tools"
        # The user's own commands are likely to be wanted, but must not crowd out the basic ones.
        kept = [c for c in situation.commands if c.essential or c.name == _FINDER]
        general = [command for command in situation.commands if not command.for_files]
        others = sorted(general, key=lambda command: command.name not in _BASIC)
        room = situation.context_tokens * _LIST_SHARE
        listed: list[Command] = []
        for command in (c for c in others if c not in kept and (can_be_tool(c) or not native)):
            if len(listed) + len(kept) >= MOST_LISTED:
                break
            told = tool_of(self._briefing, command) if native else entry(self._briefing, command)
            if (size := estimate(json.dumps(told, ensure_ascii=False))) <= room:
                room -= size
                listed.append(command)
        return listed + kept
