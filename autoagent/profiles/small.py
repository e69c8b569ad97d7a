"""For small models: a short prompt, worked examples, and only the useful moves at each step."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoagent.core.profile import Persona, Situation, Steering
from autoagent.core.prompts import prompt_data, render
from autoagent.core.text import clip_middle
from autoagent.models.grammar import react_grammar
from autoagent.models.schema import reply_schema
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.checklist import Checklist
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
        self._react = briefing.settings.format == "react"

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        system = render("small.system", react=self._react)
        examples = prompt_data("small")["examples"]
        return [system, *(turn for example in examples for turn in self._turns(example))]

    def _turns(self, example: Mapping[str, Any]) -> Iterator[str]:
        task = example["task"]
        seen = render("small.opening", task=task, files=example["files"], more=False, given=())
        for index, step in enumerate(example["steps"]):
            yield f"{seen}\n\n{render('small.guidance', task=task if index else None, **step)}"
            if self._react:
                args = json.dumps(step["args"])
                yield render("window.react", thought=step["thought"], name=step["name"], args=args)
            else:
                command = {"name": step["name"], "args": step["args"]}
                yield json.dumps({"thoughts": {"text": step["thought"]}, "command": command})
            seen = render("small.result", status="ok", text=step.get("result", ""))

    def opening(self, persona: Persona, situation: Situation, task: str) -> str:
        settings = self._briefing.settings
        described = bool(settings.name or settings.role or not persona.goals)
        further = cued(situation.task, situation.commands)[:_MOST_CUED]
        about = render(
            "small.about",
            persona=persona if described else None,
            chinese=has("chinese", situation.task),
            rules=[
                *settings.constraints,
                *settings.resources,
                *filter(None, [self._briefing.repository()]),
            ],
            further=[self._briefing.line(command) for command in further],
        )
        return f"{about}\n{render('small.opening', task=task, **self._briefing.files())}".lstrip()

    def steer(self, situation: Situation) -> Steering:
        checklist = Checklist(situation, self._briefing)
        moves = Chooser(situation, checklist).moves()
        task = clip_middle(checklist.orders, _RESTATED_CHARACTERS) if situation.history else None
        return Steering(
            schema=None
            if self._react
            else reply_schema(moves.offers, _THOUGHT, generic=False, optional=False),
            grammar=react_grammar(moves.offers) if self._react else None,
            guidance=render(
                "small.guidance", task=task, stage=moves.stage, names=moves.names, **moves.facts
            ),
            temperature=_WARM if _repeats_itself(situation) else 0,
            max_tokens=min(_REPLY_TOKENS, situation.context_tokens // 5),
            shares_preamble=True,
        )


def _repeats_itself(situation: Situation) -> bool:
    """At temperature 0, a model that has failed twice, or repeated a call, will go on so."""
    calls = [json.dumps([call.result.name, call.args]) for call in situation.history]
    repeated = any(call in calls[:index] for index, call in list(enumerate(calls))[-2:])
    return repeated or sum(call.result.status == "error" for call in situation.history) > 1
