"""One request a step, with a fixed schema, and no example or guidance."""

from collections.abc import Sequence

from autoagent.core.commands import Command
from autoagent.core.profile import Offer, Persona, Situation, Steering
from autoagent.core.prompts import render
from autoagent.core.records import Thoughts
from autoagent.memory.tokens import estimate
from autoagent.models.schema import reply_schema
from autoagent.profiles.briefing import Briefing

MOST_LISTED = 60
_LIST_SHARE = 0.2
_FINDER = "search_functions"


class Standard:
    name = "standard"

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._react = briefing.settings.format == "react"
        self._steering: dict[tuple[Command, ...], Steering] = {}

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        settings, listed = self._briefing.settings, self._listed(situation)
        system = render(
            "standard.system",
            name=persona.name,
            role=persona.role,
            goals=persona.goals,
            date=self._briefing.date,
            constraints=settings.constraints,
            resources=settings.resources,
            check=settings.check if persona.goals else None,
            commands=[self._briefing.line(command) for command in listed],
            unlisted=len(situation.commands) - len(listed),
            react=self._react,
        )
        return [system]

    def opening(self, task: str, is_root: bool) -> str:
        return render("standard.opening", task=None if is_root else task, **self._briefing.files())

    def steer(self, situation: Situation) -> Steering:
        if self._react:
            return Steering()
        if (key := tuple(situation.commands)) not in self._steering:
            offers = [Offer(command) for command in self._listed(situation)]
            generic = len(offers) < len(situation.commands)
            schema = reply_schema(offers, list(Thoughts.model_fields), generic=generic)
            self._steering[key] = Steering(schema=schema)
        return self._steering[key]

    def _listed(self, situation: Situation) -> list[Command]:
        """As many commands as fit their share of the window; a search finds the rest."""
        room = situation.context_tokens * _LIST_SHARE
        listed: list[Command] = []
        for command in situation.commands:
            if command.essential or command.name == _FINDER:
                listed.append(command)
            elif room > 0 and len(listed) < MOST_LISTED:
                room -= estimate(self._briefing.line(command))
                listed += [command] * (room > 0)
        return listed
