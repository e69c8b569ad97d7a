"""One request a step, with a fixed schema, and no example or guidance."""

from collections.abc import Sequence

from autoagent.core.commands import Command
from autoagent.core.profile import Offer, Persona, Situation, Steering
from autoagent.core.prompts import render
from autoagent.memory.tokens import estimate
from autoagent.models.schema import ALL_THOUGHTS, reply_schema
from autoagent.profiles.briefing import Briefing

MOST_LISTED = 60
_LIST_SHARE = 0.2
_FINDER = "search_functions"
_BASIC = ("read_file", "write_to_file", "edit_file", "search_files", "execute_python_code")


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
            repository=self._briefing.repository(),
        )
        return [system]

    def opening(self, persona: Persona, situation: Situation, task: str) -> str:
        own = None if persona.goals else task  # The root's goals are in its system message.
        return render("standard.opening", task=own, **self._briefing.files())

    def steer(self, situation: Situation) -> Steering:
        if self._react:
            return Steering()
        if (key := tuple(situation.commands)) not in self._steering:
            offers = [Offer(command) for command in self._listed(situation)]
            generic = len(offers) < len(situation.commands)
            schema = reply_schema(offers, ALL_THOUGHTS, generic=generic)
            self._steering[key] = Steering(schema=schema)
        return self._steering[key]

    def _listed(self, situation: Situation) -> list[Command]:
        """As many commands as fit their share of the window; a search finds the rest."""
        # The user's own commands are likely to be wanted, but must not crowd out the basic ones.
        kept = [c for c in situation.commands if c.essential or c.name == _FINDER]
        others = sorted(situation.commands, key=lambda command: command.name not in _BASIC)
        room = situation.context_tokens * _LIST_SHARE
        listed: list[Command] = []
        for command in (c for c in others if c not in kept):
            room -= estimate(self._briefing.line(command))
            if room < 0 or len(listed) + len(kept) >= MOST_LISTED:
                break
            listed.append(command)
        return listed + kept
