"""For small models: a few moves, worked examples, and the files shown before it asks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.filenames import file_names
from autoagent.core.links import addresses_in
from autoagent.core.model import Format, Tool
from autoagent.core.profile import WARM, Guard, Opening, Persona, Situation, Steering
from autoagent.core.prompts import prompt_data, render
from autoagent.core.text import clip_middle
from autoagent.documents.syntax import only_defines
from autoagent.models.grammar import code_grammar, react_grammar
from autoagent.models.replies.moves import (
    ANSWER,
    CHANGE,
    DONE,
    PLAN,
    QUERY,
    ROWS,
    ROWS_SAVED_AS,
    write_move,
)
from autoagent.models.schema import reply_schema
from autoagent.profiles import moves
from autoagent.profiles.briefing import Briefing
from autoagent.profiles.guard import SmallGuard
from autoagent.profiles.listing import can_be_tool, entry, tool_of
from autoagent.profiles.previews import MAX_BYTES, Preview, previews
from autoagent.tables.access import describe_tables
from autoagent.tables.catalog import is_table

_THOUGHT = {"text": {"type": "string", "maxLength": 200}}
_NO_GUIDANCE: dict[str, object] = {"last": None, "into": [], "columns": "", "has_table": False}


class Small:
    name = "small"

    def __init__(self, briefing: Briefing) -> None:
        self._briefing, self._workspace = briefing, briefing.workspace
        self.guard: Guard | None = SmallGuard(briefing)

    def preamble(self, persona: Persona, situation: Situation) -> Sequence[str]:
        names, form = {command.name for command in situation.commands}, situation.format
        examples = prompt_data("small")["examples"] if form != "tools" else []
        usable = [each for each in examples if all(s["name"] in names for s in each["steps"])]
        usable = usable[::-1][: situation.context_tokens // 600][::-1]  # Room for the task.
        system = render("small.system", format=form, names=names)
        return [system, *(turn for example in usable for turn in _turns(example, form))]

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
        names = {command.name for command in situation.commands}
        room = situation.context_tokens // 2 if "read_file" in names else 0
        files, more = previews(
            self._workspace, " ".join([task, *briefing.given]), room, QUERY in names
        )
        text = render("small.opening", task=task, files=files, more=more, about=about)
        return Opening(text, {file.name: file.version for file in files if file.version})

    def tools(self, situation: Situation) -> Sequence[Tool]:
        usual = (*prompt_data("small")["usual"], DONE, "give_up")
        commands = [c for c in situation.commands if c.name in usual] + moves.further(situation)
        return [tool_of(self._briefing, c) for c in commands if can_be_tool(c)]

    def steer(self, situation: Situation) -> Steering:
        # A last word that fell with the move before it says nothing of its own.
        history = [
            c for c in situation.history if (c.result.name, c.result.status) != (DONE, "skipped")
        ]
        situation, files = replace(situation, history=history), self._workspace.listing(200)
        offers, failures = moves.offers(situation, self._workspace, files), moves.failures(history)
        known = [*files, *(change.path for call in history for change in call.result.changes)]
        named = file_names(situation.task, strict=True) if situation.is_root else []
        missing = [name for name in named if not any(path.endswith(name) for path in known)]
        into = [name for name in missing if name.endswith(ROWS_SAVED_AS) and len(files) < 200]
        runners = [offer for offer in offers if offer.command.name in moves.RUNS]
        test = self._test(situation, files) if runners else {}
        offers, last = runners if test else offers, history[-1] if history else None
        is_wasted = failures or (last and last.result.silent and not last.result.changes)
        grammar = react_grammar(offers) if situation.format == "react" else None
        has_table = QUERY in {x.command.name for x in offers} and any(map(is_table, files))
        is_held = situation.way == "script" and not history
        wanted = "" if missing else moves.wanted(situation)  # A file that is asked for is open.
        if situation.format == "code":
            grammar = code_grammar(
                offers,
                may_plan_to_end=bool(is_wasted),
                may_save_and_end=len(missing or named) <= 1,
                starts_from_rows=is_held,
                wanted=wanted if history else None,
                asks_in_sql=has_table,
            )
        tried, finding = [call.args.get("url") for call in history], last and last.result.finding
        can_browse = any(offer.command.name == "browse_website" for offer in offers)
        guidance = render(
            "small.guidance",
            task=history and clip_middle(situation.task, 600),
            unread=[url for url in addresses_in(situation.task) if can_browse and url not in tried],
            way=not history and situation.way,
            columns=self._columns() if is_held or finding == "no_table" else "",
            into=into[:1] if QUERY in {offer.command.name for offer in offers} else [],
            last=last,
            missing=missing if history and len(files) < 200 else [],
            unchanged=not any(call.result.changes for call in history),
            failures=failures,
            test=test,
            left=moves.left(situation, self._workspace),
            failed_test=moves.failed_test(history),
            has_table=has_table,
            is_question=wanted == ANSWER,
        )
        schema = reply_schema(offers, _THOUGHT) if situation.format == "json" else None
        return Steering(
            schema, grammar, guidance, WARM if is_wasted else 0, 8_000, shares_preamble=True
        )

    def _columns(self) -> str:
        """Said again, or a script guesses English names for them."""
        with suppress(CommandError):
            lines = describe_tables(self._workspace, rows=0).splitlines()
            return self._workspace.secrets.mask("\n".join(x for x in lines if x[:6] == "Table "))
        return ""

    def _test(self, situation: Situation, files: Sequence[str]) -> dict[str, object]:
        """How to test the module that was just saved. To import a program would be to run it."""
        saves = [c.result for c in situation.history if c.result.name in moves.WRITES]
        if not 0 < len(saves) <= 2 or saves[-1] is not situation.history[-1].result:
            return {}
        for module in (c.path[:-3] for c in saves[-1].changes if c.path.endswith(".py")):
            with suppress(CommandError):
                code = decode(self._workspace.read_bytes(f"{module}.py", MAX_BYTES)).text
                own = (f"test_{module}.py", f"tests/test_{module}.py")
                if module.isidentifier() and not module.startswith("test") and only_defines(code):
                    file = next((name for name in own if name in files), None)
                    return {"module": module, "file": file, "has_examples": ">>> " in code}
        return {}


def _turns(example: Mapping[str, Any], form: Format) -> Iterator[str]:
    task, steps = example["task"], example["steps"]
    files = [Preview(name, text) for name, text in example.get("files", {}).items()]
    files += [Preview("", table=example["table"])] if "table" in example else []
    seen = render("small.opening", task=task, files=files, more=False, about="")
    said = render(
        "small.guidance",
        task="",
        unread=addresses_in(task),
        **_NO_GUIDANCE | {"way": example.get("way", "")},
    )
    wanted = ANSWER if example.get("asks") else ROWS if "table" in example else CHANGE
    for step in steps:
        yield f"{seen}\n\n{said}".strip()
        name, args, why = step["name"], step["args"], step.get("why", "")
        if form == "code":
            plan = f"{wanted}\n" * (step is steps[0]) + f"{PLAN}{why}\n" * bool(why)
            if step.get("ends"):
                yield f"{plan}{write_move(name, args)}\n{write_move(DONE, steps[-1]['args'])}"
                return
            yield plan + write_move(name, args)
        elif form == "react":
            yield render("window.react", thought=why or "So.", name=name, args=json.dumps(args))
        else:
            yield json.dumps({"thoughts": {"text": why}, "command": {"name": name, "args": args}})
        seen, said = (
            render("small.result", status="ok", text=step.get("result", "")),
            f"Task: {task}",
        )
