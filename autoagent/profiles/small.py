"""For small models: a few moves, worked examples, and the files shown before it asks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoagent.core.links import addresses_in
from autoagent.core.model import Format, Tool
from autoagent.core.profile import (
    WARM,
    Guard,
    Offer,
    Opening,
    PastCall,
    Persona,
    Situation,
    Steering,
)
from autoagent.core.prompts import prompt_data, render
from autoagent.core.text import clip_middle
from autoagent.documents.delimited import is_delimited
from autoagent.models.grammar import code_grammar, react_grammar
from autoagent.models.replies.moves import DONE, PLAN, RUN, write_move
from autoagent.models.schema import reply_schema
from autoagent.profiles import moves
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.guard import SmallGuard
from autoagent.profiles.listing import can_be_tool, entry, tool_of
from autoagent.profiles.previews import Preview, previews, table_hint
from autoagent.profiles.tables import Hint
from autoagent.profiles.trials import Trials

_RESTATED_CHARACTERS = 600
_REPLY_TOKENS = 8_000
_NO_ADVICE = {
    "missing": (),
    "by_eye": False,
    "is_program": False,
    "tables": {},
    "unsaved": None,
    "test": None,
    "unchanged": False,
}
_THOUGHT = {"text": {"type": "string", "maxLength": 200}}


class Small:
    name = "small"

    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self.guard: Guard | None = SmallGuard(briefing)

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        names, form = {command.name for command in situation.commands}, situation.format
        examples = [
            example
            for example in prompt_data("small")["examples"]
            if form != "tools" and all(step["name"] in names for step in example["steps"])
        ]
        # A narrow window keeps its room for the task.
        examples = examples[: situation.context_tokens // 800]
        system = render("small.system", format=form, names=names)
        return [system, *(turn for example in examples for turn in _turns(example, form))]

    def opening(self, persona: Persona, situation: Situation, task: str) -> Opening:
        briefing, settings = self._briefing, self._briefing.settings
        further = [] if situation.format == "tools" else moves.further(situation)
        repository = briefing.repository(situation.context_tokens)
        about = render(
            "small.about",
            persona=persona if settings.name or settings.role or not persona.goals else None,
            rules=[*settings.constraints, *settings.resources, repository],
            further=[entry(briefing, command) for command in further],
        )
        may_read = any(command.name == "read_file" for command in situation.commands)
        room = situation.context_tokens // 2 * may_read
        files, more = previews(briefing.workspace, " ".join([task, *briefing.given]), room)
        text = render("small.opening", task=task, files=files, more=more, about=about)
        return Opening(text, {file.name: file.version for file in files if file.version})

    def tools(self, situation: Situation) -> Sequence[Tool]:
        usual = (*prompt_data("small")["usual"], DONE, "give_up")
        commands = [c for c in situation.commands if c.name in usual] + moves.further(situation)
        return [tool_of(self._briefing, c) for c in commands if can_be_tool(c)]

    def steer(self, situation: Situation) -> Steering:
        files = self._briefing.workspace.listing(moves.FILES_CONSIDERED)
        history = situation.history
        missing = moves.missing_files(situation, self._briefing.workspace, files) if history else ()
        offers = moves.offers(situation, files, missing)
        offers = moves.with_encoding(offers, history, self._briefing.workspace)
        trials = Trials(self._briefing.workspace, files)
        if only_tried := trials.unsaved(history):
            offers = [offer for offer in offers if offer.command.name not in (DONE, RUN)]
        runner = next((offer.command for offer in offers if offer.command.name == RUN), None)
        test = trials.test(history) if runner else None
        if runner and test:
            only = {"code": {"type": "string", "enum": [test.script]}} if test.script else {}
            offers = [Offer(runner, only)]
        went_wrong = history and (history[-1].result.status in moves.FAILED or _was_idle(situation))
        is_program = moves.lacked_a_user(history)
        may_be_question = not (missing or is_program or any(c.result.changes for c in history))
        return Steering(
            schema=reply_schema(offers, _THOUGHT) if situation.format == "json" else None,
            grammar=_grammar(situation, offers),
            guidance=render(
                "small.guidance",
                task=clip_middle(situation.task, _RESTATED_CHARACTERS) if history else None,
                missing=missing,
                by_eye=moves.is_floundering(history) and may_be_question,
                is_program=is_program,
                tables=self._tables_behind(history, files),
                unread=_unread(situation),
                unsaved=only_tried,
                test=test,
                unchanged=moves.only_printed(history) and not (missing or only_tried),
            ),
            temperature=WARM if went_wrong else 0,
            max_tokens=_REPLY_TOKENS,
            shares_preamble=True,
        )

    def _tables_behind(self, history: Sequence[PastCall], files: Sequence[str]) -> dict[str, Hint]:
        """After a script's first failure, a row of each table that it read, as code sees it."""
        if (
            not history
            or moves.failed_script(history) is not history[-1]
            or moves.is_floundering(history)
        ):
            return {}
        workspace, code = self._briefing.workspace, str(history[-1].args.get("code", ""))
        names = [name for name in files if is_delimited(name) and name in code][:2]
        hints = {name: table_hint(workspace, name, history[-1].result.text) for name in names}
        return {name: hint for name, hint in hints.items() if hint}


def _grammar(situation: Situation, offers: Sequence[Offer]) -> str | None:
    if situation.format != "code":
        return react_grammar(offers) if situation.format == "react" else None
    # A plan binds the model to a move, except where it has run out of useful ones.
    history = situation.history
    was_wasted = bool(history) and (history[-1].result.status == "refused" or _was_idle(situation))
    return code_grammar(offers, may_plan_to_end=was_wasted and not moves.failed_script(history))


def _was_idle(situation: Situation) -> bool:
    return situation.history[-1].result.silent and not situation.history[-1].result.changes


def _unread(situation: Situation) -> list[str]:
    can_browse = any(command.name == "browse_website" for command in situation.commands)
    tried = [call.args.get("url") for call in situation.history]
    return [url for url in addresses_in(situation.task) if can_browse and url not in tried][:3]


def _turns(example: Mapping[str, Any], form: Format) -> Iterator[str]:
    task = example["task"]
    files = [Preview(name, "", text, True) for name, text in example["files"].items()]
    seen = render("small.opening", task=task, files=files, more=False, about="")
    for index, step in enumerate(example["steps"]):
        unread = [] if index else addresses_in(task)
        said = render("small.guidance", task=index and task, unread=unread, **_NO_ADVICE)
        yield f"{seen}\n\n{said}".strip()
        name, args = step["name"], step["args"]
        if form == "code":
            yield f"{PLAN}{step['why']}\n" * (name != DONE) + write_move(name, args)
        elif form == "react":
            yield render("window.react", thought=step["why"], name=name, args=json.dumps(args))
        else:
            command = {"name": name, "args": args}
            yield json.dumps({"thoughts": {"text": step["why"]}, "command": command})
        seen = render("small.result", status="ok", text=step.get("result", ""))
