"""For small models: a short prompt, worked examples, and only the useful moves at each step."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoagent.core.commands import Command
from autoagent.core.model import Tool
from autoagent.core.profile import Persona, Situation, Steering
from autoagent.core.prompts import prompt_data, render
from autoagent.core.text import clip_middle
from autoagent.models.grammar import react_grammar
from autoagent.models.schema import reply_schema
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.checklist import Checklist
from autoagent.profiles.listing import can_be_tool, entry, tool_of
from autoagent.profiles.moves import Chooser
from autoagent.profiles.wording import cued, has

_RESTATED_CHARACTERS = 600
_MOST_CUED = 8
_REPLY_TOKENS = 1_000
_WARM = 0.7
_THOUGHT = {"text": {"type": "string", "maxLength": 200}}


class Small:
    name = "small"

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        system, react = render("small.system", format=situation.format), situation.format == "react"
        examples = () if situation.format == "tools" else prompt_data("small")["examples"]
        return [system, *(turn for example in examples for turn in self._turns(example, react))]

    def _turns(self, example: Mapping[str, Any], react: bool) -> Iterator[str]:
        task = example["task"]
        seen = render("small.opening", task=task, files=example["files"], more=False, given=())
        for index, step in enumerate(example["steps"]):
            yield f"{seen}\n\n{render('small.guidance', task=task if index else None, **step)}"
            if react:
                args = json.dumps(step["args"])
                yield render("window.react", thought=step["thought"], name=step["name"], args=args)
            else:
                command = {"name": step["name"], "args": step["args"]}
                yield json.dumps({"thoughts": {"text": step["thought"]}, "command": command})
            seen = render("small.result", status="ok", text=step.get("result", ""))

    def opening(self, persona: Persona, situation: Situation, task: str) -> str:
        settings = self._briefing.settings
        described = bool(settings.name or settings.role or not persona.goals)
        further = [] if situation.format == "tools" else _further(situation)
        about = render(
            "small.about",
            persona=persona if described else None,
            chinese=has("chinese", situation.task),
            rules=[
                *settings.constraints,
                *settings.resources,
                *filter(None, [self._briefing.repository()]),
            ],
            further=[entry(self._briefing, command) for command in further],
        )
        return f"{about}\n{render('small.opening', task=task, **self._briefing.files())}".lstrip()

    def tools(self, situation: Situation) -> Sequence[Tool]:
        usual = (*prompt_data("small")["usual"], "give_up")
        commands = [c for c in situation.commands if c.name in usual] + _further(situation)
        return [tool_of(self._briefing, c) for c in dict.fromkeys(commands) if can_be_tool(c)]

    def steer(self, situation: Situation) -> Steering:
        checklist = Checklist(situation, self._briefing)
        moves = Chooser(situation, checklist).moves()
        task = clip_middle(checklist.orders, _RESTATED_CHARACTERS) if situation.history else None
        return Steering(
            schema=reply_schema(moves.offers, _THOUGHT, generic=False, optional=False)
            if situation.format == "json"
            else None,
            grammar=react_grammar(moves.offers) if situation.format == "react" else None,
            guidance=render(
                "small.guidance", task=task, stage=moves.stage, names=moves.names, **moves.facts
            ),
            temperature=_WARM if _repeats_itself(situation) else 0,
            max_tokens=min(_REPLY_TOKENS, situation.context_tokens // 5),
            shares_preamble=True,
        )


def _further(situation: Situation) -> list[Command]:
    return cued(situation.task, situation.commands)[:_MOST_CUED]


def _repeats_itself(situation: Situation) -> bool:
    """At temperature 0, a model that has failed twice, or repeated a call, will go on so."""
    calls = [json.dumps([call.result.name, call.args]) for call in situation.history]
    repeated = any(call in calls[:index] for index, call in list(enumerate(calls))[-2:])
    return repeated or sum(call.result.status == "error" for call in situation.history) > 1
