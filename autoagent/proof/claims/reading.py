"""All that a run was told, read or printed, taken from its journal."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property

from autoagent.core import events as ev
from autoagent.core.commands import Effect
from autoagent.core.text import suffix_of
from autoagent.engine.teams.team import USER
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.totals import totals_of
from autoagent.proof.claims.typed import READS_MANY, Typed, names, values_in, values_of
from autoagent.proof.evidence import Evidence, RecordedCall

GOALS = "the goals"
QUERY = "query_table"
TABLES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".db", ".sqlite"}
_CODE_ADVICE = ("evaluate_code", "improve_code", "write_tests")
# Their results repeat what a model said.
_SAYS_NOTHING_NEW = frozenset(
    {"start_agent", "message_agent", "list_agents", "remember", "search_functions", *_CODE_ADVICE}
)


class Reading:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._run = evidence, evidence.run
        self._fetched = {digest for call in evidence.calls for digest in call.result.fetched}

    @cached_property
    def typed(self) -> Typed:
        return Typed(self._evidence.events)

    def is_own(self, path: str) -> bool:
        """The run wrote the file, and did not just download it."""
        change = self._run.state.changes.get(path)
        return bool(change and change.after and change.after.digest not in self._fetched)

    @property
    def previewed(self) -> set[str]:
        """The files that a briefing showed."""
        return {path for _, event in self._told for path in event.versions}

    @cached_property
    def saw_pictures(self) -> bool:
        shown = (call for call in self._evidence.calls if call.result.has_image)
        return any(not self.is_own(str(call.started.args.get("file"))) for call in shown)

    @cached_property
    def _told(self) -> list[tuple[int, ev.Told]]:
        """Each with the last step before it."""
        told, step = [], 0
        for event in self._evidence.events:
            step = event.step if isinstance(event, ev.Replied) else step
            told += [(step, event)] if isinstance(event, ev.Told) else []
        return told

    @cached_property
    def given(self) -> dict[str, int]:
        """The user's own words, each with the last step before them."""
        run, settings = self._run, self._run.settings
        said = dict.fromkeys([*settings.goals, *settings.constraints, *settings.resources], 0)
        for step, told in self._told:
            if told.message or told.by_user or told.kind == "instructions":
                said.setdefault(told.text, step)
            if told.task and told.frame == ev.ROOT:
                said.setdefault(told.task, step)
        asked = (each.answer for each in run.recorder.journal.find(ev.Asked) if not each.assumed)
        posts = (post.text for post in run.state.board if post.author == USER)
        return dict.fromkeys([*asked, *posts], 0) | said

    def texts(self) -> Iterator[tuple[Text, tuple[str, ...]]]:
        """Each with the addresses or the file that it was read at."""
        for words, step in self.given.items():
            # A user who asks about a figure does not vouch for it.
            yield Text(GOALS, words, "goals", is_echo=self._typed_by(step)), ()
        met: set[tuple[str, str]] = set()
        for call in self._evidence.calls:
            result = call.result
            if text := self._text_of(call):
                if text.kind == "output" or (text.name, result.digest) not in met:
                    yield text, result.sources or (text.name,)
                    if text.name in result.seen and (totals := totals_of(text.content)):
                        yield Text(text.name, totals, "output", text.step), ()
                met.add((text.name, result.digest))
        root = self._run.state.frames.get(ev.ROOT)
        if root and root.window.opening:  # It may show instructions, and the starts of files.
            shown = [name for _, event in self._told[:1] for name in event.versions]
            name, opening = ", ".join(shown[:3]) or GOALS, root.window.opening
            yield Text(name, opening, "source" if shown else "goals", is_table=bool(shown)), ()

    def whole(self, call: RecordedCall) -> str:
        return self._run.recorder.journal.whole_at(call.position) or call.result.text

    def is_from_outside(self, call: RecordedCall) -> bool:
        command = self._run.registry.find(call.result.name)
        return bool(command and (command.effect is Effect.WEB or not command.is_built_in))

    def _text_of(self, call: RecordedCall) -> Text | None:
        result, step = call.result, call.result.step
        command = self._run.registry.find(result.name)
        if call.computes or result.name == ev.CHECK_CALL:
            if result.status not in ("ok", "error"):
                return None
            printed = self.whole(call)
            is_echo = self._echoes_of_code(call, printed)
            return Text(f"step {step}", printed, "output", step, is_echo=is_echo, code=call.text)
        if result.status != "ok" or result.name in _SAYS_NOTHING_NEW:
            return None
        if result.sources:
            is_page = not (result.changes and result.fetched)
            return Text(result.sources[-1], self.whole(call), step=step) if is_page else None
        if self.is_from_outside(call):
            return Text(f"{result.name} at step {step}", self.whole(call), step=step)
        if command is None or command.essential or command.effect is not Effect.READ:
            return None
        file = str(call.started.args.get("file") or "")
        file = next(iter(result.seen), file)
        if file and not self.is_own(file):
            return Text(file, self.whole(call), step=step, is_table=suffix_of(file) in TABLES)
        # A search of files, a memory or the run's own file may hold what the model typed.
        is_echo = self._typed_by(step)
        return Text(
            f"step {step}", self.whole(call), "output" if file else "source", step, is_echo=is_echo
        )

    def _echoes_of_code(self, call: RecordedCall, printed: str) -> Callable[[str], bool]:
        @cache
        def echoed() -> set[float]:
            literals = self.typed.literals(call, self._evidence.calls)
            # Printed more often than it was typed, it was also computed. A traceback repeats code.
            times = values_in(printed) if call.result.status == "ok" else Counter[float]()
            echoes = {value for value, typed in literals.items() if times[value] <= typed}
            own = (path for path in self._evidence.changes if self.is_own(path))
            if READS_MANY.search(call.text) or any(names(call.text, path) for path in own):
                echoes |= self.typed.repeated_in(printed, call.result.step, call.text)
            return echoes

        def is_typed(value: float) -> bool:
            return self.typed.has(value) and value in echoed()

        return self._echoes(is_typed, call.result.step)

    def _typed_by(self, step: int) -> Callable[[str], bool]:
        return self._echoes(lambda value: self.typed.has(value, step), step)

    def _echoes(self, is_typed: Callable[[float], bool], step: int) -> Callable[[str], bool]:
        def is_echo(text: str) -> bool:
            values = values_of(text)
            return any(map(is_typed, values)) if values else self.typed.has_words(text, step)

        return is_echo
