"""The few moves that are worth a small model's next step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from autoagent.core.commands import Effect
from autoagent.core.profile import Offer, Situation
from autoagent.core.prompts import prompt_data
from autoagent.profiles.checklist import Checklist
from autoagent.profiles.wording import cued, has, urls_in

_TRIES_AT_CODE = 3
_FAILURES_BEFORE_WAY_OUT = 3
_MOST_CHOICES = 200
_TABLES = (".csv", ".tsv", ".xlsx")
_EDITS_BEFORE_REWRITE = 2
_SHOWN_AGAIN = 1_000
_NOT_TEXT = (".xlsx", ".docx", ".pptx", ".pdf", ".png", ".jpg", ".zip", ".mp3", ".wav")


@dataclass(frozen=True)
class Moves:
    stage: str
    names: Sequence[str]
    """The files or pages that the stage is about."""
    offers: Sequence[Offer]
    facts: Mapping[str, object] = field(default_factory=dict)
    """Further values for the stage's guidance."""


class Chooser:
    def __init__(self, situation: Situation, checklist: Checklist) -> None:
        self._list = checklist
        self._commands = {
            command.name: command
            for command in situation.commands
            if not (situation.read_only and Effect.WRITE in command.effects)
        }
        self._cued = cued(situation.task, list(self._commands.values()))

    def moves(self) -> Moves:
        last = self._list.history[-1].result if self._list.history else None
        if last and last.status in ("skipped", "refused"):
            # The user has other ideas, which no checklist knows of.
            usual = [*prompt_data("small")["usual"], "give_up"]
            return Moves("open", (), [o for name in usual for o in self._offer(name)])
        stages = (
            self._look,
            self._give_up,
            self._compute,
            self._write,
            self._test,
            self._mend,
            self._change,
        )
        moves = next((m for stage in stages if (m := stage()) and m.offers), None) or self._finish()
        failures = sum(call.result.status == "error" for call in self._list.history)
        losing = last and last.status == "error" and failures >= _FAILURES_BEFORE_WAY_OUT
        if losing and moves.stage != "hopeless":
            return replace(moves, offers=[*moves.offers, *self._offer("give_up")])
        return moves

    def _give_up(self) -> Moves | None:
        todo = self._list
        # Code may still get through a file that is too large or not text.
        if not todo.unreadable or any(name in todo.files for name in todo.inputs):
            return None
        return Moves("hopeless", (), self._offer("give_up"))

    def _look(self) -> Moves:
        todo = self._list
        fetching = [c for c in self._cued if c.effect is Effect.WEB and c.writes]
        pages = [] if fetching else todo.unvisited
        offers = self._choice("read_file", file=todo.unread[:1])
        offers = offers or self._choice("browse_website", url=pages[:1])
        return Moves("look", todo.unread[:1] or pages[:1], offers)

    def _compute(self) -> Moves | None:
        todo = self._list
        runs = todo.calls("execute_python_code")
        binary = any(name.endswith(_NOT_TEXT) for name in todo.missing)
        table = todo.asks("table") and any(name.endswith(_TABLES) for name in todo.inputs)
        coding = any(name.endswith(".py") for name in todo.outputs + todo.editable)
        figures = (table or todo.asks("compute")) and not coding and not todo.wants_change
        passed = [run for run in runs if run.result.status == "ok"]
        worked = not all(run.result.silent for run in passed) or todo.filled_by(passed)
        if len(runs) >= _TRIES_AT_CODE or not (binary or (figures and not worked)):
            return None
        offers = self._offer("execute_python_code") + (self._extras() if binary else [])
        return Moves("compute", [name for name in todo.inputs if name in todo.files], offers)

    def _write(self) -> Moves | None:
        todo = self._list
        if todo.missing:
            texts = [name for name in todo.missing if not name.endswith(_NOT_TEXT)]
            offers = self._choice("write_to_file", file=texts[:1], **self._printed_lines())
            sourced = todo.calls("read_file", "browse_website") and not todo.asks("program")
            return Moves(
                "extract" if sourced else "write", texts, offers and offers + self._extras()
            )
        if todo.asks("save") and not (todo.changed or todo.outputs or todo.wants_change):
            offers = self._offer("write_to_file")
            return Moves("write", (), offers and offers + self._extras())
        return None

    def _printed_lines(self) -> dict[str, list[str]]:
        """Several lines that code printed for the only output, which retyping would garble."""
        runs = self._list.calls("execute_python_code")
        if not runs or runs[-1].result.status != "ok" or len(self._list.outputs) > 1:
            return {}
        text = runs[-1].result.text.strip()
        plain = "\n" in text and len(text) <= _SHOWN_AGAIN and not has("table_print", text)
        return {"text": [text + "\n"]} if plain else {}

    def _change(self) -> Moves | None:
        todo = self._list
        if not todo.wants_change or todo.changed:
            return None
        cued = {command.name for command in self._cued}
        if "append_to_file" in cued and not todo.asks("fix"):
            return Moves("add", todo.editable, self._append(todo.editable))
        if todo.asks("rewrite") and not todo.asks("fix"):
            return self._rewrite(todo.editable)
        return self._edit(todo.editable)

    def _mend(self) -> Moves | None:
        todo = self._list
        if script := todo.silent_script:
            offers = self._append([script], text=todo.calls_to_add(script))
            return Moves("silent", [script], offers) if offers else self._rewrite([script])
        if not todo.failing:
            return None
        names = todo.outputs or todo.editable or list(dict.fromkeys(todo.changed))
        if any(name.endswith(_NOT_TEXT) for name in names):
            return Moves("transform", names, self._offer("execute_python_code"))
        return self._edit(names) if todo.exception or not todo.outputs else self._rewrite(names)

    def _edit(self, names: Sequence[str]) -> Moves:
        """Picking a line keeps the rest of the file, which a small model's rewrite often loses."""
        todo = self._list
        offers = [
            offer
            for name in names
            for offer in self._choice("edit_file", file=[name], old=todo.lines_to_edit(name))
        ]
        if not offers or len(todo.calls("edit_file")) >= _EDITS_BEFORE_REWRITE:
            return self._rewrite(names)
        contents = {name: todo.text_of(name).strip() for name in names}
        if todo.exception and sum(map(len, contents.values())) <= _SHOWN_AGAIN:
            return Moves("diagnose", names, offers, {"error": todo.exception, "contents": contents})
        return Moves("edit", names, offers)

    def _rewrite(self, names: Sequence[str]) -> Moves:
        if not names:
            return Moves("write", (), self._offer("write_to_file"))
        if not all(map(self._list.is_short, names)):
            return Moves("transform", names, self._offer("execute_python_code"))
        offers = self._choice("write_to_file", file=names)
        if any(command.name == "delete_file" for command in self._cued):
            offers += self._choice("delete_file", file=names)
        return Moves("rewrite", names, offers)

    def _test(self) -> Moves | None:
        script = self._list.untested or self._list.unreproduced
        return (
            Moves("test", [script], self._choice("execute_python_file", file=[script]))
            if script
            else None
        )

    def _finish(self) -> Moves:
        todo, more = self._list, self._extras()
        if todo.is_alone and (todo.missing or (todo.wants_change and not todo.changed)):
            return Moves("hopeless", (), [*more, *self._offer("give_up")])
        if todo.asks("many"):
            more += self._offer("write_to_file")
        if todo.wants_change and todo.asks("several"):
            others = [name for name in todo.editable if name not in todo.changed]
            more += self._edit(others).offers if others else []
        stage = "finish" if todo.changed else "answer"
        return Moves("open" if more else stage, (), [*more, *self._offer("task_complete")])

    def _extras(self) -> list[Offer]:
        """What may help, though nothing shows that it must be done."""
        todo = self._list
        offers: list[Offer] = []
        for command in self._cued:
            if command.name == "delete_file":
                offers += self._choice(
                    command.name, file=[f for f in todo.inputs if f in todo.files]
                )
            elif command.name != "append_to_file" and not any(
                call.result.status == "ok" for call in todo.calls(command.name)
            ):
                offers.append(Offer(command))
        if todo.changed:
            return offers
        if not todo.inputs and not todo.calls("browse_website"):
            read = {call.args.get("file") for call in todo.calls("read_file")}
            offers += self._choice("read_file", file=[f for f in todo.files if f not in read])
        visited = {call.args.get("url") for call in todo.history}
        pages = " ".join(call.result.text for call in todo.calls("browse_website", "google"))
        return offers + self._choice(
            "browse_website", url=[u for u in urls_in(pages) if u not in visited]
        )

    def _offer(self, name: str) -> list[Offer]:
        return [Offer(self._commands[name])] if name in self._commands else []

    def _append(self, names: Sequence[str], **choices: Sequence[str]) -> list[Offer]:
        """What is added starts a line of its own, which a small model forgets to see to."""
        always = {"new_line": {"type": "boolean", "enum": [True]}}
        offers = self._choice("append_to_file", file=names, **choices)
        return [Offer(offer.command, {**offer.narrowed, **always}) for offer in offers]

    def _choice(self, name: str, **choices: Sequence[str]) -> list[Offer]:
        """The command with those values alone for its arguments; nothing if there is no value."""
        if name not in self._commands or not all(choices.values()):
            return []
        narrowed = {
            k: {"type": "string", "enum": list(v[:_MOST_CHOICES])} for k, v in choices.items()
        }
        return [Offer(self._commands[name], narrowed)]
